"""The graphs that methods take: in memory, or in parts on a Dask cluster."""

from graphfill.graph.graph import Graph, as_graph
from graphfill.graph.protocol import GraphLike

__all__ = ["Graph", "GraphLike", "as_graph"]
