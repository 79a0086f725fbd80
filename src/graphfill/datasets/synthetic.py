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
    bounds = np.arange(n_clusters + 1) * n_nodes // n_clusters
    cluster = np.repeat(np.arange(n_clusters, dtype=np.int32), np.diff(bounds))
    position = (rng.permutation(n_nodes) if shuffle else np.arange(n_nodes)).astype(np.int32)
    mass = np.concatenate([[0], np.cumsum(1 + rng.pareto(1.5, n_nodes))]) if power_law else None

    def draw(low: np.ndarray, high: np.ndarray) -> np.ndarray:
        if mass is None:
            return rng.integers(low, high)
        return np.searchsorted(mass, rng.uniform(mass[low], mass[high]), side="right") - 1

    ends = np.empty((2, round(n_nodes * degree / 2)), np.int32)
    for part in np.array_split(ends, 1 + ends.shape[1] // 2**22, axis=1):
        count = part.shape[1]
        sources = draw(np.zeros(count, int), np.full(count, n_nodes))
        local, own = rng.random(count) < inside, cluster[sources]
        targets = draw(np.where(local, bounds[own], 0), np.where(local, bounds[own + 1], n_nodes))
        part[:] = position[sources], position[targets]
    edges = sparse.coo_array((np.ones(ends.shape[1], bool), tuple(ends)), shape=(n_nodes, n_nodes)).tocsr()
    del ends, part

    labels = np.empty(n_nodes, np.int32)
    labels[position] = cluster
    centres = (signal * rng.standard_normal((n_clusters, n_columns))).astype(np.float32)
    attributes = rng.standard_normal((n_nodes, n_columns), dtype=np.float32)
    attributes += centres[labels]
    observed = protocol_split(n_nodes, seed, missing).observed
    return Planted(Graph(edges + edges.T, attributes, observed), labels)
