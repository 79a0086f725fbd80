"""A single table that stacks several node types, and says each row's type in a column."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from graphfill.columns.cells import MARKERS, Cells
from graphfill.errors import InputError
from graphfill.ingest.encoding import model_encoding
from graphfill.ingest.names import TYPES, find_column, named, plain
from graphfill.ingest.table import labels_in

NODE_TYPE = "the node's type"
MOST_TYPES = 64
SIGNIFICANCE = 0.01


def row_types(column: pa.ChunkedArray) -> tuple[list[str], np.ndarray]:
    """The types, and each row's place among them or -1. Of several labels in a cell, the commonest counts."""
    cells = Cells.of(column).without(MARKERS)
    labels = [labels_in(text) for text in cells.texts.to_pylist()]
    counts: Counter[str] = Counter()
    for own, count in zip(labels, cells.counts, strict=True):
        counts.update(dict.fromkeys(own, count))
    chosen = Cells.of(pa.array([max(own, key=counts.__getitem__) for own in labels], pa.string()))
    return chosen.values.to_pylist(), cells.spread(chosen.codes, -1)


def type_candidates(cells: pa.Table, place: str, options: Mapping[str, Any]) -> tuple[list[str], bool]:
    """The columns that may hold the types, and whether that is certain."""
    names, given = cells.column_names, options.get("type_column")
    if given is None and (fitted := model_encoding(options)) is not None:
        saved = [plain(name) for name, reason in fitted.carried.items() if reason == NODE_TYPE]
        return named(names, saved), True
    if given is None:
        found = named(names, [*TYPES, "entity", "entitytype", "mode"])
        return [x for x in found if 1 < len(Cells.of(cells[x]).without(MARKERS).values) <= MOST_TYPES], False
    if given == "none" and given not in names:
        return [], False
    name = find_column(names, given, "--type-column", place)
    if not 0 < (count := len(row_types(cells[name])[0])) <= MOST_TYPES:
        raise InputError(
            f"Column {name!r} of {place} has {count:,} values; 1 to {MOST_TYPES} can be node types."
        )
    return [name], True


def find_types(
    cells: pa.Table, spare: Iterable[str], place: str, options: Mapping[str, Any]
) -> tuple[str, list[str], np.ndarray, dict[str, list[str]]] | None:
    """The type column, its `row_types`, and the types of each column that some type lacks.

    A column called type holds node types, and is no mere category, if Neo4j or Gremlin say so, or if some
    other column is blank for a whole type, beyond chance.
    """
    candidates, certain = type_candidates(cells, place, options)
    if not candidates:
        return None
    names = [name for name in cells.column_names if name not in {*spare, *candidates}]
    present = {name: Cells.of(cells[name]).without(MARKERS).present for name in names}
    described = np.logical_or.reduce([np.zeros(len(cells), bool), *present.values()])
    for column in candidates:
        types, codes = row_types(cells[column])

        def count(rows: np.ndarray, codes: np.ndarray = codes, size: int = len(types)) -> np.ndarray:
            return np.bincount(codes[rows] + 1, minlength=size + 1)[1:]

        known = np.array([count(rows) for rows in present.values()]).reshape(len(names), len(types))
        declared = column.startswith("~") or plain(column) == ":label" or column == "_labels"
        patterned = not (described & (codes < 0)).any() and (
            _lacks_columns(known, count(described))
            or _lacks_columns(count(described)[None], count(codes >= 0))
        )
        if certain or (len(types) > 1 and (declared or patterned)):
            applies = {
                name: [types[code] for code in np.flatnonzero(own)]
                for name, own in zip(names, known, strict=True)
                if own.any() and not own.all()
            }
            return column, types, codes, applies
    return None


def _lacks_columns(known: np.ndarray, sizes: np.ndarray) -> bool:
    """Whether the counts of known cells, of shape (n_columns, n_types), have zeros beyond chance."""
    lacking = (known == 0) & (sizes > 1) & known.any(axis=1, keepdims=True)
    shares = known.sum(axis=1) / ((known > 0) @ sizes + 1)
    chances = (1 - shares[:, None]) ** sizes
    # Two types that each have a column of their own need no more rows to show it.
    mutual = lacking.any(axis=0).all() and (known >= sizes)[lacking.any(axis=1)].any(axis=1).all()
    return bool(mutual or (lacking & (chances * known.size < SIGNIFICANCE)).any())


def guess_types(
    codes: np.ndarray, pairs: Iterable[tuple[np.ndarray, np.ndarray]], n_types: int
) -> np.ndarray:
    """`codes` with each -1 replaced by the usual type of such an end, across from such a neighbour.

    `pairs` are the sources and targets of each relation, as places in `codes`.
    """
    votes = np.zeros((len(codes), n_types), np.float32) + 1e-3 * np.bincount(
        codes + 1, minlength=n_types + 1
    )[1:] / len(codes)
    for pair in pairs:
        for own, other in (pair, pair[::-1]):
            table = np.zeros((n_types + 1, n_types + 1))
            np.add.at(table, (codes[other], codes[own]), 1)
            shares = table[:, :-1] / np.maximum(1, table[:, :-1].sum(axis=1, keepdims=True))
            unknown = codes[own] < 0
            np.add.at(votes, own[unknown], shares[codes[other[unknown]]])
    return np.where(codes < 0, votes.argmax(axis=1), codes)
