"""The back end for one machine's processors."""

from collections.abc import Callable, Iterator, Sequence
from copy import copy
from functools import partial
from typing import Any, Self

import numpy as np
from scipy import sparse

from graphfill.compute import edges, groups, relations
from graphfill.compute.cpu.blockwise import (
    Local,
    added,
    beside_edges,
    edge_rows,
    placed,
    rows_of,
    spans,
    stream_rows,
)
from graphfill.compute.relations import EdgeRows
from graphfill.compute.threads import Spread
from graphfill.compute.workspace import Block, Placeable, Tall, Term, Workspace, node_arrays


class CpuWorkspace(Workspace):
    """Arrays are NumPy's and SciPy's; threads share fixed blocks of rows."""

    def __init__(self, graph: Placeable, spread: Spread) -> None:
        self._spread, self._local = spread, Local(spread)
        self.n_nodes, self.n_columns = graph.attributes.shape
        vars(self).update(node_arrays(graph))
        self.index = np.arange(self.n_nodes)
        self._relations = relations.of_graph(graph)
        self._use_edges(graph.adjacency, True)

    @classmethod
    def of_edges(cls, adjacency: sparse.csr_array, spread: Spread) -> Self:
        """A workspace with no attributes or relations, whose weights are not scaled."""
        space = cls.__new__(cls)
        space._spread, space._local, space._relations = spread, Local(spread), {}
        space.n_nodes, space.index = adjacency.shape[0], np.arange(adjacency.shape[0])
        space._use_edges(adjacency, False)
        return space

    def _use_edges(self, adjacency: sparse.csr_array, are_weights: bool) -> None:
        adjacency = edges.scaled(adjacency, edges.mean_weight(adjacency) if are_weights else 1)
        self._edges = EdgeRows(adjacency, edges.is_weighted(adjacency), self._relations)
        self.n_edges = adjacency.nnz // 2
        self.degree = edges.degrees(adjacency, are_weights)

    def _with_edges(self, build: Callable[[EdgeRows], sparse.csr_array], are_weights: bool) -> Self:
        view = copy(self)
        view._use_edges(build(self._edges), are_weights)
        return view

    def _ask_edges(self, function: Callable[[EdgeRows], Any]) -> list[Any]:
        return [function(self._edges)]

    def map(self, function: Callable[..., Block], *arrays: Tall, **small: Any) -> Tall:
        return self._local.map(partial(function, **small), arrays)

    def total(self, function: Callable[..., Block], *arrays: Tall, **small: Any) -> np.ndarray:
        return self._local.total(partial(function, **small), arrays)

    def product(
        self, x: Tall, scale: Tall | None = None, plus: Sequence[Term] = (), rough: bool = False
    ) -> Tall:
        return self._local.product(self._edges.adjacency, self._edges.weighted, x, scale, plus, rough)

    def map_edges(
        self, function: Callable[..., Block], neighbours: Sequence[Tall], *arrays: Tall, **small: Any
    ) -> Tall:
        bound = partial(beside_edges, partial(function, **small), neighbours)
        return self._local.map(
            bound, [self._edges.adjacency, *arrays], edge_rows(self._edges.adjacency, arrays)
        )

    def total_edges(
        self, function: Callable[..., Block], neighbours: Sequence[Tall], *arrays: Tall, **small: Any
    ) -> Any:
        bound = partial(beside_edges, partial(function, **small), neighbours)
        return self._local.total(bound, [self._edges.adjacency, *arrays])

    def group_sums(self, labels: Tall, x: Tall, n_groups: int) -> np.ndarray:
        parts = spans(self.n_nodes, max(groups.ROWS_AT_ONCE, 8 * n_groups))
        return added(self._spread(lambda span: groups.sums(labels[span], x[span], n_groups), parts))

    def contracted(self, labels: Tall, n_groups: int) -> sparse.csr_array:
        return groups.contracted(self._edges.adjacency, labels, labels, n_groups, self._spread)

    def put_all(self, values: np.ndarray) -> Tall:
        return values

    def take_all(self, x: Tall) -> np.ndarray:
        return self.result(x)

    def take(self, x: Tall, rows: np.ndarray) -> Any:
        return x[rows]

    def put(self, rows: np.ndarray, values: np.ndarray) -> Tall:
        return placed(self.n_nodes, rows, values)

    def sample_edges(self, count: int, seed: int) -> edges.Edges:
        return edges.sampled(self._edges.adjacency, count, seed)

    def stream(self, function: Callable[..., Block], *arrays: Tall, **small: Any) -> Iterator[np.ndarray]:
        for span in spans(self.n_nodes, stream_rows(self.n_columns, arrays)):
            yield self.map(function, *(rows_of(x, span) for x in arrays), **small)

    def result(self, x: Tall) -> np.ndarray:
        return np.asarray(x)
