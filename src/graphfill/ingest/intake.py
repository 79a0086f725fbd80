"""The one way in: whatever the source, its named tables come here to be assembled."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy import sparse

from graphfill.errors import InputError
from graphfill.ingest.assembly import assemble, assemble_table
from graphfill.ingest.finishing import Assembly
from graphfill.ingest.joining import node_tables
from graphfill.ingest.keyed import assemble_keyed
from graphfill.ingest.objects import edge_frame, keyed_frame, node_frame, to_arrow
from graphfill.ingest.roles import lists_nodes
from graphfill.ingest.table import Table
from graphfill.ingest.tensors import from_tensor

_FOR_KEYS = ("key", "no_key", "table", "no_table", "edge_table", "node_table")


def assemble_source(tables: Mapping[str, Table], given: list[Table], options: Mapping[str, Any]) -> Assembly:
    """`tables` are what one file, folder or database holds, and `given` the node tables that come with it."""
    edges = [table for table in tables.values() if table.role == "edges"]
    own = [table for table in tables.values() if table.role == "nodes"]
    first, *others = tables.values()
    keyed = others or first.primary_key or first.foreign_keys or any(map(options.get, _FOR_KEYS))
    # Beside plain tables, one that is called links or edges is just one more.
    if keyed and (not edges or (not own and len(edges) < len(tables))):
        if given:
            raise InputError(
                "--nodes goes with an edge list, and GRAPH holds tables of nodes and their keys."
            )
        return assemble_keyed(tables, options)
    if not given and not others and lists_nodes(first, options):
        return assemble_table(first, options)
    for name in filter(options.get, (*_FOR_KEYS, "no_edges")):
        raise InputError(f"--{name.replace('_', '-')} does not apply to an edge list with node tables.")
    if own:
        given, options = node_tables(edges[0], own, given, options), {**options, "id": None}
    return assemble(edges[0] if edges else first, given, options)


def from_frames(edges: Any, nodes: Any, options: Mapping[str, Any]) -> Assembly:
    return assemble(edge_frame(edges), _node_frames(nodes), options)


def _node_frames(nodes: Any) -> list[Table]:
    if isinstance(nodes, Mapping):
        return [node_frame(frame, str(name)) for name, frame in nodes.items()]
    return [] if nodes is None else [node_frame(nodes)]


def from_tables(tables: Mapping[str, Any], options: Mapping[str, Any]) -> Assembly:
    if not isinstance(tables, Mapping) or not tables:
        raise InputError("from_tables takes a dict from each table's name to its frame.")
    return assemble_keyed(
        {str(name): keyed_frame(frame, str(name)) for name, frame in tables.items()}, options
    )


def from_table(table: Any, options: Mapping[str, Any]) -> Assembly:
    return assemble_table(node_frame(table), options)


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
