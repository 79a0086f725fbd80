"""Write decoded values into a column: text stays text, and other types are kept where the values allow."""

import ast
import re

import numpy as np
import pyarrow as pa

from graphfill.columns.cells import is_binary, is_clock, is_list, is_numeric, is_text, value_type
from graphfill.columns.clocks import clock_array
from graphfill.columns.dates import COMPACT, DAY
from graphfill.columns.fields import Binary, Category, Date, Duration, Field, Number


def with_values(
    field: Field, column: pa.ChunkedArray, rows: np.ndarray, values: np.ndarray
) -> pa.ChunkedArray:
    """`column` with `values` in these `rows`. A date is given as seconds, and a level as its position.

    The type does not depend on the rows, so that the runs of one table agree.
    """
    stored = value_type(column.type)
    kind = _filled_type(field, stored)
    if kind != column.type:
        column = column.cast(stored).cast(kind, safe=False)
    if not len(rows):
        return column
    sources = np.arange(len(column))
    sources[rows] = len(column) + np.arange(len(rows))
    return pa.chunked_array([*column.chunks, _as_array(field, values, kind)], kind).take(sources)


def natural_type(field: Field) -> pa.DataType:
    """The type of a new column of a typed table, in which there is no cell to take one from."""
    if isinstance(field, Binary | Number) and not isinstance(field, Duration):
        return pa.int64() if isinstance(field, Number) and field.places == 0 else pa.float64()
    if isinstance(field, Date) and field.spelling == Date.spelling:
        # Typed dates have no spelling of their own, and this one would lose their time.
        return pa.timestamp("us") if field.step < DAY else pa.date32()
    if isinstance(field, Category):
        if set(field.levels) <= {"true", "false"}:
            return pa.bool_()
        if all(re.fullmatch(r"0|-?[1-9]\d{0,17}", level) for level in field.levels):
            return pa.int64()
    return pa.string()


def _as_array(field: Field, values: np.ndarray, kind: pa.DataType) -> pa.Array:
    if isinstance(field, Category):
        values = np.array(field.levels, object)[values]
    if isinstance(field, Date):
        values = field.moments(values)
    if is_text(kind) or (isinstance(field, Date) and not pa.types.is_temporal(kind)):
        return pa.array(field.spell(values), pa.string()).cast(kind)
    if is_clock(kind) and isinstance(field, Duration):
        return clock_array(values, kind)
    if is_binary(kind):
        # The level of a binary key is its Python literal.
        return pa.array([ast.literal_eval(level) for level in values], kind)
    if is_list(kind):
        return pa.array(list(values), pa.list_(pa.string())).cast(kind)
    return pa.array(values).cast(kind, safe=False)


def _filled_type(field: Field, stored: pa.DataType) -> pa.DataType:
    """A type that holds both the known values and the fills."""
    if is_list(stored):
        return pa.list_(stored.value_type) if pa.types.is_fixed_size_list(stored) else stored
    if isinstance(field, Binary | Number) and (pa.types.is_integer(stored) or pa.types.is_boolean(stored)):
        return _number_type(field, stored)
    return stored if _can_hold(stored, field) else pa.string()


def _number_type(field: Binary | Number, stored: pa.DataType) -> pa.DataType:
    if isinstance(field, Binary) or field.places != 0:
        return pa.float64()
    if pa.types.is_boolean(stored):
        return pa.int64()
    # The model may have been fitted to larger numbers than this table's type can hold.
    limits = np.iinfo(stored.to_pandas_dtype())
    return stored if limits.min <= field.low and field.high <= float(limits.max) else pa.int64()


def _can_hold(stored: pa.DataType, field: Field) -> bool:
    if is_text(stored):
        return True
    if isinstance(field, Binary | Number):
        return is_numeric(stored) or (isinstance(field, Duration) and is_clock(stored))
    if isinstance(field, Date):
        return pa.types.is_temporal(stored) or (field.spelling in COMPACT and is_numeric(stored))
    return isinstance(field, Category) and not pa.types.is_null(stored) and _casts_to(stored, field.levels)


def _casts_to(stored: pa.DataType, levels: list[str]) -> bool:
    if is_binary(stored):
        return all(level.startswith(("b'", 'b"')) for level in levels)
    try:
        pa.array(levels, pa.string()).cast(stored)
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        return False
    return True
