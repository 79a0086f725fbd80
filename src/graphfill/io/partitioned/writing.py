"""Write a partitioned table as a folder of Parquet files, whole or not at all."""

import os
import re
from collections.abc import Iterable, Mapping
from functools import partial
from itertools import chain
from pathlib import Path

import pyarrow as pa
from pyarrow import parquet

from graphfill.graph.partitioned import PartitionedTable
from graphfill.io.writers.folders import safe_names
from graphfill.utils.atomic import is_browser_file, replacing_folder


def write_partitioned(
    table: PartitionedTable | Mapping[str, PartitionedTable], folder: str | os.PathLike[str]
) -> None:
    """Have each worker write its partitions into `folder`, which every worker must see under the same path.

    The files' names are in node order. A dict of tables by node type gives a folder for each inside `folder`.
    An earlier output is replaced, but no other folder that holds files.
    """
    if isinstance(table, PartitionedTable):
        tables = {"": table}
    else:
        tables = dict(zip(safe_names(table, 60), table.values(), strict=True))
    with replacing_folder(Path(folder), is_our_part) as scratch:
        writes = []
        for name, own in tables.items():
            (scratch / name).mkdir(exist_ok=True)
            own.workers.require_shared(scratch / name)
            for number, part in enumerate(own.arguments):
                writes.append(
                    own.submit(part, partial(_write, scratch / name / f"graphfill-{number:05}.parquet"))
                )
        try:
            own.workers.finish(writes)
        finally:
            writes.clear()  # After an error, the other partitions must not start.


def is_our_part(path: Path) -> bool:
    """Whether `write_partitioned` made this file, or this folder of a node type."""
    if path.is_dir():
        files = [file for file in path.iterdir() if not is_browser_file(file)]
        return bool(files) and all(file.is_file() and is_our_part(file) for file in files)
    return re.fullmatch(r"graphfill-\d{5}\.parquet", path.name) is not None


def _write(path: Path, runs: Iterable[pa.Table]) -> None:
    tables = iter(runs)
    first = next(tables)
    with parquet.ParquetWriter(path, first.schema) as writer:
        for table in chain([first], tables):
            writer.write_table(table)
