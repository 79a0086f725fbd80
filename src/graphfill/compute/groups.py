"""Sums over groups of nodes, for a whole graph or for some of its rows."""

import numpy as np
from scipy import sparse

from graphfill.compute.threads import Spread

ROWS_AT_ONCE = 2**17
ENTRIES_AT_ONCE = 2**20


def sums(labels: np.ndarray, x: np.ndarray, n_groups: int) -> np.ndarray:
    """The sum of the rows of `x` that have each label: (n_groups, width), in the precision of `x`."""
    ones = np.ones(len(labels), x.dtype)
    return sparse.csc_array((ones, labels, np.arange(len(labels) + 1)), (n_groups, len(labels))) @ x


def contracted(
    edges: sparse.csr_array, around: np.ndarray, own: np.ndarray, n_groups: int, spread: Spread = map
) -> sparse.csr_array:
    """The summed weights between different groups: (n_groups, n_groups).

    `own` labels the rows of `edges` and `around` its columns. Labels from `n_groups` up are left out.
    """
    kind, rows = edges.indices.dtype, np.flatnonzero(own < n_groups)
    ends = np.minimum(around, n_groups).astype(kind)[edges.indices]
    to_groups = sparse.csr_array((edges.data, ends, edges.indptr), (len(own), n_groups + 1))
    places = own[rows].astype(kind), rows.astype(kind)
    members = sparse.csr_array((np.ones(len(rows), edges.dtype), places), (n_groups, len(own)))

    def between(groups: np.ndarray) -> sparse.csr_array:
        part = members[groups] @ to_groups
        inside = part.indices == np.repeat(groups, np.diff(part.indptr))
        part.data[inside | (part.indices == n_groups)] = 0
        part.eliminate_zeros()
        return sparse.csr_array((part.data, part.indices, part.indptr), (len(groups), n_groups))

    runs = np.array_split(np.arange(n_groups, dtype=kind), min(1 + edges.nnz // ENTRIES_AT_ONCE, 16))
    return sparse.vstack(list(spread(between, runs)), format="csr")
