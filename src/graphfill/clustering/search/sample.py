"""The nodes and edges on which partitions are searched for and judged."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from graphfill.clustering.attributes import whitening
from graphfill.clustering.inputs import ClusterInputs, new_seed
from graphfill.compute import Block, Workspace, blocks

NODES = 6_000
NODES_PER_CLUSTER = 100
EDGES = 30_000
STRAY_SIZE = 20
N_FIRES = 16
FIRE_STEPS = 8


@dataclass(frozen=True)
class Sample:
    """Node numbers `rows`, and positions in them.

    Attributes
    ----------
    nodes : positions of nodes drawn uniformly, in random order, from those with edges or attributes
    core : those of `nodes` that lie outside the small components
    observed : positions of nodes with attributes, in random order; `coordinates` has a row for each
    sources, targets : positions of the ends of edges outside the small components, whose `weights` follow
    """

    rows: np.ndarray
    nodes: np.ndarray
    core: np.ndarray
    observed: np.ndarray
    coordinates: np.ndarray
    sources: np.ndarray
    targets: np.ndarray
    weights: np.ndarray

    def held_out_fit(self, targets: np.ndarray) -> np.ndarray:
        """Each observed node's `targets`, as a regression on the other nodes' attributes predicts them."""
        mean = targets.mean(axis=0)
        deviations = targets - mean
        fitted = self._basis @ (self._basis.T @ deviations)
        return mean + (fitted - self._leverage * deviations) / (1 - self._leverage)

    def ridge_slopes(self, targets: np.ndarray) -> np.ndarray:
        """Regress `targets` on the coordinates, with the variance of a middling coordinate as the penalty."""
        variances = 1 / (self._to_basis**2).sum(axis=0)
        shrunk = self._to_basis * variances / (variances + np.median(variances))
        return (shrunk @ (self._basis.T @ targets)).astype(np.float32)

    @cached_property
    def _to_basis(self) -> np.ndarray:
        centred = (self.coordinates - self.coordinates.mean(axis=0)).astype(np.float64)
        return whitening(centred.T @ centred)

    @cached_property
    def _basis(self) -> np.ndarray:
        """Orthonormal columns that span the centred coordinates."""
        return (self.coordinates - self.coordinates.mean(axis=0)) @ self._to_basis.astype(np.float32)

    @cached_property
    def _leverage(self) -> np.ndarray:
        return np.minimum(np.einsum("ij,ij->i", self._basis, self._basis), 0.99)[:, None]


def draw_sample(
    inputs: ClusterInputs, counted: np.ndarray, n_clusters: int, rng: np.random.Generator
) -> Sample:
    """Draw edges, and nodes from those that are `counted` and have edges or attributes."""
    space = inputs.space
    informed = inputs.informed(counted)
    nodes = rng.choice(
        informed, min(max(NODES, NODES_PER_CLUSTER * n_clusters), len(informed)), replace=False
    )
    in_core = np.ones(len(nodes), bool)
    sources = targets = np.zeros(0, int)
    weights = np.zeros(0, np.float32)
    if inputs.linked.any():
        sources, targets, weights = space.sample_edges(EDGES, new_seed(rng))
        in_large_component = _in_large_component(space, n_clusters, new_seed(rng))
        kept = in_large_component[sources]
        if in_large_component[nodes].sum() >= 10 * n_clusters and kept.any():
            in_core = in_large_component[nodes]
            sources = sources[kept]
            targets = targets[kept]
            weights = weights[kept]
    rows = np.unique(np.concatenate([nodes, inputs.rows, sources, targets]))
    return Sample(
        rows=rows,
        nodes=rows.searchsorted(nodes),
        core=rows.searchsorted(nodes[in_core]),
        observed=rows.searchsorted(inputs.rows),
        coordinates=inputs.coordinates,
        sources=rows.searchsorted(sources),
        targets=rows.searchsorted(targets),
        weights=weights,
    )


def _in_large_component(space: Workspace, n_clusters: int, seed: int) -> np.ndarray:
    """A small component shares no edge with the rest, so a cluster made of many would look perfect.

    To find them, fires are lit at random nodes and spread along the edges: few reach a small component.
    """
    size = min(STRAY_SIZE, space.n_nodes / (5 * n_clusters))
    heat = space.map(_lit, space.index, chance=1 / size, seed=seed)
    for _ in range(FIRE_STEPS):
        heat = space.map(lambda block: blocks.floats(block > 0), space.product(heat, None, [(1.0, heat)]))
    return space.take_all(space.map(blocks.row_sums, heat))[:, 0] >= 0.75 * N_FIRES


def _lit(index: Block, *, chance: float, seed: int) -> Block:
    return blocks.floats(blocks.uniform(index, N_FIRES, seed) < chance)
