"""A graph file lists its own nodes. Name them by another column, or add node tables to them."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from graphfill.columns.cells import flags
from graphfill.errors import InputError
from graphfill.ingest.ids import id_texts, match_ids
from graphfill.ingest.names import distinct_names, named, plain, some
from graphfill.ingest.nodes import one_row_per_node
from graphfill.ingest.nouns import are_alike
from graphfill.ingest.roles import end_columns, id_column
from graphfill.ingest.spaces import type_of
from graphfill.ingest.table import Table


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


def _texts(table: Table, column: str) -> pa.Array:
    return id_texts(table.cells[column].combine_chunks())


def _shares_ids(own: Table, table: Table) -> bool:
    listed = _texts(table, (named(table.names, ["id"]) or table.names)[0])
    return bool(flags(pc.is_in(listed, _texts(own, str(own.id_column)))).any())


def _rename_ends(edges: Table, own: Table, old: pa.Array, new: pa.Array, options: Mapping[str, Any]) -> None:
    for name, group in zip(end_columns(edges, options), edges.id_groups or (None, None), strict=True):
        if group is None or own.node_type in (None, group):
            ends = _texts(edges, name)
            renamed = pc.coalesce(new.take(pc.index_in(ends, old)), ends)
            edges.cells = edges.cells.set_column(edges.names.index(name), name, renamed)


def _tells_apart(texts: pa.Array) -> bool:
    return bool(pc.count_distinct(texts).as_py() == len(texts))


def _rekeyed(edges: Table, own: Table, options: Mapping[str, Any]) -> Table:
    """The file's nodes, named by the column that --id gives, such as `label`."""
    key = own.id_column if options.get("id") is None else own.column(options["id"], "--id")
    if key is not None and own.id_column not in (None, key):
        if not _tells_apart(_texts(own, key)):
            raise InputError(
                f"Column {key!r} of {own.name} has blank or repeated values, so it cannot be the --id."
            )
        _rename_ends(edges, own, _texts(own, str(own.id_column)), _texts(own, key), options)
    own.id_column = key
    return own


def _joined(edges: Table, own: Table, table: Table, options: Mapping[str, Any]) -> Table:
    """`table`, then the file's other nodes, with the file's attributes as further columns."""
    own.id_column = own_key = own.id_column or (named(own.names, ["id"]) or own.names)[0]
    ids = id_texts(one_row_per_node(own, options))
    # A table may know the nodes by their names or, beside a matrix, count them from 1 instead of 0, or back.
    usual = ["label", "name", plain(str(options.get("id") or table.names[0]))]
    namings = {
        name: texts
        for name in [own_key, *named(own.names, usual)]
        if _tells_apart(texts := _texts(own, name))
    }
    numbers = own.cells[own_key].combine_chunks()
    if own.names == [own_key] and pa.types.is_integer(numbers.type) and numbers[:1].to_pylist() in ([0], [1]):
        namings[""] = id_texts(pc.add(numbers, 1 - 2 * numbers[0].as_py()))
    table.id_column = key = id_column(table, pa.concat_arrays(list(namings.values())).unique(), options)
    listed = id_texts(one_row_per_node(table, options))
    places = f"{own.name} and {table.name}"
    chosen = max(namings, key=lambda x: (flags(pc.is_in(namings[x], listed)).sum(), plain(x) == plain(key)))
    rows, respelt = match_ids(namings[chosen], listed, places)
    if (rows < 0).all():
        raise InputError(f"The ids in {places} do not match. Name the table's id column with --id.")
    table.notes += own.notes + [f"{count:,} ids matched despite {cause}." for cause, count in respelt.items()]
    if not chosen:
        table.notes.append(f"{table.name} counts the nodes of {own.name} from {namings[chosen][0]}.")
    table.notes.append(f"{(rows >= 0).sum():,} of the {len(rows):,} nodes in {own.name} are in {table.name}.")
    others = np.flatnonzero(rows < 0)
    rows[others] = len(listed) + np.arange(len(others))
    everyone = pa.concat_arrays([listed, namings[chosen].take(others)])
    _rename_ends(edges, own, ids, everyone.take(rows), options)

    order = np.arange(len(everyone))
    own_rows = np.full(len(everyone), -1)
    own_rows[rows] = np.arange(len(rows))
    left = table.cells.take(pa.array(order, mask=order >= len(listed)))
    left = left.set_column(table.names.index(key), key, everyone)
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
