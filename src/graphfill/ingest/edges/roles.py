"""Whether a table lists edges, and which columns are the ends, weight and relation. Its head is enough."""

from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from graphfill.columns.cells import NUMERIC_MARKERS, Cells, as_text, flags, matches
from graphfill.columns.numbers import parse_numbers
from graphfill.errors import InputError
from graphfill.ingest.names import COUNTERS, IDS, TYPES, UNNAMED, WEIGHTS, named, named_ends, plain, words
from graphfill.ingest.nouns import are_counterparts, compare_ends, is_entity, is_key, noun
from graphfill.ingest.options import asks_for_nodes
from graphfill.ingest.table import Table
from graphfill.utils.wording import some

HEAD_ROWS = 20_000
MOST_CANDIDATES = 50
# The last word of a weight's longer name, before any unit in brackets.
_AMOUNTS = {"count", "frequency", "freq", "weight", "strength"}


class EdgeRoles(NamedTuple):
    """The columns of an edge list. `relation` names each edge's type, and `values` are its other numbers."""

    source: str
    target: str
    weight: str | None
    relation: str | None
    values: list[str]


def _head(table: Table, name: str) -> pa.Array:
    return as_text(table.cells[name][:HEAD_ROWS].combine_chunks()).cast(pa.string())


def is_unique(values: pa.Array | pa.ChunkedArray) -> bool:
    """Whether no value is blank or repeated."""
    return not pa.types.is_nested(values.type) and Cells.of(values).counts.tolist() == [1] * len(values)


def head_numbers(table: Table, name: str) -> np.ndarray:
    """The distinct numbers at the head of a column, or none if over a tenth of its cells are words."""
    cells = Cells.of(_head(table, name)).without(NUMERIC_MARKERS)
    for mark in ".,":
        finite = np.isfinite(numbers := parse_numbers(cells.values, mark))
        if cells.counts[finite].sum() >= 0.9 * cells.counts.sum():
            return numbers[finite]
    return np.zeros(0)


def row_numbers(table: Table) -> list[str]:
    """The columns that only number the rows, as R and pandas write them."""
    found = []
    for name in named(table.names[:2], COUNTERS) if table.has_header else []:
        if plain(name) in ("x", "x1", "1") and name != table.names[0]:
            continue
        numbers = head_numbers(table, name)
        distinct = len(numbers) == min(len(table.cells), HEAD_ROWS) and not (numbers % 1).any()
        if distinct and (plain(name) in UNNAMED or (np.diff(numbers) == 1).all()):
            found.append(name)
    return found if table.last_resort_id is None else [*found, table.last_resort_id]


def edge_roles(edges: Table, options: Mapping[str, Any], ends: Sequence[str] = ()) -> EdgeRoles:
    """The roles of an edge list's columns. `ends` are the columns of its ends, if keys have settled them."""
    ends = ends or end_columns(edges, options)
    spare = {*ends, *row_numbers(edges), *edges.bookkeeping, *edges.drawing}
    others = [name for name in edges.names if name not in spare and plain(name) not in IDS]
    weight = _weight_column(edges, others, options)
    relation = next((name for name in named(others, TYPES) if _is_relation(edges, name)), None)
    numbers = {x: head_numbers(edges, x) for x in others[:MOST_CANDIDATES] if x not in (weight, relation)}
    values = [name for name, own in numbers.items() if len(own) and ((own % 1).any() or not is_key(name))]
    return EdgeRoles(ends[0], ends[-1], weight, relation, values)


def _weight_column(edges: Table, others: list[str], options: Mapping[str, Any]) -> str | None:
    if (given := options.get("weight")) is not None:
        return None if given == "none" and given not in edges.names else edges.column(given, "--weight")
    if certain := named(others, WEIGHTS[:2]):
        return edges.weight or certain[0]
    if edges.weight and len(head_numbers(edges, edges.weight)):
        return edges.weight
    usual = [name for name in named(others, WEIGHTS) if min(head_numbers(edges, name), default=-1) >= 0]
    counts = [name for name in others if _AMOUNTS.intersection(words(name.partition("(")[0])[-1:])]
    if not usual and len(counts) == 1 and min(head_numbers(edges, counts[0]), default=0) > 0:
        return counts[0]
    return usual[0] if usual else None


def _is_relation(edges: Table, name: str) -> bool:
    """A label may be a caption, and Gephi's Type is a direction."""
    texts = Cells.of(_head(edges, name)).texts.to_pylist()
    repeats = 1 if name.startswith("~") or plain(name) not in ("label", "labels") else 3
    directions = {text.lower() for text in texts} <= {"directed", "undirected", "mixed", "mutual", ""}
    return not directions and repeats * len(texts) <= min(len(edges.cells), HEAD_ROWS)


def end_columns(edges: Table, options: Mapping[str, Any]) -> tuple[str, str]:
    """The columns of the ends: as told, as declared, by name, or as the only pair that can be."""
    if len(edges.names) < 2:
        raise InputError(
            f"{edges.name} has one column, but an edge list needs two. "
            "If its cells are separated by something unusual, pass --delimiter."
        )
    source, target = (
        None if options.get(end) is None else edges.column(options[end], f"--{end}")
        for end in ("source", "target")
    )
    if source is not None and target is not None:
        if source == target:
            raise InputError(f"--source and --target both name column {source!r} of {edges.name}.")
        return source, target
    pairs = [edges.ends] if edges.ends else named_ends(edges.names) or _likely_ends(edges)
    pairs = [pair for pair in pairs if source in (None, pair[0]) and target in (None, pair[1])]
    if len(pairs) != 1:
        first_row = [column[0].as_py() for column in edges.cells.columns[:12]] if len(edges.cells) else []
        shown = (
            some(edges.names, 12)
            if edges.has_header
            else f"unnamed, and its first row is {some(first_row, 12)}"
        )
        raise InputError(
            f"Cannot tell which columns of {edges.name} are the edges' ends. Its columns are {shown}. "
            "Pass --source and --target, each with a name or a number counted from 1. "
            "If it is the node table, pass it as --nodes, or alone with --no-edges."
        )
    return pairs[0]


def _likely_ends(edges: Table) -> list[tuple[str, str]]:
    spare = {*named(edges.names, WEIGHTS), *row_numbers(edges)} if len(edges.names) > 2 else set()
    names = [name for name in edges.names if name not in spare][:MOST_CANDIDATES]
    head = {
        name: _head(edges, name) for name in names if edges.cells[name].null_count < max(1, len(edges.cells))
    }
    names = list(head)
    if len(names) <= 2:
        # A column called id, beside one that shares no value with it, is a node table.
        apart = len(names) == 2 and not flags(pc.is_in(*head.values(), skip_nulls=True)).any()
        return [] if apart and named(names, IDS[:2]) else list(combinations(names, 2))
    if len(names) <= 4 and not (edges.has_header and any(map(noun, names))):
        numbers = [parse_numbers(texts) for texts in head.values()]
        counted = len(numbers[0]) > 5 and (np.diff(numbers[0]) == 1).all() and not (numbers[2] % 1).any()
        if not (counted or edges.has_header) and (pairs := _beside_first_two(head)):
            return pairs
        if not counted and all(np.isfinite(column).all() for column in numbers[2:]):
            return [(names[0], names[1])]
        # As from pandas without a header: row numbers, then two ends that mostly share their values.
        shared, distinct = np.intersect1d(numbers[1], numbers[2]), np.union1d(numbers[1], numbers[2])
        if counted and numbers[0][0] in (0, 1) and len(distinct) < min(2 * len(shared), len(numbers[0])):
            return [(names[1], names[2])]
    values = {
        name: texts.unique().drop_null()
        for name, texts in head.items()
        if not matches(texts, r"^-?\d*[.,]\d*[1-9]").any()
    }
    sharing = [
        (first, second)
        for first, second in combinations(values, 2)
        if flags(pc.is_in(values[first], values[second])).sum()
        > 0.1 * max(len(values[first]), len(values[second]))
    ]
    own_keys = {name for name in values if _is_own_key(name, head[name])}
    entities = [name for name in values if is_entity(name)]
    if len(entities) > 2:
        entities = [name for name in entities if name not in own_keys]
    if len(entities) == 2:
        # Two keys that share no values yield to a pair that does, and that has more of them.
        keys, fewest = (entities[0], entities[1]), min(len(values[name]) for name in entities)
        rivals = [x for x in sharing if all(y not in keys and len(values[y]) > fewest for y in x)]
        if keys in sharing or not rivals:
            return [keys]
        twins = any(noun(x) == noun(y) and not are_counterparts(x, y) for x, y in rivals)
        return [keys, *rivals] if twins else rivals
    sharing = [pair for pair in sharing if own_keys.isdisjoint(pair)] or sharing
    return [pair for pair in sharing if edges.has_header and _are_named_as_ends(*pair)] or sharing


def _beside_first_two(head: dict[str, pa.Array]) -> list[tuple[str, str]]:
    """The pairs that may be the ends if the first two columns share nothing, and one is much like the third.

    The other is then a mark such as `->` or a relation, or perhaps a time.
    """
    (first, second, third), values = list(head)[:3], {x: set(y.unique().to_pylist()) for x, y in head.items()}
    for end, other in ((first, second), (second, first)):
        n_shared = len(values[end] & values[third])
        if 2 * n_shared >= len(values[end] | values[third]) and values[first].isdisjoint(values[second]):
            if len(values[other]) < min(5, n_shared) and np.isnan(parse_numbers(head[other])).all():
                return [(end, third)] if len(values[other]) == 1 or n_shared > 5 else []
            return [(first, second), (end, third)] if n_shared >= 10 else []
    return []


def _is_own_key(name: str, head: pa.Array) -> bool:
    return (plain(name) in (*IDS, "name") or is_key(name)) and is_unique(head)


def _are_named_as_ends(first: str, second: str) -> bool:
    return are_counterparts(first, second) or (is_entity(first) and is_entity(second))


def lists_nodes(table: Table, options: Mapping[str, Any]) -> bool:
    """Whether a table that comes alone has a row per node, and is no edge list."""
    if table.role == "nodes" or asks_for_nodes(options):
        return True
    if table.ends or named_ends(table.names) or {options.get("source"), options.get("target")} != {None}:
        return False
    if any(map(options.get, ("id", "kinds", "ignore", "type_column"))):
        return True
    if not table.has_header or len(table.names) < 2 or not len(table.cells):
        return False
    spare = row_numbers(table)
    head = {name: _head(table, name) for name in table.names[:MOST_CANDIDATES] if name not in spare}
    known = {name: Cells.of(texts).without(NUMERIC_MARKERS).present.mean() for name, texts in head.items()}
    leading = tuple(head)[:2]
    keyed = plain(leading[0]) in IDS or _is_own_key(leading[0], head[leading[0]])

    def variety(pair: tuple[str, ...]) -> float:
        return len(pc.binary_join_element_wise(*map(head.get, pair), " ").unique()) / len(head[pair[0]])

    def may_be_ends(pair: tuple[str, str]) -> bool:
        """A table of nodes tends to have a key and gaps, and its measurements share values by chance."""
        gaps = any(share < 1 for name, share in known.items() if name not in pair)
        if min(map(known.__getitem__, pair)) < 0.9 or (keyed and leading[0] in pair and gaps):
            return False
        if _are_named_as_ends(*pair):
            return not keyed or len(head) <= 6 or compare_ends(*pair) == "same"
        if not len(head_numbers(table, pair[0])):
            return not keyed or (variety(pair) >= 0.3 and not gaps)
        placed = pairs == [leading] and (not gaps or len(head_numbers(table, pair[0])) > 10)
        return not keyed and variety(pair) >= 0.3 and (placed or (len(head) <= 4 and not gaps))

    if pairs := _likely_ends(table):
        return len(head) > 2 and not any(map(may_be_ends, pairs))
    # Two columns of words that tell the rows apart only together may be the ends of two-mode edges.
    repeating = not any(len(head_numbers(table, name)) or variety((name,)) > 0.9 for name in leading)
    return not (repeating and min(known.values()) == 1 and variety(leading) > 0.9)
