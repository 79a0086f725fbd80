"""Choose the number of clusters."""

from collections.abc import Callable

import numpy as np

from graphfill.clustering.mixture import explained_variance, k_means, nearest
from graphfill.clustering.sample import Sample
from graphfill.clustering.search import K_MEANS_POINTS, search
from graphfill.clustering.views import View
from graphfill.compute import Workspace, blocks

GROWTH = 1.25
STARTS = 2
NULL_DRAWS = 3


def scores_by_count(score: Callable[[int], float], most: int, hint: int = 2) -> dict[int, float]:
    """Try a geometric ladder of counts and `hint`, then climb from the best until it is a local peak."""
    ladder = [2]
    while ladder[-1] < most:
        ladder.append(min(most, max(ladder[-1] + 1, round(ladder[-1] * GROWTH))))
    scores: dict[int, float] = {}
    wanted = {*ladder, hint}
    while untried := sorted(count for count in wanted - set(scores) if 2 <= count <= most):
        scores.update({count: score(count) for count in untried})
        best = max(scores, key=lambda count: scores[count])
        wanted = {best - 1, best + 1}
    return dict(sorted(scores.items()))


def community_score(space: Workspace, sample: Sample, views: list[View], n_clusters: int, seed: int) -> float:
    """The best score that a short search finds."""
    narrowed = [view.narrowed(2 * n_clusters) for view in views]
    return search(space, sample, narrowed, n_clusters, STARTS, seed)[0].score


def gap_score(sample: Sample, n_clusters: int, seed: int) -> float:
    """How much tighter k-means gets the attributes than it gets one Gaussian of the same covariance.

    This is the gap statistic (Tibshirani, Walther and Hastie, 2001), less three standard errors.
    """
    rng = np.random.default_rng([seed, n_clusters])
    points = rng.permutation(sample.coordinates[:, 1 : 1 + 2 * n_clusters])[:K_MEANS_POINTS]
    points = points - points.mean(axis=0)
    root = np.linalg.qr(points, mode="r") / np.sqrt(len(points), dtype=np.float32)

    def looseness(cloud: np.ndarray) -> float:
        cloud = blocks.unit_rows(cloud) if cloud.shape[1] > 2 else cloud
        explained = max(
            explained_variance(cloud, nearest(cloud, k_means(cloud, n_clusters, rng))) for _ in range(2)
        )
        return float(np.log(max(1 - explained, 1e-3)))

    null = [
        looseness(rng.standard_normal((len(points), len(root)), dtype=np.float32) @ root)
        for _ in range(NULL_DRAWS)
    ]
    error = np.sqrt(2 * (1 + 1 / NULL_DRAWS) / (len(points) * min(points.shape[1], 4)))
    return float(np.mean(null) - looseness(points) - 3 * error)
