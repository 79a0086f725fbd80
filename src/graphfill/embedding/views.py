"""The views of a node that an embedding is made of. Each has the shape (n_nodes, any width)."""

from typing import NamedTuple

import numpy as np

from graphfill.clustering.attributes import AttributeMap, coordinates
from graphfill.clustering.search.diffusion import centred_source, diffuse
from graphfill.clustering.search.views import USUAL_WALKS
from graphfill.compute import Block, Tall, Workspace, blocks

WALK_TOLERANCE = 0.15
"""The error that the long walks may have. Features need less precision than the borders of clusters do."""
DEGREE_WEIGHT = 0.3
"""The degree is one column, so it weighs less than a whole view. Tuned on eight of the public graphs."""
NEAR_PRIOR = 1.0
FAR_PRIOR = 0.01
"""The weight of an imagined neighbour with the mean value, which tempers a mean of few."""


class NodeView(NamedTuple):
    rows: Tall
    weight: float = 1.0


class Surroundings(NamedTuple):
    """Each node's `own` centred coordinates, and their average within two steps."""

    own: Tall
    near: Tall

    @classmethod
    def of(cls, space: Workspace, mapping: AttributeMap) -> "Surroundings":
        own = centred_source(space, space.map(coordinates, space.attributes, space.known, mapping=mapping))
        return cls(own, near=_averaged(space, own, n_steps=2))


def fit_slopes(space: Workspace, surroundings: Surroundings, rows: np.ndarray) -> np.ndarray:
    """A ridge regression, on these rows with attributes, of a node's surroundings on its own coordinates.

    The slopes, of shape (n_coordinates, n_coordinates), keep what follows the edges in the attributes.
    """
    own = blocks.unit_rows(space.take(surroundings.own, rows)).astype(np.float64)
    around = blocks.unit_rows(space.take(_averaged(space, surroundings.near, n_steps=2), rows))
    own -= own.mean(axis=0)
    gram = own.T @ own
    penalty = max(np.median(np.linalg.eigvalsh(gram)), 1e-3)
    return np.linalg.solve(gram + penalty * np.eye(len(gram)), own.T @ around).astype(np.float32)


def attribute_views(
    space: Workspace, surroundings: Surroundings, slopes: np.ndarray, tolerance: float
) -> list[NodeView]:
    """A node's own attributes, those within two steps, and along long walks the part that `slopes` keep."""
    kept = space.map(_directions, surroundings.own, slopes=slopes)
    own = space.map(blocks.unit_rows, surroundings.own)
    near = space.map(blocks.unit_rows, surroundings.near)
    return [NodeView(own), NodeView(near), _along_long_walks(space, kept, tolerance)]


def structure_views(space: Workspace, image: Tall, tolerance: float) -> list[NodeView]:
    """`image`, each node's edges in the basis of the singular vectors, and the same along long walks."""
    own = space.map(blocks.unit_rows, image)
    return [NodeView(own), _along_long_walks(space, own, tolerance)]


def degree_view(space: Workspace) -> NodeView:
    return NodeView(space.map(_logarithm, space.degree), DEGREE_WEIGHT)


def target_view(space: Workspace, values: np.ndarray, known: np.ndarray, folds: np.ndarray) -> NodeView:
    """The target's mean over neighbours and over longer walks, with the node's own fold hidden.

    `values`, of shape (n_nodes, width), are centred and zero where `known` is false.
    """
    signal = np.column_stack([values, known]).astype(np.float32)
    means = np.zeros((space.n_nodes, 2 * values.shape[1]), np.float32)
    for fold in np.unique(folds):
        rows = np.flatnonzero(folds == fold)
        seen = space.put_all(signal * (folds != fold)[:, None])
        near = space.take(space.product(seen), rows)
        far = space.take(_averaged(space, seen, n_steps=3), rows)
        means[rows] = np.hstack([_mean(near, NEAR_PRIOR), _mean(far, FAR_PRIOR)])
    return NodeView(space.put_all(means))


def _mean(sums: np.ndarray, prior: float) -> np.ndarray:
    """The last column of `sums` is the weight of the known values."""
    return sums[:, :-1] / (sums[:, -1:] + prior)


def _along_long_walks(space: Workspace, signal: Tall, tolerance: float) -> NodeView:
    diffused = diffuse(space, centred_source(space, signal), USUAL_WALKS, tolerance)
    return NodeView(space.map(blocks.unit_rows, diffused))


def _averaged(space: Workspace, x: Tall, n_steps: int) -> Tall:
    """Each step averages over a node and its neighbours."""
    share = space.map(lambda degree: 1 / (degree + 1), space.degree)
    for _ in range(n_steps):
        x = space.product(x, share, [(share, x)], rough=True)
    return x


def _directions(block: Block, *, slopes: Block) -> Block:
    return blocks.unit_rows(block @ slopes)


def _logarithm(degree: Block) -> Block:
    return blocks.namespace(degree).log1p(degree)
