"""Check a later graph's tables against those that a model was fitted to."""

import warnings
from collections.abc import Collection, Sequence
from copy import copy
from dataclasses import replace
from typing import Any

import pyarrow as pa

from graphfill.columns import Field
from graphfill.columns.writing import natural_type
from graphfill.errors import DriftWarning, InputError
from graphfill.graph import Graph
from graphfill.ingest.node_table import NodeTable
from graphfill.utils.wording import some


def table_relations(graph: Any) -> list[str]:
    """The relations of a graph of several tables. A table of links, or a key, may be nothing else."""
    if graph.encoding is None or not graph.tabular()[0].parts or not graph.n_edges:
        return []
    return list(graph.relation_names)


def checked_tables(
    graph: Any, *, needed: Collection[str], filled: Collection[str], relations: Sequence[str]
) -> Any:
    """`graph`, which has the model's encoding, with a blank column for each of `filled` that it lacks.

    Any other column that is `needed` must be there, and so must the `relations` from `table_relations`.
    A column that has drifted gives a warning.
    """
    table, encoding = graph.tabular()
    absent = [field for field in encoding.fields if table.own_name(field.name) is None]
    wanted = [field for field in absent if field.name in needed or field.name in filled]
    _require_tables(wanted, graph.type_names)
    # With none of the columns there is nothing to fill from. A partitioned table is never rewritten.
    can_create = isinstance(graph, Graph) and len(absent) < len(encoding.fields)
    created = [field for field in wanted if can_create and field.name in filled]
    _require_columns([field.name for field in wanted if field not in created])
    available = {*graph.relation_names, *(field.relation for field in created)}
    _require_relations([name for name in relations if name not in available])
    for field in encoding.fields:
        if field.drifted:
            warnings.warn(field.drift, DriftWarning, stacklevel=4)
    if not created:
        return graph
    for field in created:
        table = _with_blank_column(table, field)
    graph = copy(graph)
    graph.node_table = table
    return graph


def _require_tables(fields: Sequence[Field], type_names: Collection[str]) -> None:
    of_absent_types = [x for x in fields if x.node_types and set(x.node_types).isdisjoint(type_names)]
    tables = list(dict.fromkeys(name for field in of_absent_types for name in field.node_types))
    if tables:
        raise InputError(
            f"The model relies on the table {some(tables)}, which this graph lacks. "
            "Give every table of the fit, or fit a model without it (--no-table)."
        )


def _require_columns(names: Sequence[str]) -> None:
    if names:
        raise InputError(
            f"The model relies on {some(names)}, which the node table (--nodes) lacks. Give the same "
            "columns as at the fit, blank where they are unknown, or fit a model without them (--ignore)."
        )


def _require_relations(names: Sequence[str]) -> None:
    if names:
        raise InputError(
            f"The model relies on the links {some(names)}, which this graph lacks. Give every table and "
            "key column of the fit, and name any key that is no longer found with --key."
        )


def _with_blank_column(table: NodeTable, field: Field) -> NodeTable:
    if not table.parts:
        blank = pa.nulls(len(table.cells), natural_type(field) if table.typed else pa.string())
        return replace(table, cells=table.cells.append_column(field.name, blank))
    node_type = field.node_types[0]
    part = table.parts[node_type]
    own_name = field.name.removeprefix(f"{node_type}.")
    header = _with_blank_column(part.table, replace(field, name=own_name))
    blank = pa.nulls(len(table.cells), header.cells[own_name].type)
    return replace(
        table,
        cells=table.cells.append_column(field.name, blank),
        parts={
            **table.parts,
            node_type: part._replace(names=part.names | {own_name: field.name}, table=header),
        },
        applies={**table.applies, field.name: [node_type]},
    )
