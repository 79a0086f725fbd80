"""The embeddings in which clusters are looked for: of the attributes, of the edges, or of both."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from graphfill.clustering.attributes import AttributeMap, coordinates
from graphfill.clustering.diffusion import carriers, centred_source, diffuse, embedded, principal_view
from graphfill.clustering.sample import Sample
from graphfill.clustering.spectrum import leading_spectrum
from graphfill.compute import Block, Tall, Workspace, blocks

# Walks of about 20 steps give the embedding; walks of about 5 and 100 propose other partitions.
DEPTH = 0.95
OTHER_DEPTHS = (0.8, 0.99)
FIRST_WIDTH = 32
HALF_WIDTH = 8


class Recipe(NamedTuple):
    """How attributes become the embedding: a linear map, a diffusion unless `depth` is 0, and a view."""

    slopes: np.ndarray
    offset: np.ndarray
    depth: float
    mean: np.ndarray
    axes: np.ndarray


@dataclass(frozen=True)
class View:
    """An embedding, and the rows that the sample has in it and in its variants at other depths.

    `source` is "attributes", "edges" or "both". The edges' view has no `recipe`: it describes one graph.
    """

    source: str
    embedding: Tall
    points: np.ndarray
    variants: tuple[np.ndarray, ...] = ()
    recipe: Recipe | None = None

    def narrowed(self, width: int) -> "View":
        """The same view with only the first `width` dimensions of the sample's points."""
        return replace(self, points=blocks.unit_rows(self.points[:, :width]), variants=())


def attribute_view(space: Workspace, sample: Sample, width: int) -> View:
    """Each node's own attributes. Nodes without any have zero rows."""
    slopes, offset = _leading(sample, max(width, FIRST_WIDTH))
    signal = _signal(space, sample.mapping, slopes, offset)
    return _view("attributes", space, sample, signal, width, (slopes, offset, 0.0))


def edge_view(space: Workspace, sample: Sample, width: int, seed: int) -> tuple[View, int]:
    """The graph's leading eigenvectors, diffused, and the number of communities that they show."""
    signal, n_communities = leading_spectrum(space, sample.weights, width + 2, seed)
    signal = centred_source(space, signal)
    signal = diffuse(space, signal, DEPTH)
    return _view("edges", space, sample, signal, width), n_communities


def joint_view(space: Workspace, sample: Sample, width: int, variants: bool = True) -> View:
    """Diffuse the attributes, keep of each node's own what predicts the result, and diffuse that."""
    source = centred_source(space, _signal(space, sample.mapping, *_leading(sample, max(width, FIRST_WIDTH))))
    first = _sampled(space, sample, diffuse(space, source, DEPTH), width)
    slopes = (sample.to_basis @ (sample.basis.T @ first[sample.observed])).astype(np.float32)
    offset = sample.coordinates.mean(axis=0) @ slopes
    source = centred_source(space, _signal(space, sample.mapping, slopes, offset))
    others = [_sampled(space, sample, diffuse(space, source, d), width) for d in OTHER_DEPTHS if variants]
    view = _view("both", space, sample, diffuse(space, source, DEPTH), width, (slopes, offset, DEPTH))
    return replace(view, variants=(first, *others))


def follow_recipe(space: Workspace, mapping: AttributeMap, recipe: Recipe) -> Tall:
    """The embedding that a view's recipe gives on this graph."""
    signal = _signal(space, mapping, recipe.slopes, recipe.offset)
    if recipe.depth:
        signal = diffuse(space, centred_source(space, signal), recipe.depth)
    return space.map(embedded, signal, mean=recipe.mean, axes=recipe.axes)


def reliability(space: Workspace, sample: Sample, seed: int) -> float:
    """How far the diffused attributes tell of the graph and not of chance, from 0 to 1.

    Two random halves of the nodes are diffused apart. The mean cosine between the two results is
    stepped up to the whole by the Spearman-Brown formula.
    """
    signal = _signal(space, sample.mapping, *_leading(sample, HALF_WIDTH))
    halves = [
        centred_source(space, space.map(_half, signal, space.index, which=which, seed=seed))
        for which in (False, True)
    ]
    both = diffuse(space, space.map(blocks.side_by_side, *halves), DEPTH)
    first, second = np.hsplit(space.take(both, sample.rows[sample.nodes]), 2)
    cosines = np.einsum("ij,ij->i", blocks.unit_rows(first), blocks.unit_rows(second))
    agreement = max(float(cosines.sum() / max(np.count_nonzero(cosines), 1)), 0.0)
    return 2 * agreement / (1 + agreement)


def _leading(sample: Sample, width: int) -> tuple[np.ndarray, np.ndarray]:
    slopes = np.eye(sample.coordinates.shape[1], dtype=np.float32)[:, :width]
    return slopes, sample.coordinates.mean(axis=0) @ slopes


def _signal(space: Workspace, mapping: AttributeMap | None, slopes: np.ndarray, offset: np.ndarray) -> Tall:
    return space.map(_mapped, space.attributes, space.known, mapping=mapping, slopes=slopes, offset=offset)


def _mapped(attributes: Block, known: Block, *, mapping: AttributeMap, slopes: Block, offset: Block) -> Block:
    points = coordinates(attributes, known, mapping=mapping)
    return blocks.unit_rows(points @ slopes - offset) * carriers(points)


def _half(signal: Block, index: Block, *, which: bool, seed: int) -> Block:
    return signal * blocks.floats((blocks.uniform(index, 1, seed) < 0.5) == which)


def _sampled(space: Workspace, sample: Sample, signal: Tall, width: int) -> np.ndarray:
    rows = space.take(signal, sample.rows)
    mean, axes = principal_view(rows[sample.nodes], width)
    return embedded(rows, mean=mean, axes=axes)


def _view(
    source: str,
    space: Workspace,
    sample: Sample,
    signal: Tall,
    width: int,
    steps: tuple[np.ndarray, np.ndarray, float] | None = None,
) -> View:
    mean, axes = principal_view(space.take(signal, sample.rows[sample.nodes]), width)
    embedding = space.map(embedded, signal, mean=mean, axes=axes)
    recipe = None if steps is None else Recipe(*steps, mean, axes)
    return View(source, embedding, space.take(embedding, sample.rows), recipe=recipe)
