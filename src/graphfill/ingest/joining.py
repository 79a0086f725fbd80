"""A graph file lists its own nodes. Name them by another column, or add a node table to them."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from graphfill.columns.cells import flags
from graphfill.errors import InputError
from graphfill.ingest.edges import end_columns
from graphfill.ingest.ids import id_texts, match_ids
from graphfill.ingest.names import distinct_names, named
from graphfill.ingest.nodes import id_column, one_row_per_node
from graphfill.ingest.options import TableOptions
from graphfill.ingest.sheet import Sheet


def _texts(sheet: Sheet, column: str) -> pa.Array:
    return id_texts(sheet.cells[column].combine_chunks())


def _rename_ends(edges: Sheet, old: pa.Array, new: pa.Array, options: TableOptions) -> None:
    for name in end_columns(edges, options):
        ends = _texts(edges, name)
        renamed = pc.coalesce(new.take(pc.index_in(ends, old)), ends)
        edges.cells = edges.cells.set_column(edges.names.index(name), name, renamed)


def _tells_apart(texts: pa.Array) -> bool:
    return bool(pc.count_distinct(texts).as_py() == len(texts))


def rekeyed(edges: Sheet, own: Sheet, options: TableOptions) -> Sheet:
    """The file's nodes, named by the column that --id gives, such as `label`."""
    given = options.get("id")
    key = own.id_column if given is None else own.column(given, "--id")
    if key is not None and own.id_column not in (None, key):
        if not _tells_apart(_texts(own, key)):
            raise InputError(
                f"Column {key!r} of {own.name} has blank or repeated values, so it cannot be the --id."
            )
        _rename_ends(edges, _texts(own, str(own.id_column)), _texts(own, key), options)
    own.id_column = key
    return own


def joined(edges: Sheet, own: Sheet, table: Sheet, options: TableOptions) -> Sheet:
    """`table`, then the file's other nodes, with the file's attributes as further columns."""
    own_key = own.id_column or (named(own.names, ["id"]) or own.names)[0]
    ids = id_texts(one_row_per_node(own, own_key, options))
    # A table may know the nodes by their labels or, beside a matrix, count them from 0 instead of 1.
    namings = [ids, *filter(_tells_apart, (_texts(own, name) for name in named(own.names, ["label"])))]
    if pa.types.is_integer(own.cells[own_key].type) and ids[0].as_py() == "1":
        namings.append(id_texts(pc.subtract(own.cells[own_key].combine_chunks(), 1)))
    key = id_column(table, pa.concat_arrays(namings).unique(), options)
    listed = id_texts(one_row_per_node(table, key, options))
    places = f"{own.name} and {table.name}"
    naming = max(namings, key=lambda names: flags(pc.is_in(names, listed)).sum())
    rows, respelt = match_ids(naming, listed, places)
    if (rows < 0).all():
        raise InputError(f"The ids in {places} do not match. Name the table's id column with --id.")
    table.notes += [f"{count:,} ids matched despite {cause}." for cause, count in respelt.items()]
    table.notes.append(f"{(rows >= 0).sum():,} of the {len(rows):,} nodes in {own.name} are in {table.name}.")
    others = np.flatnonzero(rows < 0)
    rows[others] = len(listed) + np.arange(len(others))
    everyone = pa.concat_arrays([listed, naming.take(others)])
    _rename_ends(edges, ids, everyone.take(rows), options)

    order = np.arange(len(everyone))
    own_rows = np.full(len(everyone), -1)
    own_rows[rows] = np.arange(len(rows))
    left = table.cells.take(pa.array(order, mask=order >= len(listed)))
    left = left.set_column(table.names.index(key), key, everyone)
    right = own.cells.drop_columns(own_key).take(pa.array(own_rows, mask=own_rows < 0))
    names = distinct_names(left.column_names + right.column_names)
    table.drawing = [
        new
        for old, new in zip(right.column_names, names[left.num_columns :], strict=True)
        if old in own.drawing
    ]
    table.cells, table.id_column = pa.table(left.columns + right.columns, names=names), key
    return table
