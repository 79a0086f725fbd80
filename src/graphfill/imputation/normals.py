"""The correlated normals behind a Gaussian copula over the gaps of a row."""

import numpy as np

COPULA_BATCH_CELLS = 2**21


def conditional_normals(precision: np.ndarray, gaps: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Standard normals shaped like the mask `gaps`, correlated as a row's gaps are given its other cells.

    `precision` is the inverse of the columns' covariance.
    """
    normals = rng.standard_normal(gaps.shape)
    width = len(precision)
    several = np.flatnonzero(gaps.sum(axis=1) > 1)
    for rows in np.array_split(several, 1 + len(several) * width**2 // COPULA_BATCH_CELLS):
        patterns, pattern_of_row = np.unique(gaps[rows], axis=0, return_inverse=True)
        both_gaps = patterns[:, :, None] & patterns[:, None, :]
        roots = np.linalg.cholesky(np.linalg.inv(np.where(both_gaps, precision, np.eye(width))))
        roots /= np.linalg.norm(roots, axis=2, keepdims=True)
        normals[rows] = np.einsum("nij,nj->ni", roots[pattern_of_row.ravel()], normals[rows])
    return normals
