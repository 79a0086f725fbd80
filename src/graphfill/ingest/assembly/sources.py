"""The one way in: whatever the source, its named tables come here to be assembled."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy import sparse

from graphfill.errors import InputError
from graphfill.ingest.assembly.edge_list import assemble, assemble_table
from graphfill.ingest.assembly.finishing import Assembly
from graphfill.ingest.assembly.graph_files import node_tables
from graphfill.ingest.assembly.keyed import assemble_keyed
from graphfill.ingest.assembly.tensors import from_tensor
from graphfill.ingest.edges.roles import edge_roles, lists_nodes
from graphfill.ingest.ids import id_texts
from graphfill.ingest.objects import edge_frame, keyed_frame, node_frame, to_arrow
from graphfill.ingest.options import flag_of
from graphfill.ingest.table import Table
from graphfill.utils.wording import some

_FOR_KEYS = ("key", "no_key", "table", "no_table", "edge_table", "node_table")


def assemble_source(tables: Mapping[str, Table], given: list[Table], options: Mapping[str, Any]) -> Assembly:
    """`tables` are what one file, folder or database holds, and `given` the node tables that come with it."""
    edges = {name: table for name, table in tables.items() if table.role == "edges"}
    own = [table for table in tables.values() if table.role == "nodes"]
    first, *others = tables.values()
    for_keys = [name for name in _FOR_KEYS if options.get(name)]
    told = for_keys or any(table.primary_key or table.foreign_keys for table in tables.values())
    # Beside plain tables, one that is called links or edges is just one more.
    if (others or told) and (not edges or (not own and len(edges) < len(tables))):
        if given:
            raise InputError(
                "--nodes goes with an edge list, and GRAPH holds tables of nodes and their keys."
            )
        joined, first = assemble_keyed(tables, options), next(iter(edges.values()), first)
        if told or joined.load["keys"] or lists_nodes(first, options):
            return joined
    elif not given and not others and lists_nodes(first, options):
        return assemble_table(first, options)
    if misplaced := [name for name in (*for_keys, "no_edges") if options.get(name)]:
        raise InputError(f"{flag_of(misplaced[0])} does not apply to an edge list with node tables.")
    links = _one_edge_list(edges, options) if len(edges) > 1 else next(iter(edges.values()), first)
    if unused := [name for name, x in tables.items() if x is not links and x.role is None]:
        links.notes.append(f"These tables are not used: {some(unused)}.")
    if own:
        given, options = node_tables(links, own, given, options), {**options, "id": None}
    return assemble(links, given, options)


def _one_edge_list(tables: Mapping[str, Table], options: Mapping[str, Any]) -> Table:
    """Several edge lists, as in a folder for Neo4j. One that names no relations is a relation itself."""
    pieces, first = [], next(iter(tables.values()))
    for name, table in tables.items():
        roles, n_rows = edge_roles(table, {**options, "weight": "none"}), len(table.cells)
        columns = {"source": table.cells[roles.source], "target": table.cells[roles.target]}
        columns["relation"] = table.cells[roles.relation] if roles.relation else pa.repeat(name, n_rows)
        for end, group in zip(("source_type", "target_type"), table.id_groups or (), strict=False):
            columns[end] = pa.repeat(group, n_rows)
        further = [x for x in table.names if x not in (*roles[:2], roles.relation, *columns)]
        columns |= {x: table.cells[x] for x in further if x not in table.bookkeeping}
        pieces.append(pa.table({title: id_texts(column) for title, column in columns.items()}))
    cells = pa.concat_tables(pieces, promote_options="default")
    notes = [note for table in tables.values() for note in table.notes]
    name = " + ".join(table.name for table in tables.values())
    return Table(name, cells, ends=("source", "target"), directed=first.directed, notes=notes)


def from_frames(edges: Any, nodes: Any, options: Mapping[str, Any]) -> Assembly:
    return assemble(edge_frame(edges), _node_frames(nodes), options)


def _node_frames(nodes: Any) -> list[Table]:
    if isinstance(nodes, Mapping):
        return [node_frame(frame, str(name)) for name, frame in nodes.items()]
    if isinstance(nodes, list | tuple) and any(hasattr(frame, "columns") for frame in nodes):
        raise InputError('Name the type of each node table, as in {"user": users, "movie": movies}.')
    return [] if nodes is None else [node_frame(nodes)]


def from_tables(tables: Mapping[str, Any], options: Mapping[str, Any]) -> Assembly:
    if not isinstance(tables, Mapping) or not tables:
        raise InputError("from_tables takes a dict from each table's name to its frame.")
    return assemble_keyed(
        {str(name): keyed_frame(frame, str(name)) for name, frame in tables.items()}, options
    )


def from_table(table: Any, options: Mapping[str, Any]) -> Assembly:
    return assemble_table(node_frame(table), {**options, "no_edges": True})


def from_biadjacency(matrix: Any, nodes: Any, options: Mapping[str, Any]) -> Assembly:
    ids = (matrix.index, matrix.columns) if isinstance(matrix, pd.DataFrame) else None
    tables = matrix_tables(from_tensor(matrix), "The matrix", options, ids, two_mode=True)
    return assemble_source(tables, _node_frames(nodes), options)


def matrix_tables(
    matrix: Any, name: str, options: Mapping[str, Any], ids: Any = None, two_mode: bool = False
) -> dict[str, Table]:
    """A matrix as an edge list and its nodes. `ids` are those of its rows and of its columns, or from 0."""
    try:
        entries = sparse.coo_array(matrix if sparse.issparse(matrix) else np.asarray(matrix, float))
        rows, columns = (to_arrow(pd.Series(x))[0] for x in ids or map(np.arange, entries.shape))
    except (TypeError, ValueError):
        raise InputError(f"{name} must be a matrix of numbers.") from None
    kept = (entries.data != 0) & ~np.isnan(entries.data)
    cells = {"source": rows.take(entries.row[kept]), "target": columns.take(entries.col[kept])}
    cells |= {"weight": entries.data[kept]} if (entries.data[kept] != 1).any() else {}
    edges = Table(name, pa.table(cells), role="edges", ends=("source", "target"))
    types: list[Any] = [None]
    if two_mode:
        told = options.get("end_types")
        types = [x.strip() for x in told.split(",")] if told and "," in told else ["row", "column"]
        edges.id_groups, edges.directed = (types[0], types[-1]), False
    nodes = [
        Table(name, pa.table({"id": own}), role="nodes", id_column="id", node_type=node_type)
        for node_type, own in zip(types, (rows, columns), strict=False)
    ]
    return dict(zip(("edges", "rows", "columns"), [edges, *nodes], strict=False))
