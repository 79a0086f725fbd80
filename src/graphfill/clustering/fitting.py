"""The default clustering method from start to end."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from graphfill.clustering.counts import community_score, gap_score, scores_by_count
from graphfill.clustering.mixture import Mixture
from graphfill.clustering.model import Model, fit_model
from graphfill.clustering.sample import Sample, draw_sample
from graphfill.clustering.search import Candidate, search, stability
from graphfill.clustering.views import View, attribute_view, edge_view, joint_view, split_half_reliability
from graphfill.compute import Tall, Workspace

STAGES = 5
STARTS = 16
# Chance alone gives attributes that have nothing to do with the graph about half of this.
LEAST_RELIABILITY = 0.1


class Fit(NamedTuple):
    model: Model
    probabilities: Tall
    embedding: Tall
    source: str
    has_structure: bool
    reliability: float
    scores: dict[int, float]
    stability: np.ndarray


def embedding_width(n_clusters: int) -> int:
    """Twice the clusters while that is cheap, and always more dimensions than clusters."""
    return min(2 * n_clusters, max(30, n_clusters + n_clusters // 4))


def fit_clusters(
    space: Workspace, graph: Any, n_clusters: int | None, most: int, seed: int, advance: Callable[[], None]
) -> Fit:
    """Cluster the graph in `space` into `n_clusters`, or into the best number up to `most`."""
    sample = draw_sample(space, graph, n_clusters or most, np.random.default_rng(seed))
    has_attributes, has_edges = sample.mapping is not None, len(sample.weights) > 0
    trust = split_half_reliability(space, sample, seed) if has_attributes and has_edges else 0.0
    trust = trust if trust >= LEAST_RELIABILITY else 0.0
    advance()

    width = embedding_width(n_clusters or most)
    edges, n_communities = edge_view(space, sample, width, trust, seed) if has_edges else (None, 0)
    use_edges = n_communities > 1 or not has_attributes
    advance()

    scores: dict[int, float] = {}
    if n_clusters is None:
        most = min(most, len(sample.nodes) // 2)
        if edges is not None and n_communities > 1:
            views = [joint_view(space, sample, width, trust), edges] if trust else [edges]
            score = partial(community_score, space, sample, views, seed=seed)
            scores = scores_by_count(score, most, hint=n_communities)
            del views, score
        elif has_attributes:
            most = min(most, len(sample.observed) // 4)
            scores = scores_by_count(partial(gap_score, sample, seed=seed), most)
        has_structure = max(scores.values(), default=0) > 0
        n_clusters = max(scores, key=lambda count: scores[count]) if has_structure else 1
        if edges is not None and use_edges and embedding_width(n_clusters) != width:
            edges = None
            edges = edge_view(space, sample, embedding_width(n_clusters), trust, seed)[0]
        width = embedding_width(n_clusters)
    else:
        has_structure = n_communities > 1 or (
            has_attributes and gap_score(sample, max(n_clusters, 2), seed) > 0
        )
    advance()

    if not use_edges:
        views = [attribute_view(space, sample, width)]
    elif edges is None:
        views = []
    else:
        views = [joint_view(space, sample, width, trust), edges] if trust else [edges]
    del edges
    advance()

    if views:
        candidates = search(space, sample, views, n_clusters, STARTS, seed)
        best, stable = candidates[0], stability(candidates, sample, n_clusters)
        del candidates, views
    else:
        best, stable = _undivided(space, sample, n_clusters), np.zeros(n_clusters)
    model, probabilities = fit_model(space, sample, best, use_attributes=trust > 0 or not use_edges)
    advance()
    view = best.view
    return Fit(
        model, probabilities, view.embedding, view.source, has_structure, trust, scores, stable[model.order]
    )


def _undivided(space: Workspace, sample: Sample, n_clusters: int) -> Candidate:
    """The only answer for nodes with no edges and nothing to tell them apart: equal odds for all."""
    view = View("edges", space.degree, np.zeros((len(sample.rows), 1), np.float32))
    zeros = np.zeros(n_clusters, np.float32)
    mixture = Mixture(zeros[None], zeros, zeros + 1 / n_clusters)
    return Candidate(0.0, view, mixture, np.zeros(len(sample.rows), int))
