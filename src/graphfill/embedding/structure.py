"""Coordinates from the edges alone: the leading singular vectors of the degree-damped adjacency."""

from typing import NamedTuple

import numpy as np

from graphfill.clustering.attributes import whitening
from graphfill.compute import Block, Tall, Workspace, blocks

SUBSPACE_ROUNDS = 4
HUB_DAMPING = 0.25
"""The power of the degrees that divides each side of the adjacency. At 0 hubs take every vector, and at
1/2 small components do."""


class Spectrum(NamedTuple):
    """Eigenvectors of shape (n_nodes, rank), and their eigenvalues, the largest in magnitude first."""

    vectors: np.ndarray
    values: np.ndarray
    mean_degree: float


def fit_spectrum(space: Workspace, rank: int, seed: int) -> Spectrum:
    """Subspace iteration. Negative eigenvalues count too, so the sides of a two-mode graph show."""
    mean_degree = float(space.take_all(space.degree).mean(dtype=np.float64))
    vectors = space.map(_random_start, space.index, width=rank, seed=seed)
    for _ in range(SUBSPACE_ROUNDS):
        vectors = damped_product(space, damped_product(space, vectors, mean_degree), mean_degree)
        basis = whitening(space.total(_gram, vectors, vectors))
        vectors = space.map(blocks.times, vectors, matrix=basis.astype(np.float32))
    reduced = space.total(blocks.cross, vectors, damped_product(space, vectors, mean_degree))
    values, rotation = np.linalg.eigh((reduced + reduced.T) / 2)
    order = np.argsort(-np.abs(values), kind="stable")
    vectors = space.map(blocks.times, vectors, matrix=rotation[:, order].astype(np.float32))
    return Spectrum(space.result(vectors), values=values[order], mean_degree=mean_degree)


def damped_product(space: Workspace, x: Tall, mean_degree: float) -> Tall:
    """``S A S x`` for `x` with a row per node, where S is ``(degree + mean_degree) ** -HUB_DAMPING``."""
    scale = space.map(_damping, space.degree, mean_degree=mean_degree)
    return space.product(space.map(lambda x, scale: x * scale, x, scale), scale, rough=True)


def explained_share(space: Workspace, vectors: Tall, image: Tall, values: np.ndarray) -> float:
    """About 1 if `vectors` are still eigenvectors with these `values`, and 0 in an unrelated graph."""
    signs = np.sign(values)
    found = np.diagonal(space.total(_gram, vectors, image)) @ signs
    return float(found / max(np.diagonal(space.total(_gram, vectors, vectors)) @ np.abs(values), 1e-30))


def _random_start(index: Block, *, width: int, seed: int) -> Block:
    return blocks.uniform(index, width, seed) - 0.5


def _damping(degree: Block, *, mean_degree: float) -> Block:
    return (degree + mean_degree) ** -HUB_DAMPING


def _gram(left: Block, right: Block) -> Block:
    xp = blocks.namespace(left)
    return blocks.cross(xp.astype(left, xp.float64), xp.astype(right, xp.float64))
