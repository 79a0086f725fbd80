"""A graph file lists its own nodes. Name them by another column, or add node tables to them."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from graphfill.columns.cells import flags, matches, with_column
from graphfill.errors import InputError
from graphfill.ingest.edges.end_columns import end_columns
from graphfill.ingest.heads import is_unique
from graphfill.ingest.ids import id_texts, match_ids
from graphfill.ingest.names import distinct_names, named
from graphfill.ingest.nodes.numbering import node_ids, one_row_per_node, with_blank_rows
from graphfill.ingest.nodes.pairing import no_match_error, pair_nodes
from graphfill.ingest.nodes.typed_tables import type_of
from graphfill.ingest.nouns import are_alike
from graphfill.ingest.table import Table
from graphfill.utils.wording import some


class _Renamed(NamedTuple):
    """A type's final `table`, in which the node that the file calls `old_ids[i]` is called `new_ids[i]`."""

    table: Table
    old_ids: pa.Array | None = None
    new_ids: pa.Array | None = None


def with_node_tables(
    edges: Table, own: Sequence[Table], given: Sequence[Table], options: Mapping[str, Any]
) -> tuple[Table, list[Table]]:
    """The edges, and a table per type: the file's `own` nodes, joined with those that are `given`."""
    if len(given) > len(own):
        raise InputError(
            f"{edges.name} lists its own nodes, so it takes one --nodes table for each type of them."
        )
    partners = _partners(edges, own, given)
    tables = []
    for place, listed in enumerate(own):
        if place in partners:
            renamed = _joined(listed, partners[place], options)
        else:
            renamed = _Renamed(listed) if given else _rekeyed(listed, options)
        edges = _with_renamed_ends(edges, listed.node_type, renamed, options)
        tables.append(renamed.table)
    return edges, tables


def _partners(edges: Table, own: Sequence[Table], given: Sequence[Table]) -> dict[int, Table]:
    """Each given table, by the place of the type that it describes."""
    partners = {}
    types = [type_of(listed) for listed in own]
    for table in given:
        places = [
            place for place, name in enumerate(types) if len(own) == 1 or are_alike(name, type_of(table))
        ]
        places = places or [place for place, listed in enumerate(own) if _shares_ids(listed, table)]
        if len(places) != 1 or places[0] in partners:
            raise InputError(
                f"{edges.name} has the node types {some(types)}. Say which one {table.name} describes, "
                f"as in --nodes {types[0]}=FILE."
            )
        partners[places[0]] = table
    return partners


def _likely_id(table: Table) -> str:
    return table.id_column or (named(table.names, ["id"]) or table.names)[0]


def _shares_ids(own: Table, table: Table) -> bool:
    ids = id_texts(table.cells[_likely_id(table)])
    return bool(flags(pc.is_in(ids, id_texts(own.cells[_likely_id(own)]))).any())


def _with_renamed_ends(
    edges: Table, old_type: str | None, renamed: _Renamed, options: Mapping[str, Any]
) -> Table:
    if renamed.new_ids is None:
        return edges
    cells = edges.cells
    for name, group in zip(end_columns(edges, options), edges.id_groups or (None, None), strict=True):
        if group is None or old_type in (None, group):
            ends = id_texts(cells[name])
            new_ends = renamed.new_ids.take(pc.index_in(ends, renamed.old_ids))
            cells = with_column(cells, name, pc.coalesce(new_ends, ends))
    groups = edges.id_groups
    if groups and renamed.table.node_type:
        source, target = (renamed.table.node_type if group == old_type else group for group in groups)
        groups = (source, target)
    return replace(edges, cells=cells, id_groups=groups)


def _rekeyed(own: Table, options: Mapping[str, Any]) -> _Renamed:
    """The file's nodes, named by the column that --id gives, such as `label`."""
    if options.get("id") is None:
        return _Renamed(own)
    column = own.column(options["id"], "--id")
    table = replace(own, id_column=column)
    if own.id_column in (None, column):
        return _Renamed(table)
    new_ids = id_texts(own.cells[column])
    if not is_unique(new_ids):
        raise InputError(
            f"Column {column!r} of {own.name} has blank or repeated values, so it cannot be the --id."
        )
    return _Renamed(table, old_ids=id_texts(own.cells[str(own.id_column)]), new_ids=new_ids)


def _joined(own: Table, table: Table, options: Mapping[str, Any]) -> _Renamed:
    """`table`, then the file's other nodes, with the file's attributes as further columns."""
    own = one_row_per_node(replace(own, id_column=_likely_id(own)), options)
    old_ids = id_texts(node_ids(own))
    pairing = pair_nodes(own, table, options)
    table = one_row_per_node(pairing.table, options)
    listed = id_texts(node_ids(table))
    match = match_ids(pairing.naming.ids, listed, f"{own.name} and {table.name}")
    is_absent = match.rows < 0
    if is_absent.all():
        raise no_match_error(own, table)
    table = table.with_notes(
        *own.notes,
        *(f"{count:,} ids matched despite {cause}." for cause, count in match.respelt.items()),
        f"{(~is_absent).sum():,} of the {len(own.cells):,} nodes in {own.name} are in {table.name}.",
    )

    rows = match.rows.copy()
    rows[is_absent] = len(listed) + np.arange(is_absent.sum())
    all_ids = pa.concat_arrays([listed, pairing.naming.ids.filter(is_absent)])
    table = _with_ids(table, all_ids)
    if pairing.naming.column is not None:
        own = replace(own, bookkeeping={**own.bookkeeping, pairing.naming.column: "the id"})
    same_as_id = {str(own.id_column), *({table.id_column} & {pairing.naming.column})}
    own = replace(own, cells=own.cells.drop_columns(list(same_as_id)))
    return _Renamed(_with_columns_of(table, own, rows), old_ids=old_ids, new_ids=all_ids.take(rows))


def _with_ids(table: Table, ids: pa.Array) -> Table:
    """`table` with a row for each of the `ids`, which start with its own. Integers stay so if they can."""
    column = str(table.id_column)
    if pa.types.is_signed_integer(table.cells[column].type) and matches(ids, r"^(0|-?[1-9]\d{0,17})$").all():
        ids = ids.cast(pa.int64())
    cells = with_blank_rows(table.cells, len(ids) - len(table.cells))
    return replace(table, cells=with_column(cells, column, ids))


def _with_columns_of(table: Table, other: Table, rows: np.ndarray) -> Table:
    """`table` with the columns of `other` and what is declared of them. Its row i goes to `rows[i]`."""
    other_rows = np.full(len(table.cells), -1)
    other_rows[rows] = np.arange(len(rows))
    columns = [column.take(pa.array(other_rows, mask=other_rows < 0)) for column in other.cells.columns]
    names = distinct_names([*table.names, *other.names])
    new_names = dict(zip(other.names, names[len(table.names) :], strict=True))

    def renamed(declared: Mapping[str, str]) -> dict[str, str]:
        return {new_names[name]: value for name, value in declared.items() if name in new_names}

    return replace(
        table,
        cells=pa.table([*table.cells.columns, *columns], names=names),
        node_type=table.node_type or other.node_type,
        drawing=[*table.drawing, *(new_names[name] for name in other.drawing if name in new_names)],
        bookkeeping=table.bookkeeping | renamed(other.bookkeeping),
        kinds=table.kinds | renamed(other.kinds),
        stored_types=table.stored_types | renamed(other.stored_types),
    )
