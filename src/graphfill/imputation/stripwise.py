"""Turn estimates that arrive as strips of columns into a matrix, into rows, or into each node's top K."""

from collections.abc import Iterator
from contextlib import AbstractContextManager
from typing import Any

import numpy as np

from graphfill.compute import Block, Tall, Workspace, blocks, place
from graphfill.estimators.imputer import GraphImputer, TopK
from graphfill.graph import Graph
from graphfill.imputation.spool import Spool
from graphfill.imputation.strips import Strip, strip_mask, strip_values, strip_width

STRIPS_IN_MEMORY = 8
"""How many arrays of a strip's size an imputer may hold at once."""
TOP_K_BATCH_CELLS = 2**25
"""Ranking is slow, so strips are gathered until they hold this many cells."""


class StripwiseImputer(GraphImputer):
    """An imputer that works on a `Workspace`, a strip of columns at a time, so n x d is never needed.

    A subclass supplies `_fit` and `_strips`. If some of its fitted models do not come in strips, it says so
    in `_is_in_strips`, and serves those from `_estimates` and `_partitioned_estimates`.
    """

    def __init__(
        self, *, random_state: Any = 0, n_jobs: int | None = None, device: str = "cpu", client: Any = None
    ) -> None:
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.device = device
        self.client = client

    def _is_in_strips(self) -> bool:
        """Whether `_strips` gives the fitted model's fills of all attributes."""
        return True

    def _strips(self, space: Workspace, graph: Graph) -> Iterator[tuple[Strip, Tall]]:
        """An estimate of every cell, for consecutive strips."""
        raise NotImplementedError

    def _estimates(self, graph: Graph) -> Iterator[Any]:
        spool = Spool(graph.n_nodes)
        with self._place(graph) as space:
            for _, filled in self._filled_strips(space, graph):
                spool.add(space, filled)
        return iter(spool)

    def _partitioned_estimates(self, space: Workspace, graph: Graph) -> Tall:
        """An estimate of every cell of a partitioned graph, as one array that stays on the cluster."""
        return space.map(blocks.side_by_side, *(filled for _, filled in self._filled_strips(space, graph)))

    def _place(self, graph: Graph) -> AbstractContextManager[Workspace]:
        columns = STRIPS_IN_MEMORY * min(graph.n_columns, strip_width(graph.n_nodes))
        return place(graph, device=self.device, n_jobs=self.n_jobs, client=self.client, columns=columns)

    def _filled_strips(self, space: Workspace, graph: Graph) -> Iterator[tuple[Strip, Tall]]:
        """`_strips` with the known values in place."""
        for strip, estimate in self._strips(space, graph):
            yield strip, space.map(_with_known, estimate, space.attributes, space.known, strip=strip)
            del estimate

    def _matrix(self, graph: Graph) -> Any:
        if not isinstance(graph, Graph):
            with self._place(graph) as space:
                return space.result(self._partitioned_estimates(space, graph))
        if not self._is_in_strips():
            return super()._matrix(graph)
        matrix = np.empty(graph.attributes.shape, graph.attributes.dtype)
        with self._place(graph) as space:
            for strip, filled in self._filled_strips(space, graph):
                matrix[:, strip.start : strip.stop] = space.result(filled)
                del filled
        return matrix

    def _top_k(self, graph: Graph, k: int) -> TopK:
        has_types = isinstance(graph, Graph) and len(graph.type_names) > 1
        if has_types or not self._is_in_strips():
            return super()._top_k(graph, k)
        with self._place(graph) as space:
            best = space.map(lambda degree: degree[:, :0], space.degree)
            waiting = []
            start = 0
            for strip, filled in self._filled_strips(space, graph):
                waiting.append(filled)
                if (strip.stop - start) * space.n_nodes >= TOP_K_BATCH_CELLS or strip.stop == graph.n_columns:
                    best = space.map(_keep_best, best, *waiting, start=start, k=k)
                    waiting = []
                    start = strip.stop
            columns = space.map(_column_numbers, best)
            scores = space.map(lambda best: best[:, k:], best)
            return TopK(columns=space.result(columns), scores=space.result(scores))


def _with_known(estimate: Block, attributes: Block, known: Block, *, strip: Strip) -> Block:
    xp = blocks.namespace(estimate)
    values = strip_values(attributes, strip)
    return xp.where(strip_mask(known, strip), values, xp.astype(estimate, values.dtype, copy=False))


def _keep_best(best: Block, *strips: Block, start: int, k: int) -> Block:
    """`best` has the best column numbers so far, then their scores. `strips` begin at column `start`."""
    xp = blocks.namespace(best)
    n_held = best.shape[1] // 2
    joined = blocks.side_by_side(xp.astype(best, strips[0].dtype), *strips)
    scores = joined[:, n_held:]
    order = blocks.top_k(scores, min(k, scores.shape[1]))
    columns = xp.where(order < n_held, xp.take_along_axis(joined, order, axis=1), order - n_held + start)
    return blocks.side_by_side(xp.astype(columns, joined.dtype), xp.take_along_axis(scores, order, axis=1))


def _column_numbers(best: Block) -> Block:
    xp = blocks.namespace(best)
    return xp.astype(best[:, : best.shape[1] // 2], xp.int64)
