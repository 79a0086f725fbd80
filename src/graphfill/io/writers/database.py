"""Write tables, with their keys, as a new SQLite file."""

import errno
import sqlite3
from collections.abc import Mapping
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

import pyarrow as pa

from graphfill.columns.cells import is_text
from graphfill.errors import InputError
from graphfill.io.writers.delimited import CELLS_AT_ONCE, spelt
from graphfill.io.writers.types import Output, type_word, typed

_APPLICATION = b"gfil"
_DECLARED = {
    "integer": "INTEGER",
    "number": "REAL",
    "boolean": "BOOLEAN",
    "date": "DATE",
    "datetime": "DATETIME",
}


def is_our_database(path: Path) -> bool:
    """Whether the file's header has our application id, and counts the one transaction that wrote it."""
    with path.open("rb") as file:
        header = file.read(72)
    return header[68:] == _APPLICATION and int.from_bytes(header[24:28]) == 1


def write_database(path: Path, tables: Mapping[str, Output]) -> None:
    try:
        with closing(sqlite3.connect(path, isolation_level=None)) as database:
            database.execute("PRAGMA journal_mode = OFF")
            database.execute("BEGIN")
            database.execute(f"PRAGMA application_id = {int.from_bytes(_APPLICATION)}")
            for name, table in tables.items():
                keys = (key for other in tables.values() for key in other.foreign_keys)
                _write_table(database, name, table, [key.references for key in keys if key.table == name])
            database.execute("COMMIT")
    except sqlite3.Error as error:
        if error.sqlite_errorname.startswith(("SQLITE_FULL", "SQLITE_IOERR")):
            raise OSError(errno.EIO, str(error)) from None
        raise InputError(f"SQLite cannot hold this result: {error}. Write a folder instead.") from None


def _quoted(*names: str) -> str:
    return ", ".join('"' + name.replace('"', '""') + '"' for name in names)


def _write_table(
    database: sqlite3.Connection, name: str, table: Output, referenced: list[tuple[str, ...]]
) -> None:
    types, cells = table.column_types(), pa.concat_tables(table.runs)
    declared, columns = zip(*(_stored(cells[column], word) for column, word in types.items()), strict=True)
    parts = [f"{_quoted(column)} {kind}" for column, kind in zip(types, declared, strict=True)]
    for key in dict.fromkeys(filter(None, [table.primary_key, *referenced])):
        # SQLite would number the blank cells of a primary key, and an export's key may repeat.
        if len(cells.select(list(key)).drop_null().group_by(list(key)).aggregate([])) == len(cells):
            parts.append(f"{'PRIMARY KEY' if key == table.primary_key else 'UNIQUE'} ({_quoted(*key)})")
    parts += [
        f"FOREIGN KEY ({_quoted(*key.columns)}) REFERENCES {_quoted(key.table)} ({_quoted(*key.references)})"
        for key in table.foreign_keys
    ]
    database.execute(f"CREATE TABLE {_quoted(name)} ({', '.join(parts)})")
    for batch in pa.table(list(columns), list(types)).to_batches(max(1, CELLS_AT_ONCE // len(types))):
        values = [
            column.to_pylist() if kind else list(map(_own_type, column.to_pylist()))
            for column, kind in zip(batch, declared, strict=True)
        ]
        database.executemany(
            f"INSERT INTO {_quoted(name)} VALUES ({', '.join('?' * len(types))})", zip(*values, strict=True)
        )


def _stored(column: pa.ChunkedArray, word: str) -> tuple[str, Any]:
    """A column's declared type and its cells. A column with no declared type keeps that of each cell."""
    if pa.types.is_binary(column.type) or pa.types.is_large_binary(column.type):
        return "BLOB", column
    if word not in ("integer", "number", "boolean"):
        return _DECLARED.get(word, "TEXT"), spelt(column)
    column = typed(spelt(column), word) if not pa.types.is_floating(column.type) else column
    if pa.types.is_decimal(column.type):
        texts = spelt(column)
        # A double holds fifteen digits.
        short = all(len(text) <= 16 for text in texts.unique().drop_null().to_pylist())
        return (f"DECIMAL(15, {column.type.scale})" if short else "TEXT"), texts
    if is_text(column.type):
        return "", column
    return _DECLARED[type_word(column.type)], column


def _own_type(text: str | None) -> Any:
    for number in (int, float):
        with suppress(ValueError, TypeError):
            if repr(value := number(text or "")) == text and abs(value) < 2**63:
                return value
    return text
