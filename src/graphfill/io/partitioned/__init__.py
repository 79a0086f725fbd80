"""Partitioned Parquet in and out, on a Dask cluster. No process holds all the edges or all the attributes."""

from graphfill.errors import require_extra

require_extra("distributed", "distributed", "Partitioned Parquet")

from graphfill.io.partitioned.reading import read_partitioned  # noqa: E402
from graphfill.io.partitioned.writing import write_partitioned  # noqa: E402

__all__ = ["read_partitioned", "write_partitioned"]
