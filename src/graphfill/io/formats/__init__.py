"""A module per file format. Each yields named tables or matrices, with what the file itself declares."""

import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from graphfill.io.files import PARQUET
from graphfill.io.formats.detection import UNREAD, detect_format, detect_text_format, refusal
from graphfill.io.formats.folders import is_parquet_table, read_folder
from graphfill.io.formats.graphs.gexf import read_gexf
from graphfill.io.formats.graphs.gml import read_gml
from graphfill.io.formats.graphs.graphml import read_graphml
from graphfill.io.formats.graphs.json_files import read_json
from graphfill.io.formats.graphs.pajek import read_pajek
from graphfill.io.formats.graphs.sif import read_sif
from graphfill.io.formats.matrices import arrays, ogb
from graphfill.io.formats.matrices.arrays import Matrices
from graphfill.io.formats.matrices.planetoid import read_planetoid
from graphfill.io.formats.parquet import read_parquet
from graphfill.io.formats.request import NamedTables, ReadRequest
from graphfill.io.formats.text.layouts import read_lines, read_text
from graphfill.io.formats.text.sociomatrix import table_as_sociomatrix
from graphfill.io.formats.workbooks import read_workbook

__all__ = ["MATRIX_READERS", "Matrices", "ReadRequest", "is_parquet_table", "read_matrices", "read_tables"]


def _read_parquet(request: ReadRequest) -> NamedTables:
    table = read_parquet(request.path)
    matrix = table_as_sociomatrix(table, told=request.layout == "matrix") if request.may_reshape else None
    return matrix or {request.path.name: table}


TABLE_READERS: dict[str, Callable[[ReadRequest], NamedTables]] = {
    **dict.fromkeys(PARQUET, _read_parquet),
    **dict.fromkeys((".xlsx", ".xlsm"), read_workbook),
    **dict.fromkeys((".json", ".jsonl", ".ndjson", ".cyjs"), read_json),
    **dict.fromkeys((".graphml", ".graphmlz"), read_graphml),
    **dict.fromkeys((".paj", ".clu"), read_pajek),
    ".gexf": read_gexf,
    ".gml": read_gml,
    ".sif": read_sif,
}
MATRIX_READERS: dict[str, Callable[[Path], Matrices]] = {
    ".npz": arrays.read_npz,
    ".npy": arrays.read_npy,
    ".mtx": arrays.read_matrix_market,
    ".mat": arrays.read_mat,
}


def read_tables(request: ReadRequest) -> NamedTables:
    """The tables in a file or a folder, by name.

    A graph file gives its edges and its nodes, each with that `role`. A plain table gives itself, and a
    folder or a workbook each of its tables; their role is None unless their header or name declares it.
    """
    if request.path.is_dir():
        return read_folder(request, read_tables)
    suffix: str | None = detect_format(request.path)
    if suffix not in TABLE_READERS and suffix not in UNREAD:
        data = read_lines(request)
        suffix = detect_text_format(data)
        if suffix is None:
            return read_text(request, data)
    if suffix in UNREAD:
        raise refusal(request.path, suffix)
    return TABLE_READERS[suffix](request)


def read_matrices(path: Path, options: Mapping[str, Any]) -> Matrices | None:
    """The graph in a file or a folder of matrices, or None if `path` is anything else."""
    if any(path.glob("ind.*.graph")) or re.fullmatch(r"ind\..+\.(graph|allx|x)", path.name):
        return read_planetoid(path, options.get("zero_rows"))
    if path.is_dir():
        raw = ogb.raw_folder(path)
        return ogb.read_ogb(raw) if raw else None
    reader = MATRIX_READERS.get(detect_format(path))
    return arrays.as_graph(path, reader(path)) if reader else None
