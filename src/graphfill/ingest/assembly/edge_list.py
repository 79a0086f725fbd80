"""Join an edge list and its node tables."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from operator import add
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from graphfill.columns.cells import as_text
from graphfill.columns.decimals import usual_decimal
from graphfill.errors import InputError
from graphfill.ingest.assembly.finishing import Assembly, finish
from graphfill.ingest.edges.data import EdgeArrays, read_edge_data
from graphfill.ingest.edges.end_types import EndTypes
from graphfill.ingest.edges.ends import Ends
from graphfill.ingest.edges.layout import settle_edges, share_decimal_mark
from graphfill.ingest.edges.relations import further_columns, table_relations
from graphfill.ingest.edges.roles import edge_roles
from graphfill.ingest.load_summary import IdSummary, LoadSummary, TableSummary
from graphfill.ingest.node_table import NodeTable, stacked
from graphfill.ingest.nodes.numbering import BLANK, FILTERED, number_nodes
from graphfill.ingest.nodes.vectors import with_vectors_spread
from graphfill.ingest.nouns import are_alike
from graphfill.ingest.options import listed
from graphfill.ingest.table import Table
from graphfill.utils.wording import some

_ENDS_AT_ONCE = 2**22


@dataclass(frozen=True)
class _NumberedTypes:
    """Each type's table, and what its rows went through.

    `nodes`, of shape (n_types, n_ids + 1), has the node of each id in each type. Its last column is `BLANK`.
    """

    tables: dict[str, NodeTable]
    nodes: np.ndarray
    load: LoadSummary


def assemble_edge_list(edges: Table, nodes: Sequence[Table], options: Mapping[str, Any]) -> Assembly:
    """Within a type, nodes come in the table's order, then those that only the edges name, as they appear."""
    settled = settle_edges(edges, edge_roles(edges, options), nodes, options)
    ends = settled.ends
    end_types = settled.end_types
    data = read_edge_data(settled.edges, settled.layout, options)
    layout = replace(settled.layout, is_signed=data.has_negative_weight)

    numbered = _number_types(edges.name, ends, end_types, options)
    tables = numbered.tables
    if share_decimal_mark(edges, nodes):
        mark = usual_decimal(edges.cells.drop_columns(list(layout.roles.ends)))
        tables = {name: replace(table, edge_decimal=mark) for name, table in tables.items()}
    table = _as_one_table(tables, end_types.type_column)
    if not len(table.cells):
        raise InputError(f"{edges.name}: the graph is empty. It has no edges and no nodes.")

    sources = numbered.nodes[end_types.sources, ends.sources]
    targets = numbered.nodes[end_types.targets, ends.targets]
    further = further_columns(settled.edges, layout.roles)
    relations, summary = table_relations(
        further, EdgeArrays(sources, targets, data), layout, len(table.cells)
    )
    notes = [*edges.notes, *layout.notes(edges.name), *end_types.notes, *numbered.load.notes]
    load = replace(numbered.load, edges=summary, notes=notes)
    parts = finish(table, relations, load, {**options, **settled.found_options}, only_type=next(iter(tables)))
    return replace(parts, found_options=settled.found_options)


def _number_types(
    edges_name: str, ends: Ends, end_types: EndTypes, options: Mapping[str, Any]
) -> _NumberedTypes:
    wanted = list(end_types.tables)
    if len(wanted) > 1 and options.get("node_type"):
        wanted = _chosen_types(wanted, listed(options["node_type"]))
        options = {**options, "node_type": None}
    nodes = np.full((len(end_types.tables), len(ends.values) + 1), BLANK, np.int32)
    tables = {}
    summaries = []
    ids = IdSummary()
    notes = []
    start = 0
    for code, (name, given) in enumerate(end_types.tables.items()):
        table = given or Table(edges_name, pa.table({"id": ends.values[:0]}), id_column="id")
        if name not in wanted:
            nodes[code, :-1] = FILTERED
            left_out = table.without_rows(np.ones(len(table.cells), bool), "another node type")
            summaries += [TableSummary.of(left_out, id=table.id_column)] if given else []
            continue
        places = _in_order_of_appearance(ends, end_types, code)
        numbered = number_nodes(table, ends.values.take(places), edges_name, options)
        nodes[code, places] = np.where(numbered.rows < 0, numbered.rows, numbered.rows + start)
        table = with_vectors_spread(numbered.table, options)
        tables[name] = replace(NodeTable.of(table), given=given is not None)
        start += len(table.cells)
        notes += table.notes
        if given is not None:
            summaries.append(numbered.summary)
            ids += numbered.ids
    if end_types.type_column is not None:
        summaries = [reduce(add, summaries)]
    return _NumberedTypes(
        tables, nodes, LoadSummary(tables=summaries, ids=ids if summaries else None, notes=notes)
    )


def _chosen_types(types: list[str], choices: list[str]) -> list[str]:
    chosen = [name for name in types if any(are_alike(name, text.rpartition("=")[2]) for text in choices)]
    if len(chosen) < len(set(choices)):
        raise InputError(f"--node-type names {some(choices)}, and the types are {some(types)}.")
    return chosen


def _in_order_of_appearance(ends: Ends, end_types: EndTypes, code: int) -> np.ndarray:
    """The places in `ends.values` of one type's ids. In a row, the source comes before the target."""
    never = np.iinfo(np.int64).max
    # The last entry takes the blanks, and the ids of other types.
    first_seen = np.full(len(ends.values) + 1, never)
    sides = ((ends.sources, end_types.sources), (ends.targets, end_types.targets))
    for side, (places, types) in enumerate(sides):
        if not np.any(types == code):
            continue
        if not np.all(types == code):
            places = np.where(types == code, places, -1)
        for start in range(0, len(places), _ENDS_AT_ONCE):
            part = places[start : start + _ENDS_AT_ONCE]
            np.minimum.at(first_seen, part, 2 * np.arange(start, start + len(part)) + side)
    n_seen = (first_seen[:-1] < never).sum()
    return np.argsort(first_seen[:-1])[:n_seen]


def _as_one_table(tables: Mapping[str, NodeTable], type_column: str | None) -> NodeTable:
    if type_column is not None:
        return _restacked(tables, type_column)
    return stacked(tables) if len(tables) > 1 else next(iter(tables.values()))


def _restacked(tables: Mapping[str, NodeTable], type_column: str) -> NodeTable:
    """The parts of a stacked table as one again, with the type of each row that the edges added."""
    first = next(iter(tables.values()))
    id_types = {table.cells[table.id_column].type for table in tables.values()}
    pieces = []
    for name, table in tables.items():
        ids = table.cells[table.id_column].combine_chunks()
        columns = dict(zip(table.cells.column_names, table.cells.columns, strict=True)) if table.given else {}
        columns[first.id_column] = as_text(ids).cast(pa.large_string()) if len(id_types) > 1 else ids
        types = columns.get(type_column, pa.nulls(len(ids)))
        columns[type_column] = pc.fill_null(types.cast(pa.large_string()), name)
        pieces.append(pa.table(columns))
    metadata = first.metadata and replace(first.metadata, index=None)
    return replace(first, cells=pa.concat_tables(pieces, promote_options="default"), metadata=metadata)
