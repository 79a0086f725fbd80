"""The back end for one machine's processors."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from scipy import sparse

from graphfill.compute.workspace import Block, Placeable, Tall, Term, Workspace

BLOCK_ROWS = 4096


class CpuWorkspace(Workspace):
    """Arrays are NumPy's and SciPy's; threads share fixed blocks of rows."""

    def __init__(self, graph: Placeable, pool: ThreadPoolExecutor) -> None:
        self._pool = pool
        adjacency = graph.adjacency
        self.n_nodes, self.n_columns = graph.attributes.shape
        self.n_edges = adjacency.nnz // 2
        self._adjacency = (
            adjacency / np.float32(adjacency.data.mean(dtype=float)) if self.n_edges else adjacency
        )
        self._spans = [slice(start, start + BLOCK_ROWS) for start in range(0, self.n_nodes, BLOCK_ROWS)]
        self._bands = [self._adjacency[span] for span in self._spans]
        self.attributes, self.known = graph.attributes, graph.known
        self.degree = self._adjacency.sum(axis=1).astype(np.float32)[:, None]
        self.index = np.arange(self.n_nodes)

    def each(self, function: Callable[[Any], Any], items: Sequence[Any]) -> list[Any]:
        return list(self._pool.map(function, items) if len(items) > 1 else map(function, items))

    def map(self, function: Callable[..., Block], *arrays: Tall, **small: Any) -> Tall:
        parts = self.each(lambda span: function(*(x[span] for x in arrays), **small), self._spans)
        if len(parts) == 1:
            return parts[0]
        return sparse.vstack(parts, format="csr") if sparse.issparse(parts[0]) else np.concatenate(parts)

    def total(self, function: Callable[..., Block], *arrays: Tall, **small: Any) -> np.ndarray:
        parts = self.each(lambda span: function(*(x[span] for x in arrays), **small), self._spans)
        return np.asarray(np.sum(parts, axis=0, dtype=np.float64))

    def product(self, x: Tall, scale: Tall | None = None, plus: Sequence[Term] = ()) -> Tall:
        x = np.ascontiguousarray(x)
        out = np.empty_like(x)

        def band(number: int) -> None:
            span = self._spans[number]
            rows = self._bands[number] @ x
            if scale is not None:
                rows *= scale[span]
            for factor, array in plus:
                rows += (factor[span] if np.ndim(factor) else np.float32(factor)) * array[span]  # type: ignore[index]
            out[span] = rows

        self.each(band, range(len(self._spans)))
        return out

    def take(self, x: Tall, rows: np.ndarray) -> Any:
        return x[rows]

    def put(self, rows: np.ndarray, values: np.ndarray) -> Tall:
        out = np.zeros((self.n_nodes, *values.shape[1:]), values.dtype)
        out[rows] = values
        return out

    def sample_edges(self, count: int, seed: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        matrix = self._adjacency
        if count >= self.n_edges:
            entries = np.arange(matrix.nnz)
        else:
            entries = np.sort(np.random.default_rng(seed).choice(matrix.nnz, 2 * count, replace=False))
        sources, targets = np.searchsorted(matrix.indptr, entries, side="right") - 1, matrix.indices[entries]
        upper = sources < targets
        return sources[upper], targets[upper].astype(np.int64), matrix.data[entries[upper]]

    def stream(self, function: Callable[..., Block], *arrays: Tall, **small: Any) -> Iterator[np.ndarray]:
        for span in self._spans:
            yield function(*(x[span] for x in arrays), **small)

    def result(self, x: Tall) -> np.ndarray:
        return np.asarray(x)


def thread_count(n_jobs: int | None) -> int:
    """All processors for None; negative numbers count back from that, as in scikit-learn."""
    processors = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    if n_jobs is None:
        return processors
    return max(1, n_jobs if n_jobs > 0 else processors + 1 + n_jobs)
