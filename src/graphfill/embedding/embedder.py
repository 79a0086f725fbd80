"""The default embedding as an estimator."""

from contextlib import AbstractContextManager
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.utils.extmath import randomized_svd
from sklearn.utils.validation import check_is_fitted

from graphfill.clustering.attributes import AttributeMap, fit_attribute_map, regrouped
from graphfill.columns import Encoding
from graphfill.compute import Tall, Workspace, place
from graphfill.embedding import views
from graphfill.embedding.mixing import Mix, fit_mix, mixed
from graphfill.embedding.structure import Spectrum, damped_product, explained_share, fit_spectrum
from graphfill.errors import InputError
from graphfill.estimators import GraphEstimator
from graphfill.estimators.output import FrameOutput
from graphfill.graph import Graph
from graphfill.utils.parameters import check_count
from graphfill.utils.records import from_plain, to_plain

SAMPLE_ROWS = 20_000
FOLDS = 10
COLUMNS_AT_ONCE = 1_000


class TargetAxes(NamedTuple):
    """The target's encoded columns, their means, and axes of shape (len(columns), width) that reduce them."""

    columns: np.ndarray
    mean: np.ndarray
    axes: np.ndarray


class Embedder(FrameOutput, GraphEstimator):
    """Give every node a fixed number of features, for another model to learn from.

    They hold a node's own attributes, those of its surroundings at two depths, its place among the
    edges and its degree.

    Parameters
    ----------
    n_dimensions : int, default 64
    target : str, optional
        The table column that the other model is to predict. A node's own value then never reaches its
        features. The last few of them, at most a quarter, hold its neighbours' values, out of fold.
    random_state : int or None, default 0
    n_jobs : int, optional
        Threads; by default one per processor. The result does not depend on it.
    device : "cpu" or "cuda", default "cpu"

    Attributes
    ----------
    embedding_ : array of shape (n_nodes, n_dimensions)
        The fitted graph's features.

    Examples
    --------
    >>> from graphfill.datasets import planted_graph
    >>> Embedder(n_dimensions=16).fit_transform(planted_graph(300, 3).graph).shape
    (300, 16)
    """

    def __init__(
        self,
        *,
        n_dimensions: int = 64,
        target: str | None = None,
        random_state: int | None = 0,
        n_jobs: int | None = None,
        device: str = "cpu",
    ) -> None:
        self.n_dimensions = n_dimensions
        self.target = target
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.device = device

    def fit_transform(self, graph: Any, y: Any = None) -> Any:
        """Fit, and return the features, of shape (n_nodes, n_dimensions). `y` is ignored."""
        graph = self._as_graph(graph)
        return self._output(self.fit(graph).embedding_, graph)

    def transform(self, graph: Any) -> Any:
        """The features of a graph that holds the fitted nodes, under the same ids, and any new ones."""
        graph = self._conform(graph)
        inputs = self._inputs(graph)
        with self._place(inputs) as space:
            surroundings = None
            if self._mapping is not None:
                surroundings = views.Surroundings.of(space, regrouped(self._mapping, inputs.groups))
            image = None if self._spectrum is None else self._image(space, graph, self._spectrum)
            groups = self._views(space, graph, surroundings, image)
            return self._output(self._features(space, graph, groups), graph)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """`dim_0`, `dim_1` and so on."""
        check_is_fitted(self, "n_features_in_")
        return np.array([f"dim_{number}" for number in range(self.embedding_.shape[1])], object)

    def summary(self) -> str:
        """What the features hold, in words."""
        width = len(self.get_feature_names_out())
        sources = {"the attributes": self._mapping, "the edges": self._spectrum}
        used = " and ".join(name for name, part in sources.items() if part is not None)
        text = f"{width} features a node, from {used or 'no information'}."
        if self._target is None:
            has_columns = self.encoding_ is not None and self.encoding_.fields
            hint = " If a column is what your model will predict, name it with --labels."
            return text + hint if has_columns else text
        count = self._mixes[1].axes.shape[1]
        return f"{text} Only the last {count} use {self.target!r}: other nodes' values, never a node's own."

    def _fit(self, graph: Graph) -> None:
        width = check_count(
            "n_dimensions (--dimensions)", self.n_dimensions, least=1 if self.target is None else 2
        )
        rng = np.random.default_rng(self.random_state)
        self._ids = graph.ids
        self._types: pd.Categorical | None = graph.node_types
        self._tolerance = views.WALK_TOLERANCE
        self._target = self._fit_target(graph, max(1, width // 8))
        self._mapping = self._slopes = self._spectrum = None
        inputs = self._inputs(graph)
        with self._place(inputs) as space:
            surroundings = image = None
            rows = rng.permutation(np.flatnonzero(inputs.has_attributes))[:SAMPLE_ROWS]
            if len(rows) > 1:
                self._mapping = fit_attribute_map(inputs.attributes[rows], inputs.known[rows], inputs, rng)
            if self._mapping is not None:
                surroundings = views.Surroundings.of(space, self._mapping)
                self._slopes = views.fit_slopes(space, surroundings, rows)
            if inputs.n_edges:
                self._spectrum = fit_spectrum(space, width, int(rng.integers(2**31)))
                image = damped_product(
                    space, space.put_all(self._spectrum.vectors), self._spectrum.mean_degree
                )
            groups = self._views(space, graph, surroundings, image)

            widths = [width]
            if self._target is not None:
                for_target = min(2 * self._target.axes.shape[1], max(1, width // 4))
                widths = [width - for_target, for_target]
            rows = rng.permutation(graph.n_shown)[:SAMPLE_ROWS]
            self._mixes = [
                fit_mix(
                    [space.take(view.rows, rows) for view in group], [view.weight for view in group], count
                )
                for group, count in zip(groups, widths, strict=True)
            ]
            self.embedding_ = self._features(space, graph, groups)

    def _fit_target(self, graph: Graph, width: int) -> TargetAxes | None:
        if self.target is None:
            return None
        if graph.encoding is None:
            raise InputError("A target (--labels) is a column of a node table, and this graph has none.")
        field, *others = graph.find_fields(self.target, "--labels")
        if others:
            raise InputError(
                f"Several node types have a column {self.target!r}. Name one, as in {field.name!r}."
            )
        columns = np.arange(graph.n_columns)[field.columns]
        values = graph.attributes[graph.known[:, graph.groups[field.start]]][:, columns]
        if not values.shape[0]:
            raise InputError(f"The target {self.target!r} (--labels) has no known value.")
        axes = randomized_svd(values, min(width + 1, *values.shape), random_state=0)[2].T
        return TargetAxes(columns, np.asarray(values.mean(axis=0)), axes)

    def _inputs(self, graph: Graph) -> Graph:
        """`graph` without the target's values, and without any edges that were made from them."""
        if self._target is None or graph.encoding is None:
            return graph
        fields = graph.encoding.fields
        others = np.array([field.start != self._target.columns[0] for field in fields])
        inputs = Encoding(compress(fields, others), graph.encoding.carried)
        return graph.hide(np.tile(others, (graph.n_nodes, 1))).with_encoding(inputs)

    def _views(
        self, space: Workspace, graph: Graph, surroundings: views.Surroundings | None, image: Tall | None
    ) -> list[list[views.NodeView]]:
        """The views for the plain features, and then, if there is a target, for those of the target."""
        plain = [views.degree_view(space)]
        if surroundings is not None and self._slopes is not None:
            plain += views.attribute_views(space, surroundings, self._slopes, self._tolerance)
        if image is not None:
            plain += views.structure_views(space, image, self._tolerance)
        if self._target is None:
            return [plain]
        columns, mean, axes = self._target
        known = graph.known[:, graph.groups[columns[0]]]
        values = (graph.attributes[:, columns] @ axes - mean @ axes) * known[:, None]
        # A node's fold follows from its id, so it is the same in a grown graph.
        folds = pd.util.hash_array(_node_keys(graph.ids, graph.node_types).to_numpy(object)) % FOLDS
        return [plain, [views.target_view(space, values, known, folds)]]

    def _image(self, space: Workspace, graph: Graph, spectrum: Spectrum) -> Any:
        """Each node's edges to the fitted nodes, in the basis of the singular vectors."""
        earlier = self._fitted_keys().get_indexer(_node_keys(graph.ids, graph.node_types))
        rows = np.flatnonzero(earlier >= 0)
        vectors = space.put(rows, spectrum.vectors[earlier[rows]])
        image = damped_product(space, vectors, spectrum.mean_degree)
        if explained_share(space, vectors, image, spectrum.values) < 0.25:
            raise InputError(
                "New nodes are placed by their links to the fitted nodes. Those are not in this graph, with "
                "their edges and under the same ids: keep them in it, or fit again."
            )
        return image

    def _features(self, space: Workspace, graph: Graph, groups: list[list[views.NodeView]]) -> np.ndarray:
        parts = (
            space.map(mixed, *(view.rows for view in group), mix=mix)
            for group, mix in zip(groups, self._mixes, strict=True)
        )
        return np.hstack([space.result(part)[: graph.n_shown] for part in parts])

    def _place(self, graph: Graph) -> AbstractContextManager[Workspace]:
        columns = COLUMNS_AT_ONCE + 6 * self.n_dimensions
        return place(graph, device=self.device, n_jobs=self.n_jobs, columns=columns)

    def _fitted_keys(self) -> pd.Index:
        """They are slow to make for a large graph, so a fit keeps only its ids and types."""
        return self._ids if self._types is None else _node_keys(self._ids, self._types)

    def _state(self) -> dict[str, Any]:
        parts = {
            "attribute_map": self._mapping,
            "slopes": self._slopes,
            "spectrum": self._spectrum,
            "target": self._target,
            "tolerance": self._tolerance,
            "mixes": self._mixes,
            "ids": self._fitted_keys().tolist(),
            "embedding": self.embedding_,
        }
        return to_plain(parts)

    def _restore(self, state: dict[str, Any]) -> None:
        self._mapping = from_plain(AttributeMap, state["attribute_map"])
        self._slopes = state["slopes"]
        self._spectrum = from_plain(Spectrum, state["spectrum"])
        self._target = from_plain(TargetAxes, state["target"])
        self._tolerance = state["tolerance"]
        self._mixes = from_plain(list[Mix], state["mixes"])
        self._ids = pd.Index(state["ids"])
        self._types = None
        self.embedding_ = state["embedding"]


def _node_keys(ids: pd.Index, types: pd.Categorical) -> pd.Index:
    """Each node's type and id as text: ids repeat between types."""
    return pd.Index(types.astype(str)) + ":" + ids.astype(str)
