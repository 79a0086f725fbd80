"""The default clustering method as an estimator."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any, Literal

import numpy as np

from graphfill.clustering.coarse import MOST_SEARCHED, embedding_width
from graphfill.clustering.describe.profiles import describe
from graphfill.clustering.fitted_nodes import FittedNodes
from graphfill.clustering.fitting import MOST_GIVEN, Fitting
from graphfill.clustering.levels import Request
from graphfill.clustering.prediction import Earlier, Predictor
from graphfill.clustering.sample import draw_observed
from graphfill.clustering.summary import summarise
from graphfill.clustering.views import FIRST_WIDTH
from graphfill.clustering.weights import fit_layers, weighted
from graphfill.compute import Block, Tall, Workspace, blocks, place
from graphfill.errors import InputError
from graphfill.estimators import GraphClusterer
from graphfill.estimators.clusterer import checked_cluster_count
from graphfill.evidence import EVIDENCE, Assignment, evidence_codes
from graphfill.graph import Graph
from graphfill.utils.parameters import check_count
from graphfill.utils.progress import progress
from graphfill.utils.records import from_plain, to_plain

ARRAYS_AT_ONCE = 7


class Clusterer(GraphClusterer):
    """Find the groups of a graph at every scale, with no labels and nothing to tune.

    The finest communities maximise one likelihood of the edges and the known attributes. Coarser levels
    come from merging them, and from a search among partitions of the diffused attributes.

    Parameters
    ----------
    n_clusters : int or "auto", default "auto"
        With a number, `levels_` is that partition alone.
    max_clusters : int, optional
        The most clusters that "auto" gives in `labels_`.
    min_size : int, default 1
        The fewest nodes in a cluster, at every level. It takes precedence over `n_clusters`.
    node_type : str, optional
        Cluster only this type, through the others. Their nodes get the label -1 and no confidence.
    random_state : int or None, default 0
    n_jobs : int, optional
        Threads; by default one per processor. The result does not depend on it.
    device : "cpu" or "cuda", default "cpu"
    client : dask.distributed.Client, optional
        Run on this cluster.

    Attributes
    ----------
    labels_ : integer array of shape (n_nodes,)
        The level that the data support best. Cluster 0 is the largest. Auxiliary nodes have no row.
    levels_ : integer array of shape (n_nodes, n_levels)
        Nested partitions, coarsest first.
    level_ : int
        The column of `levels_` that equals `labels_`.
    level_counts_ : list of int
    n_clusters_ : int
    confidence_ : array of shape (n_nodes,)
        Each node's largest probability: about the chance that it keeps its cluster in another fit.
    probabilities_ : array of shape (n_nodes, n_clusters_)
        Built when it is asked for, if the clusters are many.
    embedding_ : array of shape (n_nodes, n_dimensions)
    evidence_ : array of shape (n_nodes,)
        "attributes", "neighbours" or "none". A node with none gets the clusters' shares as probabilities.
    scores_ : dict
        With "auto", the score of each number of clusters that the search tried, or else of each level.
    has_structure_ : bool
        False if neither the edges nor the attributes show clusters beyond chance; "auto" then gives one.
    source_ : "both", "edges" or "attributes"
        What the clusters were drawn from.
    reliability_ : float
        From 0 to 1, how well the attributes of two random halves of the nodes agree along the edges.
    relation_weights_ : dict
        From 0 to 1, the weight of each relation, or of each half of one that an edge column splits.
    stability_ : array of shape (n_clusters_,)
        From 0 to 1, how alike each cluster comes out of other fits.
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
        max_clusters: int | None = None,
        min_size: int = 1,
        node_type: str | None = None,
        random_state: int | None = 0,
        n_jobs: int | None = None,
        device: str = "cpu",
        client: Any = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.max_clusters = max_clusters
        self.min_size = min_size
        self.node_type = node_type
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.device = device
        self.client = client

    def summary(self) -> str:
        """What was found and how far to trust it, in a few lines."""
        return summarise(self)

    def cut(self, n_clusters: int) -> np.ndarray:
        """Labels for any number of clusters up to the finest level's, without a refit. Cuts are nested."""
        if check_count("The number of clusters", n_clusters) > (most := self.level_counts_[-1]):
            raise InputError(
                f"The finest level has {most:,} clusters. For {n_clusters:,}, fit with that many (-k)."
            )
        return np.append(self._predictor.hierarchy.cut(int(n_clusters)), -1)[np.asarray(self.levels_[:, -1])]

    def assign(self, graph: Graph | None = None) -> Assignment:
        """Labels, confidence and levels, for the nodes of the fit or for those of `graph`."""
        if graph is None:
            return Assignment(self.labels_, self.confidence_, self.levels_)
        with self._predicted(self._conform(graph)) as (space, finest, memberships):
            return Assignment(*_shown(space, *self._predictor.results(space, finest, memberships)))

    def predict(self, graph: Graph) -> np.ndarray:
        """Each node's cluster, in a graph that may have grown. On the fitted graph this equals `labels_`."""
        return self.assign(graph).labels

    def predict_levels(self, graph: Graph) -> np.ndarray:
        """Each node's cluster at every level: integers of shape (n_nodes, n_levels)."""
        return self.assign(graph).levels

    @property
    def level_counts_(self) -> list[int]:
        return self._predictor.hierarchy.counts

    @property
    def level_(self) -> int:
        return self._predictor.level

    @property
    def probabilities_(self) -> np.ndarray:  # type: ignore[override]
        return self._dense(self._memberships, self.labels_)

    @property
    def evidence_(self) -> np.ndarray:
        return np.take(EVIDENCE, self._evidence)

    @property
    def stability_(self) -> np.ndarray:
        return np.array([profile["stability"] for profile in self.profiles_])

    @property
    def relation_weights_(self) -> dict[str, float]:
        return {layer.name: layer.factor for layer in self._predictor.layers or []}

    def _fit(self, graph: Graph) -> None:
        cap = (
            graph.n_nodes if self.max_clusters is None else check_count("max_clusters", self.max_clusters, 2)
        )
        min_size = check_count("min_size (--min-size)", self.min_size)
        given = None if self.n_clusters == "auto" else checked_cluster_count(self.n_clusters, graph.n_nodes)
        rng = np.random.default_rng(self.random_state)
        with self._place(graph, given or MOST_SEARCHED) as whole, progress("Clustering", 3) as advance:
            counted = self._counted(whole, graph)
            checked_cluster_count(given or 1, int(counted.sum()))
            seen = draw_observed(whole, graph, np.random.default_rng(rng.integers(2**31)))
            layers = fit_layers(whole, graph, rng)
            space = weighted(whole, layers)
            advance()
            fit = Fitting(space, seen, Request(given, min(cap, graph.n_nodes), min_size, counted), rng).run()
            advance()
            mapping = seen.mapping if fit.placer is not None and fit.placer.axes.size else None
            self._predictor = Predictor(fit.hierarchy, fit.level, fit.model, fit.placer, mapping, layers)
            finest = np.where(counted, fit.finest, -1)
            results = self._predictor.results(space, finest, fit.memberships)
            self.labels_, self.confidence_, self.levels_ = _shown(space, *results)
            evidence = space.map(_evidence, space.known, space.degree)
            self._memberships, self.embedding_, self._evidence = _shown(
                space, fit.memberships, fit.embedding, evidence
            )
            self.n_clusters_ = self.level_counts_[fit.level]
            self.profiles_ = describe(whole, graph, results[0], fit.embedding, self.n_clusters_)
            self._nodes = FittedNodes.of(space, graph, self._predictor.table[finest, fit.level])
            advance()
        for profile, stability in zip(self.profiles_, fit.stability, strict=True):
            profile["stability"] = float(stability)
        self.scores_, self.has_structure_ = fit.scores, fit.has_structure
        self.source_, self.reliability_ = fit.source, fit.reliability

    def _counted(self, space: Workspace, graph: Graph) -> np.ndarray:
        """True for the nodes that are clustered for their own sake."""
        if self.node_type is None:
            return ~space.take_all(space.auxiliary)
        names = graph.type_names
        alike = [name for name in names if name.casefold() == str(self.node_type).casefold()]
        if self.node_type not in names and len(alike) != 1:
            listed = ", ".join(map(repr, names))
            raise InputError(f"The graph has no node type {self.node_type!r} (--only). It has {listed}.")
        return space.take_all(space.node_type) == names.index(alike[0] if len(alike) == 1 else self.node_type)

    def _dense(self, memberships: Any, labels: Any) -> Any:
        found = self._predictor.dense(memberships)
        return found if self.node_type is None else found * (labels >= 0)[:, None]

    def _probabilities(self, graph: Graph) -> np.ndarray:
        with self._predicted(graph) as (space, finest, memberships):
            return self._dense(*_shown(space, memberships, space.put_all(finest)))

    @contextmanager
    def _predicted(self, graph: Graph) -> Iterator[tuple[Workspace, np.ndarray, Tall]]:
        """A workspace, each node's finest community, and its memberships of the clusters."""
        with self._place(graph, self.n_clusters_) as whole:
            layers = self._predictor.layers
            space = whole if layers is None else weighted(whole, layers)
            counted = self._counted(space, graph)
            finest, memberships = self._predictor.place(space, graph.groups, self._earlier(space, graph))
            yield space, np.where(counted, finest, -1), memberships

    def _earlier(self, space: Workspace, graph: Graph) -> Earlier:
        """The fitted nodes that are in `graph`, less those that only now have evidence."""
        found = (
            self._nodes.rows_in(space, graph, np.asarray(self.labels_)) if self._predictor.needs_ids else None
        )
        if found is None and not self._predictor.reads_attributes:
            raise InputError(
                "These clusters rest on the edges alone, so new nodes are placed by their links to the "
                "fitted nodes. Those are not in this graph under the same ids: keep them in it."
            )
        if found is None:
            return Earlier(np.zeros(0, int), np.zeros(0, int), np.asarray(self._memberships[:0]))
        rows, before = found
        now = space.take_all(space.map(_evidence, space.known, space.degree))[rows]
        kept = (np.asarray(self._evidence)[before] > 0) | (now == 0)
        return Earlier(
            rows[kept], *(np.asarray(x)[before[kept]] for x in (self.levels_[:, -1], self._memberships))
        )

    def _place(self, graph: Graph, n_clusters: int) -> AbstractContextManager[Workspace]:
        width = embedding_width(n_clusters if n_clusters <= MOST_GIVEN else MOST_SEARCHED)
        columns = ARRAYS_AT_ONCE * max(width + 2, FIRST_WIDTH)
        return place(graph, device=self.device, n_jobs=self.n_jobs, client=self.client, columns=columns)

    def _state(self) -> dict[str, Any]:
        keys = self._nodes.keys if self._predictor.needs_ids else None
        return to_plain(self._predictor) | {
            "ids": None if keys is None else keys.tolist(),
            "cohesion": self._nodes.cohesion,
            "finest": np.asarray(self.levels_[:, -1], np.int32),
            "memberships": np.asarray(self._memberships),
            "confidence": np.asarray(self.confidence_),
            "embedding": np.asarray(self.embedding_),
            "evidence": np.asarray(self._evidence),
            "scores": [list(pair) for pair in self.scores_.items()],
            "has_structure": self.has_structure_,
            "source": self.source_,
            "reliability": self.reliability_,
            "profiles": self.profiles_,
        }

    def _restore(self, state: dict[str, Any]) -> None:
        self._predictor = from_plain(Predictor, state)
        self._nodes = FittedNodes(state["cohesion"], state["ids"])
        self._memberships = state["memberships"]
        self.levels_, self.confidence_ = self._predictor.table[state["finest"]], state["confidence"]
        self.labels_, self.n_clusters_ = self.levels_[:, self.level_].copy(), self.level_counts_[self.level_]
        self.embedding_, self._evidence = state["embedding"], state["evidence"]
        self.scores_ = dict(state["scores"])
        self.has_structure_, self.source_ = state["has_structure"], state["source"]
        self.reliability_, self.profiles_ = state["reliability"], state["profiles"]


def _shown(space: Workspace, *arrays: Tall) -> list[Any]:
    """Arrays for the user, without the auxiliary nodes, which come last."""
    n_auxiliary = int(space.total(lambda flags: blocks.namespace(flags).sum(flags), space.auxiliary))
    return [x[:-n_auxiliary] if n_auxiliary else x for x in map(space.result, arrays)]


def _evidence(known: Block, degree: Block) -> Block:
    return evidence_codes(blocks.namespace(known).any(known, axis=1), degree[:, 0] > 0)
