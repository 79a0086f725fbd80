"""The heavy operations on arrays in this process: a whole graph's, or one partition's on a Dask worker."""

import math
import threading
from collections.abc import Callable, Iterator, Sequence
from itertools import chain, pairwise
from typing import Any

import numpy as np
from scipy import sparse

from graphfill.compute.cpu.buffers import CACHE_LINE, Buffers
from graphfill.compute.threads import Spread
from graphfill.compute.workspace import Block, Term
from graphfill.matrices import Matrix

BLOCK_CELLS = 2**18
"""A dense block and a few temporaries of its size stay in the processor's cache."""
STREAM_CELLS = 2**21
MOST_ROWS, SPARSE_ROWS, FEWEST_ROWS = 8192, 2048, 128
MOST_TASKS = 64
COMPILED_ENTRIES = 300_000
"""With fewer entries in the adjacency, a fit's products take SciPy less time than Numba takes to load."""
USUAL_WIDTH = 32
"""In a wider product each entry counts for more."""
CACHED_BYTES = 2**25
LINES_PER_COPIED_LINE = 3


class Local:
    """Work through blocks of rows, whose bounds depend on the arrays' shapes alone."""

    def __init__(self, spread: Spread) -> None:
        self.spread = spread
        self._buffers = Buffers()

    def map(self, function: Callable[..., Block], arrays: Sequence[Matrix], step: int = 0) -> Matrix:
        """Stack the function's result for each block, writing dense ones straight into their place."""
        n_rows, step = arrays[0].shape[0], step or _block_rows(arrays)
        if n_rows <= step:
            return _by_rows(function(*arrays))
        out: list[np.ndarray] = []
        lock = threading.Lock()

        def store(span: slice) -> Matrix | None:
            block = function(*(rows_of(x, span) for x in arrays))
            if sparse.issparse(block):
                return _by_rows(block)
            with lock:
                if not out:
                    out.append(self._buffers.empty((n_rows, *block.shape[1:]), block.dtype))
            out[0][span] = block
            return None

        parts = self._over(store, spans(n_rows, step))
        return out[0] if out else stacked(parts)

    def total(self, function: Callable[..., Block], arrays: Sequence[Matrix]) -> np.ndarray:
        """Add up the function's result for each block, in double precision and in a fixed order."""

        def subtotal(run: Sequence[slice]) -> np.ndarray:
            return added(function(*(rows_of(x, span) for x in arrays)) for span in run)

        return added(self.spread(subtotal, _runs(spans(arrays[0].shape[0], _block_rows(arrays)))))

    def product(
        self,
        adjacency: sparse.csr_array,
        weighted: bool,
        x: np.ndarray,
        scale: np.ndarray | None,
        plus: Sequence[Term],
        rough: bool = False,
    ) -> np.ndarray:
        """``scale * (adjacency @ x) + sum(factor * array)``, finishing each block while it is cached."""
        x = np.ascontiguousarray(x, np.float32)
        if x.ndim != 2 or len(x) != adjacency.shape[1]:
            raise ValueError(f"Cannot multiply the shapes {adjacency.shape} and {x.shape}.")
        out = self._buffers.empty((adjacency.shape[0], x.shape[1]), np.float32)
        scales = _stretched(1 if scale is None else scale, (len(out), 1))
        terms = [(_stretched(factor, scales.shape), _stretched(array, out.shape)) for factor, array in plus]

        def with_scipy(span: slice) -> None:
            np.multiply(rows_of(adjacency, span) @ x, scales[span], out=out[span])
            for factor, array in terms:
                out[span] += factor[span] * array[span]

        def with_numba(span: slice) -> None:
            from graphfill.compute.cpu import kernel

            indptr, weights = (
                adjacency.indptr[span.start : span.stop + 1],
                adjacency.data if weighted else None,
            )
            kernel.multiply_rows(indptr, adjacency.indices, weights, packed, scales[span].copy(), out[span])
            for factor, array in terms:
                kernel.add_rows(factor[span].copy(), np.ascontiguousarray(array[span]), out[span])

        compiled = adjacency.nnz * max(1, x.shape[1] / USUAL_WIDTH) >= COMPILED_ENTRIES
        packed = self._packed(x, adjacency.nnz, rough) if compiled else x
        self._over(with_numba if compiled else with_scipy, spans(len(out), _block_rows([x])))
        return out

    def _packed(self, x: np.ndarray, n_reads: int, rough: bool) -> np.ndarray:
        """A copy whose rows take fewer whole cache lines, if reading it saves more than making it costs."""
        from graphfill.compute.cpu import kernel

        if x.nbytes < CACHED_BYTES:
            return x
        row_bytes, dtype = x.strides[0], np.dtype(np.uint16 if rough else np.float32)
        lines = 1 + (row_bytes - math.gcd(row_bytes, CACHE_LINE)) / CACHE_LINE
        fewer = math.ceil(x.shape[1] * dtype.itemsize / CACHE_LINE)
        if n_reads * (lines - fewer) <= LINES_PER_COPIED_LINE * lines * len(x):
            return x
        packed = self._buffers.empty((len(x), fewer * CACHE_LINE // dtype.itemsize), dtype)

        def copy(span: slice) -> None:
            if rough:
                kernel.shorten_rows(x[span].view(np.uint32), packed[span])
            else:
                packed[span, : x.shape[1]] = x[span]

        self._over(copy, spans(len(x), MOST_ROWS))
        return packed

    def _over(self, function: Callable[[slice], Any], blocks: list[slice]) -> list[Any]:
        runs = self.spread(lambda run: [function(span) for span in run], _runs(blocks))
        return [result for run in runs for result in run]


def beside_edges(
    function: Callable[..., Block], neighbours: Sequence[Matrix], edges: sparse.csr_array, *blocks: Block
) -> Block:
    """Call a function of `Workspace.map_edges`. Its `neighbours` are bound first, and not cut into blocks."""
    return function(edges, *neighbours, *blocks)


def spans(n_rows: int, most: int) -> list[slice]:
    """The fewest equal ranges of at most `most` rows."""
    count = max(1, -(-n_rows // most))
    return [slice(*bounds) for bounds in pairwise(n_rows * number // count for number in range(count + 1))]


def edge_rows(adjacency: sparse.csr_array, arrays: Sequence[Matrix]) -> int:
    """The rows in a block of an operation over edges, whose cost lies in the entries."""
    widest = max([1, *(_width(x) for x in arrays if not sparse.issparse(x))])
    per_row = max(adjacency.nnz / max(adjacency.shape[0], 1), widest / 4, 8)
    return max(FEWEST_ROWS, int(BLOCK_CELLS / per_row))


def stream_rows(n_columns: int, arrays: Sequence[Any]) -> int:
    """The rows in a streamed block, which may come out as wide as the attributes."""
    return max(1, STREAM_CELLS // max(n_columns, 64, *map(_width, arrays)))


def rows_of(x: Matrix, span: slice) -> Matrix:
    """A range of rows that shares the array's memory, even if it is sparse."""
    if isinstance(x, np.ndarray):
        return x[span]
    first, last = x.indptr[span.start], x.indptr[span.stop]
    # SciPy's slicing and its constructor both copy.
    block = sparse.csr_array((span.stop - span.start, x.shape[1]), dtype=x.dtype)
    block.indptr = x.indptr[span.start : span.stop + 1] - first
    block.indices, block.data = x.indices[first:last], x.data[first:last]
    return block


def stacked(parts: Sequence[Matrix]) -> Matrix:
    """Join dense or sparse blocks along their rows."""
    return sparse.vstack(parts, format="csr") if sparse.issparse(parts[0]) else np.concatenate(parts)


def placed(n_rows: int, rows: np.ndarray, values: np.ndarray) -> np.ndarray:
    """An array that has `values` in the given rows and is zero elsewhere."""
    out = np.zeros((n_rows, *values.shape[1:]), values.dtype)
    out[rows] = values
    return out


def added(parts: Iterator[Block]) -> Any:
    """The sum of equally shaped arrays, dense or sparse, in double precision."""
    first = next(parts)
    if sparse.issparse(first):
        entries = [(part.data, *part.coords) for part in map(sparse.coo_array, chain([first], parts))]
        values, *coordinates = map(np.concatenate, zip(*entries, strict=True))
        return sparse.csr_array((values.astype(np.float64), tuple(coordinates)), first.shape)
    total = np.array(first, np.float64)
    for part in parts:
        total += part
    return total


def _runs(blocks: list[slice]) -> list[list[slice]]:
    """Neighbouring blocks go to a thread together, since handing over a task has a cost."""
    return [blocks[span] for span in spans(len(blocks), -(-len(blocks) // MOST_TASKS))]


def _block_rows(arrays: Sequence[Matrix]) -> int:
    dense = [_width(x) for x in arrays if not sparse.issparse(x)]
    most = MOST_ROWS if len(dense) == len(arrays) else SPARSE_ROWS
    return min(most, max(FEWEST_ROWS, BLOCK_CELLS // max([1, *dense])))


def _width(x: Any) -> int:
    return int(np.prod(x.shape[1:]))


def _by_rows(block: Block) -> Matrix:
    return sparse.csr_array(block) if sparse.issparse(block) else np.ascontiguousarray(block)


def _stretched(values: Any, shape: tuple[int, ...]) -> np.ndarray:
    array = np.asarray(values, np.float32)
    return array if array.shape == shape else np.broadcast_to(array, shape)
