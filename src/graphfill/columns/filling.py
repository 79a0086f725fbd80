"""Write estimates into the gaps of a table."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa
from scipy import sparse

from graphfill.columns.cells import Cells, is_list, is_numeric, is_text, value_type
from graphfill.columns.dates import COMPACT
from graphfill.columns.encoding import Encoding
from graphfill.columns.fields import Binary, Date, Field, Number
from graphfill.columns.rules import Draft, enforce


def fill_table(
    encoding: Encoding,
    table: pa.Table,
    estimates: np.ndarray | sparse.csr_array,
    applies: Callable[[Field], np.ndarray] | None = None,
) -> pa.Table:
    """`table` with its gaps filled: text stays text, and other types are kept where the fills allow.

    The fills obey `encoding.rules`.

    Parameters
    ----------
    table : any run of rows of the node table
    estimates : array or CSR array of shape (n_rows, encoding.n_columns)
        A gap stays blank if any of its field's estimates is NaN.
    applies : function from a field to a boolean array of shape (n_rows,), optional
        The rows in which a blank is a gap.
    """
    columns = dict(zip(table.column_names, table.columns, strict=True))
    ruled = {name for rule in encoding.rules for name in rule.columns}
    drafts = {}
    # Cutting a column out of CSR would pass over every entry, once for each field.
    estimates = sparse.csc_array(estimates) if sparse.issparse(estimates) else estimates
    for field in encoding.fields:
        if field.filled and field.name in columns:
            cells = field.clean(Cells.of(columns[field.name]))
            rows = np.flatnonzero(~cells.present if applies is None else ~cells.present & applies(field))
            block: Any = estimates[:, field.columns][rows]
            if sparse.issparse(block):
                block = block.tocsr() if field.levels else block.toarray()
            if (blank := np.isnan(block.sum(axis=1))).any():
                rows, block = rows[~blank], block[~blank]
            if field.name in ruled:
                drafts[field.name] = Draft(field, cells, rows, block)
            else:
                values = field.decode(block) if len(rows) else rows
                columns[field.name] = _with_values(field, columns[field.name], rows, values)
    enforce(encoding.rules, drafts)
    for name, draft in drafts.items():
        columns[name] = _with_values(draft.field, columns[name], draft.rows, draft.fills())
    return pa.table(list(columns.values()), names=list(columns))


def _with_values(
    field: Field, column: pa.ChunkedArray, rows: np.ndarray, values: np.ndarray
) -> pa.ChunkedArray:
    stored = value_type(column.type)
    kind = _filled_type(field, stored)
    column = column.cast(stored).cast(kind, safe=False)
    if not len(rows):
        return column
    if is_text(kind) or (isinstance(field, Date) and not pa.types.is_temporal(kind)):
        fills = pa.array(field.spell(values), pa.string()).cast(kind)
    elif is_list(kind):
        fills = pa.array(list(values), pa.list_(pa.string())).cast(kind)
    else:
        fills = pa.array(values).cast(kind, safe=False)
    sources = np.arange(len(column))
    sources[rows] = len(column) + np.arange(len(rows))
    return pa.chunked_array([*column.chunks, fills], kind).take(sources)


def _filled_type(field: Field, stored: pa.DataType) -> pa.DataType:
    """A type that holds both the known values and the fills."""
    if is_text(stored):
        return stored
    if is_list(stored):
        return pa.list_(stored.value_type) if pa.types.is_fixed_size_list(stored) else stored
    if pa.types.is_null(stored):
        return pa.string()
    fractional = isinstance(field, Binary) or (isinstance(field, Number) and field.places != 0)
    if fractional and not (pa.types.is_floating(stored) or pa.types.is_decimal(stored)):
        return pa.float64()
    if isinstance(field, Number) and (pa.types.is_integer(stored) or pa.types.is_boolean(stored)):
        # The model may have been fitted to larger numbers than this table's type can hold.
        limits = np.iinfo(stored.to_pandas_dtype()) if pa.types.is_integer(stored) else None
        return (
            stored if limits and limits.min <= field.low and field.high <= float(limits.max) else pa.int64()
        )
    if isinstance(field, Binary | Number):
        return stored
    if isinstance(field, Date) and field.spelling in COMPACT and is_numeric(stored):
        return stored
    try:
        pa.array(field.levels, pa.string()).cast(stored)
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        return pa.string()
    return stored if field.kind == "category" or pa.types.is_temporal(stored) else pa.string()
