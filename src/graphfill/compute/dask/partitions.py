"""A graph cut into ranges of nodes, each held by a worker together with the edges at its nodes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import pairwise
from operator import getitem
from typing import Any, NamedTuple, Self

import numpy as np
from distributed import Future
from scipy import sparse

from graphfill.compute import edges, relations
from graphfill.compute.cpu.blockwise import stacked
from graphfill.compute.dask.workers import Workers
from graphfill.compute.relations import Arcs, EdgeRows, Relation
from graphfill.compute.workspace import Placeable, node_arrays

Relations = dict[str, tuple[Arcs, Arcs, float] | None]
"""The arguments of each `Relation`, or None for one that is the adjacency itself."""


class RangeEdges(NamedTuple):
    """The edges at a range of nodes, as arrays of shape (n_range_nodes, n_nodes) with sorted indices."""

    adjacency: sparse.csr_array
    relations: Relations

    def rearranged(self, function: Callable[[sparse.csr_array], sparse.csr_array]) -> "RangeEdges":
        """Apply a function that only selects or moves entries to every array."""
        moved = {
            name: parts and (parts[0].rearranged(function), parts[1].rearranged(function), parts[2])
            for name, parts in self.relations.items()
        }
        return RangeEdges(function(self.adjacency), moved)


class Adjacency(NamedTuple):
    """A row per node of a partition, and a column per node of its halo."""

    matrix: sparse.csr_array
    weighted: bool


class Halo(NamedTuple):
    nodes: np.ndarray
    """The sorted numbers of all nodes that the partition's nodes are joined to."""
    exports: list[np.ndarray]
    """For each partition, the rows of this one that are in its halo."""


@dataclass(frozen=True)
class Partitions:
    """Partition i has the nodes from ``bounds[i]`` up to ``bounds[i + 1]``, and item i of each list."""

    workers: Workers
    bounds: np.ndarray
    arrays: dict[str, list[Future]]
    """By their names in a `Workspace`: attributes, known, node_type and auxiliary."""
    halos: list[Future]
    relations: list[Future]
    adjacency: list[Future]
    entries: np.ndarray
    """The adjacency's entries before each partition, then their total."""
    largest_halo: int
    _splits: dict[int, "Partitions"] = field(default_factory=dict, init=False)

    @property
    def spans(self) -> list[slice]:
        return spans_between(self.bounds)

    def take(self, shards: list[Future], rows: np.ndarray) -> Any:
        """Fetch some rows, in the given order."""
        places, local = by_partition(rows, self.bounds)
        return stacked(self.workers.gather(getitem, shards, local))[np.argsort(np.concatenate(places))]

    def edges_at(self, adjacency: list[Future], starts: np.ndarray, entries: np.ndarray) -> edges.Edges:
        """The edges among some sorted entries of an adjacency that has `starts` before each partition."""
        parts = self.workers.gather(
            _edges_at, adjacency, self.halos, by_partition(entries, starts)[1], self.spans
        )
        sources, targets, weights = map(np.concatenate, zip(*parts, strict=True))
        return sources, targets, weights

    def shards(self, array: Any) -> list[Future]:
        """A Dask or NumPy array with a row per node, as a future per partition."""
        if isinstance(array, np.ndarray):
            return self.workers.map(_given, [array[span] for span in self.spans])
        chunks = array.rechunk((tuple(np.diff(self.bounds).tolist()), *[-1] * (array.ndim - 1)))
        return self.workers.client.compute(list(chunks.to_delayed().ravel()))

    def for_all_workers(self) -> "Partitions":
        """These partitions, each split up if workers have joined that would otherwise have none."""
        self.workers.survey()
        pieces = -(-min(self.workers.count, int(self.bounds[-1])) // len(self.halos))
        if pieces > 1 and pieces not in self._splits:
            self._splits.clear()
            self._splits[pieces] = self._split(pieces)
        return self._splits.get(pieces, self)

    def _split(self, pieces: int) -> "Partitions":
        cuts = [
            (part, span)
            for part, n_rows in enumerate(np.diff(self.bounds))
            for span in spans_between(equal_bounds(n_rows, pieces))
        ]

        def cut(shards: list[Future], function: Callable[[Any, slice], Any]) -> list[Future]:
            return self.workers.map(
                function, *zip(*((shards[part], span) for part, span in cuts), strict=True)
            )

        whole = self.workers.map(
            partial(_band, int(self.bounds[-1])), self.adjacency, self.relations, self.halos
        )
        arrays = {name: cut(shards, lambda x, span: x[span].copy()) for name, shards in self.arrays.items()}
        bounds = np.cumsum([0, *(span.stop - span.start for _, span in cuts)])
        return self.join(self.workers, bounds, cut(whole, _rows_of_band), arrays)

    @classmethod
    def join(
        cls, workers: Workers, bounds: np.ndarray, bands: Sequence[Future], arrays: dict[str, list[Future]]
    ) -> Self:
        """`bands` are each partition's `RangeEdges`."""
        halos = workers.map(partial(_halo, bounds), bands)
        local = workers.map(_within_halo, bands, halos)
        own, matrices = (workers.map(getitem, local, [item] * len(local)) for item in (1, 0))
        del local
        adjacency, entries = scale_weights(workers, matrices, True)
        largest = max(workers.gather(lambda halo: len(halo.nodes), halos))
        workers.finish([*own, *adjacency, *(future for futures in arrays.values() for future in futures)])
        return cls(workers, bounds, arrays, halos, own, adjacency, entries, largest)

    @classmethod
    def send(cls, graph: Placeable, workers: Workers) -> Self:
        """Cut up a graph that the driver holds. The scheduler keeps a copy, to replace lost parts."""
        n_nodes = len(graph.known)
        size = graph_bytes(n_nodes, graph.adjacency.nnz, graph.attributes.size)
        bounds = equal_bounds(n_nodes, workers.partition_count(size))
        stored: Relations = {
            name: None if found.forward is found.backward else (found.forward, found.backward, found.mean)
            for name, found in relations.of_graph(graph).items()
        }
        spans = spans_between(bounds)
        # Inside a function, a band is one argument to Dask and not a nest of lists to search.
        bands = [partial(_given, _rows_of_band(RangeEdges(graph.adjacency, stored), span)) for span in spans]
        arrays = {
            name: workers.map(_given, [x[span] for span in spans]) for name, x in node_arrays(graph).items()
        }
        return cls.join(workers, bounds, [workers.submit(*item) for item in enumerate(bands)], arrays)


def scale_weights(
    workers: Workers, matrices: list[Future], are_weights: bool
) -> tuple[list[Future], np.ndarray]:
    """Each partition's `Adjacency`, with a mean weight of one overall, and the entries before each."""
    counts, means = np.transpose(workers.gather(lambda x: (x.nnz, edges.mean_weight(x)), matrices))
    mean = float(np.average(means, weights=counts)) if are_weights and counts.any() else 1.0
    return workers.map(partial(_scaled, mean), matrices), np.cumsum([0, *counts], dtype=np.int64)


def edge_rows(adjacency: Adjacency, original: Adjacency, stored: Relations) -> EdgeRows:
    """One partition's edges. `original` is the graph's adjacency, and `adjacency` the one in use."""
    itself = Arcs(original.matrix, {})
    return EdgeRows(
        *adjacency, {name: Relation(*parts or (itself, itself, 1.0)) for name, parts in stored.items()}
    )


def graph_bytes(n_nodes: int, n_entries: float, n_cells: int) -> float:
    """The memory that decides the number of partitions. A fit has wide arrays even if the data do not."""
    return 8 * n_entries + 4 * max(n_cells, 64 * n_nodes)


def equal_bounds(n_rows: int, count: int) -> np.ndarray:
    """The bounds of `count` equal ranges, or of fewer so that none is empty."""
    return np.unique(np.arange(count + 1) * n_rows // count)


def spans_between(bounds: np.ndarray) -> list[slice]:
    return [slice(*pair) for pair in pairwise(bounds.tolist())]


def by_partition(numbers: np.ndarray, bounds: np.ndarray) -> tuple[list[np.ndarray], list[np.ndarray]]:
    """For each partition, the places in `numbers` that it owns, and their offsets from its start."""
    numbers = np.asarray(numbers, np.int64)
    owners = np.searchsorted(bounds, numbers, side="right") - 1
    places = [np.flatnonzero(owners == part) for part in range(len(bounds) - 1)]
    return places, [numbers[place] - start for place, start in zip(places, bounds, strict=False)]


def _given(value: Any) -> Any:
    return value


def _rows_of_band(band: RangeEdges, span: slice) -> RangeEdges:
    return band.rearranged(lambda matrix: matrix[span])


def _halo(bounds: np.ndarray, band: RangeEdges) -> Halo:
    adjacency = band.adjacency
    joined = np.zeros(adjacency.shape[1], bool)
    joined[adjacency.indices] = True
    # Edges are symmetric, so a partition needs exactly those of our rows that have a neighbour in it.
    exports = [np.flatnonzero(np.diff(adjacency[:, span].indptr)) for span in spans_between(bounds)]
    kind = adjacency.indices.dtype
    return Halo(np.flatnonzero(joined).astype(kind), [rows.astype(kind) for rows in exports])


def _within_halo(band: RangeEdges, halo: Halo) -> RangeEdges:
    position = np.zeros(band.adjacency.shape[1], halo.nodes.dtype)
    position[halo.nodes] = np.arange(len(halo.nodes))
    return band.rearranged(partial(_renumbered, position, len(halo.nodes)))


def _band(n_nodes: int, adjacency: Adjacency, stored: Relations, halo: Halo) -> RangeEdges:
    return RangeEdges(adjacency.matrix, stored).rearranged(partial(_renumbered, halo.nodes, n_nodes))


def _renumbered(numbers: np.ndarray, n_columns: int, matrix: sparse.csr_array) -> sparse.csr_array:
    return sparse.csr_array(
        (matrix.data, numbers[matrix.indices], matrix.indptr), (matrix.shape[0], n_columns)
    )


def _scaled(mean: float, matrix: sparse.csr_array) -> Adjacency:
    matrix = edges.scaled(matrix, mean)
    return Adjacency(matrix, edges.is_weighted(matrix))


def _edges_at(adjacency: Adjacency, halo: Halo, entries: np.ndarray, span: slice) -> edges.Edges:
    rows, columns, weights = edges.edges_at(adjacency.matrix, entries)
    return edges.once_each(rows + span.start, halo.nodes[columns].astype(np.int64), weights)
