"""Nested partitions, and the order of the merges between them."""

import heapq
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.cluster.hierarchy import DisjointSet
from scipy.sparse.csgraph import connected_components, minimum_spanning_tree
from scipy.spatial.distance import pdist, squareform

from graphfill.clustering.communities.partition import alone, by_size


class Hierarchy(NamedTuple):
    """Nested partitions of the finest communities.

    Attributes
    ----------
    levels : integers of shape (n_communities, n_levels), coarsest first; the last column counts from 0
    sizes : the communities' numbers of nodes
    merges : pairs of communities, of shape (n_communities - 1, 2), in the order in which their clusters join
    """

    levels: np.ndarray
    sizes: np.ndarray
    merges: np.ndarray

    @property
    def counts(self) -> list[int]:
        return (self.levels.max(axis=0) + 1).tolist()

    def cut(self, count: int) -> np.ndarray:
        """Each community's cluster, where `count` clusters are left."""
        if count in self.counts:
            return self.levels[:, self.counts.index(count)]
        pairs = self.merges[: len(self.sizes) - count]
        return by_size(joined_by(pairs[:, 0], pairs[:, 1], len(self.sizes)), self.sizes)


def one_level(sizes: np.ndarray, centres: np.ndarray) -> Hierarchy:
    """The hierarchy of a few clusters alone. Those with the closest rows of `centres` merge first."""
    closeness = 1 / (squareform(pdist(centres, "sqeuclidean")) + 1e-6)
    np.fill_diagonal(closeness, 0)
    merges = merge_order(sparse.csr_array(closeness), np.sqrt(sizes + 1), np.zeros(len(sizes), int))
    return Hierarchy(levels=alone(len(sizes))[:, None], sizes=sizes, merges=merges)


def joined_by(first: np.ndarray, second: np.ndarray, count: int) -> np.ndarray:
    """Labels for `count` items, equal for ``first[i]`` and ``second[i]``."""
    links = sparse.csr_array((np.ones(len(first)), (first, second)), (count, count))
    return connected_components(links, directed=False)[1]


def merge_order(links: sparse.csr_array, volumes: np.ndarray, parents: np.ndarray) -> np.ndarray:
    """Pairs of shape (count - n_parents, 2) that join the items of each parent, the most closely tied first.

    This is average linkage along a maximum spanning forest. Pieces without links join last, smallest first.
    No link may lead from one parent to another.
    """
    volumes = volumes + 1e-6
    ties = links.tocoo()
    distances = volumes[ties.row] * volumes[ties.col] / ties.data
    tree = minimum_spanning_tree(sparse.csr_array((distances, ties.coords), ties.shape)).tocoo()
    weights = volumes[tree.row] * volumes[tree.col] / tree.data
    heap = sorted(
        zip(tree.data.tolist(), tree.row.tolist(), tree.col.tolist(), weights.tolist(), strict=True)
    )
    clusters = DisjointSet(range(len(volumes)))
    volume_of = volumes.tolist()
    pairs = []
    while heap:
        distance, first, second, weight = heapq.heappop(heap)
        first = clusters[first]
        second = clusters[second]
        current = volume_of[first] * volume_of[second] / weight
        # A distance is brought up to date only once it has doubled, so that a hub's are not after each merge.
        if current > 2 * distance:
            heapq.heappush(heap, (current, first, second, weight))
        else:
            clusters.merge(first, second)
            volume_of[clusters[first]] = volume_of[first] + volume_of[second]
            pairs.append((first, second))

    pieces = [item for item in range(len(volumes)) if clusters[item] == item]
    pieces.sort(key=lambda item: (parents[item], volume_of[item]))
    siblings = [(small, large) for small, large in pairwise(pieces) if parents[small] == parents[large]]
    siblings.sort(key=lambda pair: volume_of[pair[1]])
    return np.array(pairs + siblings, np.int32).reshape(-1, 2)
