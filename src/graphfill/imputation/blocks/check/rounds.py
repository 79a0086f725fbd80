"""Hide cells, fit without them, and predict them as gaps. A small graph takes several rounds."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from graphfill.compute import blocks
from graphfill.imputation.blocks.check.holdout import HiddenCells, hide_cells
from graphfill.imputation.blocks.check.resemblance import GapLikeness, gap_likeness, node_traits
from graphfill.imputation.blocks.fitting.fit import SubmodelFit, fit_submodel
from graphfill.imputation.blocks.fitting.task import FitTask
from graphfill.imputation.blocks.layout import ColumnLayout, ColumnPart, ColumnSample, all_columns
from graphfill.imputation.blocks.prediction import SubmodelPredictor
from graphfill.imputation.blocks.sampling import N_NODE_FOLDS
from graphfill.imputation.blocks.submodel import TargetModel
from graphfill.imputation.strips import strip_width

MOST_CHECK_ROUNDS = 5
MOST_HELD_OUT_NODES = 2000
ENOUGH_CHECKED_ROWS = 100
ENOUGH_CHECKED_CELLS = 300
SPARED_SHARE = 0.02
"""If this share of the known values is enough for the check, the fit without them is the final one."""


class CheckedCells(NamedTuple):
    """One target's held-out nodes in a sample of its columns, in the attributes' units.

    Attributes
    ----------
    nodes : of shape (n_rows,): the nodes' numbers, which may recur from round to round
    values, hidden : of shape (n_rows, n_columns): the true values, and which of them were held out
    model, plain : of shape (n_rows, 3, n_columns): the fills and their intervals' ends, and the mean's
    traits : of shape (n_rows, 4), as from `node_traits`
    """

    nodes: np.ndarray
    values: np.ndarray
    hidden: np.ndarray
    model: np.ndarray
    plain: np.ndarray
    traits: np.ndarray


class TargetCheck(NamedTuple):
    sample: ColumnSample
    cells: CheckedCells
    likeness: GapLikeness

    @property
    def n_nodes(self) -> int:
        return len(np.unique(self.cells.nodes))


def check_and_fit(task: FitTask, rng: np.random.Generator) -> tuple[list[TargetCheck], SubmodelFit]:
    """Each target's check, and the fit to use."""
    widths = [len(target.columns) for target in task.targets]
    n_spare = SPARED_SHARE * task.fewest_known
    can_spare = n_spare >= ENOUGH_CHECKED_ROWS and n_spare * np.median(widths) >= ENOUGH_CHECKED_CELLS
    count = int(min(n_spare, MOST_HELD_OUT_NODES)) if can_spare else MOST_HELD_OUT_NODES
    masks, mask_of_target = np.unique(_representative_groups(task), return_inverse=True)
    samples: list[ColumnSample] = []
    rounds: list[list[CheckedCells]] = []
    while not _is_enough(rounds):
        # The examples of a large graph come from the first folds, so the last ones are held out.
        held = hide_cells(task, N_NODE_FOLDS - 1 - len(rounds), count, rng)
        fit = fit_submodel(held.space, task, rng)
        if not samples:
            layout = ColumnLayout(task.graph.groups, fit.submodel.scaling, task.targets)
            n_rows = min(len(held.hidden), MOST_HELD_OUT_NODES)
            samples = [layout.sample_columns(target, n_rows, rng) for target in task.targets]
        traits = node_traits(held.space, held.nodes, masks, task.graph.groups)
        rounds.append(_predict_hidden(task, held, fit, samples, traits[mask_of_target]))

    gap_traits = node_traits(task.graph.space, task.gaps, masks, task.graph.groups)
    likeness: dict[tuple[int, ...], GapLikeness] = {}
    checks = []
    for number, sample in enumerate(samples):
        by_round = [own[number] for own in rounds]
        cells = CheckedCells(*map(np.concatenate, zip(*by_round, strict=True)))
        groups = task.graph.groups[sample.columns]
        key = tuple(groups.tolist())
        if key not in likeness:
            n_gaps = np.sum(~task.gaps.known[:, groups], axis=1)
            own_traits = gap_traits[mask_of_target[number]][n_gaps > 0]
            likeness[key] = gap_likeness(
                cells.traits, cells.hidden.sum(axis=1), own_traits, n_gaps[n_gaps > 0]
            )
        checks.append(TargetCheck(sample, cells, likeness[key]))
    if task.folds.are_patches or not can_spare:
        fit = fit_submodel(task.graph.space, task, rng)
    return checks, fit


def _representative_groups(task: FitTask) -> list[int]:
    """For each target, its mask group with most gaps."""
    n_gaps = np.sum(~task.gaps.known, axis=0)
    groups = (task.graph.groups[target.columns] for target in task.targets)
    return [int(own[n_gaps[own].argmax()]) for own in groups]


def _is_enough(rounds: Sequence[Sequence[CheckedCells]]) -> bool:
    """Whether the typical target has about enough held-out cells. A random sample may fall a little short."""
    if not rounds or len(rounds) == MOST_CHECK_ROUNDS:
        return bool(rounds)
    n_rows = np.sum([[len(cells.hidden) for cells in own] for own in rounds], axis=0)
    n_cells = np.sum([[cells.hidden.sum() for cells in own] for own in rounds], axis=0)
    return bool(
        np.median(n_rows) >= 0.75 * ENOUGH_CHECKED_ROWS and np.median(n_cells) >= 0.75 * ENOUGH_CHECKED_CELLS
    )


def _predict_hidden(
    task: FitTask, held: HiddenCells, fit: SubmodelFit, samples: Sequence[ColumnSample], traits: np.ndarray
) -> list[CheckedCells]:
    """`traits` has the shape (n_targets, n_rows, 4)."""
    columns = all_columns(samples)
    predictor = SubmodelPredictor(task.graph._replace(space=held.space), fit.submodel, held.nodes.rows)
    results = {role: np.zeros((len(held.hidden), len(columns))) for role in ("estimates", "spreads")}
    place_of_attribute = np.zeros(len(task.moments.mean), int)
    place_of_attribute[task.graph.sources[columns]] = np.arange(len(columns))
    if len(held.hidden):
        for part in predictor.layout.parts(columns, strip_width(held.space.n_nodes)):
            for piece in predictor.part_pieces(part, spreads=True):
                results[piece.role][:, place_of_attribute[piece.attributes]] = piece.values
    values = blocks.dense(held.attributes[:, columns])

    checked = []
    for sample, tuned, own_traits in zip(samples, fit.targets, traits, strict=True):
        part = predictor.layout.part(sample.columns)
        hidden = held.hidden[:, task.graph.groups[sample.columns]]
        rows = np.flatnonzero(hidden.any(axis=1))
        cells = np.ix_(rows, np.searchsorted(columns, sample.columns))
        means = np.broadcast_to(part.mean, hidden[rows].shape)
        checked.append(
            CheckedCells(
                nodes=held.nodes.rows[rows],
                values=values[cells],
                hidden=hidden[rows],
                model=_with_interval(
                    tuned.model, part, results["estimates"][cells], results["spreads"][cells]
                ),
                plain=_with_interval(tuned.plain, part, means, part.scale),
                traits=own_traits[rows],
            )
        )
    return checked


def _with_interval(
    model: TargetModel, part: ColumnPart, fills: np.ndarray, spreads: np.ndarray
) -> np.ndarray:
    """Of shape (n_rows, 3, n_columns): the fills, and the ends of their intervals if they are numbers."""
    if model.errors is None:
        return np.stack([fills, fills, fills], axis=1)
    low, high = model.errors.interval((fills - part.mean) / part.scale, spreads / part.scale)
    return np.stack([fills, low * part.scale + part.mean, high * part.scale + part.mean], axis=1)
