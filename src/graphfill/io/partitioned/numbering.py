"""Number ids in the order in which they first appear, without any process holding them all.

The ids come in chunks. Each id is sent to a bucket chosen by its hash, which learns where it first appears.
The chunks number their first appearances, and the buckets pass those numbers on to the later ones.
"""

from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
from distributed import Future

from graphfill.compute.workers import Workers


class Numbering(NamedTuple):
    """For each chunk: which of its ids appear there first, and the number of each of its ids."""

    firsts: list[Future]
    numbers: list[Future]
    starts: np.ndarray
    """The count of first appearances before each chunk, then their total."""


class _Bucket(NamedTuple):
    """The ids that a bucket got, as codes in order of first appearance, and where each chunk's ids end."""

    codes: np.ndarray
    ends: np.ndarray


def number_ids(workers: Workers, chunks: list[Future], n_buckets: int) -> Numbering:
    """`chunks` are Arrow arrays of one type, without nulls."""
    routes = workers.map(partial(_route, n_buckets=n_buckets), chunks)

    def to_buckets(values: list[Future], routes: list[Future]) -> list[list[Future]]:
        return workers.exchange(workers.map(partial(_split, n_buckets=n_buckets), values, routes), n_buckets)

    def to_chunks(parcels: list[Future]) -> list[Future]:
        return workers.map(_unsplit, workers.exchange(parcels, len(chunks)), routes)

    buckets = workers.map(_fill_bucket, to_buckets(chunks, routes))
    firsts = to_chunks(workers.map(_first_appearances, buckets))
    starts = np.cumsum([0, *workers.gather(np.count_nonzero, firsts)])
    counted = workers.map(
        lambda first, start: np.where(first, start + np.cumsum(first) - 1, -1), firsts, starts[:-1].tolist()
    )
    numbers = to_chunks(workers.map(_pass_on, buckets, to_buckets(counted, routes)))
    workers.finish(numbers)
    return Numbering(firsts, numbers, starts)


def _route(ids: pa.Array, n_buckets: int) -> np.ndarray:
    hashes = pd.util.hash_array(ids.to_numpy(zero_copy_only=False), categorize=False)
    return (hashes % n_buckets).astype(np.min_scalar_type(n_buckets))


def _split(values: pa.Array | np.ndarray, route: np.ndarray, n_buckets: int) -> list[pa.Array | np.ndarray]:
    return [values.take(np.flatnonzero(route == bucket)) for bucket in range(n_buckets)]


def _unsplit(pieces: list[np.ndarray], route: np.ndarray) -> np.ndarray:
    values = np.empty(len(route), pieces[0].dtype)
    values[np.argsort(route, kind="stable")] = np.concatenate(pieces)
    return values


def _fill_bucket(pieces: list[pa.Array]) -> _Bucket:
    codes = pa.concat_arrays(pieces).dictionary_encode().indices.to_numpy()
    return _Bucket(codes, np.cumsum(list(map(len, pieces))))


def _first_appearances(bucket: _Bucket) -> list[np.ndarray]:
    return np.split(np.diff(np.maximum.accumulate(bucket.codes), prepend=-1) > 0, bucket.ends[:-1])


def _pass_on(bucket: _Bucket, counted: list[np.ndarray]) -> list[np.ndarray]:
    numbers = np.concatenate(counted)
    return np.split(numbers[numbers >= 0][bucket.codes], bucket.ends[:-1])
