"""A graph's edges as one table, with their direction, relations and columns."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from graphfill.graph import Graph
from graphfill.ingest.names import distinct_names
from graphfill.io.writers.types import Output, source_types, stacked
from graphfill.matrices import is_weighted


def node_names(graph: Graph) -> pd.Index:
    """The ids of the user's nodes, as TYPE:ID if types share some."""
    ids = graph.ids[~graph.auxiliary]
    return ids if ids.is_unique else graph.node_types[~graph.auxiliary].astype(str) + ":" + ids.astype(str)


def _shown_relations(graph: Graph) -> list[str]:
    """Those that --link-by did not make."""
    return [name for name, matrix in graph.relations.items() if not graph.auxiliary[matrix.indices].any()]


def is_directed(graph: Graph) -> bool:
    """Whether the edges that are written have a direction: as declared, or else as the rows gave them."""
    shown = _shown_relations(graph)
    if any(
        graph.origin.edge_tables[name].directed is not False
        for name in shown
        if name in graph.origin.edge_tables
    ):
        return True
    if len(shown) == len(graph.relations):
        return graph.was_directed
    return any((graph.relations[name] != graph.relations[name].T).nnz for name in shown)


def edge_table(graph: Graph, ids: pa.Array | pa.ChunkedArray, with_types: bool = False) -> Output:
    """Starts with source and target, taken from `ids`. An undirected edge has one row.

    `with_types` adds each end's node type, for ids that only their type tells apart.
    """
    names, directed = _shown_relations(graph), is_directed(graph)
    label, parts = graph.origin.load.get("edges", {}).get("relation") or "relation", []
    for name in names:
        if name in graph.origin.edge_tables:
            sources, targets, columns, types = _given_rows(graph, name)
        else:
            sources, targets, columns, types = _entries(graph, name, directed)
        own = {"source": ids.take(sources), "target": ids.take(targets)}
        if with_types:
            kinds = pa.array(np.asarray(graph.node_types, object))
            own |= {"source_type": kinds.take(sources), "target_type": kinds.take(targets)}
            columns = {x: column for x, column in columns.items() if x not in ("source_type", "target_type")}
        if label not in columns and (len(names) > 1 or name not in ("edges", "near")):
            own[label] = pa.repeat(name, len(sources))
        header = distinct_names([*own, *columns])
        parts.append(Output([pa.table([*own.values(), *columns.values()], names=header)], types))
    return stacked(parts or [Output([pa.table({"source": ids[:0], "target": ids[:0]})])])


def _entries(graph: Graph, name: str, directed: bool) -> tuple[Any, Any, dict[str, Any], dict[str, str]]:
    """A relation's sources, targets, columns and their types, from its matrix."""
    edges = graph.relations[name].tocoo()
    keep = directed | (edges.row < edges.col)
    columns = ({"weight": edges.data} if is_weighted(edges) else {}) | graph.edge_values[name]
    cells = {column: pa.array(values[keep], from_pandas=True) for column, values in columns.items()}
    return edges.row[keep], edges.col[keep], cells, {}


def _given_rows(graph: Graph, name: str) -> tuple[Any, Any, dict[str, Any], dict[str, str]]:
    """The same from the user's rows. A weight under another name is repeated as `weight`."""
    table, matrix = graph.origin.edge_tables[name], graph.relations[name]
    sources, targets = (table.cells[end].to_numpy() for end in table.ends or ())
    columns = {x: table.cells[x] for x in table.names if x not in (table.ends or ())}
    if is_weighted(matrix) and "weight" not in map(str.lower, columns):
        codes = sources.astype(np.int64) * graph.n_nodes + targets
        _, pairs, repeats = np.unique(codes, return_inverse=True, return_counts=True)
        columns["weight"] = (matrix[sources, targets] / repeats[pairs]).astype(np.float32)
    return sources, targets, columns, source_types(table)
