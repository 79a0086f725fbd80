"""What every imputation method offers."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from sklearn.utils.validation import check_is_fitted

from graphfill.compute import blocks
from graphfill.errors import InputError
from graphfill.estimators.base import GraphEstimator
from graphfill.estimators.output import FrameOutput
from graphfill.graph import Graph
from graphfill.graph.filling import Refusal, as_frames, constrained_table, filled_blocks, own_columns
from graphfill.utils.memory import require_memory
from graphfill.utils.parameters import check_count

DENSE_BLOCK_CELLS = 2**22
TOP_K_REMEDY = (
    "Ask for each node's best columns with top_k(graph, k) (--top-k on the command line), "
    "or take the rows in turn from iter_rows(graph)."
)


class TopK(NamedTuple):
    """Each node's highest filled values, best first. Both arrays have the shape (n_nodes, k)."""

    columns: np.ndarray
    scores: np.ndarray


class GraphImputer(FrameOutput, GraphEstimator):
    """A subclass supplies `_fit` and `_estimates`; this class turns estimates into the user's result."""

    def fit_transform(self, graph: Any, y: Any = None) -> Any:
        """Fit, and return the attributes with their gaps filled. `y` is ignored."""
        graph = self._as_graph(graph)
        if isinstance(graph, Graph):
            require_dense_result(graph)
        return self.fit(graph).transform(graph)

    def transform(self, graph: Any) -> Any:
        """The attributes with their gaps filled and known values unchanged.

        The graph may have grown since the fit. A matrix gives an array of shape (n_nodes, n_columns),
        a table gives a DataFrame, and a table per node type a dict of them. A result too large for memory
        is refused before any work.
        """
        graph = self._conform(graph)
        if not isinstance(graph, Graph):
            return self._filled_partitions(graph)
        require_dense_result(graph)
        if graph.encoding is None:
            return self._output(self._matrix(graph), graph)
        return self._output(as_frames(graph, self._filled_runs(graph)), graph)

    def _filled_columns(self) -> list[str]:
        """Those that had gaps at the fit, or all if none had. Losing a complete column is an accident."""
        fields = [] if self.encoding_ is None else [x for x in self.encoding_.fields if x.filled]
        return [field.name for field in fields if field.had_gaps] or [field.name for field in fields]

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """The columns that `transform` gives for the fitted graph; `x0`, `x1`, ... if they are unnamed."""
        check_is_fitted(self, "n_features_in_")
        return np.array(self._column_names or [f"x{number}" for number in range(self.n_features_in_)], object)

    def iter_rows(self, graph: Graph) -> Iterator[np.ndarray]:
        """The filled `graph.attributes` as dense blocks of rows, in node order, never all in memory."""
        graph = self._conform(graph)
        return with_known(graph, self._estimates(graph))

    def iter_tables(self, graph: Graph) -> Iterator[pa.Table]:
        """The filled node table as Arrow tables of consecutive rows. Known cells keep their text."""
        return self._filled_runs(self._conform(graph))

    def _constrained_table(self, graph: Graph) -> tuple[pa.Table, list[Refusal]]:
        """All of `iter_tables` at once, and the fills that a key or a declared constraint refused."""
        graph = self._conform(graph)
        return constrained_table(graph, self._estimates(graph))

    def top_k(self, graph: Graph, k: int = 10) -> TopK:
        """The `k` highest values in each filled row, without holding the whole result.

        Known values take part, so a known binary row lists its own attributes first.
        The column numbers index `graph.column_names`. A column that a node's type lacks scores -inf.
        """
        check_count("k (--top-k)", k)
        graph = self._conform(graph)
        if graph.n_columns == 0:
            raise InputError("The graph has no attributes to rank.")
        if graph.encoding is not None and not graph.encoding.is_wide:
            raise InputError("Top-K (--top-k) ranks columns of one kind, but this table's columns are mixed.")
        return self._top_k(graph, min(int(k), graph.n_columns))

    def _estimates(self, graph: Graph) -> Iterator[Any]:
        """An estimate of each cell of `graph.attributes`, in dense or sparse blocks of consecutive rows."""
        raise NotImplementedError

    def _filled_runs(self, graph: Graph) -> Iterator[pa.Table]:
        return filled_blocks(graph, self._estimates(graph))

    def _filled_partitions(self, graph: Any) -> Any:
        """What `transform` gives for a graph on a Dask cluster."""
        return graph.filled_table(self._matrix(graph) if graph.n_columns else None)

    def _matrix(self, graph: Graph) -> Any:
        filled = np.empty(graph.attributes.shape, graph.attributes.dtype)
        start = 0
        for rows in with_known(graph, self._estimates(graph)):
            filled[start : start + len(rows)] = rows
            start += len(rows)
        return filled

    def _top_k(self, graph: Graph, k: int) -> TopK:
        columns = []
        scores = []
        for rows in own_columns(graph, with_known(graph, self._estimates(graph)), -np.inf):
            best = blocks.top_k(rows, k)
            columns.append(best)
            scores.append(np.take_along_axis(rows, best, axis=1))
        return TopK(columns=np.concatenate(columns), scores=np.concatenate(scores))


def with_known(graph: Graph, estimates: Iterable[Any]) -> Iterator[np.ndarray]:
    """Blocks of estimates, dense or sparse, as dense blocks with the known values in place."""
    step = max(1, DENSE_BLOCK_CELLS // max(1, graph.n_columns))
    start = 0
    for block in estimates:
        for first in range(0, block.shape[0], step):
            own = blocks.dense(block[first : first + step])
            rows = slice(start, start + len(own))
            start = rows.stop
            given: np.ndarray = blocks.dense(graph.attributes[rows])
            yield np.where(graph.known[rows][:, graph.groups], given, own)


def require_dense_result(graph: Graph) -> None:
    """Refuse at once if the filled attributes cannot fit in memory."""
    width = graph.n_columns if graph.encoding is None else len(graph.encoding.fields)
    cell = graph.attributes.dtype.itemsize if graph.encoding is None else 16
    job = f"A dense result of {graph.n_nodes:,} rows and {width:,} columns"
    require_memory(float(graph.n_nodes) * width * cell, job, TOP_K_REMEDY)
