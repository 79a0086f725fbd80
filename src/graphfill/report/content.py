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
from graphfill.imputation import Imputer
from graphfill.imputation.results.fills import Fills
from graphfill.report.account import load_account
from graphfill.report.checks import is_neural
from graphfill.report.clusters.findings import cluster_findings
from graphfill.report.clusters.levels import FittedLevels
from graphfill.report.clusters.node_map import cluster_map
from graphfill.report.clusters.results import cluster_results
from graphfill.report.fills.findings import fill_findings
from graphfill.report.fills.node_map import fill_map
from graphfill.report.fills.results import fill_results
from graphfill.report.wording import as_json
from graphfill.utils.passwords import masked

JSON_FORMAT = 2
CREDITED_LIBRARIES = ("graphfill", "numpy", "scipy", "scikit-learn", "pandas")
START_OF_URL = re.compile(r"(?<=\s)(?=['\"]?[\w+]+://)")


class ReportContent:
    """The parts of a `Report`, each worked out when it is first used."""

    def __init__(
        self, model: Any, graph: Graph, *, command: str | None = None, fills: Fills | None = None
    ) -> None:
        check_is_fitted(model)
        graph = as_graph(graph)
        if not isinstance(graph, Graph):
            raise InputError("A report needs a Graph in one machine's memory.")
        if not _was_fitted_to(model, graph):
            raise InputError("A report needs the graph that the model was fitted to, and this is another.")
        self.model = model
        self.graph = graph
        self.task = "clustering" if isinstance(model, GraphClusterer) else "imputation"
        self.command = _without_passwords(command) if command else None
        self._fills = fills
        seed = model.get_params().get("random_state")
        self._model_seed = int(seed) if isinstance(seed, Integral) else None
        self._sample_seed = self._model_seed or 0

    @cached_property
    def _levels(self) -> FittedLevels:
        return FittedLevels(self.model, self.graph, self._sample_seed)

    @cached_property
    def findings(self) -> dict[str, Any]:
        if self.task == "clustering":
            return as_json(cluster_findings(self._levels, self.load))
        return as_json(fill_findings(self.model, self.graph, self.results, self.load))

    @cached_property
    def load(self) -> dict[str, Any]:
        return as_json(load_account(self.graph))

    @cached_property
    def map(self) -> dict[str, Any]:
        if self.task == "clustering":
            return cluster_map(self._levels, self.results["clusters"])
        return fill_map(self.model, self.graph, self._sample_seed)

    @cached_property
    def results(self) -> dict[str, Any]:
        if self.task == "clustering":
            return cluster_results(self._levels)
        fills = self._fills
        if fills is None and isinstance(self.model, Imputer):
            fills = self.model.fill(self.graph)
        return as_json(fill_results(self.model, self.graph, fills, self._sample_seed))

    @cached_property
    def run(self) -> dict[str, Any]:
        parameters = self.model.get_params()
        parameters.pop("client", None)
        versions = {name: version(name) for name in CREDITED_LIBRARIES}
        if is_neural(self.model):
            versions["torch"] = version("torch")
        versions["Python"] = platform.python_version()
        return {
            "command": as_json(self.command),
            "method": type(self.model).__name__,
            "parameters": as_json(parameters),
            "seed": self._model_seed,
            "versions": versions,
        }

    def to_dict(self) -> dict[str, Any]:
        """All that the page shows, ready for JSON."""
        return {
            "format": JSON_FORMAT,
            "task": self.task,
            "findings": self.findings,
            "load": self.load,
            "map": self.map if self.task == "clustering" else None,
            "results": self.results,
            "run": self.run,
        }


def _was_fitted_to(model: Any, graph: Graph) -> bool:
    """As far as the numbers of nodes and columns, and the columns' encoding, can tell."""
    if isinstance(model, GraphClusterer):
        if not hasattr(model, "labels_"):
            raise InputError("A saved AMGC model keeps nothing per node. Make its report after the fit.")
        if len(model.labels_) != graph.n_shown:
            return False
    if model.n_features_in_ != graph.n_columns:
        return False
    if model.encoding_ is None or graph.encoding is None:
        return model.encoding_ is graph.encoding
    return bool(model.encoding_.fields == graph.encoding.fields)


def _without_passwords(command: str) -> str:
    return "".join(masked(part) for part in START_OF_URL.split(command))
