"""Find where a table starts, and whether its first row names its columns."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from graphfill.columns.cells import NUMERIC_MARKERS, flags
from graphfill.columns.decimals import Notation
from graphfill.errors import InputError
from graphfill.ingest.names import IDS, distinct_names, named, named_ends, plain, some
from graphfill.ingest.sheet import Sheet

_TITLE_ROWS = 20
_SAMPLE_ROWS = 200
_SAMPLE_COLUMNS = 60
_NUMBER = re.compile(r"[-+(]?[$€£]?[\d.,]*\d[\d.,]*([eE][-+]?\d+)?\)?%?")
_FOOTNOTE = re.compile(r"(?i)(sources?|notes?): |(generated|exported|downloaded) (on|by|from|at) |[*©]+ \w")
_HEADER_WORDS = re.compile(
    r"(user|friend|person|name|author|actor|paper|page|item|product|customer|account|weight|label)(id|name)?[ab]?"
)


class Grid(NamedTuple):
    """Rows of text whose header, if any, is still among them. `preamble` has odd rows from above."""

    name: str
    cells: pa.Table
    preamble: Sequence[Sequence[str]] = ()
    notation: Notation = "plain"


def names_columns(row: Sequence[str], first_only: bool = False) -> bool:
    """Whether a row has the usual names of an id or of an edge's ends."""
    cells = row[:_SAMPLE_COLUMNS]
    return bool(
        named_ends(cells[:2] if first_only else cells) or named(cells[:1] if first_only else cells, IDS[:3])
    )


def to_sheet(grid: Grid, header: bool | None, other: pa.Table | None, is_edges: bool) -> Sheet:
    """The table in a grid. `other` is the body of the graph's other table, where the same ids turn up."""
    blank = _rows_equal_to(grid.cells, [""] * grid.cells.num_columns)
    cells = grid.cells.filter(~blank) if blank.any() else grid.cells
    if not len(cells):
        raise InputError(f"{grid.name} is empty.")
    rows = _first_rows(cells)
    flag = "--header or --no-header" if is_edges else "--node-header or --no-node-header"
    top = 0 if header is False else _title_rows(rows)
    if header is None:
        header = _is_header(rows[top], rows[top + 1 :], cells[top + 1 :], other, is_edges)
    if header is None:
        raise InputError(
            f"Cannot tell whether the first row of {grid.name}, {some(rows[top])}, is a header. Pass {flag}."
        )
    if not header:
        for row in grid.preamble:
            if len(row) > 1 or all(_NUMBER.fullmatch(word) for word in row[0].split()):
                raise InputError(
                    f"{grid.name} is ragged: it starts with {some(row)}, "
                    f"but its rows have {cells.num_columns} cells."
                )
    names = [column[top].as_py() or "" for column in cells.columns] if header else [""] * cells.num_columns
    body = cells[top + 1 :] if header else cells
    used = [
        place
        for place, column in enumerate(body.columns)
        if names[place].strip() or column.null_count < len(body) or (place and not header)
    ]
    labels = distinct_names(names[place] for place in used)
    sheet = Sheet(grid.name, body.select(used).rename_columns(labels), header, notation=grid.notation)
    sheet.count_dropped("blank", blank.sum())
    if header:
        sheet.drop(_rows_equal_to(sheet.cells, [names[place].strip() for place in used]), "the header again")
        sheet.drop(_remarks(sheet.cells), "comment")
        if (
            len(rows) > top + 1
            and all(re.fullmatch(r"(:?[-=]{3,}:?)?", cell) for cell in rows[top + 1])
            and "".join(rows[top + 1])
        ):
            sheet.drop(np.arange(len(sheet.cells)) == 0, "a rule under the header")
    else:
        sheet.drop(flags(pc.starts_with(sheet.cells[0], "# ")), "comment")
    sheet.drop(_footnotes(sheet.cells, None if is_edges else other), "a note below the table")
    if titles := len(grid.preamble) + top * header:
        sheet.notes.append(f"{grid.name}: {titles} title line{'s' * (titles > 1)} above the table skipped.")
    return sheet


def _remarks(cells: pa.Table) -> np.ndarray:
    """Comments whose commas, each with a space after it, happen to give them the table's width."""
    found = flags(pc.starts_with(cells[0], "# ")) & (cells.num_columns > 1)
    for column in cells.columns[1:] if found.any() else ():
        found &= flags(pc.starts_with(column, " "))
    return found


def _footnotes(cells: pa.Table, edges: pa.Table | None) -> np.ndarray:
    """The last rows, if each holds only a note such as `Source: ...` that is no end of the edges."""
    found = np.zeros(len(cells), bool)
    for back, row in enumerate(reversed(_first_rows(cells[-_TITLE_ROWS:])), 1):
        if (
            any(row[1:])
            or not row
            or not _FOOTNOTE.match(row[0])
            or (edges is not None and _occurs(row[0], edges))
        ):
            break
        found[-back] = True
    return found


def _rows_equal_to(cells: pa.Table, texts: Sequence[str]) -> np.ndarray:
    same = np.ones(len(cells), bool)
    for column, text in zip(cells.columns, texts, strict=True):
        candidates = column if same.all() else column.filter(same)
        same[same.copy()] = flags(pc.equal(pc.utf8_trim_whitespace(candidates).fill_null(""), text))
        if not same.any():
            break
    return same


def _first_rows(cells: pa.Table) -> list[list[str]]:
    columns = [column[:_SAMPLE_ROWS].to_pylist() for column in cells.columns[:_SAMPLE_COLUMNS]]
    return [[(cell or "").strip() for cell in row] for row in zip(*columns, strict=True)]


def _title_rows(rows: list[list[str]]) -> int:
    """How many rows, padded to the table's width as spreadsheets do, stand above the header."""
    filled = [sum(map(bool, row)) for row in rows]
    full = max(filled)
    for number, row in enumerate(rows[:_TITLE_ROWS]):
        if names_columns(row) and (number < 4 or max(filled[:number]) < full):
            return number
    sparse = [
        bool(row[0] or full > 2) and count < full and count <= max(1, full // 3)
        for row, count in zip(rows, filled, strict=True)
    ]
    return sparse.index(False)


def _shape(text: str) -> str:
    text = re.sub(r"\d+", "9", text)
    return re.sub(
        r"(.)\1+", r"\1", "".join("A" if mark.isupper() else "a" if mark.isalpha() else mark for mark in text)
    )


def _occurs(text: str, table: pa.Table) -> bool:
    columns = (column for column in table.columns[:_SAMPLE_COLUMNS] if not pa.types.is_nested(column.type))
    return any(
        pc.any(pc.equal(pc.utf8_trim_whitespace(column.cast(pa.string())), text)).as_py()
        for column in columns
    )


def _is_header(
    first: list[str], rest: list[list[str]], body: pa.Table, other: pa.Table | None, is_edges: bool
) -> bool | None:
    """The evidence, strongest first. None if an edge list's first row could as well be an edge."""
    if names_columns(first) or (not first[0] and all(first[1:]) and len(first) > 1 + is_edges):
        return True
    below = [
        [cell for cell in column if cell.lower() not in NUMERIC_MARKERS] for column in zip(*rest, strict=True)
    ]
    columns = [
        (cell, column)
        for cell, column in zip(first, below, strict=False)
        if column and cell.lower() not in NUMERIC_MARKERS
    ]
    numeric = [
        cell for cell, column in columns if np.mean([bool(_NUMBER.fullmatch(text)) for text in column]) > 0.9
    ]
    words = [cell for cell in first[: 2 if is_edges else 1] if cell and not _NUMBER.fullmatch(cell)]
    if other is not None and any(_occurs(cell, other) for cell in words):
        return False
    if not all(_NUMBER.fullmatch(cell) for cell in numeric):
        return True
    if len(first) > 3 and first == [str(number) for number in range(len(first))]:
        return True
    if not words or (is_edges and any(_occurs(cell, body) for cell in words)):
        return False
    if _HEADER_WORDS.fullmatch(plain(first[0])):
        return True
    odd = [_shape(cell) not in set(map(_shape, column)) for cell, column in columns if cell not in numeric]
    if numeric:
        years = len(numeric) > 1 and all(re.fullmatch(r"(19|20)\d\d", cell) for cell in numeric)
        return not is_edges and (years or (bool(odd) and all(odd) and len(rest) >= 10))
    if not is_edges:
        return not any(cell in column for cell, column in columns)
    if odd and all(odd) and len(rest) >= 2:
        return True
    return None if len(rest) >= 8 and all(word.isalpha() and len(word) > 2 for word in words) else False
