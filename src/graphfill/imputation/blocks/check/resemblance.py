"""Weigh the held-out nodes to resemble the real gaps, and find the gaps that none of them resembles.

A small decision tree tells gaps from held-out nodes by a few coarse *traits*. In each of its leaves, the
ratio of the two shares is the importance weight.
"""

from typing import NamedTuple

import numpy as np
from sklearn.tree import DecisionTreeClassifier

from graphfill.compute import Workspace, blocks
from graphfill.imputation.blocks.sampling import NodeSample
from graphfill.imputation.strips import strip_width

SMALLEST_LEAF_SHARE = 0.05
FEWEST_LIKE_NODES = 10
MOST_THIN_RATIO = 5
"""A leaf's gaps are unlike the held-out nodes if it has fewer of those, and this many times their share."""
PRIOR_GAPS = 20
"""This many pretended gaps among the held-out nodes keep a handful of real ones from deciding everything."""


class GapLikeness(NamedTuple):
    """A weight for each held-out node, and the share of the gaps that are `unlike` them all."""

    weights: np.ndarray
    unlike: float


def node_traits(space: Workspace, nodes: NodeSample, masks: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Of shape (len(masks), n_rows, 4), for these mask groups among the `groups` of all columns.

    The traits are the degree's class, the quarters of the row that are known, and whether a known value is
    one step away, and two.
    """
    traits = np.empty((len(masks), len(nodes.rows), 4), np.uint8)
    traits[:, :, 0] = nodes.degree_class
    traits[:, :, 1] = np.ceil(
        4 * (nodes.known @ np.bincount(groups, minlength=nodes.known.shape[1])) / len(groups)
    )
    width = strip_width(space.n_nodes)
    for start in range(0, len(masks), width):
        reached = space.map(
            lambda known, masks: blocks.floats(blocks.namespace(known).take(known, masks, axis=1)),
            space.known,
            masks=masks[start : start + width],
        )
        for trait in (2, 3):
            reached = space.product(reached, rough=True)
            traits[start : start + width, :, trait] = space.take(reached, nodes.rows).T > 0
    return traits


def gap_likeness(
    held_traits: np.ndarray, held_cells: np.ndarray, gap_traits: np.ndarray, gap_cells: np.ndarray
) -> GapLikeness:
    """From the nodes' traits, of shape (n_rows, 4), and how many hidden cells or gaps each has."""
    n_held = len(held_traits)
    n_gaps = len(gap_traits)
    if not n_held or not n_gaps:
        return GapLikeness(np.ones(n_held), unlike=0.0)
    traits = np.vstack([held_traits, gap_traits])
    is_gap = np.arange(len(traits)) >= n_held
    shares = np.concatenate([held_cells / held_cells.sum(), gap_cells / gap_cells.sum()])
    smallest = float(np.clip(FEWEST_LIKE_NODES / 2 / n_held, SMALLEST_LEAF_SHARE, 0.5))
    tree = DecisionTreeClassifier(min_weight_fraction_leaf=smallest, random_state=0)
    leaves = tree.fit(traits, is_gap, sample_weight=shares).apply(traits)

    n_leaves = leaves.max() + 1
    held_share = np.bincount(leaves[~is_gap], shares[~is_gap], n_leaves)
    gap_share = np.bincount(leaves[is_gap], shares[is_gap], n_leaves)
    is_thin = np.bincount(leaves[~is_gap], minlength=n_leaves) < FEWEST_LIKE_NODES
    is_unlike = is_thin & (gap_share > MOST_THIN_RATIO * held_share)
    wanted = (n_gaps * np.where(is_unlike, 0, gap_share) + PRIOR_GAPS * held_share) / (n_gaps + PRIOR_GAPS)
    own = leaves[~is_gap]
    return GapLikeness(wanted[own] / held_share[own], unlike=float(gap_share[is_unlike].sum()))
