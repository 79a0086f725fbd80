"""The one way in: whatever the source, its named tables come here, and go to the assembly that suits them."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import pyarrow as pa

from graphfill.errors import InputError
from graphfill.ingest.assembly.edge_list import assemble_edge_list
from graphfill.ingest.assembly.finishing import Assembly
from graphfill.ingest.assembly.graph_files import with_node_tables
from graphfill.ingest.assembly.keyed import assemble_keyed, find_keyed_tables
from graphfill.ingest.assembly.node_list import assemble_table
from graphfill.ingest.edges.lone_table import lists_nodes
from graphfill.ingest.edges.roles import edge_roles
from graphfill.ingest.ids import id_texts
from graphfill.ingest.options import asks_for_nodes, flag_of
from graphfill.ingest.table import Table
from graphfill.utils.wording import some

KEY_OPTIONS = ("key", "no_key", "table", "no_table", "edge_table", "node_table")


def assemble_source(
    tables: Mapping[str, Table], given: Sequence[Table], options: Mapping[str, Any]
) -> Assembly:
    """`tables` are what one file, folder or database holds, and `given` the node tables that come with it."""
    edge_lists = {name: table for name, table in tables.items() if table.role == "edges"}
    first = next(iter((edge_lists or tables).values()))
    has_keys = any(map(options.get, KEY_OPTIONS)) or any(
        x.primary_key or x.foreign_keys for x in tables.values()
    )
    # Beside plain tables, one that is called links or edges is just one more.
    has_nodes = any(table.role == "nodes" for table in tables.values())
    is_declared_graph = bool(edge_lists) and (has_nodes or len(edge_lists) == len(tables))
    if (len(tables) > 1 or has_keys) and not is_declared_graph:
        if given:
            raise InputError(
                "--nodes goes with an edge list, and GRAPH holds tables of nodes and their keys."
            )
        keyed = find_keyed_tables(tables, options)
        if (
            has_keys
            or any(table.foreign_keys for table in keyed.tables.values())
            or lists_nodes(first, options)
        ):
            parts = assemble_keyed(keyed, options)
            left_out = [note for name in tables if name not in keyed.tables for note in tables[name].notes]
            return replace(parts, load=parts.load.with_notes(*left_out))
    elif len(tables) == 1 and not given and lists_nodes(first, options):
        if not asks_for_nodes(options):
            first = first.with_notes(
                f"{first.name} is read as a table of nodes. For an edge list, pass --source and --target."
            )
        return assemble_table(first, options)
    edges = _one_edge_list(edge_lists, options) if len(edge_lists) > 1 else first
    return _assemble_around(edges, tables, given, options)


def _assemble_around(
    edges: Table, tables: Mapping[str, Table], given: Sequence[Table], options: Mapping[str, Any]
) -> Assembly:
    """The source's `edges`, with the nodes that its `tables` list and those that are `given`."""
    for name in (*KEY_OPTIONS, "no_edges"):
        if options.get(name):
            raise InputError(f"{flag_of(name)} does not apply to an edge list with node tables.")
    unused = {name: table for name, table in tables.items() if table is not edges and table.role is None}
    if unused:
        their_notes = [note for table in unused.values() for note in table.notes]
        edges = edges.with_notes(
            *their_notes, f"These tables are not used: {some(list(unused), len(unused))}."
        )
    own = [table for table in tables.values() if table.role == "nodes"]
    if not own:
        return assemble_edge_list(edges, given, options)
    edges, nodes = with_node_tables(edges, own, given, options)
    return assemble_edge_list(edges, nodes, {**options, "id": None})


def _one_edge_list(tables: Mapping[str, Table], options: Mapping[str, Any]) -> Table:
    """Several edge lists, as in a folder for Neo4j. One that names no relations is a relation itself."""
    pieces = [_in_common_columns(name, table, options) for name, table in tables.items()]
    whole = Table(
        name=" + ".join(table.name for table in tables.values()),
        cells=pa.concat_tables(pieces, promote_options="default"),
        ends=("source", "target"),
        directed=next(iter(tables.values())).directed,
    )
    for table in tables.values():
        whole = whole.with_history_of(table)
    return whole


def _in_common_columns(name: str, table: Table, options: Mapping[str, Any]) -> pa.Table:
    """An edge list as text, with its ends, its relation and its ends' types under their usual names."""
    roles = edge_roles(table, {**options, "weight": "none"})
    n_rows = len(table.cells)
    columns = {
        "source": table.cells[roles.source],
        "target": table.cells[roles.target],
        "relation": table.cells[roles.relation] if roles.relation else pa.repeat(name, n_rows),
    }
    if table.id_groups:
        columns["source_type"], columns["target_type"] = (
            pa.repeat(group, n_rows) for group in table.id_groups
        )
    taken = {*roles.ends, roles.relation, *columns, *table.bookkeeping}
    columns |= {title: table.cells[title] for title in table.names if title not in taken}
    return pa.table({title: id_texts(column) for title, column in columns.items()})
