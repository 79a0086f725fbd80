"""Ridge regressions that also predict each row from a fit to other rows.

scikit-learn's would be refitted for each penalty and each part; these share one eigendecomposition.
"""

from typing import Any

import numpy as np
from scipy.linalg import cho_factor, cho_solve, eigh

RIDGE_PENALTIES = 10.0 ** np.arange(-2, 3.1, 0.5)
"""The candidates, as multiples of the features' mean sum of squares."""


class RidgePath:
    """Weighted ridge regressions on one dense design, for all `RIDGE_PENALTIES`.

    Its methods take `values` of shape (n_rows, n_columns), and for each column a `choice` among `penalties`.

    Parameters
    ----------
    design : float32 array of shape (n_rows, n_features)
    weights : array of shape (n_rows,); a row of weight zero is only predicted
    """

    def __init__(self, design: np.ndarray, weights: np.ndarray) -> None:
        self._design = design
        self._rows = np.flatnonzero(weights)
        self.n_rows = len(self._rows)
        self._root = np.sqrt(weights[self._rows], dtype=np.float32)[:, None]
        self._weighted = design[self._rows] * self._root
        self._gram = self._weighted.T @ self._weighted
        eigenvalues, self._eigenvectors = eigh(self._gram, driver="evd")
        self._eigenvalues = np.maximum(eigenvalues, 0).astype(float)
        # The floor outweighs the rounding of a Gram matrix that was summed in single precision.
        floor = max(1e-6 * self._eigenvalues.max(), 1e-9)
        self.penalties = np.maximum(RIDGE_PENALTIES * self._eigenvalues.mean(), floor)
        self._inverses = 1 / (self._eigenvalues[:, None] + self.penalties)

    def errors(self, values: np.ndarray) -> np.ndarray:
        """Generalised cross-validation's sums of squares, of shape (n_penalties, n_columns)."""
        weighted = values[self._rows] * self._root
        moments = self._eigenvectors.T @ (self._weighted.T @ weighted)
        shrinkage = self._eigenvalues[:, None] * self._inverses
        explained = (self._inverses * (2 - shrinkage)).T @ moments**2
        residual = np.sum(weighted**2, axis=0, dtype=float) - explained
        freedom = 1 - shrinkage.sum(axis=0) / max(len(weighted), 1)
        return np.maximum(residual, 0) / np.maximum(freedom, 1e-3)[:, None] ** 2

    def coefficients(self, values: Any, choice: np.ndarray) -> np.ndarray:
        """Of shape (n_features, n_columns), for dense or sparse `values`."""
        moments = (values[self._rows].T @ (self._weighted * self._root)).T.astype(np.float32)
        inverses = self._inverses[:, choice].astype(np.float32)
        return self._eigenvectors @ (self._eigenvectors.T @ moments * inverses)

    def leave_one_out(self, values: np.ndarray, choice: np.ndarray) -> np.ndarray:
        """Each row's estimates by the fit to all other rows, by the closed form."""
        by_penalty = (self._weighted @ self._eigenvectors) ** 2 @ self._inverses.astype(np.float32)
        leverage = np.zeros(values.shape, np.float32)
        leverage[self._rows] = np.minimum(by_penalty, 0.999)[:, choice]
        fitted = self._design @ self.coefficients(values, choice)
        return (fitted - leverage * values) / (1 - leverage)

    def leave_part_out(self, values: np.ndarray, choice: np.ndarray, parts: np.ndarray) -> np.ndarray:
        """Each row's estimates by the fit to the rows of the other `parts`, of shape (n_rows,)."""
        weighted = values[self._rows] * self._root
        moments = self._weighted.T @ weighted
        estimates = np.zeros(values.shape, np.float32)
        for part in np.unique(parts):
            inside = parts[self._rows] == part
            own = self._weighted[inside]
            gram = self._gram.astype(float) - own.T @ own
            others = moments - own.T @ weighted[inside]
            solution = np.empty(moments.shape, np.float32)
            for number in np.unique(choice):
                system = cho_factor(gram + self.penalties[number] * np.eye(len(gram)), overwrite_a=True)
                solution[:, choice == number] = cho_solve(system, others[:, choice == number])
            estimates[parts == part] = self._design[parts == part] @ solution
        return estimates
