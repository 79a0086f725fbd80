"""An evaluation as text: a table per task, with the methods side by side."""

from typing import Any

import numpy as np
import pandas as pd

MOST_PRINTED_SCORES = 60
UNRANKED_MEASURES = ("clusters", "edges inside", "seconds")
BASELINE_MEANINGS = {
    "edges": "edges: the default method without the attributes.",
    "trees": "trees: the default imputer without the edges: it sees only a node's own cells.",
    "kmeans": "kmeans: k-means on the attributes, with gaps filled by diffusion.",
}
MEASURE_MEANINGS = {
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
    methods = set(summary["method"])
    measures = set(summary["measure"])
    lines = _heading(settings, methods)
    for task, part in summary.groupby("task"):
        lines += ["", *_table(str(task), part)]
    lines.append("")
    lines += [meaning for name, meaning in BASELINE_MEANINGS.items() if name in methods]
    lines += [meaning for measure, meaning in MEASURE_MEANINGS.items() if measure in measures]
    return "\n".join(lines).rstrip()


def _heading(settings: dict[str, Any], methods: set[str]) -> list[str]:
    hidden = "Nothing hidden"
    if settings["hide"]:
        hidden = f"{settings['hide']:.0%} of the known {settings['by']} hidden"
    repeats = settings["repeats"]
    spread = f"mean ± standard deviation of {repeats} repeats" if repeats > 1 else "one run"
    lines = [f"{hidden}; {spread}; * marks the best mean."]
    if settings["by"] == "rows" and not settings["columns"] and "trees" in methods:
        lines.append(
            "A hidden row leaves the trees little to go by; --by cells compares them on single gaps."
        )
    if settings["classes"]:
        lines.append(f"Labels: {settings['classes']:,} classes on {settings['labelled_nodes']:,} nodes.")
    return lines


def _table(task: str, summary: pd.DataFrame) -> list[str]:
    """A line per column and measure, and last the seconds."""
    methods = list(summary["method"].unique())
    is_time = summary["measure"] == "seconds"
    scores = [part for _, part in summary[~is_time].groupby(["column", "measure"], sort=False)]
    rows = [[task.capitalize(), *methods]]
    rows += [_row(part, methods) for part in scores[:MOST_PRINTED_SCORES]]
    rows.append(_row(summary[is_time], methods))

    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ["   ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
    if len(scores) > MOST_PRINTED_SCORES:
        lines.append(f"  ... and {len(scores) - MOST_PRINTED_SCORES:,} more rows; --json lists them all")
    return lines


def _row(part: pd.DataFrame, methods: list[str]) -> list[str]:
    """The title and each method's cell, from the summary of one column and measure."""
    column = part["column"].iloc[0]
    measure = part["measure"].iloc[0]
    style = {"clusters": ".3g", "seconds": ".2f", "RMSE": ".4g"}.get(measure, ".3f")
    # The best is chosen among the printed means, so that equal figures get equal marks.
    means = [format(mean, f"z{style}") for mean in part["mean"]]
    best = min(means, key=float) if measure == "RMSE" else max(means, key=float)
    has_best = measure not in UNRANKED_MEASURES and len(set(means)) > 1

    cells = dict.fromkeys(methods, "")
    for method, mean, spread in zip(part["method"], means, part["spread"], strict=True):
        cells[method] = mean if np.isnan(spread) else f"{mean} ± {spread:{style}}"
        if has_best and mean == best:
            cells[method] += " *"
    title = f"  {column:.40} {measure}" if column else f"  {measure}"
    return [title, *cells.values()]
