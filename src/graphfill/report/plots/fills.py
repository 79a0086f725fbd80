"""The plots of the fills."""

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

MOST_PLOTTED_CURVES = 8
JITTERED_RANGE = 20
"""Whole numbers within this range are scattered a little, or their points would hide each other."""
LOGARITHMIC_RATIO = 50


def plot_held_out(report: ReportContent, column: str | int = 0, ax: Axes | None = None) -> Axes:
    """Fills against the held-out values of one column, given by its name or its place in the report."""
    found = required(_find_column(report, column), f"column {column!r}")
    evidence = required(found["by_fill"] or found["cells"], f"held-out values of {found['name']!r}")
    ax = styled_axes(ax)
    if found["by_fill"]:
        _draw_right_and_wrong(ax, evidence)
    elif found["kind"] == "binary":
        _draw_scores_by_truth(ax, evidence)
    elif isinstance(evidence["actual"][0], str):
        _draw_dates(ax, evidence)
    else:
        _draw_numbers(ax, evidence, skewed=found["skewed"])
    return ax


def plot_calibration(report: ReportContent, ax: Axes | None = None, *, legend: bool = True) -> Axes:
    """Stated probabilities against how often they came true. Diamonds are the 90% intervals of numbers."""
    judged = [column for column in report.results.get("columns", []) if column["judged"]]
    calibrated = [column for column in judged if column["calibration"]]
    coverages = [column["coverage"] for column in judged if column["coverage"] is not None]
    required(calibrated or coverages, "calibration")

    ax = styled_axes(ax)
    ax.plot([0, 1], [0, 1], color=GREY, lw=1, ls="--")
    lines = []
    for place, column in enumerate(calibrated[:MOST_PLOTTED_CURVES]):
        stated = [own["stated"] for own in column["calibration"]]
        observed = [own["observed"] for own in column["calibration"]]
        lines += ax.plot(stated, observed, "o-", color=colour(place), ms=4, label=plot_label(column["name"]))
    if coverages:
        stated = [COVERAGE] * len(coverages)
        lines += ax.plot(
            stated, coverages, "D", color=INK, ms=6, mfc="none", label=f"{COVERAGE:.0%} intervals"
        )
    if legend:
        _add_legend(ax, lines)
    ax.set(xlabel="stated probability", ylabel="came true", xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
    _show_percentages(ax)
    return ax


def plot_thresholds(report: ReportContent, ax: Axes | None = None, *, legend: bool = True) -> Axes:
    """Each category's accuracy against the share of its gaps filled. A ring marks the run's threshold."""
    columns = [column for column in report.results.get("columns", []) if column["thresholds"]]
    required(columns, "categories or flags")
    run_step = round(100 * report.results["threshold"])

    ax = styled_axes(ax)
    lines = []
    for place, column in enumerate(columns[:MOST_PLOTTED_CURVES]):
        shares = np.array([step["share_filled"] for step in column["thresholds"]])
        accuracies = np.array([step["accuracy"] for step in column["thresholds"]], float)
        accuracies[shares == 0] = np.nan
        style: dict[str, Any] = {"color": colour(place), "clip_on": False}
        # The page's slider finds a curve and its ring by these ids.
        label = plot_label(column["name"])
        lines += ax.plot(shares, accuracies, "o-", ms=1.5, label=label, gid=f"curve-{place}", **style)
        ax.plot(
            shares[run_step],
            accuracies[run_step],
            "o",
            ms=10,
            mfc="none",
            mew=2,
            gid=f"ring-{place}",
            **style,
        )
    if legend:
        _add_legend(ax, lines)
    lowest, _ = ax.get_ylim()
    ax.set(xlabel="share of the gaps filled", ylabel="fills that are right", xlim=(0, 1))
    ax.set_ylim(np.clip(lowest, 0, 0.9), 1)
    _show_percentages(ax)
    return ax


def _find_column(report: ReportContent, wanted: str | int) -> dict[str, Any] | None:
    if isinstance(wanted, str):
        wanted = clip(wanted)
    for place, column in enumerate(report.results.get("columns", [])):
        if wanted in (place, column["name"]):
            return column
    return None


def _add_legend(ax: Axes, lines: list[Any]) -> None:
    """The labels are given, since Matplotlib would skip a name that starts with an underscore."""
    ax.legend(lines, [line.get_label() for line in lines], frameon=False, fontsize=9)


def _show_percentages(ax: Axes) -> None:
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_formatter(PercentFormatter(1, decimals=0))


def _draw_right_and_wrong(ax: Axes, bars: list[dict[str, Any]]) -> None:
    places = range(len(bars))
    right = [bar["share"] * bar["right"] for bar in bars]
    wrong = [bar["share"] * (1 - bar["right"]) for bar in bars]
    ax.barh(places, right, color=BLUE, label="right")
    ax.barh(places, wrong, left=right, color=ORANGE, label="wrong")
    ax.set_yticks(places, [plot_label(bar["label"]) for bar in bars])
    ax.set(xlabel="share of the held-out cases", ylabel="fill")
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    ax.invert_yaxis()
    ax.legend(frameon=False, fontsize=9)


def _draw_scores_by_truth(ax: Axes, cases: dict[str, list[Any]]) -> None:
    present = np.array(cases["actual"]) > 0.5
    scores = np.array(cases["predicted"], float)
    jitter = np.random.default_rng(0).uniform(-0.3, 0.3, len(scores))
    ax.plot(scores[~present], jitter[~present], "o", color=GREY, ms=4, alpha=0.6, mew=0)
    ax.plot(scores[present], 1 + jitter[present], "o", color=BLUE, ms=4, alpha=0.6, mew=0)
    ax.set_yticks([0, 1], ["absent", "present"])
    ax.set(xlabel="filled score", ylabel="held-out value", ylim=(-0.5, 1.5))


def _draw_dates(ax: Axes, cases: dict[str, list[Any]]) -> None:
    actual = np.array(cases["actual"], "datetime64[s]")
    predicted = np.array(cases["predicted"], "datetime64[s]")
    _draw_pairs(ax, actual, predicted, np.array(cases["weight"]))
    for axis in (ax.xaxis, ax.yaxis):
        locator = AutoDateLocator(minticks=2, maxticks=6)
        axis.set_major_locator(locator)
        axis.set_major_formatter(ConciseDateFormatter(locator))


def _draw_numbers(ax: Axes, cases: dict[str, list[Any]], *, skewed: bool) -> None:
    actual = np.array(cases["actual"], float)
    predicted = np.array(cases["predicted"], float)
    values = np.concatenate([actual, predicted])
    values = values[np.isfinite(values)]
    whole = not (values % 1).any()
    if whole and np.ptp(values) <= JITTERED_RANGE:
        rng = np.random.default_rng(0)
        actual += rng.uniform(-0.2, 0.2, len(actual))
        predicted += rng.uniform(-0.2, 0.2, len(predicted))
    _draw_pairs(ax, actual, predicted, np.array(cases["weight"]))

    sizes = np.abs(values[values != 0])
    if skewed and len(sizes) and sizes.max() > LOGARITHMIC_RATIO * sizes.min():
        _use_logarithmic_axes(ax, smallest=sizes.min())
        return
    three_digits_suffice = np.abs(values).max() < 100 * np.ptp(values)
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10], integer=whole))
        if three_digits_suffice:
            axis.set_major_formatter(_tick_label)


def _draw_pairs(ax: Axes, actual: np.ndarray, predicted: np.ndarray, weights: np.ndarray) -> None:
    """A dot's area is its case's weight in the score, within bounds that keep it visible."""
    ends = [actual.min(), actual.max()]
    ax.plot(ends, ends, color=GREY, lw=1, ls="--")
    areas = np.clip(16 * weights / weights.mean(), 2, 100)
    ax.scatter(actual, predicted, s=areas, color=BLUE, alpha=0.4, linewidths=0)
    ax.set(xlabel="held-out value", ylabel="fill")


def _use_logarithmic_axes(ax: Axes, smallest: float) -> None:
    """Zero gets a linear stretch of its own."""
    linear_below = 10 ** np.floor(np.log10(smallest))
    ax.set_xscale("symlog", linthresh=linear_below)
    ax.set_yscale("symlog", linthresh=linear_below)
    ax.locator_params(numticks=5)
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_formatter(_tick_label)
    ax.autoscale_view()


def _tick_label(tick: float, _position: float) -> str:
    return short_number(tick).replace(",000", "k")
