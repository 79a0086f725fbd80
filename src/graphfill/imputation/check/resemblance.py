"""Make the held-out examples resemble the real gaps, in degree and in how far they are from known values."""

from collections.abc import Sequence

import numpy as np

from graphfill.compute import Workspace, blocks
from graphfill.imputation.check.holdout import HoldOut
from graphfill.imputation.layout import Layout
from graphfill.imputation.nodes import HeldOut
from graphfill.imputation.stages.walks import Walks

ADJACENT, FARTHER, UNREACHED = range(3)
MOST_MASKS = 32
CUT_FROM, MOST_CUT = 0.02, 0.3
"""If this many more gaps than examples are out of reach, up to this share of the examples is cut off."""
MOST_WEIGHT = 10


def resembling_gaps(
    space: Workspace, holdout: HoldOut, layout: Layout, n_levels: int, rng: np.random.Generator
) -> tuple[HeldOut, list[np.ndarray]]:
    """The examples, some cut off if many gaps are out of reach; and for each target, a weight per example."""
    examples, gaps = holdout.examples, holdout.gaps
    cut = isolated = np.zeros(len(examples.rows), bool)
    nodes, own_groups = (
        HeldOut(space, holdout, cut, isolated),
        [layout.groups[x.columns[0]] for x in layout.targets],
    )
    groups = np.unique(own_groups)
    groups = groups[~gaps.known[:, groups].all(axis=0) & examples.known[:, groups].any(axis=0)][:MOST_MASKS]
    if not len(groups):
        return nodes, [np.ones(len(cut))] * len(own_groups)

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

    degrees, weights = [np.ceil(np.log2(1 + x[:, 0])).astype(int) for x in (nodes.degree, gaps.degree)], []
    for group in own_groups:
        known, missing = examples.known[:, group], ~gaps.known[:, group]
        labels = [(degrees[0][known], degrees[1][missing])]
        labels += [(own[known, place], real[missing, place]) for place in np.flatnonzero(groups == group)]
        weights.append(np.ones(len(cut)))
        weights[-1][known] = raked(labels)
    return nodes, weights


def raked(labels: Sequence[tuple[np.ndarray, np.ndarray]]) -> np.ndarray:
    """A weight per example, under which each labelling of them is distributed like that of the gaps.

    Each pair holds small whole numbers, for the examples and for the gaps.
    """
    weights = np.ones(len(labels[0][0]))
    for own, real in [*labels] * (2 if len(weights) else 0):
        size = 1 + max(own.max(), real.max(initial=0))
        present = np.bincount(own, weights, size)
        # A few pretended gaps among the examples keep a handful of real ones from deciding everything.
        wanted = (np.bincount(real, minlength=size) + 20 * present / present.sum()) / (len(real) + 20)
        weights = np.minimum(weights * ((wanted * present.sum() + 2) / (present + 2))[own], MOST_WEIGHT)
    return weights


def _distances(adjacent: np.ndarray, reached: np.ndarray) -> np.ndarray:
    return np.where(adjacent > 0, ADJACENT, np.where(reached > 0, FARTHER, UNREACHED))
