"""Refer to a table without an id from each table that has the columns that tell its rows apart."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from functools import cache, partial
from itertools import combinations

import numpy as np

from graphfill.columns.cells import NUMERIC_MARKERS, Cells
from graphfill.ingest.keys.key_column import SAMPLED_VALUES, KeyColumn
from graphfill.ingest.keys.names import column_name
from graphfill.ingest.keys.references import referenced_rows
from graphfill.ingest.names import plain
from graphfill.ingest.table import ForeignKey, Table

# The share of the rows that must find their parent.
_LEAST_JOINED = 0.95


def composite_keys(
    tables: Mapping[str, Table], columns: Mapping[str, Mapping[str, KeyColumn]]
) -> dict[str, list[ForeignKey]]:
    """By table, the foreign keys of several columns. `columns` are those of each table that could be keys."""
    # A plain column name, to the tables that have it, to their own spelling of it.
    spellings: dict[str, dict[str, str]] = defaultdict(dict)
    for name, own in columns.items():
        for title in own:
            spellings[plain(title)][name] = title
    joined = {frozenset((name, key.table)) for name, table in tables.items() for key in table.foreign_keys}
    found = defaultdict(list)
    for name, parent in tables.items():
        tells_rows_apart = cache(partial(_tell_rows_apart, parent))
        tried = {name}
        for references in _candidates(parent, list(columns[name])):
            holders = [spellings[plain(title)] for title in references]
            for child in holders[0]:
                is_open = child not in tried and frozenset((name, child)) not in joined
                if (
                    not is_open
                    or not all(child in own for own in holders)
                    or not tells_rows_apart(references)
                ):
                    continue
                tried.add(child)
                key = ForeignKey(
                    columns=tuple(own[child] for own in holders), table=name, references=references
                )
                if _joins(tables[child], key, parent):
                    found[child].append(key)
                    joined.add(frozenset((name, child)))
    return found


def _candidates(parent: Table, names: list[str]) -> list[tuple[str, ...]]:
    """Smallest first. Only the first columns are tried, since enough measurements tell any rows apart."""
    if parent.primary_key:
        return [parent.primary_key] if len(parent.primary_key) > 1 else []
    return [
        group
        for size in (2, 3)
        for group in combinations(names[:5], size)
        if group[0] in parent.names[:2] and any(column_name(name).suffix for name in group)
    ]


def _tell_rows_apart(table: Table, names: tuple[str, ...]) -> bool:
    return len(table.cells.group_by(list(names)).aggregate([])) == len(table.cells)


def _joins(child: Table, key: ForeignKey, parent: Table) -> bool:
    """Whether nearly all sampled rows find their parent, by columns that are not all keys already."""
    simple_keys = {own.columns[0] for own in child.foreign_keys if len(own.columns) == 1}
    if simple_keys.issuperset(key.columns):
        return False
    rows = np.arange(0, len(child.cells), 1 + len(child.cells) // SAMPLED_VALUES)
    sample = replace(child, cells=child.cells.select(list(key.columns)).take(rows))
    is_given = np.all([Cells.of(x).without(NUMERIC_MARKERS).present for x in sample.cells.columns], axis=0)
    return bool((referenced_rows(sample, key, parent) >= 0).sum() >= _LEAST_JOINED * is_given.sum() > 0)
