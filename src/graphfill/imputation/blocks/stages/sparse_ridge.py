"""Ridge regression on a node's own words and levels, and on which particular neighbours it has."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from graphfill.utils.records import saved_as

ITERATIONS = 10
PENALTIES = np.array([0.4, 2.0, 10.0])
"""For sparse rows of unit length. They are compared on the first `TRIED_COLUMNS`."""
TRIED_COLUMNS = 4
FEWEST_ENTRIES, MOST_ENTRIES = 2, 1_500_000


@saved_as("features", "coefficients", "penalty")
class SparseRidge(NamedTuple):
    """Estimates of centred values from sparse features, such as words or particular neighbours.

    `features` are the design's columns in use, and `coefficients` has the shape (len(features), n_columns).
    """

    features: np.ndarray
    coefficients: np.ndarray
    penalty: float

    @classmethod
    def fit(
        cls, design: sparse.csr_array, values: np.ndarray, training: np.ndarray, penalties: np.ndarray
    ) -> list["SparseRidge"]:
        """A model for each column of the mask `training` (n_rows, n_models), with its penalty.

        `values` has the shape (n_rows, n_columns), and the rows are in random order. All models are solved
        at once, by preconditioned conjugate gradients.
        """
        sizes = np.diff(design.indptr) * training.any(axis=1)
        rows = np.flatnonzero((sizes > 0) & (np.cumsum(sizes) <= MOST_ENTRIES))
        features, design = compacted(design[rows])
        width, back = values.shape[1], design.T.tocsr()
        mask = training[rows].astype(np.float32)
        scale = np.repeat(1 / (back.power(2) @ mask + penalties.astype(np.float32)), width, axis=1)
        mask, penalty = np.repeat(mask, width, axis=1), np.repeat(penalties, width).astype(np.float32)
        residual = back @ (np.tile(values[rows].astype(np.float32), len(penalties)) * mask)
        solution, direction = np.zeros_like(residual), residual * scale
        size = _dot(residual, direction)
        for _ in range(ITERATIONS):
            fitted = design @ direction
            fitted *= mask
            image = back @ fitted + penalty * direction
            length = size / (_dot(direction, image) + 1e-20)
            solution += length * direction
            residual -= length * image
            scaled = residual * scale
            previous, size = size, _dot(residual, scaled)
            direction *= size / (previous + 1e-20)
            direction += scaled
        pairs = zip(np.hsplit(solution, len(penalties)), penalties.tolist(), strict=True)
        return [cls(features, np.ascontiguousarray(own), x) for own, x in pairs]

    @classmethod
    def cross_fit(
        cls, design: sparse.csr_array, values: np.ndarray, sets: np.ndarray
    ) -> tuple["SparseRidge", np.ndarray]:
        """The model of all rows, and estimates of the rows of each of the `sets` (-1: none) by the others."""
        training = sets[:, None] != np.append(np.unique(sets[sets >= 0]), -2)
        some, tried = values[:, :TRIED_COLUMNS], np.repeat(training[:, :1], len(PENALTIES), axis=1)
        held, agreement = design[~training[:, 0]], []
        for model in cls.fit(design, some, tried, PENALTIES):
            found = model.predict(held)
            agreement.append(np.vdot(found, some[~training[:, 0]]) / (np.linalg.norm(found) + 1e-9))
        penalties = np.full(training.shape[1], PENALTIES[np.argmax(agreement)])
        *models, final = cls.fit(design, values, training, penalties)
        estimates = np.zeros(values.shape, np.float32)
        for model, mask in zip(models, training.T, strict=False):
            estimates[~mask] = model.predict(design[~mask])
        return final, estimates

    def predict(self, design: sparse.csr_array) -> np.ndarray:
        """Of shape (n_rows, n_columns)."""
        return np.asarray(_columns_of(design, self.features) @ self.coefficients, np.float32)


@saved_as("words", "has_links")
class Particulars(NamedTuple):
    """A ridge on words and links together, of which the words' part is kept.

    The links' part has a coefficient per node. Like the walks, it is worked out on the graph to fill.
    """

    words: SparseRidge
    has_links: bool

    @classmethod
    def fit(
        cls, words: sparse.csr_array, links: sparse.csr_array, values: np.ndarray, sets: np.ndarray
    ) -> tuple["Particulars | None", np.ndarray, np.ndarray]:
        """As `SparseRidge.cross_fit`, or None without features; also each word's weight, then the links'."""
        design = sparse.hstack([words, links], format="csr")
        if not design.nnz or not values.size:
            return None, 0 * values, np.zeros(0)
        (features, coefficients, penalty), estimates = SparseRidge.cross_fit(design, values, sets)
        is_word = features < words.shape[1]
        weights = np.sum(coefficients**2, axis=1) * design.power(2).sum(axis=0)[features]
        weights = np.bincount(np.minimum(features, words.shape[1]), weights, words.shape[1] + 1)
        model = cls(SparseRidge(features[is_word], coefficients[is_word], penalty), not is_word.all())
        return model if len(features) else None, estimates, weights

    def on_links(self, words: sparse.csr_array, links: sparse.csr_array, values: np.ndarray) -> SparseRidge:
        """The links' part, from known rows in random order and their `values` (n_rows, n_columns)."""
        residuals, training = values - self.words.predict(words), np.ones((len(values), 1), bool)
        return SparseRidge.fit(links, residuals, training, np.array([self.words.penalty]))[0]

    def predict(
        self, words: sparse.csr_array, links: sparse.csr_array, part: SparseRidge | None
    ) -> np.ndarray:
        """Of shape (n_rows, n_columns), given the links' `part`."""
        return self.words.predict(words) + (0 if part is None else part.predict(links))


def compacted(design: sparse.csr_array) -> tuple[np.ndarray, sparse.csr_array]:
    """The columns that several rows have, and `design` with these alone."""
    columns = np.flatnonzero(np.bincount(design.indices) >= FEWEST_ENTRIES)
    return columns, _columns_of(design, columns)


def _columns_of(design: sparse.csr_array, columns: np.ndarray) -> sparse.csr_array:
    """``design[:, columns]`` for sorted columns, at a cost that does not grow with the design's width."""
    if design.shape[1] <= design.nnz:
        return sparse.csr_array(design[:, columns], dtype=np.float32)
    places = np.searchsorted(columns, design.indices)
    kept = np.append(columns, -1)[places] == design.indices
    indptr = np.append(0, np.cumsum(kept))[design.indptr].astype(np.int32)
    entries = design.data[kept].astype(np.float32), places[kept].astype(np.int32), indptr
    return sparse.csr_array(entries, (design.shape[0], len(columns)))


def _dot(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->j", left, right)
