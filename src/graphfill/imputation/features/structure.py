"""Features from the edges alone: degrees, short cycles, and patches of nearby nodes."""

import numpy as np
from scipy import sparse

from graphfill.compute import blocks
from graphfill.imputation.features.feature import Feature, FeatureBlock, Recipe, Role
from graphfill.imputation.features.tables import Tables, Types

MOST_MIDDLE_DEGREE = 24
"""Two-step paths are counted through nodes of up to this degree, so that the work is linear in the edges."""
PATCH_RADII = (1, 2, 4, 8)


def degree_block(tables: Tables, home: Types, recipe: Recipe) -> FeatureBlock:
    """The log of a node's neighbours and of its weights, and its neighbours' mean of the first.

    NaN without any.
    """
    edges = tables.typed.edges(home, recipe.path[0])
    degrees = edges.map(_log_degrees, [])
    around = edges.map(_neighbour_means, [degrees])
    features = [
        Feature(recipe.name_for("count"), f"the number of neighbours{recipe.via}", units=np.expm1),
        Feature(recipe.name_for("weight"), f"the edges' weights{recipe.via}"),
        Feature(recipe.name_for("around"), f"the neighbours' degrees{recipe.via}"),
    ]
    return FeatureBlock(features, tables.nodes(home).map(_degree_columns, degrees, around))


def cycle_block(tables: Tables, home: Types, recipe: Recipe) -> FeatureBlock:
    """What becomes of a node's two-step paths, and the means of that and of the degrees further out."""
    nodes = tables.nodes(home)
    edges = tables.typed.edges(home, recipe.path[0])
    onward = edges.map(_few_neighbours, [nodes.index], n_nodes=tables.graph.n_nodes)
    cycles = edges.map(_two_step_paths, [onward, nodes.index], nodes.index)
    near = edges.map(_neighbour_means, [nodes.map(blocks.side_by_side, cycles, edges.map(_log_degrees, []))])
    far = edges.map(_neighbour_means, [near])
    features = [Feature(recipe.name_for(str(place)), "short cycles") for place in range(10)]
    return FeatureBlock(features, nodes.map(_cycle_columns, cycles, near, far))


def patch_block(tables: Tables, home: Types, recipe: Recipe) -> FeatureBlock:
    """Each node takes the least random number within a few steps, which parts the graph into patches."""
    nodes = tables.nodes(home)
    edges = tables.typed.edges(home, recipe.path[0])
    numbers = nodes.map(blocks.uniform, nodes.index, n_columns=1, seed=0)
    patches = []
    for radius in range(1, PATCH_RADII[-1] + 1):
        numbers = edges.map(_least_nearby, [numbers], numbers)
        if radius in PATCH_RADII:
            patches.append(numbers)
    features = [
        Feature(recipe.name_for(str(x)), "patches of the graph", Role.PATCH, distance=0) for x in PATCH_RADII
    ]
    return FeatureBlock(features, nodes.map(blocks.side_by_side, *patches))


def _log_degrees(edges: sparse.csr_array) -> np.ndarray:
    return np.log1p(np.column_stack([np.diff(edges.indptr), edges.sum(axis=1)])).astype(np.float32)


def _neighbour_means(edges: sparse.csr_array, values: np.ndarray) -> np.ndarray:
    return (edges @ values / (edges.sum(axis=1)[:, None] + 1e-12)).astype(np.float32)


def _degree_columns(degrees: np.ndarray, around: np.ndarray) -> np.ndarray:
    count, weight = degrees.T
    columns = np.column_stack([count, (weight - count).round(4), around[:, 0]])
    columns[count == 0] = np.nan
    return columns


def _cycle_columns(cycles: np.ndarray, near: np.ndarray, far: np.ndarray) -> np.ndarray:
    columns = np.hstack([cycles, near[:, :3], far[:, :4]])
    columns[near[:, 3] == 0] = np.nan  # The node has no neighbour.
    return columns


def _few_neighbours(edges: sparse.csr_array, index: np.ndarray, *, n_nodes: int) -> sparse.csr_array:
    """The neighbours by their numbers in the graph. A node with too many has none."""
    degrees = np.diff(edges.indptr)
    is_small = degrees <= MOST_MIDDLE_DEGREE
    ends = index[edges.indices[np.repeat(is_small, degrees)]]
    indptr = np.append(0, np.cumsum(np.where(is_small, degrees, 0)))
    return sparse.csr_array((np.ones(len(ends), np.float32), ends, indptr), (len(degrees), n_nodes))


def _two_step_paths(
    edges: sparse.csr_array, onward: sparse.csr_array, index: np.ndarray, own: np.ndarray
) -> np.ndarray:
    """The share of paths that end at a neighbour, and the distinct ends as a share and as a log."""
    ones = np.ones(edges.nnz, np.float32)
    reached = sparse.csr_array((ones, edges.indices, edges.indptr), edges.shape) @ onward
    neighbours = sparse.csr_array((ones, index[edges.indices], edges.indptr), reached.shape)
    reached.data[reached.indices == np.repeat(own, np.diff(reached.indptr))] = 0
    reached.eliminate_zeros()
    n_paths = np.maximum(reached.sum(axis=1), 1)
    n_ends = np.diff(reached.indptr)
    closed = reached.multiply(neighbours).sum(axis=1)
    return np.column_stack([closed / n_paths, n_ends / n_paths, np.log1p(n_ends)]).astype(np.float32)


def _least_nearby(edges: sparse.csr_array, numbers: np.ndarray, own: np.ndarray) -> np.ndarray:
    least = own.copy()
    rows = np.flatnonzero(np.diff(edges.indptr))
    if len(rows):
        least[rows] = np.minimum(own[rows], np.minimum.reduceat(numbers[edges.indices], edges.indptr[rows]))
    return least
