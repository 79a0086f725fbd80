"""Try fills on a copy of a SQLite file, so that SQLite itself judges them."""

import re
import sqlite3
from collections import defaultdict
from collections.abc import Mapping
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from graphfill.columns.cells import is_text
from graphfill.ingest.database_table import ColumnFills, DatabaseTable, Refusal
from graphfill.io.databases.base import quoted
from graphfill.io.databases.sqlite.files import explaining, read_only
from graphfill.io.databases.sqlite.schema import TableSchema, declared_keys

RowValues = dict[str, Any]


@dataclass(eq=False, repr=False, kw_only=True)
class SqliteTable(DatabaseTable):
    """A table of the file at `path`.

    Attributes
    ----------
    state : the `file_state` when the table was read
    row_keys : array of shape (n_rows, len(schema.row_key))
    numeric : the columns without a declared type in which some cells are numbers
    """

    path: Path
    state: list[tuple[int, int]]
    schema: TableSchema
    row_keys: np.ndarray
    numeric: set[str]

    def refusals(self, fills: Mapping[str, ColumnFills]) -> list[Refusal]:
        is_constrained = self.schema.is_constrained or not fills.keys().isdisjoint(self.schema.primary_key)
        if not is_constrained or not self.schema.row_key:
            return []
        refused = defaultdict(list)
        # The empty name makes a temporary file, which SQLite removes however the program ends.
        with (
            explaining(self.path, str(self.path)),
            closing(sqlite3.connect("", isolation_level=None)) as trial,
        ):
            self.copy_file(trial)
            trial.execute("BEGIN")
            drop_triggers(trial, self.name)
            self._guard_foreign_keys(trial)
            for row, values in self.by_row(fills):
                for column, constraint in self._refused_cells(trial, row, values).items():
                    refused[column, constraint].append(row)
        return [Refusal(column, np.array(rows), constraint) for (column, constraint), rows in refused.items()]

    def copy_file(self, copy: sqlite3.Connection) -> None:
        """Make `copy` hold the whole database that this table is in."""
        with read_only(self.path) as source:
            source.backup(copy)

    def by_row(self, fills: Mapping[str, ColumnFills]) -> list[tuple[int, RowValues]]:
        """Each row that has fills, in order, with the values to store."""
        rows: dict[int, RowValues] = defaultdict(dict)
        for column, own in fills.items():
            for row, value in zip(own.rows.tolist(), self.stored_values(column, own.values), strict=True):
                rows[row][column] = value
        return sorted(rows.items())

    def stored_values(self, column: str, values: pa.ChunkedArray) -> list[Any]:
        """A column that mixes numbers or bytes with text was read as text, which is undone here."""
        if not is_text(values.type):
            return values.to_pylist()
        keeps_numbers = column in self.numeric
        keeps_bytes = "BLOB" in self.schema.types.get(column, "").upper()
        if not keeps_numbers and not keeps_bytes:
            return values.to_pylist()
        return [_from_text(text) for text in values.to_pylist()]

    def update(self, database: sqlite3.Connection, row: int, values: RowValues) -> str | None:
        """Store `values` in a row of a copy. Returns the constraint that refuses them, if one does."""
        statement = _update_statement(self.name, tuple(values), self.schema.row_key)
        return attempt(database, statement, [*values.values(), *self.row_keys[row].tolist()])

    def _refused_cells(self, trial: sqlite3.Connection, row: int, values: RowValues) -> dict[str, str]:
        """Store as many of a row's fills as can be, and return the constraint that refuses each other.

        Some fills only stand together, as under CHECK ((lat IS NULL) = (lon IS NULL)). So all are tried,
        then all but one, and only then one at a time.
        """
        constraint = self.update(trial, row, values)
        if constraint is None:
            return {}
        if len(values) == 1:
            return dict.fromkeys(values, constraint)
        for left_out in reversed(values):
            others = {column: value for column, value in values.items() if column != left_out}
            if self.update(trial, row, others) is None:
                return {left_out: constraint}
        verdicts = {column: self.update(trial, row, {column: value}) for column, value in values.items()}
        return {column: verdict for column, verdict in verdicts.items() if verdict is not None}

    def _guard_foreign_keys(self, trial: sqlite3.Connection) -> None:
        """Check each foreign key by a trigger. SQLite's own check may be deferred, and names no key."""
        for number, key in enumerate(declared_keys(trial, self.name)):
            pairs = list(zip(key.columns, key.references, strict=True))
            is_whole = " AND ".join(f"new.{quoted(column)} IS NOT NULL" for column in key.columns)
            is_parent = " AND ".join(f"parent.{quoted(other)} = new.{quoted(own)}" for own, other in pairs)
            words = f"FOREIGN KEY ({', '.join(key.columns)}) REFERENCES {key.table}".replace("'", "''")
            trial.execute(f"""
                CREATE TEMP TRIGGER key_{number} AFTER UPDATE OF {quoted(*key.columns)} ON {quoted(self.name)}
                WHEN {is_whole} AND NOT EXISTS (SELECT 1 FROM {quoted(key.table)} AS parent WHERE {is_parent})
                BEGIN SELECT RAISE(ABORT, '{words}'); END
            """)


def attempt(database: sqlite3.Connection, statement: str, values: list[Any]) -> str | None:
    """Run a statement. Returns the constraint that refuses it, if one does."""
    try:
        database.execute(statement, values)
    except sqlite3.DatabaseError as error:
        # A plain error comes from the schema too, as when a CHECK calls a function of the user's program.
        name = getattr(error, "sqlite_errorname", "")
        if not name.startswith(("SQLITE_CONSTRAINT", "SQLITE_MISMATCH", "SQLITE_ERROR")):
            raise
        return _constraint_words(str(error))
    return None


def drop_triggers(database: sqlite3.Connection, table: str) -> list[str]:
    """Drop a table's triggers, and return the statements that make them again."""
    query = "SELECT name, sql FROM sqlite_master WHERE type = 'trigger' AND tbl_name = ? COLLATE NOCASE"
    triggers = database.execute(query, [table]).fetchall()
    for name, _ in triggers:
        database.execute(f"DROP TRIGGER {quoted(name)}")
    return [statement for _, statement in triggers]


@lru_cache(maxsize=1024)
def _update_statement(table: str, columns: tuple[str, ...], row_key: tuple[str, ...]) -> str:
    """OR ABORT overrides a declared ON CONFLICT REPLACE, which would delete the other row."""
    changes = ", ".join(f"{quoted(column)} = ?" for column in columns)
    is_row = " AND ".join(f"{quoted(column)} = ?" for column in row_key)
    return f"UPDATE OR ABORT {quoted(table)} SET {changes} WHERE {is_row}"


@lru_cache(maxsize=1024)
def _constraint_words(message: str) -> str:
    """
    >>> _constraint_words("UNIQUE constraint failed: users.email")
    'UNIQUE (users.email)'
    """
    return re.sub(r"(?s)^([A-Z ]+) constraint failed: (.*)", r"\1 (\2)", " ".join(message.split()))


def _from_text(text: str) -> Any:
    if re.fullmatch(r"\\x([0-9a-f]{2})*", text):
        return bytes.fromhex(text[2:])
    return as_number(text)


def as_number(text: str | None) -> Any:
    """The number of which `text` is the plain spelling, if SQLite can hold it; or else `text`."""
    for number_type in (int, float):
        with suppress(ValueError):
            number = number_type(text or "")
            if repr(number) == text and abs(number) < 2**63:
                return number
    return text
