"""The default clustering method as an estimator."""

from contextlib import AbstractContextManager
from typing import Any, Literal

import numpy as np
import pandas as pd
from scipy import sparse

from graphfill.clustering.attributes import regrouped
from graphfill.clustering.fitting import STAGES, embedding_width, fit_clusters
from graphfill.clustering.model import Model, extended_probabilities, probabilities
from graphfill.clustering.profiles import describe
from graphfill.clustering.score import contingency, explained_entropy
from graphfill.clustering.summary import summarise
from graphfill.clustering.views import FIRST_WIDTH, follow_recipe
from graphfill.compute import Block, Workspace, blocks, place
from graphfill.errors import InputError
from graphfill.estimators import GraphClusterer
from graphfill.estimators.clusterer import checked_cluster_count
from graphfill.evidence import EVIDENCE, evidence_codes
from graphfill.graph import Graph
from graphfill.utils.parameters import check_count
from graphfill.utils.progress import progress
from graphfill.utils.records import from_plain, to_plain

ARRAYS_AT_ONCE = 7


class Clusterer(GraphClusterer):
    """Cluster a graph whose nodes lack attributes, with no labels and nothing to tune.

    The known attributes are diffused over the edges. Of many partitions of the result, the one is kept
    whose clusters are best recognised both from a node's neighbours and from its own attributes.

    Parameters
    ----------
    n_clusters : int or "auto", default "auto"
    max_clusters : int, default 30
        The most clusters that "auto" tries.
    random_state : int or None, default 0
    n_jobs : int, optional
        Threads; by default one per processor. The result does not depend on it.
    device : "cpu" or "cuda", default "cpu"
    client : dask.distributed.Client, optional
        Run on this cluster.

    Attributes
    ----------
    labels_ : integer array of shape (n_nodes,)
        Cluster 0 is the largest.
    probabilities_ : array of shape (n_nodes, n_clusters_)
    embedding_ : array of shape (n_nodes, n_dimensions)
    evidence_ : array of shape (n_nodes,)
        "attributes", "neighbours" or "none". A node with none gets the clusters' shares as probabilities.
    n_clusters_ : int
    scores_ : dict
        The score of each number of clusters that "auto" tried.
    has_structure_ : bool
        False if neither the edges nor the attributes show clusters beyond chance; "auto" then gives one.
    source_ : "both", "edges" or "attributes"
        What the clusters were drawn from.
    reliability_ : float
        From 0 to 1, how well the attributes of two random halves of the nodes agree along the edges.
    stability_ : array of shape (n_clusters_,)
        From 0 to 1, how alike each cluster comes out of other starts of the search.
    profiles_ : list of dict
        As `cluster_profiles` gives them, each with its `stability`.

    Examples
    --------
    >>> from graphfill.datasets import planted_graph
    >>> Clusterer().fit(planted_graph(600, 3).graph).n_clusters_
    3
    """

    def __init__(
        self,
        *,
        n_clusters: int | Literal["auto"] = "auto",
        max_clusters: int = 30,
        random_state: int | None = 0,
        n_jobs: int | None = None,
        device: str = "cpu",
        client: Any = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.max_clusters = max_clusters
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.device = device
        self.client = client

    def summary(self) -> str:
        """What was found and how far to trust it, in a few lines."""
        return summarise(self)

    def _fit(self, graph: Graph) -> None:
        given = None if self.n_clusters == "auto" else checked_cluster_count(self.n_clusters, graph.n_nodes)
        most = min(check_count("max_clusters", self.max_clusters, 2), graph.n_nodes)
        seed = int(np.random.default_rng(self.random_state).integers(2**31))
        with self._place(graph, given or most) as space, progress("Clustering", STAGES) as advance:
            fit = fit_clusters(space, graph, given, most, seed, advance)
            labels = space.map(_most_probable, fit.probabilities)
            self.n_clusters_ = len(fit.stability)
            self.profiles_ = describe(space, graph, labels, fit.embedding, self.n_clusters_)
            self.labels_, self.probabilities_, self.embedding_, self._evidence = map(
                space.result,
                (labels, fit.probabilities, fit.embedding, space.map(_evidence, space.known, space.degree)),
            )
        for profile, stability in zip(self.profiles_, fit.stability, strict=True):
            profile["stability"] = float(stability)
        self.scores_, self.has_structure_ = fit.scores, bool(fit.has_structure)
        self.source_, self.reliability_ = fit.source, fit.reliability
        self._model = fit.model
        self._ids, self._cohesion = None, 0.0
        if fit.model.recipe is None and isinstance(graph, Graph):
            self._ids, self._cohesion = graph.ids, self._edge_cohesion(graph.adjacency, self.labels_)

    @property
    def evidence_(self) -> np.ndarray:
        return np.take(EVIDENCE, self._evidence)

    @property
    def stability_(self) -> np.ndarray:
        return np.array([profile["stability"] for profile in self.profiles_])

    def _probabilities(self, graph: Graph) -> np.ndarray:
        model = self._model
        if model.mapping is not None:
            model = model._replace(mapping=regrouped(model.mapping, graph.groups))
        with self._place(graph, self.n_clusters_) as space:
            if model.recipe is not None and model.mapping is not None:
                embedding = follow_recipe(space, model.mapping, model.recipe)
                return space.result(probabilities(space, model, embedding))
            return space.result(extended_probabilities(space, model, *self._fitted_nodes(graph)))

    def _fitted_nodes(self, graph: Graph) -> tuple[np.ndarray, np.ndarray]:
        """The rows of `graph` that the fit has seen, and their probabilities then."""
        if self._ids is not None and isinstance(graph, Graph):
            earlier = self._ids.astype(str).get_indexer(graph.ids.astype(str))
            rows = np.flatnonzero(earlier >= 0)
            rows = rows[self._evidence[earlier[rows]] > 0]
            # Ids that now name other nodes would leave the clusters at odds with the edges.
            labels = self.labels_[earlier[rows]]
            if self._edge_cohesion(graph.adjacency[rows][:, rows], labels) >= self._cohesion / 2:
                return rows, self.probabilities_[earlier[rows]]
        if self._model.mapping is None:
            raise InputError(
                "These clusters rest on the edges alone, so new nodes are placed by their links to the "
                "fitted nodes. Those are not in this graph under the same ids: keep them in it."
            )
        return np.zeros(0, int), np.zeros((0, self.n_clusters_), np.float32)

    def _edge_cohesion(self, adjacency: sparse.csr_array, labels: np.ndarray) -> float:
        """The share of a node's cluster that a neighbour gives away, on an even selection of edges."""
        if not adjacency.nnz:
            return 0.0
        entries = np.arange(0, adjacency.nnz, 1 + adjacency.nnz // 1_000_000)
        sources = np.searchsorted(adjacency.indptr, entries, side="right") - 1
        ends = labels[sources], labels[adjacency.indices[entries]]
        return explained_entropy(contingency(*ends, self.n_clusters_, adjacency.data[entries]))

    def _place(self, graph: Graph, n_clusters: int) -> AbstractContextManager[Workspace]:
        columns = ARRAYS_AT_ONCE * max(embedding_width(n_clusters) + 2, FIRST_WIDTH)
        return place(graph, device=self.device, n_jobs=self.n_jobs, client=self.client, columns=columns)

    def _state(self) -> dict[str, Any]:
        return {
            "model": to_plain(self._model),
            "ids": None if self._ids is None else self._ids.astype(str).tolist(),
            "cohesion": self._cohesion,
            "probabilities": np.asarray(self.probabilities_),
            "embedding": np.asarray(self.embedding_),
            "evidence": np.asarray(self._evidence),
            "scores": [list(pair) for pair in self.scores_.items()],
            "has_structure": self.has_structure_,
            "source": self.source_,
            "reliability": self.reliability_,
            "profiles": self.profiles_,
        }

    def _restore(self, state: dict[str, Any]) -> None:
        self._model = from_plain(Model, state["model"])
        self._ids = None if state["ids"] is None else pd.Index(state["ids"])
        self._cohesion = state["cohesion"]
        self.probabilities_, self.embedding_ = state["probabilities"], state["embedding"]
        self.labels_, self.n_clusters_ = _most_probable(self.probabilities_), self.probabilities_.shape[1]
        self._evidence, self.scores_ = state["evidence"], dict(state["scores"])
        self.has_structure_, self.source_ = state["has_structure"], state["source"]
        self.reliability_, self.profiles_ = state["reliability"], state["profiles"]


def _most_probable(block: Block) -> Block:
    return blocks.namespace(block).argmax(block, axis=1)


def _evidence(known: Block, degree: Block) -> Block:
    return evidence_codes(blocks.namespace(known).any(known, axis=1), degree[:, 0] > 0)
