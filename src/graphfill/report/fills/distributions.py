"""A column's known values beside its fills, in bins that suit its scale."""

import math
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from matplotlib.dates import AutoDateLocator, num2date
from matplotlib.ticker import MaxNLocator

from graphfill.report.wording import clip, short_number

MOST_SHOWN_BINS = 9
OPEN_BIN_SHARE = 0.01
"""The two end bins are open, and each starts where about this share of the known values lies beyond."""
LOGARITHMIC_STEPS = ([1, 1.5, 2, 3, 5, 7], [1, 2, 5], [1, 3], [1])


@dataclass
class DistributionBin:
    """The shares of the known values and of the fills that it holds."""

    label: str
    known: float
    filled: float


def number_bins(known: np.ndarray, filled: np.ndarray, *, logarithmic: bool) -> list[DistributionBin]:
    """The same bins for two one-dimensional arrays of numbers or dates. A value on a cut lies above it."""
    distinct = np.unique(np.concatenate([known, filled]))
    if len(distinct) <= MOST_SHOWN_BINS:
        cuts = distinct[1:]
        labels = _spelt(distinct)
    else:
        whole = not _are_dates(distinct) and not (distinct % 1).any()
        cuts = _round_cuts(known, logarithmic)
        if whole:
            cuts = np.unique(np.ceil(cuts))
        cuts = cuts[(cuts > distinct[0]) & (cuts <= distinct[-1])]
        if not len(cuts):
            cuts = distinct[1:2]
        labels = _range_labels(cuts, whole)

    def shares(values: np.ndarray) -> np.ndarray:
        return np.bincount(np.searchsorted(cuts, values, side="right"), minlength=len(labels)) / len(values)

    return list(map(DistributionBin, labels, shares(known), shares(filled)))


def level_bins(
    levels: list[str], known: np.ndarray, filled: np.ndarray, *, exclusive: bool
) -> list[DistributionBin]:
    """The commonest levels, from shares of the shape (n_levels,). If `exclusive`, the rest are a bin."""
    commonest_first = np.argsort(-np.maximum(known, filled), kind="stable")
    n_shown = len(levels) if len(levels) <= MOST_SHOWN_BINS else MOST_SHOWN_BINS - 1
    shown = sorted(commonest_first[:n_shown], key=lambda level: -known[level])
    rest = commonest_first[n_shown:]
    bins = [DistributionBin(clip(levels[level]), known[level], filled[level]) for level in shown]
    if exclusive and len(rest):
        bins.append(DistributionBin(f"{len(rest):,} others", known[rest].sum(), filled[rest].sum()))
    return bins


def _are_dates(values: np.ndarray) -> bool:
    return values.dtype.kind == "M"


def _round_cuts(known: np.ndarray, logarithmic: bool) -> np.ndarray:
    low, high = np.quantile(known, [OPEN_BIN_SHARE, 1 - OPEN_BIN_SHARE], method="nearest")
    if _are_dates(known):
        ticks = AutoDateLocator(minticks=3, maxticks=MOST_SHOWN_BINS - 1).tick_values(low.item(), high.item())
        return np.array([moment.replace(tzinfo=None) for moment in num2date(ticks)], "datetime64[s]")
    if logarithmic and high > 0 and known.min() >= 0:
        return _logarithmic_cuts(np.quantile(known[known > 0], OPEN_BIN_SHARE), high)
    return np.array(MaxNLocator(MOST_SHOWN_BINS - 1, steps=[1, 2, 5, 10]).tick_values(low, high))


def _logarithmic_cuts(low: float, high: float) -> np.ndarray:
    """The finest round series that needs no more bins than there are."""
    powers = 10.0 ** np.arange(np.floor(np.log10(low)), np.log10(high) + 1)
    for steps in LOGARITHMIC_STEPS:
        cuts = np.outer(powers, steps).ravel()
        cuts = cuts[(low <= cuts) & (cuts <= high)]
        if len(cuts) < MOST_SHOWN_BINS:
            return cuts
    stride = math.ceil(len(cuts) / (MOST_SHOWN_BINS - 1))
    return cuts[::stride]


def _range_labels(cuts: np.ndarray, whole: bool) -> list[str]:
    """A label includes both of the values that it names, unless it says "under" or "before"."""
    spelt = _spelt(cuts)
    if _are_dates(cuts):
        inner = [f"{start} to before {end}" for start, end in pairwise(spelt)]
        return [f"before {spelt[0]}", *inner, f"{spelt[-1]} or later"]
    inner = []
    for place, (start, end) in enumerate(pairwise(spelt)):
        last = cuts[place + 1] - 1
        if whole and last == cuts[place]:
            inner.append(start)
        elif whole and abs(last) < 1000:
            inner.append(f"{start} to {last:z.0f}")
        else:
            inner.append(f"{start} to under {end}")
    return [f"under {spelt[0]}", *inner, f"{spelt[-1]} or more"]


def _spelt(values: np.ndarray) -> list[str]:
    """With just the digits that tell them apart."""
    if _are_dates(values):
        for unit in "YMDms":
            rounded = values.astype(f"datetime64[{unit}]")
            if (rounded == values).all():
                break
        return [str(moment).replace("T", " ") for moment in rounded]
    short = [short_number(number) for number in values]
    if len(set(short)) == len(short):
        return short
    return [f"{number:.10g}" for number in values]
