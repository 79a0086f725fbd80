"""A driver's rows as an Arrow table.

Each dialect names a column's declared type by one of the words "integer", "float", "number", "boolean",
"date", "datetime", "text", "bytes", "list" and "other".
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

import pyarrow as pa

from graphfill.columns.cells import is_text
from graphfill.ingest.database_table import DatabaseTable
from graphfill.ingest.table import Table
from graphfill.utils.memory import require_memory

FETCHED_CELLS = 2**20
# Asking for the free memory takes a moment, so it is not done for a small database.
_SMALL_DATABASE_BYTES = 2**27

Columns = list[tuple[Any, ...]]


def fetch_columns(cursor: Any) -> Iterator[Columns]:
    """The result of the cursor's query in batches, each as a tuple per column."""
    n_rows = max(1, FETCHED_CELLS // len(cursor.description))
    while rows := cursor.fetchmany(n_rows):
        yield list(zip(*rows, strict=True))


def arrow_table(batches: Iterable[Columns], words: Mapping[str, str], name: str, bytes_held: int) -> pa.Table:
    """`words` has each column's declared type. A column whose cells mix types becomes text."""
    chunks: dict[str, list[pa.Array]] = {column: [] for column in words}
    for batch in batches:
        for column, values in zip(words, batch, strict=True):
            chunk = _chunk(values)
            chunks[column].append(chunk)
            bytes_held += chunk.nbytes
        if bytes_held > _SMALL_DATABASE_BYTES:
            job = f"Reading the database up to {name!r}"
            require_memory(2 * bytes_held, job, "Leave tables out with --no-table.")
    return pa.table({column: _one_type(chunks[column], word) for column, word in words.items()})


def declared_table(stored: DatabaseTable, words: Mapping[str, str], primary_key: tuple[str, ...]) -> Table:
    """The table with what the declared types say of its columns of text."""
    texts = [column.name for column in stored.cells.schema if is_text(column.type)]
    # A table that was loaded from CSV declares nothing by having only text.
    if set(words.values()) == {"text"}:
        texts = []
    stands_for = {"float": "number", "bytes": "text", "list": "text", "other": "text"}
    return Table(
        stored.name,
        stored.cells,
        primary_key=primary_key,
        kinds={column: "string" for column in texts if words[column] == "text"},
        stored_types={column: stands_for.get(words[column], words[column]) for column in texts},
        notation="typed",
        typed=True,
        database_table=stored,
    )


def cell_text(value: Any) -> str:
    """A value as PostgreSQL spells it.

    >>> print(cell_text([["a", None], ['b "c"', b"\\0"]]))
    {{"a",NULL},{"b \\"c\\"","\\\\x00"}}
    """
    if isinstance(value, bytes):
        return "\\x" + value.hex()
    if isinstance(value, list):
        return "{" + ",".join(map(_item_text, value)) + "}"
    return str(value)


def _item_text(item: Any) -> str:
    if item is None:
        return "NULL"
    if isinstance(item, list | int | float):
        return cell_text(item)
    return '"' + cell_text(item).replace("\\", "\\\\").replace('"', '\\"') + '"'


def cell_texts(values: Sequence[Any]) -> pa.Array:
    return pa.array([None if value is None else cell_text(value) for value in values], pa.string())


def _chunk(values: Sequence[Any]) -> pa.Array:
    try:
        chunk = pa.array(values)
    except (pa.ArrowInvalid, pa.ArrowTypeError, OverflowError):
        return cell_texts(values)
    # Beside bytes, Arrow takes text as bytes too.
    if pa.types.is_binary(chunk.type) and any(isinstance(value, str) for value in values):
        return cell_texts(values)
    return chunk


def _one_type(chunks: list[pa.Array], word: str) -> pa.ChunkedArray:
    """The chunks in the type of their values, in the declared one if they have none, or else as text."""
    schemas = [pa.schema({"cells": chunk.type}) for chunk in chunks if chunk.type != pa.null()]
    if not schemas:
        blank_types = {"integer": pa.int64(), "float": pa.float64(), "boolean": pa.bool_()}
        schemas = [pa.schema({"cells": blank_types.get(word, pa.string())})]
    with suppress(pa.ArrowInvalid, pa.ArrowTypeError):
        kind = pa.unify_schemas(schemas, promote_options="permissive").types[0]
        if not (pa.types.is_binary(kind) and any(is_text(chunk.type) for chunk in chunks)):
            return pa.chunked_array([chunk.cast(kind) for chunk in chunks], kind)
    return pa.chunked_array([cell_texts(chunk.to_pylist()) for chunk in chunks], pa.string())
