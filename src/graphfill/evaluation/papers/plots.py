"""The benchmark's figures."""

import math

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from graphfill.compute import blocks
from graphfill.errors import InputError
from graphfill.evaluation.papers.planning import PlannedRun
from graphfill.evaluation.papers.results import NOT_CONVERGED, PAPER_OF_TASK, row_label
from graphfill.evaluation.papers.runs import RunStore
from graphfill.evaluation.projection import project

HEADLINE_METRIC = {"clustering": "ACC", "profiling": "Recall@10", "classification": "best epoch"}
PANELS_ACROSS = 4
PANEL_INCHES_WIDE = 4.2
PANEL_INCHES_HIGH = 3.4


def scores(summary: pd.DataFrame) -> Figure:
    """A panel per task, graph and varied parameter: the headline metric against the published figure."""
    headline = summary[summary["metric"] == summary["task"].map(HEADLINE_METRIC)]
    groups = headline.groupby(["task", "dataset", "parameter"], sort=False)
    figure, panels = _grid(len(groups))
    for axes, ((task, dataset, parameter), part) in zip(panels, groups, strict=True):
        draw = _compare if parameter in ("", "variant") else _sweep
        metric = "accuracy at the best epoch" if task == "classification" else HEADLINE_METRIC[task]
        draw(axes, part, metric, f"{PAPER_OF_TASK[task]}, published")
        axes.set_title(f"{dataset}, {task}")
        axes.legend(fontsize="small", frameon=False)
    return figure


def embeddings(trials: list[PlannedRun], store: RunStore) -> Figure:
    """Per graph, t-SNE maps of the known attribute rows and of each method's embedding, coloured by class."""
    first = [trial for trial in trials if trial.number == 0]
    graphs = {trial.run.dataset: trial.run for trial in first}
    figure, panels = _grid(len(graphs) + len(first))
    for dataset, run in graphs.items():
        known = np.flatnonzero(run.split.observed)
        labels = run.graph.labels
        classes = np.zeros(run.graph.n_nodes, int) if labels is None else pd.factorize(labels)[0]
        _scatter(
            panels.pop(0),
            f"{dataset}, known attributes",
            blocks.dense(run.graph.attributes[known]),
            classes[known],
        )
        for trial in (trial for trial in first if trial.run.dataset == dataset):
            outputs = store.outputs(trial.run)
            if "embedding" not in outputs:
                raise InputError(f"{trial.method} has no `embedding_` to draw. Change --method.")
            _scatter(panels.pop(0), f"{dataset}, {trial.method}", outputs["embedding"], classes)
    return figure


def _grid(count: int) -> tuple[Figure, list[Axes]]:
    across = min(count, PANELS_ACROSS)
    down = math.ceil(count / across)
    figure = Figure(figsize=(PANEL_INCHES_WIDE * across, PANEL_INCHES_HIGH * down), layout="constrained")
    return figure, [figure.add_subplot(down, across, place + 1) for place in range(count)]


def _compare(axes: Axes, part: pd.DataFrame, metric: str, paper: str) -> None:
    places = np.arange(len(part))
    names = [
        _marked(row_label(row.method, row.parameter, row.value), row.unconverged > 0)
        for row in part.itertuples()
    ]
    axes.errorbar(part["mean"], places, xerr=part["spread"].fillna(0), fmt="o", capsize=3, label="measured")
    if part["published"].notna().any():
        axes.plot(part["published"], places, "|", color="0.3", markersize=14, label=paper)
    axes.set_yticks(places, names)
    axes.set(xlabel=metric, ylim=(len(part) - 0.5, -0.5))


def _sweep(axes: Axes, part: pd.DataFrame, metric: str, paper: str) -> None:
    for method, line in part.groupby("method", sort=False):
        label = _marked(method, line["unconverged"].any())
        axes.errorbar(
            line["value"].astype(float), line["mean"], line["spread"].fillna(0), fmt="o-", label=label
        )
    if part["published"].notna().any():
        axes.axhline(part["published"].iloc[0], color="0.3", linestyle="--", label=f"{paper} (its defaults)")
    axes.set(xlabel=part["parameter"].iloc[0], ylabel=metric)


def _marked(label: str, unconverged: bool) -> str:
    return label + NOT_CONVERGED if unconverged else label


def _scatter(axes: Axes, title: str, points: np.ndarray, classes: np.ndarray) -> None:
    rows, coordinates = project(points)
    palette = colormaps["tab10" if classes.max() < 10 else "tab20"]
    axes.scatter(
        coordinates[:, 0], coordinates[:, 1], color=palette(classes[rows] % palette.N), s=4, linewidths=0
    )
    axes.set(title=title, xticks=[], yticks=[])
