"""What every imputation method offers."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from graphfill.compute import blocks
from graphfill.estimators.base import GraphEstimator
from graphfill.graph import Graph


class GraphImputer(GraphEstimator):
    """A subclass supplies `_fit` and `_estimates`; this class turns estimates into the user's result."""

    def fit_transform(self, graph: Graph, y: None = None) -> np.ndarray | pd.DataFrame:
        """Fit, and return the attributes with their gaps filled."""
        return self.fit(graph).transform(graph)

    def transform(self, graph: Graph) -> np.ndarray | pd.DataFrame:
        """The attributes with their gaps filled and known values unchanged."""
        graph = self._conform(graph)
        filled = np.empty(graph.attributes.shape, graph.attributes.dtype)
        start = 0
        for estimate in self._estimates(graph):
            rows = slice(start, start + len(estimate))
            known = graph.known[rows][:, graph.groups]
            filled[rows] = np.where(known, blocks.dense(graph.attributes[rows]), estimate)
            start = rows.stop
        return filled

    def _estimates(self, graph: Graph) -> Iterator[np.ndarray]:
        """An estimate of every cell of `graph.attributes`, as dense blocks of rows in node order."""
        raise NotImplementedError
