"""Columns whose cells are vectors of numbers, such as embeddings."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from graphfill.columns.cells import is_list, is_text
from graphfill.columns.numbers import parse_numbers
from graphfill.ingest.encoding import model_encoding
from graphfill.ingest.names import distinct_names, plain
from graphfill.ingest.options import listed
from graphfill.ingest.table import Table


def spread_vectors(table: Table, options: Mapping[str, Any]) -> None:
    """Give each entry of a vector a column, unless --kind, --ignore or a model has the column as it is."""
    kept = [*listed(options.get("ignore")), *(options.get("kinds") or ())]
    if fitted := model_encoding(options):
        kept += [*fitted.carried, *(field.name for field in fitted.fields)]
    spared = {plain(x) for name in kept for x in (name, name.partition(".")[2])}
    names, columns = [], []
    for name, column in zip(table.names, table.cells.columns, strict=True):
        if size := is_list(column.type) and plain(name) not in spared and _vector_size(column):
            stem = re.sub(r"(?<=.):\w+\[\]$", "", name)
            names += [f"{stem}_{place}" for place in range(size)]
            columns += [pc.list_element(column, place) for place in range(size)]
            table.notes.append(f"The vectors in {name!r} became the columns {stem}_0 to {names[-1]}.")
        else:
            names.append(name)
            columns.append(column)
    if names != table.names:
        table.cells = pa.table(columns, names=distinct_names(names))


def _vector_size(column: pa.ChunkedArray) -> int:
    """The length of lists that all have the same one, and hold floats or spell fractions; else 0."""
    sizes, items = pc.list_value_length(column).drop_null().unique(), column.combine_chunks().flatten()
    if len(sizes) != 1:
        return 0
    if is_text(items.type):
        numbers = parse_numbers(items)
        return sizes[0].as_py() if np.isfinite(numbers).all() and (numbers % 1).any() else 0
    return sizes[0].as_py() if pa.types.is_floating(items.type) else 0
