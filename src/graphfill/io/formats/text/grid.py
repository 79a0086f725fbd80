"""Rows of text whose header, if any, is still among them."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from graphfill.columns.cells import as_text, flags, is_text
from graphfill.columns.decimals import Notation
from graphfill.ingest.names import named, named_ends
from graphfill.ingest.table import Table
from graphfill.utils.wording import some

NUMBER_CELL = re.compile(r"[-+(]?[$€£]?[\d.,]*\d[\d.,]*([eE][-+]?\d+)?\)?%?")
CORNER_ROWS = 200
CORNER_COLUMNS = 60
_MOST_NAMED_LINES = 10


@dataclass(frozen=True)
class Grid:
    """The `cells` of a file or a worksheet.

    Attributes
    ----------
    preamble : the rows of other widths that stood above them
    stored_types : what each of a worksheet's columns held
    skipped : the text of each title, note or other line that is no row of the table
    n_blank : how many blank rows were left out
    """

    name: str
    cells: pa.Table
    preamble: Sequence[Sequence[str]] = ()
    notation: Notation = "plain"
    stored_types: Sequence[str] = ()
    skipped: Sequence[str] = ()
    n_blank: int = 0

    def without_blank_rows(self) -> Self:
        is_blank = rows_equal_to(self.cells, [""] * self.cells.num_columns)
        if not is_blank.any():
            return self
        return replace(self, cells=self.cells.filter(~is_blank), n_blank=self.n_blank + int(is_blank.sum()))

    def skipping(self, rows: Iterable[int]) -> Self:
        """A copy that has these few rows among the `skipped`."""
        parts = []
        skipped = list(self.skipped)
        start = 0
        for row in sorted(rows):
            parts.append(self.cells[start:row])
            skipped.append(" ".join(filter(None, corner(self.cells[row : row + 1])[0])))
            start = row + 1
        return replace(self, cells=pa.concat_tables([*parts, self.cells[start:]]), skipped=skipped)

    def notes(self) -> list[str]:
        """What the summary says of the lines that are no rows of the table."""
        lines = [*(" ".join(row).strip() for row in self.preamble), *self.skipped]
        if not lines:
            return []
        return [
            f"{self.name}: skipped as titles or notes ({len(lines):,}): {some(lines, _MOST_NAMED_LINES)}."
        ]


def corner(cells: pa.Table) -> list[list[str]]:
    """The rows of the top left corner of a table of text, with "" for a blank."""
    n_columns = min(CORNER_COLUMNS, cells.num_columns)
    columns = [cells[place][:CORNER_ROWS].to_pylist() for place in range(n_columns)]
    return [[(cell or "").strip() for cell in row] for row in zip(*columns, strict=True)]


def row_texts(cells: pa.Table, row: int) -> list[str]:
    """One whole row, with "" for a blank."""
    return [(column[row].as_py() or "").strip() for column in cells.columns]


def rows_equal_to(cells: pa.Table, texts: Sequence[str]) -> np.ndarray:
    """True for each row that has these texts, padding aside."""
    is_same = np.ones(len(cells), bool)
    for place, text in enumerate(texts):
        candidates = cells[place] if is_same.all() else cells[place].filter(is_same)
        if text:
            is_equal = pc.equal(pc.utf8_trim_whitespace(candidates), text)
        else:
            is_equal = pc.utf8_is_space(candidates).fill_null(True)
        is_same[is_same.copy()] = flags(is_equal)
        if not is_same.any():
            break
    return is_same


def names_columns(row: Sequence[str], first_only: bool = False) -> bool:
    """Whether a row has the usual names of an id or of an edge's ends, anywhere or in its first cells."""
    ends = row[: 2 if first_only else CORNER_COLUMNS]
    ids = row[: 1 if first_only else CORNER_COLUMNS]
    return bool(named_ends(ends) or named(ids, (":id", "id", "nodeid")))


def occur(words: Sequence[str], cells: pa.Table) -> bool:
    """Whether any of the words is a cell of text in the table."""
    columns = (column for column in cells.columns[:CORNER_COLUMNS] if is_text(column.type))
    return any(flags(pc.is_in(as_text(column), pa.array(words, pa.string()))).any() for column in columns)


def occur_in_any(words: Sequence[str], tables: Iterable[Table]) -> bool:
    return any(occur(words, table.cells) for table in tables)


def other_rows(cells: pa.Table, row: int) -> pa.Table:
    return pa.concat_tables([cells[:row], cells[row + 1 :]])
