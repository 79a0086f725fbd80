"""Render a report as one HTML page."""

import base64
import hashlib
import io
import warnings
from collections.abc import Callable
from importlib.resources import files
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup
from matplotlib import style
from matplotlib.figure import Figure

from graphfill.clustering.agreement import stability_grade
from graphfill.report import findings, plots, wording
from graphfill.report.content import Content

MOST_MARKED = 40
MARK_REACH = 0.08
# The number of a cluster with few points goes above them, since it would hide them.
FEW_POINTS, MARK_SIZE = 80, 0.028
# Text stays text, so that the browser's fonts draw every script.
SVG_STYLE = {"svg.fonttype": "none", "svg.hashsalt": "graphfill", "figure.facecolor": "none"}


def render(report: Content) -> str:
    """The page. Its policy forbids every request, and every script but its own."""
    environment = Environment(
        loader=PackageLoader("graphfill.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"ensure_ascii": False, "separators": (",", ":")}
    environment.filters |= {
        "percent": wording.percent,
        "number": wording.number,
        "counted": wording.counted,
        "stability_level": stability_grade,
        "fill_level": findings.FILL_LEVELS.get,
    }
    script = (files("graphfill.report") / "templates" / "page.js").read_text(encoding="utf-8")
    content, groups = report.to_dict(), np.array(report.map["points"]["group"])

    def figure(name: str, width: float, height: float, *arguments: Any) -> Markup:
        return _svg(lambda ax: getattr(plots, f"plot_{name}")(report, *arguments, ax=ax), width, height)

    return environment.get_template(f"{report.task}.html").render(
        **content,
        content=content,
        figure=figure,
        rows_of=lambda group: np.flatnonzero(groups == group).tolist(),
        marks=_marks(report.map) if report.task == "clustering" else [],
        script=Markup(script),
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def _svg(draw: Callable[[Any], Any], width: float, height: float) -> Markup:
    """A plot as inline SVG. Matplotlib escapes the text that it writes."""
    output = io.StringIO()
    with style.context(["default", SVG_STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure = Figure((width, height), layout="constrained")
        draw(figure.add_subplot())
        figure.savefig(output, format="svg", metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"]))
    return Markup(output.getvalue()[output.getvalue().index("<svg") :])


def _marks(layout: dict[str, Any]) -> list[dict[str, Any]]:
    """Where to write each cluster's number on the map: on its point with most fellows near it."""
    points = layout["points"]
    marks: list[dict[str, Any]] = []
    places, groups = np.column_stack([points["x"], points["y"]]), np.array(points["group"])
    for group in layout["groups"][:MOST_MARKED]:
        own = places[groups == group["group"]][:300]
        nearness = np.exp(-np.square(own[:, None] - own).sum(axis=2) / MARK_REACH**2).sum(axis=1)
        x, y = own[nearness.argmax()].tolist()
        y += MARK_SIZE * (len(own) < FEW_POINTS)
        if all(max(abs(x - mark["x"]), abs(y - mark["y"])) > MARK_SIZE for mark in marks):
            marks.append(group | {"x": x, "y": y})
    return marks
