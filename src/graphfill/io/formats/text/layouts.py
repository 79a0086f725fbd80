"""Text files and worksheets, whose content says which kind of table or list they hold."""

import re

from graphfill.errors import InputError
from graphfill.ingest.options import asks_for_nodes
from graphfill.io.files import MOST_LINE_BYTES, read_utf8
from graphfill.io.formats.request import NamedTables, ReadRequest, no_other_tables
from graphfill.io.formats.text import edge_lists
from graphfill.io.formats.text.adjacency_lists import is_adjacency_list, read_adjacency_list
from graphfill.io.formats.text.delimited import content_lines, find_delimiter, head_lines, read_grid
from graphfill.io.formats.text.grid import Grid
from graphfill.io.formats.text.margins import without_notes
from graphfill.io.formats.text.sociomatrix import read_sociomatrix
from graphfill.io.formats.text.tables import grid_table, without_totals
from graphfill.io.formats.tool_headers import exported_tables


def read_lines(request: ReadRequest) -> bytes:
    """A text file in UTF-8, with a line feed in each line end."""
    data = read_utf8(request.path, request.options.get("encoding"))
    if not data.isascii():
        # Files that were joined end to end keep a byte order mark each.
        data = data.replace("\n\N{BYTE ORDER MARK}".encode(), b"\n")
    if b"\n" not in data:
        data = data.replace(b"\r", b"\n")
    if len(data) > MOST_LINE_BYTES and data.find(b"\n", 0, MOST_LINE_BYTES) < 0:
        raise InputError(
            f"{request.path} has a line of more than {MOST_LINE_BYTES >> 20} MB, so it is not a table."
        )
    return data


def read_text(request: ReadRequest, data: bytes) -> NamedTables:
    """The tables in `data`, which is what `read_lines` gives."""
    head = head_lines(data)
    lines = content_lines(head[:50]) or [""]
    if request.role != "nodes" and edge_lists.KONECT.match(data):
        return edge_lists.read_konect(request, data)
    if request.role == "graph" and edge_lists.NETWORKX_EDGE.fullmatch(lines[0].strip()):
        return edge_lists.read_networkx_edges(request, data)
    if request.role == "graph" and request.may_reshape and not request.options.get("header"):
        if is_adjacency_list(request, head):
            return read_adjacency_list(request.path, data)
        edge_lists.refuse_sections(request.path, data)
    delimiter = request.options.get("delimiter")
    if delimiter in (None, "::") and all(re.match(r"\s*\d+::", line) for line in lines):
        # MovieLens.
        data = data.replace(b"::", b"\x1f")
        delimiter = "\x1f"
    return grid_tables(request, read_grid(request.path, data, find_delimiter(head, delimiter)))


def grid_tables(request: ReadRequest, grid: Grid) -> NamedTables:
    """The table in a file's or a worksheet's rows, or the edges and the nodes that they stand for."""
    header = request.options.get("node_header" if request.role == "nodes" else "header")
    is_edges = request.role == "graph" and not asks_for_nodes(request.options)
    grid = grid.without_blank_rows()
    if request.is_part:
        return exported_tables(request.path, grid_table(grid, header, request.beside, is_edges))

    # An edge list's own rows show which ids are nodes.
    beside = no_other_tables if is_edges else request.beside
    grid = without_notes(grid, beside)
    if request.may_reshape:
        tables = read_sociomatrix(grid, told=is_edges and request.layout == "matrix", only_named=not is_edges)
        if tables:
            return tables
    if is_edges and header is None:
        tables = edge_lists.read_counted_edges(grid)
        if tables:
            return tables
    table = grid_table(grid, header, request.beside, is_edges)
    if is_edges and request.may_reshape:
        edge_lists.refuse_merged_sources(table)
    return exported_tables(request.path, without_totals(table, beside))
