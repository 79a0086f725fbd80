"""Ridge regressions that also predict each row from a fit to the other rows.

scikit-learn's would be refitted for each part and each mask; these share their Gram matrices and products.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.linalg import cho_factor, cho_solve

from graphfill.utils.records import saved_as

ITERATIONS = 10
PENALTIES = np.array([0.7, 3.0, 12.0])
"""For sparse rows of unit length. They are compared on the first `TRIED_COLUMNS`."""
TRIED_COLUMNS = 4
FEWEST_ENTRIES, MOST_ENTRIES = 2, 1_500_000


class Ridge:
    """Weighted ridge regressions on one dense design.

    Parameters
    ----------
    design : float32 array of shape (n_rows, n_features)
    weights : array of shape (n_rows,); a row of weight zero is only predicted
    parts : integers of shape (n_rows,)
    penalties : the candidates, as multiples of the features' mean sum of squares if `relative`
    """

    def __init__(
        self,
        design: np.ndarray,
        weights: np.ndarray,
        parts: np.ndarray,
        penalties: np.ndarray,
        relative: bool,
    ) -> None:
        self._design, self._parts = design, parts
        self._rows = np.flatnonzero(weights)
        self._rows = self._rows[np.argsort(parts[self._rows], kind="stable")]
        self._root = np.sqrt(weights[self._rows], dtype=np.float32)[:, None]
        self._weighted = design[self._rows] * self._root
        ends = np.searchsorted(parts[self._rows], np.arange(parts.max(initial=0) + 2))
        self._spans = [slice(*ends[part : part + 2]) for part in range(len(ends) - 1)]
        self._grams = [self._weighted[x].T @ self._weighted[x] for x in self._spans]
        self._gram = np.sum(self._grams, axis=0, dtype=float)
        sizes, directions = np.linalg.eigh(self._gram)
        self._sizes, self._directions = np.maximum(sizes, 0), directions.astype(np.float32)
        # The floor outweighs the rounding of a Gram matrix that was summed in single precision.
        floor = max(1e-6 * sizes.max(), 1e-9)
        self._penalties = np.maximum(penalties * (sizes.mean() if relative else 1), floor)
        self._gains = 1 / (self._sizes[:, None] + self._penalties)

    def errors(self, values: np.ndarray) -> np.ndarray:
        """Generalised cross-validation of `values` (n_rows, n_columns), of shape (n_penalties, n_columns)."""
        weighted = values[self._rows] * self._root
        moments = self._directions.T @ (self._weighted.T @ weighted)
        explained = (self._gains * (2 - self._sizes[:, None] * self._gains)).T @ moments**2
        left = 1 - self._sizes @ self._gains / max(len(weighted), 1)
        residual = np.sum(weighted**2, axis=0, dtype=float) - explained
        return np.maximum(residual, 0) / np.maximum(left, 1e-3)[:, None] ** 2

    def coefficients(self, values: Any, penalty: np.ndarray) -> np.ndarray:
        """Of shape (n_features, n_columns), for dense or sparse `values`, at each column's penalty number."""
        moments = (values[self._rows].T @ (self._weighted * self._root)).T.astype(np.float32)
        return self._directions @ (self._directions.T @ moments * self._gains[:, penalty].astype(np.float32))

    def out_of_part(self, values: np.ndarray, penalty: np.ndarray) -> np.ndarray:
        """Each row's estimates by the fit to the other parts.

        Leaving out single rows would be cheaper, but among rows with equal features those estimates fall as
        the row's own value rises, and a later stage would learn that.
        """
        weighted, estimates = values[self._rows] * self._root, np.zeros(values.shape, np.float32)
        moments = [self._weighted[x].T @ weighted[x] for x in self._spans]
        total = np.sum(moments, axis=0, dtype=float)
        for part, (gram, own) in enumerate(zip(self._grams, moments, strict=True)):
            solution = np.empty(own.shape, np.float32)
            for number in np.unique(penalty):
                system = self._gram - gram + self._penalties[number] * np.eye(len(gram))
                columns = penalty == number
                solution[:, columns] = cho_solve(
                    cho_factor(system, overwrite_a=True), (total - own)[:, columns]
                )
            estimates[self._parts == part] = self._design[self._parts == part] @ solution
        return estimates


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
