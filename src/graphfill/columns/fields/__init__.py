"""One class per kind of modelled column: how it is learned, encoded, decoded and spelt."""

from graphfill.columns.fields.base import Entries, Field
from graphfill.columns.fields.levels import Category, List, Text, level_key
from graphfill.columns.fields.scalars import BITS, Binary, Date, Number, Scalar

FIELD_TYPES: dict[str, type[Field]] = {
    kind.kind: kind for kind in (Binary, Number, Date, Category, List, Text)
}

__all__ = [
    "BITS",
    "FIELD_TYPES",
    "Binary",
    "Category",
    "Date",
    "Entries",
    "Field",
    "List",
    "Number",
    "Scalar",
    "Text",
    "level_key",
]
