"""What the edges alone say: coordinates for the nodes, and how many large groups can be detected."""

from typing import NamedTuple

import numpy as np

from graphfill.clustering.attributes import whitening
from graphfill.clustering.inputs import SAMPLED_EDGES
from graphfill.compute import Block, Tall, Workspace, blocks

FILTER_ROUNDS = 3
FILTER_DEGREE = 6
OUTLIER_MARGIN = 1.02
"""A random graph of finite size has eigenvalues up to about this far beyond the theoretical edge."""
CLEAR_GAP = 1.1
HUB_FROM = 128.0
FAINT = 1e-2
"""Rows this much shorter than the usual one lie in pieces of the graph that no vector describes."""


class EdgeSpectrum(NamedTuple):
    """Unit rows of the leading eigenvectors, how many stand out from chance, and whether a gap follows."""

    directions: Tall
    n_groups: int
    has_gap: bool


def leading_spectrum(space: Workspace, width: int, seed: int) -> EdgeSpectrum:
    """The leading eigenvectors of ``(D + r**2 - 1)^-1 A``, by filtered subspace iteration.

    r**2 is the mean number of further edges at the end of an edge. An eigenvalue above 1 / r is a negative
    one of the Bethe Hessian, and these count the communities (Saade, Krzakala and Zdeborova, 2014).
    """
    weights = space.sample_edges(SAMPLED_EDGES, 0)[2].astype(np.float64)
    edge_worth = float(weights @ weights / weights.sum())
    cutoff = max((2 * space.n_edges * edge_worth) ** 0.5, HUB_FROM)
    volume, squares = space.total(_degree_moments, space.degree, cutoff=cutoff)[0]
    branching = max(squares / volume / edge_worth - 1, 1.1)
    mass = space.map(_plus, space.degree, extra=float(edge_worth * (branching - 1)))

    vectors = space.map(_random_start, space.index, space.degree, width=width, seed=seed)
    lowest = 0.0
    for _ in range(FILTER_ROUNDS):
        vectors = _filtered(space, vectors, mass, lowest)
        basis = whitening(space.total(_weighted_gram, vectors, mass))
        reduced = basis.T @ space.total(blocks.cross, vectors, space.product(vectors)) @ basis
        values, rotation = np.linalg.eigh((reduced + reduced.T) / 2)
        vectors = space.map(blocks.times, vectors, matrix=(basis @ rotation[:, ::-1]).astype(np.float32))
        lowest = max(float(values[0]), 0.0)

    values = values[::-1]
    n_groups = int(np.sum(values * np.sqrt(branching) > OUTLIER_MARGIN))
    has_gap = 0 < n_groups < len(values) and values[n_groups - 1] > CLEAR_GAP * values[n_groups]
    emphasis = (np.maximum(values, 0) ** 2).astype(np.float32)
    leading = n_groups if n_groups > 1 else len(values)
    shortest = FAINT * float(np.sqrt(emphasis[:leading] @ emphasis[:leading] / volume))
    directions = space.map(_directions, vectors, emphasis=emphasis, leading=leading, shortest=shortest)
    return EdgeSpectrum(directions, n_groups=n_groups, has_gap=bool(has_gap))


def _filtered(space: Workspace, vectors: Tall, mass: Tall, highest: float) -> Tall:
    """Apply the Chebyshev polynomial that damps the eigenvalues from -1 to `highest`."""
    centre = (highest - 1) / 2
    radius = (highest + 1) / 2
    older = vectors
    scale = space.map(_over, mass, numerator=1 / radius)
    vectors = space.product(older, scale, [(-centre / radius, older)], rough=True)
    scale = space.map(_over, mass, numerator=2 / radius)
    for _ in range(FILTER_DEGREE - 1):
        terms = [(-2 * centre / radius, vectors), (-1.0, older)]
        older = vectors
        vectors = space.product(vectors, scale, terms, rough=True)
    return vectors


def _plus(block: Block, *, extra: float) -> Block:
    return block + extra


def _over(block: Block, *, numerator: float) -> Block:
    return numerator / block


def _degree_moments(degree: Block, *, cutoff: float) -> Block:
    """A hub counts only up to the structural cutoff, beyond which it would need several edges to a node."""
    xp = blocks.namespace(degree)
    clipped = xp.clip(degree, None, cutoff)
    return blocks.cross(clipped, blocks.side_by_side(xp.ones_like(degree), clipped))


def _random_start(index: Block, degree: Block, *, width: int, seed: int) -> Block:
    return (blocks.uniform(index, width, seed) - 0.5) * blocks.floats(degree > 0)


def _weighted_gram(vectors: Block, mass: Block) -> Block:
    xp = blocks.namespace(vectors)
    precise = xp.astype(vectors * mass**0.5, xp.float64)
    return blocks.cross(precise, precise)


def _directions(vectors: Block, *, emphasis: Block, leading: int, shortest: float) -> Block:
    rows = vectors * emphasis
    return blocks.unit_rows(rows) * blocks.floats(blocks.row_sums(rows[:, :leading] ** 2) > shortest**2)
