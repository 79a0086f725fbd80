"""The finest communities, or *blocks*: alternate between moving nodes and fitting a planted partition."""

from typing import NamedTuple

import numpy as np

from graphfill.clustering.attributes import whitening
from graphfill.clustering.communities.moves import fragment_resolution, merge, move
from graphfill.clustering.communities.objective import FIRST_SUM, Objective, fit_rates, fit_spread
from graphfill.clustering.communities.partition import Partition, alone, contract, intersection
from graphfill.clustering.communities.support import split_support
from graphfill.clustering.inputs import ClusterInputs, carriers
from graphfill.compute import Block, Tall, blocks

N_COORDINATES = 33
MOST_FITS = 4
FEWEST_FITS = 2
FITTED_NODES = 200_000
"""Beyond the fewest, fits go on while their nodes add up to no more than this."""
REMADE_NODES = 10_000
"""Up to this size, fragments that prove too coarse are made again."""
SAME_RESOLUTION = 1.1
"""The fits end once the resolution changes by less than this factor."""


class Blocks(NamedTuple):
    """A partition, the `objective` that it maximises, and its `split_support`.

    `mass` has each node's totals, whose sums are its coordinates less `mean`, times `axes`.
    """

    partition: Partition
    objective: Objective
    support: float
    mass: Tall
    mean: np.ndarray
    axes: np.ndarray


def fit_blocks(inputs: ClusterInputs, fragments: np.ndarray, rng: np.random.Generator) -> Blocks:
    """Fit the likelihood to a partition and the partition to the likelihood, starting from `fragments`."""
    space = inputs.space
    mean, white_axes = _whitened(inputs.coordinates[:, :N_COORDINATES])
    white_mass = space.map(node_totals, inputs.shared_points, space.degree, mean=mean, axes=white_axes)
    pieces = contract(space, white_mass, fragments)
    found = pieces
    if split_support(pieces, inputs.dispersion) <= 0:
        found = pieces.joined(merge(pieces, Objective(0.5 / space.n_edges), rng))

    objective = None
    for _ in range(np.clip(FITTED_NODES // space.n_nodes, FEWEST_FITS, MOST_FITS)):
        rates = fit_rates(found.inside.sum(), found.volumes, inputs.dispersion)
        if objective and abs(np.log(rates.resolution / objective.resolution)) < np.log(SAME_RESOLUTION):
            break
        axes, spread = fit_spread(found.totals)
        # Moves can join communities but not part them, so a higher resolution starts from finer ones.
        rose = objective is None or rates.resolution > objective.resolution
        if rose and rates.resolution > fragment_resolution(space) and space.n_nodes <= REMADE_NODES:
            fragments = move(space, space.degree, alone(space.n_nodes), Objective(rates.resolution), rng)
            found = contract(space, white_mass, fragments)
        elif rose and found is not pieces:
            found = contract(space, white_mass, intersection(fragments, found.labels))
        objective = rates._replace(spread=spread)
        mass = space.map(_along, white_mass, axes=axes)
        merged = merge(_on_axes(found, axes), objective, rng)[found.labels]
        found = contract(space, white_mass, move(space, mass, merged, objective, rng))
    assert objective is not None
    return Blocks(
        partition=_on_axes(found, axes),
        objective=objective,
        support=split_support(found, inputs.dispersion),
        mass=mass,
        mean=mean,
        axes=white_axes @ axes,
    )


def node_totals(points: Block, degree: Block, *, mean: Block, axes: Block) -> Block:
    """Each node's own totals: (n_nodes, 3 + n_axes)."""
    observed = carriers(points)
    sums = (points[:, : mean.shape[0]] - mean) @ axes * observed
    return blocks.side_by_side(edge_totals(degree), observed, sums)


def edge_totals(degree: Block) -> Block:
    """Each node's volume and size alone."""
    return blocks.side_by_side(degree, blocks.namespace(degree).ones_like(degree))


def _whitened(coordinates: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean, and the axes that give the centred coordinates unit covariance."""
    n_rows = max(len(coordinates), 1)
    mean = coordinates.sum(axis=0, dtype=np.float64) / n_rows
    centred = coordinates - mean
    return mean.astype(np.float32), whitening(centred.T @ centred / n_rows).astype(np.float32)


def _on_axes(partition: Partition, axes: np.ndarray) -> Partition:
    return partition._replace(totals=_along(partition.totals, axes=axes))


def _along(totals: Block, *, axes: Block) -> Block:
    return blocks.side_by_side(totals[:, :FIRST_SUM], totals[:, FIRST_SUM:] @ axes)
