"""From chunks of a node table to each partition's rows, and the encoding of their columns."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa
from distributed import Future

from graphfill.columns import Encoding
from graphfill.columns.cells import flags, is_numeric
from graphfill.compute.local import spans
from graphfill.compute.partitions import spans_between
from graphfill.compute.workers import Workers
from graphfill.ingest.ids import id_texts
from graphfill.ingest.node_table import NodeTable
from graphfill.ingest.options import TableOptions
from graphfill.io.formats.parquet import Rows, run_rows
from graphfill.io.partitioned.keys import Keys

SAMPLE_CELLS = 2**21
FEWEST_SAMPLED, MOST_SAMPLED = 2_000, 100_000


@dataclass(frozen=True)
class NodeRows:
    """One partition's rows of the node table, in runs. They are read anew each time, so they take no memory.

    A piece is some rows of the user's table, or the ids of nodes that only the edges name.
    `header` has the table's columns and no rows.
    """

    header: pa.Table
    id_column: str
    keys: Keys
    pieces: list[Rows | pa.Array]
    n_rows: int

    def __len__(self) -> int:
        return self.n_rows

    def __iter__(self) -> Iterator[pa.Table]:
        return self._runs(self.header.column_names)

    def ids(self) -> pa.ChunkedArray:
        return pa.concat_tables(self._runs([self.id_column]))[self.id_column]

    def _runs(self, columns: list[str]) -> Iterator[pa.Table]:
        header = self.header.select(columns)
        for piece in self.pieces:
            if isinstance(piece, Rows):
                yield from map(self._with_ids, piece.runs(columns))
                continue
            for span in spans(len(piece), run_rows(len(columns))):
                added = pa.table({self.id_column: piece[span]})
                yield pa.concat_tables([header, added], promote_options="default")

    def _with_ids(self, run: pa.Table) -> pa.Table:
        """The rows that have an id, with the ids in the header's type."""
        keys, kind = self.keys.of(run[self.id_column], self.id_column), self.header[self.id_column].type
        if run[self.id_column].type != kind:
            ids = keys if kind == pa.int64() else id_texts(run[self.id_column].combine_chunks())
            run = run.set_column(run.column_names.index(self.id_column), self.id_column, ids)
        return run.filter(keys.is_valid()) if keys.null_count else run


def node_rows(
    workers: Workers,
    id_column: str,
    keys: Keys,
    listed: list[Rows],
    added: list[Future],
    starts: np.ndarray,
    bounds: np.ndarray,
) -> list[Future]:
    """Each partition's `NodeRows`. The chunks `listed`, then `added`, hold the nodes from `starts` on."""
    header = listed[0][:0].read() if listed else pa.table({id_column: pa.array([], keys.kind)})
    if starts[len(listed)] < starts[-1]:
        header = header.set_column(header.column_names.index(id_column), id_column, pa.array([], keys.kind))
    chunks, cut = [*listed, *added], partial(_cut, id_column, keys)
    pieces = [
        [workers.submit(part, cut, chunks[number], own) for number, own in _overlaps(span, starts)]
        for part, span in enumerate(spans_between(bounds))
    ]
    return workers.map(partial(NodeRows, header, id_column, keys), pieces, np.diff(bounds).tolist())


def read_ids(id_column: str, keys: Keys, rows: Rows) -> pa.Array:
    """The ids of a chunk's rows, null where a row has none."""
    return keys.of(rows.read([id_column])[id_column], f"Column {id_column!r} of {rows.path}")


def learn_encoding(
    workers: Workers, tables: list[Future], id_column: str, place: str, options: TableOptions
) -> Encoding:
    """Find the columns' kinds and scales as one machine does, from a sample of each column's known values."""

    def infer(samples: list[pa.Table]) -> Encoding:
        return NodeTable(pa.concat_tables(samples), id_column).infer_encoding(options, place)[0]

    def sample(rows: NodeRows) -> pa.Table:
        size = np.clip(SAMPLE_CELLS // rows.header.num_columns, FEWEST_SAMPLED, MOST_SAMPLED) / n_parts
        return pa.concat_tables(_sample(run, math.ceil(size * len(run) / len(rows))) for run in rows)

    n_parts = len(tables)
    return workers.gather(infer, [workers.map(sample, tables)])[0]


def _overlaps(span: slice, starts: np.ndarray) -> Iterator[tuple[int, slice]]:
    """The chunks that have nodes in `span`, and those nodes' places in them."""
    for number, chunk in enumerate(spans_between(starts)):
        first, last = max(span.start, chunk.start), min(span.stop, chunk.stop)
        if first < last:
            yield number, slice(first - chunk.start, last - chunk.start)


def _cut(id_column: str, keys: Keys, chunk: Rows | pa.Array, own: slice) -> Rows | pa.Array:
    if not isinstance(chunk, Rows):
        return chunk[own]
    places = np.flatnonzero(flags(read_ids(id_column, keys, chunk).is_valid()))[own]
    return chunk[places[0] : places[-1] + 1]


def _sample(table: pa.Table, size: int) -> pa.Table:
    """Evenly spaced known values of each column, with its extremes. The rows are no node's."""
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
