"""Which lookups and series are worth their features.

Rows are sorted by a candidate's columns. It tells if rows that end up side by side have near targets, and
nearer than a smooth trend, which the learners find by themselves, would make them.
"""

from typing import NamedTuple

import numpy as np

from graphfill.imputation.features.feature import Batch, Feature, Role
from graphfill.imputation.features.tables import MOST_DENSE_LEVELS

SORTED_ROWS = 20_000
MOST_LOOKUPS = 4
MOST_SERIES = 3
MOST_GROUPS = 6
MOST_AXES = 10
LEAST_SHARPENING = 0.1
"""The share of the distance between targets that a candidate must remove."""
TREND_STEPS = 40
"""Rows that are this fraction of the table apart show the smooth trend."""


class Choices(NamedTuple):
    """Features to look up, and pairs of an axis and a group for series."""

    lookups: list[str]
    series: list[tuple[str, str | None]]


class _Judge:
    """The mean distance between the targets of paired rows, as a share of that between any two."""

    def __init__(self, targets: np.ndarray, folds: np.ndarray, is_nominal: bool) -> None:
        self._targets = targets
        self._folds = folds
        self._is_nominal = is_nominal
        self._typical = float(self._distances(targets[1:], targets[:-1]).mean()) + 1e-12

    def of_pairs(self, order: np.ndarray, is_paired: np.ndarray, lag: int = 1) -> np.ndarray:
        """For each row of `order` (n_candidates, n_rows), of the rows `lag` apart that `is_paired` marks."""
        targets = self._targets[order]
        folds = self._folds[order]
        is_paired = is_paired & (folds[:, lag:] != folds[:, :-lag])
        distances = self._distances(targets[:, lag:], targets[:, :-lag]) / self._typical
        return np.where(is_paired, distances, np.nan)

    def _distances(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        return (first != second).astype(np.float32) if self._is_nominal else np.abs(first - second)


def choose_evidence(
    batch: Batch, targets: np.ndarray, folds: np.ndarray, *, is_nominal: bool, is_sparse: bool
) -> Choices:
    """From rows in random order, and a number or a level for each as their `targets`."""
    features = [feature for feature in batch.features if _is_candidate(feature)]
    if not features or len(batch) < 3:
        return Choices([], [])
    judge = _Judge(targets[:SORTED_ROWS], folds[:SORTED_ROWS], is_nominal)
    columns = np.ascontiguousarray(batch.columns(feature.name for feature in features)[:SORTED_ROWS].T)
    order = np.argsort(columns, axis=1, kind="stable")
    ordered = np.take_along_axis(columns, order, axis=1)
    is_known = ~np.isnan(ordered)
    is_tied = ordered[:, 1:] == ordered[:, :-1]
    is_axis = np.array([feature.role not in (Role.CATEGORY, Role.PARENT) for feature in features])
    n_values = is_known.sum(axis=1) - is_tied.sum(axis=1)

    lag = max(columns.shape[1] // TREND_STEPS, 2)
    trend = np.where(is_axis, np.minimum(_means(judge.of_pairs(order, is_known[:, lag:], lag)), 1), 1)
    if is_sparse:
        trend[:] = 1  # No linear model learns a trend in many levels.
    ties = judge.of_pairs(order, is_tied)
    adjacent = judge.of_pairs(order, is_known[:, 1:])

    tie_gains = _gains(ties, trend[:, None])
    needs_lookup = (
        (n_values > MOST_DENSE_LEVELS) | is_sparse | np.array([x.role is Role.PARENT for x in features])
    )
    lookups = _best(np.where(needs_lookup, tie_gains, 0), MOST_LOOKUPS * (2 if is_sparse else 1))
    alone = np.where(is_axis, _means(adjacent), _means(ties))
    is_fine = is_axis & (is_tied.sum(axis=1) < 3 * n_values)
    series: dict[tuple[int, int | None], float] = {
        (axis, None): gain for axis, gain in enumerate(np.where(is_fine, _gains(adjacent, trend[:, None]), 0))
    }

    repeats = (is_tied.sum(axis=1) > n_values / 2) & (n_values > 1)
    # A key that says nothing alone may still part the rows into series.
    promise = _gains(ties, 1.0) + np.where(is_axis, 0, 0.5) + 0.01
    axes = np.flatnonzero(is_axis & (n_values > 1))
    axes = axes[np.argsort([alone[x] - (features[x].role is not Role.NUMBER) for x in axes], kind="stable")][
        :MOST_AXES
    ]
    for group in _best(np.where(repeats, promise, 0), MOST_GROUPS):
        within = _within_groups(judge, columns, order[axes], axes, group)
        gains = _gains(within, np.minimum(np.minimum(alone[axes], _means(ties)[group]), 1)[:, None])
        gains[axes == group] = 0
        if len(axes):
            series[int(axes[gains.argmax()]), group] = gains.max()

    pairs = list(series)
    chosen = [pairs[place] for place in _best(np.array(list(series.values())), MOST_SERIES)]
    return Choices(
        lookups=[features[place].name for place in lookups],
        series=[
            (features[axis].name, None if group is None else features[group].name) for axis, group in chosen
        ],
    )


def _is_candidate(feature: Feature) -> bool:
    """The row's own cells, and its parents' identities, categories and dates."""
    if feature.distance is None or feature.role is Role.PATCH:
        return False
    return feature.distance == 0 or feature.role is not Role.NUMBER


def _within_groups(
    judge: _Judge, columns: np.ndarray, by_axis: np.ndarray, axes: np.ndarray, group: int
) -> np.ndarray:
    """The distances between neighbours along each axis, among the rows that share the group."""
    codes = np.unique(columns[group], return_inverse=True)[1].astype(np.uint16)
    order = np.take_along_axis(by_axis, np.argsort(codes[by_axis], axis=1, kind="stable"), axis=1)
    groups = columns[group][order]
    has_axis = ~np.isnan(np.take_along_axis(columns[axes], order, axis=1))
    return judge.of_pairs(order, (groups[:, 1:] == groups[:, :-1]) & has_axis[:, 1:])


def _means(distances: np.ndarray) -> np.ndarray:
    """Each row's mean of the distances that are not NaN, with one more that is typical."""
    return (np.nansum(distances, axis=1) + 1) / (np.sum(~np.isnan(distances), axis=1) + 1)


def _gains(distances: np.ndarray, before: np.ndarray | float) -> np.ndarray:
    """For each candidate, the share of the distance `before` that it removes, if that is clear."""
    counts = np.sum(~np.isnan(distances), axis=1)
    removed = 1 - distances / (before + 1e-3)
    totals = np.nansum(removed, axis=1)
    is_clear = (totals > LEAST_SHARPENING * counts) & (totals > 3 * np.sqrt(np.nansum(removed**2, axis=1)))
    return np.where(is_clear, totals / distances.shape[1] * (1.5 - np.ravel(before)), 0)


def _best(gains: np.ndarray, most: int) -> list[int]:
    """The positions of the largest positive gains. Of columns that sort the rows alike, one is enough."""
    first = np.unique(-gains, return_index=True)[1]
    return [int(place) for place in first[:most] if gains[place] > 0]
