"""The node tables of a partitioned graph. They stay in their files, and workers read what they need."""

import math
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np
import pyarrow as pa

from graphfill.ingest.node_table import NodeTable, stacked

if TYPE_CHECKING:
    from distributed import Future

    from graphfill.compute.dask.workers import Workers

NOT_READ = "not read"
SAMPLED_NODE_CELLS = 2**21
FEWEST_SAMPLED = 2_000
WORKING_BYTES = 40
"""What parsing and sorting a column adds to each of its cells."""
UNDIVIDED_BYTES = 2**26

TypedRun = tuple[str, pa.Table]
"""A node type, and some of its rows."""


class NodeRange(Protocol):
    """Consecutive nodes of one type."""

    @property
    def node_type(self) -> str: ...

    def runs(self, columns: list[str]) -> Iterator[pa.Table]:
        """These columns, a few rows at a time."""


class Headers:
    """Each node type's table without its rows. Columns go by their names in `empty`, where it is stacked."""

    def __init__(self, tables: Mapping[str, NodeTable]) -> None:
        self.tables = tables
        self.empty = self.join([])

    def runs(self, pieces: Iterable[NodeRange], names: Collection[str] | None = None) -> Iterator[TypedRun]:
        """The pieces' rows, with the columns named or all."""
        wanted = None if names is None else set(names)
        for piece in pieces:
            header = self.tables[piece.node_type]
            part = self.empty.parts.get(piece.node_type)
            own = part.names if part else {name: name for name in header.cells.column_names}
            columns = [name for name in own if wanted is None or own[name] in wanted]
            yield from ((piece.node_type, run) for run in piece.runs(columns or [header.id_column]))

    def take(
        self, pieces: Iterable[NodeRange], rows: np.ndarray, names: Collection[str] | None
    ) -> list[TypedRun]:
        """Like `runs`, for sorted row numbers counted from the first piece."""
        taken = []
        start = 0
        for node_type, run in self.runs(pieces, names) if len(rows) else ():
            first, stop = np.searchsorted(rows, [start, start + len(run)])
            taken.append((node_type, run.take(rows[first:stop] - start)))
            start += len(run)
        return taken

    def join(self, runs: Iterable[TypedRun]) -> NodeTable:
        """The runs as one machine holds them. A column that they lack is blank, and only carried along."""
        runs = list(runs)
        tables = {}
        for node_type, header in self.tables.items():
            cells = pa.concat_tables([run for own, run in runs if own == node_type] or [header.cells])
            columns: dict[str, Any] = dict.fromkeys(header.cells.column_names, pa.nulls(len(cells)))
            unread = dict.fromkeys(columns.keys() - cells.column_names, NOT_READ)
            columns[header.id_column] = np.zeros(len(cells), np.int8)
            columns |= zip(cells.column_names, cells.columns, strict=True)
            bookkeeping = {**unread, **header.bookkeeping}
            tables[node_type] = replace(header, cells=pa.table(columns), bookkeeping=bookkeeping)
        return stacked(tables) if len(tables) > 1 else next(iter(tables.values()))


@dataclass(frozen=True)
class NodeTables:
    """`pieces` has each partition's `NodeRange`. Partition i has the nodes from ``bounds[i]`` on."""

    workers: "Workers"
    headers: Headers
    pieces: "list[Future]"
    bounds: np.ndarray

    def take(self, rows: np.ndarray, names: Collection[str] | None = None) -> NodeTable:
        """Fetch some rows, whose numbers are sorted and distinct."""
        ends = np.searchsorted(rows, self.bounds[1:-1])
        local = [own - start for own, start in zip(np.split(rows, ends), self.bounds, strict=False)]
        parts = self.workers.gather(partial(self.headers.take, names=names), self.pieces, local)
        return self.headers.join(run for runs in parts for run in runs)

    @cached_property
    def sample(self) -> NodeTable:
        """Evenly spaced rows; all of a small table."""
        size = max(FEWEST_SAMPLED, SAMPLED_NODE_CELLS // self.headers.empty.cells.num_columns)
        return self.take(np.arange(0, self.bounds[-1], math.ceil(self.bounds[-1] / size)))

    def batches(self, names: list[str]) -> list[list[str]]:
        """The columns in groups, of which a worker can hold one with all its rows."""
        sizes = np.array([self._bytes([name]) for name in names])
        total = sizes.sum()
        most = min(self.workers.task_bytes, max(UNDIVIDED_BYTES, total / self.workers.count))
        batches: list[list[str]] = [[]]
        filled = 0.0
        for name, size in zip(names, sizes, strict=True):
            if filled and filled + size > most:
                batches.append([])
                filled = 0
            batches[-1].append(name)
            filled += size
        return batches

    def over_batches(self, function: Callable[..., Any], batches: list[list[str]]) -> list[Any]:
        """``function(read, names)`` for each batch, one to a worker at a time. ``read(names)`` is a table.

        It has every row, unless a single column is too large for a worker: then they are evenly spaced.
        """
        results = []
        for start in range(0, len(batches), self.workers.count):
            own = batches[start : start + self.workers.count]
            steps = [math.ceil(self._bytes(names) / self.workers.task_bytes) for names in own]
            task = partial(_with_reader, function, self.headers)
            results += self.workers.gather(task, [self.pieces] * len(own), own, steps)
        return results

    def _bytes(self, names: list[str]) -> float:
        cells = self.sample.cells
        return float(sum(cells[name].nbytes / len(cells) + WORKING_BYTES for name in names) * self.bounds[-1])


def _with_reader(
    function: Callable[..., Any],
    headers: Headers,
    parts: list[list[NodeRange]],
    names: list[str],
    step: int,
) -> Any:
    def read(wanted: Collection[str]) -> NodeTable:
        runs = headers.runs((piece for pieces in parts for piece in pieces), wanted)
        if step > 1:
            runs = ((node_type, run.take(np.arange(0, len(run), step))) for node_type, run in runs)
        return headers.join(runs)

    return function(read, names)
