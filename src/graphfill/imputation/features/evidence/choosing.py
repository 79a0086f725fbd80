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
MOST_AXES = 14
LEAST_SHARPENING = 0.1
"""The share of the distance between targets that a candidate must remove."""
TREND_STEPS = 100
"""Rows that are this fraction of the table apart show the smooth trend."""
SHORTEST_TREND = 10
ALIKE_FROM = 0.7
"""Two columns group the rows alike if this share of each one's tied pairs is tied in the other."""


class SeriesChoice(NamedTuple):
    axis: str
    group: str | None


class EvidenceChoices(NamedTuple):
    lookups: list[str]
    series: list[SeriesChoice]


def choose_evidence(
    batch: Batch, targets: np.ndarray, folds: np.ndarray, *, is_nominal: bool, is_sparse: bool
) -> EvidenceChoices:
    """From rows in random order, and a number or a level for each as their `targets`."""
    features = [feature for feature in batch.features if _is_candidate(feature)]
    if not features or len(batch) < 3:
        return EvidenceChoices(lookups=[], series=[])
    judge = _PairJudge(targets[:SORTED_ROWS], folds[:SORTED_ROWS], is_nominal)
    columns = batch.columns(feature.name for feature in features)[:SORTED_ROWS]
    sortings = _Sortings(features, np.ascontiguousarray(columns.T), judge)
    # No linear model learns a trend in many levels.
    trend = np.ones(len(features)) if is_sparse else sortings.trend()

    is_parent = np.array([feature.role is Role.PARENT for feature in features])
    needs_lookup = (sortings.n_values > MOST_DENSE_LEVELS) | is_sparse | is_parent
    lookup_gains = np.where(needs_lookup, _gains(sortings.tied_distances, trend), 0)
    lookups = sortings.best_unlike(lookup_gains, 2 * MOST_LOOKUPS if is_sparse else MOST_LOOKUPS)

    series_gains = sortings.lone_series(trend) | sortings.grouped_series()
    series = sorted(series_gains, key=lambda choice: -series_gains[choice])[:MOST_SERIES]
    return EvidenceChoices(lookups=[features[place].name for place in lookups], series=series)


def _is_candidate(feature: Feature) -> bool:
    """The row's own cells, and its parents' identities, categories and dates."""
    if feature.distance is None or feature.role is Role.PATCH:
        return False
    return feature.distance == 0 or feature.role is not Role.NUMBER


class _PairJudge:
    """The distance between the targets of paired rows, as a share of the mean one between any two."""

    def __init__(self, targets: np.ndarray, folds: np.ndarray, is_nominal: bool) -> None:
        self._targets = targets.astype(np.float32)
        self._folds = folds.astype(np.int8)
        self._is_nominal = is_nominal
        self._typical = float(self._distances(targets[1:], targets[:-1]).mean()) + 1e-12

    def of_pairs(self, order: np.ndarray, is_paired: np.ndarray, lag: int = 1) -> np.ndarray:
        """For each row of `order` (n_candidates, n_rows), of the rows `lag` apart; NaN unless `is_paired`."""
        targets = self._targets[order]
        folds = self._folds[order]
        is_paired = is_paired & (folds[:, lag:] != folds[:, :-lag])
        distances = self._distances(targets[:, lag:], targets[:, :-lag]) / self._typical
        return np.where(is_paired, distances, np.nan)

    def _distances(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        return (first != second).astype(np.float32) if self._is_nominal else np.abs(first - second)


class _Sortings:
    """The rows sorted by each of the `columns` (n_features, n_rows) in turn."""

    def __init__(self, features: list[Feature], columns: np.ndarray, judge: _PairJudge) -> None:
        self._features = features
        self._columns = columns
        self._judge = judge
        self._order = np.argsort(columns, axis=1, kind="stable")
        ordered = np.take_along_axis(columns, self._order, axis=1)
        self._is_known = ~np.isnan(ordered)
        self._is_tied = ordered[:, 1:] == ordered[:, :-1]
        self._is_ordered = np.array([x.role not in (Role.CATEGORY, Role.PARENT) for x in features])
        self._n_ties = self._is_tied.sum(axis=1)
        self.n_values = self._is_known.sum(axis=1) - self._n_ties
        self.tied_distances = judge.of_pairs(self._order, self._is_tied)
        self._adjacent_distances = judge.of_pairs(self._order, self._is_known[:, 1:])

    def trend(self) -> np.ndarray:
        """For each column, the mean distance that a smooth curve would leave."""
        n_rows = self._columns.shape[1]
        lag = min(max(n_rows // TREND_STEPS, SHORTEST_TREND), n_rows // 2)
        distances = _means(self._judge.of_pairs(self._order, self._is_known[:, lag:], lag))
        return np.where(self._is_ordered, np.minimum(distances, 1), 1)

    def lone_series(self, trend: np.ndarray) -> dict[SeriesChoice, float]:
        """The gains of the columns along which all rows form one series."""
        is_fine = self._is_ordered & (self._n_ties < 3 * self.n_values)
        # Along a plain number the learners follow more than a smooth trend.
        is_number = np.array([feature.role is Role.NUMBER for feature in self._features])
        before = np.where(is_number, (1 - LEAST_SHARPENING) * trend, trend)
        gains = np.where(is_fine, _gains(self._adjacent_distances, before), 0)
        axes = self.best_unlike(gains, MOST_SERIES)
        return {SeriesChoice(axis=self._features[axis].name, group=None): gains[axis] for axis in axes}

    def grouped_series(self) -> dict[SeriesChoice, float]:
        """For each promising group, the gain of its best axis over either column alone."""
        tied_means = _means(self.tied_distances)
        alone = np.where(self._is_ordered, _means(self._adjacent_distances), tied_means)
        axes = self._axes(alone)
        repeats = (self._n_ties > self.n_values / 2) & (self.n_values > 1)
        # A key that says nothing alone may still part the rows into series.
        promise = _gains(self.tied_distances, np.ones(len(alone))) + np.where(self._is_ordered, 0.01, 0.5)
        found = {}
        for group in self.best_unlike(np.where(repeats, promise, 0), MOST_GROUPS if len(axes) else 0):
            before = np.minimum(alone[axes], min(tied_means[group], 1))
            gains = np.where(axes == group, 0, _gains(self._within_groups(axes, group), before))
            if gains.max() > 0:
                axis = self._features[axes[gains.argmax()]]
                found[SeriesChoice(axis=axis.name, group=self._features[group].name)] = gains.max()
        return found

    def best_unlike(self, gains: np.ndarray, most: int) -> list[int]:
        """The columns with the largest positive gains. Of those that group the rows alike, one is enough."""
        chosen: list[int] = []
        # Of two that do about as well, the row's own column is the plainer reason.
        is_own = np.array([feature.distance == 0 for feature in self._features])
        for place in np.argsort(-gains * np.where(is_own, 1.1, 1), kind="stable").tolist():
            if len(chosen) == most or gains[place] <= 0:
                break
            if not any(self._implies(place, other) and self._implies(other, place) for other in chosen):
                chosen.append(place)
        return chosen

    def _implies(self, first: int, second: int) -> bool:
        """Whether rows that share the first column mostly share the second."""
        values = self._columns[second, self._order[first]]
        n_shared = np.count_nonzero((values[1:] == values[:-1]) & self._is_tied[first])
        return bool(n_shared > ALIKE_FROM * self._n_ties[first])

    def _axes(self, alone: np.ndarray) -> np.ndarray:
        """Dates and ids first, then the columns that tell most alone.

        A small category makes a lookup by two.
        """
        is_own = np.array([feature.distance == 0 for feature in self._features])
        is_small = (self.n_values <= MOST_DENSE_LEVELS) & is_own
        is_time = np.array([feature.role in (Role.DATE, Role.ORDER) for feature in self._features])
        axes = np.flatnonzero((self._is_ordered | is_small) & (self.n_values > 1))
        return axes[np.lexsort((alone[axes], ~is_time[axes]))][:MOST_AXES]

    def _within_groups(self, axes: np.ndarray, group: int) -> np.ndarray:
        """The distances between neighbours along each axis, among the rows that share the group."""
        by_axis = self._order[axes]
        codes = np.unique(self._columns[group], return_inverse=True)[1].astype(np.uint16)
        order = np.take_along_axis(by_axis, np.argsort(codes[by_axis], axis=1, kind="stable"), axis=1)
        groups = self._columns[group][order]
        has_axis = ~np.isnan(np.take_along_axis(self._columns[axes], order, axis=1))
        return self._judge.of_pairs(order, (groups[:, 1:] == groups[:, :-1]) & has_axis[:, 1:])


def _means(distances: np.ndarray) -> np.ndarray:
    """Each row's mean of the distances that are not NaN, with one more that is typical."""
    return (np.nansum(distances, axis=1) + 1) / (np.sum(~np.isnan(distances), axis=1) + 1)


def _gains(distances: np.ndarray, before: np.ndarray) -> np.ndarray:
    """For each candidate, the share of the distance `before` that it removes, if that is clear.

    Sharpening what is already sharp counts for more.
    """
    is_pair = ~np.isnan(distances)
    removed = np.where(is_pair, 1 - distances / (before[:, None] + 1e-3).astype(np.float32), 0)
    totals = removed.sum(axis=1)
    is_large = totals > LEAST_SHARPENING * is_pair.sum(axis=1)
    is_clear = totals > 3 * np.linalg.norm(removed, axis=1)
    return np.where(is_large & is_clear, totals / distances.shape[1] * (1.5 - before), 0)
