"""Columns whose cells are vectors of numbers, such as embeddings."""

import re
from collections.abc import Mapping
from dataclasses import replace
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


def with_vectors_spread(table: Table, options: Mapping[str, Any]) -> Table:
    """`table` with a column for each entry of each vector."""
    return spread_vectors(table, vector_sizes(table.cells, options))


def vector_sizes(cells: pa.Table, options: Mapping[str, Any]) -> dict[str, int]:
    """The size of the vectors in each column, unless --kind, --ignore or a model has the column as it is."""
    lists = [field.name for field in cells.schema if is_list(field.type)]
    if not lists:
        return {}
    kept = [*listed(options.get("ignore")), *(options.get("kinds") or ())]
    fitted = model_encoding(options)
    if fitted is not None:
        kept += [*fitted.carried, *(field.name for field in fitted.fields)]
    spared = {plain(spelling) for name in kept for spelling in (name, name.partition(".")[2])}
    sizes = {name: _vector_size(cells[name]) for name in lists if plain(name) not in spared}
    return {name: size for name, size in sizes.items() if size}


def _vector_size(column: pa.ChunkedArray) -> int:
    """The length of lists that all have the same one, and hold floats or spell fractions; else 0."""
    sizes = pc.list_value_length(column).drop_null().unique().to_pylist()
    if len(sizes) != 1:
        return 0
    items = column.combine_chunks().flatten()
    if is_text(items.type):
        numbers = parse_numbers(items)
        return int(sizes[0]) if np.isfinite(numbers).all() and (numbers % 1).any() else 0
    return int(sizes[0]) if pa.types.is_floating(items.type) else 0


def spread_vectors(table: Table, sizes: Mapping[str, int]) -> Table:
    """`table` with each of the columns in `sizes` replaced by that many, in its place."""
    if not sizes:
        return table
    names = []
    columns = []
    notes = []
    for name, column in zip(table.names, table.cells.columns, strict=True):
        if name in sizes:
            stem = re.sub(r"(?<=.):\w+\[\]$", "", name)
            names += [f"{stem}_{place}" for place in range(sizes[name])]
            columns += [pc.list_element(column, place) for place in range(sizes[name])]
            notes.append(f"The vectors in {name!r} became the columns {stem}_0 to {names[-1]}.")
        else:
            names.append(name)
            columns.append(column)
    return replace(table, cells=pa.table(columns, names=distinct_names(names))).with_notes(*notes)
