"""Choose the known values that an evaluation hides."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np

from graphfill.errors import InputError
from graphfill.graph import Graph
from graphfill.ingest.names import find_column
from graphfill.utils.memory import require_memory


def first_columns(graph: Graph) -> np.ndarray:
    """The first encoded column of each of the user's columns."""
    if graph.encoding is None:
        return np.arange(graph.n_columns)
    return np.array([field.start for field in graph.encoding.fields], int)


def tested_columns(graph: Graph, names: Sequence[str] = ()) -> np.ndarray:
    """True for each of the user's columns that loses values: those named, or else all that made no edges."""
    if graph.encoding is None:
        columns = list(map(str, graph.column_names))
        wanted = [find_column(columns, name, "--only", "The matrix") for name in names]
        return np.isin(columns, wanted or columns)
    fields = graph.encoding.fields
    named = [field for name in names for field in graph.find_fields(name, "--only")]
    if unfilled := [field.name for field in named if not field.filled]:
        raise InputError(
            f"Column {unfilled[0]!r} (--only) is text or empty, so it is never filled or scored."
        )
    if named:
        return np.isin([field.name for field in fields], [field.name for field in named])
    plain = np.array([field.relation is None for field in fields], bool)
    return plain | (not any(field.filled and field.relation is None for field in fields))


def gap_shape(graph: Graph) -> Literal["rows", "cells"]:
    """Whether most of the graph's gaps are in nodes without any attribute, or in partly known ones."""
    tested = np.flatnonzero(tested_columns(graph))
    groups = graph.groups[first_columns(graph)]
    fields = graph.encoding.fields if graph.encoding else None
    described = graph.known[:, np.unique(groups[tested])].any(axis=1)
    in_cells = in_rows = 0
    # A column that a node's type lacks is no gap.
    kinds = Counter((groups[x], tuple(fields[x].node_types if fields else ())) for x in tested)
    for (group, types), count in kinds.items():
        gaps = ~graph.known[:, group] & graph.node_types.isin(types or graph.type_names)
        in_cells += count * int(np.sum(gaps & described))
        in_rows += count * int(np.sum(gaps & ~described))
    return "cells" if in_cells > in_rows else "rows"


def hide_known(graph: Graph, share: float, by: str, seed: int, columns: Sequence[str] = ()) -> Graph:
    """A copy of `graph` whose `tested_columns` lack this share of their known rows, or each of its cells."""
    if not share:
        return graph
    # A stream of its own, since a graph's gaps or a method's hold-out may come from the same seed.
    rng = np.random.default_rng([seed, *b"evaluate"])

    def kept(known: Any) -> np.ndarray:
        rows, keep = np.flatnonzero(known), np.ones(graph.n_nodes, bool)
        count = min(max(1, round(share * len(rows))), max(0, len(rows) - 1))
        keep[rng.choice(rows, count, replace=False)] = False
        return keep

    tested, groups = tested_columns(graph, columns), graph.groups[first_columns(graph)]
    if by == "rows":
        keep = kept(np.any(graph.known[:, np.unique(groups[tested])], axis=1))
        return graph.hide(keep if tested.all() else keep[:, None] | ~tested)
    require_memory(8.0 * graph.n_nodes * len(groups), "Hiding single cells", "Hide whole rows (--by rows).")
    return graph.hide(
        np.column_stack([kept(graph.known[:, x] & lost) for x, lost in zip(groups, tested, strict=True)])
    )
