"""Kernel ridge regression, for smooth bends and products that trees only approach in steps."""

import math
from typing import NamedTuple

import numpy as np
from scipy.linalg import solve_triangular

from graphfill.imputation.learners.ridge import apply_ridge, fit_ridge
from graphfill.imputation.learners.task import Fitted, Inputs, Layout, Task

N_LANDMARKS = 80
ROWS_PER_LANDMARK = 3
SMOOTH_PENALTIES = (0.001, 0.1, 3.0)
SMOOTH_WIDTH = 4.0
"""The Gaussian kernel's, for rows whose squared length is one on average."""
KERNEL_JITTER = 1e-3
"""Added to the diagonal of the landmarks' kernel, which is nearly singular."""


class Smooth(NamedTuple):
    """A correction of the estimate so far, in the Nyström approximation of a Gaussian kernel.

    Each completed column is scaled by the root of its relevance.
    """

    scales: np.ndarray
    landmarks: np.ndarray
    coefficients: np.ndarray

    @classmethod
    def fit(cls, inputs: Inputs, task: Task, layout: Layout) -> Fitted | None:
        n_columns = np.bincount(layout.origins, minlength=len(layout.relevance))
        scales = np.sqrt(layout.relevance[layout.origins] / n_columns[layout.origins]).astype(np.float32)
        if not scales.any():
            return None
        rows = inputs.completed * scales
        # A landmark mixes several rows, so that a saved model holds none.
        mixed = np.random.default_rng(task.seed).integers(len(rows), size=(ROWS_PER_LANDMARK, N_LANDMARKS))
        landmarks = rows[mixed].sum(axis=0) / math.sqrt(ROWS_PER_LANDMARK)
        among_landmarks = _kernel(landmarks, landmarks).astype(float)
        root = np.linalg.cholesky(among_landmarks + KERNEL_JITTER * np.eye(len(landmarks)))
        whitening = solve_triangular(root, np.eye(len(root)), lower=True).T.astype(np.float32)
        residuals = task.outputs - inputs.estimate
        columns = _kernel(rows, landmarks) @ whitening
        ridge = fit_ridge(columns, residuals, task.folds, np.ones(len(rows)), SMOOTH_PENALTIES)
        if np.sum((residuals - ridge.out_of_fold) ** 2) >= np.sum(residuals**2):
            return None
        coefficients = np.vstack([whitening @ ridge.coefficients[:-1], ridge.coefficients[-1:]])
        model = cls(scales=scales, landmarks=landmarks, coefficients=coefficients)
        return Fitted(model=model, estimates=inputs.estimate + ridge.out_of_fold, relevance=layout.relevance)

    def predict(self, inputs: Inputs) -> np.ndarray:
        similarities = _kernel(inputs.completed * self.scales, self.landmarks)
        return inputs.estimate + apply_ridge(similarities, self.coefficients)


def _kernel(rows: np.ndarray, landmarks: np.ndarray) -> np.ndarray:
    squares = np.sum(rows**2, axis=1)[:, None] + np.sum(landmarks**2, axis=1) - 2 * rows @ landmarks.T
    return np.exp(-np.maximum(squares, 0) / SMOOTH_WIDTH)
