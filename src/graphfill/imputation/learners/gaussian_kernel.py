"""The compiled loop that conditions a Gaussian on each row's known entries."""

import numpy as np

from graphfill.compute.jit import compiled


@compiled
def _invert(matrix: np.ndarray, size: int) -> None:
    """Invert the leading block of a positive definite matrix in place, by Gauss-Jordan elimination."""
    for pivot in range(size):
        scale = 1 / matrix[pivot, pivot]
        matrix[pivot, pivot] = 1
        for column in range(size):
            matrix[pivot, column] *= scale
        for row in range(size):
            if row != pivot:
                factor = matrix[row, pivot]
                matrix[row, pivot] = 0
                for column in range(size):
                    matrix[row, column] -= factor * matrix[pivot, column]


@compiled
def _differ(first: np.ndarray, second: np.ndarray) -> bool:
    differ = False
    for place in range(len(first)):
        differ |= first[place] != second[place]
    return differ


@compiled
def _invert_unknown(precision: np.ndarray, unknown: np.ndarray, places: np.ndarray, block: np.ndarray) -> int:
    """Write the unknown entries' `places` and their covariance `block`, and give their number."""
    size = 0
    for column in range(len(unknown)):
        if unknown[column]:
            places[size] = column
            size += 1
    for first in range(size):
        for second in range(size):
            block[first, second] = precision[places[first], places[second]]
    _invert(block, size)
    return size


@compiled
def condition(rows: np.ndarray, unknown: np.ndarray, precision: np.ndarray, pulls: np.ndarray) -> np.ndarray:
    """Write the conditional means into the unknown entries, and give the sum of the conditional covariances.

    Parameters
    ----------
    rows : float32 array of shape (n_rows, width), centred, with zeros where `unknown`
    precision : float64 array of shape (width, width)
    pulls : ``rows @ precision``
    """
    width = len(precision)
    covariances = np.zeros((width, width))
    block = np.empty((width, width))
    places = np.empty(width, np.int64)
    size = 0
    for row in range(len(rows)):
        # Rows often lack the same entries, and then share an inverse.
        if row == 0 or _differ(unknown[row], unknown[row - 1]):
            size = _invert_unknown(precision, unknown[row], places, block)
        for first in range(size):
            mean = 0.0
            for second in range(size):
                mean -= block[first, second] * pulls[row, places[second]]
                covariances[places[first], places[second]] += block[first, second]
            rows[row, places[first]] = mean
    return covariances
