"""Give each node table its id column and its type."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import combinations
from pathlib import PurePath
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from graphfill.columns.cells import Cells
from graphfill.errors import InputError
from graphfill.ingest.encoding import model_encoding
from graphfill.ingest.names import named, plain
from graphfill.ingest.nodes.id_column import with_id_column
from graphfill.ingest.nodes.type_column import find_types, row_types, type_candidates
from graphfill.ingest.nouns import are_alike
from graphfill.ingest.table import Table


class TypedTables(NamedTuple):
    """A table per node type. `type_column` is set if they are the parts of a single stacked table."""

    tables: dict[str, Table]
    type_column: str | None


def type_of(table: Table) -> str:
    """A table's declared type, or else its file's name."""
    return table.node_type or PurePath(table.name).name.split(".")[0]


def typed_tables(
    nodes: Sequence[Table], ends: pa.Array, end_names: Sequence[str], options: Mapping[str, Any]
) -> TypedTables:
    """`ends` are the distinct ids in the edges, and `end_names` the two columns that they come from."""
    if len(nodes) == 1:
        table = with_id_column(nodes[0], ends, options, [*end_names, type_of(nodes[0])])
        column = _column_of_separate_ids(table, options)
        tables = [table] if column is None else _split_by_type(table, column)
    else:
        column = None
        tables = [_one_of_several(table, ends, end_names, options) for table in nodes]
    tables = [_named_as_at_the_fit(table, options) for table in tables]
    for first, second in combinations(tables, 2):
        unnamed = first.node_type is None and second.node_type is None
        if type_of(first) == type_of(second) or (unnamed and first.names == second.names):
            raise InputError(
                f"{first.name} and {second.name} seem to hold one type of node. Join them into one table, "
                "or give each a type of its own, as in --nodes user=users.csv --nodes movie=movies.csv."
            )
    return TypedTables({type_of(table): table for table in tables}, column)


def _one_of_several(
    table: Table, ends: pa.Array, end_names: Sequence[str], options: Mapping[str, Any]
) -> Table:
    """--id need not apply to each of several tables, and the edges need not name the nodes of each."""
    if options.get("id") is not None and not named(table.names, [plain(str(options["id"]))]):
        options = {**options, "id": None}
    try:
        return with_id_column(table, ends, options, [*end_names, type_of(table)])
    except InputError:
        return with_id_column(table, ends[:0], options, [type_of(table)])


def _named_as_at_the_fit(table: Table, options: Mapping[str, Any]) -> Table:
    """A table without a type takes the model's type that its file is named for."""
    fitted = model_encoding(options)
    if table.node_type or fitted is None:
        return table
    fitted_types = {name for field in fitted.fields for name in field.node_types}
    alike = [name for name in fitted_types if are_alike(name, type_of(table))]
    return replace(table, node_type=alike[0]) if len(alike) == 1 else table


def _column_of_separate_ids(table: Table, options: Mapping[str, Any]) -> str | None:
    """The type column of a stacked table in which the types use the same ids for different nodes."""
    candidates = type_candidates(table.cells, table.name, options)
    if not candidates.names:
        return None
    ids = Cells.of(table.cells[str(table.id_column)])
    if ids.counts.max(initial=0) < 2:
        return None
    names = candidates.names
    if not candidates.certain:
        found = find_types(table.cells, [str(table.id_column)], table.name, options)
        names = [found.name] if found else named(names, ("type", "nodetype", "entitytype"))
    n_distinct_ids = len(np.unique(ids.codes))
    for name in names:
        types = row_types(table.cells[name])
        n_typed_ids = len(np.unique(ids.codes.astype(np.int64) * len(types.names) + types.codes))
        if types.codes.min() >= 0 and n_typed_ids > n_distinct_ids:
            return name
    return None


def _split_by_type(table: Table, column: str) -> list[Table]:
    """Only the first part counts the rows that the whole has lost, so that the parts' counts add up."""
    types = row_types(table.cells[column])
    parts: list[Table] = []
    for code, name in enumerate(types.names):
        part = replace(table, cells=table.cells.filter(types.codes == code), node_type=name)
        parts.append(replace(part, dropped={}, merged={}) if parts else part)
    return parts
