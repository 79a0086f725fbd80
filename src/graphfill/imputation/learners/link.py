"""A logistic curve on the estimate so far, where the outputs are zeros and ones (Platt scaling).

A chance rarely moves in a straight line. Trees would follow its bend in steps, and lose the order of rows.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from graphfill.imputation.learners.task import Fitted, Inputs, Layout, Task

NEWTON_STEPS = 8
SLOPE_PENALTY = 0.05


class LogisticLink(NamedTuple):
    """For each output, the slope and the offset of its log odds."""

    slopes: np.ndarray
    offsets: np.ndarray

    @classmethod
    def fit(cls, inputs: Inputs, task: Task, layout: Layout) -> Fitted | None:
        is_binary = ((task.outputs == 0) | (task.outputs == 1)).all()
        if not is_binary or task.wants_typical:
            return None
        shares = (task.outputs.sum(axis=0) + 0.5) / (len(task.outputs) + 1)
        design = np.stack([inputs.estimate.T, np.ones(inputs.estimate.T.shape)], axis=2)
        coefficients = np.column_stack([np.zeros(len(shares)), logit(shares)])[:, :, None]
        penalties = np.diag([SLOPE_PENALTY, 1e-3])
        for _ in range(NEWTON_STEPS):
            chances = expit(design @ coefficients)
            gradients = design.mT @ (chances - task.outputs.T[:, :, None]) + penalties @ coefficients
            hessians = design.mT @ (design * chances * (1 - chances)) + penalties
            # A full step overshoots where an output is rare.
            coefficients -= np.clip(np.linalg.solve(hessians, gradients), -5, 5)
        slopes, offsets = coefficients[:, :, 0].T.astype(np.float32)
        model = cls(slopes=slopes, offsets=offsets)
        estimates = model.predict(inputs)
        if np.sum((estimates - task.outputs) ** 2) >= np.sum((inputs.estimate - task.outputs) ** 2):
            return None
        return Fitted(model=model, estimates=estimates, relevance=layout.relevance)

    def predict(self, inputs: Inputs) -> np.ndarray:
        return expit(self.slopes * inputs.estimate + self.offsets)
