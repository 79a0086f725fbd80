"""Pose the fit of one scope: its modelled columns, its targets, the held-out examples and what may inform."""

from typing import Any

import numpy as np
from scipy import sparse

from graphfill.columns import Field
from graphfill.compute import Block, Tall, Workspace, blocks
from graphfill.graph.protocol import GraphLike
from graphfill.imputation.blocks.check.holdout import SAMPLED_ROWS, draw_rows, hold_out, sample
from graphfill.imputation.blocks.features import View
from graphfill.imputation.blocks.layout import BLOCK_FROM, FEWEST_CHECKED, NARROW, Target, floors, lay_out
from graphfill.imputation.blocks.paths import Step, find_paths, step_spaces
from graphfill.imputation.blocks.projection import MOST_ITEMS, fit_projection, is_reduced, project, projected
from graphfill.imputation.blocks.stages import walks
from graphfill.imputation.blocks.stages.components import Components
from graphfill.imputation.blocks.submodel import Scope, Sources
from graphfill.imputation.strips import Moments, column_moments

FEWEST_ROWS, MOST_STACKED_ROWS = 1500, 50_000
MASK_CELLS, CHECKED_CELLS, STACKED_CELLS = 2**23, 2**21, 400_000
"""Bounds on the examples times, in turn, the masks, the checked columns and the stacked targets."""
ROWS_PER_MASK = 2000
LARGE_GRAPH = 200_000
"""Above this many nodes, half as many components describe the surroundings."""
MOST_AVERAGED = 128
MOST_STACKED_TABLE = 2**27
"""Nodes times targets. A larger table of over 32 targets ends with the blend, as a matrix does."""
FEW_PARENTS, MANY_SIBLINGS = 50, 15
"""Such a key predicted made-up tables as well as a category as it did as a path between siblings."""


class Problem:
    """To fill the attributes that are `wanted`, of shape (n_attributes,), all of which have this scope.

    Attributes
    ----------
    raw, space : workspaces with the scope's edges, and with the graph's attributes or the modelled columns
    fields : each table column, with its modelled columns
    attribute_of : of shape (n_columns,): the graph's column that each modelled one stands for
    """

    def __init__(
        self,
        space: Workspace,
        graph: GraphLike,
        moments: Moments,
        scope: Scope,
        wanted: np.ndarray,
        rng: np.random.Generator,
    ) -> None:
        self.graph, self.moments, self.scope, self.raw = graph, moments, scope, scope.edges(space, graph)
        fields = graph.encoding.fields if graph.encoding is not None else ()
        some = self._sample() if any(x.node_types or is_reduced(x) for x in fields) else None
        self.projection, self.fields = fit_projection(fields, scope.node_types, some and some[0])
        self.space, groups = projected(self.raw, self.projection, graph.groups)
        self.attribute_of = np.arange(len(groups)) if self.projection is None else self.projection.sources
        own = moments if self.projection is None else column_moments(self.space, groups)
        # The stacks' cost grows with the square of the columns, so a wide matrix gets none.
        self._has_stacks = wanted.sum() <= MOST_ITEMS or any(wanted[x.start] and not x.wide for x in fields)

        chosen, applies = wanted[self.attribute_of], scope.applies(space, graph)
        masks = np.unique(groups[chosen & (own.n_known > 0) if own.n_known[chosen].any() else chosen])
        self.holdout = hold_out(
            self.space, applies, masks, self._n_examples(groups, chosen), self._groupings(), rng
        )
        self._linked, self._lacking = self.space, scope.excluded
        if not self.holdout.clumped:
            self._leave_small_keys()
        self._rows = self.holdout.attributes, self.holdout.examples.known
        if some is not None and any(x.node_types for x in fields):
            # The examples are of one type, and say nothing of the other types' columns.
            values = (
                some[0] if self.projection is None else project(some[0], axes=self.projection.axes.matrix.T)
            )
            self._rows = values, some[1][:, np.unique(graph.groups[self.attribute_of])]
        self.layout = lay_out(
            self.fields, graph.column_names, wanted, self.attribute_of, groups, own, *self._rows
        )
        self.floor = floors(*self._rows, groups, own)
        self._is_vast = len(self.layout.targets) > max(MOST_ITEMS, MOST_STACKED_TABLE // space.n_nodes)

    def field(self, target: Target) -> Field | None:
        """The table column that the target is, if it is one."""
        return next(
            (
                x
                for x, columns in self.fields
                if columns[0] == target.columns[0] and len(columns) == len(target.columns)
            ),
            None,
        )

    def is_stacked(self, target: Target) -> bool:
        """Whether the target gets more than the linear stages."""
        return bool(
            self._has_stacks
            and (target.ranked or (target.is_narrow and not self._is_vast))
            and not np.ptp(self.layout.groups[target.columns])
        )

    def view(self) -> View:
        """Find the main components of the rows, and how far walks must go."""
        space, layout, (_, known, degree) = self.space, self.layout, self.holdout.examples
        first, width = layout.targets[0], len(layout.groups)
        balanced = first.kind == "binary" and len(first.columns) == width >= BLOCK_FROM
        is_table = self._has_stacks and width <= NARROW
        components = Components.fit(
            *self._rows, layout.part(), 31 if space.n_nodes > LARGE_GRAPH or is_table else 63, balanced
        )
        # Walks must reach the rarest column's values too.
        groups = np.unique([layout.groups[x.columns[0]] for x in layout.targets])
        counts = known[:, groups].sum(axis=0)
        rarest = int(groups[np.where(counts > 0, counts, np.inf).argmin()])
        mask = space.map(lambda x, group: blocks.floats(x[:, group : group + 1]), space.known, group=rarest)
        nodes = self.holdout.gaps if self.holdout.gaps.degree.any() else self.holdout.examples
        n_levels = walks.Walks(space).fit(mask, nodes.rows[nodes.degree[:, 0] > 0])
        levels = list(range(n_levels)) if components.axes.shape[1] < 16 or n_levels <= 4 else [0, 1, 2, 4]
        return View(components, n_levels, levels, float(np.log1p(degree).mean()))

    def sources(self) -> Sources:
        """What the stacks read. A wide block informs them as sparse words, and through the linear stages."""
        graph, home = self.graph, self.scope.types(self.graph)
        pooled, words = np.full(len(self.attribute_of), not self.fields), np.zeros(graph.n_columns, bool)
        first = np.zeros(len(pooled), bool)
        holders = np.tile(Scope([], []).types(graph), (len(pooled), 1))
        for field, columns in self.fields:
            holders[columns] = Scope(field.node_types, []).types(graph)
            # A key whose relation is followed is among the links.
            is_linked = field.relation is not None and field.relation not in self._lacking
            words[field.columns] = is_reduced(field) and self._is_home(field) and not is_linked
            pooled[columns], first[columns[0]] = field.wide, words[field.start]
        pooled &= pooled.sum() > 2 * MOST_ITEMS
        for target in (x for x in self.layout.targets if x.is_narrow):
            pooled[target.columns] = False
        words[self.attribute_of[pooled]] = sparse.issparse(self.holdout.attributes)
        dense = np.flatnonzero(~pooled)
        paths = find_paths(
            self._linked, self._lacking, home, dense[:MOST_AVERAGED], holders[dense[:MOST_AVERAGED]]
        )
        # A small key that is among the cells, level by level, is not among the links as well.
        spelled = {x.relation for x, _ in self.fields if not is_reduced(x)} & {*self.scope.excluded}
        paths = paths._replace(
            steps=[x for x in paths.steps if x.relation not in spelled],
            loops=[x for x in paths.loops if x[0].relation not in self.scope.excluded],
        )
        cells = dense[holders[dense] @ home]
        return Sources(
            paths, cells, np.flatnonzero(words), np.flatnonzero(first[cells]), len(self.holdout.parts)
        )

    def _leave_small_keys(self) -> None:
        """Let no walk or loop bring values through a key with few parents. It still informs as a category.

        A model can learn each such parent's total. The siblings' mean, which lacks the held-out values,
        would then give those away.
        """
        graph, along = self.graph, step_spaces(self.space)
        keys = {
            x.relation
            for x, _ in self.fields
            if self._is_home(x)
            and (
                not is_reduced(x)
                or x.width <= min(FEW_PARENTS, self.moments.n_known[x.start] / MANY_SIBLINGS)
            )
        }
        home = self.scope.applies(self.space, graph)
        # A key to the rows' own type, as to a manager, stays.
        small = {
            x
            for x in set(graph.relation_names).difference(self._lacking) & keys
            if self.space.total(_edges_abroad, along(Step(x, "in")).degree, home) > 0
        }
        if small:
            self.scope = self.scope._replace(excluded=sorted({*self._lacking, *small}))
            self.raw, self.space = (self.scope.edges(x, graph) for x in (self.raw, self.space))
            examples, gaps = (sample(self.space, x.rows) for x in (self.holdout.examples, self.holdout.gaps))
            self.holdout = self.holdout._replace(examples=examples, gaps=gaps)

    def _sample(self) -> tuple[Any, np.ndarray]:
        """Attributes and mask of some rows, among which every column has its share."""
        space, first = self.raw, np.unique(self.graph.groups, return_index=True)[1]
        rates = (ROWS_PER_MASK / np.maximum(self.moments.n_known[first], 1)).astype(np.float32)
        rows = draw_rows(space, space.map(_highest_rate, space.known, rates=rates), 0)
        return space.take(space.attributes, rows), space.take(space.known, rows)

    def _n_examples(self, groups: np.ndarray, chosen: np.ndarray) -> int:
        most = SAMPLED_ROWS
        if self._has_stacks and len(groups) <= NARROW:
            n_targets = sum(chosen[columns[0]] for _, columns in self.fields) or chosen.sum()
            most = int(np.clip(STACKED_CELLS // n_targets, SAMPLED_ROWS, MOST_STACKED_ROWS))
        masks = len(groups) if groups.any() else 1
        return int(
            np.clip(
                min(MASK_CELLS // masks, CHECKED_CELLS // min(chosen.sum(), FEWEST_CHECKED)),
                FEWEST_ROWS,
                most,
            )
        )

    def _is_home(self, field: Field) -> bool:
        return bool((Scope(field.node_types, []).types(self.graph) & self.scope.types(self.graph)).any())

    def _groupings(self) -> list[Tall]:
        """How gaps may come in groups: by a many-level category, or by a key to another type."""
        space, along = self.raw, step_spaces(self.raw)
        fields = [x for x, _ in self.fields if x.kind == "category" and is_reduced(x) and self._is_home(x)]
        found = [space.map_on_host(_level, space.attributes, columns=x.columns) for x in fields]
        if len(self.graph.type_names) > 1:
            taken = {*self.scope.excluded, *(x.relation for x in fields)}
            for name in (x for x in self.graph.relation_names if x not in taken):
                found.append(along(Step(name, "out")).map_edges(_only_neighbour, [space.index]))
        return found


def _highest_rate(known: Block, *, rates: Block) -> Block:
    return blocks.namespace(known).max(blocks.floats(known) * rates, axis=1, keepdims=True)


def _edges_abroad(degree: Block, home: Block) -> Block:
    return blocks.namespace(degree).sum(degree * (1 - home))


def _level(attributes: Any, *, columns: slice) -> np.ndarray:
    levels = sparse.csr_array(attributes[:, columns])
    return (levels @ np.arange(1, levels.shape[1] + 1) - 1).astype(np.int64)[:, None]


def _only_neighbour(edges: sparse.csr_array, index: np.ndarray) -> np.ndarray:
    found, single = np.full((edges.shape[0], 1), -1), np.diff(edges.indptr) == 1
    found[single, 0] = index[edges.indices[edges.indptr[:-1][single]]]
    return found
