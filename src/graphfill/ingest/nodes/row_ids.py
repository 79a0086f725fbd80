"""Rows without ids, as in a matrix of features: row i belongs to node i, counted from 0 or from 1."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from graphfill.columns.cells import matches
from graphfill.errors import InputError
from graphfill.ingest.heads import is_unique
from graphfill.ingest.ids import loosely

_ROW_NUMBER = r"^(0|[1-9]\d{0,17})$"


def row_ids(ids: pa.Array, n_rows: int) -> np.ndarray | None:
    """The distinct `ids` as numbers, in any spelling, or None unless they can be those of `n_rows` rows."""
    if not len(ids):
        return None
    if not matches(ids, _ROW_NUMBER).all():
        ids = loosely(ids)
        if not matches(ids, _ROW_NUMBER).all() or not is_unique(ids):
            return None
    numbers = np.asarray(ids.cast(pa.int64()))
    return numbers if _possible_firsts(numbers, n_rows) else None


def _possible_firsts(numbers: np.ndarray, n_rows: int) -> list[int]:
    return [first for first in (0, 1) if first <= numbers.min() and numbers.max() < first + n_rows]


def first_id(numbers: np.ndarray | None, n_rows: int, place: str, options: Mapping[str, Any]) -> int:
    """0 or 1: the node that the first of `n_rows` rows without ids belongs to. `row_ids` gives `numbers`."""
    told = options.get("first_id")
    firsts = [] if numbers is None else _possible_firsts(numbers, n_rows)
    if told is not None:
        firsts = [first for first in firsts if first == int(told)]
    if numbers is None or not firsts:
        first = int(told or 0)
        raise InputError(
            f"{place} has {n_rows} rows and no ids, so the nodes must be numbered "
            f"from {first} to {first + n_rows - 1}."
        )
    if len(firsts) > 1:
        raise InputError(
            f"{place} has {n_rows} rows and no ids, and the edges name the nodes {numbers.min()} to "
            f"{numbers.max()}, so its first row may be node 0 or node 1. Pass --first-id 0 or --first-id 1."
        )
    return firsts[0]
