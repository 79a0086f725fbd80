"""Edge lists that are not plain tables: KONECT's, NetworkX's, a line of counts, and two long rows."""

import re
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from graphfill.columns.cells import Cells, matches, with_column
from graphfill.columns.numbers import parse_numbers
from graphfill.errors import InputError
from graphfill.ingest.names import distinct_names, named_ends
from graphfill.ingest.table import Table
from graphfill.io.formats.delimited import COMMENT, read_grid
from graphfill.io.formats.headers import Grid, first_rows
from graphfill.io.formats.records import ENDS, Record, records_table, with_own
from graphfill.io.formats.request import Request, Tables

KONECT = re.compile(rb"%\s*(bip|a?sym)(?:[ \t]+(?:multi)?(\w+))?[ \t\r]*\n(?:%.*\n)*")
_DICT_ITEM = re.compile(
    r"""['"]([^'"]+)['"]: (?:np\.\w+\()?(?:'([^']*)'|"([^"]*)"|([\[({].*?[\])}]|[^,)}]+))"""
)
_PRINTED = r"[(\[]+[^()\[\]]*[, ][^()\[\]]*[)\]]+,?"
# What KONECT's third column is, by the word for it in the first line.
_KONECT_VALUES = {"positive": "weight", "posweighted": "weight", "signed": "sign", "weighted": "rating"}


def read_konect(request: Request, data: bytes) -> Tables:
    """The first line is `% STRUCTURE VALUES`, and the columns are the ends, a value and a time."""
    heading = KONECT.match(data)
    assert heading is not None
    structure, values = (word.decode() for word in heading.groups(b""))
    # Network Repository's copies have commas.
    cells = read_grid(request.path, data[heading.end() :].replace(b",", b" "), " ").cells
    third = _KONECT_VALUES.get(values, "value")
    names = [*ENDS, third, "time", *(f"column{at}" for at in range(5, cells.num_columns + 1))]
    edges = Table(
        str(request.path), cells.rename_columns(names[: cells.num_columns]), role="edges", ends=ENDS
    )
    edges.directed = structure == "asym"
    edges.id_groups = ("left", "right") if structure == "bip" else None
    if values == "dynamic" and third in edges.names:
        # Each row adds an edge or removes it.
        ends = np.array([parse_numbers(edges.cells[name].combine_chunks()) for name in ENDS])
        ends = np.sort(ends, axis=0) if structure == "sym" else ends
        pairs = np.unique(ends, axis=1, return_inverse=True)[1]
        changes = parse_numbers(edges.cells[third].combine_chunks())
        edges.drop((changes < 0) | (np.bincount(pairs, changes)[pairs] <= 0), "removed later")
    if third == "value" and third in edges.names:
        edges.cells = edges.cells.drop_columns(third)
    return {"edges": edges}


def dict_items(text: str) -> Record:
    """The text of each value inside the braces of a printed Python dict."""
    return {key: "".join(value) for key, *value in _DICT_ITEM.findall(text)}


def read_networkx_edges(request: Request, data: bytes) -> Tables:
    """Lines of two ids and a dict, as `write_edgelist` leaves them."""

    def records() -> Iterator[Record]:
        for number, line in enumerate(data.decode().splitlines(), 1):
            if line.strip() and not re.match(COMMENT, line):
                found = re.match(r"(.+?)([ ,;\t])\{(.*)\}\s*$", line)
                if not found or found[1].count(found[2]) != 1:
                    raise InputError(
                        f"{request.path}, line {number}: {line[:80]!r} is not two ids and a dict."
                    )
                yield with_own(dict(zip(ENDS, found[1].split(found[2]), strict=True)), dict_items(found[3]))

    return {"edges": replace(records_table(str(request.path), records(), ENDS), role="edges", ends=ENDS)}


def without_brackets(data: bytes, lines: list[str]) -> bytes:
    """Printed tuples, lists or sets as rows of cells. The first `lines` tell whether `data` has such."""
    if all(re.fullmatch(r"\{[^:]*[, ][^:]*\},?", line) for line in lines):
        return data.translate(bytes.maketrans(b"{}", b"()"))
    if not all(
        re.fullmatch(_PRINTED, line[:1000]) or re.match(r"[(\[]{2}.*[)\]], ?[(\[]", line[:1000])
        for line in lines
    ):
        return data
    data = re.sub(rb"(?<=[)\]]), ?(?=[(\[])", b"\n", data)
    data = re.sub(rb"(?m)^\s*[(\[]+ *|[)\]]+,?\s*$", b"", data)
    return re.sub(rb"(?m)(?:^|(?<=,) ?)'([^',\n]*)'(?=,|$)", rb"\1", data).replace(b", {", b",{")


def spread_dicts(table: Table) -> Table:
    """A last column of printed dicts, as in a frame of NetworkX's edges, becomes a column for each key."""
    last = table.cells.columns[-1]
    if (
        len(table.names) < 3
        or not len(last)
        or not all(matches(x, r"^\{(['\"].*)?\}$").all() for x in (last[:9], last))
    ):
        return table
    values = records_table(table.name, map(dict_items, last.to_pylist())).cells
    names = distinct_names([*table.names[:-1], *values.column_names])
    return replace(table, cells=pa.table(table.cells.columns[:-1] + values.columns, names))


def filled_down(table: Table) -> Table:
    """A pivot table, and pandas' merged cells, name each source only beside the first of its targets."""
    if not named_ends(table.names[:2]) or 4 * table.cells[0].null_count < max(8, len(table.cells)):
        return table
    sources, targets = (Cells.of(column) for column in table.cells.columns[:2])
    if not sources.present[0] or sources.counts.max() > 1 or targets.counts.max(initial=0) < 2:
        return table
    table.cells = with_column(
        table.cells, table.names[0], pc.fill_null_forward(table.cells[0].combine_chunks())
    )
    table.notes.append(f"In {table.name}, a blank {table.names[0]!r} is read as the one above it.")
    return table


def without_counts(grid: Grid) -> tuple[Grid, Tables] | None:
    """The rows below a line that counts the nodes and the edges, and the nodes if some have no edge.

    Such a line is `N M`, `M N`, `N N M` or either count alone, and it must agree with the rows.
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
    if len(words) == 3 and words[0] != words[1] and words[2] in "01":
        # The third number says whether the edges have a direction or weights.
        words = words[:2]
    if len(words) == 2 and int(words[0]) == len(body) > max(4, int(words[1])):
        words = words[::-1]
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
        found = agrees and (fits or len(ends) == n_nodes) and len(body) > 4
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
    note = f"{grid.name} starts with counts that agree with its rows. If those are an edge, pass --no-header."
    return grid._replace(cells=body, preamble=(), notes=[note]), nodes


def transposed(grid: Grid) -> Grid:
    """Two long rows of node numbers, as in PyG's `edge_index`, as two columns; any other grid as it is."""
    if len(grid.cells) != 2 or grid.cells.num_columns < 5:
        return grid
    rows = [["source", "target"], *(column.to_pylist() for column in grid.cells.columns)]
    if not all(cell and cell.isdecimal() for row in rows[1:] for cell in row):
        return grid
    return Grid(grid.name, pa.table(list(zip(*rows, strict=True)), names=ENDS))
