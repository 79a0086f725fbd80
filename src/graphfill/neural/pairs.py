"""Edges and non-edges, and a loss over many node pairs in fixed memory."""

from collections.abc import Callable

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from graphfill.neural.operators import chunk_size, with_gradient, without_entries

CHUNK_VALUES = 2**19
REDRAWS = 10


class Edges:
    """A graph's undirected edges. Pairs of nodes are arrays of shape (2, n_pairs)."""

    def __init__(self, adjacency: sparse.csr_array) -> None:
        self._adjacency = adjacency
        self.n_nodes = adjacency.shape[0]
        entries = adjacency.tocoo()
        self._keys, self._edge_of_entry = np.unique(self._key(np.stack(entries.coords)), return_inverse=True)
        self.pairs = np.stack(np.divmod(self._keys, self.n_nodes))

    def __len__(self) -> int:
        return len(self._keys)

    def without(self, hidden: np.ndarray) -> sparse.csr_array:
        """The adjacency less both directions of each edge that `hidden` marks."""
        return without_entries(self._adjacency, hidden[self._edge_of_entry])

    def non_edges(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """`count` uniform pairs of distinct unlinked nodes; fewer if the graph is nearly complete."""
        found = np.zeros(0, np.int64)
        for _ in range(REDRAWS):
            pairs = rng.integers(self.n_nodes, size=(2, count - len(found)))
            keys = np.sort(self._key(pairs[:, pairs[0] != pairs[1]]))
            linked = self._keys.searchsorted(keys, "right") > self._keys.searchsorted(keys)
            found = np.concatenate([found, keys[~linked]])
            if len(found) == count:
                break
        return np.stack(np.divmod(found, self.n_nodes))

    def _key(self, pairs: np.ndarray) -> np.ndarray:
        """One number for each pair, whichever way round it is."""
        return pairs.min(axis=0).astype(np.int64) * self.n_nodes + pairs.max(axis=0)


def pair_loss(z: Tensor, pairs: np.ndarray, loss: Callable[[Tensor, slice], Tensor]) -> Tensor:
    """Add up ``loss(z[a] * z[b], span)`` over spans of the pairs (a, b).

    Each span is differentiated at once and freed, so memory does not grow with the number of pairs.
    Weights inside `loss` therefore get their gradient here, and the result must enter the total
    loss unscaled; it passes the gradient on to `z`.
    """
    fixed = z.detach()
    total = z.new_zeros((), dtype=torch.float32)
    gradient = torch.zeros_like(z, dtype=torch.float32)
    ends = torch.as_tensor(pairs, device=z.device)
    step = max(1, chunk_size(CHUNK_VALUES, z.device) // z.shape[1])
    for start in range(0, pairs.shape[1], step):
        span = slice(start, start + step)
        first, second = (fixed.index_select(0, nodes) for nodes in ends[:, span])
        product = (first * second).requires_grad_()
        part = loss(product, span)
        part.backward()
        assert product.grad is not None
        gradient.index_add_(0, ends[0, span], second.mul_(product.grad).float())
        gradient.index_add_(0, ends[1, span], first.mul_(product.grad).float())
        total += part.detach()
    return with_gradient(total, (z, gradient))
