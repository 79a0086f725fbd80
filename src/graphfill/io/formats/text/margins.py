"""The rows around a table that are not its own: titles, further headings, notes and totals."""

import re
from collections.abc import Sequence

import pyarrow as pa

from graphfill.columns.cells import NUMERIC_MARKERS
from graphfill.ingest.names import named_ends
from graphfill.io.formats.request import OtherTables
from graphfill.io.formats.text.grid import (
    NUMBER_CELL,
    Grid,
    corner,
    names_columns,
    occur,
    occur_in_any,
    other_rows,
)

FOOTNOTE = re.compile(
    r"(?i)(sources?|notes?): |(generated|exported|downloaded) ((on|by|from|at) |\d)|[*©]+ \w"
    r"|(nodes|vertices|edges) ?[:=] ?\d+$"
)
TOTALS = ("total", "totals", "grand total")
# These are also ordinary words, so they mark a row only beside one of totals.
OTHER_STATISTICS = ("sum", "average", "mean")
_MARGIN_ROWS = 20
_QUALTRICS = re.compile(r'.*\n(.*\n)?\{"ImportId"|StartDate\nStart Date')

TextRows = Sequence[Sequence[str]]


def n_title_rows(rows: TextRows) -> int:
    """How many rows, padded to the table's width as spreadsheets do, stand above the header."""
    n_filled = [1 if FOOTNOTE.match(row[0]) else sum(map(bool, row)) for row in rows]
    width = max(n_filled)
    for number, row in enumerate(rows[:_MARGIN_ROWS]):
        if names_columns(row) and (number < 4 or max(n_filled[:number]) < width):
            return number

    def is_title(number: int) -> bool:
        is_short = n_filled[number] < width and n_filled[number] <= max(1, width // 3)
        # Of two columns, the first may just lack a name.
        return is_short and (width > 2 or bool(rows[number][0]))

    top = next(number for number in range(len(rows)) if not is_title(number))
    # A header may lack the name of its first column, but a row of groups has other blanks.
    is_sparse = width > 2 and n_filled[top] < width and not all(rows[top][1:])
    if (
        is_sparse
        and len(rows) > top + 2
        and n_filled[top + 1] == width
        and _names_groups(*rows[top : top + 3])
    ):
        return top + 1
    return top


def _names_groups(row: Sequence[str], header: Sequence[str], values: Sequence[str]) -> bool:
    """A row that names groups of columns stands above a row of words, with numbers below that."""
    if any(map(NUMBER_CELL.fullmatch, [*row, *header])) or not NUMERIC_MARKERS.isdisjoint(
        map(str.lower, header)
    ):
        return False
    return any(map(NUMBER_CELL.fullmatch, values))


def without_notes(grid: Grid, beside: OtherTables) -> Grid:
    """A grid without the notes at its top and its bottom. A row that names a node is never one."""
    cells = grid.cells
    head = corner(cells)
    full_rows = [row for row in head if any(row[1:])][1:]
    ids_have_spaces = not full_rows or any(" " in row[0] for row in full_rows)

    def is_note(number: int) -> bool:
        [row] = corner(cells[number : number + 1])
        text = " ".join(row).strip()
        is_lone = not any(row[1:])
        is_phrase = is_lone and not ids_have_spaces and text.count(" ") > 1
        is_citation = FOOTNOTE.match(text) and (is_lone or text[0] != "*") and not names_columns(row)
        return bool(is_phrase or is_citation) and _names_no_node(row, number, cells, beside)

    notes = set()
    for numbers in (range(len(cells)), range(len(cells))[::-1]):
        for number in numbers[: min(_MARGIN_ROWS, len(cells) - 1)]:
            if not is_note(number):
                break
            notes.add(number)
    return grid.skipping(notes)


def _names_no_node(row: Sequence[str], number: int, cells: pa.Table, beside: OtherTables) -> bool:
    """Whether a row's first cell and its words start no other row, and are in no other table."""
    words = [
        cell for place, cell in enumerate(row) if cell and (place == 0 or not NUMBER_CELL.fullmatch(cell))
    ]
    others = other_rows(cells, number).select(range(min(2, cells.num_columns)))
    return not occur(words, others) and not occur_in_any(words, beside())


def n_further_headings(header: Sequence[str], body: pa.Table) -> int:
    """How many rows below the header are a rule, units, or the questions that Qualtrics puts there."""
    rows = corner(body)
    if not rows:
        return 0
    qualtrics = _QUALTRICS.match("\n".join(row[0] for row in [header, *rows[:2]]))
    if qualtrics:
        return qualtrics[0].count("\n")
    if re.fullmatch(r"[-=:]+", "".join(rows[0])):
        return 1
    could_be_units = len(rows) > 5 and names_columns(header, first_only=True)
    if could_be_units and (_are_units(rows) or named_ends(rows[0][:2])) and not occur(rows[0][:1], body[1:]):
        return 1
    return 0


def _are_units(rows: TextRows) -> bool:
    """Whether the first row has a word above each column of numbers, and does not start with a likely id."""
    first, *rest = rows
    is_numeric = [
        any(own) and all(map(NUMBER_CELL.fullmatch, filter(None, own))) for own in zip(*rest, strict=True)
    ]
    above_numbers = [cell for cell, numeric in zip(first, is_numeric, strict=True) if numeric]
    if not above_numbers or any(
        cell.lower() in NUMERIC_MARKERS or re.search(r"\d", cell) for cell in above_numbers
    ):
        return False
    return (is_numeric[0] and len(above_numbers) > 1) or first[0][:1] in "(["


def row_label(cell: str) -> str:
    """A cell as it is looked up in `TOTALS`: `Total:` is `total`."""
    return cell.strip().lower().rstrip(":")


def rows_of_totals(cells: pa.Table, beside: OtherTables) -> list[int]:
    """The last rows that hold only numbers after a label such as Total, unless that label names a node."""
    found = {}
    for number in range(len(cells))[::-1][:_MARGIN_ROWS]:
        [row] = corner(cells[number : number + 1])
        label, *others = [cell for cell in row if cell] or [""]
        has_numbers = all(NUMBER_CELL.fullmatch(cell) or cell.lower() in NUMERIC_MARKERS for cell in others)
        is_statistic = row_label(label) in (*TOTALS, *OTHER_STATISTICS) and has_numbers
        if is_statistic and _names_no_node([label], number, cells, beside):
            found[number] = row_label(label)
        elif row[0]:
            break
    return list(found) if any(label in TOTALS for label in found.values()) else []
