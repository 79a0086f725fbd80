"""Frames and matrices that are given in Python."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy import sparse

from graphfill.errors import InputError
from graphfill.ingest.assembly.edge_list import assemble_edge_list
from graphfill.ingest.assembly.finishing import Assembly
from graphfill.ingest.assembly.keyed import assemble_keyed, find_keyed_tables
from graphfill.ingest.assembly.node_list import assemble_table
from graphfill.ingest.assembly.sources import assemble_source
from graphfill.ingest.objects import edge_frame, keyed_frame, node_frame, to_arrow
from graphfill.ingest.table import Table
from graphfill.ingest.tensors import from_tensor


def from_frames(edges: Any, nodes: Any, options: Mapping[str, Any]) -> Assembly:
    return assemble_edge_list(edge_frame(edges), _node_frames(nodes), options)


def _node_frames(nodes: Any) -> list[Table]:
    if isinstance(nodes, Mapping):
        return [node_frame(frame, str(name)) for name, frame in nodes.items()]
    if isinstance(nodes, list | tuple) and any(hasattr(frame, "columns") for frame in nodes):
        raise InputError('Name the type of each node table, as in {"user": users, "movie": movies}.')
    return [] if nodes is None else [node_frame(nodes)]


def from_tables(frames: Mapping[str, Any], options: Mapping[str, Any]) -> Assembly:
    if not isinstance(frames, Mapping) or not frames:
        raise InputError("from_tables takes a dict from each table's name to its frame.")
    tables = {str(name): keyed_frame(frame, str(name)) for name, frame in frames.items()}
    return assemble_keyed(find_keyed_tables(tables, options), options)


def from_table(frame: Any, options: Mapping[str, Any]) -> Assembly:
    return assemble_table(node_frame(frame), options)


def from_biadjacency(matrix: Any, nodes: Any, options: Mapping[str, Any]) -> Assembly:
    ids = (matrix.index, matrix.columns) if isinstance(matrix, pd.DataFrame) else None
    tables = matrix_tables(from_tensor(matrix), "The matrix", ids, two_mode_types(options))
    return assemble_source(tables, _node_frames(nodes), options)


def two_mode_types(options: Mapping[str, Any]) -> tuple[str, str]:
    """The node types of a two-mode matrix's rows and of its columns."""
    row_type, _, column_type = (options.get("end_types") or "").partition(",")
    return (row_type.strip(), column_type.strip()) if column_type else ("row", "column")


def matrix_tables(
    matrix: Any, name: str, ids: Sequence[Any] | None, types: tuple[str, str] | None
) -> dict[str, Table]:
    """A matrix as an edge list and its nodes.

    `ids` are those of its rows and of its columns, by default from 0. `types` are given if it has two modes.
    """
    try:
        entries = sparse.coo_array(matrix if sparse.issparse(matrix) else np.asarray(matrix, float))
        row_ids, column_ids = (to_arrow(pd.Series(own))[0] for own in ids or map(np.arange, entries.shape))
    except (TypeError, ValueError):
        raise InputError(f"{name} must be a matrix of numbers.") from None
    is_tie = (entries.data != 0) & ~np.isnan(entries.data)
    columns = {"source": row_ids.take(entries.row[is_tie]), "target": column_ids.take(entries.col[is_tie])}
    if (entries.data[is_tie] != 1).any():
        columns["weight"] = entries.data[is_tie]
    edges = Table(name, pa.table(columns), role="edges", ends=("source", "target"))
    rows = Table(name, pa.table({"id": row_ids}), role="nodes", id_column="id")
    if types is None:
        return {"edges": edges, "rows": rows}
    row_type, column_type = types
    return {
        "edges": replace(edges, id_groups=types, directed=False),
        "rows": replace(rows, node_type=row_type),
        "columns": replace(rows, cells=pa.table({"id": column_ids}), node_type=column_type),
    }
