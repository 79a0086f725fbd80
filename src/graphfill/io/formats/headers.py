"""Find where a table starts and ends among rows of text, and whether its first row names its columns."""

import re
from collections.abc import Iterable, Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from graphfill.columns.cells import NUMERIC_MARKERS, as_text, flags, is_text
from graphfill.columns.decimals import Notation
from graphfill.errors import InputError
from graphfill.ingest.names import IDS, distinct_names, named, named_ends, plain
from graphfill.ingest.table import Table
from graphfill.utils.wording import counted, some

NUMBER = re.compile(r"[-+(]?[$€£]?[\d.,]*\d[\d.,]*([eE][-+]?\d+)?\)?%?")
_TITLE_ROWS, _SAMPLE_ROWS, _SAMPLE_COLUMNS = 20, 200, 60
_SEARCHED_ROWS = 1_000_000
FOOTNOTE = re.compile(
    r"(?i)(sources?|notes?): |(generated|exported|downloaded) ((on|by|from|at) |\d)|[*©]+ \w"
)
_LAST_LINE = re.compile(r"(?i)(-1|0|end|eof) \1( \1| 0)*|(grand )?totals?( edges| rows)?:? +[\d., ]+")
_QUALTRICS = r'.*\n(.*\n)?\{"ImportId"|StartDate\nStart Date'
_FIRST_NAMES = (*IDS, "name", "source", "from", "src")
_HEADER_WORDS = re.compile(
    r"(user|friend|person|name|author|actor|paper|page|item|product|customer|account|weight|label)(id|name)?[ab]?"
)


class Grid(NamedTuple):
    """Rows of text whose header, if any, is still among them.

    `preamble` has the rows of other widths from above, and `stored_types` what a worksheet's columns held.
    """

    name: str
    cells: pa.Table
    preamble: Sequence[Sequence[str]] = ()
    notation: Notation = "plain"
    stored_types: Sequence[str] = ()
    notes: Sequence[str] = ()


def names_columns(row: Sequence[str], first_only: bool = False) -> bool:
    """Whether a row has the usual names of an id or of an edge's ends."""
    ends, ids = (row[:2], row[:1]) if first_only else (row[:_SAMPLE_COLUMNS],) * 2
    return bool(named_ends(ends) or named(ids, IDS[:3]))


def first_rows(cells: pa.Table) -> list[list[str]]:
    """The top left corner of a table of text, with "" for a blank."""
    columns = [cells[at][:_SAMPLE_ROWS].to_pylist() for at in range(min(_SAMPLE_COLUMNS, cells.num_columns))]
    return [[(cell or "").strip() for cell in row] for row in zip(*columns, strict=True)]


def without_blank_rows(cells: pa.Table) -> pa.Table:
    blank = _rows_equal_to(cells, [""] * cells.num_columns)
    return cells.filter(~blank) if blank.any() else cells


def title_rows(rows: list[list[str]]) -> int:
    """How many rows, padded to the table's width as spreadsheets do, stand above the header."""
    filled = [1 if FOOTNOTE.match(row[0]) else sum(map(bool, row)) for row in rows]
    full = max(filled)
    for number, row in enumerate(rows[:_TITLE_ROWS]):
        if names_columns(row) and (number < 4 or max(filled[:number]) < full):
            return number
    top = next(
        number
        for number, (row, count) in enumerate(zip(rows, filled, strict=True))
        if count == full or count > max(1, full // 3) or not (row[0] or full > 2)
    )
    # A row that names groups of columns stands above a full row of words, with numbers below that.
    if 2 * filled[top] <= full and full > 2 and filled[top + 1 : top + 2] == [full] and rows[top + 2 :]:
        words, values = rows[top] + rows[top + 1], rows[top + 2]
        return top + (not any(map(NUMBER.fullmatch, words)) and any(map(NUMBER.fullmatch, values)))
    return top


def to_table(grid: Grid, header: bool | None, beside: Iterable[Table], is_edges: bool) -> Table:
    """The table in a grid. `header` is the user's word, and `beside` has the tables where its ids turn up."""
    cells = without_blank_rows(grid.cells)
    if not (rows := first_rows(cells)):
        raise InputError(f"{grid.name} is empty.")
    top = 0 if header is False else title_rows(rows)
    if (guessed := header is None) and (
        header := _is_header(rows[top:], cells[top + 1 :], beside, is_edges)
    ) is None:
        raise InputError(
            f"Cannot tell whether the first row of {grid.name}, {some(rows[top])}, is a header. "
            "Pass --header or --no-header."
        )
    for row in () if header else grid.preamble:
        if len(row) > 1 or all(map(NUMBER.fullmatch, row[0].split())):
            raise InputError(
                f"{grid.name} is ragged: it starts with {some(row)}, "
                f"but its rows have {cells.num_columns} cells."
            )
    names = [((header and column[top].as_py()) or "").strip() for column in cells.columns]
    # Without a header, a short first row is a node, unless it has words where the others have numbers.
    is_worded = [not NUMBER.fullmatch(row[0]) for row in rows]
    if not (header or rows[0][0].startswith("sep=") or (all(is_worded[:top]) and not any(is_worded[top:]))):
        top = 0
    body = cells[top + header :]
    if guessed and header:
        _check_side_by_side(grid.name, names, body)
    used = [
        place
        for place, column in enumerate(body.columns)
        if names[place] or column.null_count < len(body) or (place and not header)
    ]
    labels = distinct_names(names[place] for place in used)
    table = Table(grid.name, body.select(used).rename_columns(labels), header, notation=grid.notation)
    table.notes += grid.notes
    if grid.stored_types:
        table.stored_types = {
            label: grid.stored_types[place] for label, place in zip(labels, used, strict=True)
        }
    table.count_dropped("blank", len(grid.cells) - len(cells))
    if header:
        table.drop(_rows_equal_to(table.cells, [names[place] for place in used]), "the header again")
        if re.fullmatch(r"[-=:]*[-=]{2}[-=:]+", "".join(rows[top + 1]) if len(rows) > top + 1 else ""):
            table.drop(np.arange(len(table.cells)) == 0, "a rule under the header")
        if _starts_with_units(table):
            table.drop(np.arange(len(table.cells)) == 0, "a second row of headings")
    table.drop(_comments(table), "comment")
    _note_strays(table, () if is_edges else beside)
    if guessed:
        _check_other_headers(table, is_edges)
    if titles := len(grid.preamble) + top:
        table.notes.append(f"{grid.name}: {counted(titles, 'title line')} above the table skipped.")
    return table


def _starts_with_units(table: Table) -> bool:
    """Whether a row that is no node or edge has words above each column of numbers, or names the ends."""
    first, *rest = first_rows(table.cells) or [[]]
    if len(rest) < 5 or not names_columns(table.names, first_only=True):
        return False
    numeric = [any(x) and all(map(NUMBER.fullmatch, filter(None, x))) for x in zip(*rest, strict=True)]
    above = [cell for cell, is_numeric in zip(first, numeric, strict=True) if is_numeric]
    is_worded = bool(above) and all(
        x.lower() not in NUMERIC_MARKERS and not re.search(r"\d", x) for x in above
    )
    is_heading = (is_worded and ((numeric[0] and len(above) > 1) or first[0][:1] in "([")) or named_ends(
        first[:2]
    )
    return bool(is_heading) and not occur(first[:1], table.cells[1:])


def _check_other_headers(table: Table, is_edges: bool) -> None:
    """Refuse a second table below the first, and note a first edge that may be pandas' header."""
    cells = table.cells[:_SEARCHED_ROWS]
    if cells.num_columns < 2:
        return
    starts = np.flatnonzero(
        flags(pc.is_in(pc.ascii_lower(cells[0]), pa.array(["source", "from", "src", "id"])))
    )
    for at in starts[starts > 0][:2].tolist():
        row, others = first_rows(cells[at : at + 1])[0], pa.concat_tables([cells[:at], cells[at + 1 :]])
        is_header = named_ends(row[:2]) or (is_edges and row[0].lower() == "id" and named_ends(table.names))
        if is_header and not occur(row[:2], others):
            raise InputError(
                f"{table.name} seems to hold a second table, under {some(row[:2])}. Give each a file or "
                "a sheet of its own or, if that row is data, pass --header or --no-header."
            )
    if is_edges and not table.has_header and 10 < len(cells) < _SEARCHED_ROWS:
        row = first_rows(cells[:1])[0]
        if row == list(map(str, range(len(row)))) and not occur(["0"], cells[1:].select([0, 1])):
            table.notes.append(
                f"{table.name} starts with an edge from 0 to 1. If that is a header, pass --header."
            )


def _comments(table: Table) -> np.ndarray:
    """Comments that have the table's width. Under a header, a space follows each of their commas."""
    found = flags(pc.starts_with(table.cells[0], "# ")) & (table.cells.num_columns > table.has_header)
    for column in table.cells.columns[1:] if table.has_header and found.any() else ():
        found &= flags(pc.starts_with(column, " "))
    return found


def without_notes(grid: Grid, edges: Iterable[Table], is_edges: bool) -> Grid:
    """A grid without the notes, totals and closing marks at its ends, and Qualtrics' further headings."""
    cells = grid.cells
    head, tail = first_rows(cells), first_rows(cells[-_TITLE_ROWS:])[::-1]
    is_terse = {" " in row[0] for row in [x for x in head if any(x[1:])][1:]} == {False}

    def is_note(row: list[str], at: int) -> bool:
        text, is_lone = " ".join(row).strip(), not any(row[1:])
        is_phrase = is_lone and is_terse and text.count(" ") > 1
        is_cited = FOOTNOTE.match(text) and (is_lone or text[0] != "*") and not names_columns(row)
        is_closing = is_edges and at > 2 and _LAST_LINE.fullmatch(text)
        return not text or bool((is_phrase or is_cited or is_closing) and _is_new(row, at, cells, edges))

    top = next((at for at, row in enumerate(head[:_TITLE_ROWS]) if not is_note(row, at)), 0)
    n_last = next((at for at, row in enumerate(tail) if not is_note(row, len(cells) - 1 - at)), 0)
    extra = re.match(_QUALTRICS, "\n".join(row[0] for row in head[top : top + 3]))
    start = top + 1 + (extra[0].count("\n") if extra else 0)
    skipped = [*head[:top], *head[top + 1 : start], *tail[:n_last]]
    if not (texts := [" ".join(row).strip()[:60] for row in skipped if any(row)]):
        return grid
    kept = pa.concat_tables([cells[top : top + 1], cells[start : len(cells) - n_last]])
    return grid._replace(cells=kept, notes=[*grid.notes, f"{grid.name}: skipped as notes: {some(texts)}."])


def _is_new(row: list[str], at: int, cells: pa.Table, edges: Iterable[Table]) -> bool:
    """Whether the first cell and the words of row `at` are in no other row's first two cells, and no edge."""
    words = [cell for place, cell in enumerate(row) if cell and not (place and NUMBER.fullmatch(cell))]
    others = pa.concat_tables([cells[:at], cells[at + 1 :]]).select(range(cells.num_columns)[:2])
    return not any(occur(words, x) for x in (others, *(table.cells for table in edges)))


def _note_strays(table: Table, edges: Iterable[Table]) -> None:
    """Name a first or last row that has a word among numbers, or starts with a phrase among words."""
    for at in (0, len(table.cells) - 1) if len(table.cells) > 6 else ():
        rows = first_rows(table.cells[max(0, at + 1 - _SAMPLE_ROWS) :])
        row = rows.pop(-1 if at else 0)
        for place, mark in ((0, r"[^\W\d]"), (0, "[ :]"), (0, r"^-"), (min(1, len(row) - 1), r"[^\W\d]")):
            is_odd = row[place].lower() not in NUMERIC_MARKERS and re.search(mark, row[place])
            usual = [x[place] for x in rows if x[place]]
            if is_odd and len(usual) > 5 and not any(re.search(mark, x) for x in usual):
                if _is_new(row, at, table.cells, edges):
                    note = "is unlike the others, but is read as data. If it is a title or a note, delete it."
                    table.notes.append(f"{table.name}: the row {some(row[:2])} {note}")
                break


def _check_side_by_side(name: str, names: list[str], body: pa.Table) -> None:
    """Refuse the first column's ids in other rows of a column that follows a gap or has another depth."""
    sizes = [len(body) - column.null_count for column in body.columns[:_SAMPLE_COLUMNS]]
    first = next((at for at, size in enumerate(sizes) if size), 0)
    for at in range(first + 2, len(sizes) - 1):
        left, right, depth = body[first], body[at], min(sizes[first], sizes[at])
        is_apart, is_named = not (names[at - 1] or sizes[at - 1]), plain(names[at]) in _FIRST_NAMES
        is_uneven = sizes[first] != sizes[at] and not (left[:depth].null_count or right[:depth].null_count)
        if depth < 3 or not (is_apart or (is_named and is_uneven)) or left[:depth].equals(right[:depth]):
            continue
        ids, others = left.drop_null().unique(), right.drop_null().unique()
        is_key, is_worded = len(others) == sizes[at], not NUMBER.fullmatch(others[-1].as_py())
        is_table = is_named or (is_key and named_ends(names)) or (is_worded and (is_key or is_uneven))
        if is_table and 2 * flags(pc.is_in(others, ids)).sum() >= min(len(ids), len(others)):
            raise InputError(
                f"{name} seems to hold a second table beside the first, from column {at + 1}. Give each a "
                "file or a sheet of its own or, if they are one table, pass --header or --node-header."
            )


def _rows_equal_to(cells: pa.Table, texts: Sequence[str]) -> np.ndarray:
    same = np.ones(len(cells), bool)
    for place, text in enumerate(texts):
        candidates = cells[place] if same.all() else cells[place].filter(same)
        same[same.copy()] = flags(pc.equal(pc.utf8_trim_whitespace(candidates).fill_null(""), text))
        if not same.any():
            break
    return same


def _shape(text: str) -> str:
    """`Aa9` for `Node12`."""
    return "".join(kind for kind, _ in groupby(map(_character_class, text)))


def _character_class(character: str) -> str:
    if character.isupper():
        return "A"
    if character.isalpha():
        return "a"
    return "9" if character.isdigit() else character


def occur(words: list[str], cells: pa.Table) -> bool:
    """Whether any of the words is a cell of text in the table."""
    columns = (column for column in cells.columns[:_SAMPLE_COLUMNS] if is_text(column.type))
    return any(flags(pc.is_in(as_text(column), pa.array(words, pa.string()))).any() for column in columns)


def _is_header(rows: list[list[str]], body: pa.Table, beside: Iterable[Table], is_edges: bool) -> bool | None:
    """The evidence, strongest first. None if an edge list's first row could as well be an edge."""
    first, *rest = rows
    if names_columns(first) or (not first[0] and all(first[1:]) and len(first) > 1 + is_edges):
        return True
    below = [
        [cell for cell in column if cell.lower() not in NUMERIC_MARKERS] for column in zip(*rest, strict=True)
    ]
    columns = [
        pair for pair in zip(first, below, strict=False) if pair[1] and pair[0].lower() not in NUMERIC_MARKERS
    ]
    numeric = [
        cell for cell, column in columns if np.mean([bool(NUMBER.fullmatch(text)) for text in column]) > 0.9
    ]
    keys = first[: 1 + is_edges]
    if len(first) > 1 and first == list(map(str, range(len(first)))):
        # pandas' default names, unless they could be an edge among small numbers.
        small = list(map(str, range(10)))
        return bool(rest) and (len(first) > 3 or not occur(small, body.select(range(len(keys)))))
    words = [cell for cell in keys if cell and not NUMBER.fullmatch(cell)]
    if not all(map(NUMBER.fullmatch, numeric)):
        return is_edges or not any(occur(words, other.cells) for other in beside)
    if not words or (is_edges and occur(words, body)) or any(occur(words, other.cells) for other in beside):
        return False
    if _HEADER_WORDS.fullmatch(plain(first[0])):
        return True
    odd = [_shape(cell) not in set(map(_shape, column)) for cell, column in columns if cell not in numeric]
    if numeric:
        years = len(numeric) > 1 and all(re.fullmatch(r"(19|20)\d\d", cell) for cell in numeric)
        return not is_edges and (years or (bool(odd) and all(odd) and len(rest) >= 10))
    if not is_edges or len(first) > 3:
        return not any(cell in column for cell, column in columns)
    if odd and all(odd) and len(rest) >= 2:
        return True
    return None if len(rest) >= 8 and all(word.isalpha() and len(word) > 2 for word in words) else False
