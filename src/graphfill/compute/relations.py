"""The adjacencies that can be made from relations, for a whole graph or for a range of its nodes."""

from collections.abc import Callable, Mapping
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from graphfill.compute.edges import mean_weight, with_data
from graphfill.compute.placeable import Placeable
from graphfill.matrices import same_entries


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
        # The function moves each entry's position, which then tells where its values are.
        positions = function(with_data(self.weights, np.arange(self.weights.nnz)))
        values = {name: column[positions.data] for name, column in self.values.items()}
        return Arcs(with_data(positions, self.weights.data[positions.data]), values)


class RelationArcs:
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
        return mean_weight(self.forward.weights)

    def rearranged(self, function: Callable[[sparse.csr_array], sparse.csr_array]) -> "RelationArcs":
        """Apply a function that only selects or moves entries to both directions."""
        return RelationArcs(self.forward.rearranged(function), self.backward.rearranged(function), self.mean)


class EdgeRows(NamedTuple):
    """The edges at a range of nodes. All arrays have a row per node of the range, and the same columns."""

    adjacency: sparse.csr_array
    relations: Mapping[str, RelationArcs]


def relations_of(graph: Placeable) -> dict[str, RelationArcs]:
    """A graph's relations, sharing its arrays."""
    relations = {}
    for name, weights in graph.relations.items():
        arcs = Arcs(weights, graph.edge_values.get(name, {}))
        is_own_reverse = weights is graph.adjacency and not arcs.values
        relations[name] = RelationArcs(forward=arcs, backward=arcs if is_own_reverse else None)
    return relations


def along(direction: Direction, rows: EdgeRows) -> sparse.csr_array:
    """A relation's weights, or the entries of an edge column that are not blank. Zeros stay entries."""
    relation = rows.relations.get(direction.relation)
    if relation is None:
        return _no_edges(rows)
    arcs = relation.backward if direction.reverse else relation.forward
    if direction.values is None:
        return arcs.weights
    if direction.values not in arcs.values:
        return _no_edges(rows)

    matrix = arcs.weights
    values = arcs.values[direction.values].astype(np.float32)
    given = ~np.isnan(values)
    given_before = np.concatenate([[0], np.cumsum(given)])
    indptr = given_before[matrix.indptr].astype(matrix.indptr.dtype)
    return sparse.csr_array((values[given], matrix.indices[given], indptr), matrix.shape)


def weighted_sum(factors: Mapping[str | Band, Factor], rows: EdgeRows) -> sparse.csr_array:
    """As in the graph's adjacency, the two directions of a pair take the larger weight."""
    total = _no_edges(rows)
    for key, factor in factors.items():
        relation = rows.relations.get(key.relation if isinstance(key, Band) else key)
        if relation is None or not factor:
            continue
        undirected = _weights_within(key, relation.forward).maximum(_weights_within(key, relation.backward))
        weights = undirected.data / np.float32(relation.mean)
        weights = factor(weights) if callable(factor) else np.float32(factor) * weights
        total = total + with_data(undirected, weights)
    return total


def _weights_within(key: str | Band, arcs: Arcs) -> sparse.csr_array:
    """The weights, with zeros outside the band if `key` is one."""
    if not isinstance(key, Band) or key.values not in arcs.values:
        return arcs.weights
    is_upper = arcs.values[key.values] >= key.split
    return with_data(arcs.weights, np.where(is_upper == key.upper, arcs.weights.data, 0))


def reweighted(function: Callable[[np.ndarray], np.ndarray], rows: EdgeRows) -> sparse.csr_array:
    return with_data(rows.adjacency, np.asarray(function(rows.adjacency.data), np.float32))


def informative_directions(rows: EdgeRows) -> dict[Direction, bool]:
    """For each direction, whether on these rows it differs from the adjacency and from its own reverse."""
    informative = {}
    for name, relation in rows.relations.items():
        directed = not same_entries(relation.forward.weights, relation.backward.weights)
        informative[Direction(name)] = directed or len(rows.relations) > 1
        informative[Direction(name, reverse=True)] = directed
        for column, values in relation.forward.values.items():
            same_both_ways = not directed and np.array_equal(
                values, relation.backward.values[column], equal_nan=True
            )
            informative[Direction(name, values=column)] = True
            informative[Direction(name, reverse=True, values=column)] = not same_both_ways
    return informative


def _no_edges(rows: EdgeRows) -> sparse.csr_array:
    return sparse.csr_array(rows.adjacency.shape, dtype=np.float32)
