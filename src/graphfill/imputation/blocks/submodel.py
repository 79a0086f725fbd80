"""A fitted model: a submodel for each set of columns that share their nodes and their edges."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from graphfill.compute import Block, Tall, Workspace, blocks
from graphfill.graph.protocol import GraphLike
from graphfill.imputation.blocks.features import View
from graphfill.imputation.blocks.layout import Scaling, Target
from graphfill.imputation.blocks.linear import Linear
from graphfill.imputation.blocks.paths import Paths
from graphfill.imputation.blocks.projection import Projection
from graphfill.imputation.blocks.targets import TargetModel
from graphfill.utils.records import saved_as


@saved_as("node_types", "excluded")
class Scope(NamedTuple):
    """The types of node to fill, or none for all; and the relations that their gaps lack."""

    node_types: list[str]
    excluded: list[str]

    def edges(self, space: Workspace, graph: GraphLike) -> Workspace:
        """`space` without the excluded relations."""
        kept: dict[Any, Any] = {name: 1.0 for name in graph.relation_names if name not in self.excluded}
        return space if len(kept) == len(graph.relation_names) else space.weighted_sum(kept)

    def types(self, graph: GraphLike) -> np.ndarray:
        """Of shape (n_types + 1,): which types these are. The last place stands for auxiliary nodes."""
        return np.array([not self.node_types or x in self.node_types for x in graph.type_names] + [False])

    def applies(self, space: Workspace, graph: GraphLike) -> Tall:
        """Of shape (n_nodes, 1): one for the nodes to fill."""
        return space.map(_applies, space.node_type, types=self.types(graph).astype(np.float32))


@saved_as("paths", "cells", "words", "blanks", "n_examples")
class Sources(NamedTuple):
    """What the stacks read. `cells` are modelled columns, and `words` are attributes.

    `blanks` are the places among the cells that tell whether each column of words is known.
    """

    paths: Paths
    cells: np.ndarray
    words: np.ndarray
    blanks: np.ndarray
    n_examples: int


@saved_as("scope", "projection", "scaling", "floor", "targets", "models", "view", "linear", "sources")
class Submodel(NamedTuple):
    """`models` has one for each of the `targets`. The last three are None unless one of those needs them."""

    scope: Scope
    projection: Projection | None
    scaling: Scaling
    floor: np.ndarray
    targets: list[Target]
    models: list[TargetModel]
    view: View | None = None
    linear: Linear | None = None
    sources: Sources | None = None


def scopes(space: Workspace, graph: GraphLike, wanted: np.ndarray) -> list[tuple[Scope, np.ndarray]]:
    """Part the attributes that are `wanted`, of shape (n_columns,), by their scope.

    A relation that was made from a column, as from a foreign key, is missing wherever that column is. It
    would give that column away, and it cannot help a column whose gaps mostly lack it.
    """
    if graph.encoding is None:
        return [(Scope([], []), wanted)] if wanted.any() else []
    keys = [field for field in graph.encoding.fields if field.relation]
    found: dict[tuple[tuple[str, ...], ...], np.ndarray] = {}
    lacking: dict[tuple[str, ...], np.ndarray] = {}
    for field in (x for x in graph.encoding.fields if wanted[x.start]):
        types, excluded = tuple(field.node_types), {field.relation} - {None}
        if own := [x for x in keys if not x.node_types or not types or set(types) & set(x.node_types)]:
            if types not in lacking:
                applies, groups = (
                    Scope(list(types), []).applies(space, graph),
                    graph.groups[[x.start for x in own]],
                )
                lacking[types] = space.total(_lacking, space.known, applies, groups=groups)
            gaps, *both = lacking[types][:, graph.groups[field.start]]
            excluded |= {key.relation for key, count in zip(own, both, strict=True) if count > gaps / 2}
        scope = types, tuple(sorted(map(str, excluded)))
        found.setdefault(scope, np.zeros(len(wanted), bool))[field.columns] = True
    return [(Scope(*map(list, scope)), own) for scope, own in found.items()]


def sparse_columns(attributes: Any, *, columns: np.ndarray | Sequence[int]) -> sparse.csr_array:
    """Some columns of a dense or sparse block, as a CSR array."""
    return sparse.csr_array(attributes[:, columns], dtype=np.float32)


def with_blanks(words: Any, cells: np.ndarray, *, blanks: np.ndarray) -> sparse.csr_array:
    """`words` (n_rows, n_words), and a further word for each of the cells `blanks` that a row lacks."""
    return sparse.hstack(
        [words, sparse.csr_array(np.isnan(cells[:, blanks]), dtype=np.float32)], format="csr"
    )


def _applies(node_type: Block, *, types: Block) -> Block:
    xp = blocks.namespace(node_type)
    return xp.take(types, xp.astype(xp.clip(node_type, 0, types.shape[0] - 1), xp.int64))[:, None]


def _lacking(known: Block, applies: Block, *, groups: Block) -> Block:
    """For each group, its gaps, and then those of them that each of `groups` has too."""
    gaps = 1 - blocks.floats(known)
    return blocks.cross(
        blocks.side_by_side(applies, applies * blocks.namespace(known).take(gaps, groups, axis=1)), gaps
    )
