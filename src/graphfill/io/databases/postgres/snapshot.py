"""Read the tables of a PostgreSQL database."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any

import pyarrow as pa

from graphfill.columns.cells import with_column
from graphfill.ingest.table import ForeignKey, Table
from graphfill.io.databases.base import Catalogue, Snapshot, quoted
from graphfill.io.databases.postgres import catalogue
from graphfill.io.databases.postgres.connecting import Server
from graphfill.io.databases.postgres.constraints import PostgresTable, declared_constraints
from graphfill.io.databases.rows import arrow_table, declared_table, fetch_columns
from graphfill.utils.wording import some

# The driver gives these exactly. The server spells the others as text.
_EXACT_WORDS = ("integer", "float", "boolean", "bytes", "list")
_TIME_TYPES = {"date": [pa.date32()], "datetime": [pa.timestamp("us"), pa.timestamp("us", "UTC")]}


@contextmanager
def open_postgres(url: str) -> Iterator[Snapshot]:
    server = Server(url)
    with server.transaction() as connection:
        yield PostgresSnapshot(server, connection)


class PostgresSnapshot(Snapshot):
    def __init__(self, server: Server, connection: Any) -> None:
        self._server = server
        self._connection = connection
        self._relations = catalogue.relations(connection)

    def catalogue(self) -> Catalogue:
        readable = {name: relation for name, relation in self._relations.items() if relation.is_readable}
        closed = [
            name for name, relation in self._relations.items() if relation.is_table and name not in readable
        ]
        foreign = [name for name, relation in readable.items() if relation.is_foreign]
        notes = []
        if closed:
            notes.append(f"This user may not read {some(closed)}, which are left out.")
        if foreign:
            notes.append(f"The foreign tables {some(foreign)} are left out, unless --table names them.")
        on_request = {name for name, relation in readable.items() if not relation.is_table}
        return Catalogue(names=list(readable), on_request=on_request, notes=notes)

    def foreign_keys(self, name: str) -> list[ForeignKey]:
        names = {relation.oid: name for name, relation in self._relations.items() if relation.is_readable}
        return [
            ForeignKey(tuple(key.columns), names[key.parent_oid], tuple(key.parent_columns))
            for key in catalogue.foreign_keys(self._connection, self._relations[name])
            if key.parent_oid in names
        ]

    def read_table(self, name: str, bytes_held: int) -> Table:
        relation = self._relations[name]
        columns = catalogue.columns(self._connection, relation)
        words = {column.name: column.word for column in columns}
        primary_key = catalogue.primary_key(self._connection, relation)
        # A named cursor leaves on the server the rows that were not fetched yet.
        with self._connection.cursor("rows") as cursor:
            cursor.execute(_select_all(relation, words, primary_key))
            cells = arrow_table(fetch_columns(cursor), words, name, bytes_held)
        for column, word in words.items():
            cells = with_column(cells, column, _parsed_times(cells[column], word))
        stored = PostgresTable(
            name=name,
            cells=cells,
            generated=tuple(column.name for column in columns if column.formula),
            server=self._server,
            constraints=declared_constraints(self._connection, relation, columns),
        )
        return replace(declared_table(stored, words, primary_key), notes=self._missing_rows(name))

    def _missing_rows(self, name: str) -> list[str]:
        relation = self._relations[name]
        notes = []
        if relation.hides_rows:
            notes.append(
                f"Row-level security may hide rows of {name!r} from this user. Only the others are read."
            )
        if relation.heirs:
            notes.append(
                f"{name!r} is read without the rows of {some(relation.heirs)}, which inherit from it and "
                "count as tables of their own."
            )
        return notes


def _select_all(
    relation: catalogue.CatalogueEntry, words: dict[str, str], primary_key: tuple[str, ...]
) -> str:
    cells = [
        quoted(column) if word in _EXACT_WORDS else f"{quoted(column)}::text"
        for column, word in words.items()
    ]
    # An update moves a row within PostgreSQL's file, so only the key gives the same order each time.
    key = ", ".join(f"stored.{quoted(column)}" for column in primary_key)
    order = f" ORDER BY {key}" if key else ""
    return f"SELECT {', '.join(cells)} FROM {relation.own_rows} AS stored{order}"


def _parsed_times(column: pa.ChunkedArray, word: str) -> pa.ChunkedArray:
    """Dates and times stay text if Arrow cannot hold one of them, such as `infinity`."""
    for kind in _TIME_TYPES.get(word, []):
        with suppress(pa.ArrowInvalid):
            return column.cast(kind)
    return column
