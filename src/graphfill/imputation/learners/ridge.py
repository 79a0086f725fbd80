"""Ridge regression whose penalty is chosen by cross-validation."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

RIDGE_FOLDS = 4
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
) -> RidgeFit:
    """Minimise the weighted squares of `outputs` (n_rows, n_outputs) on `columns` (n_rows, n_columns).

    All folds and penalties share one Gram matrix, where scikit-learn would compute it again for each.
    """
    design = np.column_stack([columns, np.full(len(columns), INTERCEPT_SCALE)]).astype(float)
    parts = [np.flatnonzero(folds % RIDGE_FOLDS == fold) for fold in range(RIDGE_FOLDS)]
    designs = [design[rows] for rows in parts]
    weighted = [own.T * weights[rows] for own, rows in zip(designs, parts, strict=True)]
    grams = np.array([left @ own for left, own in zip(weighted, designs, strict=True)])
    moments = np.array([left @ outputs[rows] for left, rows in zip(weighted, parts, strict=True)])
    identity = np.eye(design.shape[1])

    trials = []
    for penalty in penalties:
        solutions = np.linalg.solve(
            grams.sum(axis=0) - grams + penalty * identity, moments.sum(axis=0) - moments
        )
        estimates = np.empty(outputs.shape, np.float32)
        for rows, own, solution in zip(parts, designs, solutions, strict=True):
            estimates[rows] = own @ solution
        trials.append(estimates)
    best = int(np.argmin([weights @ np.sum((estimates - outputs) ** 2, axis=1) for estimates in trials]))

    coefficients = np.linalg.solve(grams.sum(axis=0) + penalties[best] * identity, moments.sum(axis=0))
    coefficients[-1] *= INTERCEPT_SCALE
    return RidgeFit(
        coefficients=coefficients.astype(np.float32), out_of_fold=trials[best], penalty=penalties[best]
    )


def apply_ridge(columns: np.ndarray, coefficients: np.ndarray) -> np.ndarray:
    return columns @ coefficients[:-1] + coefficients[-1]
