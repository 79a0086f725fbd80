"""A rule, and a column as rules see it: a float per row."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
from scipy import sparse

from graphfill.columns.cells import Cells
from graphfill.columns.fields import Binary, Category, Date, Field, Scalar
from graphfill.columns.fields.levels import best_columns

DAY = 86_400


@dataclass
class Rule:
    """`columns` are the names of its fields, and `sentence` says it in words."""

    kind: ClassVar[str]

    columns: list[str]
    sentence: str

    def __str__(self) -> str:
        return self.sentence

    def summary_rows(self, fields: Sequence[Field], values: np.ndarray) -> np.ndarray:
        """A few of the rows of `values` from which `confirmed` learns as much as from them all.

        `values` has the shape (n_rows, n_columns), comes from `as_floats`, and holds no NaN.
        """
        raise NotImplementedError

    def confirmed(self, fields: Sequence[Field], values: np.ndarray) -> Self | None:
        """This rule, completed from the rows of `values`, or None if one of them breaks it."""
        raise NotImplementedError


def as_floats(field: Field, cells: Cells) -> np.ndarray:
    """Each row's number, date in days or position among the levels; NaN if the clean cell has none."""
    if isinstance(field, Category):
        positions = field.positions(cells)
        return np.where(positions < 0, np.nan, positions)
    assert isinstance(field, Scalar | Binary)
    values = field.usable(field.parse(cells)) if isinstance(field, Scalar) else field.parse(cells)
    return cells.spread(values, np.nan) / _factor(field)


def _factor(field: Field) -> int:
    return DAY if isinstance(field, Date) else 1


def resolution(field: Field) -> float:
    """The step between two values that a column of numbers or dates can spell, in `as_floats`' units."""
    assert isinstance(field, Scalar)
    return field.resolution / _factor(field)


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
    """

    def __init__(
        self, field: Field, cells: Cells, rows: np.ndarray, estimates: np.ndarray | sparse.csr_array
    ) -> None:
        self.field, self.rows, self.estimates = field, rows, estimates
        self.values, self.free = as_floats(field, cells), np.zeros(len(cells.codes), bool)
        fills = best_columns(estimates) if isinstance(field, Category) else field.decode(estimates)
        self.values[rows], self.free[rows] = fills.astype(float) / _factor(field), True

    @property
    def fixed(self) -> np.ndarray:
        return ~self.free & ~np.isnan(self.values)

    def settle(self, rows: np.ndarray, values: np.ndarray) -> None:
        self.values[rows], self.free[rows] = values, False

    def scores(self, rows: np.ndarray, positions: np.ndarray) -> np.ndarray:
        """The estimate of one encoded column in each of these filled rows."""
        found = self.estimates[np.searchsorted(self.rows, rows), positions] if len(rows) else np.zeros(0)
        return np.asarray(found, float)

    def rounded(self, values: np.ndarray) -> np.ndarray:
        assert isinstance(self.field, Scalar)
        return self.field.rounded(values * _factor(self.field)) / _factor(self.field)

    @property
    def floor(self) -> float:
        """A number that was never negative stays so."""
        return (
            0
            if isinstance(self.field, Scalar) and self.field.kind == "number" and self.field.low >= 0
            else -np.inf
        )

    def leeway(self) -> np.ndarray:
        """How far one standard deviation on the column's scale would move each free cell; else 0."""
        assert isinstance(self.field, Scalar)
        encoded = self.field.standardised(self.values * _factor(self.field))
        width = (self.field.in_units(encoded + 0.5) - self.field.in_units(encoded - 0.5)) / _factor(
            self.field
        )
        return np.where(self.free, np.fmax(width, resolution(self.field)), 0)

    def fills(self) -> np.ndarray:
        """The fills as `Field.decode` would give them."""
        values = self.values[self.rows]
        if isinstance(self.field, Category):
            return np.array(self.field.levels, object)[values.astype(int)]
        return (values * DAY).round().astype("datetime64[s]") if isinstance(self.field, Date) else values
