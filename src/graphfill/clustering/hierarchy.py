"""The levels above the finest communities, and the order of merges between them."""

import heapq
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components, minimum_spanning_tree
from scipy.spatial.distance import pdist, squareform
from scipy.special import entr

from graphfill.clustering.likelihood import SIZE, Likelihood, evidence, within
from graphfill.clustering.moves import Partition, merge
from graphfill.compute import Workspace
from graphfill.utils.records import saved_as

# The effective numbers of clusters of two levels differ by at least this factor.
LEVEL_RATIO = 1.6
# Of a large and dense graph of communities, only this many links per community guide the merges.
LINKS_PER_COMMUNITY, FEW_LINKS = 16, 200_000
# A cluster with this share of the usual size is tiny. Tiny pieces without links are pooled.
TINY = 0.05


@saved_as("levels", "sizes", "merges")
class Hierarchy(NamedTuple):
    """Nested partitions of the finest communities.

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

    @property
    def shares(self) -> np.ndarray:
        return (self.sizes / self.sizes.sum()).astype(np.float32)

    def from_count(self, count: int) -> "Hierarchy":
        """The part above `cut(count)`, whose clusters become the finest communities."""
        labels = self.cut(count)
        levels = [parent_of(labels, level) for level in self.levels.T if level.max() + 1 < count]
        table = np.column_stack([*levels, np.arange(count, dtype=np.int32)])
        sizes = np.bincount(labels, self.sizes).astype(np.int64)
        return Hierarchy(table, sizes, labels[self.merges[len(self.sizes) - count :]])

    def cut(self, count: int) -> np.ndarray:
        """Each community's cluster, where `count` clusters are left."""
        if count in self.counts:
            return self.levels[:, self.counts.index(count)]
        return by_size(joined_by(self.merges[: len(self.sizes) - count].T, len(self.sizes)), self.sizes)


def one_level(sizes: np.ndarray, slopes: np.ndarray) -> Hierarchy:
    """The hierarchy of the search's clusters alone. Those with the closest rows of `slopes` merge first."""
    closeness = 1 / (squareform(pdist(slopes, "sqeuclidean")) + 1e-6)
    np.fill_diagonal(closeness, 0)
    merges = merge_order(sparse.csr_array(closeness), (sizes + 1.0) ** 0.5, np.zeros(len(sizes), int))
    return Hierarchy(np.arange(len(sizes), dtype=np.int32)[:, None], sizes, merges)


def by_size(labels: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """The same partition, in which cluster 0 has the largest sum of `sizes`."""
    return np.argsort(np.argsort(-np.bincount(labels, sizes), kind="stable")).astype(np.int32)[labels]


def joined_by(pairs: np.ndarray | tuple[np.ndarray, np.ndarray], count: int) -> np.ndarray:
    """Labels for `count` items, equal for the two of each pair."""
    links = sparse.csr_array((np.ones(len(pairs[0])), tuple(pairs)), (count, count))
    return connected_components(links, directed=False)[1]


def effective_count(sizes: np.ndarray) -> float:
    """The number of equal clusters that would have the same entropy."""
    return float(np.exp(entr(sizes / sizes.sum()).sum()))


def parent_of(children: np.ndarray, parents: np.ndarray) -> np.ndarray:
    """For nested labels of the same items, each child's parent."""
    found = np.zeros(children.max() + 1, np.int32)
    found[children] = parents
    return found


def absorbed(partition: Partition, sizes: np.ndarray, least: int, parents: np.ndarray) -> np.ndarray:
    """Labels for the communities under which none has fewer than `least` nodes, unless its parent has.

    A small one joins the sibling to which it has the most weight. Those without any are pooled.
    """
    own = np.arange(partition.n_groups)
    if sizes.min() >= least:
        return own
    level = partition._replace(labels=own, links=within(partition.links, parents))
    while True:
        size, parent = np.bincount(level.labels, sizes), parent_of(level.labels, parents)
        small = np.flatnonzero((size < least) & (np.bincount(parent)[parent] > 1))
        if not len(small):
            return level.labels
        links = level.links[small]
        target, lone = np.asarray(links.argmax(axis=1)), np.diff(links.indptr) == 0
        target[lone] = _pooled(small[lone], parent)
        # The last of a pool that is still too small joins the largest of its siblings.
        last = lone & (np.bincount(target[lone], minlength=level.n_groups)[target] == 1)
        others = np.argsort(
            np.where(np.isin(np.arange(level.n_groups), small[last]), -1, size), kind="stable"
        )
        target[last] = parent_of(parent[others], others)[parent[small[last]]]
        level = level.joined(joined_by((small, target), level.n_groups))


def ladder(
    space: Workspace, partition: Partition, parents: np.ndarray, resolution: float, rng: np.random.Generator
) -> tuple[list[np.ndarray], np.ndarray]:
    """Ever coarser labels of the communities, from their own to `parents`, and the merges that give them.

    Each step maximises modularity at half the resolution of the last.
    """
    own = np.arange(partition.n_groups)
    level = Partition(
        own, _strongest(within(partition.links, parents), partition.volumes), partition.totals[:, :2]
    )
    steps, merges = [own], [np.zeros((0, 2), np.int32)]
    while level.n_groups > parents.max() + 1:
        resolution /= 2
        step, parent = np.arange(level.n_groups), parent_of(level.labels, parents)
        if level.links.nnz:
            step = merge(space, level._replace(labels=step), Likelihood(resolution), rng).labels
            size = np.bincount(step, level.totals[:, SIZE])
            lone = np.bincount(step, np.diff(level.links.indptr)) == 0
            small = np.flatnonzero(lone & (size < TINY * size @ size / size.sum()))
            step = joined_by((small, _pooled(small, parent_of(step, parent))), len(size))[step]
        else:
            step = parent
        if step.max() + 1 < level.n_groups:
            merges.append(parent_of(level.labels, own)[merge_order(level.links, level.volumes, step)])
            level = level.joined(step)
            steps.append(level.labels)
    return steps, np.concatenate(merges)


def supported_steps(partition: Partition, steps: Sequence[np.ndarray], dispersion: float) -> list[int]:
    """The places, between the first step and the last, of the levels that are more than chance.

    Between two levels, the step with the most `evidence` is added, if the edges between the finer level's
    clusters have any for it as a division of the coarser one's. The two new gaps are then searched alike.
    """
    links = partition.links.tocoo()
    # The first step at which each link lies inside a cluster, by bisection.
    table, low, high = (
        np.stack(steps).astype(np.int32),
        np.zeros(links.nnz, np.int8),
        np.full(links.nnz, len(steps), np.int8),
    )
    for _ in range(len(steps).bit_length()):
        middle = np.minimum((low.astype(np.int16) + high) // 2, len(steps) - 1).astype(np.int8)
        same = table[middle, links.row] == table[middle, links.col]
        low, high = np.where(same, low, middle + 1), np.where(same, middle, high)
    inside = sparse.coo_array((links.data, (links.row, high)), (partition.n_groups, len(steps) + 1)).toarray()
    inside = inside.cumsum(axis=1, dtype=np.float64)
    counts = [effective_count(np.bincount(step, partition.totals[:, SIZE])) for step in steps]

    # What the Bayesian information criterion charges for a level's two rates.
    least = np.log(1 + links.data.sum() / dispersion)

    def gain(fine: int, step: int, coarse: int) -> float:
        own, volumes = (np.bincount(steps[fine], inside[:, x] - inside[:, fine]) for x in (step, coarse))
        clusters, parents = (parent_of(steps[fine], steps[x]) for x in (step, coarse))
        # By chance two units are linked by the product of their rates. None is linked to itself.
        rates = np.sqrt(volumes)
        for _ in range(30):
            others = np.bincount(parents, rates)[parents] - rates
            rates = np.sqrt(rates * volumes / np.maximum(others, 1e-30))
        expected = np.bincount(clusters, rates) ** 2 - np.bincount(clusters, rates**2)
        own, volumes, units = (np.bincount(clusters, x) for x in (own, volumes, None))
        return evidence(own, volumes, units, parent_of(clusters, parents), dispersion, expected)

    def between(fine: int, coarse: int) -> list[int]:
        spaced = [
            x
            for x in range(fine, coarse)
            if counts[fine] / LEVEL_RATIO >= counts[x] >= counts[coarse] * LEVEL_RATIO
        ]
        best, step = max(((gain(fine, x, coarse), x) for x in spaced), default=(0, 0))
        return [*between(fine, step), step, *between(step, coarse)] if best > least else []

    return between(0, len(steps) - 1)


def merge_order(links: sparse.csr_array, volumes: np.ndarray, parents: np.ndarray) -> np.ndarray:
    """Pairs of shape (count - n_parents, 2) that join the items of each parent, the most closely tied first.

    This is average linkage along a maximum spanning forest. Pieces without links join last, smallest first.
    """
    volumes = volumes + 1e-6
    ties = within(links, parents).tocoo()
    distances = volumes[ties.row] * volumes[ties.col] / ties.data
    tree = minimum_spanning_tree(sparse.csr_array((distances, ties.coords), ties.shape)).tocoo()
    weights = volumes[tree.row] * volumes[tree.col] / tree.data
    heap = sorted(
        zip(tree.data.tolist(), tree.row.tolist(), tree.col.tolist(), weights.tolist(), strict=True)
    )
    roots, volume, pairs = list(range(len(volumes))), volumes.tolist(), []

    def root(item: int) -> int:
        while roots[item] != item:
            roots[item] = roots[roots[item]]
            item = roots[item]
        return item

    while heap:
        distance, first, second, weight = heapq.heappop(heap)
        first, second = root(first), root(second)
        # A distance is brought up to date only once it has doubled, so that a hub's are not after each merge.
        if (now := volume[first] * volume[second] / weight) > 2 * distance:
            heapq.heappush(heap, (now, first, second, weight))
        else:
            roots[second], volume[first] = first, volume[first] + volume[second]
            pairs.append((first, second))
    pieces = sorted((parents[item], volume[item], item) for item, own in enumerate(roots) if item == own)
    rest = sorted((b[1], a[2], b[2]) for a, b in pairwise(pieces) if a[0] == b[0])
    return np.array(pairs + [pair[1:] for pair in rest], np.int32).reshape(-1, 2)


def _pooled(items: np.ndarray, parents: np.ndarray) -> np.ndarray:
    """For each of `items`, the one that stands for all those with its parent."""
    return parent_of(parents[items], items)[parents[items]] if len(items) else items


def _strongest(links: sparse.csr_array, volumes: np.ndarray) -> sparse.csr_array:
    most = max(LINKS_PER_COMMUNITY * len(volumes), FEW_LINKS)
    if links.nnz > most:
        scale = np.maximum(volumes, 1e-6).astype(np.float32) ** -0.5
        strengths = links.data * (np.repeat(scale, np.diff(links.indptr)) * scale[links.indices])
        links.data *= strengths >= np.partition(strengths, -most)[-most]
        links.eliminate_zeros()
    return links
