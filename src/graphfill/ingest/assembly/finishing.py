"""The last steps of every assembly: the nodes' types, and the edges that --near and --link-by ask for."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from graphfill.errors import InputError
from graphfill.ingest.edges import near
from graphfill.ingest.edges.end_types import ONLY_TYPE
from graphfill.ingest.edges.relations import Relation, relation_between
from graphfill.ingest.load_summary import LoadSummary
from graphfill.ingest.names import distinct_names
from graphfill.ingest.node_table import Key, NodeTable
from graphfill.ingest.nodes.numbering import with_blank_rows
from graphfill.ingest.nodes.type_column import NODE_TYPE, find_types, guess_types, type_notes
from graphfill.ingest.options import listed
from graphfill.ingest.table import Table
from graphfill.utils.wording import some


@dataclass(frozen=True)
class Assembly:
    """The parts of a graph.

    Attributes
    ----------
    n_auxiliary : how many of the last nodes are not the user's
    found_options : the reading options under which a later version of the source is read in the same way
    sources : the tables that keys joined
    """

    ids: pd.Index
    node_types: pd.Categorical
    table: NodeTable
    relations: Mapping[str, Relation]
    load: LoadSummary
    n_auxiliary: int = 0
    found_options: Mapping[str, Any] = field(default_factory=dict)
    sources: Mapping[str, Table] = field(default_factory=dict)


def finish(
    table: NodeTable,
    relations: Mapping[str, Relation],
    load: LoadSummary,
    options: Mapping[str, Any],
    only_type: str = ONLY_TYPE,
) -> Assembly:
    """`only_type` names the nodes' type unless the table has several."""
    node_types = _types_of_parts(table, only_type)
    parts = Assembly(ids=table.ids(), node_types=node_types, table=table, relations=relations, load=load)
    if not table.parts:
        parts = _with_type_column(parts, options)
    near_columns = _column_list(table, options.get("near"))
    if near_columns:
        parts = _with_nearest_rows(parts, near_columns, options)
    for wanted in _column_list(table, options.get("link_by")):
        for column in table.find(wanted, "--link-by"):
            parts = _with_shared_values(parts, column, options)
    if not parts.relations and load.edges is None:
        parts = replace(parts, load=parts.load.with_notes(near.suggestion(table.cells)))
    return _with_room_for_auxiliary_nodes(parts) if parts.n_auxiliary else parts


def _types_of_parts(table: NodeTable, only_type: str) -> pd.Categorical:
    sizes = {name: part.rows.stop - part.rows.start for name, part in table.parts.items()}
    sizes = {name: size for name, size in sizes.items() if size} or {only_type: len(table.cells)}
    return pd.Categorical.from_codes(np.repeat(np.arange(len(sizes)), list(sizes.values())), list(sizes))


def _column_list(table: NodeTable, option: Any) -> list[str]:
    """The columns that an option lists. `lat,lon` is two, unless that is one column's name."""
    names = []
    for text in listed(option):
        names += [text] if text in table.cells.column_names else text.split(",")
    return [name.strip() for name in names]


def _with_type_column(parts: Assembly, options: Mapping[str, Any]) -> Assembly:
    """The nodes' types and what applies to whom, if the table has a column of types."""
    table = parts.table
    spare = [table.id_column, *table.bookkeeping, *table.drawing]
    column = find_types(table.cells.drop_columns(list(table.added)), spare, table.name, options)
    if column is None:
        return parts
    codes = column.types.codes
    n_untyped = int((codes < 0).sum())
    if n_untyped:
        pairs = (relation.matrix.tocoo().coords for relation in parts.relations.values())
        codes = guess_types(codes, pairs, len(column.types.names))
    return replace(
        parts,
        node_types=pd.Categorical.from_codes(codes, column.types.names),
        table=replace(
            table, applies=column.applies, bookkeeping={**table.bookkeeping, column.name: NODE_TYPE}
        ),
        load=parts.load.with_notes(*type_notes(column.name, n_untyped)),
    )


def _with_nearest_rows(parts: Assembly, wanted: list[str], options: Mapping[str, Any]) -> Assembly:
    table = parts.table
    meanings = [table.find(name, "--near") for name in wanted]
    owners = {tuple(table.applies.get(name, ())) for names in meanings for name in names}
    if table.parts and len(owners) > 1:
        raise InputError(f"--near needs columns of one table, not {some(wanted)}. Write TABLE.COLUMN.")
    columns = [names[0] for names in meanings]
    nearest = near.nearest_rows(table, columns, options)
    name = distinct_names([*parts.relations, "near"])[-1]
    relation = relation_between(
        nearest.sources, nearest.targets, len(table.cells), weights=nearest.weights, directed=False
    )
    return replace(
        parts,
        relations={**parts.relations, name: relation},
        table=replace(table, keys={**dict.fromkeys(columns, Key(name, mutual=True)), **table.keys}),
        load=parts.load.with_notes(nearest.note),
    )


def _with_shared_values(parts: Assembly, column: str, options: Mapping[str, Any]) -> Assembly:
    """An auxiliary node for each value that rows share, with an edge from each of those rows."""
    shared = near.shared_values(parts.table, column, options)
    n_added = len(shared.values)
    if not n_added:
        note = f"No two rows share a value of {column!r}, so --link-by adds no edges."
        return replace(parts, load=parts.load.with_notes(note))
    n_nodes = len(parts.ids)
    types = list(parts.node_types.categories)
    name = distinct_names([*parts.relations, *types, column])[-1]
    codes = np.append(parts.node_types.codes, np.full(n_added, len(types)))
    # A saved model finds these nodes again by their ids, whatever the order of the rows.
    added_ids = pd.Index([f"({name} {value})" for value in shared.values], name=parts.ids.name)
    relation = relation_between(shared.rows, n_nodes + shared.groups, n_nodes + n_added)
    return replace(
        parts,
        ids=parts.ids.append(added_ids),
        node_types=pd.Categorical.from_codes(codes, [*types, name]),
        n_auxiliary=parts.n_auxiliary + n_added,
        relations={**parts.relations, name: relation},
        table=replace(parts.table, keys={column: Key(name), **parts.table.keys}),
    )


def _with_room_for_auxiliary_nodes(parts: Assembly) -> Assembly:
    """Every matrix and column with a row for each auxiliary node."""
    relations = {}
    for name, relation in parts.relations.items():
        matrix = relation.matrix.copy()
        matrix.resize((len(parts.ids), len(parts.ids)))
        relations[name] = relation._replace(matrix=matrix)
    keys = dict(parts.table.keys)
    for name, key in keys.items():
        if key.unmatched is not None:
            keys[name] = key._replace(unmatched=np.pad(key.unmatched, (0, parts.n_auxiliary)))
    table = replace(parts.table, cells=with_blank_rows(parts.table.cells, parts.n_auxiliary), keys=keys)
    return replace(parts, relations=relations, table=table)
