"""The plot of the map, for clusters and for fills."""

import numpy as np
from matplotlib.axes import Axes

from graphfill.report.content import ReportContent
from graphfill.report.plots.axes import styled_axes

MOST_LEGEND_ENTRIES = 20


def plot_map(report: ReportContent, ax: Axes | None = None) -> Axes:
    """The t-SNE map, coloured by cluster or by how much was filled. Rings are nodes without attributes."""
    ax = styled_axes(ax)
    points = report.map["points"]
    x = np.array(points["x"])
    y = np.array(points["y"])
    groups = np.array(points["group"])
    has_attributes = np.array(points["has_attributes"])

    handles = []
    for group in report.map["groups"]:
        colour = group["colour"]
        dots = (groups == group["group"]) & has_attributes
        rings = (groups == group["group"]) & ~has_attributes
        handles.append(ax.scatter(x[dots], y[dots], s=9, color=colour, lw=0.7, label=group["name"]))
        ax.scatter(x[rings], y[rings], s=9, facecolors="none", edgecolors=colour, lw=0.7)
    ax.legend(
        handles=handles[:MOST_LEGEND_ENTRIES],
        loc="center left",
        bbox_to_anchor=(1, 0.5),
        frameon=False,
        markerscale=2,
    )
    ax.set_axis_off()
    return ax
