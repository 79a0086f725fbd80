"""Render a report as one HTML page."""

import base64
import hashlib
import io
import warnings
from collections.abc import Callable
from importlib.resources import files
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup
from matplotlib import style
from matplotlib.figure import Figure

from graphfill.report import plots, wording
from graphfill.report.budget import packed
from graphfill.report.content import Content
from graphfill.report.fill_findings import FILL_LEVELS
from graphfill.report.schema import schema_picture
from graphfill.utils.wording import counted

SCRIPTS = {
    "clustering": ("common", "hierarchy", "treemap", "map", "cards", "clustering"),
    "imputation": ("common", "imputation"),
}
START = 'readContent().then(start).then(() => document.body.classList.add("ready"));'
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
    environment.filters |= {
        "percent": wording.percent,
        "count": "{:,}".format,
        "counted": counted,
        "fill_level": FILL_LEVELS.get,
    }
    folder = files("graphfill.report") / "templates"
    parts = [(folder / f"{name}.js").read_text(encoding="utf-8") for name in SCRIPTS[report.task]]
    script = "\n".join(['"use strict";', *parts, START])
    content = report.to_dict()

    def figure(name: str, width: float, height: float, *arguments: Any) -> Markup:
        return _svg(lambda ax: getattr(plots, f"plot_{name}")(report, *arguments, ax=ax), width, height)

    return environment.get_template(f"{report.task}.html").render(
        **content,
        content=packed(content),
        figure=figure,
        schema=schema_picture(report.load),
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
