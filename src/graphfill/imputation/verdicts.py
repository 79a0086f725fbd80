"""Judge each target on the check, and say the result in words."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.metrics import average_precision_score

from graphfill.imputation import calibration
from graphfill.imputation.blend import PLAIN_SUM
from graphfill.imputation.layout import Checked, Scaling, Target
from graphfill.imputation.tuning import Outcome, Rule, claims, known_cells

FEWEST_VALUES = 5
SURE = 1.5
"""Standard errors by which the model must beat the mean for its fills to be used."""
CHANCE_CELLS = 20
GOOD_FROM, FAIR_FROM = 0.6, 0.25
"""Shares of the mean's error that the model removes."""
SHOWN_CELLS = 300
VERDICT_COLUMNS = ["column", "kind", "metric", "score", "baseline", "coverage", "held_out", "verdict", "note"]
CALIBRATION_COLUMNS = ["column", "stated", "observed", "count"]
HELD_OUT_COLUMNS = ["column", "predicted", "actual", "probability", "low", "high"]
NOTES = {
    "good": "Fills are usually right or close.",
    "fair": "Better than the {plain}, but single fills are often off.",
    "weak": "Do not trust single fills: they are little better than the {plain}.",
    "none": "Do not trust: neither the graph nor the other columns help, so gaps get the {plain}.",
    "unchecked": "Do not trust: too few known values to check, so gaps get the {plain}.",
}
CONSTANT = {"verdict": "good", "note": "Every held-out value is the same."}


class Judgement(NamedTuple):
    """The rule to fill by, its verdict, its calibration, and a sample of its held-out cells."""

    rule: Rule
    verdict: dict[str, Any]
    calibration: list[dict[str, Any]]
    cells: dict[str, np.ndarray]


class Check(NamedTuple):
    """A target's parts of the check. `weights` make the examples resemble its real gaps."""

    target: Target
    checked: Checked
    scaling: Scaling
    parts: Sequence[tuple[Rule, Outcome]]
    weights: np.ndarray

    @property
    def n_nodes(self) -> int:
        return sum(int(outcome.known.any(axis=1).sum()) for _, outcome in self.parts)


def judge(rule: Rule, check: Check) -> Judgement:
    """Score a target, and replace its rule by the mean unless it clearly beats that."""
    if check.n_nodes < FEWEST_VALUES:
        return unchecked(check.target, check.n_nodes)
    return (_judge_number if check.target.kind == "number" else _judge_claims)(rule, check)


def unchecked(target: Target, count: int) -> Judgement:
    """The judgement of a target with too few known values."""
    verdict = _verdict(target, "unchecked", "", np.nan, np.nan, count)
    if count == 0:
        verdict["note"] = "Do not trust: no value is known, so gaps get a placeholder."
    intervals = calibration.blind_intervals(np.zeros(0)) if target.kind == "number" else None
    return Judgement(_mean_rule(intervals), verdict, [], {})


def describe(verdicts: pd.DataFrame, most: int = 40) -> str:
    """A line per target, the least trustworthy first if there are too many to list."""
    if verdicts.empty:
        return "There are no columns to fill."
    shown = verdicts
    if len(verdicts) > most:
        shown = verdicts.sort_values("verdict", key=lambda x: -x.map(list(NOTES).index), kind="stable")[:most]
    width = min(30, max(len(name) for name in shown.index))
    lines = ["Scores on held-out values that did not tune the model:"]
    for name, row in shown.iterrows():
        plain = "mode" if row["metric"] == "accuracy" else "mean"
        score = (
            f"{row['metric']} {row['score']:z.2f} ({plain} {row['baseline']:z.2f})" if row["metric"] else ""
        )
        lines.append(f"  {name:<{width}}  {score:<25}  {row['verdict']}. {row['note']}")
    if len(verdicts) > most:
        counts = ", ".join(f"{count} {word}" for word, count in verdicts["verdict"].value_counts().items())
        lines.append(f"  ... and {len(verdicts) - most} more. In all: {counts}.")
    return "\n".join(lines)


def _beats_the_mean(check: Check) -> bool:
    """A paired test of the squared errors, over nodes."""
    pieces = []
    for _, (rows, values, known, evidence) in check.parts:
        errors = np.sum(known * np.stack([values, values - evidence.estimate]) ** 2, axis=2)
        pieces.append((check.weights[rows] * errors)[:, known.any(axis=1)])
    plain, ours = np.hstack(pieces)
    gains = plain - ours
    # Held-out nodes are each other's evidence, so a few of them can show a small gain by chance.
    by_chance = min(FAIR_FROM, CHANCE_CELLS / (len(gains) * len(check.checked.columns))) * plain.mean()
    return bool(gains.mean() > max(SURE * gains.std() / np.sqrt(len(gains)), by_chance, 1e-9))


def _judge_number(rule: Rule, check: Check) -> Judgement:
    helps, pieces = _beats_the_mean(check), []
    for tuned, outcome in check.parts:
        assert tuned.intervals is not None
        (evidence, values), (rows, places) = known_cells(outcome), np.nonzero(outcome.known)
        ends = (
            calibration.interval(evidence, tuned.intervals)
            if helps
            else tuned.intervals.blind[:, None] + 0 * values
        )
        weight = check.weights[outcome.rows[rows]] * check.checked.stands_for[places]
        spread = calibration.spread(evidence, tuned.intervals.slopes)
        pieces.append(
            (values, evidence.estimate * helps, spread, *ends, weight, check.checked.columns[places])
        )
    values, estimate, spread, low, high, weight, column = map(np.concatenate, zip(*pieces, strict=True))
    if helps and rule.intervals is not None:
        ends = calibration.central_range((values - estimate) / spread, weight)
        rule = rule._replace(intervals=rule.intervals._replace(ends=ends))
    else:
        rule = _mean_rule(calibration.blind_intervals(values, weight))

    centre = np.average(values, weights=weight)
    *errors, variance = (np.average((values - x) ** 2, weights=weight) for x in (estimate, 0, centre))
    constant = variance < 1e-12
    score, baseline = (1.0, 1.0) if constant else (1 - error / variance for error in errors)
    verdict = _verdict(check.target, _grade(score, baseline, helps), "R²", score, baseline, check.n_nodes)
    verdict |= CONSTANT if constant else {}
    verdict["coverage"] = float(np.average((low - 1e-6 <= values) & (values <= high + 1e-6), weights=weight))
    row = check.target.name, calibration.COVERAGE, verdict["coverage"], len(values)
    shown = _some(np.arange(len(values)), SHOWN_CELLS)
    scale, mean = check.scaling.scale[column[shown]], check.scaling.mean[column[shown]]
    figures = {"predicted": estimate, "actual": values, "low": low, "high": high}
    cells = {name: x[shown] * scale + mean for name, x in figures.items()}
    return Judgement(rule, verdict, [dict(zip(CALIBRATION_COLUMNS, row, strict=True))], cells)


class _Stated(NamedTuple):
    """Checked claims: each one's probability, truth and weight, and its stated and true level."""

    chance: np.ndarray
    hit: np.ndarray
    weight: np.ndarray
    level: np.ndarray
    true_level: np.ndarray


def _judge_claims(rule: Rule, check: Check) -> Judgement:
    category = check.target.kind == "category"
    ranked = not category and len(check.target.columns) > 1

    def scored(made: _Stated) -> float:
        if not ranked:
            return float(
                np.average(made.hit if category else made.hit == (made.chance > 0.5), weights=made.weight)
            )
        return (
            float(average_precision_score(made.hit, made.chance, sample_weight=made.weight))
            if made.hit.any()
            else 0.0
        )

    made, by_mean = _stated(check, by_model=True), _stated(check, by_model=False)
    score, baseline = scored(made), scored(by_mean)
    helps = _beats_the_mean(check) and score > baseline - 0.005
    if not helps:
        made, score, rule = by_mean, baseline, _mean_rule(None)
    metric = "average precision" if ranked else "accuracy"
    verdict = _verdict(check.target, _grade(score, baseline, helps), metric, score, baseline, check.n_nodes)
    if ranked and verdict["verdict"] == "weak":
        verdict["note"] = "Fit for ranking each node's attributes; do not trust single fills."
    verdict |= CONSTANT if not ranked and baseline == 1 else {}
    if category:
        shown, predicted, actual = _some(np.arange(len(made.hit)), SHOWN_CELLS), made.level, made.true_level
    else:
        shown = np.concatenate(
            [_some(np.flatnonzero(made.hit == x), SHOWN_CELLS // 2) for x in (False, True)]
        )
        predicted, actual = made.chance, made.hit.astype(float)
    cells = {"predicted": predicted[shown], "actual": actual[shown], "probability": made.chance[shown]}
    return Judgement(rule, verdict, _reliability(check.target, made), cells)


def _stated(check: Check, by_model: bool) -> _Stated:
    columns, pieces = check.checked.columns, []
    for tuned, outcome in check.parts:
        evidence = outcome.evidence._replace(estimate=outcome.evidence.estimate * by_model)
        made = claims(check.target, outcome._replace(evidence=evidence), check.scaling, columns)
        chance = calibration.probability(made.score, tuned.curve) if by_model else made.score
        weight = check.weights[outcome.rows[made.rows]] * check.checked.stands_for[made.places]
        truth = outcome.values * check.scaling.scale[columns] + check.scaling.mean[columns]
        pieces.append((chance, made.hit, weight, made.places, truth.argmax(axis=1)[made.rows]))
    return _Stated(*map(np.concatenate, zip(*pieces, strict=True)))


def _reliability(target: Target, made: _Stated) -> list[dict[str, Any]]:
    """The stated and the observed probability, in ten equally wide bins."""
    bins, rows = np.minimum(made.chance * 10, 9).astype(int), []
    for own in (bins == number for number in np.unique(bins)):
        shares = (float(np.average(x[own], weights=made.weight[own])) for x in (made.chance, made.hit))
        rows.append(dict(zip(CALIBRATION_COLUMNS, [target.name, *shares, int(own.sum())], strict=True)))
    return rows


def _mean_rule(intervals: calibration.Intervals | None) -> Rule:
    return Rule(np.zeros(0), PLAIN_SUM, None, intervals)


def _grade(score: float, baseline: float, helps: bool) -> str:
    if not helps:
        return "none"
    removed = (score - max(baseline, 0)) / max(1 - max(baseline, 0), 1e-9)
    return "good" if removed >= GOOD_FROM else "fair" if removed >= FAIR_FROM else "weak"


def _verdict(
    target: Target, word: str, metric: str, score: float, baseline: float, count: int
) -> dict[str, Any]:
    note = NOTES[word].format(plain="mode" if target.kind == "category" else "mean")
    values = [target.name, target.kind, metric, float(score), float(baseline), np.nan, count, word, note]
    return dict(zip(VERDICT_COLUMNS, values, strict=True))


def _some(cells: np.ndarray, most: int) -> np.ndarray:
    return np.random.default_rng(0).choice(cells, min(len(cells), most), replace=False)
