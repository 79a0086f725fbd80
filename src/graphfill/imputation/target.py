"""One column to fill, in one graph: its known rows, its gaps, and what walks find of it."""

from functools import cached_property

import numpy as np

from graphfill.columns import Field
from graphfill.compute import Tall
from graphfill.imputation.features.evidence.walks import Walks, scenario_sources
from graphfill.imputation.features.feature import Recipe
from graphfill.imputation.features.planning import has_ordered_ids
from graphfill.imputation.features.store import FeatureStore
from graphfill.imputation.readings import Reading
from graphfill.matrices import Matrix

MOST_RECALLED = 1_000_000
"""Lookups and series learn from at most this many known rows."""
ALWAYS_HIDDEN = -1


class Target:
    def __init__(self, store: FeatureStore, field: Field) -> None:
        self.store = store
        self.field = field
        self.home = store.tables.home_of(field)
        self.nodes = store.tables.nodes(self.home)
        self.is_known = store.tables.is_known(field)

    @cached_property
    def cells(self) -> Tall:
        """As a `Reading` takes them."""
        tables = self.store.tables
        if self.field.kind == "list":
            return tables.sparse_cells(self.home, self.field.name)
        return self.nodes.map(np.ravel, tables.cells(self.home, (self.field.name,)))

    @cached_property
    def gaps(self) -> np.ndarray:
        """Their nodes, in rising order. An outlier or a key that names no row is unknown, yet no gap."""
        unknown = self.nodes.where(self.nodes.map(_unknown, self.is_known, self.nodes.member))
        if not len(unknown):
            return unknown
        cells = self.store.tables.graph.cells([self.field.name], unknown).column(0)
        return unknown[self.field.blank_rows(cells)]

    @property
    def is_gap(self) -> Tall:
        return self.nodes.put(self.gaps, np.ones(len(self.gaps), bool))

    def shuffled(self, mask: Tall, seed: int) -> np.ndarray:
        """The nodes that `mask` marks, in a random order that follows their ids, not the file's order."""
        nodes = self.nodes.where(mask)
        if has_ordered_ids(self.store.tables, self.home):
            (ranks,) = self.store.blocks(self.home, [Recipe("order")])
            nodes = nodes[np.argsort(self.nodes.take(ranks.values, nodes)[:, 0])]
        return np.random.default_rng(seed).permutation(nodes)

    def walked(self, walks: Walks, reading: Reading, nodes: np.ndarray, hidden_in: np.ndarray) -> list[Tall]:
        """What `walks` find, in one scenario for each number in `hidden_in`, and in a last one.

        The value of each of `nodes` is hidden in that scenario, or in all if it is `ALWAYS_HIDDEN`.
        """
        if not walks.steps:
            return []
        codes = self.nodes.put(nodes, np.where(hidden_in == ALWAYS_HIDDEN, ALWAYS_HIDDEN, hidden_in + 1))
        n_scenarios = int(hidden_in.max(initial=-1)) + 2
        sources = self.nodes.map(
            _walk_sources,
            self.cells,
            self.is_known,
            codes,
            reading=reading,
            field=self.field,
            n_scenarios=n_scenarios,
        )
        return walks.spread(
            self.store.tables, self.home, sources, n_outputs=reading.n_outputs, is_sparse=reading.is_sparse
        )


def _unknown(is_known: np.ndarray, member: np.ndarray) -> np.ndarray:
    return member & ~is_known


def _walk_sources(
    cells: Matrix,
    is_known: np.ndarray,
    codes: np.ndarray,
    *,
    reading: Reading,
    field: Field,
    n_scenarios: int,
) -> Matrix:
    """`codes` has `ALWAYS_HIDDEN`, or one more than the scenario that hides the value, or else zero."""
    is_ever_visible = is_known & (codes != ALWAYS_HIDDEN)
    is_hidden = codes[:, None] == 1 + np.arange(n_scenarios)
    is_visible = is_ever_visible[:, None] & ~is_hidden
    return scenario_sources(reading.outputs(cells, field), is_visible)
