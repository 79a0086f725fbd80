"""Walk the graph with each fold hidden in turn, and record what the held-out nodes see."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from graphfill.compute import Block, Tall, Workspace, blocks
from graphfill.imputation import context
from graphfill.imputation.columns import strip_mask, strip_width
from graphfill.imputation.holdout import N_FOLDS, HoldOut, Sample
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


class _Seen(NamedTuple):
    """The walks' sums at the examples, by level; and for each example, the total outside its fold."""

    sums: np.ndarray
    outside: np.ndarray
    total: np.ndarray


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
    nodes, width = holdout.examples, min(strip_width(space.n_nodes), 128)

    def seen(pieces: Iterable[Tall], levels: Sequence[int]) -> _Seen:
        results = [_walk_folds(space, holdout, values, levels) for values in pieces]
        return _Seen(*(np.concatenate(x, axis=-1) for x in zip(*results, strict=True)))

    def split(columns: np.ndarray) -> list[np.ndarray]:
        return np.split(columns, range(width, len(columns), width))

    summary = seen(
        [summarised(space, known_share(space, groups, scaling), groups, scaling, view)], view.levels
    )
    sums = _recentred(summary, _Seen(*(x[..., :1] for x in summary)))
    around = context.surroundings(nodes.degree, *sums, levels=view.levels)

    pieces = (picked_part(groups, scaling, x) for x in split(checked))
    values = seen(
        (space.map(standardised, space.attributes, space.known, part=x) for x in pieces), range(view.n_levels)
    )
    used, place = np.unique(groups[checked], return_inverse=True)
    masses = seen((space.map(_masks, space.known, groups=x) for x in split(used)), range(view.n_levels))
    masses = _Seen(*(x[..., place] for x in masses)) if len(used) > 1 else masses
    divisor = np.stack([damped(x, nodes.degree, level) for level, x in enumerate(masses.sums)])
    weights = context.row_weights(attributes, balanced=view.summary.balanced) / view.unit
    return Examples(
        nodes, attributes, weights, around, _recentred(values, masses) / divisor, masses.sums / divisor
    )


def _walk_folds(space: Workspace, holdout: HoldOut, values: Tall, levels: Sequence[int]) -> _Seen:
    walks, folds = Walks(space), holdout.example_folds.astype(int)
    by_fold = space.total(_fold_totals, values, holdout.folds, space.degree)
    sums = np.empty((len(levels), len(folds), by_fold.shape[1]), np.float32)
    for fold in np.unique(folds):
        states = walks.sums(space.map(without, values, holdout.folds, fold=float(fold)), levels)
        for number, state in enumerate(states):
            sums[number, folds == fold] = space.take(state, holdout.examples.rows[folds == fold])
    total = by_fold.sum(axis=0)
    return _Seen(sums, (total - by_fold).astype(np.float32)[folds], total.astype(np.float32))


def _fold_totals(values: Block, folds: Block, degree: Block) -> Block:
    """Each node counts as much as it does on a very long walk."""
    return blocks.cross(blocks.one_hot(folds[:, 0], N_FOLDS) * (degree + 1) ** 0.5, values)


def _recentred(values: _Seen, masses: _Seen) -> np.ndarray:
    """Undo the shift of the overall mean that hiding a fold causes.

    A very long walk sees just that mean, which is low when the hidden values are high, and would leak them.
    """
    shift = values.total / np.maximum(masses.total, 1e-9) - values.outside / np.maximum(masses.outside, 1e-9)
    return values.sums + masses.sums * shift


def without(values: Block, folds: Block, *, fold: float) -> Block:
    """Zero the rows of one fold."""
    return values * blocks.floats(folds != fold)


def part_mask(known: Block, *, part: Part) -> Block:
    """One where a part's values are known."""
    return blocks.floats(strip_mask(known, part.strip))


def _masks(known: Block, *, groups: Block) -> Block:
    return blocks.floats(blocks.namespace(known).take(known, groups, axis=1))
