"""Seeded graphs with planted clusters."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from graphfill.graph import Graph
from graphfill.masks import protocol_split


class Planted(NamedTuple):
    """A synthetic graph and the cluster that each node was drawn from."""

    graph: Graph
    labels: np.ndarray


def planted_graph(
    n_nodes: int = 2000,
    n_clusters: int = 5,
    *,
    degree: float = 20,
    inside: float = 0.6,
    n_columns: int = 64,
    signal: float = 0.4,
    missing: float = 0.6,
    power_law: bool = False,
    shuffle: bool = True,
    seed: int = 0,
) -> Planted:
    """Draw a graph with equal clusters. The defaults make a *clear* planted graph.

    Parameters
    ----------
    degree : the mean degree
    inside : the share of edges drawn inside a cluster; the rest are drawn anywhere
    signal : the scale of the Gaussian cluster centres, to which unit Gaussian noise is added
    missing : the share of nodes without attributes
    power_law : draw expected degrees from a power law with exponent 2.5
    shuffle : put the nodes in random order, not cluster by cluster
    """
    rng = np.random.default_rng(seed)
    # Nodes are drawn cluster by cluster, and then moved to their positions.
    bounds = np.arange(n_clusters + 1) * n_nodes // n_clusters
    position = (rng.permutation(n_nodes) if shuffle else np.arange(n_nodes)).astype(np.int32)
    edges = _planted_edges(bounds, position, rng, degree=degree, inside=inside, power_law=power_law)

    labels = np.empty(n_nodes, np.int32)
    labels[position] = _cluster_of_each(bounds)
    centres = (signal * rng.standard_normal((n_clusters, n_columns))).astype(np.float32)
    attributes = rng.standard_normal((n_nodes, n_columns), dtype=np.float32)
    attributes += centres[labels]
    observed = protocol_split(n_nodes, seed, missing).observed
    return Planted(Graph(edges + edges.T, attributes, observed), labels)


def _cluster_of_each(bounds: np.ndarray) -> np.ndarray:
    return np.repeat(np.arange(len(bounds) - 1, dtype=np.int32), np.diff(bounds))


def _planted_edges(
    bounds: np.ndarray,
    position: np.ndarray,
    rng: np.random.Generator,
    *,
    degree: float,
    inside: float,
    power_law: bool,
) -> sparse.csr_array:
    """Directed edges between the nodes' positions. Cluster i has the nodes from `bounds[i]` on."""
    n_nodes = len(position)
    cluster = _cluster_of_each(bounds)
    weight_before = np.concatenate([[0], np.cumsum(1 + rng.pareto(1.5, n_nodes))]) if power_law else None

    def draw(low: np.ndarray, high: np.ndarray) -> np.ndarray:
        """A node from each range, in proportion to its weight if it has one."""
        if weight_before is None:
            return rng.integers(low, high)
        points = rng.uniform(weight_before[low], weight_before[high])
        return np.searchsorted(weight_before, points, side="right") - 1

    n_edges = round(n_nodes * degree / 2)
    ends = np.empty((2, n_edges), np.int32)
    for batch in np.array_split(ends, 1 + n_edges // 2**22, axis=1):
        count = batch.shape[1]
        sources = draw(np.zeros(count, int), np.full(count, n_nodes))
        stays_inside = rng.random(count) < inside
        low = np.where(stays_inside, bounds[cluster[sources]], 0)
        high = np.where(stays_inside, bounds[cluster[sources] + 1], n_nodes)
        batch[0] = position[sources]
        batch[1] = position[draw(low, high)]
    return sparse.coo_array((np.ones(n_edges, bool), tuple(ends)), shape=(n_nodes, n_nodes)).tocsr()
