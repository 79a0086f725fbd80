"""Walk the graph with each fold hidden in turn, and record what the held-out nodes see."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from graphfill.compute import Block, Tall, Workspace, blocks
from graphfill.imputation import context
from graphfill.imputation.columns import strip_mask, strip_width
from graphfill.imputation.holdout import HoldOut, Sample
from graphfill.imputation.layout import NARROW, Part, Scaling, group_shares, parts, picked_part, standardised
from graphfill.imputation.walks import MOST_LEVELS, MOST_LEVELS_WIDE, Walks, damped

LARGE_GRAPH = 200_000
"""Above this many nodes, half as many components describe the surroundings."""
SUMMARY_CELLS = 2**23


class View(NamedTuple):
    """How a node's surroundings are seen, both when tuning and when filling."""

    summary: context.Summary
    unit: float
    n_levels: int
    levels: list[int]
    log_degree: float


class Examples(NamedTuple):
    """A row per held-out node.

    Attributes
    ----------
    attributes : its true attributes
    around : its surroundings
    averages, confidence : for each level, and for each checked column or its mask group
    """

    nodes: Sample
    attributes: Any
    weights: np.ndarray
    around: np.ndarray
    averages: np.ndarray
    confidence: np.ndarray


def choose_view(
    space: Workspace, holdout: HoldOut, attributes: Any, groups: np.ndarray, scaling: Scaling, balanced: bool
) -> View:
    """Find the main components of the examples' `attributes`, and how far walks must go."""
    thinned = slice(None, None, 1 + len(holdout.examples.rows) * len(groups) // SUMMARY_CELLS)
    rows, whole = attributes[thinned], parts(groups, scaling, len(groups))[0]
    values = standardised(rows, holdout.examples.known[thinned], part=whole)
    weights = context.row_weights(rows, balanced=balanced)
    unit = float(weights.mean())
    values = values * weights / unit if balanced else np.clip(values, -context.OUTLIER, context.OUTLIER)
    axes = context.principal_axes(values, 31 if space.n_nodes > LARGE_GRAPH else 63)
    # Walks must reach the rarest column's values too.
    rarest = np.where(holdout.examples.known.any(axis=0), holdout.examples.known.sum(axis=0), np.inf).argmin()
    known = space.map(lambda x, group: blocks.floats(x[:, group : group + 1]), space.known, group=int(rarest))
    linked = holdout.anyone.rows[holdout.anyone.degree[:, 0] > 0]
    most = MOST_LEVELS if len(groups) <= NARROW else MOST_LEVELS_WIDE
    n_levels = Walks(space).levels_needed(known, linked, most) if len(linked) else 3
    levels = context.kept_levels(n_levels, axes.shape[1])
    log_degree = float(np.log1p(holdout.examples.degree).mean())
    return View(context.Summary(axes, balanced), unit, n_levels, levels, log_degree)


def known_share(space: Workspace, groups: np.ndarray, scaling: Scaling) -> Tall:
    """The share of each row that is known."""
    shares = group_shares(groups, scaling)
    return space.map(
        lambda known, shares: blocks.times(blocks.floats(known), shares), space.known, shares=shares
    )


def summarised(space: Workspace, share: Tall, groups: np.ndarray, scaling: Scaling, view: View) -> Tall:
    """Each node's weight and main components."""
    settings = {"summary": view.summary, "chunks": parts(groups, scaling), "unit": view.unit}
    return space.map(context.summarise, space.attributes, space.known, share, **settings)


def context_sums(walks: Walks, summary: Tall, view: View) -> Iterator[Tall]:
    """The walks' sums of the summary, at the levels that describe the surroundings."""
    for level, state in enumerate(walks.sums(summary, max(view.levels) + 1)):
        if level in view.levels:
            yield state


def gather(
    space: Workspace,
    holdout: HoldOut,
    attributes: Any,
    groups: np.ndarray,
    scaling: Scaling,
    view: View,
    checked: np.ndarray,
) -> Examples:
    """What each example sees of the `checked` columns and of its surroundings, while its fold is hidden."""
    walks, nodes = Walks(space), holdout.examples

    def seen(values: Tall, walk: Callable[[Tall], Iterator[Tall]]) -> np.ndarray:
        folds = np.unique(holdout.example_folds)
        members = [np.flatnonzero(holdout.example_folds == fold) for fold in folds]
        sums = [
            [
                space.take(x, nodes.rows[own])
                for x in walk(space.map(without, values, holdout.folds, fold=float(fold)))
            ]
            for fold, own in zip(folds, members, strict=True)
        ]
        return np.concatenate(sums, axis=1)[:, np.argsort(np.concatenate(members))]

    def every_level(values: Tall) -> Iterator[Tall]:
        return walks.sums(values, view.n_levels)

    summary = summarised(space, known_share(space, groups, scaling), groups, scaling, view)
    sums = seen(summary, lambda values: context_sums(walks, values, view))
    around = context.surroundings(nodes.degree, *sums, levels=view.levels)
    del summary

    width = min(strip_width(space.n_nodes), 128)
    pieces = [picked_part(groups, scaling, x) for x in np.split(checked, range(width, len(checked), width))]
    averages = np.concatenate(
        [seen(space.map(standardised, space.attributes, space.known, part=x), every_level) for x in pieces],
        axis=2,
    )
    used, place = np.unique(groups[checked], return_inverse=True)
    masks = (space.map(_masks, space.known, groups=x) for x in np.split(used, range(width, len(used), width)))
    mass = np.concatenate([seen(mask, every_level) for mask in masks], axis=2)
    mass = mass[:, :, place] if len(used) > 1 else mass
    divisor = np.stack([damped(x, nodes.degree, level) for level, x in enumerate(mass)])
    weights = context.row_weights(attributes, balanced=view.summary.balanced) / view.unit
    return Examples(nodes, attributes, weights, around, averages / divisor, mass / divisor)


def without(values: Block, folds: Block, *, fold: float) -> Block:
    """Zero the rows of one fold."""
    return values * blocks.floats(folds != fold)


def part_mask(known: Block, *, part: Part) -> Block:
    """One where a part's values are known."""
    return blocks.floats(strip_mask(known, part.strip))


def _masks(known: Block, *, groups: Block) -> Block:
    return blocks.floats(blocks.namespace(known).take(known, groups, axis=1))
