"""Public benchmark graphs by name, and seeded synthetic ones."""

from graphfill.datasets.synthetic import Planted, planted_graph

__all__ = ["Planted", "planted_graph"]
