"""The search for a few large clusters, in embeddings of the diffused attributes and of the edges."""

from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from graphfill.clustering.counts import community_score, edges_follow_attributes, gap_score, scores_by_count
from graphfill.clustering.mixture import Mixture
from graphfill.clustering.model import Model, fit_model, most_probable
from graphfill.clustering.sample import Observed, Sample, draw_sample, has_attributes
from graphfill.clustering.score import contingency_tables, explained_entropy
from graphfill.clustering.search import Candidate, search, stability
from graphfill.clustering.spectrum import Outliers
from graphfill.clustering.views import View, attribute_view, edge_view, joint_view, split_half_reliability
from graphfill.compute import Tall, Workspace

MOST_SEARCHED = 30
STARTS = 16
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
    def _edges(self) -> tuple[View, Outliers]:
        return edge_view(self.space, self.sample, embedding_width(self.most), self.reliability, self.seed)

    @property
    def n_communities(self) -> int:
        """How many the spectrum of the edges can tell from chance."""
        return self._edges[1].number if len(self.sample.weights) and len(self.sample.nodes) else 0

    @cached_property
    def _gaps(self) -> dict[int, float]:
        if self.seen.mapping is None:
            return {}
        most = min(self.most, MOST_SEARCHED, max(2, len(self.seen.rows) // OBSERVED_PER_CLUSTER))
        return scores_by_count(partial(gap_score, self.sample, seed=self.seed), most)

    @property
    def attribute_evidence(self) -> float:
        """The nats per known row that the attributes' own clusters save, up to what a label can hold."""
        return max((min(gap * count / 2, np.log(count)) for count, gap in self._gaps.items()), default=0.0)

    def run(self, given: int | None, min_size: int, by_attributes: bool) -> Coarse:
        """Find `given` clusters, or the best number of them."""
        space, sample = self.space, self.sample
        by_edges = not by_attributes and self.n_communities > 1
        has_structure = by_edges or self.attribute_evidence > 0 or edges_follow_attributes(sample)
        views, scores = self._views(self.most, by_edges), {}
        if given is None and by_edges:
            score = partial(community_score, space, sample, views, self._edges[1], seed=self.seed)
            scores = scores_by_count(score, min(self.most, len(sample.nodes) // 2), hint=self.n_communities)
        elif given is None:
            scores = self._gaps
        count = given or (max(scores, key=lambda count: scores[count]) if has_structure and scores else 1)
        if embedding_width(count) != embedding_width(self.most):
            views = self._views(count, by_edges)
        if views:
            candidates = search(space, sample, views, count, STARTS, self.seed)
            best, stable = candidates[0], stability(candidates, sample, count)
        else:
            best, stable = _undivided(space, sample, count), np.zeros(count)
        uses_attributes = self.reliability > 0 or best.view.source == "attributes"
        least = min_size if given is None or min_size > 1 else 0
        model, probabilities = fit_model(space, sample, best, uses_attributes, self.counted, least)
        labels, count = (
            space.take_all(space.map(most_probable, probabilities)).astype(np.int32),
            len(model.order),
        )
        recognition = 0.0
        if by_edges and self.reliability:
            recognition = explained_entropy(
                contingency_tables(sample, labels[sample.rows], count, 1.0).guesses
            )
        sizes = np.bincount(labels[self.counted], minlength=count)
        return Coarse(
            model,
            probabilities,
            labels,
            sizes,
            best.view.embedding,
            stable[model.order],
            best.view.source,
            recognition,
            scores,
            bool(has_structure),
        )

    def _views(self, count: int, by_edges: bool) -> list[View]:
        """Without communities a diffusion would only blur the attributes, so the edges are a last resort."""
        space, sample, width = self.space, self.sample, embedding_width(count)
        if not by_edges and sample.mapping is not None:
            return [attribute_view(space, sample, width)]
        if not self.n_communities:
            return []
        same = width == embedding_width(self.most)
        edges = self._edges[0] if same else edge_view(space, sample, width, self.reliability, self.seed)[0]
        return [joint_view(space, sample, width, self.reliability), edges] if self.reliability else [edges]


def _undivided(space: Workspace, sample: Sample, n_clusters: int) -> Candidate:
    """The only answer for nodes with no edges and nothing to tell them apart: equal odds for all."""
    view = View("edges", space.degree, np.zeros((len(sample.rows), 1), np.float32))
    zeros = np.zeros(n_clusters, np.float32)
    mixture = Mixture(zeros[None], zeros, zeros + 1 / n_clusters)
    return Candidate(0.0, view, mixture, np.zeros(len(sample.rows), int))
