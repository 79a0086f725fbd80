"""Partitions of a sample of points: k-means, and a Gaussian mixture with one covariance."""

from typing import NamedTuple

import numpy as np

from graphfill.clustering.inputs import carriers
from graphfill.compute import Block, blocks, groups

LLOYD_STEPS = 30
MIXTURE_STEPS = 5


class Mixture(NamedTuple):
    """Gaussians that share a covariance, so that their log-likelihoods are linear in the point."""

    slopes: np.ndarray
    intercepts: np.ndarray
    prior: np.ndarray


def log_likelihoods(points: Block, *, mixture: Mixture) -> Block:
    """A column per cluster, up to a constant per row. A zero row stands for no point, and gets zeros."""
    return (points @ mixture.slopes + mixture.intercepts) * carriers(points)


def most_likely(points: np.ndarray, mixture: Mixture) -> np.ndarray:
    return (log_likelihoods(points, mixture=mixture) + np.log(mixture.prior)).argmax(axis=1)


def fit_gaussians(points: np.ndarray, memberships: np.ndarray, *, spherical: bool = False) -> Mixture:
    """The mixture for given soft memberships.

    The covariance is shrunk to a sphere by as many points as it has dimensions, for small samples' sake.
    """
    n_points, width = points.shape
    sizes = memberships.sum(axis=0, dtype=np.float64)
    mean = points.mean(axis=0)
    deviations = points - mean
    centres = (memberships.T @ deviations) / (sizes[:, None] + 1e-6)
    scatter = deviations.T @ deviations - (centres.T * sizes) @ centres
    variance = max(np.trace(scatter), 0) / (n_points * width) + 1e-5
    shrinkage = 1.0 if spherical else width / (width + n_points)
    covariance = (1 - shrinkage) * scatter / n_points + (shrinkage * variance + 1e-5) * np.eye(width)
    centres += mean
    slopes = np.linalg.solve(covariance, centres.T)
    intercepts = -0.5 * np.sum(centres.T * slopes, axis=0)
    prior = (sizes + 1e-6) / (sizes + 1e-6).sum()
    return Mixture(
        slopes=slopes.astype(np.float32),
        intercepts=intercepts.astype(np.float32),
        prior=prior.astype(np.float32),
    )


def refine(points: np.ndarray, labels: np.ndarray, n_clusters: int) -> Mixture:
    """A few steps of expectation-maximisation from `labels`, or none if they would lose a cluster."""
    # NumPy reduces tall, narrow arrays several times faster if they are stored by column.
    points = np.asfortranarray(points)
    start = np.asfortranarray(blocks.one_hot(labels, n_clusters))
    mixture = fit_gaussians(points, start)
    for _ in range(MIXTURE_STEPS - 1):
        logs = (mixture.slopes.T @ points.T).T + (mixture.intercepts + np.log(mixture.prior))
        mixture = fit_gaussians(points, blocks.softmax(logs))
    if len(np.unique(most_likely(points, mixture))) < n_clusters:
        return fit_gaussians(points, start, spherical=True)
    return mixture


def k_means(points: np.ndarray, n_clusters: int, rng: np.random.Generator) -> np.ndarray:
    """The centres that have members, by Lloyd's algorithm from a greedy k-means++ start.

    Unlike scikit-learn's, it rounds alike on any number of threads, and many can run side by side.
    """
    return lloyd(points, _spread_centres(points, n_clusters, rng))


def best_centres(points: np.ndarray, n_clusters: int, n_starts: int, rng: np.random.Generator) -> np.ndarray:
    """The tightest of several runs of `k_means`."""
    found = [k_means(points, n_clusters, rng) for _ in range(n_starts)]
    return max(found, key=lambda centres: explained_variance(points, nearest(points, centres)))


def lloyd(points: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """Move each centre to the mean of its nearest points until they settle. Empty ones are dropped."""
    labels = np.full(len(points), -1)
    for _ in range(LLOYD_STEPS):
        earlier = labels
        labels = nearest(points, centres)
        sizes = np.bincount(labels, minlength=len(centres))
        centres = np.where(sizes[:, None] > 0, cluster_means(points, labels, len(centres)), centres)
        if np.mean(labels != earlier) < 1e-3:
            break
    return centres[sizes > 0]


def nearest(points: np.ndarray, centres: np.ndarray) -> np.ndarray:
    closeness = points @ centres.T
    closeness -= 0.5 * (centres**2).sum(axis=1)
    return closeness.argmax(axis=1)


def cluster_means(points: np.ndarray, labels: np.ndarray, n_clusters: int) -> np.ndarray:
    """A row per cluster; zeros for one without members."""
    sizes = np.maximum(np.bincount(labels, minlength=n_clusters), 1).astype(points.dtype)
    return groups.sums(labels, points, n_clusters) / sizes[:, None]


def explained_variance(points: np.ndarray, labels: np.ndarray) -> float:
    deviations = points - points.mean(axis=0)
    means = cluster_means(deviations, labels, labels.max() + 1)
    return float(np.bincount(labels) @ (means**2).sum(axis=1) / max((deviations**2).sum(), 1e-9))


def _spread_centres(points: np.ndarray, n_clusters: int, rng: np.random.Generator) -> np.ndarray:
    squares = np.einsum("ij,ij->i", points, points)
    chosen = []
    to_nearest = np.full(len(points), np.inf, points.dtype)
    options = rng.integers(len(points), size=1)
    for _ in range(n_clusters):
        distances = np.clip(squares - 2 * points[options] @ points.T + squares[options, None], 0, to_nearest)
        best = distances.sum(axis=1).argmin()
        chosen.append(options[best])
        to_nearest = distances[best]
        mass = np.cumsum(to_nearest, dtype=np.float64)
        options = np.searchsorted(mass, mass[-1] * rng.random(2 + int(np.log(n_clusters))))
    return points[chosen]
