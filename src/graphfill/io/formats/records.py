"""Tables from the records of a graph file, with each value's exact text."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from graphfill.columns.cells import is_text, matches
from graphfill.ingest.names import distinct_names, named
from graphfill.ingest.table import Table
from graphfill.io.formats.request import NamedTables
from graphfill.io.formats.tool_headers import with_cytoscape_roles

Record = dict[str, Any]
ENDS = ("source", "target")
DRAWING = ("x", "y", "z", "size", "r", "g", "b", "color", "vx", "vy", "fx", "fy")
_LABELS = ("label", "name", "id.value")


class Numeral(str):
    """The text of a value that its file stores as a number."""


def records_table(name: str, records: Iterable[Mapping[str, Any]], first: Iterable[str] = ()) -> Table:
    """A column for each key that any record has, after those that come `first`."""
    columns: dict[str, list[Any]] = {key: [] for key in first}
    count = 0
    for record in records:
        for key, value in record.items():
            column = columns.setdefault(key, [])
            column.extend([None] * (count - len(column)))
            column.append(value)
        count += 1
    arrays = {}
    stored_types = {}
    for key, values in zip(distinct_names(columns), columns.values(), strict=True):
        values += [None] * (count - len(values))
        held = set(map(type, values)) - {type(None)}
        arrays[key] = _text_array(values, held)
        if held == {Numeral}:
            stored_types[key] = "integer" if matches(arrays[key].drop_null(), r"^-?\d+$").all() else "number"
        elif held == {bool}:
            stored_types[key] = "boolean"
    return Table(name, pa.table(arrays), notation="typed", stored_types=stored_types)


def _text_array(values: list[Any], held: set[type]) -> pa.Array:
    """The values as text or, if some of those `held` are lists, as lists of text."""
    if list not in held:
        return pa.array(values if held <= {str, Numeral} else list(map(_text, values)), pa.string())
    lists = [value if value is None or isinstance(value, list) else [value] for value in values]
    return pa.array([items and list(map(_text, items)) for items in lists], pa.list_(pa.string()))


def _text(value: Any) -> str | None:
    return value if value is None or isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def graph_tables(
    path: Path, nodes: Iterable[Record], edges: list[Record], directed: Sequence[bool] | bool | None = None
) -> NamedTables:
    """The edges and the nodes of a graph file. If only some edges are `directed`, the rest go both ways."""
    if isinstance(directed, Sequence):
        both_ways = [edge for edge, one_way in zip(edges, directed, strict=True) if not one_way]
        directed = any(directed)
        if directed:
            edges = edges + [
                edge | {"source": edge["target"], "target": edge["source"]} for edge in both_ways
            ]
    return declared_graph(
        edges=replace(records_table(f"{path} (edges)", edges, ENDS), ends=ENDS, directed=directed),
        nodes=replace(records_table(f"{path} (nodes)", nodes, ["id"]), id_column="id"),
    )


def declared_graph(edges: Table, nodes: Table) -> NamedTables:
    """Mark the columns with which the program that wrote the file names and draws its elements."""
    keys = dict.fromkeys(named(edges.names, ("id", "key", "networkxkey", "index")), "the edge's key")
    edges = replace(edges, role="edges", bookkeeping=edges.bookkeeping | keys)
    names = dict.fromkeys(_name_columns(nodes), "the node's name")
    nodes = replace(nodes, role="nodes", bookkeeping=nodes.bookkeeping | names)
    if len(named(nodes.names, ("x", "y"))) == 2:
        nodes = replace(nodes, drawing=named(nodes.names, (*DRAWING, "index")))
    return {"edges": with_cytoscape_roles(edges), "nodes": with_cytoscape_roles(nodes)}


def _name_columns(nodes: Table) -> list[str]:
    """The labels that tell nearly all nodes apart, and the columns that copy those or the id."""
    texts = {name: nodes.cells[name] for name in nodes.names if is_text(nodes.cells[name].type)}
    names = [
        column
        for name, column in texts.items()
        if name == nodes.id_column
        or (name.lower() in _LABELS and pc.count_distinct(column).as_py() >= 0.9 * len(column))
    ]
    return [
        name for name, column in texts.items() if name != nodes.id_column and any(map(column.equals, names))
    ]


def with_value_as_weight(edges: Table) -> Table:
    """In GML and in D3's JSON, an edge's `value` is its weight, unless it has one or they are signed."""
    is_candidate = "value" in edges.stored_types and not named(edges.names, ["weight"])
    if is_candidate and matches(edges.cells["value"].drop_null(), r"^\+?[\d.]").all():
        return replace(edges, weight="value")
    return edges


def with_own(own: Record, values: Record) -> Record:
    """An element's `own` id or ends, then its values, renamed if they would hide one of those."""
    return own | {f"{key}.value" if key in own else key: value for key, value in values.items()}
