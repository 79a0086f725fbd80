"""AMGC and SAGA. The estimators import without PyTorch, and ask for it when they run."""

from graphfill.neural.amgc.estimator import AMGC
from graphfill.neural.saga.estimator import SAGA

__all__ = ["AMGC", "SAGA"]
