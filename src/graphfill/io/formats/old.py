"""Choose the reader by the file's suffix."""

import os
from pathlib import Path
from types import SimpleNamespace
from typing import Any, cast

from graphfill.errors import InputError
from graphfill.graph import Graph
from graphfill.ingest.options import ReadOptions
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


def read_matrices(path: Any) -> Any:
    path = _existing(path)
    found: dict[str, Any] = dict.fromkeys(("attributes", "observed", "labels", "ids", "column_names"))
    if format_of(path) in MATRICES[1:]:
        matrix = arrays.read_matrix(path)
        ids = range(1, matrix.shape[0] + 1) if format_of(path) == ".mtx" else None
        return SimpleNamespace(**found | {"adjacency": matrix, "ids": ids})
    graph = _read_matrices(path, {"zero_rows": "known"} if path.suffix == ".npz" else {})
    if graph is None:
        return None
    found |= {"adjacency": graph.relations["edges"], "labels": graph.labels, "ids": graph.ids}
    if graph.n_columns:
        found |= {"attributes": graph.attributes, "column_names": graph.column_names}
        found["observed"] = None if graph.observed.all() else graph.observed
    return SimpleNamespace(**found)


def read_tables(path: Any, options: Any, role: str = "graph", known_ids: Any = None) -> dict[str, Any]:
    path = _existing(path)
    if role == "nodes":
        table = _read_table(path, options, False)
        return {
            "nodes": to_sheet(table, options.get("node_header"), known_ids.cells, is_edges=False)
            if isinstance(table, Grid)
            else table
        }
    edges, own = _read_graph(path, options)
    if isinstance(edges, Grid):
        edges = to_sheet(edges, options.get("header"), None, is_edges=True)
    if own is None:
        return {"edges": edges}
    if isinstance(own, Grid):
        own = to_sheet(own, options.get("node_header"), edges.cells, is_edges=False)
    edges.role, own.role = "edges", "nodes"
    return {"edges": edges, "nodes": own}
