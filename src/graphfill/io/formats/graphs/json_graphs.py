"""JSON that lists nodes and edges, as D3, NetworkX, Cytoscape, Graphology, Kumu and APOC write it."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pyarrow as pa

from graphfill.columns.cells import with_column
from graphfill.errors import InputError
from graphfill.ingest.names import IDS, named, named_ends
from graphfill.ingest.table import Table
from graphfill.io.formats.graphs.json_tables import are_records, flat_record, list_table, unwrapped_rows
from graphfill.io.formats.records import ENDS, Record, declared_graph, with_own, with_value_as_weight
from graphfill.io.formats.request import EDGE_NAMES, NODE_NAMES, NamedTables

# All that an element of Cytoscape.js has.
_CYTOSCAPE_KEYS = {"data", "position", "group", "classes", "style", "removed", "locked", "grabbable"}
_CYTOSCAPE_KEYS |= {"grabbed", "pannable", "selected", "selectable", "scratch", "css"}


def listed_graph(path: Path, content: Any) -> NamedTables | None:
    """The edges and the nodes of a file that lists them; None for any other."""
    if isinstance(content, list):
        content = _sorted_elements(content)
    if not isinstance(content, dict):
        return None
    if all(map(are_records, content.values())):
        content = {key.lower(): part for key, part in content.items()}
    points = unwrapped_rows(next((content[key] for key in (*NODE_NAMES, "items") if content.get(key)), None))
    links = _links(content, points)
    if links is None:
        return listed_graph(path, _inner_graph(path, content))
    if not all(isinstance(link, dict | list) for link in links):
        return None
    edges = list_table(path, [_element(link, ENDS) for link in links])
    edges = with_value_as_weight(replace(edges, directed=_direction(content)))
    if not points:
        return {"edges": edges}
    if isinstance(points, dict):
        points = [with_own({"id": key}, flat_record(values)) for key, values in points.items()]
    nodes = list_table(path, [_element(node, ["id"]) for node in points])
    if "id" in nodes.names and not nodes.cells["id"].null_count:
        nodes = replace(nodes, id_column="id")
    if _ends_are_positions(edges, nodes):
        edges, nodes = _with_positions_resolved(edges, nodes)
    return declared_graph(edges, nodes)


def _sorted_elements(rows: list[Any]) -> Record | None:
    """APOC and Cytoscape.js put nodes and edges in one list."""
    if not rows or not are_records(rows):
        return None
    if all(row.get("type") in ("node", "relationship") and "id" in row for row in rows):
        lists: Record = {"node": [], "relationship": []}
        for row in rows:
            lists[row["type"]].append({key: value for key, value in row.items() if key != "type"})
        return {"edges": lists["relationship"], "nodes": lists["node"], "directed": True}
    if not all(map(_is_cytoscape_element, rows)):
        return None
    edges = [row for row in rows if row["data"].keys() >= set(ENDS)]
    return {"edges": edges, "nodes": [row for row in rows if not row["data"].keys() >= set(ENDS)]}


def _is_cytoscape_element(record: Record) -> bool:
    return isinstance(record.get("data"), dict) and record.keys() <= _CYTOSCAPE_KEYS


def _links(content: Record, points: Any) -> list[Any] | None:
    """The list of edges, or those in NetworkX's `adjacency`, which has a list for each of the `points`."""
    for key in (*EDGE_NAMES, "rels"):
        links = unwrapped_rows(content.get(key))
        if isinstance(links, list):
            return links
    if not are_records(points) or not isinstance(content.get("adjacency"), list):
        return None
    links = []
    for node, neighbours in zip(points, content["adjacency"], strict=True):
        for neighbour in neighbours:
            values = {key: value for key, value in neighbour.items() if key != "id"}
            links.append({"source": node["id"], "target": neighbour["id"], **values})
    return links


def _inner_graph(path: Path, content: Record) -> Any:
    """What an object wraps that has no edges of its own."""
    graphs = content.get("graphs")
    if not graphs or not are_records(graphs):
        return next((content[key] for key in ("elements", "graph", "network") if content.get(key)), None)
    if len(graphs) > 1:
        raise InputError(f"{path} holds {len(graphs):,} graphs. Save each in a file of its own.")
    return graphs[0]


def _direction(content: Record) -> bool | None:
    """NetworkX says `directed`, and Graphology has a `type` among its `options`."""
    if isinstance(content.get("directed"), bool):
        return bool(content["directed"])
    options = content["options"] if isinstance(content.get("options"), dict) else {}
    return {"directed": True, "undirected": False}.get(str(options.get("type")))


def _element(record: Any, own: Sequence[str]) -> Any:
    """A node's or an edge's values, with an id for an end that is given as the whole node.

    One that is no object is its `own` id or ends, perhaps with NetworkX's dict of values after them.
    """
    if isinstance(record, list) and len(record) == len(own) + 1 and isinstance(record[-1], dict):
        return with_own(dict(zip(own, record, strict=False)), record[-1])
    if not isinstance(record, dict):
        return record if len(own) > 1 else {"id": record}
    if _is_cytoscape_element(record):
        position = {
            key: value for key, value in record.get("position", {}).items() if key not in record["data"]
        }
        return record["data"] | position
    for pair in named_ends([key for key, value in record.items() if isinstance(value, dict)]):
        record = record | {end: record[end].get("id", record[end].get("index")) for end in pair}
    properties = record.get("properties")
    if isinstance(properties, dict):
        return with_own({key: value for key, value in record.items() if key != "properties"}, properties)
    return record


def _ends_are_positions(edges: Table, nodes: Table) -> bool:
    """D3's older files give each end as a position in the list of nodes, whether or not those have ids."""
    if not set(ENDS) <= set(edges.names):
        return False
    ends = {str(end) for name in ENDS for end in edges.cells[name].to_pylist()}
    if not ends <= set(map(str, range(len(nodes.cells)))):
        return False
    keys = named(nodes.names, (*IDS, "name", "label")) if named(nodes.names, IDS) else nodes.names
    return not any(ends <= set(map(str, nodes.cells[key].to_pylist())) for key in keys)


def _with_positions_resolved(edges: Table, nodes: Table) -> tuple[Table, Table]:
    """The ends become the nodes' ids or, if they have none, the positions do."""
    if nodes.id_column is None:
        nodes = nodes.with_first_column("id", pa.array(map(str, range(len(nodes.cells))), pa.string()))
        return edges, replace(nodes, id_column=nodes.names[0])
    cells = edges.cells
    for name in ENDS:
        cells = with_column(cells, name, nodes.cells["id"].take(cells[name].cast(pa.int64())))
    stored_types = {name: kind for name, kind in edges.stored_types.items() if name not in ENDS}
    note = f"The links of {edges.name} are read as positions in its list of nodes, not as ids."
    return replace(edges, cells=cells, stored_types=stored_types).with_notes(note), nodes
