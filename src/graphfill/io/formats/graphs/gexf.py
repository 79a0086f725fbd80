"""GEXF 1.1 to 1.3. A dynamic graph is read as a static one, with each attribute's latest value."""

import math
import re
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any
from xml.etree.ElementTree import Element

from graphfill.ingest.table import Table
from graphfill.io.files import refusing
from graphfill.io.formats.graphs.xml_files import ElementList, elements
from graphfill.io.formats.records import DRAWING, ENDS, Record, graph_tables
from graphfill.io.formats.request import NamedTables, ReadRequest
from graphfill.io.formats.tool_headers import with_declared_types, with_vectors

_OWN_PREFIX = "\0"
_ITEM = re.compile(r"""\s*(?:"((?:[^"\\]|\\.)*)"|'((?:[^'\\]|\\.)*)'|([^,]+))""")


def read_gexf(request: ReadRequest) -> NamedTables:
    nodes = ElementList(own_keys=("id",))
    edges = ElementList(own_keys=ENDS)
    drawing: set[str] = set()
    directions = []
    default_direction = None
    with refusing(request.path, "GEXF", ValueError):
        for element in elements(request.path, "gexf"):
            if element.tag == "attributes":
                _declare_attributes(element, edges if element.get("class") == "edge" else nodes)
            elif element.tag == "node":
                values = _values(element, nodes)
                layout = {key: value for key, value in _layout(element).items() if key not in values}
                drawing.update(layout)
                nodes.add(element, values | layout)
            elif element.tag == "edge":
                directions.append(element.get("type"))
                values = _values(element, edges)
                # An attribute called weight is how GEXF lets the weight change.
                edges.add(element, values | {"weight": values.get("weight") or element.get("weight")})
            elif element.tag == "graph":
                default_direction = element.get("defaultedgetype")
    directed = [(word or default_direction) == "directed" for word in directions]
    edge_records = _with_own_names(_with_weights_if_any(edges.records))
    tables = graph_tables(request.path, _with_own_names(nodes.records), edge_records, directed)
    drawn_nodes = replace(
        tables["nodes"], drawing=[name for name in tables["nodes"].names if name in drawing]
    )
    return {"edges": _typed(tables["edges"], edges), "nodes": _typed(drawn_nodes, nodes)}


def _declare_attributes(attributes: Element, owner: ElementList) -> None:
    if attributes.get("class", "node") not in ("node", "edge"):
        return
    for attribute in attributes.findall("attribute"):
        code = attribute.get("id", "")
        type_word = attribute.get("type", "")
        default = _value(attribute.findtext("default"), type_word)
        owner.declare(code, attribute.get("title") or code, type_word, default)


def _values(element: Element, owner: ElementList) -> Record:
    """An element's label and kind, under names that no attribute can have, then its attributes."""
    attributes = dict(owner.defaults)
    for cell in sorted(element.findall("attvalues/attvalue"), key=_period):
        code = cell.get("for", cell.get("id", ""))
        title = owner.titles.get(code, code)
        attributes[title] = _value(cell.get("value"), owner.types.get(title, ""))
    own = {_OWN_PREFIX + key: element.get(key) for key in ("label", "kind") if key in element.attrib}
    return own | attributes


def _with_own_names(records: list[Record]) -> list[Record]:
    """The label and the kind take their names, and an attribute with such a title becomes `label.value`."""
    names: dict[str, str] = {}
    for key in {key for record in records for key in record if key.startswith(_OWN_PREFIX)}:
        own_name = key.removeprefix(_OWN_PREFIX)
        names |= {key: own_name, own_name: f"{own_name}.value"}
    return [{names.get(key, key): value for key, value in record.items()} for record in records]


def _with_weights_if_any(edges: list[Record]) -> list[Record]:
    """GEXF leaves out a weight of one."""
    if any(edge["weight"] for edge in edges):
        return [edge | {"weight": edge["weight"] or "1"} for edge in edges]
    return [{key: value for key, value in edge.items() if key != "weight"} for edge in edges]


def _typed(table: Table, owner: ElementList) -> Table:
    types = {f"{x}.value" if f"{x}.value" in table.names else x: word for x, word in owner.types.items()}
    table = with_declared_types(table, types)
    for title, type_word in types.items():
        if type_word in ("listfloat", "listdouble") and title in table.names:
            table = with_vectors(table, title, table.cells[title])
    return table


def _value(text: str | None, declared: str) -> Any:
    """A list is `[a, "b, c"]` in version 1.3, and before that `a|b`, `a;b` or `a,b`."""
    if not text or not declared.startswith("list"):
        return text or None
    if text.startswith("[") and text.endswith("]"):
        return [
            re.sub(r"\\(.)", r"\1", one + two) or bare.strip() for one, two, bare in _ITEM.findall(text[1:-1])
        ]
    return [item.strip() for item in text.split(next((mark for mark in "|;" if mark in text), ","))]


def _period(cell: Element) -> tuple[float, float]:
    """When a value starts and ends, to sort by."""
    start = cell.get("start") or cell.get("startopen") or cell.get("timestamp")
    end = cell.get("end") or cell.get("endopen")
    return _time(start) if start else -math.inf, _time(end) if end else math.inf


def _time(text: str) -> float:
    if not re.match(r"\d{4}-\d", text):
        return float(text)
    moment = datetime.fromisoformat(text)
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


def _layout(node: Element) -> Record:
    layout: Record = {}
    for child in node:
        if child.tag in ("position", "color"):
            layout |= {key: value for key, value in child.items() if key in DRAWING}
        elif child.tag == "size":
            layout["size"] = child.get("value")
    return layout
