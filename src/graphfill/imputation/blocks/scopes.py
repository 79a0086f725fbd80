"""The nodes and the edges by which a set of columns is filled."""

from copy import copy
from typing import Any, NamedTuple

import numpy as np

from graphfill.columns import Field
from graphfill.compute import Block, Tall, Workspace, blocks
from graphfill.graph.protocol import GraphLike
from graphfill.imputation.blocks.projection import ColumnProjection, projected

MOST_NODES_SORTED_BY_ID = 250_000
"""A larger graph's ids are not brought together to be sorted."""


class FillScope(NamedTuple):
    """The types of node to fill, or none for all; and the relations that are `excluded`."""

    node_types: list[str]
    excluded: list[str]

    def edges(self, space: Workspace, graph: GraphLike) -> Workspace:
        """`space` without the excluded relations."""
        kept: dict[Any, Any] = {name: 1.0 for name in graph.relation_names if name not in self.excluded}
        return space if len(kept) == len(graph.relation_names) else space.weighted_sum(kept)

    def applies(self, space: Workspace, graph: GraphLike) -> Tall:
        """Of shape (n_nodes, 1): one for the nodes to fill."""
        chosen = [not self.node_types or name in self.node_types for name in graph.type_names]
        # The last place stands for all auxiliary types.
        return space.map(_by_type, space.node_type, values=np.array([*chosen, False], np.float32))


class ScopedGraph(NamedTuple):
    """A graph as one submodel sees it.

    Attributes
    ----------
    space : the workspace with the scope's edges, whose attributes are the modelled columns
    applies : of shape (n_nodes, 1): one for the nodes to fill
    groups, sources : of shape (n_columns,): each modelled column's mask group, and its attribute in the graph
    """

    space: Workspace
    applies: Tall
    groups: np.ndarray
    sources: np.ndarray

    @classmethod
    def of(
        cls, space: Workspace, graph: GraphLike, scope: FillScope, projection: ColumnProjection | None
    ) -> "ScopedGraph":
        applies = scope.applies(space, graph)
        space = scope.edges(space, graph)
        if projection is None:
            return cls(space, applies, groups=graph.groups, sources=np.arange(graph.n_columns))
        used, groups = np.unique(graph.groups[projection.sources], return_inverse=True)
        return cls(projected(space, projection, used), applies, groups=groups, sources=projection.sources)


def find_scopes(space: Workspace, graph: GraphLike, wanted: np.ndarray) -> list[tuple[FillScope, np.ndarray]]:
    """Part the attributes that are `wanted`, of shape (n_columns,), by their scope.

    A relation that was made from a column, as from a foreign key, is missing wherever that column is. It
    would give that column away, and it cannot help a column whose gaps mostly lack it.
    """
    if graph.encoding is None:
        return [(FillScope([], []), wanted)] if wanted.any() else []
    keys = [field for field in graph.encoding.fields if field.relation]
    by_types: dict[tuple[str, ...], list[Field]] = {}
    for field in graph.encoding.fields:
        if wanted[field.start]:
            by_types.setdefault(tuple(field.node_types), []).append(field)
    found = []
    for types, fields in by_types.items():
        own_keys = [
            key for key in keys if not key.node_types or not types or set(types) & set(key.node_types)
        ]
        lacked = _lacked_relations(space, graph, FillScope(list(types), []), own_keys)
        masks: dict[tuple[str, ...], np.ndarray] = {}
        for field in fields:
            excluded = lacked.get(graph.groups[field.start], set()) | {field.relation}
            names = tuple(sorted(name for name in excluded if name is not None))
            if names not in masks:
                masks[names] = np.zeros(len(wanted), bool)
            masks[names][field.columns] = True
        found += [(FillScope(list(types), list(names)), mask) for names, mask in masks.items()]
    return found


def numbered_by_id(space: Workspace, graph: GraphLike) -> Workspace:
    """Folds and samples are drawn from `index`. If that is by type and id, row order does not matter."""
    if graph.n_nodes > MOST_NODES_SORTED_BY_ID:
        return space
    ids = map(str, np.asarray(graph.ids[np.arange(graph.n_nodes)], object))
    types = space.take_all(space.node_type).tolist()
    # By length first, so that numbers sort alike as text and as integers.
    keys = [(node_type, len(name), name) for node_type, name in zip(types, ids, strict=True)]
    numbered = copy(space)
    numbered.index = space.put_all(np.argsort(sorted(range(len(keys)), key=keys.__getitem__)))
    return numbered


def _lacked_relations(
    space: Workspace, graph: GraphLike, scope: FillScope, keys: list[Field]
) -> dict[int, set[str | None]]:
    """For each mask group, the relations of the `keys` that are blank in most of its gaps."""
    if not keys:
        return {}
    key_groups = graph.groups[[key.start for key in keys]]
    n_gaps, *n_shared = space.total(_shared_gaps, space.known, scope.applies(space, graph), groups=key_groups)
    found: dict[int, set[str | None]] = {}
    for key, counts in zip(keys, n_shared, strict=True):
        for group in np.flatnonzero(counts > n_gaps / 2).tolist():
            found.setdefault(group, set()).add(key.relation)
    return found


def _by_type(node_type: Block, *, values: Block) -> Block:
    xp = blocks.namespace(node_type)
    return xp.take(values, xp.astype(xp.clip(node_type, 0, values.shape[0] - 1), xp.int64))[:, None]


def _shared_gaps(known: Block, applies: Block, *, groups: Block) -> Block:
    """A row with the number of each group's gaps, then a row per one of `groups` with those it has too."""
    gaps = 1 - blocks.floats(known)
    key_gaps = applies * blocks.namespace(known).take(gaps, groups, axis=1)
    return blocks.cross(blocks.side_by_side(applies, key_gaps), gaps)
