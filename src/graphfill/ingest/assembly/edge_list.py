"""Join an edge list and its node tables."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from graphfill.columns.cells import as_text
from graphfill.columns.decimals import usual_decimal
from graphfill.errors import InputError
from graphfill.ingest.assembly.finishing import Assembly, finish
from graphfill.ingest.edges.data import (
    EdgeData,
    Ends,
    blanks_as_zeros,
    drop_unwanted,
    read_edge_data,
    read_ends,
    spread_lists,
    tie_column,
)
from graphfill.ingest.edges.end_types import Spaces, id_spaces
from graphfill.ingest.edges.relations import further_columns, split_relations
from graphfill.ingest.edges.roles import EdgeRoles, edge_roles
from graphfill.ingest.names import IDS, WEIGHTS, named
from graphfill.ingest.node_table import NodeTable, stacked
from graphfill.ingest.nodes.id_column import own_id_column
from graphfill.ingest.nodes.numbering import BLANK, FILTERED, number_nodes, one_row_per_node
from graphfill.ingest.nodes.vectors import spread_vectors
from graphfill.ingest.nouns import are_alike
from graphfill.ingest.options import asks_for_nodes, listed
from graphfill.ingest.table import Table
from graphfill.utils.wording import some


def assemble(edges: Table, nodes: list[Table], options: Mapping[str, Any]) -> Assembly:
    """Within a type, nodes come in the table's order, then those that only the edges name, as they appear."""
    if not nodes and (options.get("node_type") or options.get("id") is not None):
        raise InputError("--id and --node-type describe a node table, but none was given with --nodes.")
    roles = edge_roles(edges, options)
    edge_decimal, node_decimal = _shared_decimals(edges, roles, nodes)
    spread_lists(edges, roles, nodes)
    load: dict[str, Any] = {"edges": edges.record()}
    records = [table.record() for table in nodes]
    drop_unwanted(edges, roles, options)
    ends = read_ends(edges, roles)
    spaces = id_spaces(edges, roles, ends, nodes, options)
    roles, data = _edge_data(edges, roles, ends, spaces.two_mode, options, node_decimal)
    load["edges"] |= roles._asdict()
    options = {**options, **_findings(edges, roles, spaces)}
    edges.cells = further_columns(edges, roles)
    pa.default_memory_pool().release_unused()

    tables, places, matched = _number_types(edges, ends, spaces, options)
    tables = {name: replace(table, edge_decimal=edge_decimal) for name, table in tables.items()}
    if spaces.type_column is not None:
        table = _restacked(tables, spaces.type_column)
        options = {**options, "type_column": spaces.type_column}
    else:
        table = stacked(tables) if len(tables) > 1 else next(iter(tables.values()))
    if not len(table.cells):
        raise InputError(f"{edges.name}: the graph is empty. It has no edges and no nodes.")
    sources, targets = places[spaces.sources, ends.sources], places[spaces.targets, ends.targets]
    relations = split_relations(edges, data, sources, targets, len(table.cells))
    records = [record | {"id": own.id_column} for record, own in zip(records, nodes, strict=True)]
    if nodes:
        load |= {"nodes": records[0]} if len(nodes) == 1 else {"tables": records}
        load["ids"] = matched
    load["notes"] = list(dict.fromkeys(note for own in (edges, *nodes) for note in own.notes))
    return finish(table, relations, load, options, next(iter(tables)))


def assemble_table(nodes: Table, options: Mapping[str, Any]) -> Assembly:
    """A table that has no edges but those that the options ask for."""
    if not len(nodes.cells):
        raise InputError(f"{nodes.name} has no rows.")
    nodes.id_column = own_id_column(nodes, options)
    record = nodes.record(id=nodes.id_column)
    if nodes.id_column is not None:
        one_row_per_node(nodes, options)
    if types := listed(options.get("node_type")):
        nodes.drop(nodes.of_other_types(types, "--node-type"), "another node type")
    spread_vectors(nodes, options)
    if not asks_for_nodes(options):
        nodes.notes.append(
            f"{nodes.name} is read as a table of nodes. For an edge list, pass --source and --target."
        )
    load = {"nodes": record, "notes": nodes.notes}
    return finish(NodeTable.of(nodes), {}, load, {**options, "no_edges": True})


def _findings(edges: Table, roles: EdgeRoles, spaces: Spaces) -> dict[str, str]:
    """What the values showed, as options for a saved model to repeat: later files may show less."""
    found, types = {}, list(spaces.tables)
    if roles.weight is not None and not edges.ends and not named([roles.weight], WEIGHTS):
        found["weight"] = roles.weight
    if len(types) == 2 and not np.ndim(spaces.sources) and spaces.two_mode and not edges.ends:
        found |= {"source": roles.source, "target": roles.target}
        found["end_types"] = f"{types[spaces.sources]},{types[spaces.targets]}"
    return found


def _shared_decimals(edges: Table, roles: EdgeRoles, nodes: list[Table]) -> tuple[str | None, str | None]:
    """The decimal mark that each table shows, if both have semicolons and so may speak for each other."""
    if not nodes or not edges.notation == nodes[0].notation == "semicolons":
        return None, None
    return (
        usual_decimal(edges.cells.drop_columns(list(roles[:2]))),
        usual_decimal(nodes[0].cells.drop_columns(named(nodes[0].names, IDS))),
    )


def _edge_data(
    edges: Table,
    roles: EdgeRoles,
    ends: Ends,
    two_mode: bool,
    options: Mapping[str, Any],
    decimal: str | None,
) -> tuple[EdgeRoles, EdgeData]:
    """The edges' data, with the weight that only all rows can show."""
    if options.get("weight") != "none":
        blanks_as_zeros(edges, roles, ends, two_mode)
    undecided = roles.weight is None and options.get("weight") is None
    ties = tie_column(edges, roles, ends, two_mode) if undecided else None
    if ties is not None:
        values, relation = [x for x in roles.values if x != ties], roles.relation
        roles = roles._replace(weight=ties, values=values, relation=None if relation == ties else relation)
    data = read_edge_data(edges, roles, options, decimal, two_mode)
    if ties in data.values:
        data.weights = (data.values[str(ties)] != 0).astype(np.float32)
    weight = None if roles.weight in data.values else roles.weight
    return roles._replace(weight=weight, values=list(data.values)), data


def _number_types(
    edges: Table, ends: Ends, spaces: Spaces, options: Mapping[str, Any]
) -> tuple[dict[str, NodeTable], np.ndarray, dict[str, Any]]:
    """Each type's table; the node of each id in each type, of shape (n_types, n_ids + 1); and the matches."""
    places = np.full((len(spaces.tables), len(ends.values) + 1), BLANK, np.int32)
    wanted = list(spaces.tables)
    if len(wanted) > 1 and (choices := listed(options.get("node_type"))):
        wanted = [name for name in wanted if any(are_alike(name, x.rpartition("=")[2]) for x in choices)]
        options = {**options, "node_type": None}
        if len(wanted) < len(set(choices)):
            raise InputError(
                f"--node-type names {some(choices)}, and the types are {some(list(spaces.tables))}."
            )
    tables, start = {}, 0
    matched: dict[str, Any] = {"in_edges": 0, "matched": 0, "respelt": {}}
    for code, (name, given) in enumerate(spaces.tables.items()):
        if name not in wanted:
            places[code, :-1] = FILTERED
            continue
        table = given or Table(edges.name, pa.table({"id": ends.values[:0]}), id_column="id")
        order = _in_order_of_appearance(ends, spaces, code)
        rows, found, respelt = number_nodes(table, ends.values.take(order), edges, options)
        places[code, order] = np.where(rows < 0, rows, rows + start)
        spread_vectors(table, options)
        tables[name], start = replace(NodeTable.of(table), given=given is not None), start + len(table.cells)
        if given is not None:
            matched["in_edges"] += len(found)
            matched["matched"] += int(found.sum())
            matched["respelt"] |= respelt
    matched["match_rate"] = matched["matched"] / matched["in_edges"] if matched["in_edges"] else 1.0
    return tables, places, matched


def _in_order_of_appearance(ends: Ends, spaces: Spaces, code: int) -> np.ndarray:
    """The places in `ends.values` of one type's ids."""
    never = np.iinfo(np.int64).max
    first_seen = np.full(len(ends.values) + 1, never)
    for side, (codes, types) in enumerate(zip(ends[1:], spaces[1:3], strict=True)):
        if np.any(types == code):
            codes = codes if np.all(types == code) else np.where(types == code, codes, -1)
            for begin in range(0, len(codes), 2**22):
                part = codes[begin : begin + 2**22]
                np.minimum.at(first_seen, part, 2 * np.arange(begin, begin + len(part)) + side)
    return np.argsort(first_seen[:-1])[: (first_seen[:-1] < never).sum()]


def _restacked(tables: dict[str, NodeTable], column: str) -> NodeTable:
    """The parts of a stacked table as one again, with the type of each row that the edges added."""
    first, pieces = next(iter(tables.values())), []
    mixed = len({table.cells[table.id_column].type for table in tables.values()}) > 1
    for name, table in tables.items():
        ids = table.cells[table.id_column].combine_chunks()
        own = dict(zip(table.cells.column_names, table.cells.columns, strict=True)) if table.given else {}
        own[first.id_column] = as_text(ids).cast(pa.large_string()) if mixed else ids
        types = own.get(column, pa.nulls(len(ids)))
        own[column] = pc.fill_null(types.cast(pa.large_string()), name)
        pieces.append(pa.table(own))
    metadata = first.metadata and replace(first.metadata, index=None)
    return replace(first, cells=pa.concat_tables(pieces, promote_options="default"), metadata=metadata)
