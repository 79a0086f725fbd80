"""The target in the nearest known rows along one column, among those that share another.

That interpolates a time series or a panel. Where both columns repeat, it looks the value up by the two.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from graphfill.imputation.features.evidence.known import Known, Recall, as_evidence, divided, places_in
from graphfill.imputation.features.evidence.lookups import FEWEST_CARRIED_ROWS, one_per_row
from graphfill.imputation.features.feature import LEARNED_ROLES, Batch
from graphfill.matrices import Matrix

NEIGHBOURS_EACH_SIDE = 4
GROUP_SPACING = 8
"""A row's key is its group's position times this, plus its place on the axis, which is within 2 of zero."""


class Series(NamedTuple):
    """The known rows' `keys` in rising order, with their outputs.

    Without a `group`, all rows form one series.
    """

    axis: str
    group: str | None
    groups: np.ndarray
    origin: float
    length: float
    keys: np.ndarray
    outputs: np.ndarray | None
    votes: sparse.csr_array | None
    rows_per_key: int
    is_portable: bool

    @classmethod
    def fit(cls, axis: str, group: str | None, known: Known) -> "Series":
        positions = known.batch.column(axis)
        members = np.zeros(1) if group is None else known.batch.column(group)
        origin = float(np.fmin.reduce(positions, initial=np.inf))
        empty = cls(
            axis=axis,
            group=group,
            groups=np.unique(members[~np.isnan(members)]),
            origin=origin,
            length=max(float(np.fmax.reduce(positions, initial=-np.inf)) - origin, 1e-12),
            keys=np.zeros(0),
            outputs=None,
            votes=None,
            rows_per_key=1,
            is_portable=all(
                known.batch.feature(name).role in LEARNED_ROLES for name in (axis, group) if name
            ),
        )
        keys = empty._keys_of(known.batch)
        order = _sorted_rows(keys)
        if sparse.issparse(known.outputs):
            return empty._replace(keys=keys[order], votes=known.outputs[order])
        return empty._replace(keys=keys[order], outputs=known.outputs[order])

    @property
    def inputs(self) -> list[str]:
        return [self.axis] if self.group is None else [self.axis, self.group]

    def refit(self, recall: Recall) -> "Series":
        """On the graph to fill, unless this one knows more rows and its keys mean the same there."""
        fresh = Series.fit(self.axis, self.group, recall(self.inputs))
        if not self.is_portable or self.rows_per_key * len(self.keys) <= len(fresh.keys):
            return fresh
        return self._pooled() if self.rows_per_key == 1 else self

    def _pooled(self) -> "Series":
        """With the means of a few rows in place of each, as a saved model may hold no copy of them."""
        groups = np.rint(self.keys / GROUP_SPACING)
        places = np.arange(len(groups)) - np.searchsorted(groups, groups)
        pools = np.cumsum(places % FEWEST_CARRIED_ROWS == 0) - 1
        means = one_per_row(pools, pools[-1] + 1).T.tocsr().astype(float) / FEWEST_CARRIED_ROWS
        means = means[np.bincount(pools) == FEWEST_CARRIED_ROWS]
        return self._replace(
            keys=means @ self.keys,
            outputs=None if self.outputs is None else (means @ self.outputs).astype(np.float32),
            votes=None if self.votes is None else (means @ self.votes).astype(np.float32),
            rows_per_key=FEWEST_CARRIED_ROWS,
        )

    def evidence(self, batch: Batch) -> Batch:
        keys = self._keys_of(batch)
        middles = (np.searchsorted(self.keys, keys, "left") + np.searchsorted(self.keys, keys, "right")) // 2
        steps = np.arange(NEIGHBOURS_EACH_SIDE)
        return self._from_neighbours(batch, keys, middles[:, None] - 1 - steps, middles[:, None] + steps)

    def out_of_fold(self, known: Known, n_rows: int) -> Batch:
        """The evidence on the first `n_rows` of the rows that it was fitted to."""
        keys = self._keys_of(known.batch)
        order = _sorted_rows(keys)
        folds = known.folds[order]
        last = len(order) - 1
        before = np.full((len(keys), NEIGHBOURS_EACH_SIDE), -1)
        after = before.copy()
        before[order] = _earlier_rows(folds)
        after[order] = last - _earlier_rows(folds[::-1])[::-1]
        return self._from_neighbours(known.batch, keys[:n_rows], before[:n_rows], after[:n_rows])

    def _keys_of(self, batch: Batch) -> np.ndarray:
        """NaN for a row that lacks one of the columns, or whose group is new."""
        if not np.isfinite(self.origin):
            return np.full(len(batch), np.nan)
        keys = np.clip((batch.column(self.axis).astype(float) - self.origin) / self.length, -1, 2)
        if self.group is None:
            return keys
        groups = places_in(self.groups, batch.column(self.group))
        return np.where(groups >= 0, groups * GROUP_SPACING + keys, np.nan)

    def _from_neighbours(
        self, batch: Batch, keys: np.ndarray, before: np.ndarray, after: np.ndarray
    ) -> Batch:
        """`before` and `after` are positions in `self.keys`, nearest first. They may lie outside it."""
        neighbours = np.hstack([before, after])
        neighbours[(neighbours < 0) | (neighbours >= len(self.keys))] = -1
        distances = np.abs(np.append(self.keys, np.nan)[neighbours] - keys[:, None])
        distances[~(distances < GROUP_SPACING / 2)] = np.inf
        is_nearest = np.arange(neighbours.shape[1]) % NEIGHBOURS_EACH_SIDE == 0
        if self.group is None:
            # A lone series is interpolated, and never extended.
            distances[np.isinf(distances[:, is_nearest]).any(axis=1)] = np.inf
        support = np.isfinite(distances).sum(axis=1)
        nearest = np.where(support > 0, distances.min(axis=1), 0)
        smoothing = 1 / (distances + nearest[:, None] + 1e-9)
        interpolating = np.where(is_nearest, 1 / (distances + 1e-9), 0)

        names = [batch.feature(name).source for name in self.inputs]
        source = f"the nearest rows by {names[0]}" + (f" with the same {names[1]}" if self.group else "")
        name = "|".join([*self.inputs, "series"])
        if self.outputs is None:
            weights = divided(smoothing, smoothing.sum(axis=1)) + divided(
                interpolating, interpolating.sum(axis=1)
            )
            return as_evidence(
                name, source, support / (1 + nearest * len(self.keys)), self._mean(neighbours, weights)
            )
        columns = [np.log1p(nearest * len(self.keys))[:, None], self._mean(neighbours, smoothing)]
        if self.outputs.shape[1] <= 2:
            columns.append(self._mean(neighbours, interpolating))
        if self.outputs.shape[1] == 1:
            sides = np.append(self.outputs, np.nan)[neighbours[:, is_nearest]]
            columns.append(np.where(np.isfinite(distances[:, is_nearest]), sides, np.nan))
        return as_evidence(name, source, support, np.hstack(columns))

    def _mean(self, neighbours: np.ndarray, weights: np.ndarray) -> Matrix:
        shares = divided(weights, weights.sum(axis=1))
        kept = shares > 0
        entries = (shares[kept], neighbours[kept], np.append(0, np.cumsum(kept.sum(axis=1))))
        rows = sparse.csr_array(entries, (len(shares), len(self.keys)), np.float32)
        return rows @ (self.votes if self.outputs is None else self.outputs)


def _sorted_rows(keys: np.ndarray) -> np.ndarray:
    """The rows that have a key, in its order."""
    return np.argsort(keys, kind="stable")[: np.count_nonzero(~np.isnan(keys))]


def _earlier_rows(folds: np.ndarray) -> np.ndarray:
    """For each row, the nearest earlier rows that are not in its fold, or -1."""
    rows = np.arange(len(folds))
    run_starts = np.maximum.accumulate(np.where(np.diff(folds, prepend=-1) != 0, rows, 0))
    earlier = np.empty((len(folds), NEIGHBOURS_EACH_SIDE), int)
    current = rows
    for step in range(NEIGHBOURS_EACH_SIDE):
        current = np.maximum(current - 1, -1)
        is_own_fold = (current >= 0) & (folds[current] == folds)
        current = np.where(is_own_fold, run_starts[current] - 1, current)
        earlier[:, step] = current
    return earlier
