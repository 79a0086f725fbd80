"""Text with a line for each node and its neighbours."""

import re
from pathlib import Path

from graphfill.io.files import format_of
from graphfill.io.formats.records import Record, graph_tables, with_own
from graphfill.io.formats.request import NamedTables, ReadRequest
from graphfill.io.formats.text.delimited import SPACED_CELL
from graphfill.io.formats.text.edge_lists import dict_items

_OWNER = re.compile(r"^([^:,\t]+?) ?(:|->)( +|$)")


def is_adjacency_list(request: ReadRequest, head: list[str]) -> bool:
    """Whether the user, the suffix, NetworkX's heading or a colon after each node says so."""
    if request.layout is not None:
        return request.layout == "lists"
    lines = _content([line[:2000] for line in head[:200]])
    rows = _word_rows(lines)
    if not rows:
        return False
    nodes_repeat = len({row[0] for row in rows}) < len(rows)
    # NetworkX's second comment is the time.
    if format_of(request.path) in (".adjlist", ".adj") or "".join(head[1:2]).startswith("# GMT "):
        is_matrix_or_edges = nodes_repeat and len(set(map(len, rows))) == 1
        return not is_matrix_or_edges or _is_multiline(lines)
    return not nodes_repeat and all(map(_has_colon, lines))


def read_adjacency_list(path: Path, data: bytes) -> NamedTables:
    lines = _content(data.decode().splitlines())
    if _is_multiline(lines):
        return _read_multiline(path, lines)
    rows = _word_rows(lines)
    nodes = [{"id": node} for node in dict.fromkeys(row[0] for row in rows)]
    edges = [{"source": node, "target": other} for node, *others in rows for other in others if other]
    tables = graph_tables(path, nodes, edges)
    note = f"{path} is read as an adjacency list: a node and its neighbours to a line."
    return tables | {"edges": tables["edges"].with_notes(note)}


def _has_colon(line: str) -> bool:
    owner = _OWNER.match(line)
    return owner is not None and owner[2] == ":"


def _content(lines: list[str]) -> list[str]:
    return [
        line.partition(" # ")[0].strip() for line in lines if line.strip() and line.lstrip()[0] not in "#%"
    ]


def _word_rows(lines: list[str]) -> list[list[str]]:
    """Tabs or commas part the names if the lines have any, since names may hold spaces."""
    mark = next((mark for mark in "\t;," if any(mark in line for line in lines[:100])), " ")
    lines = [_OWNER.sub(rf"\1{mark}", line).rstrip(mark + " ") for line in lines]
    rows = (re.findall(SPACED_CELL, line) if mark == " " else line.split(mark) for line in lines if line)
    return [[cell.strip(" \"'[]") for cell in row] for row in rows]


def _is_multiline(lines: list[str]) -> bool:
    """NetworkX's other form: a node and its degree, then a line for each neighbour with the edge's dict."""
    if not lines or not re.fullmatch(r"\S+ \d+", lines[0]):
        return False
    return any(re.fullmatch(r"\S+ \{(['\"].*)?\}", line) for line in lines[:200])


def _read_multiline(path: Path, lines: list[str]) -> NamedTables:
    nodes: list[Record] = []
    edges = []
    for line in lines:
        neighbour = re.fullmatch(r"(.+?) \{(.*)\}", line)
        if neighbour:
            ends = {"source": nodes[-1]["id"], "target": neighbour[1]}
            edges.append(with_own(ends, dict_items(neighbour[2])))
        else:
            nodes.append({"id": line.rpartition(" ")[0]})
    return graph_tables(path, nodes, edges)
