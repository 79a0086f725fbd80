"""Segments of the nodes' own coordinates, whether those come from columns or from what they link to."""

from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import pdist, squareform
from scipy.special import entr

from graphfill.clustering.inputs import ClusterInputs, ClusterRequest
from graphfill.clustering.search.candidates import K_MEANS_POINTS, NEARLY_AS_GOOD, best_count, scores_by_count
from graphfill.clustering.search.mixture import (
    Mixture,
    best_centres,
    cluster_means,
    explained_variance,
    fit_gaussians,
    k_means,
    lloyd,
    nearest,
)
from graphfill.clustering.search.model import Drawn, draw_clusters
from graphfill.clustering.search.sample import draw_sample
from graphfill.clustering.search.search import MOST_SEARCHED
from graphfill.clustering.search.views import SearchView, attribute_view, view_width
from graphfill.compute import blocks

SEGMENT_WIDTH = 16
ROWS_PER_SEGMENT = 10
TRIAL_STARTS = 3
FINAL_STARTS = 10
LEAST_GAIN = 0.015
"""Where profiles vary smoothly, each further segment must explain this share of their variance."""
GOOD_ENOUGH_COUNT = 0.8
LEAST_VARIANCE = 1e-3
"""The share of the mean variance that counts as noise in every direction."""


class Clumps(NamedTuple):
    """The `clump_score` of each count that was tried."""

    scores: dict[int, float]

    @property
    def n_clumps(self) -> int:
        """The best count, or 1 if the rows form one cloud."""
        count = best_count(self.scores)
        return count if self.scores.get(count, 0) > 0 else 1

    @property
    def nats(self) -> float:
        """What they save in describing a row, up to what a label can hold."""
        return min(self.scores.get(self.n_clumps, 0.0), float(np.log(self.n_clumps)))


def find_clumps(inputs: ClusterInputs, request: ClusterRequest, rng: np.random.Generator) -> Clumps:
    """Test whether the rows fall apart into clumps, and into how many."""
    if not inputs.has_attributes:
        return Clumps({})
    points = _flat_points(inputs, request)
    noise = inputs.level_noise[:SEGMENT_WIDTH, :SEGMENT_WIDTH]

    def score(count: int) -> float:
        partitions = [nearest(points, k_means(points, count, rng)) for _ in range(TRIAL_STARTS)]
        return max(clump_score(points, labels, noise) for labels in partitions)

    return Clumps(scores_by_count(score, _most_segments(request, len(points))))


def clump_score(points: np.ndarray, labels: np.ndarray, noise: np.ndarray) -> float:
    """The nats a row that Gaussians with one covariance save over a single one, less the cost of the labels.

    This is the integrated classification likelihood (Biernacki, Celeux and Govaert, 2000). Cutting a round
    or a flat cloud gains nothing. The covariance `noise` is added throughout, lest every category be a clump.
    """
    n_points, width = points.shape
    n_clusters = int(labels.max()) + 1
    deviations = (points - points.mean(axis=0)).astype(np.float64)
    residuals = deviations - cluster_means(deviations, labels, n_clusters)[labels]
    floor = noise + (LEAST_VARIANCE * np.mean(deviations**2) + 1e-30) * np.eye(width)
    total = np.linalg.slogdet(deviations.T @ deviations / n_points + floor).logabsdet
    within = np.linalg.slogdet(residuals.T @ residuals / n_points + floor).logabsdet
    for_labels = entr(np.bincount(labels) / n_points).sum()
    for_centres = (n_clusters - 1) * (width + 1) * np.log(n_points) / (2 * n_points)
    score = float((total - within) / 2 - for_labels - for_centres)
    # Clumps of unlike shapes can reward a cut that parts nothing.
    separation = _least_separation(deviations, labels, floor)
    return score if separation > 0 else min(score, separation)


def _least_separation(points: np.ndarray, labels: np.ndarray, floor: np.ndarray) -> float:
    """The same gain for each clump and its nearest one alone, along the line between them, at its least."""
    centres = cluster_means(points, labels, int(labels.max()) + 1)
    distances = squareform(pdist(centres)) + np.diag(np.full(len(centres), np.inf))
    gains = []
    for first, second in enumerate(distances.argmin(axis=1)):
        pair = (labels == first) | (labels == second)
        axis = centres[first] - centres[second]
        noise = axis @ floor @ axis + 1e-300
        total = np.var(points[pair] @ axis) + noise
        within = np.var((points[pair] - centres[labels[pair]]) @ axis) + noise
        share = np.mean(labels[pair] == first)
        for_line = points.shape[1] / pair.sum()
        gains.append(np.log(total / within) / 2 - entr(share) - entr(1 - share) - for_line)
    return float(min(gains))


def segment_count(
    inputs: ClusterInputs,
    request: ClusterRequest,
    clumps: Clumps,
    previous: np.ndarray | None,
    rng: np.random.Generator,
) -> tuple[int, dict[int, float]]:
    """The number of segments, and the score of each that was tried.

    Link profiles often vary smoothly. They then get segments for as long as each explains `LEAST_GAIN` more,
    unless their clumps or the earlier count do nearly as well.
    """
    if inputs.profile_signal is None:
        return clumps.n_clumps, clumps.scores
    points = _flat_points(inputs, request)

    def score(count: int) -> float:
        centres = best_centres(points, count, TRIAL_STARTS, rng)
        return explained_variance(points, nearest(points, centres)) - LEAST_GAIN * count

    most = _most_segments(request, len(points))
    scores = scores_by_count(score, most)
    for count in (clumps.n_clumps, 0 if previous is None else int(previous.max()) + 1):
        if 1 < count <= most and score(count) >= GOOD_ENOUGH_COUNT * max(scores.values()):
            return count, scores
    return best_count(scores), scores


def segment(
    inputs: ClusterInputs,
    request: ClusterRequest,
    count: int,
    previous: np.ndarray | None,
    rng: np.random.Generator,
) -> Drawn:
    """k-means on the nodes with attributes. Votes learn how neighbours relate, and place the others.

    The `previous` labels are a start too, which is kept if it ends nearly as tight.
    """
    inputs = inputs._replace(shared_points=inputs.points)
    sample = draw_sample(inputs, request.counted, count, rng)
    if not inputs.has_attributes:
        view = SearchView("edges", inputs.space.degree, np.zeros((len(sample.rows), 1), np.float32))
        zeros = np.zeros(count, np.float32)
        even = Mixture(slopes=zeros[None], intercepts=zeros, prior=zeros + 1 / count)
        return draw_clusters(inputs, sample, view, even, request, vote_on_attributes=False)

    view = attribute_view(inputs, sample, max(view_width(count), SEGMENT_WIDTH + 1))
    observed = sample.observed[_learned_from(inputs, request)]
    points = view.points[observed]
    labels = nearest(
        points, best_centres(points[: max(K_MEANS_POINTS, 50 * count)], count, FINAL_STARTS, rng)
    )
    if previous is not None and previous.max() + 1 == count:
        earlier = previous[sample.rows[observed]]
        start = cluster_means(points[earlier >= 0], earlier[earlier >= 0], count)
        revised = nearest(points, lloyd(points, start))
        if explained_variance(points, revised) >= NEARLY_AS_GOOD * explained_variance(points, labels):
            labels = revised
    mixture = fit_gaussians(points, blocks.one_hot(labels, count), spherical=True)
    return draw_clusters(inputs, sample, view, mixture, request, vote_on_attributes=True)


def _learned_from(inputs: ClusterInputs, request: ClusterRequest) -> np.ndarray:
    """The sampled rows of the type that is clustered, or all of them if it has none."""
    counted = request.counted[inputs.rows]
    return counted if counted.any() else np.ones_like(counted)


def _flat_points(inputs: ClusterInputs, request: ClusterRequest) -> np.ndarray:
    """Some rows' principal components, as they were before the rows were scaled to length one."""
    rows = inputs.coordinates[_learned_from(inputs, request)][:K_MEANS_POINTS]
    lift = rows[:, :1]
    points = rows[:, 1 : 1 + SEGMENT_WIDTH]
    return points / lift if lift.any() else points


def _most_segments(request: ClusterRequest, n_points: int) -> int:
    return min(MOST_SEARCHED, request.max_clusters, max(2, n_points // ROWS_PER_SEGMENT), n_points)
