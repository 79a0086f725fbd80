"""Whether a mean over held-out rows is more than chance."""

import numpy as np


def z_score(values: np.ndarray, weights: np.ndarray, units: np.ndarray | None = None) -> float:
    """The weighted mean of `values` in standard errors.

    Rows with one number in `units` are not independent.
    """
    mean = np.average(values, weights=weights)
    return float(mean / (standard_error(values, weights, units) + 1e-12))


def standard_error(values: np.ndarray, weights: np.ndarray, units: np.ndarray | None = None) -> float:
    """That of the weighted mean, clustered by unit."""
    deviations = weights * (values - np.average(values, weights=weights))
    return float(np.linalg.norm(_by_unit(deviations, units)) / weights.sum())


def effective_count(weights: np.ndarray, units: np.ndarray | None = None) -> float:
    """Kish's effective sample size: the equal and independent rows that would tell as much."""
    if not weights.any():
        return 0.0
    totals = _by_unit(weights, units)
    return float(totals.sum() ** 2 / np.sum(totals**2))


def _by_unit(values: np.ndarray, units: np.ndarray | None) -> np.ndarray:
    if units is None:
        return values
    return np.bincount(np.unique(units, return_inverse=True)[1], values)
