"""Predict a node's gaps from its other cells, by factor analysis.

A known cell's residual is how far it lies from the regression on the node's surroundings. Residuals are
modelled as jointly Gaussian, so those of the known cells give the expected residual of each gap.
"""

from typing import NamedTuple

import numpy as np

from graphfill.compute import Block, blocks
from graphfill.imputation.blocks.stages.svd import leading_axes

MOST_FACTORS = 64
ROWS_PER_FACTOR = 20
"""Among more columns than rows, further factors must stand above the noise, or each row would fit itself."""
FACTOR_SOLVER_STEPS = 12
EM_CELLS = 1_000_000
"""Cells to draw over all rounds of expectation-maximisation."""
FEWEST_EM_ROUNDS = 3
MOST_EM_ROUNDS = 10


class FactorModel(NamedTuple):
    """Residuals are ``factors @ loadings`` plus independent noise, whose inverse variance is `precision`."""

    loadings: np.ndarray
    precision: np.ndarray

    @classmethod
    def fit(cls, rows: np.ndarray) -> "FactorModel":
        """The principal components of complete rows, with more noise the fewer rows each factor has."""
        variance = np.mean(rows**2, axis=0, dtype=float)
        loadings = _principal_loadings(rows, variance.mean())
        shrinkage = min(0.5, 1e-3 + len(loadings) / len(rows))
        loadings *= np.sqrt(1 - shrinkage)
        # A rare word or level varies little and is seen in few rows, so it gets the most added noise.
        added = shrinkage * (variance.max() - variance + variance.mean() / 4) + 1e-8
        noise = np.maximum(variance - np.sum(loadings**2, axis=0), 0) + added
        # Rotated thus, a complete row's equations are diagonal, which is what `infer` preconditions by.
        rotation = np.linalg.eigh((loadings / noise) @ loadings.T).eigenvectors
        return cls((rotation.T @ loadings).astype(np.float32), precision=(1 / noise).astype(np.float32))

    def infer(self, residuals: Block, mask: Block) -> Block:
        """Each row's expected factors given its known cells, of shape (n_rows, rank).

        With the loadings L, and the known cells' precisions W, they solve (I + L W L') z = L W residuals.
        Preconditioned conjugate gradients do so for all rows at once. `mask` broadcasts to `residuals`.
        """
        xp = blocks.namespace(residuals)
        weights = blocks.floats(mask) * self.precision
        transposed = xp.matrix_transpose(self.loadings)
        diagonal = 1 + blocks.times(self.precision[None, :], transposed**2)
        remainder = blocks.times(residuals * weights, transposed)
        factors = xp.zeros_like(remainder)
        direction = remainder / diagonal
        size = _row_dots(remainder, direction)
        for _ in range(min(FACTOR_SOLVER_STEPS, residuals.shape[1] + 1)):
            image = direction + blocks.times(blocks.times(direction, self.loadings) * weights, transposed)
            length = size / (_row_dots(direction, image) + 1e-20)
            factors = factors + length * direction
            remainder = remainder - length * image
            previous = size
            size = _row_dots(remainder, remainder / diagonal)
            direction = remainder / diagonal + size / (previous + 1e-20) * direction
        return factors

    def draw(self, n_rows: int, rng: np.random.Generator) -> np.ndarray:
        """Random rows of residuals."""
        shape = (n_rows, len(self.precision))
        # Through the symmetric root, a draw does not depend on the factors' signs, which rounding can flip.
        _, sizes, directions = np.linalg.svd(self.loadings, full_matrices=False)
        shared = rng.standard_normal(shape, np.float32) @ directions.T * sizes @ directions
        return shared + rng.standard_normal(shape, np.float32) / np.sqrt(self.precision)


def completed_rows(residuals: np.ndarray, mask: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """`residuals` with the gaps of `mask` drawn by stochastic expectation-maximisation."""
    completed = np.where(mask, residuals, 0)
    # A column that no row has stays zero.
    mask = mask | ~mask.any(axis=0)
    if mask.all():
        return completed
    for _ in range(np.clip(EM_CELLS // residuals.size, FEWEST_EM_ROUNDS, MOST_EM_ROUNDS)):
        model = FactorModel.fit(completed)
        # Matheron's rule turns a free draw into one given the known cells.
        drawn = model.draw(len(mask), rng)
        drawn += model.infer(completed - drawn, mask) @ model.loadings
        completed = np.where(mask, completed, drawn)
    return completed


def _principal_loadings(rows: np.ndarray, mean_variance: float) -> np.ndarray:
    """Those of probabilistic PCA (Tipping and Bishop, 1999), of shape (rank, n_columns)."""
    n_rows, n_columns = rows.shape
    most = min(n_rows, n_columns, MOST_FACTORS)
    if n_columns <= 4 * MOST_FACTORS:
        eigenvalues, eigenvectors = np.linalg.eigh((rows.T @ rows).astype(float))
        variances = np.maximum(eigenvalues[::-1][:most], 0) / n_rows
        axes = eigenvectors.T[::-1][:most]
    else:
        sizes, axes = leading_axes(rows, most)
        variances = sizes.astype(float) ** 2 / n_rows
    rank = most
    if n_rows < n_columns:
        # Pure noise reaches this variance, by the Marchenko-Pastur law.
        noise_edge = mean_variance * (1 + np.sqrt(n_columns / n_rows)) ** 2
        rank = max(1, n_rows // ROWS_PER_FACTOR, np.count_nonzero(variances > noise_edge))
    variances = variances[:rank]
    left = max(n_columns * mean_variance - variances.sum(), 0)
    noise = left / max(n_columns - len(variances), 1)
    return axes[:rank] * np.sqrt(np.maximum(variances - noise, 0))[:, None]


def _row_dots(left: Block, right: Block) -> Block:
    return blocks.namespace(left).sum(left * right, axis=1, keepdims=True)
