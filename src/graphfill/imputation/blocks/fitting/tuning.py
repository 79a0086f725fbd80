"""Blend each target's stages, and calibrate its intervals or probabilities, on cross-validated estimates."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from graphfill.imputation.blocks.fitting.examples import TrainingNodes
from graphfill.imputation.blocks.fitting.own_cells import FactorTrial
from graphfill.imputation.blocks.layout import (
    BlockTarget,
    ColumnLayout,
    ColumnPart,
    ColumnSample,
    all_columns,
    part_mask,
    standardised,
)
from graphfill.imputation.blocks.stages.blend import (
    BlendTerm,
    BlendTraining,
    FittedBlend,
    fit_blends,
    node_gates,
)
from graphfill.imputation.blocks.stages.intervals import CellEvidence, ErrorQuantiles
from graphfill.imputation.blocks.stages.probabilities import fit_curve
from graphfill.imputation.blocks.stages.surroundings import WalkSettings
from graphfill.imputation.blocks.stages.walks import reach_by_level, remoteness
from graphfill.imputation.blocks.submodel import TargetModel
from graphfill.imputation.significance import z_score
from graphfill.imputation.strips import strip_width
from graphfill.imputation.verdicts import FEWEST_VALUES

GAIN_STANDARD_ERRORS = 1.5
"""By how many a blend must beat the mean. Where the typical target does so by one, any gain will do."""
COSTLY_FILL_CELLS = 2**25
MOST_ERROR_CELLS = 100_000
WIDEST_TRIED_STRIP = 128


class StageTrials(NamedTuple):
    """The examples' `values` and estimates, in the columns of all `samples`, which are one per target."""

    samples: Sequence[ColumnSample]
    values: np.ndarray
    regression: np.ndarray
    factors: FactorTrial


class TunedTarget(NamedTuple):
    """A target's `model`, the `plain` one that fills in the mean, and each source's part in the estimates."""

    model: TargetModel
    plain: TargetModel
    importances: dict[str, float]


def untuned(target: BlockTarget, values: np.ndarray) -> TunedTarget:
    """Gaps get the mean. A number's intervals come from some of its `values`, on the common scale."""
    plain = TargetModel(errors=ErrorQuantiles.of_mean(values) if target.kind == "number" else None)
    return TunedTarget(model=plain, plain=plain, importances={})


def tune_targets(
    examples: TrainingNodes, layout: ColumnLayout, settings: WalkSettings, trials: StageTrials
) -> list[TunedTarget]:
    columns = all_columns(trials.samples)
    walks = _ExampleWalks(examples, layout, settings.n_levels, columns)
    row_weights = settings.components.row_weights(examples.attributes)
    trainings = []
    remote = []
    for target, sample in zip(layout.targets, trials.samples, strict=True):
        places = np.searchsorted(columns, sample.columns)
        known = examples.known[:, layout.groups[sample.columns]]
        masses = walks.masses(sample.columns)
        reach = reach_by_level(masses, examples.degree)
        centres = examples.means_outside_fold(trials.values[:, places], known)
        terms = [
            BlendTerm((sums[:, places] - mass * centres) / level.divisor, level.before)
            for sums, mass, level in zip(walks.sums, masses, reach, strict=True)
        ]
        terms.append(BlendTerm(trials.regression[:, places], reach[0].after))
        terms.append(BlendTerm(trials.factors.estimates[:, places], reach[0].after))
        # Each column was tried with its own share of the row left, and not at all where it is unknown.
        n_tried = np.maximum(known.sum(axis=1, keepdims=True, dtype=np.float32), 1)
        share = np.sum(trials.factors.shares[:, places], axis=1, keepdims=True, where=known) / n_tried
        training = BlendTraining(
            terms=terms,
            gates=node_gates(examples.degree, share, log_degree=settings.log_degree),
            commonness=layout.commonness(target, sample.columns),
            values=trials.values[:, places],
            weights=known * row_weights,
        )
        trainings.append(training)
        remote.append(remoteness(*(level.after for level in reach)))
    is_costly = examples.space.n_nodes * layout.n_columns > COSTLY_FILL_CELLS
    blends = fit_blends(trainings, examples.parts, is_costly)

    gains = [_gain(training, fitted) for training, fitted in zip(trainings, blends, strict=True)]
    least_gain = 0 if np.median(gains) > 1 else GAIN_STANDARD_ERRORS

    def calibrate(number: int) -> TunedTarget:
        sample = trials.samples[number]
        return _calibrated(
            layout.targets[number],
            trainings[number],
            blends[number],
            part=layout.part(sample.columns),
            column_weights=sample.weights,
            remote=remote[number],
            is_used=gains[number] > least_gain,
        )

    return examples.space.each(calibrate, range(len(trainings)))


def in_standard_errors(gains: np.ndarray) -> float:
    """The statistic of a paired test on each node's gain. It is zero for too few nodes, or no gain."""
    if len(gains) < FEWEST_VALUES or abs(gains.mean()) < 1e-9:
        return 0.0
    return z_score(gains, np.ones(len(gains)))


def _gain(training: BlendTraining, fitted: FittedBlend) -> float:
    """How clearly the blend's squared errors are smaller than the mean's."""
    gains = training.weights * (training.values**2 - (training.values - fitted.estimates) ** 2)
    return in_standard_errors(gains.sum(axis=1, dtype=float)[training.weights.any(axis=1)])


class _ExampleWalks:
    """The examples' walks over some columns. `sums` has the shape (n_levels, n_examples, n_columns)."""

    def __init__(
        self, examples: TrainingNodes, layout: ColumnLayout, n_levels: int, columns: np.ndarray
    ) -> None:
        self._layout = layout
        space = examples.space
        width = min(strip_width(space.n_nodes), WIDEST_TRIED_STRIP)
        sums = []
        for part in layout.parts(columns, width):
            values = space.map(standardised, space.attributes, space.known, part=part)
            sums.append(examples.walk_sums(values, len(part.columns), range(n_levels)))
        self.sums = np.concatenate(sums, axis=2)

        # One column stands for each mask group.
        first = np.sort(columns[np.unique(layout.groups[columns], return_index=True)[1]])
        masses = []
        for part in layout.parts(first, width):
            mask = space.map(part_mask, space.known, part=part)
            masses.append(examples.walk_sums(mask, len(part.columns), range(n_levels)))
        self._masses = np.concatenate(masses, axis=2)
        self._place_of_group = dict(zip(layout.groups[first].tolist(), range(len(first)), strict=True))

    def masses(self, columns: np.ndarray) -> np.ndarray:
        """The sums of these columns' masks. They have a single column if all go missing together."""
        places = [self._place_of_group[group] for group in self._layout.part(columns).strip.groups.tolist()]
        return self._masses[:, :, places]


def _calibrated(
    target: BlockTarget,
    training: BlendTraining,
    fitted: FittedBlend,
    *,
    part: ColumnPart,
    column_weights: np.ndarray,
    remote: np.ndarray,
    is_used: bool,
) -> TunedTarget:
    known = training.weights > 0
    weights = np.where(known, column_weights, 0)
    if np.count_nonzero(known.any(axis=1)) < FEWEST_VALUES:
        return untuned(target, np.zeros(0))

    def cells(array: np.ndarray, most: int | None = MOST_ERROR_CELLS) -> np.ndarray:
        return np.broadcast_to(array, known.shape)[known][:most]

    values = training.values
    tuned = untuned(target, cells(values))
    if not is_used:
        return tuned
    if target.kind == "number":
        evidence = CellEvidence(
            estimate=cells(fitted.estimates),
            remoteness=cells(remote),
            log_degree=cells(training.gates[:, 1:2]),
            share=cells(training.gates[:, 2:]),
        )
        model = TargetModel(fitted.blend, errors=ErrorQuantiles.fit(evidence, cells(values)))
    else:
        scores = cells(fitted.estimates * part.scale + part.mean, most=None)
        hits = cells(values * part.scale + part.mean > 0.5, most=None)
        model = TargetModel(fitted.blend, curve=fit_curve(scores, hits, cells(weights, most=None)))
    explained = float(np.sum(weights * values * fitted.estimates))
    by_factors = float(np.sum(weights * values * fitted.by_factors))
    importances = {"neighbours": explained - by_factors, "other columns": by_factors}
    return tuned._replace(model=model, importances=importances)
