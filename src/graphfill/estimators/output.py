"""scikit-learn's `set_output`, for estimators whose input is a graph and whose rows are its nodes."""

from typing import Any, Self

import pandas as pd
from sklearn import get_config
from sklearn.utils import TransformerTags

from graphfill.graph import Graph
from graphfill.ingest.objects import frame_table
from graphfill.utils.parameters import check_choice


class FrameOutput:
    """A subclass supplies `get_feature_names_out`, and passes what it transforms through `_output`."""

    def set_output(self, *, transform: str | None = None) -> Self:
        """Have `transform` and `fit_transform` return "pandas" or "polars" frames, or the "default".

        A matrix's pandas frame is indexed by the nodes' ids. In Polars, a column of mixed types is text.
        None changes nothing.
        """
        if transform is not None:
            check_choice("transform", transform, ("default", "pandas", "polars"))
            self._sklearn_output_config = {"transform": transform}
        return self

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()  # type: ignore[misc]
        tags.transformer_tags = TransformerTags(preserves_dtype=[])
        return tags

    def get_feature_names_out(self, input_features: Any = None) -> Any:
        raise NotImplementedError

    def _output(self, result: Any, graph: Graph) -> Any:
        """An array of shape (n_nodes, any), a frame or a dict of frames, in the container asked for."""
        own_choice = getattr(self, "_sklearn_output_config", {}).get("transform")
        wanted = own_choice or get_config()["transform_output"]
        if wanted == "default":
            return result
        if isinstance(result, dict):
            return {name: self._output(frame, graph) for name, frame in result.items()}
        if not isinstance(result, pd.DataFrame):
            ids = graph.ids[~graph.auxiliary]
            result = pd.DataFrame(result, index=ids, columns=self.get_feature_names_out(), copy=False)
        if wanted == "pandas":
            return result
        import polars

        return polars.from_arrow(frame_table(result, "The result").cells)
