"""Number ids in the order in which they first appear, without any process holding them all.

The ids come in chunks. Each id is sent to a bucket chosen by a hash that all its spellings share, so a bucket
can match ids by the rules for one machine, and learns where each first appears. The chunks number their
first appearances, and the buckets pass those numbers on to the later ones.
"""

from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
from distributed import Future

from graphfill.columns.cells import Cells, code_counts, is_text
from graphfill.compute.dask.workers import Workers
from graphfill.ingest.ids import (
    SPREADSHEET_NOTATION,
    IdMatch,
    blank_ids,
    id_texts,
    loosely,
    markers_among_numbers,
    match_ids,
    refuse_rounded,
)
from graphfill.ingest.load_summary import IdSummary
from graphfill.ingest.nodes.numbering import BLANK


@dataclass(frozen=True)
class IdSpace:
    """The ids of one space, in chunks that are Arrow arrays of one type.

    Attributes
    ----------
    listed, ends : the chunks of the node tables, and those of the edge list
    missing : further ids that mean none
    places : the files, as messages name them
    """

    listed: list[Future]
    ends: list[Future]
    missing: list[str]
    places: str


class Numbering(NamedTuple):
    """For each chunk: which of its ids appear there first, and the number of each, or `BLANK`.

    `starts` has the number of each chunk's first new id, then the number after the last.
    """

    firsts: list[Future]
    numbers: list[Future]
    starts: np.ndarray
    ids: IdSummary


class _Bucket(NamedTuple):
    """The code of each id that a bucket got, or -1; which are first appearances; where each chunk ends."""

    codes: np.ndarray
    firsts: np.ndarray
    chunk_ends: np.ndarray
    ids: IdSummary


def number_ids(workers: Workers, space: IdSpace, first: int, n_buckets: int) -> Numbering:
    """Number from `first` the ids that the tables list, then the others that the edges have."""
    chunks = [*space.listed, *space.ends]
    routes = workers.map(partial(_route, n_buckets=n_buckets), chunks)

    def to_buckets(values: list[Future]) -> list[list[Future]]:
        return workers.exchange(workers.map(partial(_split, n_buckets=n_buckets), values, routes), n_buckets)

    def to_chunks(parcels: list[Future]) -> list[Future]:
        return workers.map(unsplit, workers.exchange(parcels, len(chunks)), routes)

    fill = partial(_fill_bucket, n_listed=len(space.listed), missing=space.missing, places=space.places)
    buckets = workers.map(fill, to_buckets(chunks))
    ids = sum(workers.gather(lambda bucket: bucket.ids, buckets), IdSummary())
    firsts = to_chunks(workers.map(lambda bucket: np.split(bucket.firsts, bucket.chunk_ends), buckets))
    starts = np.cumsum([first, *workers.gather(np.count_nonzero, firsts)])
    counted = workers.map(
        lambda is_first, start: start + np.cumsum(is_first) - 1, firsts, starts[:-1].tolist()
    )
    numbers = to_chunks(workers.map(_pass_on, buckets, to_buckets(counted)))
    workers.finish(numbers)
    return Numbering(firsts=firsts, numbers=numbers, starts=starts, ids=ids)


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


def _fill_bucket(pieces: list[pa.Array], n_listed: int, missing: list[str], places: str) -> _Bucket:
    """`pieces` has the bucket's ids from each chunk. The first `n_listed` are from tables."""
    cells = Cells.of(pa.concat_arrays(pieces))
    bounds = np.cumsum([0, *map(len, pieces)])
    n_rows = code_counts(cells.codes[: bounds[n_listed]], len(cells.values))
    in_edges = code_counts(cells.codes[bounds[n_listed] :], len(cells.values)) > 0
    match = IdMatch(rows=np.arange(len(cells.values)), respelt={})
    if is_text(cells.values.type) or missing:
        match = _matched(id_texts(cells.values), n_rows, in_edges, missing, places)
    named = match.rows[in_edges & (match.rows >= 0)]
    codes = cells.spread(match.rows, -1)
    # Codes are given out in order of appearance, so a first appearance raises the highest so far.
    is_new = np.diff(np.maximum.accumulate(cells.codes), prepend=-1) > 0
    return _Bucket(
        codes=codes,
        firsts=is_new & (codes == cells.codes),
        chunk_ends=bounds[1:-1],
        ids=IdSummary(in_edges=len(named), matched=int((n_rows[named] > 0).sum()), respelt=match.respelt),
    )


def _matched(
    texts: pa.Array, n_rows: np.ndarray, in_edges: np.ndarray, missing: list[str], places: str
) -> IdMatch:
    """For each distinct id, the place of the one that it stands for, or -1. `n_rows` are its rows."""
    is_blank = blank_ids(texts, missing)
    listed = np.flatnonzero(n_rows)
    markers = listed[markers_among_numbers(texts.take(listed))]
    if n_rows[markers].sum() > 1:
        is_blank[markers] = True
    listed = np.flatnonzero((n_rows > 0) & ~is_blank)
    ends = np.flatnonzero(in_edges & ~is_blank)
    match = (
        match_ids(texts.take(ends), texts.take(listed), places)
        if len(listed)
        else IdMatch(np.full(len(ends), -1), {})
    )
    is_found = match.rows >= 0
    same = np.where(is_blank, -1, np.arange(len(texts)))
    same[ends[is_found]] = listed[match.rows[is_found]]
    same[ends[~is_found & markers_among_numbers(texts.take(ends))]] = -1
    refuse_rounded(texts, places, SPREADSHEET_NOTATION)
    return IdMatch(rows=same, respelt=match.respelt)


def _pass_on(bucket: _Bucket, counted: list[np.ndarray]) -> list[np.ndarray]:
    numbers = np.full(bucket.codes.max(initial=0) + 2, BLANK)
    numbers[bucket.codes[bucket.firsts]] = np.concatenate(counted)[bucket.firsts]
    return np.split(numbers[bucket.codes], bucket.chunk_ends)
