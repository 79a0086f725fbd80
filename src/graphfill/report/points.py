"""The map: a sample of the nodes laid out by t-SNE, with the columns by which it can be coloured."""

from collections.abc import Iterator
from itertools import chain, islice
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd

from graphfill.clustering.describe.members import key_names, node_names
from graphfill.clustering.describe.profiles import ignored_columns
from graphfill.columns import Encoding
from graphfill.compute import blocks
from graphfill.evaluation.holdout.fills import MOST_DENSE_CELLS, pick_rows
from graphfill.evaluation.projection import project
from graphfill.graph import Graph
from graphfill.matrices import Values
from graphfill.report.budget import COLUMN_BYTES, POINT_BYTES, within
from graphfill.report.clusters import Clustering
from graphfill.report.colours import PALETTE, colour
from graphfill.report.wording import as_json, clip

MOST_POINTS = 4000
MOST_COLUMNS = 200
WORD_COMPONENTS = 16
FILL_GROUPS = {"Known": "#97a3b4", "Partly filled": PALETTE[1], "Wholly filled": PALETTE[0]}


def cluster_map(clustering: Clustering, telling: set[str]) -> dict[str, Any]:
    """The embedding, with each point's cluster as its group. Of too many columns, the `telling` are kept.

    An ignored text stays out, since it may be the names that the user wished to keep off the page.
    """
    model, graph = clustering.model, clustering.graph
    rows, points = _sampled(graph, clustering.result.rows, MOST_POINTS, clustering.seed)
    points |= _places(model.embedding_[rows], clustering.seed)
    points |= {"group": model.labels_[rows], "levels": [x.labels[rows] for x in clustering.levels]}
    points["confidence"] = clustering.confidence[rows].astype(float).round(3)
    groups = [
        {"group": group, "name": f"Cluster {group}", "colour": colour(group)}
        for group in np.unique(points["group"]).tolist()
    ]
    ignored, values = ignored_columns(graph, rows)
    modelled = Values(graph.attributes[rows], graph.known[rows], graph.groups)
    columns = chain(
        (x | {"ignored": True} for x in _table_columns(ignored, values, {}) if x["kind"] != "text"),
        _table_columns(graph.encoding, modelled, key_names(graph)) if graph.encoding is not None else (),
        _wide_columns(graph, modelled, telling),
    )
    kept = within(COLUMN_BYTES, (as_json({"ignored": False} | x) for x in islice(columns, MOST_COLUMNS)))
    return as_json({"of": "embedding", "groups": groups, "points": points}) | {"columns": list(kept)}


def fill_map(model: Any, graph: Graph, seed: int) -> dict[str, Any]:
    """The filled attributes, grouped by how much of a node was filled."""
    count = min(MOST_POINTS, max(500, MOST_DENSE_CELLS // max(1, graph.n_columns)))
    rows, points = _sampled(graph, np.flatnonzero(~graph.auxiliary), count, seed)
    points |= _places(_comparable(graph, pick_rows(model.iter_rows(graph), rows)), seed)
    known = graph.known[rows]
    usual = np.array([graph.known[graph.node_types == x].any(axis=0) for x in graph.node_types.categories])
    whole = (known == usual[graph.node_types.codes[rows]]).all(axis=1)
    points["group"] = np.where(known.any(axis=1), np.where(whole, 0, 1), 2)
    groups = [
        {"group": group, "name": name, "colour": shade}
        for group, (name, shade) in enumerate(FILL_GROUPS.items())
        if group in points["group"]
    ]
    return as_json({"of": "attributes", "groups": groups, "points": points})


def _sampled(graph: Graph, rows: np.ndarray, count: int, seed: int) -> tuple[np.ndarray, dict[str, Any]]:
    """Up to `count` of the rows in order, fewer if their ids and names are long, and who they are."""
    rows = np.random.default_rng(seed).choice(rows, min(count, len(rows)), replace=False)
    names, types = np.full(len(rows), "", object), graph.node_types.codes[rows]
    for code in np.unique(types):
        names[types == code] = node_names(graph, rows[types == code])
    texts = zip(map(clip, graph.ids[rows]), map(clip, names), strict=True)
    kept = np.array(list(within(POINT_BYTES, texts)), object)
    order = np.argsort(rows[: len(kept)])
    rows = rows[order]
    return rows, {
        "id": kept[order, 0],
        "name": kept[order, 1],
        "type": list(graph.node_types[rows]) if len(graph.type_names) > 1 else [""] * len(rows),
        "has_attributes": graph.has_attributes[rows],
        "neighbours": graph.degrees[rows],
    }


def _places(vectors: np.ndarray, seed: int) -> dict[str, Any]:
    places = project(vectors, limit=len(vectors), seed=seed)[1].astype(float)
    extent = np.ptp(places, axis=0)
    unit = np.where(extent > 0, (places - places.min(axis=0)) / np.where(extent > 0, extent, 1), 0.5).round(4)
    return {"x": unit[:, 0], "y": unit[:, 1]}


def _table_columns(
    encoding: Encoding, values: Values, keys: dict[str, dict[str, str]]
) -> Iterator[dict[str, Any]]:
    """Each point's number, date in seconds, or list of positions in `levels`; None where it is unknown."""
    for field in encoding.fields:
        if field.wide or not (known := values.known[:, values.groups[field.start]]).any():
            continue
        block = values.attributes[:, field.columns]
        column: dict[str, Any] = {"name": field.name, "kind": field.kind}
        if not field.levels:
            cells = field.decode(blocks.dense(block)).astype(int if field.kind == "date" else float).tolist()
        else:
            block = sparse.csr_array(block)
            stop_words = ENGLISH_STOP_WORDS if field.kind == "text" else ()
            used = [x for x in np.unique(block.indices).tolist() if field.levels[x] not in stop_words]
            named = keys.get(field.name, {})
            column["levels"] = [clip(named.get(field.levels[x], field.levels[x])) for x in used]
            cells = block[:, used].tolil().rows
        yield column | {"values": [cell if seen else None for cell, seen in zip(cells, known, strict=True)]}


def _wide_columns(graph: Graph, values: Values, telling: set[str]) -> Iterator[dict[str, Any]]:
    """The columns of a matrix or of a wide block, which are encoded as they stand."""
    names = [x if isinstance(x, str) else f"column {x}" for x in graph.column_names]
    wide = range(len(names)) if graph.encoding is None else [x.start for x in graph.encoding.fields if x.wide]
    for place in sorted(sorted(wide, key=lambda x: names[x] not in telling)[:MOST_COLUMNS]):
        cells = blocks.dense(values.attributes, place, place + 1)[:, 0]
        cells = np.where(values.known[:, values.groups[place]], cells, np.nan)
        yield {"name": names[place], "kind": "number", "values": cells}


def _comparable(graph: Graph, rows: np.ndarray) -> np.ndarray:
    """Rows on a scale where neither one column's units nor one row's length decides the distances."""
    rows = np.nan_to_num(rows)
    if graph.encoding is not None and not graph.encoding.is_wide:
        return rows * graph.column_weights
    if 2 * (graph.attributes != 0).sum() < graph.known.sum(axis=0)[graph.groups].sum():
        # In a bag of words, a known row differs from any smooth fill, but for their leading components.
        centred = rows - rows.mean(axis=0)
        return normalize(randomized_svd(centred, min(WORD_COMPONENTS, *rows.shape), random_state=0)[0])
    return rows / np.where((spread := rows.std(axis=0)) > 0, spread, 1)
