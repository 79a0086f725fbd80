"""A module per file format. Each yields named tables or matrices, with what the file itself declares."""

import os
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

import pyarrow as pa

from graphfill.errors import InputError
from graphfill.ingest.names import named_ends
from graphfill.ingest.table import Table
from graphfill.io.files import PARQUET, existing, format_of
from graphfill.io.formats import arrays, edge_lists, ogb, parts
from graphfill.io.formats.arrays import Matrices
from graphfill.io.formats.database import is_database, read_database
from graphfill.io.formats.gexf import read_gexf
from graphfill.io.formats.gml import read_gml
from graphfill.io.formats.graphml import read_graphml
from graphfill.io.formats.json_files import read_json
from graphfill.io.formats.pajek import read_pajek
from graphfill.io.formats.parquet import Rows, read_parquet
from graphfill.io.formats.planetoid import read_planetoid
from graphfill.io.formats.request import EDGE_NAMES, NODE_NAMES, Request, Tables
from graphfill.io.formats.text import read_lines, read_text
from graphfill.io.formats.workbooks import read_workbook

__all__ = ["MATRICES", "Matrices", "is_parquet_table", "read_matrices", "read_tables"]

_GRAPHML = "Open it in {} and export it as GraphML."
# By suffix: a reader of tables, a reader of matrices, or a format that is not read and the way out.
TABLES: dict[str, Callable[[Request], Tables]] = {
    **dict.fromkeys(PARQUET, lambda request: {request.path.name: read_parquet(request.path)}),
    **dict.fromkeys((".xlsx", ".xlsm"), read_workbook),
    **dict.fromkeys((".json", ".jsonl", ".ndjson", ".cyjs"), read_json),
    ".graphml": read_graphml,
    ".gexf": read_gexf,
    ".gml": read_gml,
    ".paj": read_pajek,
    ".sif": edge_lists.read_sif,
    **dict.fromkeys((".adjlist", ".adj"), edge_lists.read_adjacency_list),
}
MATRICES: dict[str, Callable[[Path], Matrices]] = {
    ".npz": arrays.read_npz,
    ".npy": arrays.read_npy,
    ".mtx": arrays.read_matrix_market,
    ".mat": arrays.read_mat,
}
UNREAD = {
    **dict.fromkeys((".dl", ".##h", ".##d"), ("a UCINET file", "Export it from UCINET as Pajek or as CSV.")),
    ".gdf": ("a GDF file", _GRAPHML.format("Gephi")),
    ".gephi": ("a Gephi project", _GRAPHML.format("Gephi")),
    ".vna": ("a NetDraw VNA file", _GRAPHML.format("Gephi")),
    ".tgf": ("a Trivial Graph Format (TGF) file", _GRAPHML.format("yEd")),
    ".xgmml": ("an XGMML file", _GRAPHML.format("Cytoscape")),
    **dict.fromkeys(
        (".cys", ".cx", ".cx2"), ("a Cytoscape session or CX file", _GRAPHML.format("Cytoscape"))
    ),
    ".metis": edge_lists.METIS,
    ".dimacs": ("a DIMACS file", "Save it as an edge list, with two ids a line."),
    **dict.fromkeys((".dot", ".gv"), ("a Graphviz DOT file", "Convert it with gv2gml.")),
    **dict.fromkeys((".xls", ".xlsb", ".ods"), ("a workbook in another format", "Save it as .xlsx.")),
    **dict.fromkeys((".feather", ".arrow"), ("an Arrow file", "Save it as Parquet.")),
    **dict.fromkeys((".rds", ".rda", ".rdata"), ("an R object", "Save it with write_graph or write.csv.")),
    **dict.fromkeys(
        (".pkl", ".pickle", ".gpickle", ".pt"),
        ("a pickle", "It could run code. Load it in Python if you trust it, and use a Graph.from_ method."),
    ),
    **dict.fromkeys((".zip", ".tar", ".tgz", ".7z"), ("an archive", "Unpack it.")),
    ".html": ("a web page", "Download the raw file."),
}
# How a text file of any other suffix starts, if it is in one of those formats.
_XML = r"(?s)(<[?!][^>]*>\s*)*"
SIGNATURES = {
    _XML + r"<graphml\b": ".graphml",
    _XML + r"<gexf\b": ".gexf",
    _XML + r"<graph\b": ".xgmml",
    r"(?i)<!doctype html|<html\b": ".html",
    _XML + r"<\w+( xmlns|>\s*<)|<\?xml": ".graphml",
    r"(?i)(%.*\s+)*\*(vertices\s+\d|network\b)": ".paj",
    r"(?i)((#|creator|version).*\s+)*graph\s*\[": ".gml",
    r"(?i)nodedef>": ".gdf",
    r"(?i)dl\b[\s,]+(n|nr|nm|format)\b": ".dl",
    r"(?i)\*node data": ".vna",
    r"(\d+( [^#\n]*)?\r?\n)+#\r?\n\d+ \d": ".tgf",
    r"(c( .*)?\s+)*p (edge|sp|col) \d+ \d": ".dimacs",
    r"(strict )?(di)?graph\b[^\n,]*\{": ".dot",
}
_TABLE_FILES = (".csv", ".tsv", ".xlsx", ".json", ".jsonl", ".ndjson", *PARQUET)
_ABOUT = re.compile(r"(?i)readme|licen[cs]e|(datapackage|.*metadata|manifest|schema)\.json")


def read_tables(
    path: str | os.PathLike[str],
    options: Mapping[str, Any],
    role: Literal["graph", "nodes"] = "graph",
    beside: Iterable[Table] = (),
) -> Tables:
    """The tables in a file or a folder, by name.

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


def read_matrices(
    path: str | os.PathLike[str], options: Mapping[str, Any], role: Literal["graph", "nodes"] = "graph"
) -> Matrices | None:
    """What a file or a folder of matrices holds, or None if it is in a format of tables."""
    if not (path := Path(path).expanduser()).exists():
        return None
    if any(path.glob("ind.*.graph")) or re.fullmatch(r"ind\..+\.(graph|allx|x)", path.name):
        return read_planetoid(path, options.get("zero_rows"))
    if path.is_dir():
        return ogb.read_ogb(raw) if (raw := ogb.raw_folder(path)) else None
    if format_of(path) not in MATRICES:
        return None
    found = MATRICES[format_of(path)](path)
    return arrays.as_graph(path, found) if role == "graph" else found


def _read(request: Request) -> Tables:
    if request.path.is_dir():
        return _read_folder(request)
    if (suffix := format_of(request.path)) not in TABLES | UNREAD:
        data = read_lines(request)
        start = data[: 2**16].decode(errors="ignore").lstrip()
        if not (suffix := next((SIGNATURES[mark] for mark in SIGNATURES if re.match(mark, start)), "")):
            return read_text(request, data)
    if suffix in UNREAD:
        raise InputError("{} is {}, which is not read. {}".format(request.path, *UNREAD[suffix]))
    return TABLES[suffix](request)


def _read_folder(request: Request) -> Tables:
    """One table in parts, or a table for each file and each folder of parts."""
    folder = request.path
    files = [file for file in parts.visible_files(folder) if not _ABOUT.match(file.name)]
    konect = [file for file in files if file.name.startswith("out.")]
    files = [file for file in files if format_of(file) in _TABLE_FILES] or konect or files
    if not files:
        raise InputError(f"{folder} is a folder without tables.")
    if len(files) == 1 and files[0].parent == folder and not (folder / "_delta_log").exists():
        return _read(replace(request, path=files[0]))
    is_parquet = all(map(_is_parquet, files))
    if request.role == "nodes" or parts.is_in_parts(folder, files) or (is_parquet and _are_alike(files)):
        return {folder.name: read_parquet(folder) if is_parquet else _read_parts(request, files)}
    tables: Tables = {}
    for entry in dict.fromkeys(folder / file.relative_to(folder).parts[0] for file in files):
        stem = re.sub(r"(\.[a-zA-Z]\w*){1,2}$", "", entry.name)
        found = _read(replace(request, path=entry, role="table"))
        for part, table in found.items():
            if (name := stem if len(found) == 1 else part) in tables:
                raise InputError(
                    f"{tables[name].name} and {table.name} are both the table {name!r}. Move one away."
                )
            declared = (
                "edges" if name.lower() in EDGE_NAMES else "nodes" if name.lower() in NODE_NAMES else None
            )
            tables[name] = replace(table, role=table.role or declared)  # type: ignore[arg-type]
    return tables


def is_parquet_table(path: Path) -> bool:
    """Whether a file or a folder is a single table in Parquet."""
    if not path.is_dir():
        return format_of(path) in PARQUET
    files = [file for file in parts.visible_files(path) if not _ABOUT.match(file.name)]
    files = [file for file in files if format_of(file) in _TABLE_FILES] or files
    stored = bool(files) and all(map(_is_parquet, files))
    return stored and (parts.is_in_parts(path, files) or _are_alike(files))


def _is_parquet(file: Path) -> bool:
    with file.open("rb") as content:
        return format_of(file) in PARQUET or content.read(4) == b"PAR1"


def _are_alike(files: list[Path]) -> bool:
    """Whether Parquet files of any names are one table: they have the same columns or the same ends."""
    headers = [Rows.open(file).schema.names for file in files]
    return len({tuple(named_ends(names) or sorted(names)) for names in headers}) == 1


def _read_parts(request: Request, files: list[Path]) -> Table:
    """Spark leaves some parts empty, and puts the header, if there is one, in each of the others."""
    options, tables = dict(request.options), []
    for file in [file for file in files if file.stat().st_size > 20 * (file.suffix == ".gz")] or files:
        # A part is never a matrix, and only the first is looked at for a header.
        table, *others = _read(replace(request, path=file, options=options | {"source": True})).values()
        if others:
            raise InputError(f"{request.path} is read as one table in parts, but {file.name} holds several.")
        options |= dict.fromkeys(("header", "node_header"), table.has_header)
        for name, value in parts.partition(request.path, file).items():
            if name not in table.names:
                table.cells = table.cells.append_column(
                    name, pa.repeat(pa.scalar(value, pa.string()), len(table.cells))
                )
        tables.append(table)
    whole = replace(tables[0], name=str(request.path), dropped={})
    if not whole.has_header and len({table.cells.num_columns for table in tables}) > 1:
        raise InputError(
            f"The parts of {request.path} have no header, and differ in their number of columns."
        )
    try:
        whole.cells = pa.concat_tables([table.cells for table in tables], promote_options="permissive")
    except pa.ArrowException as error:
        raise InputError(f"The columns of {request.path} do not make one table: {error}") from None
    for table in tables:
        for reason, count in table.dropped.items():
            whole.count_dropped(reason, count)
    return whole
