"""From chunks of a node table to each partition's rows, and the encoding of their columns."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
from distributed import Future

from graphfill.columns import Encoding
from graphfill.columns.cells import flags, is_numeric
from graphfill.compute.partitions import spans_between
from graphfill.compute.workers import Workers
from graphfill.io.partitioned.keys import Keys
from graphfill.io.partitioned.source import Rows
from graphfill.tables.ids import id_texts
from graphfill.tables.node_table import NodeTable
from graphfill.tables.options import TableOptions

SAMPLE_CELLS = 2**21
FEWEST_SAMPLED, MOST_SAMPLED = 2_000, 100_000


@dataclass(frozen=True)
class Nodes:
    """Where each node's row comes from: a chunk of the table or, after those, an edge chunk's new ids."""

    workers: Workers
    id_column: str
    keys: Keys
    table_chunks: list[Rows]
    added: list[Future]
    starts: np.ndarray
    bounds: np.ndarray

    def read(self) -> list[Future]:
        """Each partition's rows. They are read again when needed, so that they take no memory in a fit."""
        n_listed = len(self.table_chunks)
        joined = 0 < self.starts[n_listed] < self.starts[-1]
        listed = partial(_listed_rows, self.id_column, self.keys, joined)
        added = partial(_added_rows, self.id_column)
        sources: list[tuple[Callable[..., pa.Table], Any]] = [(listed, rows) for rows in self.table_chunks]
        sources += [(added, ids) for ids in self.added]
        pieces = [
            [self.workers.submit(part, *sources[chunk], own) for chunk, own in self._overlaps(span)]
            for part, span in enumerate(spans_between(self.bounds))
        ]
        header = self.table_chunks[0][:0] if n_listed else None
        return self.workers.map(partial(_join, self.id_column, header), pieces)

    def _overlaps(self, span: slice) -> Iterator[tuple[int, slice]]:
        for number, chunk in enumerate(spans_between(self.starts)):
            first, last = max(span.start, chunk.start), min(span.stop, chunk.stop)
            if first < last:
                yield number, slice(first - chunk.start, last - chunk.start)


def read_ids(id_column: str, keys: Keys, rows: Rows) -> pa.Array:
    """The ids of a chunk's rows, null where a row has none."""
    return keys.of(rows.read([id_column])[id_column], f"Column {id_column!r} of {rows.path}")


def learn_encoding(
    workers: Workers, tables: list[Future], id_column: str, place: str, options: TableOptions
) -> Encoding:
    """Find the columns' kinds and scales as one machine does, from a sample of each column's known values."""

    def infer(samples: list[pa.Table]) -> Encoding:
        return NodeTable(pa.concat_tables(samples), id_column).infer_encoding(options, place)[0]

    return workers.gather(infer, [workers.map(partial(_sample, n_parts=len(tables)), tables)])[0]


def _listed_rows(id_column: str, keys: Keys, joined: bool, rows: Rows, own: slice) -> pa.Table:
    found = read_ids(id_column, keys, rows).is_valid()
    places = np.flatnonzero(flags(found))[own]
    span = slice(places[0], places[-1] + 1)
    table = rows[span].read()
    if len(table) > len(places):
        table = table.filter(found[span])
    if not joined:
        return table
    ids = table[id_column].combine_chunks()
    ids = ids.cast(keys.kind) if keys.kind == pa.int64() else id_texts(ids)
    return table.set_column(table.column_names.index(id_column), id_column, ids)


def _added_rows(id_column: str, ids: pa.Array, own: slice) -> pa.Table:
    return pa.table({id_column: ids[own]})


def _join(id_column: str, header: Rows | None, pieces: list[pa.Table]) -> pa.Table:
    """Rows that hold only an id get the table's other columns, blank."""
    if header is not None:
        empty = header.read()
        ids = pieces[0][id_column][:0]
        pieces = [empty.set_column(empty.column_names.index(id_column), id_column, ids), *pieces]
    return pa.concat_tables(pieces, promote_options="default")


def _sample(table: pa.Table, n_parts: int) -> pa.Table:
    """Evenly spaced known values of each column, with its extremes. The rows are no node's."""
    size = int(np.clip(SAMPLE_CELLS // table.num_columns, FEWEST_SAMPLED, MOST_SAMPLED)) // n_parts
    if len(table) <= size:
        return table

    def sampled(column: pa.ChunkedArray) -> pa.ChunkedArray:
        rows = np.flatnonzero(~flags(column.is_null(nan_is_null=True)))
        chosen = rows[:: max(1, -(-len(rows) // size))]
        if len(rows) and is_numeric(column.type):
            values = np.asarray(column.take(rows))
            chosen = np.union1d(chosen, rows[[values.argmin(), values.argmax()]])
        return column.take(pa.concat_arrays([pa.array(chosen), pa.nulls(size + 2 - len(chosen), pa.int64())]))

    return pa.table(list(map(sampled, table.columns)), names=table.column_names)
