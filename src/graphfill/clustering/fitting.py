"""The default clustering method from start to end."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from graphfill.clustering.counts import community_score, edges_follow_attributes, gap_score, scores_by_count
from graphfill.clustering.mixture import Mixture
from graphfill.clustering.model import Model, fit_model
from graphfill.clustering.sample import Sample, draw_sample
from graphfill.clustering.search import Candidate, search, stability
from graphfill.clustering.spectrum import Communities
from graphfill.clustering.views import View, attribute_view, edge_view, joint_view, split_half_reliability
from graphfill.compute import Tall, Workspace

STAGES = 5
STARTS = 16
OBSERVED_PER_CLUSTER = 10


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
    reliability = split_half_reliability(space, sample, seed) if has_attributes and has_edges else 0.0
    advance()

    width = embedding_width(n_clusters or most)
    views, communities = _graph_views(space, sample, width, reliability, seed) if has_edges else ([], None)
    advance()

    scores: dict[int, float] = {}
    has_structure = communities is not None or edges_follow_attributes(sample)
    if n_clusters is None:
        scores = _count_scores(space, sample, views, communities, most, seed)
        has_structure = has_structure or _any_positive(scores)
        n_clusters = max(scores, key=lambda count: scores[count]) if has_structure and scores else 1
    elif not has_structure:
        has_structure = _any_positive(_count_scores(space, sample, views, communities, most, seed))

    if views and embedding_width(n_clusters) != width:
        del views
        views, _ = _graph_views(space, sample, embedding_width(n_clusters), reliability, seed, communities)
    if not views and has_attributes:
        views = [attribute_view(space, sample, embedding_width(n_clusters))]
    advance()

    if views:
        candidates = search(space, sample, views, n_clusters, STARTS, seed)
        best, stable = candidates[0], stability(candidates, sample, n_clusters)
        del candidates, views
    else:
        best, stable = _undivided(space, sample, n_clusters), np.zeros(n_clusters)
    advance()

    embedding, source = best.view.embedding, best.view.source
    model, probabilities = fit_model(space, sample, best, reliability > 0 or source == "attributes")
    advance()
    return Fit(
        model, probabilities, embedding, source, has_structure, reliability, scores, stable[model.order]
    )


def _graph_views(
    space: Workspace,
    sample: Sample,
    width: int,
    reliability: float,
    seed: int,
    known: Communities | None = None,
) -> tuple[list[View], Communities | None]:
    """The views that use the edges, and the communities if the edges show any.

    Without communities a diffusion would only blur the attributes, so then the edges' view is a last resort.
    """
    edges, communities = edge_view(space, sample, width, reliability, seed)
    if known is None and communities.number < 2:
        return ([edges] if sample.mapping is None else []), None
    return ([joint_view(space, sample, width, reliability), edges] if reliability else [edges]), communities


def _count_scores(
    space: Workspace, sample: Sample, views: list[View], communities: Communities | None, most: int, seed: int
) -> dict[int, float]:
    if communities is not None:
        score = partial(community_score, space, sample, views, communities, seed=seed)
        return scores_by_count(score, min(most, len(sample.nodes) // 2), hint=communities.number)
    if sample.mapping is None:
        return {}
    most = min(most, max(2, len(sample.observed) // OBSERVED_PER_CLUSTER))
    return scores_by_count(partial(gap_score, sample, seed=seed), most)


def _any_positive(scores: dict[int, float]) -> bool:
    return any(score > 0 for score in scores.values())


def _undivided(space: Workspace, sample: Sample, n_clusters: int) -> Candidate:
    """The only answer for nodes with no edges and nothing to tell them apart: equal odds for all."""
    view = View("edges", space.degree, np.zeros((len(sample.rows), 1), np.float32))
    zeros = np.zeros(n_clusters, np.float32)
    mixture = Mixture(zeros[None], zeros, zeros + 1 / n_clusters)
    return Candidate(0.0, view, mixture, np.zeros(len(sample.rows), int))
