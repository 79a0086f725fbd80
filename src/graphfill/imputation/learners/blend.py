"""A weighted sum of the learners' estimates, fitted to estimates that were made out of fold (stacking)."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from scipy.optimize import nnls

from graphfill.imputation.learners.task import Task

ABSOLUTE_SHARE = 0.5
"""A typical value minimises this share of the relative absolute error, and the rest of the squared one."""
REWEIGHTINGS = 4


class Blend(NamedTuple):
    """``centre + sum(weight * (estimate - centre))``, with weights that are not negative.

    Where the last estimate is one of the `atoms`, such as the zero of a mostly zero column, it stands alone.
    """

    centre: np.ndarray
    weights: np.ndarray
    atoms: np.ndarray

    @classmethod
    def fit(cls, estimates: Sequence[np.ndarray], task: Task, centre: np.ndarray) -> Self:
        """From estimates that each have the shape of the task's outputs."""
        columns = np.column_stack([(estimate - centre).ravel() for estimate in estimates]).astype(float)
        outputs = (task.outputs - centre).ravel().astype(float)
        row_weights = np.repeat(task.weights, task.outputs.shape[1])
        weights = _least_squares(columns, outputs, row_weights)
        if not task.wants_typical:
            return cls(centre=centre, weights=weights, atoms=np.zeros(0, np.float32))
        for _ in range(REWEIGHTINGS):
            weights = _least_squares(
                columns, outputs, row_weights * _typical_weights(outputs - columns @ weights)
            )
        plain = cls(centre=centre, weights=weights, atoms=np.zeros(0, np.float32))
        snapping = cls(centre=centre, weights=weights, atoms=_atoms(task.outputs[:, 0]))
        return min(
            plain, snapping, key=lambda blend: task.weights @ losses(blend.predict(estimates), task, centre)
        )

    def predict(self, estimates: Sequence[np.ndarray]) -> np.ndarray:
        """There may be fewer estimates than weights, if the last ones are zero."""
        parts = (
            weight * (estimate - self.centre)
            for weight, estimate in zip(self.weights, estimates, strict=False)
        )
        blended = (self.centre + sum(parts)).astype(np.float32)
        if len(self.atoms):
            return np.where(np.isin(estimates[-1], self.atoms), estimates[-1], blended)
        return blended


def constant(task: Task) -> np.ndarray:
    """The best estimate without features, of shape (n_outputs,)."""
    if not task.wants_typical:
        return task.outputs.mean(axis=0)
    values = task.outputs[:, 0]
    median = np.quantile(values, 0.5, method="lower")
    if np.mean(values == median) >= 0.5:
        return np.array([median], np.float32)
    return np.array([ABSOLUTE_SHARE * median + (1 - ABSOLUTE_SHARE) * values.mean()], np.float32)


def losses(estimates: np.ndarray, task: Task, centre: np.ndarray) -> np.ndarray:
    """Each row's loss, on a scale on which the `centre` has a mean loss of one."""
    errors = task.outputs - estimates
    deviations = task.outputs - centre
    squared = np.sum(errors**2, axis=1) / (np.sum(deviations**2, axis=1).mean() + 1e-20)
    if not task.wants_typical:
        return squared
    absolute = np.abs(errors[:, 0]) / (np.abs(deviations).mean() + 1e-20)
    return ABSOLUTE_SHARE * absolute + (1 - ABSOLUTE_SHARE) * squared


def _least_squares(columns: np.ndarray, outputs: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Non-negative coefficients, from the normal equations."""
    weighted = columns.T * weights
    gram = weighted @ columns
    root = np.linalg.cholesky(gram + (1e-9 * gram.trace() + 1e-12) * np.eye(len(gram)))
    return nnls(root.T, np.linalg.solve(root, weighted @ outputs))[0]


def _typical_weights(errors: np.ndarray) -> np.ndarray:
    """Those under which least squares lowers the loss of a typical value."""
    size = np.abs(errors).mean() + 1e-12
    absolute = 1 / (size * np.maximum(np.abs(errors), 0.1 * size))
    squared = 1 / (np.mean(errors**2) + 1e-24)
    weights = ABSOLUTE_SHARE * absolute + (1 - ABSOLUTE_SHARE) * squared
    return weights / weights.mean()


def _atoms(values: np.ndarray) -> np.ndarray:
    """The values that at least a hundredth of the rows have, and at least five."""
    distinct, counts = np.unique(values, return_counts=True)
    return distinct[counts >= max(5, len(values) / 100)]
