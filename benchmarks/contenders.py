"""The methods that `speed.py` times.

Each takes a graph and a number of clusters, does its imports and conversions, and returns the job to time.
A job returns a label per node, or the filled attributes.
"""

import random
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse

import graphfill as gf

Job = Callable[[], np.ndarray]


def clusterer(graph: gf.Graph, n_clusters: int) -> Job:
    model = gf.Clusterer(n_clusters=n_clusters, random_state=0)
    return lambda: model.fit_predict(graph)


def clusterer_no_k(graph: gf.Graph, n_clusters: int) -> Job:
    model = gf.Clusterer(random_state=0)
    return lambda: model.fit_predict(graph)


def imputer(graph: gf.Graph, n_clusters: int) -> Job:
    model = gf.Imputer(complete=True, random_state=0)
    return lambda: model.fit_transform(graph)


def leiden(graph: gf.Graph, n_clusters: int) -> Job:
    """igraph's Leiden for modularity, at its default of two iterations. It ignores the attributes."""
    network = _for_igraph(graph)
    return lambda: np.array(network.community_leiden("modularity").membership)


def infomap(graph: gf.Graph, n_clusters: int) -> Job:
    """igraph's Infomap, with one trial."""
    network = _for_igraph(graph)
    return lambda: np.array(network.community_infomap(trials=1).membership)


def _for_igraph(graph: gf.Graph) -> Any:
    import igraph

    random.seed(0)
    return igraph.Graph(graph.n_nodes, np.column_stack(sparse.triu(graph.adjacency).coords))


def plm(graph: gf.Graph, n_clusters: int) -> Job:
    """NetworKit's parallel Louvain method, with refinement."""
    import networkit

    networkit.setSeed(0, False)
    network = networkit.Graph(graph.n_nodes)
    network.addEdges(tuple(ends.astype(np.uint64) for ends in sparse.triu(graph.adjacency).coords))
    return lambda: np.array(networkit.community.PLM(network, refine=True).run().getPartition().getVector())


def propagation(graph: gf.Graph, n_clusters: int) -> Job:
    """PyG's FeaturePropagation, at its default of 40 steps."""
    transform, data = _for_pyg(graph)
    return lambda: transform(data).x.numpy()


def _for_pyg(graph: gf.Graph) -> tuple[Any, Any]:
    import torch
    from torch_geometric.data import Data
    from torch_geometric.transforms import FeaturePropagation

    values = graph.attributes.toarray() if sparse.issparse(graph.attributes) else graph.attributes
    edges = np.stack(graph.adjacency.tocoo().coords).astype(np.int64)
    data = Data(x=torch.from_numpy(values).float(), edge_index=torch.from_numpy(edges))
    return FeaturePropagation(torch.from_numpy(~graph.known[:, graph.groups])), data


OURS = clusterer, clusterer_no_k, imputer
CONTENDERS = {method.__name__: method for method in (*OURS, propagation, leiden, infomap, plm)}
