"""The methods that the benchmark enters by name, and the settings that it gives them."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.decomposition import PCA
from sklearn.preprocessing import normalize

from graphfill import registry
from graphfill.clustering.attributes import coordinates, fit_attribute_map
from graphfill.clustering.score import contingency, explained_entropy
from graphfill.errors import InputError
from graphfill.graph import Graph
from graphfill.neural.centres import Centres

NAMES = registry.names("cluster", "impute")

_SAGA_ON_AMAZON = {"embedding_size": 400, "cross_entropy": True, "epochs": 8000, "validation_fraction": 0}
PRESETS: dict[tuple[str, str], dict[str, Any]] = {
    ("amgc", "pubmed"): {"epochs": 400},
    ("saga", "citeseer"): {"embedding_size": 512},
    ("saga", "amazon_computers"): _SAGA_ON_AMAZON,
    ("saga", "amazon_photo"): _SAGA_ON_AMAZON,
}
"""The authors' settings per graph. They belong to the benchmark; the estimators' defaults know no graph."""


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
        imputer = with_settings(self.imputer, {"random_state": self.random_state})
        rng, known = np.random.default_rng(self.random_state), graph.has_attributes
        mapping = (
            fit_attribute_map(graph.attributes[known], graph.known[known], graph, rng)
            if known.any()
            else None
        )
        if mapping is None:
            raise InputError("There is nothing to fill and cluster: the known attributes do not differ.")
        prepared = Graph(graph.adjacency, coordinates(graph.attributes, graph.known, mapping=mapping), known)
        rows, count = np.asarray(imputer.fit_transform(prepared)), self.n_clusters
        reduction = PCA(min(2 * count, *rows.shape), copy=False, random_state=self.random_state)
        views = (normalize(rows := reduction.fit_transform(rows)), rows)
        found = [(x, Centres.of(x, count, rng).probabilities(x).argmax(axis=1)) for x in views]
        first, second = graph.adjacency.nonzero()
        told = [explained_entropy(contingency(labels[first], labels[second], count)) for _, labels in found]
        self.embedding_, self.labels_ = found[int(np.argmax(told))]
        self.converged_ = getattr(imputer, "converged_", True)
        return self

    def fit_predict(self, graph: Graph) -> np.ndarray:
        """Fit, and return each node's cluster."""
        return self.fit(graph).labels_


def estimators(method: Any) -> list[Any]:
    """What a name or an estimator stands for; `auto` is both default methods."""
    if not isinstance(method, str):
        if not hasattr(method, "get_params") or not (
            is_clusterer(method) or hasattr(method, "fit_transform")
        ):
            raise InputError(f"{method!r} needs get_params, and fit_predict or fit_transform.")
        return [method]
    return [found.estimator() for found in registry.find(method, "cluster", "impute")]


def is_clusterer(estimator: Any) -> bool:
    """Whether it clusters; any other estimator imputes."""
    return hasattr(estimator, "fit_predict")


def with_settings(estimator: Any, settings: dict[str, Any]) -> Any:
    """An unfitted copy, with those of the settings that it has a parameter for."""
    known = estimator.get_params()
    return clone(estimator).set_params(**{name: value for name, value in settings.items() if name in known})
