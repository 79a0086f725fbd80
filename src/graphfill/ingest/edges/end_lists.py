"""Cells that name several ends, as `b|c` or a list does."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from graphfill.columns.cells import Cells, flags, is_list, is_text, matches, with_column
from graphfill.ingest.edges.roles import EdgeRoles
from graphfill.ingest.heads import MOST_CANDIDATES
from graphfill.ingest.ids import id_texts
from graphfill.ingest.table import Table

ListedEnds = Mapping[str, str | None]
"""Each end column whose cells are lists, with the mark between their items, or None if Arrow holds lists."""

_INSPECTED_CELLS = 100_000
_SEPARATORS = "|;,\n "


def find_listed_ends(edges: Table, roles: EdgeRoles, nodes: Sequence[Table]) -> ListedEnds:
    """The end columns that name several nodes in a cell."""
    found: dict[str, str | None] = {}
    for name, other in ((roles.source, roles.target), (roles.target, roles.source)):
        column = edges.cells[name]
        if is_list(column.type):
            found[name] = None
        elif is_text(column.type) and matches(column[:_INSPECTED_CELLS], r"\S\s*[|;,\s]\s*\S").any():
            cells = id_texts(column[:_INSPECTED_CELLS].unique().drop_null())
            known = _ids_elsewhere(column, edges.cells[other], nodes)
            separator = next((mark for mark in _SEPARATORS if _separates_ids(mark, cells, known)), None)
            if separator is not None:
                found[name] = separator
    return found


def _ids_elsewhere(column: pa.ChunkedArray, other_end: pa.ChunkedArray, nodes: Sequence[Table]) -> pa.Array:
    """The values of the other end, and of each column that may be a node table's id."""
    columns = [other_end[: 10 * _INSPECTED_CELLS]]
    for table in nodes:
        columns += [own for own in table.cells.columns[:MOST_CANDIDATES] if not own.equals(column)]
    columns = [own for own in columns if is_text(own.type) or pa.types.is_integer(own.type)]
    return pa.concat_arrays(
        [pa.array([], pa.large_string()), *(id_texts(Cells.of(x).values) for x in columns)]
    )


def _separates_ids(mark: str, cells: pa.Array, known: pa.Array) -> bool:
    """Whether the pieces between the marks are `known` ids, and the whole `cells` are not."""
    has_mark = flags(pc.match_substring(cells, mark)) & ~matches(cells, r"^\d{1,3}(,\d{3})+$")
    if not has_mark.any() or flags(pc.is_in(cells.filter(has_mark), known)).any():
        return False
    if mark == "," and matches(cells.filter(has_mark), r"^(c\(.*\)|\[.*\])$").all():
        return True
    lists = _split(cells, mark)
    items = _bare_items(lists)
    owners = np.asarray(pc.list_parent_indices(lists))
    is_id = flags(pc.is_in(items, pa.concat_arrays([cells.filter(~has_mark), known])))
    share_of_ids = is_id[has_mark[owners]].mean()
    if mark == " ":
        # Names have spaces too, so a few phrases show nothing.
        return bool(share_of_ids > 0.9 and has_mark.mean() >= 0.3 and has_mark.sum() > 1)
    return bool(share_of_ids > 0.6 or (mark in "|;" and _change_places(items, owners)))


def _change_places(items: pa.Array, owners: np.ndarray) -> bool:
    """The parts of a path or of a composite id keep their places in a cell, and a list's items do not."""
    places = np.arange(len(owners)) - np.searchsorted(owners, owners)
    cells = Cells.of(items)
    n_placed_items = len(np.unique(places * len(cells.values) + cells.codes))
    return n_placed_items > 1.2 * len(cells.values)


def _split(cells: pa.Array, mark: str) -> pa.Array:
    """The items in each cell, without the brackets that Python and R print around a list."""
    bare = pc.replace_substring_regex(cells, r"^(?:c?\(([^()]*)\)|(?:character|integer)\(0\))$", r"\1")
    return pc.split_pattern(pc.utf8_trim(bare, " []{}"), mark)


def _bare_items(lists: pa.Array) -> pa.Array:
    items = lists.flatten()
    return pc.utf8_trim(items, " '\"") if is_text(items.type) else items


def with_a_row_per_end(edges: Table, listed_ends: ListedEnds) -> Table:
    """`edges` with a row for each item of each list. A row with no items stays, because it names a node."""
    cells = edges.cells
    for name, mark in listed_ends.items():
        column = cells[name].combine_chunks()
        lists = column if mark is None else _split(column, mark)
        items = _bare_items(lists)
        owners = np.asarray(pc.list_parent_indices(lists))
        empty_rows = np.setdiff1d(np.arange(len(lists)), owners)
        items = pa.concat_arrays([items, pa.nulls(len(empty_rows), items.type)])
        owners = np.append(owners, empty_rows)
        order = np.argsort(owners, kind="stable")
        cells = with_column(cells.take(owners[order]), name, items.take(order))
    return replace(edges, cells=cells)
