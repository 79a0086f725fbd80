"""AMGC and SAGA. The estimators import without PyTorch, and ask for it when they run."""

from graphfill.neural.amgc import AMGC
from graphfill.neural.saga import SAGA

__all__ = ["AMGC", "SAGA"]
