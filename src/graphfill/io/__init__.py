"""Read graphs from files, and write results."""

from graphfill.io.reading import ReadOptions, read
from graphfill.io.writing import write

__all__ = ["ReadOptions", "read", "write"]
