"""A fitted clusterer as the report reads it: nested partitions, of which one is the result."""

from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from graphfill.clustering import Clusterer
from graphfill.clustering.agreement import jaccard_stability
from graphfill.evaluation.holdout.clusters import cluster_links, inside_shares
from graphfill.graph import Graph
from graphfill.matrices import undirected, union
from graphfill.neural.centres import Centres

BOOTSTRAP_RESAMPLES = 5
BOOTSTRAP_NODES = 2000
BOOTSTRAP_NODES_A_CLUSTER = 20


class LevelPartition:
    """One level of a hierarchy.

    The clusters' numbers in the output may have holes, as after a fit with `previous`. So a cluster is known
    here by its index, from 0, which `numbers` turns back into its number.

    Attributes
    ----------
    numbers, sizes : integer arrays of shape (n_clusters,)
    largest_first : integer array of shape (n_clusters,)
        The indices.
    indices : integer array of shape (n_nodes,), or shorter by the auxiliary nodes
        Each node's cluster, or -1 if it is in none.
    rows : integer array
        The nodes that are in a cluster.
    """

    def __init__(self, adjacency: sparse.csr_array, labels: np.ndarray) -> None:
        self.adjacency = adjacency
        self.rows = np.flatnonzero(labels >= 0)
        self.numbers, self.sizes = np.unique(labels[self.rows], return_counts=True)
        self.largest_first = np.argsort(-self.sizes, kind="stable")
        self.indices = np.where(labels >= 0, np.searchsorted(self.numbers, labels), -1)

    def labels_of(self, rows: np.ndarray) -> np.ndarray:
        """The numbers of these nodes' clusters."""
        return self.numbers[self.indices[rows]]

    @cached_property
    def links(self) -> sparse.csr_array:
        return cluster_links(self.adjacency, self.indices, len(self.sizes))

    def separation(self) -> float | None:
        """Modularity as a share of the most that these cluster sizes allow, or None without edges."""
        if not self.links.nnz:
            return None
        inside, chance = inside_shares(self.links)
        return (inside - chance) / max(1 - chance, 1e-9)


class FittedLevels:
    """The levels of a clusterer of any method, coarsest first.

    Attributes
    ----------
    partitions : list of LevelPartition
        They count no edge of the `unused_relations`, to which the model gave no weight.
    result : LevelPartition
        That of `labels_`, which is `partitions[result_place]`.
    guessed : boolean array with an entry per label
        True for a node with neither edges nor attributes, whose cluster is a guess.
    """

    def __init__(self, model: Any, graph: Graph, seed: int) -> None:
        self.model = model
        self.graph = graph
        self.seed = seed
        self.is_default = isinstance(model, Clusterer)
        self.relation_weights: dict[str, float] = model.relation_weights_ if self.is_default else {}
        self.unused_relations = [name for name in graph.relations if self.relation_weights.get(name) == 0]

        assignment = model.assign()
        adjacency = self._used_edges()
        if self.is_default:
            self.partitions = [LevelPartition(adjacency, labels) for labels in assignment.levels.T]
            self.result_place = model.level_
        else:
            self.partitions = [LevelPartition(adjacency, assignment.labels)]
            self.result_place = 0
        self.result = self.partitions[self.result_place]
        self.changes = model.changes_ if self.is_default else None
        self.confidence = assignment.confidence
        self.guessed = ((graph.degrees == 0) & ~graph.has_attributes)[: graph.n_shown]

    def _used_edges(self) -> sparse.csr_array:
        if not self.unused_relations:
            return self.graph.adjacency
        used = [matrix for name, matrix in self.graph.relations.items() if name not in self.unused_relations]
        return undirected(union(used)).adjacency

    @cached_property
    def stability(self) -> np.ndarray:
        """Of the result's clusters, by index."""
        if not self.is_default:
            return self._bootstrap_stability()
        by_number = dict(zip(self.model.cluster_numbers_, self.model.stability_, strict=True))
        return np.array([by_number[number] for number in self.result.numbers])

    def _bootstrap_stability(self) -> np.ndarray:
        """For a method that measures none: that of k-means on resamples of its embedding."""
        rng = np.random.default_rng(self.seed)
        n_clusters = len(self.result.numbers)
        wanted = max(BOOTSTRAP_NODES, BOOTSTRAP_NODES_A_CLUSTER * n_clusters)
        rows = rng.choice(self.result.rows, min(wanted, len(self.result.rows)), replace=False)
        points = self.model.embedding_[rows]
        refits = []
        for _ in range(BOOTSTRAP_RESAMPLES):
            centres = Centres.of(rng.choice(points, len(points)), n_clusters, rng)
            refits.append(centres.probabilities(points).argmax(axis=1))
        return jaccard_stability(self.result.indices[rows], refits, n_clusters)
