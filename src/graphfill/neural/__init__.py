"""AMGC and SAGA. The estimators import without PyTorch, and ask for it when they run."""

import os

from graphfill.neural.amgc.estimator import AMGC
from graphfill.neural.saga.estimator import SAGA

# An epoch makes and frees large tensors, and with small pages the system takes a third of its time.
# PyTorch reads this at its first allocation.
os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")

__all__ = ["AMGC", "SAGA"]
