"""Which columns are the ends, the weight, the relation and the id. A table's first rows are enough."""

from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from graphfill.columns.cells import NUMERIC_MARKERS, Cells, as_text, flags, is_text, matches
from graphfill.columns.numbers import parse_numbers
from graphfill.errors import InputError
from graphfill.ingest.ids import id_texts, loosely
from graphfill.ingest.names import (
    COUNTERS,
    IDS,
    TYPES,
    UNNAMED,
    WEIGHTS,
    named,
    named_ends,
    plain,
    some,
    words,
)
from graphfill.ingest.nouns import are_alike, are_counterparts, compare_ends, is_entity, is_key, is_part, noun
from graphfill.ingest.table import Table

HEAD_ROWS = 20_000
MOST_CANDIDATES = 50


class EdgeRoles(NamedTuple):
    """The columns of an edge list. `relation` names each edge's type, and `values` are its other numbers."""

    source: str
    target: str
    weight: str | None
    relation: str | None
    values: list[str]


def _head(table: Table, name: str) -> pa.Array:
    return as_text(table.cells[name][:HEAD_ROWS].combine_chunks()).cast(pa.string())


def _is_unique(values: pa.Array | pa.ChunkedArray) -> bool:
    return not pa.types.is_nested(values.type) and Cells.of(values).counts.tolist() == [1] * len(values)


def _numbers(table: Table, name: str) -> np.ndarray:
    """The distinct numbers at the head of a column, or none if over a tenth of its cells are words."""
    cells = Cells.of(_head(table, name)).without(NUMERIC_MARKERS)
    for mark in ".,":
        finite = np.isfinite(numbers := parse_numbers(cells.values, mark))
        if cells.counts[finite].sum() >= 0.9 * cells.counts.sum():
            return numbers[finite]
    return np.zeros(0)


def row_numbers(table: Table) -> list[str]:
    """The columns that only number the rows, as R and pandas write them."""
    return [
        name
        for name in (named(table.names[:2], COUNTERS) if table.has_header else [])
        if (plain(name) not in ("x", "x1", "1") or name == table.names[0])
        and len(numbers := _numbers(table, name)) == min(len(table.cells), HEAD_ROWS)
        and not (numbers % 1).any()
        and (plain(name) in UNNAMED or (np.diff(numbers) == 1).all())
    ] + [name for name in [table.last_resort_id] if name is not None]


def edge_roles(edges: Table, options: Mapping[str, Any], ends: Sequence[str] = ()) -> EdgeRoles:
    """The roles of an edge list's columns. `ends` are the columns of its ends, if keys have settled them."""
    ends = ends or end_columns(edges, options)
    spare = {*ends, *row_numbers(edges), *edges.bookkeeping, *edges.drawing}
    others = [name for name in edges.names if name not in spare and plain(name) not in IDS]
    weight = _weight_column(edges, others, options)
    relation = next((name for name in named(others, TYPES) if _is_relation(edges, name)), None)
    numbers = {x: _numbers(edges, x) for x in others[:MOST_CANDIDATES] if x not in (weight, relation)}
    values = [name for name, own in numbers.items() if len(own) and ((own % 1).any() or not is_key(name))]
    return EdgeRoles(ends[0], ends[-1], weight, relation, values)


def _weight_column(edges: Table, others: list[str], options: Mapping[str, Any]) -> str | None:
    if (given := options.get("weight")) is not None:
        return None if given == "none" and given not in edges.names else edges.column(given, "--weight")
    if certain := named(others, WEIGHTS[:2]):
        return edges.weight or certain[0]
    if edges.weight and len(_numbers(edges, edges.weight)):
        return edges.weight
    usual = [name for name in named(others, WEIGHTS) if min(_numbers(edges, name), default=-1) >= 0]
    counts = [name for name in others if {"count", "frequency", "freq"}.intersection(words(name)[-1:])]
    if not usual and len(counts) == 1 and min(_numbers(edges, counts[0]), default=0) > 0:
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
        if not counted and all(np.isfinite(column).all() for column in numbers[2:]):
            return [(names[0], names[1])]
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
    return [pair for pair in sharing if _are_named_as_ends(*pair)] or sharing


def _is_own_key(name: str, head: pa.Array) -> bool:
    return (plain(name) in (*IDS, "name") or is_key(name)) and _is_unique(head)


def _are_named_as_ends(first: str, second: str) -> bool:
    return are_counterparts(first, second) or (is_entity(first) and is_entity(second))


def lists_nodes(table: Table, options: Mapping[str, Any]) -> bool:
    """Whether a table that comes alone has a row per node, and is no edge list."""
    if table.role == "nodes" or any(map(options.get, ("no_edges", "near", "link_by"))):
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
        if not len(_numbers(table, pair[0])):
            return not keyed or (variety(pair) >= 0.3 and not gaps)
        placed = pairs == [leading] and (not gaps or len(_numbers(table, pair[0])) > 10)
        return not keyed and variety(pair) >= 0.3 and (placed or (len(head) <= 4 and not gaps))

    if pairs := _likely_ends(table):
        return len(head) > 2 and not any(map(may_be_ends, pairs))
    # Two columns of words that tell the rows apart only together may be the ends of two-mode edges.
    repeating = not any(len(_numbers(table, name)) or variety((name,)) > 0.9 for name in leading)
    return not (repeating and min(known.values()) == 1 and variety(leading) > 0.9)


def id_column(nodes: Table, ends: pa.Array, options: Mapping[str, Any], hints: Sequence[str] = ()) -> str:
    """The id column: as told, as declared, by name, or the one that best matches the distinct `ends`.

    `hints` are the names of the ends' columns and of the node type, which the id may be named after.
    """
    if options.get("id") is not None:
        return nodes.column(options["id"], "--id")
    if nodes.id_column is not None:
        return nodes.id_column
    hinted = [
        name
        for name in nodes.names[:MOST_CANDIDATES]
        if is_key(name) and not is_part(name) and any(are_alike(name, hint) for hint in hints)
        if _is_unique(nodes.cells[name])
    ]
    called_id, counters = named(nodes.names, IDS), row_numbers(nodes)
    if not len(ends):
        return [*hinted, *called_id, *(name for name in nodes.names if name not in counters), *counters][0]
    if len(named_so := {*hinted, *called_id}) == 1:
        # The usual case needs no respelling of every id.
        column = nodes.cells[name := named_so.pop()]
        if is_text(column.type) and not counts_rows(column) and flags(pc.is_in(column, ends[:1000])).any():
            return name
    keys = loosely(ends).unique()
    hits = {name: count for name in (*hinted, *called_id) if (count := _ends_named(nodes.cells[name], keys))}
    if hits and max(hits, key=hits.__getitem__) in hinted:
        hits = {name: count for name, count in hits.items() if name in hinted}
    if not hits:
        varied = [name for name in nodes.names if _distinct_share(nodes.cells[name]) > 0.5]
        needed = 0.3 * min(len(keys), len(nodes.cells))
        hits = {name: count for name in varied if (count := _ends_named(nodes.cells[name], keys)) >= needed}
    if not hits:
        name = (called_id or nodes.names)[0]
        raise InputError(
            f"No column of {nodes.name} holds the ids that the edges use. "
            f"The edges have {some(ends[:3].to_pylist())} "
            f"and column {name!r} has {some(nodes.cells[name][:3].to_pylist())}. "
            "Check the files, or name the columns with --id, --source and --target."
        )
    best = max(hits, key=hits.__getitem__)
    if best in counters or counts_rows(nodes.cells[best]):
        best, *rivals = _beside_row_numbers(nodes, best, keys, claimed=best in (*hinted, *called_id))
    else:
        rivals = [name for name in hits if hits[name] >= 0.9 * hits[best] and name not in counters]
    if rivals := [name for name in rivals if not nodes.cells[name].equals(nodes.cells[best])]:
        raise InputError(
            f"Cannot tell which column of {nodes.name} is the id: {some([best, *rivals])} all match the "
            "edges' ends. Name one with --id."
        )
    return best


def _beside_row_numbers(nodes: Table, counter: str, keys: pa.Array, claimed: bool) -> list[str]:
    """The columns that may be the id, the likeliest first, if a `counter` of the rows matches best.

    Row numbers match any small ids, so they yield to a column of distinct values that matches too. If their
    name has `claimed` to be the id, such a column only casts doubt on them.
    """
    count = _ends_named(nodes.cells[counter], keys)
    if claimed and count == len(keys):
        return [counter]
    others = [
        x for x in nodes.names[:MOST_CANDIDATES] if x != counter and _distinct_share(nodes.cells[x]) > 0.9
    ]
    hits = {name: _ends_named(nodes.cells[name], keys) for name in others}
    id_like = {x for x in others if (is_entity(x) and not is_part(x)) or plain(x) in ("name", "label")}
    if claimed:
        return [counter, *(x for x in others if hits[x] >= (0.9 if x in id_like else 1.1) * count)]
    index = counter == nodes.last_resort_id
    others = [x for x in others if hits[x] >= (0.9 if index and x not in id_like else 0.5) * count]
    beaten = index or count < len(keys)
    likely = [name for name in others if name in id_like or (beaten and hits[name] >= 0.9 * count)]
    return likely if likely and counter in row_numbers(nodes) else [counter, *others]


def own_id_column(nodes: Table, options: Mapping[str, Any]) -> str | None:
    """The id column of a table that no edges name, if it has one."""
    if options.get("id") is not None or nodes.id_column is not None:
        return id_column(nodes, pa.array([], pa.string()), options)
    first = [
        x for x in nodes.names[:1] if is_key(x) or x in row_numbers(nodes) or not len(_numbers(nodes, x))
    ]
    index = [nodes.look.index_column] if nodes.look and nodes.look.index_column else []
    return next((x for x in [*named(nodes.names, IDS), *first, *index] if _is_unique(nodes.cells[x])), None)


def _distinct_share(column: pa.ChunkedArray) -> float:
    return 0 if pa.types.is_nested(column.type) else len(Cells.of(column).values) / len(column)


def counts_rows(column: pa.ChunkedArray) -> bool:
    """Whether a column goes 0, 1, 2 or 1, 2, 3."""
    numbers = parse_numbers(as_text(column[:HEAD_ROWS].combine_chunks()))
    return bool(numbers[:1].tolist() in ([0], [1]) and (np.diff(numbers) == 1).all())


def _ends_named(column: pa.ChunkedArray, keys: pa.Array) -> int:
    if pa.types.is_nested(column.type):
        return 0
    values = Cells.of(column).values
    if pa.types.is_floating(values.type):
        numbers = np.asarray(values)
        values = pa.array(
            numbers[(np.abs(numbers) < 2.0**63) & (numbers == numbers.round())].astype(np.int64)
        )
    return int(flags(pc.is_in(keys, loosely(id_texts(values)))).sum())
