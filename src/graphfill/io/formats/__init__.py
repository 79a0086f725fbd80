"""A module per file format. Each yields named tables or matrices, with what the file itself declares."""

import os
import re
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, Literal

from graphfill.ingest.table import Table
from graphfill.io.files import PARQUET, existing
from graphfill.io.formats import arrays, ogb
from graphfill.io.formats.adjacency_lists import read_sif
from graphfill.io.formats.arrays import Matrices
from graphfill.io.formats.database import is_database, read_database
from graphfill.io.formats.detection import UNREAD, detect_format, detect_text_format, refusal
from graphfill.io.formats.folders import is_parquet_table, read_folder
from graphfill.io.formats.gexf import read_gexf
from graphfill.io.formats.gml import read_gml
from graphfill.io.formats.graphml import read_graphml
from graphfill.io.formats.json_files import read_json
from graphfill.io.formats.pajek import read_pajek
from graphfill.io.formats.parquet import read_parquet
from graphfill.io.formats.planetoid import read_planetoid
from graphfill.io.formats.request import Request, Tables
from graphfill.io.formats.sociomatrix import split_sociomatrix
from graphfill.io.formats.text import read_lines, read_text
from graphfill.io.formats.workbooks import read_workbook

__all__ = ["MATRICES", "Matrices", "is_parquet_table", "read_matrices", "read_tables"]


def _read_parquet(request: Request) -> Tables:
    table = read_parquet(request.path)
    return (request.may_reshape and split_sociomatrix(table)) or {request.path.name: table}


TABLES: dict[str, Callable[[Request], Tables]] = {
    **dict.fromkeys(PARQUET, _read_parquet),
    **dict.fromkeys((".xlsx", ".xlsm"), read_workbook),
    **dict.fromkeys((".json", ".jsonl", ".ndjson", ".cyjs"), read_json),
    **dict.fromkeys((".graphml", ".graphmlz"), read_graphml),
    **dict.fromkeys((".paj", ".clu"), read_pajek),
    ".gexf": read_gexf,
    ".gml": read_gml,
    ".sif": read_sif,
}
MATRICES: dict[str, Callable[[Path], Matrices]] = {
    ".npz": arrays.read_npz,
    ".npy": arrays.read_npy,
    ".mtx": arrays.read_matrix_market,
    ".mat": arrays.read_mat,
}


def read_tables(
    path: str | os.PathLike[str],
    options: Mapping[str, Any],
    role: Literal["graph", "nodes"] = "graph",
    beside: Iterable[Table] = (),
) -> Tables:
    """The tables in a file, a folder or a database, by name.

    A graph file gives its edges and its nodes, each with that `role`. A plain table gives itself, and a
    folder or a workbook each of its tables; their role is None unless their header or name declares it.

    Parameters
    ----------
    options : the reading options; `nodes` is true if the user gave a node table too
    role : whether the path was given as the graph, or as a node table
    beside : the graph's other tables, which are looked at only if it is in doubt whether a row is a header
    """
    if is_database(path):
        return read_database(path, options if role == "graph" else {})
    tables = _read(Request(existing(path), options, role, beside))
    listed = {name: table for name, table in tables.items() if table.role == "nodes"}
    return listed if role == "nodes" and listed else tables


def read_matrices(path: str | os.PathLike[str], options: Mapping[str, Any]) -> Matrices | None:
    """The graph in a file or a folder of matrices, or None if `path` is anything else."""
    if not (path := Path(path).expanduser()).exists():
        return None
    if any(path.glob("ind.*.graph")) or re.fullmatch(r"ind\..+\.(graph|allx|x)", path.name):
        return read_planetoid(path, options.get("zero_rows"))
    if path.is_dir():
        return ogb.read_ogb(raw) if (raw := ogb.raw_folder(path)) else None
    reader = MATRICES.get(detect_format(path))
    return arrays.as_graph(path, reader(path)) if reader else None


def _read(request: Request) -> Tables:
    if request.path.is_dir():
        return read_folder(request, _read)
    suffix: str | None = detect_format(request.path)
    if suffix not in TABLES | UNREAD:
        data = read_lines(request)
        if (suffix := detect_text_format(data)) is None:
            return read_text(request, data)
    if suffix in UNREAD:
        raise refusal(request.path, suffix)
    return TABLES[suffix](request)
