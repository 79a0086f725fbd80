"""The numbers on edges: weights, which are checked, and other values, which are not."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from graphfill.columns.cells import NUMERIC_MARKERS, Cells, is_numeric, is_text, positions_in
from graphfill.columns.decimals import Decimals
from graphfill.columns.numbers import parse_numbers
from graphfill.errors import InputError, located
from graphfill.ingest.table import Table

_ANSWERS = {"true": 1.0, "yes": 1.0, "y": 1.0, "x": 1.0, "false": 0.0, "no": 0.0, "n": 0.0}


def tie_strengths(cells: Cells, decimal_mark: str = ".") -> np.ndarray:
    """Each distinct value as a number, with yes as 1 and no as 0; NaN if it is neither."""
    if is_numeric(cells.values.type):
        return parse_numbers(cells.values)
    numbers = parse_numbers(cells.texts, decimal_mark)
    places = positions_in(pc.utf8_lower(cells.texts), pa.array(list(_ANSWERS), cells.texts.type))
    return np.where(places >= 0, np.array(list(_ANSWERS.values()))[places], numbers)


def read_weights(edges: Table, name: str, decimals: Decimals, may_be_negative: bool) -> np.ndarray:
    """Each row's weight as float32, or NaN if it is blank."""
    cells = Cells.of(edges.cells[name]).without(NUMERIC_MARKERS)
    with located(edges.name):
        decimals.require_settled(name, cells.values)
    weights = tie_strengths(cells, decimals.mark(cells.values))
    faults = {
        "is not a number": np.isnan(weights),
        "is negative": (weights < 0) & (not may_be_negative),
        "is infinite or too large": abs(weights) > 1e30,
        "is too small for single precision": (weights > 0) & (weights < 1e-37),
    }
    for fault, found in faults.items():
        if found.any():
            row = int(cells.spread(found, False).argmax())
            text = cells.texts[cells.codes[row]].as_py()
            raise InputError(
                f"{edges.name}, data row {row + 1}: the weight {text!r} in column {name!r} {fault}. "
                "Correct it, or pass --weight none to use the edges without weights."
            )
    return cells.spread(weights.astype(np.float32), np.nan)


def read_values(column: pa.ChunkedArray, decimals: Decimals, missing: Sequence[str]) -> np.ndarray:
    """Each row's number as float32, or NaN if it has none that fits."""
    numbers = _numbers(column, decimals, missing)
    return np.where(abs(numbers) < 1e30, numbers, np.nan).astype(np.float32)


def _numbers(column: pa.ChunkedArray, decimals: Decimals, missing: Sequence[str]) -> np.ndarray:
    has_points = is_text(column.type) and pc.any(pc.match_substring(column, ".")).as_py()
    if not missing and not has_points:
        # Times are all distinct, so finding the distinct ones first would gain nothing.
        with suppress(pa.ArrowException):
            return np.asarray(column.cast(pa.float64(), safe=False))
    cells = Cells.of(column).without(NUMERIC_MARKERS.union(missing))
    return cells.spread(parse_numbers(cells.values, decimals.mark(cells.values)), np.nan)
