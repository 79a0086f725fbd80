"""Fit the nodes in the order of their ids, so that the order of a file's rows cannot change the result."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from graphfill.compute.relations import Arcs
from graphfill.graph import Graph

MOST_SORTED_EDGES = 1_000_000
"""Sorting a larger graph would take about as long as clustering it."""


class SortedGraph:
    """A view of a graph whose node `i` is the graph's node ``order[i]``. Auxiliary nodes stay last."""

    def __init__(self, graph: Graph, order: np.ndarray) -> None:
        self.graph = graph
        self.order = order
        self.places = np.argsort(order).astype(graph.adjacency.indices.dtype)
        self.ids = graph.ids[order]
        self.node_types = graph.node_types[order]
        self.attributes = graph.attributes[order]
        self.known = graph.known[order]
        self.adjacency = self._sorted(graph.adjacency)
        self.relations = {}
        self.edge_values = {}
        for name, matrix in graph.relations.items():
            arcs = Arcs(matrix, graph.edge_values.get(name, {}))
            if matrix is graph.adjacency and not arcs.values:
                self.relations[name] = self.adjacency
            else:
                self.relations[name], self.edge_values[name] = arcs.rearranged(self._sorted)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.graph, name)

    def cells(self, names: Any, rows: np.ndarray) -> Any:
        return self.graph.cells(names, self.order[rows])

    def _sorted(self, matrix: sparse.csr_array) -> sparse.csr_array:
        rows = matrix[self.order]
        return sparse.csr_array(
            (rows.data, self.places[rows.indices], rows.indptr), rows.shape
        ).sorted_indices()


def in_id_order(graph: Any) -> Any:
    """A `SortedGraph`, or `graph` itself if it is in order, large or on a cluster."""
    if not isinstance(graph, Graph) or graph.n_edges > MOST_SORTED_EDGES:
        return graph
    order = np.lexsort([pd.factorize(graph.ids, sort=True)[0], graph.node_types.codes])
    return graph if (np.diff(order) > 0).all() else SortedGraph(graph, order)


def in_given_order(graph: Any, result: Any) -> Any:
    """A result with a row per node of `in_id_order`'s graph, in the order of the user's."""
    return result[graph.places] if isinstance(graph, SortedGraph) else result
