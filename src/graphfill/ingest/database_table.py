"""A table as its database holds it, which is asked whether it would take a fill."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa


class ColumnFills(NamedTuple):
    """New `values` for some `rows` of a column."""

    rows: np.ndarray
    values: pa.ChunkedArray


class Refusal(NamedTuple):
    """The fills in these `rows` of a `column` would break a `constraint`, such as "UNIQUE (email)"."""

    column: str
    rows: np.ndarray
    constraint: str


@dataclass(eq=False, repr=False, kw_only=True)
class DatabaseTable(ABC):
    """Each dialect has a subclass.

    Attributes
    ----------
    name : the table's name among the graph's tables
    cells : the rows as they were read, by which fills and refusals are numbered
    generated : the columns that the database computes from others
    kept : the rows of `cells` that are still in use, if some were left out
    """

    name: str
    cells: pa.Table
    generated: tuple[str, ...] = ()
    kept: np.ndarray | None = None

    @property
    def rows_in_use(self) -> np.ndarray:
        return np.arange(len(self.cells)) if self.kept is None else self.kept

    def without_rows(self, rows: np.ndarray) -> Self:
        """`rows` is true for each of the `rows_in_use` that is left out.

        Once rows have been merged by their id the two differ in length, and the id finds each row.
        """
        in_use = self.rows_in_use
        return replace(self, kept=in_use[~rows]) if len(rows) == len(in_use) else self

    @abstractmethod
    def refusals(self, fills: Mapping[str, ColumnFills]) -> list[Refusal]:
        """The fills to leave out, so that the others can be stored together. The database is not changed."""
