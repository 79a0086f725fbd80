"""GraphML, also as yEd and Neo4j's APOC write it."""

from xml.etree.ElementTree import Element

from graphfill.errors import InputError
from graphfill.io.formats.exports import declare_types
from graphfill.io.formats.records import OWN_KEYS, Record, graph_tables, with_own
from graphfill.io.formats.request import Request, Tables
from graphfill.io.formats.xml_files import elements


def read_graphml(request: Request) -> Tables:
    names: dict[str, dict[str, str | None]] = {part: {} for part in OWN_KEYS}
    defaults: dict[str, Record] = {part: {} for part in OWN_KEYS}
    types: dict[str, dict[str, str]] = {part: {} for part in OWN_KEYS}
    records: dict[str, list[Record]] = {part: [] for part in OWN_KEYS}
    directions, default_direction = [], False
    for element in elements(request.path, "graphml"):
        if element.tag == "key":
            key = element.get("id", "")
            name = None if element.get("yfiles.type") else element.get("attr.name") or key
            for part in OWN_KEYS:
                if element.get("for", "all") in (part, "all"):
                    names[part][key] = name
                    if name is not None:
                        defaults[part][name] = element.findtext("default") or None
                        types[part][name] = element.get("attr.type", "")
        elif (part := element.tag) in OWN_KEYS:
            own = {key: element.get(key) for key in OWN_KEYS[part]}
            records[part].append(with_own(own, defaults[part] | _values(element, names[part])))
            if part == "edge":
                directions.append(element.get("directed"))
            element.clear()
        elif element.tag == "graph":
            default_direction = element.get("edgedefault") == "directed"
        elif element.tag == "hyperedge":
            raise InputError(f"{request.path} has hyperedges. Only edges between two nodes can be used.")
    directed = [default_direction if word is None else word in ("true", "1") for word in directions]
    tables = graph_tables(request.path, records["node"], records["edge"], directed)
    for part, own_names in OWN_KEYS.items():
        declare_types(
            tables[f"{part}s"], {name: word for name, word in types[part].items() if name not in own_names}
        )
    return tables


def _values(element: Element, names: dict[str, str | None]) -> Record:
    """A key that was never declared is its own name. Of yEd's graphics, only the label is kept."""
    values: Record = {key: element.get(key) for key in ("labels", "label") if key in element.attrib}
    drawn = None
    for data in element.findall("data"):
        key = data.get("key", "")
        if len(data):
            labels = (
                part.text for part in data.iter() if part.tag in ("NodeLabel", "EdgeLabel", "Label.Text")
            )
            drawn = next((text.strip() for text in labels if text and text.strip()), drawn)
        elif (name := names.get(key, key)) is not None:
            values[name] = data.text
    if drawn and not values.get("label"):
        values["label"] = drawn
    return values
