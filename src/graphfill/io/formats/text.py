"""Text files and worksheets, whose content says which kind of table or list they hold."""

import re

from graphfill.errors import InputError
from graphfill.io.files import MOST_LINE_BYTES, read_utf8
from graphfill.io.formats import edge_lists
from graphfill.io.formats.delimited import COMMENT, find_delimiter, head_lines, read_grid
from graphfill.io.formats.exports import exported_tables
from graphfill.io.formats.headers import Grid, to_table
from graphfill.io.formats.request import Request, Tables
from graphfill.io.formats.sociomatrix import read_sociomatrix

# With any of these options, the user has said that the file is an edge list or a table.
_NOT_A_MATRIX = ("source", "target", "near", "link_by")


def read_lines(request: Request) -> bytes:
    """A text file in UTF-8, with a line feed in each line end."""
    # Files that were joined end to end keep a byte order mark each.
    data = read_utf8(request.path, request.options.get("encoding")).replace(
        "\n\N{BYTE ORDER MARK}".encode(), b"\n"
    )
    if b"\n" not in data:
        data = data.replace(b"\r", b"\n")
    if len(data) > MOST_LINE_BYTES and data.find(b"\n", 0, MOST_LINE_BYTES) < 0:
        raise InputError(
            f"{request.path} has a line of more than {MOST_LINE_BYTES >> 20} MB, so it is not a table."
        )
    return data


def read_text(request: Request, data: bytes) -> Tables:
    head = head_lines(data)
    if request.role == "graph":
        first = next((line for line in head if line.strip() and not re.match(COMMENT, line)), "")
        if re.match(r"%\s*(bip|a?sym)\s+\w", head[0]):
            return edge_lists.read_konect(request, data)
        if re.fullmatch(r"[^{]+[ ,;\t]\{(['\"].*)?\}\s*", first):
            return edge_lists.read_networkx_edges(request, data)
        if not request.options.get("header") and (
            tables := edge_lists.ragged_neighbours(request.path, data, head)
        ):
            return tables
    return grid_tables(
        request, read_grid(request.path, data, find_delimiter(head, request.options.get("delimiter")))
    )


def grid_tables(request: Request, grid: Grid) -> Tables:
    """The table in a file's or a worksheet's rows, or the edges and the nodes that they stand for."""
    options, is_edges = request.options, request.role == "graph"
    header, nodes = options.get("node_header" if request.role == "nodes" else "header"), {}
    if is_edges:
        is_table = any(options.get(key) for key in _NOT_A_MATRIX) or (
            options.get("id") and not options.get("nodes")
        )
        if not is_table and (tables := read_sociomatrix(grid)):
            return tables
        if header is None and (counted := edge_lists.without_counts(grid)):
            (grid, nodes), header = counted, False
    return exported_tables(request.path, to_table(grid, header, request.beside, is_edges)) | nodes
