"""A method's results as tables to write: one for each node type, without the nodes that we added."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa

from graphfill.columns.cells import is_list
from graphfill.compute.blocks import dense
from graphfill.graph import Graph
from graphfill.graph.filling import regrouped
from graphfill.ingest.database_table import DatabaseTable
from graphfill.ingest.names import distinct_names
from graphfill.ingest.node_table import NodeTable
from graphfill.ingest.objects import frame_table, to_arrow
from graphfill.ingest.table import Table
from graphfill.io.databases.postgres.constraints import PostgresTable
from graphfill.io.writers.delimited import WRITTEN_CELLS
from graphfill.io.writers.types import OutputTable, node_column_types, source_types

Outputs = dict[str, OutputTable]
Frames: TypeAlias = pd.DataFrame | Mapping[str, pd.DataFrame]
NODE_TABLE_NAME = "nodes"


def id_name(graph: Graph) -> str:
    return graph.node_table.id_column if graph.node_table else "id"


def id_cells(graph: Graph) -> pa.Array | pa.ChunkedArray:
    """The ids of the user's nodes, as the user wrote them."""
    if graph.node_table is None:
        return to_arrow(graph.ids.to_series())[0]
    return graph.node_table.cells[id_name(graph)][: graph.n_shown]


def has_several_tables(graph: Graph) -> bool:
    return graph.node_table is not None and len(graph.node_table.parts) > 1


def own_tables(graph: Graph) -> Outputs:
    """The graph's attributes as they stand, gaps and all."""
    table = graph.node_table
    if table is None:
        return matrix_tables(graph, _with_gaps(graph), graph.column_names)
    cells = table.cells[: graph.n_shown]
    return filled_tables(graph, [cells if table.parts else cells.drop_columns(list(table.added))])


def filled_tables(graph: Graph, runs: Iterable[pa.Table]) -> Outputs:
    """From runs of rows of the node table. Of several tables, those that only link come back as they were."""
    table = graph.tabular()[0]
    types = node_column_types(graph)
    if not table.parts:
        stored = table.database_table
        lone = _as_stored(OutputTable(runs, types, _own_id(table)), stored)
        return {NODE_TABLE_NAME if stored is None else stored.name: lone, **_edges_beside([table])}
    tables = {}
    for name, cells in table.split(pa.concat_tables(runs, promote_options="permissive")).items():
        part = table.parts[name]
        output = OutputTable(
            runs=[cells],
            types={own: types[stacked] for own, stacked in part.names.items() if stacked in types},
            primary_key=graph.sources[name].primary_key if graph.sources else _own_id(part.table),
            foreign_keys=graph.sources[name].foreign_keys if graph.sources else (),
            ids=id_cells(graph)[part.rows],
        )
        tables[name] = _as_stored(output, part.table.database_table)
    if not graph.sources:
        return tables | _edges_beside(part.table for part in table.parts.values())
    return {name: tables.get(name) or _link_table(source) for name, source in graph.sources.items()}


def _edges_beside(tables: Iterable[NodeTable]) -> Outputs:
    """The edge list of a database that holds one, and a table of nodes."""
    edge_lists = [table.database_edges for table in tables]
    return {edges.name: _link_table(edges) for edges in edge_lists if edges is not None}


def _link_table(source: Table) -> OutputTable:
    return OutputTable(
        runs=[source.cells],
        types=source_types(source),
        primary_key=source.primary_key,
        foreign_keys=source.foreign_keys,
        only_links=True,
        for_postgres=isinstance(source.database_table, PostgresTable),
    )


def _as_stored(output: OutputTable, stored: DatabaseTable | None) -> OutputTable:
    """`output` in a form that its database can load again."""
    if not isinstance(stored, PostgresTable):
        return output
    return replace(output, runs=[_with_vectors(run, stored.cells) for run in output.runs], for_postgres=True)


def _with_vectors(cells: pa.Table, stored: pa.Table) -> pa.Table:
    """Gather each array of `stored` that was modelled as the columns NAME_0, NAME_1, and so on."""
    for place, column in enumerate(stored.schema):
        if not is_list(column.type) or column.name in cells.column_names:
            continue
        size = len(stored[column.name].drop_null()[0])
        names = [f"{column.name}_{entry}" for entry in range(size)]
        if set(names) <= set(cells.column_names) - set(stored.column_names):
            rows = zip(*(cells[name].to_pylist() for name in names), strict=True)
            vectors = [None if set(row) == {None} else list(row) for row in rows]
            cells = cells.drop_columns(names).add_column(place, column.name, pa.array(vectors, column.type))
    return cells


def given_tables(graph: Graph, tables: Outputs) -> Outputs:
    """Without the node types that have no table, and that only the edges name."""
    parts = graph.tabular()[0].parts
    return {name: table for name, table in tables.items() if name not in parts or parts[name].table.given}


def _own_id(table: NodeTable) -> tuple[str, ...]:
    return () if table.id_column in table.added else (table.id_column,)


def frame_tables(graph: Graph, results: Frames, with_table: bool = False) -> Outputs:
    """The ids, then the user's other columns if asked for, then the results.

    `results` has a row per node, or is a frame for each type. A column named TYPE.NAME is only that type's.
    """
    table = graph.node_table
    if table is None or not table.parts:
        own = pa.table({id_name(graph): id_cells(graph)})
        if with_table and table is not None:
            own = table.cells[: graph.n_shown]
        cells = frame_table(results, "The table").cells[: len(own)]
        return {NODE_TABLE_NAME: OutputTable([_beside(own, cells, with_table)], node_column_types(graph))}
    by_type = _results_by_type(table, results)
    tables = {}
    for name, output in own_tables(graph).items():
        cells = by_type.get(name, pa.table({}))
        if output.only_links or not (cells.num_columns or with_table):
            continue
        own = output.peek() if with_table else _key_cells(output)
        tables[name] = replace(output, runs=[_beside(own, cells, with_table)], foreign_keys=())
    return tables


def _results_by_type(table: NodeTable, results: Frames) -> dict[str, pa.Table]:
    if isinstance(results, Mapping):
        return {name: frame_table(frame, "The table").cells for name, frame in results.items()}
    whole = frame_table(results, "The table").cells
    owners = {column: _owner(column, table.parts) for column in whole.column_names}
    by_type = {}
    for name, part in table.parts.items():
        kept = [column for column, owner in owners.items() if owner in (None, name)]
        own_names = [column.removeprefix(f"{name}.") for column in kept]
        by_type[name] = whole[part.rows].select(kept).rename_columns(own_names)
    return by_type


def _owner(column: str, types: Iterable[str]) -> str | None:
    return max((name for name in types if column.startswith(f"{name}.")), key=len, default=None)


def _key_cells(output: OutputTable) -> pa.Table:
    if output.primary_key:
        return output.peek().select(list(output.primary_key))
    return pa.table({"row": output.ids})


def _beside(own: pa.Table, results: pa.Table, both: bool) -> pa.Table:
    """A result keeps its name. The user's column of that name is numbered if `both` are wanted, or yields."""
    if not both:
        own = own.drop_columns([name for name in own.column_names if name in results.column_names])
    names = distinct_names([*results.column_names, *own.column_names])[results.num_columns :]
    return pa.table([*own.columns, *results.columns], names=[*names, *results.column_names])


def draw_tables(draws: Iterable[Outputs]) -> Outputs:
    """Each table's draws below one another, after a column `draw` that counts from 1."""
    every = list(draws)
    tables = {}
    for name, table in every[0].items():
        if not table.only_links:
            table = _stacked_draws([draw[name] for draw in every])
        tables[name] = replace(table, foreign_keys=())
    return tables


def _stacked_draws(draws: list[OutputTable]) -> OutputTable:
    parts = [pa.concat_tables(draw.runs) for draw in draws]
    cells = pa.concat_tables(parts, promote_options="permissive")
    numbers = np.repeat(np.arange(1, len(draws) + 1), len(parts[0]))
    name = distinct_names([*cells.column_names, "draw"])[-1]
    ids = draws[0].ids
    if ids is not None:
        ids = pa.chunked_array(ids.chunks * len(draws), ids.type)
    return replace(draws[0], runs=[cells.add_column(0, name, [numbers])], ids=ids)


def _with_gaps(graph: Graph) -> Iterator[np.ndarray]:
    """Dense blocks of the attributes, with NaN in the gaps."""
    step = max(1, WRITTEN_CELLS // max(1, graph.n_columns))
    for start in range(0, graph.n_nodes, step):
        values = graph.attributes[start : start + step]
        known = graph.known[start : start + step][:, graph.groups]
        yield np.where(known, dense(values), np.nan)


def matrix_tables(graph: Graph, blocks: Iterable[np.ndarray], names: Iterable[Any]) -> Outputs:
    """From blocks of a matrix of shape (n_nodes, len(names))."""
    if graph.node_table is not None and graph.node_table.parts:
        matrix = np.concatenate(list(blocks))
        return frame_tables(graph, pd.DataFrame(matrix, columns=list(map(str, names)), copy=False))
    header = distinct_names([id_name(graph), *map(str, names)])
    return {NODE_TABLE_NAME: OutputTable(_matrix_runs(id_cells(graph), blocks, header))}


def _matrix_runs(ids: pa.ChunkedArray, blocks: Iterable[np.ndarray], header: list[str]) -> Iterator[pa.Table]:
    start = 0
    for block in regrouped(blocks):
        shown = block[: len(ids) - start]
        columns = [pa.array(column, from_pandas=True) for column in np.ascontiguousarray(shown.T)]
        yield pa.table([ids[start : start + len(shown)], *columns], names=header)
        start += len(shown)


def ranking_table(graph: Graph, columns: np.ndarray, scores: np.ndarray) -> pa.Table:
    """A row for each of each node's ranked columns: id, `rank` from 1, `attribute`, `score` and `filled`.

    `columns` and `scores` have the shape (n_nodes, k), as from `top_k`.
    """
    ranked = columns[: graph.n_shown].ravel()
    ranked_scores = scores[: graph.n_shown].ravel()
    nodes, ranks = np.divmod(np.arange(len(ranked)), columns.shape[1])
    results = {
        "rank": ranks + 1,
        "attribute": to_arrow(graph.column_names.to_series())[0].take(ranked),
        "score": ranked_scores,
        "filled": ~graph.known[nodes, graph.groups[ranked]],
    }
    name = distinct_names([*results, id_name(graph)])[-1]
    types = {"type": np.asarray(graph.node_types, object)[nodes]} if has_several_tables(graph) else {}
    return pa.table({**types, name: id_cells(graph).take(nodes), **results}).filter(ranked_scores > -np.inf)
