"""One prediction of a graph's gaps, and all that is read from it: the result, figures per cell, and draws."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from graphfill.estimators.imputer import require_dense_result, with_known
from graphfill.graph import Graph
from graphfill.graph.filling import filled_blocks, filled_table
from graphfill.imputation.blocks.results import BlockResults
from graphfill.utils.memory import require_memory

TRUST_CELL_BYTES = 36


class Fills:
    """What `Imputer.fill` returns. Each method reads the same prediction, so none costs a second one."""

    def __init__(self, graph: Graph, blocks: BlockResults) -> None:
        self._graph = graph
        self._blocks = blocks

    def result(self) -> Any:
        """What `Imputer.transform` gives: an array, a DataFrame, or a dict of them by node type."""
        return self._result(self.estimates())

    def estimates(self) -> Iterator[Any]:
        """Dense or sparse blocks of rows of the encoded attributes, which hold the fills in the gaps."""
        return self._blocks.estimates()

    def rows(self) -> Iterator[np.ndarray]:
        """What `Imputer.iter_rows` gives."""
        return with_known(self._graph, self.estimates())

    def tables(self) -> Iterator[pa.Table]:
        """What `Imputer.iter_tables` gives."""
        return filled_blocks(self._graph, self.estimates())

    def draws(self, n_draws: int) -> list[Any]:
        """What `Imputer.draws` gives."""
        return [self._result(x) for x in self._blocks.draws(n_draws)]

    def draw_tables(self, n_draws: int) -> Iterator[Iterator[pa.Table]]:
        """For each draw, its table in runs of rows."""
        return (filled_blocks(self._graph, x) for x in self._blocks.draws(n_draws))

    def draw_rows(self, n_draws: int) -> Iterator[Iterator[np.ndarray]]:
        """For each draw, blocks like those of `rows`."""
        return (with_known(self._graph, x) for x in self._blocks.draws(n_draws))

    def trust(self) -> pd.DataFrame | dict[str, pd.DataFrame]:
        """What `Imputer.trust` gives."""
        graph = self._graph
        require_trust_memory(graph)
        columns = self._blocks.figures()
        table = graph.node_table
        if table is None or not table.parts:
            return self._frame(columns, slice(graph.n_shown))
        columns = {table.own_name(name): figures for name, figures in columns.items()}
        return {
            node_type: self._frame({own: columns[x] for own, x in names.items() if x in columns}, rows)
            for node_type, (rows, names, _) in table.parts.items()
        }

    def _frame(self, columns: dict[Any, dict[str, np.ndarray]], rows: slice) -> pd.DataFrame:
        flat = {f"{name}_{x}": values[rows] for name, own in columns.items() for x, values in own.items()}
        return pd.DataFrame(flat, index=self._graph.ids[rows])

    def _result(self, estimates: Iterator[Any]) -> Any:
        graph = self._graph
        require_dense_result(graph)
        if graph.encoding is not None:
            return filled_table(graph, estimates)
        return np.concatenate(list(with_known(graph, estimates)), dtype=graph.attributes.dtype)


def require_trust_memory(graph: Graph) -> None:
    """Refuse at once if the figures per cell cannot fit in memory."""
    remedy = "For binary attributes, the scores of top_k (--top-k) are the same probabilities."
    width = graph.n_columns if graph.encoding is None else len(graph.encoding.fields)
    job = f"A table of figures for {graph.n_nodes:,} rows and {width:,} columns"
    require_memory(float(TRUST_CELL_BYTES) * graph.n_nodes * width, job, remedy)
