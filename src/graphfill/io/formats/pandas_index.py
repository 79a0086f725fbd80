"""The ids that pandas leaves out of a Parquet file's columns."""

import pyarrow as pa


def index_ranges(schema: pa.Schema, n_rows: int) -> dict[str, range]:
    """pandas stores an index of evenly spaced numbers, such as the ids 0, 1, 2, in its metadata alone."""
    indexes = (schema.pandas_metadata or {}).get("index_columns", [])
    ranges = {
        str(index["name"]): range(index["start"], index["stop"], index["step"])
        for index in indexes
        if isinstance(index, dict) and index["name"]
    }
    return {name: ids for name, ids in ranges.items() if len(ids) == n_rows and name not in schema.names}
