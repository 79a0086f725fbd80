"""Communities at modularity's scale, in which hubs are damped and like attributes attract."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from graphfill.clustering.communities.moves import louvain, merge, move
from graphfill.clustering.communities.objective import SIZE, Objective
from graphfill.clustering.communities.partition import (
    Partition,
    alone,
    contract,
    intersection,
    main_parent,
    parent_of,
)
from graphfill.compute import Tall, Workspace

RESOLUTION = 1.3
DAMPING = 0.4
"""An edge is divided by this power of its ends' degrees. Both were tuned on twelve real graphs."""
INERTIA = 1.5
"""An earlier cluster is split or merged only if that would pay at a resolution this many times less apt."""


class Optimum(NamedTuple):
    """The `labels` of the rows of `space` that maximise `objective`. `units` gives each node's row."""

    space: Workspace
    mass: Tall
    objective: Objective
    units: np.ndarray
    labels: np.ndarray

    @property
    def node_labels(self) -> np.ndarray:
        return self.labels[self.units]


def fit_modularity(
    space: Workspace, units: Partition, directions: np.ndarray, rng: np.random.Generator
) -> Optimum:
    """Louvain's method on `units`, which are single nodes or, in a large graph, its blocks.

    `directions` has a unit row for each. Chance holds two units apart the less, the more theirs agree.
    """
    sizes = units.totals[:, SIZE]
    scale = np.maximum(units.volumes / sizes, 1e-9) ** -DAMPING
    links = units.links.copy()
    links.data *= (np.repeat(scale, np.diff(links.indptr)) * scale[links.indices]).astype(np.float32)
    volumes = links.sum(axis=1) + units.inside * scale**2
    mass = np.column_stack([volumes, sizes, sizes, directions * sizes[:, None]]).astype(np.float32)

    damped = space.beside(links)
    plain = Objective(float(RESOLUTION / volumes.sum()))
    objective = plain
    if directions.shape[1]:
        n_linked = sizes[volumes > 0].sum()
        # Where the directions are few, as those of one yes/no column, many units agree by chance.
        moments = directions.T @ (directions * sizes[:, None]) / n_linked
        telling = max(1 - np.sum(moments**2), 0)
        objective = plain._replace(attraction=float(telling * RESOLUTION * volumes.sum() / n_linked**2))
    # Attraction grows with a community's size, so the first moves can do without it.
    first = move(damped, mass[:, :1], alone(units.n_groups), plain, rng)
    labels = louvain(damped, mass, first, objective, rng)
    return Optimum(damped, mass=mass, objective=objective, units=units.labels, labels=labels)


def revised(fresh: Optimum, previous: np.ndarray, rng: np.random.Generator) -> Optimum:
    """An optimum near the nodes' `previous` labels, in which -1 is a new node.

    An earlier cluster may split along the borders of the `fresh` ones, or merge with another.
    """
    space = fresh.space
    start = main_parent(fresh.units, previous + 1) - 1
    start = move(space, fresh.mass, start, fresh.objective, rng, only_unplaced=True)
    start = np.where(start < 0, start.max() + 1 + fresh.labels, start)

    cells = contract(space, fresh.mass, intersection(start, fresh.labels))
    apart = cells.within(parent_of(cells.labels, start))
    parts = cells.joined(merge(apart, fresh.objective.scaled(1 / INERTIA), rng))
    merged = merge(parts, fresh.objective.scaled(INERTIA), rng)[parts.labels]
    return fresh._replace(labels=move(space, fresh.mass, merged, fresh.objective, rng))


def with_loops(units: Partition) -> sparse.csr_array:
    """The links between the units, with the weight inside each on the diagonal."""
    return sparse.csr_array(units.links + sparse.diags_array(units.inside), dtype=np.float32)
