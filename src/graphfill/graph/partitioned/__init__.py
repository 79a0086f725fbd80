"""A graph, and tables of results, that live in parts on a Dask cluster and are never gathered."""

from graphfill.graph.partitioned.graph import PartitionedGraph
from graphfill.graph.partitioned.results import PartitionedTable

__all__ = ["PartitionedGraph", "PartitionedTable"]
