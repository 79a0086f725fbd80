"""Ridge regressions that also predict each row from a fit to the other rows.

scikit-learn's would be refitted for each part and each mask; these share their Gram matrices and products.
"""

from typing import Any

import numpy as np
from scipy.linalg import cho_factor, cho_solve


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

    def errors_out_of_part(self, values: np.ndarray) -> np.ndarray:
        """The same by the parts, up to a constant. It is slower, but a part's rows may be related."""
        weighted, errors = values[self._rows] * self._root, np.zeros((len(self._penalties), values.shape[1]))
        moments = [self._weighted[x].T @ weighted[x] for x in self._spans]
        for gram, own in zip(self._grams, moments, strict=True):
            systems = self._gram - gram + self._penalties[:, None, None] * np.eye(len(gram))
            solutions = np.linalg.solve(systems, (np.sum(moments, axis=0, dtype=float) - own)[None])
            errors += np.sum(solutions * (gram @ solutions - 2 * own), axis=1)
        return errors

    def coefficients(self, values: Any, penalty: np.ndarray) -> np.ndarray:
        """Of shape (n_features, n_columns), for dense or sparse `values`, at each column's penalty number."""
        moments = (values[self._rows].T @ (self._weighted * self._root)).T.astype(np.float32)
        return self._directions @ (self._directions.T @ moments * self._gains[:, penalty].astype(np.float32))

    def left_out(self, values: np.ndarray, penalty: np.ndarray) -> np.ndarray:
        """Each row's estimates by the fit to all other rows, by the closed form.

        Among rows with equal features these fall as the row's own value rises, so trees must not see them.
        """
        leverage = np.zeros(values.shape, np.float32)
        own = (self._weighted @ self._directions) ** 2 @ self._gains.astype(np.float32)
        leverage[self._rows] = np.minimum(own, 0.999)[:, penalty]
        return (self._design @ self.coefficients(values, penalty) - leverage * values) / (1 - leverage)

    def out_of_part(self, values: np.ndarray, penalty: np.ndarray) -> np.ndarray:
        """Each row's estimates by the fit to the other parts."""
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
