"""A number's 90% interval in the user's units, within what the rules allow."""

from typing import NamedTuple

import numpy as np

from graphfill.columns.fields import Number, Scalar
from graphfill.imputation.check.cases import interval_offsets
from graphfill.imputation.column_model import ColumnModel
from graphfill.imputation.heads.numbers import NumberHead
from graphfill.imputation.learners.spread import CHANCES
from graphfill.imputation.readings import Guess
from graphfill.imputation.verdicts import COVERAGE
from graphfill.rules import CompletedColumn

UNDER_HALF = 0.4999


class Intervals(NamedTuple):
    """Both ends have the shape (n_fills,). A date's are seconds."""

    low: np.ndarray
    high: np.ndarray

    def widened_to(self, values: np.ndarray) -> "Intervals":
        return Intervals(low=np.minimum(self.low, values), high=np.maximum(self.high, values))


def intervals(model: ColumnModel, field: Scalar, guess: Guess, fills: CompletedColumn) -> Intervals:
    """One for each of `fills`, whose rows are those of `guess`.

    It holds its fill, and is a single point only if a rule solves the cell or the column is constant.
    """
    values = fills.values.astype(float)
    step = field.resolution if field.low < field.high else 0
    ends = _predictive_intervals(model, field, guess, values)
    ends = _in_own_digits(ends, field, step)
    if isinstance(field, Number) and field.low >= 0 and model.reading.kind != "direction":
        ends = ends._replace(low=np.maximum(ends.low, 0))
    ends = _opened(ends.widened_to(values), field, step)

    assert fills.low is not None and fills.high is not None
    allowed = Intervals(low=np.maximum(ends.low, fills.low), high=np.minimum(ends.high, fills.high))
    allowed = allowed.widened_to(values)
    if isinstance(field, Number) and field.places is None:
        # The column has more digits than a fill, so even a solved cell is only right to its last one.
        allowed.low[fills.exact] = field.rounded(values[fills.exact] - step)
        allowed.high[fills.exact] = field.rounded(values[fills.exact] + step)
    return allowed


def _predictive_intervals(model: ColumnModel, field: Scalar, guess: Guess, values: np.ndarray) -> Intervals:
    """From the model's errors or, if it has too few values for that, the known values' quantiles."""
    estimates = guess.values[:, 0].astype(float)
    if model.pipeline is not None and isinstance(model.pipeline.head, NumberHead):
        below, above = interval_offsets(model.pipeline.head, guess)
        low = estimates + below
        high = estimates + above
    else:
        low = np.full(len(estimates), np.interp((1 - COVERAGE) / 2, CHANCES, model.marginal))
        high = np.full(len(estimates), np.interp((1 + COVERAGE) / 2, CHANCES, model.marginal))
    low = model.reading.in_units(low, field)
    high = model.reading.in_units(high, field)
    if model.reading.kind == "direction":
        # Its ends may lie beyond the turn, so that the low one stays the lower.
        turns = values - model.reading.in_units(estimates, field)
        low += turns
        high += turns
    return Intervals(low=low, high=high)


def _in_own_digits(ends: Intervals, field: Scalar, step: float) -> Intervals:
    """Rounding inwards to the column's own digits loses no value that it could hold."""
    if isinstance(field, Number) and field.places is None:
        return Intervals(low=field.rounded(ends.low), high=field.rounded(ends.high))
    return Intervals(
        low=field.rounded(ends.low + UNDER_HALF * step), high=field.rounded(ends.high - UNDER_HALF * step)
    )


def _opened(ends: Intervals, field: Scalar, step: float) -> Intervals:
    """A single point is widened by a step: upwards, or downwards from the top of the known range."""
    is_point = ends.low == ends.high
    is_at_top = ends.high >= field.high
    return Intervals(
        low=np.where(is_point & is_at_top, field.rounded(ends.low - step), ends.low),
        high=np.where(is_point & ~is_at_top, field.rounded(ends.high + step), ends.high),
    )
