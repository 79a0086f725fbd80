"""The contract of an estimator that is fitted to a graph."""

import os
from collections.abc import Sequence
from html import escape
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, clone
from sklearn.utils.validation import check_is_fitted

from graphfill.columns import Encoding
from graphfill.errors import InputError
from graphfill.estimators.archive import write_archive
from graphfill.estimators.later_tables import checked_tables, table_relations
from graphfill.graph import Graph, as_graph
from graphfill.graph.partitioned import PartitionedGraph
from graphfill.registry import method_of


class GraphEstimator(BaseEstimator):
    """A scikit-learn estimator whose input is a `Graph`.

    A subclass implements `_fit`, and to be saved, `_state` and `_restore`.

    Attributes
    ----------
    encoding_ : Encoding or None
        How the columns of a node table became attributes.
    n_features_in_ : int
    read_options_ : dict
        The command line's reading flags at the fit, which `graphfill predict` repeats. Empty otherwise.
    """

    _table_relations: Sequence[str] = ()

    def fit(self, graph: Any, y: Any = None) -> Self:
        """Learn from a `Graph`, or a NetworkX, igraph or PyG graph. `y` is ignored: no method sees labels."""
        graph = self._as_graph(graph)
        self._fit(graph)
        self.encoding_ = self._encoding_of(graph)
        self.read_options_: dict[str, Any] = {}
        self._column_names = _given_names(graph) if graph.encoding is None else _table_columns(graph)
        self._table_relations = table_relations(graph)
        self.n_features_in_ = graph.n_columns
        return self

    def summary(self) -> str:
        """What the fitted model is, in words."""
        check_is_fitted(self, "n_features_in_")
        return (
            f"{self!r}, fitted to {self.n_features_in_:,} attribute columns. It does not check its results."
        )

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the fitted model to one file, whole or not at all. `graphfill.load` opens it.

        The file holds column names, category levels and statistics of the data.
        docs/reference/saved-models.md lists them.
        """
        check_is_fitted(self, "n_features_in_")
        method = method_of(self)
        if method is None:
            raise InputError(
                f"Only graphfill's own estimators can be saved and loaded, not {type(self).__name__}."
            )
        content = {
            "estimator": method.saved_as,
            "parameters": _portable(self.get_params()),
            "n_columns": self.n_features_in_,
            "column_names": self._column_names,
            "table_relations": list(self._table_relations),
            "encoding": None if self.encoding_ is None else self.encoding_.to_dict(),
            "read_options": self.read_options_,
            "state": self._state(),
        }
        write_archive(path, content)

    def _load(self, saved: dict[str, Any]) -> Self:
        """The inverse of `save`, but for the parameters."""
        self._restore(saved["state"])
        self.encoding_ = None if saved["encoding"] is None else Encoding.from_dict(saved["encoding"])
        self.read_options_ = dict(saved["read_options"])
        self._column_names = saved["column_names"]
        self._table_relations = saved["table_relations"]
        self.n_features_in_ = int(saved["n_columns"])
        return self

    def __sklearn_clone__(self) -> Self:
        """A Dask client is a live connection, so a clone shares it."""
        parameters = {}
        for name, value in self.get_params(deep=False).items():
            parameters[name] = value if name == "client" else clone(value, safe=False)
        twin = type(self)(**parameters)
        if hasattr(self, "_sklearn_output_config"):
            twin._sklearn_output_config = dict(self._sklearn_output_config)
        return twin

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.estimator_type = "clusterer" if hasattr(self, "fit_predict") else None
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "n_features_in_")

    def __str__(self) -> str:
        return self.summary() if self.__sklearn_is_fitted__() else repr(self)

    def _repr_html_(self) -> str:
        summary = f"\n{escape(self.summary())}" if self.__sklearn_is_fitted__() else ""
        return f"<pre><b>{escape(repr(self))}</b>{summary}</pre>"

    def _repr_mimebundle_(self, **_: Any) -> dict[str, str]:
        return {"text/plain": str(self), "text/html": self._repr_html_()}

    def _fit(self, graph: Graph) -> None:
        raise NotImplementedError

    def _encoding_of(self, graph: Graph) -> Encoding | None:
        """The encoding for later tables, once `_fit` has run."""
        return graph.encoding

    def _state(self) -> dict[str, Any]:
        """All that `_fit` learned, as nested dicts and lists of JSON scalars and NumPy arrays."""
        raise NotImplementedError

    def _restore(self, state: dict[str, Any]) -> None:
        """The inverse of `_state`."""
        raise NotImplementedError

    def _as_graph(self, graph: Any) -> Any:
        graph = as_graph(graph)
        if not isinstance(graph, Graph | PartitionedGraph):
            raise TypeError(
                f"Expected a graphfill.Graph, not {type(graph).__module__}.{type(graph).__name__}. Make one "
                "with graphfill.read, graphfill.Graph, or a method such as graphfill.Graph.from_table."
            )
        if isinstance(graph, PartitionedGraph) and "client" not in self.get_params():
            raise InputError(
                f"{type(self).__name__} runs on one machine, and this graph is on a Dask cluster."
            )
        return graph

    def _needed_columns(self) -> list[str]:
        """The fields of `encoding_` that a later table must have."""
        return [] if self.encoding_ is None else [x.name for x in self.encoding_.fields if not x.empty]

    def _filled_columns(self) -> list[str]:
        """The fields of `encoding_` that are created and filled if a later table lacks them."""
        return []

    def _conform(self, graph: Any) -> Graph:
        """`graph` with the columns that the model was fitted to."""
        check_is_fitted(self, "n_features_in_")
        graph = self._as_graph(graph)
        if self.encoding_ is not None:
            if graph.encoding is None:
                raise InputError("The model was fitted to a node table, and this graph has none (--nodes).")
            graph = graph.with_encoding(self.encoding_)
            return checked_tables(
                graph,
                needed=set(self._needed_columns()),
                filled=set(self._filled_columns()),
                relations=self._table_relations,
            )
        self._check_matrix(graph)
        return graph

    def _check_matrix(self, graph: Graph) -> None:
        """Refuse attributes other than the columns of the matrix that the model was fitted to."""
        if graph.n_columns != self.n_features_in_:
            raise InputError(
                f"The model was fitted to {self.n_features_in_} attribute columns, "
                f"but this graph has {graph.n_columns}."
            )
        if graph.n_columns and graph.encoding is not None and not graph.encoding.is_wide:
            raise InputError("The model was fitted to a matrix, and this graph has a table of mixed columns.")
        for fitted, given in zip(self._column_names or (), _given_names(graph) or (), strict=False):
            if fitted != given:
                raise InputError(
                    f"This graph has the column {given!r} where the model had {fitted!r}. "
                    "Give the same columns in the same order."
                )


def _given_names(graph: Graph) -> list[str] | None:
    names = graph.column_names
    return None if isinstance(names, pd.RangeIndex) else [str(name) for name in names]


def _table_columns(graph: Any) -> list[str]:
    """The columns of the user's table. Those of several tables are named TYPE.COLUMN."""
    if not isinstance(graph, Graph):
        return [*graph.encoding.carried, *(field.name for field in graph.encoding.fields)]
    table, _ = graph.tabular()
    frames = table.to_frames(table.cells[:0], graph.ids)
    if isinstance(frames, dict):
        return [f"{node_type}.{name}" for node_type, frame in frames.items() for name in frame]
    return [str(name) for name in frames]


def _portable(parameters: dict[str, Any]) -> dict[str, Any]:
    """The parameters as JSON, without those that describe this machine or are live objects."""
    portable = {
        name: _as_json(value) for name, value in parameters.items() if name not in ("client", "n_jobs")
    }
    if parameters.get("device") != "cpu":
        portable.pop("device", None)
    return portable


def _as_json(value: Any) -> Any:
    """None stands for what JSON cannot hold."""
    if isinstance(value, np.generic | np.ndarray | pd.Index):
        value = value.tolist()
    if isinstance(value, list | tuple | set):
        return [_as_json(item) for item in value]
    return value if isinstance(value, str | int | float) else None
