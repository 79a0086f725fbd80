"""Ridge regression whose penalty is chosen by cross-validation."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

RIDGE_FOLDS = 12
ADAPTATIONS = 2
INTERCEPT_SCALE = 1000
"""A column this large is hardly penalised."""


class RidgeFit(NamedTuple):
    """`coefficients`, of shape (n_columns + 1, n_outputs), end with the intercept."""

    coefficients: np.ndarray
    out_of_fold: np.ndarray
    penalty: float


def fit_ridge(
    columns: np.ndarray,
    outputs: np.ndarray,
    folds: np.ndarray,
    weights: np.ndarray,
    penalties: Sequence[float],
    *,
    adapts: bool = False,
) -> RidgeFit:
    """Minimise the weighted squares of `outputs` (n_rows, n_outputs) on `columns` (n_rows, n_columns).

    If it `adapts`, it also tries a penalty for each column, which is the larger the smaller that column's
    coefficient was (adaptive ridge). Columns of noise then do less harm.
    """
    system = _FoldedSystem(columns, outputs, folds, weights)
    trials = [system.solved(np.full(system.shape, penalty)) for penalty in penalties]
    best = int(np.argmin([trial.loss for trial in trials]))
    chosen = trials[best]
    adapted = chosen
    for _ in range(ADAPTATIONS if adapts else 0):
        noise = adapted.loss / (weights.sum() * outputs.shape[1])
        sizes = np.mean(adapted.coefficients**2, axis=2)
        own_penalties = min(penalties) + noise / (sizes + 1e-12)
        own_penalties[:, -1] = min(penalties)
        adapted = system.solved(own_penalties)
    if adapted.loss < chosen.loss:
        chosen = adapted

    coefficients = chosen.coefficients[-1].astype(np.float32)
    coefficients[-1] *= INTERCEPT_SCALE
    return RidgeFit(coefficients=coefficients, out_of_fold=chosen.out_of_fold, penalty=penalties[best])


class _Solution(NamedTuple):
    """`coefficients` are those without each fold in turn, and last those of all rows."""

    coefficients: np.ndarray
    out_of_fold: np.ndarray
    loss: float


class _FoldedSystem:
    """The normal equations without each fold and of all rows, formed once for all penalties."""

    def __init__(
        self, columns: np.ndarray, outputs: np.ndarray, folds: np.ndarray, weights: np.ndarray
    ) -> None:
        design = np.column_stack([columns, np.full(len(columns), INTERCEPT_SCALE)]).astype(float)
        self.shape = (RIDGE_FOLDS + 1, design.shape[1])
        self._outputs = outputs
        self._weights = weights
        self._parts = [np.flatnonzero(folds % RIDGE_FOLDS == fold) for fold in range(RIDGE_FOLDS)]
        self._designs = [design[rows] for rows in self._parts]
        grams = np.zeros((*self.shape, design.shape[1]))
        moments = np.zeros((*self.shape, outputs.shape[1]))
        for fold, rows in enumerate(self._parts):
            weighted = self._designs[fold].T * weights[rows]
            grams[fold] = weighted @ self._designs[fold]
            moments[fold] = weighted @ outputs[rows]
        self._grams = grams.sum(axis=0) - grams
        self._moments = moments.sum(axis=0) - moments

    def solved(self, penalties: np.ndarray) -> _Solution:
        """With a penalty for each set of equations and each column."""
        diagonals = penalties[:, :, None] * np.eye(self.shape[1])
        coefficients = np.linalg.solve(self._grams + diagonals, self._moments)
        estimates = np.empty(self._outputs.shape, np.float32)
        for fold, rows in enumerate(self._parts):
            estimates[rows] = self._designs[fold] @ coefficients[fold]
        loss = float(self._weights @ np.sum((estimates - self._outputs) ** 2, axis=1))
        return _Solution(coefficients=coefficients, out_of_fold=estimates, loss=loss)


def apply_ridge(columns: np.ndarray, coefficients: np.ndarray) -> np.ndarray:
    return columns @ coefficients[:-1] + coefficients[-1]
