"""The map between a table and the numeric attributes that methods see."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict, replace
from typing import Any, Self

import numpy as np
import pyarrow as pa
from scipy import sparse

from graphfill.columns.cells import Cells, is_list, is_text
from graphfill.columns.fields import FIELD_TYPES, Binary, Date, Entries, Field, Number
from graphfill.columns.numbers import NumberStyle
from graphfill.matrices import Values, shared_masks

SPARSE_FROM = 64


class Encoding:
    """How each modelled column of a table becomes numbers, and how numbers become its values again.

    Attributes
    ----------
    fields : tuple of Field
        The modelled columns, in the table's order.
    carried : dict
        For each other column, why it is only carried along.
    """

    def __init__(self, fields: Iterable[Field], carried: Mapping[str, str]) -> None:
        placed = []
        self.n_columns = 0
        for field in fields:
            placed.append(field if field.start == self.n_columns else replace(field, start=self.n_columns))
            self.n_columns += field.width
        self.fields, self.carried = tuple(placed), dict(carried)

    @property
    def is_wide(self) -> bool:
        """Whether the table is one wide block, so that its attributes are those of a plain matrix."""
        return bool(self.fields) and all(field.wide for field in self.fields)

    @property
    def column_names(self) -> list[str]:
        return [name for field in self.fields for name in field.column_names]

    @property
    def column_weights(self) -> np.ndarray:
        weights = np.array([field.weight for field in self.fields], np.float32)
        return np.repeat(weights, np.array([field.width for field in self.fields], int))

    def fitted(self, columns: Mapping[str, Cells]) -> Self:
        """The same kinds, with the levels and statistics of these columns alone."""
        fields = []
        for field in self.fields:
            cells = field.clean(columns[field.name])
            fields.append(replace(field.fitted(cells), empty=not len(cells.values)))
        return type(self)(fields, self.carried)

    def spelt_like(self, own: "Encoding") -> Self:
        """The same fields, for a table whose `own` encoding spells its numbers or dates another way."""
        found = {field.name: field for field in own.fields}
        fields = []
        for field in self.fields:
            other = found.get(field.name)
            if isinstance(field, Number) and isinstance(other, Number):
                field = replace(field, style=other.style)
            elif isinstance(field, Date) and isinstance(other, Date):
                field = replace(field, spelling=other.spelling)
            fields.append(field)
        return type(self)(fields, self.carried)

    def encode(self, columns: Mapping[str, Cells], n_rows: int) -> Values:
        """The attributes of a table. A field that the table lacks is missing in every row."""
        absent = Cells.of(pa.nulls(n_rows))
        packed, parts = [], []
        for field in self.fields:
            entries = field.encode(field.clean(columns.get(field.name, absent)))
            packed.append(np.packbits(entries.known))
            parts.append(entries._replace(columns=entries.columns + field.start, known=packed[-1]))
        known, groups = shared_masks(packed, n_rows)
        widths = np.array([field.width for field in self.fields], int)
        return Values(self._assemble(parts, n_rows), known, np.repeat(groups, widths))

    def _assemble(self, parts: list[Entries], n_rows: int) -> np.ndarray | sparse.csr_array:
        shape = (n_rows, self.n_columns)
        n_scalars = sum(not field.levels and not field.wide for field in self.fields)
        if not self.is_wide and self.n_columns <= max(SPARSE_FROM, 2 * n_scalars):
            attributes = np.zeros(shape, np.float32)
            for part in parts:
                attributes[part.rows, part.columns] = part.values
            return attributes
        rows, columns, values, _ = (np.concatenate(pieces) for pieces in zip(*parts, strict=True))
        return sparse.csr_array((values, (rows.astype(np.int32), columns.astype(np.int32))), shape=shape)

    def to_dict(self) -> dict[str, Any]:
        """Nested dicts and lists of JSON scalars, from which `from_dict` rebuilds the encoding."""
        fields = [{"kind": field.kind, **asdict(field)} for field in self.fields]
        return {"fields": fields, "carried": dict(self.carried)}

    @classmethod
    def from_dict(cls, state: Mapping[str, Any]) -> Self:
        fields = []
        for saved in map(dict, state["fields"]):
            if "style" in saved:
                saved["style"] = NumberStyle(**saved["style"])
            fields.append(FIELD_TYPES[saved.pop("kind")](**saved))
        return cls(fields, state["carried"])

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Encoding) and (self.fields, self.carried) == (other.fields, other.carried)

    def __repr__(self) -> str:
        return f"Encoding({len(self.fields):,} fields in {self.n_columns:,} columns)"


def fill_column(field: Field, column: pa.ChunkedArray, estimates: np.ndarray) -> pa.Array | pa.ChunkedArray:
    """`column` with its gaps filled: text stays text, and other types are kept where the fills allow."""
    if not field.filled:
        return column
    stored = column.type.value_type if pa.types.is_dictionary(column.type) else column.type
    kind = _filled_type(field, stored)
    gaps = ~field.clean(Cells.of(column)).present
    column = column.cast(stored).cast(kind, safe=False)
    if not gaps.any():
        return column
    values = field.decode(estimates[gaps])
    if is_text(kind) or (field.kind == "date" and pa.types.is_integer(kind)):
        fills = pa.array(field.spell(values), pa.string()).cast(kind)
    elif is_list(kind):
        fills = pa.array(list(values), pa.list_(pa.string())).cast(kind)
    else:
        fills = pa.array(values).cast(kind, safe=False)
    sources = np.where(gaps, len(column) + np.cumsum(gaps) - 1, np.arange(len(column)))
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
    if isinstance(field, Date) and field.spelling == "%Y%m%d" and pa.types.is_integer(stored):
        return stored
    try:
        pa.array(field.levels, pa.string()).cast(stored)
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        return pa.string()
    return stored if field.kind == "category" or pa.types.is_temporal(stored) else pa.string()
