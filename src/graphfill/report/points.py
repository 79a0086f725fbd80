"""The map: a sample of the nodes, laid out by t-SNE."""

import colorsys
from typing import Any

import numpy as np
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd

from graphfill.evaluation.holdout_scores import MOST_CELLS, pick_rows
from graphfill.evaluation.projection import project
from graphfill.graph import Graph
from graphfill.ingest.encoding import IGNORED
from graphfill.report.wording import clip

MOST_POINTS = 4000
WORD_COMPONENTS = 16
NAME_COLUMNS = ("name", "label", "title")
PALETTE = (
    *("#3a6fd8", "#f08a24", "#2fa36b", "#e0484f", "#8e5bd0", "#1fb0c9", "#d9b310", "#e36bb4", "#8c5a3c"),
    *("#6b7a8f", "#9cc63b", "#1b3f87", "#a11d4f", "#0f6b62", "#f5a08c", "#8fb8f5", "#c3a3ee", "#767012"),
)
FILL_GROUPS = {"Known": "#97a3b4", "Partly filled": PALETTE[1], "Wholly filled": PALETTE[0]}


def colour(cluster: int) -> str:
    """A cluster's colour. Past the palette, hues follow the golden angle."""
    if cluster < len(PALETTE):
        return PALETTE[cluster]
    channels = colorsys.hls_to_rgb(cluster * 0.381966 % 1, (0.38, 0.55, 0.68)[cluster % 3], 0.55)
    return "#" + bytes(round(255 * channel) for channel in channels).hex()


def node_names(graph: Graph, rows: np.ndarray) -> list[str]:
    """What the table calls these nodes, if it has a column such as `name`; else empty texts."""
    if graph.node_table is not None and graph.encoding is not None:
        table = graph.node_table
        for column in table.cells.column_names:
            usable = column != table.id_column and graph.encoding.carried.get(column) != IGNORED
            if usable and column.lower() in NAME_COLUMNS and column in graph.encoding.carried:
                return [
                    "" if name is None else clip(name) for name in table.cells[column].take(rows).to_pylist()
                ]
    return [""] * len(rows)


def cluster_map(model: Any, graph: Graph, seed: int) -> dict[str, Any]:
    """The embedding, with each point's cluster as its group."""
    rows, places = project(model.embedding_, limit=MOST_POINTS, seed=seed)
    points = _points(graph, rows, places, model.labels_[rows])
    points["confidence"] = model.probabilities_[rows].max(axis=1).astype(float).round(3)
    groups = [
        {"group": group, "name": f"Cluster {group}", "colour": colour(group)}
        for group in np.unique(points["group"]).tolist()
    ]
    return {"of": "embedding", "groups": groups, "points": points}


def fill_map(model: Any, graph: Graph, seed: int) -> dict[str, Any]:
    """The filled attributes, grouped by how much of a node was filled."""
    count = min(graph.n_nodes, MOST_POINTS, max(500, MOST_CELLS // max(1, graph.n_columns)))
    rows = np.sort(np.random.default_rng(seed).choice(graph.n_nodes, count, replace=False))
    values = _comparable(graph, pick_rows(model.iter_rows(graph), rows))
    known = graph.known[rows][:, graph.known.any(axis=0)]
    filled = np.where(known.any(axis=1), np.where(known.all(axis=1), 0, 1), 2)
    points = _points(graph, rows, project(values, limit=count, seed=seed)[1], filled)
    groups = [
        {"group": group, "name": name, "colour": shade}
        for group, (name, shade) in enumerate(FILL_GROUPS.items())
        if group in points["group"]
    ]
    return {"of": "attributes", "groups": groups, "points": points}


def _comparable(graph: Graph, rows: np.ndarray) -> np.ndarray:
    """Rows on a scale where neither one column's units nor one row's length decides the distances."""
    if graph.encoding is not None and not graph.encoding.is_wide:
        return rows * graph.column_weights
    if 2 * (graph.attributes != 0).sum() < graph.known.sum(axis=0)[graph.groups].sum():
        # In a bag of words, a known row differs from any smooth fill, but for their leading components.
        centred = rows - rows.mean(axis=0)
        return normalize(randomized_svd(centred, min(WORD_COMPONENTS, *rows.shape), random_state=0)[0])
    return rows / np.where((spread := rows.std(axis=0)) > 0, spread, 1)


def _points(graph: Graph, rows: np.ndarray, places: np.ndarray, groups: np.ndarray) -> dict[str, Any]:
    extent = np.ptp(places, axis=0)
    unit = np.where(extent > 0, (places - places.min(axis=0)) / np.where(extent > 0, extent, 1), 0.5).round(4)
    return {
        "id": [clip(node) for node in graph.ids[rows]],
        "name": node_names(graph, rows),
        "x": unit[:, 0],
        "y": unit[:, 1],
        "group": groups,
        "has_attributes": graph.has_attributes[rows],
        "neighbours": graph.degrees[rows],
    }
