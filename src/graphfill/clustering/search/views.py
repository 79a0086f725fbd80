"""The embeddings in which clusters are looked for: of the attributes, of the edges, or of both."""

from typing import NamedTuple

import numpy as np

from graphfill.clustering.inputs import ClusterInputs, carriers
from graphfill.clustering.search.diffusion import centred_source, diffuse
from graphfill.clustering.search.sample import Sample
from graphfill.compute import Block, Tall, Workspace, blocks

SHORT_WALKS = 0.87
USUAL_WALKS = 0.93
LONG_WALKS = 0.97
"""The chances that a walk goes on, tuned on ten of the thirteen benchmark graphs."""
FIRST_WIDTH = 32


class EmbeddingRecipe(NamedTuple):
    """How coordinates become the embedding: a linear map, a diffusion unless `depth` is 0, and axes."""

    slopes: np.ndarray
    offset: np.ndarray
    depth: float
    mean: np.ndarray
    axes: np.ndarray


class SearchView(NamedTuple):
    """An embedding, and the sample's rows of it.

    `source` is "attributes", "edges" or "both". The edges' view has no `recipe`: it describes one graph.
    """

    source: str
    embedding: Tall
    points: np.ndarray
    recipe: EmbeddingRecipe | None = None


def view_width(n_clusters: int) -> int:
    """Twice the clusters while that is cheap, and always more dimensions than clusters."""
    return min(2 * n_clusters, max(30, n_clusters + n_clusters // 4))


def attribute_view(inputs: ClusterInputs, sample: Sample, width: int) -> SearchView:
    """Each node's own attributes. Nodes without any have zero rows."""
    slopes = _leading(sample, width)
    offset = sample.coordinates.mean(axis=0) @ slopes
    axes = np.eye(len(offset), dtype=np.float32)
    recipe = EmbeddingRecipe(slopes, offset, depth=0.0, mean=np.zeros_like(offset), axes=axes)
    embedding = follow_recipe(inputs.space, inputs.points, recipe)
    return SearchView("attributes", embedding, inputs.space.take(embedding, sample.rows), recipe)


def edge_view(space: Workspace, sample: Sample, directions: Tall, width: int) -> SearchView:
    """The `directions` of the graph's leading eigenvectors, diffused."""
    signal = space.map(_first_columns, directions, width=width + 2)
    diffused = diffuse(space, centred_source(space, signal), USUAL_WALKS)
    mean, axes = _principal_axes(space.take(diffused, sample.rows[sample.nodes]), width)
    embedding = space.map(_embedded, diffused, mean=mean, axes=axes)
    return SearchView("edges", embedding, space.take(embedding, sample.rows))


def first_diffusion(inputs: ClusterInputs, sample: Sample, width: int) -> np.ndarray:
    """The sample's rows of the leading coordinates, diffused."""
    slopes = _leading(sample, max(width, FIRST_WIDTH))
    offset = sample.coordinates.mean(axis=0) @ slopes
    return inputs.space.take(
        _diffused(inputs.space, inputs.shared_points, slopes, offset, SHORT_WALKS), sample.rows
    )


def joint_view(
    inputs: ClusterInputs, sample: Sample, first: np.ndarray, width: int, depth: float
) -> SearchView:
    """Keep of each node's attributes what predicts their `first_diffusion`, and diffuse that."""
    space = inputs.space
    mean, axes = _principal_axes(first[sample.nodes], width)
    slopes = sample.ridge_slopes(_embedded(first[sample.observed], mean=mean, axes=axes))
    offset = sample.coordinates.mean(axis=0) @ slopes
    diffused = _diffused(space, inputs.shared_points, slopes, offset, depth)
    mean, axes = _principal_axes(space.take(diffused, sample.rows[sample.nodes]), width)
    embedding = space.map(_embedded, diffused, mean=mean, axes=axes)
    recipe = EmbeddingRecipe(slopes, offset, depth=depth, mean=mean, axes=axes)
    return SearchView("both", embedding, space.take(embedding, sample.rows), recipe)


def follow_recipe(space: Workspace, points: Tall, recipe: EmbeddingRecipe) -> Tall:
    """The embedding that a view's recipe gives on this graph."""
    signal = _diffused(space, points, recipe.slopes, recipe.offset, recipe.depth)
    return space.map(_embedded, signal, mean=recipe.mean, axes=recipe.axes)


def _diffused(space: Workspace, points: Tall, slopes: np.ndarray, offset: np.ndarray, depth: float) -> Tall:
    signal = space.map(_mapped, points, slopes=slopes, offset=offset)
    return diffuse(space, centred_source(space, signal), depth) if depth else signal


def _leading(sample: Sample, width: int) -> np.ndarray:
    return np.eye(sample.coordinates.shape[1], dtype=np.float32)[:, :width]


def _mapped(points: Block, *, slopes: Block, offset: Block) -> Block:
    return blocks.unit_rows(points @ slopes - offset) * carriers(points)


def _first_columns(block: Block, *, width: int) -> Block:
    return blocks.unit_rows(block[:, :width])


def _principal_axes(rows: np.ndarray, width: int) -> tuple[np.ndarray, np.ndarray]:
    """The mean and the `width` main axes of the directions of those `rows` that are not zero."""
    directions = blocks.unit_rows(rows[rows.any(axis=1)]).astype(np.float64)
    mean = directions.sum(axis=0) / max(len(directions), 1)
    directions -= mean
    axes = np.linalg.eigh(directions.T @ directions)[1][:, ::-1][:, :width]
    return mean.astype(np.float32), np.ascontiguousarray(axes, dtype=np.float32)


def _embedded(block: Block, *, mean: Block, axes: Block) -> Block:
    """Each row's direction along `axes`, at unit length. A row that no signal reached stays zero."""
    return blocks.unit_rows((blocks.unit_rows(block) - mean) @ axes) * carriers(block)
