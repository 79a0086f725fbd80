"""Operations on one block of rows, for the functions that a `Workspace` maps.

Dense blocks follow the array API standard: get its functions from `namespace`. The rest of this module
covers what the standard lacks, and accepts sparse blocks too.
"""

from collections.abc import Callable
from functools import singledispatch
from typing import Any

import numpy as np
from array_api_compat import array_namespace, device
from scipy import sparse

from graphfill.compute.workspace import Block


def namespace(block: Block) -> Any:
    """The array API functions for this block."""
    return np if isinstance(block, np.ndarray) or sparse.issparse(block) else array_namespace(block)


def floats(block: Block) -> Block:
    """A dense block in single precision."""
    xp = namespace(block)
    return xp.astype(block, xp.float32, copy=False)


@singledispatch
def dense(block: Block, start: int = 0, stop: int | None = None) -> Block:
    """A range of columns as a dense block, in the block's own precision."""
    part = block if start == 0 and stop is None else block[:, start:stop]
    return part.toarray() if sparse.issparse(part) else part


@singledispatch
def times(block: Block, matrix: Block) -> Block:
    """``block @ matrix`` for a dense `matrix`, in single precision."""
    return floats(block @ matrix)


@singledispatch
def cross(left: Block, right: Block) -> Block:
    """``left.T @ right`` for a dense `right`. Totalled, it gives Gram matrices and per-cluster sums."""
    return left.T @ right


@singledispatch
def with_values(block: Block, function: Callable[[Block], Block]) -> Block:
    """Apply an element-wise function that leaves zero at zero, keeping a sparse block sparse."""
    if sparse.issparse(block):
        return sparse.csr_array((function(block.data), block.indices, block.indptr), shape=block.shape)
    return function(block)


@singledispatch
def scale_columns(block: Block, factors: Block) -> Block:
    """Multiply each column by its factor, in single precision, keeping a sparse block sparse."""
    if sparse.issparse(block):
        return with_values(block, lambda values: floats(values * factors[block.indices]))
    return floats(block * factors)


@singledispatch
def top_k(block: Block, k: int) -> Block:
    """The column numbers of each dense row's `k` largest values, best first."""
    best = np.sort(np.argpartition(-block, k - 1, axis=1)[:, :k], axis=1)
    order = np.argsort(-np.take_along_axis(block, best, axis=1), axis=1, kind="stable")
    return np.take_along_axis(best, order, axis=1)


def side_by_side(*blocks: Block) -> Block:
    """Join dense blocks along their columns."""
    return namespace(blocks[0]).concat(blocks, axis=1)


def unit_rows(block: Block) -> Block:
    """Scale each dense row to length one; zero rows stay zero."""
    xp = namespace(block)
    length = xp.sqrt(xp.einsum("ij,ij->i", block, block))[:, None]
    return block / xp.where(length > 0, length, 1.0)


def row_sums(block: Block) -> Block:
    """Each dense row's sum, as a column. NumPy's own sum is slow along short rows."""
    return namespace(block).einsum("ij->i", block)[:, None]


def softmax(block: Block) -> Block:
    """Turn each row of log-weights into probabilities."""
    xp = namespace(block)
    weights = xp.exp(block - xp.max(block, axis=1, keepdims=True))
    return weights / xp.sum(weights, axis=1, keepdims=True)


def one_hot(labels: Block, n_classes: int) -> Block:
    """A float32 column per class."""
    return floats(labels[:, None] == namespace(labels).arange(n_classes, device=device(labels)))


def uniform(index: Block, n_columns: int, seed: int) -> Block:
    """Numbers in [0, 1) that depend only on the row's number, the column and the seed.

    A row's numbers under two seeds are independent. But the next seed mostly gives a row the numbers that
    this one gives the next row, so draw the seeds at random where that could matter.
    """
    # An integer hash of the row, in three rounds of xorshift and multiply that each mix in one more number.
    low_bits = 2**32 - 1
    columns = namespace(index).arange(n_columns, device=device(index))
    state = index[:, None] & low_bits
    for salt in (seed & low_bits, columns, 0):
        state = ((state ^ (state >> 16)) + salt + 1) & low_bits
        state = (state * 0x45D9F3B) & low_bits
        state = ((state ^ (state >> 15)) * 0x2C1B3C6D) & low_bits
    return floats(state >> 8) / 2**24  # A float32 holds 24 bits exactly.
