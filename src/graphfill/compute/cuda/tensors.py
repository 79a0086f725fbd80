"""Blocks as PyTorch tensors: the way there and back, and their versions of the operations in `blocks`."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import torch
from array_api_compat import array_namespace
from scipy import sparse

from graphfill.compute import blocks


@dataclass(frozen=True)
class SparseTensor:
    """A sparse matrix on a device, as its entries in order of row and then column.

    `_pattern` keeps what follows from the entries' places alone, and a copy with other values shares it.
    """

    rows: torch.Tensor
    columns: torch.Tensor
    values: torch.Tensor
    shape: tuple[int, int]
    _pattern: dict[Any, Any] = field(default_factory=dict, repr=False)

    @property
    def device(self) -> torch.device:
        return self.values.device

    @property
    def dtype(self) -> torch.dtype:
        return self.values.dtype

    def __array_namespace__(self, api_version: str | None = None) -> Any:
        return array_namespace(self.values)

    def __getitem__(self, span: slice) -> "SparseTensor":
        """A range of rows. Its pattern is kept, to serve the next pass too."""
        first, last = key = span.start, span.stop
        if key == (0, self.shape[0]):
            return self
        if key not in self._pattern:
            part = slice(*torch.searchsorted(self.rows, torch.tensor(key, device=self.device)).tolist())
            shape = last - first, self.shape[1]
            self._pattern[key] = part, self.rows[part] - first, self.columns[part], shape, {}
        part, rows, columns, shape, pattern = self._pattern[key]
        return SparseTensor(rows, columns, self.values[part], shape, pattern)

    @property
    def transposed(self) -> "SparseTensor":
        if "transposed" not in self._pattern:
            order = self.columns.argsort(stable=True)
            self._pattern["transposed"] = order, self.columns[order], self.rows[order], {}
        order, rows, columns, pattern = self._pattern["transposed"]
        return SparseTensor(rows, columns, self.values[order], self.shape[::-1], pattern)

    @property
    def indptr(self) -> torch.Tensor:
        if "indptr" not in self._pattern:
            starts = torch.arange(self.shape[0] + 1, device=self.device)
            self._pattern["indptr"] = torch.searchsorted(self.rows, starts)
        return self._pattern["indptr"]


def to_device(value: Any, device: torch.device) -> Any:
    """`value` with its NumPy and SciPy arrays, however nested, moved to the device."""
    if isinstance(value, np.ndarray):
        return torch.from_numpy(np.require(value, requirements=("C", "W"))).to(device)
    if isinstance(value, np.generic):
        return value.item()
    if sparse.issparse(value):
        entries = sparse.csr_array(value).sorted_indices().tocoo()
        rows, columns = (to_device(numbers, device).long() for numbers in entries.coords)
        return SparseTensor(rows, columns, to_device(entries.data, device), entries.shape)
    if isinstance(value, dict):
        return {key: to_device(item, device) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return getattr(value, "_make", type(value))(to_device(item, device) for item in value)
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
        entries = to_host(block.values), (to_host(block.rows), to_host(block.columns))
        return sparse.csr_array(entries, shape=block.shape)
    return block.numpy(force=True)


def stacked(parts: list[SparseTensor]) -> SparseTensor:
    """Join sparse blocks along their rows."""
    starts = np.cumsum([0, *(part.shape[0] for part in parts)]).tolist()
    return SparseTensor(
        torch.cat([part.rows + start for part, start in zip(parts, starts, strict=False)]),
        torch.cat([part.columns for part in parts]),
        torch.cat([part.values for part in parts]),
        (starts[-1], parts[0].shape[1]),
    )


def taken(x: SparseTensor, rows: torch.Tensor) -> SparseTensor:
    """The given rows, in the given order."""
    first = torch.searchsorted(x.rows, rows)
    lengths = torch.searchsorted(x.rows, rows, right=True) - first
    owners = torch.repeat_interleave(lengths)
    entries = torch.arange(len(owners), device=x.device) + (first + lengths - lengths.cumsum(0))[owners]
    return SparseTensor(owners, x.columns[entries], x.values[entries], (len(rows), x.shape[1]))


def _multiply(left: torch.Tensor | SparseTensor, right: torch.Tensor, transposed: bool) -> torch.Tensor:
    """Unlike NumPy, PyTorch multiplies only floats of one precision."""
    dtype = torch.float64 if torch.float64 in (left.dtype, right.dtype) else torch.float32
    right = right.to(dtype)
    if isinstance(left, torch.Tensor):
        return (left.t() if transposed else left).to(dtype) @ right
    left = left.transposed if transposed else left
    if not len(left.values) or not right.numel():
        return right.new_zeros((left.shape[0], *right.shape[1:]))
    return _csr(left.indptr, left.columns, left.values.to(dtype), left.shape) @ right.contiguous()


@blocks.times.register
def _(block: torch.Tensor | SparseTensor, matrix: torch.Tensor) -> torch.Tensor:
    return _multiply(block, matrix, transposed=False).float()


@blocks.cross.register
def _(left: torch.Tensor | SparseTensor, right: torch.Tensor) -> torch.Tensor:
    return _multiply(left, right, transposed=True)


@blocks.dense.register
def _(block: SparseTensor, start: int = 0, stop: int | None = None) -> torch.Tensor:
    wanted = range(block.shape[1])[start:stop]
    inside = (block.columns >= wanted.start) & (block.columns < wanted.stop)
    out = block.values.new_zeros((block.shape[0], len(wanted)))
    out[block.rows[inside], block.columns[inside] - wanted.start] = block.values[inside]
    return out


@blocks.with_values.register
def _(block: SparseTensor, function: Callable[[torch.Tensor], torch.Tensor]) -> SparseTensor:
    return replace(block, values=function(block.values))


@blocks.scale_columns.register
def _(block: SparseTensor, factors: torch.Tensor) -> SparseTensor:
    return replace(block, values=(block.values * factors[block.columns]).float())


@blocks.top_k.register
def _(block: torch.Tensor, k: int) -> torch.Tensor:
    best = torch.topk(block, k, dim=1).indices.sort(dim=1).values
    return best.gather(1, block.gather(1, best).argsort(dim=1, descending=True, stable=True))
