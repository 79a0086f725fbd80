"""Find the pairs of numbers, or of dates, in which one is never above the other."""

from collections.abc import Iterator

import numpy as np

from graphfill.columns import Date, Field
from graphfill.columns.floats import without_blanks
from graphfill.columns.rules import Order
from graphfill.rules.finding.chance import log_chance

# So many of the fullest rows rule out most pairs cheaply.
SCREENING_ROWS = 200


def find_orders(fields: list[Field], values: np.ndarray) -> Iterator[Order]:
    """The orders that independent columns would often break. `values` has the shape (n_rows, n_fields)."""
    fullest = values[np.argsort(np.isnan(values).sum(axis=1), kind="stable")[:SCREENING_ROWS]]
    lows = np.fmin.reduce(values)
    highs = np.fmax.reduce(values)
    dated = np.array([isinstance(field, Date) for field in fields])
    below = np.zeros((len(fields), len(fields)), bool)
    for first in range(len(fields)):
        comparable = dated == dated[first]
        overlapping = highs[first] > lows
        exceeded = (fullest[:, [first]] > fullest).any(axis=0)
        for second in np.flatnonzero(comparable & overlapping & ~exceeded):
            if second != first and _is_ordered(values[:, first], values[:, second], dated[first]):
                chance = _log_chance_of_order(values[:, first], values[:, second])
                below[first, second] = chance < log_chance(int(comparable.sum()), 2)
    # An order that follows from two others is not listed.
    chained = below.astype(np.float32) @ below.astype(np.float32) > 0
    for first, second in np.argwhere(below & ~chained):
        yield Order([fields[first].name, fields[second].name])


def _is_ordered(first: np.ndarray, second: np.ndarray, dated: bool) -> bool:
    lower, upper = without_blanks(np.column_stack([first, second])).T
    # A number that never reaches half of another is only of a smaller size, as miles beside metres.
    near = dated or (2 * (upper - lower) < np.maximum(-lower, upper)).any()
    return bool(near and (lower <= upper).all() and (lower < upper).any())


def _log_chance_of_order(first: np.ndarray, second: np.ndarray) -> float:
    """The chance that a value drawn from `first` is at most that of `second`, in every complete row."""
    known = np.sort(first[~np.isnan(first)])
    upper = second[~np.isnan(first) & ~np.isnan(second)]
    return float(np.log(np.searchsorted(known, upper, "right") / len(known)).sum())
