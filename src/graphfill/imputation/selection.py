"""Which columns are filled, and which of them are too many to get a model each."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from graphfill.columns import Field
from graphfill.errors import InputError
from graphfill.graph.protocol import GraphLike

MOST_SEPARATE_NUMBERS = 100
"""A table with more columns of numbers to fill is a wide block, since a model for each would be slow."""

Names = str | int | Sequence[Any] | None


def listed_names(names: Names) -> list[str]:
    if names is None:
        return []
    return [str(names)] if isinstance(names, str | int) else [str(name) for name in names]


def chosen_fields(graph: GraphLike, columns: Names, skip: Names) -> list[Field]:
    """Those of a table that `columns` names, or else all that can be filled, less those in `skip`."""
    assert graph.encoding is not None
    _require_some(columns)
    skipped = {field.name for name in listed_names(skip) for field in graph.find_fields(name, "--skip")}
    named = {
        field.name: field for name in listed_names(columns) for field in graph.find_fields(name, "--only")
    }
    for field in named.values():
        if not field.filled:
            reason = "no value of it is known" if field.empty else "text is never invented"
            reason = "the database works it out" if field.generated else reason
            raise InputError(f"Column {field.name!r} (--only) cannot be filled: {reason}. See --kind.")
    fields = [field for field in graph.encoding.fields if field.name in named or (field.filled and not named)]
    return [field for field in fields if field.name not in skipped]


def chosen_attributes(graph: GraphLike, columns: Names, skip: Names) -> np.ndarray:
    """The same for a matrix, as a mask."""
    _require_some(columns)
    chosen = (
        np.ones(graph.n_columns, bool) if columns is None else _named_attributes(graph, columns, "--only")
    )
    return chosen & ~_named_attributes(graph, skip, "--skip")


def wide_fields(fields: Sequence[Field]) -> list[Field]:
    """Those that one linear model fills together."""
    n_numbers = Counter(tuple(field.node_types) for field in fields if field.kind == "number")
    return [
        field
        for field in fields
        if field.wide
        or (field.kind == "number" and n_numbers[tuple(field.node_types)] > MOST_SEPARATE_NUMBERS)
    ]


def _require_some(columns: Names) -> None:
    if columns is not None and not listed_names(columns):
        raise InputError("`columns` is empty. Name the columns to fill, or pass None for all.")


def _named_attributes(graph: GraphLike, names: Names, flag: str) -> np.ndarray:
    mask = np.zeros(graph.n_columns, bool)
    places = {str(name): place for place, name in enumerate(graph.column_names)} if names is not None else {}
    for name in listed_names(names):
        if name not in places:
            raise InputError(f"The attributes have no column {name!r} ({flag}).")
        mask[places[name]] = True
    return mask
