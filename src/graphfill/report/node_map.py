"""The points of a map: a sample of the nodes, laid out by t-SNE."""

from typing import Any

import numpy as np

from graphfill.clustering.describe.members import node_names
from graphfill.evaluation.projection import project
from graphfill.graph import Graph
from graphfill.report.budget import POINT_BYTES, first_within
from graphfill.report.wording import clip

MOST_MAP_POINTS = 4000


def sample_rows(graph: Graph, candidates: np.ndarray, count: int, seed: int) -> np.ndarray:
    """Up to `count` of the candidate rows, in order; fewer if their ids and names are long."""
    rng = np.random.default_rng(seed)
    rows = rng.choice(candidates, min(count, len(candidates)), replace=False)
    texts = zip(map(clip, graph.ids[rows]), short_names(graph, rows), strict=True)
    n_kept = len(list(first_within(POINT_BYTES, texts)))
    return np.sort(rows[:n_kept])


def map_points(graph: Graph, rows: np.ndarray, vectors: np.ndarray, seed: int) -> dict[str, Any]:
    """Who these nodes are, and their places from 0 to 1. `vectors` has a row for each of the `rows`."""
    _, places = project(vectors, limit=len(vectors), seed=seed)
    several_types = len(graph.type_names) > 1
    return {
        "id": [clip(node) for node in graph.ids[rows]],
        "name": short_names(graph, rows),
        "type": list(graph.node_types[rows]) if several_types else [""] * len(rows),
        "has_attributes": graph.has_attributes[rows],
        "neighbours": graph.degrees[rows],
        "x": _from_zero_to_one(places[:, 0]),
        "y": _from_zero_to_one(places[:, 1]),
    }


def short_names(graph: Graph, rows: np.ndarray) -> list[str]:
    """What their tables call these nodes, which may be of several types."""
    names = np.full(len(rows), "", object)
    types = graph.node_types.codes[rows]
    for code in np.unique(types):
        names[types == code] = node_names(graph, rows[types == code])
    return [clip(name) for name in names]


def _from_zero_to_one(coordinates: np.ndarray) -> np.ndarray:
    extent = np.ptp(coordinates)
    if extent == 0:
        return np.full(len(coordinates), 0.5)
    return ((coordinates - coordinates.min()) / extent).astype(float).round(4)
