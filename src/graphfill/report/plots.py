"""The report's plots. Each draws a part of a `Report` on Matplotlib axes, and returns the axes."""

import textwrap
from collections import Counter
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap, PowerNorm
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.ticker import MaxNLocator, PercentFormatter

from graphfill.errors import InputError
from graphfill.imputation.blocks.check.calibration import COVERAGE
from graphfill.report.colours import PALETTE, colour
from graphfill.report.content import Content
from graphfill.report.wording import clip, value
from graphfill.utils.wording import counted

BLUE, ORANGE, GREY, INK = PALETTE[0], PALETTE[1], "#b4bcc8", "#3d4757"
MOST_LEVELS = 8
MOST_CURVES = 8
LABEL_WIDTH = 22
FEWEST_IN_BIN = 10
# Whole numbers within this range are scattered a little, or their points would hide each other.
FEW_VALUES = 20


def plot_map(report: Content, ax: Axes | None = None) -> Axes:
    """The t-SNE map, coloured by cluster or by how much was filled. Rings are nodes without attributes."""
    ax, points = _axes(ax), {name: np.array(values) for name, values in report.map["points"].items()}
    for group in report.map["groups"]:
        own, shade = points["group"] == group["group"], group["colour"]
        for known, face, label in ((True, shade, group["name"]), (False, "none", None)):
            rows = own & (points["has_attributes"] == known)
            ax.scatter(
                points["x"][rows],
                points["y"][rows],
                9,
                facecolors=face,
                edgecolors=shade,
                lw=0.7,
                label=label,
            )
    handles, names = ax.get_legend_handles_labels()
    ax.legend(
        handles[:20], names[:20], loc="center left", bbox_to_anchor=(1, 0.5), frameon=False, markerscale=2
    )
    ax.set_axis_off()
    return ax


def plot_links(report: Content, ax: Axes | None = None) -> Axes:
    """For each of the largest clusters, the percentage of its edges that lead to each cluster."""
    links = _part(report.results.get("links"), "links between clusters")
    ax, shares, count = _axes(ax), np.array(links["shares"]), len(links["clusters"])
    shades = LinearSegmentedColormap.from_list("links", ["#f6f8fb", "#9dbbf0", BLUE, "#1b3f87"])
    edges = np.arange(count + 1) - 0.5
    ax.pcolormesh(edges, edges, shares, cmap=shades, norm=PowerNorm(0.6, 0, 1), edgecolors="white", lw=1)
    for row, column in np.argwhere(shares >= 0.005):
        share, size = shares[row, column], min(10, 130 / count)
        ink = "white" if share > 0.28 else INK
        ax.text(column, row, f"{100 * share:.0f}", ha="center", va="center", fontsize=size, color=ink)
    ax.set_xticks(range(count), links["clusters"])
    ax.set_yticks(range(count), links["clusters"])
    ax.set(xlabel="to cluster", ylabel="% of the edges from cluster", ylim=edges[[-1, 0]])
    ax.spines[:].set_visible(False)
    ax.tick_params(length=0)
    return ax


def plot_scores(report: Content, ax: Axes | None = None) -> Axes:
    """The score of each number of clusters that was tried."""
    scores = {x["k"]: x["score"] for x in _part(report.results.get("scores"), "scores, as k was not chosen")}
    ax, chosen = _axes(ax), report.model.n_clusters_
    ax.plot(list(scores), list(scores.values()), "o-", color=BLUE, markersize=4, lw=1.5)
    if chosen in scores:
        ax.plot(chosen, scores[chosen], "o", color=ORANGE, markersize=9)
        label: dict[str, Any] = {
            "textcoords": "offset points",
            "ha": "center",
            "color": INK,
            "fontweight": "bold",
        }
        ax.annotate(f"chosen: {chosen}", (chosen, scores[chosen]), (0, 10), **label)
    ax.set(xlabel="number of clusters", ylabel="score", ylim=(0, 1.18 * max(*scores.values(), 1e-3)))
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    return ax


def plot_held_out(report: Content, column: str | int = 0, ax: Axes | None = None) -> Axes:
    """Fills against the held-out values of one column, given by its name or its place in the report."""
    columns = report.results.get("columns", [])
    keyed: dict[str | int, Any] = {key: x for place, x in enumerate(columns) for key in (place, x["name"])}
    found = _part(keyed.get(clip(column) if isinstance(column, str) else column), f"column {column!r}")
    cells, ax = _part(found["cells"], f"held-out values of {found['name']!r}"), _axes(ax)
    draw: Any = {"category": _right_and_wrong, "binary": _scores_by_truth}.get(found["kind"], _against_actual)
    draw(ax, cells["actual"], cells["predicted"])
    if found["skewed"]:
        _logarithmic(ax, np.array([cells["actual"], cells["predicted"]], float))
    return ax


def plot_calibration(report: Content, ax: Axes | None = None) -> Axes:
    """Stated probabilities against how often they came true. Diamonds are the 90% intervals of numbers."""
    columns = _part(_judged(report, "calibration"), "calibration")
    ax, handles, names = _axes(ax), [], []
    curves = [column for column in columns if column["kind"] != "number"][:MOST_CURVES]
    ax.plot([0, 1], [0, 1], color=GREY, lw=1, ls="--")
    for place, column in enumerate(curves):
        bins = [x for x in column["calibration"] if x["count"] >= FEWEST_IN_BIN] or column["calibration"]
        handles += ax.plot(
            *np.transpose([(x["stated"], x["observed"]) for x in bins]), "o-", color=colour(place), ms=4
        )
        names.append(_literal(column["name"]))
    if covered := [column["coverage"] for column in columns if column["coverage"] is not None]:
        handles += ax.plot([COVERAGE] * len(covered), covered, "D", color=INK, ms=6, mfc="none")
        names.append(f"{COVERAGE:.0%} intervals, one per column")
    ax.legend(handles, names, frameon=False, loc="upper left", fontsize=9)
    ax.set(xlabel="stated probability", ylabel="came true", xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_formatter(PercentFormatter(1))
    return ax


def plot_thresholds(report: Content, ax: Axes | None = None) -> Axes:
    """For each category and flag, the accuracy against the share filled, at each `min_confidence`."""
    columns = _part(_judged(report, "thresholds"), "categories or flags")
    ax, handles = _axes(ax), []
    for place, column in enumerate(columns[:MOST_CURVES]):
        steps = [(x["share_filled"], x["accuracy"]) for x in column["thresholds"] if x["share_filled"]]
        handles += ax.plot(*np.reshape(steps, (-1, 2)).T, "o-", color=colour(place), ms=3, clip_on=False)
    ax.legend(handles, [_literal(x["name"]) for x in columns[:MOST_CURVES]], frameon=False, fontsize=9)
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
            axis.set_major_formatter(lambda tick, _: value(tick).replace(",000", "k"))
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
            axis.set_major_formatter(lambda tick, _: value(tick))
    ax.set(xlabel="held-out value", ylabel="fill")


def _right_and_wrong(ax: Axes, actual: list[str], predicted: list[str]) -> None:
    totals = Counter(actual)
    hits = Counter(x for x, guess in zip(actual, predicted, strict=True) if x == guess)
    levels = [level for level, _ in totals.most_common()]
    bars = [(_literal(level), [level]) for level in levels[:MOST_LEVELS]]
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


def _axes(ax: Axes | None) -> Axes:
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(layout="constrained")[1]
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines[["left", "bottom"]].set_color(GREY)
    ax.tick_params(color=GREY, labelcolor=INK, labelsize=9)
    for axis in (ax.xaxis, ax.yaxis):
        axis.label.set_color(INK)
    return ax


def _judged(report: Content, part: str) -> list[dict[str, Any]]:
    return [x for x in report.results.get("columns", []) if x["judged"] and x[part]]


def _part(part: Any, what: str) -> Any:
    if not part:
        raise InputError(f"This report has no {what}.")
    return part


def _literal(text: str) -> str:
    """Users' text as a label: Matplotlib would read what lies between dollar signs as a formula."""
    return textwrap.fill(text, LABEL_WIDTH, max_lines=4, placeholder="…").replace("$", r"\$")
