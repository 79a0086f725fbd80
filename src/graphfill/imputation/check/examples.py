"""A column's known rows in folds that imitate its gaps, and pipelines fitted with some rows hidden."""

import math
from collections.abc import Collection, Sequence
from copy import copy
from typing import NamedTuple

import numpy as np

from graphfill.columns import Date, Encoding
from graphfill.imputation.check.events import find_pending
from graphfill.imputation.check.overlap import gap_weights
from graphfill.imputation.check.pattern import Region, survey_gaps
from graphfill.imputation.check.runs import Apartness, units_of
from graphfill.imputation.features.evidence.known import Known, divided
from graphfill.imputation.features.evidence.walks import Walks, in_own_scenario
from graphfill.imputation.features.feature import Batch, Recipe
from graphfill.imputation.gap_masks import excess_rates
from graphfill.imputation.heads.fitted import HeadFit
from graphfill.imputation.learners.task import Task
from graphfill.imputation.pipeline import Pipeline, Rows, Training, fit_pipeline
from graphfill.imputation.readings import Reading
from graphfill.imputation.target import ALWAYS_HIDDEN, MOST_RECALLED, Target

N_FOLDS = 12
MOST_DONORS = 1500
SURVEYED_ROWS = 20_000
UNAVAILABLE_FROM = 0.97
"""A feature that known rows would have to lose this often is dropped."""


class Settings(NamedTuple):
    """How one column is fitted.

    Attributes
    ----------
    encoding : the graph's, with its rules
    most_examples : the known rows that the learners get
    enough_cases : the held-out rows that the check needs, where it is clear that there is skill
    wants_typical : whether a number's fill is a typical value, or else an expected one
    is_asked_for
        Whether the user named the column, so that a date is filled although it may not have happened.
    """

    encoding: Encoding
    most_examples: int
    enough_cases: int
    wants_typical: bool
    is_asked_for: bool
    seed: int


class Trial(NamedTuple):
    """A pipeline with its training rows' `values`, and the features of the held-out rows and the gaps."""

    pipeline: Pipeline
    fitted: HeadFit
    values: np.ndarray
    held_out: Batch
    gaps: Batch


class Examples:
    """The known rows. The first `count` of `known_nodes` are the examples, to which the other arrays belong.

    Attributes
    ----------
    units : rows of one unit are held out together
    ranks : each unit's place in a random order, from which folds and parts are dealt
    regions : the `Region` that each row stands for when it is held out
    weights : they make the rows resemble the gaps
    gap_regions, is_gap_vouched : for a sample of the gaps, its region, and whether no exclusion covers it
    """

    def __init__(self, target: Target, settings: Settings) -> None:
        self.target = target
        self.settings = settings
        self._steps_at_home = target.store.steps_at_home(target.field)
        self._recipes = target.store.plan(target.field)
        self._blocks = target.store.blocks(target.home, self._recipes)
        rng = np.random.default_rng(settings.seed)
        known = target.shuffled(target.is_known, settings.seed)
        gaps = target.shuffled(target.is_gap, settings.seed)
        self._n_known = len(known)
        known = known[:MOST_RECALLED]

        surveyed = self._surveyable(known[:SURVEYED_ROWS])
        surveyed_gaps = self._surveyable(gaps[:SURVEYED_ROWS])
        known_per_gap = len(surveyed) / max(self._n_known, 1) * len(gaps) / max(len(surveyed_gaps), 1)
        survey = survey_gaps(surveyed, surveyed_gaps, known_per_gap, rng)
        self.pattern = survey.pattern
        self.apartness = survey.apartness
        if isinstance(target.field, Date) and not settings.is_asked_for:
            pending = find_pending(
                target.field, self.cells_of(known[:SURVEYED_ROWS]), surveyed, surveyed_gaps
            )
            if pending is not None:
                self.pattern = self.pattern._replace(exclusions=[pending, *self.pattern.exclusions])
        self._deal(known, survey.apartness, rng)

        # Even where nothing vouches for any gap, `complete` fills them as well as it can.
        is_vouched = survey.pattern.excluded_by(surveyed_gaps) < 0
        donors = np.flatnonzero(is_vouched | ~is_vouched.any())[:MOST_DONORS]
        self._gap_nodes = gaps[donors]
        self.is_gap_vouched = self.pattern.excluded_by(surveyed_gaps)[donors] < 0
        self.gap_regions = self.pattern.regions(surveyed_gaps)[donors]
        everything = self._take(self.nodes)
        self.weights = gap_weights(survey.leaves, everything)
        self.weights[self.regions == Region.IN_RUN] = 1
        rates = excess_rates(np.isnan(surveyed.values), np.isnan(surveyed_gaps.values[donors]))
        usable = {
            feature.name
            for feature, rate in zip(surveyed.features, rates, strict=True)
            if rate < UNAVAILABLE_FROM and not self._reads_target(feature.column)
        }
        self.shared = everything.only(usable)
        self._gaps = surveyed_gaps.take(donors).only(usable)
        self.cells = self.cells_of(self.nodes)

    @property
    def nodes(self) -> np.ndarray:
        return self.known_nodes[: self.count]

    @property
    def has_gaps(self) -> bool:
        return len(self._gap_nodes) > 0

    def cells_of(self, nodes: np.ndarray) -> np.ndarray:
        return self.target.nodes.take(self.target.cells, nodes)

    def at_edge(self) -> np.ndarray:
        """Which of the `known_nodes` lie nearest to the gaps that are beyond them all."""
        assert self.apartness is not None and self.apartness.at_edge is not None
        return self.apartness.at_edge.holds(self._take(self.known_nodes, [self.apartness.feature]))

    def recipes_of(self, names: Collection[str]) -> list[Recipe]:
        """Those of the blocks that have any of these features."""
        pairs = zip(self._recipes, self._blocks, strict=True)
        return [recipe for recipe, block in pairs if any(feature.name in names for feature in block.features)]

    def walks_for(self, reading: Reading) -> Walks:
        return Walks.plan(self._steps_at_home, reading.is_sparse)

    def without_features(self) -> "Examples":
        """The same rows, from which only a constant can be learned."""
        bare = copy(self)
        bare.shared = self.shared.only(())
        bare._gaps = self._gaps.only(())
        bare._steps_at_home = []
        return bare

    def fit(self, reading: Reading, is_held: np.ndarray, is_hidden: np.ndarray | None = None) -> Trial:
        """Fit to the examples that are not held out.

        Held-out values are hidden from every feature and learner. `is_hidden` marks more of the `known_nodes`
        to hide, beyond the examples.
        """
        field = self.target.field
        training = np.flatnonzero(~is_held)
        visible = np.concatenate([training, np.arange(self.count, len(self.known_nodes))])
        if is_hidden is not None:
            visible = visible[~is_hidden[visible]]
        walked = self._walked(reading, training, visible)
        rows = Rows(shared=self.shared, walks=walked.take(slice(self.count)))
        gaps = Rows(shared=self._gaps, walks=walked.take(slice(self.count, None)))
        task = Task(
            outputs=reading.outputs(self.cells[training], field),
            folds=self._folds[training],
            weights=self.weights[training] / self.weights[training].mean(),
            wants_typical=self.settings.wants_typical and reading.kind == "number",
            seed=self.settings.seed,
        )
        training_rows = rows.take(training)

        def recall(names: Sequence[str]) -> Known:
            if len(visible) == len(training):
                return Known(batch=training_rows.shared, outputs=task.outputs, folds=task.folds)
            nodes = self.known_nodes[visible]
            outputs = reading.outputs(self.cells_of(nodes), field)
            return Known(batch=self._take(nodes, names), outputs=outputs, folds=self._folds[visible])

        values = reading.values(self.cells[training], field)
        known = Training(
            rows=training_rows,
            values=values,
            task=task,
            recall=recall,
            gaps=gaps,
            own_cells=self._own_cells(),
        )
        pipeline, fitted = fit_pipeline(known, field, reading)
        return Trial(
            pipeline=pipeline,
            fitted=fitted,
            values=values,
            held_out=pipeline.describe(rows.take(np.flatnonzero(is_held)), field),
            gaps=pipeline.describe(gaps, field),
        )

    def _deal(self, known: np.ndarray, apartness: Apartness | None, rng: np.random.Generator) -> None:
        """Part the known rows into units, and take whole units as the examples."""
        values = np.zeros(len(known))
        if apartness is not None and apartness.run_share:
            values = self._take(known, [apartness.feature]).column(apartness.feature)
        units, is_run = units_of(apartness, values, rng)
        ranks = np.arange(len(known))
        if is_run.any():
            distinct, places = np.unique(units, return_inverse=True)
            ranks = rng.permutation(len(distinct))[places]
        sizes = np.cumsum(np.bincount(ranks))
        n_units = max(int(np.searchsorted(sizes, self.settings.most_examples, "right")), 2 * N_FOLDS)
        order = np.argsort(ranks >= n_units, kind="stable")
        self.known_nodes = known[order]
        self.count = int(np.count_nonzero(ranks < n_units))
        self._folds = ranks[order] % N_FOLDS
        self.ranks = ranks[order[: self.count]]
        is_told = apartness is not None and apartness.in_run is not None
        self.regions = np.where(is_run[order[: self.count]] & is_told, Region.IN_RUN, Region.AMONG_KNOWN)

    def _walked(self, reading: Reading, training: np.ndarray, visible: np.ndarray) -> Batch:
        """What walks find for the examples and then the gaps. A training row's own fold is hidden from it."""
        walks = self.walks_for(reading)
        nodes = np.concatenate([self.nodes, self._gap_nodes])
        if not walks.steps:
            return walks.evidence(self.target.field.name, [], len(nodes))
        # Where the examples are few of the known rows, several folds can be hidden at once.
        most = N_FOLDS if reading.n_outputs <= 2 else N_FOLDS // 3
        n_scenarios = math.ceil(most * self.count / self._n_known)
        hidden_in = np.full(len(self.known_nodes), ALWAYS_HIDDEN)
        hidden_in[training] = self._folds[training] % n_scenarios
        is_listed = np.ones(len(hidden_in), bool)
        is_listed[visible[len(training) :]] = False
        reached = self.target.walked(walks, reading, self.known_nodes[is_listed], hidden_in[is_listed])
        scenarios = np.full(len(nodes), hidden_in.max() + 1)
        scenarios[training] = hidden_in[training]
        own = [
            in_own_scenario(self.target.nodes.take(x, nodes), scenarios, 1 + reading.n_outputs)
            for x in reached
        ]
        # A long walk meets known values in proportion to their share, which at the fill is all of them.
        n_hidden = np.bincount(hidden_in[training], minlength=scenarios.max() + 1)
        visible_shares = 1 - (n_hidden + len(self.known_nodes) - len(visible)) / self._n_known
        first_walk = len(own) - len(walks.lengths)
        own[first_walk:] = [divided(sums, visible_shares[scenarios]) for sums in own[first_walk:]]
        return walks.evidence(self.target.field.name, own, len(nodes))

    def _own_cells(self) -> set[str]:
        pairs = zip(self._recipes, self._blocks, strict=True)
        own = [block for recipe, block in pairs if recipe.columns and not recipe.path]
        return {feature.name for block in own for feature in block.features}

    def _take(self, nodes: np.ndarray, names: Sequence[str] | None = None) -> Batch:
        return self.target.store.take(self.target.home, self._blocks, nodes, names)

    def _surveyable(self, nodes: np.ndarray) -> Batch:
        """The features without the target's own cell.

        Of those that read its values elsewhere, only the gaps count.
        """
        batch = self._take(nodes)
        batch = batch.only(
            {x.name for x in batch.features if x.distance != 0 or not self._reads_target(x.column)}
        )
        reads_target = [self._reads_target(feature.column) for feature in batch.features]
        batch.values[:, reads_target] *= 0
        return batch

    def _reads_target(self, column: object) -> bool:
        return getattr(column, "name", None) == self.target.field.name
