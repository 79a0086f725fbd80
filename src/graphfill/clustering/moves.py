"""Raise a partition's likelihood by Louvain's moves and contractions (Blondel et al., 2008).

In a sweep, a random half of the nodes choose at once, against the totals from before the sweep. So the
result does not depend on how the rows are shared among threads or workers.
"""

from functools import reduce
from typing import NamedTuple

import numpy as np
from scipy import sparse

from graphfill.clustering.likelihood import VOLUME, Likelihood
from graphfill.clustering.shortlist import N_OPTIONS, shortlist
from graphfill.compute import Tall, Workspace, groups

MOST_ROUNDS = 12
# Moves end with a round in which a smaller share of the nodes moved: the second, if other moves follow.
SETTLED, ROUGHLY_SETTLED = 0.005, 0.04
# An option that the edges put this many nats behind the best is not worth scoring in full.
HOPELESS = 10.0
UNPLACED_PENALTY = 1e30
# Each community's resolution is lowered by up to this share, so that no tie is broken by rounding.
JITTER = 0.003


class Scoring(NamedTuple):
    """Each community's `totals`, if they count, and its `penalty` per unit of a joining volume.

    `n_entries` is as in `shortlist`.
    """

    likelihood: Likelihood
    totals: np.ndarray | None
    penalty: np.ndarray
    n_entries: int


class Partition(NamedTuple):
    """`labels` of shape (n_nodes,), and the graph of the communities: their `links` and `totals`."""

    labels: np.ndarray
    links: sparse.csr_array
    totals: np.ndarray

    @property
    def n_groups(self) -> int:
        return len(self.totals)

    @property
    def volumes(self) -> np.ndarray:
        return self.totals[:, VOLUME]

    @property
    def inside(self) -> np.ndarray:
        """Each community's weight inside it, with both ends of an edge counted."""
        return np.maximum(self.volumes - self.links.sum(axis=1), 0)

    def joined(self, parents: np.ndarray) -> "Partition":
        """The partition into `parents`, of shape (n_groups,), which are numbered from 0 with no gaps."""
        count = int(parents.max()) + 1
        links = groups.contracted(self.links, parents, parents, count)
        return Partition(parents[self.labels], links, groups.sums(parents, self.totals, count))


def compact(labels: np.ndarray) -> np.ndarray:
    """The same partition, numbered from 0 with no gaps."""
    return (np.cumsum(np.bincount(labels) > 0, dtype=np.int32) - 1)[labels]


def contract(space: Workspace, mass: Tall, labels: np.ndarray) -> Partition:
    """`labels` with their graph of communities. `mass` has each node's own totals."""
    labels = compact(labels)
    held, count = space.put_all(labels), int(labels.max()) + 1
    return Partition(labels, space.contracted(held, count), space.group_sums(held, mass, count))


def move(
    space: Workspace,
    mass: Tall,
    labels: np.ndarray,
    likelihood: Likelihood,
    rng: np.random.Generator,
    free: np.ndarray | None = None,
    homes: Tall | None = None,
    settled: float = SETTLED,
    rounds: int = MOST_ROUNDS,
) -> np.ndarray:
    """New labels, after rounds in which each node may join the community of a neighbour.

    `mass` has each node's own totals. If `free` is given, only those nodes move, and a label of -1 is a node
    not yet placed. `homes` has a spare label for each node, which it takes if it is better off alone.
    """
    count = int(labels.max()) + 1 if homes is None else 2 * len(labels)
    labels = labels if free is None else np.where(labels < 0, count, labels).astype(np.int32)
    held = space.put_all(labels)
    totals = space.group_sums(held, mass, count + 1)
    resolution = likelihood.resolution * (1 - JITTER * rng.random(count + 1))
    for _ in range(rounds):
        first, n_moved = rng.integers(2, size=len(labels), dtype=bool), 0
        for active in (first, ~first):
            penalty = resolution * totals[:, VOLUME]
            penalty[count] = UNPLACED_PENALTY
            known = totals.astype(np.float32) if likelihood.strength else None
            scoring = Scoring(likelihood, known, penalty, 2 * space.origin_edges)
            active = space.put_all(active if free is None else active & free)
            arrays = held, mass, active, *([] if homes is None else [homes])
            held = space.map_edges(_moved, [held], *arrays, scoring=scoring)
            earlier, labels = labels, space.take_all(held)
            rows = np.flatnonzero(labels != earlier)
            moving, columns = space.take(mass, rows).astype(np.float64), np.arange(totals.shape[1])
            for ufunc, ends in ((np.add, labels), (np.subtract, earlier)):
                ufunc.at(
                    totals.reshape(-1),
                    (ends[rows, None] * np.intp(len(columns)) + columns).ravel(),
                    moving.ravel(),
                )
            n_moved += len(rows)
        if n_moved <= settled * (len(labels) if free is None else free.sum()):
            break
    return np.where(labels == count, -1, labels)


def merge(
    space: Workspace, partition: Partition, likelihood: Likelihood, rng: np.random.Generator
) -> Partition:
    """Move whole communities and contract them, for as long as that joins any."""
    while True:
        count = partition.n_groups
        mass = partition.totals[:, : None if likelihood.strength else 1].astype(np.float32)
        start = np.arange(count, dtype=np.int32)
        parents = compact(
            move(
                space.beside(partition.links),
                mass,
                start,
                likelihood,
                rng,
                homes=start + count,
                settled=ROUGHLY_SETTLED,
            )
        )
        if parents.max() + 1 == count:
            return partition
        partition = partition.joined(parents)
        if count - partition.n_groups <= ROUGHLY_SETTLED * count:
            return partition


def scored_options(
    edges: sparse.csr_array,
    around: np.ndarray,
    rows: np.ndarray,
    own: np.ndarray,
    mass: np.ndarray,
    scoring: Scoring,
    every: bool = False,
) -> tuple[np.ndarray, np.ndarray]:
    """The `shortlist` of each of `rows`, with the gain of each option over the row's being alone.

    Rows with no close second are scored by their edges alone, and list the others only if `every`.
    """
    likelihood, totals, penalty, n_entries = scoring
    volume = mass[rows, VOLUME].astype(np.float64)
    width, margin = (
        (2, 0.0) if totals is None else (N_OPTIONS, np.inf if every else HOPELESS / likelihood.strength)
    )
    options, gains = shortlist(edges, around, rows, own[rows], volume, penalty, width, margin, n_entries)
    gains[:, 0] += likelihood.resolution * volume**2
    if totals is None:
        return options, gains
    gains *= likelihood.strength
    close = np.flatnonzero(gains[:, 1] > gains[:, 0] - HOPELESS)
    near = gains[close] > gains[close, 1:2] - HOPELESS
    near[:, 0] = True
    row, place = np.nonzero(near)
    row = close[row]
    gains[close] -= likelihood.of_members(mass[rows[close]])[:, None]
    unit = mass[rows[row]].astype(np.float64)
    others = totals[options[row, place]] - unit * (place == 0)[:, None]
    gains[row, place] += likelihood.of_members(others + unit) - likelihood.of_members(others)
    return options, gains


def _moved(
    edges: sparse.csr_array,
    around: np.ndarray,
    own: np.ndarray,
    mass: np.ndarray,
    active: np.ndarray,
    homes: np.ndarray | None = None,
    *,
    scoring: Scoring,
) -> np.ndarray:
    rows, labels = np.flatnonzero(active), own.copy()
    options, gains = scored_options(edges, around, rows, own, mass, scoring)
    best = reduce(np.maximum, gains.T)
    moving = np.flatnonzero(best > gains[:, 0])
    labels[rows[moving]] = options[moving, gains[moving].argmax(axis=1)]
    if homes is not None:
        leaving = rows[best < -1e-4 * mass[rows, VOLUME] * (scoring.likelihood.strength or 1)]
        labels[leaving] = homes[leaving]
    return labels
