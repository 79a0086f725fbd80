"""The compiled loop that summarises each row's neighbours in one pass."""

import numpy as np

from graphfill.compute.jit import compiled


@compiled
def summarise(indptr: np.ndarray, indices: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The mean, least, greatest and sum of each column's known `values` among each row's `indices`.

    The result has the shape (n_rows, 4, n_columns), with NaN where no value is known.
    """
    n_rows = len(indptr) - 1
    width = values.shape[1]
    summaries = np.full((n_rows, 4, width), np.nan, np.float32)
    for row in range(n_rows):
        for column in range(width):
            count = 0
            total = 0.0
            least = np.inf
            greatest = -np.inf
            for entry in range(indptr[row], indptr[row + 1]):
                value = values[indices[entry], column]
                if value == value:
                    count += 1
                    total += value
                    least = min(least, value)
                    greatest = max(greatest, value)
            if count:
                summaries[row, 0, column] = total / count
                summaries[row, 1, column] = least
                summaries[row, 2, column] = greatest
                summaries[row, 3, column] = total
    return summaries
