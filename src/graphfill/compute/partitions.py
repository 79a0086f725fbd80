"""A graph cut into ranges of nodes, each held by a worker together with the edges at its nodes."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from operator import getitem
from typing import Any, NamedTuple, Self

import numpy as np
from distributed import Future
from scipy import sparse

from graphfill.compute import edges
from graphfill.compute.local import rows_of
from graphfill.compute.workers import Workers
from graphfill.compute.workspace import Placeable


class Links(NamedTuple):
    """One partition's edges."""

    adjacency: sparse.csr_array
    """A row per node of the partition, and a column per entry of `halo`."""
    weighted: bool
    halo: np.ndarray
    """The sorted numbers of all nodes that the partition's nodes are joined to."""
    exports: list[np.ndarray]
    """For each partition, the rows of this one that are in its halo."""


@dataclass(frozen=True)
class Partitions:
    """Partition i has the nodes from ``bounds[i]`` up to ``bounds[i + 1]``."""

    workers: Workers
    bounds: np.ndarray
    links: list[Future]
    attributes: list[Future]
    known: list[Future]
    entries: np.ndarray
    """The adjacency's entries before each partition, then their total."""

    @property
    def spans(self) -> list[slice]:
        return spans_between(self.bounds)

    def take(
        self, shards: list[Future], rows: np.ndarray, pick: Callable[[Any, np.ndarray], Any] = getitem
    ) -> Any:
        """Fetch some rows, in the given order. `pick` takes them from a partition's shard."""
        places, local = by_partition(rows, self.bounds)
        parts = self.workers.gather(pick, shards, local)
        joined = sparse.vstack(parts, format="csr") if sparse.issparse(parts[0]) else np.concatenate(parts)
        return joined[np.argsort(np.concatenate(places))]

    def shards(self, array: Any) -> list[Future]:
        """A Dask array with a row per node, as a future per partition."""
        chunks = array.rechunk((tuple(np.diff(self.bounds).tolist()), -1)).to_delayed()
        return self.workers.client.compute(list(chunks.ravel()))

    @classmethod
    def join(
        cls,
        workers: Workers,
        bounds: np.ndarray,
        bands: Sequence[Future],
        attributes: list[Future],
        known: list[Future],
    ) -> Self:
        """`bands` are the partitions' rows of a symmetric adjacency, with sorted indices."""
        counts, means = np.transpose(workers.gather(lambda band: (band.nnz, edges.mean_weight(band)), bands))
        mean = float(np.average(means, weights=counts)) if counts.any() else 1.0
        links = workers.map(partial(_links, bounds=bounds, mean=mean), bands)
        workers.finish([*links, *attributes, *known])
        return cls(workers, bounds, links, attributes, known, np.cumsum([0, *counts], dtype=np.int64))

    @classmethod
    def send(cls, graph: Placeable, workers: Workers) -> Self:
        """Cut up a graph that the driver holds. The scheduler keeps a copy, to replace lost parts."""
        n_nodes, cells = len(graph.known), graph.attributes.size
        bounds = equal_bounds(
            n_nodes, workers.partition_count(graph_bytes(n_nodes, graph.adjacency.nnz, cells))
        )
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            bands, attributes, known = (
                workers.map(_receive, [rows_of(x, span) for span in spans_between(bounds)])
                for x in (graph.adjacency, graph.attributes, graph.known)
            )
        return cls.join(workers, bounds, bands, attributes, known)


def graph_bytes(n_nodes: int, n_entries: int, n_cells: int) -> int:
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


def _receive(x: np.ndarray | sparse.csr_array) -> np.ndarray | sparse.csr_array:
    return x.copy()


def _links(band: sparse.csr_array, bounds: np.ndarray, mean: float) -> Links:
    band = edges.reweighted(band, mean)
    joined = np.zeros(band.shape[1], bool)
    joined[band.indices] = True
    halo = np.flatnonzero(joined).astype(band.indices.dtype)
    position = np.zeros(band.shape[1], band.indices.dtype)
    position[halo] = np.arange(len(halo))
    adjacency = sparse.csr_array((band.data, position[band.indices], band.indptr), (band.shape[0], len(halo)))
    # Edges are symmetric, so a partition needs exactly those of our rows that have a neighbour in it.
    exports = [
        np.flatnonzero(np.diff(band[:, span].indptr)).astype(halo.dtype) for span in spans_between(bounds)
    ]
    return Links(adjacency, edges.is_weighted(adjacency), halo, exports)
