"""Pajek networks and projects.

NetworkX's reader merges nodes of one label, and stops at a second section of edges or at unlisted vertices.
"""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import takewhile
from pathlib import Path

from graphfill.errors import InputError
from graphfill.io.files import format_of, refusing
from graphfill.io.formats.records import Record, graph_tables, with_own
from graphfill.io.formats.request import NamedTables, ReadRequest
from graphfill.io.formats.text.delimited import SPACED_CELL
from graphfill.io.formats.text.grid import NUMBER_CELL
from graphfill.utils.memory import require_memory

_SHAPES = ("ellipse", "box", "diamond", "triangle", "cross", "empty", "house", "man", "woman")
_DRAWING_KEY = re.compile(r"[ibl]?c|[xy]_fact|s_size|bw|phi|[rqwspal]|l[arp]|lphi|fos|font|ap|[hak][12]")
_BYTES_PER_VERTEX = 400


def read_pajek(request: ReadRequest) -> NamedTables:
    path = request.path
    text = request.text()
    # Some programs count from 0.
    network = _PajekNetwork(
        path, first_id=0 if re.search(r"(?im)^\s*\*vertices.*\n\s*0\s+[^\d\s]", text) else 1
    )
    for number, line in enumerate(text.splitlines(), 1):
        words = [word.strip('"') for word in re.findall(SPACED_CELL, line)]
        if not words or line.lstrip().startswith("%"):
            continue
        with refusing(path, f"Pajek at line {number}", ValueError, IndexError):
            if line.lstrip().startswith("*"):
                network.start_section(words[0][1:].lower(), words[1:])
            else:
                network.add_line(words)
    if not network.nodes:
        raise InputError(f"{path} has no *Vertices line, so it is not a Pajek network.")
    edges = _with_weights_if_any(network.edges)
    if 0 < network.n_first_mode < len(network.nodes):
        return _two_mode_tables(path, network.nodes, edges, network.n_first_mode)
    return graph_tables(path, network.nodes, edges, network.directed)


class _PajekNetwork:
    """The nodes and the edges that have been read so far, and the section that the next line is in."""

    def __init__(self, path: Path, first_id: int) -> None:
        self.nodes: list[Record] = []
        self.edges: list[Record] = []
        self.directed: list[bool] = []
        self.n_first_mode = 0
        self._path = path
        self._first_id = first_id
        # An edge may give its ends by number or by label.
        self._by_name: dict[str, Record] = {}
        self._section = ""
        self._heading: list[str] = []
        self._n_lines = 0

    def start_section(self, name: str, heading: list[str]) -> None:
        if name == "vertices":
            if self._section not in ("", "network"):
                # A partition or a vector only repeats the count.
                return
            self._make_vertices(heading)
            if format_of(self._path) == ".clu":
                name = "partition"
                heading = [self._path.stem]
        self._section = name
        self._heading = heading
        self._n_lines = 0

    def _make_vertices(self, counts: list[str]) -> None:
        if self.nodes:
            raise InputError(f"{self._path} is a Pajek project of several networks. Save one as a .net file.")
        n_vertices = int(counts[0])
        require_memory(
            _BYTES_PER_VERTEX * n_vertices, f"{n_vertices} vertices", f"Check the count in {self._path}."
        )
        self.nodes = [{"id": str(self._first_id + place)} for place in range(n_vertices)]
        self._by_name = {node["id"]: node for node in self.nodes}
        if len(counts) > 1 and counts[1].isdecimal():
            self.n_first_mode = int(counts[1])

    def add_line(self, words: list[str]) -> None:
        if self._section == "vertices":
            self._describe_vertex(*words)
        elif self._section in ("partition", "vector"):
            column = re.sub(r"\.(clu|vec)$", "", " ".join(self._heading)) or self._section
            self.nodes[self._n_lines][column] = words[0]
        elif self._section.startswith(("arcs", "edges", "matrix")):
            self._add_edges(words)
        self._n_lines += 1

    def _describe_vertex(self, number: str, label: str | None = None, *rest: str) -> None:
        node = self._vertex(number)
        self._by_name.setdefault(label or number, node)
        node |= with_own({"id": node["id"]}, {"label": label} | _values(list(rest), ("x", "y", "z")))

    def _add_edges(self, words: list[str]) -> None:
        names_relation = self._heading and self._heading[0].startswith(":")
        relation = {"relation": self._heading[-1].lstrip(":")} if names_relation else {}
        for source, target, values in self._ties(words):
            ends = {"source": self._vertex(source)["id"], "target": self._vertex(target)["id"]}
            self.edges.append(with_own(ends, relation | values))
            self.directed.append(not self._section.startswith("edges"))

    def _ties(self, words: list[str]) -> Iterator[tuple[str, str, Record]]:
        """The source, the target and the values of each edge on a line."""
        if self._section == "matrix":
            for target, weight in enumerate(words, self.n_first_mode + 1):
                if float(weight):
                    yield str(self._n_lines + 1), str(target), {"weight": weight}
        elif self._section.endswith("list"):
            yield from ((words[0], other.lstrip("-"), {}) for other in words[1:])
        elif words[0].endswith(":"):
            # The line starts with its relation, as in `2: 1 3`.
            yield words[1], words[2], {"relation": words[0][:-1]} | _values(words[3:], ("weight",))
        else:
            yield words[0], words[1], _values(words[2:], ("weight",))

    def _vertex(self, name: str) -> Record:
        if name not in self._by_name:
            raise ValueError(f"there is no vertex {name}")
        return self._by_name[name]


def _values(words: list[str], leading: tuple[str, ...]) -> Record:
    """The `leading` numbers, then perhaps a shape, then pairs of a key and a value."""
    numbers = list(takewhile(NUMBER_CELL.fullmatch, words[: len(leading)]))
    rest = [word for word in words[len(numbers) :] if not re.fullmatch(r"\[[-\d,*]+\]", word)]
    if rest and (rest[0] in _SHAPES or len(rest) % 2):
        rest = rest[1:]
    pairs = zip(rest[::2], rest[1::2], strict=False)
    return dict(zip(leading, numbers, strict=False)) | {
        x: y for x, y in pairs if not _DRAWING_KEY.fullmatch(x)
    }


def _with_weights_if_any(edges: list[Record]) -> list[Record]:
    """A weight of one may be left out, so either every edge gets its weight or none does."""
    if all(re.fullmatch(r"1(\.0*)?", edge.get("weight", "1")) for edge in edges):
        return [{key: value for key, value in edge.items() if key != "weight"} for edge in edges]
    return [edge | {"weight": edge.get("weight", "1")} for edge in edges]


def _two_mode_tables(path: Path, nodes: list[Record], edges: list[Record], n_first_mode: int) -> NamedTables:
    """The first `n_first_mode` nodes are one type and the rest another. Every edge starts at the first."""
    turned = []
    for edge in edges:
        source, target = sorted((edge["source"], edge["target"]), key=int)
        turned.append(edge | {"source": source, "target": target})
    tables = graph_tables(path, nodes, turned, directed=False)
    both = tables["nodes"]
    return {
        "edges": replace(tables["edges"], id_groups=("row", "column")),
        "row": replace(both, cells=both.cells[:n_first_mode], node_type="row"),
        "column": replace(both, cells=both.cells[n_first_mode:], node_type="column"),
    }
