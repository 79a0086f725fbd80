"""JSON and JSON Lines. Numbers keep their exact text."""

import json
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from graphfill.columns.numbers import parse_numbers
from graphfill.errors import InputError
from graphfill.io.files import MOST_DOCUMENT_BYTES, format_of, read_utf8, refusing
from graphfill.tables.names import distinct_names
from graphfill.tables.sheet import Sheet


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
    return Sheet(name, pa.table(arrays, names=distinct_names(columns)))


def _column(values: list[Any]) -> pa.Array:
    if any(isinstance(value, list) for value in values):
        lists = [value if value is None or isinstance(value, list) else [value] for value in values]
        return pa.array([items and list(map(_text, items)) for items in lists], pa.list_(pa.string()))
    return pa.array(map(_text, values), pa.string(), size=len(values))


def _text(value: Any) -> str | None:
    return value if value is None or isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _flat(record: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Nested objects become dotted names."""
    flat = {}
    for key, value in record.items():
        if isinstance(value, dict):
            flat.update(_flat(value, f"{prefix}{key}."))
        else:
            flat[prefix + key] = value
    return flat


def _spread_vectors(sheet: Sheet) -> Sheet:
    """Lists of one length that hold fractions are vectors, and become a column per entry."""
    columns = {}
    for name, column in zip(sheet.names, sheet.cells.columns, strict=True):
        columns[name] = column
        if (
            pa.types.is_list(column.type)
            and len(sizes := pc.list_value_length(column).drop_null().unique()) == 1
        ):
            numbers = parse_numbers(column.combine_chunks().flatten())
            if np.isfinite(numbers).all() and (numbers % 1).any():
                del columns[name]
                columns |= {
                    f"{name}_{place}": pc.list_element(column, place) for place in range(sizes[0].as_py())
                }
    sheet.cells = pa.table(columns)
    return sheet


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
    return _spread_vectors(records_sheet(str(path), map(_flat, rows), [] if rows else ["source", "target"]))


def read_json_nodes(path: Path, encoding: str | None) -> Sheet:
    """A list of records, or an object from each id to a list or a record."""
    with refusing(path, "JSON", ValueError):
        content = _load(path, encoding)
        if not isinstance(content, dict):
            return _list_sheet(path, content)
        rows = [
            {**(cell if isinstance(cell, dict) else {"features": cell}), "id": key}
            for key, cell in content.items()
        ]
        sheet = _spread_vectors(records_sheet(str(path), map(_flat, rows), ["id"]))
    sheet.id_column = "id"
    return sheet


def read_json_graph(path: Path, encoding: str | None) -> tuple[Sheet, Sheet | None]:
    """A list of edges, an object from each id to its neighbours, or an object with `nodes` and `links`."""
    with refusing(path, "JSON", ValueError):
        content = _load(path, encoding)
        if not isinstance(content, dict):
            return _list_sheet(path, content), None
        links = content.get("links", content.get("edges"))
        if isinstance(links, list) and all(isinstance(link, dict | list) for link in links):
            edges = _list_sheet(path, links)
            edges.directed = content["directed"] if isinstance(content.get("directed"), bool) else None
            return edges, _list_sheet(path, content["nodes"]) if content.get("nodes") else None
        if not all(isinstance(others, list) for others in content.values()):
            raise InputError(f"{path} must map each id to the list of its neighbours.")
        pairs = ({"source": key, "target": other} for key, others in content.items() for other in others)
        nodes = records_sheet(str(path), ({"id": key} for key in content), ["id"])
        nodes.id_column = "id"
        return records_sheet(str(path), pairs, ["source", "target"]), nodes
