"""The report as an object: its content, and the files that hold it."""

import json
import os
import platform
from functools import cached_property
from html import escape
from importlib.metadata import version
from pathlib import Path
from typing import Any

from sklearn.utils.validation import check_is_fitted

from graphfill.errors import InputError
from graphfill.estimators import GraphClusterer
from graphfill.graph import Graph
from graphfill.report import findings
from graphfill.report.account import load_account
from graphfill.report.clusters import cluster_results
from graphfill.report.fills import fill_results
from graphfill.report.page import render
from graphfill.report.points import cluster_map, fill_map
from graphfill.report.wording import plain
from graphfill.utils.atomic import replacing

FORMAT = 1
LIBRARIES = ("graphfill", "numpy", "scipy", "scikit-learn", "pandas", "openTSNE")


class Report:
    """What a model found in the graph that it was fitted to, and how far that can be trusted.

    Each part is worked out when it is first used. A notebook shows the whole page.

    Parameters
    ----------
    model : a fitted clusterer or imputer
    graph : Graph
    command : str, optional
        The command or script that made the model, for the record.

    Attributes
    ----------
    findings, load, map, results, run : dict
        The parts of `to_dict()`.

    Examples
    --------
    >>> from graphfill import Clusterer
    >>> from graphfill.datasets import planted_graph
    >>> graph = planted_graph(300, 3).graph
    >>> Report(Clusterer().fit(graph), graph).findings["headline"]
    '3 clusters among 300 nodes'
    """

    def __init__(self, model: Any, graph: Graph, *, command: str | None = None) -> None:
        check_is_fitted(model)
        if not isinstance(graph, Graph):
            raise InputError("A report needs a Graph in one machine's memory.")
        self.task = "clustering" if isinstance(model, GraphClusterer) else "imputation"
        if self.task == "clustering" and not hasattr(model, "labels_"):
            raise InputError("A saved AMGC model keeps nothing per node. Make its report after the fit.")
        n_fitted = len(model.embedding_) if hasattr(model, "embedding_") else graph.n_nodes
        if (n_fitted, model.n_features_in_, model.encoding_) != (
            graph.n_nodes,
            graph.n_columns,
            graph.encoding,
        ):
            raise InputError("A report needs the graph that the model was fitted to, and this is another.")
        self.model, self.graph, self.command = model, graph, command
        seed = model.get_params().get("random_state")
        self._seed = plain(seed) if hasattr(seed, "__index__") else None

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
        libraries = [*LIBRARIES, *["torch"] * ("epochs" in parameters)]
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

    def to_html(self) -> str:
        """One page that needs no other file and no network."""
        return render(self)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the page, or its content if `path` ends in .json, whole or not at all."""
        path = Path(path).expanduser()
        with replacing(path) as scratch:
            as_json = path.suffix.lower() == ".json"
            text = json.dumps(self.to_dict(), ensure_ascii=False) + "\n" if as_json else self.to_html()
            scratch.write_text(text, encoding="utf-8")

    def __repr__(self) -> str:
        checks = [f"  {check['title']}: {check['text']}" for check in self.findings["checks"]]
        return "\n".join([self.findings["headline"], f"Can I trust it? {self.findings['verdict']}", *checks])

    def _repr_html_(self) -> str:
        frame = 'title="graphfill report" sandbox="allow-scripts allow-downloads" width="100%" height="720"'
        return f'<iframe {frame} style="border: 0" srcdoc="{escape(self.to_html())}"></iframe>'
