"""The way back from Arrow to a pandas frame like the user's."""

from collections.abc import Mapping
from contextlib import suppress

import numpy as np
import pandas as pd
import pyarrow as pa

from graphfill.columns import Binary, Duration, Field, Number
from graphfill.columns.cells import Cells, is_text
from graphfill.columns.numbers import parse_numbers
from graphfill.ingest.table import FrameMetadata

_TEXT = pd.StringDtype("pyarrow", na_value=np.nan)


def to_frame(
    cells: pa.Table, metadata: FrameMetadata, ids: pd.Index, fields: Mapping[str, Field]
) -> pd.DataFrame:
    """`cells` as the frame that `metadata` describes. The numbers of `fields` become numeric."""
    columns = {}
    for name, column in zip(cells.column_names, cells.columns, strict=True):
        if name == metadata.index_column:
            continue
        label = metadata.labels.get(name, name)
        if name in fields and is_text(column.type) and _is_numbers(fields[name]):
            columns[label] = _numbers(fields[name], column)
        else:
            columns[label] = _restored(column, name, metadata)
    frame = pd.DataFrame(columns, index=pd.RangeIndex(len(cells)))
    if metadata.index_column is not None:
        frame.index = ids.rename(None if metadata.index is None else metadata.index.name)
    elif metadata.index is not None and len(metadata.index) == len(frame):
        frame.index = metadata.index
    return frame


def _is_numbers(field: Field) -> bool:
    is_flag = (
        field.kind == "category" and bool(field.levels) and set(field.levels) <= {"0", "1", "0.0", "1.0"}
    )
    return is_flag or (isinstance(field, Number | Binary) and not isinstance(field, Duration))


def _numbers(field: Field, column: pa.ChunkedArray) -> np.ndarray:
    """The numbers that a text column spells: integers if all are whole. Any other cell stays text."""
    cells = field.clean(Cells.of(column))
    parsed = field.parse(cells) if isinstance(field, Number) else parse_numbers(cells.values)
    if isinstance(field, Binary) and np.isnan(parsed).any():
        parsed = np.where(np.isnan(parsed), field.parse(cells), parsed)
    if np.isnan(parsed).any():
        mixed = np.where(np.isnan(parsed), np.array(cells.texts.to_pylist(), object), parsed.astype(object))
        return cells.spread(mixed, np.nan)
    are_integers = not (parsed % 1).any() and (np.abs(parsed) < 2.0**63).all()
    if isinstance(field, Binary) or not cells.present.all() or not are_integers:
        return cells.spread(parsed, np.nan)
    # A float has lost the last digits of a long integer.
    with suppress(pa.ArrowInvalid):
        return cells.spread(np.asarray(cells.texts.cast(pa.int64())), 0)
    return cells.spread(parsed.astype(np.int64), 0)


def to_series(column: pa.Array | pa.ChunkedArray) -> pd.Series:
    """An Arrow column in pandas, with no integer turned into a float."""
    if is_text(column.type):
        return pd.Series(pd.array(column, _TEXT))
    if pa.types.is_nested(column.type):
        return pd.Series(column.to_pylist(), dtype=object)
    if pa.types.is_integer(column.type) and column.null_count:
        prefix = "UInt" if pa.types.is_unsigned_integer(column.type) else "Int"
        return column.to_pandas(types_mapper=pd.ArrowDtype).astype(f"{prefix}{column.type.bit_width}")
    return column.to_pandas().rename(None)


def _restored(column: pa.ChunkedArray, name: str, metadata: FrameMetadata) -> pd.Series:
    if name in metadata.objects:
        cells = [metadata.objects[name].get(text, text) for text in column.to_pylist()]
        with suppress(TypeError, ValueError):
            return pd.Series(cells, dtype=metadata.dtypes[name])
        return pd.Series(cells, dtype=object)
    series = to_series(column)
    dtype = metadata.dtypes.get(name)
    if dtype is None or dtype == series.dtype:
        return series
    if isinstance(dtype, pd.CategoricalDtype):
        return series.astype(dtype if series.dropna().isin(dtype.categories).all() else "category")
    with suppress(TypeError, ValueError):
        converted = series.astype(dtype)
        if (converted.isna() == series.isna()).all() and (converted.dropna() == series.dropna()).all():
            return converted
    return series
