"""The contract of an estimator that is fitted to a graph."""

from typing import Any, Self

from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from graphfill.errors import InputError
from graphfill.graph import Graph


class GraphEstimator(BaseEstimator):
    """A scikit-learn estimator whose input is a `Graph`.

    A subclass implements `_fit`, and to be saved, `_state` and `_restore`.
    """

    def fit(self, graph: Graph, y: None = None) -> Self:
        """Learn from `graph`. `y` is ignored: no method here sees labels."""
        _require_graph(graph)
        self._fit(graph)
        self.encoding_ = graph.encoding
        self.n_features_in_ = graph.n_columns
        return self

    def _fit(self, graph: Graph) -> None:
        raise NotImplementedError

    def _state(self) -> dict[str, Any]:
        """All that `_fit` learned, as nested dicts and lists of JSON scalars and NumPy arrays."""
        raise NotImplementedError

    def _restore(self, state: dict[str, Any]) -> None:
        """The inverse of `_state`."""
        raise NotImplementedError

    def _conform(self, graph: Graph) -> Graph:
        """`graph` with the columns that the model was fitted to."""
        check_is_fitted(self, "n_features_in_")
        _require_graph(graph)
        if self.encoding_ is not None:
            return graph.with_encoding(self.encoding_)
        if graph.n_columns != self.n_features_in_:
            raise InputError(
                f"The model was fitted to {self.n_features_in_} attribute columns, "
                f"but this graph has {graph.n_columns}."
            )
        return graph


def _require_graph(graph: object) -> None:
    if not isinstance(graph, Graph):
        raise TypeError(f"Expected a graphfill.Graph, not {type(graph).__name__}.")
