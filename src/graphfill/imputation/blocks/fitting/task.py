"""Pose the fit of one scope: its modelled columns, its targets, its gaps and its folds."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from graphfill.compute import Block, Workspace, blocks
from graphfill.graph.protocol import GraphLike
from graphfill.imputation.blocks.fitting.folds import NodeFolds, draw_folds
from graphfill.imputation.blocks.layout import BlockTarget, all_columns
from graphfill.imputation.blocks.pools import find_pools, find_targets
from graphfill.imputation.blocks.projection import ColumnProjection, find_reductions, fit_projection
from graphfill.imputation.blocks.sampling import (
    SAMPLED_NODES,
    NodeSample,
    draw_known_nodes,
    draw_nodes,
    known_among,
    new_seed,
)
from graphfill.imputation.blocks.scopes import FillScope, ScopedGraph
from graphfill.imputation.strips import Moments

FEWEST_SAMPLED_ROWS = 1500
SAMPLED_ROW_CELLS = 2**23
"""Where rows can be partly known, the examples are held as a dense array of up to this size."""


@dataclass(frozen=True)
class FitTask:
    """All that is settled before any value is modelled. The fit and its check share it.

    Attributes
    ----------
    target_groups : the mask groups of the targets' columns
    bags : for each pool of binary or mostly-zero attributes, its modelled columns, which share a scale
    level_scales : of shape (n_columns,): the scale of a level's or a word's column, and NaN for the others
    moments : of the graph's attributes. The fit reads only their bounds.
    gaps : a sample of the nodes that have a gap to fill
    """

    scope: FillScope
    projection: ColumnProjection | None
    graph: ScopedGraph
    targets: list[BlockTarget]
    target_groups: np.ndarray
    bags: list[np.ndarray]
    level_scales: np.ndarray
    moments: Moments
    gaps: NodeSample
    folds: NodeFolds

    @classmethod
    def of(
        cls,
        space: Workspace,
        graph: GraphLike,
        *,
        moments: Moments,
        scope: FillScope,
        wanted: np.ndarray,
        rng: np.random.Generator,
    ) -> Self:
        """To fill the attributes that are `wanted`, of shape (n_attributes,), which all have this scope."""
        reductions = find_reductions(graph.encoding.fields, scope.node_types) if graph.encoding else []
        projection = None
        if reductions:
            rows = rows_of_all_types(space, graph.groups, rng)
            projection = fit_projection(reductions, space.take(space.attributes, rows))
        scoped = ScopedGraph.of(space, graph, scope, projection)
        column_of = np.full(graph.n_columns, -1)
        column_of[scoped.sources] = np.arange(len(scoped.sources))
        pools = [x for x in find_pools(space, graph, moments) if (column_of[x.attributes] >= 0).all()]
        targets = find_targets(graph, moments, pools, wanted, column_of)

        target_groups = np.unique(scoped.groups[all_columns(targets)])
        missing = _missing_shares(scoped, target_groups)
        has_gap = scoped.space.map(lambda missing: blocks.floats(missing > 0), missing)
        n_gaps = _most_rows(scoped.groups)
        gaps = NodeSample.of(scoped.space, draw_nodes(scoped.space, has_gap, n_gaps, new_seed(rng)))
        return cls(
            scope=scope,
            projection=projection,
            graph=scoped,
            targets=targets,
            target_groups=target_groups,
            bags=[column_of[pool.attributes] for pool in pools if pool.kind != "numeric"],
            level_scales=_level_scales(graph)[scoped.sources],
            moments=moments,
            gaps=gaps,
            folds=draw_folds(scoped.space, scoped.applies, missing, gaps, new_seed(rng)),
        )

    @property
    def most_rows(self) -> int:
        """How many nodes' rows may be brought to the host."""
        return _most_rows(self.graph.groups)

    @property
    def fewest_known(self) -> float:
        """How many values the rarest target column has, of those that have any."""
        counts = self.moments.n_known[self.graph.sources[all_columns(self.targets)]]
        return float(counts[counts > 0].min(initial=np.inf))


def rows_of_all_types(space: Workspace, groups: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A sample of nodes among which each of the mask `groups` has its share."""
    everyone = space.map(lambda degree: 0 * degree + 1, space.degree)
    return draw_known_nodes(space, everyone, np.unique(groups), _most_rows(groups), new_seed(rng))


def _most_rows(groups: np.ndarray) -> int:
    if not groups.any():
        return SAMPLED_NODES
    return int(np.clip(SAMPLED_ROW_CELLS // len(groups), FEWEST_SAMPLED_ROWS, SAMPLED_NODES))


def _missing_shares(graph: ScopedGraph, groups: np.ndarray) -> Any:
    """The share of these groups that each node lacks, where a group counts as much as it has gaps."""
    space = graph.space
    lacking = space.map(_lacking, space.known, graph.applies, groups=groups)
    n_gaps = space.total(lambda x: blocks.namespace(x).sum(x, axis=0), lacking)
    weights = (n_gaps / max(n_gaps.sum(), 1)).astype(np.float32)[:, None]
    return space.map(lambda x, weights: blocks.times(x, weights), lacking, weights=weights)


def _lacking(known: Block, applies: Block, *, groups: Block) -> Block:
    return known_among(~known, applies, groups=groups)


def _level_scales(graph: GraphLike) -> np.ndarray:
    scales = np.full(graph.n_columns, np.nan)
    for field in graph.encoding.fields if graph.encoding is not None else ():
        if field.kind in ("category", "list", "text"):
            scales[field.columns] = 1 / field.weight
    return scales
