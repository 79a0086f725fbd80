"""What a fit keeps in order to place nodes, and how it places them at every level."""

from typing import Any, NamedTuple

import numpy as np

from graphfill.clustering import placing
from graphfill.clustering.attributes import AttributeMap, regrouped
from graphfill.clustering.communities import node_totals
from graphfill.clustering.hierarchy import Hierarchy
from graphfill.clustering.model import Model, extended_probabilities, most_probable, probabilities
from graphfill.clustering.views import follow_recipe
from graphfill.clustering.weights import Layer
from graphfill.compute import Tall, Workspace, blocks
from graphfill.utils.records import saved_as


class Earlier(NamedTuple):
    """The `rows` of a graph that the fit has placed, with their finest communities and memberships then."""

    rows: np.ndarray
    finest: np.ndarray
    memberships: np.ndarray


@saved_as("hierarchy", "level", "model", "placer", "mapping", "layers")
class Predictor(NamedTuple):
    """The labels are the column `level` of `hierarchy`.

    With a `model` they are the search's, and a node's memberships are its probabilities. Otherwise they are
    the finest communities, and memberships are as in `placing`. `placer` is absent if the search's clusters
    are the finest level, and `mapping` if it reads no attributes. Without `layers`, weights count as given.
    """

    hierarchy: Hierarchy
    level: int
    model: Model | None
    placer: placing.Placer | None
    mapping: AttributeMap | None
    layers: list[Layer] | None

    @property
    def table(self) -> np.ndarray:
        """Each finest community's cluster at each level, and a last row for the label -1."""
        return np.pad(self.hierarchy.levels.astype(np.int64), ((0, 1), (0, 0)), constant_values=-1)

    @property
    def needs_ids(self) -> bool:
        """Only the search's clusters of diffused attributes can be found again without the fitted nodes."""
        return self.placer is not None or self.model is None or self.model.recipe is None

    @property
    def reads_attributes(self) -> bool:
        return self.mapping is not None or (self.model is not None and self.model.mapping is not None)

    def place(self, space: Workspace, groups: np.ndarray, earlier: Earlier) -> tuple[np.ndarray, Tall]:
        """Each node's finest community and its memberships. `groups` are the graph's."""
        finest, model = np.full(space.n_nodes, -1, np.int32), self.model
        if self.placer is not None:
            mapping = None if self.mapping is None else regrouped(self.mapping, groups)
            mass = node_totals(space, mapping, self.placer.mean, self.placer.axes)
            finest[earlier.rows] = earlier.finest
            finest = placing.extend(space, mass, self.placer, finest)
            if model is None:
                found = space.take_all(placing.memberships(space, mass, self.placer, finest)).copy()
                found[earlier.rows] = earlier.memberships
                return finest, space.put_all(found)
        assert model is not None
        if model.mapping is not None:
            model = model._replace(mapping=regrouped(model.mapping, groups))
        if model.recipe is not None and model.mapping is not None:
            memberships = probabilities(space, model, follow_recipe(space, model.mapping, model.recipe))
        else:
            memberships = extended_probabilities(space, model, earlier.rows, earlier.memberships)
        labels, clusters = space.take_all(space.map(most_probable, memberships)), self.table[:, self.level]
        # A node whose community lies in another cluster takes the largest community of its own.
        largest = np.unique(clusters[:-1], return_index=True)[1]
        return np.where(clusters[finest] == labels, finest, largest[labels]), memberships

    def results(self, space: Workspace, finest: np.ndarray, memberships: Tall) -> tuple[Tall, Tall, Tall]:
        """The fields of an `Assignment`. A node whose `finest` is -1 has no confidence."""
        held, table = space.put_all(finest), self.table
        if self.model is None:
            sure = space.map_on_host(placing.confidence, memberships, shares=self.hierarchy.shares)
        else:
            sure = space.map(lambda block: blocks.namespace(block).max(block, axis=1), memberships)
        labels, levels = (space.map(lambda x, by: by[x], held, by=by) for by in (table[:, self.level], table))
        return labels, space.map(lambda share, x: share * (x >= 0), sure, held), levels

    def dense(self, memberships: Any) -> Any:
        """Probabilities of shape (n_nodes, n_clusters), from memberships in a NumPy or a Dask array."""
        if self.model is not None:
            return memberships
        shares = self.hierarchy.shares
        if isinstance(memberships, np.ndarray):
            return placing.dense_probabilities(memberships, shares)
        chunks = memberships.chunks[0], (len(shares),)
        return memberships.map_blocks(placing.dense_probabilities, shares, chunks=chunks, dtype=np.float32)
