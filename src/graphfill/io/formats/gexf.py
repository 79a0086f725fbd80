"""GEXF 1.1 to 1.3. A dynamic graph is read as a static one, with each attribute's latest value."""

import math
import re
from datetime import UTC, datetime
from typing import Any
from xml.etree.ElementTree import Element

from graphfill.io.files import refusing
from graphfill.io.formats.exports import as_vectors, declare_types
from graphfill.io.formats.records import DRAWING, OWN_KEYS, Record, graph_tables, with_own
from graphfill.io.formats.request import Request, Tables
from graphfill.io.formats.xml_files import elements

_ITEM = re.compile(r"""\s*(?:"((?:[^"\\]|\\.)*)"|'((?:[^'\\]|\\.)*)'|([^,]+))""")


def read_gexf(request: Request) -> Tables:
    titles: dict[str, dict[str, str]] = {part: {} for part in OWN_KEYS}
    defaults: dict[str, Record] = {part: {} for part in OWN_KEYS}
    types: dict[str, dict[str, str]] = {part: {} for part in OWN_KEYS}
    records: dict[str, list[Record]] = {part: [] for part in OWN_KEYS}
    drawing: set[str] = set()
    directions, default_direction = [], None
    with refusing(request.path, "GEXF", ValueError):
        for element in elements(request.path, "gexf"):
            if element.tag == "attributes" and (part := element.get("class", "node")) in OWN_KEYS:
                for attribute in element.findall("attribute"):
                    key = attribute.get("id", "")
                    title = titles[part][key] = attribute.get("title") or key
                    word = types[part][title] = attribute.get("type", "")
                    defaults[part][title] = _value(attribute.findtext("default"), word)
            elif (part := element.tag) in OWN_KEYS:
                given = {
                    key: element.get(key) for key in ("label", "weight", "kind") if key in element.attrib
                }
                values = given | defaults[part]
                for cell in sorted(element.findall("attvalues/attvalue"), key=_period):
                    key = cell.get("for", cell.get("id", ""))
                    title = titles[part].get(key, key)
                    values[title] = _value(cell.get("value"), types[part].get(title, ""))
                if part == "node":
                    layout = {key: value for key, value in _layout(element).items() if key not in values}
                    drawing.update(layout)
                    values |= layout
                else:
                    values["weight"] = values.get("weight") or given.get("weight")
                    directions.append(element.get("type"))
                records[part].append(with_own({key: element.get(key) for key in OWN_KEYS[part]}, values))
                element.clear()
            elif element.tag == "graph":
                default_direction = element.get("defaultedgetype")
    # GEXF leaves out a weight of one.
    weighted = any(edge["weight"] for edge in records["edge"])
    for edge in records["edge"]:
        weight = edge.pop("weight")
        if weighted:
            edge["weight"] = weight or "1"
    directed = [(word or default_direction) == "directed" for word in directions]
    tables = graph_tables(request.path, records["node"], records["edge"], directed)
    tables["nodes"].drawing = [name for name in tables["nodes"].names if name in drawing]
    for part, own_names in OWN_KEYS.items():
        table = tables[f"{part}s"]
        declared = {name: word for name, word in types[part].items() if name not in own_names}
        declare_types(table, declared)
        for name, word in declared.items():
            if word in ("listfloat", "listdouble") and name in table.names:
                as_vectors(table, name, table.cells[name])
    return tables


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
