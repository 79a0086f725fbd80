"""Read GraphML, GEXF and GML, each as a sheet of edges and a sheet of nodes.

The XML formats are read here and not by NetworkX, which refuses GEXF 1.3 and does not keep a cell's text.
"""

import io
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import iterparse

from graphfill.errors import InputError
from graphfill.ingest.names import named
from graphfill.ingest.sheet import Sheet
from graphfill.io.files import MOST_DOCUMENT_BYTES, read_bytes, read_utf8, refusing
from graphfill.io.formats.records import records_sheet

DRAWING = ("x", "y", "z", "size", "r", "g", "b", "color")
Record = dict[str, Any]
_GML_NUMBER = re.compile(
    r'("[^"]*"|#.*|\b(?:directed|multigraph)\s+\d)|(?<=\s)([-+]?[\d.]+(?:[eE][-+]?\d+)?)(?=[\s\]])'
)


def _sheets(path: Path, nodes: list[Record], edges: list[Record], directed: bool) -> tuple[Sheet, Sheet]:
    edge_sheet = records_sheet(f"{path} (edges)", edges, ["source", "target"])
    node_sheet = records_sheet(f"{path} (nodes)", nodes, ["id"])
    edge_sheet.directed, node_sheet.id_column = directed, "id"
    return edge_sheet, node_sheet


def _record(element: Element, own: tuple[str, ...], values: Record) -> Record:
    """An element's `own` XML attributes, then its values, renamed if they would hide one of those."""
    record: Record = {key: element.get(key) for key in own}
    return record | {f"{key}.value" if key in own else key: value for key, value in values.items()}


def _elements(path: Path, root: str) -> Iterator[Element]:
    """Each element once it is complete, with no namespace in its tag."""
    source = io.BytesIO(read_bytes(path, MOST_DOCUMENT_BYTES).lstrip(b" \t\r\n"))
    with refusing(path, f"{root} XML", SyntaxError, LookupError, ValueError):
        try:
            for _, element in iterparse(source):
                element.tag = element.tag.rpartition("}")[2]
                yield element
        except DefusedXmlException:
            raise InputError(f"{path} declares XML entities, which are unsafe and are not read.") from None
    if element.tag != root:
        raise InputError(f"{path} is XML, but its root is <{element.tag}>, not <{root}>.")


def read_graphml(path: Path) -> tuple[Sheet, Sheet]:
    names: dict[str | None, str] = {}
    defaults: dict[str, Record] = {"node": {}, "edge": {}}
    records: dict[str, list[Record]] = {"node": [], "edge": []}
    directed = False
    for element in _elements(path, "graphml"):
        if element.tag == "key" and not element.get("yfiles.type"):
            name = names[element.get("id")] = element.get("attr.name") or element.get("id", "")
            for part in defaults:
                if element.get("for", "all") in (part, "all"):
                    defaults[part][name] = element.findtext("default") or None
        elif element.tag in records:
            given = {
                names[data.get("key")]: data.text
                for data in element.findall("data")
                if data.get("key") in names
            }
            own = ("id",) if element.tag == "node" else ("source", "target")
            records[element.tag].append(_record(element, own, defaults[element.tag] | given))
            directed |= element.get("directed") == "true"
            element.clear()
        elif element.tag == "graph":
            directed |= element.get("edgedefault") == "directed"
        elif element.tag == "hyperedge":
            raise InputError(f"{path} has hyperedges. Only edges between two nodes can be used.")
    edges, nodes = _sheets(path, records["node"], records["edge"], directed)
    nodes.drawing = named(nodes.names, DRAWING) if len(named(nodes.names, "xy")) == 2 else []
    return edges, nodes


def read_gexf(path: Path) -> tuple[Sheet, Sheet]:
    titles: dict[str, dict[str | None, str]] = {"node": {}, "edge": {}}
    defaults: dict[str, Record] = {"node": {}, "edge": {}}
    records: dict[str, list[Record]] = {"node": [], "edge": []}
    drawing: set[str] = set()
    directed = False
    for element in _elements(path, "gexf"):
        if element.tag == "attributes" and (part := element.get("class", "node")) in titles:
            for attribute in element.findall("attribute"):
                title = titles[part][attribute.get("id")] = attribute.get("title") or attribute.get("id", "")
                defaults[part][title] = attribute.findtext("default") or None
        elif (part := element.tag) in records:
            values = {
                key: element.get(key) for key in ("label", "weight", "kind") if key in element.attrib
            } | defaults[part]
            for cell in element.findall("attvalues/attvalue"):
                key = cell.get("for", cell.get("id", ""))
                values[titles[part].get(key, key)] = cell.get("value") or None
            if part == "node":
                layout = {key: value for key, value in _layout(element).items() if key not in values}
                drawing.update(layout)
                records[part].append(_record(element, ("id",), values | layout))
            else:
                values["weight"] = values.get("weight") or element.get("weight")
                records[part].append(_record(element, ("source", "target"), values))
                directed |= element.get("type") == "directed"
            element.clear()
        elif element.tag == "graph":
            directed |= element.get("defaultedgetype") == "directed"
    # GEXF leaves out a weight of one.
    weighted = any(edge["weight"] for edge in records["edge"])
    for edge in records["edge"]:
        edge.update({"weight": weight or "1"} if (weight := edge.pop("weight")) or weighted else {})
    edges, nodes = _sheets(path, records["node"], records["edge"], directed)
    nodes.drawing = [name for name in nodes.names if name in drawing]
    return edges, nodes


def _layout(node: Element) -> Record:
    layout: Record = {}
    for child in node:
        if child.tag in ("position", "color"):
            layout |= {key: value for key, value in child.items() if key in DRAWING}
        elif child.tag == "size":
            layout["size"] = child.get("value")
    return layout


def read_gml(path: Path, encoding: str | None) -> tuple[Sheet, Sheet]:
    import networkx as nx

    text = read_utf8(path, encoding, MOST_DOCUMENT_BYTES).decode()
    # NetworkX keeps the text of a quoted number, but reads 007 as 7.
    text = _GML_NUMBER.sub(lambda found: found[1] or f'"{found[2]}"', text)
    # Repeated edges are common, and NetworkX accepts them only in a multigraph.
    text = re.sub(r"\bgraph\s*\[", "graph [ multigraph 1 ", text, count=1)
    with refusing(path, "GML", nx.NetworkXError, ValueError, TypeError, AttributeError, IndexError):
        graph = nx.parse_gml(text, label=None)
    nodes = []
    drawing: set[str] = set()
    for node, values in graph.nodes(data=True):
        graphics = values.pop("graphics", None)
        layout = (
            {key: value for key, value in graphics.items() if key not in values}
            if isinstance(graphics, dict)
            else {}
        )
        drawing.update(layout)
        nodes.append({**layout, **values, "id": node})
    links = [
        {**values, "source": source, "target": target} for source, target, values in graph.edges(data=True)
    ]
    edges, sheet = _sheets(path, nodes, links, graph.is_directed())
    sheet.drawing = [name for name in sheet.names if name in drawing]
    return edges, sheet
