"""Read graphs from files, and write results."""

from graphfill.ingest.options import ReadOptions
from graphfill.io.reading import read
from graphfill.io.writing import write

__all__ = ["ReadOptions", "read", "write"]
