"""The parts of a graph that a back end holds."""

from typing import Any, Protocol

import numpy as np
import pandas as pd
from scipy import sparse


class Placeable(Protocol):
    """A graph in memory, as far as `place` reads it."""

    adjacency: sparse.csr_array
    attributes: np.ndarray | sparse.csr_array
    known: np.ndarray
    node_types: pd.Categorical
    auxiliary: np.ndarray
    relations: dict[str, sparse.csr_array]
    edge_values: dict[str, dict[str, np.ndarray]]


def node_arrays(graph: Placeable) -> dict[str, Any]:
    """A graph's arrays with a row per node, by their names in a `Workspace`."""
    return {
        "attributes": graph.attributes,
        "known": graph.known,
        "node_type": graph.node_types.codes.astype(np.int32),
        "auxiliary": graph.auxiliary,
    }
