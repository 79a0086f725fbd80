"""Give communities the sizes and the count that were asked for, and find the levels around them."""

import numpy as np

from graphfill.clustering.communities.hierarchy import Hierarchy, joined_by, merge_order
from graphfill.clustering.communities.moves import merge, move
from graphfill.clustering.communities.objective import SIZE, Objective, fit_rates
from graphfill.clustering.communities.partition import (
    Partition,
    alone,
    by_size,
    contract,
    intersection,
    parent_of,
)
from graphfill.clustering.communities.support import merge_support, split_support
from graphfill.clustering.inputs import ClusterInputs, ClusterRequest, effective_count
from graphfill.compute import Tall

LEVEL_RATIO = 2
"""A further level's effective number of clusters differs from its neighbours' by at least this factor."""
TINY = 0.05
"""A cluster with this share of the usual size is tiny. Tiny pieces without links are pooled."""


class Levels:
    """The steps from a partition to a hierarchy, for one graph and one request.

    `mass` has each node's own totals.
    """

    def __init__(
        self, inputs: ClusterInputs, mass: Tall, request: ClusterRequest, rng: np.random.Generator
    ) -> None:
        self.inputs = inputs
        self.mass = mass
        self.request = request
        self.rng = rng

    def as_requested(self, partition: Partition) -> Partition:
        """The communities, divided or joined to the count and the least size. The largest comes first."""
        wanted = self.request.n_clusters
        partition = self._large_enough(partition, _are_specks(partition))
        if wanted is not None and partition.n_groups < wanted:
            partition = self._large_enough(self._split_into(partition, wanted), unwanted=False)
        most = wanted or self.request.max_clusters
        if partition.n_groups > most:
            partition = partition.joined(self.hierarchy(partition, []).cut(most))
        return partition

    def divided(self, clusters: np.ndarray, finer: np.ndarray, objective: Objective) -> Partition | None:
        """The `finer` labels cut along the nodes' `clusters`, if that says more than `clusters` do.

        The slivers that the cut leaves are merged under `objective`.
        """
        linked = self.inputs.linked
        if np.array_equal(parent_of(clusters[linked], finer[linked])[clusters[linked]], finer[linked]):
            return None
        cells = self._contract(intersection(clusters, np.where(linked, finer + 1, 0)))
        parts = cells.joined(merge(cells.within(parent_of(cells.labels, clusters)), objective, self.rng))
        parts = self._large_enough(parts, _are_specks(parts) | (parts.inside < 1e-3), clusters)
        support = split_support(parts, self.inputs.dispersion, parent_of(parts.labels, clusters))
        return parts if support > 0 else None

    def hierarchy(self, finest: Partition, coarser: list[np.ndarray]) -> Hierarchy:
        """The hierarchy above `finest`, through the nested node labels in `coarser`, the finest first."""
        sizes = self._sizes(finest)
        current = finest._replace(totals=finest.totals[:, : SIZE + 1]).as_nodes()
        levels = [current.labels]
        merges = [np.zeros((0, 2), np.int32)]
        for labels in [*coarser, np.zeros_like(finest.labels)]:
            parents = parent_of(finest.labels, labels)
            between, pairs = self._ladder(current, parent_of(current.labels, parents))
            levels += [by_size(level, sizes) for level in between]
            levels.append(parents)
            merges += pairs
            current = current.joined(parent_of(current.labels, parents))
        coarsest_first = levels[-2::-1]
        return Hierarchy(np.column_stack(coarsest_first), sizes=sizes, merges=np.concatenate(merges))

    def scores(self, finest: Partition, hierarchy: Hierarchy) -> dict[int, float]:
        """By its count, the nats a node that each level saves in describing the edges."""
        level = finest.as_nodes()
        found: dict[int, float] = {}
        for labels in hierarchy.levels.T[::-1]:
            if found:
                level = level.joined(parent_of(level.labels, labels))
            found[level.n_groups] = split_support(level, self.inputs.dispersion) / len(finest.labels)
        return dict(sorted(found.items()))

    def _ladder(self, start: Partition, parents: np.ndarray) -> tuple[list[np.ndarray], list[np.ndarray]]:
        """Merge at ever lower resolutions, until only the communities' `parents` are left.

        Returns the labels of the steps that are more than chance, and all merges.
        """
        objective = Objective(fit_rates(start.inside.sum(), start.volumes, self.inputs.dispersion).resolution)
        item_parents = parents[start.labels]
        current = start.within(parents)
        steps = [current]
        merges = []
        while current.n_groups > parents.max() + 1:
            objective = objective.scaled(1 / 3)
            step = self._step(current, parent_of(current.labels, item_parents), objective)
            if step.max() + 1 < current.n_groups:
                an_item_of = parent_of(current.labels, alone(len(current.labels)))
                merges.append(an_item_of[merge_order(current.within(step).links, current.volumes, step)])
                current = current.joined(step)
                steps.append(current)
        return self._supported(steps, item_parents), merges

    def _supported(self, steps: list[Partition], item_parents: np.ndarray) -> list[np.ndarray]:
        """The step between the first and the last that has most support, and so on in the two gaps left."""
        counts = [effective_count(step.totals[:, SIZE]) for step in steps]
        first = steps[0]
        parents = parent_of(first.labels, item_parents)
        supports = {
            place: merge_support(first, parent_of(first.labels, step.labels), parents, self.inputs.dispersion)
            for place, step in enumerate(steps)
            if counts[-1] * LEVEL_RATIO <= counts[place] <= counts[0] / LEVEL_RATIO
        }
        if max(supports.values(), default=0) <= 0:
            return []
        best = max(supports, key=lambda place: supports[place])
        labels = steps[best].labels
        finer = [first.within(parent_of(first.labels, labels)), *steps[1 : best + 1]]
        return [*self._supported(finer, labels), labels, *self._supported(steps[best:], item_parents)]

    def _step(self, current: Partition, parents: np.ndarray, objective: Objective) -> np.ndarray:
        """The next labels of the communities. Tiny pieces are pooled, lest each take a cluster of a cut."""
        if not current.links.nnz:
            return parents
        step = merge(current, objective, self.rng)
        sizes = np.bincount(step, current.totals[:, SIZE])
        unlinked = np.bincount(step, np.diff(current.links.indptr)) == 0
        tiny = np.flatnonzero(unlinked & _are_tiny(sizes))
        return joined_by(tiny, _one_per_parent(tiny, parent_of(step, parents)), len(sizes))[step]

    def _split_into(self, partition: Partition, count: int) -> Partition:
        """Divide the communities, at ever higher resolutions, until there are at least `count` parts."""
        space = self.inputs.space
        objective = Objective(count / (2 * space.n_edges))
        labels = partition.labels
        while np.count_nonzero(np.bincount(labels[self.request.counted])) < count:
            parts = move(space, space.degree, alone(space.n_nodes), objective, self.rng)
            labels = intersection(partition.labels, parts)
            objective = objective.scaled(3)
        return self._contract(labels)

    def _large_enough(
        self, partition: Partition, unwanted: np.ndarray | bool, clusters: np.ndarray | None = None
    ) -> Partition:
        """Each small or `unwanted` community joins another in the same cluster. The largest comes first."""
        parents = np.zeros(partition.n_groups, int)
        if clusters is not None:
            parents = parent_of(partition.labels, clusters)
        sizes = self._sizes(partition)
        labels = absorbed(partition, np.where(unwanted, 0, sizes), self.request.min_size, parents)
        return partition.joined(by_size(labels, sizes))

    def _sizes(self, partition: Partition) -> np.ndarray:
        return np.bincount(partition.labels[self.request.counted], minlength=partition.n_groups)

    def _contract(self, labels: np.ndarray) -> Partition:
        return contract(self.inputs.space, self.mass, labels)


def absorbed(partition: Partition, sizes: np.ndarray, least: int, parents: np.ndarray) -> np.ndarray:
    """Labels for the communities under which none has fewer than `least` nodes, unless its parent has.

    A small one joins the sibling to which it has the most weight. Those without any are pooled, and a pool
    that is still too small joins its largest sibling.
    """
    if sizes.min() >= least:
        return alone(partition.n_groups)
    current = partition.within(parents).as_nodes()
    while True:
        size = np.bincount(current.labels, sizes)
        parent = parent_of(current.labels, parents)
        small = np.flatnonzero((size < least) & (np.bincount(parent)[parent] > 1))
        if not len(small):
            return current.labels
        links = current.links[small]
        targets = np.asarray(links.argmax(axis=1))
        unlinked = np.diff(links.indptr) == 0
        targets[unlinked] = _one_per_parent(small[unlinked], parent)
        is_left = unlinked & (np.bincount(targets[unlinked], minlength=current.n_groups)[targets] == 1)
        size[small[is_left]] = -1
        largest_last = np.argsort(size, kind="stable")
        targets[is_left] = parent_of(parent[largest_last], largest_last)[parent[small[is_left]]]
        current = current.joined(joined_by(small, targets, current.n_groups))


def _are_tiny(sizes: np.ndarray) -> np.ndarray:
    return sizes < TINY * (sizes @ sizes) / sizes.sum()


def _are_specks(partition: Partition) -> np.ndarray:
    """Tiny communities with most of their weight outside, such as a hub on its own."""
    return _are_tiny(partition.totals[:, SIZE]) & (partition.inside < partition.volumes / 2)


def _one_per_parent(items: np.ndarray, parents: np.ndarray) -> np.ndarray:
    """For each of `items`, the one that stands for all those with its parent."""
    if not len(items):
        return items
    return parent_of(parents[items], items)[parents[items]]
