"""Turn estimates that arrive as strips of columns into a matrix, into rows, or into each node's top K."""

import os
import weakref
from collections.abc import Iterator
from contextlib import AbstractContextManager
from tempfile import SpooledTemporaryFile
from typing import Any

import numpy as np

from graphfill.compute import Block, Tall, Workspace, blocks, place
from graphfill.estimators.imputer import GraphImputer, TopK
from graphfill.graph import Graph
from graphfill.imputation.strips import Moments, Strip, strip_mask, strip_values, strip_width

ARRAYS_AT_ONCE = 8
SPOOL_BYTES = 2**28
ROW_BLOCK_CELLS = 2**22
RANKED_CELLS = 2**25


class StripwiseImputer(GraphImputer):
    """An imputer that works on a `Workspace`, a strip of columns at a time, so n x d is never needed."""

    _moments: Moments

    def __init__(
        self, *, random_state: Any = 0, n_jobs: int | None = None, device: str = "cpu", client: Any = None
    ) -> None:
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.device = device
        self.client = client

    def _strips(self, space: Workspace, graph: Graph) -> Iterator[tuple[Strip, Tall]]:
        """An estimate of every cell, for consecutive strips."""
        raise NotImplementedError

    def _place(self, graph: Graph) -> AbstractContextManager[Workspace]:
        columns = ARRAYS_AT_ONCE * min(graph.n_columns, strip_width(graph.n_nodes))
        return place(graph, device=self.device, n_jobs=self.n_jobs, client=self.client, columns=columns)

    def _filled(self, space: Workspace, graph: Graph) -> Iterator[tuple[Strip, Tall]]:
        for strip, estimate in self._strips(space, graph):
            low, high = (bound[strip.start : strip.stop].astype(np.float32) for bound in self._moments[2:])
            estimate = space.map(
                _fill, estimate, space.attributes, space.known, strip=strip, low=low, high=high
            )
            yield strip, estimate
            del estimate

    def _matrix(self, graph: Graph) -> Any:
        with self._place(graph) as space:
            if not isinstance(graph, Graph):
                parts = [part for _, part in self._filled(space, graph)]
                return space.result(space.map(blocks.side_by_side, *parts))
            filled = np.empty(graph.attributes.shape, graph.attributes.dtype)
            for strip, part in self._filled(space, graph):
                filled[:, strip.start : strip.stop] = space.result(part)
                del part
            return filled

    def _top_k(self, graph: Graph, k: int) -> TopK:
        with self._place(graph) as space:
            best: list[Tall] = []
            waiting, start = [], 0
            for strip, part in self._filled(space, graph):
                waiting.append(part)
                # Ranking is slow, so several strips are ranked at once.
                if (strip.stop - start) * space.n_nodes >= RANKED_CELLS or strip.stop == graph.n_columns:
                    best = [space.map(_keep_best, *best, *waiting, held=min(k, start), start=start, k=k)]
                    waiting, start = [], strip.stop
            columns = space.map(_column_numbers, *best)
            return TopK(space.result(columns), space.result(space.map(lambda x: x[:, k:], *best)))

    def _rows(self, graph: Graph) -> Iterator[np.ndarray]:
        return self._estimates(graph)

    def _estimates(self, graph: Graph) -> Iterator[np.ndarray]:
        spool = Spool(graph.n_nodes)
        with self._place(graph) as space:
            for _, part in self._filled(space, graph):
                spool.add(space, part)
        return iter(spool)


class Spool:
    """Takes strips of columns, and gives them back as blocks of rows. Large ones wait in a temporary file."""

    def __init__(self, n_rows: int) -> None:
        self._file = SpooledTemporaryFile(SPOOL_BYTES)  # noqa: SIM115 (it is closed with this object)
        weakref.finalize(self, self._file.close)
        self._n_rows, self._strips = n_rows, list[tuple[int, int, np.dtype]]()

    def add(self, space: Workspace, strip: Tall) -> None:
        offset = self._file.seek(0, os.SEEK_END)
        for block in space.stream(lambda x: x, strip):
            self._file.write(block.tobytes())
        self._strips.append((offset, block.shape[1], block.dtype))

    def __iter__(self) -> Iterator[np.ndarray]:
        step = max(1, ROW_BLOCK_CELLS // max(1, sum(width for _, width, _ in self._strips)))
        for start in range(0, self._n_rows, step):
            count = min(step, self._n_rows - start)
            pieces = [np.empty((count, 0), np.float32)]
            for offset, width, dtype in self._strips:
                self._file.seek(offset + start * width * dtype.itemsize)
                data = self._file.read(count * width * dtype.itemsize)
                pieces.append(np.frombuffer(data, dtype).reshape(count, width))
            yield np.hstack(pieces)


def _fill(
    estimate: Block, attributes: Block, known: Block, *, strip: Strip, low: Block, high: Block
) -> Block:
    xp = blocks.namespace(estimate)
    values = strip_values(attributes, strip)
    bounded = xp.astype(xp.minimum(xp.maximum(estimate, low), high), values.dtype, copy=False)
    return xp.where(strip_mask(known, strip), values, bounded)


def _keep_best(*parts: Block, held: int, start: int, k: int) -> Block:
    """The best columns so far, then their scores. The first part holds `held` earlier ones in that form."""
    xp, joined = blocks.namespace(parts[0]), blocks.side_by_side(*parts)
    scores = joined[:, held:]
    order = blocks.top_k(scores, min(k, scores.shape[1]))
    columns = xp.where(order < held, xp.take_along_axis(joined, order, axis=1), order - held + start)
    return blocks.side_by_side(xp.astype(columns, joined.dtype), xp.take_along_axis(scores, order, axis=1))


def _column_numbers(best: Block) -> Block:
    xp = blocks.namespace(best)
    return xp.astype(best[:, : best.shape[1] // 2], xp.int64)
