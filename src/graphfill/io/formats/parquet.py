"""A Parquet file or folder as one long table, from which any range of rows can be read."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple, Self

import pyarrow as pa
from pyarrow import dataset, parquet

from graphfill.columns.cells import is_text
from graphfill.errors import InputError
from graphfill.ingest.names import IDS, distinct_names, named, named_ends
from graphfill.ingest.objects import plain_arrow
from graphfill.ingest.table import Table
from graphfill.io.files import PARQUET, existing, refusing
from graphfill.io.formats.parts import VERSIONED, Partition, delta_files, partition, visible_files

RUN_CELLS, FEWEST_ROWS, MOST_ROWS = 2**22, 2**10, 2**18
# Spark's INT96 dates run to the year 9999, and nanoseconds end in 2262.
_INT96 = {"coerce_int96_timestamp_unit": "us"}
_UNNAMED_INDEX = "__index_level_0__"


class RowGroup(NamedTuple):
    """Rows `start` up to `stop` of the whole table.

    `implied` has the columns that the file does not store: a value from a folder named KEY=VALUE, or a range.
    """

    file: str
    implied: dict[str, Any]
    number: int
    start: int
    stop: int


@dataclass(frozen=True)
class Rows:
    """Rows `start` up to `stop` of the table at `path`. It is small: only reading touches the data."""

    path: Path
    schema: pa.Schema
    groups: list[RowGroup]
    start: int
    stop: int

    @classmethod
    def open(cls, path: str | os.PathLike[str]) -> Self:
        """Read the footers. The table has every column of every part."""
        found = existing(path).resolve()
        groups, schemas, stop = [], [], 0
        with refusing(found, "Parquet", pa.ArrowException):
            if not (files := _files(found)):
                raise InputError(f"{path} holds no Parquet files.")
            parts = dataset.dataset(list(map(str, files)), format=dataset.ParquetFileFormat(**_INT96))
            for part, keys in zip(parts.get_fragments(), files.values(), strict=True):
                stored = part.physical_schema
                ranges = _index_ranges(stored, part.metadata.num_rows)
                schemas += [pa.schema((name, pa.int64()) for name in ranges), stored]
                implied = keys | ranges
                for group in part.row_groups:
                    groups.append(RowGroup(part.path, implied, group.id, stop, stop := stop + group.num_rows))
                    implied = _after(implied, group.num_rows)
        try:
            schema = pa.unify_schemas(schemas, promote_options="permissive")
        except pa.ArrowException as error:
            raise InputError(f"The columns of {path} do not make one table: {error}") from None
        fields = {field.name: field for field in schema}
        for name in dict.fromkeys(name for keys in files.values() for name in keys):
            fields.setdefault(name, pa.field(name, pa.string()))
        fields.pop("__null_dask_index__", None)
        if named(list(fields), IDS) or named_ends(list(fields)):
            fields.pop(_UNNAMED_INDEX, None)
        return cls(found, pa.schema(fields.values()), groups, 0, stop)

    def __len__(self) -> int:
        return self.stop - self.start

    def __getitem__(self, span: slice) -> Self:
        rows = range(self.start, self.stop)[span]
        groups = [group for group in self.groups if group.start < rows.stop and rows.start < group.stop]
        return replace(self, groups=groups, start=rows.start, stop=rows.stop)

    def runs(self, columns: list[str] | None = None) -> Iterator[pa.Table]:
        """The rows a few at a time, so that even a file of one row group is never all in memory."""
        header = self._header(columns)
        size = run_rows(len(header))
        stored = [field.name for field in header.values()]
        with refusing(self.path, "Parquet", pa.ArrowException):
            for name, groups in groupby(self.groups, lambda group: group.file):
                with parquet.ParquetFile(name, buffer_size=2**16, pre_buffer=False, **_INT96) as file:
                    for group in groups:
                        at = group.start
                        for batch in file.iter_batches(size, [group.number], stored, use_threads=False):
                            if (skip := max(0, self.start - at)) < len(batch):
                                implied = _after(group.implied, at + skip - group.start)
                                yield _conformed(batch[skip : self.stop - at], header, implied)
                            if (at := at + len(batch)) >= self.stop:
                                break
        pa.default_memory_pool().release_unused()

    def read(self, columns: list[str] | None = None) -> pa.Table:
        """All of the rows at once."""
        empty = _conformed(pa.record_batch({}), self._header(columns), {})
        return pa.concat_tables([empty, *self.runs(columns)])

    def _header(self, columns: list[str] | None) -> dict[str, pa.Field]:
        """The stored fields, by the names that the rest of the package knows them by."""
        fields = dict(zip(distinct_names(self.schema.names), self.schema, strict=True))
        return fields if columns is None else {name: fields[name] for name in columns}

    def head(self, n_rows: int) -> Table:
        """The first rows, with what the files declare of their columns."""
        table = Table(str(self.path), self[:n_rows].read())
        if _UNNAMED_INDEX in table.names:
            table.last_resort_id, table.bookkeeping = _UNNAMED_INDEX, {_UNNAMED_INDEX: "pandas' row labels"}
        return table


def read_parquet(path: Path) -> Table:
    rows = Rows.open(path)
    table = rows.head(len(rows))
    texts = {column.name: "text" for column in table.cells.schema if is_text(column.type)}
    return replace(table, name=str(path), stored_types=texts)


def _files(path: Path) -> dict[Path, Partition]:
    if not path.is_dir():
        return {path: {}}
    if (path / "_delta_log").is_dir():
        return delta_files(path)
    for kind, mark in VERSIONED.items():
        if any(path.glob(mark)):
            raise InputError(f"{path} is {kind} table, which keeps old rows too. Export it as plain Parquet.")
    files = visible_files(path)
    # Hive and Athena give their files no suffix.
    files = [file for file in files if file.suffix.lower() in PARQUET] or files
    return {file: partition(path, file) for file in files}


def _index_ranges(schema: pa.Schema, n_rows: int) -> dict[str, range]:
    """pandas stores an index of evenly spaced numbers, such as the ids 0, 1, 2, in its metadata alone."""
    indexes = (schema.pandas_metadata or {}).get("index_columns", [])
    ranges = {
        str(index["name"]): range(index["start"], index["stop"], index["step"])
        for index in indexes
        if isinstance(index, dict) and index["name"]
    }
    return {name: ids for name, ids in ranges.items() if len(ids) == n_rows and name not in schema.names}


def run_rows(n_columns: int) -> int:
    """How many rows are handled at once."""
    return min(MOST_ROWS, max(FEWEST_ROWS, RUN_CELLS // max(1, n_columns)))


def _after(implied: dict[str, Any], n_rows: int) -> dict[str, Any]:
    return {name: value[n_rows:] if isinstance(value, range) else value for name, value in implied.items()}


def _conformed(batch: pa.RecordBatch, header: dict[str, pa.Field], implied: dict[str, Any]) -> pa.Table:
    """A file may lack a column, or store it in a narrower type than the others do."""
    stored = set(batch.schema.names)

    def column(name: str, kind: pa.DataType) -> pa.Array:
        if name in stored:
            return batch[name].cast(kind)
        if isinstance(value := implied.get(name), range):
            return pa.array(value[: len(batch)], kind)
        return pa.repeat(pa.scalar(value).cast(kind), len(batch))

    return plain_arrow(pa.table({name: column(field.name, field.type) for name, field in header.items()}))
