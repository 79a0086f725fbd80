"""The map of a clustering's embedding, with the columns by which it can be coloured."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

from graphfill.clustering.describe.members import key_names
from graphfill.clustering.describe.profiles import ignored_columns
from graphfill.columns import Field
from graphfill.compute import blocks
from graphfill.graph import Graph
from graphfill.matrices import Values
from graphfill.report.budget import MAP_COLUMN_BYTES, first_within
from graphfill.report.clusters.levels import FittedLevels
from graphfill.report.colours import colour
from graphfill.report.node_map import MOST_MAP_POINTS, map_points, sample_rows
from graphfill.report.wording import as_json, clip

MOST_MAP_COLUMNS = 200
CARDS_THAT_CHOOSE_COLUMNS = 30


def cluster_map(levels: FittedLevels, cards: list[dict[str, Any]]) -> dict[str, Any]:
    """Each point's `group` is its cluster. Of too many columns, those on the first `cards` are kept."""
    graph = levels.graph
    rows = sample_rows(graph, levels.result.rows, MOST_MAP_POINTS, levels.seed)
    points = map_points(graph, rows, levels.model.embedding_[rows], levels.seed)
    points["group"] = levels.result.labels_of(rows)
    points["levels"] = [partition.labels_of(rows) for partition in levels.partitions]
    points["confidence"] = levels.confidence[rows].astype(float).round(3)
    points["guessed"] = levels.guessed[rows]
    groups = [
        {"group": number, "name": f"Cluster {number}", "colour": colour(number)}
        for number in np.unique(points["group"]).tolist()
    ]

    telling: set[str] = set()
    for card in cards[:CARDS_THAT_CHOOSE_COLUMNS]:
        telling.update(attribute["column"] for attribute in card["attributes"])
    columns = islice(_columns(graph, rows, telling), MOST_MAP_COLUMNS)

    content = as_json({"of": "embedding", "groups": groups, "points": points})
    content["columns"] = list(first_within(MAP_COLUMN_BYTES, map(as_json, columns)))
    return content


def _columns(graph: Graph, rows: np.ndarray, telling: set[str]) -> Iterator[dict[str, Any]]:
    """An ignored text stays out, since it may be the names that the user wished to keep off the page."""
    ignored, ignored_values = ignored_columns(graph, rows)
    for field in _fields_with_values(ignored.fields, ignored_values):
        if field.kind != "text":
            yield _table_column(field, ignored_values, level_names={}) | {"ignored": True}

    values = Values(graph.attributes[rows], graph.known[rows], graph.groups)
    if graph.encoding is not None:
        names = key_names(graph)
        for field in _fields_with_values(graph.encoding.fields, values):
            yield _table_column(field, values, level_names=names.get(field.name, {}))
    yield from _wide_columns(graph, values, telling)


def _fields_with_values(fields: Iterable[Field], values: Values) -> list[Field]:
    return [field for field in fields if not field.wide and _known(values, field.start).any()]


def _known(values: Values, column: int) -> np.ndarray:
    return values.known[:, values.groups[column]]


def _table_column(field: Field, values: Values, level_names: dict[str, str]) -> dict[str, Any]:
    """Each point's number, date in seconds, or list of positions in `levels`; None where it is unknown."""
    column: dict[str, Any] = {"name": field.name, "kind": field.kind, "ignored": False}
    encoded = values.attributes[:, field.columns]
    if field.levels:
        encoded = sparse.csr_array(encoded)
        used = np.unique(encoded.indices).tolist()
        if field.kind == "text":
            used = [place for place in used if field.levels[place] not in ENGLISH_STOP_WORDS]
        spellings = [field.levels[place] for place in used]
        column["levels"] = [clip(level_names.get(level, level)) for level in spellings]
        cells = encoded[:, used].tolil().rows
    else:
        decoded = field.decode(blocks.dense(encoded))
        cells = decoded.astype(int if field.kind == "date" else float).tolist()
    known = _known(values, field.start)
    column["values"] = [cell if is_known else None for cell, is_known in zip(cells, known, strict=True)]
    return column


def _wide_columns(graph: Graph, values: Values, telling: set[str]) -> Iterator[dict[str, Any]]:
    """The columns of a matrix or of a wide block, which are encoded as they stand."""
    names = [name if isinstance(name, str) else f"column {name}" for name in graph.column_names]
    if graph.encoding is None:
        places = list(range(len(names)))
    else:
        places = [field.start for field in graph.encoding.fields if field.wide]
    telling_first = sorted(places, key=lambda place: names[place] not in telling)
    for place in sorted(telling_first[:MOST_MAP_COLUMNS]):
        cells = blocks.dense(values.attributes, place, place + 1)[:, 0]
        cells = np.where(_known(values, place), cells, np.nan)
        yield {"name": names[place], "kind": "number", "ignored": False, "values": cells}
