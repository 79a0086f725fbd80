"""Whether linked rows share their values, as they do a postcode and not a key of their own."""

import numpy as np
from scipy import sparse

MOST_PAIRS = 50_000
# Cohen's kappa from which neighbours agree, and the standard errors by which they must exceed chance.
LEAST_AGREEMENT = 0.1
LEAST_STANDARD_ERRORS = 4.0


def linked_rows(adjacency: sparse.csr_array | None) -> np.ndarray:
    """The ends of up to `MOST_PAIRS` evenly spaced edges of a symmetric matrix, of shape (2, n_pairs)."""
    if adjacency is None:
        return np.zeros((2, 0), int)
    entries = np.arange(0, adjacency.nnz, max(1, adjacency.nnz // (2 * MOST_PAIRS)))
    sources = np.searchsorted(adjacency.indptr, entries, "right") - 1
    targets = adjacency.indices[entries]
    return np.stack([sources, targets])[:, sources < targets]


def neighbours_agree(codes: np.ndarray, links: np.ndarray) -> bool:
    """Whether the rows at the ends of `links` have the same code more often than chance. -1 is a blank."""
    pairs = codes[links]
    pairs = pairs[:, (pairs >= 0).all(axis=0)]
    n_pairs = pairs.shape[1]
    if not n_pairs:
        return False
    shares = np.bincount(pairs.ravel()) / pairs.size
    chance = shares @ shares
    excess = np.mean(pairs[0] == pairs[1]) - chance
    # Two pairs may agree by accident, however small the chance.
    noise = LEAST_STANDARD_ERRORS * np.sqrt(chance * (1 - chance) / n_pairs) + 2 / n_pairs
    return bool(excess > noise and excess / (1 - chance) > LEAST_AGREEMENT)
