"""Write a copy of the SQLite file that was read, with the filled cells updated."""

import sqlite3
import stat
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from graphfill.graph import Graph
from graphfill.graph.constraints import StoredNodes, stored_nodes
from graphfill.io.databases.base import quoted
from graphfill.io.databases.sqlite.files import file_state
from graphfill.io.databases.sqlite.snapshot import SqliteSnapshot
from graphfill.io.databases.sqlite.table import SqliteTable, attempt, drop_triggers
from graphfill.io.writers.database import creating_database, stored_column
from graphfill.io.writers.types import node_column_types, type_word
from graphfill.utils.wording import counted


def source_file(graph: Graph) -> Path | None:
    """The SQLite file of which every table of nodes is a table, and not a view; or None."""
    nodes = graph.tabular()[0]
    paths = set()
    for own in [part.table for part in nodes.parts.values() if part.table.given] or [nodes]:
        table = own.database_table
        if not isinstance(table, SqliteTable) or not table.schema.row_key:
            return None
        paths.add(table.path)
    return paths.pop() if len(paths) == 1 else None


def write_copy(path: Path, graph: Graph, filled: pa.Table) -> list[str]:
    """`filled` is the whole node table. Returns a note on any fills that the copy did not take."""
    updates = [_TableUpdate(stored, graph, filled) for stored in stored_nodes(graph)]
    source = updates[0].table
    # A new copy of a private database is private.
    path.touch(mode=stat.S_IMODE(source.path.stat().st_mode) & 0o666 | 0o600)
    with creating_database(path) as copy:
        source.copy_file(copy)
        copy.execute("BEGIN")
        notes = [note for update in updates for note in update.apply(copy)]
        copy.execute("COMMIT")
    return notes


class _TableUpdate:
    """The changes to one table of the copy."""

    def __init__(self, stored: StoredNodes, graph: Graph, filled: pa.Table) -> None:
        assert isinstance(stored.table, SqliteTable)
        self.table = stored.table
        self._stored = stored
        self._filled = filled
        self._words = node_column_types(graph)
        self._fills = stored.fills(graph.tabular()[0].cells, filled)
        self._names = {
            name: stacked for name, stacked in stored.names.items() if stacked in filled.column_names
        }

    def apply(self, copy: sqlite3.Connection) -> list[str]:
        changed_rows = self._rows_changed_since_reading(copy)
        triggers = drop_triggers(copy, self.table.name)
        self._add_columns(copy)
        outcomes: Counter[str | None] = Counter()
        for row, values in self.table.by_row(self._fills):
            if row in changed_rows:
                outcomes["they have changed since they were read"] += 1
            else:
                outcomes[self.table.update(copy, row, values)] += 1
        outcomes.update(self._insert_new_nodes(copy))
        for statement in triggers:
            copy.execute(statement)
        return [
            f"The fills for {counted(count, 'row')} of {self.table.name!r} are not in the copy: {reason}."
            for reason, count in outcomes.items()
            if reason is not None
        ]

    def _rows_changed_since_reading(self, copy: sqlite3.Connection) -> set[int]:
        """Another program may have written to the source during the fit, and even reused a rowid."""
        if not self._fills or file_state(self.table.path) == self.table.state:
            return set()
        now = SqliteSnapshot(copy, self.table.path, state=[]).read_table(self.table.name, 0).database_table
        assert isinstance(now, SqliteTable)
        present = set(_keyed_rows(now))
        return {number for number, row in enumerate(_keyed_rows(self.table)) if row not in present}

    def _add_columns(self, copy: sqlite3.Connection) -> None:
        """Those that a saved model fills, and that this table lacks."""
        for name, stacked in self._names.items():
            if name not in self.table.schema.types:
                column = self._filled[stacked]
                declared = stored_column(column, self._words.get(stacked, type_word(column.type))).declared
                copy.execute(f"ALTER TABLE {quoted(self.table.name)} ADD COLUMN {quoted(name)} {declared}")

    def _insert_new_nodes(self, copy: sqlite3.Connection) -> Iterator[str | None]:
        """Add a row for each node that only an edge names, and give the constraint that refuses it."""
        span = self._stored.span
        nodes = np.setdiff1d(np.arange(span.start, span.stop), self._stored.nodes)
        if not len(nodes):
            return
        columns = {
            name: self.table.stored_values(name, self._filled[stacked].take(nodes))
            for name, stacked in self._names.items()
            if name not in self.table.generated
        }
        slots = ", ".join("?" for _ in columns)
        statement = f"INSERT OR ABORT INTO {quoted(self.table.name)} ({quoted(*columns)}) VALUES ({slots})"
        for values in zip(*columns.values(), strict=True):
            yield attempt(copy, statement, list(values))


def _keyed_rows(table: SqliteTable) -> Iterator[tuple[Any, ...]]:
    cells = (column.to_pylist() for column in table.cells.columns)
    return zip(*table.row_keys.T.tolist(), *cells, strict=True)
