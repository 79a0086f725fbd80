"""A graph as sets of nodes by type, and the edges between them.

Work on one table then costs only that table.
"""

from graphfill.compute.typed.interface import EdgeSet, NodeSet, Step, TypedGraph

__all__ = ["EdgeSet", "NodeSet", "Step", "TypedGraph"]
