"""What the edges alone say: coordinates for the nodes, and how many communities can be detected."""

from typing import NamedTuple

import numpy as np

from graphfill.clustering.attributes import whitening
from graphfill.compute import Block, Tall, Workspace, blocks

ROUNDS = 3
STEPS = 6
# A random graph of finite size has eigenvalues up to about this far beyond the theoretical edge.
MARGIN = 1.02
GAP = 1.1
HUB_FROM = 128.0
# Rows this much shorter than the usual one lie in pieces of the graph that no vector describes.
FAINT = 1e-2


class Outliers(NamedTuple):
    """How many eigenvalues stand out from chance, and whether a clear gap parts them from the rest."""

    number: int
    clear: bool


def leading_spectrum(space: Workspace, weights: np.ndarray, width: int, seed: int) -> tuple[Tall, Outliers]:
    """Unit rows of the leading eigenvectors of ``(D + r**2 - 1)^-1 A``, by filtered subspace iteration.

    r**2 is the mean number of further edges at the end of an edge. An eigenvalue above 1 / r is a
    negative one of the Bethe Hessian, and these count the communities (Saade, Krzakala and Zdeborova,
    2014). `weights`, a sample of the edge weights, tells how many plain edges a unit of weight is worth.
    """
    unit = float(np.mean(weights.astype(np.float64) ** 2) / np.mean(weights, dtype=np.float64))
    moments = space.total(
        _degree_moments, space.degree, most=max((2 * space.n_edges * unit) ** 0.5, HUB_FROM)
    )
    branching = max(moments[0, 1] / moments[0, 0] / unit - 1, 1.1)
    mass = space.map(lambda degree, extra: degree + extra, space.degree, extra=float(unit * (branching - 1)))
    vectors = space.map(_random_start, space.index, space.degree, width=width, seed=seed)
    cut = 0.0
    for _ in range(ROUNDS):
        # The filter damps the eigenvalues between -1 and `cut`.
        centre, radius = (cut - 1) / 2, (cut + 1) / 2
        once, twice = (space.map(lambda m, factor: factor / m, mass, factor=n / radius) for n in (1, 2))
        vectors, older = space.product(vectors, once, [(-centre / radius, vectors)], rough=True), vectors
        for _ in range(STEPS - 1):
            terms = [(-2 * centre / radius, vectors), (-1.0, older)]
            vectors, older = space.product(vectors, twice, terms, rough=True), vectors
        del older, terms
        basis = whitening(space.total(_weighted_gram, vectors, mass))
        reduced = basis.T @ space.total(blocks.cross, vectors, space.product(vectors)) @ basis
        values, rotation = (part[..., ::-1] for part in np.linalg.eigh((reduced + reduced.T) / 2))
        vectors = space.map(blocks.times, vectors, matrix=(basis @ rotation).astype(np.float32))
        cut = max(float(values[-1]), 0.0)
    number = int(np.sum(values * np.sqrt(branching) > MARGIN))
    emphasis = (np.maximum(values, 0) ** 2).astype(np.float32)
    leading = number if number > 1 else len(values)
    shortest = FAINT * float(np.sqrt(emphasis[:leading] @ emphasis[:leading] / moments[0, 0]))
    signal = space.map(_directions, vectors, emphasis=emphasis, leading=leading, shortest=shortest)
    return signal, Outliers(
        number, bool(0 < number < len(values) and values[number - 1] > GAP * values[number])
    )


def _degree_moments(degree: Block, *, most: float) -> Block:
    """A hub counts only up to the structural cutoff, beyond which it would need several edges to a node."""
    clipped = blocks.namespace(degree).clip(degree, None, most)
    return blocks.cross(clipped, blocks.side_by_side(degree**0, clipped))


def _random_start(index: Block, degree: Block, *, width: int, seed: int) -> Block:
    return (blocks.uniform(index, width, seed) - 0.5) * blocks.floats(degree > 0)


def _weighted_gram(vectors: Block, mass: Block) -> Block:
    xp = blocks.namespace(vectors)
    precise = xp.astype(vectors * mass**0.5, xp.float64)
    return blocks.cross(precise, precise)


def _directions(vectors: Block, *, emphasis: Block, leading: int, shortest: float) -> Block:
    rows = vectors * emphasis
    return blocks.unit_rows(rows) * blocks.floats(blocks.row_sums(rows[:, :leading] ** 2) > shortest**2)
