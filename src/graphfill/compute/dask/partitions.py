"""A graph cut into ranges of nodes, each held by a worker together with the edges at its nodes."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple, Self

import numpy as np
from distributed import Future
from scipy import sparse

from graphfill.compute import edges
from graphfill.compute.dask.workers import Workers
from graphfill.compute.edges import Adjacency, EdgeSample
from graphfill.compute.placeable import Placeable, node_arrays
from graphfill.compute.relations import Arcs, EdgeRows, RelationArcs, relations_of
from graphfill.compute.rows import stacked

Relations = dict[str, RelationArcs | None]
"""None stands for a relation that is the adjacency itself."""


class RangeEdges(NamedTuple):
    """The edges at a range of nodes, as arrays of shape (n_range_nodes, n_nodes) with sorted indices."""

    adjacency: sparse.csr_array
    relations: Relations

    def rearranged(self, function: Callable[[sparse.csr_array], sparse.csr_array]) -> "RangeEdges":
        """Apply a function that only selects or moves entries to every array."""
        return RangeEdges(function(self.adjacency), _rearranged(self.relations, function))


class Halo(NamedTuple):
    """The nodes that a partition's nodes are joined to. Its adjacency has a column for each."""

    nodes: np.ndarray
    """Their sorted numbers."""
    exports: list[np.ndarray]
    """For each partition, the rows of this one that are in its halo."""


class SpreadAdjacency(NamedTuple):
    """Each partition's `Adjacency`, and what the driver knows of them."""

    futures: list[Future]
    entries: np.ndarray
    """The entries before each partition, then their total."""
    halo_sizes: list[int]


@dataclass(frozen=True)
class Partitions:
    """Partition i has the nodes from ``bounds[i]`` up to ``bounds[i + 1]``, and item i of each list."""

    workers: Workers
    bounds: np.ndarray
    arrays: dict[str, list[Future]]
    """By their names in a `Workspace`: attributes, known, node_type and auxiliary."""
    halos: list[Future]
    halo_sizes: list[int]
    relations: list[Future]
    adjacency: list[Future]
    entries: np.ndarray
    """The adjacency's entries before each partition, then their total."""
    _latest_split: dict[int, "Partitions"] = field(default_factory=dict, init=False)

    @classmethod
    def send(cls, graph: Placeable, workers: Workers) -> Self:
        """Cut up a graph that the driver holds. The scheduler keeps a copy, to replace lost parts."""
        n_nodes = len(graph.known)
        n_bytes = graph_bytes(n_nodes, graph.adjacency.nnz, graph.attributes.size)
        bounds = equal_bounds(n_nodes, workers.partition_count(n_bytes))
        spans = spans_between(bounds)

        relations: Relations = {
            name: None if relation.forward is relation.backward else relation
            for name, relation in relations_of(graph).items()
        }
        whole = RangeEdges(graph.adjacency, relations)
        # Inside a function, the edges are one argument to Dask and not a nest of lists to search.
        ranges = [
            workers.submit(part, partial(_given, _some_rows(whole, span))) for part, span in enumerate(spans)
        ]
        arrays = {
            name: workers.map(_given, [array[span] for span in spans])
            for name, array in node_arrays(graph).items()
        }
        return cls.join(workers, bounds, ranges, arrays)

    @classmethod
    def join(
        cls, workers: Workers, bounds: np.ndarray, ranges: Sequence[Future], arrays: dict[str, list[Future]]
    ) -> Self:
        """From each partition's `RangeEdges`, whose columns are numbered anew by its halo."""
        halos = workers.map(partial(_halo, bounds), ranges)
        relations = workers.map(_relations_within_halo, ranges, halos)
        matrices = workers.map(_adjacency_within_halo, ranges, halos)
        adjacency = spread_adjacency(workers, matrices, are_weights=True)
        shards = [future for futures in arrays.values() for future in futures]
        workers.finish([*relations, *adjacency.futures, *shards])
        return cls(
            workers=workers,
            bounds=bounds,
            arrays=arrays,
            halos=halos,
            halo_sizes=adjacency.halo_sizes,
            relations=relations,
            adjacency=adjacency.futures,
            entries=adjacency.entries,
        )

    @property
    def spans(self) -> list[slice]:
        return spans_between(self.bounds)

    def take(self, arrays: Sequence[list[Future]], rows: np.ndarray) -> list[Any]:
        """Fetch the same rows of each array, in the given order. Only their owners are asked."""
        if not arrays:
            return []
        positions, local_rows = by_partition(rows, self.bounds)
        owners = [part for part, own in enumerate(local_rows) if len(own)] or [0]
        tasks = [
            self.workers.submit(part, _rows_of_each, local_rows[part], *(x[part] for x in arrays))
            for part in owners
        ]
        order = np.argsort(np.concatenate(positions))
        return [stacked(parts)[order] for parts in zip(*self.workers.fetch(tasks), strict=True)]

    def edges_at(self, adjacency: list[Future], starts: np.ndarray, entries: np.ndarray) -> EdgeSample:
        """The edges among some sorted entries of an adjacency that has `starts` before each partition."""
        _, local_entries = by_partition(entries, starts)
        parts = self.workers.gather(_edges_at, adjacency, self.halos, local_entries, self.spans)
        return EdgeSample(
            sources=np.concatenate([part.sources for part in parts]),
            targets=np.concatenate([part.targets for part in parts]),
            weights=np.concatenate([part.weights for part in parts]),
        )

    def shards(self, array: Any) -> list[Future]:
        """A Dask or NumPy array with a row per node, as a future per partition."""
        if isinstance(array, np.ndarray):
            return self.workers.map(_given, [array[span] for span in self.spans])
        sizes = tuple(np.diff(self.bounds).tolist())
        chunks = array.rechunk((sizes, *array.shape[1:]))
        return self.workers.client.compute(list(chunks.to_delayed().ravel()))

    def for_all_workers(self) -> "Partitions":
        """These partitions, each split up if workers have joined that would otherwise have none."""
        self.workers.survey()
        wanted = min(self.workers.count, int(self.bounds[-1]))
        n_pieces = math.ceil(wanted / len(self.halos))
        if n_pieces <= 1:
            return self
        if n_pieces not in self._latest_split:
            self._latest_split.clear()
            self._latest_split[n_pieces] = self._split(n_pieces)
        return self._latest_split[n_pieces]

    def _split(self, n_pieces: int) -> "Partitions":
        owners = []
        spans = []
        for part, n_rows in enumerate(np.diff(self.bounds)):
            for span in spans_between(equal_bounds(n_rows, n_pieces)):
                owners.append(part)
                spans.append(span)

        def cut(function: Callable[[Any, slice], Any], shards: list[Future]) -> list[Future]:
            return self.workers.map(function, [shards[owner] for owner in owners], spans)

        n_nodes = int(self.bounds[-1])
        ranges = self.workers.map(
            partial(_by_node_number, n_nodes), self.adjacency, self.relations, self.halos
        )
        arrays = {name: cut(lambda x, span: x[span].copy(), shards) for name, shards in self.arrays.items()}
        bounds = np.cumsum([0, *(span.stop - span.start for span in spans)])
        return self.join(self.workers, bounds, cut(_some_rows, ranges), arrays)


class _AdjacencySize(NamedTuple):
    n_entries: int
    n_halo_nodes: int
    mean_weight: float


def spread_adjacency(workers: Workers, futures: list[Future], are_weights: bool) -> SpreadAdjacency:
    """From each partition's `Adjacency`. Weights are scaled to a mean of one over the whole graph."""
    sizes = workers.gather(_size_of, futures)
    counts = [size.n_entries for size in sizes]
    if are_weights and any(counts):
        mean = float(np.average([size.mean_weight for size in sizes], weights=counts))
        if mean != 1:
            futures = workers.map(lambda own: own.divided_by(mean), futures)
    return SpreadAdjacency(
        futures=futures,
        entries=np.cumsum([0, *counts], dtype=np.int64),
        halo_sizes=[size.n_halo_nodes for size in sizes],
    )


def edge_rows(in_use: Adjacency, original: Adjacency, relations: Relations) -> EdgeRows:
    """One partition's edges. `original` is the graph's adjacency, and `in_use` the workspace's."""
    arcs = Arcs(original.matrix, {})
    undirected = RelationArcs(forward=arcs, backward=arcs, mean=1.0)
    return EdgeRows(in_use.matrix, {name: relation or undirected for name, relation in relations.items()})


def graph_bytes(n_nodes: int, n_entries: float, n_cells: int) -> float:
    """The memory that decides the number of partitions. A fit has wide arrays even if the data do not."""
    return 8 * n_entries + 4 * max(n_cells, 64 * n_nodes)


def equal_bounds(n_rows: int, count: int) -> np.ndarray:
    """The bounds of `count` equal ranges, or of fewer so that none is empty."""
    return np.unique(np.arange(count + 1) * n_rows // count)


def spans_between(bounds: np.ndarray) -> list[slice]:
    return [slice(start, stop) for start, stop in pairwise(bounds.tolist())]


def by_partition(numbers: np.ndarray, bounds: np.ndarray) -> tuple[list[np.ndarray], list[np.ndarray]]:
    """For each partition, the positions in `numbers` that it owns, and those numbers less its start."""
    numbers = np.asarray(numbers, np.int64)
    owners = np.searchsorted(bounds, numbers, side="right") - 1
    positions = [np.flatnonzero(owners == part) for part in range(len(bounds) - 1)]
    offsets = [numbers[own] - start for own, start in zip(positions, bounds[:-1], strict=True)]
    return positions, offsets


def _given(value: Any) -> Any:
    return value


def _rows_of_each(rows: np.ndarray, *shards: Any) -> list[Any]:
    return [shard[rows] for shard in shards]


def _rearranged(relations: Relations, function: Callable[[sparse.csr_array], sparse.csr_array]) -> Relations:
    return {name: None if own is None else own.rearranged(function) for name, own in relations.items()}


def _some_rows(whole: RangeEdges, span: slice) -> RangeEdges:
    return whole.rearranged(lambda matrix: matrix[span])


def _halo(bounds: np.ndarray, own: RangeEdges) -> Halo:
    adjacency = own.adjacency
    index_type = adjacency.indices.dtype
    is_neighbour = np.zeros(adjacency.shape[1], bool)
    is_neighbour[adjacency.indices] = True
    # Edges are symmetric, so a partition needs exactly those of our rows that have a neighbour in it.
    exports = [np.flatnonzero(np.diff(adjacency[:, span].indptr)) for span in spans_between(bounds)]
    return Halo(
        nodes=np.flatnonzero(is_neighbour).astype(index_type),
        exports=[rows.astype(index_type) for rows in exports],
    )


def _into_halo(own: RangeEdges, halo: Halo) -> Callable[[sparse.csr_array], sparse.csr_array]:
    """A function that turns a matrix's columns from node numbers into positions in the halo."""
    position = np.zeros(own.adjacency.shape[1], halo.nodes.dtype)
    position[halo.nodes] = np.arange(len(halo.nodes))
    return partial(_renumbered, position, len(halo.nodes))


def _adjacency_within_halo(own: RangeEdges, halo: Halo) -> Adjacency:
    return Adjacency.of(_into_halo(own, halo)(own.adjacency))


def _relations_within_halo(own: RangeEdges, halo: Halo) -> Relations:
    return _rearranged(own.relations, _into_halo(own, halo))


def _by_node_number(n_nodes: int, adjacency: Adjacency, relations: Relations, halo: Halo) -> RangeEdges:
    return RangeEdges(adjacency.matrix, relations).rearranged(partial(_renumbered, halo.nodes, n_nodes))


def _renumbered(numbers: np.ndarray, n_columns: int, matrix: sparse.csr_array) -> sparse.csr_array:
    shape = (matrix.shape[0], n_columns)
    return sparse.csr_array((matrix.data, numbers[matrix.indices], matrix.indptr), shape)


def _size_of(adjacency: Adjacency) -> _AdjacencySize:
    matrix = adjacency.matrix
    return _AdjacencySize(
        n_entries=matrix.nnz, n_halo_nodes=matrix.shape[1], mean_weight=edges.mean_weight(matrix)
    )


def _edges_at(adjacency: Adjacency, halo: Halo, entries: np.ndarray, span: slice) -> EdgeSample:
    local = edges.edges_at(adjacency.matrix, entries)
    sources = local.sources + span.start
    targets = halo.nodes[local.targets].astype(np.int64)
    return EdgeSample(sources, targets, local.weights).once_each()
