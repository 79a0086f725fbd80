"""What every back end does alike with the edges."""

import numpy as np
from scipy import sparse

Edges = tuple[np.ndarray, np.ndarray, np.ndarray]


def scaled(adjacency: sparse.csr_array, mean: float) -> sparse.csr_array:
    """The adjacency with its weights divided by `mean`. Its indices are shared, and so are weights of one."""
    if mean == 1:
        return adjacency
    weights = adjacency.data / np.float32(mean)
    return sparse.csr_array((weights, adjacency.indices, adjacency.indptr), shape=adjacency.shape)


def mean_weight(adjacency: sparse.csr_array) -> float:
    return float(adjacency.data.mean(dtype=np.float64)) if adjacency.nnz else 1.0


def is_weighted(adjacency: sparse.csr_array) -> bool:
    return bool(adjacency.nnz) and not adjacency.data.min() == adjacency.data.max() == 1


def degrees(adjacency: sparse.csr_array, are_weights: bool = True) -> np.ndarray:
    """Each row's summed weights, or else its count of entries: float32 of shape (n_rows, 1)."""
    sums = adjacency.sum(axis=1) if are_weights and is_weighted(adjacency) else np.diff(adjacency.indptr)
    return sums.astype(np.float32)[:, None]


def sampled(adjacency: sparse.csr_array, count: int, seed: int) -> Edges:
    """About `count` edges drawn uniformly, or all if there are fewer."""
    return once_each(*edges_at(adjacency, drawn_entries(adjacency.nnz, count, seed)))


def drawn_entries(n_entries: int, count: int, seed: int) -> np.ndarray:
    """Sorted positions among the adjacency's entries, of which about `count` lie above the diagonal."""
    if 2 * count >= n_entries:
        return np.arange(n_entries)
    rng = np.random.default_rng(seed)
    if 8 * count >= n_entries:
        return np.sort(rng.choice(n_entries, 2 * count, replace=False))
    # For any but a tiny share, `choice` would shuffle a number per entry.
    draws = round(-n_entries * np.log1p(-2 * count / n_entries))
    entries = np.sort(rng.integers(n_entries, size=draws))
    return entries[np.diff(entries, prepend=-1) > 0]


def edges_at(adjacency: sparse.csr_array, entries: np.ndarray) -> Edges:
    """The row, column and weight of the given entries."""
    rows = np.searchsorted(adjacency.indptr, entries.astype(adjacency.indptr.dtype), side="right") - 1
    return rows, adjacency.indices[entries].astype(np.int64), adjacency.data[entries]


def once_each(sources: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> Edges:
    """Keep the entries above the diagonal, since each edge is stored twice."""
    upper = sources < targets
    return sources[upper], targets[upper], weights[upper]
