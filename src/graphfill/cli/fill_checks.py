"""Refuse, before the fit, a filled result that cannot be made or does not suit its file."""

from typing import TYPE_CHECKING

from graphfill.cli.fill_flags import FillFlags
from graphfill.cli.output import Destination
from graphfill.errors import InputError

if TYPE_CHECKING:
    from graphfill.graph import Graph

TABLE_FORMATS = "CSV, TSV, Parquet or xlsx"
RANKING_WIDTH = 5


def require_known_values(graph: "Graph") -> None:
    if graph.has_attributes.any():
        return
    remedy = "Pass a node table with --nodes or, if GRAPH is itself the table to fill, --no-edges."
    if graph.node_table is not None and graph.node_table.cells.num_columns > 1:
        remedy = "Its columns are only carried along; graphfill inspect says why, and --kind models one."
    raise InputError(f"There is nothing to learn from: no node has a known attribute. {remedy}")


def check_shape(result: Destination, flags: FillFlags, graph: "Graph") -> None:
    from graphfill.io.writing import ARRAYS

    is_mixed = graph.encoding is not None and not graph.encoding.is_wide
    has_row_per_node = result.is_graph or result.format in ARRAYS
    if is_mixed and flags.top_k is not None:
        raise InputError(
            "--top-k ranks the columns of a matrix or a wide block, but this table's columns are mixed."
        )
    if flags.draws is not None and flags.top_k is not None:
        raise InputError("--top-k ranks expected values, and --draws writes random ones. Choose one.")
    for flag, value in (("--top-k", flags.top_k), ("--draws", flags.draws)):
        if value is not None and has_row_per_node:
            raise InputError(f"{flag} writes several rows per node, so -o must be {TABLE_FORMATS}.")
    if is_mixed and result.format in ARRAYS:
        raise InputError(
            f"A table of mixed columns cannot be written as {result.format}. Use CSV or Parquet."
        )


def check_size(result: Destination, flags: FillFlags, graph: "Graph") -> None:
    if flags.top_k is not None:
        result.check_size(graph.n_nodes * min(flags.top_k, graph.n_columns), RANKING_WIDTH)
        return
    n_rows = graph.n_nodes * (flags.draws or 1)
    width = graph.node_table.cells.num_columns if graph.node_table else graph.n_columns + 1
    result.check_size(n_rows, width + 1 if flags.draws else width)
    result.check_space(n_rows * width, "Pass --top-k to write each node's highest columns only.")


def check_cell_list(cells: Destination, graph: "Graph") -> None:
    from graphfill.imputation.narrow_matrix import MOST_NARROW_COLUMNS

    if cells.is_graph or cells.is_folder:
        raise InputError(f"--cells writes one table, so it must be a file of {TABLE_FORMATS}.")
    if graph.encoding is None and graph.n_columns > MOST_NARROW_COLUMNS:
        raise InputError(
            "A wide matrix has too many gaps for --cells to list. --trust gives the figures of each."
        )
