"""Write tables and graphs in the format that a path's suffix names, whole or not at all."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import parquet

from graphfill.errors import InputError
from graphfill.graph import Graph, as_graph
from graphfill.ingest.names import distinct_names
from graphfill.io.files import format_of
from graphfill.io.results import NODE_TABLE_NAME, Frames, Outputs, frame_tables, id_cells, id_name, own_tables
from graphfill.io.writers import arrays, folders
from graphfill.io.writers.database import is_our_database, refuse_journals, seal, write_database
from graphfill.io.writers.database_copy import write_copy
from graphfill.io.writers.delimited import DELIMITERS, open_text, write_delimited
from graphfill.io.writers.edges import edge_table, node_names
from graphfill.io.writers.graph_files import gexf_lines, graphml_lines
from graphfill.io.writers.types import OutputTable, stacked, typed
from graphfill.io.writers.workbooks import is_our_workbook, write_workbook
from graphfill.utils.atomic import PathLike, check_folder, check_writable, replacing

DATABASES = (".sqlite", ".sqlite3", ".db")
TABLES = (*DELIMITERS, ".parquet", ".xlsx", *DATABASES)
GRAPHS = (".graphml", ".gexf")
ARRAYS = (".npy", ".npz")


def write(graph: Graph, path: PathLike, nodes: PathLike | None = None, table: Frames | None = None) -> None:
    """Write a graph so that ``read(path, nodes)`` gives it back.

    Parameters
    ----------
    path : GraphML or GEXF for the whole graph; .npz for its matrices; CSV, TSV, Parquet or xlsx for its edges
    nodes : CSV, TSV, Parquet or xlsx for the node table
    table : a frame with a row per node, such as an imputer's result, to write as the node table
    """
    graph = as_graph(graph)
    check_output(path, (*TABLES, *GRAPHS, ".npz"), others=[] if nodes is None else [nodes])
    if nodes is not None:
        check_output(nodes, TABLES)
    if table is not None:
        n_rows = sum(map(len, table.values())) if isinstance(table, Mapping) else len(table)
        if n_rows != graph.n_shown:
            raise InputError(f"`table` has {n_rows} rows, but the graph has {graph.n_shown} nodes.")

    def node_tables() -> Outputs:
        return own_tables(graph) if table is None else frame_tables(graph, table)

    suffix = format_of(Path(path))
    if suffix == ".npz":
        with replacing(path) as scratch:
            arrays.write_npz(scratch, graph, None, graph.column_names)
    elif suffix in GRAPHS:
        write_graph_file(Path(path), node_tables(), graph)
    else:
        write_tables(Path(path), {"edges": edge_table(graph, id_cells(graph), not graph.ids.is_unique)})
    if nodes is not None:
        write_tables(Path(nodes), {NODE_TABLE_NAME: one_table(node_tables())})


def check_output(path: PathLike, formats: Iterable[str], others: Iterable[PathLike] = ()) -> None:
    """Refuse a file that is not writable, is one of the `others`, or has no suffix among `formats`."""
    target = Path(path)
    inputs = []
    for other in map(Path, others):
        # Every table in a folder that is read is an input.
        inputs += list(other.rglob("*")) if other.is_dir() else [other]
    check_writable(target, inputs)
    suffix = format_of(target)
    endings = (suffix, ".gz") if suffix in (*DELIMITERS, *GRAPHS) else (suffix,)
    if suffix not in formats or target.suffix.lower() not in endings:
        raise InputError(
            f"Cannot write {target}: its name must end in one of {', '.join(filter(None, formats))}."
        )
    check_replaceable(target, several=False)


def check_replaceable(path: Path, several: bool) -> None:
    """Refuse to replace a database, or for `several` tables a workbook, unless it is our earlier output."""
    suffix = format_of(path)
    if suffix in DATABASES:
        refuse_journals(path)
    elif suffix != ".xlsx" or not several:
        return
    ours = is_our_database if suffix in DATABASES else is_our_workbook
    if path.is_file() and path.stat().st_size and not ours(path):
        raise InputError(
            f"Cannot replace {path}: graphfill did not write it, or it has changed since. "
            "Choose another name."
        )


def check_output_folder(path: Path, others: Iterable[PathLike] = ()) -> None:
    check_folder(path, others, folders.is_our_file)


def write_folder(path: Path, tables: Outputs) -> None:
    """A file for each table: CSV, unless the folder's own name ends in .parquet or .tsv."""
    suffix = path.suffix.lower() if path.suffix.lower() in (".parquet", ".tsv") else ".csv"
    with folders.writing_folder(path) as scratch:
        for name, table in zip(folders.safe_names(tables, 60), tables.values(), strict=True):
            _write_file(scratch / f"{name}{suffix}", suffix, table)


def write_tables(path: Path, tables: Outputs) -> None:
    """A workbook or a database holds several tables, and any other file one."""
    suffix = format_of(path)
    check_replaceable(path, len(tables) > 1)
    with replacing(path) as scratch:
        if suffix == ".xlsx":
            write_workbook(scratch, dict(zip(folders.safe_names(tables, 31), tables.values(), strict=True)))
        elif suffix in DATABASES:
            write_database(scratch, tables)
        else:
            _write_file(scratch, suffix, one_table(tables))


def write_database_copy(path: Path, graph: Graph, runs: Iterable[pa.Table]) -> list[str]:
    """The graph's SQLite file with the fills in these runs of the node table. Returns notes for the user."""
    filled = pa.concat_tables(runs, promote_options="permissive")
    check_replaceable(path, several=True)
    with replacing(path) as scratch:
        notes = write_copy(scratch, graph, filled)
        seal(scratch)
    return notes


def one_table(tables: Outputs) -> OutputTable:
    """For a file that holds one table: the nodes' tables below one another, after columns `type` and `id`."""
    first = next(iter(tables.values()))
    if len(tables) == 1 or all(table.ids is None for table in tables.values()):
        return first
    return stacked([_with_type_and_id(name, table) for name, table in tables.items() if not table.only_links])


def _with_type_and_id(node_type: str, table: OutputTable) -> OutputTable:
    cells = pa.concat_tables(table.runs)
    if len(table.primary_key) == 1:
        cells = cells.drop_columns(table.primary_key[0])
    header = distinct_names(["type", "id", *cells.column_names])
    columns = [pa.repeat(node_type, len(cells)), table.ids, *cells.columns]
    return OutputTable([pa.table(columns, names=header)], table.types)


def _write_file(path: Path, suffix: str, table: OutputTable) -> None:
    if suffix == ".parquet":
        _write_parquet(path, table)
    else:
        with open_text(path) as file:
            write_delimited(file, table.runs, DELIMITERS[suffix], table.for_postgres)


def _write_parquet(path: Path, table: OutputTable) -> None:
    words = table.column_types()
    typed_table = OutputTable(
        pa.table({name: typed(run[name], word) for name, word in words.items()})
        for run in table.gathered().runs
    )
    with parquet.ParquetWriter(path, typed_table.peek().schema) as writer:
        for run in typed_table.runs:
            writer.write_table(run)


def write_graph_file(path: Path, tables: Outputs, graph: Graph) -> None:
    """GraphML or GEXF, in which `tables` are the nodes' attributes."""
    nodes = one_table(tables)
    ids = pa.array(node_names(graph).astype(str), pa.large_string())
    nodes.runs = (run.drop_columns({id_name(graph)} & set(run.column_names)) for run in nodes.runs)
    lines = gexf_lines if format_of(path) == ".gexf" else graphml_lines
    with replacing(path) as scratch, open_text(scratch) as file:
        file.writelines(lines(graph, ids, nodes, edge_table(graph, ids)))


def write_matrix(path: Path, blocks: Iterable[np.ndarray], graph: Graph, names: list[Any]) -> None:
    """Blocks of a matrix with a row per node: alone in an .npy file, or with the graph in an .npz."""
    with replacing(path) as scratch:
        if format_of(path) == ".npz":
            arrays.write_npz(scratch, graph, blocks, names)
        else:
            with scratch.open("wb") as file:
                arrays.write_rows(file, blocks, graph.n_shown)
