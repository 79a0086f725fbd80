"""Recognise the nodes of a fit in a later graph."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from graphfill.clustering.weights import SAMPLED_EDGES
from graphfill.compute import Workspace
from graphfill.graph import Graph


class FittedNodes:
    """The `ids` of a fit, if they were kept, with their `types` unless the ids are already `keys`.

    `cohesion` is how far beyond chance, up to one, the edges lay inside the clusters.
    """

    def __init__(self, cohesion: float, ids: Any, types: pd.Categorical | None = None) -> None:
        self.cohesion, self._ids, self._types = cohesion, ids, types

    @classmethod
    def of(cls, space: Workspace, graph: Graph, labels: np.ndarray) -> "FittedNodes":
        """`labels`, of shape (n_nodes,), are -1 for nodes that were not clustered."""
        codes, names = space.take_all(space.node_type), graph.type_names
        return cls(
            _cohesion(space, labels), graph.ids, pd.Categorical.from_codes(codes[codes < len(names)], names)
        )

    @cached_property
    def keys(self) -> pd.Index | None:
        """Each id as text, after its type if there are several. They are slow to make for a large graph."""
        if self._types is None:
            return None if self._ids is None else pd.Index(self._ids)
        keys = pd.Index(self._ids[np.arange(len(self._types))]).astype(str)
        return keys if len(self._types.categories) == 1 else pd.Index(self._types).astype(str) + "\t" + keys

    def rows_in(
        self, space: Workspace, graph: Graph, labels: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray] | None:
        """The rows in `graph` and in the fit of the nodes whose `labels` in the fit are not -1.

        There are none if the ids now name other nodes, which leaves the clusters at odds with the edges.
        """
        if self.keys is None:
            return None
        earlier = self.keys.get_indexer(FittedNodes.of(space, graph, labels[:0]).keys)
        found = np.append(labels, -1)[earlier]
        rows = np.flatnonzero(found >= 0)
        if (not len(rows) and labels.max() >= 0) or _cohesion(space, found) < self.cohesion / 2:
            return None
        return rows, earlier[rows]


def _cohesion(space: Workspace, labels: np.ndarray) -> float:
    """Only edges between nodes with a label count."""
    labels = np.pad(labels, (0, space.n_nodes - len(labels)), constant_values=-1)
    ends = labels[np.stack(space.sample_edges(SAMPLED_EDGES, 0)[:2])]
    ends = ends[:, (ends >= 0).all(axis=0)]
    if not ends.size:
        return 0.0
    chance = np.sum((np.bincount(ends.ravel()) / ends.size) ** 2)
    return max(float((np.mean(ends[0] == ends[1]) - chance) / max(1 - chance, 1e-9)), 0.0)
