"""The methods that an evaluation compares."""

from collections.abc import Sequence
from copy import copy
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse

from graphfill.clustering import Clusterer
from graphfill.errors import InputError, require_extra
from graphfill.evaluation.methods import METHOD_NAMES, FillThenCluster, estimators, is_clusterer
from graphfill.graph import Graph
from graphfill.imputation import Diffusion, Imputer
from graphfill.utils.parameters import check_choice

MOST_BASELINE_CELLS = {"mean": 1e9, "neighbours": 1e9, "diffusion": 1e8, "kmeans": 3e7}
"""A baseline's time grows with its cells. With more than these, it runs only if it is asked for."""


class Entrant(NamedTuple):
    """An estimator, and a name that no other has in the table of its task."""

    name: str
    estimator: Any

    @property
    def task(self) -> str:
        return "clustering" if is_clusterer(self.estimator) else "imputation"


class EdgesAlone(Clusterer):
    """The default clustering without the attributes: it shows what they add."""

    def fit(self, graph: Any, y: Any = None, *, previous: Any = None) -> Self:
        bare = Graph(graph.adjacency)
        for name in ("relations", "edge_values", "was_directed", "node_types", "auxiliary"):
            setattr(bare, name, getattr(graph, name))
        return super().fit(bare, previous=previous)


class TreesAlone(Imputer):
    """The default imputer, which `evaluate` runs `without_edges`: it shows what they add."""


def without_edges(graph: Graph) -> Graph:
    bare = copy(graph)
    bare.adjacency = sparse.csr_array(graph.adjacency.shape, dtype=np.float32)
    bare.relations = dict.fromkeys(graph.relations, bare.adjacency)
    bare.edge_values = {name: {} for name in graph.relations}
    bare.was_directed = False
    return bare


def default_methods(graph: Graph) -> list[str]:
    """The names that are compared unless others are given. Without edges, some would repeat another."""
    if not graph.has_attributes.any():
        return ["auto"]
    if not graph.n_edges:
        return ["auto", "mean", "kmeans"]
    return ["auto", "edges", "trees", "mean", "neighbours", "diffusion", "kmeans"]


def entrants(methods: Sequence[Any], *, fills_are_scored: bool, were_named: bool) -> list[Entrant]:
    """Each of these methods that can be scored. One that the user named and that cannot is an error."""
    entered: dict[tuple[str, str], Entrant] = {}
    for method in dict.fromkeys(methods):
        for entrant in named_methods(method):
            if entrant.task == "imputation" and not fills_are_scored:
                if were_named and method != "auto":
                    raise InputError(
                        f"{entrant.name} fills values, so it needs known attributes and --hide above 0."
                    )
                continue
            name = entrant.name
            while (entrant.task, name) in entered:
                name += "'"
            entered[entrant.task, name] = entrant._replace(name=name)
    return list(entered.values())


def named_methods(method: Any) -> list[Entrant]:
    """The estimators that a name or an estimator stands for."""
    if not isinstance(method, str):
        return [Entrant(type(method).__name__, estimator) for estimator in estimators(method)]
    baselines = {"edges": EdgesAlone(), "trees": TreesAlone(), "kmeans": FillThenCluster(imputer=Diffusion())}
    check_choice("--method", method, [*METHOD_NAMES, *baselines])
    if method in baselines:
        return [Entrant(method, baselines[method])]
    if method in ("amgc", "saga"):
        require_extra("neural", "torch", method.upper())
    return [Entrant(method, estimator) for estimator in estimators(method)]
