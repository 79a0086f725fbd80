"""A report on a fitted model that a colleague can read, and its plots for notebooks."""

from graphfill.report.document import Report
from graphfill.report.plots import (
    plot_calibration,
    plot_held_out,
    plot_links,
    plot_map,
    plot_scores,
    plot_thresholds,
)

__all__ = [
    "Report",
    "plot_calibration",
    "plot_held_out",
    "plot_links",
    "plot_map",
    "plot_scores",
    "plot_thresholds",
]
