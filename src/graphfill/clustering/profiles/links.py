"""A node's *link profile*: the shares of its links that lead to each thing, and to each kind of thing.

A *thing* is a node that several of the profiled nodes can reach, such as a product. A row that belongs to one
of them, such as a transaction, only leads on to things. Its columns count only if there are no things.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from graphfill.clustering.fitted_nodes import node_keys
from graphfill.compute import Block, Tall, Workspace, blocks

MOST_THINGS = 5_000
"""Of each type, only so many of the most linked nodes count by themselves, beside their columns."""
MOST_STEPS = 4
MOST_ONWARD_LINKS = 5
"""From a thing, the walk goes on only to types that it has few links to, such as a film's genres."""


class ProfilePlan(NamedTuple):
    """Which links make the profiles, in terms that hold for a later graph too.

    Attributes
    ----------
    steps : the names of the node types at each distance from the profiled one, which comes first
    described : the types whose columns count
    columns : the encoded columns that count
    things : the `node_keys` of the nodes that count by themselves
    facets : for each column of the profile, first `columns` and then `things`, its number in `facet_names`
    facet_names : a table column or a node type. A profile's shares add up to one within each.
    """

    steps: list[list[str]]
    described: list[str]
    columns: np.ndarray
    things: list[str]
    facets: np.ndarray
    facet_names: list[str]


class LinkProfiles(NamedTuple):
    """Sparse square `roots` of the shares, whether a node has each facet, and the rows of the `things`."""

    plan: ProfilePlan
    roots: Tall
    known: Tall
    thing_rows: np.ndarray


def find_profiles(space: Workspace, graph: Any, node_type: int) -> LinkProfiles | None:
    """The profiles of one type's nodes. There are none if they mostly link to each other, or to nothing."""
    names = graph.type_names
    types = space.take_all(space.node_type)
    steps, shared = _steps(space, types, len(names), node_type)
    if len(steps) < 2:
        return None
    described = [names[code] for code in shared or [code for step in steps[1:] for code in step]]
    fields = [
        field
        for field in (() if graph.encoding is None else graph.encoding.fields)
        if field.levels and field.relation is None and set(field.node_types or names) & set(described)
    ]
    degrees = space.take_all(space.degree)[:, 0]
    thing_rows = []
    for code in shared:
        rows = np.flatnonzero((types == code) & (degrees > 0))
        thing_rows.append(rows[np.argsort(-degrees[rows], kind="stable")[:MOST_THINGS]])
    widths = [field.width for field in fields] + [len(rows) for rows in thing_rows]
    if sum(widths) < 2:
        return None
    things = np.concatenate([np.zeros(0, int), *thing_rows])
    plan = ProfilePlan(
        steps=[[names[code] for code in step] for step in steps],
        described=described,
        columns=np.array([field.start + place for field in fields for place in range(field.width)], int),
        things=node_keys(graph, types, things).tolist(),
        facets=np.repeat(np.arange(len(widths)), widths),
        facet_names=[field.name for field in fields] + [names[code] for code in shared],
    )
    return _profiles(space, graph, plan, things)


def follow_plan(space: Workspace, graph: Any, plan: ProfilePlan) -> LinkProfiles:
    """The same profiles in a later graph."""
    keys = node_keys(graph, space.take_all(space.node_type))
    return _profiles(space, graph, plan, keys.get_indexer(plan.things))


def _steps(
    space: Workspace, types: np.ndarray, n_types: int, start: int
) -> tuple[list[list[int]], list[int]]:
    """The types at each distance from `start`, and those of them that are things."""
    n_codes = int(types.max()) + 1
    is_type = space.map(blocks.one_hot, space.node_type, n_classes=n_codes)
    neighbours = space.reweighted(np.ones_like).product(is_type)
    n_links = space.group_sums(space.node_type, neighbours, n_codes)
    n_linked = space.group_sums(
        space.node_type, space.map(lambda x: blocks.floats(x > 0), neighbours), n_codes
    )
    # Among the nodes of the row's type that link to the column's type, the mean number of such links.
    fan_out = n_links / np.maximum(n_linked, 1)

    steps = [[start]]
    shared: list[int] = []
    if n_links[start, start] >= n_links[start, :n_types].sum() / 2:
        return steps, shared
    unreached = [code for code in range(min(n_types, n_codes)) if code != start]
    while len(steps) <= MOST_STEPS:
        reached = []
        for code in unreached:
            sources = [x for x in steps[-1] if n_links[x, code]]
            sources = [x for x in sources if x not in shared or fan_out[x, code] <= MOST_ONWARD_LINKS]
            if sources:
                reached.append(code)
            if any(x in shared or fan_out[code, x] > 1 for x in sources):
                shared.append(code)
        if not reached:
            break
        steps.append(reached)
        unreached = [code for code in unreached if code not in reached]
    return steps, shared


def _profiles(space: Workspace, graph: Any, plan: ProfilePlan, thing_rows: np.ndarray) -> LinkProfiles:
    """Add up the things' marks step by step, from the farthest type to the profiled one."""
    types = space.take_all(space.node_type)

    def is_one_of(names: list[str]) -> np.ndarray:
        return np.isin(types, [code for code, name in enumerate(graph.type_names) if name in names])

    thing_numbers = np.full(space.n_nodes, -1)
    thing_numbers[thing_rows[thing_rows >= 0]] = np.flatnonzero(thing_rows >= 0)
    described = is_one_of(plan.described)
    counts = None
    for step in plan.steps[::-1]:
        here = is_one_of(step)
        marks = space.map_on_host(
            _marks,
            space.attributes,
            space.put_all(here & described),
            space.put_all(np.where(here, thing_numbers, -1)),
            columns=plan.columns,
            n_things=len(thing_rows),
        )
        counts = marks if counts is None else space.map_edges(_gathered, [counts], marks, space.put_all(here))
    roots = space.map_on_host(_root_shares, counts, facets=plan.facets)
    known = space.map_on_host(_has_facet, roots, facets=plan.facets)
    return LinkProfiles(plan, roots=roots, known=known, thing_rows=thing_rows)


def _marks(
    attributes: Block, described: np.ndarray, things: np.ndarray, *, columns: np.ndarray, n_things: int
) -> sparse.csr_array:
    """Each described node's levels, and each thing's own column."""
    levels = sparse.csr_array(_only(described) @ attributes)[:, columns]
    rows = np.flatnonzero(things >= 0)
    own = sparse.csr_array((np.ones(len(rows)), (rows, things[rows])), (len(things), n_things))
    return sparse.hstack([abs(levels), own], format="csr", dtype=np.float32)


def _gathered(
    edges: sparse.csr_array, farther: sparse.csr_array, marks: sparse.csr_array, here: np.ndarray
) -> sparse.csr_array:
    return marks + _only(here) @ edges @ farther


def _only(rows: np.ndarray) -> sparse.csr_array:
    """The matrix that keeps the rows where `rows` is true, and empties the others."""
    return sparse.diags_array(rows.astype(np.float32), format="csr")


def _facet_sums(rows: sparse.csr_array, facets: np.ndarray) -> np.ndarray:
    membership = sparse.csr_array((np.ones(len(facets), np.float32), (np.arange(len(facets)), facets)))
    return (rows @ membership).toarray()


def _root_shares(counts: sparse.csr_array, *, facets: np.ndarray) -> sparse.csr_array:
    entries = counts.tocoo()
    totals = _facet_sums(counts, facets)[entries.row, facets[entries.col]]
    return sparse.csr_array((np.sqrt(entries.data / totals), entries.coords), counts.shape)


def _has_facet(roots: sparse.csr_array, *, facets: np.ndarray) -> np.ndarray:
    return _facet_sums(roots, facets) > 0
