"""What a back end must supply."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
from scipy import sparse

from graphfill.compute import relations
from graphfill.compute.edges import EdgeSample
from graphfill.compute.relations import Band, Direction, EdgeRows, Factor
from graphfill.compute.threads import Spread

Tall = Any
"""An array with a row per node, held by a back end. Methods only pass it back to their `Workspace`."""

Block = Any
"""Some rows of a `Tall`: NumPy or SciPy on the CPU, a tensor on a device. See `compute.blocks`."""

AddedTerm = tuple[float | Tall, Tall]
"""A factor, and the array that it multiplies."""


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
    node_type : int32 Tall of shape (n_nodes,)
        Positions in the graph's `type_names`. The types of auxiliary nodes come after those.
    auxiliary : boolean Tall of shape (n_nodes,)
    """

    n_nodes: int
    n_edges: int
    n_columns: int
    attributes: Tall
    known: Tall
    degree: Tall
    index: Tall
    node_type: Tall
    auxiliary: Tall
    _spread: Spread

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
        self, x: Tall, scale: Tall | None = None, plus: Sequence[AddedTerm] = (), rough: bool = False
    ) -> Tall:
        """``scale * (adjacency @ x) + sum(factor * array for factor, array in plus)``, in float32.

        `x` and each array are dense float32; `scale` and a factor that is not a float have one column.
        If `rough`, a large graph may round `x` to three digits as it gathers neighbours, which is faster.
        """

    @abstractmethod
    def map_edges(
        self, function: Callable[..., Block], neighbours: Sequence[Tall], *arrays: Tall, **small: Any
    ) -> Tall:
        """Apply ``function(edges, *neighbours, *blocks, **small)`` on the host, to NumPy and SciPy arrays.

        `edges` is a CSR array of shape (n_block_rows, n_reached). Its column numbers are rows of the arrays
        that the function gets for `neighbours`, and need not be node numbers: `index` gives those.
        """

    @abstractmethod
    def total_edges(
        self, function: Callable[..., Block], neighbours: Sequence[Tall], *arrays: Tall, **small: Any
    ) -> Any:
        """Add up what `map_edges` would stack, in double precision. A sparse sum stays sparse."""

    @abstractmethod
    def take(self, x: Tall, rows: np.ndarray) -> Any:
        """The given rows, in the given order, as a NumPy or SciPy array."""

    @abstractmethod
    def put(self, rows: np.ndarray, values: np.ndarray) -> Tall:
        """An array that has `values` in the given distinct rows and is zero elsewhere."""

    @abstractmethod
    def sample_edges(self, count: int, seed: int) -> EdgeSample:
        """Both ends and the weight of about `count` edges drawn uniformly, or of all if there are fewer."""

    @abstractmethod
    def stream(self, function: Callable[..., Block], *arrays: Tall, **small: Any) -> Iterator[np.ndarray]:
        """Like `map`, but yield the result in blocks, in node order, and never hold all of it."""

    @abstractmethod
    def result(self, x: Tall) -> Any:
        """`x` for the user, in node order: a NumPy array, or a Dask array if the graph is partitioned."""

    @abstractmethod
    def put_all(self, values: np.ndarray) -> Tall:
        """`put` for a value per node, in node order."""

    @abstractmethod
    def take_all(self, x: Tall) -> np.ndarray:
        """`take` for every row of a narrow array. The result must not be changed."""

    @abstractmethod
    def group_sums(self, labels: Tall, x: Tall, n_groups: int) -> np.ndarray:
        """The sum of the dense rows of `x` that have each of the integer `labels`: (n_groups, width)."""

    @abstractmethod
    def contracted(self, labels: Tall, n_groups: int) -> sparse.csr_array:
        """The summed weights between different groups of nodes, of shape (n_groups, n_groups).

        A node whose label is `n_groups` or more is left out.
        """

    @abstractmethod
    def whole_adjacency(self) -> sparse.csr_array:
        """The adjacency in this process, for a graph that is small enough. It must not be changed."""

    @abstractmethod
    def beside(self, adjacency: sparse.csr_array) -> "Workspace":
        """A workspace in this process for another graph, such as a contracted one. It has edges only."""

    def each(self, function: Callable[[Any], Any], items: Sequence[Any]) -> list[Any]:
        """Run independent jobs on small arrays, side by side where threads are to spare."""
        return list(self._spread(function, items))

    def each_on_graph(self, function: Callable[[Any], Any], items: Sequence[Any]) -> list[Any]:
        """Run independent jobs that use this workspace, side by side if the back end allows that."""
        return list(map(function, items))

    def take_each(self, arrays: Sequence[Tall], rows: np.ndarray) -> list[Any]:
        """`take` for several arrays."""
        return [self.take(x, rows) for x in arrays]

    def map_on_host(self, function: Callable[..., Block], *arrays: Tall, **small: Any) -> Tall:
        """Like `map`, for a function that needs NumPy and SciPy arrays even if the back end is a device."""
        return self.map(function, *arrays, **small)

    def sparse_product(self, x: Tall) -> Tall:
        """``adjacency @ x`` for a sparse `x` of shape (n_nodes, width). The result is sparse too."""
        return self.map_edges(sparse.csr_array.__matmul__, [x])

    @cached_property
    def directions(self) -> list[Direction]:
        """Every way to follow the relations that says more than the undirected adjacency does."""
        answers = self._ask_edges(relations.informative_directions)
        # Dask sends the keys of a dict as plain tuples.
        return [Direction(*key) for key in answers[0] if any(answer[key] for answer in answers)]

    def along(self, direction: Direction) -> Self:
        """This workspace with one relation as its adjacency: row i reaches the targets of node i.

        With `direction.values`, the entries are that column as given, and `degree` counts them.
        A relation or column that the graph lacks has no edges.
        """
        return self.with_edges(partial(relations.along, direction), are_weights=direction.values is None)

    def weighted_sum(self, factors: Mapping[str | Band, Factor]) -> Self:
        """This workspace with a sum of relations, or of bands of them, as its undirected adjacency."""
        return self.with_edges(partial(relations.weighted_sum, dict(factors)), are_weights=True)

    def reweighted(self, function: Callable[[np.ndarray], np.ndarray]) -> Self:
        """This workspace with an element-wise function applied to its weights, which must stay positive."""
        return self.with_edges(partial(relations.reweighted, function), are_weights=True)

    @abstractmethod
    def with_edges(self, build: Callable[[EdgeRows], sparse.csr_array], are_weights: bool) -> Self:
        """A copy with another adjacency. If `are_weights`, that is scaled to a mean of one."""

    @abstractmethod
    def _ask_edges(self, function: Callable[[EdgeRows], Any]) -> list[Any]:
        """The function's result for each range of nodes that the back end holds."""
