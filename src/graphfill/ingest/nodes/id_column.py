"""Which column of a node table is the id."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from graphfill.columns.cells import Cells, flags, is_text
from graphfill.errors import InputError
from graphfill.ingest.heads import MOST_CANDIDATES, counts_rows, head_numbers, is_unique, row_numbers
from graphfill.ingest.ids import id_texts, loosely
from graphfill.ingest.names import IDS, named, plain
from graphfill.ingest.nodes.row_ids import first_id, row_ids
from graphfill.ingest.nouns import are_alike, is_entity, is_key, is_part
from graphfill.ingest.table import Table
from graphfill.utils.wording import some


class NoMatchError(InputError):
    """No column of a table holds the ids that were looked for."""


def with_id_column(nodes: Table, ends: pa.Array, options: Mapping[str, Any], hints: Sequence[str]) -> Table:
    """`nodes` with its id column set, or added if its rows are numbered nodes. See `id_column`."""
    if not len(nodes.cells) and nodes.id_column is None:
        raise InputError(f"{nodes.name} has no rows.")
    try:
        nodes = replace(nodes, id_column=id_column(nodes, ends, options, hints))
    except InputError:
        # A bare matrix of features, as OGB's, has a row per numbered node.
        numbers = row_ids(ends, len(nodes.cells))
        if nodes.has_header or options.get("id") is not None or numbers is None:
            raise
        first = first_id(numbers, len(nodes.cells), nodes.name, options)
        nodes = nodes.with_first_column("id", id_texts(pa.array(first + np.arange(len(nodes.cells)))))
        nodes = replace(nodes, id_column=nodes.names[0])
        nodes = nodes.with_notes(f"{nodes.name} has no ids, so its first row is taken as node {first}.")
    return replace(nodes, bookkeeping=dict.fromkeys(row_numbers(nodes), "row numbers") | nodes.bookkeeping)


def id_column(nodes: Table, ends: pa.Array, options: Mapping[str, Any], hints: Sequence[str] = ()) -> str:
    """The id column: as told, as declared, by name, or the one that best matches the distinct `ends`.

    `hints` are the names of the ends' columns and of the node type, which the id may be named after.
    """
    stated = _stated_id(nodes, options)
    if stated is not None:
        return stated
    hinted = [name for name in nodes.names[:MOST_CANDIDATES] if _is_named_after(nodes, name, hints)]
    claimants = list(dict.fromkeys([*hinted, *named(nodes.names, IDS)]))
    counters = row_numbers(nodes)
    if not len(ends):
        return [*claimants, *(name for name in nodes.names if name not in counters), *counters][0]
    if len(claimants) == 1 and _plainly_holds(nodes.cells[claimants[0]], ends):
        return claimants[0]

    keys = loosely(ends).unique()
    hits = _hits_of_claimants(nodes, claimants, hinted, keys) or _hits_of_any_column(nodes, keys)
    if not hits:
        name = (named(nodes.names, IDS) or nodes.names)[0]
        raise NoMatchError(
            f"No column of {nodes.name} holds the ids that the edges use. "
            f"The edges have {some(ends[:3].to_pylist())} "
            f"and column {name!r} has {some(nodes.cells[name][:3].to_pylist())}. "
            "Check the files, or name the columns with --id, --source and --target."
        )
    best = max(hits, key=hits.__getitem__)
    if best in counters or counts_rows(nodes.cells[best]):
        best, *rivals = _beside_row_numbers(nodes, best, keys, claimed=best in claimants)
    else:
        rivals = [name for name in hits if hits[name] >= 0.9 * hits[best] and name not in counters]
    rivals = [name for name in rivals if not nodes.cells[name].equals(nodes.cells[best])]
    if rivals:
        raise InputError(
            f"Cannot tell which column of {nodes.name} is the id: {some([best, *rivals])} all match the "
            "edges' ends. Name one with --id."
        )
    return best


def own_id_column(nodes: Table, options: Mapping[str, Any]) -> str | None:
    """The id column of a table that no edges name, if it has one."""
    stated = _stated_id(nodes, options)
    if stated is not None:
        return stated
    candidates = named(nodes.names, IDS)
    for first in nodes.names[:1]:
        if is_key(first) or first in row_numbers(nodes) or not len(head_numbers(nodes, first)):
            candidates.append(first)
    if nodes.metadata and nodes.metadata.index_column:
        candidates.append(nodes.metadata.index_column)
    return next((name for name in candidates if is_unique(nodes.cells[name])), None)


def _stated_id(nodes: Table, options: Mapping[str, Any]) -> str | None:
    return nodes.id_column if options.get("id") is None else nodes.column(options["id"], "--id")


def _is_named_after(nodes: Table, name: str, hints: Sequence[str]) -> bool:
    is_named = is_key(name) and not is_part(name) and any(are_alike(name, hint) for hint in hints)
    return is_named and is_unique(nodes.cells[name])


def _plainly_holds(column: pa.ChunkedArray, ends: pa.Array) -> bool:
    """The usual case, which needs no respelling of every id."""
    return (
        is_text(column.type) and not counts_rows(column) and bool(flags(pc.is_in(column, ends[:1000])).any())
    )


def _hits_of_claimants(
    nodes: Table, claimants: list[str], hinted: list[str], keys: pa.Array
) -> dict[str, int]:
    """How many `keys` each column that is named as the id holds. If a `hinted` one leads, only those."""
    hits = {name: _n_held(nodes.cells[name], keys) for name in claimants}
    if hits and max(hits, key=hits.__getitem__) in hinted:
        hits = {name: hits[name] for name in hinted}
    return {name: count for name, count in hits.items() if count}


def _hits_of_any_column(nodes: Table, keys: pa.Array) -> dict[str, int]:
    """The same for each column of mostly distinct values that holds a good part of the `keys`."""
    varied = [name for name in nodes.names if _distinct_share(nodes.cells[name]) > 0.5]
    hits = {name: _n_held(nodes.cells[name], keys) for name in varied}
    return {name: count for name, count in hits.items() if count >= 0.3 * min(len(keys), len(nodes.cells))}


def _beside_row_numbers(nodes: Table, counter: str, keys: pa.Array, claimed: bool) -> list[str]:
    """The columns that may be the id, the likeliest first, if a `counter` of the rows matches best.

    Row numbers match any small ids, so they yield to a column of distinct values that matches too. If their
    name has `claimed` to be the id, such a column only casts doubt on them.
    """
    count = _n_held(nodes.cells[counter], keys)
    if claimed and count == len(keys):
        return [counter]
    counters = row_numbers(nodes)
    names = [name for name in nodes.names[:MOST_CANDIDATES] if name != counter]
    hits = {
        name: _n_held(nodes.cells[name], keys) for name in names if _distinct_share(nodes.cells[name]) > 0.9
    }
    # Each other column's hits, as a multiple of the counter's.
    ratios = {name: n / count for name, n in hits.items() if n >= count or name not in counters}
    id_like = {name for name in ratios if _is_named_like_an_id(name)}
    if claimed:
        return [counter, *(name for name in ratios if ratios[name] >= (0.9 if name in id_like else 1.1))]
    is_index = counter == nodes.last_resort_id
    rivals = [name for name in ratios if ratios[name] >= (0.9 if is_index and name not in id_like else 0.5)]
    is_weak = is_index or count < len(keys)
    better = [name for name in rivals if name in id_like or (is_weak and ratios[name] >= 0.9)]
    return better if better and counter in counters else [counter, *rivals]


def _is_named_like_an_id(name: str) -> bool:
    return (is_entity(name) and not is_part(name)) or plain(name) in ("name", "label")


def _distinct_share(column: pa.ChunkedArray) -> float:
    return 0 if pa.types.is_nested(column.type) else len(Cells.of(column).values) / len(column)


def _n_held(column: pa.ChunkedArray, keys: pa.Array) -> int:
    """How many of the `keys`, which `loosely` has spelt, are in a column."""
    if pa.types.is_nested(column.type):
        return 0
    values = Cells.of(column).values
    if pa.types.is_floating(values.type):
        numbers = np.asarray(values)
        is_whole = (np.abs(numbers) < 2.0**63) & (numbers == numbers.round())
        values = pa.array(numbers[is_whole].astype(np.int64))
    return int(flags(pc.is_in(keys, loosely(id_texts(values)))).sum())
