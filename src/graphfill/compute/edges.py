"""What every back end does alike with the edges."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from graphfill.matrices import is_weighted


class Adjacency(NamedTuple):
    """The edges of some nodes, a row each. Unless it is `weighted`, every entry is 1."""

    matrix: sparse.csr_array
    weighted: bool

    @classmethod
    def of(cls, matrix: sparse.csr_array) -> "Adjacency":
        return cls(matrix, is_weighted(matrix))

    def divided_by(self, mean: float) -> "Adjacency":
        if mean == 1:
            return self
        return Adjacency.of(with_data(self.matrix, self.matrix.data / np.float32(mean)))

    def degrees(self, are_weights: bool) -> np.ndarray:
        """Each row's summed weights, or else its count of entries: float32 of shape (n_rows, 1)."""
        sums = self.matrix.sum(axis=1) if are_weights and self.weighted else np.diff(self.matrix.indptr)
        return sums.astype(np.float32)[:, None]


class EdgeSample(NamedTuple):
    """Some edges, as arrays of one length."""

    sources: np.ndarray
    targets: np.ndarray
    weights: np.ndarray

    def once_each(self) -> "EdgeSample":
        """Those above the diagonal, since an adjacency stores each edge twice."""
        upper = self.sources < self.targets
        return EdgeSample(self.sources[upper], self.targets[upper], self.weights[upper])


def with_data(matrix: sparse.csr_array, data: np.ndarray) -> sparse.csr_array:
    """The same entries with other values, of shape (nnz,). The indices are shared."""
    return sparse.csr_array((data, matrix.indices, matrix.indptr), matrix.shape)


def mean_weight(matrix: sparse.csr_array) -> float:
    return float(matrix.data.mean(dtype=np.float64)) if matrix.nnz else 1.0


def drawn_entries(n_entries: int, count: int, seed: int) -> np.ndarray:
    """Sorted positions among an adjacency's entries, of which about `count` lie above the diagonal."""
    wanted = 2 * count
    if wanted >= n_entries:
        return np.arange(n_entries)
    rng = np.random.default_rng(seed)
    if wanted >= n_entries / 4:
        return np.sort(rng.choice(n_entries, wanted, replace=False))
    # `choice` may shuffle a number for every entry. So draw with replacement, as many times as are
    # expected to give the wanted number of distinct entries.
    n_draws = round(-n_entries * np.log1p(-wanted / n_entries))
    entries = np.sort(rng.integers(n_entries, size=n_draws))
    return entries[np.diff(entries, prepend=-1) > 0]


def edges_at(matrix: sparse.csr_array, entries: np.ndarray) -> EdgeSample:
    """The row, column and weight of the given entries."""
    rows = np.searchsorted(matrix.indptr, entries.astype(matrix.indptr.dtype), side="right") - 1
    return EdgeSample(rows, matrix.indices[entries].astype(np.int64), matrix.data[entries])
