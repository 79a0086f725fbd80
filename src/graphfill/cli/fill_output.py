"""The files that `impute` and `predict` write."""

import math
from collections.abc import Iterable, Sequence
from copy import copy
from pathlib import Path
from typing import TYPE_CHECKING

from graphfill.cli import fill_checks
from graphfill.cli.fill_flags import FillFlags, checks_itself
from graphfill.cli.output import Destination, say

if TYPE_CHECKING:
    import pandas as pd
    import pyarrow as pa

    from graphfill.estimators.imputer import GraphImputer
    from graphfill.graph import Graph
    from graphfill.imputation.results.fills import Fills


class FillOutput:
    """The result and the files beside it.

    Making one checks the paths, and `check` that they suit the graph.
    """

    def __init__(self, flags: FillFlags, output: Path | None, inputs: Sequence[Path]) -> None:
        self._flags = flags
        self._result = Destination(output, inputs, extra=(".npy", ".npz"))
        self._trust = None
        self._cells = None
        if flags.trust is not None:
            self._trust = Destination(flags.trust, [*inputs, output])
        if flags.cells is not None:
            self._cells = Destination(flags.cells, [*inputs, output, flags.trust])
        self.paths = [*inputs, output, flags.trust, flags.cells]

    def check(self, graph: "Graph") -> None:
        """Refuse, before the fit, a result that cannot be made or does not suit its file."""
        from graphfill.imputation.results.figures import require_trust_memory

        self._result.check(graph)
        if self._trust is not None:
            self._trust.check(graph)
            require_trust_memory(graph)
        fill_checks.require_known_values(graph)
        fill_checks.check_shape(self._result, self._flags, graph)
        if self._cells is not None:
            fill_checks.check_cell_list(self._cells, graph)
        fill_checks.check_size(self._result, self._flags, graph)

    def write(self, model: "GraphImputer", graph: "Graph") -> "Fills | None":
        """Fill, say what was done, and write.

        Gives the default method's fills, unless draws or only a ranking were asked for.
        """
        flags = self._flags
        if flags.draws is not None:
            # Draws fill every gap, so the scores and the figures beside them are of every gap too.
            model = copy(model).set_params(complete=True, min_confidence=None)
        is_ranking_alone = flags.top_k is not None and flags.trust is None and flags.cells is None
        fills = None
        if checks_itself(model) and not is_ranking_alone:
            fills = model.fill(graph)
        say(model.summary() if fills is None or flags.draws else fills.summary())

        self._write_result(model, graph, fills)
        if self._trust is not None:
            self._trust.write_frame(graph, _gap_masks(graph) if fills is None else fills.trust())
        if self._cells is not None and fills is not None:
            self._cells.write(None, fills.cell_tables())
        return fills if flags.draws is None else None

    def _write_result(self, model: "GraphImputer", graph: "Graph", fills: "Fills | None") -> None:
        from graphfill.graph.filling import own_columns
        from graphfill.io.results import ranking_table
        from graphfill.io.writing import ARRAYS

        flags = self._flags
        if flags.top_k is not None:
            best = model.top_k(graph, flags.top_k)
            self._result.write(graph, [ranking_table(graph, best.columns, best.scores)])
        elif fills is not None and flags.draws is not None:
            draws = fills.draw_tables(flags.draws) if graph.encoding else fills.draw_rows(flags.draws)
            self._result.write_draws(graph, draws)
        elif graph.encoding is None or self._result.format in ARRAYS:
            rows = model.iter_rows(graph) if fills is None else fills.rows()
            self._result.write_matrix(graph, own_columns(graph, rows, math.nan), graph.column_names)
        else:
            self._result.write_filled(graph, _tables_of(model, graph) if fills is None else fills.tables())


def _tables_of(model: "GraphImputer", graph: "Graph") -> Iterable["pa.Table"]:
    """The filled table of a method that does not check itself. Says which fills a constraint refused."""
    from graphfill.graph.constraints import has_constraints

    if not has_constraints(graph):
        return model.iter_tables(graph)
    table, refusals = model._constrained_table(graph)
    for refusal in refusals:
        say(f"  {refusal.column}  {len(refusal.rows):,} left blank: {refusal.constraint} refuses the fill.")
    return [table]


def _gap_masks(graph: "Graph") -> "pd.DataFrame":
    """All that a method which does not check itself can say of each cell."""
    import pandas as pd

    if graph.encoding is None:
        return pd.DataFrame(~graph.known[:, graph.groups], columns=graph.column_names).add_suffix("_filled")
    gaps = {f"{field.name}_filled": graph.gaps(field) for field in graph.encoding.fields if field.filled}
    return pd.DataFrame(gaps, index=graph.ids)[~graph.auxiliary]
