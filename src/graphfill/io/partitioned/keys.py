"""One spelling for an id, whichever column it stands in."""

from typing import NamedTuple, Self

import pyarrow as pa
import pyarrow.compute as pc

from graphfill.columns.cells import is_numeric
from graphfill.errors import InputError
from graphfill.ingest.ids import blank_ids, id_texts, id_values, without_zeros


class Keys(NamedTuple):
    """Ids are compared as integers if every column of them is one of numbers, and else as text."""

    kind: pa.DataType
    mixed: bool
    missing: list[str]

    @classmethod
    def between(cls, columns: list[pa.ChunkedArray], missing: list[str]) -> Self:
        types = [getattr(column.type, "value_type", column.type) for column in columns]
        numeric = [is_numeric(kind) for kind in types]
        whole = all(numeric) and pa.uint64() not in types
        return cls(pa.int64() if whole else pa.large_string(), any(numeric) and not all(numeric), missing)

    def of(self, column: pa.ChunkedArray, place: str) -> pa.Array:
        """The column's ids, null where there is none."""
        values = id_values(column, place).combine_chunks()
        if self.missing or self.kind != pa.int64():
            texts = id_texts(values)
            values = pc.if_else(blank_ids(texts, self.missing), None, texts)
        try:
            # Beside a column of numbers, which has lost any leading zeros, `007` is 7.
            return (without_zeros(values) if self.mixed else values).cast(self.kind)
        except pa.ArrowInvalid:
            raise InputError(f"{place} holds numbers that are not whole. Save the ids as text.") from None
