"""Arrow has several layouts for the same values. Keep to those that all of its functions accept."""

from contextlib import suppress

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from graphfill.columns.cells import value_type
from graphfill.ingest.names import distinct_names

_WIDER = {pa.string_view(): pa.large_string(), pa.binary_view(): pa.large_binary()}


def plain_arrow(table: pa.Table) -> pa.Table:
    """`table` with distinct names and plain types."""
    return pa.table(list(map(_plain_column, table.columns)), names=distinct_names(table.column_names))


def is_extension(kind: pa.DataType) -> bool:
    """Whether a type, such as a UUID or a pandas period, is one that Arrow's functions do not know."""
    return isinstance(value_type(kind), pa.BaseExtensionType)


def _plain_column(column: pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    if pa.types.is_run_end_encoded(column.type):
        column = pc.run_end_decode(column)
    if _is_spelt(column.type):
        cells = column.to_pandas() if _is_from_pandas(column.type) else column.to_pylist()
        return pa.array([None if pd.isna(cell) is True else str(cell) for cell in cells], pa.string())
    if isinstance(column.type, pa.Bool8Type):
        return column.cast(pa.int8()).cast(pa.bool_())
    kind = _plain_type(column.type)
    # Arrow's cast of a list view takes its offsets to be in order, which they need not be.
    if "list_view" not in str(column.type):
        with suppress(pa.ArrowNotImplementedError):
            return column.cast(kind)
    return pa.array(column.to_pylist(), kind)


def _is_spelt(kind: pa.DataType) -> bool:
    """Whether the values are held as their text, because no plain type means the same."""
    is_own_class = isinstance(kind, pa.UuidType) or _is_from_pandas(kind)
    return bool(is_own_class or pa.types.is_union(kind) or pa.types.is_interval(kind))


def _is_from_pandas(kind: pa.DataType) -> bool:
    return is_extension(kind) and value_type(kind).extension_name.startswith("pandas.")


def _plain_type(kind: pa.DataType) -> pa.DataType:
    """Without views, extensions and short decimals, at any depth."""
    if isinstance(kind, pa.BaseExtensionType):
        return _plain_type(kind.storage_type)
    if pa.types.is_dictionary(kind):
        return pa.dictionary(pa.int32(), _plain_type(kind.value_type), kind.ordered)
    if pa.types.is_decimal32(kind) or pa.types.is_decimal64(kind):
        return pa.decimal128(kind.precision, kind.scale)
    if pa.types.is_nested(kind):
        return _plain_nested_type(kind)
    return _WIDER.get(kind, kind)


def _plain_nested_type(kind: pa.DataType) -> pa.DataType:
    fields = [kind.field(place) for place in range(kind.num_fields)]
    plain = [field.with_type(_plain_type(field.type)) for field in fields]
    if pa.types.is_struct(kind):
        return pa.struct(plain)
    if pa.types.is_map(kind):
        return pa.map_(_plain_type(kind.key_type), _plain_type(kind.item_type))
    if pa.types.is_fixed_size_list(kind):
        return pa.list_(plain[0], kind.list_size)
    if pa.types.is_list(kind) or pa.types.is_list_view(kind):
        return pa.list_(plain[0])
    if pa.types.is_large_list(kind) or pa.types.is_large_list_view(kind):
        return pa.large_list(plain[0])
    return kind
