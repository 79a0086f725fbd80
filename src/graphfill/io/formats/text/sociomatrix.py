"""Adjacency and two-mode matrices in a text file or a worksheet, with or without names.

Unless the user says that rows are a matrix, they are one only if the same names run along two sides, if a
square of numbers looks like an adjacency, or if named rows and columns cross in nothing but ticks.
"""

import re
from dataclasses import dataclass, replace
from unicodedata import normalize

import numpy as np
import pyarrow as pa

from graphfill.columns.cells import Cells, as_text, matches
from graphfill.errors import InputError
from graphfill.ingest.names import distinct_names, named_ends, usual_ends
from graphfill.ingest.table import Table
from graphfill.io.formats.records import ENDS
from graphfill.io.formats.request import NamedTables
from graphfill.io.formats.text.grid import NUMBER_CELL, Grid, corner, row_texts
from graphfill.io.formats.text.margins import OTHER_STATISTICS, TOTALS, n_title_rows, row_label

_BLANK_ENTRY = r"(?i)^(na|nan|#?n/a|null|[-\x{2013}\x{2014}.]|)$"
_ZERO_ENTRY = r"(?i)^(-?0*[.,]?0+(e[-+]\d+)?|false|no?)$"
_TICK_ENTRY = r"(?i)^(1([.,]0*)?(e\+0+)?|x|true|y|yes|[✓✔])$"
_NUMBER_ENTRY = r"^[-+]?\d*[.,]?\d+([eE][-+]?\d+)?$"
_ENTRIES = (_BLANK_ENTRY, _ZERO_ENTRY, _TICK_ENTRY, _NUMBER_ENTRY)
# pandas calls a table's margins All, and R calls them Sum.
_MARGIN_LABELS = (*TOTALS, *OTHER_STATISTICS, "all")
# Below this many rows, a square of numbers may as well be an edge list.
_FEWEST_MATRIX_ROWS = 5


@dataclass(frozen=True)
class _Sociomatrix:
    """The `entries` of a matrix, and the names of its rows and columns, which are None if it has none.

    `attributes` are further columns that describe the rows.
    """

    grid: Grid
    entries: pa.Table
    row_names: list[str] | None
    column_names: list[str] | None
    two_mode: bool = False
    attributes: pa.Table | None = None


def read_sociomatrix(grid: Grid, told: bool = False, only_named: bool = False) -> NamedTables | None:
    """The ties and the nodes of a matrix, or None if a grid without blank rows is not one.

    If `told`, it is one. With `only_named`, it must have the same names along two sides.
    """
    rows = corner(grid.cells)
    if min(len(rows), grid.cells.num_columns) < (2 if told else 3):
        return None
    grid = _trimmed(grid.skipping(range(n_title_rows(rows))))
    n_rows, n_columns = grid.cells.shape
    if min(n_rows, n_columns) < (2 if told else 3):
        return None
    matrix = None
    if told or n_rows <= 2 * n_columns + _FEWEST_MATRIX_ROWS:
        matrix = _named_on_two_sides(grid, told)
    if matrix is None and not only_named:
        matrix = _as_told(grid) if told else (_square_of_numbers(grid) or _named_ticks(grid))
    return None if matrix is None else _matrix_tables(matrix)


def table_as_sociomatrix(table: Table, told: bool) -> NamedTables | None:
    """The same for a typed table, as pandas saves a matrix in Parquet or JSON."""
    n_rows, n_columns = table.cells.shape
    if any(map(pa.types.is_nested, table.cells.schema.types)) or not (told or 0 <= n_columns - n_rows <= 1):
        return None
    columns = [as_text(column.combine_chunks()).cast(pa.string()) for column in table.cells.columns]
    if table.has_header:
        names = ["" if name == table.last_resort_id else name for name in table.names]
        columns = [pa.chunked_array([[name], own]) for name, own in zip(names, columns, strict=True)]
    return read_sociomatrix(Grid(table.name, pa.table(columns, table.names), notation=table.notation), told)


def _trimmed(grid: Grid) -> Grid:
    """A grid without its blank columns, its column of totals and its row of totals."""
    places = [place for place, column in enumerate(grid.cells.columns) if column.null_count < len(column)]
    if len(places) > 1 and row_label(grid.cells[places[-1]][0].as_py() or "") in _MARGIN_LABELS:
        grid = replace(grid, skipped=[*grid.skipped, f"the column {grid.cells[places.pop()][0]}"])
    grid = replace(grid, cells=grid.cells.select(places))
    if row_label(grid.cells[0][-1].as_py() or "") in _MARGIN_LABELS:
        return grid.skipping([len(grid.cells) - 1])
    return grid


def _named_on_two_sides(grid: Grid, told: bool) -> _Sociomatrix | None:
    """Most names in the first row are also in the first column or, as pandas' index, in the last."""
    top = row_texts(grid.cells, 0)
    for side in (0, len(top) - 1):
        left = _column_texts(grid.cells, side)[1:]
        places = [place for place in range(len(top)) if place != side]
        if not NUMBER_CELL.fullmatch(top[side]) and _are_same_nodes([top[place] for place in places], left):
            # A row without a name, or with nothing but words, holds units or a caption.
            rows = corner(grid.cells.select(places)[1:])
            captions = [n for n, row in enumerate(rows[:2]) if not left[n] or _is_caption(left[n], row, top)]
            return _with_attributes_apart(grid.skipping(1 + number for number in captions), side, told)
    return None


def _are_same_nodes(top: list[str], left: list[str]) -> bool:
    """A cross-tabulation lacks, on each side, the nodes that only receive or only send."""
    top_keys = {_name_key(name) for name in top if name}
    left_keys = {_name_key(name) for name in left if name}
    if len(top_keys) < len(top) or len(left_keys) < sum(map(bool, left)):
        return False
    # Small numbers meet by chance, so they count only if all do.
    shared_words = [key for key in top_keys & left_keys if not NUMBER_CELL.fullmatch(key)]
    return top_keys == left_keys or len(shared_words) >= max(2, min(len(top), len(left)) / 2)


def _is_caption(name: str, row: list[str], top: list[str]) -> bool:
    return _name_key(name) not in map(_name_key, top) and (not any(row) or not _share(row, *_ENTRIES))


def _with_attributes_apart(grid: Grid, side: int, told: bool) -> _Sociomatrix | None:
    """Beside a whole square, a column without a row is an attribute unless it is as sparse as ties are."""
    body = grid.cells[1:]
    top = row_texts(grid.cells, 0)
    left = _column_texts(body, side)
    left_keys = set(map(_name_key, left))
    places = [place for place in range(len(top)) if place != side]
    further = [place for place in places if _name_key(top[place]) not in left_keys]
    is_whole_square = len(places) - len(further) == len(left)
    described = [
        place for place in further if is_whole_square and _share_of_ties(_column_texts(body, place)) >= 0.4
    ]
    places = [place for place in places if place not in described]
    entries = body.select(places)
    if not told and (not all(left) or not _are_entries(corner(entries))):
        return None
    top_keys = {_name_key(top[place]) for place in places}
    for number, name in enumerate(left):
        if not told and _name_key(name) not in top_keys and _share_of_ties(row_texts(entries, number)) == 1:
            raise InputError(
                f"{grid.name} is an adjacency matrix, but its row {name!r} has no column and no zero. "
                "Delete that row or, if it is a node, pass --layout matrix."
            )
    spellings = {_name_key(name): name for name in left}
    return _Sociomatrix(
        grid=grid,
        entries=entries,
        row_names=left,
        column_names=[spellings.get(_name_key(top[place]), top[place]) for place in places],
        attributes=body.select(described).rename_columns([top[place] for place in described])
        if described
        else None,
    )


def _square_of_numbers(grid: Grid) -> _Sociomatrix | None:
    """A square that looks like an adjacency, with names on one side, on none, or shortened along the top."""
    n_rows, n_columns = grid.cells.shape
    rows = corner(grid.cells)
    if abs(n_rows - n_columns) > 1 or usual_ends(rows[0]) or (n_columns == 3 and named_ends(rows[0])):
        return None
    if n_rows == n_columns and not _share(rows[0][1:], *_ENTRIES):
        body = [row[1:] for row in rows[1:]]
        is_numbered = all(_name_key(name) == str(place) for place, name in enumerate(rows[0][1:], 1))
        if n_rows <= _FEWEST_MATRIX_ROWS or not (_is_hollow(body) and (is_numbered or _is_symmetric(body))):
            return None
        matrix = replace(_cut_out(grid, has_top=True, has_left=True), column_names=None)
    else:
        matrix = _cut_out(grid, has_top=n_rows > n_columns, has_left=n_rows < n_columns)
    names = matrix.row_names or matrix.column_names or []
    return matrix if len(set(names)) == len(names) and _is_adjacency(corner(matrix.entries)) else None


def _named_ticks(grid: Grid) -> _Sociomatrix | None:
    """Two modes: an empty corner, names along both sides, and ticks with either zeros or blanks between."""
    (corner_cell, *top), *rows = corner(grid.cells)
    entries = [cell for row in rows for cell in row[1:]]
    has_names = all(top) and all(row[0] and not NUMBER_CELL.fullmatch(row[0]) for row in rows)
    if corner_cell or not has_names or _share(entries, r"(?i)^(y|yes|no?)$"):
        return None
    if _share(entries, _ZERO_ENTRY, _TICK_ENTRY) < 1 and _share(entries, _BLANK_ENTRY, _TICK_ENTRY) < 1:
        return None
    matrix = replace(_cut_out(grid, has_top=True, has_left=True), two_mode=True)
    # The rest must be as the corner is: gaps beside zeros are those of a table of attributes.
    cells = _distinct_entries(matrix.entries)
    texts = [*cells.texts.to_pylist(), *([] if cells.present.all() else [""])]
    is_ticks = _share(texts, _ZERO_ENTRY, _TICK_ENTRY) == 1 or _share(texts, _BLANK_ENTRY, _TICK_ENTRY) == 1
    return matrix if is_ticks and len(set(matrix.row_names or ())) == len(matrix.entries) else None


def _as_told(grid: Grid) -> _Sociomatrix:
    """A side has names if the corner is empty, or if it holds words. Only a square can have one mode."""
    rows = corner(grid.cells)
    has_corner = not rows[0][0] and all(rows[0][1:])
    has_top = has_corner or not _are_entries([rows[0][1:]])
    has_left = has_corner or not _are_entries([row[:1] for row in rows[1:]])
    has_left = has_left or (has_top and len(rows[0]) != len(grid.cells) - 1 and _is_key_column(rows))
    matrix = _cut_out(grid, has_top, has_left)
    return replace(
        matrix, two_mode=(has_top and has_left) or len(matrix.entries) != matrix.entries.num_columns
    )


def _is_key_column(rows: list[list[str]]) -> bool:
    return len({row[0] for row in rows}) == len(rows)


def _cut_out(grid: Grid, has_top: bool, has_left: bool) -> _Sociomatrix:
    first_row = 1 if has_top else 0
    first_column = 1 if has_left else 0
    return _Sociomatrix(
        grid=grid,
        entries=grid.cells[first_row:].select(range(first_column, grid.cells.num_columns)),
        row_names=_column_texts(grid.cells, 0)[first_row:] if has_left else None,
        column_names=row_texts(grid.cells, 0)[first_column:] if has_top else None,
    )


def _matrix_tables(matrix: _Sociomatrix) -> NamedTables:
    grid = matrix.grid
    n_rows, n_columns = matrix.entries.shape
    row_ids = matrix.row_names or (None if matrix.two_mode else matrix.column_names) or range(1, n_rows + 1)
    column_ids = matrix.column_names or (range(1, n_columns + 1) if matrix.two_mode else row_ids)
    kind = "a two-mode" if matrix.two_mode else "an adjacency"
    edges = _ties(matrix, pa.array(row_ids), pa.array(column_ids)).with_notes(
        *grid.notes(),
        f"{grid.name} is read as {kind} matrix of {n_rows:,} by {n_columns:,}. "
        "For an edge list pass --source and --target, and for a table of nodes --no-edges.",
    )
    nodes = Table(grid.name, pa.table({"id": row_ids}), role="nodes", id_column="id", notation=grid.notation)
    if matrix.two_mode:
        return {
            "edges": replace(edges, id_groups=("row", "column")),
            "row": replace(nodes, node_type="row"),
            "column": replace(nodes, cells=pa.table({"id": column_ids}), node_type="column"),
        }
    if matrix.attributes is None:
        cells = pa.table({"id": list(dict.fromkeys([*row_ids, *column_ids]))})
    else:
        names = distinct_names(["id", *matrix.attributes.column_names])
        cells = pa.table([nodes.cells["id"], *matrix.attributes.columns], names)
    return {"edges": edges, "nodes": replace(nodes, cells=cells)}


def _ties(matrix: _Sociomatrix, row_ids: pa.Array, column_ids: pa.Array) -> Table:
    """An edge for each entry that is neither blank nor zero. A symmetric matrix gives each once."""
    cells = _distinct_entries(matrix.entries)
    _refuse_words(matrix, cells)
    is_tie = ~(matches(cells.texts, _BLANK_ENTRY) | matches(cells.texts, _ZERO_ENTRY))
    codes = np.where(cells.spread(is_tie, False), cells.codes, -1).reshape(len(column_ids), len(row_ids)).T
    is_symmetric = False
    if not matrix.two_mode and row_ids.sort().equals(column_ids.sort()):
        places = {name: place for place, name in enumerate(column_ids.to_pylist())}
        codes = codes[:, [places[name] for name in row_ids.to_pylist()]]
        column_ids = row_ids
        is_symmetric = np.array_equal(codes, codes.T)
    sources, targets = np.nonzero(np.triu(codes >= 0) if is_symmetric else codes >= 0)
    columns = {"source": row_ids.take(sources), "target": column_ids.take(targets)}
    if not matches(cells.texts.filter(is_tie), _TICK_ENTRY).all():
        columns["weight"] = cells.texts.take(codes[sources, targets])
    return Table(
        name=matrix.grid.name,
        cells=pa.table(columns),
        role="edges",
        ends=ENDS,
        directed=not matrix.two_mode and not is_symmetric,
        notation=matrix.grid.notation,
    )


def _distinct_entries(entries: pa.Table) -> Cells:
    """All entries, one column after another."""
    return Cells.of(pa.chunked_array([chunk for column in entries.columns for chunk in column.chunks]))


def _refuse_words(matrix: _Sociomatrix, cells: Cells) -> None:
    is_word = ~matches(cells.texts, _any_of(*_ENTRIES))
    if is_word.any():
        column, row = divmod(int(cells.spread(is_word, False).argmax()), len(matrix.entries))
        raise InputError(
            f"{matrix.grid.name} is a matrix, but {matrix.entries[column][row].as_py()!r} in its row "
            f"{row + 1} and column {column + 1} is not a number. Correct it or, for a table of nodes, pass "
            "--no-edges."
        )


def _is_adjacency(rows: list[list[str]]) -> bool:
    """Whether the corner of a square is empty on its diagonal, all 0 and 1, symmetric or sparse."""
    cells = [cell for row in rows for cell in row]
    if not _are_entries(rows):
        return False
    if _is_hollow(rows) or _share(cells, _ZERO_ENTRY, _TICK_ENTRY) == 1:
        return True
    return len(rows) >= _FEWEST_MATRIX_ROWS and (_is_symmetric(rows) or _share(cells, _ZERO_ENTRY) >= 0.25)


def _is_symmetric(rows: list[list[str]]) -> bool:
    size = min(len(rows), len(rows[0]))
    return all(rows[one][other] == rows[other][one] for one in range(size) for other in range(one))


def _is_hollow(rows: list[list[str]]) -> bool:
    diagonal = [row[place] for place, row in enumerate(rows[: len(rows[0])])]
    return _share(diagonal, _BLANK_ENTRY, _ZERO_ENTRY) == 1


def _are_entries(rows: list[list[str]]) -> bool:
    """Whether the cells are a matrix's, but for a slip or two."""
    return _share([cell for row in rows for cell in row], *_ENTRIES) >= 0.95


def _share_of_ties(cells: list[str]) -> float:
    return 1 - _share(cells, _BLANK_ENTRY, _ZERO_ENTRY)


def _share(cells: list[str], *patterns: str) -> float:
    """The share of the cells that match one of the patterns."""
    return float(matches(pa.array(cells, pa.string()), _any_of(*patterns)).mean()) if cells else 1.0


def _any_of(*patterns: str) -> str:
    return "|".join(f"({pattern})" for pattern in patterns)


def _column_texts(cells: pa.Table, place: int) -> list[str]:
    return [(cell or "").strip() for cell in cells[place].to_pylist()]


def _name_key(name: str) -> str:
    """R spells a column `Ann Lee` as `Ann.Lee`, and `7` as `X7` or `V7`."""
    return re.sub(r"^[XV](?=\d)", "", re.sub(r"\W", ".", normalize("NFC", name))).lower()
