import numpy as np
import pytest

from graphfill.imputation.learners.task import Inputs, Layout, Task


@pytest.fixture(scope="session")
def task_of():
    """A task in twelve folds, from outputs of shape (n_rows,) or (n_rows, n_outputs)."""

    def make(outputs, *, weights=None, wants_typical=False):
        n_rows = len(outputs)
        return Task(
            outputs=np.asarray(outputs, np.float32).reshape(n_rows, -1),
            folds=np.arange(n_rows) % 12,
            weights=np.ones(n_rows) if weights is None else weights / weights.mean(),
            wants_typical=wants_typical,
            seed=0,
        )

    return make


@pytest.fixture(scope="session")
def inputs_of():
    """Complete numbers as a learner's inputs, with an estimate so far of zero."""

    def make(features):
        features = features.astype(np.float32)
        return Inputs(
            features=features, completed=features, estimate=np.zeros((len(features), 1), np.float32)
        )

    return make


@pytest.fixture(scope="session")
def layout_of():
    """The layout of this many numbers, all equally relevant."""

    def make(width):
        return Layout(
            is_category=np.zeros(width, bool), origins=np.arange(width), relevance=np.full(width, 1 / width)
        )

    return make
