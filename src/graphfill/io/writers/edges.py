"""A graph's edges as one table, with their direction, relations and columns."""

import pyarrow as pa

from graphfill.graph import Graph
from graphfill.io.writers.types import Output, stacked


def edge_table(graph: Graph, ids: pa.Array | pa.ChunkedArray) -> Output:
    """Starts with source and target, taken from `ids`. An undirected edge has one row."""
    parts = {}
    for name, matrix in graph.relations.items():
        edges = matrix.tocoo()
        keep = ~(graph.auxiliary[edges.row] | graph.auxiliary[edges.col])
        keep &= graph.was_directed | (edges.row <= edges.col)
        columns = {"weight": edges.data} if (edges.data != 1).any() else {}
        cells = pa.table(
            {"source": ids.take(edges.row[keep]), "target": ids.take(edges.col[keep])}
            | {
                column: pa.array(values[keep], from_pandas=True)
                for column, values in (columns | graph.edge_values[name]).items()
            }
        )
        parts[name] = Output([cells])
    return stacked(parts, "relation", 2)
