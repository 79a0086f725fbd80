"""Features from the edges alone: degrees, short cycles, and the means of edge columns."""

from collections.abc import Callable

import numpy as np
from scipy import sparse

from graphfill.compute import Block, Tall, Workspace, blocks
from graphfill.imputation.blocks.paths import Paths, Step, dense_mean

DEGREE, CYCLES = "degree", "short cycles"
MOST_PAIRS = 64
"""The clustering coefficient is estimated from this many pairs of a node's neighbours."""
MOST_MIDDLE_DEGREE = 16
"""Two-step paths are counted through nodes of up to this degree, so that the work is linear in the edges."""


def structure(along: Callable[[Step], Workspace], paths: Paths) -> tuple[Tall, list[str]]:
    """Features of shape (n_nodes, n_features), the first of which is the log degree; and their sources."""
    space, steps = along(Step()), [x for x in paths.steps if x != Step()]
    degrees = space.map(_degrees, space.degree, *(along(x).degree for x in steps))
    pieces, sources = [degrees], [DEGREE] * (3 + len(steps))
    if paths.counts_cycles:
        onward = space.map_edges(_neighbours, [space.index], width=space.n_nodes)
        cycles = space.map_edges(_cycles, [onward, space.index], space.index)
        pieces, sources = [degrees, cycles, dense_mean(space, cycles)], sources + [CYCLES] * 6
    pieces += [around := dense_mean(space, degrees), dense_mean(space, around)]
    sources += [DEGREE] * 2 * (3 + len(steps))
    ones, size = space.map(lambda x: 0 * x + 1, space.degree), space.map(lambda x: x[:, :1], degrees)
    for step in steps:
        mean = dense_mean(along(step), ones if step.values else size)
        pieces.append(space.map(where_positive, mean, along(step).degree))
        sources.append(f"{step.values} of {step.relation}" if step.values else DEGREE)
    # A column that applies to several types may differ between them.
    pieces.append(space.map(lambda x: blocks.floats(x)[:, None], space.node_type))
    return space.map(blocks.side_by_side, *pieces), [*sources, "node type"]


def where_positive(values: Block, counts: Block) -> Block:
    """`values` with NaN where `counts`, which broadcast to them, are zero."""
    return blocks.namespace(values).where(counts > 0, values, float("nan"))


def _degrees(degree: Block, *others: Block) -> Block:
    log1p = blocks.namespace(degree).log1p
    return blocks.side_by_side(log1p(degree), 1 / (1 + degree), degree**0.5, *map(log1p, others))


def _neighbours(edges: sparse.csr_array, index: np.ndarray, *, width: int) -> sparse.csr_array:
    """The rows with node numbers as their columns."""
    return sparse.csr_array(
        (np.ones(edges.nnz, np.float32), index[edges.indices], edges.indptr), (edges.shape[0], width)
    ).sorted_indices()


def _cycles(
    edges: sparse.csr_array, onward: sparse.csr_array, index: np.ndarray, own: np.ndarray
) -> np.ndarray:
    """The clustering coefficient, the share of two-step paths that end apart, and the log of their ends."""
    n_rows, width, degrees = len(own), onward.shape[1], np.diff(edges.indptr).astype(np.int64)
    sizes = onward.indptr[edges.indices + 1] - onward.indptr[edges.indices]
    counts = np.minimum(degrees * (degrees - 1), MOST_PAIRS)
    rows = np.repeat(np.arange(n_rows), counts)
    turn, degree = np.arange(len(rows)) - (np.cumsum(counts) - counts)[rows], degrees[rows]
    # The prime spreads the pairs, and takes each once if there are no more than `MOST_PAIRS`.
    first = turn * degree // counts[rows]
    pair = edges.indptr[rows] + np.stack([first, (first + 1 + turn * 2654435761 % (degree - 1)) % degree])
    smaller, larger = edges.indices[np.where(sizes[pair[0]] <= sizes[pair[1]], pair, pair[::-1])]
    closed = np.bincount(rows, onward[smaller, index[larger]] if len(rows) else None, n_rows)

    few = sizes <= MOST_MIDDLE_DEGREE
    starts, ends = (
        np.repeat(np.repeat(np.arange(n_rows), degrees)[few], sizes[few]),
        onward[edges.indices[few]].indices,
    )
    paths = np.sort((starts * width + ends)[ends != own[starts]])
    total, distinct = (
        np.bincount(x // width, minlength=n_rows) for x in (paths, paths[np.diff(paths, prepend=-1) > 0])
    )
    found = closed / np.maximum(counts, 1), distinct / np.maximum(total, 1), np.log1p(distinct)
    return np.column_stack(found).astype(np.float32)
