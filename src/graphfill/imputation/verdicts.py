"""Scores on held-out values, in words."""

from collections.abc import Mapping
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd

from graphfill.columns.fields import Date, Scalar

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
    "none": "Do not trust: nothing beat the {plain} on held-out values.",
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
    floor = max(baseline, 0)
    removed = (score - floor) / max(1 - floor, 1e-9)
    if count < FEWEST_VALUES:
        word = "unchecked"
    elif helps is False or (helps is None and removed <= 0):
        word = "none"
    elif removed >= GOOD_FROM:
        word = "good"
    elif removed >= FAIR_FROM:
        word = "fair"
    else:
        word = "weak"
    notes = NOTES | NOTES_IF_RIGHT if kind == "category" and score >= NEARLY_ALWAYS else NOTES
    plain = "mode" if kind == "category" else "mean"
    return word, notes[word].format(plain=plain, near="close" if kind == "number" else "right")


def importance_rows(column: str, shares: Mapping[str, float]) -> list[dict[str, Any]]:
    """Each source with its share in the estimates, the largest first."""
    total = sum(share for share in shares.values() if share > 0)
    ordered = sorted(shares.items(), key=lambda pair: -pair[1])
    return [
        {"column": column, "source": source, "share": share / total} for source, share in ordered if share > 0
    ]


def what_helped(rows: list[dict[str, Any]]) -> str:
    """The main sources among `importance_rows`."""
    if not rows:
        return ""
    *first, last = [
        rows[0]["source"],
        *(row["source"] for row in rows[1:MOST_NAMED] if row["share"] >= NAMED_FROM),
    ]
    return f"{'; '.join(first)}; {last}" if first else last


def reliability_rows(
    column: str, stated: np.ndarray, observed: np.ndarray, weights: np.ndarray
) -> list[dict[str, Any]]:
    """The stated and the observed probability, in ten equally wide bins."""
    bins = np.clip(stated * 10, 0, 9).astype(int)
    rows = []
    for own in (bins == number for number in np.unique(bins[weights > 0])):
        means = [float(np.average(x[own], weights=weights[own])) for x in (stated, observed)]
        rows.append({"column": column, "stated": means[0], "observed": means[1], "count": int(own.sum())})
    return rows


def threshold_rows(
    column: str, confidence: np.ndarray, right: np.ndarray, weights: np.ndarray, total: float
) -> list[dict[str, Any]]:
    """For each least confidence, the share of the `total` weight that is filled, and how much rightly."""
    rows = []
    for threshold in THRESHOLDS.tolist():
        filled = weights * (confidence >= threshold)
        accuracy = float(filled @ right / filled.sum()) if filled.any() else np.nan
        share = float(filled.sum() / total)
        rows.append(
            {"column": column, "min_confidence": threshold, "share_filled": share, "accuracy": accuracy}
        )
    return rows


def typical_error(field: Scalar | None, fills: np.ndarray, values: np.ndarray, weights: np.ndarray) -> str:
    """The median error in words, from cells in the user's units."""

    def median(errors: np.ndarray) -> float:
        return float(np.quantile(errors, 0.5, weights=weights, method="inverted_cdf"))

    error = median(np.abs(fills - values))
    opening = "Half of the fills are within"
    if error == 0:
        return "At least half of the fills are exact"
    if isinstance(field, Date):
        unit = next((unit for unit, size in SECONDS_IN.items() if error >= min(2 * size, size**2)), "second")
        plural = "" if error == SECONDS_IN[unit] else "s"
        return f"{opening} {_two_digits(error / SECONDS_IN[unit])} {unit}{plural}"
    smaller = np.minimum(fills, values)
    # Of a column with many zeros, a factor says little.
    if field is not None and field.scale.name != "plain" and np.mean(smaller > 0) > 0.8:
        factor = median(
            np.divide(np.maximum(fills, values), smaller, out=np.full(len(fills), np.inf), where=smaller > 0)
        )
        if factor < 1.2:
            return f"{opening} {_two_digits(100 * (factor - 1))}%"
        if np.isfinite(factor):
            return f"{opening} a factor of {_two_digits(factor)}"
    return f"{opening} {_two_digits(error)}"


def score_words(verdict: Mapping[str, Any]) -> str:
    """A row of the verdicts as, for example, "R² 0.81 (mean 0.00), good. Fills are usually close."."""
    if not verdict["metric"] or pd.isna(verdict["score"]):
        return f"{verdict['verdict']}. {verdict['note']}"
    plain = "mode" if verdict["metric"] in ("accuracy", "precision") else "mean"
    score = f"{verdict['metric']} {verdict['score']:z.2f} ({plain} {verdict['baseline']:z.2f})"
    return f"{score}, {verdict['verdict']}. {verdict['note']}"


def detail_words(verdict: Mapping[str, Any]) -> str:
    """Its typical error and what helped, or nothing."""
    sentences = []
    if verdict["typical_error"]:
        sentences.append(f"{verdict['typical_error']}.")
    if verdict["helped"]:
        sentences.append(f"What helped: {verdict['helped']}.")
    return " ".join(sentences)


def describe(verdicts: pd.DataFrame, most: int = 40) -> str:
    """A line or two per column, the least trustworthy first if there are too many to list."""
    if verdicts.empty:
        return "There are no columns to fill."
    shown = verdicts
    if len(verdicts) > most:
        shown = verdicts.sort_values(
            "verdict", key=lambda words: -words.map(list(NOTES).index), kind="stable"
        )[:most]
    width = min(30, max(len(name) for name in shown.index))
    lines = ["Scores on held-out values:"]
    for name, row in shown.iterrows():
        lines.append(f"  {name:<{width}}  {score_words(row)}")
        if detail_words(row):
            lines.append(f"  {'':<{width}}  {detail_words(row)}")
    if len(verdicts) > most:
        counts = ", ".join(f"{count} {word}" for word, count in verdicts["verdict"].value_counts().items())
        lines.append(f"  ... and {len(verdicts) - most} more. In all: {counts}.")
    return "\n".join(lines)


def _two_digits(number: float) -> str:
    return f"{Decimal(f'{number:.2g}'):,f}"
