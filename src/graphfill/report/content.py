"""What a report holds, as plain data."""

import platform
from functools import cached_property
from importlib.metadata import version
from numbers import Integral
from typing import Any

from sklearn.utils.validation import check_is_fitted

from graphfill.errors import InputError
from graphfill.estimators import GraphClusterer
from graphfill.graph import Graph
from graphfill.report import findings
from graphfill.report.account import load_account
from graphfill.report.clusters import cluster_results
from graphfill.report.fills import fill_results
from graphfill.report.methods import is_neural
from graphfill.report.points import cluster_map, fill_map
from graphfill.report.wording import plain

FORMAT = 1
LIBRARIES = ("graphfill", "numpy", "scipy", "scikit-learn", "pandas")


class Content:
    """The parts of a `Report`, each worked out when it is first used."""

    def __init__(self, model: Any, graph: Graph, *, command: str | None = None) -> None:
        check_is_fitted(model)
        if not isinstance(graph, Graph):
            raise InputError("A report needs a Graph in one machine's memory.")
        self.task = "clustering" if isinstance(model, GraphClusterer) else "imputation"
        try:
            n_fitted = len(model.labels_) if self.task == "clustering" else graph.n_nodes
        except AttributeError:
            raise InputError(
                "A saved AMGC model keeps nothing per node. Make its report after the fit."
            ) from None
        if (n_fitted, model.n_features_in_, model.encoding_) != (
            graph.n_nodes,
            graph.n_columns,
            graph.encoding,
        ):
            raise InputError("A report needs the graph that the model was fitted to, and this is another.")
        self.model, self.graph, self.command = model, graph, command
        seed = model.get_params().get("random_state")
        self._seed = plain(seed) if isinstance(seed, Integral) else None

    @cached_property
    def findings(self) -> dict[str, Any]:
        if self.task == "clustering":
            return plain(findings.cluster_findings(self.model, self.graph, self.results, self.load))
        return plain(findings.fill_findings(self.model, self.results, self.load))

    @cached_property
    def load(self) -> dict[str, Any]:
        return plain(load_account(self.graph))

    @cached_property
    def map(self) -> dict[str, Any]:
        make = cluster_map if self.task == "clustering" else fill_map
        return plain(make(self.model, self.graph, self._seed or 0))

    @cached_property
    def results(self) -> dict[str, Any]:
        make = cluster_results if self.task == "clustering" else fill_results
        return plain(make(self.model, self.graph, self._seed or 0))

    @cached_property
    def run(self) -> dict[str, Any]:
        parameters = {name: value for name, value in self.model.get_params().items() if name != "client"}
        libraries = [*LIBRARIES, *["torch"] * is_neural(self.model)]
        return {
            "command": plain(self.command),
            "method": type(self.model).__name__,
            "parameters": plain(parameters),
            "seed": self._seed,
            "versions": {name: version(name) for name in libraries} | {"Python": platform.python_version()},
        }

    def to_dict(self) -> dict[str, Any]:
        """All that the page shows, ready for JSON."""
        parts = {name: getattr(self, name) for name in ("findings", "load", "map", "results", "run")}
        return {"format": FORMAT, "task": self.task, **parts}
