"""A method's results as tables to write: one for each node type, without the nodes that we added."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa

from graphfill.compute.blocks import dense
from graphfill.graph import Graph
from graphfill.graph.filling import regrouped
from graphfill.ingest.names import distinct_names
from graphfill.ingest.node_table import NodeTable
from graphfill.ingest.objects import frame_table, to_arrow
from graphfill.io.writers.delimited import CELLS_AT_ONCE
from graphfill.io.writers.types import Output, node_column_types, source_types

Tables = dict[str, Output]
Frames: TypeAlias = pd.DataFrame | Mapping[str, pd.DataFrame]
NODES = "nodes"


def id_name(graph: Graph) -> str:
    return graph.node_table.id_column if graph.node_table else "id"


def id_cells(graph: Graph) -> pa.Array | pa.ChunkedArray:
    """The ids of the user's nodes, as the user wrote them."""
    if graph.node_table is None:
        return to_arrow(graph.ids.to_series())[0]
    return graph.node_table.cells[id_name(graph)][: graph.n_shown]


def has_several_tables(graph: Graph) -> bool:
    return len(getattr(graph.node_table, "parts", ())) > 1


def own_tables(graph: Graph) -> Tables:
    """The graph's attributes as they stand, gaps and all."""
    if (table := graph.node_table) is None:
        return matrix_tables(graph, _with_gaps(graph), graph.column_names)
    cells = table.cells[: graph.n_shown]
    return filled_tables(graph, [cells if table.parts else cells.drop_columns(list(table.added))])


def filled_tables(graph: Graph, runs: Iterable[pa.Table]) -> Tables:
    """From runs of rows of the node table. Of several tables, those that only link come back as they were."""
    table, types = graph.tabular()[0], node_column_types(graph)
    if not table.parts:
        return {NODES: Output(runs, types, _own_id(table))}
    tables = {}
    for name, cells in table.split(pa.concat_tables(runs, promote_options="permissive")).items():
        rows, names, _ = table.parts[name]
        own = {x: types[y] for x, y in names.items() if y in types}
        keys = graph.sources[name].foreign_keys if graph.sources else ()
        tables[name] = Output([cells], own, _key_names(graph, name), keys, id_cells(graph)[rows])
    for name, source in graph.sources.items():
        if name not in tables:
            tables[name] = Output(
                [source.cells], source_types(source), source.primary_key, source.foreign_keys, only_links=True
            )
    return {name: tables[name] for name in graph.sources or tables}


def given_tables(graph: Graph, tables: Tables) -> Tables:
    """Without the node types that have no table, and that only the edges name."""
    parts = graph.tabular()[0].parts
    return {name: table for name, table in tables.items() if name not in parts or parts[name].table.given}


def _key_names(graph: Graph, node_type: str) -> tuple[str, ...]:
    """The user's columns that tell the rows of a type apart."""
    if graph.sources:
        return graph.sources[node_type].primary_key
    return _own_id(graph.tabular()[0].parts[node_type].table)


def _own_id(table: NodeTable) -> tuple[str, ...]:
    return () if table.id_column in table.added else (table.id_column,)


def frame_tables(graph: Graph, results: Frames, with_table: bool = False) -> Tables:
    """The ids, then the user's other columns if asked for, then the results.

    `results` has a row per node, or is a frame for each type. A column named TYPE.NAME is only that type's.
    """
    table, types = graph.node_table, node_column_types(graph)
    if table is None or not table.parts:
        own = pa.table({id_name(graph): id_cells(graph)})
        if with_table and table is not None:
            own = table.cells[: len(own)]
        cells = frame_table(results, "The table").cells[: len(own)]
        return {NODES: Output([_beside(own, cells, with_table)], types)}
    whole = None if isinstance(results, Mapping) else frame_table(results, "The table").cells
    owners = {name: _owner(name, table.parts) for name in (() if whole is None else whole.column_names)}
    tables = {}
    for name, output in own_tables(graph).items():
        if output.ids is None:
            continue
        if whole is None:
            cells = frame_table(results[name], "The table").cells if name in results else pa.table({})
        else:
            kept = [x for x, owner in owners.items() if owner in (None, name)]
            cells = whole[table.parts[name].rows].select(kept)
            cells = cells.rename_columns([x.removeprefix(f"{name}.") if owners[x] else x for x in kept])
        own = output.peek()
        if not with_table:
            own = (
                own.select(list(output.primary_key)) if output.primary_key else pa.table({"row": output.ids})
            )
        if cells.num_columns or with_table:
            tables[name] = replace(output, runs=[_beside(own, cells, with_table)], foreign_keys=())
    return tables


def _owner(column: str, types: Iterable[str]) -> str | None:
    return max((name for name in types if column.startswith(f"{name}.")), key=len, default=None)


def _beside(own: pa.Table, results: pa.Table, both: bool) -> pa.Table:
    """A result keeps its name. The user's column of that name is numbered if `both` are wanted, or yields."""
    if not both:
        own = own.drop_columns([name for name in own.column_names if name in results.column_names])
    names = distinct_names([*results.column_names, *own.column_names])[results.num_columns :]
    return pa.table([*own.columns, *results.columns], names=[*names, *results.column_names])


def draw_tables(draws: Iterable[Tables]) -> Tables:
    """Each table's draws below one another, after a column `draw` that counts from 1."""
    every = list(draws)
    tables = {name: replace(table, foreign_keys=()) for name, table in every[0].items()}
    for name, table in tables.items():
        if not table.only_links:
            parts = [pa.concat_tables(draw[name].runs) for draw in every]
            cells = pa.concat_tables(parts, promote_options="permissive")
            column = distinct_names([*cells.column_names, "draw"])[-1]
            table.runs = [cells.add_column(0, column, [np.repeat(range(1, len(parts) + 1), len(parts[0]))])]
            table.ids = table.ids and pa.chunked_array(table.ids.chunks * len(parts), table.ids.type)
    return tables


def _with_gaps(graph: Graph) -> Iterator[np.ndarray]:
    """Dense blocks of the attributes, with NaN in the gaps."""
    step = max(1, CELLS_AT_ONCE // max(1, graph.n_columns))
    for start in range(0, graph.n_nodes, step):
        values = graph.attributes[start : start + step]
        known = graph.known[start : start + step][:, graph.groups]
        yield np.where(known, dense(values), np.nan)


def matrix_tables(graph: Graph, blocks: Iterable[np.ndarray], names: Iterable[Any]) -> Tables:
    """From blocks of a matrix of shape (n_nodes, len(names))."""
    if graph.node_table is not None and graph.node_table.parts:
        matrix = np.concatenate(list(blocks))
        return frame_tables(graph, pd.DataFrame(matrix, columns=list(map(str, names)), copy=False))
    header = distinct_names([id_name(graph), *map(str, names)])

    def runs() -> Iterator[pa.Table]:
        ids, start = id_cells(graph), 0
        for block in regrouped(blocks):
            block = block[: len(ids) - start]
            columns = [pa.array(column, from_pandas=True) for column in np.ascontiguousarray(block.T)]
            yield pa.table([ids[start : start + len(block)], *columns], names=header)
            start += len(block)

    return {NODES: Output(runs())}


def ranking_table(graph: Graph, columns: np.ndarray, scores: np.ndarray) -> pa.Table:
    """A row for each of each node's ranked columns: id, `rank` from 1, `attribute`, `score` and `filled`.

    `columns` and `scores` have the shape (n_nodes, k), as from `top_k`.
    """
    columns, scores = columns[: graph.n_shown], scores[: graph.n_shown]
    nodes, ranks = np.divmod(np.arange(columns.size), columns.shape[1])
    results = {
        "rank": ranks + 1,
        "attribute": to_arrow(graph.column_names.to_series())[0].take(columns.ravel()),
        "score": scores.ravel(),
        "filled": ~graph.known[nodes, graph.groups[columns.ravel()]],
    }
    name = distinct_names([*results, id_name(graph)])[-1]
    types = {"type": np.asarray(graph.node_types, object)[nodes]} if has_several_tables(graph) else {}
    return pa.table({**types, name: id_cells(graph).take(nodes), **results}).filter(scores.ravel() > -np.inf)
