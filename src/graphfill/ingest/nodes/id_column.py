"""Which column of a node table is the id."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from graphfill.columns.cells import Cells, as_text, flags, is_text
from graphfill.columns.numbers import parse_numbers
from graphfill.errors import InputError
from graphfill.ingest.edges.roles import HEAD_ROWS, MOST_CANDIDATES, head_numbers, is_unique, row_numbers
from graphfill.ingest.ids import id_texts, loosely
from graphfill.ingest.names import IDS, named, plain
from graphfill.ingest.nouns import are_alike, is_entity, is_key, is_part
from graphfill.ingest.table import Table
from graphfill.utils.wording import some


class NoMatchError(InputError):
    """No column of a table holds the ids that were looked for."""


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
        if is_unique(nodes.cells[name])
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
        raise NoMatchError(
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
    others = [x for x in others if hits[x] >= count or x not in row_numbers(nodes)]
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
        x for x in nodes.names[:1] if is_key(x) or x in row_numbers(nodes) or not len(head_numbers(nodes, x))
    ]
    index = [nodes.metadata.index_column] if nodes.metadata and nodes.metadata.index_column else []
    return next((x for x in [*named(nodes.names, IDS), *first, *index] if is_unique(nodes.cells[x])), None)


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
