"""Sets of nodes on a `Workspace`, as on a cluster. Each has a row for every node, and a mask."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from graphfill.compute.typed.interface import AUXILIARY, EdgeSet, NodeSet, Step, TypedGraph
from graphfill.compute.workspace import Tall, Workspace


class GraphOnWorkspace(TypedGraph):
    def __init__(self, space: Workspace, type_names: Sequence[str], relation_names: Sequence[str]) -> None:
        self.space = space
        self.type_names = (*type_names, AUXILIARY)
        self.edge_columns = {name: [] for name in relation_names}
        for direction in space.directions:
            if direction.values is not None and not direction.reverse:
                self.edge_columns[direction.relation].append(direction.values)
        self._type_codes = space.map(np.clip, space.node_type, a_min=0, a_max=len(type_names))
        self._node_sets: dict[tuple[str, ...], NodeSet] = {}
        self._step_spaces: dict[Step, Workspace] = {}

    def nodes(self, types: tuple[str, ...]) -> NodeSet:
        if types not in self._node_sets:
            member = self.space.map(_is_member, self._type_codes, types=self.type_mask(types))
            self._node_sets[types] = _MaskedNodes(self.space, self._type_codes, member)
        return self._node_sets[types]

    def edges(self, start: tuple[str, ...], step: Step) -> EdgeSet:
        untyped = step._replace(ends=(), is_single=False)
        if untyped not in self._step_spaces:
            self._step_spaces[untyped] = self.space.with_edges(step.matrix, are_weights=step.values is None)
        return _MaskedEdges(
            self._step_spaces[untyped], self.nodes(start).member, self.nodes(step.ends).member
        )

    def each(self, function: Callable[[Any], Any], items: Sequence[Any]) -> list[Any]:
        return list(map(function, items))


class _MaskedNodes(NodeSet):
    def __init__(self, space: Workspace, node_type: Tall, member: Tall) -> None:
        self._space = space
        self.attributes = space.attributes
        self.known = space.known
        self.index = space.index
        self.node_type = node_type
        self.member = member

    def map(self, function: Callable[..., Any], *arrays: Tall, **small: Any) -> Tall:
        return self._space.map(function, *arrays, **small)

    def total(self, function: Callable[..., Any], *arrays: Tall, **small: Any) -> np.ndarray:
        return self._space.total(function, *arrays, **small)

    def take(self, x: Tall, nodes: np.ndarray) -> Any:
        return self._space.take(x, nodes)

    def take_each(self, arrays: Sequence[Tall], nodes: np.ndarray) -> list[Any]:
        return self._space.take_each(arrays, nodes)

    def put(self, nodes: np.ndarray, values: np.ndarray) -> Tall:
        return self._space.put(nodes, values)

    def where(self, mask: Tall) -> np.ndarray:
        return np.flatnonzero(self._space.take_all(mask))


class _MaskedEdges(EdgeSet):
    def __init__(self, space: Workspace, is_start: Tall, is_end: Tall) -> None:
        self._space = space
        self._is_start = is_start
        self._is_end = is_end

    def map(self, function: Callable[..., Any], ends: Sequence[Tall], *arrays: Tall, **small: Any) -> Tall:
        masked = partial(_on_own_edges, partial(function, **small))
        return self._space.map_edges(masked, [self._is_end, *ends], *arrays, self._is_start)

    def total(self, function: Callable[..., Any], ends: Sequence[Tall], *arrays: Tall, **small: Any) -> Any:
        masked = partial(_on_own_edges, partial(function, **small))
        return self._space.total_edges(masked, [self._is_end, *ends], *arrays, self._is_start)

    def product(self, x: Tall) -> Tall:
        return self._space.map(_zero_outside, self._space.product(x), self._is_start)


def _is_member(codes: np.ndarray, *, types: np.ndarray) -> np.ndarray:
    return types[codes]


def _zero_outside(x: np.ndarray, member: np.ndarray) -> np.ndarray:
    return x if member.all() else x * member[:, None]


def _on_own_edges(
    function: Callable[..., Any], edges: sparse.csr_array, is_end: np.ndarray, *rest: Any
) -> Any:
    """Call the function without the edges that start or end outside the sets. `rest` ends with the starts."""
    *arrays, is_start = rest
    kept = is_end[edges.indices] & np.repeat(is_start, np.diff(edges.indptr))
    if not kept.all():
        indptr = np.append(0, np.cumsum(kept))[edges.indptr].astype(edges.indptr.dtype)
        edges = sparse.csr_array((edges.data[kept], edges.indices[kept], indptr), edges.shape)
    return function(edges, *arrays)
