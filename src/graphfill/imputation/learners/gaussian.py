"""Complete a matrix of features by their joint Gaussian, fitted by expectation-maximisation."""

from typing import NamedTuple, Self

import numpy as np

EXTRAPOLATION = 0.5
"""In standard deviations beyond the known values."""
EM_ROUNDS = 2
EM_ROWS = 2000
MOST_INDICATORS = 12
"""A category with more levels gets no columns. It informs through its lookups, and in trees."""
LEAST_INDICATOR_SPREAD = 0.3
"""Dividing by its own small spread would let a rare level dominate."""


class GaussianCompleter(NamedTuple):
    """Column j is feature `origins[j]` or, unless `levels[j]` is -1, the indicator of one of its levels.

    A value is held between `low` and `high`, so that no linear model extrapolates far.
    """

    origins: np.ndarray
    levels: np.ndarray
    low: np.ndarray
    high: np.ndarray
    mean: np.ndarray
    spread: np.ndarray
    precision: np.ndarray

    @classmethod
    def fit(cls, features: np.ndarray, is_category: np.ndarray) -> Self:
        """From features of shape (n_rows, n_features), each of which varies, with NaN where unknown."""
        origins, levels = _columns(features, is_category)
        columns = _expanded(features, origins, levels)
        mean = np.nanmean(columns, axis=0)
        spread = np.maximum(
            np.nanstd(columns.astype(float), axis=0), np.where(levels < 0, 1e-20, LEAST_INDICATOR_SPREAD)
        )
        spread = spread.astype(np.float32)
        return cls(
            origins=origins,
            levels=levels,
            low=np.fmin.reduce(columns) - EXTRAPOLATION * spread,
            high=np.fmax.reduce(columns) + EXTRAPOLATION * spread,
            mean=mean,
            spread=spread,
            precision=fit_precision((columns[:EM_ROWS] - mean) / spread),
        )

    def check_loaded(self) -> None:
        width = len(self.origins)
        if self.precision.shape != (width, width) or self.mean.shape != (width,):
            raise ValueError("The Gaussian's arrays do not fit together.")

    def transform(self, features: np.ndarray) -> np.ndarray:
        """Standardised columns, with each gap's expected value given the rest of its row."""
        columns = np.clip(_expanded(features, self.origins, self.levels), self.low, self.high)
        return conditional_means((columns - self.mean) / self.spread, self.precision)[0]


def fit_precision(rows: np.ndarray) -> np.ndarray:
    """The inverse covariance of standardised rows with gaps, shrunk the more, the fewer rows there are."""
    n_rows, width = rows.shape
    prior = np.eye(width) * max(0.1 * width / n_rows, 1e-5)
    known = ~np.isnan(rows)
    counts = known.astype(np.float32)
    zeroed = np.where(known, rows, np.float32(0))
    pairwise = (zeroed.T @ zeroed).astype(float) / np.maximum(counts.T @ counts, 1)
    variances, axes = np.linalg.eigh(pairwise)
    if known.all():
        return np.linalg.inv((axes * np.maximum(variances, 0)) @ axes.T + prior)
    # Covariances from different rows need not agree with each other.
    covariance = (axes * np.maximum(variances, 0.01)) @ axes.T
    for _ in range(EM_ROUNDS):
        completed, doubt = conditional_means(rows, np.linalg.inv(covariance + prior))
        exact = completed.astype(float)
        covariance = (exact.T @ exact + doubt) / n_rows
    return np.linalg.inv(covariance + prior)


def conditional_means(rows: np.ndarray, precision: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Centred `rows` with each NaN's conditional mean, and the sum of the rows' conditional covariances."""
    from graphfill.imputation.learners.gaussian_kernel import condition

    unknown = np.ascontiguousarray(np.isnan(rows))
    completed = np.ascontiguousarray(np.where(unknown, 0, rows), np.float32)
    precision = np.ascontiguousarray(precision)
    if not unknown.any():
        return completed, np.zeros_like(precision)
    return completed, condition(completed, unknown, precision, completed @ precision)


def _columns(features: np.ndarray, is_category: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    origins = np.flatnonzero(~is_category).tolist()
    levels = [-1] * len(origins)
    for place in np.flatnonzero(is_category).tolist():
        codes = features[:, place]
        counts = np.bincount(codes[~np.isnan(codes)].astype(int))
        present = np.flatnonzero(counts)
        if len(present) <= MOST_INDICATORS:
            others = present[present != counts.argmax()]
            origins += [place] * len(others)
            levels += others.tolist()
    return np.array(origins, int), np.array(levels, np.float32)


def _expanded(features: np.ndarray, origins: np.ndarray, levels: np.ndarray) -> np.ndarray:
    columns = features[:, origins]
    codes = columns[:, levels >= 0]
    columns[:, levels >= 0] = np.where(np.isnan(codes), np.nan, codes == levels[levels >= 0])
    return columns
