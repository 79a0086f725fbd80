"""Compare methods on the user's own graph, by hiding some of what it knows."""

from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import dataclass
from itertools import compress
from time import perf_counter
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.metrics import adjusted_rand_score

from graphfill.clustering import Clusterer
from graphfill.columns import Encoding
from graphfill.errors import InputError, require_extra
from graphfill.estimators.clusterer import checked_cluster_count
from graphfill.evaluation import holdout_scores as scoring
from graphfill.evaluation.holdout_masks import gap_shape, hide_known, tested_columns
from graphfill.evaluation.holdout_table import side_by_side
from graphfill.evaluation.papers.methods import (
    NAMES,
    FillThenCluster,
    estimators,
    is_clusterer,
    with_settings,
)
from graphfill.graph import Graph, as_graph
from graphfill.imputation import ColumnMean, Diffusion, Imputer, NeighbourMean
from graphfill.metrics import clustering_scores
from graphfill.utils.parameters import check_choice, check_count
from graphfill.utils.progress import progress

DEFAULT_METHODS = ("auto", "edges", "trees", "mean", "neighbours", "diffusion", "kmeans")
# The baselines' time grows with the nodes times the encoded columns. Beyond these, they must be asked for.
MOST_CELLS = {"mean": 1e9, "neighbours": 1e9, "diffusion": 1e8, "kmeans": 3e7}
# Without edges, these have nothing to go by or repeat another method.
ON_EDGES = ("edges", "trees", "neighbours", "diffusion")
COLUMNWISE = ColumnMean, NeighbourMean, Diffusion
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
    """The default clustering without the attributes: it shows what they add."""

    def fit(self, graph: Any, y: Any = None) -> Self:
        bare = Graph(graph.adjacency)
        for name in ("relations", "edge_values", "was_directed", "node_types", "auxiliary"):
            setattr(bare, name, getattr(graph, name))
        return super().fit(bare)


class TreesAlone(Imputer):
    """The default imputer, which `evaluate` runs `without_edges`: it shows what they add."""


def without_edges(graph: Graph) -> Graph:
    bare, empty = copy(graph), sparse.csr_array(graph.adjacency.shape, dtype=np.float32)
    bare.adjacency, bare.relations = empty, dict.fromkeys(graph.relations, empty)
    bare.edge_values, bare.was_directed = {name: {} for name in graph.relations}, False
    return bare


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
    label_name = labels if isinstance(labels, str) else None
    graph, classes = _classes(as_graph(graph), labels)
    hide = hide if graph.has_attributes.any() else 0
    by = gap_shape(graph) if by == "auto" else by
    columns = [columns] if isinstance(columns, str) else list(columns or ())
    scored = tested_columns(graph, columns)
    if graph.encoding is not None:
        scored &= np.array([field.filled for field in graph.encoding.fields], bool)
    narrow = _narrowed(graph, scored)
    parameters = dict(parameters or {}) | ({"columns": columns} if columns else {})
    entries = [
        (name, with_settings(method, parameters))
        for name, method in _entries(graph, narrow, methods, hide if scored.any() else 0)
        if not (is_clusterer(method) and columns and labels is None and methods is None and hide)
    ]
    if n_clusters is None:
        n_clusters = "auto" if classes is None else int(classes.max()) + 1
    count = None if n_clusters == "auto" else checked_cluster_count(n_clusters, graph.n_nodes)

    records: list[tuple[Any, ...]] = []
    earlier: dict[str, np.ndarray] = {}
    with progress("Evaluating", repeats * len(entries)) as advance:
        for repeat in range(repeats):
            own_seed = (seed + repeat) % 2**32
            hidden = hide_known(graph, hide, by, own_seed, columns)
            trial = _Trial(graph, hidden, (narrow, _narrowed(hidden, scored)), own_seed, count)
            for name, method in entries:
                # k-means compares every node with every cluster.
                is_costly = graph.n_nodes * (trial.chosen or 0) > MOST_CELLS["kmeans"]
                if is_costly and methods is None and isinstance(method, FillThenCluster):
                    advance()
                    continue
                if is_clusterer(method):
                    task = "clustering"
                    found, scores = trial.cluster(method, classes)
                    if name in earlier:
                        scores.insert(-1, ("", "agreement", adjusted_rand_score(earlier[name], found)))
                    earlier[name] = found
                else:
                    task, scores = "imputation", trial.impute(method)
                records += [(task, name, repeat, *score) for score in scores]
                advance()
    settings = {
        "hide": hide,
        "by": by,
        "repeats": repeats,
        "seed": seed,
        "labels": label_name,
        "columns": columns,
        "classes": 0 if classes is None else int(classes.max()) + 1,
        "labelled_nodes": 0 if classes is None else int((classes >= 0).sum()),
    }
    return Evaluation(pd.DataFrame(records, columns=COLUMNS), settings)


class _Trial:
    """One repeat: the graph, its copy with values hidden, both `narrowed`, and the runs on the copy."""

    def __init__(
        self, graph: Graph, hidden: Graph, narrowed: tuple[Graph, Graph], seed: int, n_clusters: int | None
    ) -> None:
        self.graph, self.hidden, self.seed, self.n_clusters = graph, hidden, seed, n_clusters
        self.rows = scoring.hidden_rows(graph, hidden)
        self.chosen, self.narrowed = n_clusters, narrowed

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
        found = np.asarray(method.fit_predict(seen))[: self.graph.n_shown]
        seconds = perf_counter() - start
        self.chosen = self.chosen or method.n_clusters_
        scores = {} if classes is None else clustering_scores(classes[classes >= 0], found[classes >= 0])
        scores |= scoring.unlabelled_scores(self.graph, self.hidden, self.rows, found)
        return found, [("", *score) for score in (scores | {"seconds": seconds}).items()]

    def impute(self, method: Any) -> list[Score]:
        graph, hidden = self.narrowed if isinstance(method, COLUMNWISE) else (self.graph, self.hidden)
        seen = without_edges(hidden) if isinstance(method, TreesAlone) else hidden
        start = perf_counter()
        filled = scoring.filled_rows(with_settings(method, {"random_state": self.seed}), seen, self.rows)
        seconds = perf_counter() - start
        columns = scoring.compare(graph, hidden, self.rows, filled)
        scores = [(x.name, *score) for x in columns for score in scoring.fill_scores(x).items()]
        return [*scores, ("", "seconds", seconds)]


def _narrowed(graph: Graph, scored: np.ndarray) -> Graph:
    """A table's graph with only its `scored` fields. Texts and keys can be most of the encoded columns."""
    if graph.encoding is None or scored.all() or not scored.any():
        return graph
    return graph.with_encoding(Encoding(compress(graph.encoding.fields, scored), graph.encoding.carried))


def _check_settings(hide: float, by: str, repeats: int) -> None:
    if not 0 <= hide < 1:
        raise InputError(
            f"The share to hide (--hide) must be at least 0 and below 1, such as 0.2, not {hide}."
        )
    check_choice("--by", by, ("auto", "rows", "cells"))
    check_count("--repeats", repeats)


def _classes(graph: Graph, labels: Any) -> tuple[Graph, np.ndarray | None]:
    """The graph without its labels, and each node's class as a number: -1 where it is unknown."""
    if labels is None:
        return graph, None
    if isinstance(labels, str):
        graph, labels = graph.take_labels(labels)
    elif isinstance(labels, pd.Series) and not isinstance(labels.index, pd.RangeIndex):
        labels = labels.reindex(graph.ids)
    n_nodes = graph.n_shown
    if np.shape(labels) not in ((n_nodes,), (graph.n_nodes,)):
        raise InputError(f"`labels` needs an entry for each of the {n_nodes:,} nodes.")
    classes, names = pd.factorize(np.asarray(labels, dtype=object)[:n_nodes])
    most = min(MOST_CLASSES, max(2, 0.8 * (classes >= 0).sum()))
    if not 2 <= len(names) <= most:
        raise InputError(
            f"The labels (--labels) have {len(names):,} different values on {(classes >= 0).sum():,} nodes. "
            f"Choose a column of 2 to {MOST_CLASSES:,} classes, each shared by several nodes."
        )
    return graph, classes


def _entries(
    graph: Graph, narrow: Graph, methods: Sequence[Any] | None, hide: float
) -> list[tuple[str, Any]]:
    """Each method that can run on this graph, under a name that is unique within its task."""
    asked = methods is not None
    if methods is None:
        widths = dict.fromkeys(DEFAULT_METHODS, narrow.n_columns) | {"kmeans": graph.n_columns}
        methods = [x for x, width in widths.items() if graph.n_nodes * width <= MOST_CELLS.get(x, np.inf)]
        methods = [x for x in methods if graph.n_edges or x not in ON_EDGES]
        methods = methods if graph.has_attributes.any() else ["auto"]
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
    own = {"edges": EdgesAlone(), "trees": TreesAlone(), "kmeans": FillThenCluster(imputer=Diffusion())}
    check_choice("--method", given, [*NAMES, *own])
    if given in own:
        return [(given, own[given])]
    if given in ("amgc", "saga"):
        require_extra("neural", "torch", given.upper())
    return [(given, method) for method in estimators(given)]
