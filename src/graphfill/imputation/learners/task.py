"""What every learner is given, and what it gives back."""

from typing import Any, NamedTuple

import numpy as np


class Inputs(NamedTuple):
    """Some rows, as learners see them.

    Attributes
    ----------
    features : float32 array of shape (n_rows, n_features), with NaN where unknown
    completed : float32 array of shape (n_rows, n_columns)
        The features standardised, with a column per level of a category, and without gaps.
    estimate : float32 array of shape (n_rows, n_outputs)
        That of the last learner before this one.
    """

    features: np.ndarray
    completed: np.ndarray
    estimate: np.ndarray

    def take(self, rows: np.ndarray) -> "Inputs":
        return Inputs(
            features=self.features[rows], completed=self.completed[rows], estimate=self.estimate[rows]
        )


class Task(NamedTuple):
    """What to learn for the rows of some `Inputs`.

    Attributes
    ----------
    outputs : float32 array of shape (n_rows, n_outputs)
    folds : integer array of shape (n_rows,)
        Rows of one fold never inform each other's estimates.
    weights : array of shape (n_rows,)
        They make the rows resemble the gaps, and have a mean of one.
    wants_typical : whether to aim nearer to the median than to the mean
    """

    outputs: np.ndarray
    folds: np.ndarray
    weights: np.ndarray
    wants_typical: bool
    seed: int

    def take(self, rows: np.ndarray) -> "Task":
        return self._replace(outputs=self.outputs[rows], folds=self.folds[rows], weights=self.weights[rows])


class Layout(NamedTuple):
    """What is known of the columns of `Inputs`.

    Attributes
    ----------
    is_category : boolean array of shape (n_features,)
    origins : integer array of shape (n_columns,): the feature that each completed column was made from
    relevance : array of shape (n_features,): each feature's share in the estimates so far
    """

    is_category: np.ndarray
    origins: np.ndarray
    relevance: np.ndarray


class Fitted(NamedTuple):
    """A learner's model, and each feature's share in it.

    `estimates`, of shape (n_rows, n_outputs), are each made without the row's fold. They are NaN in the rows
    that had none, which later learners then do without.
    """

    model: Any
    estimates: np.ndarray
    relevance: np.ndarray


def as_shares(amounts: np.ndarray) -> np.ndarray:
    """Amounts that are not negative, scaled to a total of one unless all are zero."""
    total = amounts.sum()
    return amounts / total if total > 0 else amounts
