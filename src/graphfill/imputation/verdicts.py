"""Scores on held-out values, in words."""

from collections.abc import Mapping
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd

from graphfill.columns.fields import Date, Duration, Scalar

COVERAGE = 0.9
"""That of every stated interval."""
FEWEST_VALUES = 5
GOOD_FROM = 0.6
FAIR_FROM = 0.25
"""Shares of the baseline's error that the model removes."""
NEARLY_ALWAYS = 0.9
THRESHOLDS = np.arange(20) / 20
NAMED_FROM = 0.1
MOST_NAMED = 3
WIDEST_NAME = 30
MOSTLY_POSITIVE = 0.8
PERCENT_BELOW = 1.2
"""A smaller factor is given as a percentage."""
SECONDS_IN = {"year": 31_557_600, "day": 86_400, "hour": 3600, "minute": 60, "second": 1}

FindingRows = dict[str, list[dict[str, Any]]]
"""The rows of each table in `FINDING_COLUMNS`."""
FINDING_COLUMNS = {
    "verdicts": [
        *("column", "kind", "metric", "score", "baseline", "coverage", "held_out", "verdict", "note"),
        *("typical_error", "helped", "auc", "lift"),
    ],
    "calibration": ["column", "stated", "observed", "count"],
    "thresholds": ["column", "min_confidence", "share_filled", "accuracy"],
    "importances": ["column", "source", "share"],
    "held_out": [
        *("column", "predicted", "actual", "probability", "low", "high"),
        *("weight", "eligible", "written", "right", "rare_level", "rare_probability"),
    ],
}
NOTES = {
    "good": "Fills are usually {near}.",
    "fair": "Better than the {plain}, but single fills are often off.",
    "weak": "Do not trust single fills: they are little better than the {plain}.",
    "none": "Do not trust: nothing clearly beat the {plain} on held-out values.",
    "unchecked": "Do not trust: too few known values are like the gaps to check them.",
}
NOTES_IF_RIGHT = {
    "good": "Fills are nearly always right.",
    "fair": "Fills are nearly always right, and more often than the mode.",
    "weak": "Fills are nearly always right, but so is the mode.",
    "none": "Nearly all values are the same, and nothing foretells the others.",
}


def grade(score: float, baseline: float, kind: str, count: int, helps: bool | None = None) -> tuple[str, str]:
    """The verdict and its note, for a score on `count` nodes beside that of the mean or mode.

    `kind` "category" marks an accuracy. By default the fills help if their score is the higher.
    """
    if helps is None:
        helps = score > max(baseline, 0)
    if count < FEWEST_VALUES:
        word = "unchecked"
    elif not helps:
        word = "none"
    else:
        word = _word_for(score, max(baseline, 0))

    if kind == "category" and score >= NEARLY_ALWAYS and word in NOTES_IF_RIGHT:
        return word, NOTES_IF_RIGHT[word]
    plain = "mode" if kind == "category" else "mean"
    near = "close" if kind == "number" else "right"
    return word, NOTES[word].format(plain=plain, near=near)


def _word_for(score: float, baseline: float) -> str:
    share_removed = (score - baseline) / max(1 - baseline, 1e-9)
    if share_removed >= GOOD_FROM:
        return "good"
    if share_removed >= FAIR_FROM:
        return "fair"
    return "weak"


def importance_rows(column: str, shares: Mapping[str, float]) -> list[dict[str, Any]]:
    """Each source with its share in the estimates, the largest first."""
    total = sum(share for share in shares.values() if share > 0)
    ordered = sorted(shares.items(), key=lambda pair: -pair[1])
    return [
        {"column": column, "source": source, "share": share / total} for source, share in ordered if share > 0
    ]


def what_helped(rows: list[dict[str, Any]]) -> str:
    """The main sources among `importance_rows`."""
    main_rows = rows[:1] + [row for row in rows[1:MOST_NAMED] if row["share"] >= NAMED_FROM]
    return "; ".join(row["source"] for row in main_rows)


def reliability_rows(
    column: str, stated: np.ndarray, observed: np.ndarray, weights: np.ndarray
) -> list[dict[str, Any]]:
    """The stated and the observed probability, in ten equally wide bins."""
    bins = np.clip(stated * 10, 0, 9).astype(int)
    rows = []
    for number in np.unique(bins[weights > 0]):
        in_bin = bins == number
        rows.append(
            {
                "column": column,
                "stated": float(np.average(stated[in_bin], weights=weights[in_bin])),
                "observed": float(np.average(observed[in_bin], weights=weights[in_bin])),
                "count": int(in_bin.sum()),
            }
        )
    return rows


def threshold_rows(
    column: str, confidence: np.ndarray, right: np.ndarray, weights: np.ndarray, total: float
) -> list[dict[str, Any]]:
    """For each least confidence, the share of the `total` weight that is filled, and how much rightly."""
    rows = []
    for threshold in THRESHOLDS.tolist():
        filled = np.where(confidence >= threshold, weights, 0)
        accuracy = float(filled @ right / filled.sum()) if filled.any() else np.nan
        share = float(filled.sum() / total)
        rows.append(
            {"column": column, "min_confidence": threshold, "share_filled": share, "accuracy": accuracy}
        )
    return rows


def typical_error(field: Scalar | None, fills: np.ndarray, values: np.ndarray, weights: np.ndarray) -> str:
    """The median error in words, from cells in the user's units."""
    error = _weighted_median(np.abs(fills - values), weights)
    if error == 0:
        return "At least half of the fills are exact"
    size = _two_digits(error)
    if isinstance(field, Date | Duration):
        size = _time_words(error)
    elif field is not None and field.scale.name != "plain":
        size = _factor_words(fills, values, weights) or size
    return f"Half of the fills are within {size}"


def _time_words(seconds: float) -> str:
    """In the largest unit of which there are exactly one, or at least two."""
    for unit, length in SECONDS_IN.items():
        if seconds == length:
            return f"1 {unit}"
        if seconds >= 2 * length:
            return f"{_two_digits(seconds / length)} {unit}s"
    return f"{_two_digits(seconds)} seconds"


def _factor_words(fills: np.ndarray, values: np.ndarray, weights: np.ndarray) -> str | None:
    """The median ratio, or None for a column with many zeros, of which it says little."""
    smaller = np.minimum(fills, values)
    larger = np.maximum(fills, values)
    is_positive = smaller > 0
    ratios = np.divide(larger, smaller, out=np.full(len(fills), np.inf), where=is_positive)
    factor = _weighted_median(ratios, weights)
    if is_positive.mean() <= MOSTLY_POSITIVE or np.isinf(factor):
        return None
    if factor < PERCENT_BELOW:
        return f"{_two_digits(100 * (factor - 1))}%"
    return f"a factor of {_two_digits(factor)}"


def score_words(verdict: pd.Series) -> str:
    """A row of the verdicts as, for example, "R² 0.81 (mean 0.00), good. Fills are usually close."."""
    if not verdict["metric"] or pd.isna(verdict["score"]):
        return f"{verdict['verdict']}. {verdict['note']}"
    plain = "mode" if verdict["metric"] in ("accuracy", "precision") else "mean"
    score = f"{verdict['metric']} {verdict['score']:z.2f} ({plain} {verdict['baseline']:z.2f})"
    return f"{score}, {verdict['verdict']}. {verdict['note']}"


def detail_lines(verdict: pd.Series) -> list[str]:
    """A line with its typical error and what helped, or none."""
    sentences = []
    if verdict["typical_error"]:
        sentences.append(f"{verdict['typical_error']}.")
    if verdict["helped"]:
        sentences.append(f"What helped: {verdict['helped']}.")
    return [" ".join(sentences)] if sentences else []


def describe(verdicts: pd.DataFrame, most: int = 40) -> str:
    """A line or two per column, the least trustworthy first if there are too many to list."""
    if verdicts.empty:
        return "There are no columns to fill."
    shown = verdicts
    closing = []
    if len(verdicts) > most:
        distrust = verdicts["verdict"].map(list(NOTES).index).to_numpy()
        shown = verdicts.iloc[np.argsort(-distrust, kind="stable")[:most]]
        counts = ", ".join(f"{count} {word}" for word, count in verdicts["verdict"].value_counts().items())
        closing = [f"  ... and {len(verdicts) - most} more. In all: {counts}."]
    lines_by_name = {name: [score_words(row), *detail_lines(row)] for name, row in shown.iterrows()}
    return "\n".join(["Scores on held-out values:", *aligned(lines_by_name), *closing])


def aligned(lines_by_name: Mapping[str, list[str]]) -> list[str]:
    """Each name with its lines beside it, so that all lines start in one place."""
    width = min(WIDEST_NAME, max(map(len, lines_by_name), default=0))
    result = []
    for name, (first, *others) in lines_by_name.items():
        result.append(f"  {name:<{width}}  {first}")
        result += [f"  {'':<{width}}  {line}" for line in others]
    return result


def _weighted_median(values: np.ndarray, weights: np.ndarray) -> float:
    return float(np.quantile(values, 0.5, weights=weights, method="inverted_cdf"))


def _two_digits(number: float) -> str:
    return f"{Decimal(f'{number:.2g}'):,f}"
