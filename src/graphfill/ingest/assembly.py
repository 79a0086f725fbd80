"""Join an edge list and a node table."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from graphfill.columns.cells import Cells, flags, is_text
from graphfill.columns.decimals import usual_decimal
from graphfill.errors import InputError
from graphfill.ingest.edges import Ends, drop_edge_totals, end_columns, read_ends, read_weights, weight_column
from graphfill.ingest.ids import (
    SPREADSHEET_NOTATION,
    blank_ids,
    id_texts,
    markers_among_numbers,
    match_ids,
    refuse_rounded,
)
from graphfill.ingest.names import IDS, named, some
from graphfill.ingest.node_table import NodeTable, to_series
from graphfill.ingest.nodes import drop_totals, id_column, one_row_per_node
from graphfill.ingest.options import TableOptions, check_options, listed
from graphfill.ingest.sheet import Sheet
from graphfill.ingest.vectors import spread_vectors

BLANK, FILTERED = -1, -2


class Assembly(NamedTuple):
    """The parts of a graph. `load` is the JSON-ready record of how they came from the user's tables."""

    adjacency: sparse.csr_array
    ids: pd.Index
    table: NodeTable
    directed: bool | None
    load: dict[str, Any]


def assemble(edges: Sheet, nodes: Sheet | None, options: TableOptions) -> Assembly:
    """Nodes come in the table's order, then those that only the edges name, as they first appear."""
    check_options(options)
    load: dict[str, Any] = {"edges": _opening(edges)}
    edge_decimal, node_decimal = _shared_decimals(edges, nodes, options)
    ends, weights = _read_edges(edges, options, node_decimal, load["edges"])
    names = id_texts(ends.values)
    blank = blank_ids(names, listed(options.get("missing")))
    places = np.full(len(names), BLANK, np.int32)
    if nodes is None:
        if options.get("node_type") or options.get("id") is not None:
            raise InputError("--id and --node-type describe a node table, but none was given with --nodes.")
        cells, key, ids = pa.table({"id": ends.values[:0]}), "id", ends.values[:0]
    else:
        load["nodes"] = _opening(nodes)
        key, ids, places[~blank] = _read_nodes(nodes, edges.name, names.filter(~blank), options, load)
        spread_vectors(nodes, [*listed(options.get("ignore")), *(options.get("kinds") or ())])
        cells = nodes.cells

    markers = markers_among_numbers(names)
    added = _place_new_nodes(ends, names, places, (places == BLANK) & ~blank & ~markers, len(ids))
    ids = _joined(ids, ends.values.take(added))
    if not len(ids):
        raise InputError(f"The graph is empty: {edges.name} has no edges, and there are no nodes.")
    _note_marker_ids(edges, names.take(added))
    refuse_rounded(ids, edges.name if nodes is None else nodes.name, SPREADSHEET_NOTATION)
    adjacency = _adjacency(edges, ends, places, weights, len(ids))
    table = NodeTable(_with_blank_rows(cells, key, ids), key, edge_decimal=edge_decimal)
    if nodes is not None:
        table = replace(table, drawing=tuple(nodes.drawing), notation=nodes.notation)
    load["notes"] = edges.notes + (nodes.notes if nodes else [])
    index = pd.Index(to_series(ids), name=key)
    return Assembly(adjacency, index, table, edges.directed, load)


def _opening(sheet: Sheet) -> dict[str, Any]:
    rows = len(sheet.cells) + sum(sheet.dropped.values())
    return {"name": sheet.name, "rows": rows, "dropped": sheet.dropped, "merged": sheet.merged}


def _shared_decimals(
    edges: Sheet, nodes: Sheet | None, options: TableOptions
) -> tuple[str | None, str | None]:
    """The decimal mark that each table shows, if both have semicolons and so may speak for each other."""
    if nodes is None or not edges.notation == nodes.notation == "semicolons":
        return None, None
    return (
        usual_decimal(edges.cells.drop_columns(list(end_columns(edges, options)))),
        usual_decimal(nodes.cells.drop_columns(named(nodes.names, IDS))),
    )


def _read_edges(
    edges: Sheet, options: TableOptions, node_decimal: str | None, record: dict[str, Any]
) -> tuple[Ends, np.ndarray | None]:
    """Reduce the sheet to numbers, and release its text."""
    source, target = end_columns(edges, options)
    weight = weight_column(edges, (source, target), options)
    record.update(source=source, target=target, weight=weight)
    drop_edge_totals(edges, source, target)
    if types := listed(options.get("edge_type")):
        edges.drop(edges.of_other_types(types, "--edge-type"), "another edge type")
    else:
        edges.note_mixed_types("--edge-type")
    for name in named(edges.names, ["type"]):
        if {text.lower() for text in Cells.of(edges.cells[name]).texts[:3].to_pylist()} == {"undirected"}:
            edges.directed = False
    weights = None if weight is None else read_weights(edges, weight, options, (source, target), node_decimal)
    ends = read_ends(edges, source, target)
    edges.cells = edges.cells.schema.empty_table()
    pa.default_memory_pool().release_unused()
    return ends, weights


def _read_nodes(
    nodes: Sheet, edges_name: str, names: pa.Array, options: TableOptions, load: dict[str, Any]
) -> tuple[str, pa.Array, np.ndarray]:
    """The id column's name, the ids, and the row of each of the ends' `names`."""
    if not len(nodes.cells) and nodes.id_column is None:
        raise InputError(f"{nodes.name} has no rows.")
    distinct = Cells.of(names)
    key = load["nodes"]["id"] = id_column(nodes, distinct.values, options)
    drop_totals(nodes, key, distinct.values)
    ids = one_row_per_node(nodes, key, options)
    places = f"{edges_name} and {nodes.name}"
    rows, respelt = match_ids(distinct.values, id_texts(ids), places)
    matched = int((rows >= 0).sum())
    if len(rows) and len(ids) and not matched:
        raise InputError(
            f"The ids in {places} do not match: the edges have {some(names[:3].to_pylist())} "
            f"and column {key!r} has {some(ids[:3].to_pylist())}. "
            "Check the files, or name the columns with --id, --source and --target."
        )
    rate = matched / len(rows) if len(rows) else 1.0
    load["ids"] = {"in_edges": len(rows), "matched": matched, "match_rate": rate, "respelt": respelt}
    if types := listed(options.get("node_type")):
        others = nodes.of_other_types(types, "--node-type")
        nodes.drop(others, "another node type")
        ids = ids.filter(~others)
        rows = np.append(np.where(others, FILTERED, np.cumsum(~others) - 1), BLANK)[rows]
    return key, ids, rows[distinct.codes]


def _place_new_nodes(
    ends: Ends, names: pa.Array, places: np.ndarray, new: np.ndarray, start: int
) -> np.ndarray:
    """Number the `new` ends in `places` from `start`, and return the end that stands for each new node."""
    first_seen = np.full(len(names) + 1, np.iinfo(np.int64).max)
    for side, codes in enumerate((ends.sources, ends.targets)):
        for begin in range(0, len(codes) if new.any() else 0, 2**22):
            part = codes[begin : begin + 2**22]
            np.minimum.at(first_seen, part, 2 * np.arange(begin, begin + len(part)) + side)
    order = np.flatnonzero(new)[np.argsort(first_seen[:-1][new])]
    unpadded = Cells.of(names.take(order)).codes
    places[order] = start + unpadded
    return order[np.unique(unpadded, return_index=True)[1]]


def _joined(ids: pa.Array, added: pa.Array) -> pa.Array:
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


def _note_marker_ids(edges: Sheet, added: pa.Array) -> None:
    suspects = added.filter(
        flags(pc.is_in(added, pa.array(["NA", "N/A", "NULL", "null", "NaN", "nan", "None"], added.type)))
    )
    if len(suspects):
        name = suspects[0].as_py()
        edges.notes.append(
            f"{name!r} in {edges.name} is read as a node. If it means missing, pass --missing {name}."
        )


def _adjacency(
    edges: Sheet, ends: Ends, places: np.ndarray, weights: np.ndarray | None, n_nodes: int
) -> sparse.csr_array:
    """One entry per ordered pair: repeats count once, or add if they have weights."""
    places = np.append(places, np.int32(BLANK))
    sources, targets = places[ends.sources], places[ends.targets]
    keep = np.ones(len(sources), bool)
    faults = {
        "a missing end": (sources == BLANK) | (targets == BLANK),
        "an end of another node type": (sources == FILTERED) | (targets == FILTERED),
        "self-loop": sources == targets,
        "weight zero": ~keep if weights is None else weights == 0,
    }
    for reason, found in faults.items():
        edges.count_dropped(reason, (found & keep).sum())
        keep &= ~found
    sources, targets = sources[keep], targets[keep]
    values = np.ones(len(sources), bool) if weights is None else weights[keep]
    adjacency = sparse.csr_array((values, (sources, targets)), shape=(n_nodes, n_nodes))
    if adjacency.nnz < len(sources):
        edges.merged["repeats of an earlier edge"] = len(sources) - adjacency.nnz
    return adjacency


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
    return longer.set_column(cells.column_names.index(key), key, column)
