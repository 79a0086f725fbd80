"""The compiled sparse product. Importing this module imports Numba, so only large graphs do.

The product waits on memory, not on arithmetic. So each neighbour's row is prefetched some edges ahead, and a
row's sum stays in vector registers. Sums run in the order of the edges, as SciPy's do.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from graphfill.compute.cpu.buffers import CACHE_LINE
from graphfill.compute.jit import compiled

PANEL = 64
"""Columns summed at once: eight registers of 256 bits."""
AHEAD = 32
"""Edges between a row's prefetch and its use."""

_FLOAT, _INT, _SHORT = ir.FloatType(), ir.IntType(32), ir.IntType(16)


@compiled
def multiply_rows(
    indptr: np.ndarray,
    indices: np.ndarray,
    weights: np.ndarray | None,
    x: np.ndarray,
    scale: np.ndarray,
    out: np.ndarray,
) -> None:
    """Set `out` to ``scale * (A @ x)`` for the rows of A in `indptr`.

    No weights means ones. `x` is float32 or comes from `shorten_rows`, and may have spare columns.
    """
    width = out.shape[1]
    for row in range(len(out)):
        first, last, factor = np.intp(indptr[row]), np.intp(indptr[row + 1]), scale[row, 0]
        for column in range(0, width, PANEL):
            count = min(PANEL, width - column)
            _sum_panel(indices, weights, x, out, row, first, last, column, count, factor)  # type: ignore[call-arg]


@compiled
def add_rows(factor: np.ndarray, array: np.ndarray, out: np.ndarray) -> None:
    """Add ``factor * array`` to `out`; `factor` has one column."""
    for row in range(len(out)):
        value = factor[row, 0]
        for column in range(out.shape[1]):
            out[row, column] += value * array[row, column]


@compiled
def shorten_rows(bits: np.ndarray, out: np.ndarray) -> None:
    """Round float32 values, viewed as uint32, to their upper halves: the format called bfloat16."""
    for row in range(len(bits)):
        for column in range(bits.shape[1]):
            out[row, column] = (bits[row, column] + np.uint32(0x8000)) >> np.uint32(16)


@intrinsic
def _sum_panel(
    typing: Any,
    indices: Any,
    weights: Any,
    x: Any,
    out: Any,
    row: Any,
    first: Any,
    last: Any,
    column: Any,
    count: Any,
    factor: Any,
) -> Any:
    """Sum `count` columns of `x`, from `column` on, over edges `first` to `last`, into `out[row]`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        arrays = [
            None if kind == types.none else context.make_array(kind)(context, builder, value)
            for kind, value in zip(signature.args[:4], arguments, strict=False)
        ]
        size, short = arguments[-2], signature.args[2].dtype == types.uint16
        for lanes in (1, 2, 4, 8, 16, PANEL // 2):
            longer = builder.icmp_signed(">", size, size.type(lanes if lanes > 1 else 0))
            covered = builder.icmp_signed("<=", size, size.type(2 * lanes))
            with builder.if_then(builder.and_(longer, covered)):
                _emit_sum(builder, lanes, short, arrays, *arguments[4:])

    return types.none(indices, weights, x, out, row, first, last, column, count, factor), generate


def _emit_sum(
    builder: Any,
    lanes: int,
    short: bool,
    arrays: list[Any],
    row: Any,
    first: Any,
    last: Any,
    column: Any,
    count: Any,
    factor: Any,
) -> None:
    """Two vectors cover the columns, one from each end. They may overlap, so no width leaves a remainder."""
    indices, weights, x, out = arrays
    vector, number = ir.VectorType(_FLOAT, lanes), count.type
    offsets = (number(0), builder.sub(count, number(lanes)))
    final_edge = builder.sub(indices.nitems, number(1))

    def cell(array: Any, row: Any, offset: Any, kind: Any) -> Any:
        width = builder.extract_value(array.shape, 1)
        position = builder.add(builder.add(builder.mul(row, width), column), offset)
        return builder.bitcast(builder.gep(array.data, [position]), kind.as_pointer())

    def neighbour(edge: Any) -> Any:
        return builder.sext(builder.load(builder.gep(indices.data, [edge])), number)

    def values(row: Any, offset: Any) -> Any:
        if not short:
            return builder.load(cell(x, row, offset, vector), align=4)
        whole = ir.VectorType(_INT, lanes)
        halves = builder.zext(
            builder.load(cell(x, row, offset, ir.VectorType(_SHORT, lanes)), align=2), whole
        )
        return builder.bitcast(builder.shl(halves, whole([16] * lanes)), vector)

    def repeated(value: Any) -> Any:
        single = builder.insert_element(vector(None), value, _INT(0))
        return builder.shuffle_vector(single, single, ir.VectorType(_INT, lanes)(None))

    sums = [cgutils.alloca_once_value(builder, vector(None)) for _ in offsets]
    with cgutils.for_range(builder, last, start=first) as loop:
        ahead = builder.add(loop.index, number(AHEAD))
        coming = neighbour(builder.select(builder.icmp_signed("<", ahead, final_edge), ahead, final_edge))
        lines = range(0, 2 * lanes, CACHE_LINE // (2 if short else 4))
        for offset in (*map(number, lines), builder.sub(count, number(1))):
            inside = builder.select(builder.icmp_signed("<", offset, count), offset, number(0))
            _emit_prefetch(builder, cell(x, coming, inside, ir.IntType(8)))
        current = neighbour(loop.index)
        for offset, total in zip(offsets, sums, strict=True):
            term = values(current, offset)
            if weights is not None:
                term = builder.fmul(term, repeated(builder.load(builder.gep(weights.data, [loop.index]))))
            builder.store(builder.fadd(builder.load(total), term), total)
    for offset, total in zip(offsets, sums, strict=True):
        builder.store(
            builder.fmul(builder.load(total), repeated(factor)), cell(out, row, offset, vector), align=4
        )


def _emit_prefetch(builder: Any, address: Any) -> None:
    kind = ir.FunctionType(ir.VoidType(), [address.type, _INT, _INT, _INT])
    prefetch = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
    builder.call(prefetch, [address, _INT(0), _INT(3), _INT(1)])  # To read, into every level, as data.
