"""Cut NumPy and SciPy arrays into blocks of rows, and join what comes of the blocks."""

import math
from collections.abc import Iterable, Sequence
from itertools import chain, pairwise
from typing import Any

import numpy as np
from scipy import sparse

from graphfill.matrices import Matrix

STREAMED_BLOCK_CELLS = 2**21


def spans(n_rows: int, most: int) -> list[slice]:
    """The fewest equal ranges of at most `most` rows.

    >>> spans(10, 4)
    [slice(0, 3, None), slice(3, 6, None), slice(6, 10, None)]
    """
    count = max(1, math.ceil(n_rows / most))
    bounds = [n_rows * number // count for number in range(count + 1)]
    return [slice(start, stop) for start, stop in pairwise(bounds)]


def width(x: Any) -> int:
    """The cells in a row."""
    return math.prod(x.shape[1:])


def stream_rows(n_columns: int, arrays: Sequence[Any]) -> int:
    """The rows in a streamed block, which may come out as wide as the attributes."""
    return max(1, STREAMED_BLOCK_CELLS // max(n_columns, 64, *map(width, arrays)))


def rows_of(x: Matrix, span: slice) -> Matrix:
    """A range of rows that shares the array's memory, even if it is sparse."""
    if isinstance(x, np.ndarray):
        return x[span]
    n_rows = span.stop - span.start
    if n_rows == x.shape[0]:
        return x
    entries = slice(x.indptr[span.start], x.indptr[span.stop])
    # SciPy's slicing and its constructor both copy.
    block = sparse.csr_array((n_rows, x.shape[1]), dtype=x.dtype)
    block.indptr = x.indptr[span.start : span.stop + 1] - entries.start
    block.indices = x.indices[entries]
    block.data = x.data[entries]
    return block


def stacked(parts: Sequence[Matrix]) -> Matrix:
    """Join dense or sparse blocks along their rows."""
    return sparse.vstack(parts, format="csr") if sparse.issparse(parts[0]) else np.concatenate(parts)


def placed(n_rows: int, rows: np.ndarray, values: np.ndarray) -> np.ndarray:
    """An array that has `values` in the given rows and is zero elsewhere."""
    out = np.zeros((n_rows, *values.shape[1:]), values.dtype)
    out[rows] = values
    return out


def added(parts: Iterable[Any]) -> Any:
    """The sum of equally shaped arrays, dense or sparse, in double precision."""
    remaining = iter(parts)
    first = next(remaining)
    if sparse.issparse(first):
        return _added_sparse([sparse.coo_array(part) for part in chain([first], remaining)])
    total = np.array(first, np.float64)
    for part in remaining:
        total += part
    return total


def _added_sparse(parts: list[sparse.coo_array]) -> sparse.csr_array:
    """SciPy adds up the entries that share a place."""
    values = np.concatenate([part.data for part in parts], dtype=np.float64)
    rows = np.concatenate([part.row for part in parts])
    columns = np.concatenate([part.col for part in parts])
    return sparse.csr_array((values, (rows, columns)), parts[0].shape)
