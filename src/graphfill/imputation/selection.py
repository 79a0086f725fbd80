"""Which columns are filled, and which of them are too many to get a model each."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from graphfill.columns import Encoding, Field
from graphfill.errors import InputError
from graphfill.graph import Graph
from graphfill.graph.partitioned import PartitionedGraph
from graphfill.graph.rules import find_rules
from graphfill.imputation.narrow_matrix import MOST_NARROW_COLUMNS, matrix_encoding

MOST_SEPARATE_NUMBERS = 100
"""A table with more columns of numbers to fill is a wide block, since a model for each would be slow."""

ColumnNames = str | int | Sequence[str | int] | None


class FitPlan(NamedTuple):
    """How the columns to fill are shared between the two kinds of model.

    Attributes
    ----------
    separate_columns : those that get a model each
    wide_attributes : a mask of shape (n_columns,) of those that one model fills together, or None
    table_encoding : a table's, with its rules
    matrix_encoding : that of a matrix which is narrow enough to be treated as a table
    """

    separate_columns: list[str]
    wide_attributes: np.ndarray | None
    table_encoding: Encoding | None = None
    matrix_encoding: Encoding | None = None


def plan_fit(graph: Graph, columns: ColumnNames, skip: ColumnNames) -> FitPlan:
    """For those that `columns` names, or else all that can be filled, less those in `skip`."""
    if columns is not None and not listed_names(columns):
        raise InputError("`columns` is empty. Name the columns to fill, or pass None for all.")
    if graph.encoding is None:
        return _plan_for_matrix(graph, columns, skip)
    fields = _chosen_fields(graph, graph.encoding, columns, skip)
    is_wide = np.zeros(graph.n_columns, bool)
    is_wide[[field.start for field in _wide_fields(fields)]] = True
    rules = find_rules(graph, [field.name for field in fields])
    return FitPlan(
        separate_columns=[field.name for field in fields if not is_wide[field.start]],
        wide_attributes=is_wide if is_wide.any() else None,
        table_encoding=graph.encoding.with_rules(rules),
    )


def listed_names(names: ColumnNames) -> list[str]:
    if names is None:
        return []
    if isinstance(names, str | int | np.integer):
        return [str(names)]
    return [str(name) for name in names]


def skipped_attributes(graph: Graph | PartitionedGraph, skip: ColumnNames) -> np.ndarray:
    """A mask of shape (n_columns,). A column that is never filled may be skipped too."""
    if graph.encoding is None:
        return _named_attributes(graph, skip, "--skip")
    table, encoding = graph.tabular()
    names = {found for name in listed_names(skip) for found in table.find(name, "--skip")}
    is_skipped = np.zeros(graph.n_columns, bool)
    for field in encoding.fields:
        is_skipped[field.columns] = table.own_name(field.name) in names
    return is_skipped


def why_never_filled(field: Field) -> str:
    """For a column that informs, but cannot be filled."""
    if field.generated:
        return "the database works it out"
    if field.empty:
        return "no value of it is known"
    return "text is never invented"


def _named_attributes(graph: Graph | PartitionedGraph, names: ColumnNames, flag: str) -> np.ndarray:
    """Of a matrix, as a mask of shape (n_columns,)."""
    is_named = np.zeros(graph.n_columns, bool)
    if names is None:
        return is_named
    places = {str(name): place for place, name in enumerate(graph.column_names)}
    for name in listed_names(names):
        if name not in places:
            raise InputError(f"The attributes have no column {name!r} ({flag}).")
        is_named[places[name]] = True
    return is_named


def _plan_for_matrix(graph: Graph, columns: ColumnNames, skip: ColumnNames) -> FitPlan:
    is_chosen = np.ones(graph.n_columns, bool)
    if columns is not None:
        is_chosen = _named_attributes(graph, columns, "--only")
    is_chosen &= ~skipped_attributes(graph, skip)
    if graph.n_columns > MOST_NARROW_COLUMNS:
        return FitPlan(separate_columns=[], wide_attributes=is_chosen)
    return FitPlan(
        separate_columns=[str(name) for name in graph.column_names[is_chosen]],
        wide_attributes=None,
        matrix_encoding=matrix_encoding(graph),
    )


def _chosen_fields(graph: Graph, encoding: Encoding, columns: ColumnNames, skip: ColumnNames) -> list[Field]:
    named = [field for name in listed_names(columns) for field in graph.find_fields(name, "--only")]
    for field in named:
        if not field.filled:
            raise InputError(
                f"Column {field.name!r} (--only) cannot be filled: {why_never_filled(field)}. See --kind."
            )
    wanted = {field.name for field in named or encoding.fields if field.filled}
    is_skipped = skipped_attributes(graph, skip)
    return [field for field in encoding.fields if field.name in wanted and not is_skipped[field.start]]


def _wide_fields(fields: Sequence[Field]) -> list[Field]:
    """Those that one linear model fills together."""
    n_numbers = Counter(tuple(field.node_types) for field in fields if field.kind == "number")

    def is_one_of_many(field: Field) -> bool:
        return field.kind == "number" and n_numbers[tuple(field.node_types)] > MOST_SEPARATE_NUMBERS

    return [field for field in fields if field.wide or is_one_of_many(field)]
