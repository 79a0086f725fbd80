"""What the plots share: their look, and the care of users' text."""

from typing import Any

from matplotlib.axes import Axes

from graphfill.errors import InputError
from graphfill.report.wording import clip

GREY = "#b4bcc8"
INK = "#3d4757"
LONGEST_PLOT_LABEL = 24


def styled_axes(ax: Axes | None) -> Axes:
    """`ax`, or those of a new figure, in the report's look."""
    if ax is None:
        from matplotlib import pyplot

        _, ax = pyplot.subplots(layout="constrained")
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines[["left", "bottom"]].set_color(GREY)
    ax.tick_params(color=GREY, labelcolor=INK, labelsize=9)
    ax.xaxis.label.set_color(INK)
    ax.yaxis.label.set_color(INK)
    return ax


def required(part: Any, what: str) -> Any:
    """A part of the report that a plot cannot do without."""
    if not part:
        raise InputError(f"This report has no {what}.")
    return part


def plot_label(text: str) -> str:
    """Users' text on one short line. Matplotlib would read what lies between dollar signs as a formula."""
    return clip(text, LONGEST_PLOT_LABEL).replace("$", r"\$")
