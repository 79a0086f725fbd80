"""Ridge regression on sparse rows, such as a node's words or what a customer bought."""

from functools import cached_property, partial

import numpy as np
from scipy import linalg, sparse

from graphfill.compute.cpu.blockwise import Blockwise
from graphfill.compute.cpu.product import multiply
from graphfill.compute.edges import Adjacency

GRADIENT_STEPS = 12
DENSE_SPEED_UP = 1000
"""The dual form is faster while the cube of the rows is under this many times the entries and outputs."""
MOST_DUAL_ROWS = 2000
COMMON_COLUMN_SHARE = 1 / 25
"""A column that this share of the rows have is multiplied faster as a dense one."""


class SparseRidges:
    """Ridges on subsets of the same `rows`, a float32 CSR array of shape (n_rows, n_columns)."""

    def __init__(self, rows: sparse.csr_array) -> None:
        self.rows = rows

    def solve(self, outputs: np.ndarray, training: np.ndarray, penalties: np.ndarray) -> np.ndarray:
        """As `solve_ridges`, but few long rows are solved exactly, in the dual form."""
        n_rows = self.rows.shape[0]
        is_dual_faster = n_rows**3 < DENSE_SPEED_UP * self.rows.nnz * outputs.shape[1]
        if n_rows > MOST_DUAL_ROWS or not is_dual_faster:
            return solve_ridges(self.rows, outputs, training, penalties)
        duals = np.zeros((n_rows, len(penalties), outputs.shape[1]), np.float32)
        for model, penalty in enumerate(penalties):
            own = np.flatnonzero(training[:, model])
            system = self._gram[own][:, own]
            system[np.diag_indices(len(own))] += penalty
            factor = linalg.cho_factor(system, overwrite_a=True, check_finite=False)
            duals[own, model] = linalg.cho_solve(factor, outputs[own], check_finite=False)
        coefficients = self.rows.T @ duals.reshape(n_rows, -1)
        return coefficients.reshape(self.rows.shape[1], *duals.shape[1:])

    @cached_property
    def _gram(self) -> np.ndarray:
        """``rows @ rows.T``."""
        counts = np.bincount(self.rows.indices, minlength=self.rows.shape[1])
        is_common = counts > COMMON_COLUMN_SHARE * self.rows.shape[0]
        common = self.rows[:, is_common].toarray()
        rare = self.rows[:, ~is_common]
        return common @ common.T + (rare @ rare.T).toarray()


def solve_ridges(
    rows: sparse.csr_array, outputs: np.ndarray, training: np.ndarray, penalties: np.ndarray
) -> np.ndarray:
    """Coefficients of shape (n_columns, n_models, n_outputs), by conjugate gradients.

    All models share each pass over the entries.

    Parameters
    ----------
    rows : float32 CSR array of shape (n_rows, n_columns)
    outputs : centred, of shape (n_rows, n_outputs)
    training : boolean array of shape (n_rows, n_models): the rows that each model learns from
    penalties : of shape (n_models,)
    """
    n_outputs = outputs.shape[1]
    rows = rows.astype(np.float32, copy=False)
    transposed = rows.T.tocsr()
    masks = np.repeat(training, n_outputs, axis=1).astype(np.float32)
    penalty = np.repeat(penalties, n_outputs).astype(np.float32)
    diagonals = transposed.power(2) @ training.astype(np.float32)
    preconditioner = 1 / (np.repeat(diagonals, n_outputs, axis=1) + penalty)

    times_rows = partial(multiply, Blockwise(map), Adjacency(rows, weighted=True))
    times_transposed = partial(multiply, Blockwise(map), Adjacency(transposed, weighted=True))

    residual = times_transposed(np.tile(outputs.astype(np.float32), len(penalties)) * masks)
    solution = np.zeros_like(residual)
    direction = residual * preconditioner
    size = _column_products(residual, direction)
    # These arrays are large, so each step writes into them.
    scratch = np.empty_like(residual)
    for _ in range(GRADIENT_STEPS):
        estimates = times_rows(direction)
        estimates *= masks
        image = times_transposed(estimates)
        image += np.multiply(penalty, direction, out=scratch)
        length = size / (_column_products(direction, image) + 1e-20)
        solution += np.multiply(length, direction, out=scratch)
        residual -= np.multiply(length, image, out=scratch)
        preconditioned = np.multiply(residual, preconditioner, out=scratch)
        new_size = _column_products(residual, preconditioned)
        direction *= new_size / (size + 1e-20)
        direction += preconditioned
        size = new_size
    return solution.reshape(rows.shape[1], len(penalties), n_outputs)


def _column_products(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->j", left, right)
