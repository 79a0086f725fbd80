"""Sets of rows that are told by their features, and so can be found again in a later graph."""

from typing import NamedTuple

import numpy as np

from graphfill.columns import Date
from graphfill.columns.fields import Scalar
from graphfill.imputation.features.feature import Batch, Feature, Role


class Condition(NamedTuple):
    """That a feature lies in one of some closed intervals, or in none if it `is_inverted`.

    The intervals are apart and in rising order. `if_unknown` is the answer for a row without the feature.
    """

    feature: str
    lows: np.ndarray
    highs: np.ndarray
    is_inverted: bool = False
    if_unknown: bool = False

    @classmethod
    def between(cls, feature: str, low: float, high: float) -> "Condition":
        return cls(feature, np.array([low], float), np.array([high], float))

    @classmethod
    def among(cls, feature: str, values: np.ndarray) -> "Condition":
        ordered = np.sort(values).astype(float)
        return cls(feature, ordered, ordered)

    @classmethod
    def is_known(cls, feature: str) -> "Condition":
        return cls.between(feature, -np.inf, np.inf)

    def negated(self) -> "Condition":
        return self._replace(is_inverted=not self.is_inverted, if_unknown=not self.if_unknown)

    def holds(self, batch: Batch) -> np.ndarray:
        values = batch.columns([self.feature])[:, 0]
        inside = values <= np.append(self.highs, np.nan)[np.searchsorted(self.lows, values, "right") - 1]
        return np.where(np.isnan(values), self.if_unknown, inside != self.is_inverted)


class Exclusion(NamedTuple):
    """The gaps for which all `conditions` hold stay blank, for this `reason` in words."""

    conditions: list[Condition]
    reason: str

    def holds(self, batch: Batch) -> np.ndarray:
        found = np.ones(len(batch), bool)
        for condition in self.conditions:
            found &= condition.holds(batch)
        return found


def spelt(feature: Feature, value: float) -> str:
    """A feature's value as the user would write it."""
    column = feature.column
    if feature.role is Role.CATEGORY and column is not None:
        return column.levels[int(value)]
    if isinstance(column, Date) and feature.role is Role.DATE:
        return column.spell(column.decode(np.array([value])))[0]
    if isinstance(column, Scalar) and feature.distance is not None:
        return column.spell(column.decode(np.array([value])))[0]
    return f"{value if feature.units is None else feature.units(np.array([value]))[0]:.4g}"
