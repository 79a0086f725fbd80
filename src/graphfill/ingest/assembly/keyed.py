"""Several tables that keys join: a row is a node, a foreign key a relation, and a linking table edges."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from graphfill.columns.cells import MARKERS, Cells, is_text, with_column
from graphfill.errors import InputError
from graphfill.ingest.assembly.finishing import Assembly, finish
from graphfill.ingest.edges.data import read_edge_data
from graphfill.ingest.edges.relations import Relation, further_columns, relation_of, split_relations
from graphfill.ingest.edges.roles import edge_roles
from graphfill.ingest.ids import joined_key
from graphfill.ingest.keys.schema import key_options, key_text, with_keys
from graphfill.ingest.keys.search import referenced_rows
from graphfill.ingest.node_table import Key, NodeTable, stacked
from graphfill.ingest.nodes.numbering import BLANK
from graphfill.ingest.nodes.vectors import spread_vectors
from graphfill.ingest.options import flag_of, listed
from graphfill.ingest.table import ForeignKey, Table

# A foreign key without gaps is only an edge, and no column to model, if it names more rows than this.
MOST_IDLE_KEYS = 2_000


def assemble_keyed(tables: Mapping[str, Table], options: Mapping[str, Any]) -> Assembly:
    """Find the keys that the tables do not declare, and follow them. No row is added."""
    for name, instead in (
        ("id", "--key TABLE.COLUMN"),
        ("node_type", "--table"),
        ("source", "--key"),
        ("target", "--key"),
    ):
        if options.get(name):
            raise InputError(f"{flag_of(name)} does not apply to several tables. Use {instead}.")
    tables = with_keys(tables, options)
    nodes = {name: replace(table) for name, table in tables.items() if table.role != "edges"}
    sizes = np.cumsum([0, *(len(table.cells) for table in nodes.values())])
    starts, n_nodes = dict(zip(nodes, sizes.tolist(), strict=False)), int(sizes[-1])
    if not n_nodes:
        raise InputError("The graph is empty: its tables have no rows.")
    parts: dict[str, NodeTable] = {}
    relations: dict[str, Relation] = {}
    records, listing = [], []
    missing = listed(options.get("missing"))
    for name, table in tables.items():
        rows = [referenced_rows(table, key, tables[key.table], missing) for key in table.foreign_keys]
        listing += [
            {"key": key_text(name, key), "found": key in table.found_keys, "matched": int((x >= 0).sum())}
            for x, key in zip(rows, table.foreign_keys, strict=True)
        ]
        targets = [
            np.where(x < 0, BLANK, x + starts[key.table])
            for x, key in zip(rows, table.foreign_keys, strict=True)
        ]
        if name not in nodes:
            records.append(
                table.record(
                    source=", ".join(table.foreign_keys[0].columns),
                    target=", ".join(table.foreign_keys[1].columns),
                )
            )
            relations |= _links(name, replace(table), targets, n_nodes, options, records[-1])
            continue
        records.append(table.record(id=", ".join(table.primary_key) or None))
        own = starts[name] + np.arange(len(table.cells))
        keys: dict[str, Key] = {}
        for key, found, ends in zip(table.foreign_keys, rows, targets, strict=True):
            label = f"{name}.{'+'.join(key.columns)}"
            relations[label] = relation_of(own, ends, n_nodes, (ends >= 0) & (ends != own), directed=True)
            keys |= _fillable(nodes[name], key, tables[key.table], found, label)
        parts[name] = _node_table(nodes[name], keys, options)
    notes = [note for table in tables.values() for note in table.notes]
    load = {"tables": records, "keys": listing, "notes": notes}
    repeated = {name: listed(options.get(name)) + more for name, more in key_options(tables, options).items()}
    options = {**options, **repeated}
    return finish(stacked(parts), relations, load, options)._replace(sources=tables)


def _links(
    name: str,
    table: Table,
    ends: list[np.ndarray],
    n_nodes: int,
    options: Mapping[str, Any],
    record: dict[str, Any],
) -> dict[str, Relation]:
    columns = [column for key in table.foreign_keys for column in key.columns]
    table.bookkeeping = dict.fromkeys([*columns, *table.primary_key[:1]], "a key")
    asked = options.get("weight") if options.get("weight") in ("none", *table.names) else None
    roles = edge_roles(table, {"weight": asked}, columns)
    data = read_edge_data(table, roles, options, two_mode=True)
    data.names = [name] if data.relations is None else [f"{name}.{kind}" for kind in data.names]
    record |= {"weight": None if data.weights is None else roles.weight, "values": list(data.values)}
    table.cells = further_columns(table, roles)
    table.cells = table.cells.drop_columns([column for column in set(columns) if column in table.names])
    return split_relations(table, data, ends[0], ends[1], n_nodes)


def _fillable(
    table: Table, key: ForeignKey, parent: Table, rows: np.ndarray, relation: str
) -> dict[str, Key]:
    """The column through which a foreign key's gaps are filled, unless it is only carried along."""
    # In a text file NA is a gap, unless it is the key of Namibia.
    markers = () if table.typed else MARKERS
    given = [Cells.of(table.cells[name]).without(markers).present | (rows >= 0) for name in key.columns]
    unmatched = np.logical_and.reduce(given) & (rows < 0)
    if unmatched.any():
        table.notes.append(
            f"Values of {relation} that {key.table} lacks ({unmatched.sum():,}) are kept and not used."
        )
    idle = np.all(given) and len(np.unique(rows)) > MOST_IDLE_KEYS
    idle = idle or set(key.columns) <= set(table.primary_key)
    carried = key.columns if idle or len(key.columns) > 1 else ()
    if idle and len(carried) > 1:
        # A part such as a year still describes the row.
        carried = tuple(x for x in carried if len(Cells.of(table.cells[x]).values) > MOST_IDLE_KEYS)
    table.bookkeeping = {**table.bookkeeping, **dict.fromkeys(carried, f"a key of {key.table}")}
    if idle:
        return {}
    column, referenced = key.columns[0], None
    if len(key.columns) > 1:
        referenced = parent.cells.select(list(key.references)).rename_columns(list(key.columns))
        column = table.prepend(
            "+".join(key.columns), joined_key(referenced).take(pa.array(rows, mask=rows < 0))
        )
    elif is_text(table.cells[column].type):
        cells = pc.if_else(given[0], table.cells[column], None)
        table.cells = with_column(table.cells, column, cells)
    table.kinds = {**table.kinds, column: "key"}
    return {column: Key(relation, unmatched, referenced)}


def _node_table(table: Table, keys: dict[str, Key], options: Mapping[str, Any]) -> NodeTable:
    added = [name for name, key in keys.items() if key.referenced is not None]
    table.id_column = table.primary_key[0] if len(table.primary_key) == 1 else None
    if len(table.primary_key) > 1:
        table.id_column = table.prepend("id", joined_key(table.cells.select(list(table.primary_key))))
        added.append(table.id_column)
    spread_vectors(table, options)
    nodes = NodeTable.of(table)
    return replace(nodes, keys=keys, added=(*nodes.added, *added))
