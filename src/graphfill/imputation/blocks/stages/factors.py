"""Predict a node's gaps from its other cells, by factor analysis.

A known cell's residual is how far it lies from the regression on the node's surroundings. Residuals are
modelled as jointly Gaussian, so those of the known cells give the expected residual of each gap.
"""

from typing import NamedTuple

import numpy as np
from sklearn.utils.extmath import randomized_svd

from graphfill.compute import Block, blocks
from graphfill.utils.records import saved_as

MOST_FACTORS = 64
SOLVER_STEPS = 12
FIT_WORK = 1_000_000
"""Cells to draw over all rounds of the fit."""


@saved_as("loadings", "precision")
class Factors(NamedTuple):
    """Residuals are ``factors @ loadings`` plus independent noise, whose inverse variance is `precision`."""

    loadings: np.ndarray
    precision: np.ndarray


def infer(residuals: Block, mask: Block, model: Factors) -> Block:
    """Each row's expected factors given its known cells, by conjugate gradients on all rows at once.

    `residuals` has the shape (n_rows, n_columns), `mask` broadcasts to it, and the result is (n_rows, rank).
    """
    xp = blocks.namespace(residuals)
    weights, transposed = blocks.floats(mask) * model.precision, xp.matrix_transpose(model.loadings)
    diagonal = 1 + blocks.times(model.precision[None, :], transposed**2)
    residual = blocks.times(residuals * weights, transposed)
    factors, direction = xp.zeros_like(residual), residual / diagonal
    size = _dot(residual, direction)
    for _ in range(min(SOLVER_STEPS, residuals.shape[1] + 1)):
        image = direction + blocks.times(blocks.times(direction, model.loadings) * weights, transposed)
        length = size / (_dot(direction, image) + 1e-20)
        factors, residual = factors + length * direction, residual - length * image
        previous, size = size, _dot(residual, residual / diagonal)
        direction = residual / diagonal + size / (previous + 1e-20) * direction
    return factors


def fit_factors(
    residuals: np.ndarray, mask: np.ndarray, parts: np.ndarray, rng: np.random.Generator
) -> tuple[Factors, dict[int, Factors]]:
    """The model of all rows, and for each of the `parts` (n_rows,) that of the other rows.

    Stochastic expectation-maximisation: draw the gaps from the fitted Gaussian, and fit again.
    `residuals` and `mask` have the shape (n_rows, n_columns).
    """
    model = _components(completed := np.where(mask, residuals, 0))
    # A column that no row has stays zero.
    mask = mask | ~mask.any(axis=0)
    for _ in range(0 if mask.all() else int(np.clip(FIT_WORK // residuals.size, 3, 20))):
        # Through the symmetric root, a draw does not depend on the factors' signs, which rounding can flip.
        _, sizes, directions = np.linalg.svd(model.loadings, full_matrices=False)
        drawn = rng.standard_normal(mask.shape, np.float32) @ directions.T * sizes @ directions
        drawn += rng.standard_normal(mask.shape, np.float32) / np.sqrt(model.precision)
        drawn += infer(completed - drawn, mask, model) @ model.loadings
        model = _components(completed := np.where(mask, completed, drawn))
    numbers = np.unique(parts).tolist()
    return model, {x: _components(completed[parts != x]) if len(numbers) > 1 else model for x in numbers}


def _components(rows: np.ndarray) -> Factors:
    """The main components of complete rows, with more noise the fewer rows there are for each factor."""
    n_rows, n_columns = rows.shape
    rank = min(n_rows, n_columns, MOST_FACTORS)
    if n_columns <= 4 * MOST_FACTORS:
        sizes, directions = np.linalg.eigh((rows.T @ rows).astype(float))
        loadings = (directions * np.sqrt(np.maximum(sizes, 0) / n_rows)).T[-rank:]
    else:
        _, sizes, directions = randomized_svd(rows, rank, n_iter=2, random_state=0)
        loadings = directions * sizes[:, None].astype(float) / np.sqrt(n_rows)
    variance = np.mean(rows**2, axis=0, dtype=float)
    doubt = min(0.5, 1e-3 + rank / n_rows)
    loadings *= np.sqrt(1 - doubt)
    # A rare word or level varies little and is seen in few rows, so it gets the most added noise.
    added = doubt * (variance.max() - variance + variance.mean() / 4) + 1e-8
    noise = np.maximum(variance - (loadings**2).sum(axis=0), 0) + added
    # Rotated thus, a complete row's equations are diagonal, which is what `infer` preconditions by.
    rotation = np.linalg.eigh((loadings / noise) @ loadings.T)[1]
    return Factors((rotation.T @ loadings).astype(np.float32), (1 / noise).astype(np.float32))


def _dot(left: Block, right: Block) -> Block:
    return blocks.namespace(left).sum(left * right, axis=1, keepdims=True)
