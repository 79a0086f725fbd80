"""A column's figures from the cases of the check.

`cases` is a frame with a row per held-out value: `predicted`, `actual`, and a `weight` that makes the cases
resemble the real gaps. Those of a category also have `right` and the stated `probability`.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from graphfill.report.wording import clip
from graphfill.utils.wording import counted

MOST_PLOTTED_CASES = 300
MOST_FILL_BARS = 8
MOST_CALIBRATION_BINS = 10
FEWEST_CASES_A_BIN = 200
TOP_SHARES = (0.01, 0.05, 0.1, 0.25, 0.5)
FEWEST_CASES_AT_TOP = 10


@dataclass
class FillBar:
    """The `share` of the cases that got one fill, and how many of those were `right`, from 0 to 1."""

    label: str
    share: float
    right: float


@dataclass
class CalibrationBin:
    """The mean probability that was `stated`, and the share of the cases in which the claim came true."""

    stated: float
    observed: float
    count: int
    weight: float


@dataclass
class ThresholdStep:
    """What one `min_confidence` would do: the real gaps `filled`, and the `accuracy` on held-out cases."""

    min_confidence: float
    filled: int
    share_filled: float
    accuracy: float | None


@dataclass
class RankingStep:
    """Of the `top` share by probability: how many have the rare level, and how many of all that have it."""

    top: float
    precision: float
    recall: float
    lift: float


def _weighted_mean(values: pd.Series, cases: pd.DataFrame) -> float:
    return float(np.average(values.astype(float), weights=cases["weight"]))


def share_right(cases: pd.DataFrame) -> float:
    return _weighted_mean(cases["right"], cases)


def right_by_fill(cases: pd.DataFrame, level_names: dict[str, str]) -> list[FillBar]:
    """Grouped by the fill, since that is all that a reader knows of a gap. The rarer fills share a bar."""
    weights = (
        cases.groupby("predicted", dropna=False)["weight"].sum().sort_values(ascending=False, kind="stable")
    )
    groups = [(clip(level_names.get(fill, fill)), [fill]) for fill in weights.index[:MOST_FILL_BARS]]
    rarer = weights.index[MOST_FILL_BARS:]
    if len(rarer):
        groups.append((counted(len(rarer), "other"), list(rarer)))
    bars = []
    for label, fills in groups:
        own = cases[cases["predicted"].isin(fills)]
        share = own["weight"].sum() / weights.sum()
        bars.append(FillBar(label, share=share, right=share_right(own)))
    return bars


def plotted_cases(cases: pd.DataFrame) -> dict[str, Any]:
    """A random sample, as a list for each of `actual`, `predicted` and `weight`."""
    if len(cases) > MOST_PLOTTED_CASES:
        cases = cases.sample(MOST_PLOTTED_CASES, random_state=0)
    return {name: cases[name].tolist() for name in ("actual", "predicted", "weight")}


def calibration_bins(cases: pd.DataFrame) -> list[CalibrationBin]:
    """Bins of equal count, each large enough that chance alone moves it by a few points at most."""
    n_bins = int(np.clip(len(cases) // FEWEST_CASES_A_BIN, 1, MOST_CALIBRATION_BINS))
    ranks = cases["probability"].rank(method="min") - 1
    bins = []
    for _, own in cases.groupby(ranks * n_bins // len(cases)):
        stated = _weighted_mean(own["probability"], own)
        observed = share_right(own)
        bins.append(CalibrationBin(stated, observed, count=len(own), weight=own["weight"].sum()))
    return bins


def saved_calibration_bins(calibration: pd.DataFrame) -> list[CalibrationBin]:
    """From rows of `calibration_`. By count, a bag of words' many claims near 0 would hide the rest."""
    return [
        CalibrationBin(
            row["stated"], row["observed"], row["count"], weight=row["count"] * max(row["stated"], 1e-6)
        )
        for row in calibration.to_dict("records")
    ]


def calibration_error(bins: list[CalibrationBin]) -> float:
    """The expected calibration error: the mean distance between what was stated and what came true."""
    distances = [abs(own.stated - own.observed) for own in bins]
    return float(np.average(distances, weights=[own.weight for own in bins]))


def threshold_steps(
    cases: pd.DataFrame, confidences: np.ndarray, *, n_gaps: int, threshold: float
) -> list[ThresholdStep]:
    """A step for each hundredth, of which the nearest to the run's `threshold` is moved onto it.

    `confidences` are those of the real gaps that the threshold alone decides.
    """
    thresholds = np.arange(101) / 100
    thresholds[round(100 * threshold)] = threshold
    probabilities = cases["probability"].to_numpy(float)
    weights = cases["weight"].to_numpy(float)
    right = cases["right"].to_numpy(float)
    steps = []
    for least in thresholds.tolist():
        filled = int((confidences >= least).sum())
        passing = probabilities >= least
        accuracy = float(np.average(right[passing], weights=weights[passing])) if passing.any() else None
        steps.append(ThresholdStep(least, filled=filled, share_filled=filled / n_gaps, accuracy=accuracy))
    return steps


def rare_share(cases: pd.DataFrame) -> float:
    return _weighted_mean(cases["actual"] == cases["rare_level"], cases)


def ranking_steps(cases: pd.DataFrame) -> list[RankingStep]:
    """The cumulative gains of ranking by `rare_probability`. Tied cases share their gains evenly."""
    rare_weights = cases["weight"].where(cases["actual"] == cases["rare_level"], 0)
    by_probability = pd.DataFrame({"all": cases["weight"], "rare": rare_weights}).groupby(
        cases["rare_probability"]
    )
    totals = by_probability.sum().sort_index(ascending=False)
    reached = totals.cumsum() / totals.sum()
    base_rate = rare_share(cases)
    steps = []
    for top in TOP_SHARES:
        if top * len(cases) >= FEWEST_CASES_AT_TOP:
            recall = float(np.interp(top, [0, *reached["all"]], [0, *reached["rare"]]))
            lift = recall / top
            steps.append(RankingStep(top, precision=lift * base_rate, recall=recall, lift=lift))
    return steps
