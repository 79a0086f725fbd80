"""What a report holds, as plain data."""

import platform
import re
from functools import cached_property
from importlib.metadata import version
from numbers import Integral
from typing import Any

from sklearn.utils.validation import check_is_fitted

from graphfill.errors import InputError
from graphfill.estimators import GraphClusterer
from graphfill.graph import Graph, as_graph
from graphfill.report.account import load_account
from graphfill.report.checks import is_neural
from graphfill.report.cluster_findings import cluster_findings
from graphfill.report.clusters import Clustering, cluster_results
from graphfill.report.fill_findings import fill_findings
from graphfill.report.fills import fill_results
from graphfill.report.points import cluster_map, fill_map
from graphfill.report.wording import as_json
from graphfill.utils.passwords import masked

FORMAT = 2
TELLING_CARDS = 30
LIBRARIES = ("graphfill", "numpy", "scipy", "scikit-learn", "pandas")


class Content:
    """The parts of a `Report`, each worked out when it is first used."""

    def __init__(self, model: Any, graph: Graph, *, command: str | None = None) -> None:
        check_is_fitted(model)
        if not isinstance(graph := as_graph(graph), Graph):
            raise InputError("A report needs a Graph in one machine's memory.")
        self.task = "clustering" if isinstance(model, GraphClusterer) else "imputation"
        try:
            n_fitted = (
                len(model.labels_) + graph.auxiliary.sum() if self.task == "clustering" else graph.n_nodes
            )
        except AttributeError:
            raise InputError(
                "A saved AMGC model keeps nothing per node. Make its report after the fit."
            ) from None
        fitted, given = (encoding and encoding.fields for encoding in (model.encoding_, graph.encoding))
        if (n_fitted, model.n_features_in_, fitted) != (graph.n_nodes, graph.n_columns, given):
            raise InputError("A report needs the graph that the model was fitted to, and this is another.")
        self.model, self.graph = model, graph
        self.command = command and "".join(map(masked, re.split(r"(?<=\s)(?=['\"]?[\w+]+://)", command)))
        seed = model.get_params().get("random_state")
        self._seed = as_json(seed) if isinstance(seed, Integral) else None

    @cached_property
    def _clustering(self) -> Clustering:
        return Clustering(self.model, self.graph, self._seed or 0)

    @cached_property
    def findings(self) -> dict[str, Any]:
        if self.task == "clustering":
            return as_json(cluster_findings(self._clustering, self.load))
        return as_json(fill_findings(self.model, self.results, self.load))

    @cached_property
    def load(self) -> dict[str, Any]:
        return as_json(load_account(self.graph))

    @cached_property
    def map(self) -> dict[str, Any]:
        if self.task == "imputation":
            return fill_map(self.model, self.graph, self._seed or 0)
        telling = {
            x["column"] for card in self.results["clusters"][:TELLING_CARDS] for x in card["attributes"]
        }
        return cluster_map(self._clustering, telling)

    @cached_property
    def results(self) -> dict[str, Any]:
        if self.task == "clustering":
            return cluster_results(self._clustering)
        return as_json(fill_results(self.model, self.graph, self._seed or 0))

    @cached_property
    def run(self) -> dict[str, Any]:
        parameters = {name: value for name, value in self.model.get_params().items() if name != "client"}
        libraries = (*LIBRARIES, "torch") if is_neural(self.model) else LIBRARIES
        return {
            "command": as_json(self.command),
            "method": type(self.model).__name__,
            "parameters": as_json(parameters),
            "seed": self._seed,
            "versions": {name: version(name) for name in libraries} | {"Python": platform.python_version()},
        }

    def to_dict(self) -> dict[str, Any]:
        """All that the page shows, ready for JSON."""
        return {
            "format": FORMAT,
            "task": self.task,
            "findings": self.findings,
            "load": self.load,
            "map": self.map if self.task == "clustering" else None,
            "results": self.results,
            "run": self.run,
        }
