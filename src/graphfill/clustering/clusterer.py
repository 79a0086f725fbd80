"""The default clustering method as an estimator."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any, Literal, Self

import numpy as np

from graphfill.clustering import previous as earlier_clusters
from graphfill.clustering.describe.profiles import describe
from graphfill.clustering.describe.strata import evidence_of
from graphfill.clustering.finding import MOST_GIVEN
from graphfill.clustering.fitted_nodes import FittedNodes, cohesion
from graphfill.clustering.fitting import fit_clusters
from graphfill.clustering.inputs import ClusterRequest
from graphfill.clustering.ordering import in_given_order, in_id_order
from graphfill.clustering.prediction import ClusterPredictor, Earlier, Placed
from graphfill.clustering.preparation import Preparation, prepare
from graphfill.clustering.search.search import MOST_SEARCHED
from graphfill.clustering.search.views import FIRST_WIDTH, view_width
from graphfill.clustering.summary import summarise
from graphfill.compute import Block, Tall, Workspace, blocks, place
from graphfill.errors import InputError
from graphfill.estimators import GraphClusterer
from graphfill.estimators.clusterer import checked_cluster_count
from graphfill.evidence import EVIDENCE, Assignment
from graphfill.graph import Graph
from graphfill.utils.parameters import check_count
from graphfill.utils.progress import progress
from graphfill.utils.records import from_plain, to_plain

ARRAYS_AT_ONCE = 7


class Clusterer(GraphClusterer):
    """Find the groups of a graph at every scale, with no labels and nothing to tune.

    Several engines offer candidates: communities of the edges, a search among the diffused attributes, and
    segments of like rows or like links. Measured evidence picks one, and refits give the confidence.

    Parameters
    ----------
    n_clusters : int or "auto", default "auto"
        With a number, `levels_` is that partition alone.
    max_clusters : int, optional
        The most clusters that "auto" gives in `labels_`.
    min_size : int, default 1
        The fewest nodes in a cluster, at every level. It takes precedence over `n_clusters`.
    node_type : str, optional
        Segment only this type, by what its nodes link to. Other nodes get the label -1 and no confidence.
    random_state : int or None, default 0
    n_jobs : int, optional
        Threads; by default one per processor. The result does not depend on it.
    device : "cpu" or "cuda", default "cpu"
    client : dask.distributed.Client, optional
        Run on this cluster.

    Attributes
    ----------
    labels_ : integer array of shape (n_nodes,)
        The result. Cluster 0 is the largest, unless `previous` gave the numbers. Auxiliary nodes have no row.
    levels_ : integer array of shape (n_nodes, n_levels)
        Nested partitions, coarsest first.
    level_ : int
        The column of `levels_` that equals `labels_`.
    level_counts_ : list of int
    n_clusters_ : int
    cluster_numbers_ : integer array of shape (n_clusters_,)
        The label of each cluster, the largest first, as in `profiles_`, `stability_` and `probabilities_`.
    changes_ : dict or None
        After a fit with `previous`: how many nodes were `compared`, the share that `kept` their number, and
        the clusters that are `new`, `vanished`, `split` or `merged`.
    outcome_ : "communities", "blocks", "search", "profiles", "attributes" or "none"
        The engine that gave the result.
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
        From 0 to 1, how alike each cluster comes out of refits.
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

    def fit(self, graph: Any, y: Any = None, *, previous: Any = None) -> Self:
        """Find the clusters of a `Graph`, or of a NetworkX, igraph or PyG graph. `y` is ignored.

        `previous` is a Series of earlier clusters by id, or by type and id. The fit starts from them and
        keeps their numbers, and `changes_` says what became of them.
        """
        self._previous = previous
        try:
            return super().fit(graph)
        finally:
            del self._previous

    def fit_predict(self, graph: Graph, y: None = None, **fit_arguments: Any) -> np.ndarray:
        """Fit, with `previous` if it is given, and return each node's cluster."""
        return self.fit(graph, **fit_arguments).labels_

    def summary(self) -> str:
        """What was found and how far to trust it, in a few lines."""
        return summarise(self)

    def cut(self, n_clusters: int) -> np.ndarray:
        """Labels for any number of clusters up to the finest level's, without a refit. Cuts are nested."""
        most = self.level_counts_[-1]
        if check_count("The number of clusters", n_clusters) > most:
            raise InputError(
                f"The finest level has {most:,} clusters. For {n_clusters:,}, fit with that many (-k)."
            )
        if n_clusters == self.n_clusters_:
            return np.array(self.labels_)
        return np.append(self._predictor.hierarchy.cut(int(n_clusters)), -1)[np.asarray(self._finest)]

    def assign(self, graph: Graph | None = None) -> Assignment:
        """Labels, confidence and levels, for the nodes of the fit or for those of `graph`."""
        if graph is None:
            return Assignment(self.labels_, self.confidence_, self.levels_)
        graph = in_id_order(self._conform(graph))
        with self._predicted(graph) as (space, placed):
            found = self._assignment(space, graph, placed.finest, placed.memberships)
            found.unreached = _shown(space, graph, space.put_all(placed.unreached))
            return found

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
    def cluster_numbers_(self) -> np.ndarray:
        return self._predictor.numbers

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
        return {layer.name: layer.factor for layer in self._preparation.layers or []}

    def _fit(self, graph: Graph) -> None:
        given_ids = graph.ids
        graph = in_id_order(graph)
        rng = np.random.default_rng(self.random_state)
        count = None if self.n_clusters == "auto" else checked_cluster_count(self.n_clusters, graph.n_nodes)
        with self._place(graph, count or MOST_SEARCHED) as whole, progress("Clustering", 3) as advance:
            types = whole.take_all(whole.node_type)
            request = self._request(count, self._counted(types, graph))
            earlier = start = None
            if self._previous is not None:
                earlier = earlier_clusters.earlier_numbers(self._previous, graph, types, request.counted)
                start = earlier_clusters.without_gaps(earlier)
            self._preparation, inputs = prepare(whole, graph, self._type_code(graph), *rng.spawn(1))
            advance()

            space = inputs.space
            fit = fit_clusters(inputs, request, start, rng)
            self._predictor = fit.predictor
            self.n_clusters_ = len(fit.predictor.numbers)
            finest = np.where(request.counted, fit.finest, -1)
            labels = fit.predictor.table[finest, fit.predictor.level]
            self.changes_ = None
            if earlier is not None:
                numbers, self.changes_ = earlier_clusters.carry_numbers(
                    earlier, labels, self.n_clusters_, earlier_clusters.numbers_used(self._previous)
                )
                self._predictor = fit.predictor._replace(numbers=numbers)
            advance()

            self.labels_, self.confidence_, self.levels_ = self._assignment(
                space, graph, finest, fit.memberships
            )
            self._finest = _shown(space, graph, space.put_all(finest))
            self._memberships = _shown(space, graph, fit.memberships)
            self._evidence = _shown(space, graph, space.map(evidence_of, whole.known, space.degree))
            self.embedding_ = _shown(space, graph, fit.embedding)
            self.profiles_ = describe(whole, graph, labels, fit.embedding, self.n_clusters_)
            self._nodes = FittedNodes(
                cohesion(space, labels), given_ids, graph.type_names, in_given_order(graph, types)
            )
            advance()
        for profile, number, stability in zip(
            self.profiles_, self.cluster_numbers_, fit.stability, strict=True
        ):
            profile.update(cluster=int(number), stability=float(stability))
        self.outcome_ = fit.outcome
        self.has_structure_ = fit.outcome != "none"
        self.scores_ = fit.scores
        self.source_ = fit.source
        self.reliability_ = fit.reliability

    def _request(self, count: int | None, counted: np.ndarray) -> ClusterRequest:
        checked_cluster_count(count or 1, int(counted.sum()))
        most = len(counted) + 1
        if self.max_clusters is not None:
            most = check_count("max_clusters", self.max_clusters, 2)
        min_size = check_count("min_size (--min-size)", self.min_size)
        return ClusterRequest(n_clusters=count, max_clusters=most, min_size=min_size, counted=counted)

    def _type_code(self, graph: Graph) -> int | None:
        if self.node_type is None:
            return None
        names = graph.type_names
        if self.node_type in names:
            return names.index(self.node_type)
        alike = [code for code, name in enumerate(names) if name.casefold() == str(self.node_type).casefold()]
        if len(alike) != 1:
            listed = ", ".join(map(repr, names))
            raise InputError(f"The graph has no node type {self.node_type!r} (--only). It has {listed}.")
        return alike[0]

    def _counted(self, types: np.ndarray, graph: Graph) -> np.ndarray:
        """True for the nodes that are clustered for their own sake. Auxiliary types come last."""
        code = self._type_code(graph)
        return types < len(graph.type_names) if code is None else types == code

    def _assignment(
        self, space: Workspace, graph: Graph, finest: np.ndarray, memberships: Tall
    ) -> Assignment:
        """A node whose `finest` is -1 has no confidence."""
        held = space.put_all(finest)
        table = self._predictor.table
        confidence = self._predictor.confidence(space, memberships)
        return Assignment(
            labels=_shown(space, graph, space.map(_looked_up, held, table=table[:, self._predictor.level])),
            confidence=_shown(space, graph, space.map(_if_labelled, confidence, held)),
            levels=_shown(space, graph, space.map(_looked_up, held, table=table)),
        )

    def _dense(self, memberships: Any, labels: Any) -> Any:
        found = self._predictor.dense(memberships)
        return found if self.node_type is None else found * (labels >= 0)[:, None]

    def _probabilities(self, graph: Graph) -> np.ndarray:
        graph = in_id_order(graph)
        with self._predicted(graph) as (space, placed):
            finest = _shown(space, graph, space.put_all(placed.finest))
            return self._dense(_shown(space, graph, placed.memberships), finest)

    @contextmanager
    def _predicted(self, graph: Graph) -> Iterator[tuple[Workspace, Placed]]:
        with self._place(graph, self.n_clusters_) as whole:
            counted = self._counted(whole.take_all(whole.node_type), graph)
            space = self._preparation.weighted(whole)
            points = self._preparation.points(space, graph)
            placed = self._predictor.place(space, points, self._earlier(space, graph))
            yield space, placed._replace(finest=np.where(counted, placed.finest, -1))

    def _earlier(self, space: Workspace, graph: Graph) -> Earlier:
        """The fitted nodes that are in `graph`, less those that only now have evidence."""
        finest = np.asarray(self._finest)
        fitted_rows = self._nodes.rows_in(space, graph, finest) if self._predictor.needs_ids else None
        if fitted_rows is None:
            if not self._predictor.reads_attributes:
                raise InputError(
                    "These clusters rest on the edges alone, so new nodes are placed by their links to the "
                    "fitted nodes. Those are not in this graph under the same ids: keep them in it."
                )
            fitted_rows = np.zeros(0, int)
        rows = np.flatnonzero(fitted_rows >= 0)
        had_evidence = np.asarray(self._evidence)[fitted_rows[rows]] > 0
        has_none = space.take_all(space.map(evidence_of, space.known, space.degree))[rows] == 0
        rows = rows[had_evidence | has_none]
        memberships = np.asarray(self._memberships)[fitted_rows[rows]]
        return Earlier(rows, finest=finest[fitted_rows[rows]], memberships=memberships)

    def _place(self, graph: Graph, n_clusters: int) -> AbstractContextManager[Workspace]:
        width = view_width(n_clusters if n_clusters <= MOST_GIVEN else MOST_SEARCHED)
        columns = ARRAYS_AT_ONCE * max(width + 2, FIRST_WIDTH)
        return place(graph, device=self.device, n_jobs=self.n_jobs, client=self.client, columns=columns)

    def _state(self) -> dict[str, Any]:
        keys = self._nodes.keys if self._predictor.needs_ids else None
        return {
            **to_plain(self._preparation),
            **to_plain(self._predictor),
            "ids": None if keys is None else keys.tolist(),
            "cohesion": self._nodes.cohesion,
            "finest": np.asarray(self._finest, np.int32),
            "memberships": np.asarray(self._memberships),
            "confidence": np.asarray(self.confidence_),
            "embedding": np.asarray(self.embedding_),
            "evidence": np.asarray(self._evidence),
            "scores": [list(pair) for pair in self.scores_.items()],
            "outcome": self.outcome_,
            "source": self.source_,
            "reliability": self.reliability_,
            "profiles": self.profiles_,
            "changes": self.changes_,
        }

    def _restore(self, state: dict[str, Any]) -> None:
        self._preparation = from_plain(Preparation, state)
        self._predictor = from_plain(ClusterPredictor, state)
        self._nodes = FittedNodes(state["cohesion"], state["ids"])
        self._finest = state["finest"]
        self._memberships = state["memberships"]
        self._evidence = state["evidence"]
        self.levels_ = self._predictor.table[self._finest]
        self.labels_ = self.levels_[:, self.level_].copy()
        self.n_clusters_ = self.level_counts_[self.level_]
        self.confidence_ = state["confidence"]
        self.embedding_ = state["embedding"]
        self.scores_ = dict(state["scores"])
        self.outcome_ = state["outcome"]
        self.has_structure_ = self.outcome_ != "none"
        self.source_ = state["source"]
        self.reliability_ = state["reliability"]
        self.profiles_ = state["profiles"]
        self.changes_ = state["changes"]


def _shown(space: Workspace, graph: Graph, array: Tall) -> Any:
    """An array for the user: in the order of the given graph, and without the auxiliary nodes."""
    result = in_given_order(graph, space.result(array))
    n_shown = getattr(graph, "n_shown", graph.n_nodes)
    return result[:n_shown] if n_shown < graph.n_nodes else result


def _looked_up(labels: Block, *, table: Block) -> Block:
    return table[labels]


def _if_labelled(confidence: Block, labels: Block) -> Block:
    return confidence * blocks.floats(labels >= 0)
