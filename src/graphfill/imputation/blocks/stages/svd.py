"""The truncated singular value decomposition that the stages share."""

from typing import Any

import numpy as np
from sklearn.utils.extmath import randomized_svd


def leading_axes(rows: Any, rank: int) -> tuple[np.ndarray, np.ndarray]:
    """The largest singular values of dense or sparse `rows`, and their axes, of shape (rank, n_columns)."""
    # With fewer iterations scikit-learn skips the normalisation, and single precision loses the small axes.
    _, sizes, axes = randomized_svd(rows, rank, n_iter=3, random_state=0)
    return sizes, axes
