"""A folder: one table in parts, or a table for each file and each folder of parts."""

import re
from dataclasses import replace
from functools import partial
from pathlib import Path

import pyarrow as pa

from graphfill.errors import InputError
from graphfill.ingest.table import Table
from graphfill.io.files import PARQUET, first_bytes, format_of
from graphfill.io.formats import parts
from graphfill.io.formats.collection import TableReader, read_collection, role_by_word
from graphfill.io.formats.parquet import ParquetRows, read_parquet
from graphfill.io.formats.request import NamedTables, ReadRequest, with_notes
from graphfill.io.formats.text.layouts import read_lines, read_text
from graphfill.utils.wording import some

_FOLDER_FORMATS = (".csv", ".tsv", ".xlsx", ".json", ".jsonl", ".ndjson", *PARQUET)
# The whole name of a file that describes the others.
_ABOUT = re.compile(r"(?i)(readme|licen[cs]e)([-_.].*)?|(datapackage|.*metadata|manifest|schema)\.json")
_MOST_NAMED_FILES = 20


class _ColumnsDifferError(InputError):
    """Files that were to be the parts of a table do not have the same columns."""


def read_folder(request: ReadRequest, read: TableReader) -> NamedTables:
    """`read` reads any one file or folder."""
    folder = request.path
    files = _table_files(folder)
    if not files:
        raise InputError(f"{folder} is a folder without tables.")
    tables = _folder_tables(request, files, read)
    passed_over = {
        *parts.visible_files(folder),
        *(x for x in folder.glob("_*") if format_of(x) in _FOLDER_FORMATS),
    }
    names = sorted(str(file.relative_to(folder)) for file in passed_over.difference(files))
    if names:
        return with_notes(
            tables, f"Not read from {folder} ({len(names):,}): {some(names, _MOST_NAMED_FILES)}."
        )
    return tables


def _folder_tables(request: ReadRequest, files: list[Path], read: TableReader) -> NamedTables:
    folder = request.path
    if is_parquet_table(folder):
        return {folder.name: read_parquet(folder)}
    if len(files) == 1 and files[0].parent == folder:
        return read(replace(request, path=files[0]))
    if request.role == "nodes" or parts.is_declared_table(folder, files):
        return {folder.name: _read_parts(request, files, read)}
    if parts.are_named_as_parts(folder, files):
        try:
            return {folder.name: _read_parts(request, files, read)}
        except _ColumnsDifferError:
            pass
    entries = dict.fromkeys(folder / file.relative_to(folder).parts[0] for file in files)
    return read_collection(request, _readers(list(entries), read))


def is_parquet_table(path: Path) -> bool:
    """Whether a file or a folder is a single table in Parquet."""
    if not path.is_dir():
        return format_of(path) in PARQUET
    files = _table_files(path)
    if not files or not all(format_of(file) in PARQUET or first_bytes(file)[:4] == b"PAR1" for file in files):
        return False
    if parts.is_declared_table(path, files):
        return True
    return len({frozenset(ParquetRows.open(file).schema.names) for file in files}) == 1


def _stem(entry: Path) -> str:
    return re.sub(r"(\.[a-zA-Z]\w*){1,2}$", "", entry.name)


def _table_files(folder: Path) -> list[Path]:
    """The files to read: those in a format of tables, or else KONECT's, or else all."""
    files = parts.visible_files(folder)
    usual = [file for file in files if _is_table_file(file)]
    konect = [file for file in files if file.name.startswith("out.")]
    return usual or konect or [file for file in files if not _ABOUT.fullmatch(file.name)]


def _is_table_file(file: Path) -> bool:
    suffix = format_of(file)
    if suffix in (".txt", ".dat"):
        return role_by_word(_stem(file)) is not None
    return suffix in _FOLDER_FORMATS and not (suffix == ".json" and _ABOUT.fullmatch(file.name))


def _readers(entries: list[Path], read: TableReader) -> dict[str, TableReader]:
    """A reader by each table's name. Neo4j keeps the header of `people.csv` in `people_header.csv`."""
    readers: dict[str, TableReader] = {}
    for header in [entry for entry in entries if re.search(r"[-_]header$", _stem(entry))]:
        name = _stem(header)[: -len("_header")]
        rows = [x for x in entries if re.fullmatch(rf"{re.escape(name)}([-_]?(part)?[-_]?\d+)?", _stem(x))]
        if rows and len(first_bytes(header).strip().splitlines()) == 1:
            readers[name] = partial(_read_joined, header, rows)
            entries = [entry for entry in entries if entry != header and entry not in rows]
    for entry in entries:
        name = _stem(entry)
        if name in readers:
            raise InputError(
                f"{entry} and another file are both the table {name!r}. "
                "Rename one, or pass the edges as GRAPH and the nodes as --nodes."
            )
        readers[name] = partial(_read_entry, read, entry)
    return readers


def _read_entry(read: TableReader, entry: Path, request: ReadRequest) -> NamedTables:
    return read(replace(request, path=entry))


def _read_joined(header: Path, rows: list[Path], request: ReadRequest) -> NamedTables:
    data = b"\n".join(read_lines(replace(request, path=file)) for file in (header, *rows))
    return read_text(replace(request, path=rows[0]), data)


def _read_parts(request: ReadRequest, files: list[Path], read: TableReader) -> Table:
    """One table from its parts. They must have the same columns, unless their writer declares them one."""
    folder = request.path
    is_declared = parts.is_declared_table(folder, files)
    # Spark leaves some parts empty.
    filled = [file for file in files if first_bytes(file).strip()] or files
    first = _read_part(replace(request, path=filled[0]), read, header=None)
    whole = replace(first, name=str(folder))
    pieces = [_with_partition_columns(first.cells, folder, filled[0])]
    for file in filled[1:]:
        table = _later_part(replace(request, path=file), read, first, is_declared)
        whole = whole.with_history_of(table)
        pieces.append(_with_partition_columns(table.cells, folder, file))
    try:
        whole = replace(whole, cells=pa.concat_tables(pieces, promote_options="permissive"))
    except pa.ArrowException as error:
        raise InputError(f"The columns of {folder} do not make one table: {error}") from None
    return whole.with_notes(*parts.stacking_notes(folder, len(files)))


def _read_part(request: ReadRequest, read: TableReader, header: bool | None) -> Table:
    """`header` is None to leave it to the options, or to a guess."""
    told = {} if header is None else {"header": header, "node_header": header}
    table, *others = read(replace(request, options={**request.options, **told}, is_part=True)).values()
    if others:
        raise _ColumnsDifferError(f"{request.path} holds several tables, so it is no part of one.")
    return table


def _later_part(request: ReadRequest, read: TableReader, first: Table, is_declared: bool) -> Table:
    """Spark repeats the header in each part, where `split` does not."""
    table = _read_part(request, read, header=first.has_header)
    if first.has_header and set(table.names).isdisjoint(first.names):
        table = _read_part(request, read, header=False if is_declared else None)
    if not table.has_header and len(table.names) == len(first.names):
        return replace(table, cells=table.cells.rename_columns(first.names))
    if table.has_header and (is_declared or set(table.names) == set(first.names)):
        return table
    raise _ColumnsDifferError(
        f"{request.path} and {first.name} are no parts of one table: one has the columns "
        f"{some(table.names)}, and the other {some(first.names)}."
    )


def _with_partition_columns(cells: pa.Table, folder: Path, file: Path) -> pa.Table:
    for name, value in parts.partition(folder, file).items():
        if name not in cells.column_names:
            cells = cells.append_column(name, pa.repeat(pa.scalar(value, pa.string()), len(cells)))
    return cells
