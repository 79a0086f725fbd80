"""Number ids in the order in which they first appear, without any process holding them all.

The ids come in chunks. Each id is sent to a bucket chosen by a hash that all its spellings share, so a bucket
can match ids by the rules for one machine, and learns where each first appears. The chunks number their
first appearances, and the buckets pass those numbers on to the later ones.
"""

from collections import Counter
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
from distributed import Future

from graphfill.columns.cells import Cells, is_text
from graphfill.compute.dask.workers import Workers
from graphfill.ingest.ids import (
    SPREADSHEET_NOTATION,
    blank_ids,
    id_texts,
    loosely,
    markers_among_numbers,
    match_ids,
    refuse_rounded,
)
from graphfill.ingest.nodes.numbering import BLANK


class Numbering(NamedTuple):
    """For each chunk: which of its ids appear there first, and the number of each of its ids, or `BLANK`.

    starts : the number of each chunk's first new id, then the number after the last
    matches : how many distinct ids are `in_edges`, how many are `matched`, and how many despite each cause
    """

    firsts: list[Future]
    numbers: list[Future]
    starts: np.ndarray
    matches: Counter[str]


class _Bucket(NamedTuple):
    """The code of each id that a bucket got, or -1; which are first appearances; where each chunk ends."""

    codes: np.ndarray
    firsts: np.ndarray
    ends: np.ndarray
    matches: Counter[str]


def number_ids(
    workers: Workers,
    listed: list[Future],
    ends: list[Future],
    first: int,
    n_buckets: int,
    missing: list[str],
    places: str,
) -> Numbering:
    """Number from `first` the ids `listed` in tables, then the other `ends`: Arrow arrays of one type.

    `missing` are further ids that mean none, and `places` names the files in messages.
    """
    chunks = [*listed, *ends]
    routes = workers.map(partial(_route, n_buckets=n_buckets), chunks)

    def to_buckets(values: list[Future]) -> list[list[Future]]:
        return workers.exchange(workers.map(partial(_split, n_buckets=n_buckets), values, routes), n_buckets)

    def to_chunks(parcels: list[Future]) -> list[Future]:
        return workers.map(unsplit, workers.exchange(parcels, len(chunks)), routes)

    buckets = workers.map(partial(_fill_bucket, len(listed), missing, places), to_buckets(chunks))
    matches = sum(workers.gather(lambda bucket: bucket.matches, buckets), Counter[str]())
    firsts = to_chunks(workers.map(lambda bucket: np.split(bucket.firsts, bucket.ends), buckets))
    starts = np.cumsum([first, *workers.gather(np.count_nonzero, firsts)])
    counted = workers.map(lambda first, start: start + np.cumsum(first) - 1, firsts, starts[:-1].tolist())
    numbers = to_chunks(workers.map(_pass_on, buckets, to_buckets(counted)))
    workers.finish(numbers)
    return Numbering(firsts, numbers, starts, matches)


def _route(ids: pa.Array, n_buckets: int) -> np.ndarray:
    if n_buckets == 1:
        return np.zeros(len(ids), np.uint8)
    keys = loosely(ids).fill_null("") if is_text(ids.type) else ids.fill_null(0)
    hashes = pd.util.hash_array(keys.to_numpy(zero_copy_only=False), categorize=False)
    return (hashes % n_buckets).astype(np.min_scalar_type(n_buckets))


def _split(values: Any, route: np.ndarray, n_buckets: int) -> list[Any]:
    return [values.take(np.flatnonzero(route == bucket)) for bucket in range(n_buckets)]


def unsplit(pieces: list[np.ndarray], route: np.ndarray) -> np.ndarray:
    """The values in their old order, where `route` says which piece each went to."""
    values = np.empty(len(route), pieces[0].dtype)
    values[np.argsort(route, kind="stable")] = np.concatenate(pieces)
    return values


def _fill_bucket(n_listed: int, missing: list[str], places: str, pieces: list[pa.Array]) -> _Bucket:
    cells, ends = Cells.of(pa.concat_arrays(pieces)), np.cumsum([0, *map(len, pieces)])
    in_table, in_edges = (
        Cells(cells.values, codes).counts for codes in np.split(cells.codes, [ends[n_listed]])
    )
    same, respelt = np.arange(len(cells.values)), dict[str, int]()
    if is_text(cells.values.type) or missing:
        same, respelt = _matched(id_texts(cells.values), in_table, in_edges > 0, missing, places)
    named = same[(in_edges > 0) & (same >= 0)]
    matches = Counter(respelt | {"in_edges": len(named), "matched": int((in_table[named] > 0).sum())})
    codes = cells.spread(same, -1)
    firsts = (np.diff(np.maximum.accumulate(cells.codes), prepend=-1) > 0) & (codes == cells.codes)
    return _Bucket(codes, firsts, ends[1:-1], matches)


def _matched(
    texts: pa.Array, in_table: np.ndarray, in_edges: np.ndarray, missing: list[str], places: str
) -> tuple[np.ndarray, dict[str, int]]:
    """For each distinct id, the place of the one that it stands for or -1; and the respellings needed."""
    blank, respelt = blank_ids(texts, missing), dict[str, int]()
    rows = np.flatnonzero(in_table)
    marked = rows[markers_among_numbers(texts.take(rows))]
    blank[marked] |= in_table[marked].sum() > 1
    rows, ends = np.flatnonzero((in_table > 0) & ~blank), np.flatnonzero(in_edges & ~blank)
    same = np.where(blank, -1, np.arange(len(texts)))
    found = np.full(len(ends), -1)
    if len(rows):
        found, respelt = match_ids(texts.take(ends), texts.take(rows), places)
    same[ends[found >= 0]] = rows[found[found >= 0]]
    same[ends[(found < 0) & markers_among_numbers(texts.take(ends))]] = -1
    refuse_rounded(texts, places, SPREADSHEET_NOTATION)
    return same, respelt


def _pass_on(bucket: _Bucket, counted: list[np.ndarray]) -> list[np.ndarray]:
    numbers = np.full(bucket.codes.max(initial=0) + 2, BLANK)
    numbers[bucket.codes[bucket.firsts]] = np.concatenate(counted)[bucket.firsts]
    return np.split(numbers[bucket.codes], bucket.ends)
