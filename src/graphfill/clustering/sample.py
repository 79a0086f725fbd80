"""The nodes and edges on which partitions are searched for and judged."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from graphfill.clustering.attributes import AttributeMap, coordinates, fit_attribute_map, whitening
from graphfill.compute import Block, Workspace, blocks
from graphfill.graph.protocol import GraphLike

NODES = 6_000
NODES_PER_CLUSTER = 100
EDGES = 30_000
OBSERVED = 15_000
MASK_CELLS = 30_000_000
RIDGE = 1.0
STRAY_SIZE = 20
FIRES = 16
FIRE_STEPS = 8


@dataclass(frozen=True)
class Sample:
    """Node numbers `rows`, and positions in them.

    Attributes
    ----------
    nodes : positions of nodes drawn uniformly, in random order, from those with edges or attributes
    core : those of `nodes` that lie outside the small components
    observed : positions of nodes with attributes, in random order;
        `coordinates` and `basis` have a row for each
    counted : for each of `observed`, whether it is of the type that is clustered; all true if none is
    sources, targets : positions of the ends of edges outside the small components, whose `weights` follow
    basis : orthonormal columns that span the centred coordinates
    to_basis : the matrix that takes centred coordinates to `basis`
    """

    rows: np.ndarray
    nodes: np.ndarray
    core: np.ndarray
    observed: np.ndarray
    counted: np.ndarray
    sources: np.ndarray
    targets: np.ndarray
    weights: np.ndarray
    mapping: AttributeMap | None
    coordinates: np.ndarray
    basis: np.ndarray
    to_basis: np.ndarray

    def held_out_fit(self, targets: np.ndarray) -> np.ndarray:
        """Each observed node's `targets`, as a regression on the other nodes' attributes predicts them."""
        mean = targets.mean(axis=0)
        leverage = np.minimum(np.einsum("ij,ij->i", self.basis, self.basis), 0.99)[:, None]
        deviations = targets - mean
        return mean + (self.basis @ (self.basis.T @ deviations) - leverage * deviations) / (1 - leverage)

    def ridge_slopes(self, targets: np.ndarray) -> np.ndarray:
        """Regress `targets` on the coordinates, with the variance of a middling coordinate as the penalty."""
        variances = 1 / (self.to_basis**2).sum(axis=0)
        shrunk = self.to_basis * variances / (variances + RIDGE * np.median(variances))
        return (shrunk @ (self.basis.T @ targets)).astype(np.float32)


class Observed(NamedTuple):
    """Some nodes with attributes in random order, the map learned from them, and their `coordinates`.

    `n_known` is the number of all such nodes.
    """

    n_known: int
    rows: np.ndarray
    mapping: AttributeMap | None
    coordinates: np.ndarray


def draw_observed(space: Workspace, graph: GraphLike, rng: np.random.Generator) -> Observed:
    """Learn the attributes' coordinates from a sample. Small graphs are taken whole."""
    most = np.clip(MASK_CELLS // (1 + graph.groups.max(initial=0)), 1000, OBSERVED)
    mask = space.take_all(space.map(has_attributes, space.known))[:, 0] > 0
    count, rows = int(mask.sum()), _draw(mask, int(most), rng)
    if len(rows) > 1:
        attributes, known = space.take(space.attributes, rows), space.take(space.known, rows)
        if (mapping := fit_attribute_map(attributes, known, graph, rng)) is not None:
            return Observed(count, rows, mapping, coordinates(attributes, known, mapping=mapping))
    return Observed(count, rows, None, np.zeros((len(rows), 0), np.float32))


def draw_sample(
    space: Workspace, seen: Observed, informed: np.ndarray, n_clusters: int, rng: np.random.Generator
) -> Sample:
    """Draw edges, and nodes from those where `informed`, of shape (n_nodes,), is true."""
    nodes = _draw(informed, max(NODES, NODES_PER_CLUSTER * n_clusters), rng)
    sources, targets, weights = space.sample_edges(EDGES, int(rng.integers(2**31)))
    in_core = np.ones(len(nodes), bool)
    if len(weights):
        in_core, kept = _without_strays(space, nodes, sources, n_clusters, int(rng.integers(2**31)))
        sources, targets, weights = sources[kept], targets[kept], weights[kept]
    rows, positions = np.unique(np.concatenate([nodes, seen.rows, sources, targets]), return_inverse=True)
    nodes, observed, first, second = np.split(
        positions, np.cumsum([len(nodes), len(seen.rows), len(sources)])
    )
    points, counted = seen.coordinates, informed[seen.rows] | ~informed[seen.rows].any()
    centred = (points - points.sum(axis=0) / max(len(points), 1)).astype(np.float64)
    to_basis = whitening(centred.T @ centred)
    basis = (centred @ to_basis).astype(np.float32)
    return Sample(
        rows,
        nodes,
        nodes[in_core],
        observed,
        counted,
        first,
        second,
        weights,
        seen.mapping,
        points,
        basis,
        to_basis,
    )


def has_attributes(known: Block) -> Block:
    """A float column that is one where a node has any known value."""
    return blocks.floats(blocks.namespace(known).any(known, axis=1, keepdims=True))


def _without_strays(
    space: Workspace, nodes: np.ndarray, sources: np.ndarray, n_clusters: int, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """Masks of the nodes and the edges outside small components; all true, if too few would be left.

    A small component shares no edge with the rest, so a cluster made of many would look perfect.
    To find them, fires are lit at random nodes and spread along the edges: few reach a small component.
    """
    size = min(STRAY_SIZE, space.n_nodes / (5 * n_clusters))
    fires = space.map(_lit, space.index, chance=1 / size, seed=seed)
    for _ in range(FIRE_STEPS):
        fires = space.map(lambda heat: blocks.floats(heat > 0), space.product(fires, None, [(1.0, fires)]))
    kept_nodes, kept_edges = (space.take(fires, rows).mean(axis=1) >= 0.75 for rows in (nodes, sources))
    if kept_nodes.sum() < 10 * n_clusters or not kept_edges.any():
        return np.ones(len(nodes), bool), np.ones(len(sources), bool)
    return kept_nodes, kept_edges


def _lit(index: Block, *, chance: float, seed: int) -> Block:
    return blocks.floats(blocks.uniform(index, FIRES, seed) < chance)


def _draw(mask: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Up to `count` of the nodes where `mask` is true, in random order."""
    rows = np.flatnonzero(mask)
    return rng.choice(rows, min(count, len(rows)), replace=False)
