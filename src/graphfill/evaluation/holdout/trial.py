"""One repeat of an evaluation: the methods' runs on one copy of the graph with values hidden."""

from itertools import compress
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np
from sklearn.metrics import adjusted_rand_score

from graphfill.clustering import Clusterer
from graphfill.columns import Encoding
from graphfill.evaluation.holdout import fills
from graphfill.evaluation.holdout.clusters import unlabelled_scores
from graphfill.evaluation.holdout.methods import MOST_BASELINE_CELLS, TreesAlone, without_edges
from graphfill.evaluation.methods import FillThenCluster, with_settings
from graphfill.graph import Graph
from graphfill.imputation import ColumnMean, Diffusion, Imputer, NeighbourMean
from graphfill.metrics import clustering_scores


class Measurement(NamedTuple):
    """`column` is empty for a measure of the whole run."""

    column: str
    measure: str
    value: float


class Truth:
    """What a method's results are scored against.

    Attributes
    ----------
    graph : the graph with nothing hidden, and without its labels
    classes : each node's class as a number, -1 where it is unknown; None without labels
    scored : true for each of the user's columns whose fills are scored
    scored_part : `graph` with those columns alone
    """

    def __init__(self, graph: Graph, classes: np.ndarray | None, scored: np.ndarray) -> None:
        self.graph = graph
        self.classes = classes
        self.scored = scored
        self.scored_part = _with_columns(graph, scored)


class HoldoutTrial:
    """Runs methods on `hidden`. If `n_clusters` is None, those that can choose their number do so."""

    def __init__(self, truth: Truth, hidden: Graph, seed: int, n_clusters: int | None) -> None:
        self._truth = truth
        self._hidden = hidden
        self._hidden_scored_part = _with_columns(hidden, truth.scored)
        self._rows = fills.hidden_rows(truth.graph, hidden)
        self._seed = seed
        self._may_choose = n_clusters is None
        self._n_clusters = n_clusters

    def is_too_costly(self, name: str) -> bool:
        """Whether this is a baseline that would take long."""
        if name == "kmeans":
            # It fills every column, and then compares every node with every cluster.
            width = max(self._truth.graph.n_columns, self._n_clusters or 0)
        else:
            width = self._truth.scored_part.n_columns
        return self._hidden.n_nodes * width > MOST_BASELINE_CELLS.get(name, np.inf)

    def cluster(self, method: Any, previous: np.ndarray | None) -> tuple[np.ndarray, list[Measurement]]:
        """Each node's cluster, and the scores. `previous` are the method's clusters in the repeat before."""
        method = with_settings(method, {"random_state": self._seed})
        if not (self._may_choose and isinstance(method, Clusterer)):
            method = with_settings(method, {"n_clusters": self._number_of_clusters()})
        seen = self._hidden
        if isinstance(method, FillThenCluster):
            seen = fills.as_matrix(seen, weighted=True)

        start = perf_counter()
        labels = np.asarray(method.fit_predict(seen))[: self._truth.graph.n_shown]
        seconds = perf_counter() - start
        if self._n_clusters is None:
            self._n_clusters = method.n_clusters_

        scores: dict[str, float] = {}
        classes = self._truth.classes
        if classes is not None:
            scores |= clustering_scores(classes[classes >= 0], labels[classes >= 0])
        scores |= unlabelled_scores(self._truth.graph, self._hidden, self._rows, labels)
        if previous is not None:
            scores["agreement"] = adjusted_rand_score(previous, labels)
        scores["seconds"] = seconds
        return labels, [Measurement("", measure, value) for measure, value in scores.items()]

    def impute(self, method: Any) -> list[Measurement]:
        method = with_settings(method, {"random_state": self._seed})
        if isinstance(method, Imputer):
            # The other methods fill every gap, so this one must be scored on all of them too.
            method = with_settings(method, {"complete": True})
        graph = self._truth.graph
        hidden = self._hidden
        if isinstance(method, ColumnMean | NeighbourMean | Diffusion):
            # These fill each column on its own, so the unscored ones would only cost time.
            graph = self._truth.scored_part
            hidden = self._hidden_scored_part
        seen = without_edges(hidden) if isinstance(method, TreesAlone) else hidden

        start = perf_counter()
        filled = fills.filled_rows(method, seen, self._rows)
        seconds = perf_counter() - start

        measurements = [
            Measurement(column.name, measure, value)
            for column in fills.compare(graph, hidden, self._rows, filled)
            for measure, value in fills.fill_scores(column).items()
        ]
        return [*measurements, Measurement("", "seconds", seconds)]

    def _number_of_clusters(self) -> int:
        """The number that was given, or else the default method's choice."""
        if self._n_clusters is None:
            self._n_clusters = Clusterer(random_state=self._seed).fit(self._hidden).n_clusters_
        return self._n_clusters


def _with_columns(graph: Graph, kept: np.ndarray) -> Graph:
    """A table's graph with only some of its fields. Texts and keys can be most of the encoded columns."""
    if graph.encoding is None or kept.all() or not kept.any():
        return graph
    return graph.with_encoding(Encoding(compress(graph.encoding.fields, kept), graph.encoding.carried))
