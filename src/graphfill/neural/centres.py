"""k-means, and soft assignment to its centres."""

import warnings
from typing import NamedTuple, Self

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.special import softmax
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics.cluster import contingency_matrix
from threadpoolctl import threadpool_limits

K_MEANS_RESTARTS = 10
RESTART_ROWS = 5000


class Centres(NamedTuple):
    """Cluster centres, as the means of equally likely round Gaussians with one shared variance."""

    means: np.ndarray
    variance: float

    @classmethod
    def of(
        cls, points: np.ndarray, n_clusters: int, rng: np.random.Generator, start: Self | None = None
    ) -> Self:
        """k-means from `start`, or else from the best of several restarts on a sample.

        Zero rows, which no attribute reaches, are left out: they would draw a centre to themselves.
        """
        informed = points.any(axis=1)
        if informed.sum() >= n_clusters:
            points = points[informed]
        sample_size = max(RESTART_ROWS, 20 * n_clusters)
        if start is None and len(points) > sample_size:
            start = cls.of(points[rng.choice(len(points), sample_size, replace=False)], n_clusters, rng)
        search = KMeans(n_clusters, n_init=K_MEANS_RESTARTS, random_state=int(rng.integers(2**31)))
        if start is not None:
            search.set_params(init=start.means, n_init=1)
        # Threads add up their shares in any order, so a seed would not fix the result.
        with threadpool_limits(1), warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)  # Fewer distinct points than clusters.
            labels = search.fit_predict(points)
        means = search.cluster_centers_
        # Only the spread along the directions between centres bears on which one is nearest.
        directions = np.linalg.svd(means - means.mean(axis=0), full_matrices=False).Vh
        directions = directions[: max(n_clusters - 1, 1)]
        residuals = points @ directions.T - (means @ directions.T)[labels]
        return cls(means, variance=max(float(np.square(residuals).mean()), 1e-12))

    def probabilities(self, points: np.ndarray) -> np.ndarray:
        """Each point's posterior probability of each cluster. A zero row's are nearly equal."""
        closeness = (points @ self.means.T).astype(float) - 0.5 * np.square(self.means).sum(axis=1)
        variance = np.where(points.any(axis=1, keepdims=True), self.variance, 1)
        return softmax(closeness / variance, axis=1)

    def largest_first(self, points: np.ndarray) -> Self:
        """The same centres, ordered by how many of the points they take."""
        sizes = np.bincount(self.probabilities(points).argmax(axis=1), minlength=len(self.means))
        return self._replace(means=self.means[np.argsort(-sizes, kind="stable")])


def matching(labels: np.ndarray, other: np.ndarray, n_clusters: int) -> np.ndarray:
    """For each cluster of `labels`, the cluster of `other` that stands for it."""
    # One pretended member of each cluster gives the empty ones a row and a column.
    every = np.arange(n_clusters)
    overlap = contingency_matrix(np.append(labels, every), np.append(other, every)) - np.eye(n_clusters)
    return linear_sum_assignment(overlap, maximize=True)[1]
