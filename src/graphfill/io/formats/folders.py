"""A folder: one table in parts, or a table for each file and each folder of parts."""

import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import pyarrow as pa

from graphfill.errors import InputError
from graphfill.ingest.names import named_ends
from graphfill.ingest.table import Table
from graphfill.io.files import PARQUET, first_bytes, format_of
from graphfill.io.formats import parts
from graphfill.io.formats.collection import read_collection, role_by_word
from graphfill.io.formats.parquet import Rows, read_parquet
from graphfill.io.formats.request import Request, Tables
from graphfill.io.formats.text import read_lines, read_text
from graphfill.utils.wording import some

Reader = Callable[[Request], Tables]
_TABLE_FILES = (".csv", ".tsv", ".xlsx", ".json", ".jsonl", ".ndjson", *PARQUET)
_ABOUT = re.compile(r"(?i)readme|licen[cs]e|(datapackage|.*metadata|manifest|schema)\.json")


def read_folder(request: Request, read: Reader) -> Tables:
    """`read` reads any one file or folder."""
    folder = request.path
    files, others = _table_files(folder)
    if not files:
        raise InputError(f"{folder} is a folder without tables.")
    if is_parquet_table(folder):
        return {folder.name: read_parquet(folder)}
    if len(files) == 1 and files[0].parent == folder:
        tables = read(replace(request, path=files[0]))
    elif request.role == "nodes" or parts.is_in_parts(folder, files):
        tables = {folder.name: _read_parts(request, files, read)}
    else:
        entries = dict.fromkeys(folder / file.relative_to(folder).parts[0] for file in files)
        tables = read_collection(request, _readers(list(entries), read))
    if others:
        next(iter(tables.values())).notes.append(f"Not read from {folder}: {some(others)}.")
    return tables


def is_parquet_table(path: Path) -> bool:
    """Whether a file or a folder is a single table in Parquet."""
    if not path.is_dir():
        return format_of(path) in PARQUET
    files = _table_files(path)[0]
    if not files or not all(format_of(file) in PARQUET or first_bytes(file)[:4] == b"PAR1" for file in files):
        return False
    headers = (Rows.open(file).schema.names for file in files)
    return parts.is_in_parts(path, files) or len({tuple(named_ends(x) or sorted(x)) for x in headers}) == 1


def _stem(entry: Path) -> str:
    return re.sub(r"(\.[a-zA-Z]\w*){1,2}$", "", entry.name)


def _table_files(folder: Path) -> tuple[list[Path], list[str]]:
    """The files to read, and the names of the others."""
    files = [file for file in parts.visible_files(folder) if not _ABOUT.match(file.name)]
    usual = [
        file
        for file in files
        if format_of(file) in _TABLE_FILES
        or (format_of(file) in (".txt", ".dat") and role_by_word(_stem(file)))
    ]
    chosen = dict.fromkeys(usual or [file for file in files if file.name.startswith("out.")] or files)
    return list(chosen), [file.name for file in files if file not in chosen]


def _readers(entries: list[Path], read: Reader) -> dict[str, Reader]:
    """A reader by each table's name. Neo4j keeps the header of `people.csv` in `people_header.csv`."""
    readers: dict[str, Reader] = {}
    for header in [entry for entry in entries if re.search(r"[-_]header$", _stem(entry))]:
        name = _stem(header)[: -len("_header")]
        rows = [x for x in entries if re.fullmatch(rf"{re.escape(name)}([-_]?(part)?[-_]?\d+)?", _stem(x))]
        if rows and len(first_bytes(header).strip().splitlines()) == 1:
            readers[name] = partial(_read_joined, [header, *rows])
            entries = [entry for entry in entries if entry != header and entry not in rows]
    for entry in entries:
        if (name := _stem(entry)) in readers:
            raise InputError(
                f"{entry} and another file are both the table {name!r}. "
                "Rename one, or pass the edges as GRAPH and the nodes as --nodes."
            )
        readers[name] = lambda request, entry=entry: read(replace(request, path=entry))  # type: ignore[misc]
    return readers


def _read_joined(files: list[Path], request: Request) -> Tables:
    data = b"\n".join(read_lines(replace(request, path=file)) for file in files)
    return read_text(replace(request, path=files[1]), data)


def _read_parts(request: Request, files: list[Path], read: Reader) -> Table:
    """Spark leaves some parts empty and repeats the header in the others, where `split` does not."""

    def part(file: Path, **options: bool) -> Table:
        found = read(replace(request, path=file, options={**request.options, **options}, is_part=True))
        if len(found) > 1:
            raise InputError(f"{request.path} is read as one table in parts, but {file.name} holds several.")
        return next(iter(found.values()))

    files = [file for file in files if first_bytes(file).strip()] or files
    tables = [first := part(files[0])]
    for file in files[1:]:
        table = part(file, header=first.has_header, node_header=first.has_header)
        if not set(table.names) & set(first.names):
            table = part(file, header=False, node_header=False)
        if not table.has_header:
            if len(table.names) != len(first.names):
                raise InputError(f"{file} has no header, and not as many columns as {files[0].name}.")
            table.cells = table.cells.rename_columns(first.names)
        tables.append(table)
    whole = replace(first, name=str(request.path), dropped={})
    for file, table in zip(files, tables, strict=True):
        for name, value in parts.partition(request.path, file).items():
            if name not in table.names:
                values = pa.repeat(pa.scalar(value, pa.string()), len(table.cells))
                table.cells = table.cells.append_column(name, values)
        for reason, count in table.dropped.items():
            whole.count_dropped(reason, count)
    try:
        whole.cells = pa.concat_tables([table.cells for table in tables], promote_options="permissive")
    except pa.ArrowException as error:
        raise InputError(f"The columns of {request.path} do not make one table: {error}") from None
    return whole
