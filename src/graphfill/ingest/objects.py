"""Take pandas, Polars and Arrow frames as tables."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from graphfill.columns.cells import value_type
from graphfill.errors import InputError
from graphfill.ingest.names import IDS, distinct_names, named, named_ends
from graphfill.ingest.table import FrameMetadata, Table


def to_arrow(series: pd.Series) -> tuple[pa.Array | pa.ChunkedArray, dict[str, Any] | None]:
    """A column in Arrow. One of mixed types becomes text, and comes with the object behind each text."""
    if isinstance(series.dtype, pd.SparseDtype):
        series = series.sparse.to_dense()
    try:
        column = pa.array(series, from_pandas=True)
        if not (pa.types.is_struct(column.type) or _is_extension(column.type)):
            return column, None
    except (pa.ArrowException, OverflowError, TypeError):
        pass
    gaps = series.isna().to_numpy()
    texts = [None if gap else str(value) for value, gap in zip(series, gaps, strict=True)]
    objects = {text: value for text, value in zip(texts, series, strict=True) if text is not None}
    return pa.array(texts, pa.string()), objects


def _is_extension(kind: pa.DataType) -> bool:
    """Whether a type, such as a UUID or a pandas period, is one that Arrow's functions do not know."""
    return isinstance(value_type(kind), pa.BaseExtensionType)


def _plain_column(column: pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    if not _is_extension(column.type):
        return column.cast(_plain_type(column.type))
    if isinstance(column.type, pa.FixedShapeTensorType | pa.JsonType):
        return column.cast(column.type.storage_type)
    cells = column.to_pylist() if isinstance(column.type, pa.UuidType) else column.to_pandas()
    return pa.array([None if pd.isna(cell) else str(cell) for cell in cells], pa.string())


def plain_arrow(table: pa.Table) -> pa.Table:
    """`table` with distinct names, and without the view types that few Arrow functions accept."""
    return pa.table(list(map(_plain_column, table.columns)), names=distinct_names(table.column_names))


def _plain_type(kind: pa.DataType) -> pa.DataType:
    if pa.types.is_string_view(kind):
        return pa.large_string()
    if pa.types.is_dictionary(kind):
        return pa.dictionary(pa.int32(), _plain_type(kind.value_type), kind.ordered)
    return pa.large_list(_plain_type(kind.value_type)) if pa.types.is_large_list(kind) else kind


def frame_table(frame: Any, name: str) -> Table:
    """A pandas frame, or any frame that speaks Arrow, such as a Polars one."""
    if isinstance(frame, np.ndarray | list):
        frame = pd.DataFrame(frame)
    if isinstance(frame, pd.Series):
        frame = frame.to_frame("value" if frame.name is None else frame.name)
    if not isinstance(frame, pd.DataFrame):
        if not hasattr(frame, "__arrow_c_stream__"):
            raise InputError(f"{name} must be a pandas, Polars or Arrow frame, not {type(frame).__name__}.")
        return Table(name, plain_arrow(pa.table(frame)))
    metadata, columns = FrameMetadata(index=frame.index), {}
    for key, (label, series) in zip(distinct_names(map(str, frame.columns)), frame.items(), strict=True):
        columns[key], objects = to_arrow(series)
        metadata.labels[key] = label if frame.columns.is_unique else key
        metadata.dtypes[key] = series.dtype
        if objects is not None:
            metadata.objects[key] = objects
    has_header = not isinstance(frame.columns, pd.RangeIndex)
    return Table(name, plain_arrow(pa.table(columns)), has_header, metadata=metadata)


def edge_frame(frame: Any) -> Table:
    """An edge list, whose ends may be in a pandas index, as after a groupby."""
    if isinstance(frame, pd.DataFrame | pd.Series):
        names = list(map(str, frame.columns)) if isinstance(frame, pd.DataFrame) else []
        if not named_ends(names) and (frame.index.nlevels > 1 or named_ends([str(frame.index.name), *names])):
            frame = frame.reset_index(allow_duplicates=True)
    return frame_table(frame, "The edge table")


def node_frame(frame: Any, node_type: str | None = None) -> Table:
    """A node table. Its pandas index is a candidate for the id, unless a column is called id."""
    table = frame_table(frame, f"The {node_type or 'node'} table")
    table.node_type, metadata = node_type, table.metadata
    if metadata is None or (index := metadata.index) is None:
        return table
    if index.nlevels == 1 and (index.name is not None or not named(table.names, IDS)):
        unnamed = index.name is None or index.name in table.names
        metadata.index_column = table.prepend(str(index.name or "index"), to_arrow(index.to_series())[0])
        table.last_resort_id = metadata.index_column if unnamed else None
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
