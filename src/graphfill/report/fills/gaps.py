"""How many gaps each of the user's columns had, and how many of them stay blank and why."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from graphfill.columns import Field
from graphfill.graph import Graph
from graphfill.imputation.results.fills import Fills

NOT_FILLED_BY_METHOD = "this method does not fill it"
NOT_FILLED_BY_SETTINGS = "it was not asked for, or the best guess is not sure enough"


@dataclass
class GapCount:
    """`why_blank` has a count for each reason."""

    gaps: int
    why_blank: dict[str, int] = field(default_factory=dict)

    @property
    def blank(self) -> int:
        return sum(self.why_blank.values())

    @property
    def filled(self) -> int:
        return self.gaps - self.blank


def gap_counts(model: Any, graph: Graph, fills: Fills | None) -> dict[str, GapCount]:
    """By column, for those with gaps. `fills` is None for any method but the default."""
    if fills is not None and has_narrow_columns(graph):
        columns = fills.columns().to_dict("index")
        return {name: GapCount(row["gaps"], row["why_blank"]) for name, row in columns.items()}

    counts = _counts_from_mask(graph)
    if graph.encoding is not None:
        counts |= _counts_of_unfilled_columns(graph)
    # Only these settings can leave a gap in a matrix blank, and finding them takes a pass over the result.
    if fills is not None and (model.min_confidence or model.columns is not None or model.skip is not None):
        n_blank = sum(np.isnan(rows).sum(axis=0) for rows in fills.rows())
        for name, blank in zip(map(str, graph.column_names), np.asarray(n_blank).tolist(), strict=True):
            if blank and name in counts:
                counts[name].why_blank[NOT_FILLED_BY_SETTINGS] = blank
    return {name: count for name, count in counts.items() if count.gaps}


def has_narrow_columns(graph: Graph) -> bool:
    """Whether it is a table that is more than one wide block."""
    return graph.encoding is not None and not all(own.wide for own in graph.encoding.fields)


def gap_rows(graph: Graph, name: str) -> np.ndarray:
    """The nodes that lack this column of a table or a matrix."""
    if graph.encoding is not None:
        (own,) = (own for own in graph.encoding.fields if own.name == name)
        return np.flatnonzero(graph.gaps(own))
    place = list(map(str, graph.column_names)).index(name)
    return np.flatnonzero(~graph.known[:, graph.groups[place]])


def pooled_count(counts: Iterable[GapCount]) -> GapCount:
    total = GapCount(gaps=0)
    for count in counts:
        total.gaps += count.gaps
        for reason, blank in count.why_blank.items():
            total.why_blank[reason] = total.why_blank.get(reason, 0) + blank
    return total


def _counts_from_mask(graph: Graph) -> dict[str, GapCount]:
    n_known = graph.known.sum(axis=0)[graph.groups].tolist()
    if graph.encoding is None:
        pairs = zip(graph.column_names, n_known, strict=True)
        return {str(name): GapCount(graph.n_nodes - known) for name, known in pairs}

    def n_gaps(own: Field) -> int:
        # A table's cell may be unknown to the model and yet not blank, as an outlier is.
        return int(graph.applies(own).sum() - n_known[own.start] if own.wide else graph.gaps(own).sum())

    return {own.name: GapCount(n_gaps(own)) for own in graph.encoding.fields if own.filled}


def _counts_of_unfilled_columns(graph: Graph) -> dict[str, GapCount]:
    """Texts, which only inform, and the columns that are only carried along."""
    table, encoding = graph.tabular()
    n_gaps = {own.name: int(graph.gaps(own).sum()) for own in encoding.fields if not own.filled}
    for name in encoding.carried:
        rows = np.flatnonzero(graph.node_types.isin(table.applies.get(name) or graph.type_names))
        n_gaps[name] = graph.cells([name], rows)[name].null_count
    return {name: GapCount(count, {NOT_FILLED_BY_METHOD: count}) for name, count in n_gaps.items()}
