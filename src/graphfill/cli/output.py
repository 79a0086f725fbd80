"""Where a command's results and messages go."""

import io
import re
import shutil
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from graphfill.errors import InputError

if TYPE_CHECKING:
    import pandas as pd
    import pyarrow as pa

    from graphfill.graph import Graph


def printable(text: str) -> str:
    """`text` with its control characters spelt out, so that a cell cannot drive the terminal."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", lambda mark: ascii(mark[0])[1:-1], text)


def say(text: str) -> None:
    print(printable(text), file=sys.stderr)


class Destination:
    """An output file, or stdout if there is none. Making one checks the path, so do that before any work.

    `others` are the files that the run reads or also writes, and `extra` more suffixes to accept.
    """

    def __init__(self, path: Path | None, others: Iterable[Path | None], extra: Sequence[str] = ()) -> None:
        from graphfill.io import writing
        from graphfill.io.files import format_of

        self.path = None if path is None or str(path) in ("-", "/dev/stdout") else path.expanduser()
        self.format = format_of(self.path) if self.path else ".csv"
        self.is_graph = self.format in writing.GRAPHS
        self.is_delimited = self.format in writing.DELIMITERS
        if self.path is not None:
            taken = [other.expanduser() for other in others if other is not None]
            writing.check_output(self.path, (*writing.TABLES, *writing.GRAPHS, *extra), taken)

    def check_size(self, n_rows: int, n_columns: int) -> None:
        from graphfill.io.writers.workbooks import check_sheet_size

        if self.format == ".xlsx":
            check_sheet_size(n_rows, n_columns)

    def check_space(self, n_cells: int, remedy: str) -> None:
        """Refuse a result that would fill the disk even at four bytes a cell."""
        if self.path is not None and 4 * n_cells > (
            free := shutil.disk_usage(self.path.resolve().parent).free
        ):
            raise InputError(
                f"{self.path} would take over {4 * n_cells / 1e9:.1f} GB, and {free / 1e9:.1f} GB is free. "
                f"{remedy}"
            )

    def write(
        self, graph: "Graph", tables: Iterable["pa.Table"], numbers: dict[str, Any] | None = None
    ) -> None:
        from graphfill.io.writing import write_delimited, write_table

        if self.path is not None:
            write_table(self.path, tables, graph, numbers)
            say(f"Wrote {self.path}")
            return
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(encoding="utf-8")
        write_delimited(sys.stdout, tables)

    def write_frame(self, graph: "Graph", results: "pd.DataFrame") -> None:
        """A frame with a row per node, after the ids. A graph file gets the user's columns too."""
        from graphfill.io.writing import node_results, number_types

        numbers = number_types(graph, filled=False) if self.is_graph else {}
        numbers = {name: kind for name, kind in numbers.items() if name not in results}
        self.write(graph, [node_results(graph, results, with_table=self.is_graph)], numbers)

    def write_matrix(self, graph: "Graph", blocks: Iterable[Any], names: Iterable[Any]) -> None:
        """Blocks of a matrix with a row per node."""
        from graphfill.io.writing import ARRAYS, matrix_tables, write_matrix

        if self.path is not None and self.format in ARRAYS:
            write_matrix(self.path, blocks, graph, list(names))
            say(f"Wrote {self.path}")
        else:
            self.write(graph, matrix_tables(graph, blocks, names))
