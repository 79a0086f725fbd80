"""JSON (Lines): tables, and graphs as D3, NetworkX, Cytoscape, Graphology, Kumu and APOC write them."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa

from graphfill.columns.cells import is_list, with_column
from graphfill.errors import InputError
from graphfill.ingest.names import IDS, named, named_ends
from graphfill.ingest.table import Table
from graphfill.io.files import format_of, refusing
from graphfill.io.formats.adjacency_lists import are_mutual, nominations
from graphfill.io.formats.headers import Grid, names_columns, occur
from graphfill.io.formats.records import (
    ENDS,
    Numeral,
    Record,
    declare_graph,
    declare_value_as_weight,
    graph_tables,
    records_table,
    with_own,
)
from graphfill.io.formats.request import EDGE_NAMES, NODE_NAMES, Request, Tables
from graphfill.io.formats.sociomatrix import read_sociomatrix, split_sociomatrix

# The keys under which an element keeps its values.
_WRAPPERS = ("data", "attributes", "properties", "metadata")
# What Cytoscape.js keeps beside an element's data.
_VIEW = {"position", "group", "classes", "style", "removed", "locked", "grabbable", "grabbed", "pannable"}
_VIEW |= {"selected", "selectable", "scratch", "css"}


def read_json(request: Request) -> Tables:
    path = request.path
    with refusing(path, "JSON", ValueError):
        content = _load(path, request.text())
    try:
        return _tables(request, content)
    except InputError:
        raise
    except (AttributeError, KeyError, TypeError, ValueError, RecursionError):
        raise InputError(
            f"{path} is JSON in a layout that is not read. Save it as lists of nodes and links."
        ) from None


def _tables(request: Request, content: Any) -> Tables:
    path = request.path
    if tables := _graph(path, content):
        return tables
    rows = _as_records(content, request.beside)
    if request.role == "graph" and _lists_neighbours(rows):
        rows = {str(node): others for node, others in enumerate(rows)}
    if not isinstance(rows, dict):
        table = _list_table(path, rows)
        is_grid = (
            request.role == "graph"
            and not table.has_header
            and not any(map(is_list, table.cells.schema.types))
        )
        found = read_sociomatrix(Grid(table.name, table.cells)) if is_grid else None
        if (
            request.role == "graph"
            and request.may_reshape
            and not any(map(is_list, table.cells.schema.types[:1]))
        ):
            found = found or nominations(table) or split_sociomatrix(table)
        return found or {path.name: table}
    if request.role == "graph":
        return _neighbours(path, rows)
    records = (
        {**(cell if isinstance(cell, dict) else {"features": cell}), "id": key} for key, cell in rows.items()
    )
    table = records_table(str(path), map(_flat, records), ["id"])
    table.id_column = "id"
    return {path.name: table}


def _load(path: Path, text: str) -> Any:
    decoder = json.JSONDecoder(
        parse_int=Numeral, parse_float=Numeral, parse_constant=Numeral, object_pairs_hook=_distinct_keys
    )
    if format_of(path) not in (".jsonl", ".ndjson") and not re.match(r"\s*\{[^\n]*\}\s*\n\s*\{", text):
        return decoder.decode(text)
    records = []
    for number, line in enumerate(text.split("\n"), 1):
        try:
            records += [decoder.decode(line)] if line.strip() else []
        except json.JSONDecodeError as error:
            raise InputError(f"{path}, line {number} is cut short or is not JSON: {error.msg}.") from None
    return records


def _distinct_keys(pairs: list[tuple[str, Any]]) -> Record:
    record: Record = {}
    for key, value in pairs:
        if record.setdefault(key, value) != value:
            raise ValueError(f"the key {key!r} comes twice, with {record[key]!r:.40} and {value!r:.40}")
    return record


def _flat(record: Mapping[str, Any], prefix: str = "") -> Record:
    """Nested objects become dotted names, and a wrapper is left out of a name where that hides no other."""
    flat = {}
    for key, value in record.items():
        if isinstance(value, dict):
            bare = not prefix and key in _WRAPPERS and record.keys().isdisjoint(value)
            flat.update(_flat(value, "" if bare else f"{prefix}{key}."))
        else:
            flat[prefix + key] = value
    return flat


def _are_records(rows: Any) -> bool:
    return isinstance(rows, list) and all(isinstance(row, dict) for row in rows)


def _lists_neighbours(rows: Any) -> bool:
    """Whether list i has the numbers of node i's neighbours, as igraph's `get_adjlist` gives them."""
    if not isinstance(rows, list) or not all(isinstance(row, list) for row in rows):
        return False
    if len(sizes := set(map(len, rows))) < 2 or not all(isinstance(x, Numeral) for row in rows for x in row):
        return False
    return min(sizes) < 2 or are_mutual({str(node): set(row) for node, row in enumerate(rows)})


def _list_table(path: Path, rows: Any) -> Table:
    if isinstance(rows, list) and rows and all(isinstance(row, list) for row in rows):
        if all(type(cell) is str for cell in rows[0]) and names_columns(rows[0], first_only=True):
            return records_table(
                str(path), (dict(zip(rows[0], row, strict=True)) for row in rows[1:]), rows[0]
            )
        table = records_table(
            str(path), ({f"column{at}": cell for at, cell in enumerate(row, 1)} for row in rows)
        )
        table.has_header = False
        return table
    if not _are_records(rows):
        raise InputError(f"{path} must hold a list of records, or an object from each id to a list.")
    return records_table(str(path), map(_flat, rows), () if rows else ENDS)


def _as_records(content: Any, beside: Iterable[Table] = ()) -> Any:
    """The records in an object that only wraps them, or in a layout of pandas; else `content`.

    `beside` has the edges, whose ids tell the rows from the columns.
    """
    if not isinstance(content, dict) or not content:
        return content
    if isinstance(content.get("columns"), list) and isinstance(content.get("data"), list):
        rows = [dict(zip(content["columns"], row, strict=True)) for row in content["data"]]
        is_keyed = "index" not in content or names_columns(list(map(str, content["columns"])))
        return (
            rows if is_keyed else [{"index": x} | row for x, row in zip(content["index"], rows, strict=True)]
        )
    for key in ("nodes", "data") if len(content) > 1 else content:
        if content.get(key) and _are_records(content[key]):
            return content[key]
    parts, is_named = list(content.values()), names_columns(list(content))
    if is_named and not any(isinstance(part, list | dict) for part in parts):
        return [content]
    if is_named and all(isinstance(part, list) and len(part) == len(parts[0]) for part in parts):
        return [dict(zip(content, row, strict=True)) for row in zip(*parts, strict=True)]
    if not all(isinstance(part, dict) and part.keys() == parts[0].keys() for part in parts):
        return content
    if is_named:
        return [{name: part[row] for name, part in content.items()} for row in parts[0]]
    if any(occur(list(parts[0]), x.cells) and not occur(list(content), x.cells) for x in beside):
        return {row: {name: part[row] for name, part in content.items()} for row in parts[0]}
    return parts if named_ends(list(parts[0])) else content


def _graph(path: Path, content: Any) -> Tables | None:
    """The edges and the nodes of a file that lists both."""
    if isinstance(content, list):
        content = _sorted_elements(content)
    if not isinstance(content, dict):
        return None
    if all(isinstance(part, list) and _are_records(part) for part in content.values()):
        content = {key.lower(): part for key, part in content.items()}
    links = next(
        (x for key in (*EDGE_NAMES, "rels") if isinstance(x := _as_records(content.get(key)), list)), None
    )
    points = _as_records(next((content[key] for key in (*NODE_NAMES, "items") if content.get(key)), None))
    if links is None and _are_records(points) and isinstance(content.get("adjacency"), list):
        rows = zip(points, content["adjacency"], strict=True)
        links = [
            {"source": node["id"], "target": edge.pop("id"), **edge} for node, edges in rows for edge in edges
        ]
    if links is None:
        if _are_records(graphs := content.get("graphs", [])) and len(graphs) > 1:
            raise InputError(f"{path} holds {len(graphs):,} graphs. Save each in a file of its own.")
        inner = next((content[key] for key in ("elements", "graph", "network") if content.get(key)), None)
        return _graph(path, graphs[0] if graphs and _are_records(graphs) else inner)
    if not all(isinstance(link, dict | list) for link in links):
        return None
    edges = _list_table(path, [_element(link, ENDS) for link in links])
    options = content["options"] if isinstance(content.get("options"), dict) else {}
    edges.directed = {"directed": True, "undirected": False}.get(str(options.get("type")))
    edges.directed = content["directed"] if isinstance(content.get("directed"), bool) else edges.directed
    declare_value_as_weight(edges)
    if not points:
        return {"edges": edges}
    if isinstance(points, dict):
        points = [with_own({"id": key}, _flat(values)) for key, values in points.items()]
    nodes = _list_table(path, [_element(node, ["id"]) for node in points])
    nodes.id_column = "id" if "id" in nodes.names and not nodes.cells["id"].null_count else None
    if set(ENDS) <= set(edges.names):
        _resolve_positions(edges, nodes)
    return declare_graph(edges, nodes)


def _sorted_elements(rows: list[Any]) -> Record | None:
    """APOC and Cytoscape.js put nodes and edges in one list."""
    if not rows or not _are_records(rows):
        return None
    if all(row.get("type") in ("node", "relationship") and "id" in row for row in rows):
        is_edge, directed = [row.pop("type") == "relationship" for row in rows], True
    elif all(isinstance(row.get("data"), dict) and row.keys() <= _VIEW | {"data"} for row in rows):
        is_edge, directed = [set(ENDS) <= row["data"].keys() for row in rows], None
    else:
        return None
    edges, nodes = (
        [row for row, kind in zip(rows, is_edge, strict=True) if kind is side] for side in (True, False)
    )
    return {"edges": edges, "nodes": nodes, "directed": directed}


def _element(record: Any, own: Sequence[str]) -> Any:
    """A node's or an edge's values, with an id for an end that is given as the whole node.

    One that is no object is its `own` id or ends, perhaps with NetworkX's dict of values after them.
    """
    if isinstance(record, list) and len(record) == len(own) + 1 and isinstance(record[-1], dict):
        return with_own(dict(zip(own, record, strict=False)), record[-1])
    if not isinstance(record, dict):
        return record if len(own) > 1 else {"id": record}
    if isinstance(record.get("data"), dict) and record.keys() <= _VIEW | {"data"}:
        return record["data"] | {
            key: value for key, value in record.get("position", {}).items() if key not in record["data"]
        }
    for pair in named_ends([key for key, value in record.items() if isinstance(value, dict)]):
        record = record | {end: record[end].get("id", record[end].get("index")) for end in pair}
    inner = record.get("properties")
    if isinstance(inner, dict):
        return with_own({key: value for key, value in record.items() if key != "properties"}, inner)
    return record


def _resolve_positions(edges: Table, nodes: Table) -> None:
    """D3's older files give each end as a position in the list of nodes, whether or not those have ids."""
    ends = {str(end) for name in ENDS for end in edges.cells[name].to_pylist()}
    positions = list(map(str, range(len(nodes.cells))))
    keys = named(nodes.names, (*IDS, "name", "label")) if named(nodes.names, IDS) else nodes.names
    if not ends <= set(positions) or any(ends <= set(map(str, nodes.cells[key].to_pylist())) for key in keys):
        return
    if nodes.id_column is None:
        nodes.cells, nodes.id_column = nodes.cells.add_column(0, "id", pa.array(positions)), "id"
        return
    for name in ENDS:
        ids = nodes.cells["id"].take(edges.cells[name].cast(pa.int64()))
        edges.cells = with_column(edges.cells, name, ids)
        edges.stored_types.pop(name, None)
    edges.notes.append(f"The links of {edges.name} are read as positions in its list of nodes, not as ids.")


def _neighbours(path: Path, content: Record) -> Tables:
    """An object from each id to its neighbours, which are a list or the keys of each edge's values."""

    def edges() -> Iterator[Record]:
        for source, others in content.items():
            if not isinstance(others, list | dict):
                raise InputError(f"{path} must map each id to the list of its neighbours.")
            for other in others:
                values = others[other] if isinstance(others, dict) else {}
                values = {"weight": values} if isinstance(values, Numeral) else values
                if not isinstance(values, dict) or isinstance(other, dict | list):
                    raise InputError(
                        f"In {path}, {source!r} must map to a list of ids, or each id to an object."
                    )
                yield with_own({"source": source, "target": other}, _flat(values))

    return graph_tables(path, ({"id": key} for key in content), list(edges()))
