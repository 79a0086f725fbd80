"""The ways along relations by which a node is described: to its neighbours, to other types, and back home."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from graphfill.compute import Block, Tall, Workspace, blocks
from graphfill.compute.relations import Direction
from graphfill.utils.records import saved_as

MOST_STEPS, MOST_PATHS = 12, 8
"""Of more ways to leave a node, or to go on from there, those with most edges are followed."""
MOST_CYCLE_EDGES = 1_000_000
"""On a larger graph, counting short cycles would take longer than all other features."""


@saved_as("relation", "way", "values")
class Step(NamedTuple):
    """A relation followed "out", "in" or "both" ways, by weight or by an edge column. "" is their union."""

    relation: str = ""
    way: str = "both"
    values: str | None = None


@saved_as("steps", "columns", "is_foreign")
class Route(NamedTuple):
    """Steps from a node, and the modelled columns that are averaged at their end."""

    steps: list[Step]
    columns: np.ndarray
    is_foreign: bool


@saved_as("steps", "routes", "loops", "counts_cycles")
class Paths(NamedTuple):
    """`steps` leave the nodes to fill. Each of the `loops` leads back to their type, as to siblings."""

    steps: list[Step]
    routes: list[Route]
    loops: list[list[Step]]
    counts_cycles: bool


def step_spaces(space: Workspace) -> Callable[[Step], Workspace]:
    """A function that gives the workspace whose edges are a step's."""

    @cache
    def along(step: Step) -> Workspace:
        if not step.relation:
            return space
        if step.way == "both" and Direction(step.relation, True) in space.directions:
            return space.weighted_sum({step.relation: 1})
        return space.along(Direction(step.relation, step.way == "in", step.values))

    return along


def dense_mean(space: Workspace, x: Tall, with_own: bool = False) -> Tall:
    """The mean of `x` (n_nodes, any) over each node's neighbours, and itself if `with_own`; else zero."""
    scale = space.map(lambda x, own: 1 / (x + blocks.floats((x == 0) | own)), space.degree, own=with_own)
    return space.product(x, scale, [(scale, x)] * with_own)


def follow(
    along: Callable[[Step], Workspace],
    paths: Sequence[Sequence[Step]],
    mean: Callable[[Workspace, Tall], Tall],
    source: Tall,
) -> Iterator[Tall]:
    """For each path, what each node finds of `source` (n_nodes, any) at its end, by a `mean` at each step."""
    for path in paths:
        state = source
        for step in reversed(path):
            state = mean(along(step), state)
        yield state


def find_paths(
    space: Workspace, excluded: Sequence[str], home: np.ndarray, columns: np.ndarray, holders: np.ndarray
) -> Paths:
    """The paths that have edges, along all relations but the `excluded`.

    Parameters
    ----------
    home : boolean array of shape (n_types + 1,)
        The types to fill. The last place stands for all auxiliary types.
    columns, holders : the modelled columns to average, and their types, of shape (len(columns), n_types + 1)
    """
    directions = [x for x in space.directions if x.relation not in excluded]
    directed = {x.relation for x in directions if x.reverse and x.values is None}
    steps = [
        Step(
            x.relation,
            "in" if x.reverse else "out" if x.relation in directed or x.values else "both",
            x.values,
        )
        for x in directions
    ]
    along, tally = step_spaces(space), partial(_edges_by_type, n_types=len(home))
    counts = {x: space.total(tally, along(x).degree, space.node_type) for x in [*steps, Step()]}
    is_typed = counts[Step()][0, ~home].any()
    if not is_typed and len({x.relation for x in steps}) > 1:
        # An undirected relation is often listed in one direction only.
        counts |= {Step(x): counts[Step(x, "out")] + counts[Step(x, "in")] for x in sorted(directed)}
    if is_typed and any(x.values is None for x in steps):
        del counts[Step()]

    def leaving(types: np.ndarray, most: int) -> list[Step]:
        edges = {step: own[0, types].sum() for step, own in counts.items()}
        return sorted((x for x in edges if edges[x]), key=lambda x: -edges[x])[:most]

    def ends(step: Step) -> np.ndarray:
        return np.asarray(counts[_back(step)][0] > 0)

    def branches(step: Step) -> bool:
        """Whether some node is reached by two of the step's edges."""
        edges, nodes = counts[_back(step)].sum(axis=1)
        return bool(edges > 1.01 * nodes)

    first = leaving(home, MOST_STEPS)
    single = [[x] for x in first if x.values is None]
    double = [
        [x, y]
        for (x,) in single
        for y in leaving(ends(x) & ~home, MOST_STEPS)
        if y.values is None and y != _back(x)
    ][:MOST_PATHS]
    outward = [path for path in double if not (ends(path[-1]) & home).any()]
    routes = [
        Route(path, columns[holders @ ends(path[-1])], not (ends(path[-1]) & home).any())
        for path in single + outward
    ]
    loops = [path for path in double if path not in outward]
    for path in single + outward:
        if branches(path[-1]) and (is_typed or path[-1].way != "both"):
            loops.append([*path, *map(_back, reversed(path))])
    if not is_typed:
        # Where a node's siblings point, it could point too.
        loops += [[x, _back(x), x] for (x,) in single if x.way != "both" and branches(x)]
    return Paths(
        first, routes, loops[: 2 * MOST_PATHS], 0 < space.n_edges <= MOST_CYCLE_EDGES and not is_typed
    )


def _back(step: Step) -> Step:
    return step._replace(way={"out": "in", "in": "out"}.get(step.way, step.way))


def _edges_by_type(degree: Block, node_type: Block, *, n_types: int) -> Block:
    """The edges that leave each type, and the nodes that they leave from."""
    xp = blocks.namespace(degree)
    types = blocks.one_hot(xp.clip(node_type, 0, n_types - 1), n_types)
    return blocks.cross(blocks.side_by_side(degree, blocks.floats(degree > 0)), types)
