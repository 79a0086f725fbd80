"""`read`: choose the reader by the file's suffix, and join the graph with its node table."""

import os
from pathlib import Path
from typing import Any, Unpack, cast

import numpy as np
import pyarrow as pa
from scipy import sparse

from graphfill.errors import InputError
from graphfill.graph import Graph
from graphfill.ingest.assembly import assemble
from graphfill.ingest.joining import joined, rekeyed
from graphfill.ingest.options import TableOptions, check_options
from graphfill.ingest.sheet import Sheet
from graphfill.io.files import format_of
from graphfill.io.formats import arrays, graph_files, records, workbooks
from graphfill.io.formats.delimited import read_delimited
from graphfill.io.formats.headers import Grid, to_sheet
from graphfill.io.formats.parquet import read_parquet
from graphfill.io.formats.planetoid import read_planetoid

MATRICES = (".npz", ".npy", ".mtx")
WORKBOOKS = (".xlsx", ".xlsm")
JSON = (".json", ".jsonl", ".ndjson")
PARQUET = (".parquet", ".pq")
UNSUPPORTED = {
    ".xls": ".xlsx",
    ".ods": ".xlsx",
    ".gephi": "GEXF",
    ".net": "GraphML",
    ".feather": "Parquet",
    ".dot": "GraphML",
    ".zip": "an unpacked file",
}


class ReadOptions(TableOptions, total=False):
    """The options of `TableOptions`, and those that only files need.

    header, node_header : whether the first row of the edge list, or of the node table, names the columns
    delimiter, encoding : of the text files
    sheet, node_sheet : the worksheets to read
    zero_rows : "missing" or "known", for the all-zero rows of an attribute matrix
    """

    header: bool | None
    node_header: bool | None
    delimiter: str | None
    encoding: str | None
    sheet: str | None
    node_sheet: str | None
    zero_rows: str | None


def read(
    path: str | os.PathLike[str], nodes: str | os.PathLike[str] | None = None, **options: Unpack[ReadOptions]
) -> Graph:
    """Read a graph from a file, with an optional node table.

    Parameters
    ----------
    path : an edge list (CSV, TSV, whitespace, Parquet, xlsx, JSON, JSON Lines), a graph file (GraphML,
        GEXF, GML, Matrix Market, .npz) or a folder of Planetoid files. Text formats may be compressed.
    nodes : a node table in any format of an edge list, or a matrix with a row per node
    **options : see `ReadOptions`. Each is the command line's flag of the same name.

    Raises
    ------
    InputError
        If a file is unusable or ambiguous. The message names the option that settles it.
    """
    file_only = ReadOptions.__annotations__.keys() - TableOptions.__annotations__.keys()
    table_options = cast(TableOptions, {key: value for key, value in options.items() if key not in file_only})
    check_options(table_options)
    path, nodes = _existing(path), None if nodes is None else _existing(nodes)
    if nodes is not None and format_of(nodes) in MATRICES:
        return _with_matrix(read(path, **options), nodes, options)
    edges: Sheet | Grid
    own: Sheet | Grid | None
    if (graph := _read_matrices(path, options)) is None:
        edges, own = _read_graph(path, options)
    elif nodes is None:
        if given := [key for key, value in table_options.items() if value]:
            raise InputError(f"{path} holds matrices, so the option {given[0]!r} for tables does not apply.")
        return graph
    else:
        edges, own = _as_sheets(graph, path)
    table = None if nodes is None else _read_table(nodes, options, is_edges=False)
    if isinstance(own, Grid):
        own, table = None, table or own
    if isinstance(edges, Grid):
        edges = to_sheet(edges, options.get("header"), table.cells[1:] if table else None, is_edges=True)
    if isinstance(table, Grid):
        table = to_sheet(table, options.get("node_header"), edges.cells, is_edges=False)
    if own is not None:
        table = joined(edges, own, table, table_options) if table else rekeyed(edges, own, table_options)
        table_options["id"] = table.id_column
    return Graph.from_assembly(assemble(edges, table, table_options), table_options)


def _existing(path: str | os.PathLike[str]) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise TypeError(f"Expected a path, not {type(path).__name__}. For frames, use Graph.from_frames.")
    found = Path(path).expanduser()
    if not found.exists():
        raise InputError(f"{found} does not exist.")
    if format_of(found) in UNSUPPORTED:
        raise InputError(
            f"{found} is in a format that is not read. Save it as {UNSUPPORTED[format_of(found)]}."
        )
    return found


def _is_parquet(path: Path) -> bool:
    return format_of(path) in PARQUET or (path.is_dir() and any(path.rglob("*.parquet")))


def _read_matrices(path: Path, options: ReadOptions) -> Graph | None:
    zero_rows, suffix = options.get("zero_rows"), format_of(path)
    if path.is_dir() and not _is_parquet(path):
        return read_planetoid(path, None, zero_rows)
    if path.name.startswith("ind.") and suffix in (".graph", ".allx", ".x"):
        return read_planetoid(path.parent, path.stem[4:], zero_rows)
    if suffix == ".npz":
        return arrays.read_npz(path, zero_rows)
    if suffix in MATRICES:
        matrix = arrays.read_matrix(path)
        ids = range(1, matrix.shape[0] + 1) if suffix == ".mtx" else None
        return arrays.matrix_graph(path, matrix, None, None, None, ids=ids)
    return None


def _read_graph(path: Path, options: ReadOptions) -> tuple[Sheet | Grid, Sheet | Grid | None]:
    """A file's edges, and the nodes that it lists itself."""
    suffix = format_of(path)
    if suffix in (".graphml", ".xml"):
        return graph_files.read_graphml(path)
    if suffix == ".gexf":
        return graph_files.read_gexf(path)
    if suffix == ".gml":
        return graph_files.read_gml(path, options.get("encoding"))
    if suffix in JSON:
        return records.read_json_graph(path, options.get("encoding"))
    edges = _read_table(path, options, is_edges=True)
    if suffix in WORKBOOKS:
        return edges, workbooks.read_workbook(path, None, workbooks.NODE_SHEETS, required=False)
    return edges, None


def _read_table(path: Path, options: ReadOptions, is_edges: bool) -> Sheet | Grid:
    suffix = format_of(path)
    if _is_parquet(path):
        return read_parquet(path)
    if suffix in JSON:
        return records.read_json_nodes(path, options.get("encoding"))
    if suffix in WORKBOOKS:
        sheet, usual = (
            (options.get("sheet"), workbooks.EDGE_SHEETS)
            if is_edges
            else (options.get("node_sheet"), workbooks.NODE_SHEETS)
        )
        return cast(Grid, workbooks.read_workbook(path, sheet, usual))
    if suffix in (".graphml", ".gexf", ".gml"):
        return cast(Sheet, _read_graph(path, options)[1])
    return read_delimited(path, options.get("delimiter"), options.get("encoding"))


def _as_sheets(graph: Graph, path: Path) -> tuple[Sheet, Sheet]:
    """A matrix's edges and numbered nodes, to be joined with a table."""
    if graph.n_columns:
        raise InputError(f"{path} has attributes of its own, so it cannot take a node table (--nodes) too.")
    upper = sparse.triu(graph.adjacency, format="coo")
    ids = pa.array(graph.ids.to_numpy())
    cells = pa.table({"source": ids.take(upper.row), "target": ids.take(upper.col), "weight": upper.data})
    return Sheet(str(path), cells, directed=graph.was_directed), Sheet(
        str(path), pa.table({"id": ids}), id_column="id"
    )


def _with_matrix(graph: Graph, path: Path, options: ReadOptions) -> Graph:
    """`graph` with a matrix as its attributes. Row i belongs to the node numbered i."""
    if graph.n_columns:
        raise InputError(f"The graph has attributes of its own, so it cannot take {path} too.")
    attributes: Any = arrays.read_matrix(path)
    n_rows, names = attributes.shape[0], graph.ids.astype(str)
    numbers = (
        names.astype(np.int64).to_numpy() if names.str.fullmatch(r"0|[1-9]\d{0,17}").all() else np.array([-1])
    )
    first = int(numbers.min() > 0 and numbers.max() == n_rows)
    if numbers.min() < 0 or numbers.max() - first >= n_rows:
        raise InputError(
            f"{path} is a matrix of {n_rows} rows with no ids, "
            f"so the nodes must be numbered from 0 to {n_rows - 1}."
        )
    links = graph.adjacency.tocoo()
    ends = numbers[links.row] - first, numbers[links.col] - first
    adjacency = sparse.coo_array((links.data, ends), shape=(n_rows, n_rows))
    result = arrays.matrix_graph(
        path, adjacency, attributes, None, options.get("zero_rows"), ids=range(first, first + n_rows)
    )
    result.load, result.was_directed = graph.load, graph.was_directed
    return result
