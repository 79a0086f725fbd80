"""Find the distinct ids in a long column of text.

A hash table of millions of ids does not fit the processor's cache, so nearly every look-up waits for memory.
Sorting the rows into buckets first, and hashing each bucket apart, avoids that.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from graphfill.columns.cells import Cells, is_text

FEWEST_BUCKETED_ROWS = 2**19
_N_BUCKETS = 64


class _Piece(NamedTuple):
    """The `ids` of one chunk that fall in one bucket, and their `rows` in that chunk."""

    ids: pa.Array
    rows: np.ndarray


def distinct_ids(column: pa.ChunkedArray) -> Cells:
    """As `Cells.of`, but the distinct values come in no particular order."""
    if not is_text(column.type) or len(column) < FEWEST_BUCKETED_ROWS:
        return Cells.of(column)
    pieces_by_chunk = [_split_into_buckets(chunk) for chunk in column.chunks]
    codes = np.empty(len(column), np.int32)
    codes_by_chunk = np.split(codes, np.cumsum([len(chunk) for chunk in column.chunks])[:-1])
    values = []
    n_values = 0
    for pieces in zip(*pieces_by_chunk, strict=True):
        bucket = Cells.of(pa.chunked_array([piece.ids for piece in pieces]))
        bucket_codes = np.where(bucket.present, bucket.codes + n_values, -1)
        start = 0
        for piece, chunk_codes in zip(pieces, codes_by_chunk, strict=True):
            chunk_codes[piece.rows] = bucket_codes[start : start + len(piece.rows)]
            start += len(piece.rows)
        values.append(bucket.values)
        n_values += len(bucket.values)
    return Cells(pa.concat_arrays(values), codes)


def _split_into_buckets(ids: pa.Array) -> list[_Piece]:
    buckets = _bucket_numbers(ids)
    order = np.argsort(buckets, kind="stable").astype(np.int32)
    ordered = ids.take(order)
    bounds = np.cumsum([0, *np.bincount(buckets, minlength=_N_BUCKETS)])
    return [_Piece(ordered[start:stop], order[start:stop]) for start, stop in pairwise(bounds)]


def _bucket_numbers(ids: pa.Array) -> np.ndarray:
    """A cheap hash of three bytes of each id: the last two, where counters differ, and an early one."""
    _, offsets_buffer, text_buffer = ids.buffers()
    if not len(ids) or not text_buffer:
        return np.zeros(len(ids), np.uint8)
    offset_type = np.int64 if pa.types.is_large_string(ids.type) else np.int32
    offsets = np.frombuffer(offsets_buffer, offset_type)[ids.offset : ids.offset + len(ids) + 1]
    text = np.frombuffer(text_buffer, np.uint8)
    starts = offsets[:-1]
    lengths = np.diff(offsets)
    mixed = np.zeros(len(ids), np.uint8)
    for place in (lengths // 4, np.maximum(lengths - 2, 0), lengths - 1):
        mixed = 11 * mixed + text.take(starts + place, mode="clip")
    # An empty id has read the bytes of its neighbours.
    return np.where(lengths > 0, mixed % _N_BUCKETS, 0).astype(np.uint8)
