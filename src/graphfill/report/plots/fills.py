"""The report's plots. Each draws a part of a `Report` on Matplotlib axes, and returns the axes."""

from collections import Counter
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.ticker import MaxNLocator, PercentFormatter

from graphfill.imputation.verdicts import COVERAGE
from graphfill.report.colours import BLUE, ORANGE, colour
from graphfill.report.content import ReportContent
from graphfill.report.plots.axes import GREY, INK, plot_label, required, styled_axes
from graphfill.report.wording import clip, short_number
from graphfill.utils.wording import counted

MOST_LEVELS = 8
MOST_CURVES = 8
FEWEST_IN_BIN = 10
# Whole numbers within this range are scattered a little, or their points would hide each other.
FEW_VALUES = 20


def plot_held_out(report: ReportContent, column: str | int = 0, ax: Axes | None = None) -> Axes:
    """Fills against the held-out values of one column, given by its name or its place in the report."""
    columns = report.results.get("columns", [])
    keyed: dict[str | int, Any] = {key: x for place, x in enumerate(columns) for key in (place, x["name"])}
    found = required(keyed.get(clip(column) if isinstance(column, str) else column), f"column {column!r}")
    cells, ax = required(found["cells"], f"held-out values of {found['name']!r}"), styled_axes(ax)
    draw: Any = {"category": _right_and_wrong, "binary": _scores_by_truth}.get(found["kind"], _against_actual)
    draw(ax, cells["actual"], cells["predicted"])
    if found["skewed"]:
        _logarithmic(ax, np.array([cells["actual"], cells["predicted"]], float))
    return ax


def plot_calibration(report: ReportContent, ax: Axes | None = None) -> Axes:
    """Stated probabilities against how often they came true. Diamonds are the 90% intervals of numbers."""
    columns = required(_judged(report, "calibration"), "calibration")
    ax, handles, names = styled_axes(ax), [], []
    curves = [column for column in columns if column["kind"] != "number"][:MOST_CURVES]
    ax.plot([0, 1], [0, 1], color=GREY, lw=1, ls="--")
    for place, column in enumerate(curves):
        bins = [x for x in column["calibration"] if x["count"] >= FEWEST_IN_BIN] or column["calibration"]
        handles += ax.plot(
            *np.transpose([(x["stated"], x["observed"]) for x in bins]), "o-", color=colour(place), ms=4
        )
        names.append(plot_label(column["name"]))
    if covered := [column["coverage"] for column in columns if column["coverage"] is not None]:
        handles += ax.plot([COVERAGE] * len(covered), covered, "D", color=INK, ms=6, mfc="none")
        names.append(f"{COVERAGE:.0%} intervals, one per column")
    ax.legend(handles, names, frameon=False, loc="upper left", fontsize=9)
    ax.set(xlabel="stated probability", ylabel="came true", xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_formatter(PercentFormatter(1))
    return ax


def plot_thresholds(report: ReportContent, ax: Axes | None = None) -> Axes:
    """For each category and flag, the accuracy against the share filled, at each `min_confidence`."""
    columns = required(_judged(report, "thresholds"), "categories or flags")
    ax, handles = styled_axes(ax), []
    for place, column in enumerate(columns[:MOST_CURVES]):
        steps = [(x["share_filled"], x["accuracy"]) for x in column["thresholds"] if x["share_filled"]]
        handles += ax.plot(*np.reshape(steps, (-1, 2)).T, "o-", color=colour(place), ms=3, clip_on=False)
    ax.legend(handles, [plot_label(x["name"]) for x in columns[:MOST_CURVES]], frameon=False, fontsize=9)
    ax.set(xlabel="share of the gaps filled", ylabel="fills that are right", xlim=(0, 1))
    ax.set_ylim(min(0.9, ax.get_ylim()[0]), 1)
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_formatter(PercentFormatter(1, decimals=0))
    return ax


def _logarithmic(ax: Axes, values: np.ndarray) -> None:
    """Logarithmic axes, if the values span a few powers of ten. Zero gets a linear stretch of its own."""
    sizes = np.abs(values[values != 0])
    if len(sizes) and sizes.max() > 50 * sizes.min():
        linear = 10 ** np.floor(np.log10(sizes.min()))
        ax.set_xscale("symlog", linthresh=linear)
        ax.set_yscale("symlog", linthresh=linear)
        ax.locator_params(numticks=5)
        for axis in (ax.xaxis, ax.yaxis):
            axis.set_major_formatter(lambda tick, _: short_number(tick).replace(",000", "k"))
        ax.autoscale_view()


def _against_actual(ax: Axes, actual: list[Any], predicted: list[Any]) -> None:
    dated = isinstance(actual[0], str)
    values = np.array([actual, predicted], "datetime64[s]" if dated else float)
    ends = [values.min(), values.max()]
    whole = not dated and not (values % 1).any()
    if whole and ends[1] - ends[0] <= FEW_VALUES:
        values += np.random.default_rng(0).uniform(-0.2, 0.2, values.shape)
    ax.plot(ends, ends, color=GREY, lw=1, ls="--")
    ax.plot(*values, "o", color=BLUE, ms=4, alpha=0.4, mew=0)
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_locator(
            AutoDateLocator(minticks=2, maxticks=6)
            if dated
            else MaxNLocator(5, steps=[1, 2, 5, 10], integer=whole)
        )
        if dated:
            axis.set_major_formatter(ConciseDateFormatter(axis.get_major_locator()))
        elif np.abs(ends).max() < 100 * (ends[1] - ends[0]):
            axis.set_major_formatter(lambda tick, _: short_number(tick))
    ax.set(xlabel="held-out value", ylabel="fill")


def _right_and_wrong(ax: Axes, actual: list[str], predicted: list[str]) -> None:
    totals = Counter(actual)
    hits = Counter(x for x, guess in zip(actual, predicted, strict=True) if x == guess)
    levels = [level for level, _ in totals.most_common()]
    bars = [(plot_label(level), [level]) for level in levels[:MOST_LEVELS]]
    if rest := levels[MOST_LEVELS:]:
        bars.append((counted(len(rest), "other"), rest))
    right, total = (np.array([sum(counts[x] for x in own) for _, own in bars]) for counts in (hits, totals))
    ax.barh(range(len(bars)), right, color=BLUE, label="filled right")
    ax.barh(range(len(bars)), total - right, left=right, color=ORANGE, label="filled wrong")
    ax.set_yticks(range(len(bars)), [name for name, _ in bars])
    ax.set(xlabel="a sample of the held-out cells", ylim=(len(bars) - 0.4, -0.6))
    ax.legend(
        frameon=False, fontsize=9, ncols=2, loc="lower center", bbox_to_anchor=(0.5, 1), borderaxespad=0
    )


def _scores_by_truth(ax: Axes, actual: list[float], predicted: list[float]) -> None:
    truth, scores = np.array(actual) > 0.5, np.array(predicted, float)
    heights = truth + np.random.default_rng(0).uniform(-0.3, 0.3, len(truth))
    for held, shade in ((False, GREY), (True, BLUE)):
        ax.plot(scores[truth == held], heights[truth == held], "o", color=shade, ms=4, alpha=0.6, mew=0)
    ax.set_yticks([0, 1], ["absent", "present"])
    ax.set(xlabel="filled score", ylabel="held-out value", ylim=(-0.5, 1.5))


def _judged(report: ReportContent, part: str) -> list[dict[str, Any]]:
    return [x for x in report.results.get("columns", []) if x["judged"] and x[part]]
