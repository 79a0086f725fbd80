"""What a worker runs on one partition: the processor's operations, on the partition's rows."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
from distributed import get_worker
from scipy import sparse

from graphfill.compute import groups
from graphfill.compute.cpu.blockwise import Blockwise, beside_edges
from graphfill.compute.cpu.product import multiply
from graphfill.compute.edges import Adjacency
from graphfill.compute.rows import rows_of
from graphfill.compute.workspace import Block
from graphfill.matrices import Matrix


class GroupSubtotals(NamedTuple):
    """A row of `sums` for each of the `groups` that a partition has."""

    groups: np.ndarray
    sums: np.ndarray


@cache
def _pool(n_threads: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(n_threads)


def _blockwise() -> Blockwise:
    """A worker's tasks share one pool, so that a single partition can use all of its threads."""
    n_threads = get_worker().state.nthreads
    return Blockwise(map if n_threads == 1 else _pool(n_threads).map)


def map_rows(function: Callable[..., Block], *arrays: Matrix) -> Matrix:
    return _blockwise().map(function, arrays)


def map_span(function: Callable[..., Block], span: slice, *arrays: Matrix) -> Matrix:
    return map_rows(function, *(rows_of(x, span) for x in arrays))


def total_rows(function: Callable[..., Block], *arrays: Matrix) -> np.ndarray:
    return _blockwise().total(function, arrays)


def group_subtotals(labels: np.ndarray, x: np.ndarray) -> GroupSubtotals:
    present, positions = np.unique(labels, return_inverse=True)
    return GroupSubtotals(present, groups.sums(positions, x.astype(np.float64), len(present)))


# In the tasks over edges, each of `neighbours` has a row for each column of the adjacency.


def map_edges(
    function: Callable[..., Block], adjacency: Adjacency, neighbours: list[Matrix], *own: Matrix
) -> Any:
    return map_rows(partial(beside_edges, function, neighbours), adjacency.matrix, *own)


def total_edges(
    function: Callable[..., Block], adjacency: Adjacency, neighbours: list[Matrix], *own: Matrix
) -> Any:
    return total_rows(partial(beside_edges, function, neighbours), adjacency.matrix, *own)


def contract(
    n_groups: int, adjacency: Adjacency, neighbours: list[np.ndarray], labels: np.ndarray
) -> sparse.csr_array:
    (neighbour_labels,) = neighbours
    return groups.contracted(adjacency.matrix, neighbour_labels, labels, n_groups, _blockwise().spread)


def multiply_panel(
    panel: slice, adjacency: Adjacency, neighbours: list[np.ndarray], scale: Any, *plus: Any
) -> np.ndarray:
    """Some columns of a product. `plus` holds the factors of the added terms, and then their arrays."""
    (x,) = neighbours
    if x.dtype == np.uint16:  # It came as bfloat16.
        x = np.left_shift(x, 16, dtype=np.uint32).view(np.float32)
    n_terms = len(plus) // 2
    factors = plus[:n_terms]
    arrays = [array[:, panel] for array in plus[n_terms:]]
    return multiply(_blockwise(), adjacency, x, scale=scale, plus=list(zip(factors, arrays, strict=True)))
