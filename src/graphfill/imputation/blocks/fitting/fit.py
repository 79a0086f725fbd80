"""Fit one submodel: the scale, the walks' settings, the regression, the factors, and each target's blend."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from graphfill.compute import Workspace
from graphfill.imputation.blocks.fitting.examples import TrainingNodes
from graphfill.imputation.blocks.fitting.own_cells import FactorTrial, fit_factors
from graphfill.imputation.blocks.fitting.regressing import fit_regression
from graphfill.imputation.blocks.fitting.scaling import fit_scale, least_fills
from graphfill.imputation.blocks.fitting.task import FitTask, rows_of_all_types
from graphfill.imputation.blocks.fitting.tuning import (
    StageTrials,
    TunedTarget,
    tune_targets,
    untuned,
)
from graphfill.imputation.blocks.layout import ColumnLayout, all_columns, part_mask, standardised
from graphfill.imputation.blocks.pools import FEWEST_WORD_COLUMNS, MOST_SINGLE_NUMBERS
from graphfill.imputation.blocks.stages.surroundings import RowComponents, WalkSettings
from graphfill.imputation.blocks.submodel import SharedStages, Submodel
from graphfill.imputation.verdicts import FEWEST_VALUES

N_ROW_COMPONENTS = 63
LARGE_GRAPH_NODES = 200_000
"""Above this many nodes, half as many components describe the surroundings."""


class SubmodelFit(NamedTuple):
    """A submodel, and how each of its targets was tuned."""

    submodel: Submodel
    targets: Sequence[TunedTarget]


def fit_submodel(space: Workspace, task: FitTask, rng: np.random.Generator) -> SubmodelFit:
    """Learn from the values that are known in `space`, which is the task's or has more gaps."""
    examples = TrainingNodes(space, task, rng)
    sample, known = _scale_sample(examples, task, rng)
    layout = ColumnLayout(task.graph.groups, fit_scale(space, task, sample, known), task.targets)
    submodel = Submodel(
        scope=task.scope,
        projection=task.projection,
        scaling=layout.scaling,
        floor=least_fills(task, sample, known),
        targets=task.targets,
        models=[],
    )
    if len(examples) < FEWEST_VALUES:
        tuned = [untuned(target, np.zeros(0)) for target in task.targets]
    else:
        settings = _fit_settings(examples, task, layout, _fit_components(space, layout, sample, known))
        stages, trials = _fit_stages(examples, task, layout, settings, rng)
        tuned = tune_targets(examples, layout, settings, trials)
        submodel = submodel._replace(walks=settings, stages=stages)
    return SubmodelFit(submodel.with_models([target.model for target in tuned]), tuned)


def _scale_sample(examples: TrainingNodes, task: FitTask, rng: np.random.Generator) -> tuple[Any, np.ndarray]:
    """Attributes and mask of the examples or, if other types of node have columns too, of all types."""
    if not task.scope.node_types:
        return examples.attributes, examples.known
    space = examples.space
    rows = rows_of_all_types(space, task.graph.groups, rng)
    return space.take(space.attributes, rows), space.take(space.known, rows)


def _fit_components(space: Workspace, layout: ColumnLayout, sample: Any, known: np.ndarray) -> RowComponents:
    first = layout.targets[0]
    is_one_bag = first.kind == "binary" and len(first.columns) == layout.n_columns >= FEWEST_WORD_COLUMNS
    rank = N_ROW_COMPONENTS // 2 if space.n_nodes > LARGE_GRAPH_NODES else N_ROW_COMPONENTS
    return RowComponents.fit(sample, known, layout.part(), rank, balanced=is_one_bag)


def _fit_settings(
    examples: TrainingNodes, task: FitTask, layout: ColumnLayout, components: RowComponents
) -> WalkSettings:
    """Walks must take the gaps as far as the rarest target's values."""
    columns = np.array([target.columns[0] for target in layout.targets])
    counts = examples.known[:, layout.groups[columns]].sum(axis=0)
    rarest = columns[np.where(counts > 0, counts, np.inf).argmin()]
    space = examples.space
    mask = space.map(part_mask, space.known, part=layout.part(np.array([rarest])))
    nodes = task.gaps if task.gaps.degree.any() else examples
    n_levels = examples.walks.levels_needed(mask, nodes.rows[nodes.degree[:, 0] > 0])
    levels = list(range(n_levels))
    return WalkSettings(components, n_levels, levels, log_degree=float(np.log1p(examples.degree).mean()))


def _fit_stages(
    examples: TrainingNodes,
    task: FitTask,
    layout: ColumnLayout,
    settings: WalkSettings,
    rng: np.random.Generator,
) -> tuple[SharedStages, StageTrials]:
    """The regression and the factors, and their cross-validated estimates of a sample of each target."""
    samples = [layout.sample_columns(target, len(examples), rng) for target in layout.targets]
    columns = all_columns(samples)
    has_partial_rows = np.count_nonzero(examples.known.any(axis=0)) > 1
    with_factors = layout.n_columns > 1 and (layout.n_columns <= MOST_SINGLE_NUMBERS or has_partial_rows)
    shown = np.arange(layout.n_columns) if with_factors else columns
    regression, regressed = fit_regression(examples, layout, settings, shown)
    values = standardised(examples.attributes, examples.known, part=layout.part(shown))
    if with_factors:
        factors = fit_factors(
            values - regressed, columns, examples=examples, gaps=task.gaps, layout=layout, rng=rng
        )
    else:
        factors = FactorTrial.blank(None, values.shape)
    places = np.searchsorted(shown, columns)
    trials = StageTrials(samples, values=values[:, places], regression=regressed[:, places], factors=factors)
    return SharedStages(regression, factors.model), trials
