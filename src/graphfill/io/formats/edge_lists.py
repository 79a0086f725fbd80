"""Edge lists that are not plain tables: KONECT's, NetworkX's, adjacency lists, SIF, and a line of counts."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from graphfill.columns.cells import Cells
from graphfill.columns.numbers import parse_numbers
from graphfill.errors import InputError
from graphfill.ingest.table import Table
from graphfill.io.formats.delimited import COMMENT, WORD, read_grid
from graphfill.io.formats.headers import Grid, first_rows, names_columns
from graphfill.io.formats.records import ENDS, Record, graph_tables, records_table
from graphfill.io.formats.request import Request, Tables

METIS = ("a METIS graph", "Save it as an edge list, with two ids a line.")
_DICT_ITEM = re.compile(
    r"""['"]([^'"]+)['"]: (?:np\.\w+\()?(?:'([^']*)'|"([^"]*)"|([\[({].*?[\])}]|[^,)}]+))"""
)
# What KONECT's third column is, by the word for it in the first line.
_KONECT_VALUES = {"positive": "weight", "posweighted": "weight", "signed": "sign", "weighted": "rating"}


def read_konect(request: Request, data: bytes) -> Tables:
    """The first line is `% STRUCTURE VALUES`, and the columns are the ends, a value and a time."""
    structure, values = data[:200].decode(errors="ignore").lstrip("% ").split()[:2]
    cells = read_grid(request.path, data, " ").cells
    third = _KONECT_VALUES.get(values.removeprefix("multi"), "value")
    names = [*ENDS, third, "time", *(f"column{at}" for at in range(5, cells.num_columns + 1))]
    edges = Table(
        str(request.path), cells.rename_columns(names[: cells.num_columns]), role="edges", ends=ENDS
    )
    edges.directed, edges.id_groups = structure == "asym", ("left", "right") if structure == "bip" else None
    if values == "dynamic" and third in edges.names:
        # Each row adds an edge or removes it.
        ends = np.array([parse_numbers(edges.cells[name].combine_chunks()) for name in ENDS])
        pairs = np.unique(np.sort(ends, axis=0) if structure == "sym" else ends, axis=1, return_inverse=True)[
            1
        ]
        changes = parse_numbers(edges.cells[third].combine_chunks())
        edges.drop((changes < 0) | (np.bincount(pairs, changes)[pairs] <= 0), "removed later")
    if third == "value" and third in edges.names:
        edges.cells = edges.cells.drop_columns(third)
    return {"edges": edges}


def read_networkx_edges(request: Request, data: bytes) -> Tables:
    """Lines of two ids and a dict, as `write_edgelist` leaves them."""

    def records() -> Iterator[Record]:
        for number, line in enumerate(data.decode().splitlines(), 1):
            if line.strip() and not re.match(COMMENT, line):
                if (
                    not (found := re.match(r"(.+?)([ ,;\t])\{(.*)\}\s*$", line))
                    or found[1].count(found[2]) != 1
                ):
                    raise InputError(
                        f"{request.path}, line {number}: {line[:80]!r} is not two ids and a dict."
                    )
                values = {key: "".join(value) for key, *value in _DICT_ITEM.findall(found[3])}
                yield values | dict(zip(ENDS, found[1].split(found[2]), strict=True))

    return {"edges": replace(records_table(str(request.path), records(), ENDS), role="edges", ends=ENDS)}


def read_adjacency_list(request: Request) -> Tables:
    return _neighbours(request.path, _word_rows(request.text().splitlines()))


def ragged_neighbours(path: Path, data: bytes, head: list[str]) -> Tables | None:
    """An adjacency list under another suffix: rows of many lengths, each led by a node of its own."""
    rows = _word_rows([line[:2000] for line in head[:200]])
    if rows and _is_metis(rows[0], rows[1:], data):
        raise InputError("{} is {}, which is not read. {}".format(path, *METIS))
    if not _are_neighbours(rows, share=0):
        return None
    rows = _word_rows(data.decode().splitlines())
    if not _are_neighbours(rows, share=0.5):
        return None
    tables = _neighbours(path, rows)
    tables["edges"].notes.append(
        f"{path} is read as an adjacency list: each line is a node and its neighbours."
    )
    return tables


def _word_rows(lines: list[str]) -> list[list[str]]:
    """Tabs or commas part the names if the lines have any, since names may hold spaces."""
    lines = [
        line.partition(" # ")[0].strip() for line in lines if line.strip() and line.lstrip()[0] not in "#%"
    ]
    mark = next((mark for mark in "\t;," if any(mark in line for line in lines[:100])), None)
    lines = [re.sub(r"^([^:,\t]+?) ?(:|->)( +|$)", rf"\1{mark or ' '}", line) for line in lines]
    rows = (line.split(mark) if mark else re.findall(WORD, line) for line in lines)
    return [[cell.strip(' "[]') for cell in row] for row in rows]


def _are_neighbours(rows: list[list[str]], share: float) -> bool:
    """Whether the rows are such, and at least this `share` of the neighbours have a row themselves."""
    owners, widths = {row[0] for row in rows}, [len(row) for row in rows]
    if len(owners) < max(5, len(rows)) or len(set(widths)) < 3 or names_columns(rows[0]):
        return False
    listed = np.mean([cell in owners for row in rows for cell in row[1:] if cell] or [0])
    return bool(np.bincount(widths).max() < 0.8 * len(rows) and listed >= share)


def _is_metis(first: list[str], rest: list[list[str]], data: bytes) -> bool:
    """Its first line counts the nodes and the edges, and line i lists the neighbours of node i."""
    if not (2 <= len(first) <= 4 and all(map(str.isdecimal, first)) and len({len(row) for row in rest}) > 1):
        return False
    rows = [line.split() for line in data.splitlines() if not line.startswith(b"%")][1:]
    return len(rest) <= int(first[0]) <= len(rows) and (
        len(first) > 2 or sum(map(len, rows)) == 2 * int(first[1])
    )


def _neighbours(path: Path, rows: list[list[str]]) -> Tables:
    edges = [{"source": node, "target": other} for node, *others in rows for other in others if other]
    return graph_tables(path, [{"id": node} for node in dict.fromkeys(row[0] for row in rows)], edges)


def read_sif(request: Request) -> Tables:
    """A line is a node, an interaction and its targets, or a node alone. Tabs part them, if any."""
    text, nodes, edges = request.text(), {}, []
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


def without_counts(grid: Grid) -> tuple[Grid, Tables] | None:
    """The rows below a line that counts the nodes and the edges, and the nodes if some have no edge.

    Such a line is `N M`, `N N M` or either count alone, and it must agree with the rows.
    """
    words = [word for row in grid.preamble for cell in row for word in cell.split()]
    body = grid.cells if words else grid.cells[1:]
    words = words or [cell for row in first_rows(grid.cells[:1]) for cell in row if cell]
    if (
        grid.cells.num_columns < 2
        or not len(body)
        or not 0 < len(words) < 4
        or not all(map(str.isdecimal, words))
    ):
        return None
    n_nodes, n_edges = int(words[0]), int(words[-1])
    agrees = len(body) in (n_edges, 2 * n_edges)
    if (len(words) == 3 and words[0] != words[1]) or not (
        agrees or len(words) == 1 or 1 < n_edges / len(body) < 2
    ):
        return None
    ends = Cells.of(pa.chunked_array(body[0].chunks + body[1].chunks)).texts
    numbers = parse_numbers(ends)
    fits = bool(((numbers >= 0) & (numbers <= n_nodes)).all()) and len(ends) <= n_nodes
    could_be_an_edge = len(body) < len(grid.cells) and len(words) == 2 and n_edges <= n_nodes + 1
    if len(words) == 1:
        found = agrees or len(ends) == n_nodes
    elif could_be_an_edge:
        found = agrees and len(ends) == n_nodes and len(body) > 4
    elif not agrees and fits and len(ends) == n_nodes:
        raise InputError(
            f"{grid.name} starts with counts of {n_nodes:,} nodes and {n_edges:,} edges, but "
            f"{len(body):,} edges follow, so it may be cut short. If that line is an edge, pass --no-header."
        )
    else:
        found = agrees and (fits or len(ends) == n_nodes)
    if not found:
        return None
    nodes = {}
    if fits and len(words) > 1 and len(ends) < n_nodes < 100 * len(ends):
        ids = pc.cast(np.arange(n_nodes) + int(numbers.min() > 0), pa.string())
        nodes["nodes"] = Table(grid.name, pa.table({"id": ids}), role="nodes", id_column="id")
    return grid._replace(cells=body, preamble=[["counts"]]), nodes
