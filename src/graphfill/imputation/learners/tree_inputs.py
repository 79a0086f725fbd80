"""What trees split on: the features, the completed numbers that had gaps, and the estimate so far."""

import numpy as np

from graphfill.imputation.learners.task import Inputs, Layout, as_shares

MOST_COMPLETED = 8


def completed_columns(inputs: Inputs, layout: Layout) -> np.ndarray:
    """The completed columns of the most relevant numbers that have gaps."""
    is_useful = np.isnan(inputs.features).any(axis=0) & ~layout.is_category
    columns = np.flatnonzero(is_useful[layout.origins])
    order = np.argsort(-layout.relevance[layout.origins[columns]], kind="stable")
    return columns[order[:MOST_COMPLETED]]


def tree_matrix(inputs: Inputs, completed: np.ndarray) -> np.ndarray:
    return np.hstack([inputs.features, inputs.completed[:, completed], inputs.estimate], dtype=np.float32)


def relevance_from_gains(gains: np.ndarray, completed: np.ndarray, layout: Layout) -> np.ndarray:
    """Each feature's share in the gains of the columns of `tree_matrix`."""
    n_features = len(layout.relevance)
    first_estimate = n_features + len(completed)
    amounts = gains[:n_features] + gains[first_estimate:].sum() * layout.relevance
    amounts += np.bincount(layout.origins[completed], gains[n_features:first_estimate], n_features)
    return as_shares(amounts)
