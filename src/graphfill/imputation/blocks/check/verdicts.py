"""Judge each target on its held-out cells, and say the result in words."""

from collections.abc import Sequence
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.metrics import average_precision_score

from graphfill.columns import Field
from graphfill.columns.fields import Date, Scalar
from graphfill.imputation.blocks.check import calibration
from graphfill.imputation.blocks.check.calibration import Errors, Evidence
from graphfill.imputation.blocks.features import NEIGHBOURS
from graphfill.imputation.blocks.layout import Part, Target

FEWEST_VALUES = 5
SURE = 1.5
"""Standard errors by which the model must beat the mean for its fills to be used."""
CHANCE_CELLS = 20
GOOD_FROM, FAIR_FROM = 0.6, 0.25
"""Shares of the mean's error that the model removes."""
NEARLY_ALWAYS = 0.9
SHOWN_CELLS, COVERAGE_SETS = 300, 3
SECONDS = {"year": 31_557_600, "day": 86_400, "hour": 3600, "minute": 60, "second": 1}
NAMED_FROM, MOST_NAMED = 0.1, 3
THRESHOLDS = np.arange(20) / 20
COLUMNS = {
    "verdicts": [
        *("column", "kind", "metric", "score", "baseline", "coverage", "held_out", "verdict", "note"),
        *("typical_error", "helped"),
    ],
    "calibration": ["column", "stated", "observed", "count"],
    "thresholds": ["column", "min_confidence", "share_filled", "accuracy"],
    "importances": ["column", "source", "share"],
    "held_out": ["column", "predicted", "actual", "probability", "low", "high"],
}
NOTES = {
    "good": "Fills are usually {near}.",
    "fair": "Better than the {plain}, but single fills are often off.",
    "weak": "Do not trust single fills: they are little better than the {plain}.",
    "none": "Do not trust: nothing beat the {plain} on held-out values, so gaps get a typical value.",
    "unchecked": "Do not trust: too few known values to check, so gaps get a typical value.",
}
NOTES_IF_RIGHT = {
    "good": "Fills are nearly always right.",
    "fair": "Fills are nearly always right, and more often than the mode.",
    "weak": "Fills are nearly always right, but so is the mode.",
    "none": "Nearly all values are the same. Nothing foretells the others, so gaps get the mode.",
}
NOTES_IF_RANKED = {
    "fair": "The likeliest items are often right, but a fill is rarely the whole truth.",
    "weak": "Fit for ranking each node's attributes; do not trust single fills.",
}
CONSTANT = {"verdict": "good", "note": "Every held-out value is the same."}

Findings = dict[str, list[dict[str, Any]]]
"""Rows for the tables in `COLUMNS`, without their first column."""


class Scores(NamedTuple):
    """Estimates of held-out cells beside their values, of shape (n_rows, n_columns).

    Of a target with levels, `levels` says which each cell stands for. `missed` counts the true levels of each
    row that are not among them.
    """

    estimates: np.ndarray
    values: np.ndarray
    levels: Any = None
    missed: Any = 0.0


class Check(NamedTuple):
    """A target's held-out cells by the `model` and by the `plain` mean or mode.

    `weights` broadcast to the cells, are zero for unknown ones, and make the others resemble the real gaps.
    The true `level` of a category has the shape (n_rows,).
    """

    target: Target
    field: Field | None
    model: Scores
    plain: Scores
    weights: np.ndarray
    level: Any = None

    def helps(self, by_neighbours: bool = True) -> bool:
        """Whether the model beats the mean, in a paired test of the squared errors over nodes."""
        plain, ours = (
            np.sum(self.weights * (x.values - x.estimates) ** 2, axis=1) + x.missed * self.weights[:, 0]
            for x in (self.plain, self.model)
        )
        gains = plain - ours
        # Held-out nodes are each other's evidence, so a few of them can show a small gain by chance.
        by_chance = min(FAIR_FROM, CHANCE_CELLS / self.plain.values.size) * plain.mean() * by_neighbours
        return bool(gains.mean() > max(SURE * gains.std() / np.sqrt(len(gains)), by_chance, 1e-9))


def grade(score: float, baseline: float, kind: str, count: int, helps: bool | None = None) -> tuple[str, str]:
    """The verdict and its note, for a score on `count` nodes beside that of the mean or mode.

    `kind` "category" marks an accuracy. By default the fills help if their score is the higher.
    """
    removed = (score - max(baseline, 0)) / max(1 - max(baseline, 0), 1e-9)
    word = "good" if removed >= GOOD_FROM else "fair" if removed >= FAIR_FROM else "weak"
    word = (
        "unchecked"
        if count < FEWEST_VALUES
        else word
        if (removed > 0 if helps is None else helps)
        else "none"
    )
    notes = NOTES | NOTES_IF_RIGHT if kind == "category" and score >= NEARLY_ALWAYS else NOTES
    return word, notes[word].format(
        plain="mode" if kind == "category" else "mean", near="close" if kind == "number" else "right"
    )


def unchecked(target: Target, count: int) -> Findings:
    """The findings on a target with too few known values."""
    verdict = _verdict(target, "", np.nan, np.nan, min(count, FEWEST_VALUES - 1), False)
    if count == 0:
        verdict["note"] = "Do not trust: no value is known, so gaps get a placeholder."
    return {"verdicts": [verdict]}


def judge_numbers(check: Check, evidence: Evidence, part: Part, helps: bool) -> tuple[Errors, Findings]:
    """The distribution of the errors, and the findings. Cells are on the common scale of `part`.

    `check.model` has the fills as they would be written, and `evidence` their unrounded estimates.
    """
    known = np.broadcast_to(check.weights > 0, check.model.values.shape)
    flat = (*check.model[:2], check.plain.estimates, check.weights, part.mean, part.scale, *evidence)
    fills, values, plain, weight, mean, scale, *rest = (
        np.broadcast_to(x, known.shape)[known][: 5 * calibration.MOST_CELLS] for x in flat
    )
    evidence, ends, sets = Evidence(*rest), np.zeros((2, len(values))), np.arange(len(values)) % COVERAGE_SETS
    # The coverage is that of intervals which were fitted to other cells.
    for own in (sets == number for number in range(COVERAGE_SETS)):
        errors = Errors.fit(Evidence(*(x[~own] for x in evidence)), values[~own], weight[~own])
        ends[:, own] = errors.interval(
            evidence.estimate[own], errors.spread(Evidence(*(x[own] for x in evidence)))
        )
    coverage = float(np.average((ends[0] - 1e-6 <= values) & (values <= ends[1] + 1e-6), weights=weight))

    centre = np.average(values, weights=weight)
    *squares, variance = (np.average((values - x) ** 2, weights=weight) for x in (fills, plain, centre))
    score, baseline = (1.0, 1.0) if variance < 1e-12 else (1 - x / variance for x in squares)
    field = check.field if isinstance(check.field, Scalar) else None
    metric = "R²" if field is None or field.scale.name == "plain" else f"{field.scale.name} R²"
    verdict = _verdict(check.target, metric, score, baseline, len(known), helps) | {"coverage": coverage}
    cells = {"predicted": fills, "actual": values, "low": ends[0], "high": ends[1]}
    cells = {name: x * scale + mean for name, x in cells.items()}
    if field is not None:
        cells = {name: field.decode(x, rounded=name in ("predicted", "actual")) for name, x in cells.items()}
    error = _typical_error(field, cells["predicted"].astype(float), cells["actual"].astype(float), weight)
    findings: Findings = {
        "verdicts": [verdict | (CONSTANT if baseline == 1 else {"typical_error": error})],
        "calibration": [{"stated": calibration.COVERAGE, "observed": coverage, "count": len(values)}],
        "held_out": _rows({name: x[_some(np.arange(len(x)), SHOWN_CELLS)] for name, x in cells.items()}),
    }
    return Errors.fit(evidence, values, weight), findings


class _Claims(NamedTuple):
    """That a binary cell is 1, or that a category's best level is the true one: flat arrays."""

    score: np.ndarray
    hit: np.ndarray
    weight: np.ndarray
    level: np.ndarray
    recall: float


def judge_claims(check: Check) -> tuple[bool, np.ndarray | None, Findings]:
    """Whether to use the model, the curve from its scores to probabilities, and the findings."""
    category = check.target.kind == "category"
    by_rank = not category and len(check.target.attributes) > 1

    def scored(made: _Claims) -> float:
        if not by_rank:
            return float(
                np.average(made.hit if category else made.hit == (made.score > 0.5), weights=made.weight)
            )
        if not made.hit.any():
            return 0.0
        return made.recall * float(average_precision_score(made.hit, made.score, sample_weight=made.weight))

    made, plain = _claims(check, check.model), _claims(check, check.plain)
    curve = calibration.fit_curve(made.score, made.hit, made.weight)
    made = made._replace(score=calibration.probability(made.score, curve))
    score, baseline = scored(made), scored(plain)
    if not (helps := check.helps() and score > baseline - 0.005):
        made, score = plain, baseline
    metric = "average precision" if by_rank else "accuracy"
    verdict = _verdict(check.target, metric, score, baseline, len(check.weights), helps)
    if by_rank and verdict["verdict"] in NOTES_IF_RANKED:
        verdict["note"] = NOTES_IF_RANKED[verdict["verdict"]]
    verdict |= CONSTANT if not by_rank and baseline == 1 else {}
    if category:
        assert check.field is not None
        shown, names = _some(np.arange(len(made.hit)), SHOWN_CELLS), np.array(check.field.levels, object)
        cells = {"predicted": names[made.level[shown]], "actual": names[check.level[shown]]}
    else:
        shown = np.concatenate(
            [_some(np.flatnonzero(made.hit == x), SHOWN_CELLS // 2) for x in (False, True)]
        )
        cells = {"predicted": made.score[shown], "actual": made.hit[shown].astype(float)}
    findings = {
        "verdicts": [verdict],
        "calibration": _reliability(made),
        "thresholds": [] if by_rank else _thresholds(made, category),
        "held_out": _rows(cells | {"probability": made.score[shown]}),
    }
    return helps, curve if helps else None, findings


def with_importances(findings: Findings, importances: dict[str, float]) -> Findings:
    """`findings` with each source's share in the estimates, and the main ones named in the verdict."""
    shares = pd.Series(importances, dtype=float).clip(lower=0).sort_values(ascending=False, kind="stable")
    shares = shares[shares > 0] / shares.sum()
    if any(x.startswith(f"{NEIGHBOURS} by") for x in shares.index):
        shares = shares.rename({NEIGHBOURS: f"{NEIGHBOURS} at large"})
    *first, last = shares.index[shares >= min(NAMED_FROM, shares.max())][:MOST_NAMED].tolist() or [""]
    verdict = findings["verdicts"][0] | {"helped": f"{', '.join(first)} and {last}" if first else last}
    return findings | {"verdicts": [verdict], "importances": _rows({"source": shares.index, "share": shares})}


def tables(findings: Sequence[tuple[str, Findings]]) -> dict[str, list[dict[str, Any]]]:
    """The rows of each table in `COLUMNS`, from the findings on each named target."""
    return {x: [{"column": name, **row} for name, own in findings for row in own.get(x, [])] for x in COLUMNS}


def describe(verdicts: pd.DataFrame, most: int = 40) -> str:
    """A line or two per target, the least trustworthy first if there are too many to list."""
    if verdicts.empty:
        return "There are no columns to fill."
    shown = verdicts
    if len(verdicts) > most:
        shown = verdicts.sort_values("verdict", key=lambda x: -x.map(list(NOTES).index), kind="stable")[:most]
    width = min(30, max(len(name) for name in shown.index))
    lines = ["Scores on held-out values:"]
    for name, row in shown.iterrows():
        plain = "mode" if row["metric"] == "accuracy" else "mean"
        score = (
            f"{row['metric']} {row['score']:z.2f} ({plain} {row['baseline']:z.2f})" if row["metric"] else ""
        )
        lines.append(f"  {name:<{width}}  {score:<28}  {row['verdict']}. {row['note']}")
        details = [f"{row['typical_error']}."] * bool(row["typical_error"])
        if details := details + [f"What helped: {row['helped']}."] * bool(row["helped"]):
            lines.append(f"  {'':<{width}}  {' '.join(details)}")
    if len(verdicts) > most:
        counts = ", ".join(f"{count} {word}" for word, count in verdicts["verdict"].value_counts().items())
        lines.append(f"  ... and {len(verdicts) - most} more. In all: {counts}.")
    return "\n".join(lines)


def _verdict(
    target: Target, metric: str, score: float, baseline: float, count: int, helps: bool
) -> dict[str, Any]:
    word, note = grade(score, baseline, "category" if metric == "accuracy" else target.kind, count, helps)
    values = [target.kind, metric, float(score), float(baseline), np.nan, count, word, note, "", ""]
    return dict(zip(COLUMNS["verdicts"][1:], values, strict=True))


def _typical_error(field: Scalar | None, fills: np.ndarray, values: np.ndarray, weights: np.ndarray) -> str:
    """The median error in words, from cells in the user's units."""

    def median(errors: np.ndarray) -> float:
        return float(np.quantile(errors, 0.5, weights=weights, method="inverted_cdf"))

    error, opening = median(np.abs(fills - values)), "Half of the fills are within"
    if error == 0:
        return "At least half of the fills are exact"
    if isinstance(field, Date):
        unit, size = next((unit, size) for unit, size in SECONDS.items() if error >= min(2 * size, size**2))
        return f"{opening} {_rounded(error / size)} {unit}{'s' * (error > size)}"
    # Of a column with many zeros, a factor says little.
    if field is not None and field.scale.name != "plain" and np.mean(np.minimum(fills, values) > 0) > 0.8:
        smaller, larger = np.sort([fills, values], axis=0)
        factor = median(np.divide(larger, smaller, out=np.full(len(fills), np.inf), where=smaller > 0))
        if factor < 1.2:
            return f"{opening} {_rounded(100 * (factor - 1))}%"
        if np.isfinite(factor):
            return f"{opening} a factor of {_rounded(factor)}"
    return f"{opening} {_rounded(error)}"


def _rounded(number: float) -> str:
    """To two digits."""
    return f"{Decimal(f'{number:.2g}'):,f}"


def _claims(check: Check, scores: Scores) -> _Claims:
    weights = np.broadcast_to(check.weights, scores.values.shape)
    levels = np.broadcast_to(
        np.arange(weights.shape[1]) if scores.levels is None else scores.levels, weights.shape
    )
    cells: tuple[np.ndarray, ...]
    if check.target.kind == "category":
        cells = np.arange(len(weights)), np.where(levels < 0, -np.inf, scores.estimates).argmax(axis=1)
    else:
        cells = np.nonzero((weights > 0) & (levels >= 0))
    hit, weight = scores.values[cells] > 0.5, weights[cells]
    recall = weight @ hit / max(weight @ hit + np.sum(scores.missed * weights[:, 0]), 1e-9)
    return _Claims(scores.estimates[cells], hit, weight, levels[cells], float(recall))


def _reliability(made: _Claims) -> list[dict[str, Any]]:
    """The stated and the observed probability, in ten equally wide bins."""
    bins = np.clip(made.score * 10, 0, 9).astype(int)
    counts, total, stated, observed = (
        np.bincount(bins, x)[np.unique(bins)]
        for x in (None, made.weight, made.weight * made.score, made.weight * made.hit)
    )
    return _rows({"stated": stated / total, "observed": observed / total, "count": counts})


def _thresholds(made: _Claims, category: bool) -> list[dict[str, Any]]:
    """For each least confidence, the share of the gaps that would be filled, and how many of them rightly."""
    confidence = made.score if category else np.maximum(made.score, 1 - made.score)
    right = made.hit if category else made.hit == (made.score > 0.5)
    filled = (confidence >= THRESHOLDS[:, None]) * made.weight
    accuracy = filled @ right / np.where(filled.any(axis=1), filled.sum(axis=1), np.nan)
    shares = filled.sum(axis=1) / made.weight.sum()
    return _rows({"min_confidence": THRESHOLDS, "share_filled": shares, "accuracy": accuracy})


def _rows(columns: dict[str, Any]) -> list[dict[str, Any]]:
    return pd.DataFrame({name: np.asarray(x) for name, x in columns.items()}).to_dict("records")


def _some(cells: np.ndarray, most: int) -> np.ndarray:
    return np.random.default_rng(0).choice(cells, min(len(cells), most), replace=False)
