"""What every clustering method offers."""

from typing import Any

import numpy as np
import pandas as pd

from graphfill.errors import InputError
from graphfill.estimators.base import GraphEstimator
from graphfill.evidence import Assignment, node_evidence
from graphfill.graph import Graph
from graphfill.utils.parameters import check_count


class GraphClusterer(GraphEstimator):
    """A subclass's `_fit` sets the attributes below, with cluster 0 the largest.

    Attributes
    ----------
    labels_ : integer array of shape (n_nodes,)
    probabilities_ : array of shape (n_nodes, n_clusters_)
    embedding_ : array of shape (n_nodes, n_dimensions)
    n_clusters_ : int
    """

    labels_: np.ndarray
    probabilities_: np.ndarray
    embedding_: np.ndarray
    n_clusters_: int

    def fit_predict(self, graph: Graph, y: None = None) -> np.ndarray:
        """Fit, and return each node's cluster."""
        return self.fit(graph).labels_

    def predict_proba(self, graph: Graph) -> np.ndarray:
        """Each node's probability of each fitted cluster, in a graph that may have grown since the fit."""
        return self._probabilities(self._conform(graph))

    def predict(self, graph: Graph) -> np.ndarray:
        """Each node's most probable cluster. On the fitted graph this equals `labels_`."""
        return self.predict_proba(graph).argmax(axis=1)

    def assign(self, graph: Graph | None = None) -> Assignment:
        """What the commands write, for the nodes of the fit or for those of `graph`."""
        return Assignment.of(self.probabilities_ if graph is None else self.predict_proba(graph))

    def _probabilities(self, graph: Graph) -> np.ndarray:
        raise NotImplementedError


def assignments(graph: Graph, found: Assignment) -> pd.DataFrame:
    """A row per node that is not auxiliary: its `cluster`, `confidence`, `evidence` and levels."""
    shown = slice(graph.n_shown)
    evidence = node_evidence(graph.has_attributes, graph.degrees > 0)[shown]
    columns = {name: column[shown] for name, column in found.columns(evidence).items()}
    return pd.DataFrame(columns, index=graph.ids[shown])


def checked_cluster_count(n_clusters: Any, n_nodes: int) -> int:
    """`n_clusters` as an integer from 1 to the number of nodes."""
    if check_count("The number of clusters (-k)", n_clusters) > n_nodes:
        raise InputError(f"Cannot make {n_clusters} clusters (-k) from {n_nodes} nodes.")
    return int(n_clusters)
