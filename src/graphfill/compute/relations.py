"""The adjacencies that can be made from relations, for a whole graph or for a range of its nodes."""

from collections.abc import Callable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from scipy import sparse

from graphfill.compute import edges

if TYPE_CHECKING:
    from graphfill.compute.workspace import Placeable


class Direction(NamedTuple):
    """One way to follow a relation: from source to target or in `reverse`, by weight or by an edge column."""

    relation: str
    reverse: bool = False
    values: str | None = None


class Band(NamedTuple):
    """The edges of a relation whose number in an edge column is at least `split`, or else all the others."""

    relation: str
    values: str
    split: float
    upper: bool


Factor = float | Callable[[np.ndarray], np.ndarray]
"""A multiple of a relation's weights, which have a mean of one, or an element-wise function of them."""


class Arcs(NamedTuple):
    """Directed edges as a CSR array of weights, and their columns of numbers, aligned with its data."""

    weights: sparse.csr_array
    values: Mapping[str, np.ndarray]

    def rearranged(self, function: Callable[[sparse.csr_array], sparse.csr_array]) -> "Arcs":
        """Apply a function that only selects or moves entries, and let the columns follow."""
        if not self.values:
            return Arcs(function(self.weights), {})
        places = function(with_data(self.weights, np.arange(self.weights.nnz)))
        values = {name: column[places.data] for name, column in self.values.items()}
        return Arcs(with_data(places, self.weights.data[places.data]), values)


class Relation:
    """The edges of one relation that leave some nodes, and those that arrive at them.

    For a whole graph `backward` may be left out: it is then the transpose, made when first needed.
    `mean` is the mean weight in the whole graph.
    """

    def __init__(self, forward: Arcs, backward: Arcs | None = None, mean: float | None = None) -> None:
        self.forward = forward
        if backward is not None:
            self.backward = backward
        if mean is not None:
            self.mean = mean

    @cached_property
    def backward(self) -> Arcs:
        return self.forward.rearranged(lambda matrix: matrix.T.tocsr())

    @cached_property
    def mean(self) -> float:
        return edges.mean_weight(self.forward.weights)


class EdgeRows(NamedTuple):
    """The edges at a range of nodes. All arrays have a row per node of the range, and the same columns."""

    adjacency: sparse.csr_array
    weighted: bool
    relations: Mapping[str, Relation]


def of_graph(graph: "Placeable") -> dict[str, Relation]:
    """A graph's relations, sharing its arrays."""
    found = {}
    for name, weights in graph.relations.items():
        arcs = Arcs(weights, graph.edge_values.get(name, {}))
        found[name] = Relation(arcs, arcs if weights is graph.adjacency and not arcs.values else None)
    return found


def with_data(matrix: sparse.csr_array, data: np.ndarray) -> sparse.csr_array:
    """The same entries with other values, of shape (nnz,)."""
    return sparse.csr_array((data, matrix.indices, matrix.indptr), matrix.shape)


def along(direction: Direction, rows: EdgeRows) -> sparse.csr_array:
    """A relation's weights, or the entries of an edge column that are not blank. Zeros stay entries."""
    if (relation := rows.relations.get(direction.relation)) is None:
        return _no_edges(rows)
    weights, columns = relation.backward if direction.reverse else relation.forward
    if direction.values is None:
        return weights
    if direction.values not in columns:
        return _no_edges(rows)
    values = columns[direction.values].astype(np.float32)
    given = ~np.isnan(values)
    indptr = np.concatenate([[0], np.cumsum(given)])[weights.indptr].astype(weights.indptr.dtype)
    return sparse.csr_array((values[given], weights.indices[given], indptr), weights.shape)


def weighted_sum(factors: Mapping[str | Band, Factor], rows: EdgeRows) -> sparse.csr_array:
    """As in the graph's adjacency, the two directions of a pair take the larger weight."""
    total = _no_edges(rows)
    for key, factor in factors.items():
        relation = rows.relations.get(key.relation if isinstance(key, Band) else key)
        if relation is not None and factor:
            forward, backward = (_within(key, arcs) for arcs in (relation.forward, relation.backward))
            part = forward.maximum(backward)
            weights = part.data / np.float32(relation.mean)
            total = total + with_data(
                part, factor(weights) if callable(factor) else np.float32(factor) * weights
            )
    return total


def _within(key: str | Band, arcs: Arcs) -> sparse.csr_array:
    if not isinstance(key, Band) or key.values not in arcs.values:
        return arcs.weights
    return with_data(arcs.weights, arcs.weights.data * ((arcs.values[key.values] >= key.split) == key.upper))


def reweighted(function: Callable[[np.ndarray], np.ndarray], rows: EdgeRows) -> sparse.csr_array:
    return with_data(rows.adjacency, np.asarray(function(rows.adjacency.data), np.float32))


def informative_directions(rows: EdgeRows) -> dict[Direction, bool]:
    """For each direction, whether on these rows it differs from the adjacency and from its own reverse."""
    found = {}
    for name, relation in rows.relations.items():
        forward, backward = relation.forward, relation.backward
        directed = not same_entries(forward.weights, backward.weights)
        found[Direction(name)] = directed or len(rows.relations) > 1
        found[Direction(name, True)] = directed
        for column, values in forward.values.items():
            found[Direction(name, False, column)] = True
            found[Direction(name, True, column)] = directed or not np.array_equal(
                values, backward.values[column], equal_nan=True
            )
    return found


def _no_edges(rows: EdgeRows) -> sparse.csr_array:
    return sparse.csr_array(rows.adjacency.shape, dtype=np.float32)


def same_entries(first: sparse.csr_array, second: sparse.csr_array) -> bool:
    parts = ("indptr", "indices", "data")
    return first is second or all(np.array_equal(getattr(first, x), getattr(second, x)) for x in parts)
