"""What every kind of modelled column has."""

from dataclasses import dataclass, field, replace
from typing import ClassVar, NamedTuple, Self

import numpy as np

from graphfill.columns.cells import NUMERIC_MARKERS, Cells

# When columns are weighted, no value counts for more than this many standard deviations.
CLIP = 3.0
FIELD_KEYS = (
    "name",
    "start",
    "levels",
    "wide",
    "weight",
    "empty",
    "also_missing",
    "never_missing",
    "node_types",
    "relation",
)


class Entries(NamedTuple):
    """The non-zero entries of a field's block, and the rows whose value the field could encode."""

    rows: np.ndarray
    columns: np.ndarray
    values: np.ndarray
    known: np.ndarray


@dataclass
class Field:
    """A modelled table column.

    Attributes
    ----------
    name : str
    kind : "number", "date", "category", "list", "text", or "binary" for a column of a wide 0/1 block
    columns : slice
        Its place among the encoded columns.
    levels : list of str
        The category, item or word of each encoded column; empty for the other kinds.
    filled : bool
        Whether its gaps are filled. Text is never invented, nor is a column with no known value.
    wide : bool
        Whether it is part of a wide block, whose values are encoded as they stand.
    weight : float
        The factor that gives it the same variance as any other field.
    node_types : list of str
        The types of node that it applies to; empty for all. `node_type` is the only one, or None.
    relation : str or None
        The relation that was made from this column, as from a foreign key.
    """

    kind: ClassVar[str]
    markers: ClassVar[frozenset[str]] = NUMERIC_MARKERS

    name: str
    start: int = 0
    levels: list[str] = field(default_factory=list)
    wide: bool = False
    weight: float = 1.0
    empty: bool = False
    also_missing: list[str] = field(default_factory=list)
    never_missing: list[str] = field(default_factory=list)
    node_types: list[str] = field(default_factory=list)
    relation: str | None = None

    @property
    def filled(self) -> bool:
        return not self.empty and self.kind != "text"

    @property
    def node_type(self) -> str | None:
        return self.node_types[0] if len(self.node_types) == 1 else None

    @property
    def width(self) -> int:
        return 1

    @property
    def columns(self) -> slice:
        return slice(self.start, self.start + self.width)

    @property
    def column_names(self) -> list[str]:
        return [f"{self.name}={level}" for level in self.levels] or [self.name]

    def clean(self, cells: Cells) -> Cells:
        """`cells` with this column's missing markers made blank."""
        if not self.never_missing and not self.also_missing:
            return cells.without(self.markers)
        return cells.without(self.markers.difference(self.never_missing).union(self.also_missing))

    def fitted(self, cells: Cells) -> Self:
        """A copy with the statistics of these clean cells."""
        return replace(self)

    def encode(self, cells: Cells) -> Entries:
        """The block of these clean cells, which has a row for each and `width` columns."""
        raise NotImplementedError

    def decode(self, block: np.ndarray, rounded: bool = True) -> np.ndarray:
        """A valid value in the user's units for each row of `block`, estimates of shape (n_rows, width).

        With `rounded` false, a number or date is neither rounded nor held to the known range.
        """
        raise NotImplementedError

    def spell(self, values: np.ndarray) -> list[str]:
        """Decoded values as the column would write them."""
        return list(values)

    def describe(self) -> str:
        """A few words for this column's line in the account."""
        return "in a wide block"

    def remarks(self) -> list[str]:
        """The decisions on this column that a user should check, each with the flag that reverses it."""
        return []
