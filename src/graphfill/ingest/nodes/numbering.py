"""Leave one row per node, and give each id in the edges its row."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from graphfill.columns.cells import Cells, flags, is_text, matches, with_column
from graphfill.errors import InputError
from graphfill.ingest.edges.roles import is_unique, row_numbers
from graphfill.ingest.ids import (
    SPREADSHEET_NOTATION,
    blank_ids,
    id_texts,
    id_values,
    loosely,
    markers_among_numbers,
    match_ids,
    refuse_rounded,
)
from graphfill.ingest.names import TOTALS, row_label
from graphfill.ingest.nodes.id_column import id_column
from graphfill.ingest.options import listed
from graphfill.ingest.table import Table
from graphfill.utils.wording import some

BLANK, FILTERED = -1, -2


class Numbering(NamedTuple):
    """The row of each id in the edges, or `BLANK` or `FILTERED`; and how the distinct ones were matched."""

    rows: np.ndarray
    found: np.ndarray
    respelt: dict[str, int]


def settle_id(nodes: Table, ends: pa.Array, options: Mapping[str, Any], hints: Sequence[str] = ()) -> None:
    """Set the id column of a table that the distinct `ends` name, and drop its rows of totals."""
    if not len(nodes.cells) and nodes.id_column is None:
        raise InputError(f"{nodes.name} has no rows.")
    try:
        nodes.id_column = id_column(nodes, ends, options, hints)
    except InputError:
        # A bare matrix of features, as OGB's, has a row per numbered node.
        numbers = row_ids(ends, len(nodes.cells))
        if nodes.has_header or options.get("id") is not None or numbers is None:
            raise
        first = first_id(numbers, len(nodes.cells), nodes.name, options)
        nodes.id_column = nodes.prepend("id", id_texts(pa.array(first + np.arange(len(nodes.cells)))))
        nodes.notes.append(f"{nodes.name} has no ids, so its first row is taken as node {first}.")
    nodes.bookkeeping = dict.fromkeys(row_numbers(nodes), "row numbers") | nodes.bookkeeping
    totals = np.zeros(len(nodes.cells), bool)
    for back, cell in enumerate(reversed(nodes.cells[nodes.id_column][-10:].to_pylist()), 1):
        name = "" if cell is None else str(cell).strip()
        totals[-back] = row_label(name) in TOTALS and pc.index(ends, name).as_py() < 0
        if name and not totals[-back]:
            break
    nodes.drop(totals, "a row of totals")


def row_ids(ids: pa.Array, n_rows: int) -> np.ndarray | None:
    """The distinct `ids` as numbers, in any spelling, or None unless they can be those of `n_rows` rows."""
    pattern = r"^(0|[1-9]\d{0,17})$"
    texts = ids if matches(ids, pattern).all() else loosely(ids)
    if not len(ids) or not matches(texts, pattern).all() or not (texts is ids or is_unique(texts)):
        return None
    numbers = np.asarray(texts.cast(pa.int64()))
    return numbers if numbers.max() < n_rows + (numbers.min() > 0) else None


def first_id(numbers: np.ndarray | None, n_rows: int, place: str, options: Mapping[str, Any]) -> int:
    """0 or 1: the node that the first of `n_rows` rows without ids belongs to. `row_ids` gives `numbers`."""
    numbers = np.array([-1]) if numbers is None else numbers
    firsts = [first for first in (0, 1) if first <= numbers.min() and numbers.max() < first + n_rows]
    firsts = [first for first in firsts if listed(options.get("first_id")) in ([], [str(first)])]
    if not firsts:
        first = int(options.get("first_id") or 0)
        raise InputError(
            f"{place} has {n_rows} rows and no ids, so the nodes must be numbered "
            f"from {first} to {first + n_rows - 1}."
        )
    if len(firsts) > 1:
        raise InputError(
            f"{place} has {n_rows} rows and no ids, and the edges name the nodes {numbers.min()} to "
            f"{numbers.max()}, so its first row may be node 0 or node 1. Pass --first-id 0 or --first-id 1."
        )
    return firsts[0]


def one_row_per_node(nodes: Table, options: Mapping[str, Any]) -> pa.Array:
    """Drop the rows with no id, merge repeated rows, and return each remaining row's id."""
    column = str(nodes.id_column)
    values = id_values(nodes.cells[column], f"Column {column!r} of {nodes.name}").combine_chunks()
    texts = id_texts(values)
    blank = blank_ids(texts, listed(options.get("missing")))
    if (marked := markers_among_numbers(texts)).sum() > 1:
        blank = blank | marked
    nodes.drop(blank, "no id")
    values, ids = values.filter(~blank), Cells.of(texts.filter(~blank))
    if len(ids.values) == len(values):
        return values
    first_rows = np.unique(ids.codes, return_index=True)[1]
    repeats = np.setdiff1d(np.arange(len(values)), first_rows)
    _refuse_disagreement(nodes, column, repeats, first_rows[ids.codes[repeats]])
    nodes.merged["repeats of an earlier row"] = len(repeats)
    nodes.cells = nodes.cells.take(first_rows)
    return values.take(first_rows)


def _refuse_disagreement(nodes: Table, column: str, repeats: np.ndarray, firsts: np.ndarray) -> None:
    later, earlier = nodes.cells.take(repeats), nodes.cells.take(firsts)
    for name in nodes.names:
        one, other = (id_texts(part[name]).fill_null("") for part in (earlier, later))
        differs = flags(pc.not_equal(one, other))
        if differs.any():
            at = int(differs.argmax())
            shown = [column, name, *[other for other in nodes.names if other not in (column, name)][:4]]
            rows = "".join(
                f"\n  data row {number[at] + 1}: "
                + ", ".join(f"{key}={part[key][at].as_py()!r:.60}" for key in shown)
                for number, part in ((firsts, earlier), (repeats, later))
            )
            raise InputError(
                f"{nodes.name} has rows with the same id that disagree in column {name!r}:{rows}\n"
                f"Keep one row per node or, if {column!r} is not the id, pass --id."
            )


def number_nodes(nodes: Table, ends: pa.Array, edges: Table, options: Mapping[str, Any]) -> Numbering:
    """Find each of the distinct `ends` in `nodes`. One that it lacks gets a row, in the order given."""
    names = id_texts(ends)
    blank = blank_ids(names, listed(options.get("missing")))
    names, ids = names.filter(~blank), one_row_per_node(nodes, options)
    places = f"{edges.name} and {nodes.name}"
    rows, respelt = match_ids(names, id_texts(ids), places) if len(ids) else (np.full(len(names), BLANK), {})
    found = rows >= 0
    if len(rows) and len(ids) and not found.any():
        raise InputError(
            f"The ids in {places} do not match: the edges have {some(names[:3].to_pylist())} "
            f"and column {nodes.id_column!r} has {some(ids[:3].to_pylist())}. "
            "Check the files, or name the columns with --id, --source and --target."
        )
    new = (rows == BLANK) & ~markers_among_numbers(names)
    if types := listed(options.get("node_type")):
        others = nodes.of_other_types(types, "--node-type")
        nodes.drop(others, "another node type")
        ids = ids.filter(~others)
        rows = np.append(np.where(others, FILTERED, np.cumsum(~others) - 1), BLANK)[rows]
    rows[new] = len(ids) + np.arange(new.sum())
    added = ends.filter(~blank).filter(new)
    _note_marker_ids(edges, id_texts(added))
    if len(added) == 1 and _is_off_by_one(names, id_texts(ids)):
        edges.notes.append(
            f"The ids in {places} seem to count from 0 in one and from 1 in the other, "
            "but are matched as they stand. If they are the same nodes, renumber one file."
        )
    ids = joined_ids(ids, added)
    refuse_rounded(ids, nodes.name, SPREADSHEET_NOTATION)
    nodes.cells = _with_blank_rows(nodes.cells, str(nodes.id_column), ids)
    placed = np.full(len(ends), BLANK, np.int32)
    placed[~blank] = rows
    return Numbering(placed, found, respelt)


def _is_off_by_one(ends: pa.Array, ids: pa.Array) -> bool:
    """Whether one side has all of 0 to n - 1, and the other all of 1 to n."""
    sides = [row_ids(texts, len(ids)) for texts in (ends, ids) if len(texts) == len(ids) > 4]
    return {int(numbers.min()) for numbers in sides if numbers is not None} == {0, 1}


def joined_ids(ids: pa.Array, added: pa.Array) -> pa.Array:
    """Integers stay integers if the added ids are integers too."""
    if pa.types.is_integer(ids.type):
        for kind in (ids.type, pa.int64()):
            try:
                numbers = added.cast(kind)
                if id_texts(numbers).equals(id_texts(added)):
                    return pa.concat_arrays([ids.cast(kind), numbers])
            except pa.ArrowInvalid:
                continue
    return pa.concat_arrays([id_texts(ids), id_texts(added)])


def _note_marker_ids(edges: Table, added: pa.Array) -> None:
    markers = pa.array(["NA", "N/A", "NULL", "null", "NaN", "nan", "None"], added.type)
    for name in added.filter(flags(pc.is_in(added, markers)))[:1].to_pylist():
        edges.notes.append(
            f"{name!r} in {edges.name} is read as a node. If it means missing, pass --missing {name}."
        )


def _with_blank_rows(cells: pa.Table, key: str, ids: pa.Array) -> pa.Table:
    """`cells` with a row that holds only the id for each further node."""
    n_rows = len(cells)
    if len(ids) == n_rows:
        return cells
    column = ids
    if is_text(cells[key].type):
        column = pa.concat_arrays([cells[key].combine_chunks().cast(ids.type), ids[n_rows:]])
    rows = np.arange(len(ids))
    longer = cells.take(pa.array(rows, mask=rows >= n_rows))
    return with_column(longer, key, column)
