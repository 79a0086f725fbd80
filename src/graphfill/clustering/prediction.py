"""What a fit keeps in order to place nodes, and how it places them at every level."""

from typing import Any, NamedTuple

import numpy as np

from graphfill.clustering.communities import placing
from graphfill.clustering.communities.blocks import node_totals
from graphfill.clustering.communities.hierarchy import Hierarchy
from graphfill.clustering.communities.moves import move
from graphfill.clustering.communities.objective import Objective
from graphfill.clustering.communities.partition import parent_of
from graphfill.clustering.inputs import carriers
from graphfill.clustering.search.model import MixtureModel, first_unless_zero, most_probable
from graphfill.compute import Block, Tall, Workspace, blocks


class Earlier(NamedTuple):
    """The `rows` of a graph that the fit has placed, with their finest communities and memberships then."""

    rows: np.ndarray
    finest: np.ndarray
    memberships: np.ndarray


class Placed(NamedTuple):
    """Each node's finest community and memberships, and whether nothing of the fit reached it."""

    finest: np.ndarray
    memberships: Tall
    unreached: np.ndarray


class ClusterPredictor(NamedTuple):
    """The labels are the column `level` of `hierarchy`, and users know the clusters by their `numbers`.

    With a `model`, a node's memberships are its probabilities. With a `placer` they are as in `placing`.
    """

    hierarchy: Hierarchy
    level: int
    model: MixtureModel | None
    placer: placing.Placer | None
    numbers: np.ndarray

    @property
    def table(self) -> np.ndarray:
        """Each finest community's cluster at each level, and a last row for the label -1."""
        levels = self.hierarchy.levels.astype(np.int64)
        levels[:, self.level] = self.numbers[self._clusters]
        return np.pad(levels, ((0, 1), (0, 0)), constant_values=-1)

    @property
    def has_recipe(self) -> bool:
        """Whether the labels can be found again from the attributes, without the fitted nodes."""
        return self.model is not None and self.model.recipe is not None

    @property
    def reads_attributes(self) -> bool:
        if self.model is None:
            return self.placer is not None and len(self.placer.objective.spread) > 0
        return self.has_recipe or any(vote.own is not None for vote in self.model.rounds)

    @property
    def needs_ids(self) -> bool:
        return not self.has_recipe or len(self._clusters) > len(self.numbers)

    def place(self, space: Workspace, points: Tall, earlier: Earlier) -> Placed:
        """Unless there is a recipe, the `earlier` nodes stay as they were."""
        unreached = self._unreached(space, points, earlier)
        if self.model is None:
            memberships = self._among_communities(space, points, earlier)
        elif self.has_recipe:
            memberships = self.model.probabilities(space, points)
        else:
            memberships = self.model.extended(space, points, earlier.rows, earlier.memberships, unreached)
        if not self.has_recipe:
            memberships = space.map(
                first_unless_zero, space.put(earlier.rows, earlier.memberships), memberships
            )
        labels = space.take_all(
            space.map(_first_column if self.model is None else most_probable, memberships)
        )
        labels = labels.astype(np.int32)

        finest = np.full(space.n_nodes, -1, np.int32)
        finest[earlier.rows] = earlier.finest
        if len(self._clusters) > len(self.numbers):
            finest = _spread_labels(space, finest)
        # A node whose community lies in another cluster takes the largest community of its own.
        largest = parent_of(self._clusters[::-1], np.arange(len(self._clusters))[::-1])
        agrees = (finest >= 0) & (self._clusters[finest] == labels)
        return Placed(np.where(agrees, finest, largest[labels]), memberships, unreached)

    def confidence(self, space: Workspace, memberships: Tall) -> Tall:
        """Each node's largest probability."""
        if self.model is None:
            return space.map_on_host(placing.confidence, memberships, shares=self._shares)
        return space.map(lambda block: blocks.namespace(block).max(block, axis=1), memberships)

    def dense(self, memberships: Any) -> Any:
        """Probabilities of shape (n_nodes, n_clusters), from memberships in a NumPy or a Dask array."""
        if self.model is not None:
            return memberships
        if isinstance(memberships, np.ndarray):
            return placing.dense_probabilities(memberships, self._shares)
        chunks = (memberships.chunks[0], (len(self.numbers),))
        return memberships.map_blocks(
            placing.dense_probabilities, self._shares, chunks=chunks, dtype=np.float32
        )

    @property
    def _clusters(self) -> np.ndarray:
        return self.hierarchy.levels[:, self.level]

    @property
    def _shares(self) -> np.ndarray:
        sizes = np.bincount(self._clusters, self.hierarchy.sizes)
        return (sizes / sizes.sum()).astype(np.float32)

    def _among_communities(self, space: Workspace, points: Tall, earlier: Earlier) -> Tall:
        assert self.placer is not None
        mass = space.map(node_totals, points, space.degree, mean=self.placer.mean, axes=self.placer.axes)
        labels = np.full(space.n_nodes, -1, np.int32)
        labels[earlier.rows] = self._clusters[earlier.finest]
        labels = placing.extend(space, mass, self.placer, labels)
        return placing.memberships(space, mass, self.placer, labels)

    def _unreached(self, space: Workspace, points: Tall, earlier: Earlier) -> np.ndarray:
        """True for each node with no path to an earlier node, nor to one whose attributes can place it."""
        if not self.needs_ids:
            return np.zeros(space.n_nodes, bool)
        labels = np.full(space.n_nodes, -1, np.int32)
        labels[earlier.rows] = 0
        if self.reads_attributes:
            labels[space.take_all(space.map(carriers, points))[:, 0] > 0] = 0
        return _spread_labels(space, labels) < 0


def _spread_labels(space: Workspace, labels: np.ndarray) -> np.ndarray:
    """Each node labelled -1 takes the label that it has most weight to, as far as paths lead."""
    if labels.max() < 0:
        return labels
    return move(space, space.degree, labels, Objective(0.0), np.random.default_rng(0), only_unplaced=True)


def _first_column(block: Block) -> Block:
    return block[:, 0]
