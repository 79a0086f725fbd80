"""One class per kind of modelled column: how it is learned, encoded, decoded and spelt."""

from graphfill.columns.fields.base import EncodedEntries, Field
from graphfill.columns.fields.date import Date
from graphfill.columns.fields.levels import Category, List, Text, level_key
from graphfill.columns.fields.number import Duration, Number
from graphfill.columns.fields.scalars import BITS, Binary, Scalar

# By `Field.saved_kind`.
FIELD_TYPES: dict[str, type[Field]] = {
    "binary": Binary,
    "number": Number,
    "duration": Duration,
    "date": Date,
    "category": Category,
    "list": List,
    "text": Text,
}

__all__ = [
    "BITS",
    "FIELD_TYPES",
    "Binary",
    "Category",
    "Date",
    "Duration",
    "EncodedEntries",
    "Field",
    "List",
    "Number",
    "Scalar",
    "Text",
    "level_key",
]
