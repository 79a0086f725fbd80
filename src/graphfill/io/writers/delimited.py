"""Write CSV and TSV, and spell any cell as text."""

import gzip
import io
import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from graphfill.columns.cells import is_numeric, is_text

DELIMITERS = {".csv": ",", ".tsv": "\t", ".txt": "\t", "": ","}
CELLS_AT_ONCE = 2**20


@contextmanager
def open_text(path: Path) -> Iterator[io.TextIOWrapper]:
    """A new UTF-8 file, compressed if its name ends in .gz. The same text gives the same bytes."""
    with path.open("wb") as raw:
        packed: Any = gzip.GzipFile("", "wb", 6, raw, mtime=0) if path.suffix.lower() == ".gz" else raw
        with io.TextIOWrapper(packed, "utf-8", newline="") as file:
            yield file


def write_delimited(file: Any, runs: Iterable[pa.Table], delimiter: str = ",") -> None:
    """Only the cells that need it are quoted, which Arrow's own writer cannot do."""
    for number, run in enumerate(runs):
        if number == 0:
            file.write(_lines([pa.array([name]) for name in run.column_names], delimiter))
        for batch in _batches(run):
            file.write(_lines(batch.columns, delimiter))


def _lines(columns: list[pa.Array], delimiter: str) -> str:
    quote, nothing, between, end = pa.array(['"', "", delimiter, "\n"], pa.large_string())
    # A row of one empty cell must not become a blank line.
    awkward = f'["\r\n{delimiter}]' + ("|^$" if len(columns) == 1 else "")
    cells = []
    for column in columns:
        text = spelt(column).fill_null("")
        if len(columns) == 1 or not is_numeric(column.type):
            needs = pc.match_substring_regex(text, awkward)
            if needs.true_count:
                quoted = pc.binary_join_element_wise(
                    quote, pc.replace_substring(text, '"', '""'), quote, nothing
                )
                text = pc.if_else(needs, quoted, text)
        cells.append(text)
    rows = pc.binary_join_element_wise(*cells, between)
    return "".join(pc.binary_join_element_wise(rows, end, nothing).to_pylist())


def _batches(run: pa.Table) -> list[pa.RecordBatch]:
    return list(run.combine_chunks().to_batches(max(1, CELLS_AT_ONCE // max(1, run.num_columns))))


def text_rows(runs: Iterable[pa.Table]) -> Iterator[tuple[str | None, ...]]:
    """Each row's cells as text or None."""
    for run in runs:
        if not run.num_columns:
            yield from [()] * len(run)
        for batch in _batches(run):
            yield from zip(*(spelt(cells).to_numpy(zero_copy_only=False) for cells in batch), strict=True)


def spelt(column: Any) -> Any:
    """An Arrow column as text. Lists and records become JSON, and bytes `\\x` and hexadecimal digits."""
    if is_text(column.type) or is_numeric(column.type) or pa.types.is_boolean(column.type):
        return column.cast(pa.large_string())
    return pa.array(
        [None if cell is None else _spell(cell) for cell in column.to_pylist()], pa.large_string()
    )


def _spell(cell: Any) -> str:
    if isinstance(cell, list | dict):
        return json.dumps(cell, ensure_ascii=False, default=str)
    return "\\x" + cell.hex() if isinstance(cell, bytes) else str(cell)
