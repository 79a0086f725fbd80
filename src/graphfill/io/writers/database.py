"""Write tables, with their keys, as a new SQLite file."""

import errno
import sqlite3
import zlib
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa

from graphfill.columns.cells import is_text
from graphfill.errors import InputError
from graphfill.io.databases.base import quoted
from graphfill.io.databases.sqlite.files import sidecar
from graphfill.io.databases.sqlite.table import as_number
from graphfill.io.writers.delimited import row_batches, spelt
from graphfill.io.writers.types import OutputTable, type_word, typed

_APPLICATION = b"gfil"
# Places in the file's header. SQLite keeps its counter of changes twice.
_HEADER_BYTES = 100
_CHANGE_COUNTER = slice(24, 28)
_APPLICATION_ID = slice(68, 72)
_CHANGE_COUNTER_AGAIN = slice(92, 96)
_DOUBLE_DIGITS = 15
_DECLARED = {
    "integer": "INTEGER",
    "number": "REAL",
    "boolean": "BOOLEAN",
    "date": "DATE",
    "datetime": "DATETIME",
}


class StoredColumn(NamedTuple):
    """A column with no `declared` type keeps that of each cell."""

    declared: str
    cells: Any


def is_our_database(path: Path) -> bool:
    """Whether graphfill wrote the file, and nothing has changed it since.

    A new database has our application id, and counts the one transaction that wrote it. A copy keeps the
    user's application id, so it is sealed instead.
    """
    with path.open("rb") as file:
        header = file.read(_HEADER_BYTES)
    is_new = header[_APPLICATION_ID] == _APPLICATION and int.from_bytes(header[_CHANGE_COUNTER]) == 1
    return is_new or header[_CHANGE_COUNTER] == _checksum(path)


def seal(path: Path) -> None:
    """Start the file's counter of changes, to which SQLite gives no other meaning, at its checksum."""
    checksum = _checksum(path)
    with path.open("r+b") as file:
        for counter in (_CHANGE_COUNTER, _CHANGE_COUNTER_AGAIN):
            file.seek(counter.start)
            file.write(checksum)


def _checksum(path: Path) -> bytes:
    with path.open("rb") as file:
        header = file.read(_HEADER_BYTES)
        checksum = zlib.crc32(header[_CHANGE_COUNTER.stop : _CHANGE_COUNTER_AGAIN.start])
        while piece := file.read(2**20):
            checksum = zlib.crc32(piece, checksum)
    return checksum.to_bytes(4)


def refuse_journals(path: Path) -> None:
    """SQLite would apply a journal that lies beside `path` to the file that we put there."""
    for ending in ("journal", "wal"):
        journal = sidecar(path.resolve(), ending)
        if journal.is_file() and journal.stat().st_size:
            raise InputError(
                f"Cannot write {path}: {journal.name} shows that a program is changing it, or stopped while "
                "it did. Choose another name."
            )


@contextmanager
def creating_database(path: Path) -> Iterator[sqlite3.Connection]:
    """A connection to a scratch file, whose errors are worded for the user."""
    try:
        with closing(sqlite3.connect(path, isolation_level=None)) as database:
            database.execute("PRAGMA journal_mode = MEMORY")
            yield database
    except sqlite3.Error as error:
        if getattr(error, "sqlite_errorname", "").startswith(("SQLITE_FULL", "SQLITE_IOERR")):
            raise OSError(errno.EIO, str(error)) from None
        raise InputError(f"SQLite cannot hold this result: {error}. Write a folder instead.") from None


def write_database(path: Path, tables: Mapping[str, OutputTable]) -> None:
    keys = [key for table in tables.values() for key in table.foreign_keys]
    with creating_database(path) as database:
        database.execute("BEGIN")
        database.execute(f"PRAGMA application_id = {int.from_bytes(_APPLICATION)}")
        for name, table in tables.items():
            _write_table(database, name, table, [key.references for key in keys if key.table == name])
        database.execute("COMMIT")


def _write_table(
    database: sqlite3.Connection, name: str, table: OutputTable, referenced: list[tuple[str, ...]]
) -> None:
    words = table.column_types()
    cells = pa.concat_tables(table.runs)
    columns = {column: stored_column(cells[column], word) for column, word in words.items()}
    definitions = [f"{quoted(column)} {stored.declared}" for column, stored in columns.items()]
    definitions += _key_definitions(table, cells, referenced)
    database.execute(f"CREATE TABLE {quoted(name)} ({', '.join(definitions)})")
    insert = f"INSERT INTO {quoted(name)} VALUES ({', '.join('?' for _ in columns)})"
    for batch in row_batches(pa.table({column: stored.cells for column, stored in columns.items()})):
        values = [
            chunk.to_pylist() if stored.declared else map(as_number, chunk.to_pylist())
            for chunk, stored in zip(batch.columns, columns.values(), strict=True)
        ]
        database.executemany(insert, zip(*values, strict=True))


def _key_definitions(table: OutputTable, cells: pa.Table, referenced: list[tuple[str, ...]]) -> Iterator[str]:
    for key in dict.fromkeys([table.primary_key, *referenced]):
        # SQLite would number the blank cells of a primary key, and an export's key may repeat.
        if key and _is_unique(cells.select(list(key))):
            kind = "PRIMARY KEY" if key == table.primary_key else "UNIQUE"
            yield f"{kind} ({quoted(*key)})"
    for foreign in table.foreign_keys:
        parent = f"{quoted(foreign.table)} ({quoted(*foreign.references)})"
        yield f"FOREIGN KEY ({quoted(*foreign.columns)}) REFERENCES {parent}"


def _is_unique(key: pa.Table) -> bool:
    return len(key.drop_null().group_by(key.column_names).aggregate([])) == len(key)


def stored_column(column: pa.ChunkedArray, word: str) -> StoredColumn:
    """How SQLite holds a column that stands for `word`, as in `OutputTable.types`."""
    if pa.types.is_binary(column.type) or pa.types.is_large_binary(column.type):
        return StoredColumn("BLOB", column)
    if word not in ("integer", "number", "boolean"):
        return StoredColumn(_DECLARED.get(word, "TEXT"), spelt(column))
    if not pa.types.is_floating(column.type):
        column = typed(spelt(column), word)
    if pa.types.is_decimal(column.type):
        texts = spelt(column)
        fits = all(len(text) <= _DOUBLE_DIGITS + len(".") for text in texts.unique().drop_null().to_pylist())
        return StoredColumn(f"DECIMAL({_DOUBLE_DIGITS}, {column.type.scale})" if fits else "TEXT", texts)
    if is_text(column.type):
        return StoredColumn("", column)
    return StoredColumn(_DECLARED[type_word(column.type)], column)
