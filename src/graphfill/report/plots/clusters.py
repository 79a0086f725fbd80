"""The plots of a clustering."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap, PowerNorm
from matplotlib.ticker import MaxNLocator

from graphfill.report.colours import BLUE, ORANGE
from graphfill.report.content import ReportContent
from graphfill.report.plots.axes import INK, required, styled_axes

LINK_SHADES = LinearSegmentedColormap.from_list("links", ["#f6f8fb", "#9dbbf0", BLUE, "#1b3f87"])
DARK_CELL_SHARE = 0.28


def plot_links(report: ReportContent, ax: Axes | None = None) -> Axes:
    """For each of the largest clusters, the percentage of its edges that lead to each cluster."""
    links = required(report.results.get("links"), "links between clusters")
    ax = styled_axes(ax)
    shares = np.array(links["shares"])
    count = len(shares)
    borders = np.arange(count + 1) - 0.5
    norm = PowerNorm(gamma=0.6, vmin=0, vmax=1)
    ax.pcolormesh(borders, borders, shares, cmap=LINK_SHADES, norm=norm, edgecolors="white", lw=1)

    font_size = min(10, 140 / count)
    for row, column in np.argwhere(shares >= 0.005):
        share = shares[row, column]
        ink = "white" if share > DARK_CELL_SHARE else INK
        ax.text(column, row, f"{100 * share:.0f}", ha="center", va="center", fontsize=font_size, color=ink)

    has_long_numbers = max(links["clusters"]) >= 100
    ax.set_xticks(range(count), links["clusters"], rotation=90 if has_long_numbers else 0)
    ax.set_yticks(range(count), links["clusters"])
    ax.tick_params(length=0, labelsize=min(9, 180 / count))
    ax.set(xlabel="to cluster", ylabel=f"% of the {report.load['terms']['edge']}s from cluster")
    ax.invert_yaxis()
    ax.spines[:].set_visible(False)
    return ax


def plot_scores(report: ReportContent, ax: Axes | None = None) -> Axes:
    """The score of each number of clusters that was tried."""
    tried = required(report.results.get("scores"), "scores, as k was not chosen")
    scores = {entry["k"]: entry["score"] for entry in tried}
    ax = styled_axes(ax)
    ax.plot(list(scores), list(scores.values()), "o-", color=BLUE, markersize=4, lw=1.5)
    chosen = report.results["n_clusters"]
    if chosen in scores:
        ax.plot(chosen, scores[chosen], "o", color=ORANGE, markersize=9, label=f"chosen: {chosen}")
        ax.legend(frameon=False)
    ax.set(xlabel="number of clusters", ylabel="score")
    ax.set_ylim(bottom=min(0, *scores.values()))
    ax.xaxis.set_major_locator(MaxNLocator(nbins=6, integer=True))
    return ax
