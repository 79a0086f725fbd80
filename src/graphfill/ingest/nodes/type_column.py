"""A single table that stacks several node types, and says each row's type in a column."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from graphfill.columns.cells import MARKERS, Cells, code_counts
from graphfill.errors import InputError
from graphfill.ingest.encoding import model_encoding
from graphfill.ingest.names import TYPES, find_column, named, plain, words
from graphfill.ingest.table import folded, labels_in

NODE_TYPE = "the node's type"
MOST_TYPES = 64
SIGNIFICANCE = 0.01
_USUAL = (*TYPES, "entity", "entitytype", "mode")
# Names that end like this are mostly mere categories, so every type must show a column of its own.
_LOOSE = frozenset({"type", "kind", "class", "category", "role", "group"})


def row_types(column: pa.ChunkedArray) -> tuple[list[str], np.ndarray]:
    """The types, and each row's place among them or -1. Of several labels in a cell, the commonest counts."""
    cells = folded(Cells.of(column).without(MARKERS))
    labels = [labels_in(text) for text in cells.texts.to_pylist()]
    counts: Counter[str] = Counter()
    for own, count in zip(labels, cells.counts, strict=True):
        counts.update(dict.fromkeys(own, count))
    chosen = Cells.of(pa.array([max(sorted(own), key=counts.__getitem__) for own in labels], pa.string()))
    return chosen.values.to_pylist(), cells.spread(chosen.codes, -1)


def type_candidates(cells: pa.Table, place: str, options: Mapping[str, Any]) -> tuple[list[str], bool]:
    """The columns that may hold the types, and whether that is certain."""
    names, given = cells.column_names, options.get("type_column")
    if given is None and (fitted := model_encoding(options)) is not None:
        saved = [plain(name) for name, reason in fitted.carried.items() if reason == NODE_TYPE]
        return named(names, saved), True
    if given is None:
        found = sorted(named(names, _USUAL), key=lambda name: not name.startswith("~"))
        found += [x for x in names[:MOST_TYPES] if x not in found and _LOOSE.intersection(words(x)[-1:])]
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
    spare = set(spare)
    names = [name for name in cells.column_names if name not in spare]
    present = np.array([Cells.of(cells[name]).without(MARKERS).present for name in names], bool)
    present = present.reshape(len(names), len(cells))
    described = present[[name not in candidates for name in names]].any(axis=0)
    for column in candidates:
        types, codes = row_types(cells[column])
        members, sizes = code_counts(codes, len(types)), code_counts(codes[described], len(types))
        known = np.array([code_counts(codes[rows], len(types)) for rows in present]).reshape(
            len(names), len(types)
        )
        lacking = _lack_columns(known, sizes)
        if plain(column) in _USUAL:
            patterned = lacking.any() or _lack_columns(sizes[None], members).any()
        else:
            patterned = lacking.all()
        declared = column.startswith("~") or plain(column) == ":label" or column == "_labels"
        if certain or (len(types) > 1 and (declared or (patterned and (codes[described] >= 0).all()))):
            applies = {
                name: [types[code] for code in np.flatnonzero(own)]
                for name, own in zip(names, known, strict=True)
                if own.any() and not own.all()
            }
            return column, types, codes, applies
    return None


def _lack_columns(known: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Which types lack a column beyond chance, given counts of known cells of shape (n_columns, n_types)."""
    lacking = (known == 0) & (sizes > 1) & known.any(axis=1, keepdims=True)
    shares = known.sum(axis=1) / ((known > 0) @ sizes + 1)
    chances = (1 - shares[:, None]) ** sizes
    # Types that each have a full column of their own need no more rows to show it.
    mutual = lacking.any(axis=0).all() and (known >= sizes)[lacking.any(axis=1)].any(axis=1).all()
    return np.asarray(mutual | (lacking & (chances * known.size < SIGNIFICANCE)).any(axis=0))


def guess_types(
    codes: np.ndarray,
    pairs: Iterable[tuple[np.ndarray, np.ndarray]],
    n_types: int,
    counts: np.ndarray | None = None,
) -> np.ndarray:
    """`codes` with each -1 replaced by the usual type of such an end, across from such a neighbour.

    `codes` has the shape (n_nodes,).
    `pairs` are the sources and targets of each relation, as places in `codes`. If they are only some of the
    edges, `counts` has the `type_counts` of each whole relation.
    """
    sizes = code_counts(codes, n_types)
    votes = np.tile((1e-3 * sizes / len(codes)).astype(np.float32), (len(codes), 1))
    for place, pair in enumerate(pairs):
        forward = type_counts(codes, pair, n_types) if counts is None else counts[place]
        for (own, other), table in ((pair, forward.T), (pair[::-1], forward)):
            shares = table[:, :-1] / np.maximum(1, table[:, :-1].sum(axis=1, keepdims=True))
            unknown = codes[own] < 0
            np.add.at(votes, own[unknown], shares[codes[other[unknown]]])
    return np.where(codes < 0, votes.argmax(axis=1), codes)


def type_counts(codes: np.ndarray, pair: tuple[np.ndarray, np.ndarray], n_types: int) -> np.ndarray:
    """Edges by the types of source and target, of shape (n_types + 1, n_types + 1). The last is unknown."""
    table = np.zeros((n_types + 1, n_types + 1))
    np.add.at(table, (codes[pair[0]], codes[pair[1]]), 1)
    return table
