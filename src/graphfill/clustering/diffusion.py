"""Spread a signal that some nodes carry over the whole graph, and reduce it to an embedding."""

import math

import numpy as np

from graphfill.compute import Block, Tall, Workspace, blocks

TOLERANCE = 0.02


def carriers(block: Block) -> Block:
    """A float column that is one where a row is not all zero."""
    xp = blocks.namespace(block)
    return blocks.floats(xp.einsum("ij,ij->i", block, block) > 0)[:, None]


def centred_source(space: Workspace, signal: Tall) -> Tall:
    """Centre the rows that carry `signal`, so that it has no part along the diffusion's fixed point.

    That part is the same for all nodes, and a deep diffusion would amplify it over everything else.
    """
    totals = space.total(_weighted_totals, signal, space.degree)[0]
    mean = (totals[1:] / max(totals[0], 1e-30)).astype(np.float32)
    return space.map(_centred, signal, space.degree, mean=mean)


def diffuse(space: Workspace, source: Tall, depth: float) -> Tall:
    """``(I - depth P)^-1 source`` up to a factor, where P averages over a node and its neighbours.

    The inverse is the Chebyshev series ``1/2 + sum(ratio**j T_j(P))``, summed by Clenshaw's recurrence.
    """
    ratio = (1 - math.sqrt(1 - depth**2)) / depth
    steps = math.ceil(math.log(TOLERANCE) / math.log(ratio))
    # Term j is kept divided by ratio**j, so that every step adds the source itself.
    once, twice = (space.map(_averaging, space.degree, factor=n * ratio) for n in (1, 2))
    current, older = source, None
    for step in range(steps, 0, -1):
        scale, share = (twice, 1.0) if step > 1 else (once, 0.5)
        terms = [(scale, current), (share, source)] + ([] if older is None else [(-(ratio**2), older)])
        current, older = space.product(current, scale, terms, rough=True), current
    return current


def principal_view(rows: np.ndarray, width: int) -> tuple[np.ndarray, np.ndarray]:
    """The mean and the `width` main axes of the directions of those `rows` that are not zero."""
    directions = blocks.unit_rows(rows[rows.any(axis=1)]).astype(np.float64)
    mean = directions.sum(axis=0) / max(len(directions), 1)
    directions -= mean
    axes = np.linalg.eigh(directions.T @ directions)[1][:, ::-1][:, :width]
    return mean.astype(np.float32), np.ascontiguousarray(axes, dtype=np.float32)


def embedded(block: Block, *, mean: Block, axes: Block) -> Block:
    """Each row's direction along `axes`, at unit length. A row that no signal reached stays zero."""
    return blocks.unit_rows((blocks.unit_rows(block) - mean) @ axes) * carriers(block)


def _weighted_totals(signal: Block, degree: Block) -> Block:
    return blocks.cross((degree + 1) ** 0.5, blocks.side_by_side(carriers(signal), signal))


def _centred(signal: Block, degree: Block, *, mean: Block) -> Block:
    return (signal - mean) * (carriers(signal) / (degree + 1) ** 0.5)


def _averaging(degree: Block, *, factor: float) -> Block:
    return factor / (degree + 1)
