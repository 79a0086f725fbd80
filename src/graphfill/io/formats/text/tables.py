"""From a grid to its table: named columns, and only the rows of data."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from graphfill.columns.cells import flags
from graphfill.errors import InputError
from graphfill.ingest.names import IDS, distinct_names, named_ends, plain
from graphfill.ingest.table import Table
from graphfill.io.formats.request import OtherTables
from graphfill.io.formats.text.grid import (
    CORNER_COLUMNS,
    NUMBER_CELL,
    Grid,
    corner,
    occur,
    other_rows,
    row_texts,
    rows_equal_to,
)
from graphfill.io.formats.text.headers import is_header
from graphfill.io.formats.text.margins import n_further_headings, n_title_rows, rows_of_totals
from graphfill.utils.wording import some

_SEARCHED_ROWS = 1_000_000
_FIRST_NAMES = (*IDS, "name", "source", "from", "src")


def grid_table(grid: Grid, header: bool | None, beside: OtherTables, is_edges: bool) -> Table:
    """The table in a grid that has no blank rows. `header` is the user's word on its first row, if any."""
    rows = corner(grid.cells)
    if not rows:
        raise InputError(f"{grid.name} is empty.")
    n_titles = 0 if header is False else n_title_rows(rows)
    has_header = is_header(grid.cells[n_titles:], beside, is_edges) if header is None else header
    if has_header is None:
        raise InputError(
            f"Cannot tell whether the first row of {grid.name}, {some(rows[n_titles])}, is a header. "
            "Pass --header or --no-header."
        )
    if has_header:
        table = _headed_table(grid.skipping(range(n_titles)), check_sides=header is None)
    else:
        table = _headless_table(grid, rows, n_titles)
    table = table.with_dropped("blank", grid.n_blank).without_rows(_comments(table), "comment")
    if header is None:
        _refuse_table_below(table, is_edges)
        table = table.with_notes(*_doubt_about_first_edge(table) if is_edges else ())
    return table


def without_totals(table: Table, beside: OtherTables) -> Table:
    """`table` without a spreadsheet's last rows of sums."""
    is_total = np.zeros(len(table.cells), bool)
    is_total[rows_of_totals(table.cells, beside)] = True
    return table.without_rows(is_total, "a row of totals")


def _headed_table(grid: Grid, check_sides: bool) -> Table:
    names = row_texts(grid.cells, 0)
    grid = replace(grid, cells=grid.cells[1:])
    grid = grid.skipping(range(n_further_headings(names, grid.cells)))
    if check_sides:
        _refuse_table_beside(grid.name, names, grid.cells)
    used = [place for place, column in enumerate(grid.cells.columns) if names[place] or _has_cells(column)]
    table = _named_columns(grid, {place: names[place] for place in used})
    return table.without_rows(
        rows_equal_to(table.cells, [names[place] for place in used]), "the header again"
    )


def _headless_table(grid: Grid, rows: list[list[str]], n_titles: int) -> Table:
    for row in grid.preamble:
        if len(row) > 1 or all(map(NUMBER_CELL.fullmatch, row[0].split())):
            raise InputError(
                f"{grid.name} is ragged: it starts with {some(row)}, "
                f"but its rows have {grid.cells.num_columns} cells."
            )
    # Without a header, a short first row is a node, unless it has words where the others have numbers.
    is_worded = [not NUMBER_CELL.fullmatch(row[0]) for row in rows]
    if rows[0][0].startswith("sep=") or (all(is_worded[:n_titles]) and not any(is_worded[n_titles:])):
        grid = grid.skipping(range(n_titles))
    used = [place for place, column in enumerate(grid.cells.columns) if place or _has_cells(column)]
    return replace(_named_columns(grid, dict.fromkeys(used, "")), has_header=False)


def _has_cells(column: pa.ChunkedArray) -> bool:
    return bool(column.null_count < len(column))


def _named_columns(grid: Grid, names: dict[int, str]) -> Table:
    """The columns at some places of the grid, under these `names` or, for a blank one, a number."""
    labels = dict(zip(names, distinct_names(names.values()), strict=True))
    return Table(
        name=grid.name,
        cells=grid.cells.select(list(labels)).rename_columns(list(labels.values())),
        notation=grid.notation,
        stored_types={
            label: grid.stored_types[place] for place, label in labels.items() if grid.stored_types
        },
        notes=grid.notes(),
    )


def _comments(table: Table) -> np.ndarray:
    """Comments that have the table's width. Under a header, a space follows each of their commas."""
    if table.has_header and len(table.names) == 1:
        return np.zeros(len(table.cells), bool)
    is_comment = flags(pc.starts_with(table.cells[0], "# "))
    if table.has_header and is_comment.any():
        for column in table.cells.columns[1:]:
            is_comment = is_comment & flags(pc.starts_with(column, " "))
    return is_comment


def _refuse_table_below(table: Table, is_edges: bool) -> None:
    cells = table.cells[:_SEARCHED_ROWS]
    if cells.num_columns < 2:
        return
    may_be_header = flags(pc.is_in(pc.ascii_lower(cells[0]), pa.array(["source", "from", "src", "id"])))
    for number in (1 + np.flatnonzero(may_be_header[1:])[:2]).tolist():
        start = row_texts(cells.select([0, 1]), number)
        heads_nodes = is_edges and start[0].lower() == "id" and named_ends(table.names)
        if (named_ends(start) or heads_nodes) and not occur(start, other_rows(cells, number)):
            raise InputError(
                f"{table.name} seems to hold a second table, under {some(start)}. Give each a file or "
                "a sheet of its own or, if that row is data, pass --header or --no-header."
            )


def _refuse_table_beside(name: str, names: list[str], body: pa.Table) -> None:
    """Refuse a column that starts a table, holds the first column's ids, and ends at another row."""
    depths = [len(body) - column.null_count for column in body.columns[:CORNER_COLUMNS]]
    first = next((place for place, depth in enumerate(depths) if depth), 0)
    for place in range(first + 2, len(depths) - 1):
        follows_a_gap = not names[place - 1] and not depths[place - 1]
        if depths[place] == depths[first] or not (follows_a_gap or plain(names[place]) in _FIRST_NAMES):
            continue
        left = body[first][: depths[first]]
        right = body[place][: depths[place]]
        if left.null_count or right.null_count or min(len(left), len(right)) < 3:
            continue
        n_shared = flags(pc.is_in(right.unique(), left.unique())).sum()
        if 2 * n_shared >= min(len(left.unique()), len(right.unique())):
            raise InputError(
                f"{name} seems to hold a second table beside the first, from column {place + 1}. Give each a "
                "file or a sheet of its own or, if they are one table, pass --header or --node-header."
            )


def _doubt_about_first_edge(table: Table) -> list[str]:
    """A note if the first edge may be the header that pandas gives to unnamed columns."""
    if table.has_header or len(table.names) < 2 or not 10 < len(table.cells) < _SEARCHED_ROWS:
        return []
    counts_columns = row_texts(table.cells, 0) == list(map(str, range(len(table.names))))
    if counts_columns and not occur(["0"], table.cells[1:].select([0, 1])):
        return [f"{table.name} starts with an edge from 0 to 1. If that is a header, pass --header."]
    return []
