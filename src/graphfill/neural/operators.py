"""Sparse matrices that multiply tensors, forwards and backwards, in time linear in their entries."""

import warnings
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
import torch
from scipy import sparse
from torch import Tensor
from torch.nn import functional

Map = Callable[[Tensor], Tensor]

CARD_CHUNK = 2**26
STRIP_WIDTH = 64


class _Linear(torch.autograd.Function):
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
        self.matrix, self.device, self._symmetric = matrix, device, symmetric
        self.values = torch.as_tensor(matrix.data, dtype=torch.float32, device=device)
        self._pattern = self._layout(matrix)

    def __call__(self, x: Tensor, values: Tensor | None = None) -> Tensor:
        """``matrix @ x``, with `values` in place of the stored entries if given."""
        entries = self.values if values is None else values
        return _Linear.apply(x, lambda x: self.times(x, entries), lambda x: self.transposed_times(x, entries))

    def series(self, x: Tensor, steps: int) -> Tensor:
        """``(I + matrix + ... + matrix ** steps) @ x``."""

        def summed(product: Callable[[Tensor, Tensor], Tensor], start: Tensor) -> Tensor:
            total = start
            for _ in range(steps):
                total = product(total, self.values).add_(start)
            return total

        return _Linear.apply(x, lambda x: summed(self.times, x), lambda x: summed(self.transposed_times, x))

    def power(self, x: Tensor, steps: int) -> Tensor:
        """``matrix ** steps @ x``, a strip of columns at a time, so that the steps stay in the cache."""

        def repeated(product: Callable[[Tensor, Tensor], Tensor], start: Tensor) -> Tensor:
            strips = list(start.split(chunk_size(STRIP_WIDTH, self.device), dim=1))
            for place in range(len(strips)):
                for _ in range(steps):
                    strips[place] = product(strips[place], self.values)
            return torch.cat(strips, dim=1)

        return _Linear.apply(
            x, lambda x: repeated(self.times, x), lambda x: repeated(self.transposed_times, x)
        )

    def times(self, x: Tensor, values: Tensor) -> Tensor:
        """``matrix @ x`` with `values` as the stored entries, and no gradient."""
        return _product(*self._pattern, values, x)

    def transposed_times(self, x: Tensor, values: Tensor) -> Tensor:
        """The same for the transpose."""
        if self._symmetric:
            return self.times(x, values)
        indices, offsets, order = self._mirror
        return _product(indices, offsets, values.index_select(0, order), x)

    @cached_property
    def _mirror(self) -> tuple[Tensor, Tensor, Tensor]:
        """The transpose's layout, and where each of its entries is stored in the matrix."""
        matrix = self.matrix
        places = np.arange(matrix.nnz, dtype=matrix.indptr.dtype)
        mirror = sparse.csr_array((places, matrix.indices, matrix.indptr), shape=matrix.shape).T.tocsr()
        return *self._layout(mirror), torch.as_tensor(mirror.data, device=self.device)

    def _layout(self, matrix: sparse.csr_array) -> tuple[Tensor, Tensor]:
        indices, offsets = (torch.as_tensor(x, device=self.device) for x in (matrix.indices, matrix.indptr))
        return indices, offsets


def _product(indices: Tensor, offsets: Tensor, values: Tensor, x: Tensor) -> Tensor:
    x = x.bfloat16() if x.is_cpu and torch.is_autocast_enabled("cpu") else x
    return functional.embedding_bag(
        indices,
        x.detach().contiguous(),
        offsets,
        mode="sum",
        per_sample_weights=values.to(x.dtype),
        include_last_offset=True,
    )


def sampled_products(pattern: sparse.csr_array, left: Tensor, right: Tensor) -> Tensor:
    """``left[i] @ right[j]`` for each stored entry (i, j) of `pattern`, in order, with no gradient."""
    indptr, indices = (torch.as_tensor(x, device=left.device) for x in (pattern.indptr, pattern.indices))
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sparse CSR tensor support is in beta")
        places = torch.sparse_csr_tensor(
            indptr, indices, left.new_zeros(pattern.nnz), size=pattern.shape, check_invariants=False
        )
    return torch.sparse.sampled_addmm(places, left.detach(), right.detach().T).values()


def with_gradient(value: Tensor, *gradients: tuple[Tensor, Tensor]) -> Tensor:
    """A scalar `value` whose gradient is already known: each pair is an input and the gradient for it."""
    inputs, known = zip(*gradients, strict=True)
    return _Known.apply(value, known, *inputs)


class _Known(torch.autograd.Function):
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
