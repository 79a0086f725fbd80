"""Ridge regression on sparse rows, such as words or particular neighbours, by conjugate gradients."""

import numpy as np
from scipy import sparse

GRADIENT_STEPS = 12


def solve_ridges(
    rows: sparse.csr_array, outputs: np.ndarray, training: np.ndarray, penalties: np.ndarray
) -> np.ndarray:
    """Coefficients of shape (n_columns, n_models, n_outputs). All models share each pass over the entries.

    Parameters
    ----------
    rows : float32 CSR array of shape (n_rows, n_columns)
    outputs : centred, of shape (n_rows, n_outputs)
    training : boolean array of shape (n_rows, n_models): the rows that each model learns from
    penalties : of shape (n_models,)
    """
    n_outputs = outputs.shape[1]
    transposed = rows.T.tocsr()
    masks = np.repeat(training, n_outputs, axis=1).astype(np.float32)
    penalty = np.repeat(penalties, n_outputs).astype(np.float32)
    diagonals = transposed.power(2) @ training.astype(np.float32)
    preconditioner = 1 / (np.repeat(diagonals, n_outputs, axis=1) + penalty)

    residual = transposed @ (np.tile(outputs.astype(np.float32), len(penalties)) * masks)
    solution = np.zeros_like(residual)
    direction = residual * preconditioner
    size = _column_products(residual, direction)
    for _ in range(GRADIENT_STEPS):
        image = transposed @ (rows @ direction * masks) + penalty * direction
        length = size / (_column_products(direction, image) + 1e-20)
        solution += length * direction
        residual -= length * image
        preconditioned = residual * preconditioner
        new_size = _column_products(residual, preconditioned)
        direction = preconditioned + new_size / (size + 1e-20) * direction
        size = new_size
    return solution.reshape(rows.shape[1], len(penalties), n_outputs)


def _column_products(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->j", left, right)
