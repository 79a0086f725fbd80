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

from graphfill.columns.cells import decoded, is_list, is_numeric, is_text
from graphfill.io.databases.rows import cell_text, cell_texts

DELIMITERS = {".csv": ",", ".tsv": "\t", ".txt": "\t", "": ","}
WRITTEN_CELLS = 2**20


@contextmanager
def open_text(path: Path) -> Iterator[io.TextIOWrapper]:
    """A new UTF-8 file, compressed if its name ends in .gz. The same text gives the same bytes."""
    with path.open("wb") as raw:
        packed: Any = raw
        if path.suffix.lower() == ".gz":
            packed = gzip.GzipFile(filename="", mode="wb", compresslevel=6, fileobj=raw, mtime=0)
        with io.TextIOWrapper(packed, "utf-8", newline="") as file:
            yield file


def write_delimited(
    file: Any, runs: Iterable[pa.Table], delimiter: str = ",", for_postgres: bool = False
) -> None:
    """Only the cells that need it are quoted, which Arrow's own writer cannot do.

    With `for_postgres`, lists are spelt as arrays and an empty text differs from a null, as COPY reads them.
    """
    for number, run in enumerate(runs):
        if number == 0:
            file.write(_lines([pa.array([name]) for name in run.column_names], delimiter, for_postgres))
        for batch in row_batches(run):
            file.write(_lines(batch.columns, delimiter, for_postgres))


def _lines(columns: list[pa.Array], delimiter: str, for_postgres: bool) -> str:
    # A row of one empty cell must not become a blank line.
    is_alone = len(columns) == 1
    cells = []
    for column in columns:
        if for_postgres and is_list(column.type):
            column = cell_texts(column.to_pylist())
        texts = spelt(column).fill_null("") if is_alone else spelt(column)
        if is_alone or not is_numeric(column.type):
            texts = _quoted_as_needed(texts, delimiter, quotes_empty=is_alone or for_postgres)
        cells.append(texts)
    rows = pc.binary_join_element_wise(*cells, _large(delimiter), null_handling="replace")
    all_rows = pa.LargeListArray.from_arrays([0, len(rows)], rows)
    text: str = pc.binary_join(all_rows, _large("\n"))[0].as_py()
    return text + "\n"


def _quoted_as_needed(texts: pa.Array, delimiter: str, quotes_empty: bool) -> pa.Array:
    marks = f'"\r\n{delimiter}'
    # A search of the whole column's bytes is many times quicker than one of each cell.
    content = bytes(texts.buffers()[2] or b"")
    if not quotes_empty and not any(mark in content for mark in marks.encode()):
        return texts
    needs_quotes = pc.match_substring_regex(texts, f"[{marks}]|^$" if quotes_empty else f"[{marks}]")
    escaped = pc.replace_substring(texts, '"', '""')
    in_quotes = pc.binary_join_element_wise(_large('"'), escaped, _large('"'), _large(""))
    return pc.if_else(needs_quotes, in_quotes, texts)


def _large(text: str) -> pa.Scalar:
    return pa.scalar(text, pa.large_string())


def row_batches(run: pa.Table) -> Iterator[pa.RecordBatch]:
    """The rows a few at a time, each batch in memory of its own."""
    n_rows = max(1, WRITTEN_CELLS // max(1, run.num_columns))
    for start in range(0, len(run), n_rows):
        columns = [pa.concat_arrays(column.chunks) for column in run[start : start + n_rows].columns]
        yield pa.record_batch(columns, names=run.column_names)


def text_rows(runs: Iterable[pa.Table]) -> Iterator[tuple[str | None, ...]]:
    """Each row's cells as text or None."""
    for run in runs:
        if not run.num_columns:
            yield from [()] * len(run)
        for batch in row_batches(run):
            yield from zip(*(spelt(cells).to_numpy(zero_copy_only=False) for cells in batch), strict=True)


def spelt(column: Any) -> Any:
    """An Arrow column as text. Lists and records become JSON, and bytes `\\x` and hexadecimal digits."""
    column = decoded(column)
    kind = column.type
    if is_text(kind) or is_numeric(kind) or pa.types.is_boolean(kind) or pa.types.is_date32(kind):
        return column.cast(pa.large_string())
    return pa.array(
        [None if cell is None else _spell(cell) for cell in column.to_pylist()], pa.large_string()
    )


def _spell(cell: Any) -> str:
    if isinstance(cell, list | dict):
        return json.dumps(cell, ensure_ascii=False, default=cell_text)
    return cell_text(cell)
