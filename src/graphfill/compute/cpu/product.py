"""The product of a sparse adjacency and a dense array: SciPy's on small graphs, a compiled one on large."""

import math
from collections.abc import Sequence

import numpy as np
from scipy import sparse

from graphfill.compute.cpu.blockwise import MOST_BLOCK_ROWS, Blockwise, block_rows
from graphfill.compute.cpu.buffers import CACHE_LINE
from graphfill.compute.edges import Adjacency
from graphfill.compute.rows import rows_of, spans
from graphfill.compute.workspace import AddedTerm

COMPILED_PRODUCT_ENTRIES = 300_000
"""With fewer entries in the adjacency, a fit's products take SciPy less time than Numba takes to load."""
USUAL_PRODUCT_WIDTH = 32
"""In a wider product each entry counts for more."""
CACHED_BYTES = 2**25
"""A smaller array stays in the processor's cache, so that gathering its rows is cheap."""
READS_PER_COPIED_LINE = 3
"""Copying a cache line costs about as much as this many reads of one."""


def multiply(
    blockwise: Blockwise,
    adjacency: Adjacency,
    x: np.ndarray,
    *,
    scale: np.ndarray | None = None,
    plus: Sequence[AddedTerm] = (),
    rough: bool = False,
) -> np.ndarray:
    """`Workspace.product` on arrays in this process. Each block of rows is finished while it is cached."""
    matrix = adjacency.matrix
    x = np.ascontiguousarray(x, np.float32)
    if x.ndim != 2 or len(x) != matrix.shape[1]:
        raise ValueError(f"Cannot multiply the shapes {matrix.shape} and {x.shape}.")
    n_rows = matrix.shape[0]
    n_columns = x.shape[1]
    out = blockwise.buffers.empty((n_rows, n_columns), np.float32)
    scales = _broadcast(1 if scale is None else scale, (n_rows, 1))
    terms = [(_broadcast(factor, (n_rows, 1)), _broadcast(array, out.shape)) for factor, array in plus]
    blocks = spans(n_rows, block_rows([x]))

    def with_scipy(span: slice) -> None:
        np.multiply(rows_of(matrix, span) @ x, scales[span], out=out[span])
        for factor, array in terms:
            out[span] += factor[span] * array[span]

    if matrix.nnz * max(1, n_columns / USUAL_PRODUCT_WIDTH) < COMPILED_PRODUCT_ENTRIES:
        blockwise.each(with_scipy, blocks)
        return out

    from graphfill.compute.cpu import kernel

    packed = _packed(blockwise, x, matrix, rough)

    def with_numba(span: slice) -> None:
        # Broadcast columns are copied, so that one compiled version serves all.
        operands = kernel.ProductOperands(
            indptr=matrix.indptr[span.start : span.stop + 1],
            indices=matrix.indices,
            weights=matrix.data if adjacency.weighted else None,
            x=packed,
            out=out[span],
        )
        kernel.multiply_rows(operands, scales[span].copy())
        for factor, array in terms:
            kernel.add_rows(factor[span].copy(), np.ascontiguousarray(array[span]), out[span])

    blockwise.each(with_numba, blocks)
    return out


def _packed(blockwise: Blockwise, x: np.ndarray, matrix: sparse.csr_array, rough: bool) -> np.ndarray:
    """`x`, or a copy whose rows take fewer cache lines, if reading that saves more than making it costs.

    The copy's rows start on a cache line, and if `rough` they hold bfloat16.
    """
    from graphfill.compute.cpu import kernel

    if x.nbytes < CACHED_BYTES:
        return x
    dtype = np.dtype(np.uint16 if rough else np.float32)
    row_bytes = x.strides[0]
    mean_lines = 1 + (row_bytes - math.gcd(row_bytes, CACHE_LINE)) / CACHE_LINE
    packed_lines = math.ceil(x.shape[1] * dtype.itemsize / CACHE_LINE)
    saving = matrix.nnz * (mean_lines - packed_lines)
    cost = READS_PER_COPIED_LINE * mean_lines * len(x)
    if saving <= cost:
        return x
    packed = blockwise.buffers.empty((len(x), packed_lines * CACHE_LINE // dtype.itemsize), dtype)

    def copy(span: slice) -> None:
        if rough:
            kernel.round_to_bfloat16(x[span].view(np.uint32), packed[span])
        else:
            packed[span, : x.shape[1]] = x[span]

    blockwise.each(copy, spans(len(x), MOST_BLOCK_ROWS))
    return packed


def _broadcast(values: float | np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    array = np.asarray(values, np.float32)
    return array if array.shape == shape else np.broadcast_to(array, shape)
