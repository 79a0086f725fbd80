"""Render a report as one HTML page."""

import base64
import hashlib
import io
import re
import warnings
from collections.abc import Callable
from functools import partial
from importlib.resources import files
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup
from matplotlib import style
from matplotlib.figure import Figure

from graphfill.report import wording
from graphfill.report.budget import packed
from graphfill.report.colours import PALETTE
from graphfill.report.content import ReportContent
from graphfill.report.fills.findings import FILL_LEVELS
from graphfill.report.plots.clusters import plot_links, plot_scores
from graphfill.report.plots.fills import MOST_PLOTTED_CURVES, plot_calibration, plot_held_out, plot_thresholds
from graphfill.report.schema import schema_diagram
from graphfill.utils.wording import counted

PAGE_SCRIPTS = {
    "clustering": (
        "elements.js",
        "wording.js",
        "files.js",
        "tooltip.js",
        "hierarchy.js",
        "names.js",
        "explorer.js",
        "squarify.js",
        "treemap.js",
        "colourings.js",
        "legend.js",
        "map.js",
        "finder.js",
        "cards.js",
        "clustering.js",
    ),
    "imputation": ("elements.js", "wording.js", "files.js", "imputation.js"),
}
PAGE_START = 'readContent().then(start).then(() => document.body.classList.add("ready"));'
# Text stays text, so that the browser's fonts draw every script. The salt makes a rerun give the same file.
SVG_STYLE = {"svg.fonttype": "none", "svg.hashsalt": "graphfill", "figure.facecolor": "none"}
NO_SVG_METADATA = {"Creator": None, "Date": None, "Format": None, "Type": None}
JOINT_IN_NAME = re.compile(r"(?<=\S{8}[_.])(?=[^\W\d])")


def render(report: ReportContent) -> str:
    """The page. Its policy forbids every request, and every script but its own."""
    content = report.to_dict()
    script = "\n".join(['"use strict";', _joined("scripts", PAGE_SCRIPTS[report.task]), PAGE_START])
    template = _environment().get_template(f"{report.task}.html")
    return template.render(
        **content,
        terms=report.load["terms"],
        schema=schema_diagram(report.load),
        plot_links=partial(_inline_svg, plot_links, report),
        plot_scores=partial(_inline_svg, plot_scores, report),
        plot_held_out=partial(_inline_svg, plot_held_out, report),
        plot_calibration=partial(_inline_svg, plot_calibration, report),
        plot_thresholds=partial(_inline_svg, plot_thresholds, report),
        curve_colours=PALETTE[:MOST_PLOTTED_CURVES],
        packed_content=packed(content),
        style=Markup(_joined("styles", ("page.css", f"{report.task}.css"))),
        script=Markup(script),
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("graphfill.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "percent": wording.percent,
        "score": wording.spelt_score,
        "in_words": wording.in_words,
        "count": "{:,}".format,
        "counted": counted,
        "wrappable": _wrappable,
        "fill_level": FILL_LEVELS.get,
    }
    return environment


def _joined(folder: str, names: tuple[str, ...]) -> str:
    place = files("graphfill.report") / folder
    return "\n".join((place / name).read_text(encoding="utf-8") for name in names)


def _wrappable(name: str) -> Markup:
    """`name`, escaped. A long word in it may wrap after a dot or an underscore."""
    return Markup("<wbr>").join(JOINT_IN_NAME.split(name))


def _inline_svg(
    plot: Callable[..., Any], report: ReportContent, *, width: float, height: float, **options: Any
) -> Markup:
    """A plot of this size in inches. Matplotlib escapes the text that it writes."""
    output = io.StringIO()
    with style.context(["default", SVG_STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure = Figure((width, height), layout="constrained")
        plot(report, ax=figure.add_subplot(), **options)
        figure.savefig(output, format="svg", metadata=NO_SVG_METADATA)
    document = output.getvalue()
    return Markup(document[document.index("<svg") :])
