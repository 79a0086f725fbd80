"""Choose the number of clusters."""

from collections.abc import Callable

import numpy as np
from scipy.special import chdtrc, entr

from graphfill.clustering.mixture import explained_variance, k_means, nearest
from graphfill.clustering.sample import Sample
from graphfill.clustering.score import contingency_tables
from graphfill.clustering.search import K_MEANS_POINTS, best_of, propose
from graphfill.clustering.spectrum import Outliers
from graphfill.clustering.views import View
from graphfill.compute import Workspace, blocks

GROWTH = 1.25
STARTS = 3
# A count that the spectrum sets off by a clear gap is all but certain, and the search is noisy.
CLEAR_BONUS = 1.1
# The ladder is left once three scores in a row are below this share of the best.
HOPELESS = 0.93


def scores_by_count(score: Callable[[int], float], most: int, hint: int = 2) -> dict[int, float]:
    """Try a geometric ladder of counts and `hint`, then climb from the best until it is a local peak."""
    scores: dict[int, float] = {}
    count = 2
    while count <= most:
        scores[count] = score(count)
        best, recent = max(scores.values()), max(list(scores.values())[-3:])
        if count == most or (best > 0 and recent < HOPELESS * best):
            break
        count = min(most, max(count + 1, round(count * GROWTH)))
    wanted = {hint}
    while scores:
        scores.update({count: score(count) for count in wanted - set(scores) if 2 <= count <= most})
        peak = max(scores, key=lambda count: scores[count])
        wanted = {count for count in (peak - 1, peak + 1) if 2 <= count <= most} - set(scores)
        if not wanted:
            break
    return dict(sorted(scores.items()))


def community_score(
    space: Workspace, sample: Sample, view: View, communities: Outliers, n_clusters: int, seed: int
) -> float:
    """The best score of a short search, made comparable between counts.

    The score's factor for balance grows with the count by itself, so only its root is kept. The links
    pay what the Bayesian information criterion charges for their parameters, unless the spectrum
    vouches for the count.
    """
    best = best_of(propose(space, sample, view.narrowed(2 * n_clusters), n_clusters, STARTS, seed))
    links, _, sizes, _ = contingency_tables(sample, best.labels, n_clusters, 0.0)
    score = best.score / max(1 - sizes @ sizes, 1e-9) ** 0.5
    if communities == Outliers(n_clusters, clear=True):
        return float(CLEAR_BONUS * score)
    n_edges = len(sample.weights)
    earned = n_edges * (2 * entr(links.sum(axis=1)).sum() - entr(links).sum())
    charged = n_clusters * (n_clusters + 1) / 4 * np.log(n_edges + 1)
    return float(score * earned / (earned + charged))


def edges_follow_attributes(sample: Sample) -> bool:
    """Whether neighbours' leading coordinates are related, alike or opposed, far beyond chance."""
    points = np.zeros((len(sample.rows), min(sample.basis.shape[1], 6)))
    points[sample.observed] = sample.basis[:, ::-1][:, : points.shape[1]]
    first, second = points[sample.sources], points[sample.targets]
    upper = np.triu_indices(points.shape[1])
    products = first[:, upper[0]] * second[:, upper[1]] + first[:, upper[1]] * second[:, upper[0]]
    statistic = np.sum(products.sum(axis=0) ** 2 / ((products**2).sum(axis=0) + 1e-30))
    return bool(chdtrc(len(upper[0]), statistic) < 1e-5)


def gap_score(sample: Sample, n_clusters: int, seed: int) -> float:
    """How much tighter k-means gets the attributes than one cloud of the same covariance.

    This is the gap statistic (Tibshirani, Walther and Hastie, 2001), less two standard errors. The cloud
    is a Gaussian or a uniform one, whichever k-means gets tighter.
    """
    rng = np.random.default_rng([seed, n_clusters])
    lift, points = np.hsplit(sample.coordinates[sample.counted][:K_MEANS_POINTS, : 1 + n_clusters], [1])
    are_bags = not lift.any()
    points = points if are_bags else points / lift
    points = points - points.mean(axis=0)
    spreads = np.linalg.svd(points, compute_uv=False) / len(points) ** 0.5

    def looseness(cloud: np.ndarray) -> float:
        cloud = blocks.unit_rows(cloud) if are_bags and cloud.shape[1] > 2 else cloud
        partitions = (nearest(cloud, k_means(cloud, n_clusters, rng)) for _ in range(3))
        return float(np.log(max(1 - max(explained_variance(cloud, p) for p in partitions), 1e-3)))

    shape = len(points), len(spreads)
    clouds = rng.standard_normal(shape), rng.uniform(-(3**0.5), 3**0.5, shape)
    null = min(looseness(cloud * spreads) for cloud in clouds)
    return float(null - looseness(points) - 4 / np.sqrt(len(points) * min(len(spreads), 3)))
