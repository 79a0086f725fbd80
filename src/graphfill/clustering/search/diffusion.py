"""Spread a signal that some nodes carry over the whole graph, by personalised PageRank."""

import math

import numpy as np

from graphfill.clustering.inputs import carriers
from graphfill.compute import Block, Tall, Workspace, blocks

TOLERANCE = 0.02


def centred_source(space: Workspace, signal: Tall) -> Tall:
    """Centre the rows that carry `signal`, so that it has no part along the diffusion's fixed point.

    That part is the same for all nodes, and a deep diffusion would amplify it over everything else.
    """
    totals = space.total(_weighted_totals, signal, space.degree)[0]
    mean = (totals[1:] / max(totals[0], 1e-30)).astype(np.float32)
    return space.map(_centred, signal, space.degree, mean=mean)


def diffuse(space: Workspace, source: Tall, depth: float, tolerance: float = TOLERANCE) -> Tall:
    """``(I - depth P)^-1 source`` up to a factor, where P averages over a node and its neighbours.

    `depth` is the chance that a walk goes on. The inverse is the Chebyshev series
    ``1/2 + sum(ratio**j T_j(P))``, summed by Clenshaw's recurrence until its terms are below `tolerance`.
    """
    ratio = (1 - math.sqrt(1 - depth**2)) / depth
    n_steps = math.ceil(math.log(tolerance) / math.log(ratio))
    # Term j is kept divided by ratio**j, so that every step adds the source itself.
    scale = space.map(_averaging, space.degree, factor=2 * ratio)
    source_share = 1.0
    current = source
    older = None
    for step in range(n_steps):
        if step == n_steps - 1:
            scale = space.map(_averaging, space.degree, factor=ratio)
            source_share = 0.5
        terms = [(scale, current), (source_share, source)]
        if older is not None:
            terms.append((-(ratio**2), older))
        older = current
        current = space.product(current, scale, terms, rough=True)
    return current


def _weighted_totals(signal: Block, degree: Block) -> Block:
    return blocks.cross((degree + 1) ** 0.5, blocks.side_by_side(carriers(signal), signal))


def _centred(signal: Block, degree: Block, *, mean: Block) -> Block:
    return (signal - mean) * (carriers(signal) / (degree + 1) ** 0.5)


def _averaging(degree: Block, *, factor: float) -> Block:
    return factor / (degree + 1)
