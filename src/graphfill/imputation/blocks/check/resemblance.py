"""Make the held-out examples resemble the real gaps, in degree and in how far they are from known values."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from graphfill.compute import Workspace, blocks
from graphfill.imputation.blocks.check.holdout import HoldOut
from graphfill.imputation.blocks.nodes import HeldOut
from graphfill.imputation.blocks.paths import Step, follow, step_spaces
from graphfill.imputation.blocks.stages.walks import Walks

ADJACENT, FARTHER, UNREACHED = range(3)
MOST_MASKS = 32
CUT_FROM, MOST_CUT = 0.02, 0.3
"""If this many more gaps than examples are out of reach, up to this share of the examples is cut off."""
MOST_WEIGHT = 10


Labels = list[tuple[np.ndarray, np.ndarray]]
"""Ways to class nodes by small whole numbers: each has the examples' classes, and the gaps'."""


def resembling_gaps(
    space: Workspace,
    holdout: HoldOut,
    own_groups: list[int],
    n_levels: int,
    loops: Sequence[list[Step]],
    rng: np.random.Generator,
) -> tuple[HeldOut, list[Labels]]:
    """The examples, some cut off if many gaps are out of reach; and for each mask group, how to weigh them.

    Whether each of the `loops` finds a known value counts too.
    """
    examples, gaps = holdout.examples, holdout.gaps
    cut = isolated = np.zeros(len(examples.rows), bool)
    nodes, groups = HeldOut(space, holdout, cut, isolated), np.unique(own_groups)
    groups = groups[~gaps.known[:, groups].all(axis=0) & examples.known[:, groups].any(axis=0)][:MOST_MASKS]
    if not len(groups):
        return nodes, [[] for _ in own_groups]

    masks = space.map(
        lambda x, groups: blocks.floats(blocks.namespace(x).take(x, groups, axis=1)),
        space.known,
        groups=groups,
    )
    walks, near = Walks(space), space.product(masks)
    (far,) = walks.predict(masks, [n_levels - 1])
    real, wanted = _distances(space.take(near, gaps.rows), space.take(far, gaps.rows)), ~gaps.known[:, groups]
    (adjacent,) = nodes.received(lambda x: [space.product(x)], masks, "others")
    unreached, reached = (real == UNREACHED) & wanted, examples.degree
    if unreached.sum() > CUT_FROM * wanted.sum() and space.n_edges:
        (reached,) = nodes.received(lambda x: walks.predict(x, [n_levels - 1]), masks, "own column")
    own = _distances(adjacent, reached)
    share = np.mean(own[examples.known[:, groups]] == UNREACHED)
    if (excess := (unreached.sum() / wanted.sum() - share) / max(1 - share, 1e-9)) > CUT_FROM:
        cut = rng.random(len(cut)) < min(excess, MOST_CUT)
        isolated = cut & (rng.random(len(cut)) < np.mean(gaps.degree[unreached.any(axis=1)] == 0))
        nodes, own[cut] = HeldOut(space, holdout, cut, isolated), UNREACHED

    around = partial(follow, step_spaces(space), loops, lambda along, x: along.product(x))
    found = zip(nodes.received(around, masks, "own column") if loops else [], around(masks), strict=True)
    classes = [*((1 * (x > 0), 1 * (space.take(y, gaps.rows) > 0)) for x, y in found), (own, real)]
    own_degrees, degrees = (np.ceil(np.log2(1 + x[:, 0])).astype(int) for x in (nodes.degree, gaps.degree))
    labels = []
    for group in own_groups:
        missing, places = ~gaps.known[:, group], np.flatnonzero(groups == group)
        by_reach = [(x[:, place], y[missing, place]) for place in places for x, y in classes]
        labels.append([(own_degrees, degrees[missing]), *by_reach])
    return nodes, labels


def raked(labels: Labels, rows: np.ndarray) -> np.ndarray:
    """Weights of shape (len(rows), 1), under which these examples' classes are distributed like the gaps'."""
    weights = np.ones(len(rows))
    for own, real in [(own[rows], real) for own, real in labels] * 2:
        size = 1 + max(own.max(), real.max(initial=0))
        present = np.bincount(own, weights, size)
        # A few pretended gaps among the examples keep a handful of real ones from deciding everything.
        wanted = (np.bincount(real, minlength=size) + 20 * present / present.sum()) / (len(real) + 20)
        weights = np.minimum(weights * ((wanted * present.sum() + 2) / (present + 2))[own], MOST_WEIGHT)
    return weights[:, None]


def _distances(adjacent: np.ndarray, reached: np.ndarray) -> np.ndarray:
    return np.where(adjacent > 0, ADJACENT, np.where(reached > 0, FARTHER, UNREACHED))
