"""Take pandas, Polars and Arrow frames as tables."""

import sys
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from graphfill.errors import InputError
from graphfill.ingest.arrow_types import is_extension, plain_arrow
from graphfill.ingest.names import IDS, distinct_names, named, named_ends
from graphfill.ingest.table import FrameMetadata, Table


def to_arrow(series: pd.Series) -> tuple[pa.Array | pa.ChunkedArray, dict[str, Any] | None]:
    """A column in Arrow. One of mixed types becomes text, and comes with the object behind each text."""
    if isinstance(series.dtype, pd.SparseDtype):
        series = series.sparse.to_dense()
    try:
        column = pa.array(series, from_pandas=True)
        if _is_faithful(column, series):
            return column, None
    except (pa.ArrowException, OverflowError, TypeError):
        pass
    gaps = series.isna().to_numpy()
    texts = [None if gap else str(value) for value, gap in zip(series, gaps, strict=True)]
    objects = {text: value for text, value in zip(texts, series, strict=True) if text is not None}
    return pa.array(texts, pa.string()), objects


def _is_faithful(column: pa.Array | pa.ChunkedArray, series: pd.Series) -> bool:
    if pa.types.is_struct(column.type):
        # Arrow gives each dict the keys of all, and a key's values one type.
        return repr(column.drop_null().to_pylist()) == repr(series.dropna().tolist())
    return not is_extension(column.type)


def _exportable(frame: Any) -> Any:
    """A Polars frame with text for its Python objects and 128-bit integers, which Arrow has no type for."""
    polars = sys.modules.get("polars")
    if polars is None or not isinstance(frame, polars.DataFrame):
        return frame
    texts = [
        polars.Series(name, [None if cell is None else str(cell) for cell in frame[name]], polars.String)
        for name, kind in frame.schema.items()
        if kind == polars.Object or "Int128" in str(kind)
    ]
    return frame.with_columns(texts)


def frame_table(frame: Any, name: str) -> Table:
    """A pandas frame, or any frame that speaks Arrow, such as a Polars one."""
    if isinstance(frame, np.ndarray | list):
        frame = pd.DataFrame(frame)
    if isinstance(frame, pd.Series):
        frame = frame.to_frame("value" if frame.name is None else frame.name)
    if not isinstance(frame, pd.DataFrame):
        if not hasattr(frame, "__arrow_c_stream__"):
            raise InputError(f"{name} must be a pandas, Polars or Arrow frame, not {type(frame).__name__}.")
        return Table(name, plain_arrow(pa.table(_exportable(frame))), typed=True)
    metadata = FrameMetadata(index=frame.index)
    columns = {}
    for key, (label, series) in zip(distinct_names(map(str, frame.columns)), frame.items(), strict=True):
        columns[key], objects = to_arrow(series)
        metadata.labels[key] = label if frame.columns.is_unique else key
        metadata.dtypes[key] = series.dtype
        if objects is not None:
            metadata.objects[key] = objects
    has_header = not isinstance(frame.columns, pd.RangeIndex)
    return Table(name, plain_arrow(pa.table(columns)), has_header=has_header, metadata=metadata, typed=True)


def edge_frame(frame: Any) -> Table:
    """An edge list, whose ends may be in a pandas index, as after a groupby."""
    if isinstance(frame, pd.DataFrame | pd.Series):
        names = list(map(str, frame.columns)) if isinstance(frame, pd.DataFrame) else []
        if not named_ends(names) and (frame.index.nlevels > 1 or named_ends([str(frame.index.name), *names])):
            frame = frame.reset_index(allow_duplicates=True)
    return frame_table(frame, "The edge table")


def node_frame(frame: Any, node_type: str | None = None) -> Table:
    """A node table. Its pandas index is a candidate for the id, unless a column is called id."""
    table = replace(frame_table(frame, f"The {node_type or 'node'} table"), node_type=node_type)
    metadata = table.metadata
    if metadata is None or metadata.index is None:
        return table
    index = metadata.index
    if index.nlevels == 1 and (index.name is not None or not named(table.names, IDS)):
        unnamed = index.name is None or index.name in table.names
        table = table.with_first_column(str(index.name or "index"), to_arrow(index.to_series())[0])
        metadata = replace(metadata, index_column=table.names[0])
        table = replace(table, metadata=metadata, last_resort_id=table.names[0] if unnamed else None)
    return table


def keyed_frame(frame: Any, name: str) -> Table:
    """One table of several. The named levels of its pandas index may be keys, so they become columns."""
    if isinstance(frame, pd.DataFrame) and all(
        level not in (None, *frame.columns) for level in frame.index.names
    ):
        if frame.index.nlevels == 1:
            return replace(node_frame(frame, name), name=name)
        frame = frame.reset_index()
    return frame_table(frame, name)
