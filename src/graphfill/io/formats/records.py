"""Tables from the records of a graph file, with each value's exact text."""

import json
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from graphfill.columns.cells import is_text, matches
from graphfill.ingest.names import distinct_names, named
from graphfill.ingest.table import Table
from graphfill.io.formats.exports import declare_cytoscape
from graphfill.io.formats.request import Tables

Record = dict[str, Any]
ENDS = ("source", "target")
# What identifies an element of a graph file, as against its values.
OWN_KEYS = {"node": ("id",), "edge": ENDS}
DRAWING = ("x", "y", "z", "size", "r", "g", "b", "color", "vx", "vy", "fx", "fy")
_NAMES = ("label", "name", "id.value")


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
    arrays, types = {}, {}
    for key, values in zip(distinct_names(columns), columns.values(), strict=True):
        values += [None] * (count - len(values))
        held = set(map(type, values)) - {type(None)}
        if list in held:
            lists = [value if value is None or isinstance(value, list) else [value] for value in values]
            arrays[key] = pa.array(
                [items and list(map(_text, items)) for items in lists], pa.list_(pa.string())
            )
        else:
            arrays[key] = pa.array(
                values if held <= {str, Numeral} else list(map(_text, values)), pa.string()
            )
        if held == {Numeral}:
            types[key] = "integer" if matches(arrays[key].drop_null(), r"^-?\d+$").all() else "number"
        elif held == {bool}:
            types[key] = "boolean"
    return Table(name, pa.table(arrays), notation="typed", stored_types=types)


def _text(value: Any) -> str | None:
    return value if value is None or isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def graph_tables(
    path: Path, nodes: Iterable[Record], edges: list[Record], directed: Sequence[bool] | bool | None = None
) -> Tables:
    """The edges and the nodes of a graph file. If only some edges are `directed`, the rest go both ways."""
    if isinstance(directed, Sequence):
        both_ways = [edge for edge, one_way in zip(edges, directed, strict=True) if not one_way]
        directed = any(directed)
        if directed:
            edges = edges + [
                edge | {"source": edge["target"], "target": edge["source"]} for edge in both_ways
            ]
    links = records_table(f"{path} (edges)", edges, ENDS)
    points = records_table(f"{path} (nodes)", nodes, ["id"])
    links.ends, links.directed, points.id_column = ENDS, directed, "id"
    return declare_graph(links, points)


def declare_graph(edges: Table, nodes: Table) -> Tables:
    """Mark the columns with which the program that wrote the file names and draws its nodes."""
    edges.role, nodes.role = "edges", "nodes"
    if len(named(nodes.names, "xy")) == 2:
        nodes.drawing = named(nodes.names, (*DRAWING, "index"))
    texts = {name: x for name, x in zip(nodes.names, nodes.cells.columns, strict=True) if is_text(x.type)}
    names = [
        name
        for name, column in texts.items()
        if name == nodes.id_column
        or (name.lower() in _NAMES and pc.count_distinct(column).as_py() >= 0.9 * len(column))
    ]
    for name, column in texts.items():
        if name != nodes.id_column and any(column.equals(texts[other]) for other in names):
            nodes.bookkeeping[name] = "the node's name"
    edges.bookkeeping |= dict.fromkeys(
        named(edges.names, ("id", "key", "networkxkey", "index")), "the edge's key"
    )
    for table in (edges, nodes):
        declare_cytoscape(table)
    return {"edges": edges, "nodes": nodes}


def declare_value_as_weight(edges: Table) -> None:
    """In GML and in D3's JSON, an edge's `value` is its weight, unless it has one or they are signed."""
    is_candidate = "value" in edges.stored_types and not named(edges.names, ["weight"])
    if is_candidate and matches(edges.cells["value"].drop_null(), r"^\+?[\d.]").all():
        edges.weight = "value"


def with_own(own: Record, values: Record) -> Record:
    """An element's `own` id or ends, then its values, renamed if they would hide one of those."""
    return own | {f"{key}.value" if key in own else key: value for key, value in values.items()}
