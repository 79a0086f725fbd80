"""What a back end must supply."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Protocol

import numpy as np
from scipy import sparse

Tall = Any
"""An array with a row per node, held by a back end. Methods only pass it back to their `Workspace`."""

Block = Any
"""Some rows of a `Tall`: NumPy or SciPy on the CPU, a tensor on a device. See `compute.blocks`."""

Term = tuple[float | Tall, Tall]


class Placeable(Protocol):
    """The parts of a graph that a back end holds."""

    adjacency: sparse.csr_array
    attributes: np.ndarray | sparse.csr_array
    known: np.ndarray


class Workspace(ABC):
    """One graph on one back end, which owns every array with a row per node or edge.

    Row numbers are always the graph's own, whatever order a back end keeps its rows in.
    No operation changes its arguments, and none depends on the number of threads.

    Attributes
    ----------
    attributes : Tall of shape (n_nodes, n_columns), dense or sparse, with zeros in the gaps
    known : boolean Tall of shape (n_nodes, n_groups)
    degree : float32 Tall of shape (n_nodes, 1)
        Summed edge weights. Weights are scaled to a mean of one, so their unit does not matter.
    index : int64 Tall of shape (n_nodes,)
        Each row's number, from which `blocks.uniform` draws the same numbers on every back end.
    """

    n_nodes: int
    n_edges: int
    n_columns: int
    attributes: Tall
    known: Tall
    degree: Tall
    index: Tall

    @abstractmethod
    def map(self, function: Callable[..., Block], *arrays: Tall, **small: Any) -> Tall:
        """Apply ``function(*blocks, **small)``, which must treat each row on its own.

        NumPy arrays among `small` reach the function as arrays of the blocks' own kind.
        """

    @abstractmethod
    def total(self, function: Callable[..., Block], *arrays: Tall, **small: Any) -> np.ndarray:
        """Add up ``function(*blocks, **small)`` over all blocks of rows, in double precision."""

    @abstractmethod
    def product(
        self, x: Tall, scale: Tall | None = None, plus: Sequence[Term] = (), rough: bool = False
    ) -> Tall:
        """``scale * (adjacency @ x) + sum(factor * array for factor, array in plus)``, in float32.

        `x` and each array are dense float32; `scale` and a factor that is not a float have one column.
        If `rough`, a large graph may round `x` to three digits as it gathers neighbours, which is faster.
        """

    @abstractmethod
    def take(self, x: Tall, rows: np.ndarray) -> Any:
        """The given rows, in the given order, as a NumPy or SciPy array."""

    @abstractmethod
    def put(self, rows: np.ndarray, values: np.ndarray) -> Tall:
        """An array that has `values` in the given distinct rows and is zero elsewhere."""

    @abstractmethod
    def sample_edges(self, count: int, seed: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Both ends and the weight of about `count` edges drawn uniformly, or of all if there are fewer."""

    @abstractmethod
    def stream(self, function: Callable[..., Block], *arrays: Tall, **small: Any) -> Iterator[np.ndarray]:
        """Like `map`, but yield the result in blocks, in node order, and never hold all of it."""

    @abstractmethod
    def result(self, x: Tall) -> Any:
        """`x` for the user, in node order: a NumPy array, or a Dask array if the graph is partitioned."""

    def each(self, function: Callable[[Any], Any], items: Sequence[Any]) -> list[Any]:
        """Run independent jobs on small arrays, side by side where threads are to spare."""
        return [function(item) for item in items]
