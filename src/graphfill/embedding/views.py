"""The views of a node that an embedding is made of. Each has the shape (n_nodes, any width)."""

from typing import NamedTuple

import numpy as np
from sklearn.linear_model import Ridge

from graphfill.clustering.attributes import AttributeMap, coordinates
from graphfill.clustering.search.diffusion import centred_source, diffuse
from graphfill.compute import Block, Tall, Workspace, blocks

DEPTH = 0.93
"""The chance that a walk goes on, for the deepest view."""
DEGREE_WEIGHT = 0.3
"""The degree is one column, so it weighs less than a whole view. Tuned on eight of the public graphs."""


class View(NamedTuple):
    rows: Tall
    weight: float = 1.0


def fit_slopes(space: Workspace, mapping: AttributeMap, rows: np.ndarray) -> np.ndarray:
    """A ridge regression, on these rows with attributes, of a node's long walks on its own coordinates.

    The slopes, of shape (n_coordinates, n_coordinates), keep what follows the edges in the attributes.
    """
    source = _source(space, mapping)
    own, far = (blocks.unit_rows(space.take(x, rows)) for x in (source, diffuse(space, source, DEPTH)))
    penalty = max(np.median(np.linalg.eigvalsh(own.T @ own)), 1e-3)
    return np.atleast_2d(Ridge(penalty).fit(own.astype(float), far).coef_).T.astype(np.float32)


def attribute_views(space: Workspace, mapping: AttributeMap, slopes: np.ndarray) -> list[View]:
    """A node's own attributes, those within two steps, and along long walks the part that `slopes` keep."""
    source = _source(space, mapping)
    near = _averaged(space, _averaged(space, source))
    kept = space.map(lambda x, slopes: blocks.unit_rows(x @ slopes), source, slopes=slopes)
    far = diffuse(space, centred_source(space, kept), DEPTH)
    return [View(space.map(blocks.unit_rows, x)) for x in (source, near, far)]


def structure_views(space: Workspace, image: Tall) -> list[View]:
    """`image`, each node's edges in the basis of the singular vectors, and the same along long walks."""
    own = space.map(blocks.unit_rows, image)
    return [View(own), View(space.map(blocks.unit_rows, diffuse(space, centred_source(space, own), DEPTH)))]


def degree_view(space: Workspace) -> View:
    return View(space.map(_logarithm, space.degree), DEGREE_WEIGHT)


def target_view(space: Workspace, values: np.ndarray, known: np.ndarray, folds: np.ndarray) -> View:
    """The target's mean over neighbours and over longer walks, with the node's own fold hidden.

    `values`, of shape (n_nodes, width), are centred and zero where `known` is false.
    """
    everyone, signal = np.arange(space.n_nodes), np.column_stack([values, known]).astype(np.float32)
    means = np.zeros((space.n_nodes, 2 * values.shape[1]), np.float32)
    for fold in np.unique(folds):
        rows, seen = np.flatnonzero(folds == fold), space.put(everyone, signal * (folds != fold)[:, None])
        near, far = space.product(seen), _averaged(space, _averaged(space, _averaged(space, seen)))
        sums = space.take(near, rows), space.take(far, rows)
        # One imagined neighbour with the mean value tempers a mean of few.
        means[rows] = np.hstack(
            [x[:, :-1] / (x[:, -1:] + prior) for x, prior in zip(sums, (1, 1e-2), strict=True)]
        )
    return View(space.put(everyone, means))


def _source(space: Workspace, mapping: AttributeMap) -> Tall:
    return centred_source(space, space.map(coordinates, space.attributes, space.known, mapping=mapping))


def _averaged(space: Workspace, x: Tall) -> Tall:
    share = space.map(lambda degree: 1 / (degree + 1), space.degree)
    return space.product(x, share, [(share, x)])


def _logarithm(degree: Block) -> Block:
    return blocks.namespace(degree).log1p(degree)
