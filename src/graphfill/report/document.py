"""The report as an object: its content, and the files that hold it."""

import json
import os
from html import escape
from pathlib import Path

from graphfill.report.content import ReportContent
from graphfill.report.page import render
from graphfill.utils.atomic import replacing


class Report(ReportContent):
    """What a model found in the graph that it was fitted to, and how far that can be trusted.

    Each part is worked out when it is first used. A notebook shows the whole page.

    Parameters
    ----------
    model : a fitted clusterer or imputer
    graph : Graph
    command : str, optional
        The command or script that made the model, for the record.
    fills : Fills, optional
        What `model.fill(graph)` gave, if you have it. That saves filling the gaps again.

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

    def to_html(self) -> str:
        """One page that needs no other file and no network."""
        return render(self)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the page, or its content if `path` ends in .json, whole or not at all."""
        path = Path(path).expanduser()
        if path.suffix.lower() == ".json":
            text = json.dumps(self.to_dict(), ensure_ascii=False) + "\n"
        else:
            text = self.to_html()
        with replacing(path) as scratch:
            scratch.write_text(text, encoding="utf-8")

    def __repr__(self) -> str:
        lines = [self.findings["headline"], f"Can I trust it? {self.findings['verdict']}"]
        for check in self.findings["checks"]:
            lines.append(f"  {check['title']}: {check['text']}")
        return "\n".join(lines)

    def _repr_html_(self) -> str:
        return (
            '<iframe title="graphfill report" sandbox="allow-scripts allow-downloads" '
            f'width="100%" height="720" style="border: 0" srcdoc="{escape(self.to_html())}"></iframe>'
        )
