"""Compare methods on the user's own graph, by hiding some of what it knows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral
from time import perf_counter
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from sklearn.metrics import adjusted_rand_score

from graphfill.clustering import Clusterer
from graphfill.errors import InputError, require_extra
from graphfill.estimators.clusterer import checked_cluster_count
from graphfill.evaluation import holdout_scores as scoring
from graphfill.evaluation.holdout_table import side_by_side
from graphfill.evaluation.papers.methods import (
    NAMES,
    FillThenCluster,
    estimators,
    is_clusterer,
    with_settings,
)
from graphfill.graph import Graph
from graphfill.imputation import Diffusion
from graphfill.metrics import clustering_scores
from graphfill.utils.memory import require_memory
from graphfill.utils.progress import progress

DEFAULT_METHODS = ("auto", "edges", "mean", "neighbours", "diffusion")
MOST_KMEANS_CELLS = 30_000_000
MOST_CLASSES = 1000
COLUMNS = ["task", "method", "repeat", "column", "measure", "value"]

Score = tuple[str, str, float]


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


class EdgesAlone(Clusterer):
    """The default method without the attributes: it shows what they add."""

    def fit(self, graph: Graph, y: None = None) -> Self:
        return super().fit(Graph(graph.adjacency))


def evaluate(
    graph: Graph,
    methods: Sequence[Any] | None = None,
    *,
    labels: Any = None,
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
        "auto" is both default methods, "edges" is the default clustering without the attributes, and "kmeans"
        is k-means on attributes filled by diffusion. The other names are "amgc", "saga" and the baseline
        imputers'. By default: "auto" and the quick baselines.
    labels : column name or array of shape (n_nodes,), optional
        Classes to score clusterings against; None or NaN where unknown. No method sees the column.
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
    label_name = labels if isinstance(labels, str) else None
    graph, classes = _classes(graph, labels)
    hide = hide if graph.has_attributes.any() else 0
    by = gap_shape(graph) if by == "auto" else by
    entries = [
        (name, with_settings(method, dict(parameters or {})))
        for name, method in _entries(graph, methods, hide)
    ]
    if n_clusters is None:
        n_clusters = "auto" if classes is None else int(classes.max()) + 1
    count = None if n_clusters == "auto" else checked_cluster_count(n_clusters, graph.n_nodes)

    records: list[tuple[Any, ...]] = []
    earlier: dict[str, np.ndarray] = {}
    with progress("Evaluating", repeats * len(entries)) as advance:
        for repeat in range(repeats):
            own_seed = (seed + repeat) % 2**32
            trial = _Trial(graph, hide_known(graph, hide, by, own_seed), own_seed, count)
            for name, method in entries:
                if is_clusterer(method):
                    task, (found, scores) = "clustering", trial.cluster(method, classes)
                    if name in earlier:
                        scores.insert(-1, ("", "agreement", adjusted_rand_score(earlier[name], found)))
                    earlier[name] = found
                else:
                    task, scores = "imputation", trial.impute(method)
                records += [(task, name, repeat, *score) for score in scores]
                advance()
    settings = {"hide": hide, "by": by, "repeats": repeats, "seed": seed, "labels": label_name}
    settings["classes"] = 0 if classes is None else int(classes.max()) + 1
    settings["labelled_nodes"] = 0 if classes is None else int((classes >= 0).sum())
    return Evaluation(pd.DataFrame(records, columns=COLUMNS), settings)


def gap_shape(graph: Graph) -> Literal["rows", "cells"]:
    """Whether most of the graph's gaps are in nodes without any attribute, or in partly known ones."""
    gaps = (~graph.known).sum(axis=1)
    return "cells" if gaps[graph.has_attributes].sum() > gaps[~graph.has_attributes].sum() else "rows"


def hide_known(graph: Graph, share: float, by: str, seed: int) -> Graph:
    """A copy of `graph` without this share of its known rows, or of each column's known cells."""
    if not share:
        return graph
    # A stream of its own, since a graph's gaps or a method's hold-out may come from the same seed.
    rng = np.random.default_rng([seed, *b"evaluate"])

    def kept(known: np.ndarray) -> np.ndarray:
        rows, keep = np.flatnonzero(known), np.ones(graph.n_nodes, bool)
        count = min(max(1, round(share * len(rows))), max(0, len(rows) - 1))
        keep[rng.choice(rows, count, replace=False)] = False
        return keep

    if by == "rows":
        return graph.hide(kept(graph.has_attributes))
    groups = graph.groups[scoring.first_columns(graph)]
    require_memory(8.0 * graph.n_nodes * len(groups), "Hiding single cells", "Hide whole rows (--by rows).")
    return graph.hide(np.column_stack([kept(graph.known[:, group]) for group in groups]))


class _Trial:
    """One repeat: the graph, its copy with values hidden, and the runs on that copy."""

    def __init__(self, graph: Graph, hidden: Graph, seed: int, n_clusters: int | None) -> None:
        self.graph, self.hidden, self.seed, self.n_clusters = graph, hidden, seed, n_clusters
        self.rows = scoring.hidden_rows(graph, hidden)
        self.chosen = n_clusters

    def cluster(self, method: Any, classes: np.ndarray | None) -> tuple[np.ndarray, list[Score]]:
        chooses = self.n_clusters is None and isinstance(method, Clusterer)
        if not chooses and self.chosen is None:
            self.chosen = Clusterer(random_state=self.seed).fit(self.hidden).n_clusters_
        method = with_settings(
            method, {"random_state": self.seed} | ({} if chooses else {"n_clusters": self.chosen})
        )
        seen = (
            scoring.as_matrix(self.hidden, weighted=True)
            if isinstance(method, FillThenCluster)
            else self.hidden
        )
        start = perf_counter()
        found = np.asarray(method.fit_predict(seen))
        seconds = perf_counter() - start
        self.chosen = self.chosen or method.n_clusters_
        scores = {} if classes is None else clustering_scores(classes[classes >= 0], found[classes >= 0])
        scores |= scoring.unlabelled_scores(self.graph, self.hidden, self.rows, found)
        return found, [("", *score) for score in (scores | {"seconds": seconds}).items()]

    def impute(self, method: Any) -> list[Score]:
        start = perf_counter()
        filled = scoring.filled_rows(
            with_settings(method, {"random_state": self.seed}), self.hidden, self.rows
        )
        seconds = perf_counter() - start
        columns = scoring.compare(self.graph, self.hidden, self.rows, filled)
        scores = [
            (column.name, *score) for column in columns for score in scoring.fill_scores(column).items()
        ]
        return [*scores, ("", "seconds", seconds)]


def _check_settings(hide: float, by: str, repeats: int) -> None:
    if not 0 <= hide < 1:
        raise InputError(
            f"The share to hide (--hide) must be at least 0 and below 1, such as 0.2, not {hide}."
        )
    if by not in ("auto", "rows", "cells"):
        raise InputError(f"--by must be one of auto, rows, cells, not {by!r}.")
    if not isinstance(repeats, Integral) or repeats < 1:
        raise InputError(f"--repeats must be a positive whole number, not {repeats!r}.")


def _classes(graph: Graph, labels: Any) -> tuple[Graph, np.ndarray | None]:
    """The graph without its labels, and each node's class as a number: -1 where it is unknown."""
    if labels is None:
        return graph, None
    if isinstance(labels, str):
        graph, labels = graph.take_labels(labels)
    elif isinstance(labels, pd.Series) and not isinstance(labels.index, pd.RangeIndex):
        labels = labels.reindex(graph.ids)
    if np.shape(labels) != (graph.n_nodes,):
        raise InputError(f"`labels` needs an entry for each of the {graph.n_nodes:,} nodes.")
    classes, names = pd.factorize(np.asarray(labels, dtype=object))
    most = min(MOST_CLASSES, max(2, 0.8 * (classes >= 0).sum()))
    if not 2 <= len(names) <= most:
        raise InputError(
            f"The labels (--labels) have {len(names):,} different values on {(classes >= 0).sum():,} nodes. "
            f"Choose a column of 2 to {MOST_CLASSES:,} classes, each shared by several nodes."
        )
    return graph, classes


def _entries(graph: Graph, methods: Sequence[Any] | None, hide: float) -> list[tuple[str, Any]]:
    """Each method that can run on this graph, under a name that is unique within its task."""
    asked = methods is not None
    if methods is None:
        small = graph.n_nodes * graph.n_columns <= MOST_KMEANS_CELLS
        methods = [*DEFAULT_METHODS, *["kmeans"] * small] if graph.has_attributes.any() else ["auto"]
    entries: dict[tuple[bool, str], Any] = {}
    for given in dict.fromkeys([methods] if isinstance(methods, str) else methods):
        for name, method in named_methods(given):
            if not hide and not is_clusterer(method):
                if asked and given != "auto":
                    raise InputError(f"{name} fills values, so it needs known attributes and --hide above 0.")
                continue
            while (is_clusterer(method), name) in entries:
                name += "'"
            entries[is_clusterer(method), name] = method
    return [(name, method) for (_, name), method in entries.items()]


def named_methods(given: Any) -> list[tuple[str, Any]]:
    """The estimators that a name or an estimator stands for, each with the name that a table gives it."""
    if not isinstance(given, str):
        return [(type(given).__name__, method) for method in estimators(given)]
    if given in ("edges", "kmeans"):
        return [(given, EdgesAlone() if given == "edges" else FillThenCluster(imputer=Diffusion()))]
    if given not in NAMES:
        raise InputError(f"--method must be one of {', '.join(NAMES)}, edges, kmeans, not {given!r}.")
    if given in ("amgc", "saga"):
        require_extra("neural", "torch", given.upper())
    return [(given, method) for method in estimators(given)]
