"""Sums over groups of nodes, for a whole graph or for some of its rows."""

import numpy as np
from scipy import sparse

from graphfill.compute.threads import Spread

CONTRACTED_ENTRIES_PER_TASK = 2**20
MOST_CONTRACTION_TASKS = 16


def sums(labels: np.ndarray, x: np.ndarray, n_groups: int) -> np.ndarray:
    """The sum of the rows of `x` that have each label: (n_groups, width), in the precision of `x`."""
    n_rows = len(labels)
    members = sparse.csc_array((np.ones(n_rows, x.dtype), labels, np.arange(n_rows + 1)), (n_groups, n_rows))
    return members @ x


def contracted(
    edges: sparse.csr_array,
    column_labels: np.ndarray,
    row_labels: np.ndarray,
    n_groups: int,
    spread: Spread = map,
) -> sparse.csr_array:
    """The summed weights between different groups: (n_groups, n_groups).

    Labels from `n_groups` up are left out.
    """
    index_type = edges.indices.dtype
    n_rows = len(row_labels)
    left_out = n_groups  # One spare column takes the edges to all nodes that are left out.
    target_groups = np.minimum(column_labels, left_out).astype(index_type)[edges.indices]
    node_to_group = sparse.csr_array((edges.data, target_groups, edges.indptr), (n_rows, n_groups + 1))

    rows = np.flatnonzero(row_labels < n_groups).astype(index_type)
    places = (row_labels[rows].astype(index_type), rows)
    members = sparse.csr_array((np.ones(len(rows), edges.dtype), places), (n_groups, n_rows))

    def links_of(groups: np.ndarray) -> sparse.csr_array:
        links = members[groups] @ node_to_group
        inside = links.indices == np.repeat(groups, np.diff(links.indptr))
        links.data[inside | (links.indices == left_out)] = 0
        links.eliminate_zeros()
        return sparse.csr_array((links.data, links.indices, links.indptr), (len(groups), n_groups))

    n_tasks = min(1 + edges.nnz // CONTRACTED_ENTRIES_PER_TASK, MOST_CONTRACTION_TASKS)
    parts = list(spread(links_of, np.array_split(np.arange(n_groups, dtype=index_type), n_tasks)))
    return parts[0] if n_tasks == 1 else sparse.vstack(parts, format="csr")
