"""The graph that every method takes: ids, edges, attributes and what is known of them."""

from copy import copy
from typing import Any, Self

import numpy as np
import pandas as pd

from graphfill.errors import InputError
from graphfill.matrices import masked_values, undirected


class Graph:
    """An undirected graph whose nodes have attributes, some or all of them missing.

    Parameters
    ----------
    adjacency : array or sparse matrix of shape (n_nodes, n_nodes)
        Non-negative edge weights. Direction and self-loops are dropped.
    attributes : array or sparse matrix of shape (n_nodes, n_columns), optional
        NaN is missing and zero is a value.
    observed : boolean array of shape (n_nodes,) or (n_nodes, n_columns), optional
        True where a value is known. What lies under a false entry is never read.
    ids : sequence of length n_nodes, default 0, 1, 2, ...
    column_names : sequence of length n_columns, optional

    Attributes
    ----------
    adjacency : float32 CSR array, symmetric and without self-loops
    attributes : float array or CSR array, with zeros in the gaps
    known : boolean array of shape (n_nodes, n_groups)
    groups : integer array of shape (n_columns,)
        Columns that go missing together share a mask: cell (i, j) is known if ``known[i, groups[j]]``.

    Examples
    --------
    >>> graph = Graph([[0, 1], [1, 0]], [[1.5], [np.nan]])
    >>> graph.n_edges, graph.observed.tolist()
    (1, [True, False])
    """

    def __init__(
        self,
        adjacency: Any,
        attributes: Any = None,
        observed: Any = None,
        *,
        ids: Any = None,
        column_names: Any = None,
    ) -> None:
        self.adjacency, self.was_directed, self.self_loops = undirected(adjacency)
        self.attributes, self.known, self.groups = masked_values(attributes, observed, self.n_nodes)
        self.ids = _names(ids, self.n_nodes, "ids")
        self.column_names = _names(column_names, self.n_columns, "column_names")
        self.table: pd.DataFrame | None = None
        self.encoding: Any = None

    @property
    def n_nodes(self) -> int:
        return int(self.adjacency.shape[0])

    @property
    def n_edges(self) -> int:
        """Distinct undirected pairs."""
        return int(self.adjacency.nnz // 2)

    @property
    def n_columns(self) -> int:
        """Columns of `attributes`; a table's categories, lists and texts take several each."""
        return int(self.attributes.shape[1])

    @property
    def degrees(self) -> np.ndarray:
        """Each node's number of neighbours."""
        return np.diff(self.adjacency.indptr)

    @property
    def has_attributes(self) -> np.ndarray:
        """True for each node with at least one known value."""
        return self.known.any(axis=1)

    @property
    def observed(self) -> np.ndarray:
        """The mask: per node if only whole rows are missing, else per cell of `attributes`."""
        return self.known[:, 0] if self.known.shape[1] == 1 else self.known[:, self.groups]

    def hide(self, keep: np.ndarray) -> Self:
        """A copy in which only the values where `keep` is true, per node or per cell, are still known."""
        keep = np.asarray(keep).reshape(self.n_nodes, -1)
        graph = copy(self)
        graph.attributes, graph.known, graph.groups = masked_values(
            self.attributes, keep & self.observed.reshape(self.n_nodes, -1), self.n_nodes
        )
        return graph

    def __repr__(self) -> str:
        direction = "; directed input, treated as undirected" if self.was_directed else ""
        return (
            f"Graph({self.n_nodes:,} nodes, {self.n_edges:,} edges, {self.n_columns:,} attribute columns, "
            f"{self.n_nodes - self.has_attributes.sum():,} nodes without attributes{direction})"
        )


def _names(names: Any, count: int, argument: str) -> pd.Index:
    if names is None:
        return pd.RangeIndex(count)
    index = pd.Index(names, tupleize_cols=False)
    if len(index) != count:
        raise InputError(f"`{argument}` has {len(index)} entries, but {count} are needed.")
    if index.has_duplicates:
        raise InputError(f"`{argument}` repeats {index[index.duplicated()][0]!r}.")
    return index
