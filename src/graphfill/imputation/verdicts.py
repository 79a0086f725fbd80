"""Judge each target on the check, and say the result in words."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.metrics import average_precision_score

from graphfill.imputation import calibration
from graphfill.imputation.layout import Scaling, Target
from graphfill.imputation.tuning import Outcome, Rule, claims, known_cells

FEWEST_VALUES = 5
SURE = 1.5
"""Standard errors by which the model must beat the mean for its fills to be used."""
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


class Judgement(NamedTuple):
    """The rule to fill by, its verdict, its calibration, and a sample of its held-out cells."""

    rule: Rule
    verdict: dict[str, Any]
    calibration: list[dict[str, Any]]
    cells: dict[str, np.ndarray]


def unchecked(target: Target, rule: Rule, count: int) -> Judgement:
    """The judgement of a target with too few known values."""
    verdict = _verdict(target, "unchecked", "", np.nan, np.nan, count)
    if count == 0:
        verdict["note"] = "Do not trust: no value is known, so gaps get a placeholder."
    return Judgement(_fallback(target, rule, calibration.blind_intervals(np.zeros(0))), verdict, [], {})


def judge(
    target: Target,
    rule: Rule,
    check: Sequence[tuple[Rule, Outcome]],
    weights: np.ndarray,
    scaling: Scaling,
    columns: np.ndarray,
) -> Judgement:
    """Score a target under `weights`, a weight per example, and fall back to its mean unless that is beaten."""
    count = sum(int(outcome.known.any(axis=1).sum()) for _, outcome in check)
    if count < FEWEST_VALUES:
        return unchecked(target, rule, count)
    helps = _beats_the_mean([outcome for _, outcome in check], weights)
    if target.kind == "number":
        return _judge_number(target, rule, check, weights, scaling, columns, helps, count)
    return _judge_claims(target, rule, check, weights, scaling, columns, helps, count)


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
        score = f"{row['metric']} {row['score']:.2f} ({plain} {round(row['baseline'], 2) + 0:.2f})"
        lines.append(
            f"  {name:<{width}}  {score if row['metric'] else '':<25}  {row['verdict']}. {row['note']}"
        )
    if len(verdicts) > most:
        counts = ", ".join(f"{count} {word}" for word, count in verdicts["verdict"].value_counts().items())
        lines.append(f"  ... and {len(verdicts) - most} more. In all: {counts}.")
    return "\n".join(lines)


def _beats_the_mean(outcomes: Sequence[Outcome], weights: np.ndarray) -> bool:
    gains = np.concatenate(
        [
            (
                weights[x.rows]
                * np.sum(x.known * (x.values**2 - (x.values - x.evidence.estimate) ** 2), axis=1)
            )[x.known.any(axis=1)]
            for x in outcomes
        ]
    )
    return bool(gains.mean() > SURE * gains.std() / np.sqrt(len(gains)) + 1e-9)


def _judge_number(
    target: Target,
    rule: Rule,
    check: Sequence[tuple[Rule, Outcome]],
    weights: np.ndarray,
    scaling: Scaling,
    columns: np.ndarray,
    helps: bool,
    count: int,
) -> Judgement:
    pieces = []
    for tuned, outcome in check:
        assert tuned.intervals is not None
        evidence, values = known_cells(outcome)
        rows, places = np.nonzero(outcome.known)
        spread = calibration.spread(evidence, tuned.intervals.slopes)
        ends = (
            calibration.interval(evidence, tuned.intervals)
            if helps
            else np.add.outer(tuned.intervals.blind, 0 * values)
        )
        pieces.append(
            (values, evidence.estimate * helps, spread, *ends, weights[outcome.rows[rows]], columns[places])
        )
    values, estimate, spread, low, high, weight, column = map(np.concatenate, zip(*pieces, strict=True))
    intervals = calibration.blind_intervals(values, weight)
    if helps:
        assert rule.intervals is not None
        rule = rule._replace(
            intervals=rule.intervals._replace(
                ends=calibration.central_range((values - estimate) / spread, weight)
            )
        )
    else:
        rule = _fallback(target, rule, intervals)
    variance = np.average((values - np.average(values, weights=weight)) ** 2, weights=weight)
    constant = variance < 1e-12
    errors = [np.average((values - x) ** 2, weights=weight) for x in (estimate, 0)]
    score, baseline = (1.0, 1.0) if constant else (1 - error / variance for error in errors)
    verdict = _verdict(target, _grade(score, baseline, helps), "R²", score, baseline, count)
    if constant:
        verdict.update(verdict="good", note="Every held-out value is the same.")
    verdict["coverage"] = float(np.average((low - 1e-6 <= values) & (values <= high + 1e-6), weights=weight))
    stated = {"stated": calibration.COVERAGE, "observed": verdict["coverage"], "count": len(values)}
    shown = _shown(len(values))
    cells = {
        name: x[shown] * scaling.scale[column[shown]] + scaling.mean[column[shown]]
        for name, x in {"predicted": estimate, "actual": values, "low": low, "high": high}.items()
    }
    return Judgement(rule, verdict, [{"column": target.name, **stated}], cells)


def _judge_claims(
    target: Target,
    rule: Rule,
    check: Sequence[tuple[Rule, Outcome]],
    weights: np.ndarray,
    scaling: Scaling,
    columns: np.ndarray,
    helps: bool,
    count: int,
) -> Judgement:
    def made(by_model: bool) -> list[np.ndarray]:
        pieces = []
        for tuned, outcome in check:
            evidence = outcome.evidence._replace(estimate=outcome.evidence.estimate * by_model)
            score, hit, rows, places = claims(target, outcome._replace(evidence=evidence), scaling, columns)
            chance = calibration.probability(score, tuned.curve) if by_model else score
            level = (outcome.values * scaling.scale[columns] + scaling.mean[columns]).argmax(axis=1)[rows]
            pieces.append((chance, hit, weights[outcome.rows[rows]], places, level))
        return [np.concatenate(x) for x in zip(*pieces, strict=True)]

    ranked = target.kind == "binary" and len(columns) > 1

    def scored(chance: np.ndarray, hit: np.ndarray, weight: np.ndarray, *_: np.ndarray) -> float:
        if ranked:
            return float(average_precision_score(hit, chance, sample_weight=weight)) if hit.any() else 0.0
        return float(np.average(hit if target.kind == "category" else hit == (chance > 0.5), weights=weight))

    by_model, by_mean = made(True), made(False)
    score, baseline = scored(*by_model), scored(*by_mean)
    if not helps or score < baseline - 0.005:
        helps, by_model, score, rule = False, by_mean, baseline, _fallback(target, rule, None)
    chance, hit, weight, level, true_level = by_model
    metric = "average precision" if ranked else "accuracy"
    verdict = _verdict(target, _grade(score, baseline, helps), metric, score, baseline, count)
    if ranked and verdict["verdict"] == "weak":
        verdict["note"] = "Fit for ranking each node's attributes; do not trust single fills."
    if not ranked and baseline == 1:
        verdict.update(verdict="good", note="Every held-out value is the same.")
    bins = np.minimum(chance * 10, 9).astype(int)
    table = [
        {
            "column": target.name,
            "stated": float(np.average(chance[own], weights=weight[own])),
            "observed": float(np.average(hit[own], weights=weight[own])),
            "count": int(own.sum()),
        }
        for own in (bins == number for number in np.unique(bins))
    ]
    shown = _shown(len(hit))
    predicted, actual = (level, true_level) if target.kind == "category" else (chance, hit.astype(float))
    cells = {"predicted": predicted[shown], "actual": actual[shown], "probability": chance[shown]}
    return Judgement(rule, verdict, table, cells)


def _fallback(target: Target, rule: Rule, intervals: calibration.Intervals | None) -> Rule:
    return Rule(np.zeros_like(rule.weights), None, intervals if target.kind == "number" else None)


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


def _shown(count: int) -> np.ndarray:
    return np.random.default_rng(0).choice(count, min(count, SHOWN_CELLS), replace=False)
