"""The back end for one machine's processors."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from graphfill.compute import edges
from graphfill.compute.local import Local, placed, rows_of, spans, stream_rows
from graphfill.compute.threads import Spread
from graphfill.compute.workspace import Block, Placeable, Tall, Term, Workspace


class CpuWorkspace(Workspace):
    """Arrays are NumPy's and SciPy's; threads share fixed blocks of rows."""

    def __init__(self, graph: Placeable, spread: Spread) -> None:
        self._local = Local(spread)
        self._adjacency = edges.reweighted(graph.adjacency, edges.mean_weight(graph.adjacency))
        self._weighted = edges.is_weighted(self._adjacency)
        self.n_nodes, self.n_columns = graph.attributes.shape
        self.n_edges = self._adjacency.nnz // 2
        self.attributes, self.known = graph.attributes, graph.known
        self.degree = edges.degrees(self._adjacency)
        self.index = np.arange(self.n_nodes)

    def each(self, function: Callable[[Any], Any], items: Sequence[Any]) -> list[Any]:
        return list(self._local.spread(function, items))

    def map(self, function: Callable[..., Block], *arrays: Tall, **small: Any) -> Tall:
        return self._local.map(partial(function, **small), arrays)

    def total(self, function: Callable[..., Block], *arrays: Tall, **small: Any) -> np.ndarray:
        return self._local.total(partial(function, **small), arrays)

    def product(
        self, x: Tall, scale: Tall | None = None, plus: Sequence[Term] = (), rough: bool = False
    ) -> Tall:
        return self._local.product(self._adjacency, self._weighted, x, scale, plus, rough)

    def take(self, x: Tall, rows: np.ndarray) -> Any:
        return x[rows]

    def put(self, rows: np.ndarray, values: np.ndarray) -> Tall:
        return placed(self.n_nodes, rows, values)

    def sample_edges(self, count: int, seed: int) -> edges.Edges:
        return edges.sampled(self._adjacency, count, seed)

    def stream(self, function: Callable[..., Block], *arrays: Tall, **small: Any) -> Iterator[np.ndarray]:
        for span in spans(self.n_nodes, stream_rows(self.n_columns, arrays)):
            yield self.map(function, *(rows_of(x, span) for x in arrays), **small)

    def result(self, x: Tall) -> np.ndarray:
        return np.asarray(x)
