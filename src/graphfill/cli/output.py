"""Where a command's results and messages go."""

import io
import os
import re
import shutil
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from graphfill.errors import InputError

if TYPE_CHECKING:
    import pyarrow as pa

    from graphfill.graph import Graph
    from graphfill.io.results import Frames, Outputs


def printable(text: str) -> str:
    """`text` with its control characters spelt out, so that a cell cannot drive the terminal."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", lambda mark: ascii(mark[0])[1:-1], text)


def say(text: str) -> None:
    print(printable(text), file=sys.stderr)


class _Folder(type(Path())):  # type: ignore[misc]
    """A path that was given with a slash at its end, which `Path` forgets."""


def output_path(text: str) -> Path:
    """The parser of a flag that names a result."""
    return _Folder(text) if str(text).endswith(("/", os.sep)) else Path(text)


class Destination:
    """An output file or folder, or stdout if there is none.

    Making one checks the path, and `check` that it suits the graph, so do both before any work.
    `others` are the files that the run reads or also writes, and `extra` more suffixes to accept.
    """

    def __init__(self, path: Path | None, others: Iterable[Path | None], extra: Sequence[str] = ()) -> None:
        from graphfill.io import writing
        from graphfill.io.files import format_of

        self.path = None
        self.is_folder = False
        self.format = ".csv"
        if path is not None and str(path) not in ("-", "/dev/stdout"):
            self.path = path.expanduser()
            self.is_folder = isinstance(path, _Folder) or self.path.is_dir()
            if not self.is_folder:
                self.format = format_of(self.path)
        self.others = [other.expanduser() for other in others if other is not None]
        self.is_graph = self.format in writing.GRAPHS
        self.is_delimited = self.format in writing.DELIMITERS and not self.is_folder
        if self.path is not None and self.is_folder:
            writing.check_output_folder(self.path, self.others)
        elif self.path is not None:
            writing.check_output(self.path, (*writing.TABLES, *writing.GRAPHS, *extra), self.others)

    def check(self, graph: "Graph") -> None:
        """With a table for each node type, a name without a suffix is a folder."""
        from graphfill.io import results, writing

        if self.path is not None and results.has_several_tables(graph):
            self.is_folder |= not self.format
            if self.is_folder:
                writing.check_output_folder(self.path, self.others)
            else:
                writing.check_replaceable(self.path, several=True)

    def check_size(self, n_rows: int, n_columns: int) -> None:
        from graphfill.io.writers.workbooks import check_sheet_size

        if self.format == ".xlsx":
            check_sheet_size(n_rows, n_columns)

    def check_space(self, n_cells: int, remedy: str) -> None:
        """Refuse a result that would fill the disk even at four bytes a cell."""
        if self.path is None:
            return
        free = shutil.disk_usage(self.path.resolve().parent).free
        least_bytes = 4 * n_cells
        if least_bytes > free:
            raise InputError(
                f"{self.path} would take over {least_bytes / 1e9:.1f} GB, and {free / 1e9:.1f} GB is free. "
                f"{remedy}"
            )

    def write(self, graph: "Graph | None", runs: Iterable["pa.Table"]) -> None:
        """Any one table, in runs of rows."""
        from graphfill.io.results import NODE_TABLE_NAME, OutputTable

        self._write(graph, {NODE_TABLE_NAME: OutputTable(runs)})

    def write_filled(self, graph: "Graph", runs: Iterable["pa.Table"]) -> None:
        """Runs of rows of the node table, as `filled_blocks` gives them."""
        from graphfill.io.writers.database_copy import source_file
        from graphfill.io.writing import DATABASES, write_database_copy

        source = source_file(graph) if self.format in DATABASES else None
        if self.path is None or source is None:
            self._write(graph, self._filled(graph, runs))
            return
        for note in write_database_copy(self.path, graph, runs):
            say(f"Note: {note}")
        say(f"Wrote {self.path}, a copy of all of {source.name} with the fills")

    def _filled(self, graph: "Graph", runs: Iterable["pa.Table"]) -> "Outputs":
        from graphfill.io.results import filled_tables, given_tables

        tables = filled_tables(graph, runs)
        return tables if self.is_graph else given_tables(graph, tables)

    def write_draws(self, graph: "Graph", draws: Iterable[Iterable[Any]]) -> None:
        """Several results as for `write_filled` or `write_matrix`, told apart by a first column `draw`."""
        from graphfill.io.results import draw_tables, matrix_tables

        tables = (
            self._filled(graph, runs) if graph.encoding else matrix_tables(graph, runs, graph.column_names)
            for runs in draws
        )
        self._write(graph, draw_tables(tables))

    def write_frame(self, graph: "Graph", results: "Frames") -> None:
        """A frame with a row per node, or one per node type, after the ids.

        A graph file gets the user's columns too.
        """
        from graphfill.io.results import frame_tables

        self._write(graph, frame_tables(graph, results, with_table=self.is_graph))

    def write_matrix(self, graph: "Graph", blocks: Iterable[Any], names: Iterable[Any]) -> None:
        """Blocks of a matrix of shape (n_nodes, len(names))."""
        from graphfill.io.results import matrix_tables
        from graphfill.io.writing import ARRAYS, write_matrix

        if self.path is not None and self.format in ARRAYS:
            write_matrix(self.path, blocks, graph, list(names))
            say(f"Wrote {self.path}")
        else:
            self._write(graph, matrix_tables(graph, blocks, names))

    def _write(self, graph: "Graph | None", tables: "Outputs") -> None:
        from graphfill.io import writing

        if self.path is None:
            if isinstance(sys.stdout, io.TextIOWrapper):
                sys.stdout.reconfigure(encoding="utf-8")
            table = writing.one_table(tables)
            writing.write_delimited(sys.stdout, table.runs, for_postgres=table.for_postgres)
            return
        if graph is not None:
            self.check(graph)
        if self.is_folder:
            writing.write_folder(self.path, tables)
        elif self.is_graph and graph is not None:
            writing.write_graph_file(self.path, tables, graph)
        else:
            writing.write_tables(self.path, tables)
        say(f"Wrote {self.path}")
