"""Recognise the nodes of a fit in a later graph."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from graphfill.clustering.inputs import SAMPLED_EDGES
from graphfill.compute import Workspace


def node_keys(graph: Any, types: np.ndarray, rows: np.ndarray | None = None) -> pd.Index:
    """The ids of `rows` as text, each after its type if there are several. `types` has every node's code.

    By default the rows are all but the auxiliary nodes.
    """
    return _keys(graph.ids, graph.type_names, types, rows)


def _keys(ids: Any, type_names: list[str], types: np.ndarray, rows: np.ndarray | None) -> pd.Index:
    if rows is None:
        rows = np.flatnonzero(types < len(type_names))
    keys = pd.Index(ids[rows]).astype(str)
    if len(type_names) == 1:
        return keys
    return pd.Index(type_names).astype(str)[types[rows]] + "\t" + keys


class FittedNodes:
    """The nodes of a fit. `cohesion` is how far beyond chance, up to one, its edges lay inside clusters.

    A fit gives `ids`, `type_names` and `types`. A saved model gives its `keys` as `ids`, if it kept them.
    """

    def __init__(
        self, cohesion: float, ids: Any, type_names: list[str] | None = None, types: np.ndarray | None = None
    ) -> None:
        self.cohesion = cohesion
        self._ids = ids
        self._type_names = type_names
        self._types = types

    @cached_property
    def keys(self) -> pd.Index | None:
        """As `node_keys` gives them. They are slow to make for a large graph."""
        if self._type_names is not None and self._types is not None:
            return _keys(self._ids, self._type_names, self._types, None)
        return None if self._ids is None else pd.Index(self._ids)

    def rows_in(self, space: Workspace, graph: Any, labels: np.ndarray) -> np.ndarray | None:
        """For each node of `graph`, its row in the fit, or -1 if it is new or its one of `labels` is -1.

        There is no answer if the ids now name other nodes, which leaves the clusters at odds with the edges.
        """
        if self.keys is None:
            return None
        earlier = self.keys.get_indexer(node_keys(graph, space.take_all(space.node_type)))
        found = np.append(labels, -1)[earlier]
        if found.max() < 0 or cohesion(space, found) < self.cohesion / 2:
            return None
        return np.where(found >= 0, earlier, -1)


def cohesion(space: Workspace, labels: np.ndarray) -> float:
    """Only edges between nodes with a label count."""
    labels = np.pad(labels, (0, space.n_nodes - len(labels)), constant_values=-1)
    sources, targets, _ = space.sample_edges(SAMPLED_EDGES, 0)
    ends = labels[np.stack([sources, targets])]
    ends = ends[:, (ends >= 0).all(axis=0)]
    if not ends.size:
        return 0.0
    chance = np.sum((np.bincount(ends.ravel()) / ends.size) ** 2)
    return max(float((np.mean(ends[0] == ends[1]) - chance) / max(1 - chance, 1e-9)), 0.0)
