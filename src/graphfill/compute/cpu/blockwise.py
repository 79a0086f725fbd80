"""Row-wise maps and totals on arrays in this process: a whole graph's, or one partition's on a worker."""

import math
import threading
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from scipy import sparse

from graphfill.compute.cpu.buffers import Buffers
from graphfill.compute.rows import added, rows_of, spans, stacked, width
from graphfill.compute.threads import Spread
from graphfill.compute.workspace import Block
from graphfill.matrices import Matrix

CACHED_BLOCK_CELLS = 2**18
"""A dense block and a few temporaries of its size stay in the processor's cache."""
FEWEST_BLOCK_ROWS = 128
MOST_BLOCK_ROWS = 8192
MOST_SPARSE_BLOCK_ROWS = 2048
MOST_THREAD_TASKS = 64


class Blockwise:
    """Work through blocks of rows. Their bounds depend on the arrays' shapes, and never on the threads."""

    def __init__(self, spread: Spread) -> None:
        self.spread = spread
        self.buffers = Buffers()

    def map(self, function: Callable[..., Block], arrays: Sequence[Matrix], most_rows: int = 0) -> Matrix:
        """Stack the function's result for each block, writing dense ones straight into their place."""
        n_rows = arrays[0].shape[0]
        most_rows = most_rows or block_rows(arrays)
        if n_rows <= most_rows:
            return _row_major(function(*arrays))
        dense_result: np.ndarray | None = None
        lock = threading.Lock()

        def compute(span: slice) -> Matrix | None:
            nonlocal dense_result
            block = function(*(rows_of(x, span) for x in arrays))
            if sparse.issparse(block):
                return _row_major(block)
            with lock:  # The first block to finish tells the result's width and type.
                if dense_result is None:
                    dense_result = self.buffers.empty((n_rows, *block.shape[1:]), block.dtype)
            dense_result[span] = block
            return None

        sparse_blocks = self.each(compute, spans(n_rows, most_rows))
        return stacked(sparse_blocks) if dense_result is None else dense_result

    def total(self, function: Callable[..., Block], arrays: Sequence[Matrix]) -> np.ndarray:
        """Add up the function's result for each block, in double precision and in a fixed order."""
        n_rows = arrays[0].shape[0]
        most_rows = block_rows(arrays)
        if n_rows <= most_rows:
            return added([function(*arrays)])

        def subtotal(batch: Sequence[slice]) -> np.ndarray:
            return added(function(*(rows_of(x, span) for x in arrays)) for span in batch)

        return added(self.spread(subtotal, _batches(spans(n_rows, most_rows))))

    def each(self, function: Callable[[slice], Any], blocks: list[slice]) -> list[Any]:
        """The function's result for each range of rows."""
        if len(blocks) == 1:
            return [function(blocks[0])]
        batches = self.spread(lambda batch: [function(span) for span in batch], _batches(blocks))
        return [result for batch in batches for result in batch]


def beside_edges(
    function: Callable[..., Block], neighbours: Sequence[Matrix], edges: sparse.csr_array, *blocks: Block
) -> Block:
    """Call a function of `Workspace.map_edges`. Its `neighbours` are bound first, and not cut into blocks."""
    return function(edges, *neighbours, *blocks)


def block_rows(arrays: Sequence[Matrix]) -> int:
    """The rows in a block of a row-wise operation."""
    dense_widths = _dense_widths(arrays)
    most = MOST_BLOCK_ROWS if len(dense_widths) == len(arrays) else MOST_SPARSE_BLOCK_ROWS
    cached = CACHED_BLOCK_CELLS // max([1, *dense_widths])
    return min(most, max(FEWEST_BLOCK_ROWS, cached))


def edge_block_rows(adjacency: sparse.csr_array, arrays: Sequence[Matrix]) -> int:
    """The rows in a block of an operation over edges, whose cost lies in the entries."""
    mean_degree = adjacency.nnz / max(adjacency.shape[0], 1)
    widest = max([1, *_dense_widths(arrays)])
    cells_per_row = max(mean_degree, widest / 4, 8)
    return max(FEWEST_BLOCK_ROWS, int(CACHED_BLOCK_CELLS / cells_per_row))


def _dense_widths(arrays: Sequence[Matrix]) -> list[int]:
    return [width(x) for x in arrays if isinstance(x, np.ndarray)]


def _batches(blocks: list[slice]) -> list[list[slice]]:
    """Neighbouring blocks go to a thread together, since handing over a task has a cost."""
    per_batch = math.ceil(len(blocks) / MOST_THREAD_TASKS)
    return [blocks[span] for span in spans(len(blocks), per_batch)]


def _row_major(block: Block) -> Matrix:
    if isinstance(block, sparse.csr_array):
        return block
    return sparse.csr_array(block) if sparse.issparse(block) else np.ascontiguousarray(block)
