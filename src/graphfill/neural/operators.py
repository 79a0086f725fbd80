"""Sparse matrices that multiply tensors, forwards and backwards, in time linear in their entries."""

import warnings
from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import torch
from scipy import sparse
from torch import Tensor
from torch.nn import functional

Map = Callable[[Tensor], Tensor]

CARD_CHUNK = 2**26
"""How many values a card works on at once."""
CACHED_COLUMNS = 64


class _Pattern(NamedTuple):
    """A CSR matrix's column numbers, and where each row's begin."""

    indices: Tensor
    offsets: Tensor


class _MapWithAdjoint(torch.autograd.Function):
    """A linear map whose gradient is given as its adjoint."""

    @staticmethod
    def forward(context: Any, x: Tensor, function: Map, adjoint: Map) -> Tensor:
        context.adjoint = adjoint
        return function(x)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        return context.adjoint(gradient), None, None


class Operator:
    """A constant sparse matrix; calling it multiplies a tensor from the left.

    The product is a weighted embedding bag, which on the CPU is about three times as fast as PyTorch's
    sparse product, and the gradient is one more such product with the transpose.
    """

    def __init__(self, matrix: sparse.csr_array, device: torch.device, *, symmetric: bool = False) -> None:
        self.matrix = matrix
        self.device = device
        self._symmetric = symmetric
        self.values = torch.as_tensor(matrix.data, dtype=torch.float32, device=device)
        self._pattern = self._pattern_of(matrix)

    def __call__(self, x: Tensor, values: Tensor | None = None) -> Tensor:
        """``matrix @ x``, with `values` in place of the stored entries if given."""
        entries = self.values if values is None else values
        return _MapWithAdjoint.apply(
            x, lambda x: self.times(x, entries), lambda x: self.transposed_times(x, entries)
        )

    def series(self, x: Tensor, steps: int) -> Tensor:
        """``(I + matrix + ... + matrix ** steps) @ x``."""

        def summed(product: Callable[[Tensor, Tensor], Tensor], start: Tensor) -> Tensor:
            total = start
            for _ in range(steps):
                total = product(total, self.values).add_(start)
            return total

        return _MapWithAdjoint.apply(
            x, lambda x: summed(self.times, x), lambda x: summed(self.transposed_times, x)
        )

    def power(self, x: Tensor, steps: int) -> Tensor:
        """``matrix ** steps @ x``, a strip of columns at a time, so that the steps stay in the cache."""

        def repeated(product: Callable[[Tensor, Tensor], Tensor], start: Tensor) -> Tensor:
            strips = list(start.split(chunk_size(CACHED_COLUMNS, self.device), dim=1))
            for place in range(len(strips)):
                for _ in range(steps):
                    strips[place] = product(strips[place], self.values)
            return torch.cat(strips, dim=1)

        return _MapWithAdjoint.apply(
            x, lambda x: repeated(self.times, x), lambda x: repeated(self.transposed_times, x)
        )

    def times(self, x: Tensor, values: Tensor) -> Tensor:
        """``matrix @ x`` with `values` as the stored entries, and no gradient."""
        return _product(self._pattern, values, x)

    def transposed_times(self, x: Tensor, values: Tensor) -> Tensor:
        """The same for the transpose."""
        if self._symmetric:
            return self.times(x, values)
        pattern, order = self._transpose
        return _product(pattern, values.index_select(0, order), x)

    @cached_property
    def _transpose(self) -> tuple[_Pattern, Tensor]:
        """The transpose's pattern, and where each of its entries is stored in the matrix."""
        matrix = self.matrix
        places = np.arange(matrix.nnz, dtype=matrix.indptr.dtype)
        transpose = sparse.csr_array((places, matrix.indices, matrix.indptr), shape=matrix.shape).T.tocsr()
        return self._pattern_of(transpose), torch.as_tensor(transpose.data, device=self.device)

    def _pattern_of(self, matrix: sparse.csr_array) -> _Pattern:
        return _Pattern(
            indices=torch.as_tensor(matrix.indices, device=self.device),
            offsets=torch.as_tensor(matrix.indptr, device=self.device),
        )


def _product(pattern: _Pattern, values: Tensor, x: Tensor) -> Tensor:
    if x.is_cpu and torch.is_autocast_enabled("cpu"):
        x = x.bfloat16()
    return functional.embedding_bag(
        pattern.indices,
        x.detach().contiguous(),
        pattern.offsets,
        mode="sum",
        per_sample_weights=values.to(x.dtype),
        include_last_offset=True,
    )


def sampled_products(pattern: sparse.csr_array, left: Tensor, right: Tensor) -> Tensor:
    """``left[i] @ right[j]`` for each stored entry (i, j) of `pattern`, in order, with no gradient."""
    indptr = torch.as_tensor(pattern.indptr, device=left.device)
    indices = torch.as_tensor(pattern.indices, device=left.device)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sparse CSR tensor support is in beta")
        places = torch.sparse_csr_tensor(
            indptr, indices, left.new_zeros(pattern.nnz), size=pattern.shape, check_invariants=False
        )
    return torch.sparse.sampled_addmm(places, left.detach(), right.detach().T).values()


def with_gradient(value: Tensor, *gradients: tuple[Tensor, Tensor]) -> Tensor:
    """A scalar `value` whose gradient is already known: each pair is an input and the gradient for it."""
    inputs, known = zip(*gradients, strict=True)
    return _KnownGradient.apply(value, known, *inputs)


class _KnownGradient(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, value: Tensor, gradients: tuple[Tensor, ...], *inputs: Tensor) -> Tensor:
        context.gradients = gradients
        return value.clone()

    @staticmethod
    def backward(context: Any, factor: Tensor) -> tuple[Tensor | None, ...]:
        return None, None, *(gradient * factor for gradient in context.gradients)


def chunk_size(values: int, device: torch.device) -> int:
    """`values` suit a processor's cache. A card needs far more at once to be kept busy."""
    return values if device.type == "cpu" else CARD_CHUNK


def normalised(adjacency: sparse.csr_array) -> sparse.csr_array:
    """The adjacency with self-loops, symmetrically normalised."""
    looped = adjacency + sparse.eye_array(adjacency.shape[0], dtype=np.float32, format="csr")
    scale = looped.sum(axis=1) ** -0.5
    looped.data *= np.repeat(scale, np.diff(looped.indptr)) * scale[looped.indices]
    return looped


def unit_weights(adjacency: sparse.csr_array) -> sparse.csr_array:
    """Weights scaled to a mean of one, so that a self-loop counts as an average edge."""
    return adjacency / np.float32(adjacency.data.mean(dtype=float)) if adjacency.nnz else adjacency


def gathering(neighbours: np.ndarray, weights: np.ndarray) -> sparse.csr_array:
    """The square matrix whose row i has `weights[i]` in the columns `neighbours[i]`; -1 is no column."""
    present = neighbours >= 0
    offsets = np.concatenate([[0], np.cumsum(present.sum(axis=1))])
    return sparse.csr_array((weights[present], neighbours[present], offsets), shape=(len(neighbours),) * 2)


def without_entries(matrix: sparse.csr_array, dropped: np.ndarray) -> sparse.csr_array:
    """A copy less the stored entries that `dropped` marks."""
    remaining = matrix.copy()
    remaining.data[dropped] = 0
    remaining.eliminate_zeros()
    return remaining
