"""A column as rules see it: a float per row. A date is its days since 1970, and a level its position."""

import numpy as np

from graphfill.columns.cells import Cells
from graphfill.columns.dates import DAY
from graphfill.columns.fields import BITS, Binary, Category, Date, Field, Scalar, level_key

_FLAG_WORDS = BITS | {"no": 0, "yes": 1, "n": 0, "y": 1, "f": 0, "t": 1}
_DIGITS = frozenset("0123456789")


def as_floats(field: Field, cells: Cells) -> np.ndarray:
    """Each row's number, date or entry of `level_values`; NaN for a blank, an outlier or a new level."""
    if isinstance(field, Category):
        return np.append(level_values(field), np.nan)[field.positions(cells)]
    if isinstance(field, Binary):
        return cells.spread(field.parse(cells), np.nan)
    assert isinstance(field, Scalar)
    return cells.spread(field.usable(field.parse(cells)), np.nan) / float_unit(field)


def float_unit(field: Field) -> int:
    """How many of the field's own units make one of `as_floats`: a date's own unit is the second."""
    return DAY if isinstance(field, Date) else 1


def float_step(field: Field) -> float:
    """The step between two values that a column can spell, in the unit of `as_floats`."""
    return field.resolution / float_unit(field) if isinstance(field, Scalar) else 1


def is_arithmetic(field: Field) -> bool:
    """Whether it can be added and compared. That includes a count so small that it is a category."""
    if isinstance(field, Category):
        few = field.relation is None and len(field.levels) <= 3
        return few and all(level_key(level) in _DIGITS for level in field.levels)
    return isinstance(field, Scalar)


def level_values(field: Category) -> np.ndarray:
    """A rising float for each level: the digit that it is, or else its position."""
    if is_arithmetic(field):
        return np.array(field.levels, float)
    return np.arange(len(field.levels), dtype=float)


def set_value(field: Field) -> int | None:
    """The value that `as_floats` gives a flag that is set, or None if the field is no flag."""
    if isinstance(field, Binary):
        return 1
    if not isinstance(field, Category) or len(field.levels) != 2:
        return None
    bits = [_FLAG_WORDS.get(level.lower()) for level in field.levels]
    return bits.index(1) if set(bits) == {0, 1} else None


def without_blanks(values: np.ndarray) -> np.ndarray:
    """The rows of `values`, of shape (n_rows, n_columns), that have no NaN."""
    return values[~np.isnan(values).any(axis=1)]
