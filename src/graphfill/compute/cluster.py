"""The back end for a Dask cluster. An operation is a task per partition, run as on one machine."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache, cached_property, partial
from typing import Any, NamedTuple

import dask.array
import numpy as np
from distributed import Future, get_worker

from graphfill.compute import edges
from graphfill.compute.local import CACHED_BYTES, Local, added, placed, rows_of, spans, stream_rows
from graphfill.compute.partitions import Links, Partitions, by_partition
from graphfill.compute.threads import Spread
from graphfill.compute.workspace import Block, Tall, Term, Workspace
from graphfill.matrices import Matrix

HALOS_PER_MEMORY = 8
"""The neighbours' rows that a worker receives at once take at most this fraction of its memory."""
WIDEST_PANEL = 512


class Panel(NamedTuple):
    """The columns that are exchanged at once, and whether they travel as bfloat16."""

    columns: slice
    short: bool


@dataclass
class Shards:
    """A tall array, as one future per partition."""

    futures: list[Future]
    partitions: Partitions

    @cached_property
    def empty(self) -> Matrix:
        """No rows of the array, but its kind, width and precision."""
        return self.partitions.workers.gather(lambda x: x[:0].copy(), self.futures[:1])[0]

    @property
    def shape(self) -> tuple[int, ...]:
        return (int(self.partitions.bounds[-1]), *self.empty.shape[1:])

    def lazy(self) -> dask.array.Array:
        """A Dask array that keeps the shards alive on the workers."""
        return dask.array.concatenate(
            [
                dask.array.from_delayed(future, (rows, *self.shape[1:]), meta=self.empty)
                for future, rows in zip(self.futures, np.diff(self.partitions.bounds).tolist(), strict=True)
            ]
        )


class ClusterWorkspace(Workspace):
    """Arrays are `Shards`. Only `product` moves rows between workers."""

    def __init__(self, partitions: Partitions, spread: Spread, gathered: bool) -> None:
        self._parts, self._workers = partitions, partitions.workers
        self._spread, self._gathered = spread, gathered
        self.attributes, self.known = (
            Shards(partitions.attributes, partitions),
            Shards(partitions.known, partitions),
        )
        self.n_nodes, self.n_columns = self.attributes.shape
        self.n_edges = int(partitions.entries[-1]) // 2
        self.degree = self._shards(lambda links: edges.degrees(links.adjacency), partitions.links)
        self.index = self._shards(lambda span: np.arange(span.start, span.stop), partitions.spans)
        halo = max(1, *self._workers.gather(lambda links: len(links.halo), partitions.links))
        self._widest = int(np.clip(self._workers.memory / (HALOS_PER_MEMORY * 4 * halo), 1, WIDEST_PANEL))
        self._under_way = 0

    def each(self, function: Callable[[Any], Any], items: Sequence[Any]) -> list[Any]:
        return list(self._spread(function, items))

    def map(self, function: Callable[..., Block], *arrays: Tall, **small: Any) -> Tall:
        return self._shards(partial(_map, partial(function, **small)), *(x.futures for x in arrays))

    def total(self, function: Callable[..., Block], *arrays: Tall, **small: Any) -> np.ndarray:
        task = partial(_total, partial(function, **small))
        return added(iter(self._workers.gather(task, *(x.futures for x in arrays))))

    def product(
        self, x: Tall, scale: Tall | None = None, plus: Sequence[Term] = (), rough: bool = False
    ) -> Tall:
        """Send each partition the rows of its halo, a panel of columns at a time, and multiply there."""
        short = rough and 4 * self.n_nodes * x.shape[1] >= CACHED_BYTES
        panels = [
            self._multiply_panel(x, scale, plus, Panel(columns, short))
            for columns in spans(x.shape[1], self._widest)
        ]
        out = Shards(panels[0], self._parts) if len(panels) == 1 else self._shards(_side_by_side, *panels)
        out.empty = x.empty.astype(np.float32)
        return out

    def _multiply_panel(
        self, x: Shards, scale: Tall | None, plus: Sequence[Term], panel: Panel
    ) -> list[Future]:
        """Go round by round, one halo to a worker, and wait before the halos under way outgrow a panel."""
        workers, links, width = self._workers, self._parts.links, panel.columns.stop - panel.columns.start
        out: list[Future] = []
        for part in range(len(links)):
            halo = [
                None if sender == part else workers.submit(sender, _export, links[sender], shard, part, panel)
                for sender, shard in enumerate(x.futures)
            ]
            terms = [[_shard(factor, part), array.futures[part]] for factor, array in plus]
            own = links[part], x.futures[part], _shard(scale, part), terms
            out.append(workers.submit(part, _multiply, *own, halo, panel))
            del halo
            if len(out) % workers.count == 0 or len(out) == len(links):
                self._under_way += width
                if self._under_way + width > self._widest:
                    workers.finish(out)
                    self._under_way = 0
        return out

    def take(self, x: Tall, rows: np.ndarray) -> Any:
        return self._parts.take(x.futures, rows)

    def put(self, rows: np.ndarray, values: np.ndarray) -> Tall:
        places, local = by_partition(rows, self._parts.bounds)
        return self._shards(placed, np.diff(self._parts.bounds), local, [values[place] for place in places])

    def sample_edges(self, count: int, seed: int) -> edges.Edges:
        entries = edges.drawn_entries(int(self._parts.entries[-1]), count, seed)
        _, local = by_partition(entries, self._parts.entries)
        parts = self._workers.gather(_edges_at, self._parts.links, local, self._parts.spans)
        sources, targets, weights = map(np.concatenate, zip(*parts, strict=True))
        return sources, targets, weights

    def stream(self, function: Callable[..., Block], *arrays: Tall, **small: Any) -> Iterator[np.ndarray]:
        task, most = partial(_map_span, partial(function, **small)), stream_rows(self.n_columns, arrays)
        for part, n_rows in enumerate(np.diff(self._parts.bounds).tolist()):
            for span in spans(n_rows, most):
                shards = (x.futures[part] for x in arrays)
                yield from self._workers.fetch([self._workers.submit(part, task, span, *shards)])

    def result(self, x: Tall) -> Any:
        if self._gathered:
            return np.concatenate(self._workers.fetch(x.futures))
        self._workers.finish(x.futures)
        return x.lazy()

    def _shards(self, function: Callable[..., Any], *columns: Any) -> Shards:
        return Shards(self._workers.map(function, *columns), self._parts)


def _shard(value: Any, part: int) -> Any:
    return value.futures[part] if isinstance(value, Shards) else value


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


def _export(links: Links, x: np.ndarray, receiver: int, panel: Panel) -> np.ndarray:
    rows = np.asarray(x[links.exports[receiver], panel.columns], np.float32)
    if not panel.short:
        return rows
    from graphfill.compute import kernel

    halves = np.empty(rows.shape, np.uint16)
    kernel.shorten_rows(rows.view(np.uint32), halves)
    return halves


def _multiply(
    links: Links, x: np.ndarray, scale: Any, plus: list[Term], halo: list[Any], panel: Panel
) -> np.ndarray:
    """`halo` has the rows from each partition, and None in this one's place."""
    rows = np.concatenate(
        [_export(links, x, part, panel) if sent is None else sent for part, sent in enumerate(halo)]
    )
    if panel.short:
        rows = np.left_shift(rows, 16, dtype=np.uint32).view(np.float32)
    terms = [(factor, array[:, panel.columns]) for factor, array in plus]
    return _local().product(links.adjacency, links.weighted, rows, scale, terms)


def _side_by_side(*panels: np.ndarray) -> np.ndarray:
    return np.concatenate(panels, axis=1)


def _edges_at(links: Links, entries: np.ndarray, span: slice) -> edges.Edges:
    rows, columns, weights = edges.edges_at(links.adjacency, entries)
    return edges.once_each(rows + span.start, links.halo[columns].astype(np.int64), weights)
