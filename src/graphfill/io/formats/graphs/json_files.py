"""JSON and JSON Lines: a graph, a table, a matrix, or each node's neighbours."""

import json
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from graphfill.errors import InputError
from graphfill.io.files import format_of, refusing
from graphfill.io.formats.graphs.json_graphs import listed_graph
from graphfill.io.formats.graphs.json_tables import flat_record, list_table, unwrapped_rows
from graphfill.io.formats.records import Numeral, Record, graph_tables, records_table, with_own
from graphfill.io.formats.request import NamedTables, ReadRequest
from graphfill.io.formats.text.sociomatrix import table_as_sociomatrix


def read_json(request: ReadRequest) -> NamedTables:
    path = request.path
    with refusing(path, "JSON", ValueError):
        content = _load(path, request.text())
    try:
        return listed_graph(path, content) or _other_tables(request, content)
    except InputError:
        raise
    except (AttributeError, KeyError, TypeError, ValueError, RecursionError):
        raise InputError(
            f"{path} is JSON in a layout that is not read. Save it as lists of nodes and links."
        ) from None


def _load(path: Path, text: str) -> Any:
    decoder = json.JSONDecoder(
        parse_int=Numeral, parse_float=Numeral, parse_constant=Numeral, object_pairs_hook=_distinct_keys
    )
    if format_of(path) not in (".jsonl", ".ndjson") and not re.match(r"\s*\{[^\n]*\}\s*\n\s*\{", text):
        return decoder.decode(text)
    records = []
    for number, line in enumerate(text.split("\n"), 1):
        try:
            if line.strip():
                records.append(decoder.decode(line))
        except json.JSONDecodeError as error:
            raise InputError(f"{path}, line {number} is cut short or is not JSON: {error.msg}.") from None
    return records


def _distinct_keys(pairs: list[tuple[str, Any]]) -> Record:
    record: Record = {}
    for key, value in pairs:
        if record.setdefault(key, value) != value:
            raise ValueError(f"the key {key!r} comes twice, with {record[key]!r:.40} and {value!r:.40}")
    return record


def _other_tables(request: ReadRequest, content: Any) -> NamedTables:
    """What a file holds that does not list both nodes and edges."""
    path = request.path
    rows = unwrapped_rows(content, request.beside)
    is_graph = request.role == "graph"
    if isinstance(rows, dict) and is_graph:
        return _neighbour_tables(path, rows)
    if isinstance(rows, dict):
        cells = {key: cell if isinstance(cell, dict) else {"features": cell} for key, cell in rows.items()}
        records = (flat_record(cell | {"id": key}) for key, cell in cells.items())
        return {path.name: replace(records_table(str(path), records, ["id"]), id_column="id")}
    if request.layout == "lists" or (is_graph and _lists_neighbours(rows)):
        return _neighbour_tables(path, {str(node): others for node, others in enumerate(rows)})
    table = list_table(path, rows)
    matrix = (
        table_as_sociomatrix(table, request.layout == "matrix") if is_graph and request.may_reshape else None
    )
    return matrix or {path.name: table}


def _lists_neighbours(rows: Any) -> bool:
    """Whether list i has the numbers of node i's neighbours, as igraph's `get_adjlist` gives them."""
    if not isinstance(rows, list) or not all(isinstance(row, list) for row in rows):
        return False
    sizes = set(map(len, rows))
    if len(sizes) < 2 or not all(isinstance(cell, Numeral) for row in rows for cell in row):
        return False
    # Lists of two and of three may be edges, of which some have a weight.
    pairs = {(str(node), other) for node, row in enumerate(rows) for other in row}
    return sizes != {2, 3} or all((other, node) in pairs for node, other in pairs)


def _neighbour_tables(path: Path, content: Record) -> NamedTables:
    """An object from each id to its neighbours, which are a list or the keys of each edge's values."""

    def edges() -> Iterator[Record]:
        for source, others in content.items():
            if not isinstance(others, list | dict):
                raise InputError(f"{path} must map each id to the list of its neighbours.")
            for other in others:
                values = others[other] if isinstance(others, dict) else {}
                if isinstance(values, Numeral):
                    values = {"weight": values}
                if not isinstance(values, dict) or isinstance(other, dict | list):
                    raise InputError(
                        f"In {path}, {source!r} must map to a list of ids, or each id to an object."
                    )
                yield with_own({"source": source, "target": other}, flat_record(values))

    return graph_tables(path, ({"id": key} for key in content), list(edges()))
