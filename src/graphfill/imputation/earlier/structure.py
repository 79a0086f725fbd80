"""The stacks' features from the edges alone: degrees, short cycles, and the means of edge columns."""

from collections.abc import Callable

import numpy as np
from scipy import sparse

from graphfill.compute import Block, Tall, Workspace, blocks
from graphfill.imputation.earlier.paths import PathStep, SavedPaths, neighbour_mean, where_positive

CLUSTERING_PAIRS = 64
"""The clustering coefficient is estimated from this many pairs of a node's neighbours."""
PAIR_SPREADING_PRIME = 2654435761
MOST_PASSED_DEGREE = 16
"""Two-step paths are counted through nodes of up to this degree, so that the work is linear in the edges."""


def structure_features(along: Callable[[PathStep], Workspace], paths: SavedPaths) -> Tall:
    """Of shape (n_nodes, n_features). The first is the log degree."""
    space = along(PathStep())
    steps = [step for step in paths.steps if step != PathStep()]
    degrees = space.map(_degrees, space.degree, *(along(step).degree for step in steps))
    features = [degrees]
    if paths.counts_cycles:
        onward = space.map_edges(_numbered_edges, [space.index], width=space.n_nodes)
        cycles = space.map_edges(_cycles, [onward, space.index], space.index)
        features += [cycles, neighbour_mean(space, cycles)]
    around = neighbour_mean(space, degrees)
    features += [around, neighbour_mean(space, around)]
    ones = space.map(lambda degree: 0 * degree + 1, space.degree)
    log_degree = space.map(lambda degrees: degrees[:, :1], degrees)
    for step in steps:
        mean = neighbour_mean(along(step), ones if step.values else log_degree)
        features.append(space.map(where_positive, mean, along(step).degree))
    features.append(space.map(lambda node_type: blocks.floats(node_type)[:, None], space.node_type))
    return space.map(blocks.side_by_side, *features)


def _degrees(degree: Block, *others: Block) -> Block:
    log1p = blocks.namespace(degree).log1p
    return blocks.side_by_side(log1p(degree), 1 / (1 + degree), degree**0.5, *map(log1p, others))


def _numbered_edges(edges: sparse.csr_array, index: np.ndarray, *, width: int) -> sparse.csr_array:
    """The rows with node numbers as their columns."""
    entries = np.ones(edges.nnz, np.float32), index[edges.indices], edges.indptr
    return sparse.csr_array(entries, (edges.shape[0], width)).sorted_indices()


def _cycles(
    edges: sparse.csr_array, onward: sparse.csr_array, index: np.ndarray, own: np.ndarray
) -> np.ndarray:
    """The clustering coefficient, the share of two-step paths that end apart, and the log of their ends."""
    n_paths, n_ends = _two_step_paths(edges, onward, own)
    found = _clustering(edges, onward, index), n_ends / np.maximum(n_paths, 1), np.log1p(n_ends)
    return np.column_stack(found).astype(np.float32)


def _clustering(edges: sparse.csr_array, onward: sparse.csr_array, index: np.ndarray) -> np.ndarray:
    degrees = np.diff(edges.indptr).astype(np.int64)
    n_pairs = np.minimum(degrees * (degrees - 1), CLUSTERING_PAIRS)
    rows = np.repeat(np.arange(len(degrees)), n_pairs)
    if not len(rows):
        return np.zeros(len(degrees))
    turn = np.arange(len(rows)) - (np.cumsum(n_pairs) - n_pairs)[rows]
    degree = degrees[rows]
    first = turn * degree // n_pairs[rows]
    second = (first + 1 + turn * PAIR_SPREADING_PRIME % (degree - 1)) % degree
    pairs = edges.indices[edges.indptr[rows] + np.stack([first, second])]
    sizes = np.diff(onward.indptr)[pairs]
    smaller, larger = np.where(sizes[0] <= sizes[1], pairs, pairs[::-1])
    return np.bincount(rows, onward[smaller, index[larger]], len(degrees)) / np.maximum(n_pairs, 1)


def _two_step_paths(
    edges: sparse.csr_array, onward: sparse.csr_array, own: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """How many paths leave each row and do not come back, and at how many nodes they end."""
    n_rows = len(own)
    width = onward.shape[1]
    sizes = np.diff(onward.indptr)[edges.indices]
    is_small = sizes <= MOST_PASSED_DEGREE
    edge_rows = np.repeat(np.arange(n_rows), np.diff(edges.indptr))
    starts = np.repeat(edge_rows[is_small], sizes[is_small])
    ends = onward[edges.indices[is_small]].indices
    paths = np.sort((starts * width + ends)[ends != own[starts]])
    distinct = paths[np.diff(paths, prepend=-1) > 0]
    return np.bincount(paths // width, minlength=n_rows), np.bincount(distinct // width, minlength=n_rows)
