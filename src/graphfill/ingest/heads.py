"""What the first rows of a column show. Roles are guessed from these, so a sample serves as well as all."""

import numpy as np
import pyarrow as pa

from graphfill.columns.cells import NUMERIC_MARKERS, Cells, as_text
from graphfill.columns.numbers import parse_numbers
from graphfill.ingest.id_hashing import distinct_ids
from graphfill.ingest.names import COUNTERS, UNNAMED, named, plain
from graphfill.ingest.table import Table

HEAD_ROWS = 20_000
# Only this many first columns are tried in a role that their names do not claim.
MOST_CANDIDATES = 50
DATE_OR_TIME = r"^\d{1,4}[-/.]\d\d?[-/.](\d{4}|\d\d?)([ T]|$)|^\d\d?:\d\d"


def head_texts(table: Table, name: str) -> pa.Array:
    """The head of a column as unpadded text."""
    return as_text(table.cells[name][:HEAD_ROWS].combine_chunks()).cast(pa.string())


def head_cells(table: Table, name: str) -> Cells:
    """The head of a column as text, with every marker of a gap made blank."""
    return Cells.of(head_texts(table, name)).without(NUMERIC_MARKERS)


def head_numbers(table: Table, name: str) -> np.ndarray:
    """The distinct numbers at the head of a column, or none if over a tenth of its cells are words."""
    cells = head_cells(table, name)
    for decimal_mark in ".,":
        numbers = parse_numbers(cells.values, decimal_mark)
        is_number = np.isfinite(numbers)
        if cells.counts[is_number].sum() >= 0.9 * cells.counts.sum():
            return numbers[is_number]
    return np.zeros(0)


def is_unique(values: pa.Array | pa.ChunkedArray) -> bool:
    """Whether no value is blank or repeated."""
    if pa.types.is_nested(values.type) or values.null_count:
        return False
    column = values if isinstance(values, pa.ChunkedArray) else pa.chunked_array([values])
    return len(distinct_ids(column).values) == len(values)


def counts_rows(column: pa.ChunkedArray) -> bool:
    """Whether a column goes 0, 1, 2 or 1, 2, 3."""
    numbers = parse_numbers(as_text(column[:HEAD_ROWS].combine_chunks()))
    return bool(len(numbers) and numbers[0] in (0, 1) and (np.diff(numbers) == 1).all())


def row_numbers(table: Table) -> list[str]:
    """The columns that only number the rows, as R and pandas write them."""
    found = []
    if table.has_header:
        found = [name for name in named(table.names[:2], COUNTERS) if _numbers_the_rows(table, name)]
    if table.last_resort_id is not None:
        found.append(table.last_resort_id)
    return found


def _numbers_the_rows(table: Table, name: str) -> bool:
    """A column without a name may have been shuffled or filtered with its rows. Any other must count."""
    if plain(name) in ("x", "x1", "1") and name != table.names[0]:
        return False
    numbers = head_numbers(table, name)
    if len(numbers) < min(len(table.cells), HEAD_ROWS) or (numbers % 1).any():
        return False
    return plain(name) in UNNAMED or bool((np.diff(numbers) == 1).all())
