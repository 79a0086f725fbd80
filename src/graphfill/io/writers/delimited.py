"""Write CSV and TSV, and spell any cell as text."""

import csv
import gzip
import io
import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pyarrow as pa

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


class _UnixLines:
    """The csv module quotes a lone carriage return only if rows end in one, so that end is swapped here."""

    def __init__(self, file: Any) -> None:
        self.file = file

    def write(self, row: str) -> None:
        self.file.write(row[:-2] + "\n")


def write_delimited(file: Any, runs: Iterable[pa.Table], delimiter: str = ",") -> None:
    writer = csv.writer(_UnixLines(file), delimiter=delimiter)
    for number, run in enumerate(runs):
        if number == 0:
            writer.writerow(run.column_names)
        writer.writerows(text_rows([run]))


def text_rows(runs: Iterable[pa.Table]) -> Iterator[tuple[str | None, ...]]:
    """Each row's cells as text or None."""
    for run in runs:
        if not run.num_columns:
            yield from [()] * len(run)
        for batch in run.combine_chunks().to_batches(max(1, CELLS_AT_ONCE // max(1, run.num_columns))):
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
