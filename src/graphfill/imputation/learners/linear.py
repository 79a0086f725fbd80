"""A linear model of the completed features."""

from functools import partial
from typing import NamedTuple

import numpy as np

from graphfill.imputation.learners.ridge import apply_ridge, fit_ridge
from graphfill.imputation.learners.task import Fitted, Inputs, Layout, Task, as_shares

LINEAR_PENALTIES = (0.001, 1.0, 20.0, 300.0)


class Linear(NamedTuple):
    """Ridge regression. For a typical value it is refitted with Huber's weights, which resist wild rows."""

    coefficients: np.ndarray

    @classmethod
    def fit(cls, inputs: Inputs, task: Task, layout: Layout) -> Fitted | None:
        if not inputs.completed.shape[1]:
            return None
        fit = partial(fit_ridge, inputs.completed, task.outputs, task.folds)
        ridge = fit(np.ones(len(task.folds)), LINEAR_PENALTIES, adapts=not task.wants_typical)
        for is_last in (False, True) if task.wants_typical else ():
            errors = np.abs(task.outputs - apply_ridge(inputs.completed, ridge.coefficients)).sum(axis=1)
            bend = 2 * np.median(errors) + 1e-6
            weights = bend / np.maximum(errors, bend)
            ridge = fit(weights, [ridge.penalty], adapts=is_last)
        sizes = np.sum(ridge.coefficients[:-1] ** 2, axis=1)
        relevance = as_shares(np.bincount(layout.origins, sizes, len(layout.relevance)))
        return Fitted(model=cls(ridge.coefficients), estimates=ridge.out_of_fold, relevance=relevance)

    def predict(self, inputs: Inputs) -> np.ndarray:
        return apply_ridge(inputs.completed, self.coefficients)
