"""Leave one row per node, and give each id in the edges its row."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from graphfill.columns.cells import flags, is_text, with_column
from graphfill.errors import InputError
from graphfill.ingest.id_hashing import distinct_ids
from graphfill.ingest.ids import (
    SPREADSHEET_NOTATION,
    IdMatch,
    blank_ids,
    id_texts,
    id_values,
    markers_among_numbers,
    match_ids,
    refuse_rounded,
)
from graphfill.ingest.load_summary import IdSummary, TableSummary
from graphfill.ingest.nodes.row_ids import row_ids
from graphfill.ingest.options import listed
from graphfill.ingest.table import Table, added_counts
from graphfill.ingest.type_labels import rows_of_other_types
from graphfill.utils.wording import some

# What an edge's end is in place of a node number: a blank cell, or a node that --node-type left out.
BLANK = -1
FILTERED = -2
NO_ID = "no id"
REPEATED_ROW = "repeats of an earlier row"
_MARKER_IDS = ("NA", "N/A", "NULL", "null", "NaN", "nan", "None")


@dataclass(frozen=True)
class NumberedNodes:
    """A `table` with a row for every node, and the `rows` of the edges' ids, or `BLANK` or `FILTERED`."""

    table: Table
    rows: np.ndarray
    summary: TableSummary
    ids: IdSummary


def node_ids(nodes: Table) -> pa.Array:
    """The id column as integers or as text."""
    column = str(nodes.id_column)
    return id_values(nodes.cells[column], f"Column {column!r} of {nodes.name}").combine_chunks()


def one_row_per_node(nodes: Table, options: Mapping[str, Any]) -> Table:
    """`nodes` without the rows that have no id, and with repeated rows merged."""
    texts = id_texts(node_ids(nodes))
    is_blank = blank_ids(texts, listed(options.get("missing")))
    is_marker = markers_among_numbers(texts)
    if is_marker.sum() > 1:
        is_blank = is_blank | is_marker
    nodes = nodes.without_rows(is_blank, NO_ID)
    ids = distinct_ids(pa.chunked_array([texts.filter(~is_blank)]))
    if len(ids.values) == len(nodes.cells):
        return nodes
    _, first_row_of_code = np.unique(ids.codes, return_index=True)
    first_rows = np.sort(first_row_of_code)
    repeats = np.setdiff1d(np.arange(len(nodes.cells)), first_rows)
    _refuse_disagreement(nodes, repeats, first_row_of_code[ids.codes[repeats]])
    merged = added_counts(nodes.merged, {REPEATED_ROW: len(repeats)})
    return replace(nodes, cells=nodes.cells.take(first_rows), merged=merged)


def _refuse_disagreement(nodes: Table, repeats: np.ndarray, firsts: np.ndarray) -> None:
    for name in nodes.names:
        earlier, later = (id_texts(nodes.cells[name].take(rows)).fill_null("") for rows in (firsts, repeats))
        differs = flags(pc.not_equal(earlier, later))
        if not differs.any():
            continue
        shown = list(dict.fromkeys([str(nodes.id_column), name, *nodes.names]))[:6]
        lines = []
        for row in (int(firsts[differs.argmax()]), int(repeats[differs.argmax()])):
            cells = ", ".join(f"{column}={nodes.cells[column][row].as_py()!r:.60}" for column in shown)
            lines.append(f"  data row {row + 1}: {cells}\n")
        raise InputError(
            f"{nodes.name} has rows with the same id that disagree in column {name!r}:\n{''.join(lines)}"
            f"Keep one row per node or, if {nodes.id_column!r} is not the id, pass --id."
        )


def number_nodes(nodes: Table, ends: pa.Array, edges_name: str, options: Mapping[str, Any]) -> NumberedNodes:
    """Find each of the distinct `ends` in `nodes`. One that it lacks gets a row, in the order given."""
    nodes = one_row_per_node(nodes, options)
    is_blank = blank_ids(id_texts(ends), listed(options.get("missing")))
    ends = ends.filter(~is_blank)
    names = id_texts(ends)
    match = _matched_rows(nodes, names, edges_name)
    is_new = (match.rows == BLANK) & ~markers_among_numbers(names)

    rows = match.rows.copy()
    wanted_types = listed(options.get("node_type"))
    if wanted_types:
        is_other = rows_of_other_types(nodes, wanted_types, "--node-type")
        nodes = nodes.without_rows(is_other, "another node type")
        new_rows = np.where(is_other, FILTERED, np.cumsum(~is_other) - 1)
        rows = np.append(new_rows, BLANK)[rows]
    rows[is_new] = len(nodes.cells) + np.arange(is_new.sum())
    all_rows = np.full(len(is_blank), BLANK, np.int32)
    all_rows[~is_blank] = rows

    added = ends.filter(is_new)
    n_matched = int((match.rows >= 0).sum())
    table = _with_rows_for(nodes, added).with_notes(*_doubts_about_ids(nodes, names, added, edges_name))
    return NumberedNodes(
        table=table,
        rows=all_rows,
        summary=TableSummary.of(nodes, id=nodes.id_column),
        ids=IdSummary(in_edges=n_matched + len(added), matched=n_matched, respelt=match.respelt),
    )


def _matched_rows(nodes: Table, names: pa.Array, edges_name: str) -> IdMatch:
    if not len(nodes.cells):
        return IdMatch(np.full(len(names), BLANK), {})
    ids = node_ids(nodes)
    places = f"{edges_name} and {nodes.name}"
    match = match_ids(names, id_texts(ids), places)
    if len(names) and (match.rows < 0).all():
        raise InputError(
            f"The ids in {places} do not match: the edges have {some(names[:3].to_pylist())} "
            f"and column {nodes.id_column!r} has {some(ids[:3].to_pylist())}. "
            "Check the files, or name the columns with --id, --source and --target."
        )
    return match


def _doubts_about_ids(nodes: Table, names: pa.Array, added: pa.Array, edges_name: str) -> list[str]:
    """Notes on the ids that were `added`, among all the `names` in the edges."""
    notes = []
    if is_text(added.type):
        markers = added.filter(flags(pc.is_in(added, pa.array(_MARKER_IDS, added.type))))
        notes += [
            f"{name!r} in {edges_name} is read as a node. If it means missing, pass --missing {name}."
            for name in markers[:1].to_pylist()
        ]
    if len(added) == 1 and _is_off_by_one(names, id_texts(node_ids(nodes))):
        notes.append(
            f"The ids in {edges_name} and {nodes.name} seem to count from 0 in one and from 1 in the other, "
            "but are matched as they stand. If they are the same nodes, renumber one file."
        )
    return notes


def _is_off_by_one(ends: pa.Array, ids: pa.Array) -> bool:
    """Whether one side has all of 0 to n - 1, and the other all of 1 to n."""
    if len(ends) != len(ids) or len(ids) < 5:
        return False
    sides = [row_ids(texts, len(ids)) for texts in (ends, ids)]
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


def _with_rows_for(nodes: Table, added: pa.Array) -> Table:
    """`nodes` with a row that holds only the id for each further node."""
    ids = joined_ids(node_ids(nodes), added)
    refuse_rounded(ids, nodes.name, SPREADSHEET_NOTATION)
    if not len(added):
        return nodes
    n_rows = len(nodes.cells)
    given = nodes.cells[str(nodes.id_column)]
    if is_text(given.type):
        # The user's own ids keep their padding.
        ids = pa.concat_arrays([given.combine_chunks().cast(ids.type), ids[n_rows:]])
    longer = with_blank_rows(nodes.cells, len(added))
    return replace(nodes, cells=with_column(longer, str(nodes.id_column), ids))


def with_blank_rows(cells: pa.Table, n_rows: int) -> pa.Table:
    """`cells` with `n_rows` more rows, all null."""
    columns = [pa.chunked_array([*column.chunks, pa.nulls(n_rows, column.type)]) for column in cells.columns]
    return pa.table(columns, names=cells.column_names)
