"""The embeddings in which clusters are looked for: of the attributes, of the edges, or of both."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from graphfill.clustering.attributes import AttributeMap, coordinates
from graphfill.clustering.diffusion import carriers, centred_source, diffuse, embedded, principal_view
from graphfill.clustering.hierarchy import Hierarchy
from graphfill.clustering.likelihood import SUMS
from graphfill.clustering.sample import Sample
from graphfill.compute import Block, Tall, Workspace, blocks
from graphfill.utils.records import saved_as

# The chance that a walk goes on: walks take about 15 steps.
DEPTH = 0.93
FIRST_WIDTH = 32
HALF_WIDTH = 8
CODE_WIDTH = 16
LEAST_RELIABILITY = 0.1


@saved_as("slopes", "offset", "depth", "mean", "axes")
class Recipe(NamedTuple):
    """How attributes become the embedding: a linear map, a diffusion unless `depth` is 0, and a view."""

    slopes: np.ndarray
    offset: np.ndarray
    depth: float
    mean: np.ndarray
    axes: np.ndarray


@dataclass(frozen=True)
class View:
    """An embedding, the sample's rows of it, and the say that attributes have in judging its partitions.

    `source` is "attributes", "edges" or "both". The edges' view has no `recipe`: it describes one graph.
    """

    source: str
    embedding: Tall
    points: np.ndarray
    reliability: float = 0.0
    recipe: Recipe | None = None

    @property
    def depth(self) -> float:
        return 0.0 if self.recipe is None else self.recipe.depth

    def narrowed(self, width: int) -> "View":
        """The same view with only the first `width` dimensions of the sample's points."""
        return replace(self, points=blocks.unit_rows(self.points[:, :width]))


def attribute_view(space: Workspace, sample: Sample, width: int) -> View:
    """Each node's own attributes. Nodes without any have zero rows."""
    slopes, offset = _leading(sample, max(width, FIRST_WIDTH))
    embedding, mean, axes = _embed(
        space, sample.rows[sample.observed], _signal(space, sample.mapping, slopes, offset), width
    )
    recipe = Recipe(slopes, offset, 0.0, mean, axes)
    return View("attributes", embedding, space.take(embedding, sample.rows), recipe=recipe)


def edge_view(space: Workspace, sample: Sample, eigenvectors: Tall, width: int, reliability: float) -> View:
    """The graph's leading eigenvectors, diffused."""
    signal = centred_source(
        space, space.map(lambda x, width: blocks.unit_rows(x[:, :width]), eigenvectors, width=width + 2)
    )
    embedding = _embed(space, sample.rows[sample.nodes], diffuse(space, signal, DEPTH), width)[0]
    return View("edges", embedding, space.take(embedding, sample.rows), reliability)


def joint_view(
    space: Workspace,
    sample: Sample,
    width: int,
    reliability: float,
    depth: float = DEPTH,
    half: int | None = None,
) -> View:
    """Diffuse the attributes, keep of each node's own what predicts the result, and diffuse that.

    With a seed as `half`, only a random half of the nodes give their attributes.
    """

    def diffused(slopes: np.ndarray, offset: np.ndarray) -> Tall:
        signal = _signal(space, sample.mapping, slopes, offset)
        if half is not None:
            signal = space.map(_half, signal, space.index, which=True, seed=half)
        return diffuse(space, centred_source(space, signal), depth)

    first = space.take(diffused(*_leading(sample, max(width, FIRST_WIDTH))), sample.rows)
    mean, axes = principal_view(first[sample.nodes], width)
    slopes = sample.ridge_slopes(embedded(first[sample.observed], mean=mean, axes=axes))
    offset = sample.coordinates.mean(axis=0) @ slopes
    embedding, mean, axes = _embed(space, sample.rows[sample.nodes], diffused(slopes, offset), width)
    recipe = Recipe(slopes, offset, depth, mean, axes)
    return View("both", embedding, space.take(embedding, sample.rows), reliability, recipe)


def community_view(
    space: Workspace, mass: Tall, hierarchy: Hierarchy, labels: np.ndarray, rng: np.random.Generator
) -> Tall:
    """An embedding where no search ran: a random direction for each cluster of each level, beside the
    attributes along which communities differ most, both averaged over a node and its neighbours.
    """
    codes = sum(rng.standard_normal((x.max() + 1, CODE_WIDTH), np.float32)[x] for x in hierarchy.levels.T)
    signal = space.map(_coded, space.put_all(labels), mass, codes=blocks.unit_rows(np.asarray(codes)))
    return space.map(blocks.unit_rows, space.product(signal, None, [(1.0, signal)], rough=True))


def follow_recipe(space: Workspace, mapping: AttributeMap, recipe: Recipe) -> Tall:
    """The embedding that a view's recipe gives on this graph."""
    signal = _signal(space, mapping, recipe.slopes, recipe.offset)
    if recipe.depth:
        signal = diffuse(space, centred_source(space, signal), recipe.depth)
    return space.map(embedded, signal, mean=recipe.mean, axes=recipe.axes)


def split_half_reliability(space: Workspace, sample: Sample, seed: int) -> float:
    """How far the diffused attributes tell of the graph and not of chance, from 0 to 1.

    Two random halves of the nodes are diffused apart. The mean cosine between the two results is
    stepped up to the whole by the Spearman-Brown formula. What chance could give counts as zero.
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
    reliability = 2 * agreement / (1 + agreement)
    return reliability if reliability > max(LEAST_RELIABILITY, 2 / len(sample.observed) ** 0.5) else 0.0


def _leading(sample: Sample, width: int) -> tuple[np.ndarray, np.ndarray]:
    slopes = np.eye(sample.coordinates.shape[1], dtype=np.float32)[:, :width]
    return slopes, sample.coordinates.mean(axis=0) @ slopes


def _signal(space: Workspace, mapping: AttributeMap | None, slopes: np.ndarray, offset: np.ndarray) -> Tall:
    return space.map(_mapped, space.attributes, space.known, mapping=mapping, slopes=slopes, offset=offset)


def _mapped(attributes: Block, known: Block, *, mapping: AttributeMap, slopes: Block, offset: Block) -> Block:
    points = coordinates(attributes, known, mapping=mapping)
    return blocks.unit_rows(points @ slopes - offset) * carriers(points)


def _coded(labels: Block, mass: Block, *, codes: Block) -> Block:
    return blocks.side_by_side(codes[labels], blocks.unit_rows(mass[:, SUMS][:, -CODE_WIDTH:]))


def _half(signal: Block, index: Block, *, which: bool, seed: int) -> Block:
    return signal * blocks.floats((blocks.uniform(index, 1, seed) < 0.5) == which)


def _embed(
    space: Workspace, rows: np.ndarray, signal: Tall, width: int
) -> tuple[Tall, np.ndarray, np.ndarray]:
    mean, axes = principal_view(space.take(signal, rows), width)
    return space.map(embedded, signal, mean=mean, axes=axes), mean, axes
