"""A workspace on a Dask cluster. An operation runs on each partition as it does on one machine."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from copy import copy
from functools import partial, reduce
from operator import add
from typing import Any, Self

import numpy as np
from distributed import Future
from scipy import sparse

from graphfill.compute import edges
from graphfill.compute.cpu.product import CACHED_BYTES
from graphfill.compute.cpu.workspace import CpuWorkspace
from graphfill.compute.dask import tasks
from graphfill.compute.dask.exchange import HaloExchange, Panel
from graphfill.compute.dask.partitions import Partitions, by_partition, edge_rows, spread_adjacency
from graphfill.compute.dask.shards import Shards, StepQueue
from graphfill.compute.relations import EdgeRows
from graphfill.compute.rows import added, placed, spans, stacked, stream_rows
from graphfill.compute.threads import Spread
from graphfill.compute.workspace import AddedTerm, Block, Tall, Workspace
from graphfill.utils.memory import require_memory

STREAMED_BLOCKS_AHEAD = 2


class DaskWorkspace(Workspace):
    """Arrays are `Shards`. Only the operations over edges move rows between workers.

    Parameters
    ----------
    n_columns : the width of the attributes
    working_columns : the most columns that the caller holds for a node at once
    gather_results : whether `result` gives a NumPy array, and not a Dask array
    """

    _whole_adjacency: sparse.csr_array | None

    def __init__(
        self,
        partitions: Partitions,
        spread: Spread,
        *,
        n_columns: int,
        working_columns: int,
        gather_results: bool,
    ) -> None:
        self._partitions = partitions
        self._workers = partitions.workers
        self._spread = spread
        self._gather_results = gather_results
        self._queue = StepQueue(self._workers, np.diff(partitions.bounds).tolist())
        self._exchange = HaloExchange(partitions, self._queue, working_columns)

        self.n_nodes = int(partitions.bounds[-1])
        self.n_columns = n_columns
        for name, futures in partitions.arrays.items():
            setattr(self, name, self._queue.held(futures))
        self.index = self._queue.defer(lambda span: np.arange(span.start, span.stop), partitions.spans)
        self._use_edges(partitions.adjacency, partitions.entries, are_weights=True)

    def whole_adjacency(self) -> sparse.csr_array:
        if self._whole_adjacency is None:
            self._whole_adjacency = self.contracted(self.index, self.n_nodes).sorted_indices()
        return self._whole_adjacency

    def beside(self, adjacency: sparse.csr_array) -> Workspace:
        return CpuWorkspace.of_edges(adjacency, self._spread)

    def map(self, function: Callable[..., Block], *arrays: Tall, **small: Any) -> Tall:
        return self._queue.defer(partial(tasks.map_rows, partial(function, **small)), *arrays)

    def total(self, function: Callable[..., Block], *arrays: Tall, **small: Any) -> np.ndarray:
        subtotals = self._queue.defer(partial(tasks.total_rows, partial(function, **small)), *arrays)
        return added(self._fetch(subtotals))

    def product(
        self, x: Tall, scale: Tall | None = None, plus: Sequence[AddedTerm] = (), rough: bool = False
    ) -> Tall:
        """Send each partition the rows of its halo, a panel of columns at a time, and multiply there."""
        factors = [factor for factor, _ in plus]
        arrays = [array for _, array in plus]
        own = [self._per_partition(value) for value in (scale, *factors, *arrays)]
        if self._exchange.is_small:
            return self._exchange.run(partial(tasks.multiply_panel, slice(None)), self._adjacency, [x], own)

        n_columns = x.shape[1]
        rough = rough and 4 * self.n_nodes * n_columns >= CACHED_BYTES
        panels = []
        for columns in spans(n_columns, self._exchange.widest_panel):
            task = partial(tasks.multiply_panel, columns)
            panels.append(self._exchange.run(task, self._adjacency, [x], own, Panel(columns, rough)))
        out = panels[0] if len(panels) == 1 else self._queue.defer(lambda *parts: np.hstack(parts), *panels)
        out.empty = x.empty.astype(np.float32)  # So that the next product need not ask for its shape.
        return out

    def map_edges(
        self, function: Callable[..., Block], neighbours: Sequence[Tall], *arrays: Tall, **small: Any
    ) -> Tall:
        task = partial(tasks.map_edges, partial(function, **small))
        return self._exchange.run(task, self._adjacency, neighbours, arrays)

    def total_edges(
        self, function: Callable[..., Block], neighbours: Sequence[Tall], *arrays: Tall, **small: Any
    ) -> Any:
        task = partial(tasks.total_edges, partial(function, **small))
        return added(self._fetch(self._exchange.run(task, self._adjacency, neighbours, arrays)))

    def group_sums(self, labels: Tall, x: Tall, n_groups: int) -> np.ndarray:
        subtotals = self._fetch(self._queue.defer(tasks.group_subtotals, labels, x))
        out = np.zeros((n_groups, *subtotals[0].sums.shape[1:]))
        for subtotal in subtotals:
            out[subtotal.groups] += subtotal.sums
        return out

    def contracted(self, labels: Tall, n_groups: int) -> sparse.csr_array:
        parts = self._exchange.run(partial(tasks.contract, n_groups), self._adjacency, [labels], [labels])
        # Adding the parts up holds them, the sum so far and the next sum.
        needed = 3 * self._workers.total(lambda x: x.data.nbytes + x.indices.nbytes, parts.futures)
        remedy = "Run it on a machine with more, or ask for a few clusters with -k."
        require_memory(needed, f"In this process, the graph of {n_groups:,} communities", remedy)
        return reduce(add, self._fetch(parts))

    def take(self, x: Tall, rows: np.ndarray) -> Any:
        if 2 * len(rows) >= self.n_nodes:
            return self.take_all(x)[rows]
        return self.take_each([x], rows)[0]

    def take_each(self, arrays: Sequence[Tall], rows: np.ndarray) -> list[Any]:
        return self._partitions.take([x.futures for x in arrays], rows)

    def take_all(self, x: Tall) -> Any:
        return stacked(self._fetch(x))

    def put_all(self, values: np.ndarray) -> Tall:
        return self._queue.defer(np.asarray, [values[span].copy() for span in self._partitions.spans])

    def put(self, rows: np.ndarray, values: np.ndarray) -> Tall:
        positions, local_rows = by_partition(rows, self._partitions.bounds)
        return self._queue.defer(placed, self._queue.sizes, local_rows, [values[own] for own in positions])

    def sample_edges(self, count: int, seed: int) -> edges.EdgeSample:
        drawn = edges.drawn_entries(int(self._entries[-1]), count, seed)
        return self._partitions.edges_at(self._adjacency, self._entries, drawn)

    def stream(self, function: Callable[..., Block], *arrays: Tall, **small: Any) -> Iterator[np.ndarray]:
        task = partial(tasks.map_span, partial(function, **small))
        # A task for each small block would cost more than its work, so one row shows how wide they are.
        first_row = self._workers.submit(0, task, slice(0, 1), *(x.futures[0] for x in arrays))
        most_rows = stream_rows(0, self._workers.fetch([first_row]))
        started: deque[Future] = deque()
        for part, n_rows in enumerate(self._queue.sizes):
            shards = [x.futures[part] for x in arrays]
            for span in spans(n_rows, most_rows):
                started.append(self._workers.submit(part, task, span, *shards))
                if len(started) > STREAMED_BLOCKS_AHEAD:
                    yield from self._workers.fetch([started.popleft()])
        yield from self._workers.fetch(list(started))

    def result(self, x: Tall) -> Any:
        if self._gather_results:
            return self.take_all(x)
        self._workers.finish(x.futures)
        return x.to_dask()

    def _use_edges(self, adjacency: list[Future], entries: np.ndarray, are_weights: bool) -> None:
        self._whole_adjacency = None
        self._adjacency = adjacency
        self._entries = entries
        self.n_edges = int(entries[-1]) // 2
        self.degree = self._queue.defer(lambda own: own.degrees(are_weights), adjacency)

    def with_edges(self, build: Callable[[EdgeRows], sparse.csr_array], are_weights: bool) -> Self:
        built = self._map_edge_rows(lambda rows: edges.Adjacency.of(build(rows)))
        adjacency = spread_adjacency(self._workers, built, are_weights)
        view = copy(self)
        view._use_edges(adjacency.futures, adjacency.entries, are_weights)
        return view

    def _ask_edges(self, function: Callable[[EdgeRows], Any]) -> list[Any]:
        return self._workers.fetch(self._map_edge_rows(function))

    def _map_edge_rows(self, function: Callable[[EdgeRows], Any]) -> list[Future]:
        return self._workers.map(
            lambda in_use, original, relations: function(edge_rows(in_use, original, relations)),
            self._adjacency,
            self._partitions.adjacency,
            self._partitions.relations,
        )

    def _fetch(self, x: Shards) -> list[Any]:
        return self._workers.fetch(x.futures)

    def _per_partition(self, value: Any) -> Shards | list[Any]:
        """Anything but a tall array is the same for every partition."""
        return value if isinstance(value, Shards) else [value] * len(self._queue.sizes)
