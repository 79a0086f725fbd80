"""Edge lists that are not plain tables: KONECT's, NetworkX's, and those below a line of counts."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from graphfill.columns.cells import Cells
from graphfill.columns.numbers import parse_numbers
from graphfill.errors import InputError
from graphfill.ingest.names import named_ends
from graphfill.ingest.table import Table
from graphfill.io.formats.detection import refusal
from graphfill.io.formats.records import ENDS, Record, records_table, with_own
from graphfill.io.formats.request import NamedTables, ReadRequest, no_other_tables
from graphfill.io.formats.text.delimited import COMMENT, content_lines, read_grid
from graphfill.io.formats.text.grid import Grid, corner
from graphfill.io.formats.text.tables import grid_table

KONECT = re.compile(rb"%\s*(bip|a?sym)(?:[ \t]+(?:multi)?(\w+))?[ \t\r]*\n(?:%.*\n)*")
NETWORKX_EDGE = re.compile(r"[^{]+[ ,;\t]\{(['\"].*)?\}")
_DICT_ITEM = re.compile(
    r"""['"]([^'"]+)['"]: (?:np\.\w+\()?(?:'([^']*)'|"([^"]*)"|([\[({].*?[\])}]|[^,)}]+))"""
)
# What KONECT's third column is, by the word for it in the first line.
_KONECT_VALUES = {"positive": "weight", "posweighted": "weight", "signed": "sign", "weighted": "rating"}
_SECTION_HEADING = re.compile(
    r"(?i)\n[#%\[*=/ -]*(nodes|vertices|edges|links|arcs|(?:node|vertex|edge) ?list)"
    r"(?: ?[:(](?! ?\d+\n).*|[^\w\n]*)(?=\n *[\w\"])"
)
_SEARCHED_BYTES = 2**20


def read_konect(request: ReadRequest, data: bytes) -> NamedTables:
    """The first line is `% STRUCTURE VALUES`, and the columns are the ends, a value and a time."""
    heading = KONECT.match(data)
    assert heading is not None
    structure, values = (word.decode() for word in heading.groups(b""))
    # Network Repository's copies have commas.
    grid = read_grid(request.path, data[heading.end() :].replace(b",", b" "), " ")
    n_columns = grid.cells.num_columns
    names = [
        *ENDS,
        _KONECT_VALUES.get(values, "value"),
        "time",
        *(f"column{n}" for n in range(5, n_columns + 1)),
    ]
    edges = Table(
        name=str(request.path),
        cells=grid.cells.rename_columns(names[:n_columns]),
        role="edges",
        ends=ENDS,
        directed=structure == "asym",
        id_groups=("left", "right") if structure == "bip" else None,
        notes=grid.notes(),
    )
    if "value" not in edges.names:
        return {"edges": edges}
    if values == "dynamic":
        edges = edges.without_rows(_are_removed(edges, symmetric=structure == "sym"), "removed later")
    return {"edges": replace(edges, cells=edges.cells.drop_columns("value"))}


def _are_removed(edges: Table, symmetric: bool) -> np.ndarray:
    """Each row of a dynamic network adds an edge or removes it. True unless it adds one that lasts."""
    ends = np.array([parse_numbers(edges.cells[name].combine_chunks()) for name in ENDS])
    _, pairs = np.unique(np.sort(ends, axis=0) if symmetric else ends, axis=1, return_inverse=True)
    changes = parse_numbers(edges.cells["value"].combine_chunks())
    return np.asarray((changes < 0) | (np.bincount(pairs, changes)[pairs] <= 0))


def dict_items(text: str) -> Record:
    """The text of each value inside the braces of a printed Python dict."""
    return {key: "".join(value) for key, *value in _DICT_ITEM.findall(text)}


def read_networkx_edges(request: ReadRequest, data: bytes) -> NamedTables:
    """Lines of two ids and a dict, as `write_edgelist` leaves them."""

    def records() -> Iterator[Record]:
        for number, line in enumerate(data.decode().splitlines(), 1):
            if not line.strip() or re.match(COMMENT, line):
                continue
            found = re.match(r"(?P<ends>.+?)(?P<mark>[ ,;\t])\{(?P<values>.*)\}\s*$", line)
            if not found or found["ends"].count(found["mark"]) != 1:
                raise InputError(f"{request.path}, line {number}: {line[:80]!r} is not two ids and a dict.")
            source, target = found["ends"].split(found["mark"])
            yield with_own({"source": source, "target": target}, dict_items(found["values"]))

    return {"edges": replace(records_table(str(request.path), records(), ENDS), role="edges", ends=ENDS)}


def refuse_sections(path: Path, data: bytes) -> None:
    """Refuse a text that lists its nodes apart from its edges: under headings, or above TGF's lone #."""
    text = "\n" + data[:_SEARCHED_BYTES].decode(errors="ignore").replace("\r", "")
    lists_nodes = {heading[0] in "nNvV" for heading in _SECTION_HEADING.findall(text)}
    if lists_nodes == {True, False}:
        raise InputError(f"{refusal(path, '.sections')} If it is an edge list, pass --source 1 --target 2.")
    above, _, below = text.partition("\n#\n")
    ends = {word for line in content_lines(below.split("\n", 200)[:200]) for word in line.split()[:2]}
    if not ends:
        return
    ids = [line.split()[0] for line in content_lines(above.splitlines())]
    if ends <= set(ids) and len(set(ids)) == len(ids):
        raise InputError(f"{refusal(path, '.tgf')} If it is an edge list, pass --source 1 --target 2.")


def refuse_merged_sources(table: Table) -> None:
    """A pivot table names each source only beside its first target, and the other rows would be dropped."""
    if not named_ends(table.names[:2]) or 4 * table.cells[0].null_count < max(8, len(table.cells)):
        return
    if table.cells[0][0].is_valid and Cells.of(table.cells[0]).counts.max() == 1:
        raise InputError(
            f"{table.name} names each {table.names[0]!r} once and leaves it blank below, as a pivot table "
            "does. Repeat it in each row or, if those rows are no edges, pass --source and --target."
        )


def read_counted_edges(grid: Grid) -> NamedTables | None:
    """The edges below a line that counts the nodes and the edges, and the nodes if some have no edge.

    None unless there is such a line, and both its counts agree with the rows.
    """
    words = [word for row in grid.preamble for cell in row for word in cell.split()]
    body = grid.cells if words else grid.cells[1:]
    words = words or [cell for row in corner(grid.cells[:1]) for cell in row if cell]
    # Matrix Market gives the nodes twice.
    if len(words) == 3 and words[0] == words[1]:
        del words[0]
    if len(words) != 2 or not all(map(str.isdecimal, words)) or body.num_columns < 2 or len(body) < 5:
        return None
    counts = [int(word) for word in words]
    edges_come_first = counts[0] == len(body)
    n_nodes, n_edges = reversed(counts) if edges_come_first else counts
    # Some lists give each edge both ways.
    rows_agree = len(body) in (n_edges, 2 * n_edges)
    may_be_cut_short = len(body) < n_edges < 2 * len(body) and n_edges > n_nodes + 1
    if not rows_agree and not may_be_cut_short:
        return None
    ids = parse_numbers(Cells.of(pa.chunked_array(body[0].chunks + body[1].chunks)).texts)
    ids_fit = len(ids) <= n_nodes and bool(((ids >= 0) & (ids <= n_nodes)).all())
    if may_be_cut_short and ids_fit and len(ids) == n_nodes:
        raise InputError(
            f"{grid.name} starts with counts of {n_nodes:,} nodes and {n_edges:,} edges, but "
            f"{len(body):,} edges follow, so it may be cut short. If that line is an edge, pass --no-header."
        )
    if not rows_agree or not (ids_fit or len(ids) == n_nodes):
        return None
    note = f"{grid.name} starts with counts that agree with its rows. If those are an edge, pass --no-header."
    edges = grid_table(replace(grid, cells=body, preamble=()), False, no_other_tables, is_edges=True)
    tables = {"edges": replace(edges, role="edges").with_notes(note)}
    if ids_fit and len(ids) < n_nodes < 100 * len(ids):
        first = 0 if ids.min() == 0 else 1
        numbers = pa.array(first + np.arange(n_nodes)).cast(pa.string())
        tables["nodes"] = Table(grid.name, pa.table({"id": numbers}), role="nodes", id_column="id")
    return tables
