"""The estimators that `evaluate` and `benchmark` compare: ours by name, a user's, and a k-means baseline."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.decomposition import PCA
from sklearn.preprocessing import normalize

from graphfill import registry
from graphfill.clustering.attributes import coordinates, fit_attribute_map
from graphfill.clustering.search.score import contingency, explained_entropy
from graphfill.errors import InputError
from graphfill.graph import Graph
from graphfill.neural.centres import Centres

METHOD_NAMES = registry.names("cluster", "impute")


class FillThenCluster(BaseEstimator):
    """The two-stage baseline: impute, then k-means on the leading principal components.

    What is imputed is the attributes as `Clusterer` prepares them. Given raw rows, k-means spends its
    clusters on telling the noisy known rows from the smooth filled ones. Rows of unit length suit
    classes of one size and split a large one, so both are tried, and the edges choose as in `Clusterer`.
    """

    def __init__(self, *, imputer: Any, n_clusters: int = 2, random_state: int = 0) -> None:
        self.imputer = imputer
        self.n_clusters = n_clusters
        self.random_state = random_state

    def fit(self, graph: Graph) -> Self:
        """Fill the gaps and cluster the rows."""
        rng = np.random.default_rng(self.random_state)
        imputer = with_settings(self.imputer, {"random_state": self.random_state})
        filled = np.asarray(imputer.fit_transform(_prepared(graph, rng)))
        n_components = min(2 * self.n_clusters, *filled.shape)
        components = PCA(n_components, copy=False, random_state=self.random_state).fit_transform(filled)

        sources, targets = graph.adjacency.nonzero()
        best_score = -np.inf
        for points in (normalize(components), components):
            labels = Centres.of(points, self.n_clusters, rng).probabilities(points).argmax(axis=1)
            score = explained_entropy(contingency(labels[sources], labels[targets], self.n_clusters))
            if score > best_score:
                best_score = score
                self.embedding_ = points
                self.labels_ = labels
        self.converged_ = getattr(imputer, "converged_", True)
        return self

    def fit_predict(self, graph: Graph) -> np.ndarray:
        """Fit, and return each node's cluster."""
        return self.fit(graph).labels_


def _prepared(graph: Graph, rng: np.random.Generator) -> Graph:
    """`graph` with its attributes scaled and reduced as `Clusterer` does it."""
    known = graph.has_attributes
    mapping = None
    if known.any():
        mapping = fit_attribute_map(graph.attributes[known], graph.known[known], graph, rng)
    if mapping is None:
        raise InputError("There is nothing to fill and cluster: the known attributes do not differ.")
    return Graph(graph.adjacency, coordinates(graph.attributes, graph.known, mapping=mapping), known)


def estimators(method: Any) -> list[Any]:
    """What a name or an estimator stands for; `auto` is both default methods."""
    if isinstance(method, str):
        return [found.estimator() for found in registry.find(method, "cluster", "impute")]
    can_be_run = is_clusterer(method) or hasattr(method, "fit_transform")
    if not (can_be_run and hasattr(method, "get_params")):
        raise InputError(f"{method!r} needs get_params, and fit_predict or fit_transform.")
    return [method]


def is_clusterer(estimator: Any) -> bool:
    """Whether it clusters; any other estimator imputes."""
    return hasattr(estimator, "fit_predict")


def with_settings(estimator: Any, settings: dict[str, Any]) -> Any:
    """An unfitted copy, with those of the settings that it has a parameter for."""
    known = estimator.get_params()
    return clone(estimator).set_params(**{name: value for name, value in settings.items() if name in known})
