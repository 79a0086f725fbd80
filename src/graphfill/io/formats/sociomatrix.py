"""Adjacency and two-mode matrices in a text file or a worksheet, with or without names."""

import re
from dataclasses import replace
from itertools import product
from unicodedata import normalize

import numpy as np
import pyarrow as pa

from graphfill.columns.cells import Cells, as_text, is_text, matches
from graphfill.errors import InputError
from graphfill.ingest.names import IDS, TOTALS, named_ends, plain
from graphfill.ingest.nouns import is_key
from graphfill.ingest.table import Table
from graphfill.io.formats.headers import NUMBER, Grid, first_rows, title_rows, without_blank_rows
from graphfill.io.formats.request import Tables
from graphfill.utils.wording import counted

_BLANK = r"(?i)^(na|nan|#?n/a|null|[-\x{2013}\x{2014}.]|)$"
_ZERO = r"(?i)^(-?0*[.,]?0+(e[-+]\d+)?|false|no?)$"
_ONE = r"(?i)^(1([.,]0*)?(e\+0+)?|x|true|y|yes|[✓✔])$"
_NUMBER = r"^[-+]?\d*[.,]?\d+([eE][-+]?\d+)?$"
_ENTRIES = (_BLANK, _ZERO, _ONE, _NUMBER)
# Below this many rows, a square of numbers may as well be an edge list.
_FEWEST_ROWS = 5
# The most rows around a matrix that are not its own.
_MARGIN = 10


def without_extra_rows(grid: Grid) -> Grid:
    """A grid that has the same names along a row and a column, with only that row and the nodes' rows.

    The others hold titles, units, notes or figures about the nodes. Any other grid comes back as it is.
    """
    most_rows = grid.cells.num_columns + _MARGIN
    if grid.cells.num_columns < 4 or len(grid.cells) - grid.cells[0].null_count > most_rows:
        return grid
    rows = first_rows(cells := without_blank_rows(grid.cells))
    found = []
    for top, side in product(range(min(len(rows), _MARGIN)), range(3)):
        names = list(filter(None, rows[top][side + 1 :]))
        left = [row[side] for row in rows[top + 1 :]]
        shared = [name for name in left if name in names]
        if len(shared) == len(set(shared)) >= max(_FEWEST_ROWS, len(left) / 2):
            # Small numbers meet by chance, but not in the same order.
            is_numbered = all(map(NUMBER.fullmatch, shared))
            if not is_numbered or names[: len(shared)] == shared:
                found.append((is_numbered, top, side))
    if not found or len(cells) > most_rows:
        return grid
    _, top, side = min(found)
    header, left = _top(cells[top:]), _left(cells.select([side]))
    places = [at for at in range(side + 1, len(header)) if header[at] and header[at] in left]
    texts = [[(x or "").strip() for x in cells[at].to_pylist()] for at in places[:60]]
    square, others = [], {}
    for at in range(top + 1, len(cells)):
        row = [column[at] for column in texts]
        if left[at] and left[at] in header[side + 1 :]:
            square += row
        else:
            others[at] = row
    if not _are_entries(square):
        return grid
    ties = set(square) if _share(square, _BLANK, _ZERO) > 0.5 else None

    def is_extra(at: int, row: list[str]) -> bool:
        """A node that only sends has a name, and ties like those of the others."""
        is_unlike = ties is not None and not _share(row, _BLANK, _ZERO) and not ties.issuperset(row)
        is_bare = not any(_top(cells[at:])[side + 1 :])
        return not left[at] or is_bare or _share(row, *_ENTRIES) < 0.5 or is_unlike

    if not (extra := {*range(top), *(at for at, row in others.items() if is_extra(at, row))}):
        return grid
    note = f"{grid.name}: {counted(len(extra), 'row')} of titles, units or notes around the matrix skipped."
    kept = cells.take([at for at in range(len(cells)) if at not in extra])
    return grid._replace(cells=kept, notes=[*grid.notes, note])


def read_sociomatrix(grid: Grid, only_named: bool = False) -> Tables | None:
    """The ties and the nodes of a matrix, or None if the grid is not one.

    With `only_named`, it must have the same names along both sides.
    """
    cells = grid.cells
    if cells.num_columns < 3 or not _are_entries([x for row in first_rows(cells[20:]) for x in row[2:]]):
        return None
    if len(cells := without_blank_rows(cells)) < 3:
        return None
    cells = cells[title_rows(first_rows(cells)) :]
    cells = cells.select([at for at, column in enumerate(cells.columns) if column.null_count < len(cells)])
    if len(cells) < 3 or cells.num_columns < 3:
        return None
    notes = list(grid.notes)
    units = first_rows(cells[1:2])[0][1:]
    if len(cells) > 3 and all(units) and not _share(units, *_ENTRIES):
        cells = pa.concat_tables([cells[:1], cells[2:]])
        notes.append(f"{grid.name}: a row of words below the header is skipped.")
    if len(cells) == cells.num_columns and _left(cells.select([len(cells) - 1]))[1:] == _top(cells)[:-1]:
        # The rows' names come last.
        cells = cells.select([len(cells) - 1, *range(len(cells) - 1)])
    cells = _without_totals(cells)
    if (layout := _layout(first_rows(cells), cells)) is None:
        return None
    if only_named and not all(layout):
        return None
    has_top, has_left, is_square = layout
    columns = cells[has_top:].columns[has_left:]
    entries = Cells.of(pa.chunked_array([chunk for column in columns for chunk in column.chunks]))
    is_odd = ~np.any([matches(entries.texts, pattern) for pattern in _ENTRIES], axis=0)
    if is_odd.any():
        if not is_square or entries.counts[is_odd].sum() >= len(columns) / 2:
            return None
        column, row = divmod(int(entries.spread(is_odd, False).argmax()), len(columns))
        raise InputError(
            f"{grid.name} is an adjacency matrix, but {columns[column][row].as_py()!r} in its row {row + 1} "
            f"and column {column + 1} is not a number. Correct it or, for a table of nodes, pass --no-edges."
        )
    is_blank, is_zero = matches(entries.texts, _BLANK), matches(entries.texts, _ZERO)
    has_gaps = is_zero.any() and (is_blank.any() or not entries.present.all())
    if not is_square and (has_gaps or matches(entries.texts, r"(?i)^(y|yes|no?)$").any()):
        # Gaps beside zeros, and yes or no, are those of a table of attributes.
        return None
    is_tie = ~(is_blank | is_zero)
    codes = np.where(entries.spread(is_tie, False), entries.codes, -1).reshape(len(columns), -1).T
    top = _top(cells)[has_left:] if has_top else []
    left = _left(cells)[has_top:] if has_left else []
    further = np.isin(top, left, invert=True).tolist() if set() < set(left) < set(top) else []
    if further and ((codes[:, further] >= 0).mean(axis=0) >= 0.4).all():
        # Well-filled columns beside the square are attributes, for `split_sociomatrix`.
        return None
    if is_square:
        if top and left and set(map(_key, top)) == set(map(_key, left)):
            place = {_key(label): at for at, label in enumerate(top)}
            codes = codes[:, [place[_key(label)] for label in left]]
        top = left = left or top
    row_ids, column_ids = (
        pa.array(labels or np.arange(1, size + 1))
        for labels, size in zip((left, top), codes.shape, strict=True)
    )
    symmetric = is_square and np.array_equal(codes, codes.T)
    sources, targets = np.nonzero(np.triu(codes >= 0) if symmetric else codes >= 0)
    ties = {"source": row_ids.take(sources), "target": column_ids.take(targets)}
    if not matches(entries.texts.filter(is_tie), _ONE).all():
        ties["weight"] = entries.texts.take(codes[sources, targets])
    edges = Table(grid.name, pa.table(ties), role="edges", ends=("source", "target"), notation=grid.notation)
    if not is_square and _share_names(top, left):
        is_square, row_ids = True, pa.array(list(dict.fromkeys(left + top)))
    edges.directed = is_square and not symmetric
    edges.notes += notes
    edges.notes.append(
        f"{grid.name} is read as {'an adjacency' if is_square else 'a two-mode'} matrix of {len(codes):,} by "
        f"{len(columns):,}. For an edge list pass --source and --target, and for a table of nodes --no-edges."
    )
    if is_square:
        return {"edges": edges, "nodes": _nodes(grid, row_ids, None)}
    edges.id_groups = ("row", "column")
    return {"edges": edges, "row": _nodes(grid, row_ids, "row"), "column": _nodes(grid, column_ids, "column")}


def split_sociomatrix(table: Table) -> Tables | None:
    """The ties and the nodes of a table that has a column named for each of its rows, and maybe attributes.

    The rows' names are in one of the first columns or, as pandas stores its index, in the last.
    """
    n_rows, n_columns = table.cells.shape
    if not table.has_header or not 3 <= n_rows <= n_columns:
        return None

    def matrix(names: list[str]) -> Tables | None:
        texts = [as_text(table.cells[x].combine_chunks()).cast(pa.string()) for x in names]
        columns = [pa.chunked_array([[name], text]) for name, text in zip(names, texts, strict=True)]
        return read_sociomatrix(
            Grid(table.name, pa.table(columns, names), (), table.notation, (), table.notes)
        )

    if n_rows == n_columns:
        has_words = any(is_text(table.cells[x].type) and x not in table.stored_types for x in table.names)
        return None if has_words else matrix(table.names)
    for key in (*table.names[:3], table.names[-1]):
        ids = as_text(table.cells[key].combine_chunks()).to_pylist()
        if len(set(ids) & set(table.names) - {key}) < n_rows:
            continue
        if n_columns == n_rows + 1:
            return matrix([key, *ids])
        if n_rows >= _FEWEST_ROWS and not all(map(NUMBER.fullmatch, ids)) and (found := matrix([key, *ids])):
            nodes = replace(table, cells=table.cells.drop_columns(ids), role="nodes", id_column=key)
            return found | {"nodes": nodes}
    return None


def _without_totals(cells: pa.Table) -> pa.Table:
    """pandas calls a table's margins All, and R calls them Sum."""
    right, bottom = ((cell.as_py() or "").strip().lower() for cell in (cells[-1][0], cells[0][-1]))
    cells = cells.remove_column(cells.num_columns - 1) if right in (*TOTALS, "all") else cells
    return cells[:-1] if bottom in (*TOTALS, "all") else cells


def _nodes(grid: Grid, ids: pa.Array, node_type: str | None) -> Table:
    return Table(grid.name, pa.table({"id": ids}), role="nodes", id_column="id", node_type=node_type)


def _layout(rows: list[list[str]], cells: pa.Table) -> tuple[bool, bool, bool] | None:
    """Whether the first row and the first column are names, and whether both sides are the same nodes.

    `rows` is the top left corner of `cells`.
    """
    n_rows, n_columns = cells.shape
    if min(len(rows), n_columns) < 3 or not _are_entries([cell for row in rows[1:] for cell in row[1:]]):
        return None
    corner, top, left = rows[0][0], rows[0][1:], [row[0] for row in rows[1:]]
    is_named = all(top) and all(left) and len(set(top)) == len(top) and len(set(left)) == len(left)
    if n_rows == n_columns and is_named and not NUMBER.fullmatch(corner):
        keys = [set(map(_key, labels[1:])) for labels in (_top(cells), _left(cells))]
        body = [row[1:] for row in rows[1:]]
        if keys[0] == keys[1] and (n_rows > _FEWEST_ROWS or _is_adjacency(body)):
            return True, True, True
        # The names along the top may be shortened.
        if n_rows > _FEWEST_ROWS and _has_empty_diagonal(body) and _is_symmetric(body):
            return True, True, True
    if named_ends(rows[0]):
        return None
    if abs(n_rows - n_columns) <= 1:
        has_top, has_left = n_rows > n_columns, n_rows < n_columns
        names = rows[0] if has_top else [corner, *left] if has_left else []
        if len(set(names)) == len(names) and _is_adjacency([row[has_left:] for row in rows[has_top:]]):
            return has_top, has_left, True
    if _share([cell for row in rows for cell in row], _ZERO, _ONE) == 1:
        return False, False, False
    if not is_named or NUMBER.fullmatch(corner) or plain(corner) in IDS or is_key(corner):
        return None
    names = _left(cells)
    if len(set(names)) == n_rows and (_is_incidence(rows) or _share_names(_top(cells), names)):
        # R calls the columns V1, V2 and so on if only the rows have names.
        numbered = [_key(label) for label in top] == [str(at) for at in range(1, len(top) + 1)]
        is_square = n_rows == n_columns and numbered and _has_empty_diagonal([row[1:] for row in rows[1:]])
        return True, True, is_square
    return None


def _is_adjacency(rows: list[list[str]]) -> bool:
    cells, size = [cell for row in rows for cell in row], min(len(rows), len(rows[0]))
    if not _are_entries(cells):
        return False
    return (
        _has_empty_diagonal(rows)
        or _share(cells, _ZERO, _ONE) == 1
        or (size >= _FEWEST_ROWS and (_is_symmetric(rows) or _share(cells, _ZERO) >= 0.25))
    )


def _is_symmetric(rows: list[list[str]]) -> bool:
    size = min(len(rows), len(rows[0]))
    return all(rows[one][other] == rows[other][one] for one in range(size) for other in range(one))


def _share_names(top: list[str], left: list[str]) -> bool:
    """A cross-tabulation of an edge list lacks, on each side, the nodes that only receive or only send."""
    shared = [label for label in set(top) & set(left) if not NUMBER.fullmatch(label)]
    return len(shared) >= max(2, min(len(top), len(left)) / 2)


def _is_incidence(rows: list[list[str]]) -> bool:
    """Whether named rows and columns hold ticks, counts or ratings, rather than a node's attributes."""
    cells = [cell for row in rows[1:] for cell in row[1:]]
    if _share(cells, _ZERO, _ONE) == 1 or _share(cells, _BLANK, _ONE) == 1:
        return True
    zeros, blanks = _share(cells, _ZERO), _share(cells, _BLANK)
    if len(rows[0]) < 4 or (len(rows[0]) < 6 and NUMBER.fullmatch(rows[1][0])):
        return False
    if not blanks:
        return zeros >= 0.4 and _share(cells, r"^\d\d?([.,]0)?$") == 1
    return (
        not zeros and not rows[0][0] and blanks >= 0.4 and _share(cells, _BLANK, r"^(\d|10)([.,]\d)?$") == 1
    )


def _has_empty_diagonal(rows: list[list[str]]) -> bool:
    return _share([row[at] for at, row in enumerate(rows[: len(rows[0])])], _BLANK, _ZERO) == 1


def _are_entries(cells: list[str]) -> bool:
    """Whether the cells are a matrix's, but for a slip or two."""
    return _share(cells, *_ENTRIES) >= 0.95


def _share(cells: list[str], *patterns: str) -> float:
    """The share of the cells that match one of the patterns."""
    texts = pa.array(cells, pa.string())
    return float(np.any([matches(texts, pattern) for pattern in patterns], axis=0).mean()) if cells else 1.0


def _top(cells: pa.Table) -> list[str]:
    return [(column[0].as_py() or "").strip() for column in cells.columns]


def _left(cells: pa.Table) -> list[str]:
    return [(cell or "").strip() for cell in cells[0].to_pylist()]


def _key(label: str) -> str:
    """R spells a column `Ann Lee` as `Ann.Lee`, and `7` as `X7` or `V7`."""
    return re.sub(r"^[XV](?=\d)", "", re.sub(r"\W", ".", normalize("NFC", label))).lower()
