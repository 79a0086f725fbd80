"""Read the tables of a SQLite file."""

import re
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from graphfill.columns.cells import is_text, with_column
from graphfill.ingest.table import ForeignKey, Table
from graphfill.io.databases.base import Catalogue, Snapshot
from graphfill.io.databases.rows import Columns, arrow_table, declared_table, fetch_columns
from graphfill.io.databases.sqlite.files import explaining, file_state, read_only
from graphfill.io.databases.sqlite.schema import TableSchema, declared_keys, table_schema
from graphfill.io.databases.sqlite.table import SqliteTable
from graphfill.utils.wording import some


@contextmanager
def open_sqlite(path: str) -> Iterator[Snapshot]:
    file = Path(path).expanduser().resolve()
    state = file_state(file)
    with explaining(file, path), read_only(file) as connection:
        yield SqliteSnapshot(connection, file, state)


class SqliteSnapshot(Snapshot):
    def __init__(self, connection: sqlite3.Connection, path: Path, state: list[tuple[int, int]]) -> None:
        self._connection = connection
        self._path = path
        self._state = state

    def catalogue(self) -> Catalogue:
        kinds = dict(self._connection.execute("SELECT name, type FROM pragma_table_list"))
        listed = self._connection.execute("SELECT name FROM sqlite_master WHERE type IN ('table', 'view')")
        # A shadow table holds the data of a virtual one.
        names = [name for (name,) in listed if kinds[name] != "shadow" and not name.startswith("sqlite_")]
        virtual = [name for name in names if kinds[name] == "virtual"]
        notes = [f"The virtual tables {some(virtual)} are not read. A SQLite result keeps them."]
        return Catalogue(
            names=[name for name in names if name not in virtual],
            on_request={name for name in names if kinds[name] == "view"},
            notes=notes if virtual else [],
        )

    def foreign_keys(self, name: str) -> list[ForeignKey]:
        return declared_keys(self._connection, name)

    def read_table(self, name: str, bytes_held: int) -> Table:
        schema = table_schema(self._connection, name)
        words = {column: _type_word(declared) for column, declared in schema.types.items()}
        reader = _SnapshotReader(schema)
        cells = arrow_table(reader.batches(self._connection), words, name, bytes_held)
        for column, word in words.items():
            if word == "boolean" and _is_zero_or_one(cells[column]):
                cells = with_column(cells, column, cells[column].cast(pa.bool_()))
            elif word == "other" and is_text(cells[column].type) and column in reader.numeric:
                words[column] = "number"
        stored = SqliteTable(
            name=name,
            cells=cells,
            generated=schema.generated,
            path=self._path,
            state=self._state,
            schema=schema,
            row_keys=reader.row_keys(),
            numeric=reader.numeric,
        )
        return declared_table(stored, words, schema.primary_key)


class _SnapshotReader:
    """Reads a table, and keeps what an Arrow table would not: each row's key, and where numbers occur."""

    def __init__(self, schema: TableSchema) -> None:
        self._schema = schema
        self._keys: list[np.ndarray] = []
        self.numeric: set[str] = set()

    def batches(self, connection: sqlite3.Connection) -> Iterator[Columns]:
        schema = self._schema
        n_keys = len(schema.row_key)
        untyped = {column for column, declared in schema.types.items() if _type_word(declared) == "other"}
        for batch in fetch_columns(connection.execute(schema.select_all())):
            if n_keys:
                self._keys.append(np.array(batch[:n_keys], np.int64 if schema.has_rowid else object).T)
            for column, values in zip(schema.types, batch[n_keys:], strict=True):
                if column in untyped and not {int, float}.isdisjoint(map(type, values)):
                    self.numeric.add(column)
            yield batch[n_keys:]

    def row_keys(self) -> np.ndarray:
        """Of shape (n_rows, len(schema.row_key))."""
        return np.concatenate(self._keys) if self._keys else np.zeros((0, 0))


def _type_word(declared: str) -> str:
    """SQLite's rules of affinity, after the usual names of the types that it lacks."""
    patterns = {
        "boolean": "^BOOL",
        "datetime": "^(DATETIME|TIMESTAMP)",
        "date": "^DATE",
        "other": "^(|ANY|JSONB?|TIME)$",
        "integer": "INT",
        "text": "CHAR|CLOB|TEXT",
        "bytes": "BLOB",
        "float": "REAL|FLOA|DOUB",
    }
    for word, pattern in patterns.items():
        if re.search(pattern, declared.upper()):
            return word
    return "number"


def _is_zero_or_one(column: pa.ChunkedArray) -> bool:
    return column.type == pa.int64() and set(pc.unique(column).to_pylist()) <= {0, 1, None}
