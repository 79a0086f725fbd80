"""A column's scores, for whichever of its gaps are written."""

from typing import Any, NamedTuple

import numpy as np
from sklearn.metrics import roc_auc_score

from graphfill.columns import Field
from graphfill.columns.fields import Scalar
from graphfill.imputation import verdicts
from graphfill.imputation.check.calibration import Calibration, Support, needed_stretch, shifted
from graphfill.imputation.check.cases import Cases
from graphfill.imputation.check.kinds import N_KINDS
from graphfill.imputation.readings import Reading
from graphfill.imputation.verdicts import FindingRows

RARE_BELOW = 0.2
TOP_SHARE = 0.05
GOOD_AUC = 0.9
FAIR_AUC = 0.7


class Policy(NamedTuple):
    """Which gaps are written: all if `complete`, else those that are vouched for and sure enough."""

    complete: bool
    min_confidence: float | None

    @property
    def threshold(self) -> float:
        if self.min_confidence is not None:
            return self.min_confidence
        return 0.0 if self.complete else 0.5


class Ranking(NamedTuple):
    """How well a rare `level` is ranked.

    `lift` is its share among the top twentieth, over its share in all.
    """

    level: str
    auc: float
    lift: float


class Scorecard(NamedTuple):
    """For each case, its loss and the baseline's, but not its value, so that this can be saved.

    Attributes
    ----------
    weights : they make the cases resemble the gaps
    is_vouched : whether the case's kind shows skill or a rule solves it, and no rule refuses it
    losses, baseline_losses : squared errors over the variance, or 1 for a wrong level
    stated : the chance that a level is right, or for a number whether its interval holds it
    """

    metric: str
    n_units: int
    has_skill: bool
    weights: np.ndarray
    is_vouched: np.ndarray
    losses: np.ndarray
    baseline_losses: np.ndarray
    stated: np.ndarray
    typical_error: str
    ranking: Ranking | None

    @property
    def has_levels(self) -> bool:
        return self.metric in ("accuracy", "precision")

    def is_eligible(self, policy: Policy) -> np.ndarray:
        return self.is_vouched | policy.complete

    def is_written(self, policy: Policy) -> np.ndarray:
        return self.is_eligible(policy) & ((self.stated >= policy.threshold) | (not self.has_levels))

    def findings(self, name: str, policy: Policy) -> FindingRows:
        """The score is of the cases that would be written or, if there are none, of all."""
        written = self.is_written(policy)
        weights = self.weights * written if written.any() else self.weights
        score = 1 - float(np.average(self.losses, weights=weights))
        baseline = 1 - float(np.average(self.baseline_losses, weights=weights))
        helps = self.has_skill or bool(self.is_vouched.any() and not policy.complete)
        word, note = verdicts.grade(
            score, baseline, "category" if self.has_levels else "number", self.n_units, helps
        )
        verdict = {
            "metric": self.metric,
            "score": score,
            "baseline": baseline,
            "held_out": self.n_units,
            "verdict": word,
            "note": note,
            "typical_error": self.typical_error,
        }
        if self.ranking is not None:
            verdict |= _ranking_verdict(self.ranking, self.has_skill, word)
        if not self.has_levels:
            coverage = float(np.average(self.stated, weights=weights))
            count = int(np.count_nonzero(weights))
            calibration = {"column": name, "stated": verdicts.COVERAGE, "observed": coverage, "count": count}
            return {"verdicts": [verdict | {"coverage": coverage}], "calibration": [calibration]}
        eligible = self.weights * self.is_eligible(policy)
        return {
            "verdicts": [verdict],
            "calibration": verdicts.reliability_rows(name, self.stated, 1 - self.losses, weights),
            "thresholds": verdicts.threshold_rows(
                name, self.stated, 1 - self.losses, eligible, self.weights.sum()
            ),
        }


def score_cases(
    cases: Cases, calibration: Calibration, gap_kinds: np.ndarray, field: Field, reading: Reading
) -> tuple[Scorecard, dict[str, Any]] | None:
    """The scorecard, and its cases in the user's units; None if no case is like any gap."""
    checked = gap_kinds[calibration.support[gap_kinds] != Support.NO_CASES]
    if not len(checked):
        return None
    gaps_by_kind = np.bincount(calibration.stand_ins[checked], minlength=N_KINDS)
    cases = cases.take(gaps_by_kind[cases.kinds] > 0)
    weights = cases.weights * gaps_by_kind[cases.kinds] / np.bincount(cases.kinds, cases.weights)[cases.kinds]
    weights /= weights.sum()
    has_skill = calibration.support[cases.kinds] == Support.SKILL
    card = Scorecard(
        metric="",
        n_units=len(np.unique(cases.units)),
        has_skill=bool(has_skill.any()),
        weights=weights,
        is_vouched=(has_skill | cases.is_exact) & ~cases.is_refused,
        losses=1 - cases.right,
        baseline_losses=1 - cases.typical_right,
        stated=cases.confidence,
        typical_error="",
        ranking=None,
    )
    corrections = calibration.corrections[cases.kinds]
    if reading.has_levels:
        return _of_levels(card, cases, corrections, field, reading)
    assert isinstance(field, Scalar)
    return _of_numbers(card, cases, np.exp(corrections), field, reading)


def _of_levels(
    card: Scorecard, cases: Cases, shifts: np.ndarray, field: Field, reading: Reading
) -> tuple[Scorecard, dict[str, Any]]:
    stated = np.where(cases.is_exact, 1, shifted(cases.confidence, shifts))
    card = card._replace(metric="precision" if reading.kind == "list" else "accuracy", stated=stated)
    names = np.array([*level_names(field, reading), None], object)
    shown = {
        "predicted": names[cases.written.astype(int)],
        "actual": names[cases.actual.astype(int)],
        "probability": stated,
    }
    if reading.kind == "list":
        shown["actual"] = np.where(cases.right >= 0.5, shown["predicted"], shown["actual"])
    second_share = card.weights @ cases.actual
    if (
        reading.kind == "category"
        and len(reading.levels) == 2
        and 0 < min(second_share, 1 - second_share) < RARE_BELOW
    ):
        rare = int(second_share < 0.5)
        chances = np.where(cases.written == rare, stated, 1 - stated)
        card = card._replace(ranking=_ranking(str(names[rare]), cases.actual == rare, chances, card.weights))
        shown |= {"rare_level": np.full(len(chances), names[rare], object), "rare_probability": chances}
    return card, shown


def _of_numbers(
    card: Scorecard, cases: Cases, stretch: np.ndarray, field: Scalar, reading: Reading
) -> tuple[Scorecard, dict[str, Any]]:
    deviations = reading.errors(cases.actual, cases.typical)
    variance = card.weights @ (deviations - card.weights @ deviations) ** 2 + 1e-12
    errors = reading.errors(cases.actual, cases.written)
    shown = {
        "predicted": field.rounded(reading.in_units(cases.written, field)),
        "actual": field.rounded(reading.in_units(cases.written + errors, field)),
        "low": reading.in_units(cases.estimates + stretch * cases.below, field),
        "high": reading.in_units(cases.estimates + stretch * cases.above, field),
    }
    shown["low"] = np.where(cases.is_exact, shown["predicted"], np.minimum(shown["low"], shown["predicted"]))
    shown["high"] = np.where(
        cases.is_exact, shown["predicted"], np.maximum(shown["high"], shown["predicted"])
    )
    weights = card.weights * card.is_vouched if card.is_vouched.any() else card.weights
    card = card._replace(
        metric="R²"
        if field.scale.name == "plain" or reading.kind == "direction"
        else f"{field.scale.name} R²",
        losses=errors**2 / variance,
        baseline_losses=deviations**2 / variance,
        stated=(needed_stretch(cases, reading) <= stretch).astype(float),
        typical_error=verdicts.typical_error(field, shown["predicted"], shown["actual"], weights),
    )
    return card, {name: as_shown(values, field) for name, values in shown.items()}


def level_names(field: Field, reading: Reading) -> list[Any]:
    """A category's levels, or the codes that a number is read as."""
    if isinstance(field, Scalar):
        return field.decode(reading.levels).astype(np.int64).tolist()
    return field.levels


def as_shown(values: np.ndarray, field: Field) -> np.ndarray:
    """Numbers as they are, and a date's seconds as moments."""
    return field.moments(values) if field.kind == "date" else values  # type: ignore[attr-defined]


def _ranking(level: str, is_rare: np.ndarray, chances: np.ndarray, weights: np.ndarray) -> Ranking:
    order = np.argsort(-chances, kind="stable")
    top = order[: np.searchsorted(np.cumsum(weights[order]), TOP_SHARE) + 1]
    lift = np.average(is_rare[top], weights=weights[top]) / (weights @ is_rare)
    return Ranking(
        level=level, auc=float(roc_auc_score(is_rare, chances, sample_weight=weights)), lift=float(lift)
    )


def _ranking_verdict(ranking: Ranking, has_skill: bool, word: str) -> dict[str, Any]:
    """A rare label is judged by how well it ranks, as nearly every fill is the common level."""
    figures = {"auc": ranking.auc, "lift": ranking.lift}
    if not has_skill:
        return figures
    if ranking.auc >= GOOD_AUC:
        word = "good"
    elif ranking.auc >= FAIR_AUC and word != "good":
        word = "fair"
    note = (
        f"{ranking.level!r} is rare, so rank by its probability: AUC {ranking.auc:.2f}, "
        f"and the top {TOP_SHARE:.0%} have it {ranking.lift:.1f} times as often as all rows do."
    )
    return figures | {"verdict": word, "note": note}
