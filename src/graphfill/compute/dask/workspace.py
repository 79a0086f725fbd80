"""The back end for a Dask cluster. An operation runs on each partition as it does on one machine."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from copy import copy
from functools import cache, partial, reduce
from operator import add
from typing import Any, Self

import numpy as np
from distributed import Future, get_worker
from scipy import sparse

from graphfill.compute import edges, groups
from graphfill.compute.cpu.blockwise import (
    CACHED_BYTES,
    Local,
    added,
    beside_edges,
    placed,
    rows_of,
    spans,
    stacked,
    stream_rows,
)
from graphfill.compute.dask.partitions import (
    Adjacency,
    Halo,
    Partitions,
    by_partition,
    edge_rows,
    scale_weights,
)
from graphfill.compute.dask.shards import Plan, Shards
from graphfill.compute.relations import EdgeRows
from graphfill.compute.threads import Spread
from graphfill.compute.workspace import Block, Tall, Term, Workspace
from graphfill.matrices import Matrix
from graphfill.utils.memory import require_memory

HALOS_PER_MEMORY = 8
"""The neighbours' rows that a worker receives at once take at most this fraction of its memory."""
WIDEST_PANEL = 512
"""The most columns that are exchanged at once."""
WHOLE_SHARD_NODES = 2**14
"""Up to this size, sending a whole shard costs less than a task that picks a halo's rows from it."""


class ClusterWorkspace(Workspace):
    """Arrays are `Shards`. Only the operations over edges move rows between workers."""

    def __init__(self, partitions: Partitions, spread: Spread, gathered: bool) -> None:
        self._parts, self._workers = partitions, partitions.workers
        self._spread, self._gathered = spread, gathered
        self._plan = Plan(self._workers, np.diff(partitions.bounds).tolist())
        for name, futures in partitions.arrays.items():
            setattr(self, name, self._plan.held(futures))
        self.n_nodes, self.n_columns = self.attributes.shape
        self.index = self._plan.defer(lambda span: np.arange(span.start, span.stop), partitions.spans)
        self._use_edges(partitions.adjacency, partitions.entries, True)
        room = self._workers.memory / (HALOS_PER_MEMORY * 4 * max(1, partitions.largest_halo))
        self._widest = int(np.clip(room, 1, WIDEST_PANEL))
        self._columns_in_flight = 0

    def _use_edges(self, adjacency: list[Future], entries: np.ndarray, are_weights: bool) -> None:
        self._adjacency, self._entries = adjacency, entries
        self.n_edges = int(entries[-1]) // 2
        self.degree = self._plan.defer(lambda own: edges.degrees(own.matrix, are_weights), adjacency)

    def _with_edges(self, build: Callable[[EdgeRows], sparse.csr_array], are_weights: bool) -> Self:
        view = copy(self)
        view._use_edges(*scale_weights(self._workers, self._map_rows(build), are_weights), are_weights)
        return view

    def _ask_edges(self, function: Callable[[EdgeRows], Any]) -> list[Any]:
        return self._workers.fetch(self._map_rows(function))

    def _map_rows(self, function: Callable[[EdgeRows], Any]) -> list[Future]:
        columns = self._adjacency, self._parts.adjacency, self._parts.relations
        return self._workers.map(lambda *own: function(edge_rows(*own)), *columns)

    def map(self, function: Callable[..., Block], *arrays: Tall, **small: Any) -> Tall:
        return self._plan.defer(partial(_map, partial(function, **small)), *arrays)

    def total(self, function: Callable[..., Block], *arrays: Tall, **small: Any) -> np.ndarray:
        return self._added(self._plan.defer(partial(_total, partial(function, **small)), *arrays))

    def product(
        self, x: Tall, scale: Tall | None = None, plus: Sequence[Term] = (), rough: bool = False
    ) -> Tall:
        """Send each partition the rows of its halo, a panel of columns at a time, and multiply there."""
        own = [self._column(value) for value in (scale, *(value for term in plus for value in term))]
        if self.n_nodes <= WHOLE_SHARD_NODES:
            return self._with_halos(partial(_multiply, slice(None)), [x], own)
        halved = rough and 4 * self.n_nodes * x.shape[1] >= CACHED_BYTES
        panels = [
            self._exchanged(
                partial(_multiply, panel),
                [x],
                own,
                partial(_export_panel, panel, halved),
                panel.stop - panel.start,
            )
            for panel in spans(x.shape[1], self._widest)
        ]
        out = panels[0] if len(panels) == 1 else self._plan.defer(lambda *parts: np.hstack(parts), *panels)
        out.empty = x.empty.astype(np.float32)
        return out

    def map_edges(
        self, function: Callable[..., Block], neighbours: Sequence[Tall], *arrays: Tall, **small: Any
    ) -> Tall:
        return self._with_halos(partial(_over_edges, _map, partial(function, **small)), neighbours, arrays)

    def total_edges(
        self, function: Callable[..., Block], neighbours: Sequence[Tall], *arrays: Tall, **small: Any
    ) -> Any:
        task = partial(_over_edges, _total, partial(function, **small))
        return self._added(self._with_halos(task, neighbours, arrays))

    def _with_halos(
        self, task: Callable[..., Any], neighbours: Sequence[Shards], own: Sequence[Any]
    ) -> Shards:
        """Call ``task(adjacency, halo rows of each of neighbours, *own)`` on each partition."""
        if self.n_nodes > WHOLE_SHARD_NODES:
            return self._exchanged(task, neighbours, own, _export, self._widest)
        shards = self._column([x.futures for x in neighbours])
        return self._plan.defer(partial(_from_shards, task), self._adjacency, self._parts.halos, shards, *own)

    def _exchanged(
        self,
        task: Callable[..., Any],
        neighbours: Sequence[Shards],
        own: Sequence[Any],
        export: Callable[..., Matrix],
        width: int,
    ) -> Shards:
        """Go round by round, one halo to a worker, and wait before the halos under way outgrow a panel."""
        workers, halos = self._workers, self._parts.halos
        columns = [x.futures if isinstance(x, Shards) else x for x in own]
        out: list[Future] = []
        for part, adjacency in enumerate(self._adjacency):
            sent = [workers.map(export, halos, x.futures, self._column(part)) for x in neighbours]
            out.append(
                workers.submit(
                    part, partial(_from_exports, task), adjacency, sent, *(x[part] for x in columns)
                )
            )
            del sent
            if len(out) % workers.count == 0 or len(out) == len(halos):
                self._columns_in_flight += width
                if self._columns_in_flight + width > self._widest:
                    workers.finish(out)
                    self._columns_in_flight = 0
        return self._plan.held(out)

    def group_sums(self, labels: Tall, x: Tall, n_groups: int) -> np.ndarray:
        parts = self._workers.fetch(self._plan.defer(_sums_of_present, labels, x).futures)
        out = np.zeros((n_groups, *parts[0][1].shape[1:]))
        for present, sums in parts:
            out[present] += sums
        return out

    def contracted(self, labels: Tall, n_groups: int) -> sparse.csr_array:
        parts = self._with_halos(partial(_contracted, n_groups), [labels], [labels])
        # Adding the parts up holds them, the sum so far and the next sum.
        needed = 3 * self._workers.total(lambda x: x.data.nbytes + x.indices.nbytes, parts.futures)
        remedy = "Run it on a machine with more, or ask for a few clusters with -k."
        require_memory(needed, f"In this process, the graph of {n_groups:,} communities", remedy)
        return reduce(add, self._workers.fetch(parts.futures))

    def take(self, x: Tall, rows: np.ndarray) -> Any:
        if 2 * len(rows) >= self.n_nodes:
            return self.take_all(x)[rows]
        return self._parts.take(x.futures, rows)

    def take_all(self, x: Tall) -> Any:
        return stacked(self._workers.fetch(x.futures))

    def put_all(self, values: np.ndarray) -> Tall:
        return self._plan.defer(np.asarray, [values[span].copy() for span in self._parts.spans])

    def put(self, rows: np.ndarray, values: np.ndarray) -> Tall:
        places, local = by_partition(rows, self._parts.bounds)
        return self._plan.defer(placed, self._plan.sizes, local, [values[place] for place in places])

    def sample_edges(self, count: int, seed: int) -> edges.Edges:
        drawn = edges.drawn_entries(int(self._entries[-1]), count, seed)
        return self._parts.edges_at(self._adjacency, self._entries, drawn)

    def stream(self, function: Callable[..., Block], *arrays: Tall, **small: Any) -> Iterator[np.ndarray]:
        task, most = partial(_map_span, partial(function, **small)), stream_rows(self.n_columns, arrays)
        for part, n_rows in enumerate(self._plan.sizes):
            for span in spans(n_rows, most):
                shards = (x.futures[part] for x in arrays)
                yield from self._workers.fetch([self._workers.submit(part, task, span, *shards)])

    def result(self, x: Tall) -> Any:
        if self._gathered:
            return self.take_all(x)
        self._workers.finish(x.futures)
        return x.to_dask()

    def _added(self, subtotals: Shards) -> Any:
        return added(iter(self._workers.fetch(subtotals.futures)))

    def _column(self, value: Any) -> Any:
        """Anything but a tall array is the same for every partition."""
        return value if isinstance(value, Shards) else [value] * len(self._plan.sizes)


# What follows runs on the workers.


@cache
def _pool(count: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(count)


def _local() -> Local:
    """A worker's tasks share one pool, so that a single partition can use all of its threads."""
    count = get_worker().state.nthreads
    return Local(map if count == 1 else _pool(count).map)


def _map(function: Callable[..., Block], *arrays: Matrix) -> Matrix:
    return _local().map(function, arrays)


def _map_span(function: Callable[..., Block], span: slice, *arrays: Matrix) -> Matrix:
    return _map(function, *(rows_of(x, span) for x in arrays))


def _total(function: Callable[..., Block], *arrays: Matrix) -> np.ndarray:
    return _local().total(function, arrays)


def _sums_of_present(labels: np.ndarray, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    present, places = np.unique(labels, return_inverse=True)
    return present, groups.sums(places, x.astype(np.float64), len(present))


def _contracted(
    n_groups: int, adjacency: Adjacency, halos: list[np.ndarray], own: np.ndarray
) -> sparse.csr_array:
    return groups.contracted(adjacency.matrix, halos[0], own, n_groups, _local().spread)


def _export(halo: Halo, x: Matrix, receiver: int) -> Matrix:
    return x[halo.exports[receiver]]


def _export_panel(panel: slice, halved: bool, halo: Halo, x: np.ndarray, receiver: int) -> np.ndarray:
    """Halved rows travel as bfloat16."""
    rows = np.asarray(_export(halo, x[:, panel], receiver), np.float32)
    if not halved:
        return rows
    from graphfill.compute.cpu import kernel

    halves = np.empty(rows.shape, np.uint16)
    kernel.shorten_rows(rows.view(np.uint32), halves)
    return halves


def _from_shards(
    task: Callable[..., Any], adjacency: Adjacency, halo: Halo, shards: list[list[Matrix]], *own: Any
) -> Any:
    return task(adjacency, [stacked(parts)[halo.nodes] for parts in shards], *own)


def _from_exports(task: Callable[..., Any], adjacency: Adjacency, sent: list[list[Matrix]], *own: Any) -> Any:
    return task(adjacency, [stacked(parts) for parts in sent], *own)


def _multiply(
    panel: slice, adjacency: Adjacency, halos: list[np.ndarray], scale: Any, *plus: Any
) -> np.ndarray:
    """`plus` alternates between a factor and its array."""
    (rows,) = halos
    if rows.dtype == np.uint16:
        rows = np.left_shift(rows, 16, dtype=np.uint32).view(np.float32)
    terms = [(factor, array[:, panel]) for factor, array in zip(plus[::2], plus[1::2], strict=True)]
    return _local().product(*adjacency, rows, scale, terms)


def _over_edges(
    run: Callable[..., Any],
    function: Callable[..., Block],
    adjacency: Adjacency,
    halos: list[Matrix],
    *own: Matrix,
) -> Any:
    return run(partial(beside_edges, function, halos), adjacency.matrix, *own)
