"""Nearest-neighbour searches that never hold all pairs. In their results, -1 pads a short row."""

from collections.abc import Iterator

import numpy as np
import torch
from scipy import sparse
from torch import Tensor
from torch.nn import functional

from graphfill.neural.layers import full_precision
from graphfill.neural.operators import Operator, sampled_products

EXACT_NODES = 4096
"""Up to this size a whole graph is searched exactly."""

CELL_NODES = 1024
"""Above this size a group is split into cells, which are searched on their own."""

N_PROJECTION_TREES = 3
WALKS_PER_NODE = 32
CHUNK_ROWS = 256


@full_precision()
def nearest_in_groups(
    z: Tensor, groups: np.ndarray, seeking: np.ndarray, count: int, rng: np.random.Generator
) -> np.ndarray:
    """For each node that `seeking` marks, the `count` other nodes of its group at the least distance."""
    found = np.full((len(z), count), -1)
    for group in np.unique(groups):
        for cell in _cells(z, np.flatnonzero(groups == group), rng):
            rows = _rows(z, cell).float()
            asking = np.flatnonzero(seeking[cell])
            # The nearest y to x has the highest x.y - |y|^2 / 2.
            closeness = torch.addmm(-0.5 * rows.square().sum(dim=1), _rows(rows, asking), rows.T)
            closeness[np.arange(len(asking)), asking] = -torch.inf
            found[cell[asking]] = _best(closeness, cell, count)
    return found


def most_similar(
    z: Tensor, adjacency: Operator, hops: int, count: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Each node's `count` other nodes of the highest cosine: among all, and among those within `hops`."""
    unit = functional.normalize(z)
    n_nodes = len(z)
    chunks = np.array_split(np.arange(n_nodes), 1 + n_nodes // CHUNK_ROWS)
    if n_nodes <= EXACT_NODES:
        parts = [_search_all(unit, adjacency, hops, nodes, count) for nodes in chunks]
        return np.vstack([anywhere for anywhere, _ in parts]), np.vstack([nearby for _, nearby in parts])
    nearby = np.vstack(
        [_search_among(unit, nodes, _walks(adjacency.matrix, nodes, hops, rng), count) for nodes in chunks]
    )
    everyone = np.ones(n_nodes, bool)
    by_tree = [
        nearest_in_groups(unit, groups=everyone, seeking=everyone, count=count, rng=rng)
        for _ in range(N_PROJECTION_TREES)
    ]
    candidates = np.hstack([nearby, *by_tree])
    anywhere = np.vstack([_search_among(unit, nodes, candidates[nodes], count) for nodes in chunks])
    return anywhere, nearby


def _search_all(
    unit: Tensor, adjacency: Operator, hops: int, nodes: np.ndarray, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """`most_similar` for some `nodes`, exactly."""
    places = np.arange(len(nodes))
    everyone = np.arange(len(unit))
    cosines = _rows(unit, nodes) @ unit.T
    cosines[places, nodes] = -torch.inf
    anywhere = _best(cosines, everyone, count)
    links = torch.ones_like(adjacency.values)
    reached = unit.new_zeros(len(unit), len(nodes))
    reached[nodes, places] = 1
    for _ in range(hops):
        reached = adjacency(reached, links)
    return anywhere, _best(cosines.masked_fill_((reached == 0).T, -torch.inf), everyone, count)


def _search_among(unit: Tensor, nodes: np.ndarray, candidates: np.ndarray, count: int) -> np.ndarray:
    """For each of the `nodes`, the most similar in its row of `candidates`, which may repeat."""
    candidates = np.sort(candidates, axis=1)
    fresh = (np.diff(candidates, axis=1, prepend=-1) > 0) & (candidates != nodes[:, None])
    offsets = np.concatenate([[0], np.cumsum(fresh.sum(axis=1))])
    pattern = sparse.csr_array((fresh[fresh], candidates[fresh], offsets), shape=(len(nodes), len(unit)))
    cosines = unit.new_full(candidates.shape, -torch.inf)
    cosines[torch.as_tensor(fresh, device=unit.device)] = sampled_products(pattern, _rows(unit, nodes), unit)
    return _best(cosines, candidates, count)


def _walks(adjacency: sparse.csr_array, nodes: np.ndarray, hops: int, rng: np.random.Generator) -> np.ndarray:
    """A row per node: the stops of random walks from it. Every node of `adjacency` has a self-loop."""
    here = np.repeat(nodes[:, None], WALKS_PER_NODE, axis=1)
    stops = []
    for _ in range(hops):
        here = adjacency.indices[rng.integers(adjacency.indptr[here], adjacency.indptr[here + 1])]
        stops.append(here)
    return np.hstack(stops)


def _cells(z: Tensor, members: np.ndarray, rng: np.random.Generator) -> Iterator[np.ndarray]:
    """The leaves of a random projection tree: halve along the line through two members until small."""
    if len(members) <= CELL_NODES:
        yield members
        return
    first, second = _rows(z, rng.choice(members, 2, replace=False))
    position = (_rows(z, members) @ (first - second)).float().numpy(force=True)
    for half in np.array_split(members[np.argpartition(position, len(members) // 2)], 2):
        yield from _cells(z, np.sort(half), rng)


def _best(scores: Tensor, candidates: np.ndarray, count: int) -> np.ndarray:
    """The candidates with each row's highest finite scores, best first."""
    top = scores.topk(min(count, scores.shape[1]), dim=1)
    values = top.values.numpy(force=True)
    places = top.indices.numpy(force=True)
    chosen = np.take_along_axis(np.broadcast_to(candidates, tuple(scores.shape)), places, axis=1)
    found = np.full((len(scores), count), -1)
    found[:, : places.shape[1]] = np.where(np.isfinite(values), chosen, -1)
    return found


def _rows(z: Tensor, nodes: np.ndarray) -> Tensor:
    return z.index_select(0, torch.as_tensor(nodes, device=z.device))
