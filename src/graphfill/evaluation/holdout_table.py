"""An evaluation as text: a table per task, with the methods side by side."""

from typing import Any

import numpy as np
import pandas as pd

MOST_ROWS = 60
UNRANKED = ("clusters", "edges inside", "seconds")
BASELINES = {
    "edges": "edges: the default method without the attributes.",
    "trees": "trees: the default imputer without the edges: boosted trees and regression on a node's cells.",
    "kmeans": "kmeans: k-means on the attributes, with gaps filled by diffusion.",
}
MEANINGS = {
    "ACC": "ACC, NMI, ARI, F1: agreement with the labels, where 1 is perfect.",
    "modularity": "modularity: the share of edges inside clusters, less what chance would give.",
    "hidden R²": "hidden R²: how much of the hidden values' variance their clusters' means explain.",
    "agreement": "agreement: ARI with the method's clusters in the repeat before.",
    "R²": "R²: 1 is exact, 0 is no better than one number for all, and below 0 is worse.",
    "log R²": "log R²: R² of the logarithms, for a skewed column.",
    "rank R²": "rank R²: R² of the ranks' normal scores, for a column with heavy tails.",
    "overlap": "overlap: the items in both the filled and the true list, over those in either.",
    "NDCG@50": "NDCG@50, Recall@10: how high a node's true attributes rank among its fills.",
}


def side_by_side(summary: pd.DataFrame, settings: dict[str, Any]) -> str:
    """The tables, under a line on how values were hidden and above the meaning of each measure."""
    repeats = settings["repeats"]
    hidden = (
        f"{settings['hide']:.0%} of the known {settings['by']} hidden"
        if settings["hide"]
        else "Nothing hidden"
    )
    spread = f"mean ± standard deviation of {repeats} repeats" if repeats > 1 else "one run"
    lines = [f"{hidden}; {spread}; * marks the best mean."]
    if settings["by"] == "rows" and not settings["columns"] and (summary["method"] == "trees").any():
        lines.append(
            "A hidden row leaves the trees little to go by; --by cells compares them on single gaps."
        )
    if settings["classes"]:
        lines.append(f"Labels: {settings['classes']:,} classes on {settings['labelled_nodes']:,} nodes.")
    for task, part in summary.groupby("task"):
        lines += ["", *_table(str(task), part)]
    meanings = [meaning for measure, meaning in MEANINGS.items() if (summary["measure"] == measure).any()]
    baselines = [meaning for name, meaning in BASELINES.items() if (summary["method"] == name).any()]
    return "\n".join([*lines, "", *baselines, *meanings]).rstrip()


def _table(task: str, summary: pd.DataFrame) -> list[str]:
    methods = list(summary["method"].unique())
    timed = summary["measure"] == "seconds"
    groups = list(summary[~timed].groupby(["column", "measure"], sort=False))
    rows = [[task.capitalize(), *methods]]
    for (column, measure), part in [*groups[:MOST_ROWS], (("", "seconds"), summary[timed])]:
        cells = _cells(str(measure), part)
        rows.append(
            [f"  {column:.40} {measure}" if column else f"  {measure}", *(cells.get(x, "") for x in methods)]
        )
    widths = [max(map(len, cells)) for cells in zip(*rows, strict=True)]
    lines = ["   ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
    if len(groups) > MOST_ROWS:
        lines.append(f"  ... and {len(groups) - MOST_ROWS:,} more rows; --json lists them all")
    return lines


def _cells(measure: str, part: pd.DataFrame) -> dict[str, str]:
    style = {"clusters": ".3g", "seconds": ".2f", "RMSE": ".4g"}.get(measure, ".3f")
    means = [format(mean, f"z{style}") for mean in part["mean"]]
    best = (min if measure == "RMSE" else max)(means, key=float)
    ranked = measure not in UNRANKED and len(set(means)) > 1
    cells = {}
    for method, mean, spread in zip(part["method"], means, part["spread"], strict=True):
        cells[method] = mean if np.isnan(spread) else f"{mean} ± {spread:{style}}"
        if ranked and mean == best:
            cells[method] += " *"
    return cells
