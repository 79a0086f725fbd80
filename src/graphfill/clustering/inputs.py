"""What every engine is given: the graph, the attributes' coordinates, and the user's request."""

from typing import NamedTuple

import numpy as np
from scipy.special import entr

from graphfill.compute import Block, Tall, Workspace, blocks

SAMPLED_EDGES = 20_000


class ClusterRequest(NamedTuple):
    """What the user asks for. `counted`, of shape (n_nodes,), is true for the nodes that results show."""

    n_clusters: int | None
    max_clusters: int
    min_size: int
    counted: np.ndarray
    is_refit: bool = False


class ClusterInputs(NamedTuple):
    """A weighted graph and its nodes' coordinates.

    Attributes
    ----------
    points : Tall of shape (n_nodes, width)
        A unit row for each node with attributes, and a zero row for each other node.
    shared_points : Tall of shape (n_nodes, width)
        Those that may inform other nodes: all of them in a fit, and some in a refit.
    rows, coordinates : arrays of shape (n_sampled,) and (n_sampled, width)
        A sample of the nodes that share their points, in random order.
    n_known : int
        The number of all such nodes.
    level_noise : array of shape (width - 1, width - 1)
        The covariance that the coordinates would get from yes/no columns that were independent.
    linked : boolean array of shape (n_nodes,)
        The nodes with edges. None have any if the points are link profiles, which already hold the edges.
    dispersion : float
        As `dispersion_of` gives it.
    profile_signal : float or None
        As in `Evidence`, if the points are link profiles.
    """

    space: Workspace
    points: Tall
    shared_points: Tall
    rows: np.ndarray
    coordinates: np.ndarray
    n_known: int
    level_noise: np.ndarray
    linked: np.ndarray
    dispersion: float
    profile_signal: float | None = None

    @property
    def has_attributes(self) -> bool:
        return len(self.rows) > 1

    def informed(self, among: np.ndarray) -> np.ndarray:
        """The nodes with edges or points, of those where `among`, of shape (n_nodes,), is true."""
        has_points = self.space.take_all(self.space.map(carriers, self.points))[:, 0] > 0
        return np.flatnonzero((self.linked | has_points) & among)

    def thinned(self, share: float, seed: int) -> "ClusterInputs":
        """The same graph, in which only a random `share` of the nodes share their attributes."""
        kept = blocks.uniform(self.rows, 1, seed)[:, 0] < share
        if kept.sum() < 2:
            return self
        return self._replace(
            shared_points=self.space.map(random_rows, self.points, self.space.index, share=share, seed=seed),
            rows=self.rows[kept],
            coordinates=self.coordinates[kept],
            n_known=round(share * self.n_known),
        )


def random_rows(signal: Block, index: Block, *, share: float, seed: int) -> Block:
    """`signal` with all but a random `share` of its rows set to zero."""
    return signal * blocks.floats(blocks.uniform(index, 1, seed) < share)


def carriers(block: Block) -> Block:
    """A float column that is one where a row is not all zero."""
    xp = blocks.namespace(block)
    return blocks.floats(xp.einsum("ij,ij->i", block, block) > 0)[:, None]


def dispersion_of(space: Workspace) -> float:
    """The variance of the weight of a pair of nodes over its mean: how much weight is one edge's evidence."""
    weights = space.sample_edges(SAMPLED_EDGES, 0)[2].astype(np.float64)
    if not len(weights):
        return 1.0
    density = 2 * space.n_edges / (space.n_nodes * (space.n_nodes - 1))
    return max(float(weights @ weights / weights.sum() - density * weights.mean()), 0.01)


def effective_count(sizes: np.ndarray) -> float:
    """The number of equal parts that would have the same entropy."""
    return float(np.exp(entr(sizes / max(sizes.sum(), 1e-30)).sum()))


def new_seed(rng: np.random.Generator) -> int:
    return int(rng.integers(2**31))
