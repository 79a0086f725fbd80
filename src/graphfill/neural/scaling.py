"""Bring attributes in any unit to the scale that a network expects, and back."""

from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from graphfill.errors import InputError
from graphfill.graph import Graph

SOFT_EDGE = 0.002
"""The share of a column's range over which an output is bent at each end."""


class Scaling(NamedTuple):
    """Per column: a network sees ``(value - offset) * factor``, and known values span `low` to `high`."""

    offset: np.ndarray
    factor: np.ndarray
    low: np.ndarray
    high: np.ndarray

    @classmethod
    def of(cls, graph: Graph) -> Self:
        """Leave 0/1 columns alone, centre the mostly non-zero ones, and give non-zero values unit size.

        A table brings its own factors, which balance its columns.
        """
        if not graph.has_attributes.any():
            raise InputError(
                "No node has a known attribute, and AMGC and SAGA learn from attributes. "
                "Add a node table (--nodes)."
            )
        values = _stored(graph)
        n_known = graph.known.sum(axis=0)[graph.groups]
        n_nonzero = _column_sums(values, None)
        is_binary = _column_sums(values, values.data != 1) == 0
        mean = _column_sums(values, values.data) / np.maximum(n_known, 1)
        offset = np.where(~is_binary & (2 * n_nonzero > n_known), mean, 0)

        factor = graph.column_weights
        if graph.encoding is None or graph.encoding.is_wide:
            centred = _centred(graph, offset)
            size = np.sqrt(
                _column_sums(centred, centred.data**2) / np.maximum(_column_sums(centred, None), 1)
            )
            factor = 1 / np.where(size > 0, size, 1)

        has_zeros = n_nonzero < n_known
        low = np.where(has_zeros, 0.0, np.inf)
        high = np.where(has_zeros, 0.0, -np.inf)
        np.minimum.at(low, values.indices, values.data)
        np.maximum.at(high, values.indices, values.data)
        return cls(
            offset=offset,
            factor=np.asarray(factor, float),
            low=np.where(is_binary, 0, low),
            high=np.where(is_binary, 1, high),
        )

    def apply(self, graph: Graph) -> sparse.csr_array:
        """The network's input: sparse, single precision, and zero in the gaps."""
        values = _centred(graph, self.offset)
        values.data *= self.factor[values.indices]
        return values.astype(np.float32)

    def invert(self, output: np.ndarray) -> np.ndarray:
        """A network's output in the columns' own units, bent into their range without changing its order."""
        values = output / np.where(self.factor > 0, self.factor, np.inf) + self.offset
        edge = (SOFT_EDGE * (self.high - self.low)) ** 2
        # Clipping is (low + high + |x - low| - |x - high|) / 2. Here the two distances are smoothed.
        from_low = np.sqrt((values - self.low) ** 2 + edge)
        from_high = np.sqrt((values - self.high) ** 2 + edge)
        return np.clip((self.low + self.high + from_low - from_high) / 2, self.low, self.high)


def stored_count(graph: Graph) -> int:
    """About how many values `Scaling.apply` stores."""
    attributes = graph.attributes
    return int(np.count_nonzero(attributes) if isinstance(attributes, np.ndarray) else attributes.nnz)


def _stored(graph: Graph) -> sparse.csr_array:
    values = sparse.csr_array(graph.attributes, copy=True).astype(np.float64)
    values.eliminate_zeros()
    return values


def _centred(graph: Graph, offset: np.ndarray) -> sparse.csr_array:
    columns = np.flatnonzero(offset)
    shifts = sparse.csr_array(
        (offset[columns], (graph.groups[columns], columns)), shape=(graph.known.shape[1], graph.n_columns)
    )
    return _stored(graph) - sparse.csr_array(graph.known) @ shifts


def _column_sums(matrix: sparse.csr_array, values: np.ndarray | None) -> np.ndarray:
    """Add up one of the `values` for each stored entry, or with None count the entries."""
    return np.bincount(matrix.indices, weights=values, minlength=matrix.shape[1])
