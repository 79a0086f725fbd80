from graphfill.ingest.table import Table as Sheet

__all__ = ["Sheet"]
