"""Nodes: the id column, a row per node, and the column of types."""
