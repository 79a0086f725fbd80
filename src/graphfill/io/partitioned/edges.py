"""From chunks of an edge list to each partition's rows of the symmetric adjacency."""

from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from distributed import Future
from scipy import sparse

from graphfill.columns.cells import Cells
from graphfill.compute.partitions import spans_between
from graphfill.compute.workers import Workers
from graphfill.ingest.edges import read_weights
from graphfill.ingest.options import TableOptions
from graphfill.ingest.table import Table
from graphfill.io.formats.parquet import Rows
from graphfill.io.partitioned.keys import Keys

Entries = tuple[np.ndarray, np.ndarray, np.ndarray]


class EdgeChunk(NamedTuple):
    """Edge i joins the two ids at `ends[i]`. The ids are in order of first appearance."""

    ids: pa.Array
    ends: np.ndarray
    weights: np.ndarray
    dropped: dict[str, int]


def read_chunk(
    rows: Rows, columns: tuple[str, str], weight: str | None, keys: Keys, options: TableOptions
) -> EdgeChunk:
    """An edge without a weight weighs True, so that its repeats add up to one."""
    sheet = Table(
        f"{rows.path} after its first {rows.start:,} rows", rows.read([*columns, *filter(None, [weight])])
    )
    weights = np.ones(len(rows), bool) if weight is None else read_weights(sheet, weight, options)
    both = pa.concat_arrays(
        [keys.of(sheet.cells[name], f"Column {name!r} of {rows.path}") for name in columns]
    )
    cells = Cells.of(both.take(np.arange(len(both)).reshape(2, -1).T.ravel()))
    ends, keep = cells.codes.reshape(-1, 2), np.ones(len(rows), bool)
    faults = {
        "a missing end": (ends < 0).any(axis=1),
        "self-loop": ends[:, 0] == ends[:, 1],
        "weight zero": weights == 0,
    }
    for reason, found in faults.items():
        sheet.count_dropped(reason, (found & keep).sum())
        keep &= ~found
    return EdgeChunk(cells.values, ends[keep], weights[keep], sheet.dropped)


def bands(workers: Workers, chunks: list[Future], numbers: list[Future], bounds: np.ndarray) -> list[Future]:
    """Send each edge to the partitions of both its ends. `numbers` are the nodes of each chunk's ids."""
    parcels = workers.map(partial(_address, bounds=bounds), chunks, numbers)
    shapes = [(int(n_rows), int(bounds[-1])) for n_rows in np.diff(bounds)]
    return workers.map(_band, workers.exchange(parcels, len(shapes)), shapes)


def _address(chunk: EdgeChunk, numbers: np.ndarray, bounds: np.ndarray) -> list[tuple[Entries, Entries]]:
    sources, targets = numbers.astype(np.int32 if bounds[-1] < 2**31 else np.int64)[chunk.ends.T]

    def leaving(span: slice, rows: np.ndarray, columns: np.ndarray) -> Entries:
        own = np.flatnonzero((rows >= span.start) & (rows < span.stop))
        return rows[own] - span.start, columns[own], chunk.weights[own]

    return [
        (leaving(span, sources, targets), leaving(span, targets, sources)) for span in spans_between(bounds)
    ]


def _band(parcels: list[tuple[Entries, Entries]], shape: tuple[int, int]) -> sparse.csr_array:
    """Repeats in one direction add, and the two directions take the larger weight."""

    def summed(pieces: tuple[Entries, ...]) -> sparse.csr_array:
        rows, columns, weights = map(np.concatenate, zip(*pieces, strict=True))
        return sparse.csr_array((weights, (rows, columns)), shape)

    forward, backward = map(summed, zip(*parcels, strict=True))
    return forward.maximum(backward).astype(np.float32)
