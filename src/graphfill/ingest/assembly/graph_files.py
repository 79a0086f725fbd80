"""A graph file lists its own nodes. Name them by another column, or add node tables to them."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from graphfill.columns.cells import flags, matches, positions_in, with_column
from graphfill.errors import InputError
from graphfill.ingest.edges.end_types import type_of
from graphfill.ingest.edges.roles import MOST_CANDIDATES, end_columns, is_unique, row_numbers
from graphfill.ingest.ids import id_texts, loosely, match_ids
from graphfill.ingest.names import distinct_names, named, plain
from graphfill.ingest.nodes.id_column import NoMatchError, counts_rows, id_column, own_id_column
from graphfill.ingest.nodes.numbering import one_row_per_node
from graphfill.ingest.nouns import are_alike, is_key
from graphfill.ingest.table import Table
from graphfill.utils.wording import some


def node_tables(
    edges: Table, own: list[Table], given: list[Table], options: Mapping[str, Any]
) -> list[Table]:
    """A table per type: the file's `own` nodes, joined with the tables that the user has `given`."""
    if len(given) > len(own):
        raise InputError(
            f"{edges.name} lists its own nodes, so it takes one --nodes table for each type of them."
        )
    if not given:
        return [_rekeyed(edges, table, options) for table in own]
    tables = list(own)
    for table in given:
        places = [
            place for place, x in enumerate(own) if len(own) == 1 or are_alike(type_of(x), type_of(table))
        ]
        places = places or [place for place, x in enumerate(own) if _shares_ids(x, table)]
        if len(places) != 1 or tables[places[0]] is not own[places[0]]:
            types = [type_of(x) for x in own]
            raise InputError(
                f"{edges.name} has the node types {some(types)}. Say which one {table.name} describes, "
                f"as in --nodes {types[0]}=FILE."
            )
        tables[places[0]] = _joined(edges, own[places[0]], table, options)
    return tables


def _shares_ids(own: Table, table: Table) -> bool:
    listed = id_texts(table.cells[(named(table.names, ["id"]) or table.names)[0]])
    return bool(flags(pc.is_in(listed, id_texts(own.cells[str(own.id_column)]))).any())


def _rename_ends(edges: Table, own: Table, old: pa.Array, new: pa.Array, options: Mapping[str, Any]) -> None:
    for name, group in zip(end_columns(edges, options), edges.id_groups or (None, None), strict=True):
        if group is None or own.node_type in (None, group):
            ends = id_texts(edges.cells[name])
            renamed = pc.coalesce(new.take(pc.index_in(ends, old)), ends)
            edges.cells = with_column(edges.cells, name, renamed)


def _rekeyed(edges: Table, own: Table, options: Mapping[str, Any]) -> Table:
    """The file's nodes, named by the column that --id gives, such as `label`."""
    key = own.id_column if options.get("id") is None else own.column(options["id"], "--id")
    if key is not None and own.id_column not in (None, key):
        if not is_unique(id_texts(own.cells[key])):
            raise InputError(
                f"Column {key!r} of {own.name} has blank or repeated values, so it cannot be the --id."
            )
        _rename_ends(edges, own, id_texts(own.cells[str(own.id_column)]), id_texts(own.cells[key]), options)
    own.id_column = key
    return own


def _namings(own: Table, ids: pa.Array) -> dict[str, pa.Array]:
    """How a table may know a file's nodes: by id, by a name, or ("") counted from the other base."""
    namings, numbers = {str(own.id_column): ids}, own.cells[str(own.id_column)].combine_chunks()
    if len(own.names) == 1 and pa.types.is_integer(numbers.type) and numbers[:1].to_pylist() in ([0], [1]):
        namings[""] = id_texts(pc.add(numbers, 1 - 2 * numbers[0].as_py()))
    for name in own.names[:MOST_CANDIDATES]:
        texts, called_so = id_texts(own.cells[name]), plain(name) in ("label", "name") or is_key(name)
        if name not in namings and (called_so or matches(texts, r"\pL{2}").all()) and is_unique(texts):
            namings[name] = texts
    return namings


def _no_match(own: Table, table: Table) -> NoMatchError:
    ids = some(own.cells[str(own.id_column)][:3].to_pylist())
    return NoMatchError(f"{table.name} does not match {own.name}, which has the ids {ids}. Check the files.")


def _best_naming(
    own: Table, namings: dict[str, pa.Array], table: Table, options: Mapping[str, Any]
) -> tuple[str, str]:
    """A naming and the table's column that has it: the file's ids, unless names pair the rows otherwise."""
    found, errors = {}, []
    for naming, texts in namings.items():
        try:
            key = id_column(table, texts, options)
        except NoMatchError:
            continue
        except InputError as error:
            errors.append(error)
        else:
            found[naming] = key, positions_in(loosely(texts), loosely(id_texts(table.cells[key])))
    if not found:
        raise errors[0] if errors else _no_match(own, table)
    hits = {naming: (rows >= 0).sum() for naming, (_, rows) in found.items()}
    # NetworkX numbers a file's nodes as they come, and keeps their true ids as labels.
    counted = counts_rows(own.cells[str(own.id_column)])
    # A count that is off by one matches nearly all rows, so only a whole match settles a doubt.
    if errors and counted and max(hits.values()) < min(len(own.cells), len(table.cells)):
        raise errors[0]
    first = max(hits, key=lambda naming: (naming == own.id_column, hits[naming]))
    for naming in sorted(hits, key=hits.__getitem__, reverse=True):
        (key, rows), (first_key, first_rows) = found[naming], found[first]
        needed = hits[first] + (not (counted and naming)) if key == first_key else hits[first] / 2
        needed = needed if naming else max(needed, hits[first])
        contradicts = ((rows >= 0) & (rows != first_rows)).sum() > hits[naming] / 2
        if hits[naming] >= needed and (contradicts or first_key in {*row_numbers(table)} - {key}):
            return naming, key
    return first, found[first][0]


def _counting(
    own: Table, namings: dict[str, pa.Array], best: str, table: Table, key: str, options: Mapping[str, Any]
) -> str:
    """The naming of a matrix's nodes, from 0 or 1: as told, or else the `best`, with a note if in doubt."""
    firsts = {texts[0].as_py(): naming for naming, texts in namings.items()}
    if (told := str(options.get("first_id"))) in firsts:
        return firsts[told]
    ids = loosely(id_texts(table.cells[key]))
    if len({flags(pc.is_in(texts, ids)).sum() for texts in namings.values()}) == 1:
        first = int(namings[best][0].as_py())
        table.notes.append(
            f"The ids in {table.name} may count from 0 or from 1. The first row of {own.name} is taken as "
            f"node {first}. If it is node {1 - first}, pass --first-id {1 - first}."
        )
    return best


def _joined(edges: Table, own: Table, table: Table, options: Mapping[str, Any]) -> Table:
    """`table`, then the file's other nodes, with the file's attributes as further columns."""
    own.id_column = own_key = own.id_column or (named(own.names, ["id"]) or own.names)[0]
    ids = id_texts(one_row_per_node(own, options))
    namings = _namings(own, ids)
    try:
        chosen, key = _best_naming(own, namings, table, options)
        chosen = _counting(own, namings, chosen, table, key, options) if "" in namings else chosen
        how = f"by {chosen!r}" if chosen else f"counted from {namings[chosen][0]}"
    except NoMatchError:
        # Only bare numbers have two namings, and a table with a row for each may go by its order.
        if "" not in namings or len(table.cells) != len(ids):
            raise
        chosen, key, how = "", own_id_column(table, options) or table.prepend("id", ids), "in their order"
        namings[chosen] = id_texts(table.cells[key])
    table.id_column, places = key, f"{own.name} and {table.name}"
    listed = id_texts(one_row_per_node(table, options))
    rows, respelt = match_ids(namings[chosen], listed, places)
    if (rows < 0).all():
        raise _no_match(own, table)
    table.notes += own.notes + [f"{count:,} ids matched despite {cause}." for cause, count in respelt.items()]
    if chosen != own_key:
        table.notes.append(f"Column {key!r} of {table.name} has the nodes of {own.name} {how}.")
    table.notes.append(f"{(rows >= 0).sum():,} of the {len(rows):,} nodes in {own.name} are in {table.name}.")
    others = np.flatnonzero(rows < 0)
    rows[others] = len(listed) + np.arange(len(others))
    everyone = pa.concat_arrays([listed, namings[chosen].take(others)])
    _rename_ends(edges, own, ids, everyone.take(rows), options)

    order = np.arange(len(everyone))
    own_rows = np.full(len(everyone), -1)
    own_rows[rows] = np.arange(len(rows))
    left = table.cells.take(pa.array(order, mask=order >= len(listed)))
    whole = pa.types.is_signed_integer(left[key].type) and matches(everyone, r"^(0|-?[1-9]\d{0,17})$").all()
    left = with_column(left, key, everyone.cast(pa.int64()) if whole else everyone)
    right = own.cells.drop_columns(list({own_key, chosen} if chosen == key else {own_key}))
    right = right.take(pa.array(own_rows, mask=own_rows < 0))
    names = distinct_names(left.column_names + right.column_names)
    renamed = dict(zip(right.column_names, names[left.num_columns :], strict=True))
    table.drawing = [*table.drawing, *(renamed[name] for name in own.drawing if name in renamed)]
    for declared in ("bookkeeping", "kinds", "stored_types"):
        getattr(table, declared).update(
            {renamed[x]: y for x, y in getattr(own, declared).items() if x in renamed}
        )
    if chosen in renamed:
        table.bookkeeping[renamed[chosen]] = "the id"
    if edges.id_groups and table.node_type:
        source, target = (table.node_type if x == own.node_type else x for x in edges.id_groups)
        edges.id_groups = source, target
    table.cells = pa.table(left.columns + right.columns, names=names)
    table.node_type = table.node_type or own.node_type
    return table
