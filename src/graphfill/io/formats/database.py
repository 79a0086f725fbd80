"""Read the tables of a SQLite file or a PostgreSQL database, with their keys, in one read-only snapshot."""

import os
import re
import sqlite3
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import pyarrow as pa

from graphfill.columns.cells import is_text
from graphfill.errors import InputError, require_extra
from graphfill.ingest.keys.schema import chosen_tables
from graphfill.ingest.table import ForeignKey, Table
from graphfill.io.formats.request import ROLES
from graphfill.utils.memory import require_memory
from graphfill.utils.passwords import masked, split_password
from graphfill.utils.wording import some

if TYPE_CHECKING:
    from sqlalchemy import Connection

CELLS_AT_ONCE = 2**20
CONNECT_SECONDS = 10
_POSTGRES = re.compile(r"(?i)(jdbc:)?postgres(ql)?(\+\w+)?://")
_OTHERS = re.compile(r"(?i)(jdbc:)?(sqlite|mysql|mariadb|mssql|sqlserver|oracle|duckdb|snowflake)(\+\w+)?://")
_KEYWORDS = re.compile(r"(?i)(?=.*\b(password|pwd) ?=)[\w ]+=")
# Partitions are read through their parent, and an extension's tables are not the user's.
_POSTGRES_TABLES = """
    SELECT nspname, relname, relkind,
        has_schema_privilege(n.oid, 'USAGE') AND has_table_privilege(c.oid, 'SELECT')
    FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = relnamespace
    WHERE relkind IN ('r', 'p', 'v', 'm') AND relnatts > 0 AND NOT relispartition
        AND nspname !~ '^(pg_|information_schema$)'
        AND c.oid NOT IN (SELECT objid FROM pg_catalog.pg_depend WHERE deptype = 'e')
    ORDER BY nspname, relname
"""
# Every type is then spelt in one way, whatever the server's own settings.
_POSTGRES_SETTINGS = (
    "SET LOCAL datestyle = 'ISO'; SET LOCAL timezone = 'UTC'; SET LOCAL extra_float_digits = 3"
)


class Entry(NamedTuple):
    """The `kind` is r for a table, p for one in partitions, and v or m for a view."""

    schema: str | None
    name: str
    kind: str


def is_database(path: str | os.PathLike[str]) -> bool:
    """Whether `path` is a database's URL, or a SQLite file of any name."""
    if any(form.match(str(path)) for form in (_POSTGRES, _OTHERS, _KEYWORDS)):
        return True
    with suppress(OSError, ValueError):
        if (file := Path(path).expanduser()).is_file():
            with file.open("rb") as content:
                return content.read(16) == b"SQLite format 3\0"
    return False


def read_database(path: str | os.PathLike[str], options: Mapping[str, Any]) -> dict[str, Table]:
    """Each table by name. One that the options leave out is not read, and has no rows or columns.

    A view is read only if the option `table` names it.
    """
    import sqlalchemy as sql

    place = masked(str(path))
    dialect, connect = _connector(str(path))
    engine = sql.create_engine(f"{dialect}://", creator=connect, poolclass=sql.NullPool)
    doing = "Cannot open"
    try:
        with engine.connect() as connection:
            doing = "Cannot read"
            return _read(connection, place, options)
    except (sql.exc.DBAPIError, engine.dialect.loaded_dbapi.Error) as error:
        # Raised after this block, so that the error keeps no frame with the password in it.
        cause = " ".join(str(getattr(error, "orig", error)).strip().partition("\n")[0].split())[:300]
    hint = " Put it in the URL, in PGPASSWORD or in ~/.pgpass." if "no password supplied" in cause else ""
    raise InputError(f"{doing} {place}: {cause.rstrip('.')}.{hint}")


def _connector(path: str) -> tuple[str, Callable[[], Any]]:
    """SQLAlchemy's name for the driver, and a function that connects read-only."""
    if _KEYWORDS.match(path):
        raise InputError("Give the database as a URL: postgresql://USER@HOST:PORT/NAME.")
    if other := _OTHERS.match(path):
        remedy = "Export its tables to a folder, or load them as frames for Graph.from_tables."
        remedy = "Give the file's own path." if other[2].lower() == "sqlite" else remedy
        raise InputError(f"{other[2]}:// URLs are not read. {remedy}")
    if not _POSTGRES.match(path):
        uri = Path(path).expanduser().resolve().as_uri() + "?mode=ro"
        return "sqlite", lambda: sqlite3.connect(uri, uri=True)
    require_extra("sql", "psycopg", "Reading PostgreSQL")
    import psycopg

    def connect() -> Any:
        url, password = split_password(_POSTGRES.sub("postgresql://", path, count=1))
        try:
            given = psycopg.conninfo.conninfo_to_dict(url)
        except psycopg.ProgrammingError:
            # The driver's own message quotes the URL.
            raise psycopg.OperationalError(
                "the URL is not postgresql://USER@HOST:PORT/NAME?KEY=VALUE"
            ) from None
        usual = {"connect_timeout": os.environ.get("PGCONNECT_TIMEOUT", CONNECT_SECONDS)}
        settings: Any = usual | given | {"client_encoding": "utf8", "fallback_application_name": "graphfill"}
        connection = psycopg.connect(**settings, password=password)
        connection.read_only, connection.isolation_level = True, psycopg.IsolationLevel.REPEATABLE_READ
        return connection

    return "postgresql+psycopg", connect


def _read(connection: "Connection", place: str, options: Mapping[str, Any]) -> dict[str, Table]:
    import sqlalchemy as sql

    list_tables = _sqlite_tables if connection.dialect.name == "sqlite" else _postgres_tables
    entries, barred = list_tables(connection)
    if not options.get("table"):
        entries = {name: entry for name, entry in entries.items() if entry.kind in "rp"}
    if not entries:
        raise InputError(f"{place} has no tables{' that this user may read' if barred else ''}.")
    inspector, chosen = sql.inspect(connection), chosen_tables(entries, options)
    tables = {name: Table(name, pa.table({})) for name in entries}
    for name in chosen:
        held = sum(table.cells.nbytes for table in tables.values())
        tables[name] = _read_table(connection, inspector, name, entries[name], held)
    for name in chosen:
        declared = inspector.get_foreign_keys(entries[name].name, entries[name].schema)
        tables[name].foreign_keys = [key for x in declared if (key := _foreign_key(x, name, entries, tables))]
    if barred and not options.get("table"):
        tables[chosen[0]].notes.append(f"This user may not read {some(barred)}, which are left out.")
    if sorted(ROLES.get(name.lower(), "") for name in tables) == ["edges", "nodes"] and len(chosen) == 2:
        return {name: replace(table, role=ROLES[name.lower()]) for name, table in tables.items()}
    return tables


def _sqlite_tables(connection: "Connection") -> tuple[dict[str, Entry], list[str]]:
    connection.exec_driver_sql("BEGIN")
    # A full-text index keeps its data in tables of its own.
    indexes = {
        row[1]
        for row in connection.exec_driver_sql("SELECT * FROM pragma_table_list")
        if row[2] in ("virtual", "shadow")
    }
    rows = connection.exec_driver_sql("SELECT name, type FROM sqlite_master WHERE type IN ('table', 'view')")
    return {
        name: Entry(None, name, "v" if kind == "view" else "r")
        for name, kind in rows
        if name not in indexes and not name.startswith("sqlite_")
    }, []


def _postgres_tables(connection: "Connection") -> tuple[dict[str, Entry], list[str]]:
    """The tables by name, and those that the user may not read. Only one schema's names have no prefix."""
    connection.exec_driver_sql(_POSTGRES_SETTINGS)
    rows = connection.exec_driver_sql(_POSTGRES_TABLES).all()
    schemas = {schema for schema, _, _, readable in rows if readable}
    usual = schemas.pop() if len(schemas) == 1 else connection.dialect.default_schema_name
    # With no search path, the server names the schema of every table that a key refers to.
    connection.exec_driver_sql("SET LOCAL search_path = ''")
    names = [name if schema == usual else f"{schema}.{name}" for schema, name, _, _ in rows]
    entries = {name: Entry(*row[:3]) for name, row in zip(names, rows, strict=True) if row[3]}
    return entries, [name for name, row in zip(names, rows, strict=True) if not row[3] and row[2] in "rp"]


def _read_table(connection: "Connection", inspector: Any, name: str, entry: Entry, held: int) -> Table:
    """`held` is the size in bytes of the tables that were read before."""
    import sqlalchemy as sql

    is_sqlite = connection.dialect.name == "sqlite"
    with warnings.catch_warnings(action="ignore", category=sql.exc.SAWarning):
        words = {x["name"]: _type_word(x["type"]) for x in inspector.get_columns(entry.name, entry.schema)}
    key = tuple(inspector.get_pk_constraint(entry.name, entry.schema)["constrained_columns"])
    columns: dict[str, Any] = {x: sql.column(sql.quoted_name(x, True)) for x in words}
    source = sql.table(sql.quoted_name(entry.name, True), *columns.values(), schema=entry.schema)
    exact = ("integer", "float", "boolean", "bytes", "list")
    query = sql.select(
        *(x if is_sqlite or words[y] in exact else x.cast(sql.Text) for y, x in columns.items())
    )
    # An update moves a row within PostgreSQL's file, and a table would bring those that inherit from it.
    query = query.select_from(source).order_by(*(columns[x] for x in key if not is_sqlite))
    query = query.with_hint(source, "ONLY", "postgresql") if entry.kind == "r" else query
    size = max(1, CELLS_AT_ONCE // len(words))
    chunks: dict[str, list[pa.Array]] = {column: [] for column in words}
    numeric = set()
    for rows in _batches(connection, query, size):
        for column, values in zip(words, zip(*rows, strict=True), strict=True):
            chunks[column].append(_array(values))
            held += chunks[column][-1].nbytes
            if words[column] == "other" and {int, float}.intersection(map(type, values)):
                numeric.add(column)
        if held > 2**27:
            require_memory(
                2 * held, f"Reading the database up to {name!r}", "Leave tables out with --no-table."
            )
    cells = pa.table({x: _column(chunks[x], word, is_sqlite) for x, word in words.items()})
    table = Table(name, cells, primary_key=key, notation="typed")
    # A table that was loaded from CSV declares nothing by having only text.
    for column, word in words.items() if set(words.values()) != {"text"} else ():
        if is_text(cells[column].type):
            word = "number" if word == "float" or column in numeric else word
            table.stored_types[column] = "text" if word in ("other", "bytes", "list") else word
            table.kinds |= {column: "string"} if word == "text" else {}
    return table


def _batches(connection: "Connection", query: Any, size: int) -> Iterator[list[tuple[Any, ...]]]:
    """The driver's own rows, which are quicker to get. A named cursor leaves the rest on the server."""
    name = () if connection.dialect.name == "sqlite" else ("rows",)
    with closing(connection.connection.cursor(*name)) as cursor:
        cursor.execute(str(query.compile(connection)), ())
        yield from iter(lambda: list(cursor.fetchmany(size)), [])


def _type_word(declared: Any) -> str:
    import sqlalchemy as sql

    declared = getattr(declared, "data_type", declared)
    words: dict[Any, str] = {
        sql.Boolean: "boolean",
        sql.Integer: "integer",
        sql.Float: "float",
        sql.Numeric: "number",
        sql.DateTime: "datetime",
        sql.Date: "date",
        sql.String: "text",
        sql.LargeBinary: "bytes",
    }
    if isinstance(declared, sql.ARRAY):
        return (
            "list"
            if type(declared.item_type) in (sql.TEXT, sql.VARCHAR, sql.INTEGER, sql.BIGINT)
            or isinstance(declared.item_type, sql.Float)
            else "other"
        )
    return next((word for kind, word in words.items() if isinstance(declared, kind)), "other")


def _array(values: Sequence[Any]) -> pa.Array:
    """A column of SQLite may mix types, and then becomes text."""
    with suppress(pa.ArrowInvalid, pa.ArrowTypeError, OverflowError):
        array = pa.array(values)
        # Beside bytes, Arrow would take text as bytes too.
        if not pa.types.is_binary(array.type) or not any(isinstance(value, str) for value in values):
            return array
    return _texts(values)


def _texts(values: Sequence[Any]) -> pa.Array:
    def text(value: Any) -> str:
        return "\\x" + value.hex() if isinstance(value, bytes) else str(value)

    return pa.array([None if value is None else text(value) for value in values], pa.string())


def _column(chunks: list[pa.Array], word: str, is_sqlite: bool) -> pa.ChunkedArray:
    """The chunks in one type: the declared one where it holds every cell, else their own, else text."""
    kinds = {chunk.type for chunk in chunks} - {pa.null()}
    for kind in _candidates(kinds, word, is_sqlite):
        with suppress(pa.ArrowInvalid):
            column = pa.chunked_array([chunk.cast(kind) for chunk in chunks], kind)
            if kind != pa.bool_() or all(
                x.cast(kind).cast(x.type).equals(x) for x in chunks if x.type != pa.null()
            ):
                return column
    return pa.chunked_array([_texts(chunk.to_pylist()) for chunk in chunks], pa.string())


def _candidates(kinds: set[pa.DataType], word: str, is_sqlite: bool) -> Iterator[pa.DataType]:
    """SQLite's dates are text in any spelling, and stay so."""
    if word == "boolean" and kinds <= {pa.int64()}:
        yield pa.bool_()
    if not is_sqlite and word in ("date", "datetime"):
        yield from [pa.date32()] if word == "date" else [pa.timestamp("us"), pa.timestamp("us", "UTC")]
    if not kinds:
        yield {"integer": pa.int64(), "float": pa.float64()}.get(word, pa.string())
    if len(kinds) == 1 or kinds == {pa.int64(), pa.float64()}:
        yield pa.float64() if len(kinds) > 1 else next(iter(kinds))


def _foreign_key(
    declared: Mapping[str, Any], name: str, entries: Mapping[str, Entry], tables: Mapping[str, Table]
) -> ForeignKey | None:
    """SQLite's declarations may have another case, omit the columns, or name what does not exist."""

    def spelt(wanted: str, names: Sequence[str]) -> str | None:
        return wanted if wanted in names else next((x for x in names if x.lower() == wanted.lower()), None)

    beside = {entry.name: x for x, entry in entries.items() if entry.schema == declared["referred_schema"]}
    if (parent := beside.get(spelt(declared["referred_table"], list(beside)) or "")) is None:
        return None
    references = declared["referred_columns"] or tables[parent].primary_key
    own = tuple(filter(None, (spelt(x, tables[name].names) for x in declared["constrained_columns"])))
    other = tuple(filter(None, (spelt(x, tables[parent].names) for x in references)))
    return ForeignKey(own, parent, other) if len(own) == len(other) == len(references) > 0 else None
