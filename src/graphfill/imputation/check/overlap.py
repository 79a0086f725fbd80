"""Where gaps are commoner than elsewhere, by a tree that splits only on what chance cannot explain.

Its leaves weight the known rows to resemble the gaps. A leaf with almost no known row lacks overlap
(positivity).
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import xlogy

from graphfill.imputation.check.conditions import Condition, Exclusion
from graphfill.imputation.check.runs import FEWEST_UNITS, UNLIKE
from graphfill.imputation.features.feature import Batch, Role
from graphfill.imputation.features.tables import MOST_DENSE_LEVELS

LEAST_DEVIANCE = 27.0
"""A likelihood-ratio statistic that chance reaches about once in a thousand tables of fifty features."""
DEEPEST_LEAF = 4
TREE_ROWS = 4000


class Leaf(NamedTuple):
    conditions: list[Condition]
    n_known: int
    n_gaps: int


def find_leaves(known: Batch, gaps: Batch) -> list[Leaf]:
    """From two samples in random order, with the same features."""
    values = np.vstack([known.values[:TREE_ROWS], gaps.values[:TREE_ROWS]])
    is_gap = np.arange(len(values)) >= min(len(known), TREE_ROWS)
    return list(_leaves(Batch(known.features, values), is_gap, []))


def gap_weights(leaves: list[Leaf], known: Batch) -> np.ndarray:
    """For each known row, the odds of a gap in its leaf, scaled to a mean of one."""
    weights = np.ones(len(known))
    for leaf in leaves if len(leaves) > 1 else []:
        n_gaps = 0 if lacks_overlap(leaf) else leaf.n_gaps
        weights[Exclusion(leaf.conditions, "").holds(known)] = (n_gaps + 1) / (leaf.n_known + 1)
    return weights / weights.mean()


def lacks_overlap(leaf: Leaf) -> bool:
    return bool(leaf.conditions) and leaf.n_known < FEWEST_UNITS and leaf.n_gaps > 2 * leaf.n_known


def without_overlap(leaves: list[Leaf], batch: Batch) -> list[Exclusion]:
    exclusions = []
    for leaf in filter(lacks_overlap, leaves):
        sources = dict.fromkeys(batch.feature(condition.feature).source for condition in leaf.conditions)
        exclusions.append(Exclusion(leaf.conditions, f"{UNLIKE} in {' and '.join(list(sources)[:2])}"))
    return exclusions


def _leaves(batch: Batch, is_gap: np.ndarray, conditions: list[Condition]) -> Iterator[Leaf]:
    is_mixed = 0 < is_gap.sum() < len(is_gap) and batch.features
    split = _best_split(batch, is_gap) if is_mixed and len(conditions) < DEEPEST_LEAF else None
    if split is None:
        yield Leaf(conditions=conditions, n_known=int((~is_gap).sum()), n_gaps=int(is_gap.sum()))
        return
    for side in (split, split.negated()):
        rows = side.holds(batch)
        yield from _leaves(batch.take(rows), is_gap[rows], [*conditions, side])


def _best_split(batch: Batch, is_gap: np.ndarray) -> Condition | None:
    """The threshold with the greatest deviance.

    A small category's levels are ordered by their share of gaps.
    """
    columns = batch.values.T.copy()
    for place in np.flatnonzero(batch.is_category):
        columns[place] = _gap_shares(columns[place], is_gap)
    order = np.argsort(columns, axis=1)
    ordered = np.take_along_axis(columns, order, axis=1)
    n_left = np.arange(1, len(is_gap))
    gaps_left = np.cumsum(is_gap[order], axis=1)[:, :-1]
    # The table of x log x spares a logarithm for each threshold.
    table = xlogy(np.arange(len(is_gap) + 1), np.arange(len(is_gap) + 1))
    n_gaps = int(is_gap.sum())
    left = table[gaps_left] + table[n_left - gaps_left] - table[n_left]
    right = (
        table[n_gaps - gaps_left]
        + table[len(is_gap) - n_left - n_gaps + gaps_left]
        - table[len(is_gap) - n_left]
    )
    deviances = 2 * (left + right - table[n_gaps] - table[len(is_gap) - n_gaps] + table[-1])
    deviances[(ordered[:, 1:] == ordered[:, :-1]) | np.isnan(ordered[:, :-1])] = 0
    best, position = np.unravel_index(deviances.argmax(), deviances.shape)
    if deviances[best, position] < LEAST_DEVIANCE:
        return None
    feature = batch.features[best]
    if feature.role is Role.CATEGORY:
        return Condition.among(
            feature.name, np.unique(batch.values[columns[best] <= ordered[best, position], best])
        )
    is_last = np.isnan(ordered[best, position + 1])
    return Condition.between(feature.name, -np.inf, np.inf if is_last else float(ordered[best, position]))


def _gap_shares(codes: np.ndarray, is_gap: np.ndarray) -> np.ndarray:
    """The share of gaps at each row's level.

    Of many levels, chance would set some apart, so all count alike.
    """
    known = ~np.isnan(codes)
    levels, places = np.unique(codes[known], return_inverse=True)
    shares = np.full(len(codes), np.nan)
    shares[known] = (
        0
        if len(levels) > MOST_DENSE_LEVELS
        else (np.bincount(places, is_gap[known]) / np.bincount(places))[places]
    )
    return shares
