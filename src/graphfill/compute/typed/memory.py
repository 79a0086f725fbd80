"""Sets of nodes in one machine's memory. Each has only its own rows."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from graphfill.compute.cpu.blockwise import Blockwise, beside_edges
from graphfill.compute.cpu.product import multiply
from graphfill.compute.edges import Adjacency, mean_weight
from graphfill.compute.placeable import Placeable
from graphfill.compute.relations import EdgeRows, relations_of
from graphfill.compute.rows import placed, rows_of
from graphfill.compute.threads import Spread
from graphfill.compute.typed.interface import AUXILIARY, EdgeSet, NodeSet, Step, TypedGraph
from graphfill.compute.workspace import Tall

TYPED_BLOCK_ROWS = 2**15


class GraphInMemory(TypedGraph):
    """`spread` shares out the work. It may be replaced between jobs."""

    def __init__(self, graph: Placeable, type_names: Sequence[str], spread: Spread) -> None:
        self.graph = graph
        self.spread = spread
        self.type_names = (*type_names, AUXILIARY)
        self.edge_columns = {name: list(graph.edge_values.get(name, {})) for name in graph.relations}
        self.type_codes = np.minimum(graph.node_types.codes.astype(np.int32), len(type_names))
        self._edge_rows = EdgeRows(graph.adjacency, relations_of(graph))
        self._node_sets: dict[tuple[str, ...], _NodesInMemory] = {}
        self._edge_sets: dict[tuple[tuple[str, ...], Step], _EdgesInMemory] = {}

    def nodes(self, types: tuple[str, ...]) -> "_NodesInMemory":
        if types not in self._node_sets:
            self._node_sets[types] = _NodesInMemory(
                self, np.flatnonzero(self.type_mask(types)[self.type_codes])
            )
        return self._node_sets[types]

    def edges(self, start: tuple[str, ...], step: Step) -> EdgeSet:
        if (start, step) not in self._edge_sets:
            whole = step.matrix(self._edge_rows)
            adjacency = Adjacency.of(self.nodes(step.ends).columns_of(self.nodes(start).rows_of(whole)))
            if step.values is None:
                adjacency = adjacency.divided_by(mean_weight(whole))
            self._edge_sets[start, step] = _EdgesInMemory(self, adjacency)
        return self._edge_sets[start, step]

    def each(self, function: Callable[[Any], Any], items: Sequence[Any]) -> list[Any]:
        return list(self.spread(function, items))

    def blockwise(self) -> Blockwise:
        return Blockwise(self.spread)


class _NodesInMemory(NodeSet):
    def __init__(self, owner: GraphInMemory, index: np.ndarray) -> None:
        self._owner = owner
        self.index = index
        first = int(index[0]) if len(index) else 0
        # A table's nodes are consecutive, so its arrays are views.
        is_consecutive = not len(index) or index[-1] - first < len(index)
        self._span = slice(first, first + len(index)) if is_consecutive else None
        self.attributes = self.rows_of(owner.graph.attributes)
        self.known = self.rows_of(owner.graph.known)
        self.node_type = self.rows_of(owner.type_codes)
        self.member = np.ones(len(index), bool)

    def rows_of(self, x: Any) -> Any:
        """This set's rows of an array with one for every node."""
        return x[self.index] if self._span is None else rows_of(x, self._span)

    def columns_of(self, matrix: sparse.csr_array) -> sparse.csr_array:
        if len(self.index) == matrix.shape[1]:
            return matrix
        return matrix[:, self.index if self._span is None else self._span]

    def map(self, function: Callable[..., Any], *arrays: Tall, **small: Any) -> Tall:
        return self._owner.blockwise().map(partial(function, **small), arrays, TYPED_BLOCK_ROWS)

    def total(self, function: Callable[..., Any], *arrays: Tall, **small: Any) -> np.ndarray:
        return np.asarray(function(*arrays, **small), float)

    def take(self, x: Tall, nodes: np.ndarray) -> Any:
        return x[self._places(nodes)]

    def take_each(self, arrays: Sequence[Tall], nodes: np.ndarray) -> list[Any]:
        places = self._places(nodes)
        return [x[places] for x in arrays]

    def put(self, nodes: np.ndarray, values: np.ndarray) -> Tall:
        return placed(len(self.index), self._places(nodes), values)

    def where(self, mask: Tall) -> np.ndarray:
        return self.index[mask]

    def _places(self, nodes: np.ndarray) -> np.ndarray:
        return np.searchsorted(self.index, nodes) if self._span is None else nodes - self._span.start


class _EdgesInMemory(EdgeSet):
    def __init__(self, owner: GraphInMemory, adjacency: Adjacency) -> None:
        self._owner = owner
        self._adjacency = adjacency

    def map(self, function: Callable[..., Any], ends: Sequence[Tall], *arrays: Tall, **small: Any) -> Tall:
        on_block = partial(beside_edges, partial(function, **small), ends)
        return self._owner.blockwise().map(on_block, [self._adjacency.matrix, *arrays], TYPED_BLOCK_ROWS)

    def total(self, function: Callable[..., Any], ends: Sequence[Tall], *arrays: Tall, **small: Any) -> Any:
        return function(self._adjacency.matrix, *ends, *arrays, **small)

    def product(self, x: Tall) -> Tall:
        return multiply(self._owner.blockwise(), self._adjacency, x, scale=None, plus=(), rough=False)
