"""Which columns of text a format with types can store as numbers, without changing what a cell says."""

import numpy as np
import pyarrow as pa

from graphfill.columns.cells import Cells, is_text, matches
from graphfill.columns.fields import Binary, Field, Number
from graphfill.graph import Graph

_PLAIN = r"^-?(0|[1-9]\d{0,14})(\.\d+)?([eE][-+]?\d+)?$"


def number_types(graph: Graph, filled: bool, suffix: str = "") -> dict[str, pa.DataType]:
    """The type of each such column in a file with this suffix, with its gaps `filled` or as they are."""
    types: dict[str, pa.DataType] = {}
    if graph.node_table is None or graph.encoding is None:
        return types
    table = graph.node_table.cells
    fields = {field.name: field for field in graph.encoding.fields}
    for name, column in zip(table.column_names, table.columns, strict=True):
        field = fields.get(name)
        if is_text(column.type) and (_spells_plainly(field) or name in graph.node_table.drawing):
            cells = field.clean(Cells.of(column)) if filled and field and field.filled else Cells.of(column)
            whole = isinstance(field, Number) and field.places == 0 == field.style.places
            if (kind := _number_type(cells.values, whole, suffix)) is not None:
                types[name] = kind
    return types


def _spells_plainly(field: Field | None) -> bool:
    if not isinstance(field, Number):
        return isinstance(field, Binary)
    style = field.style
    return (style.decimal == "." or field.places == 0) and not (
        style.grouping or style.prefix or style.suffix
    )


def _number_type(texts: pa.Array, whole: bool, suffix: str) -> pa.DataType | None:
    """XML holds a number as its text, and xlsx has a format for each cell. Parquet has only the type."""
    if whole and matches(texts, r"^(0|-?[1-9]\d{0,17})$").all():
        return pa.int64()
    if not matches(texts, _PLAIN).all():
        return None
    if suffix == ".xlsx":
        return pa.float64() if _printed_by_python(texts.filter(matches(texts, "[eE]"))) else None
    if suffix != ".parquet" or _comes_back(texts, pa.float64()) or _printed_by_python(texts):
        return pa.float64()
    fixed = pa.decimal128(38, min(20, len(texts[0].as_py().partition(".")[2])))
    return fixed if _comes_back(texts, fixed) else None


def _comes_back(texts: pa.Array, kind: pa.DataType) -> bool:
    try:
        return bool(texts.cast(kind).cast(texts.type).equals(texts))
    except pa.ArrowInvalid:
        return False


def _printed_by_python(texts: pa.Array) -> bool:
    numbers = np.asarray(texts.cast(pa.float64())).tolist()
    return all(repr(number) == text for number, text in zip(numbers, texts.to_pylist(), strict=True))
