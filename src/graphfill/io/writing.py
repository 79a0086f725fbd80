"""Write tables and graphs, whole or not at all."""

import csv
import gzip
import io
import json
import os
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from graphfill.columns.cells import is_numeric, is_text
from graphfill.errors import InputError
from graphfill.graph import Graph
from graphfill.ingest.names import distinct_names
from graphfill.ingest.node_table import regrouped
from graphfill.ingest.objects import frame_sheet, to_arrow
from graphfill.io.files import format_of
from graphfill.io.stored_types import number_types as number_types
from graphfill.io.writers import arrays, workbooks
from graphfill.io.writers.graph_files import gexf_lines, graphml_lines
from graphfill.utils.atomic import check_writable, replacing

DELIMITERS = {".csv": ",", ".tsv": "\t", ".txt": "\t", "": ","}
TABLES = (*DELIMITERS, ".parquet", ".xlsx")
GRAPHS = (".graphml", ".gexf")
ARRAYS = (".npy", ".npz")
_CELLS_AT_ONCE = 2**20


def write(
    graph: Graph,
    path: str | os.PathLike[str],
    nodes: str | os.PathLike[str] | None = None,
    table: pd.DataFrame | None = None,
) -> None:
    """Write a graph so that ``read(path, nodes)`` gives it back.

    Parameters
    ----------
    path : GraphML or GEXF for the whole graph; .npz for its matrices; CSV, TSV, Parquet or xlsx for its edges
    nodes : CSV, TSV, Parquet or xlsx for the node table
    table : a frame with a row per node, such as an imputer's result, to write as the node table
    """
    check_output(path, (*TABLES, *GRAPHS, ".npz"), others=[] if nodes is None else [nodes])
    if nodes is not None:
        check_output(nodes, TABLES)
    if table is not None and len(table) != graph.n_nodes:
        raise InputError(f"`table` has {len(table)} rows, but the graph has {graph.n_nodes} nodes.")

    def write_nodes(target: Path) -> None:
        if table is not None:
            write_table(target, [node_results(graph, table)], graph)
        elif graph.node_table is not None:
            write_table(
                target, [graph.node_table.cells], graph, number_types(graph, False, format_of(target))
            )
        else:
            write_table(target, matrix_tables(graph, _with_gaps(graph), graph.column_names), graph)

    suffix = format_of(Path(path))
    if suffix == ".npz":
        with replacing(path) as scratch:
            arrays.write_npz(scratch, graph, None, graph.column_names)
    elif suffix in GRAPHS:
        write_nodes(Path(path))
    else:
        write_table(Path(path), [_edge_table(graph)], graph)
    if nodes is not None:
        write_nodes(Path(nodes))


def check_output(
    path: str | os.PathLike[str], formats: Iterable[str], others: Iterable[str | os.PathLike[str]] = ()
) -> None:
    """Refuse a path that is not writable, is one of the `others`, or has no suffix among `formats`."""
    target, suffix = Path(path), format_of(Path(path))
    check_writable(target, others)
    packed = target.suffix.lower() != suffix
    if suffix not in formats or (
        packed and (target.suffix.lower() != ".gz" or suffix not in (*DELIMITERS, *GRAPHS))
    ):
        raise InputError(
            f"Cannot write {target}: its name must end in one of {', '.join(filter(None, formats))}."
        )


def id_name(graph: Graph) -> str:
    return graph.node_table.id_column if graph.node_table else "id"


def id_cells(graph: Graph) -> pa.Array | pa.ChunkedArray:
    """The ids as the user wrote them."""
    return graph.node_table.cells[id_name(graph)] if graph.node_table else to_arrow(graph.ids.to_series())[0]


def node_results(graph: Graph, results: pd.DataFrame, with_table: bool = False) -> pa.Table:
    """The ids, then the user's other columns if asked for, then a frame that has a row per node."""
    cells = frame_sheet(results, "The table")[0].cells
    own = {id_name(graph): id_cells(graph)}
    if with_table and graph.node_table:
        own |= dict(zip(graph.node_table.cells.column_names, graph.node_table.cells.columns, strict=True))
    if not with_table and id_name(graph) in cells.column_names:
        return cells
    # A result keeps its name; a column of the user's that has the same one is numbered.
    names = distinct_names([*cells.column_names, *own])[cells.num_columns :]
    return pa.table([*own.values(), *cells.columns], names=[*names, *cells.column_names])


def _with_gaps(graph: Graph) -> Iterator[np.ndarray]:
    """Dense blocks of the attributes, with NaN in the gaps."""
    step = max(1, _CELLS_AT_ONCE // max(1, graph.n_columns))
    for start in range(0, graph.n_nodes, step):
        values = graph.attributes[start : start + step]
        known = graph.known[start : start + step][:, graph.groups]
        yield np.where(known, values if isinstance(values, np.ndarray) else values.toarray(), np.nan)


def write_matrix(path: Path, blocks: Iterable[np.ndarray], graph: Graph, names: list[Any]) -> None:
    """Blocks of a matrix with a row per node: alone in an .npy file, or with the graph in an .npz."""
    with replacing(path) as scratch:
        if format_of(path) == ".npz":
            arrays.write_npz(scratch, graph, blocks, names)
        else:
            with scratch.open("wb") as file:
                arrays.write_rows(file, blocks, graph.n_nodes)


def matrix_tables(graph: Graph, blocks: Iterable[np.ndarray], names: Iterable[Any]) -> Iterator[pa.Table]:
    """Blocks of a matrix with a row per node, as tables that start with the ids."""
    ids, start = id_cells(graph), 0
    header = distinct_names([id_name(graph), *map(str, names)])
    for block in regrouped(blocks):
        columns = [pa.array(column, from_pandas=True) for column in np.ascontiguousarray(block.T)]
        yield pa.table([ids[start : start + len(block)], *columns], names=header)
        start += len(block)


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


def _edge_table(graph: Graph) -> pa.Table:
    upper, ids = sparse.triu(graph.adjacency, format="coo"), id_cells(graph)
    weights = {"weight": upper.data} if (upper.data != 1).any() else {}
    return pa.table({"source": ids.take(upper.row), "target": ids.take(upper.col), **weights})


def write_table(
    path: Path, blocks: Iterable[pa.Table], graph: Graph, numbers: dict[str, pa.DataType] | None = None
) -> None:
    """Write runs of rows in the format of the path's suffix. For GraphML and GEXF they are the nodes."""
    suffix, remaining = format_of(path), iter(blocks)
    first = next(remaining)
    types = dict(zip(first.column_names, first.schema.types, strict=True)) | (numbers or {})
    tables = chain([first], remaining)
    with replacing(path) as scratch:
        if suffix == ".parquet":
            _write_parquet(scratch, tables, pa.schema(types))
        elif suffix == ".xlsx":
            workbooks.write_workbook(
                scratch, list(types), _rows(tables), list(map(is_numeric, types.values()))
            )
        else:
            with scratch.open("wb") as raw:
                packed: Any = (
                    gzip.GzipFile("", "wb", 6, raw, mtime=0) if path.suffix.lower() == ".gz" else raw
                )
                with io.TextIOWrapper(packed, "utf-8", newline="") as file:
                    if suffix in GRAPHS:
                        kinds = {
                            name: _xml_type(kind) for name, kind in types.items() if name != id_name(graph)
                        }
                        rows = _rows(table.select(list(kinds)) for table in tables)
                        file.writelines(
                            (gexf_lines if suffix == ".gexf" else graphml_lines)(graph, kinds, rows)
                        )
                    else:
                        write_delimited(file, tables, DELIMITERS[suffix])


class _UnixLines:
    """The csv module quotes a lone carriage return only if rows end in one, so that end is swapped here."""

    def __init__(self, file: Any) -> None:
        self.file = file

    def write(self, row: str) -> None:
        self.file.write(row[:-2] + "\n")


def write_delimited(file: Any, tables: Iterable[pa.Table], delimiter: str = ",") -> None:
    writer = csv.writer(_UnixLines(file), delimiter=delimiter)
    for number, table in enumerate(tables):
        if number == 0:
            writer.writerow(table.column_names)
        writer.writerows(_rows([table]))


def _write_parquet(path: Path, tables: Iterable[pa.Table], schema: pa.Schema) -> None:
    from pyarrow import parquet

    with parquet.ParquetWriter(path, schema) as writer:
        for table in tables:
            # A saved model's fills may have more decimals than this table's decimal type.
            writer.write_table(table.cast(schema, safe=False))


def _xml_type(kind: pa.DataType) -> str:
    if pa.types.is_boolean(kind):
        return "boolean"
    if pa.types.is_integer(kind):
        return "long"
    return "double" if is_numeric(kind) else "string"


def _rows(tables: Iterable[pa.Table]) -> Iterator[tuple[Any, ...]]:
    """Each row's cells as text or None."""
    for table in tables:
        if not table.num_columns:
            yield from [()] * len(table)
        for batch in table.combine_chunks().to_batches(max(1, _CELLS_AT_ONCE // max(1, table.num_columns))):
            yield from zip(*map(_texts, batch.columns), strict=True)


def _texts(column: pa.Array) -> Any:
    if is_text(column.type) or is_numeric(column.type) or pa.types.is_boolean(column.type):
        return pc.cast(column, pa.string()).to_numpy(zero_copy_only=False)
    return [
        cell
        if cell is None
        else json.dumps(cell, ensure_ascii=False, default=str)
        if isinstance(cell, list | dict)
        else str(cell)
        for cell in column.to_pylist()
    ]
