"""GraphML, also as yEd and Neo4j's APOC write it."""

from xml.etree.ElementTree import Element

from graphfill.errors import InputError
from graphfill.io.formats.graphs.xml_files import ElementList, elements
from graphfill.io.formats.records import ENDS, Record, graph_tables
from graphfill.io.formats.request import NamedTables, ReadRequest
from graphfill.io.formats.tool_headers import with_declared_types


def read_graphml(request: ReadRequest) -> NamedTables:
    nodes = ElementList(own_keys=("id",))
    edges = ElementList(own_keys=ENDS)
    directions = []
    directed_by_default = False
    for element in elements(request.path, "graphml"):
        if element.tag == "key":
            _declare_key(element, {"node": nodes, "edge": edges})
        elif element.tag == "node":
            nodes.add(element, _values(element, nodes))
        elif element.tag == "edge":
            directions.append(element.get("directed"))
            edges.add(element, _values(element, edges))
        elif element.tag == "graph":
            directed_by_default = element.get("edgedefault") == "directed"
        elif element.tag == "hyperedge":
            raise InputError(f"{request.path} has hyperedges. Only edges between two nodes can be used.")
    directed = [directed_by_default if word is None else word in ("true", "1") for word in directions]
    tables = graph_tables(request.path, nodes.records, edges.records, directed)
    return {
        "edges": with_declared_types(tables["edges"], edges.types),
        "nodes": with_declared_types(tables["nodes"], nodes.types),
    }


def _declare_key(key: Element, lists: dict[str, ElementList]) -> None:
    """A key of yEd's graphics gets no title, so that its data are passed over."""
    code = key.get("id", "")
    for kind, owner in lists.items():
        if key.get("for", "all") not in (kind, "all"):
            continue
        if key.get("yfiles.type"):
            owner.titles[code] = ""
        else:
            title = key.get("attr.name") or code
            owner.declare(code, title, key.get("attr.type", ""), default=key.findtext("default") or None)


def _values(element: Element, owner: ElementList) -> Record:
    """A key that was never declared is its own name. Of yEd's graphics, only the label is kept."""
    values: Record = {key: element.get(key) for key in ("labels", "label") if key in element.attrib}
    drawn_label = None
    for data in element.findall("data"):
        code = data.get("key", "")
        title = owner.titles.get(code, code)
        if len(data):
            drawn_label = _drawn_label(data) or drawn_label
        elif title:
            values[title] = data.text
    if drawn_label and not values.get("label"):
        values["label"] = drawn_label
    return owner.defaults | values


def _drawn_label(graphics: Element) -> str | None:
    texts = (part.text for part in graphics.iter() if part.tag in ("NodeLabel", "EdgeLabel", "Label.Text"))
    return next((text.strip() for text in texts if text and text.strip()), None)
