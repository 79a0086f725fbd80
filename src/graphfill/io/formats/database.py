"""Read the tables of a SQLite file or a PostgreSQL database, with their keys, in one read-only snapshot."""

import os
import re
from collections.abc import Mapping
from contextlib import AbstractContextManager
from dataclasses import replace
from pathlib import Path
from typing import Any

import pyarrow as pa

from graphfill.errors import InputError
from graphfill.ingest.keys.told import chosen_tables
from graphfill.ingest.table import Table
from graphfill.io.databases.base import Snapshot
from graphfill.io.databases.postgres.connecting import POSTGRES_SCHEME, Server
from graphfill.io.databases.postgres.snapshot import open_postgres
from graphfill.io.databases.sqlite.files import is_sqlite_file
from graphfill.io.databases.sqlite.snapshot import open_sqlite
from graphfill.io.formats.request import ROLES
from graphfill.utils.passwords import masked

_OTHER_SCHEME = re.compile(
    r"(?i)(jdbc:)?(?P<dialect>sqlite|mysql|mariadb|mssql|sqlserver|oracle|duckdb|snowflake)(\+\w+)?://"
)
# As in "host=db user=ann password=hush", which a message about a missing file would quote.
_KEYWORDS_WITH_PASSWORD = re.compile(r"(?i)(?=.*\b(password|pwd) ?=)[\w ]+=")


def is_database(path: str | os.PathLike[str]) -> bool:
    """Whether `path` is a database's URL, or a SQLite file of any name."""
    if any(form.match(str(path)) for form in (POSTGRES_SCHEME, _OTHER_SCHEME, _KEYWORDS_WITH_PASSWORD)):
        return True
    return is_sqlite_file(Path(path).expanduser())


def database_name(path: str | os.PathLike[str]) -> str:
    """The name of a SQLite file without its folders, or that of a server's database."""
    return Server(str(path)).database_name if POSTGRES_SCHEME.match(str(path)) else Path(path).name


def read_database(path: str | os.PathLike[str], options: Mapping[str, Any]) -> dict[str, Table]:
    """Each table by name. One that the options leave out is not read, and has no rows or columns.

    A view is read only if the option `table` names it.
    """
    with _opened(str(path)) as snapshot:
        catalogue = snapshot.catalogue()
        if options.get("table"):
            names = catalogue.names
            notes = []
        else:
            names = [name for name in catalogue.names if name not in catalogue.on_request]
            notes = catalogue.notes
        if not names:
            raise InputError(" ".join([f"{masked(str(path))} has no tables to read.", *notes]))
        read = _read_tables(snapshot, chosen_tables(names, options))
    first = next(iter(read))
    read[first] = replace(read[first], notes=[*read[first].notes, *notes])
    by_role = {ROLES.get(name.lower()): table for name, table in read.items()}
    if len(names) == 2 and by_role.keys() == {"edges", "nodes"}:
        return _edge_list(by_role["edges"], by_role["nodes"])
    return {name: read[name] if name in read else Table(name, pa.table({})) for name in names}


def _edge_list(edges: Table, nodes: Table) -> dict[str, Table]:
    return {
        edges.name: replace(edges, role="edges"),
        nodes.name: replace(nodes, role="nodes", database_edges=edges),
    }


def _opened(path: str) -> AbstractContextManager[Snapshot]:
    if POSTGRES_SCHEME.match(path):
        return open_postgres(path)
    if _KEYWORDS_WITH_PASSWORD.match(path):
        raise InputError("Give the database as a URL: postgresql://USER@HOST:PORT/NAME.")
    other = _OTHER_SCHEME.match(path)
    if other is None:
        return open_sqlite(path)
    if other["dialect"].lower() == "sqlite":
        raise InputError("sqlite:// URLs are not read. Give the file's own path.")
    raise InputError(
        f"{other['dialect']}:// URLs are not read. Export its tables to a folder, or load them as frames for "
        "Graph.from_tables."
    )


def _read_tables(snapshot: Snapshot, names: list[str]) -> dict[str, Table]:
    tables = {}
    bytes_held = 0
    for name in names:
        table = snapshot.read_table(name, bytes_held)
        keys = [key for key in snapshot.foreign_keys(name) if key.table in names]
        tables[name] = replace(table, foreign_keys=keys)
        bytes_held += table.cells.nbytes
    return tables
