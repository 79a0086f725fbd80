"""Blocks as PyTorch tensors: the way there and back, and their versions of the operations in `blocks`."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import torch
from array_api_compat import array_namespace
from scipy import sparse

from graphfill.compute import blocks


@dataclass(frozen=True)
class SparsePattern:
    """The places of a sparse matrix's entries, in order of row and then column.

    What follows from them alone is worked out once, and serves every matrix with this pattern.
    """

    rows: torch.Tensor
    columns: torch.Tensor
    shape: tuple[int, int]
    _row_ranges: dict[tuple[int, int], "PatternSelection"] = field(default_factory=dict, repr=False)

    @cached_property
    def indptr(self) -> torch.Tensor:
        starts = torch.arange(self.shape[0] + 1, device=self.rows.device)
        return torch.searchsorted(self.rows, starts)

    @cached_property
    def transposed(self) -> "PatternSelection":
        order = self.columns.argsort(stable=True)
        n_rows, n_columns = self.shape
        return PatternSelection(
            SparsePattern(self.columns[order], self.rows[order], (n_columns, n_rows)), order
        )

    def row_range(self, start: int, stop: int) -> "PatternSelection":
        if (start, stop) not in self._row_ranges:
            entries = slice(int(self.indptr[start]), int(self.indptr[stop]))
            shape = (stop - start, self.shape[1])
            pattern = SparsePattern(self.rows[entries] - start, self.columns[entries], shape)
            self._row_ranges[start, stop] = PatternSelection(pattern, entries)
        return self._row_ranges[start, stop]


class PatternSelection(NamedTuple):
    """A pattern that was made from another, and the `entries` of that other which it holds."""

    pattern: SparsePattern
    entries: torch.Tensor | slice


@dataclass(frozen=True)
class SparseTensor:
    """A sparse matrix on a device."""

    pattern: SparsePattern
    values: torch.Tensor

    @property
    def shape(self) -> tuple[int, int]:
        return self.pattern.shape

    @property
    def device(self) -> torch.device:
        return self.values.device

    @property
    def dtype(self) -> torch.dtype:
        return self.values.dtype

    @property
    def transposed(self) -> "SparseTensor":
        return self._selected(self.pattern.transposed)

    def __array_namespace__(self, api_version: str | None = None) -> Any:
        return array_namespace(self.values)

    def __getitem__(self, span: slice) -> "SparseTensor":
        """A range of rows."""
        if span.stop - span.start == self.shape[0]:
            return self
        return self._selected(self.pattern.row_range(span.start, span.stop))

    def _selected(self, selection: PatternSelection) -> "SparseTensor":
        return SparseTensor(selection.pattern, self.values[selection.entries])


def to_device(value: Any, device: torch.device) -> Any:
    """`value` with its NumPy and SciPy arrays, however nested, moved to the device."""
    if isinstance(value, np.ndarray):
        return torch.from_numpy(np.require(value, requirements=("C", "W"))).to(device)
    if isinstance(value, np.generic):
        return value.item()
    if sparse.issparse(value):
        entries = sparse.csr_array(value).sorted_indices().tocoo()
        rows, columns = (to_device(numbers, device).long() for numbers in entries.coords)
        return SparseTensor(SparsePattern(rows, columns, entries.shape), to_device(entries.data, device))
    if isinstance(value, dict):
        return {key: to_device(item, device) for key, item in value.items()}
    if isinstance(value, list | tuple):
        rebuild = getattr(value, "_make", type(value))  # A named tuple is made with `_make`.
        return rebuild(to_device(item, device) for item in value)
    return value


def csr_tensor(matrix: sparse.csr_array, device: torch.device) -> torch.Tensor:
    """A matrix in the layout that PyTorch multiplies fastest."""
    indptr, indices, values = to_device((matrix.indptr, matrix.indices, matrix.data), device)
    return _csr(indptr, indices, values, matrix.shape)


def _csr(indptr: torch.Tensor, indices: torch.Tensor, values: torch.Tensor, shape: Any) -> torch.Tensor:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sparse CSR tensor support is in beta")
        return torch.sparse_csr_tensor(
            indptr, indices, values, shape, device=values.device, check_invariants=False
        )


def to_host(block: torch.Tensor | SparseTensor) -> Any:
    """The block as a NumPy or SciPy array."""
    if isinstance(block, SparseTensor):
        places = (to_host(block.pattern.rows), to_host(block.pattern.columns))
        return sparse.csr_array((to_host(block.values), places), shape=block.shape)
    return block.numpy(force=True)


def stacked(parts: list[SparseTensor]) -> SparseTensor:
    """Join sparse blocks along their rows."""
    rows = []
    n_rows = 0
    for part in parts:
        rows.append(part.pattern.rows + n_rows)
        n_rows += part.shape[0]
    columns = torch.cat([part.pattern.columns for part in parts])
    pattern = SparsePattern(torch.cat(rows), columns, (n_rows, parts[0].shape[1]))
    return SparseTensor(pattern, torch.cat([part.values for part in parts]))


def taken(x: SparseTensor, rows: torch.Tensor) -> SparseTensor:
    """The given rows, in the given order."""
    old_starts = x.pattern.indptr[rows]
    lengths = x.pattern.indptr[rows + 1] - old_starts
    new_starts = lengths.cumsum(0) - lengths
    new_rows = torch.repeat_interleave(lengths)
    entries = torch.arange(len(new_rows), device=x.device) + (old_starts - new_starts)[new_rows]
    pattern = SparsePattern(new_rows, x.pattern.columns[entries], (len(rows), x.shape[1]))
    return SparseTensor(pattern, x.values[entries])


def _multiply(left: torch.Tensor | SparseTensor, right: torch.Tensor, transposed: bool) -> torch.Tensor:
    """Unlike NumPy, PyTorch multiplies only floats of one precision."""
    dtype = torch.float64 if torch.float64 in (left.dtype, right.dtype) else torch.float32
    right = right.to(dtype)
    if isinstance(left, torch.Tensor):
        return (left.t() if transposed else left).to(dtype) @ right
    left = left.transposed if transposed else left
    if not len(left.values) or not right.numel():
        return right.new_zeros((left.shape[0], *right.shape[1:]))
    matrix = _csr(left.pattern.indptr, left.pattern.columns, left.values.to(dtype), left.shape)
    return matrix @ right.contiguous()


@blocks.times.register
def _(block: torch.Tensor | SparseTensor, matrix: torch.Tensor) -> torch.Tensor:
    return _multiply(block, matrix, transposed=False).float()


@blocks.cross.register
def _(left: torch.Tensor | SparseTensor, right: torch.Tensor) -> torch.Tensor:
    return _multiply(left, right, transposed=True)


@blocks.dense.register
def _(block: SparseTensor, start: int = 0, stop: int | None = None) -> torch.Tensor:
    wanted = range(block.shape[1])[start:stop]
    columns = block.pattern.columns
    inside = (columns >= wanted.start) & (columns < wanted.stop)
    out = block.values.new_zeros((block.shape[0], len(wanted)))
    out[block.pattern.rows[inside], columns[inside] - wanted.start] = block.values[inside]
    return out


@blocks.with_values.register
def _(block: SparseTensor, function: Callable[[torch.Tensor], torch.Tensor]) -> SparseTensor:
    return replace(block, values=function(block.values))


@blocks.scale_columns.register
def _(block: SparseTensor, factors: torch.Tensor) -> SparseTensor:
    return replace(block, values=(block.values * factors[block.pattern.columns]).float())


@blocks.top_k.register
def _(block: torch.Tensor, k: int) -> torch.Tensor:
    best = torch.topk(block, k, dim=1).indices.sort(dim=1).values
    return best.gather(1, block.gather(1, best).argsort(dim=1, descending=True, stable=True))
