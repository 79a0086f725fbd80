"""The ways to read a column: as a number, a direction, a category or a list. A repeating integer has two."""

import math
from typing import NamedTuple

import numpy as np
from scipy import sparse

from graphfill.columns import Field
from graphfill.columns.fields import Number, Scalar
from graphfill.imputation.features.evidence.known import places_in
from graphfill.imputation.features.evidence.lookups import one_per_row
from graphfill.imputation.features.tables import MOST_DENSE_LEVELS
from graphfill.matrices import Matrix


class Reading(NamedTuple):
    """`kind` is "number", "direction", "category" or "list".

    A column's *cells* are its encoded numbers or the positions of its levels, with NaN in the gaps, or for a
    list a CSR array. `levels` has the cell of each level of a category or a list, in rising order.
    """

    kind: str
    levels: np.ndarray

    @classmethod
    def usual(cls, field: Field) -> "Reading":
        if field.kind in ("category", "list"):
            return cls(field.kind, np.arange(field.width, dtype=np.float32))
        return cls("number", np.zeros(0, np.float32))

    @property
    def has_levels(self) -> bool:
        return self.kind in ("category", "list")

    @property
    def is_sparse(self) -> bool:
        return self.kind == "list" or len(self.levels) > MOST_DENSE_LEVELS

    @property
    def n_outputs(self) -> int:
        if self.kind == "direction":
            return 2
        if self.kind == "number" or (self.kind == "category" and len(self.levels) <= 2):
            return 1
        return len(self.levels)

    def values(self, cells: Matrix, field: Field) -> np.ndarray:
        """One number for each row: encoded, in radians, or the position of its level or of its first item."""
        if not isinstance(cells, np.ndarray):
            return np.append(cells.indices, -1)[
                np.where(np.diff(cells.indptr) > 0, cells.indptr[:-1], -1)
            ].astype(float)
        if self.kind == "category":
            places = places_in(self.levels, cells)
            return np.where(places >= 0, places, np.nan)
        if self.kind == "direction":
            assert isinstance(field, Number)
            return field.angles(cells)
        return cells

    def cells(self, values: np.ndarray, field: Field) -> np.ndarray:
        """The inverse of `values`, for all but a list."""
        if self.kind == "direction":
            assert isinstance(field, Number)
            return field.from_angles(values)
        return self.levels[values.astype(int)] if self.kind == "category" else values

    def in_units(self, values: np.ndarray, field: Scalar) -> np.ndarray:
        """A number's or a direction's values in the user's units. A direction is not wrapped."""
        if self.kind == "direction":
            assert isinstance(field, Number) and field.period is not None
            return values * field.period / math.tau
        return field.in_units(values)

    def outputs(self, cells: Matrix, field: Field) -> Matrix:
        """What the learners predict, of shape (n_rows, n_outputs), with zeros in the gaps."""
        if not isinstance(cells, np.ndarray):
            return cells
        values = self.values(cells, field)
        if self.is_sparse:
            return one_per_row(np.nan_to_num(values, nan=-1).astype(int), len(self.levels))
        if self.kind == "direction":
            columns = np.column_stack([np.cos(values), np.sin(values)])
        elif self.n_outputs > 1:
            columns = values[:, None] == np.arange(self.n_outputs)
        else:
            columns = values[:, None]
        return np.nan_to_num(columns.astype(np.float32))

    def errors(self, values: np.ndarray, estimates: np.ndarray) -> np.ndarray:
        """`values` less `estimates`; for a direction, the shorter way round."""
        if self.kind == "direction":
            return (values - estimates + math.pi) % math.tau - math.pi
        return values - estimates


class Guess(NamedTuple):
    """A model's answer for some rows, in two float32 arrays of one shape.

    A number or a direction has one column: its `values` are the estimates, and `certainty` their spreads.
    Otherwise the `values` are the likeliest levels, best first and padded with -1, and `certainty` their
    chances.
    """

    values: np.ndarray
    certainty: np.ndarray

    def take(self, rows: np.ndarray) -> "Guess":
        return Guess(values=self.values[rows], certainty=self.certainty[rows])

    def listed(self, reading: Reading) -> np.ndarray:
        """Which levels a fill has: the best one, and of a list also each that is more likely than not."""
        listed = (self.certainty >= 0.5) & (reading.kind == "list")
        listed[:, 0] = True
        return listed

    def confidence(self, reading: Reading) -> np.ndarray:
        """The chance that the level is right, or on average a listed item."""
        listed = self.listed(reading)
        return np.sum(self.certainty * listed, axis=1) / listed.sum(axis=1)

    def hits(self, outputs: Matrix) -> np.ndarray:
        """For each level, whether the true `outputs` of its row have it."""
        levels = np.maximum(self.values, 0).astype(int)
        rows = np.arange(len(levels))[:, None]
        if sparse.issparse(outputs):
            found = outputs[np.repeat(rows, levels.shape[1]), levels.ravel()].reshape(levels.shape) > 0
        elif outputs.shape[1] == 1:
            found = outputs == levels
        else:
            found = outputs[rows, levels] > 0
        return found & (self.values >= 0)
