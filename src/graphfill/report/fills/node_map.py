"""The map of the filled attributes, which `plot_map` draws."""

from typing import Any

import numpy as np
from sklearn.preprocessing import StandardScaler, normalize
from sklearn.utils.extmath import randomized_svd

from graphfill.evaluation.holdout.fills import MOST_DENSE_CELLS, pick_rows
from graphfill.graph import Graph
from graphfill.report.colours import BLUE, ORANGE
from graphfill.report.node_map import MOST_MAP_POINTS, map_points, sample_rows
from graphfill.report.wording import as_json

FEWEST_MAP_POINTS = 500
MAP_WORD_COMPONENTS = 16
ALL_KNOWN = {"group": 0, "name": "Known", "colour": "#97a3b4"}
PARTLY_FILLED = {"group": 1, "name": "Partly filled", "colour": ORANGE}
WHOLLY_FILLED = {"group": 2, "name": "Wholly filled", "colour": BLUE}


def fill_map(model: Any, graph: Graph, seed: int) -> dict[str, Any]:
    """A sample of the nodes, grouped by how much of each was filled."""
    affordable = MOST_DENSE_CELLS // max(1, graph.n_columns)
    count = min(MOST_MAP_POINTS, max(FEWEST_MAP_POINTS, affordable))
    rows = sample_rows(graph, np.arange(graph.n_shown), count, seed)
    filled = pick_rows(model.iter_rows(graph), rows)
    points = map_points(graph, rows, _on_common_scale(graph, filled), seed)
    points["group"] = _fill_groups(graph, rows)
    groups = [own for own in (ALL_KNOWN, PARTLY_FILLED, WHOLLY_FILLED) if own["group"] in points["group"]]
    return as_json({"of": "attributes", "groups": groups, "points": points})


def _fill_groups(graph: Graph, rows: np.ndarray) -> np.ndarray:
    """A node is all known if it has every column that any node of its type has."""
    types = graph.node_types
    columns_of_type = np.array([graph.known[types == name].any(axis=0) for name in types.categories])
    known = graph.known[rows]
    groups = np.full(len(rows), PARTLY_FILLED["group"])
    groups[(known == columns_of_type[types.codes[rows]]).all(axis=1)] = ALL_KNOWN["group"]
    groups[~known.any(axis=1)] = WHOLLY_FILLED["group"]
    return groups


def _on_common_scale(graph: Graph, filled: np.ndarray) -> np.ndarray:
    """Rows in which neither one column's units nor one row's length decides the distances."""
    filled = np.nan_to_num(filled)
    if not graph.n_columns:
        return filled
    if graph.encoding is not None and not graph.encoding.is_wide:
        return filled * graph.column_weights
    n_known_cells = graph.known.sum(axis=0)[graph.groups].sum()
    mostly_zeros = (graph.attributes != 0).sum() < n_known_cells / 2
    if not mostly_zeros:
        return StandardScaler().fit_transform(filled)
    # In a bag of words, a known row differs from any smooth fill, but for their leading components.
    centred = filled - filled.mean(axis=0)
    components, _, _ = randomized_svd(centred, min(MAP_WORD_COMPONENTS, *filled.shape), random_state=0)
    return normalize(components)
