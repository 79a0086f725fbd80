"""The compiled sparse product. Importing this module imports Numba, so only large graphs do.

The product waits on memory, not on arithmetic. So each neighbour's row is prefetched some edges ahead, and a
row's sum stays in vector registers. Numba can express neither, so the inner loop is written as LLVM
instructions. Sums run in the order of the edges, as SciPy's do.
"""

from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from graphfill.compute.cpu.buffers import CACHE_LINE
from graphfill.compute.jit import compiled

REGISTER_COLUMNS = 64
"""Columns summed at once: eight registers of 256 bits."""
PREFETCH_DISTANCE = 32
"""Edges between a row's prefetch and its use."""

_INT32 = ir.IntType(32)


class ProductOperands(NamedTuple):
    """Some rows of a CSR matrix, the array that they multiply, and the place for the result.

    No `weights` means ones. `x` is float32 or comes from `round_to_bfloat16`, and may have spare columns.
    """

    indptr: np.ndarray
    indices: np.ndarray
    weights: np.ndarray | None
    x: np.ndarray
    out: np.ndarray


@compiled
def multiply_rows(operands: ProductOperands, scale: np.ndarray) -> None:
    """Set `operands.out` to ``scale * (matrix @ x)``; `scale` has one column."""
    n_rows, n_columns = operands.out.shape
    for row in range(n_rows):
        for start in range(0, n_columns, REGISTER_COLUMNS):
            count = min(REGISTER_COLUMNS, n_columns - start)
            _sum_columns(operands, row, (start, count), scale[row, 0])  # type: ignore[call-arg]


@compiled
def add_rows(factor: np.ndarray, array: np.ndarray, out: np.ndarray) -> None:
    """Add ``factor * array`` to `out`; `factor` has one column."""
    for row in range(len(out)):
        value = factor[row, 0]
        for column in range(out.shape[1]):
            out[row, column] += value * array[row, column]


@compiled
def round_to_bfloat16(bits: np.ndarray, out: np.ndarray) -> None:
    """Round float32 values, viewed as uint32, to their upper halves."""
    for row in range(len(bits)):
        for column in range(bits.shape[1]):
            out[row, column] = (bits[row, column] + np.uint32(0x8000)) >> np.uint32(16)


@intrinsic
def _sum_columns(typing: Any, operands: Any, row: Any, columns: Any, factor: Any) -> Any:
    """With `start, count = columns`, do the following for at most `REGISTER_COLUMNS` columns::

    edges = slice(indptr[row], indptr[row + 1])
    out[row, start : start + count] = factor * (weights[edges] @ x[indices[edges], start : start + count])
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        emitter = _RowSumEmitter(context, builder, signature, arguments)
        count = emitter.count
        # A vector's length is fixed when it is compiled, so there is a version for each range of counts.
        covered = 0
        for lanes in (1, 2, 4, 8, 16, REGISTER_COLUMNS // 2):
            is_wider = builder.icmp_signed(">", count, count.type(covered))
            covered = 2 * lanes
            fits = builder.icmp_signed("<=", count, count.type(covered))
            with builder.if_then(builder.and_(is_wider, fits)):
                emitter.emit_sum(lanes)

    return types.none(operands, row, columns, factor), generate


class _RowSumEmitter:
    """Writes the instructions of `_sum_columns`. Its attributes are LLVM values, not numbers."""

    def __init__(self, context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        self.builder = builder
        operands, self.row, columns, self.factor = arguments
        self.start, self.count = cgutils.unpack_tuple(builder, columns)
        self.integer = self.count.type

        kinds = ProductOperands(*signature.args[0])
        values = ProductOperands(*cgutils.unpack_tuple(builder, operands))
        self.indptr = context.make_array(kinds.indptr)(context, builder, values.indptr)
        self.indices = context.make_array(kinds.indices)(context, builder, values.indices)
        self.x = context.make_array(kinds.x)(context, builder, values.x)
        self.out = context.make_array(kinds.out)(context, builder, values.out)
        self.weights = None
        if kinds.weights != types.none:
            self.weights = context.make_array(kinds.weights)(context, builder, values.weights)
        self.is_bfloat16 = kinds.x.dtype == types.uint16

    def emit_sum(self, lanes: int) -> None:
        """Two vectors cover the columns, one from each end. They may overlap, so nothing is left over."""
        builder = self.builder
        vector = ir.VectorType(ir.FloatType(), lanes)
        offsets = [self.integer(0), builder.sub(self.count, self.integer(lanes))]
        totals = [cgutils.alloca_once_value(builder, vector(None)) for _ in offsets]
        first_edge = self._integer_at(self.indptr, self.row)
        last_edge = self._integer_at(self.indptr, builder.add(self.row, self.integer(1)))

        with cgutils.for_range(builder, last_edge, start=first_edge) as loop:
            self._prefetch(builder.add(loop.index, self.integer(PREFETCH_DISTANCE)), 2 * lanes)
            neighbour = self._integer_at(self.indices, loop.index)
            for offset, total in zip(offsets, totals, strict=True):
                term = self._load_cells(neighbour, offset, vector)
                if self.weights is not None:
                    weight = builder.load(builder.gep(self.weights.data, [loop.index]))
                    term = builder.fmul(term, self._in_every_lane(weight, vector))
                builder.store(builder.fadd(builder.load(total), term), total)

        for offset, total in zip(offsets, totals, strict=True):
            scaled = builder.fmul(builder.load(total), self._in_every_lane(self.factor, vector))
            builder.store(scaled, self._address(self.out, self.row, offset, vector), align=4)

    def _prefetch(self, edge: Any, most_columns: int) -> None:
        """Ask for each cache line of the columns that `edge` will read."""
        builder = self.builder
        final_edge = builder.sub(self.indices.nitems, self.integer(1))
        edge = builder.select(builder.icmp_signed("<", edge, final_edge), edge, final_edge)
        neighbour = self._integer_at(self.indices, edge)

        cells_per_line = CACHE_LINE // (2 if self.is_bfloat16 else 4)
        offsets = [self.integer(offset) for offset in range(0, most_columns, cells_per_line)]
        offsets.append(builder.sub(self.count, self.integer(1)))
        for offset in offsets:
            inside = builder.select(builder.icmp_signed("<", offset, self.count), offset, self.integer(0))
            address = self._address(self.x, neighbour, inside, ir.IntType(8))
            kind = ir.FunctionType(ir.VoidType(), [address.type, _INT32, _INT32, _INT32])
            prefetch = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
            # The flags mean: to read, into every level of the cache, as data.
            builder.call(prefetch, [address, _INT32(0), _INT32(3), _INT32(1)])

    def _load_cells(self, row: Any, offset: Any, vector: Any) -> Any:
        """Consecutive cells of `x`, as float32."""
        builder = self.builder
        if not self.is_bfloat16:
            return builder.load(self._address(self.x, row, offset, vector), align=4)
        halves = ir.VectorType(ir.IntType(16), vector.count)
        words = ir.VectorType(_INT32, vector.count)
        widened = builder.zext(builder.load(self._address(self.x, row, offset, halves), align=2), words)
        return builder.bitcast(builder.shl(widened, words([16] * vector.count)), vector)

    def _address(self, array: Any, row: Any, offset: Any, kind: Any) -> Any:
        """A pointer to ``array[row, start + offset]``, as one to a value of this kind."""
        builder = self.builder
        row_start = builder.mul(row, builder.extract_value(array.shape, 1))
        position = builder.add(builder.add(row_start, self.start), offset)
        return builder.bitcast(builder.gep(array.data, [position]), kind.as_pointer())

    def _integer_at(self, array: Any, position: Any) -> Any:
        return self.builder.sext(self.builder.load(self.builder.gep(array.data, [position])), self.integer)

    def _in_every_lane(self, value: Any, vector: Any) -> Any:
        in_first_lane = self.builder.insert_element(vector(None), value, _INT32(0))
        zeros = ir.VectorType(_INT32, vector.count)(None)
        return self.builder.shuffle_vector(in_first_lane, in_first_lane, zeros)
