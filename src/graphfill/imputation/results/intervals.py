"""A number's 90% interval in the user's units, within what the rules allow."""

import numpy as np

from graphfill.columns.fields import Date, Number, Scalar
from graphfill.imputation.check.cases import interval_offsets
from graphfill.imputation.column_model import ColumnModel
from graphfill.imputation.heads.numbers import NumberHead
from graphfill.imputation.learners.spread import CHANCES
from graphfill.imputation.readings import Guess
from graphfill.imputation.verdicts import COVERAGE
from graphfill.rules import CompletedColumn


def intervals(
    model: ColumnModel, field: Scalar, guess: Guess, fills: CompletedColumn
) -> tuple[np.ndarray, np.ndarray]:
    """The ends for each of `fills`, whose rows are those of `guess`. A date's are seconds.

    An interval holds its fill. It is a single point only if a rule solves the cell, or the column is
    constant.
    """
    estimates = guess.values[:, 0].astype(float)
    if model.pipeline is not None and isinstance(model.pipeline.head, NumberHead):
        below, above = interval_offsets(model.pipeline.head, guess)
    else:
        below, above = (
            np.interp([(1 - COVERAGE) / 2, (1 + COVERAGE) / 2], CHANCES, model.marginal)[:, None] - estimates
        )
    low = model.reading.in_units(estimates + below, field)
    high = model.reading.in_units(estimates + above, field)
    values = fills.values.astype(float)
    is_direction = model.reading.kind == "direction"
    if is_direction:
        # Its ends may lie beyond the turn, so that the low one stays the lower.
        turns = values - model.reading.in_units(estimates, field)
        low += turns
        high += turns

    step = field.resolution if field.low < field.high else 0
    if isinstance(field, Date) or (isinstance(field, Number) and field.places is not None):
        # Rounding inwards to the column's own digits loses no value that it could hold.
        low = field.rounded(low + 0.4999 * step)
        high = field.rounded(high - 0.4999 * step)
    if isinstance(field, Number) and field.low >= 0 and not is_direction:
        low = np.maximum(low, 0)
    low = np.minimum(low, values)
    high = np.maximum(high, values)
    is_point = low == high
    low = np.where(is_point & (values >= field.high), field.rounded(low - step), low)
    high = np.where(is_point & (values < field.high), field.rounded(high + step), high)

    assert fills.low is not None and fills.high is not None
    return np.minimum(np.maximum(low, fills.low), values), np.maximum(np.minimum(high, fills.high), values)
