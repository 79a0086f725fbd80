"""The default clustering method from start to end: which stages run, and which level becomes the labels."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from graphfill.clustering import placing
from graphfill.clustering.coarse import MOST_SEARCHED, Coarse, CoarseSearch
from graphfill.clustering.communities import (
    Communities,
    beats_rewiring,
    RESTART_EDGES, first_fragments, intersection,
    find_communities,
    split_into,
    support,
)
from graphfill.clustering.confidence import refit_communities
from graphfill.clustering.hierarchy import (
    Hierarchy,
    absorbed,
    by_size,
    effective_count,
    ladder,
    one_level,
    parent_of,
    supported_steps,
)
from graphfill.clustering.likelihood import OBSERVED, SIZE, fit_rates, within
from graphfill.clustering.model import Model
from graphfill.clustering.moves import Partition, contract, merge
from graphfill.clustering.sample import Observed
from graphfill.clustering.views import community_view
from graphfill.clustering.weights import dispersion_of
from graphfill.compute import Tall, Workspace

# With more clusters than this given, they are always cut from the hierarchy.
MOST_GIVEN = 100
# Communities this sure leave nothing for the search to find.
SURE = 0.98
# The search's clusters are the labels if a node's own attributes tell this share of their entropy.
RECOGNISED = 0.2


class Request(NamedTuple):
    """What the user asks for. `counted`, of shape (n_nodes,), is true for the nodes that results show."""

    n_clusters: int | None
    most: int
    min_size: int
    counted: np.ndarray


class Fit(NamedTuple):
    """`finest` has each node's community in `hierarchy`, whose column `level` gives the labels.

    With a `model`, the labels are the search's and `memberships` are their probabilities. Otherwise the
    labels are the finest communities, and `memberships` are as in `placing`.
    """

    hierarchy: Hierarchy
    level: int
    finest: np.ndarray
    model: Model | None
    placer: placing.Placer | None
    memberships: Tall
    embedding: Tall
    stability: np.ndarray
    source: str
    reliability: float
    scores: dict[int, float]
    has_structure: bool


class Fitting:
    """One fit. Each costly stage runs at most once, and only if a decision needs it."""

    def __init__(self, space: Workspace, seen: Observed, request: Request, rng: np.random.Generator) -> None:
        self.space, self.seen, self.request, self.rng = space, seen, request, rng
        self.dispersion = dispersion_of(space)
        self.linked = space.take_all(space.degree)[:, 0] > 0
        searched = request.n_clusters or min(request.most, MOST_SEARCHED)
        self.search = CoarseSearch(space, seen, request.counted, searched, rng)

    def run(self) -> Fit:
        given, has_edges = self.request.n_clusters, bool(self.space.n_edges)
        if given is None and self._few_large_groups() and not self._attributes_win():
            coarse = self.search.run(self.search.n_communities, self.request.min_size, False)
            clusters = contract(self.space, self.fragments.mass, coarse.labels)
            return self._from_search(coarse, *self._levels(clusters), coarse.labels, None)
        may_be_many = has_edges and (given is None or given > MOST_SEARCHED)
        if may_be_many and ((given or 0) > MOST_GIVEN or self._communities_suffice()):
            return self._from_communities()
        by_attributes = not has_edges or self._attributes_win()
        if not by_attributes and self.search.n_communities < 2 and self._communities_are_real():
            return self._from_communities()
        if (
            given is None
            and not by_attributes
            and 0 < self.search.n_communities - 1 <= self.communities.n_apart
        ):
            return self._from_communities()
        least = self.request.min_size if given is None or self.request.min_size > 1 else 0
        coarse = self.search.run(given, least, by_attributes)
        if given is not None or coarse.source == "attributes" or not coarse.has_structure:
            return self._from_search(
                coarse, one_level(coarse.sizes, coarse.model.slopes), 0, coarse.labels, None
            )
        fine, parents = self._fine_within(coarse)
        if support(fine, self.dispersion, parents) <= 0:
            fine, parents = fine.joined(parents), np.arange(len(coarse.sizes))
        elif self._communities_are_better(coarse):
            return self._from_communities()
        hierarchy, level = self._levels(fine, parents)
        placer = (
            placing.Placer.of(self.communities, fine.totals) if level < len(hierarchy.counts) - 1 else None
        )
        return self._from_search(coarse, hierarchy, level, fine.labels, placer)

    @cached_property
    def fragments(self) -> Communities:
        return first_fragments(self.space, self.seen, self.dispersion, self.rng)

    def _few_large_groups(self) -> bool:
        """Whether a large graph has no small communities, and a gap in its spectrum counts the large ones."""
        if self.space.n_edges <= RESTART_EDGES or self.fragments.support > 0:
            return False
        return self.search.is_clear and self.search.n_communities <= self.search.most

    @cached_property
    def communities(self) -> Communities:
        return find_communities(self.space, self.fragments, self.dispersion, self.rng)

    def _communities_suffice(self) -> bool:
        """Whether the communities are beyond doubt, or too many for the search, so that it need not run."""
        found = self.communities
        if found.support <= 0 or found.n_apart:
            return False
        if found.support < np.log(MOST_SEARCHED) * self.space.n_nodes and self._attributes_win():
            return False
        hierarchy, _, _, memberships = self._placed
        top, finest = (effective_count(np.bincount(hierarchy.levels[:, x], hierarchy.sizes)) for x in (0, -1))
        if top > MOST_SEARCHED or (finest > MOST_SEARCHED and not self._attributes_can_judge):
            return True
        return bool(self.space.take_all(memberships)[self.linked, placing.N_OPTIONS].mean() > SURE)

    def _communities_are_better(self, coarse: Coarse) -> bool:
        if self.communities.support <= 0 or self.communities.n_apart:
            return False
        recognised = self._attributes_can_judge and coarse.recognition >= RECOGNISED
        return not recognised or len(self._placed[0].counts) == 1

    @property
    def _attributes_can_judge(self) -> bool:
        """With fewer coordinates than the clusters that are tried, a regression could only favour few."""
        return self.seen.coordinates.shape[1] > MOST_SEARCHED and len(self.communities.likelihood.spread) > 0

    def _communities_are_real(self) -> bool:
        return self.communities.support > 0 or beats_rewiring(self.space, self.rng)

    def _attributes_win(self) -> bool:
        """Whether the attributes have clusters of their own, which tell more than the communities do."""
        if self.seen.mapping is None:
            return False
        if self.search.reliability and self.search.n_communities > 1:
            return False
        told = self.search.attribute_evidence * self.seen.count
        return bool(told > 0 and told > self.communities.support)

    @cached_property
    def _placed(self) -> tuple[Hierarchy, Partition, placing.Placer, Tall]:
        """The communities as the user asked for them: their hierarchy, their nodes and their memberships."""
        found, (given, most, min_size, _) = self.communities, self.request
        fine = self._without_strays(found.partition, min_size)
        if given is not None and fine.count < given:
            fine = self._sorted(
                split_into(self.space, found.mass, fine, given, self.request.counted, self.rng)
            )
            fine = self._sorted(fine.joined(absorbed(fine, self._sizes(fine), 1, np.zeros(fine.count, int))))
        hierarchy = self._levels(fine)[0]
        if fine.count > (count := given or most):
            fine = self._sorted(fine.joined(hierarchy.cut(count)))
            fine = self._sorted(
                fine.joined(absorbed(fine, self._sizes(fine), min_size, np.zeros(count, int)))
            )
            rates = fit_rates(fine.inside.sum(), fine.volumes, self.dispersion)
            found = found._replace(likelihood=rates._replace(spread=found.likelihood.spread))
            hierarchy = self._levels(fine)[0]
        if given is not None:
            hierarchy = hierarchy._replace(levels=hierarchy.levels[:, -1:])
        placer = placing.Placer.of(found, fine.totals)
        order = np.lexsort([self.rng.permutation(fine.count)[level] for level in hierarchy.levels.T[::-1]])
        temperature, self._stability = refit_communities(
            self.space, found.mass, placer, fine.labels, order, self.rng
        )
        placer = placer._replace(temperature=temperature)
        return hierarchy, fine, placer, placing.memberships(self.space, found.mass, placer, fine.labels)

    def _without_strays(self, partition: Partition, min_size: int) -> Partition:
        """Nodes without links join a community, and so do communities that are too small."""
        found = self.communities
        if not self.linked.all():
            order = by_size(np.arange(partition.count), partition.totals[:, SIZE] * (partition.volumes > 0))
            partition = partition.joined(order)
            placer = placing.Placer.of(found, partition.totals[partition.volumes > 0])
            labels = placing.extend(
                self.space, found.mass, placer, np.where(self.linked, partition.labels, -1)
            )
            partition = partition.joined(parent_of(partition.labels, labels))
        sizes = self._sizes(partition) * (partition.totals[:, SIZE] > 1)
        return self._sorted(partition, absorbed(partition, sizes, min_size, np.zeros(partition.count, int)))

    def _fine_within(self, coarse: Coarse) -> tuple[Partition, np.ndarray]:
        """The communities cut along the search's clusters, with the slivers merged, and their parents."""
        found = self.communities
        fine = contract(self.space, found.mass, intersection(found.partition.labels, coarse.labels))
        own, parents = np.arange(fine.count), parent_of(fine.labels, coarse.labels)
        apart = Partition(own, within(fine.links, parents), fine.totals)
        fine = fine.joined(merge(self.space, apart, found.likelihood, self.rng).labels)
        sizes = self._sizes(fine) * (fine.totals[:, SIZE] > 1)
        fine = self._sorted(
            fine, absorbed(fine, sizes, self.request.min_size, parent_of(fine.labels, coarse.labels))
        )
        return fine, parent_of(fine.labels, coarse.labels)

    def _levels(self, fine: Partition, parents: np.ndarray | None = None) -> tuple[Hierarchy, int]:
        """The hierarchy above `fine`, through `parents` if they are given, and the level of those."""
        sizes, resolution = self._sizes(fine), fit_rates(fine.inside.sum(), fine.volumes, self.dispersion).resolution
        levels, merges, start, own = [np.arange(fine.count)], [], fine, np.arange(fine.count)
        if parents is not None and parents.max() + 1 < fine.count:
            steps, pairs = ladder(self.space, fine, parents, resolution, self.rng)
            levels += [by_size(steps[x], sizes) for x in supported_steps(fine, steps, self.dispersion)]
            levels, merges = [*levels, parents], [pairs]
            start = fine._replace(labels=own).joined(parents)
            resolution = fit_rates(start.inside.sum(), start.volumes, self.dispersion).resolution
        base, n_below = levels[-1], len(levels)
        steps, pairs = ladder(self.space, start, np.zeros(start.count, int), resolution, self.rng)
        levels += [by_size(steps[x][base], sizes) for x in supported_steps(start, steps, self.dispersion)]
        merges.append(parent_of(base, own)[pairs])
        table = np.column_stack(levels[::-1]).astype(np.int32)
        return Hierarchy(table, sizes, np.concatenate(merges)), len(levels) - n_below

    def _sizes(self, partition: Partition) -> np.ndarray:
        return np.bincount(partition.labels[self.request.counted], minlength=partition.count)

    def _sorted(self, partition: Partition, parents: np.ndarray | None = None) -> Partition:
        """`partition`, or its union into `parents`, with the largest community first."""
        return partition.joined(
            by_size(np.arange(partition.count) if parents is None else parents, self._sizes(partition))
        )

    def _from_communities(self) -> Fit:
        hierarchy, fine, placer, memberships = self._placed
        spread = placer.likelihood.spread
        # A community that the second fit left out gets the overlap that its members' confidence implies.
        sure = self.space.map_on_host(
            placing.confidence, memberships, shares=hierarchy.sizes / hierarchy.sizes.sum()
        )
        mean = np.bincount(fine.labels, self.space.take_all(sure)) / np.bincount(fine.labels)
        signal = float(spread.mean() * placer.totals[:, OBSERVED].mean()) if len(spread) else 0.0
        return Fit(
            hierarchy,
            len(hierarchy.counts) - 1,
            fine.labels,
            None,
            placer,
            memberships,
            community_view(self.space, self.communities.mass, hierarchy, fine.labels, self.rng),
            np.where(np.isnan(self._stability), mean / (2 - mean), self._stability),
            "both" if len(spread) else "edges",
            signal / (1 + signal),
            {},
            self.request.n_clusters is None or self._communities_are_real(),
        )

    def _from_search(
        self,
        coarse: Coarse,
        hierarchy: Hierarchy,
        level: int,
        finest: np.ndarray,
        placer: placing.Placer | None,
    ) -> Fit:
        return Fit(
            hierarchy,
            level,
            finest,
            coarse.model,
            placer,
            coarse.probabilities,
            coarse.embedding,
            coarse.stability,
            coarse.source,
            self.search.reliability,
            coarse.scores,
            coarse.has_structure,
        )
