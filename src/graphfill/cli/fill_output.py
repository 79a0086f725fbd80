"""The flags that `impute` and `predict` share, and the files that they write."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from graphfill.cli.output import Destination, output_path, say
from graphfill.errors import InputError
from graphfill.utils.parameters import check_number

if TYPE_CHECKING:
    import pandas as pd

    from graphfill.graph import Graph
    from graphfill.imputation.results.fills import Fills

TABLE_FORMATS = "CSV, TSV, Parquet or xlsx"


@dataclass
class FillFlags:
    """Which gaps are filled, and what is written of them."""

    skip: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMN", help="Leave this column's gaps blank; it still informs. Repeatable."),
    ] = None
    complete: Annotated[
        bool, typer.Option("--complete", help="Also fill the gaps that the check cannot vouch for.")
    ] = False
    min_confidence: Annotated[
        float | None,
        typer.Option(
            metavar="P",
            help="Leave a category, flag or list blank if it is less likely than P to be right. "
            "By default 0.5, or 0 with --complete.",
        ),
    ] = None
    draws: Annotated[
        int | None,
        typer.Option(
            metavar="N",
            min=1,
            help="Write N tables whose fills are drawn at random, for statistics and totals.",
        ),
    ] = None
    top_k: Annotated[
        int | None,
        typer.Option(
            metavar="K", min=1, help="For wide attributes: write only each node's K highest, a row each."
        ),
    ] = None
    trust: Annotated[
        Path | None,
        typer.Option(
            parser=output_path,
            metavar="FILE",
            help="Also write a row per node: which cells were filled, with an interval or probabilities.",
        ),
    ] = None
    cells: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="Also write a row per gap: its fill and the reasons, or why it stays blank."
        ),
    ] = None

    @property
    def output_flags(self) -> dict[str, Any]:
        return {"--top-k": self.top_k, "--trust": self.trust, "--draws": self.draws, "--cells": self.cells}

    @property
    def are_given(self) -> bool:
        return self != FillFlags()

    def applied_to(self, model: Any, only: list[str] | None = None) -> Any:
        """`model` with the settings that were given. The other methods always fill every gap."""
        flags: dict[str, Any] = {"--only": only, "--skip": self.skip, "--min-confidence": self.min_confidence}
        flags |= {"--draws": self.draws, "--cells": self.cells}
        if not checks_itself(model):
            for flag, value in flags.items():
                if value not in (None, []):
                    raise InputError(
                        f"{flag} needs the default method of graphfill impute, not {type(model).__name__}."
                    )
            return model
        if only:
            model.set_params(columns=only)
        if self.skip:
            earlier = [model.skip] if isinstance(model.skip, str) else model.skip or []
            model.set_params(skip=[*earlier, *self.skip])
        if self.complete:
            model.set_params(complete=True)
        if self.min_confidence is not None:
            model.set_params(min_confidence=check_number("--min-confidence", self.min_confidence, most=1))
        return model


def checks_itself(model: Any) -> bool:
    return "min_confidence" in model.get_params()


class FillOutput:
    """The result and the files beside it.

    Making one checks the paths, and `check` that they suit the graph.
    """

    def __init__(self, flags: FillFlags, output: Path | None, inputs: Sequence[Path]) -> None:
        self._flags = flags
        self._result = Destination(output, inputs, extra=(".npy", ".npz"))
        self._trust = None if flags.trust is None else Destination(flags.trust, [*inputs, output])
        self._cells = (
            None if flags.cells is None else Destination(flags.cells, [*inputs, output, flags.trust])
        )
        self.paths = [*inputs, output, flags.trust, flags.cells]

    def check(self, graph: "Graph") -> None:
        """Refuse, before the fit, a result that cannot be made or does not suit its file."""
        from graphfill.imputation.results.figures import require_trust_memory

        self._result.check(graph)
        if self._trust is not None:
            self._trust.check(graph)
            require_trust_memory(graph)
        _require_known_values(graph)
        self._check_shape(graph)
        self._check_cells(graph)
        flags = self._flags
        if flags.top_k is not None:
            self._result.check_size(graph.n_nodes * min(flags.top_k, graph.n_columns), 5)
            return
        n_rows = graph.n_nodes * (flags.draws or 1)
        width = graph.node_table.cells.num_columns if graph.node_table else graph.n_columns + 1
        self._result.check_size(n_rows, width + 1 if flags.draws else width)
        self._result.check_space(n_rows * width, "Pass --top-k to write each node's highest columns only.")

    def write(self, model: Any, graph: "Graph") -> "Fills | None":
        """Fill, say what was done, and write.

        Gives the default method's fills, unless only a ranking was asked for.
        """
        from graphfill.io.results import ranking_table

        flags = self._flags
        needs_fills = flags.top_k is None or flags.trust or flags.cells
        fills = model.fill(graph) if checks_itself(model) and needs_fills else None
        say(model.summary() if fills is None or flags.draws else fills.summary())
        # The figures come first, since they may be refused.
        figures = None
        if self._trust is not None:
            figures = _gap_masks(graph) if fills is None else fills.trust()
        if flags.top_k is not None:
            self._result.write(graph, [ranking_table(graph, *model.top_k(graph, flags.top_k))])
        elif fills is not None and flags.draws is not None:
            draws = fills.draw_tables(flags.draws) if graph.encoding else fills.draw_rows(flags.draws)
            self._result.write_draws(graph, draws)
        else:
            self._write_filled(model, graph, fills)
        if self._trust is not None and figures is not None:
            self._trust.write_frame(graph, figures)
        if self._cells is not None and fills is not None:
            self._cells.write(None, fills.cell_tables())
        return fills

    def _write_filled(self, model: Any, graph: "Graph", fills: "Fills | None") -> None:
        from graphfill.graph.filling import own_columns
        from graphfill.io.writing import ARRAYS

        if graph.encoding is None or self._result.format in ARRAYS:
            rows = model.iter_rows(graph) if fills is None else fills.rows()
            self._result.write_matrix(graph, own_columns(graph, rows, math.nan), graph.column_names)
        else:
            self._result.write_filled(graph, model.iter_tables(graph) if fills is None else fills.tables())

    def _check_shape(self, graph: "Graph") -> None:
        from graphfill.io.writing import ARRAYS

        flags = self._flags
        is_mixed = graph.encoding is not None and not graph.encoding.is_wide
        has_row_per_node = self._result.is_graph or self._result.format in ARRAYS
        if is_mixed and flags.top_k is not None:
            raise InputError(
                "--top-k ranks the columns of a matrix or a wide block, but this table's columns are mixed."
            )
        if flags.draws is not None and flags.top_k is not None:
            raise InputError("--top-k ranks expected values, and --draws writes random ones. Choose one.")
        for flag, value in (("--top-k", flags.top_k), ("--draws", flags.draws)):
            if value is not None and has_row_per_node:
                raise InputError(f"{flag} writes several rows per node, so -o must be {TABLE_FORMATS}.")
        if is_mixed and self._result.format in ARRAYS:
            raise InputError(
                f"A table of mixed columns cannot be written as {self._result.format}. Use CSV or Parquet."
            )

    def _check_cells(self, graph: "Graph") -> None:
        from graphfill.imputation.narrow_matrix import MOST_NARROW_COLUMNS

        if self._cells is None:
            return
        if self._cells.is_graph or self._cells.is_folder:
            raise InputError(f"--cells writes one table, so it must be a file of {TABLE_FORMATS}.")
        if graph.encoding is None and graph.n_columns > MOST_NARROW_COLUMNS:
            raise InputError(
                "A wide matrix has too many gaps for --cells to list. --trust gives the figures of each."
            )


def _require_known_values(graph: "Graph") -> None:
    if graph.has_attributes.any():
        return
    remedy = "Pass a node table with --nodes or, if GRAPH is itself the table to fill, --no-edges."
    if graph.node_table is not None and graph.node_table.cells.num_columns > 1:
        remedy = "Its columns are only carried along; graphfill inspect says why, and --kind models one."
    raise InputError(f"There is nothing to learn from: no node has a known attribute. {remedy}")


def _gap_masks(graph: "Graph") -> "pd.DataFrame":
    """All that a method which does not check itself can say of each cell."""
    import pandas as pd

    if graph.encoding is None:
        return pd.DataFrame(~graph.known[:, graph.groups], columns=graph.column_names).add_suffix("_filled")
    gaps = {f"{field.name}_filled": graph.gaps(field) for field in graph.encoding.fields if field.filled}
    return pd.DataFrame(gaps, index=graph.ids)[~graph.auxiliary]
