"""The default clustering method from start to end: which stages run, and which level becomes the labels."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from graphfill.clustering import communities
from graphfill.clustering.coarse import MOST_SEARCHED, Coarse, CoarseSearch
from graphfill.clustering.hierarchy import Hierarchy, effective_count, one_level, parent_of
from graphfill.clustering.levels import Levels, Placed, Request
from graphfill.clustering.likelihood import OBSERVED
from graphfill.clustering.model import Model
from graphfill.clustering.moves import contract
from graphfill.clustering.placing import Placer
from graphfill.clustering.sample import Observed
from graphfill.clustering.views import community_view
from graphfill.clustering.weights import SAMPLED_EDGES, dispersion_of
from graphfill.compute import Tall, Workspace

# With more clusters than this given, they are always cut from the hierarchy.
MOST_GIVEN = 100
# Communities with this mean confidence leave nothing for the search to find.
SURE = 0.98
# The search's clusters can be the labels if a node's own attributes tell this share of their entropy.
RECOGNISED = 0.2


class Fit(NamedTuple):
    """`finest` has each node's community in `hierarchy`, whose column `level` gives the labels.

    With a `model`, the labels are the search's and `memberships` are their probabilities. Otherwise the
    labels are the finest communities, and `memberships` are as in `placing`.
    """

    hierarchy: Hierarchy
    level: int
    finest: np.ndarray
    placer: Placer | None
    model: Model | None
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
        self.levels = Levels(space, request, self.dispersion, rng)
        searched = request.n_clusters or min(request.most, MOST_SEARCHED)
        self.search = CoarseSearch(space, seen, request.counted, searched, rng)

    def run(self) -> Fit:
        given = self.request.n_clusters
        return self._at_every_scale() if given is None else self._with_count(given)

    def _with_count(self, count: int) -> Fit:
        has_edges = self.space.n_edges > 0
        if has_edges and count > MOST_SEARCHED and (count > MOST_GIVEN or self._communities_suffice()):
            return self._from_communities()
        if not self._attributes_win and not self.search.edges_tell:
            # Communities that only just beat chance yield to the attributes.
            real = self._communities_are_real if self.seen.mapping is None else self._communities.support > 0
            if real:
                return self._from_communities()
        min_size = self.request.min_size
        return self._from_search(self.search.run(count, min_size * (min_size > 1), self._attributes_win))

    def _at_every_scale(self) -> Fit:
        space, search, min_size = self.space, self.search, self.request.min_size
        if self._few_large_groups() and not self._attributes_win:
            coarse = search.run(search.n_communities, min_size, False)
            clusters = contract(space, space.map(communities.edge_totals, space.degree), coarse.labels)
            hierarchy, level = self.levels.above(clusters)
            coarse = coarse._replace(scores=self.levels.scores(clusters, hierarchy))
            return self._from_search(coarse, (hierarchy, level, coarse.labels, None))
        if space.n_edges and self._communities_suffice():
            return self._from_communities()
        if self._attributes_win:
            return self._from_search(search.run(None, min_size, True))
        if not search.edges_tell:
            return (
                self._from_communities()
                if self._communities_are_real
                else self._from_search(search.run(None, min_size, False))
            )
        found = self._communities
        if found.n_apart and found.n_apart + 1 >= search.n_communities:
            return self._from_communities()

        coarse = search.run(None, min_size, False)
        fine = self.levels.within_clusters(found, coarse.labels)
        parents = parent_of(fine.labels, coarse.labels)
        if communities.support(fine, self.dispersion, parents) <= 0:
            return self._from_search(coarse, (*self.levels.above(fine.joined(parents)), coarse.labels, None))
        if found.support > 0 and not found.n_apart and not self._vouched_for(coarse):
            return self._from_communities()
        placer = Placer.of(found, fine.totals)
        return self._from_search(coarse, (*self.levels.above(fine, parents), fine.labels, placer))

    @cached_property
    def _opening(self) -> np.ndarray:
        return communities.opening_moves(self.space, self.rng)

    @cached_property
    def _communities(self) -> communities.Communities:
        first = communities.first_fragments(self.space, self.seen, self._opening, self.dispersion, self.rng)
        return communities.find_communities(self.space, first, self.dispersion, self.rng)

    @cached_property
    def _placed(self) -> Placed:
        return self.levels.placed(self._communities)

    def _few_large_groups(self) -> bool:
        """Whether a large graph has no small communities, and a gap in its spectrum counts the large ones."""
        if self.space.n_edges <= communities.RESTART_EDGES:
            return False
        first, second = self._opening[np.stack(self.space.sample_edges(SAMPLED_EDGES, 0)[:2])]
        if np.mean(first == second) * self.space.n_edges > self.levels.linked.sum():
            return False
        return self.search.is_clear and self.search.n_communities <= self.search.most

    def _communities_suffice(self) -> bool:
        """Whether the communities are beyond doubt, or too many for the search, so that it need not run."""
        found = self._communities
        if found.support <= 0 or found.n_apart:
            return False
        if found.support < np.log(MOST_SEARCHED) * self.seen.n_known and self._attributes_win:
            return False
        levels, sizes, _ = self._placed.hierarchy
        top, finest = (effective_count(np.bincount(levels[:, x], sizes)) for x in (0, -1))
        if top > MOST_SEARCHED or (finest > MOST_SEARCHED and not self._attributes_can_judge):
            return True
        return bool(len(sizes) > 1 and self._placed.confidence[self.levels.linked].mean() > SURE)

    @cached_property
    def _communities_are_real(self) -> bool:
        """The separate stars of a foreign key are, although any graph with their degrees would have them."""
        found = self._communities
        stars = (
            self.search.is_typed
            and not found.partition.links.nnz
            and np.count_nonzero(found.partition.volumes) > 1
        )
        return bool(found.support > 0 or stars or communities.beats_rewiring(self.space, self.rng))

    @cached_property
    def _attributes_win(self) -> bool:
        """Whether the attributes have clusters of their own, which tell more than the communities do."""
        if not self.space.n_edges:
            return True
        if self.seen.mapping is None or self.search.follows_edges:
            return False
        told = self.search.attribute_evidence * self.seen.n_known
        return bool(told > 0 and told > self._communities.support)

    @property
    def _attributes_can_judge(self) -> bool:
        """With fewer coordinates than the clusters that are tried, a regression could only favour few."""
        return self.seen.coordinates.shape[1] > MOST_SEARCHED and len(self._communities.likelihood.spread) > 0

    def _vouched_for(self, coarse: Coarse) -> bool:
        """Whether the attributes recognise the search's clusters, and the edges have any coarser level."""
        recognised = self._attributes_can_judge and coarse.recognition >= RECOGNISED
        return recognised and len(self._placed.hierarchy.counts) > 1

    def _from_communities(self) -> Fit:
        hierarchy, labels, placer, memberships, _, stability, scores = self._placed
        spread = placer.likelihood.spread
        signal = float(spread.mean() * placer.totals[:, OBSERVED].mean()) if len(spread) else 0.0
        return Fit(
            hierarchy,
            len(hierarchy.counts) - 1,
            labels,
            placer,
            None,
            memberships,
            community_view(self.space, self._communities.mass, hierarchy, labels, self.rng),
            stability,
            "both" if len(spread) else "edges",
            signal / (1 + signal),
            scores,
            self._communities_are_real,
        )

    def _from_search(
        self, coarse: Coarse, levels: tuple[Hierarchy, int, np.ndarray, Placer | None] | None = None
    ) -> Fit:
        """`levels` are the fit's first four fields. By default the search's clusters are the only level."""
        return Fit(
            *levels or (one_level(coarse.sizes, coarse.model.slopes), 0, coarse.labels, None),
            coarse.model,
            coarse.probabilities,
            coarse.embedding,
            coarse.stability,
            coarse.source,
            self.search.reliability,
            coarse.scores,
            coarse.has_structure,
        )
