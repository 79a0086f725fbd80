"""JSON and JSON Lines. Numbers keep their exact text."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import pyarrow as pa

from graphfill.errors import InputError
from graphfill.ingest.names import IDS, distinct_names, named
from graphfill.ingest.sheet import Sheet
from graphfill.io.files import MOST_DOCUMENT_BYTES, format_of, read_utf8, refusing
from graphfill.io.formats.headers import names_columns

# The keys under which Cytoscape and Graphology keep an element's values.
_WRAPPERS = ("data", "attributes")


def records_sheet(name: str, records: Iterable[Mapping[str, Any]], first: Iterable[str] = ()) -> Sheet:
    """A column for each key that any record has, after those that come `first`."""
    columns: dict[str, list[Any]] = {key: [] for key in first}
    count = 0
    for record in records:
        for key, value in record.items():
            column = columns.setdefault(key, [])
            column.extend([None] * (count - len(column)))
            column.append(value)
        count += 1
    arrays = [_column(column + [None] * (count - len(column))) for column in columns.values()]
    return Sheet(name, pa.table(arrays, names=distinct_names(columns)), notation="typed")


def _column(values: list[Any]) -> pa.Array:
    if any(isinstance(value, list) for value in values):
        lists = [value if value is None or isinstance(value, list) else [value] for value in values]
        return pa.array([items and list(map(_text, items)) for items in lists], pa.list_(pa.string()))
    return pa.array(map(_text, values), pa.string(), size=len(values))


def _text(value: Any) -> str | None:
    return value if value is None or isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _flat(record: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Nested objects become dotted names, and a wrapper is left out of a name where that hides no other."""
    flat = {}
    for key, value in record.items():
        if isinstance(value, dict):
            bare = not prefix and key in _WRAPPERS and record.keys().isdisjoint(value)
            flat.update(_flat(value, "" if bare else f"{prefix}{key}."))
        else:
            flat[prefix + key] = value
    return flat


def _load(path: Path, encoding: str | None) -> Any:
    text = read_utf8(path, encoding, MOST_DOCUMENT_BYTES).decode()
    decoder = json.JSONDecoder(
        parse_int=str, parse_float=str, parse_constant=str, object_pairs_hook=_distinct_keys
    )
    if format_of(path) == ".json" and not re.match(r"\s*\{[^\n]*\}\s*\n\s*\{", text):
        return decoder.decode(text)
    records = []
    for number, line in enumerate(text.split("\n"), 1):
        try:
            records += [decoder.decode(line)] if line.strip() else []
        except json.JSONDecodeError as error:
            raise InputError(f"{path}, line {number} is cut short or is not JSON: {error.msg}.") from None
    return records


def _distinct_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    record: dict[str, Any] = {}
    for key, value in pairs:
        if record.setdefault(key, value) != value:
            raise ValueError(f"the key {key!r} comes twice, with {record[key]!r:.40} and {value!r:.40}")
    return record


def _list_sheet(path: Path, rows: Any) -> Sheet:
    if isinstance(rows, list) and rows and all(isinstance(row, list) for row in rows):
        sheet = records_sheet(
            str(path), ({f"column{at}": cell for at, cell in enumerate(row, 1)} for row in rows)
        )
        sheet.has_header = False
        return sheet
    if not isinstance(rows, list) or not all(isinstance(row, dict) for row in rows):
        raise InputError(f"{path} must hold a list of records, or an object from each id to a list.")
    return records_sheet(str(path), map(_flat, rows), [] if rows else ["source", "target"])


def _as_records(content: Any) -> Any:
    """The records in an object that only wraps them, or in pandas' layouts by column; else `content`."""
    if not isinstance(content, dict) or not content:
        return content
    if isinstance(content.get("columns"), list) and isinstance(content.get("data"), list):
        return [dict(zip(content["columns"], row, strict=True)) for row in content["data"]]
    for key in ("nodes", "data") if len(content) > 1 else content:
        if isinstance(rows := content.get(key), list) and rows and all(isinstance(row, dict) for row in rows):
            return rows
    parts = list(content.values())
    by_column = all(isinstance(part, dict) and part.keys() == parts[0].keys() for part in parts)
    if by_column and names_columns(list(content)):
        return [{name: part[row] for name, part in content.items()} for row in parts[0]]
    return content


def _listed_nodes(path: Path, rows: Any, edges: Sheet) -> Sheet:
    """A graph's own nodes. In D3's older files they have no ids, and the links give their positions."""
    nodes = _list_sheet(path, rows)
    if not named(nodes.names, IDS) and {"source", "target"} <= set(edges.names):
        ends = {str(end) for name in ("source", "target") for end in edges.cells[name].to_pylist()}
        positions = list(map(str, range(len(nodes.cells))))
        if ends <= set(positions) and not any(
            ends <= set(map(str, column.to_pylist())) for column in nodes.cells.columns
        ):
            nodes.cells, nodes.id_column = nodes.cells.add_column(0, "id", pa.array(positions)), "id"
    return nodes


def read_json_nodes(path: Path, encoding: str | None) -> Sheet:
    """A list of records, or an object from each id to a list or a record."""
    with refusing(path, "JSON", ValueError):
        content = _as_records(_load(path, encoding))
        if not isinstance(content, dict):
            return _list_sheet(path, content)
        rows = [
            {**(cell if isinstance(cell, dict) else {"features": cell}), "id": key}
            for key, cell in content.items()
        ]
        sheet = records_sheet(str(path), map(_flat, rows), ["id"])
    sheet.id_column = "id"
    return sheet


def _edges_from(source: str, others: list[Any] | dict[str, Any]) -> Iterator[dict[str, Any]]:
    """The edges to a list of neighbours, or to the keys of an object of each edge's values."""
    for other in others:
        values = others[other] if isinstance(others, dict) else {}
        if not isinstance(values, dict) or isinstance(other, dict | list):
            raise ValueError(f"{source!r} must map to a list of ids, or each neighbour to an object")
        yield {**_flat(values), "source": source, "target": other}


def read_json_graph(path: Path, encoding: str | None) -> tuple[Sheet, Sheet | None]:
    """A list of edges, an object from each id to its neighbours, or an object with `nodes` and `links`."""
    with refusing(path, "JSON", ValueError):
        content = _load(path, encoding)
        if not isinstance(content, dict):
            return _list_sheet(path, content), None
        if isinstance(content.get("elements"), dict):
            content = content["elements"]
        links = content.get("links", content.get("edges"))
        if isinstance(links, list) and all(isinstance(link, dict | list) for link in links):
            edges = _list_sheet(path, links)
            edges.directed = content["directed"] if isinstance(content.get("directed"), bool) else None
            return edges, _listed_nodes(path, content["nodes"], edges) if content.get("nodes") else None
        if (rows := _as_records(content)) is not content:
            return _list_sheet(path, rows), None
        if not all(isinstance(others, list | dict) for others in content.values()):
            raise InputError(f"{path} must map each id to the list of its neighbours.")
        pairs = (edge for key, others in content.items() for edge in _edges_from(key, others))
        nodes = records_sheet(str(path), ({"id": key} for key in content), ["id"])
        nodes.id_column = "id"
        return records_sheet(str(path), pairs, ["source", "target"]), nodes
