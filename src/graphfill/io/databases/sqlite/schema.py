"""What a SQLite file declares of a table."""

import re
import sqlite3
from collections.abc import Iterable
from dataclasses import dataclass

from graphfill.ingest.table import ForeignKey
from graphfill.io.databases.base import quoted

# The values of `hidden` in PRAGMA table_xinfo for a virtual and for a stored generated column.
_GENERATED = (2, 3)
_ROWID_NAMES = ("rowid", "_rowid_", "oid")


@dataclass(frozen=True)
class TableSchema:
    """A table's columns, and how to find its rows again.

    Attributes
    ----------
    types : each column's declared type
    row_key : the columns that name one row: the rowid, or else the primary key. A view has none.
    is_constrained : false if only the primary key can refuse a value
    """

    name: str
    types: dict[str, str]
    generated: tuple[str, ...]
    primary_key: tuple[str, ...]
    row_key: tuple[str, ...]
    has_rowid: bool
    is_constrained: bool

    def select_all(self) -> str:
        """The query for each row's key and then its cells."""
        order = f" ORDER BY {quoted(*self.row_key)}" if self.has_rowid else ""
        return f"SELECT {quoted(*self.row_key, *self.types)} FROM {quoted(self.name)}{order}"


def table_schema(connection: sqlite3.Connection, name: str) -> TableSchema:
    columns = connection.execute("SELECT name, type, hidden FROM pragma_table_xinfo(?)", [name]).fetchall()
    types = {column: declared for column, declared, _ in columns}
    kind, without_rowid = connection.execute("SELECT type, wr FROM pragma_table_list(?)", [name]).fetchone()
    # A column of the user's hides the rowid under that name.
    rowid_names = [alias for alias in _ROWID_NAMES if _spelling(alias, types) is None]
    has_rowid = kind == "table" and not without_rowid and bool(rowid_names)
    primary_key = _primary_key(connection, name)
    definitions = connection.execute(
        "SELECT sql FROM sqlite_master WHERE tbl_name = ? COLLATE NOCASE AND type IN ('table', 'index')",
        [name],
    )
    return TableSchema(
        name=name,
        types=types,
        generated=tuple(column for column, _, hidden in columns if hidden in _GENERATED),
        primary_key=primary_key,
        row_key=(rowid_names[0],) if has_rowid else primary_key,
        has_rowid=has_rowid,
        is_constrained=any(
            re.search(r"(?i)\b(CHECK|UNIQUE|REFERENCES|STRICT)\b", sql or "") for (sql,) in definitions
        ),
    )


def declared_keys(connection: sqlite3.Connection, name: str) -> list[ForeignKey]:
    """A declaration may have another case, omit the columns, or name what does not exist."""
    tables = [table for (table,) in connection.execute("SELECT name FROM sqlite_master WHERE type = 'table'")]
    declared = connection.execute('SELECT DISTINCT id, "table" FROM pragma_foreign_key_list(?)', [name])
    keys = []
    for number, parent_as_written in declared.fetchall():
        parent = _spelling(parent_as_written, tables)
        if parent is None:
            continue
        pairs = connection.execute(
            'SELECT "from", "to" FROM pragma_foreign_key_list(?) WHERE id = ? ORDER BY seq', [name, number]
        ).fetchall()
        columns = _columns(connection, name, [column for column, _ in pairs])
        written = [column for _, column in pairs if column is not None]
        references = _columns(connection, parent, written) if written else _primary_key(connection, parent)
        if len(columns) == len(references) == len(pairs):
            keys.append(ForeignKey(columns, parent, references))
    return keys


def _primary_key(connection: sqlite3.Connection, name: str) -> tuple[str, ...]:
    rows = connection.execute("SELECT name FROM pragma_table_info(?) WHERE pk ORDER BY pk", [name])
    return tuple(column for (column,) in rows)


def _columns(connection: sqlite3.Connection, table: str, wanted: list[str]) -> tuple[str, ...]:
    """Those of the `wanted` columns that exist, as the table spells them."""
    names = [name for (name,) in connection.execute("SELECT name FROM pragma_table_xinfo(?)", [table])]
    found = (_spelling(column, names) for column in wanted)
    return tuple(column for column in found if column is not None)


def _spelling(wanted: str, names: Iterable[str]) -> str | None:
    """SQLite ignores the case of ASCII letters only, as `bytes.lower` does."""
    return next((name for name in names if name.encode().lower() == wanted.encode().lower()), None)
