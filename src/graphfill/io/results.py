"""A method's results as tables to write: one for each node type, without the nodes that we added."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from graphfill.graph import Graph
from graphfill.graph.filling import regrouped
from graphfill.ingest.names import distinct_names
from graphfill.ingest.objects import frame_table, to_arrow
from graphfill.io.writers.delimited import CELLS_AT_ONCE
from graphfill.io.writers.types import Output, node_column_types

Tables = dict[str, Output]
Frames = pd.DataFrame | Mapping[str, pd.DataFrame]
NODES = "nodes"


def id_name(graph: Graph) -> str:
    return graph.node_table.id_column if graph.node_table else "id"


def id_cells(graph: Graph) -> pa.Array | pa.ChunkedArray:
    """The ids as the user wrote them."""
    return graph.node_table.cells[id_name(graph)] if graph.node_table else to_arrow(graph.ids.to_series())[0]


def has_several_tables(graph: Graph) -> bool:
    return len(getattr(graph.node_table, "parts", ())) > 1


def own_tables(graph: Graph) -> Tables:
    """The graph's attributes as they stand, gaps and all."""
    if graph.node_table is None:
        return matrix_tables(graph, _with_gaps(graph), graph.column_names)
    return filled_tables(graph, [graph.node_table.cells])


def filled_tables(graph: Graph, runs: Iterable[pa.Table]) -> Tables:
    """From runs of rows of the node table."""
    return {NODES: Output(runs, node_column_types(graph), (id_name(graph),))}


def frame_tables(graph: Graph, results: Frames, with_table: bool = False) -> Tables:
    """The ids, then the user's other columns if asked for, then a frame that has a row per node."""
    cells = frame_table(results, "The table").cells
    own = {id_name(graph): id_cells(graph)}
    if with_table and graph.node_table:
        own |= dict(zip(graph.node_table.cells.column_names, graph.node_table.cells.columns, strict=True))
    if with_table or id_name(graph) not in cells.column_names:
        # A result keeps its name; a column of the user's that has the same one is numbered.
        names = distinct_names([*cells.column_names, *own])[cells.num_columns :]
        cells = pa.table([*own.values(), *cells.columns], names=[*names, *cells.column_names])
    return {NODES: Output([cells], node_column_types(graph))}


def draw_tables(draws: Iterable[Tables]) -> Tables:
    """Each table's draws below one another, after a column `draw` that counts from 1."""
    numbered: dict[str, list[Output]] = {}
    for number, tables in enumerate(draws, 1):
        for name, table in tables.items():
            cells = pa.concat_tables(table.runs)
            column = distinct_names([*cells.column_names, "draw"])[-1]
            cells = cells.add_column(0, column, pa.array(np.full(len(cells), number)))
            numbered.setdefault(name, []).append(Output([cells], table.types))
    return {
        name: replace(parts[0], runs=chain.from_iterable([part.runs for part in parts]))
        for name, parts in numbered.items()
    }


def _with_gaps(graph: Graph) -> Iterator[np.ndarray]:
    """Dense blocks of the attributes, with NaN in the gaps."""
    step = max(1, CELLS_AT_ONCE // max(1, graph.n_columns))
    for start in range(0, graph.n_nodes, step):
        values = graph.attributes[start : start + step]
        known = graph.known[start : start + step][:, graph.groups]
        yield np.where(known, values if isinstance(values, np.ndarray) else values.toarray(), np.nan)


def matrix_tables(graph: Graph, blocks: Iterable[np.ndarray], names: Iterable[Any]) -> Tables:
    """From blocks of a matrix of shape (n_nodes, len(names))."""
    header = distinct_names([id_name(graph), *map(str, names)])

    def runs() -> Iterator[pa.Table]:
        ids, start = id_cells(graph), 0
        for block in regrouped(blocks):
            columns = [pa.array(column, from_pandas=True) for column in np.ascontiguousarray(block.T)]
            yield pa.table([ids[start : start + len(block)], *columns], names=header)
            start += len(block)

    return {NODES: Output(runs())}


def ranking_table(graph: Graph, columns: np.ndarray, scores: np.ndarray) -> pa.Table:
    """A row for each of each node's ranked columns: id, `rank` from 1, `attribute`, `score` and `filled`."""
    nodes, ranks = np.divmod(np.arange(columns.size), columns.shape[1])
    results = {
        "rank": ranks + 1,
        "attribute": to_arrow(graph.column_names.to_series())[0].take(columns.ravel()),
        "score": scores.ravel(),
        "filled": ~graph.known[nodes, graph.groups[columns.ravel()]],
    }
    name = distinct_names([*results, id_name(graph)])[-1]
    return pa.table({name: id_cells(graph).take(nodes), **results})
