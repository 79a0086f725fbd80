"""Bring each partition the rows of its halo: the nodes that its own nodes are joined to.

There are three ways, from the cheapest in tasks to the cheapest in bytes.

1. On a small graph, each task reads the other partitions' shards as they are.
2. If a halo holds most of the other nodes, each shard is packed once, and sent once to each worker.
3. Otherwise each partition is sent just the rows that it needs.

What the last two send is dropped after its use, and they wait before it could fill a worker.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from distributed import Future
from scipy import sparse

from graphfill.compute.dask.partitions import Halo, Partitions
from graphfill.compute.dask.shards import Shards, StepQueue
from graphfill.compute.edges import Adjacency
from graphfill.compute.rows import stacked
from graphfill.matrices import Matrix

HALOS_PER_MEMORY = 8
"""The neighbours' rows that a worker receives at once take at most this fraction of its memory."""
WIDEST_PANEL = 512
"""The most columns that are exchanged at once."""
WHOLE_SHARD_NODES = 2**17
"""The most nodes of a small graph."""
DENSE_HALO_SHARE = 2 / 3
"""A halo that holds this share of the other partitions' nodes counts as most of them."""


class Panel(NamedTuple):
    """The columns of a dense array that travel together, and whether they do so as bfloat16."""

    columns: slice
    rough: bool


class HaloExchange:
    """`columns` is the most that the caller holds for a node at once.

    Attributes
    ----------
    is_small : whether arrays are read as they are, so that they need no panels
    widest_panel : the most columns that a worker has room to receive
    """

    def __init__(self, partitions: Partitions, queue: StepQueue, columns: int) -> None:
        self._workers = partitions.workers
        self._halos = partitions.halos
        self._queue = queue
        self._columns_in_flight = 0

        n_nodes = int(partitions.bounds[-1])
        room_in_floats = self._workers.memory / HALOS_PER_MEMORY / 4
        self.is_small = n_nodes <= min(WHOLE_SHARD_NODES, room_in_floats / max(columns, WIDEST_PANEL))
        self.widest_panel = int(np.clip(room_in_floats / max(1, *partitions.halo_sizes), 1, WIDEST_PANEL))
        # Nearly every node is in its own partition's halo too.
        foreign_rows = sum(partitions.halo_sizes) - n_nodes
        self._halos_are_dense = foreign_rows >= DENSE_HALO_SHARE * n_nodes * (len(self._halos) - 1)

    def run(
        self,
        task: Callable[..., Any],
        adjacency: list[Future],
        neighbours: Sequence[Shards],
        own: Sequence[Shards | Sequence[Any]],
        panel: Panel | None = None,
    ) -> Shards:
        """Call ``task(adjacency, [the halo's rows of each of neighbours], *own)`` on each partition."""
        n_parts = len(self._halos)
        if self.is_small or not neighbours:
            shards = [x.futures for x in neighbours]
            return self._queue.defer(
                partial(_from_whole_shards, task), adjacency, self._halos, [shards] * n_parts, *own
            )

        columns = [x.futures if isinstance(x, Shards) else x for x in own]
        if self._halos_are_dense:
            packed = [self._workers.map(partial(_packed, panel), x.futures) for x in neighbours]
            results = self._workers.map(
                partial(_from_whole_shards, task), adjacency, self._halos, [packed] * n_parts, *columns
            )
            del packed
            self._wait_for_room(results, panel)
            return self._queue.held(results)

        results = []
        for part in range(n_parts):
            export = partial(_exported, panel, part)
            sent = [self._workers.map(export, self._halos, x.futures) for x in neighbours]
            arguments = [adjacency[part], sent, *(column[part] for column in columns)]
            results.append(self._workers.submit(part, partial(_from_exports, task), *arguments))
            del sent, arguments
            every_worker_has_one = len(results) % self._workers.count == 0
            if every_worker_has_one or len(results) == n_parts:
                self._wait_for_room(results, panel)
        return self._queue.held(results)

    def _wait_for_room(self, tasks: list[Future], panel: Panel | None) -> None:
        """Count the halo that each worker has just been sent, and wait if another would not fit."""
        n_columns = self.widest_panel if panel is None else panel.columns.stop - panel.columns.start
        self._columns_in_flight += n_columns
        if self._columns_in_flight + n_columns > self.widest_panel:
            self._workers.finish(tasks)
            self._columns_in_flight = 0


# What follows runs on the workers.


def _packed(panel: Panel | None, x: Matrix) -> Matrix:
    """Rows as they travel."""
    if panel is None:
        return x
    rows = np.ascontiguousarray(x[:, panel.columns], np.float32)
    if not panel.rough:
        return rows
    from graphfill.compute.cpu import kernel

    halves = np.empty(rows.shape, np.uint16)
    kernel.round_to_bfloat16(rows.view(np.uint32), halves)
    return halves


def _exported(panel: Panel | None, receiver: int, halo: Halo, x: Matrix) -> Matrix:
    rows = halo.exports[receiver]
    if panel is None:
        return x[rows]
    return _packed(panel._replace(columns=slice(None)), x[rows, panel.columns])


def _from_exports(task: Callable[..., Any], adjacency: Adjacency, sent: list[list[Matrix]], *own: Any) -> Any:
    return task(adjacency, [stacked(parts) for parts in sent], *own)


def _from_whole_shards(
    task: Callable[..., Any], adjacency: Adjacency, halo: Halo, arrays: list[list[Matrix]], *own: Any
) -> Any:
    return task(adjacency, [_picked(shards, halo.nodes) for shards in arrays], *own)


def _picked(shards: list[Matrix], nodes: np.ndarray) -> Matrix:
    """``stacked(shards)[nodes]`` for sorted `nodes`. A dense array is not stacked first, to save memory."""
    if sparse.issparse(shards[0]):
        return stacked(shards)[nodes]
    out = np.empty((len(nodes), *shards[0].shape[1:]), np.result_type(*shards))
    start = 0
    for shard in shards:
        first, last = np.searchsorted(nodes, [start, start + len(shard)])
        out[first:last] = shard.take(nodes[first:last] - start, axis=0)
        start += len(shard)
    return out
