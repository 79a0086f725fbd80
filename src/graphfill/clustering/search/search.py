"""The search for a few large clusters, in embeddings of the diffused attributes and of the edges."""

import numpy as np

from graphfill.clustering.agreement import kept_cluster
from graphfill.clustering.inputs import ClusterInputs, ClusterRequest, new_seed
from graphfill.clustering.search.candidates import (
    NEARLY_AS_GOOD,
    Candidate,
    Proposer,
    central_count,
    ladder_scores,
)
from graphfill.clustering.search.model import Drawn, draw_clusters
from graphfill.clustering.search.sample import draw_sample
from graphfill.clustering.search.score import explained_entropy
from graphfill.clustering.search.spectrum import EdgeSpectrum
from graphfill.clustering.search.views import (
    LONG_WALKS,
    SHORT_WALKS,
    USUAL_WALKS,
    SearchView,
    edge_view,
    first_diffusion,
    joint_view,
    view_width,
)
from graphfill.compute import blocks

MOST_SEARCHED = 30
"""The most clusters that the search finds unless their number is given."""
N_STARTS = 8
N_TRIAL_STARTS = 3
"""For each count that is tried. A refit takes one, under which the chosen count varies no more."""
UNANIMOUS = 0.95


class Search:
    """One search on one sample. It needs reliable attributes, or a spectrum and a count."""

    def __init__(
        self, inputs: ClusterInputs, request: ClusterRequest, reliability: float, rng: np.random.Generator
    ) -> None:
        self.inputs = inputs
        self.request = request
        self.reliability = reliability
        most = request.n_clusters or MOST_SEARCHED
        self.sample = draw_sample(inputs, request.counted, most, rng)
        self.proposer = Proposer(inputs.space, self.sample, reliability=reliability, seed=new_seed(rng))
        if reliability:
            self.first = first_diffusion(inputs, self.sample, view_width(most))

    def run(self, count: int | None, spectrum: EdgeSpectrum | None, previous: np.ndarray | None) -> Drawn:
        """Find `count` clusters, or the best number. The `previous` labels stay if nearly as good."""
        scores = {} if count else self._count_scores()
        n_clusters = count or central_count(scores)
        best = self.proposer.consensus(self._pool(n_clusters, spectrum), n_clusters)
        if previous is not None and count in (None, previous.max() + 1):
            best = self._unless_earlier_is_as_good(best, previous)
        drawn = draw_clusters(
            self.inputs,
            self.sample,
            best.view,
            best.mixture,
            self.request,
            vote_on_attributes=self.reliability > 0,
        )
        return drawn._replace(scores=scores)

    def _joint_view(self, n_clusters: int, depth: float) -> SearchView:
        return joint_view(self.inputs, self.sample, self.first, view_width(n_clusters), depth)

    def _count_scores(self) -> dict[int, float]:
        most = min(MOST_SEARCHED, self.request.max_clusters, len(self.sample.nodes) // 2)
        view = self._joint_view(MOST_SEARCHED, USUAL_WALKS)
        n_starts = 1 if self.request.is_refit else N_TRIAL_STARTS

        def score(count: int) -> float:
            narrow = view._replace(points=blocks.unit_rows(view.points[:, : 2 * count]))
            return self._count_score(self.proposer.propose(narrow, count, n_starts)[0])

        return ladder_scores(score, most)

    def _count_score(self, candidate: Candidate) -> float:
        return candidate.witnesses.count_score(len(self.sample.weights))

    def _pool(self, count: int, spectrum: EdgeSpectrum | None) -> list[Candidate]:
        """The edges' candidates if they are the better; else the more modular half of those of both walks."""
        by_edges = []
        if spectrum is not None:
            view = edge_view(self.inputs.space, self.sample, spectrum.directions, view_width(count))
            by_edges = self.proposer.propose(view, count, N_STARTS if self.reliability else 2 * N_STARTS)
        if not self.reliability:
            return by_edges
        pool = self.proposer.propose(self._joint_view(count, SHORT_WALKS), count, N_STARTS)
        if by_edges and self._edges_win(by_edges[0], pool[0]):
            return by_edges
        if self._is_settled(pool):
            return pool
        pool += self.proposer.propose(self._joint_view(count, LONG_WALKS), count, N_STARTS)
        pool.sort(key=lambda candidate: -candidate.witnesses.modularity)
        return pool[: (len(pool) + 1) // 2]

    def _is_settled(self, pool: list[Candidate]) -> bool:
        """Longer walks add nothing if most starts agree on clusters that the short ones already leave."""
        if np.trace(pool[0].witnesses.links) >= SHORT_WALKS or 2 * len(pool) <= N_STARTS:
            return False
        partitions = [candidate.labels[self.sample.nodes] for candidate in pool]
        return bool(np.mean([kept_cluster(partitions[0], other) for other in partitions]) > UNANIMOUS)

    def _edges_win(self, by_edges: Candidate, joint: Candidate) -> bool:
        """Whether the edges' partition scores higher, and the attributes do not speak against it.

        They do if they are clearer than its edges, and recognise it half as well as their own partition.
        """
        own = explained_entropy(joint.witnesses.guesses)
        edges_are_clearer = explained_entropy(by_edges.witnesses.links) > self.reliability * own
        is_recognised = explained_entropy(by_edges.witnesses.guesses) > own / 2
        return by_edges.witnesses.score > joint.witnesses.score and (edges_are_clearer or is_recognised)

    def _unless_earlier_is_as_good(self, fresh: Candidate, previous: np.ndarray) -> Candidate:
        count = int(previous.max()) + 1
        if not 1 < count <= max(MOST_SEARCHED, len(fresh.mixture.prior)):
            return fresh
        views = [fresh.view]
        if fresh.view.source == "both":
            views = [self._joint_view(count, depth) for depth in (SHORT_WALKS, LONG_WALKS)]
        labels = previous[self.sample.rows]
        found = [self.proposer.from_labels(view, labels, count) for view in views]
        least = NEARLY_AS_GOOD * self._count_score(fresh)
        good = [earlier for earlier in found if earlier and self._count_score(earlier) >= least]
        return max(good, key=lambda earlier: np.mean(earlier.labels == labels), default=fresh)
