"""Several tables that keys join: a row is a node, a foreign key a relation, and a linking table edges."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from graphfill.columns.cells import MARKERS, Cells, is_text, with_column
from graphfill.errors import InputError
from graphfill.ingest.assembly.finishing import Assembly, finish
from graphfill.ingest.edges.data import EdgeArrays, read_edge_data
from graphfill.ingest.edges.layout import EdgeLayout
from graphfill.ingest.edges.relation_names import relation_names, type_tally
from graphfill.ingest.edges.relations import Relation, further_columns, relation_between, table_relations
from graphfill.ingest.edges.roles import edge_roles
from graphfill.ingest.ids import joined_key
from graphfill.ingest.keys.references import referenced_rows
from graphfill.ingest.keys.schema import KeyedTables, keyed_tables
from graphfill.ingest.keys.told import key_text
from graphfill.ingest.load_summary import KeySummary, LoadSummary, TableSummary
from graphfill.ingest.node_table import Key, NodeTable, stacked
from graphfill.ingest.nodes.numbering import BLANK
from graphfill.ingest.nodes.vectors import with_vectors_spread
from graphfill.ingest.options import flag_of, listed
from graphfill.ingest.table import ForeignKey, Table

# A foreign key without gaps is only an edge, and no column to model, if it names more rows than this.
MOST_IDLE_KEYS = 2_000
# The options of an edge list, and what to use for several tables.
_INSTEAD = {"id": "--key TABLE.COLUMN", "node_type": "--table", "source": "--key", "target": "--key"}


@dataclass(frozen=True)
class _Reference:
    """A foreign key, and the row of `parent` that it names in each row, or -1."""

    key: ForeignKey
    relation: str
    parent: Table
    rows: np.ndarray
    parent_start: int

    @property
    def nodes(self) -> np.ndarray:
        return np.where(self.rows < 0, BLANK, self.rows + self.parent_start)


def find_keyed_tables(tables: Mapping[str, Table], options: Mapping[str, Any]) -> KeyedTables:
    """The tables with the keys that they declare, that the options give and that a search finds."""
    for name, instead in _INSTEAD.items():
        if options.get(name):
            raise InputError(f"{flag_of(name)} does not apply to several tables. Use {instead}.")
    return keyed_tables(tables, options)


def assemble_keyed(keyed: KeyedTables, options: Mapping[str, Any]) -> Assembly:
    """Follow the tables' keys. No row is added."""
    tables = keyed.tables
    starts = {}
    n_nodes = 0
    for name, table in tables.items():
        if table.role != "edges":
            starts[name] = n_nodes
            n_nodes += len(table.cells)
    if not n_nodes:
        raise InputError("The graph is empty: its tables have no rows.")

    node_tables = {}
    relations: dict[str, Relation] = {}
    summaries = []
    keys = []
    notes = []
    for name, table in tables.items():
        references = [_follow(name, key, tables, starts, options) for key in table.foreign_keys]
        keys += [_key_summary(name, table, reference) for reference in references]
        if table.role == "edges":
            links, summary, own_notes = _link_relations(name, table, references, n_nodes, options)
        else:
            own_nodes = np.arange(starts[name], starts[name] + len(table.cells))
            links = {
                x.relation: relation_between(own_nodes, x.nodes, n_nodes, directed=True) for x in references
            }
            summary = TableSummary.of(table, id=", ".join(table.primary_key) or None)
            node_tables[name], own_notes = _node_table(table, references, options)
        relations |= links
        summaries.append(summary)
        notes += own_notes
    load = LoadSummary(tables=summaries, keys=keys, notes=notes)
    parts = finish(stacked(node_tables), relations, load, options)
    return replace(parts, found_options=keyed.found_options, sources=tables)


def _follow(
    name: str,
    key: ForeignKey,
    tables: Mapping[str, Table],
    starts: Mapping[str, int],
    options: Mapping[str, Any],
) -> _Reference:
    parent = tables[key.table]
    return _Reference(
        key=key,
        relation=f"{name}.{'+'.join(key.columns)}",
        parent=parent,
        rows=referenced_rows(tables[name], key, parent, listed(options.get("missing"))),
        parent_start=starts[key.table],
    )


def _key_summary(name: str, table: Table, reference: _Reference) -> KeySummary:
    n_matched = int((reference.rows >= 0).sum())
    return KeySummary(
        key=key_text(name, reference.key), found=reference.key in table.found_keys, matched=n_matched
    )


def _link_relations(
    name: str, table: Table, references: list[_Reference], n_nodes: int, options: Mapping[str, Any]
) -> tuple[dict[str, Relation], TableSummary, list[str]]:
    """The relations of a table that only links, its summary and its notes."""
    source, target = references
    key_columns = [*source.key.columns, *target.key.columns]
    table = replace(table, bookkeeping=dict.fromkeys([*key_columns, *table.primary_key[:1]], "a key"))
    # One --weight serves all linking tables, and those that lack its column pass it over.
    weight = options.get("weight") if options.get("weight") in ("none", *table.names) else None
    roles = edge_roles(table, {"weight": weight}, key_columns)
    layout = EdgeLayout(roles=roles, relations=[name], directed=table.directed, two_mode=True)
    if roles.relation is not None:
        layout = replace(layout, relations=relation_names([type_tally(table.cells[roles.relation])]))
    data = read_edge_data(table, layout, options)
    layout = replace(layout, is_signed=data.has_negative_weight)

    further = further_columns(table, roles)
    further = replace(further, cells=further.cells.select([x for x in further.names if x not in key_columns]))
    relations, summary = table_relations(
        further, EdgeArrays(source.nodes, target.nodes, data), layout, n_nodes
    )
    if roles.relation is not None:
        relations = {f"{name}.{kind}": relation for kind, relation in relations.items()}
    ends = {"source": ", ".join(source.key.columns), "target": ", ".join(target.key.columns)}
    return relations, replace(summary, roles={**summary.roles, **ends}), [*table.notes, *layout.notes(name)]


def _node_table(
    table: Table, references: list[_Reference], options: Mapping[str, Any]
) -> tuple[NodeTable, list[str]]:
    """A table of nodes, with a column through which each foreign key is filled; and its notes."""
    keys: dict[str, Key] = {}
    for reference in references:
        table, own_keys = _with_key_column(table, reference)
        keys |= own_keys
    added = [name for name, key in keys.items() if key.referenced is not None]
    id_column = table.primary_key[0] if table.primary_key else None
    if len(table.primary_key) > 1:
        table = table.with_first_column("id", joined_key(table.cells.select(list(table.primary_key))))
        id_column = table.names[0]
        added.append(id_column)
    table = with_vectors_spread(replace(table, id_column=id_column), options)
    nodes = NodeTable.of(table)
    return replace(nodes, keys=keys, added=(*nodes.added, *added)), list(table.notes)


def _with_key_column(table: Table, reference: _Reference) -> tuple[Table, dict[str, Key]]:
    """`table` with the column through which a foreign key's gaps are filled, unless none is needed."""
    key = reference.key
    is_matched = reference.rows >= 0
    is_given = _is_given(table, key.columns, is_matched)
    is_unmatched = is_given & ~is_matched
    if is_unmatched.any():
        table = table.with_notes(
            f"Values of {reference.relation} that {key.table} lacks ({is_unmatched.sum():,}) "
            "are kept and not used."
        )
    is_idle = is_given.all() and np.count_nonzero(np.bincount(reference.rows + 1)) > MOST_IDLE_KEYS
    if is_idle or set(key.columns) <= set(table.primary_key):
        carried = list(key.columns)
        if len(carried) > 1:
            # A part such as a year still describes the row.
            carried = [name for name in carried if len(Cells.of(table.cells[name]).values) > MOST_IDLE_KEYS]
        return _with_carried(table, carried, key), {}

    column = key.columns[0]
    referenced = None
    if len(key.columns) > 1:
        referenced = reference.parent.cells.select(list(key.references)).rename_columns(list(key.columns))
        joined = joined_key(referenced).take(pa.array(reference.rows, mask=~is_matched))
        table = _with_carried(table, list(key.columns), key).with_first_column("+".join(key.columns), joined)
        column = table.names[0]
    elif is_text(table.cells[column].type) and not is_given.all():
        cells = with_column(table.cells, column, pc.if_else(is_given, table.cells[column], None))
        table = replace(table, cells=cells)
    table = replace(table, kinds={**table.kinds, column: "key"})
    return table, {column: Key(relation=reference.relation, unmatched=is_unmatched, referenced=referenced)}


def _is_given(table: Table, columns: tuple[str, ...], is_matched: np.ndarray) -> np.ndarray:
    """True for each row that has all of a key's columns. A text file's NA is a gap, unless it matches."""
    markers = () if table.typed else MARKERS
    is_given = is_matched.copy()
    others = table.cells.select(list(columns)).filter(~is_matched)
    is_given[~is_matched] = np.all(
        [Cells.of(column).without(markers).present for column in others.columns], axis=0
    )
    return is_given


def _with_carried(table: Table, columns: list[str], key: ForeignKey) -> Table:
    return replace(
        table, bookkeeping={**table.bookkeeping, **dict.fromkeys(columns, f"a key of {key.table}")}
    )
