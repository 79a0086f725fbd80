"""Pajek networks and projects.

NetworkX's reader merges nodes of one label, and stops at a second section of edges or at unlisted vertices.
"""

import re
from dataclasses import replace
from itertools import takewhile

from graphfill.errors import InputError
from graphfill.io.files import format_of, refusing
from graphfill.io.formats.delimited import WORD
from graphfill.io.formats.headers import NUMBER
from graphfill.io.formats.records import Record, graph_tables, with_own
from graphfill.io.formats.request import Request, Tables
from graphfill.utils.memory import require_memory

_SHAPES = ("ellipse", "box", "diamond", "triangle", "cross", "empty", "house", "man", "woman")
_DRAWING = re.compile(r"[ibl]?c|[xy]_fact|s_size|bw|phi|[rqwspal]|l[arp]|lphi|fos|font|ap|[hak][12]")
_COLUMNS = ("partition", "vector")


def read_pajek(request: Request) -> Tables:
    path, text = request.path, request.text()
    nodes: list[Record] = []
    edges: list[Record] = []
    directed: list[bool] = []
    places: dict[str, Record] = {}
    # The section being read, the rest of its heading, and how many of its lines have gone by.
    section, heading, position = "", [], 0
    first_mode = 0
    # Some programs count from 0, or give an edge's ends by their labels.
    first = 0 if re.search(r"(?im)^\s*\*vertices.*\n\s*0\s+[^\d\s]", text) else 1
    for number, line in enumerate(text.splitlines(), 1):
        words = [word.strip('"') for word in re.findall(WORD, line)]
        if not words or line.lstrip().startswith("%"):
            continue
        with refusing(path, f"Pajek at line {number}", ValueError, IndexError):
            if line.lstrip().lower().startswith("*vertices") and section in ("", "network"):
                if nodes:
                    raise InputError(
                        f"{path} is a Pajek project of several networks. Save one as a .net file."
                    )
                require_memory(400 * int(words[1]), f"{words[1]} vertices", f"Check the count in {path}.")
                nodes = [{"id": str(first + at)} for at in range(int(words[1]))]
                places = {node["id"]: node for node in nodes}
                section, first_mode = "vertices", int(words[2]) if words[2:3] and words[2].isdecimal() else 0
                if format_of(path) == ".clu":
                    section, heading = "partition", [path.stem]
            elif line.lstrip().startswith("*"):
                if words[0].lower() != "*vertices":
                    section, heading, position = words[0][1:].lower(), words[1:], 0
            elif section == "vertices":
                node = _vertex(places, words[0])
                places.setdefault(words[:2][-1], node)
                node |= with_own({"id": node["id"]}, {"label": (words[1:] or [None])[0]} | _values(words[2:]))
            elif section in _COLUMNS:
                nodes[position][re.sub(r"\.(clu|vec)$", "", " ".join(heading)) or section] = words[0]
                position += 1
            elif section.startswith(("arcs", "edges", "matrix")):
                position += 1
                relation = (
                    {"relation": heading[-1].lstrip(":")} if heading[:1] and heading[0][0] == ":" else {}
                )
                for source, target, values in _ties(section, words, position, first_mode):
                    ends = {"source": _vertex(places, source)["id"], "target": _vertex(places, target)["id"]}
                    edges.append(with_own(ends, relation | values))
                    directed.append(not section.startswith("edges"))
    if not nodes:
        raise InputError(f"{path} has no *Vertices line, so it is not a Pajek network.")
    is_weighted = any(not re.fullmatch(r"1(\.0*)?", edge.get("weight", "1")) for edge in edges)
    for edge in edges:
        weight = edge.pop("weight", "1")
        if weight and is_weighted:
            edge["weight"] = weight
    if not 0 < first_mode < len(nodes):
        return graph_tables(path, nodes, edges, directed)
    for edge in edges:
        edge["source"], edge["target"] = sorted((edge["source"], edge["target"]), key=int)
    tables = graph_tables(path, nodes, edges, False)
    both, tables["edges"].id_groups = tables.pop("nodes"), ("row", "column")
    for name, cells in (("row", both.cells[:first_mode]), ("column", both.cells[first_mode:])):
        tables[name] = replace(both, cells=cells, node_type=name, notes=[], dropped={}, merged={})
    return tables


def _vertex(places: dict[str, Record], word: str) -> Record:
    if word not in places:
        raise ValueError(f"there is no vertex {word}")
    return places[word]


def _values(words: list[str], leading: tuple[str, ...] = ("x", "y", "z")) -> Record:
    """The `leading` numbers, then perhaps a shape, then pairs of a key and a value."""
    numbers = list(takewhile(NUMBER.fullmatch, words[: len(leading)]))
    rest = [word for word in words[len(numbers) :] if not re.fullmatch(r"\[[-\d,*]+\]", word)]
    if rest and (rest[0] in _SHAPES or len(rest) % 2):
        rest = rest[1:]
    pairs = {
        key: value for key, value in zip(rest[::2], rest[1::2], strict=False) if not _DRAWING.fullmatch(key)
    }
    return dict(zip(leading, numbers, strict=False)) | pairs


def _ties(section: str, words: list[str], row: int, first_mode: int) -> list[tuple[str, str, Record]]:
    """The source, target and values of each edge on a line, which is the section's `row`, counted from 1."""
    if section == "matrix":
        cells = enumerate(words, first_mode + 1)
        return [(str(row), str(at), {"weight": word}) for at, word in cells if float(word)]
    if section.endswith("list"):
        return [(words[0], other.lstrip("-"), {}) for other in words[1:]]
    # A line may start with its relation, as in `2: 1 3`.
    relation = {"relation": words.pop(0)[:-1]} if words[0].endswith(":") else {}
    return [(words[0], words[1], relation | _values(words[2:], ("weight",)))]
