"""Have PostgreSQL evaluate its constraints on filled rows, by queries that write nothing."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from graphfill.ingest.database_table import ColumnFills, DatabaseTable, Refusal
from graphfill.io.databases.base import quoted
from graphfill.io.databases.postgres import catalogue
from graphfill.io.databases.postgres.catalogue import (
    CatalogueColumn,
    CatalogueEntry,
    CatalogueIndex,
    CatalogueKey,
)
from graphfill.io.databases.postgres.connecting import Server

_PLACE = quoted("graphfill place")
_PROPOSED = quoted("graphfill proposed")

# Column, then row, to the fill.
Pending = dict[str, dict[int, Any]]


@dataclass(frozen=True)
class PostgresConstraint:
    """`query` takes an array of rows, and gives the places, from 1, of those that break the constraint."""

    words: str
    columns: set[str]
    query: str


@dataclass(eq=False, repr=False, kw_only=True)
class PostgresTable(DatabaseTable):
    server: Server
    constraints: list[PostgresConstraint]

    def refusals(self, fills: Mapping[str, ColumnFills]) -> list[Refusal]:
        """A row that breaks a constraint loses its fills in all of that constraint's columns."""
        constraints = [constraint for constraint in self.constraints if constraint.columns & fills.keys()]
        if not constraints:
            return []
        pending = {
            column: dict(zip(own.rows.tolist(), map(_whole_as_int, own.values.to_pylist()), strict=True))
            for column, own in fills.items()
        }
        refusals: list[Refusal] = []
        with self.server.transaction() as connection:
            # A cell that is blank again may break a constraint that its fill kept.
            while True:
                refused = [
                    refusal
                    for constraint in constraints
                    for refusal in self._enforce(connection, constraint, pending)
                ]
                if not refused:
                    return refusals
                refusals += refused

    def _enforce(self, connection: Any, constraint: PostgresConstraint, pending: Pending) -> list[Refusal]:
        """Take out of `pending` the fills that the constraint refuses."""
        own = {column: fills for column, fills in pending.items() if column in constraint.columns}
        rows = sorted(set().union(*own.values()))
        if not rows:
            return []
        cells = {name: self.cells[name].take(rows).to_pylist() for name in self.cells.column_names}
        for column, fills in own.items():
            cells[column] = [fills.get(row, cell) for row, cell in zip(rows, cells[column], strict=True)]
        records = list(zip(*cells.values(), strict=True))
        breaking = sorted(rows[place] for place in _breaking(connection, constraint.query, records))
        refusals = []
        for column, fills in own.items():
            refused = [row for row in breaking if row in fills]
            for row in refused:
                del fills[row]
            if refused:
                refusals.append(Refusal(column, np.array(refused), constraint.words))
        return refusals


def _whole_as_int(value: Any) -> Any:
    """A column of integers does not take the text 1.0."""
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _breaking(connection: Any, query: str, records: list[tuple[Any, ...]]) -> list[int]:
    """The places, from 0, of the records that the query names, or that make it fail."""
    import psycopg

    try:
        with connection.transaction():
            return [place - 1 for (place,) in connection.execute(query, [records])]
    except (psycopg.DataError, psycopg.IntegrityError, psycopg.errors.RaiseException):
        if len(records) == 1:
            return [0]
    half = len(records) // 2
    earlier = _breaking(connection, query, records[:half])
    later = _breaking(connection, query, records[half:])
    return earlier + [half + place for place in later]


def declared_constraints(
    connection: Any, relation: CatalogueEntry, columns: list[CatalogueColumn]
) -> list[PostgresConstraint]:
    """Those on one row come first, so that a fill which they refuse takes no unique value from another."""
    if not relation.is_table:
        return []
    writer = _QueryWriter(relation, columns)
    # A value that its type refuses makes the query fail.
    constraints = [
        writer.row_constraint(f"the type {column.declared}", {column.number}, "true")
        for column in columns
        if column.is_restricted
    ]
    for check in catalogue.checks(connection, relation):
        constraints.append(
            writer.row_constraint(check.words, catalogue.column_numbers(check.tree), check.condition)
        )
    constraints += [writer.foreign_key(key) for key in catalogue.foreign_keys(connection, relation)]
    return constraints + [writer.index(index) for index in catalogue.indexes(connection, relation)]


class _QueryWriter:
    """Writes the query for each constraint of one table."""

    def __init__(self, relation: CatalogueEntry, columns: list[CatalogueColumn]) -> None:
        self._relation = relation
        self._columns = columns
        cells = ", ".join(
            f"({column.formula})::{column.declared} AS {quoted(column.name)}"
            if column.formula
            else quoted(column.name)
            for column in columns
        )
        names = quoted(*(column.name for column in columns))
        self._proposed = f"""(
            SELECT {_PLACE}, {cells}
            FROM unnest($1::{relation.full_name}[]) WITH ORDINALITY AS given ({names}, {_PLACE})
        ) AS {_PROPOSED}"""

    def row_constraint(self, words: str, numbers: set[int], condition: str) -> PostgresConstraint:
        query = f"SELECT {_PLACE} FROM {self._proposed} WHERE NOT ({condition})"
        return PostgresConstraint(words, self._sources(numbers), query)

    def foreign_key(self, key: CatalogueKey) -> PostgresConstraint:
        if key.is_readable:
            parent_rows = key.parent_rows
            parent_columns = key.parent_columns
        else:
            # The values that other rows have are all that this user knows to be keys.
            parent_rows = self._relation.own_rows
            parent_columns = key.columns
        is_parent = " AND ".join(
            f"parent.{quoted(other)} = {_PROPOSED}.{quoted(own)}"
            for own, other in zip(key.columns, parent_columns, strict=True)
        )
        nulls_that_excuse = len(key.columns) if key.is_match_full else 1
        return self.row_constraint(
            words=f"FOREIGN KEY ({', '.join(key.columns)}) REFERENCES {key.parent_name}",
            numbers={column.number for column in self._columns if column.name in key.columns},
            condition=f"num_nulls({quoted(*key.columns)}) >= {nulls_that_excuse} "
            f"OR EXISTS (SELECT FROM {parent_rows} AS parent WHERE {is_parent})",
        )

    def index(self, index: CatalogueIndex) -> PostgresConstraint:
        """A proposed row must not clash with a stored one, whose place is 0, nor with an earlier proposal."""
        keys = ", ".join(index.keys)
        names = [f"key_{number}" for number in range(len(index.keys))]
        listed = ", ".join(names)
        entries = f"""WITH entries (place, {listed}) AS (
            SELECT 0, {keys} FROM {self._relation.own_rows} WHERE {index.predicate}
            UNION ALL SELECT {_PLACE}, {keys} FROM {self._proposed} WHERE {index.predicate}
        )"""
        if index.exclusion_operators:
            words = f"EXCLUDE ({keys})"
            operators = zip(names, index.exclusion_operators, strict=True)
            clash = " AND ".join(f"earlier.{name} {operator} later.{name}" for name, operator in operators)
            query = f"""{entries} SELECT place FROM entries AS later WHERE place > 0
                AND EXISTS (SELECT FROM entries AS earlier WHERE earlier.place < later.place AND {clash})"""
        else:
            words = f"UNIQUE ({keys})"
            counts = "true" if index.are_nulls_equal else f"num_nulls({listed}) = 0"
            query = f"""{entries} SELECT place FROM (
                SELECT place, row_number() OVER (PARTITION BY {listed} ORDER BY place) AS turn
                FROM entries WHERE {counts}
            ) AS turns WHERE place > 0 AND turn > 1"""
        numbers = set(index.numbers) | catalogue.column_numbers(index.tree)
        return PostgresConstraint(words, self._sources(numbers), query)

    def _sources(self, numbers: set[int]) -> set[str]:
        """The names of these columns, and of those from which any of them is generated."""
        trees = [column.formula_tree for column in self._columns if column.number in numbers]
        numbers = numbers | catalogue.column_numbers(" ".join(trees))
        return {column.name for column in self._columns if column.number in numbers}
