"""A column's known values beside its fills, in bins that suit its scale."""

from collections.abc import Iterable
from itertools import pairwise
from typing import Any

import numpy as np
from matplotlib.dates import AutoDateLocator, num2date
from matplotlib.ticker import MaxNLocator

from graphfill.report.wording import clip, value

MOST_BINS = 9
TAIL = 0.01
"""The end bins are open, and the share of the values beyond the others is about this."""


def number_bins(known: np.ndarray, filled: np.ndarray, logarithmic: bool) -> list[dict[str, Any]]:
    """The shares of two one-dimensional arrays of numbers or dates, in the same bins."""
    dated, distinct = known.dtype.kind == "M", np.unique(np.concatenate([known, filled]))
    if len(distinct) <= MOST_BINS:
        edges, labels = distinct[1:], _spelt(distinct)
    else:
        whole = not dated and not (distinct % 1).any()
        low, high = np.quantile(known.astype(float), [TAIL, 1 - TAIL], method="nearest")
        if dated:
            edges = _date_edges(*np.array([low, high]).astype(known.dtype))
        elif logarithmic and high > 0 and known.min() >= 0:
            edges = _logarithmic_edges(np.quantile(known[known > 0], TAIL), high)
        else:
            edges = np.array(MaxNLocator(MOST_BINS - 1, steps=[1, 2, 5, 10]).tick_values(low, high))
        edges = np.unique(np.ceil(edges)) if whole else edges
        edges = edges[(edges > distinct[0]) & (edges <= distinct[-1])]
        edges = edges if len(edges) else distinct[1:2]
        ends = _spelt(edges)
        inner = [
            a if whole and width == 1 else f"{a} to {b}"
            for (a, b), width in zip(pairwise(ends), np.diff(edges), strict=True)
        ]
        first, last = ("before {}", "{} or later") if dated else ("under {}", "{} or more")
        labels = [first.format(ends[0]), *inner, last.format(ends[-1])]
    places = (np.searchsorted(edges, x, "right") for x in (known, filled))
    return _bins(labels, *(np.bincount(x, minlength=len(labels)) / len(x) for x in places))


def level_bins(
    levels: list[str], known: np.ndarray, filled: np.ndarray, exclusive: bool
) -> list[dict[str, Any]]:
    """The commonest levels, from shares of the shape (n_levels,). A category's others make a last bin."""
    order = np.argsort(-np.maximum(known, filled), kind="stable")
    shown, rest = np.split(order, [MOST_BINS - 1 if len(order) > MOST_BINS else MOST_BINS])
    shown = shown[np.argsort(-known[shown], kind="stable")]
    bins = _bins((clip(levels[place]) for place in shown), known[shown], filled[shown])
    if exclusive and len(rest):
        bins += _bins([f"{len(rest):,} others"], [known[rest].sum()], [filled[rest].sum()])
    return bins


def _bins(labels: Iterable[str], known: Iterable[float], filled: Iterable[float]) -> list[dict[str, Any]]:
    return [{"label": x, "known": a, "filled": b} for x, a, b in zip(labels, known, filled, strict=True)]


def _logarithmic_edges(low: float, high: float) -> np.ndarray:
    """The finest round series that needs no more bins than there are."""
    powers = 10.0 ** np.arange(np.floor(np.log10(low)), np.log10(high) + 1)
    for steps in ([1, 1.5, 2, 3, 5, 7], [1, 2, 5], [1, 3], [1]):
        edges = np.outer(powers, steps).ravel()
        if len(edges := edges[(low <= edges) & (edges <= high)]) < MOST_BINS:
            break
    return edges[:: max(1, -(-len(edges) // (MOST_BINS - 1)))]


def _date_edges(low: np.datetime64, high: np.datetime64) -> np.ndarray:
    ticks = AutoDateLocator(minticks=3, maxticks=MOST_BINS - 1).tick_values(low.item(), high.item())
    return np.array([moment.replace(tzinfo=None) for moment in num2date(ticks)], "datetime64[s]")


def _spelt(edges: np.ndarray) -> list[str]:
    """With just the digits that tell them apart."""
    if edges.dtype.kind == "M":
        unit = next(unit for unit in "YMDms" if (edges == edges.astype(f"datetime64[{unit}]")).all())
        return [str(edge).replace("T", " ") for edge in edges.astype(f"datetime64[{unit}]")]
    short = [value(edge) for edge in edges]
    return short if len(set(short)) == len(short) else [f"{edge:.10g}" for edge in edges]
