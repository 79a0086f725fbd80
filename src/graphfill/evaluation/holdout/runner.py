"""`evaluate`: hide known values, run each method on the rest, and collect the scores."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd

from graphfill.errors import InputError
from graphfill.estimators.clusterer import checked_cluster_count
from graphfill.evaluation.holdout.masks import gap_shape, hide_known, tested_columns
from graphfill.evaluation.holdout.methods import Entrant, default_methods, entrants
from graphfill.evaluation.holdout.table import side_by_side
from graphfill.evaluation.holdout.trial import HoldoutTrial, Measurement, Truth
from graphfill.evaluation.methods import with_settings
from graphfill.graph import Graph, as_graph
from graphfill.utils.parameters import check_choice, check_count
from graphfill.utils.progress import progress

MOST_LABEL_CLASSES = 1000


@dataclass(frozen=True, repr=False)
class Evaluation:
    """What `evaluate` measured. It prints as a table per task.

    Attributes
    ----------
    scores : DataFrame
        A row per measurement: `task`, `method`, `repeat`, `column`, `measure` and `value`.
    settings : dict
        How values were hidden, and which labels were used.
    """

    scores: pd.DataFrame
    settings: dict[str, Any]

    def summary(self) -> pd.DataFrame:
        """The `mean`, the `spread` (standard deviation) and the number of `runs` of each measure."""
        values = self.scores.groupby(["task", "column", "measure", "method"], sort=False)["value"]
        return values.agg(mean="mean", spread="std", runs="count").reset_index()

    def __repr__(self) -> str:
        return side_by_side(self.summary(), self.settings)


def evaluate(
    graph: Graph,
    methods: Sequence[Any] | None = None,
    *,
    labels: Any = None,
    columns: str | Sequence[str] | None = None,
    n_clusters: int | Literal["auto"] | None = None,
    hide: float = 0.2,
    by: Literal["auto", "rows", "cells"] = "auto",
    repeats: int = 3,
    seed: int = 0,
    parameters: Mapping[str, Any] | None = None,
) -> Evaluation:
    """Hide known values, run each method on what is left, and score it. Every method gets the same masks.

    Parameters
    ----------
    methods : names or estimators, optional
        "auto" is both default methods, "edges" is the default clustering without the attributes, "trees" is
        the default imputer without the edges, and "kmeans" is k-means on attributes filled by diffusion.
        The other names are "amgc", "saga" and the baseline imputers'. By default: "auto" and the quick
        baselines.
    labels : column name or array of shape (n_nodes,), optional
        Classes to score clusterings against; None or NaN where unknown. No method sees the column.
    columns : names, optional
        Hide and score these alone; the others inform. By default all but those that made edges, as keys do.
        Unless `labels` or `methods` ask for it, nothing is then clustered.
    n_clusters : int or "auto", optional
        By default the number of classes, and without labels "auto". Methods that cannot choose it
        then get the default method's choice.
    hide : float, default 0.2
        The share of known values to hide. With 0, only clusterings are scored.
    by : "rows", "cells" or "auto"
        Hide all of a node's values or single ones. "auto" imitates most of the graph's own gaps.
    repeats : int, default 3
        Each repeat has its own mask, and gives the methods its own seed, counted from `seed`.
    parameters : dict, optional
        Such as `epochs` or `device`, for each method that takes them.

    Examples
    --------
    >>> from graphfill.datasets import planted_graph
    >>> graph, classes = planted_graph(400, 3)
    >>> result = evaluate(graph, ["auto"], labels=classes, repeats=1)
    >>> bool(result.summary().set_index("measure").loc["ACC", "mean"] > 0.95)
    True
    """
    _check_settings(hide, by, repeats)
    graph, classes = _without_labels(as_graph(graph), labels)
    columns = [columns] if isinstance(columns, str) else list(columns or ())
    truth = Truth(graph, classes, _scored_columns(graph, columns))
    if not graph.has_attributes.any():
        hide = 0
    if by == "auto":
        by = gap_shape(graph)

    were_named = methods is not None
    if methods is None:
        methods = default_methods(graph)
    elif isinstance(methods, str):
        methods = [methods]
    entered = entrants(methods, fills_are_scored=hide > 0 and bool(truth.scored.any()), were_named=were_named)
    if columns and hide and labels is None and not were_named:
        entered = [entrant for entrant in entered if entrant.task == "imputation"]
    parameters = dict(parameters or {})
    if columns:
        parameters["columns"] = columns
    entered = [Entrant(name, with_settings(estimator, parameters)) for name, estimator in entered]

    n_classes = 0 if classes is None else int(classes.max()) + 1
    count = _cluster_count(n_clusters, n_classes, graph.n_nodes)
    seeds = [(seed + repeat) % 2**32 for repeat in range(repeats)]
    trials = (HoldoutTrial(truth, hide_known(graph, hide, by, own, columns), own, count) for own in seeds)
    scores = _run(trials, entered, repeats=repeats, skip_costly=not were_named)
    settings = {
        "hide": hide,
        "by": by,
        "repeats": repeats,
        "seed": seed,
        "labels": labels if isinstance(labels, str) else None,
        "columns": columns,
        "classes": n_classes,
        "labelled_nodes": 0 if classes is None else int((classes >= 0).sum()),
    }
    return Evaluation(scores, settings)


def _run(
    trials: Iterable[HoldoutTrial], entered: list[Entrant], *, repeats: int, skip_costly: bool
) -> pd.DataFrame:
    """A row per measurement of each entrant in each trial."""
    rows = []
    latest_clusters: dict[str, np.ndarray] = {}
    with progress("Evaluating", repeats * len(entered)) as advance:
        for repeat, trial in enumerate(trials):
            for entrant in entered:
                if skip_costly and trial.is_too_costly(entrant.name):
                    measurements: list[Measurement] = []
                elif entrant.task == "clustering":
                    previous = latest_clusters.get(entrant.name)
                    latest_clusters[entrant.name], measurements = trial.cluster(entrant.estimator, previous)
                else:
                    measurements = trial.impute(entrant.estimator)
                run = {"task": entrant.task, "method": entrant.name, "repeat": repeat}
                rows += [run | measurement._asdict() for measurement in measurements]
                advance()
    return pd.DataFrame(rows, columns=["task", "method", "repeat", "column", "measure", "value"])


def _check_settings(hide: float, by: str, repeats: int) -> None:
    if not 0 <= hide < 1:
        raise InputError(
            f"The share to hide (--hide) must be at least 0 and below 1, such as 0.2, not {hide}."
        )
    check_choice("--by", by, ("auto", "rows", "cells"))
    check_count("--repeats", repeats)


def _scored_columns(graph: Graph, names: list[str]) -> np.ndarray:
    """True for each of the user's columns that loses values and can be filled."""
    tested = tested_columns(graph, names)
    if graph.encoding is None:
        return tested
    return tested & np.array([field.filled for field in graph.encoding.fields], bool)


def _cluster_count(n_clusters: int | str | None, n_classes: int, n_nodes: int) -> int | None:
    """The number of clusters to ask for, or None to let the methods choose."""
    if n_clusters is None:
        return n_classes or None
    if n_clusters == "auto":
        return None
    return checked_cluster_count(n_clusters, n_nodes)


def _without_labels(graph: Graph, labels: Any) -> tuple[Graph, np.ndarray | None]:
    """The graph without its labels, and each node's class as a number: -1 where it is unknown."""
    if labels is None:
        return graph, None
    if isinstance(labels, str):
        graph, labels = graph.take_labels(labels)
    elif isinstance(labels, pd.Series) and not isinstance(labels.index, pd.RangeIndex):
        labels = labels.reindex(graph.ids)
    if np.shape(labels) not in ((graph.n_shown,), (graph.n_nodes,)):
        raise InputError(f"`labels` needs an entry for each of the {graph.n_shown:,} nodes.")

    classes, names = pd.factorize(np.asarray(labels, dtype=object)[: graph.n_shown])
    n_labelled = int((classes >= 0).sum())
    # A column in which nearly every node has a value of its own is an id.
    most = min(MOST_LABEL_CLASSES, max(2, 0.8 * n_labelled))
    if not 2 <= len(names) <= most:
        raise InputError(
            f"The labels (--labels) have {len(names):,} different values on {n_labelled:,} nodes. "
            f"Choose a column of 2 to {MOST_LABEL_CLASSES:,} classes, each shared by several nodes."
        )
    return graph, classes
