"""Part the nodes into folds, such that a hidden fold is about as far from known values as the gaps are."""

from typing import NamedTuple

import numpy as np

from graphfill.compute import Block, Tall, Workspace, blocks
from graphfill.imputation.blocks.sampling import (
    N_NODE_FOLDS,
    SAMPLED_NODES,
    NodeSample,
    draw_nodes,
    random_folds,
)
from graphfill.imputation.blocks.stages.walks import MOST_WALK_LEVELS, LazyWalks

CLUMPED_RATIO = 4 / 3
"""Gaps are clumped if a node of a random fold sees this many times their share of known values."""
FEWEST_CLUMPED_GAPS = 20
MOST_PATCH_LEVELS = 7
N_DEALT_FOLDS = 3
LARGEST_PATCH_SHARE = 1 / 3


class NodeFolds(NamedTuple):
    """`numbers` has the shape (n_nodes, 1), and -1 for the nodes of other types, which are never hidden."""

    numbers: Tall
    are_patches: bool


def draw_folds(space: Workspace, applies: Tall, missing: Tall, gaps: NodeSample, seed: int) -> NodeFolds:
    """Random folds or, if gaps lie next to gaps, patches: each node joins the highest of ten smooth noises.

    `missing`, of shape (n_nodes, 1), is the share of its columns that each node to fill lacks.
    """
    numbers = space.map(_among, space.map(random_folds, space.index, seed=seed), applies)
    folds = NodeFolds(numbers, are_patches=False)
    if len(gaps.rows) < FEWEST_CLUMPED_GAPS or not space.n_edges:
        return folds
    shares = _KnownShares(space, applies, missing, gaps, seed)
    if shares.ratio(numbers) < CLUMPED_RATIO:
        return folds
    shares.forget_unreachable_gaps()
    if shares.ratio(numbers) < CLUMPED_RATIO:
        return folds
    noise = space.map(
        lambda index, seed: blocks.uniform(index, N_NODE_FOLDS, seed) - 0.5, space.index, seed=seed
    )
    for smooth in LazyWalks(space).sums(noise, range(MOST_PATCH_LEVELS)):
        centre = space.total(lambda x: blocks.namespace(x).sum(x, axis=0), smooth) / space.n_nodes
        numbers = space.map(_among, space.map(_highest, smooth, centre=centre.astype(np.float32)), applies)
        if shares.largest_fold(numbers) > LARGEST_PATCH_SHARE:
            break
        mixed = space.map(_first_at_random, numbers, space.index, seed=seed + 2)
        folds = NodeFolds(mixed, are_patches=True)
        if shares.ratio(numbers) <= 1:
            break
    return folds


class _KnownShares:
    """The share of known values within two steps: of the gaps, and of known nodes whose fold is hidden."""

    def __init__(self, space: Workspace, applies: Tall, missing: Tall, gaps: NodeSample, seed: int) -> None:
        self._space = space
        self._walks = LazyWalks(space)
        self._applies = applies
        self._known = space.map(lambda applies, missing: applies - missing, applies, missing)
        self._gaps = gaps
        self._gap_weights = space.take(missing, gaps.rows)[:, 0]
        has_values = space.map(lambda known: blocks.floats(known > 1e-3), self._known)
        self._nodes = NodeSample.of(space, draw_nodes(space, has_values, SAMPLED_NODES, seed + 1))

    def forget_unreachable_gaps(self) -> None:
        """No patch resembles a gap that the longest walks cannot serve."""
        (mass,) = self._walks.sums(self._known, [MOST_WALK_LEVELS - 1])
        self._gap_weights = np.where(self._space.take(mass, self._gaps.rows)[:, 0] > 0, self._gap_weights, 0)

    def largest_fold(self, numbers: Tall) -> float:
        own = self._space.take(numbers, self._nodes.rows)[:, 0].astype(int)
        return float(np.bincount(own).max() / len(own))

    def ratio(self, numbers: Tall) -> float:
        """How many times the gaps' share the hidden nodes see, among nodes of like degree."""
        masks = self._space.map(_masks, self._applies, self._known, numbers)
        (sums,) = self._walks.sums(masks, [1])
        at_gaps = self._space.take(sums, self._gaps.rows)
        at_nodes = self._space.take(sums, self._nodes.rows)
        own_fold = self._space.take(numbers, self._nodes.rows)[:, 0].astype(int)
        gap_shares = at_gaps[:, 1] / at_gaps[:, 0]
        node_shares = at_nodes[np.arange(len(own_fold)), 2 + own_fold] / at_nodes[:, 0]

        classes = self._gaps.degree_class
        counts = np.bincount(self._nodes.degree_class, minlength=1 + classes.max())
        class_means = np.bincount(self._nodes.degree_class, node_shares, len(counts)) / np.maximum(counts, 1)
        weights = np.where(counts[classes] > 0, self._gap_weights, 0)
        if np.count_nonzero(weights) < FEWEST_CLUMPED_GAPS:
            return 1.0
        return float(weights @ class_means[classes] / max(weights @ gap_shares, 1e-9))


def _among(numbers: Block, applies: Block) -> Block:
    return blocks.namespace(numbers).where(applies > 0, numbers, -1.0)


def _first_at_random(numbers: Block, index: Block, *, seed: int) -> Block:
    """Deal the nodes of the first folds among those, so that some examples lie beside known values."""
    xp = blocks.namespace(numbers)
    dealt = xp.floor(N_DEALT_FOLDS * blocks.uniform(index, 1, seed))
    return xp.where((numbers >= 0) & (numbers < N_DEALT_FOLDS), dealt, numbers)


def _highest(smooth: Block, *, centre: Block) -> Block:
    return blocks.floats(blocks.top_k(smooth - centre, 1))


def _masks(applies: Block, known: Block, numbers: Block) -> Block:
    """The nodes to fill, their known shares, and those without each fold."""
    outside = 1 - blocks.one_hot(numbers[:, 0], N_NODE_FOLDS)
    return blocks.side_by_side(applies, known, known * outside)
