"""The last steps of every assembly: the nodes' types, and the edges that --near and --link-by ask for."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from graphfill.errors import InputError
from graphfill.ingest.edges import near
from graphfill.ingest.edges.relations import Relation, relation_of
from graphfill.ingest.names import distinct_names
from graphfill.ingest.node_table import Key, NodeTable
from graphfill.ingest.nodes.type_column import NODE_TYPE, find_types, guess_types
from graphfill.ingest.options import listed
from graphfill.ingest.table import Table
from graphfill.utils.wording import some


class Assembly(NamedTuple):
    """The parts of a graph. The last `n_auxiliary` nodes are not the user's.

    `load` is the JSON-ready record of how they came from the user's tables. `options` are the reading
    options with what was found added, and `sources` are the tables that keys joined.
    """

    ids: pd.Index
    node_types: pd.Categorical
    n_auxiliary: int
    table: NodeTable
    relations: dict[str, Relation]
    load: dict[str, Any]
    options: Mapping[str, Any]
    sources: Mapping[str, Table]


def finish(
    table: NodeTable,
    relations: dict[str, Relation],
    load: dict[str, Any],
    options: Mapping[str, Any],
    only_type: str = "node",
) -> Assembly:
    """`only_type` names the nodes' type unless the table has several."""
    ids, n_nodes = table.ids(), len(table.cells)
    if table.parts:
        sizes = {
            name: rows.stop - rows.start for name, (rows, *_) in table.parts.items() if rows.stop > rows.start
        }
        types, codes = list(sizes), np.repeat(np.arange(len(sizes)), list(sizes.values()))
    else:
        table, types, codes = _stacked_types(table, relations, load["notes"], options)
        types = types or [only_type]
    if columns := _column_list(table, options.get("near")):
        names = [table.find(column, "--near") for column in columns]
        if len({tuple(table.applies.get(x, ())) for found in names for x in found}) > 1 and table.parts:
            raise InputError(f"--near needs columns of one table, not {some(columns)}. Write TABLE.COLUMN.")
        used = [found[0] for found in names]
        name = distinct_names([*relations, "near"])[-1]
        sources, targets, weights, note = near.nearest_rows(table, used, options)
        relations[name] = relation_of(sources, targets, n_nodes, sources != targets, weights, directed=False)
        load["notes"].append(note)
        table = replace(table, keys={**dict.fromkeys(used, Key(name, mutual=True)), **table.keys})
    wanted = _column_list(table, options.get("link_by"))
    for column in [found for text in wanted for found in table.find(text, "--link-by")]:
        rows, groups, values = near.shared_values(table, column, options)
        if not (n_groups := len(values)):
            load["notes"].append(f"No two rows share a value of {column!r}, so --link-by adds no edges.")
            continue
        name = distinct_names([*relations, *types, column])[-1]
        relations[name] = relation_of(rows, groups + len(codes), len(codes) + n_groups)
        types, codes = [*types, name], np.append(codes, np.full(n_groups, len(types)))
        table = replace(table, keys={column: Key(name), **table.keys})
        # A saved model finds these nodes again by their ids, whatever the order of the rows.
        ids = ids.append(pd.Index([f"({name} {value})" for value in values], name=ids.name))
    if not relations and "edges" not in load:
        load["notes"].append(near.suggestion(table.cells))
    if n_auxiliary := len(codes) - n_nodes:
        for relation in relations.values():
            relation.matrix.resize((len(codes), len(codes)))
        blank = pa.table(
            [pa.nulls(n_auxiliary, kind) for kind in table.cells.schema.types], schema=table.cells.schema
        )
        keys = {
            name: key
            if key.unmatched is None
            else key._replace(unmatched=np.pad(key.unmatched, (0, n_auxiliary)))
            for name, key in table.keys.items()
        }
        table = replace(table, cells=pa.concat_tables([table.cells, blank]), keys=keys)
    return Assembly(
        ids, pd.Categorical.from_codes(codes, types), n_auxiliary, table, relations, load, options, {}
    )


def _column_list(table: NodeTable, option: Any) -> list[str]:
    """The columns that an option lists. `lat,lon` is two, unless that is one column's name."""
    names = []
    for text in listed(option):
        names += [text] if text in table.cells.column_names else text.split(",")
    return [name.strip() for name in names]


def _stacked_types(
    table: NodeTable, relations: dict[str, Relation], notes: list[str], options: Mapping[str, Any]
) -> tuple[NodeTable, list[str], np.ndarray]:
    """The table with what applies to whom, its types if it has a column of them, and each node's."""
    spare = [table.id_column, *table.bookkeeping, *table.drawing]
    own = table.cells.drop_columns(list(table.added))
    if (found := find_types(own, spare, table.name, options)) is None:
        return table, [], np.zeros(len(table.cells), np.int8)
    column, types, codes, applies = found
    notes.append(
        f"Column {column!r} gives each node's type. A column that a whole type lacks is not filled there; "
        "--type-column none turns this off."
    )
    if untyped := int((codes < 0).sum()):
        codes = guess_types(
            codes, (relation.matrix.tocoo().coords for relation in relations.values()), len(types)
        )
        notes.append(f"Nodes without a type ({untyped:,}) take the one that their edges suggest.")
    return replace(table, applies=applies, bookkeeping={**table.bookkeeping, column: NODE_TYPE}), types, codes
