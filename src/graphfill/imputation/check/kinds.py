"""Kinds of gap. Each is checked on held-out cases of its own kind.

A kind is a `Region`, and how much of the evidence that the model relies on a row lacks.
"""

import numpy as np

from graphfill.imputation.check.pattern import Region

LACKING_SHARES = (0.5, 0.9)
"""The shares of the model's evidence from which a row lacks much of it, and nearly all."""
N_LACKS = len(LACKING_SHARES) + 1
N_KINDS = len(Region) * N_LACKS


def lacks_of(is_unknown: np.ndarray, relevance: np.ndarray) -> np.ndarray:
    """From 0 to 2 for each row of a mask of shape (n_rows, n_features)."""
    return np.searchsorted(LACKING_SHARES, is_unknown @ relevance, "right")


def kinds_of(regions: np.ndarray, lacks: np.ndarray) -> np.ndarray:
    return regions * N_LACKS + lacks
