"""Draw samples of nodes, alike on every back end."""

from typing import NamedTuple

import numpy as np

from graphfill.compute import Block, Tall, Workspace, blocks

N_NODE_FOLDS = 10
SAMPLED_NODES = 12_000


class NodeSample(NamedTuple):
    """Some nodes, with their rows of the mask and their degrees, of shape (n_rows, 1)."""

    rows: np.ndarray
    known: np.ndarray
    degree: np.ndarray

    @classmethod
    def of(cls, space: Workspace, rows: np.ndarray) -> "NodeSample":
        return cls(rows, known=space.take(space.known, rows), degree=space.take(space.degree, rows))

    @property
    def degree_class(self) -> np.ndarray:
        """0 for no edge, 1 for one, 2 for up to three, 3 for up to seven, and so on."""
        return np.ceil(np.log2(1 + self.degree[:, 0])).astype(int)


def new_seed(rng: np.random.Generator) -> int:
    return int(rng.integers(2**31))


def draw_nodes(space: Workspace, among: Tall, count: int, seed: int) -> np.ndarray:
    """The numbers of about `count` of the nodes that `among` (n_nodes, 1) marks with ones, or of all."""
    rate = count / max(float(space.total(_summed, among)[0]), 1)
    return _drawn(space, space.map(lambda x, rate: x * rate, among, rate=rate), seed)


def draw_known_nodes(space: Workspace, among: Tall, groups: np.ndarray, count: int, seed: int) -> np.ndarray:
    """The same, of those that have any of these mask `groups`. A rare group gets as many as a common one."""
    known = space.map(known_among, space.known, among, groups=groups)
    counts = space.total(_summed, known)
    if space.total(_count_any, known) <= count:
        rates = np.ones(len(groups))
    else:
        rates = count / np.maximum(counts, 1) / np.count_nonzero(counts)
    chance = space.map(
        lambda x, rates: blocks.times(x, rates), known, rates=rates.astype(np.float32)[:, None]
    )
    return _drawn(space, chance, seed)


def known_among(known: Block, among: Block, *, groups: Block) -> Block:
    """These columns of the mask as ones and zeros, and all zeros outside `among`."""
    return blocks.floats(blocks.namespace(known).take(known, groups, axis=1)) * among


def random_folds(index: Block, *, seed: int) -> Block:
    """A column of fold numbers that depend only on each node's number."""
    return blocks.namespace(index).floor(N_NODE_FOLDS * blocks.uniform(index, 1, seed))


def _drawn(space: Workspace, chance: Tall, seed: int) -> np.ndarray:
    drawn = space.map(
        lambda x, index, seed: blocks.uniform(index, 1, seed) < x, chance, space.index, seed=seed
    )
    return np.flatnonzero(space.take_all(drawn))


def _summed(block: Block) -> Block:
    return blocks.namespace(block).sum(block, axis=0)


def _count_any(known: Block) -> Block:
    xp = blocks.namespace(known)
    return xp.sum(xp.max(known, axis=1))
