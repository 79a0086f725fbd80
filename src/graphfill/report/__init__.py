"""A report on a fitted model that a colleague can read, and its plots for notebooks."""

from graphfill.report.document import Report
from graphfill.report.plots.clusters import plot_links, plot_scores
from graphfill.report.plots.fills import plot_calibration, plot_held_out, plot_thresholds
from graphfill.report.plots.node_map import plot_map

__all__ = [
    "Report",
    "plot_calibration",
    "plot_held_out",
    "plot_links",
    "plot_map",
    "plot_scores",
    "plot_thresholds",
]
