"""What PostgreSQL's catalogue says of its tables. Each record has the columns of its query."""

import re
from dataclasses import dataclass
from typing import Any, TypeVar

from graphfill.io.databases.base import quoted

Row = TypeVar("Row")

# Partitions are read through their parent, and an extension's tables are not the user's.
_RELATIONS = """
    SELECT c.oid, nspname AS schema, relname AS name, relkind::text AS kind,
        has_schema_privilege(n.oid, 'USAGE') AND has_table_privilege(c.oid, 'SELECT') AS is_readable,
        row_security_active(c.oid) AS hides_rows,
        ARRAY(SELECT inhrelid::regclass::text FROM pg_inherits WHERE inhparent = c.oid AND relkind = 'r'
              ORDER BY 1) AS heirs
    FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
    WHERE relkind IN ('r', 'p', 'v', 'm', 'f') AND NOT relispartition
        AND EXISTS (SELECT FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped)
        AND nspname !~ '^(pg_|information_schema$)'
        AND c.oid NOT IN (SELECT objid FROM pg_depend WHERE classid = 'pg_class'::regclass AND deptype = 'e')
    ORDER BY nspname, relname
"""
_COLUMNS = """
    SELECT attnum AS number, attname AS name, format_type(atttypid, atttypmod) AS declared,
        format_type(coalesce(nullif(typbasetype, 0), atttypid), NULL) AS base_type,
        typcategory::text AS category, typtype IN ('d', 'e') OR atttypmod >= 0 AS is_restricted,
        pg_get_expr(adbin, adrelid) AS formula, coalesce(adbin::text, '') AS formula_tree
    FROM pg_attribute JOIN pg_type ON pg_type.oid = atttypid
        LEFT JOIN pg_attrdef ON adrelid = attrelid AND adnum = attnum AND attgenerated <> ''
    WHERE attrelid = $1 AND attnum > 0 AND NOT attisdropped ORDER BY attnum
"""
_NAMES = """ARRAY(SELECT attname::text FROM unnest({numbers}) WITH ORDINALITY AS listed (number, place)
    JOIN pg_attribute ON attrelid = {table} AND attnum = number ORDER BY place)"""
_PRIMARY_KEY = f"""
    SELECT unnest({_NAMES.format(numbers="conkey", table="conrelid")})
    FROM pg_constraint WHERE conrelid = $1 AND contype = 'p'
"""
# A key to a table in partitions is repeated for each of them, with `conparentid` set.
_FOREIGN_KEYS = f"""
    SELECT {_NAMES.format(numbers="conkey", table="conrelid")} AS columns,
        {_NAMES.format(numbers="confkey", table="confrelid")} AS parent_columns,
        confrelid AS parent_oid, confmatchtype = 'f' AS is_match_full, relname AS parent_name,
        format('%s %I.%I', CASE relkind WHEN 'r' THEN 'ONLY' END, nspname, relname) AS parent_rows,
        has_schema_privilege(relnamespace, 'USAGE') AND has_table_privilege(confrelid, 'SELECT')
            AS is_readable
    FROM pg_constraint JOIN pg_class ON pg_class.oid = confrelid JOIN pg_namespace n ON n.oid = relnamespace
    WHERE conrelid = $1 AND contype = 'f' AND conparentid = 0 ORDER BY conname
"""
_CHECKS = """
    SELECT pg_get_constraintdef(oid, true) AS words, pg_get_expr(conbin, conrelid) AS condition,
        conbin::text AS tree
    FROM pg_constraint WHERE conrelid = $1 AND contype = 'c' ORDER BY conname
"""
_INDEXES = """
    SELECT ARRAY(SELECT pg_get_indexdef(indexrelid, place, true) FROM generate_series(1, indnkeyatts) place)
            AS keys,
        (indkey::int2[])[0:indnkeyatts - 1] AS numbers, concat(indexprs, indpred) AS tree,
        coalesce(pg_get_expr(indpred, indrelid), 'true') AS predicate,
        pg_get_indexdef(indexrelid) ~ 'NULLS NOT DISTINCT' AS are_nulls_equal,
        ARRAY(SELECT format('OPERATOR(%s.%s)', oprnamespace::regnamespace, oprname)
              FROM unnest(conexclop) WITH ORDINALITY AS listed (id, place)
              JOIN pg_operator ON pg_operator.oid = id ORDER BY place) AS exclusion_operators
    FROM pg_index LEFT JOIN pg_constraint ON conindid = indexrelid AND contype = 'x'
    WHERE indrelid = $1 AND (indisunique OR indisexclusion) ORDER BY indexrelid
"""
_WORDS_BY_TYPE = {
    **dict.fromkeys(("smallint", "integer", "bigint"), "integer"),
    **dict.fromkeys(("real", "double precision"), "float"),
    **dict.fromkeys(("timestamp without time zone", "timestamp with time zone"), "datetime"),
    **dict.fromkeys(("text[]", "character varying[]", "integer[]", "bigint[]"), "list"),
    **dict.fromkeys(("real[]", "double precision[]"), "list"),
    "numeric": "number",
    "boolean": "boolean",
    "date": "date",
    "bytea": "bytes",
}


@dataclass(frozen=True)
class CatalogueEntry:
    """A table or a view. `heirs` are the tables that inherit from it."""

    oid: int
    schema: str
    name: str
    kind: str
    is_readable: bool
    hides_rows: bool
    heirs: list[str]

    @property
    def is_table(self) -> bool:
        """A plain table or one in partitions, and neither a view nor a foreign table."""
        return self.kind in ("r", "p")

    @property
    def is_foreign(self) -> bool:
        return self.kind == "f"

    @property
    def full_name(self) -> str:
        return f"{quoted(self.schema)}.{quoted(self.name)}"

    @property
    def own_rows(self) -> str:
        """For a FROM clause: its rows and its partitions', without those of its heirs."""
        return f"ONLY {self.full_name}" if self.kind == "r" else self.full_name


@dataclass(frozen=True)
class CatalogueColumn:
    """A restricted type is a domain, an enum, or has a length. Only a generated column has a `formula`."""

    number: int
    name: str
    declared: str
    base_type: str
    category: str
    is_restricted: bool
    formula: str | None
    formula_tree: str

    @property
    def word(self) -> str:
        is_string_or_enum = self.category in ("S", "E")
        return _WORDS_BY_TYPE.get(self.base_type, "text" if is_string_or_enum else "other")


@dataclass(frozen=True)
class CatalogueKey:
    columns: list[str]
    parent_columns: list[str]
    parent_oid: int
    parent_name: str
    parent_rows: str
    is_readable: bool
    is_match_full: bool


@dataclass(frozen=True)
class CatalogueCheck:
    words: str
    condition: str
    tree: str


@dataclass(frozen=True)
class CatalogueIndex:
    """A unique or an exclusion index. `keys` are expressions, and `numbers` those that are plain columns."""

    keys: list[str]
    numbers: list[int]
    tree: str
    predicate: str
    are_nulls_equal: bool
    exclusion_operators: list[str]


def relations(connection: Any) -> dict[str, CatalogueEntry]:
    """By name, which has the schema's before it unless that is the default schema, or the only one."""
    entries = _records(connection, CatalogueEntry, _RELATIONS)
    schemas = {entry.schema for entry in entries if entry.is_readable}
    usual = (
        schemas.pop() if len(schemas) == 1 else connection.execute("SELECT current_schema()").fetchone()[0]
    )
    return {
        entry.name if entry.schema == usual else f"{entry.schema}.{entry.name}": entry for entry in entries
    }


def columns(connection: Any, relation: CatalogueEntry) -> list[CatalogueColumn]:
    return _records(connection, CatalogueColumn, _COLUMNS, relation.oid)


def primary_key(connection: Any, relation: CatalogueEntry) -> tuple[str, ...]:
    return tuple(name for (name,) in connection.execute(_PRIMARY_KEY, [relation.oid]))


def foreign_keys(connection: Any, relation: CatalogueEntry) -> list[CatalogueKey]:
    return _records(connection, CatalogueKey, _FOREIGN_KEYS, relation.oid)


def checks(connection: Any, relation: CatalogueEntry) -> list[CatalogueCheck]:
    return _records(connection, CatalogueCheck, _CHECKS, relation.oid)


def indexes(connection: Any, relation: CatalogueEntry) -> list[CatalogueIndex]:
    return _records(connection, CatalogueIndex, _INDEXES, relation.oid)


def column_numbers(tree: str) -> set[int]:
    """The columns that an expression reads, from the server's own parse tree of it."""
    return {int(number) for number in re.findall(r":varattno (\d+)", tree)}


def _records(connection: Any, record: type[Row], query: str, *values: Any) -> list[Row]:
    from psycopg.rows import class_row

    return list(connection.cursor(row_factory=class_row(record)).execute(query, values))
