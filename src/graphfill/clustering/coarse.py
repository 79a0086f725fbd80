"""The search for a few large clusters, in embeddings of the diffused attributes and of the edges."""

from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from graphfill.clustering.agreement import jaccard_stability, kept_cluster
from graphfill.clustering.confidence import cooled
from graphfill.clustering.counts import community_score, edges_follow_attributes, gap_score, scores_by_count
from graphfill.clustering.mixture import Mixture
from graphfill.clustering.model import Model, fit_model, most_probable, posteriors
from graphfill.clustering.sample import Observed, Sample, draw_sample, has_attributes
from graphfill.clustering.score import contingency_tables, explained_entropy, link_shares, modularity
from graphfill.clustering.search import Candidate, best_of, consensus, propose
from graphfill.clustering.spectrum import Outliers, leading_spectrum
from graphfill.clustering.views import View, attribute_view, edge_view, joint_view, split_half_reliability
from graphfill.compute import Tall, Workspace

MOST_SEARCHED = 30
STARTS = 8
# The view in which counts are scored is chosen at this count, if the spectrum suggests no fewer.
TRIAL_COUNT = 6
# The reliability from which the edges count even without communities.
FOLLOWS_EDGES = 0.75
# The chances that a walk goes on, tuned on ten of the thirteen benchmark graphs.
SHORT_WALKS, LONG_WALKS = 0.87, 0.97
# Starts that agree on this share of the nodes are unanimous, and a block model fits up to this dispersion.
UNANIMOUS, MISFIT = 0.95, 0.02
OBSERVED_PER_CLUSTER = 10


class Coarse(NamedTuple):
    """The search's result. `recognition` is the share of the clusters' entropy that attributes tell."""

    model: Model
    probabilities: Tall
    labels: np.ndarray
    sizes: np.ndarray
    embedding: Tall
    stability: np.ndarray
    source: str
    recognition: float
    scores: dict[int, float]
    has_structure: bool


def embedding_width(n_clusters: int) -> int:
    """Twice the clusters while that is cheap, and always more dimensions than clusters."""
    return min(2 * n_clusters, max(30, n_clusters + n_clusters // 4))


class CoarseSearch:
    """What the search knows of one graph, for up to `most` clusters. Each part is made when first needed."""

    def __init__(
        self, space: Workspace, seen: Observed, counted: np.ndarray, most: int, rng: np.random.Generator
    ) -> None:
        self.space, self.seen, self.counted, self.most = space, seen, counted, most
        self.seed = int(rng.integers(2**31))

    @cached_property
    def sample(self) -> Sample:
        space = self.space
        informed = space.take_all(
            space.map(lambda x, y: has_attributes(x) + y > 0, space.known, space.degree)
        )
        rng = np.random.default_rng(self.seed)
        return draw_sample(space, self.seen, informed[:, 0] & self.counted, self.most, rng)

    @cached_property
    def reliability(self) -> float:
        if self.seen.mapping is None or not len(self.sample.weights):
            return 0.0
        return split_half_reliability(self.space, self.sample, self.seed)

    @cached_property
    def _spectrum(self) -> tuple[Tall, Outliers]:
        return leading_spectrum(self.space, self.sample.weights, embedding_width(self.most) + 2, self.seed)

    @property
    def n_communities(self) -> int:
        """How many the spectrum of the edges can tell from chance."""
        return self._spectrum[1].number if len(self.sample.weights) and len(self.sample.nodes) else 0

    @property
    def follows_edges(self) -> bool:
        """Whether the attributes are worth diffusing, communities or not. Foreign keys make trees, with none.

        Where there are several types, only a diffusion makes their columns comparable.
        """
        return self.reliability > (0 if self.is_typed else FOLLOWS_EDGES)

    @cached_property
    def is_typed(self) -> bool:
        return bool(self.space.take_all(self.space.node_type).any())

    @property
    def edges_tell(self) -> bool:
        return self.n_communities > 1 or self.follows_edges

    @property
    def is_clear(self) -> bool:
        """Whether a gap in the spectrum sets that number off."""
        return self.n_communities > 1 and self._spectrum[1].clear

    @cached_property
    def _gaps(self) -> dict[int, float]:
        if self.seen.mapping is None:
            return {}
        most = min(self.most, MOST_SEARCHED, max(2, int(self.sample.counted.sum()) // OBSERVED_PER_CLUSTER))
        return scores_by_count(partial(gap_score, self.sample, seed=self.seed), most)

    @property
    def attribute_evidence(self) -> float:
        """The nats per known row that the attributes' own clusters save, up to what a label can hold."""
        return max((min(gap * count / 2, np.log(count)) for count, gap in self._gaps.items()), default=0.0)

    def run(self, given: int | None, min_size: int, by_attributes: bool) -> Coarse:
        """Find `given` clusters, or the best number of them. Any with under `min_size` nodes are dropped."""
        space, sample = self.space, self.sample
        by_edges = not by_attributes and self.edges_tell
        has_structure = by_edges or self.attribute_evidence > 0 or edges_follow_attributes(sample)
        scores = {} if given else self._count_scores() if by_edges else self._gaps
        count = given or (max(scores, key=lambda count: scores[count]) if has_structure and scores else 1)
        pool = self._pool(count, by_edges)
        best = best_of(pool) if pool[0].view.source == "attributes" else consensus(pool, sample, count)
        source = best.view.source
        uses_attributes = self.reliability > 0 or source == "attributes"
        model, likelihoods = fit_model(space, sample, best, uses_attributes, self.counted, min_size)
        others = self._replicates(best, pool, model)
        if self._doubtful(model) and (found := space.take(likelihoods, sample.rows[sample.nodes])).any():
            model = cooled(model, found, best.labels[sample.nodes], others)
        stability = np.zeros(len(model.order))
        if len(sample.nodes):
            stability = jaccard_stability(best.labels[sample.nodes], others, count)[model.order]
        probabilities = posteriors(space, model, likelihoods)
        labels = space.take_all(space.map(most_probable, probabilities)).astype(np.int32)
        sizes = np.bincount(labels[self.counted], minlength=len(model.order))
        recognition = self._shares(best, count)[1] if by_edges and self.reliability else 0.0
        return Coarse(
            model,
            probabilities,
            labels,
            sizes,
            best.view.embedding,
            stability,
            source,
            recognition,
            scores,
            bool(has_structure),
        )

    def _propose(self, view: View, count: int, starts: int = STARTS) -> list[Candidate]:
        return propose(self.space, self.sample, view, count, starts, self.seed + int(1000 * view.depth))

    def _count_scores(self) -> dict[int, float]:
        eigenvectors, outliers = self._spectrum
        edges = edge_view(self.space, self.sample, eigenvectors, embedding_width(self.most), self.reliability)
        view, count = edges, min(max(outliers.number, 2), self.most, TRIAL_COUNT)
        if self.reliability:
            view = joint_view(self.space, self.sample, embedding_width(self.most), self.reliability)
            joint, rivals = (self._propose(x.narrowed(2 * count), count, 3) for x in (view, edges))
            view = edges if self._edges_win(joint, rivals, count) else view
        score = partial(community_score, self.space, self.sample, view, outliers, seed=self.seed)
        return scores_by_count(score, min(self.most, len(self.sample.nodes) // 2), hint=outliers.number)

    def _pool(self, count: int, by_edges: bool) -> list[Candidate]:
        """Candidates from the view that suits the graph. Without communities a diffusion would only blur."""
        space, sample, width = self.space, self.sample, embedding_width(count)
        if not by_edges and sample.mapping is not None:
            return self._propose(attribute_view(space, sample, width), count)
        if not len(sample.weights):
            return [_undivided(space, sample, count)]
        edges = edge_view(space, sample, self._spectrum[0], width, self.reliability)
        if not self.reliability:
            return self._propose(edges, count, 2 * STARTS)
        pool = self._propose(joint_view(space, sample, width, self.reliability, SHORT_WALKS), count)
        if self._edges_win(pool, rivals := self._propose(edges, count), count):
            return rivals
        # Longer walks add nothing if most starts agree on clusters that the short ones already leave.
        best = best_of(pool)
        inside = np.trace(link_shares(sample, best.labels, count))
        agreement = self._agreement(best, [x.labels[sample.nodes] for x in pool])
        if inside < SHORT_WALKS and 2 * len(pool) > STARTS and agreement > UNANIMOUS:
            return pool
        pool += self._propose(joint_view(space, sample, width, self.reliability, LONG_WALKS), count)
        return self._better_half(pool, count)

    def _better_half(self, pool: list[Candidate], count: int) -> list[Candidate]:
        ranked = sorted(pool, key=lambda x: -modularity(link_shares(self.sample, x.labels, count)))
        return ranked[: (len(pool) + 1) // 2]

    def _edges_win(self, joint: list[Candidate], edges: list[Candidate], count: int) -> bool:
        """Whether the edges' best partition scores higher, and the attributes do not speak against it.

        They do if they are clearer than its edges, and recognise it half as well as their own partition.
        """
        first, second = best_of(joint), best_of(edges)
        (_, own), (links, guesses) = self._shares(first, count), self._shares(second, count)
        return second.score > first.score and (links > self.reliability * own or guesses > own / 2)

    def _shares(self, candidate: Candidate, count: int) -> tuple[float, float]:
        """The shares of the clusters' entropy that a neighbour's cluster and a node's own attributes tell."""
        tables = contingency_tables(self.sample, candidate.labels, count, 1.0)
        return explained_entropy(tables.links), explained_entropy(tables.guesses)

    def _agreement(self, best: Candidate, others: list[np.ndarray]) -> float:
        return float(np.mean([kept_cluster(best.labels[self.sample.nodes], other) for other in others]))

    def _doubtful(self, model: Model) -> bool:
        """Where the block model fits, its probabilities are calibrated as they are."""
        return not model.rounds or model.rounds[-1].dispersion > MISFIT

    def _replicates(self, best: Candidate, pool: list[Candidate], model: Model) -> list[np.ndarray]:
        """The sampled nodes' labels in other fits: from half of the known rows, if that could matter."""
        nodes, count = self.sample.nodes, len(model.mixture.prior)
        if best.view.source != "both" or not self._doubtful(model):
            ranked = sorted(pool, key=lambda candidate: -candidate.score)
            return [candidate.labels[nodes] for candidate in ranked[: 1 + len(pool) // 2]]
        view = joint_view(
            self.space, self.sample, embedding_width(count), self.reliability, best.view.depth, self.seed
        )
        return [
            candidate.labels[nodes] for candidate in self._better_half(self._propose(view, count, 6), count)
        ]


def _undivided(space: Workspace, sample: Sample, n_clusters: int) -> Candidate:
    """The only answer for nodes with no edges and nothing to tell them apart: equal odds for all."""
    view = View("edges", space.degree, np.zeros((len(sample.rows), 1), np.float32))
    zeros = np.zeros(n_clusters, np.float32)
    mixture = Mixture(zeros[None], zeros, zeros + 1 / n_clusters)
    return Candidate(0.0, view, mixture, np.zeros(len(sample.rows), int))
