"""What every kind of modelled column has."""

from dataclasses import dataclass, field, replace
from typing import ClassVar, NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from graphfill.columns.cells import NUMERIC_MARKERS, Cells, flags, is_text, true_span, value_type

# When columns are weighted, no value counts for more than this many standard deviations.
CLIP = 3.0


class EncodedEntries(NamedTuple):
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
        Whether its gaps are filled. Text is never invented, nor is a column that is `empty` of known
        values, or one that is `generated` by its database.
    wide : bool
        Whether it is part of a wide block, whose values are encoded as they stand.
    weight : float
        The factor that gives it the same variance as any other field.
    node_types : list of str
        The types of node that it applies to; empty for all. `node_type` is the only one, or None.
    relation : str or None
        The relation that was made from this column, as from a foreign key.
    typed : bool
        Whether its source has a null of its own, so that no text such as `NA` marks a gap.
    also_missing, never_missing : list of str
        In lower case, the texts that are added to the usual markers, and those that are taken from them.
    had_gaps : bool
        Whether it had any when its kind was inferred.
    marker_counts : dict
        How many cells of the table hold each usual marker, whether or not it was taken for a gap.
    drift : str
        How a later table's column is far from the one at the fit; empty if it is not.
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
    generated: bool = False
    typed: bool = False
    had_gaps: bool = field(default=True, compare=False)
    marker_counts: dict[str, int] = field(default_factory=dict, compare=False)
    drift: str = field(default="", compare=False)

    @property
    def saved_kind(self) -> str:
        """The name of its class in a saved model."""
        return self.kind

    @property
    def filled(self) -> bool:
        return not self.empty and not self.generated and self.kind != "text"

    @property
    def drifted(self) -> bool:
        return bool(self.drift)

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

    @property
    def gap_markers(self) -> frozenset[str]:
        """The texts, in lower case, that mark a gap in this column."""
        usual = frozenset() if self.typed else self.markers
        if not self.never_missing and not self.also_missing:
            return usual
        return usual.difference(self.never_missing).union(self.also_missing)

    def clean(self, cells: Cells) -> Cells:
        """`cells` with this column's missing markers made blank."""
        return cells.without(self.gap_markers)

    def blank_rows(self, column: pa.ChunkedArray, applies: np.ndarray | None = None) -> np.ndarray:
        """The rows of `column` that are null or marked as missing, among those where it `applies`."""
        span = slice(0, len(column)) if applies is None else true_span(applies)
        if span.start == span.stop:
            return np.zeros(0, int)
        column = column[span]
        may_hold_markers = self.also_missing or (is_text(value_type(column.type)) and not self.typed)
        if may_hold_markers or pa.types.is_dictionary(column.type) or pa.types.is_float16(column.type):
            blank = ~self.clean(Cells.of(column)).present
        else:
            blank = flags(pc.is_null(column, nan_is_null=True))
        rows = span.start + np.flatnonzero(blank)
        return rows if applies is None else rows[applies[rows]]

    def count_markers(self, cells: Cells) -> dict[str, int]:
        """For `marker_counts`, from the cells as they were given."""
        if not is_text(cells.values.type) or cells.without(self.markers) is cells:
            return {}
        marked = cells.marked(self.markers)
        counts: dict[str, int] = {}
        for text, count in zip(cells.texts.filter(marked).to_pylist(), cells.counts[marked], strict=True):
            # A file's empty cell needs no mention.
            if count and (text or self.typed):
                counts[text] = counts.get(text, 0) + int(count)
        return counts

    def compared(self, cells: Cells) -> Self:
        """A copy for the clean cells of a later table, with its `drift`."""
        return self

    def fitted(self, cells: Cells) -> Self:
        """A copy with the statistics of these clean cells."""
        return replace(self)

    def encode(self, cells: Cells) -> EncodedEntries:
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
