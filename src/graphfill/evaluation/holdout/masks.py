"""Choose the known values that an evaluation hides."""

from collections import Counter
from collections.abc import Sequence
from typing import Literal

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


def mask_columns(graph: Graph) -> np.ndarray:
    """For each of the user's columns, its column in `graph.known`."""
    return graph.groups[first_columns(graph)]


def tested_columns(graph: Graph, names: Sequence[str] = ()) -> np.ndarray:
    """True for each of the user's columns that loses values: those named, or else all that made no edges."""
    if graph.encoding is None:
        columns = [str(name) for name in graph.column_names]
        wanted = [find_column(columns, name, "--only", "The matrix") for name in names]
        return np.isin(columns, wanted or columns)

    fields = graph.encoding.fields
    if names:
        named = [field for name in names for field in graph.find_fields(name, "--only")]
        for field in named:
            if not field.filled:
                raise InputError(
                    f"Column {field.name!r} (--only) is text or empty, so it is never filled or scored."
                )
        return np.isin([field.name for field in fields], [field.name for field in named])

    only_keys_can_be_filled = all(field.relation is not None for field in fields if field.filled)
    return np.array([only_keys_can_be_filled or field.relation is None for field in fields], bool)


def gap_shape(graph: Graph) -> Literal["rows", "cells"]:
    """Whether most of the graph's gaps are in nodes without any attribute, or in partly known ones."""
    tested = np.flatnonzero(tested_columns(graph))
    groups = mask_columns(graph)
    partly_known = graph.known[:, np.unique(groups[tested])].any(axis=1)

    # Columns that share a mask and node types have the same gaps, so they are counted together.
    alike: Counter[tuple[int, tuple[str, ...]]] = Counter()
    for column in tested:
        own_types = None if graph.encoding is None else graph.encoding.fields[column].node_types
        alike[groups[column], tuple(own_types or graph.type_names)] += 1

    in_cells = 0
    in_rows = 0
    for (group, node_types), n_columns in alike.items():
        gaps = ~graph.known[:, group] & graph.node_types.isin(node_types)
        in_cells += n_columns * int(np.sum(gaps & partly_known))
        in_rows += n_columns * int(np.sum(gaps & ~partly_known))
    return "cells" if in_cells > in_rows else "rows"


def hide_known(graph: Graph, share: float, by: str, seed: int, columns: Sequence[str] = ()) -> Graph:
    """A copy of `graph` whose `tested_columns` lack this share of their known rows, or each of its cells."""
    if not share:
        return graph
    # A stream of its own, since a graph's gaps or a method's hold-out may come from the same seed.
    rng = np.random.default_rng([seed, *b"evaluate"])
    tested = tested_columns(graph, columns)
    groups = mask_columns(graph)

    if by == "rows":
        has_values = np.any(graph.known[:, np.unique(groups[tested])], axis=1)
        kept_rows = _kept_rows(has_values, share, rng)
        return graph.hide(kept_rows if tested.all() else kept_rows[:, None] | ~tested)

    require_memory(8.0 * graph.n_nodes * len(groups), "Hiding single cells", "Hide whole rows (--by rows).")
    kept_cells = np.ones((graph.n_nodes, len(groups)), bool)
    for column in np.flatnonzero(tested):
        kept_cells[:, column] = _kept_rows(graph.known[:, groups[column]], share, rng)
    return graph.hide(kept_cells)


def _kept_rows(known: np.ndarray, share: float, rng: np.random.Generator) -> np.ndarray:
    """False for a random share of the `known` rows: at least one of them, but never all."""
    rows = np.flatnonzero(known)
    wanted = max(1, round(share * len(rows)))
    most = max(0, len(rows) - 1)
    kept = np.ones(len(known), bool)
    kept[rng.choice(rows, min(wanted, most), replace=False)] = False
    return kept
