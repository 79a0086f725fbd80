"""A workspace whose arrays are NumPy's and SciPy's."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from copy import copy
from functools import partial
from typing import Any, Self

import numpy as np
from scipy import sparse

from graphfill.compute import edges, groups
from graphfill.compute.cpu.blockwise import Blockwise, beside_edges, edge_block_rows
from graphfill.compute.cpu.product import multiply
from graphfill.compute.placeable import Placeable, node_arrays
from graphfill.compute.relations import EdgeRows, RelationArcs, relations_of
from graphfill.compute.rows import added, placed, rows_of, spans, stream_rows
from graphfill.compute.threads import Spread
from graphfill.compute.workspace import AddedTerm, Block, Tall, Workspace

GROUPED_BLOCK_ROWS = 2**17


class CpuWorkspace(Workspace):
    """Threads share fixed blocks of rows. Make one with `of_graph` or `of_edges`."""

    def __init__(
        self,
        adjacency: sparse.csr_array,
        relations: Mapping[str, RelationArcs],
        spread: Spread,
        *,
        are_weights: bool,
    ) -> None:
        self._spread = spread
        self._blockwise = Blockwise(spread)
        self._relations = relations
        self.n_nodes = adjacency.shape[0]
        self.index = self.put_all(np.arange(self.n_nodes))
        self._use_edges(adjacency, are_weights)

    @classmethod
    def of_graph(cls, graph: Placeable, spread: Spread, **settings: Any) -> Self:
        """A workspace that holds all of a graph. `settings` are for a subclass's constructor."""
        space = cls(graph.adjacency, relations_of(graph), spread, are_weights=True, **settings)
        space.n_columns = graph.attributes.shape[1]
        for name, array in node_arrays(graph).items():
            setattr(space, name, space.put_all(array))
        return space

    @classmethod
    def of_edges(cls, adjacency: sparse.csr_array, spread: Spread) -> Self:
        """A workspace with no attributes or relations, whose weights are not scaled."""
        return cls(adjacency, {}, spread, are_weights=False)

    def whole_adjacency(self) -> sparse.csr_array:
        return self._adjacency.matrix

    def beside(self, adjacency: sparse.csr_array) -> Workspace:
        return CpuWorkspace.of_edges(adjacency, self._spread)

    def each_on_graph(self, function: Callable[[Any], Any], items: Sequence[Any]) -> list[Any]:
        return self.each(function, items)

    def map(self, function: Callable[..., Block], *arrays: Tall, **small: Any) -> Tall:
        return self._blockwise.map(partial(function, **small), arrays)

    def total(self, function: Callable[..., Block], *arrays: Tall, **small: Any) -> np.ndarray:
        return self._blockwise.total(partial(function, **small), arrays)

    def product(
        self, x: Tall, scale: Tall | None = None, plus: Sequence[AddedTerm] = (), rough: bool = False
    ) -> Tall:
        return multiply(self._blockwise, self._adjacency, x, scale=scale, plus=plus, rough=rough)

    def map_edges(
        self, function: Callable[..., Block], neighbours: Sequence[Tall], *arrays: Tall, **small: Any
    ) -> Tall:
        matrix = self._adjacency.matrix
        on_block = partial(beside_edges, partial(function, **small), neighbours)
        return self._blockwise.map(on_block, [matrix, *arrays], edge_block_rows(matrix, arrays))

    def total_edges(
        self, function: Callable[..., Block], neighbours: Sequence[Tall], *arrays: Tall, **small: Any
    ) -> Any:
        on_block = partial(beside_edges, partial(function, **small), neighbours)
        return self._blockwise.total(on_block, [self._adjacency.matrix, *arrays])

    def group_sums(self, labels: Tall, x: Tall, n_groups: int) -> np.ndarray:
        # Each block gives a row per group, so it should have many more rows than that.
        blocks = spans(self.n_nodes, max(GROUPED_BLOCK_ROWS, 8 * n_groups))
        return added(self._spread(lambda span: groups.sums(labels[span], x[span], n_groups), blocks))

    def contracted(self, labels: Tall, n_groups: int) -> sparse.csr_array:
        return groups.contracted(self._adjacency.matrix, labels, labels, n_groups, self._spread)

    def put_all(self, values: np.ndarray) -> Tall:
        return values

    def take_all(self, x: Tall) -> np.ndarray:
        return self.result(x)

    def take(self, x: Tall, rows: np.ndarray) -> Any:
        return x[rows]

    def put(self, rows: np.ndarray, values: np.ndarray) -> Tall:
        return placed(self.n_nodes, rows, values)

    def sample_edges(self, count: int, seed: int) -> edges.EdgeSample:
        matrix = self._adjacency.matrix
        entries = edges.drawn_entries(matrix.nnz, count, seed)
        return edges.edges_at(matrix, entries).once_each()

    def stream(self, function: Callable[..., Block], *arrays: Tall, **small: Any) -> Iterator[np.ndarray]:
        for span in spans(self.n_nodes, stream_rows(self.n_columns, arrays)):
            yield self.map(function, *(rows_of(x, span) for x in arrays), **small)

    def result(self, x: Tall) -> np.ndarray:
        return np.asarray(x)

    def _use_edges(self, matrix: sparse.csr_array, are_weights: bool) -> None:
        self._adjacency = edges.Adjacency.of(matrix)
        if are_weights and self._adjacency.weighted:
            self._adjacency = self._adjacency.divided_by(edges.mean_weight(matrix))
        self.n_edges = matrix.nnz // 2
        self.degree = self.put_all(self._adjacency.degrees(are_weights))

    def with_edges(self, build: Callable[[EdgeRows], sparse.csr_array], are_weights: bool) -> Self:
        view = copy(self)
        view._use_edges(build(self._edge_rows()), are_weights)
        return view

    def _ask_edges(self, function: Callable[[EdgeRows], Any]) -> list[Any]:
        return [function(self._edge_rows())]

    def _edge_rows(self) -> EdgeRows:
        return EdgeRows(self._adjacency.matrix, self._relations)
