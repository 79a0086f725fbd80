"""A graph's blocks of features, each built once and shared by all columns to fill."""

import threading
from collections.abc import Callable, Collection, Sequence

import numpy as np

from graphfill.columns import Field
from graphfill.imputation.features import bags, cells, children, neighbours, structure
from graphfill.imputation.features.feature import Batch, BatchLayout, FeatureBlock, Recipe, arrays_of
from graphfill.imputation.features.planning import plan_features
from graphfill.imputation.features.schema import CountedStep, Schema
from graphfill.imputation.features.tables import Tables, Types

BUILDERS: dict[str, Callable[[Tables, Types, Recipe], FeatureBlock]] = {
    "cells": cells.cell_block,
    "calendar": cells.calendar_block,
    "parent": cells.parent_block,
    "type": cells.type_block,
    "order": cells.order_block,
    "summary": children.summary_block,
    "edge values": children.edge_value_block,
    "neighbours": neighbours.neighbour_block,
    "degree": structure.degree_block,
    "cycles": structure.cycle_block,
    "patches": structure.patch_block,
    "bag": bags.bag_block,
}
"""By the names in saved models."""


class FeatureStore:
    def __init__(self, tables: Tables) -> None:
        self.tables = tables
        self.schema = Schema(tables.typed)
        self._plans: dict[tuple[Types, str | None], list[Recipe]] = {}
        self._blocks: dict[tuple[Types, Recipe], FeatureBlock] = {}
        self._lock = threading.RLock()

    def plan(self, target: Field) -> list[Recipe]:
        """The recipes of the blocks that may describe the rows of this column."""
        key = (self.tables.home_of(target), target.relation)
        with self._lock:
            if key not in self._plans:
                self._plans[key] = plan_features(self.tables, self.schema, *key)
        return self._plans[key]

    def steps_at_home(self, target: Field) -> list[CountedStep]:
        with self._lock:
            return self.schema.steps_at_home(self.tables.home_of(target), target.relation)

    def blocks(self, home: Types, recipes: Sequence[Recipe]) -> list[FeatureBlock]:
        with self._lock:
            for recipe in recipes:
                if (home, recipe) not in self._blocks:
                    self._blocks[home, recipe] = BUILDERS[recipe.builder](self.tables, home, recipe)
        return [self._blocks[home, recipe] for recipe in recipes]

    def take(
        self,
        home: Types,
        blocks: Sequence[FeatureBlock],
        nodes: np.ndarray,
        names: Collection[str] | None = None,
    ) -> Batch:
        """The blocks' rows for these nodes. With `names`, blocks that have none of them are passed over."""
        if names is not None:
            blocks = [block for block in blocks if any(x.name in names for x in block.features)]
        rows = self.tables.nodes(home).take_each(arrays_of(blocks), nodes)
        return BatchLayout.of(blocks).batch(rows, len(nodes))
