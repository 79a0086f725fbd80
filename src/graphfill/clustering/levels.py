"""Turn fitted communities into the levels that were asked for."""

from typing import NamedTuple

import numpy as np

from graphfill.clustering import placing
from graphfill.clustering.communities import Communities, intersection, split_into, support
from graphfill.clustering.confidence import refit_communities
from graphfill.clustering.hierarchy import (
    TINY,
    Hierarchy,
    absorbed,
    by_size,
    ladder,
    parent_of,
    supported_steps,
)
from graphfill.clustering.likelihood import SIZE, fit_rates, stands_alone, within
from graphfill.clustering.moves import Partition, contract, merge
from graphfill.compute import Tall, Workspace


class Request(NamedTuple):
    """What the user asks for. `counted`, of shape (n_nodes,), is true for the nodes that results show."""

    n_clusters: int | None
    most: int
    min_size: int
    counted: np.ndarray


class Placed(NamedTuple):
    """Communities as labels. `memberships` are as in `placing`; `stability` is per community."""

    hierarchy: Hierarchy
    labels: np.ndarray
    placer: placing.Placer
    memberships: Tall
    confidence: np.ndarray
    stability: np.ndarray
    scores: dict[int, float]


class Levels:
    """The steps between a partition and a hierarchy, for one graph and one request."""

    def __init__(
        self, space: Workspace, request: Request, dispersion: float, rng: np.random.Generator
    ) -> None:
        self.space, self.request, self.dispersion, self.rng = space, request, dispersion, rng
        self.linked = space.take_all(space.degree)[:, 0] > 0

    def placed(self, found: Communities) -> Placed:
        """The communities as the finest level, divided or joined if a number of clusters was asked for."""
        space, (given, most, _, counted) = self.space, self.request
        fine = self._with_unlinked(found)
        fine = self._large_enough(fine, unwanted=(fine.totals[:, SIZE] < 2) | self._specks(fine))
        if given is not None and fine.n_groups < given:
            fine = self._large_enough(split_into(space, found.mass, fine, given, counted, self.rng))
        hierarchy = self.above(fine)[0]
        if fine.n_groups > (count := given or most):
            fine, hierarchy = fine.joined(hierarchy.cut(count)), hierarchy.from_count(count)
            rates = fit_rates(fine.inside.sum(), fine.volumes, self.dispersion)
            found = found._replace(likelihood=rates._replace(spread=found.likelihood.spread))
        placer = placing.Placer.of(found, fine.totals)
        order = np.lexsort([self.rng.permutation(fine.n_groups)[level] for level in hierarchy.levels.T[::-1]])
        temperature, stability = refit_communities(space, found.mass, placer, fine.labels, order, self.rng)
        placer = placer._replace(temperature=temperature)
        memberships = placing.memberships(space, found.mass, placer, fine.labels)
        sure = space.take_all(space.map_on_host(placing.confidence, memberships, shares=hierarchy.shares))
        # A community that the second fit left out gets the overlap that its members' confidence implies.
        mean = np.bincount(fine.labels, sure) / np.bincount(fine.labels)
        stability = np.where(np.isnan(stability), mean / (2 - mean), stability)
        if given is not None:
            hierarchy = hierarchy._replace(levels=hierarchy.levels[:, -1:])
        scores = self.scores(fine, hierarchy) if given is None else {}
        return Placed(hierarchy, fine.labels, placer, memberships, sure, stability, scores)

    def scores(self, fine: Partition, hierarchy: Hierarchy) -> dict[int, float]:
        """By its count, the nats a node that each level above `fine` saves in describing the edges."""
        level = fine._replace(labels=np.arange(fine.n_groups))
        found: dict[int, float] = {}
        for labels in hierarchy.levels.T[::-1]:
            level = level.joined(parent_of(level.labels, labels)) if found else level
            found[level.n_groups] = support(level, self.dispersion) / self.space.n_nodes
        return dict(sorted(found.items()))

    def within_clusters(self, found: Communities, clusters: np.ndarray) -> Partition:
        """The communities cut along the nodes' `clusters`, with the slivers merged."""
        fine = contract(self.space, found.mass, intersection(found.partition.labels, clusters))
        links = within(fine.links, parent_of(fine.labels, clusters))
        merged = merge(
            self.space, Partition(np.arange(fine.n_groups), links, fine.totals), found.likelihood, self.rng
        )
        fine = fine.joined(merged.labels)
        return self._large_enough(fine, clusters, unwanted=fine.totals[:, SIZE] < 2)

    def above(self, fine: Partition, parents: np.ndarray | None = None) -> tuple[Hierarchy, int]:
        """The hierarchy above `fine`, through `parents` if they are given, and the level of those."""
        own, sizes = np.arange(fine.n_groups), self._sizes(fine)
        levels, merges, start = [own], [], fine
        if parents is not None and parents.max() + 1 < fine.n_groups:
            steps, pairs = self._ladder(fine, parents)
            levels, merges = [own, *(by_size(step, sizes) for step in steps), parents], [pairs]
            start = fine._replace(labels=own).joined(parents)
        steps, pairs = self._ladder(start, np.zeros(start.n_groups, int))
        merges.append(parent_of(levels[-1], own)[pairs])
        levels += [by_size(step[levels[-1]], sizes) for step in steps]
        return Hierarchy(np.column_stack(levels[::-1]).astype(np.int32), sizes, np.concatenate(merges)), len(
            steps
        )

    def _ladder(self, fine: Partition, parents: np.ndarray) -> tuple[list[np.ndarray], np.ndarray]:
        resolution = fit_rates(fine.inside.sum(), fine.volumes, self.dispersion).resolution
        steps, merges = ladder(self.space, fine, parents, resolution, self.rng)
        return [steps[place] for place in supported_steps(fine, steps, self.dispersion)], merges

    def _with_unlinked(self, found: Communities) -> Partition:
        """Each node without links joins a community."""
        partition = found.partition
        if self.linked.all():
            return partition
        sizes = partition.totals[:, SIZE] * (partition.volumes > 0)
        partition = partition.joined(by_size(np.arange(partition.n_groups), sizes))
        placer = placing.Placer.of(found, partition.totals[partition.volumes > 0])
        labels = placing.extend(self.space, found.mass, placer, np.where(self.linked, partition.labels, -1))
        return partition.joined(parent_of(partition.labels, labels))

    def _specks(self, fine: Partition) -> np.ndarray:
        """Tiny linked communities that could be chance, among large ones that hold nearly all nodes."""
        sizes = fine.totals[:, SIZE]
        tiny = (sizes < TINY * sizes @ sizes / sizes.sum()) & (np.diff(fine.links.indptr) > 0)
        if sizes[tiny].sum() > TINY * sizes.sum():
            return np.zeros(fine.n_groups, bool)
        return tiny & ~stands_alone(fine.inside, fine.volumes, sizes, self.dispersion)

    def _large_enough(
        self, fine: Partition, clusters: np.ndarray | None = None, unwanted: np.ndarray | bool = False
    ) -> Partition:
        """Small and `unwanted` communities join others within their `clusters`. The largest comes first."""
        sizes = self._sizes(fine)
        parents = np.zeros(fine.n_groups, int) if clusters is None else parent_of(fine.labels, clusters)
        labels = absorbed(fine, np.where(unwanted, 0, sizes), self.request.min_size, parents)
        return fine.joined(by_size(labels, sizes))

    def _sizes(self, partition: Partition) -> np.ndarray:
        return np.bincount(partition.labels[self.request.counted], minlength=partition.n_groups)
