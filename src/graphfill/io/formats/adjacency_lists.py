"""Files with a line for each node and its neighbours: adjacency lists, SIF and survey sheets."""

import re
from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from graphfill.columns.cells import MARKERS, Cells, flags, matches
from graphfill.errors import InputError
from graphfill.ingest.names import named_ends
from graphfill.ingest.table import Table
from graphfill.io.files import format_of
from graphfill.io.formats.delimited import WORD
from graphfill.io.formats.detection import refusal
from graphfill.io.formats.edge_lists import dict_items
from graphfill.io.formats.headers import names_columns
from graphfill.io.formats.records import ENDS, Record, graph_tables, with_own
from graphfill.io.formats.request import Request, Tables

_OWNER = re.compile(r"^([^:,\t]+?) ?(:|->)( +|$)")
_CHOICES = r"(?i)friend|neighbo|contact|alter|choice|nomin|target|link|tie"


def read_adjacency_list(path: Path, data: bytes, head: list[str]) -> Tables | None:
    """The nodes and edges of a text that starts with the lines `head`, or None if it is no adjacency list."""
    lines = _content([line[:2000] for line in head[:200]])
    if not (rows := _word_rows(lines)):
        return None
    if len(rows) > 3 and _is_metis(rows[0], rows[1:], data):
        raise refusal(path, ".metis")
    if re.fullmatch(r"\S+ \d+", lines[0]) and any(
        re.fullmatch(r"\S+ \{(['\"].*)?\}", line) for line in lines
    ):
        return _read_multiline(path, _content(data.decode().splitlines()))
    repeats = len({row[0] for row in rows}) < len(rows)
    is_grid = repeats and len(set(map(len, rows))) == 1
    # NetworkX's second comment is the time.
    is_named = format_of(path) in (".adjlist", ".adj") or "".join(head[1:2]).startswith("# GMT ")
    is_certain = (is_named and not is_grid) or (not repeats and all(map(_has_colon, lines)))
    if not is_certain and (repeats or not _may_be_neighbours(rows, data)):
        return None
    rows = _word_rows(_content(data.decode().splitlines()))
    if not is_certain and not _are_neighbours(rows):
        return None
    pairs = [{"source": node, "target": other} for node, *others in rows for other in others if other]
    tables = graph_tables(path, [{"id": node} for node in dict.fromkeys(row[0] for row in rows)], pairs)
    tables["edges"].notes.append(f"{path} is read as an adjacency list: a node and its neighbours to a line.")
    return tables


def _has_colon(line: str) -> bool:
    return bool((found := _OWNER.match(line)) and found[2] == ":")


def _content(lines: list[str]) -> list[str]:
    return [
        line.partition(" # ")[0].strip() for line in lines if line.strip() and line.lstrip()[0] not in "#%"
    ]


def _word_rows(lines: list[str]) -> list[list[str]]:
    """Tabs or commas part the names if the lines have any, since names may hold spaces."""
    mark = next((mark for mark in "\t;," if any(mark in line for line in lines[:100])), " ")
    lines = [_OWNER.sub(rf"\1{mark}", line).rstrip(mark + " ") for line in lines]
    rows = (re.findall(WORD, line) if mark == " " else line.split(mark) for line in lines if line)
    return [[cell.strip(" \"'[]") for cell in row] for row in rows]


def _may_be_neighbours(rows: list[list[str]], data: bytes) -> bool:
    """A quick look at the first `rows`, so that a large table is not read twice."""
    if len(rows) < 5 or names_columns(rows[0]) or max(map(len, rows)) < 3 or any("" in row for row in rows):
        return False
    if len(set(map(len, rows))) == 1:
        owners = {row[0] for row in rows}
        return are_mutual({row[0]: owners.intersection(row[1:]) for row in rows})
    others = [row[-1].encode() for row in rows if len(row) > 2][:8]
    return sum(data.startswith(name) or b"\n" + name in data for name in others) >= len(others) / 2


def are_mutual(lists: Mapping[str, Collection[str]]) -> bool:
    """Whether there are neighbours, and each lists its node in turn."""
    pairs = ((node, other) for node, others in lists.items() for other in others)
    return any(lists.values()) and all(a != b and a in lists.get(b, ()) for a, b in pairs)


def _are_neighbours(rows: list[list[str]]) -> bool:
    """Whether the lists are mutual, or have many lengths and name one another, unlike a header."""
    lists = {row[0]: set(row[1:]) for row in rows}
    if len(lists) < len(rows) or are_mutual(lists):
        return len(lists) == len(rows)
    widths = np.bincount(list(map(len, rows)))
    listed = np.mean([other in lists for row in rows for other in row[1:]])
    has_header = len(rows[0]) == len(widths) - 1 and {x for row in rows[1:] for x in row}.isdisjoint(rows[0])
    is_ragged = np.count_nonzero(widths) >= 3 and widths.max() < 0.8 * len(rows)
    return bool(is_ragged and listed >= 0.5 and not has_header)


def _is_metis(first: list[str], rest: list[list[str]], data: bytes) -> bool:
    """Its first line counts the nodes and the edges, and line i lists the neighbours of node i."""
    if not (2 <= len(first) <= 4 and all(map(str.isdecimal, first)) and {len(row) for row in rest} - {2}):
        return False
    if not 0 <= data.count(b"\n") + 1 - data.count(b"%") - int(first[0]) <= 3:
        return False
    rows = [line.split() for line in data.splitlines() if not line.startswith(b"%")][1:]
    is_ragged = len(set(map(len, rest))) > 1
    return (len(first) > 2 and is_ragged) or sum(map(len, rows)) == 2 * int(first[1])


def _read_multiline(path: Path, lines: list[str]) -> Tables:
    """NetworkX's other form: a node and its degree, then a line for each neighbour with the edge's dict."""
    nodes: list[Record] = []
    edges = []
    for line in lines:
        if found := re.fullmatch(r"(.+?) \{(.*)\}", line):
            edges.append(with_own({"source": nodes[-1]["id"], "target": found[1]}, dict_items(found[2])))
        else:
            nodes.append({"id": line.rpartition(" ")[0]})
    return graph_tables(path, nodes, edges)


def read_sif(request: Request) -> Tables:
    """A line is a node, an interaction and its targets, or a node alone. Tabs part them, if any."""
    text = request.text()
    nodes: dict[str, None] = {}
    edges = []
    mark = "\t" if "\t" in text else None
    for number, line in enumerate(text.splitlines(), 1):
        if cells := [cell.strip() for cell in line.split(mark) if cell.strip()]:
            if len(cells) == 2:
                raise InputError(
                    f"{request.path}, line {number}: {line[:80]!r} has an interaction but no target."
                )
            nodes |= dict.fromkeys([cells[0], *cells[2:]])
            edges += [{"source": cells[0], "target": other, "interaction": cells[1]} for other in cells[2:]]
    return graph_tables(request.path, [{"id": node} for node in nodes], edges)


def nominations(table: Table) -> Tables | None:
    """The edges and the nodes of a table with columns such as `friend1` and `friend2` that name its rows."""
    if not table.has_header or table.role or len(table.names) < 3 or named_ends(table.names):
        return None
    key, *others = table.names
    stems = {name: found[1] for name in others if (found := re.fullmatch(r"(\D+)[1-9]\d?", name))}
    if len(stems) < 2 or len(ids := Cells.of(table.cells[key]).texts) < len(table.cells):
        return None
    # Scores and answers on a scale are among small ids by chance.
    is_numbered = bool(matches(ids, r"^\d+$").all())
    columns = []
    for stem in dict.fromkeys(stems.values()):
        names = [name for name in stems if stems[name] == stem]
        if len(names) >= 2 + is_numbered and (not is_numbered or re.search(_CHOICES, stem)):
            chosen = Cells.of(pa.chunked_array([x for name in names for x in table.cells[name].chunks]))
            texts = chosen.without(MARKERS).texts
            if len(texts) and flags(pc.is_in(texts, ids)).mean() >= 0.8:
                columns += names
    if not columns:
        return None
    pairs = pa.concat_tables(table.cells.select([key, name]).rename_columns(ENDS) for name in columns)
    edges = Table(
        table.name, pairs.filter(Cells.of(pairs["target"]).without(MARKERS).present), role="edges", ends=ENDS
    )
    edges.notes.append(
        f"In {table.name}, {columns[0]!r} to {columns[-1]!r} name other rows, and are the edges."
    )
    nodes = replace(table, cells=table.cells.drop_columns(columns), role="nodes", id_column=key)
    return {"edges": edges, "nodes": nodes}
