"""Public benchmark graphs by name, and seeded synthetic ones."""

from graphfill.datasets.public import load
from graphfill.datasets.synthetic import Planted, planted_graph

__all__ = ["Planted", "load", "planted_graph"]
