"""Follow a foreign key to the rows that it names."""

from collections.abc import Collection

import numpy as np
import pandas as pd
import pyarrow as pa

from graphfill.columns.cells import Cells, positions_in
from graphfill.ingest.ids import id_texts, loosely
from graphfill.ingest.keys.key_column import key_spellings
from graphfill.ingest.table import ForeignKey, Table


def referenced_rows(
    table: Table, key: ForeignKey, parent: Table, missing: Collection[str] = ()
) -> np.ndarray:
    """The first row of `parent` that each row of `table` names, or -1: an array of shape (n_rows,).

    A value that matches nothing exactly may differ in case, leading zeros or a trailing `.0`.
    """
    blank = {"", *(text.strip().lower() for text in missing)}
    parts = [
        _shared_codes(table.cells[column], parent.cells[referenced], blank)
        for column, referenced in zip(key.columns, key.references, strict=True)
    ]
    codes = parts[0]
    for part in parts[1:]:
        combined, _ = pd.factorize(codes.astype(np.int64) * (part.max(initial=0) + 1) + part)
        codes = np.where((codes >= 0) & (part >= 0), combined, -1)
    own_codes, parent_codes = np.split(codes, [len(table.cells)])
    present, rows = np.unique(parent_codes, return_index=True)
    first_rows = np.full(codes.max(initial=0) + 2, -1, np.int32)
    first_rows[present] = rows
    # The code -1 reads the last entry.
    first_rows[-1] = -1
    return first_rows[own_codes]


def _shared_codes(column: pa.ChunkedArray, referenced: pa.ChunkedArray, blank: Collection[str]) -> np.ndarray:
    """A code for each row of `column` and then of `referenced`, equal for equal values; -1 if it has none."""
    own = Cells.of(column).without(blank)
    other = Cells.of(referenced)
    texts = id_texts(own.values)
    keys = Cells.of(id_texts(other.values))
    places = positions_in(texts, keys.values)
    unmatched = np.flatnonzero(places < 0)
    if len(unmatched):
        loose = Cells.of(key_spellings(keys.values))
        unrivalled = np.flatnonzero(loose.counts[loose.codes] == 1)
        found = positions_in(loosely(texts.take(unmatched)), loose.values.take(loose.codes[unrivalled]))
        places[unmatched] = np.append(unrivalled, -1)[found]
    return np.concatenate([own.spread(places, -1), other.spread(keys.codes, -1)])


def n_repeated_keys(table: Table, columns: tuple[str, ...]) -> int:
    """How many rows lack a part of a key, or have the key of an earlier row."""
    parts = [Cells.of(table.cells[name]).without([""]) for name in columns]
    if len(parts) == 1:
        return len(table.cells) - len(parts[0].values)
    codes = pd.DataFrame(dict(enumerate(part.codes for part in parts)))
    return int((codes.duplicated() | (codes < 0).any(axis=1)).sum())
