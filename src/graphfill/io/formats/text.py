"""Text files and worksheets, whose content says which kind of table or list they hold."""

import re

from graphfill.errors import InputError
from graphfill.ingest.options import asks_for_nodes
from graphfill.io.files import MOST_LINE_BYTES, read_utf8
from graphfill.io.formats import edge_lists
from graphfill.io.formats.adjacency_lists import nominations, read_adjacency_list
from graphfill.io.formats.delimited import COMMENT, find_delimiter, head_lines, read_grid
from graphfill.io.formats.exports import exported_tables
from graphfill.io.formats.headers import Grid, to_table, without_notes
from graphfill.io.formats.request import Request, Tables
from graphfill.io.formats.sociomatrix import read_sociomatrix, split_sociomatrix, without_extra_rows


def read_lines(request: Request) -> bytes:
    """A text file in UTF-8, with a line feed in each line end."""
    data = read_utf8(request.path, request.options.get("encoding"))
    # Files that were joined end to end keep a byte order mark each.
    data = data.replace("\n\N{BYTE ORDER MARK}".encode(), b"\n")
    if b"\n" not in data:
        data = data.replace(b"\r", b"\n")
    if len(data) > MOST_LINE_BYTES and data.find(b"\n", 0, MOST_LINE_BYTES) < 0:
        raise InputError(
            f"{request.path} has a line of more than {MOST_LINE_BYTES >> 20} MB, so it is not a table."
        )
    return data


def read_text(request: Request, data: bytes) -> Tables:
    """The tables in `data`, which is what `read_lines` gives."""
    if counts := re.match(rb"(?i)((nodes|vertices|edges) ?[:=] ?\d+\s+){2}", data):
        data = b"\n" * counts[0].count(b"\n") + data[counts.end() :]
    head, delimiter = head_lines(data), request.options.get("delimiter")
    lines = [line.strip() for line in head[:50] if line.strip() and not re.match(COMMENT, line)] or [""]
    if request.role != "nodes" and edge_lists.KONECT.match(data):
        return edge_lists.read_konect(request, data)
    if request.role == "graph":
        if re.fullmatch(r"[^{]+[ ,;\t]\{(['\"].*)?\}", lines[0]):
            return edge_lists.read_networkx_edges(request, data)
        if (bare := edge_lists.without_brackets(data, lines)) != data:
            return read_text(request, bare)
        may_be_list = request.may_reshape and not request.options.get("header")
        if may_be_list and (tables := read_adjacency_list(request.path, data, head)):
            return tables
    if delimiter in (None, "::") and all(re.match(r"\d+::", line) for line in lines):
        # MovieLens.
        data, delimiter = data.replace(b"::", b"\x1f"), "\x1f"
    return grid_tables(request, read_grid(request.path, data, find_delimiter(head, delimiter)))


def grid_tables(request: Request, grid: Grid) -> Tables:
    """The table in a file's or a worksheet's rows, or the edges and the nodes that they stand for."""
    options, nodes = request.options, Tables()
    header = options.get("node_header" if request.role == "nodes" else "header")
    is_edges = request.role == "graph" and not asks_for_nodes(options)
    if request.may_reshape:
        grid = without_extra_rows(grid)
        if tables := read_sociomatrix(grid, only_named=not is_edges):
            return tables
        grid = edge_lists.transposed(grid) if is_edges else grid
    grid = grid if request.is_part else without_notes(grid, () if is_edges else request.beside, is_edges)
    if is_edges and header is None and not request.is_part and (counted := edge_lists.without_counts(grid)):
        (grid, nodes), header = counted, False
    table = to_table(grid, header, request.beside, is_edges)
    if is_edges and request.may_reshape and (tables := nominations(table) or split_sociomatrix(table)):
        return tables
    if is_edges and not request.is_part:
        table = edge_lists.filled_down(edge_lists.spread_dicts(table))
    return exported_tables(request.path, table) | nodes
