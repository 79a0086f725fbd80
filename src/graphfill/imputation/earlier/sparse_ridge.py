"""The saved ridge regression on a node's own words, and on which particular neighbours it has."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

LINK_RIDGE_STEPS = 10
MOST_LINK_ENTRIES = 1_500_000


class SavedSparseRidge(NamedTuple):
    """`features` are the design's columns in use. `coefficients` has the shape (len(features), n_columns)."""

    features: np.ndarray
    coefficients: np.ndarray
    penalty: float

    def predict(self, design: sparse.csr_array) -> np.ndarray:
        return np.asarray(_columns_of(design, self.features) @ self.coefficients, np.float32)


class WordRidge(NamedTuple):
    """A ridge on words and links together, of which the words' part was saved.

    The links' part has a coefficient per node, so it is worked out on the graph to fill.
    """

    words: SavedSparseRidge
    has_links: bool

    def link_part(
        self, words: sparse.csr_array, links: sparse.csr_array, values: np.ndarray
    ) -> SavedSparseRidge:
        """From known rows in random order, and their `values` (n_rows, n_columns)."""
        sizes = np.diff(links.indptr)
        rows = np.flatnonzero((sizes > 0) & (np.cumsum(sizes) <= MOST_LINK_ENTRIES))
        residuals = (values - self.words.predict(words))[rows].astype(np.float32)
        shared = np.flatnonzero(np.bincount(links[rows].indices) >= 2)
        coefficients = _conjugate_gradients(_columns_of(links[rows], shared), residuals, self.words.penalty)
        return SavedSparseRidge(shared, coefficients, self.words.penalty)

    def predict(
        self, words: sparse.csr_array, links: sparse.csr_array, link_part: SavedSparseRidge | None
    ) -> np.ndarray:
        estimates = self.words.predict(words)
        return estimates if link_part is None else estimates + link_part.predict(links)


def _conjugate_gradients(design: sparse.csr_array, values: np.ndarray, penalty: float) -> np.ndarray:
    """A few preconditioned steps towards the ridge's coefficients."""
    transposed = design.T.tocsr()
    preconditioner = 1 / (transposed.power(2) @ np.ones((len(values), 1), np.float32) + penalty)
    remainder = transposed @ values
    solution = np.zeros_like(remainder)
    direction = remainder * preconditioner
    size = _column_dots(remainder, direction)
    for _ in range(LINK_RIDGE_STEPS):
        image = transposed @ (design @ direction) + penalty * direction
        length = size / (_column_dots(direction, image) + 1e-20)
        solution += length * direction
        remainder -= length * image
        previous = size
        size = _column_dots(remainder, remainder * preconditioner)
        direction = direction * (size / (previous + 1e-20)) + remainder * preconditioner
    return solution


def _columns_of(design: sparse.csr_array, columns: np.ndarray) -> sparse.csr_array:
    """``design[:, columns]`` for sorted columns, at a cost that does not grow with the design's width."""
    places = np.searchsorted(columns, design.indices)
    kept = np.append(columns, -1)[places] == design.indices
    indptr = np.append(0, np.cumsum(kept))[design.indptr].astype(np.int32)
    entries = design.data[kept].astype(np.float32), places[kept].astype(np.int32), indptr
    return sparse.csr_array(entries, (design.shape[0], len(columns)))


def _column_dots(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->j", left, right)
