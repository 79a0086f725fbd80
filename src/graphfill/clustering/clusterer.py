"""The default clustering method as an estimator."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Literal

import numpy as np

from graphfill.clustering import placing
from graphfill.clustering.attributes import AttributeMap, regrouped
from graphfill.clustering.coarse import MOST_SEARCHED, embedding_width
from graphfill.clustering.communities import node_totals
from graphfill.clustering.fitted_nodes import FittedNodes
from graphfill.clustering.fitting import MOST_GIVEN, Fitting
from graphfill.clustering.hierarchy import Hierarchy
from graphfill.clustering.levels import Request
from graphfill.clustering.model import Model, extended_probabilities, most_probable, probabilities
from graphfill.clustering.profiles import describe
from graphfill.clustering.sample import draw_observed
from graphfill.clustering.summary import summarise
from graphfill.clustering.views import FIRST_WIDTH, follow_recipe
from graphfill.clustering.weights import Layer, fit_layers, weighted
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
        The score of each number of clusters that the search tried; empty if the labels are not the search's.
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
        return np.append(self._hierarchy.cut(int(n_clusters)), -1)[np.asarray(self.levels_[:, -1])]

    def assign(self, graph: Graph | None = None) -> Assignment:
        if graph is None:
            return Assignment(self.labels_, self.confidence_, self.levels_)
        with self._predicted(self._conform(graph)) as (space, finest, memberships):
            return self._assignment(space, finest, memberships)

    def predict(self, graph: Graph) -> np.ndarray:
        """Each node's cluster, in a graph that may have grown. On the fitted graph this equals `labels_`."""
        return self.assign(graph).labels

    def predict_levels(self, graph: Graph) -> np.ndarray:
        """Each node's cluster at every level: integers of shape (n_nodes, n_levels)."""
        return self.assign(graph).levels

    @property
    def level_counts_(self) -> list[int]:
        return self._hierarchy.counts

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
        return {layer.name: layer.factor for layer in self._layers or []}

    def _fit(self, graph: Graph) -> None:
        most = (
            graph.n_nodes if self.max_clusters is None else check_count("max_clusters", self.max_clusters, 2)
        )
        min_size = check_count("min_size (--min-size)", self.min_size)
        given = None if self.n_clusters == "auto" else checked_cluster_count(self.n_clusters, graph.n_nodes)
        rng = np.random.default_rng(self.random_state)
        with self._place(graph, given or MOST_SEARCHED) as space, progress("Clustering", 3) as advance:
            counted = self._counted(space, graph)
            checked_cluster_count(given or 1, int(counted.sum()))
            self._layers: list[Layer] | None = fit_layers(space, graph, rng)
            seen = draw_observed(space, graph, np.random.default_rng(rng.integers(2**31)))
            advance()
            view = weighted(space, self._layers)
            fit = Fitting(view, seen, Request(given, min(most, graph.n_nodes), min_size, counted), rng).run()
            advance()
            self._hierarchy, self.level_ = fit.hierarchy, fit.level
            self._model, self._placer = fit.model, fit.placer
            self._mapping = seen.mapping if fit.placer is not None and fit.placer.axes.size else None
            self.n_clusters_, finest = fit.hierarchy.counts[fit.level], np.where(counted, fit.finest, -1)
            self.labels_, self.confidence_, self.levels_ = self._assignment(space, finest, fit.memberships)
            self._memberships, self.embedding_, self._evidence = (
                _shown(space, x)
                for x in (fit.memberships, fit.embedding, space.map(_evidence, space.known, view.degree))
            )
            labels = self._table[finest, fit.level]
            self.profiles_ = describe(space, graph, space.put_all(labels), fit.embedding, self.n_clusters_)
            self._nodes = FittedNodes.of(view, graph, labels)
            advance()
        for profile, stability in zip(self.profiles_, fit.stability, strict=True):
            profile["stability"] = float(stability)
        self.scores_, self.has_structure_ = fit.scores, fit.has_structure
        self.source_, self.reliability_ = fit.source, fit.reliability

    def _counted(self, space: Workspace, graph: Graph) -> np.ndarray:
        """True for the nodes that are clustered for their own sake."""
        if self.node_type is None:
            return ~space.take_all(space.auxiliary)
        if self.node_type not in graph.type_names:
            names = ", ".join(map(repr, graph.type_names))
            raise InputError(f"The graph has no node type {self.node_type!r} (--only). It has {names}.")
        return space.take_all(space.node_type) == graph.type_names.index(self.node_type)

    @property
    def _table(self) -> np.ndarray:
        """Each finest community's cluster at each level, and a last row for the label -1."""
        return np.pad(self._hierarchy.levels.astype(np.int64), ((0, 1), (0, 0)), constant_values=-1)

    def _assignment(self, space: Workspace, finest: np.ndarray, memberships: Tall) -> Assignment:
        held, table = space.put_all(finest), self._table
        if self._model is None:
            sure = space.map_on_host(placing.confidence, memberships, shares=self._hierarchy.shares)
        else:
            sure = space.map(lambda block: blocks.namespace(block).max(block, axis=1), memberships)
        labels, levels = (
            space.map(lambda x, table: table[x], held, table=x) for x in (table[:, self.level_], table)
        )
        return Assignment(
            *(_shown(space, x) for x in (labels, space.map(lambda p, x: p * (x >= 0), sure, held), levels))
        )

    def _dense(self, memberships: Any, labels: Any) -> Any:
        if self._model is None and hasattr(memberships, "map_blocks"):
            chunks = memberships.chunks[0], (self.n_clusters_,)
            memberships = memberships.map_blocks(
                placing.dense_probabilities, self._hierarchy.shares, chunks=chunks, dtype=np.float32
            )
        elif self._model is None:
            memberships = placing.dense_probabilities(memberships, self._hierarchy.shares)
        return memberships if self.node_type is None else memberships * (labels >= 0)[:, None]

    def _probabilities(self, graph: Graph) -> np.ndarray:
        with self._predicted(graph) as (space, finest, memberships):
            return self._dense(_shown(space, memberships), _shown(space, space.put_all(finest)))

    @contextmanager
    def _predicted(self, graph: Graph) -> Iterator[tuple[Workspace, np.ndarray, Tall]]:
        """A workspace, each node's finest community, and its memberships of the clusters."""
        with self._place(graph, self.n_clusters_) as whole:
            space = whole if self._layers is None else weighted(whole, self._layers)
            counted = self._counted(space, graph)
            rows, earlier = self._fitted_nodes(space, graph) if self._needs_ids else (np.zeros(0, int),) * 2
            finest = np.zeros(space.n_nodes, np.int32)
            if (placer := self._placer) is not None:
                mapping = None if self._mapping is None else regrouped(self._mapping, graph.groups)
                mass = node_totals(space, mapping, placer.mean, placer.axes)
                finest -= 1
                finest[rows] = np.asarray(self.levels_[:, -1])[earlier]
                finest = placing.extend(space, mass, placer, finest)
            if self._model is None:
                assert placer is not None
                found = space.take_all(placing.memberships(space, mass, placer, finest)).copy()
                found[rows] = np.asarray(self._memberships)[earlier]
                memberships = space.put_all(found)
            else:
                memberships = self._by_model(space, graph, self._model, rows, earlier)
                labels, clusters = (
                    space.take_all(space.map(most_probable, memberships)),
                    self._hierarchy.levels[:, self.level_],
                )
                # A node whose community lies in another cluster takes the largest community of its own.
                finest = np.where(
                    clusters[finest] == labels, finest, np.unique(clusters, return_index=True)[1][labels]
                )
            yield space, np.where(counted, finest, -1), memberships

    def _by_model(
        self, space: Workspace, graph: Graph, model: Model, rows: np.ndarray, earlier: np.ndarray
    ) -> Tall:
        if model.mapping is not None:
            model = model._replace(mapping=regrouped(model.mapping, graph.groups))
        if model.recipe is not None and model.mapping is not None:
            return probabilities(space, model, follow_recipe(space, model.mapping, model.recipe))
        return extended_probabilities(space, model, rows, np.asarray(self._memberships)[earlier])

    @property
    def _needs_ids(self) -> bool:
        """Only the search's clusters of diffused attributes can be found again without the fitted nodes."""
        return self._placer is not None or self._model is None or self._model.recipe is None

    def _fitted_nodes(self, space: Workspace, graph: Graph) -> tuple[np.ndarray, np.ndarray]:
        """The rows in `graph` and in the fit of the fitted nodes, less those that only now have evidence."""
        if (found := self._nodes.rows_in(space, graph, np.asarray(self.labels_))) is not None:
            rows, earlier = found
            now = space.take(space.map(_evidence, space.known, space.degree), rows)
            kept = (np.asarray(self._evidence)[earlier] > 0) | (now == 0)
            return rows[kept], earlier[kept]
        if self._mapping is None and (self._model is None or self._model.mapping is None):
            raise InputError(
                "These clusters rest on the edges alone, so new nodes are placed by their links to the "
                "fitted nodes. Those are not in this graph under the same ids: keep them in it."
            )
        return np.zeros(0, int), np.zeros(0, int)

    def _place(self, graph: Graph, n_clusters: int) -> Any:
        width = embedding_width(n_clusters if n_clusters <= MOST_GIVEN else MOST_SEARCHED)
        columns = ARRAYS_AT_ONCE * max(width + 2, FIRST_WIDTH)
        return place(graph, device=self.device, n_jobs=self.n_jobs, client=self.client, columns=columns)

    def _state(self) -> dict[str, Any]:
        keys = self._nodes.keys if self._needs_ids else None
        parts = {
            "model": self._model,
            "placer": self._placer,
            "mapping": self._mapping,
            "layers": self._layers,
        }
        return to_plain(parts | {"hierarchy": self._hierarchy}) | {
            "level": self.level_,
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
        self._model = from_plain(Model, state["model"])
        self._placer = from_plain(placing.Placer, state["placer"])
        self._mapping = from_plain(AttributeMap, state["mapping"])
        self._layers = from_plain(list[Layer], state["layers"])
        self._hierarchy, self.level_ = from_plain(Hierarchy, state["hierarchy"]), state["level"]
        self._nodes = FittedNodes(state["cohesion"], state["ids"])
        self._memberships = state["memberships"]
        self.levels_, self.confidence_ = self._table[state["finest"]], state["confidence"]
        self.labels_, self.n_clusters_ = self.levels_[:, self.level_].copy(), self.level_counts_[self.level_]
        self.embedding_, self._evidence = state["embedding"], state["evidence"]
        self.scores_ = dict(state["scores"])
        self.has_structure_, self.source_ = state["has_structure"], state["source"]
        self.reliability_, self.profiles_ = state["reliability"], state["profiles"]


def _shown(space: Workspace, x: Tall) -> Any:
    """`x` for the user, without the auxiliary nodes, which come last."""
    n_auxiliary = int(space.total(lambda flags: blocks.namespace(flags).sum(flags), space.auxiliary))
    return space.result(x)[:-n_auxiliary] if n_auxiliary else space.result(x)


def _evidence(known: Block, degree: Block) -> Block:
    return evidence_codes(blocks.namespace(known).any(known, axis=1), degree[:, 0] > 0)
