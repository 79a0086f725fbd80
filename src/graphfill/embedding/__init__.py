"""Features for another model."""

from graphfill.embedding.embedder import Embedder

__all__ = ["Embedder"]
