"""The saved ways along relations by which a node is described: to its neighbours, and back home."""

from typing import NamedTuple

import numpy as np

from graphfill.compute import Block, Tall, Workspace, blocks
from graphfill.compute.relations import Direction


class PathStep(NamedTuple):
    """A relation followed "out", "in" or "both" ways, by weight or by an edge column. "" is their union."""

    relation: str = ""
    way: str = "both"
    values: str | None = None

    def edges(self, space: Workspace) -> Workspace:
        """`space` with this step's edges."""
        if not self.relation:
            return space
        if self.way == "both" and Direction(self.relation, reverse=True) in space.directions:
            return space.weighted_sum({self.relation: 1})
        return space.along(Direction(self.relation, reverse=self.way == "in", values=self.values))

    def is_part_of(self, whole: "PathStep") -> bool:
        """Whether this step follows some of the edges of another."""
        return self != whole and self.values is None and whole.relation in ("", self.relation)


class AveragedRoute(NamedTuple):
    """Steps from a node, the modelled columns that are averaged at their end, and if that is another type."""

    steps: list[PathStep]
    columns: np.ndarray
    is_foreign: bool


class SavedPaths(NamedTuple):
    """`steps` leave the nodes to fill. Each of the `loops` leads back to their type, as to siblings."""

    steps: list[PathStep]
    routes: list[AveragedRoute]
    loops: list[list[PathStep]]
    counts_cycles: bool


def neighbour_mean(space: Workspace, values: Tall) -> Tall:
    """The mean of `values` (n_nodes, any) over each node's neighbours, or zero."""
    return space.product(
        values, space.map(lambda degree: 1 / (degree + blocks.floats(degree == 0)), space.degree)
    )


def where_positive(values: Block, counts: Block) -> Block:
    """`values` with NaN where `counts`, which broadcast to them, are zero."""
    return blocks.namespace(values).where(counts > 0, values, float("nan"))
