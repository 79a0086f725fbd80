"""A graph's edges as one table, with their direction, relations and columns."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from graphfill.graph import Graph
from graphfill.ingest.names import distinct_names
from graphfill.io.writers.types import OutputTable, source_types, stacked
from graphfill.matrices import is_weighted


class _RelationRows(NamedTuple):
    """One relation's edges by node number, with their further columns and their `OutputTable.types`."""

    sources: np.ndarray
    targets: np.ndarray
    columns: dict[str, Any]
    types: dict[str, str]


def node_names(graph: Graph) -> pd.Index:
    """The ids of the user's nodes, as TYPE:ID if types share some."""
    ids = graph.ids[~graph.auxiliary]
    if ids.is_unique:
        return ids
    return graph.node_types[~graph.auxiliary].astype(str) + ":" + ids.astype(str)


def _shown_relations(graph: Graph) -> list[str]:
    """Those that --link-by did not make."""
    return [name for name, matrix in graph.relations.items() if not graph.auxiliary[matrix.indices].any()]


def is_directed(graph: Graph) -> bool:
    """Whether the edges that are written have a direction: as declared, or else as the rows gave them."""
    shown = _shown_relations(graph)
    tables = graph.origin.edge_tables
    if any(tables[name].directed is not False for name in shown if name in tables):
        return True
    if len(shown) == len(graph.relations):
        return graph.was_directed
    return any((graph.relations[name] != graph.relations[name].T).nnz for name in shown)


def edge_table(graph: Graph, ids: pa.Array | pa.ChunkedArray, with_types: bool = False) -> OutputTable:
    """Starts with source and target, taken from `ids`. An undirected edge has one row.

    `with_types` adds each end's node type, for ids that only their type tells apart.
    """
    names = _shown_relations(graph)
    directed = is_directed(graph)
    edge_list = graph.origin.load.edges
    label = (edge_list.roles["relation"] if edge_list else None) or "relation"
    parts = []
    for name in names:
        rows = (
            _given_rows(graph, name) if name in graph.origin.edge_tables else _entries(graph, name, directed)
        )
        own = {"source": ids.take(rows.sources), "target": ids.take(rows.targets)}
        columns = rows.columns
        if with_types:
            types = pa.array(np.asarray(graph.node_types, object))
            end_types = {"source_type": types.take(rows.sources), "target_type": types.take(rows.targets)}
            own |= end_types
            columns = {title: column for title, column in columns.items() if title not in end_types}
        is_named = len(names) > 1 or name not in ("edges", "near")
        if is_named and label not in columns:
            own[label] = pa.repeat(name, len(rows.sources))
        header = distinct_names([*own, *columns])
        parts.append(OutputTable([pa.table([*own.values(), *columns.values()], names=header)], rows.types))
    return stacked(parts or [OutputTable([pa.table({"source": ids[:0], "target": ids[:0]})])])


def _entries(graph: Graph, name: str, directed: bool) -> _RelationRows:
    """A relation's edges from its matrix."""
    edges = graph.relations[name].tocoo()
    keep = directed | (edges.row < edges.col)
    weights = {"weight": edges.data} if is_weighted(edges) else {}
    numbers = weights | graph.edge_values[name]
    columns = {title: pa.array(values[keep], from_pandas=True) for title, values in numbers.items()}
    return _RelationRows(sources=edges.row[keep], targets=edges.col[keep], columns=columns, types={})


def _given_rows(graph: Graph, name: str) -> _RelationRows:
    """A relation's edges from the user's rows. A weight under another name is repeated as `weight`."""
    table = graph.origin.edge_tables[name]
    matrix = graph.relations[name]
    assert table.ends is not None
    sources, targets = (table.cells[end].to_numpy() for end in table.ends)
    columns = {title: table.cells[title] for title in table.names if title not in table.ends}
    if is_weighted(matrix) and "weight" not in map(str.lower, columns):
        # The matrix has the sum of the rows that repeat a pair.
        codes = sources.astype(np.int64) * graph.n_nodes + targets
        _, pairs, repeats = np.unique(codes, return_inverse=True, return_counts=True)
        columns["weight"] = (matrix[sources, targets] / repeats[pairs]).astype(np.float32)
    return _RelationRows(sources=sources, targets=targets, columns=columns, types=source_types(table))
