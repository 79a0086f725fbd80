"""A check is one line under "Can I trust it?". Those here apply to clusters and fills alike."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from graphfill.graph import Graph
from graphfill.graph.account import degree_comparison
from graphfill.registry import method_of
from graphfill.utils.wording import counted

TrustLevel = Literal["good", "fair", "poor", "note"]


@dataclass
class TrustCheck:
    level: TrustLevel
    title: str
    text: str


@dataclass
class ReportFindings:
    """The first screen in words. `verdict` answers "Can I trust it?", and `level` grades that answer."""

    headline: str
    basis: str
    level: TrustLevel
    verdict: str
    checks: list[TrustCheck]


def worst_level(checks: list[TrustCheck]) -> TrustLevel:
    levels = {check.level for check in checks}
    if "poor" in levels:
        return "poor"
    return "fair" if "fair" in levels else "good"


def is_neural(model: object) -> bool:
    """Whether the model is trained in epochs, and so has `converged_` and `n_epochs_`."""
    method = method_of(model)
    return method is not None and method.package == "neural"


def convergence(model: Any) -> Iterator[TrustCheck]:
    if is_neural(model) and not model.converged_:
        text = f"Training had not settled after {counted(model.n_epochs_, 'epoch')}."
        yield TrustCheck("fair", "Not converged", text)


def missing_at_random(graph: Graph, rows: np.ndarray, node_term: str) -> Iterator[TrustCheck]:
    """Whether those of the `rows` that lack attributes differ in degree from the rest of their own type."""
    for code, name in enumerate(graph.type_names):
        own = rows[graph.node_types.codes[rows] == code]
        degree = degree_comparison(graph.degrees[own], graph.has_attributes[own])
        if degree and degree["differs"]:
            of_type = f" of {name}" if len(graph.type_names) > 1 else ""
            text = (
                f"{node_term.capitalize()}s{of_type} without attributes have "
                f"{degree['mean_without_attributes']:.1f} neighbours on average and the rest "
                f"{degree['mean_with_attributes']:.1f}, so the known values may not speak for them."
            )
            yield TrustCheck("fair", "The gaps are not random", text)
