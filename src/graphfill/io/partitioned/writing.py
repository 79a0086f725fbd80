"""Write a partitioned table as a folder of Parquet files, whole or not at all."""

import os
import re
import shutil
import uuid
from collections.abc import Callable, Iterable
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import pyarrow as pa
from pyarrow import parquet

from graphfill.errors import InputError
from graphfill.graph.partitioned import PartitionedTable
from graphfill.utils.atomic import check_writable

PART_NAME = "graphfill-{:05}.parquet"


def write_partitioned(table: PartitionedTable, folder: str | os.PathLike[str]) -> None:
    """Have each worker write its partitions into `folder`, which every worker must see under the same path.

    The files' names are in node order. An earlier output is replaced, but no other folder that holds files.
    """
    target = check_folder(folder)
    scratch, earlier = (target.with_name(f".{uuid.uuid4().hex}") for _ in range(2))
    scratch.mkdir()
    writes = []
    try:
        if target.is_dir():
            shutil.copymode(target, scratch)
        table.workers.require_shared(scratch)
        paths = [scratch / PART_NAME.format(part) for part in range(table.n_partitions)]
        writes = table.workers.map(partial(_write_part, table.runs), paths, *table.arguments)
        table.workers.finish(writes)
        if target.exists():
            target.rename(earlier)
        scratch.rename(target)
    finally:
        writes.clear()
        if earlier.exists() and not target.exists():
            earlier.rename(target)
        if earlier.is_file():
            earlier.unlink()
        for leftover in (scratch, earlier):
            shutil.rmtree(leftover, ignore_errors=True)


def check_folder(folder: str | os.PathLike[str], inputs: Iterable[Path] = ()) -> Path:
    """Refuse, before any work, a folder that cannot be written or whose replacement would lose other data."""
    target = Path(folder).expanduser().resolve()
    for source in (path.expanduser().resolve() for path in inputs):
        if target.is_relative_to(source) or source.is_relative_to(target):
            raise InputError(f"Cannot write {folder}: this run reads {source}. Choose another name.")
    if not target.is_dir():
        check_writable(target)
    elif strangers := [path.name for path in target.iterdir() if not _is_part(path)]:
        raise InputError(
            f"Cannot replace the folder {folder}: it holds {strangers[0]!r}. Choose another name."
        )
    elif not all(os.access(path, os.W_OK) for path in (target, target.parent)):
        raise InputError(f"Cannot write {folder}: it is read-only.")
    return target


def _write_part(runs: Callable[..., Iterable[pa.Table]], path: Path, *arguments: Any) -> None:
    tables = iter(runs(*arguments))
    first = next(tables)
    with parquet.ParquetWriter(path, first.schema) as writer:
        for table in chain([first], tables):
            writer.write_table(table)


def _is_part(path: Path) -> bool:
    return path.is_file() and re.fullmatch(r"graphfill-\d{5}\.parquet", path.name) is not None
