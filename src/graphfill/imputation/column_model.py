"""One column's pipeline, with all that the check found."""

from typing import Any, NamedTuple

import numpy as np

from graphfill.columns import Field
from graphfill.columns.fields import Number
from graphfill.imputation import verdicts
from graphfill.imputation.check.calibration import Calibration, Support, corrected
from graphfill.imputation.check.cases import level_shares
from graphfill.imputation.check.examples import Examples, Settings
from graphfill.imputation.check.kinds import kinds_of, lacks_of
from graphfill.imputation.check.pattern import GapPattern
from graphfill.imputation.check.scorecard import Policy, Scorecard, score_cases
from graphfill.imputation.check.trials import check_and_fit
from graphfill.imputation.features.evidence.known import Known
from graphfill.imputation.features.evidence.walks import Walks
from graphfill.imputation.features.feature import Batch, Recipe
from graphfill.imputation.heads.levels import best_first
from graphfill.imputation.learners.spread import CHANCES
from graphfill.imputation.pipeline import Pipeline, Rows
from graphfill.imputation.readings import Guess, Reading
from graphfill.imputation.target import Target
from graphfill.imputation.verdicts import FindingRows

NO_DOUBT = -1
DOUBTS = (
    "the check shows no skill for gaps like these",
    "no held-out case is like them",
    "too few values are known",
    "their inputs are far from those of the fit",
)
NO_SKILL, NO_CASES, TOO_FEW, DRIFTED = range(len(DOUBTS))
MARGINAL_LEVELS = 8


class Judged(NamedTuple):
    """A calibrated guess at some rows, and for each its position in the model's `doubts`, or `NO_DOUBT`."""

    guess: Guess
    doubts: np.ndarray


class ColumnModel(NamedTuple):
    """With too few known values there is no `pipeline`, and no `scorecard` if no case is like any gap.

    Attributes
    ----------
    recipes : the blocks that the pipeline and the pattern read
    marginal : the known values' quantiles at `CHANCES`, or each level's share
    n_examples : the rows that it was fitted to
    """

    name: str
    reading: Reading
    recipes: list[Recipe]
    walks: Walks
    pipeline: Pipeline | None
    pattern: GapPattern
    calibration: Calibration
    marginal: np.ndarray
    n_examples: int
    scorecard: Scorecard | None

    @property
    def doubts(self) -> list[str]:
        """Each reason, in words, for which it may leave a gap blank."""
        return [*DOUBTS, *(exclusion.reason for exclusion in self.pattern.exclusions)]

    @property
    def inputs(self) -> set[str]:
        return {*self.pattern.inputs, *(self.pipeline.inputs if self.pipeline else ())}

    def judge(self, rows: Rows, field: Field) -> Judged:
        if self.pipeline is None:
            return Judged(
                guess=self._marginal_guess(len(rows.shared)), doubts=np.full(len(rows.shared), TOO_FEW)
            )
        described = self.pipeline.describe(rows, field)
        kinds = kinds_of(
            self.pattern.regions(rows.shared), lacks_of(np.isnan(described.values), self.pipeline.relevance)
        )
        guess = corrected(self.pipeline.predict(described), self.reading, self.calibration, kinds)
        support = self.calibration.support[kinds]
        doubts = np.select(
            [support == Support.NO_SKILL, support == Support.NO_CASES], [NO_SKILL, NO_CASES], NO_DOUBT
        )
        doubts[_has_drifted(rows.shared.only(self.pipeline.inputs))] = DRIFTED
        excluded = self.pattern.excluded_by(rows.shared)
        doubts = np.where(excluded >= 0, len(DOUBTS) + excluded, doubts)
        is_unchecked = (doubts != NO_DOUBT) & (doubts != NO_SKILL)
        guess.certainty[is_unchecked] = self._marginal_certainty(guess.take(is_unchecked))
        return Judged(guess=guess, doubts=doubts)

    def findings(self, policy: Policy) -> FindingRows:
        """This column's rows of the estimator's tables, but for `held_out_`."""
        kind = {"direction": "number", "list": "binary"}.get(self.reading.kind, self.reading.kind)
        verdict = {
            "column": self.name,
            "kind": kind,
            "metric": "",
            "held_out": 0,
            "typical_error": "",
            "helped": "",
        }
        if self.scorecard is None or self.pipeline is None:
            note = verdicts.NOTES["unchecked"]
            if not self.n_examples:
                note = "Do not trust: no value is known, so gaps get a placeholder."
            return {"verdicts": [verdict | {"verdict": "unchecked", "note": note}]}
        findings = self.scorecard.findings(self.name, policy)
        importances = (
            verdicts.importance_rows(self.name, self.pipeline.shares()) if self.scorecard.has_skill else []
        )
        verdict |= findings["verdicts"][0] | {"helped": verdicts.what_helped(importances)}
        return findings | {"verdicts": [verdict], "importances": importances}

    def _marginal_guess(self, n_rows: int) -> Guess:
        if self.reading.has_levels:
            row = Guess(
                *(
                    x[:, :MARGINAL_LEVELS]
                    for x in best_first(np.arange(len(self.marginal)), self.marginal[None])
                )
            )
        else:
            median = self.marginal[None, [len(CHANCES) // 2]].astype(np.float32)
            row = Guess(
                values=median, certainty=np.abs(self.marginal - median).mean(axis=1, keepdims=True) + 1e-6
            )
        return Guess(values=np.tile(row.values, (n_rows, 1)), certainty=np.tile(row.certainty, (n_rows, 1)))

    def _marginal_certainty(self, guess: Guess) -> np.ndarray:
        """A guess that nothing has checked is stated as no surer than the column as a whole makes it."""
        if not self.reading.has_levels:
            central = self.marginal[(CHANCES >= 0.05) & (CHANCES <= 0.95)]
            spreads = np.abs(self.reading.errors(central, guess.values)).mean(axis=1, keepdims=True)
            return np.maximum(guess.certainty, spreads)
        shares = self.marginal[guess.values[:, :1].astype(int)]
        return guess.certainty * np.minimum(shares / np.maximum(guess.certainty[:, :1], 1e-9), 1)


def fit_column(target: Target, settings: Settings) -> tuple[ColumnModel, dict[str, Any]]:
    """The model, and its held-out cases in the user's units."""
    field = target.field
    known = target.nodes.where(target.is_known)
    reading = Reading.usual(field)
    model = ColumnModel(
        name=field.name,
        reading=reading,
        recipes=[],
        walks=Walks([], []),
        pipeline=None,
        pattern=GapPattern([]),
        calibration=Calibration.without_cases(),
        marginal=np.zeros(0),
        n_examples=len(known),
        scorecard=None,
    )
    if len(known) < verdicts.FEWEST_VALUES:
        return model._replace(marginal=_marginal(target.nodes.take(target.cells, known), field, reading)), {}

    examples = Examples(target, settings)
    cases, final = check_and_fit(examples)
    pipeline = final.pipeline
    reading = pipeline.reading
    # What names nodes by their numbers is gathered again from each graph that is filled.
    nothing = Known(
        examples.shared.take(slice(0)), reading.outputs(examples.cells[:0], field), np.zeros(0, int)
    )
    model = model._replace(
        reading=reading,
        walks=examples.walks_for(reading) if pipeline.uses_walks else model.walks,
        pipeline=pipeline.refit(lambda _: nothing),
        pattern=examples.pattern,
        marginal=_marginal(examples.cells, field, reading),
        n_examples=examples.count,
    )
    model = model._replace(recipes=examples.recipes_of(model.inputs))
    if cases is None:
        return model, {}
    calibration = Calibration.fit(cases, reading)
    if not pipeline.relevance.any():
        calibration.support[calibration.support == Support.SKILL] = Support.NO_SKILL
    gap_kinds = kinds_of(examples.gap_regions, lacks_of(np.isnan(final.gaps.values), pipeline.relevance))
    gap_kinds = gap_kinds[examples.is_gap_vouched] if examples.has_gaps else cases.kinds.min(keepdims=True)
    scored = score_cases(cases, calibration, gap_kinds, field, reading)
    if scored is None:
        return model._replace(calibration=calibration), {}
    return model._replace(calibration=calibration, scorecard=scored[0]), scored[1]


def _marginal(cells: Any, field: Field, reading: Reading) -> np.ndarray:
    if reading.has_levels:
        return level_shares(reading.outputs(cells, field), reading)
    return np.quantile(reading.values(cells, field), CHANCES) if len(cells) else np.zeros(len(CHANCES))


def _has_drifted(batch: Batch) -> np.ndarray:
    """Which rows have a number that is far from the fit's, in a column that has drifted."""
    found = np.zeros(len(batch), bool)
    for feature in batch.features:
        column = feature.column
        if isinstance(column, Number) and column.drifted and feature.units is not None:
            values = batch.column(feature.name)
            is_cell = feature.distance is not None and not column.is_rescaled
            found |= (
                column.is_far(column.in_units(values)) if is_cell else ~np.isnan(values) & column.is_rescaled
            )
    return found
