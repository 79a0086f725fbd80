"""Raise an objective by Louvain's moves and contractions (Blondel et al., 2008).

Nodes move one after another, which converges fastest. In a very large graph, a random half of them choose
at once instead, so that threads and workers can share the rows. Size alone decides, never the back end.
"""

import numpy as np
from scipy import sparse

from graphfill.clustering.communities import kernel
from graphfill.clustering.communities.objective import Objective
from graphfill.clustering.communities.partition import Partition, alone, compact, contract
from graphfill.compute import Tall, Workspace, groups

IN_TURN_EDGES = 4_000_000
MOST_MOVE_ROUNDS = 12
SETTLED = 0.005
"""Moves end with a round in which a smaller share of the nodes moved."""
SHUFFLED_RUNS = 10_000
"""Rows are visited in this many runs of neighbouring ones, which spares the processor's cache."""


def louvain(
    space: Workspace, mass: Tall, labels: np.ndarray, objective: Objective, rng: np.random.Generator
) -> np.ndarray:
    """Merge the communities of `labels`, then let single nodes move. `mass` has each node's own totals."""
    start = contract(space, mass, labels)
    merged = merge(start, objective, rng)[start.labels]
    return compact(move(space, mass, merged, objective, rng))


def merge(partition: Partition, objective: Objective, rng: np.random.Generator) -> np.ndarray:
    """Labels for the communities, by moves and contractions, with moves again on the way back down."""
    nodes = partition.as_nodes()
    parents = compact(move_groups(nodes, objective, rng))
    if parents.max() + 1 == nodes.n_groups:
        return parents
    merged = merge(nodes.joined(parents), objective, rng)
    if merged.max() == parents.max():
        return parents
    return compact(move_groups(nodes._replace(labels=merged[parents]), objective, rng))


def move_groups(nodes: Partition, objective: Objective, rng: np.random.Generator) -> np.ndarray:
    """`move` for a graph in this process, in which `labels` has an entry for each row of `links`."""
    return _move_in_turn(nodes, objective, _shuffled(np.arange(nodes.n_groups), rng))


def move(
    space: Workspace,
    mass: Tall,
    labels: np.ndarray,
    objective: Objective,
    rng: np.random.Generator,
    *,
    only_unplaced: bool = False,
    rounds: int = MOST_MOVE_ROUNDS,
) -> np.ndarray:
    """New labels, after rounds in which each node may join the community of a neighbour.

    A node labelled -1 is not yet placed, and stays so if no path leads to one that is.
    `rounds` limits the work on a very large graph.
    """
    free = labels < 0 if only_unplaced else np.ones(len(labels), bool)
    if space.n_edges <= IN_TURN_EDGES:
        nodes = Partition(labels, links=space.whole_adjacency(), totals=space.take_all(mass))
        return _move_in_turn(nodes, objective, _shuffled(np.flatnonzero(free), rng))

    count = int(labels.max()) + 1
    held = space.put_all(labels.astype(np.int32))
    totals = space.group_sums(space.put_all(np.where(labels < 0, count, labels)), mass, count + 1)
    for _ in range(rounds):
        first_half = rng.integers(2, size=len(labels), dtype=bool)
        n_moved = 0
        for half in (first_half, ~first_half):
            active = space.put_all(half & free)
            held = space.map_edges(_moved, [held], held, mass, active, totals=totals, objective=objective)
            earlier = labels
            labels = space.take_all(held)
            rows = np.flatnonzero(labels != earlier)
            moving = space.take(mass, rows)
            totals = totals + groups.sums(labels[rows], moving, count + 1)
            totals -= groups.sums(earlier[rows] % (count + 1), moving, count + 1)
            n_moved += len(rows)
        if n_moved <= SETTLED * free.sum():
            break
    return labels


def neighbourhoods(
    edges: sparse.csr_array, around: np.ndarray, own: np.ndarray, mass: np.ndarray, totals: np.ndarray
) -> kernel.Neighbourhoods:
    """The arrays in the types for which the kernels are compiled."""
    return kernel.Neighbourhoods(
        indptr=edges.indptr,
        indices=edges.indices,
        weights=np.require(edges.data, np.float32),
        around=np.require(around, np.int32),
        own=np.require(own, np.int32),
        mass=np.require(mass, np.float32, "C"),
        totals=np.require(totals, np.float64, "C"),
    )


def _move_in_turn(nodes: Partition, objective: Objective, rows: np.ndarray) -> np.ndarray:
    labels = nodes.labels.astype(np.int32)
    mass = nodes.totals.astype(np.float32, copy=False)
    count = int(labels.max()) + 1
    totals = groups.sums(np.where(labels < 0, count, labels), mass.astype(np.float64), count + 1)
    graph = neighbourhoods(nodes.links, labels, labels, mass, totals)
    settled = 0.0 if (labels < 0).any() else SETTLED
    run = kernel.runnable(kernel.move_in_turn, nodes.links.nnz // 2)
    run(graph, objective, kernel.new_tally(graph.indptr), rows, settled)
    return labels


def _shuffled(rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    run_length = 1 + len(rows) // SHUFFLED_RUNS
    starts = rng.permutation(np.arange(0, len(rows), run_length))
    places = (starts[:, None] + rng.permutation(run_length)).ravel()
    return rows[places[places < len(rows)]]


def _moved(
    edges: sparse.csr_array,
    around: np.ndarray,
    own: np.ndarray,
    mass: np.ndarray,
    active: np.ndarray,
    *,
    totals: np.ndarray,
    objective: Objective,
) -> np.ndarray:
    rows = np.flatnonzero(active)
    graph = neighbourhoods(edges, around, own, mass, totals)
    run = kernel.runnable(kernel.find_rivals, IN_TURN_EDGES)
    rivals, leads = run(graph, objective, kernel.new_tally(graph.indptr), rows)
    labels = own.copy()
    labels[rows[leads < 0]] = rivals[leads < 0]
    return labels


def fragments(
    space: Workspace, labels: np.ndarray | None, rng: np.random.Generator, rounds: int = MOST_MOVE_ROUNDS
) -> np.ndarray:
    """What single nodes' moves make of the edges, from `labels` or from each node alone."""
    start = alone(space.n_nodes) if labels is None else labels
    return move(space, space.degree, start, Objective(fragment_resolution(space)), rng, rounds=rounds)


def fragment_resolution(space: Workspace) -> float:
    """It rises with the root of the graph's size, lest one label flood it."""
    return max(1, space.n_nodes**0.5 / 10) / (2 * space.n_edges)
