"""What a back end supplies for work on some types of node."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from graphfill.compute import relations
from graphfill.compute.relations import Direction, EdgeRows
from graphfill.compute.workspace import Tall

AUXILIARY = ""
"""Stands for the types of all nodes that are not the user's."""


class Step(NamedTuple):
    """One way to leave a node.

    Attributes
    ----------
    relations : one relation, or several if the way is "both"
    way : "out" or "in" along the edges, "both" for either, or "mutual" for the edges that are returned
    ends : the types of node that it leads to
    is_single : whether a node has at most one such edge, as by a foreign key
    values : an edge column whose numbers stand in place of the weights
    """

    relations: tuple[str, ...]
    way: str
    ends: tuple[str, ...]
    is_single: bool = False
    values: str | None = None

    def matrix(self, rows: EdgeRows) -> sparse.csr_array:
        """The step's edges, whatever their ends' types."""
        if self.way == "both" and set(self.relations) == set(rows.relations):
            return rows.adjacency
        if self.way == "both":
            return relations.weighted_sum(dict.fromkeys(self.relations, 1.0), rows)
        edges = relations.along(Direction(self.relations[0], self.way == "in", self.values), rows)
        if self.way == "mutual":
            return edges.minimum(relations.along(Direction(self.relations[0], reverse=True), rows))
        return edges


class NodeSet(ABC):
    """The nodes of some types. Its arrays may have rows for other nodes too, where `member` is false.

    `attributes`, `known`, `index` and `node_type` are as in a `Workspace`. Functions get NumPy and SciPy
    arrays.
    """

    attributes: Tall
    known: Tall
    index: Tall
    node_type: Tall
    member: Tall

    @abstractmethod
    def map(self, function: Callable[..., Any], *arrays: Tall, **small: Any) -> Tall:
        """Apply a function that treats each row on its own."""

    @abstractmethod
    def total(self, function: Callable[..., Any], *arrays: Tall, **small: Any) -> np.ndarray:
        """Add up the function's results for all blocks of rows."""

    @abstractmethod
    def take(self, x: Tall, nodes: np.ndarray) -> Any:
        """The rows of these nodes, by their numbers in the graph."""

    @abstractmethod
    def take_each(self, arrays: Sequence[Tall], nodes: np.ndarray) -> list[Any]:
        """`take` for several arrays, which a cluster fetches together."""

    @abstractmethod
    def put(self, nodes: np.ndarray, values: np.ndarray) -> Tall:
        """An array that has `values` in the rows of these nodes, and is zero elsewhere."""

    @abstractmethod
    def where(self, mask: Tall) -> np.ndarray:
        """The numbers of the nodes that a boolean array of shape (n_rows,) marks, in rising order."""


class EdgeSet(ABC):
    """The edges of a step from one `NodeSet` to another. Weights have a mean of one in the whole graph."""

    @abstractmethod
    def map(self, function: Callable[..., Any], ends: Sequence[Tall], *arrays: Tall, **small: Any) -> Tall:
        """Apply ``function(edges, *ends, *blocks, **small)``, as `Workspace.map_edges` does."""

    @abstractmethod
    def total(self, function: Callable[..., Any], ends: Sequence[Tall], *arrays: Tall, **small: Any) -> Any:
        """Add up what `map` would stack."""

    @abstractmethod
    def product(self, x: Tall) -> Tall:
        """``edges @ x`` for a dense float32 `x` that is zero outside the ends' set."""


class TypedGraph(ABC):
    """`type_names` ends with `AUXILIARY`. `edge_columns` names each relation's columns of numbers."""

    type_names: tuple[str, ...]
    edge_columns: dict[str, list[str]]

    @abstractmethod
    def nodes(self, types: tuple[str, ...]) -> NodeSet: ...

    @abstractmethod
    def edges(self, start: tuple[str, ...], step: Step) -> EdgeSet: ...

    @abstractmethod
    def each(self, function: Callable[[Any], Any], items: Sequence[Any]) -> list[Any]:
        """Run jobs that use this graph, side by side where the back end allows."""

    def type_mask(self, types: tuple[str, ...]) -> np.ndarray:
        """For each of `type_names`, whether it is one of `types`."""
        return np.array([name in types for name in self.type_names])
