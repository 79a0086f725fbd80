"""A single table that stacks several node types, and says each row's type in a column."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from graphfill.columns.cells import MARKERS, Cells, code_counts
from graphfill.errors import InputError
from graphfill.ingest.encoding import model_encoding
from graphfill.ingest.names import TYPE_NAMES, find_column, named, plain, words
from graphfill.ingest.type_labels import folded, labels_in

NODE_TYPE = "the node's type"
MOST_TYPES = 64
# A type lacks a column if so many blanks in a row are less likely than this, over all columns and types.
_CHANCE_OF_BLANKS = 0.01
_USUAL_NAMES = (*TYPE_NAMES, "entity", "entitytype", "mode")
# Names that end like this are mostly mere categories, so every type must show a column of its own.
_LOOSE_ENDINGS = frozenset({"type", "kind", "class", "category", "role", "group"})


class RowTypes(NamedTuple):
    """Row i has the type `names[codes[i]]`, or none if its code is -1."""

    names: list[str]
    codes: np.ndarray


class TypeCandidates(NamedTuple):
    """The columns that may hold the types. They are `certain` if the user or a model says so."""

    names: list[str]
    certain: bool


class TypeColumn(NamedTuple):
    """The column that holds the types. `applies` has the types of each column that some type lacks."""

    name: str
    types: RowTypes
    applies: dict[str, list[str]]


def row_types(column: pa.ChunkedArray) -> RowTypes:
    """The types in a column. Of several labels in a cell, the commonest counts."""
    cells = folded(Cells.of(column).without(MARKERS))
    labels = [labels_in(text) for text in cells.texts.to_pylist()]
    counts: Counter[str] = Counter()
    for own, count in zip(labels, cells.counts, strict=True):
        counts.update(dict.fromkeys(own, count))
    chosen = Cells.of(pa.array([max(sorted(own), key=counts.__getitem__) for own in labels], pa.string()))
    return RowTypes(names=chosen.values.to_pylist(), codes=cells.spread(chosen.codes, -1))


def type_candidates(cells: pa.Table, place: str, options: Mapping[str, Any]) -> TypeCandidates:
    """The column that --type-column or a model names, or else those that are named like one."""
    names = cells.column_names
    told = options.get("type_column")
    fitted = model_encoding(options)
    if told is None and fitted is not None:
        saved = [plain(name) for name, reason in fitted.carried.items() if reason == NODE_TYPE]
        return TypeCandidates(named(names, saved), certain=True)
    if told is None:
        usual = sorted(named(names, _USUAL_NAMES), key=lambda name: not name.startswith("~"))
        loose = [name for name in names[:MOST_TYPES] if _LOOSE_ENDINGS.intersection(words(name)[-1:])]
        n_values = {name: len(Cells.of(cells[name]).without(MARKERS).values) for name in (*usual, *loose)}
        return TypeCandidates([name for name, n in n_values.items() if 1 < n <= MOST_TYPES], certain=False)
    if told == "none" and told not in names:
        return TypeCandidates([], certain=False)
    name = find_column(names, told, "--type-column", place)
    n_types = len(row_types(cells[name]).names)
    if not 0 < n_types <= MOST_TYPES:
        raise InputError(
            f"Column {name!r} of {place} has {n_types:,} values; 1 to {MOST_TYPES} can be node types."
        )
    return TypeCandidates([name], certain=True)


def find_types(
    cells: pa.Table, spare: Iterable[str], place: str, options: Mapping[str, Any]
) -> TypeColumn | None:
    """The column of node types, if there is one. The `spare` columns, such as the id, describe no node.

    A column called type holds node types, and is no mere category, if Neo4j or Gremlin say so, or if some
    other column is blank for a whole type, beyond chance.
    """
    candidates = type_candidates(cells, place, options)
    if not candidates.names:
        return None
    spare = set(spare)
    names = [name for name in cells.column_names if name not in spare]
    present = np.array([Cells.of(cells[name]).without(MARKERS).present for name in names], bool)
    present = present.reshape(len(names), len(cells))
    is_described = np.asarray(present[[name not in candidates.names for name in names]].any(axis=0))
    for column in candidates.names:
        types = row_types(cells[column])
        n_types = len(types.names)
        known = np.array([code_counts(types.codes[rows], n_types) for rows in present])
        known = known.reshape(len(names), n_types)
        if candidates.certain or _are_node_types(column, types, known, is_described):
            applies = {
                name: [types.names[code] for code in np.flatnonzero(counts)]
                for name, counts in zip(names, known, strict=True)
                if counts.any() and not counts.all()
            }
            return TypeColumn(name=column, types=types, applies=applies)
    return None


def _are_node_types(column: str, types: RowTypes, known: np.ndarray, is_described: np.ndarray) -> bool:
    """`known` counts the known cells by column and type, and `is_described` marks the rows that have any."""
    if len(types.names) < 2:
        return False
    if column.startswith("~") or plain(column) == ":label" or column == "_labels":
        return True
    if (types.codes[is_described] < 0).any():
        return False
    n_described = code_counts(types.codes[is_described], len(types.names))
    lacks_a_column = _lack_columns(known, n_described)
    if plain(column) not in _USUAL_NAMES:
        return bool(lacks_a_column.all())
    lacks_all_columns = _lack_columns(n_described[None], code_counts(types.codes, len(types.names)))
    return bool(lacks_a_column.any() or lacks_all_columns.any())


def _lack_columns(known: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Which types lack a column beyond chance, given counts of known cells of shape (n_columns, n_types)."""
    lacking = (known == 0) & (sizes > 1) & known.any(axis=1, keepdims=True)
    shares = known.sum(axis=1) / ((known > 0) @ sizes + 1)
    chances = (1 - shares[:, None]) ** sizes
    # Types that each have a full column of their own need no more rows to show it.
    mutual = lacking.any(axis=0).all() and (known >= sizes)[lacking.any(axis=1)].any(axis=1).all()
    return np.asarray(mutual | (lacking & (chances * known.size < _CHANCE_OF_BLANKS)).any(axis=0))


def type_notes(column: str, n_untyped: int) -> list[str]:
    """What the summary says of a column of types."""
    notes = [
        f"Column {column!r} gives each node's type. A column that a whole type lacks is not filled there; "
        "--type-column none turns this off."
    ]
    if n_untyped:
        notes.append(f"Nodes without a type ({n_untyped:,}) take the one that their edges suggest.")
    return notes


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
    # The commonest type wins where no edge votes.
    tie_break = 1e-3 * code_counts(codes, n_types) / len(codes)
    votes = np.tile(tie_break.astype(np.float32), (len(codes), 1))
    for place, (sources, targets) in enumerate(pairs):
        by_types = type_counts(codes, (sources, targets), n_types) if counts is None else counts[place]
        for nodes, neighbours, by_neighbour in ((sources, targets, by_types.T), (targets, sources, by_types)):
            typed = by_neighbour[:, :-1]
            shares = typed / np.maximum(1, typed.sum(axis=1, keepdims=True))
            is_untyped = codes[nodes] < 0
            np.add.at(votes, nodes[is_untyped], shares[codes[neighbours[is_untyped]]])
    return np.where(codes < 0, votes.argmax(axis=1), codes)


def type_counts(codes: np.ndarray, pair: tuple[np.ndarray, np.ndarray], n_types: int) -> np.ndarray:
    """Edges by the types of source and target, of shape (n_types + 1, n_types + 1). The last is unknown."""
    sources, targets = pair
    table = np.zeros((n_types + 1, n_types + 1))
    np.add.at(table, (codes[sources], codes[targets]), 1)
    return table
