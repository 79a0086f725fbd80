"""Leave blank the fills that a foreign key, or any constraint of the source database, refuses."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from graphfill.columns.cells import flags, positions_in, with_column
from graphfill.graph.attributed import AttributedGraph
from graphfill.ingest.database_table import ColumnFills, DatabaseTable, Refusal
from graphfill.ingest.ids import id_texts
from graphfill.ingest.keys.references import referenced_rows
from graphfill.ingest.node_table import NodeTable
from graphfill.ingest.table import ForeignKey


@dataclass
class StoredNodes:
    """Where the rows and columns of a database's `table` lie in the node table.

    Attributes
    ----------
    span : the nodes of this table's type. Some may have no row, if only an edge names them.
    nodes : integer array of shape (n_rows,), each row's node, or -1 if it has none
    names : the table's name for each column, to the node table's
    """

    table: DatabaseTable
    span: slice
    nodes: np.ndarray
    names: dict[str, str]

    def fills(self, given: pa.Table, filled: pa.Table) -> dict[str, ColumnFills]:
        """By column, the cells of this table in which the node table `filled` differs from `given`."""
        has_node = self.nodes >= 0
        nodes = pa.array(self.nodes, mask=~has_node)
        fills = {}
        for name, stacked_name in self.names.items():
            if stacked_name not in filled.column_names:
                continue
            before = _given_column(given, filled, stacked_name).take(nodes)
            after = filled[stacked_name].take(nodes)
            changed = _changed(before, after)
            if name in self.table.cells.column_names:
                # The database knows a value that was hidden for a test, and its verdict would betray it.
                changed &= flags(before.is_valid()) | flags(self.table.cells[name].is_null())
            if changed.any():
                fills[name] = ColumnFills(np.flatnonzero(changed), after.filter(changed))
        return fills


def stored_nodes(graph: AttributedGraph) -> Iterator[StoredNodes]:
    """One for each table of nodes that came from a database."""
    table = graph.tabular()[0]
    if table.database_table is not None:
        names = {name: name for name in table.cells.column_names}
        yield _located(table, table.cells, slice(0, graph.n_shown), names)
    for part in table.parts.values():
        if part.table.database_table is not None:
            yield _located(part.table, table.cells, part.rows, part.names)


def _located(own: NodeTable, cells: pa.Table, span: slice, names: Mapping[str, str]) -> StoredNodes:
    stored = own.database_table
    assert stored is not None
    rows = np.full(len(stored.cells), -1)
    rows[stored.rows_in_use] = np.arange(len(stored.rows_in_use))
    if own.id_column not in own.added and own.id_column in stored.cells.column_names:
        stored_ids = id_texts(stored.cells[own.id_column])
        node_ids = id_texts(cells[names[own.id_column]][span])
        if not stored_ids.equals(node_ids):
            rows = positions_in(stored_ids, node_ids)
    return StoredNodes(
        table=stored,
        span=span,
        nodes=np.where(rows >= 0, rows + span.start, -1),
        names={name: stacked_name for name, stacked_name in names.items() if name not in own.added},
    )


def has_constraints(graph: AttributedGraph) -> bool:
    """Whether `without_refused` could refuse anything."""
    table = graph.tabular()[0]
    own_tables = [table, *(part.table for part in table.parts.values())]
    if any(own.database_table is not None for own in own_tables):
        return True
    return any(source.foreign_keys for source in graph.sources.values())


def without_refused(graph: AttributedGraph, filled: pa.Table) -> tuple[pa.Table, list[Refusal]]:
    """The whole node table `filled` with the refused fills made gaps again, and why each was refused.

    A refusal has the column's name in the node table, and the numbers of the nodes. Of two fills that
    cannot both stand, the one in the earlier row does.
    """
    given = graph.tabular()[0]
    refusals = list(_dangling_keys(graph, filled))
    filled = _undone(given.cells, filled, refusals)
    for stored in stored_nodes(graph):
        fills = stored.fills(given.cells, filled)
        refused = [
            Refusal(stored.names[found.column], np.unique(stored.nodes[found.rows]), found.constraint)
            for found in _stored_refusals(stored.table, fills)
        ]
        refused += _whole_keys(given, filled, refused)
        filled = _undone(given.cells, filled, refused)
        refusals += refused
    return filled, refusals


def _stored_refusals(table: DatabaseTable, fills: Mapping[str, ColumnFills]) -> list[Refusal]:
    refusals = [
        Refusal(name, fills[name].rows, f"GENERATED ({name})") for name in table.generated if name in fills
    ]
    plain = {
        name: fills[name]
        for name in table.cells.column_names
        if name in fills and name not in table.generated
    }
    if plain:
        refusals += table.refusals(plain)
    return refusals


def without_cycles(graph: AttributedGraph, filled: pa.Table) -> tuple[pa.Table, list[Refusal]]:
    """`filled` without the keys that close a cycle in a hierarchy, as a manager for its head would."""
    refusals = []
    for key in _filled_keys(graph, filled):
        if key.declared.table != key.node_type:
            continue
        first = graph.tabular()[0].parts[key.node_type].rows.start
        own = graph.sources[key.node_type]
        parents = referenced_rows(own, key.declared, own)
        if _is_on_cycle(parents).any():  # Rows that name each other, as spouses do, are no hierarchy.
            continue
        parents[key.nodes - first] = key.referenced
        closing = key.nodes[_is_on_cycle(parents)[key.nodes - first]]
        if len(closing):
            refusals.append(Refusal(key.column, closing, "it would make a cycle"))
    return _undone(graph.tabular()[0].cells, filled, refusals), refusals


def _is_on_cycle(parents: np.ndarray) -> np.ndarray:
    """For each row, given the row that it names or -1."""
    from scipy.sparse.csgraph import connected_components

    rows = np.flatnonzero(parents >= 0)
    links = sparse.csr_array((np.ones(len(rows)), (rows, parents[rows])), (len(parents), len(parents)))
    labels = connected_components(links, connection="strong")[1]
    return (np.bincount(labels)[labels] > 1) | (parents == np.arange(len(parents)))


class _FilledKey(NamedTuple):
    """The `nodes` whose foreign key was filled, and the row that each now names, or -1."""

    node_type: str
    column: str
    declared: ForeignKey
    nodes: np.ndarray
    referenced: np.ndarray


def _filled_keys(graph: AttributedGraph, filled: pa.Table) -> Iterator[_FilledKey]:
    """Those of one column. A composite key is only ever filled from the rows that exist."""
    given = graph.tabular()[0]
    for node_type, part in given.parts.items():
        source = graph.sources.get(node_type)
        if source is None:
            continue
        for key in source.foreign_keys:
            name = part.names.get(key.columns[0], "")
            if len(key.columns) > 1 or name not in filled.column_names:
                continue
            before = _given_column(given.cells, filled, name)[part.rows]
            nodes = part.rows.start + np.flatnonzero(_changed(before, filled[name][part.rows]))
            if len(nodes):
                children = replace(source, cells=pa.table({key.columns[0]: filled[name].take(nodes)}))
                referenced = referenced_rows(children, key, graph.sources[key.table])
                yield _FilledKey(
                    node_type=node_type, column=name, declared=key, nodes=nodes, referenced=referenced
                )


def _dangling_keys(graph: AttributedGraph, filled: pa.Table) -> Iterator[Refusal]:
    """Fills that name a row which does not exist, as when it was deleted after the fit."""
    for key in _filled_keys(graph, filled):
        if (key.referenced < 0).any():
            constraint = f"FOREIGN KEY ({key.declared.columns[0]}) REFERENCES {key.declared.table}"
            yield Refusal(key.column, key.nodes[key.referenced < 0], constraint)


def _whole_keys(given: NodeTable, filled: pa.Table, refusals: list[Refusal]) -> list[Refusal]:
    """A composite key, which is modelled as one joined column, is refused with any of its parts."""
    return [
        refusal._replace(column=joined)
        for joined, key in given.keys.items()
        if key.referenced is not None and joined in filled.column_names
        for refusal in refusals
        if refusal.column in key.referenced.column_names
    ]


def _undone(given: pa.Table, filled: pa.Table, refusals: list[Refusal]) -> pa.Table:
    for refusal in refusals:
        refused = np.zeros(len(filled), bool)
        refused[refusal.rows] = True
        before = _given_column(given, filled, refusal.column)
        filled = with_column(filled, refusal.column, pc.if_else(refused, before, filled[refusal.column]))
    return filled


def _given_column(given: pa.Table, filled: pa.Table, name: str) -> pa.ChunkedArray:
    """A column before it was filled, in the type that it has now."""
    kind = filled[name].type
    if name not in given.column_names:
        return pa.chunked_array([pa.nulls(len(filled), kind)])
    return given[name][: len(filled)].cast(kind, safe=False)


def _changed(before: pa.ChunkedArray, after: pa.ChunkedArray) -> np.ndarray:
    """True for each cell that now has a value, and had none or only the marker of a gap."""
    changed = flags(before.is_null())
    if not pa.types.is_nested(after.type) and not pa.types.is_null(after.type):
        changed = changed | flags(pc.not_equal(before, after))
    return changed & ~flags(after.is_null(nan_is_null=True))
