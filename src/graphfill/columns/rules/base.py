"""A rule, and a column as rules see it: a float per row."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
from scipy import sparse

from graphfill.columns.cells import Cells
from graphfill.columns.dates import DAY
from graphfill.columns.fields import Binary, Category, Date, Field, Number, Scalar
from graphfill.columns.fields.levels import best_columns, level_key
from graphfill.columns.fields.scalars import nearest


@dataclass
class Rule:
    """`columns` are the names of its fields, and `sentence` says it in words.

    Its methods take `values` of shape (n_rows, n_columns), from `as_floats` and without NaN.
    """

    kind: ClassVar[str]

    columns: list[str]
    sentence: str

    def __str__(self) -> str:
        return self.sentence

    def summary_rows(self, fields: Sequence[Field], values: np.ndarray) -> np.ndarray:
        """A few rows from which `confirmed` learns as much as from all: here, the first that breaks it."""
        raise NotImplementedError

    def confirmed(self, fields: Sequence[Field], values: np.ndarray) -> Self | None:
        """This rule, completed from these rows, or None if one of them breaks it."""
        return None if len(self.summary_rows(fields, values)) else self


def as_floats(field: Field, cells: Cells) -> np.ndarray:
    """Each row's number, date in days or `level_values` entry; NaN if the clean cell has none."""
    if isinstance(field, Category):
        return np.append(level_values(field), np.nan)[field.positions(cells)]
    assert isinstance(field, Scalar | Binary)
    values = field.usable(field.parse(cells)) if isinstance(field, Scalar) else field.parse(cells)
    return cells.spread(values, np.nan) / (DAY if isinstance(field, Date) else 1)


def is_arithmetic(field: Field) -> bool:
    """Whether it can be added and compared. A count with three values or fewer has become a category."""
    digits = isinstance(field, Category) and field.relation is None and len(field.levels) <= 3
    return isinstance(field, Scalar) or (digits and set(map(level_key, field.levels)) <= set("0123456789"))


def level_values(field: Category) -> np.ndarray:
    """A rising float for each level: the digit that it is, or else its position."""
    return np.array(field.levels if is_arithmetic(field) else range(len(field.levels)), float)


def resolution(field: Field) -> float:
    """The step between two values that a column can spell, in the units of `as_floats`."""
    return field.resolution / (DAY if isinstance(field, Date) else 1) if isinstance(field, Scalar) else 1


class Draft:
    """A column while its fills can still change.

    Attributes
    ----------
    values : float array of shape (n_rows,)
        As from `as_floats`, with the fills.
    free : boolean array of shape (n_rows,)
        The fills that no rule has settled yet.
    rows, estimates : arrays of shape (n_fills,) and (n_fills, width)
        The rows that are filled, and what their fills were decoded from.
    floor : float
        Zero for a number that was never negative.
    listed : bool
        Whether it is a number with a few `choices`, which a fill leaves only if nothing else can give way.
    """

    def __init__(
        self, field: Field, cells: Cells, rows: np.ndarray, estimates: np.ndarray | sparse.csr_array
    ) -> None:
        self.field, self.rows, self.estimates = field, rows, estimates
        self.unit, self.step = DAY if isinstance(field, Date) else 1, resolution(field)
        self.floor = 0 if isinstance(field, Number) and field.low >= 0 else -np.inf
        self.listed = isinstance(field, Number) and bool(field.choices)
        self.levels = level_values(field) if isinstance(field, Category) else np.ones(0)
        fills = self.levels[best_columns(estimates)] if len(self.levels) else field.decode(estimates)
        self.values, self.free = as_floats(field, cells), np.zeros(len(cells.codes), bool)
        self.values[rows], self.free[rows] = fills.astype(float) / self.unit, True

    @property
    def fixed(self) -> np.ndarray:
        return ~self.free & ~np.isnan(self.values)

    def settle(self, rows: np.ndarray, values: np.ndarray) -> None:
        self.values[rows], self.free[rows] = values, False

    def scores(self, rows: np.ndarray, values: np.ndarray) -> np.ndarray:
        """The estimate of one level in each of these filled rows."""
        at = np.searchsorted(self.rows, rows), np.searchsorted(self.levels, values)
        return np.asarray(self.estimates[at] if len(rows) else [], float)

    def rounded(self, values: np.ndarray) -> np.ndarray:
        if isinstance(self.field, Scalar):
            return self.field.rounded(np.maximum(values, self.floor) * self.unit) / self.unit
        return np.where(np.isfinite(values), nearest(self.levels, values), np.nan)

    def is_usual(self, values: np.ndarray) -> np.ndarray:
        """Whether a number column could be filled with each value if there were no rules."""
        field = self.field
        assert isinstance(field, Number)
        inside = (field.low <= values) & (values <= field.high)
        return np.asarray(np.isin(values, field.choices) if self.listed else inside)

    def leeway(self) -> np.ndarray:
        """How far one standard deviation on the column's scale would move each free cell; else 0."""
        field, width = self.field, np.zeros(1)
        if isinstance(field, Scalar) and not self.listed:
            encoded = field.standardised(self.values * self.unit)
            width = (field.in_units(encoded + 0.5) - field.in_units(encoded - 0.5)) / self.unit
        return np.where(self.free, np.fmax(width, self.step), 0)

    def fills(self) -> np.ndarray:
        """The fills as `Field.decode` would give them."""
        values = self.values[self.rows]
        if len(self.levels):
            return np.array(self.field.levels, object)[np.searchsorted(self.levels, values)]
        return (values * DAY).round().astype("datetime64[s]") if isinstance(self.field, Date) else values
