"""The saved stack, which corrects a first estimate by a ridge regression and then by boosted trees."""

from typing import NamedTuple

import numpy as np

from graphfill.imputation.learners.lightgbm_library import booster_of

FEATURE_GRID = 1024
"""The trees read features that are rounded to this many steps a unit."""


class SavedTrees(NamedTuple):
    """One LightGBM model as its text, and the columns of the features that it reads."""

    features: np.ndarray
    text: str

    def predict(self, features: np.ndarray) -> np.ndarray:
        rounded = np.ascontiguousarray(np.round(features[:, self.features] * FEATURE_GRID))
        return np.asarray(booster_of(self.text).predict(rounded, num_threads=1))


class StackBranch(NamedTuple):
    """The regression for the rows that have feature `pivot` and no earlier branch's; -1 takes all the rest.

    `coefficients`, of shape (n_features + 1, n_columns), end with the intercept.
    """

    pivot: int
    coefficients: np.ndarray
    log_error: float


class SavedStack(NamedTuple):
    """`features` are those in use. `trees` has, for each column, the models whose mean is added to it."""

    features: np.ndarray
    centre: np.ndarray
    scale: np.ndarray
    branches: list[StackBranch]
    trees: list[list[SavedTrees]]

    def predict(self, first: np.ndarray, features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Estimates shaped like the `first` ones (n_rows, n_columns), and each row's typical log error.

        `features` has NaN where a value is unknown.
        """
        scaled = (np.hstack([first, features[:, self.features]], dtype=np.float32) - self.centre) / self.scale
        design = np.hstack([np.nan_to_num(np.clip(scaled, -8, 8)), np.ones((len(first), 1), np.float32)])
        estimates = first.astype(np.float32)
        log_error = np.zeros(len(first), np.float32)
        remaining = np.ones(len(first), bool)
        for branch in self.branches:
            rows = remaining & ~np.isnan(scaled[:, branch.pivot]) if branch.pivot >= 0 else remaining
            estimates[rows] += design[rows] @ branch.coefficients
            log_error[rows] = branch.log_error
            remaining = remaining & ~rows
        inputs = np.hstack([estimates, scaled])
        for column, models in enumerate(self.trees):
            if models:
                estimates[:, column] += sum(model.predict(inputs) for model in models) / len(models)
        return estimates, log_error
