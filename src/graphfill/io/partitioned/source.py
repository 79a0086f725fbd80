"""A Parquet file or folder as one long table, from which any range of rows can be read."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple, Self

import pyarrow as pa
from pyarrow import dataset, parquet

from graphfill.errors import InputError
from graphfill.ingest.names import distinct_names
from graphfill.ingest.objects import plain_arrow
from graphfill.ingest.sheet import Sheet
from graphfill.io.files import refusing
from graphfill.io.formats.pandas_index import index_ranges

RUN_CELLS, FEWEST_ROWS, MOST_ROWS = 2**22, 2**10, 2**18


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
        """Read the footers. Files are taken in the order of their names, with part 9 before part 10."""
        found = Path(path).expanduser().resolve()
        if not found.exists():
            raise InputError(f"{path} does not exist.")
        groups, schemas, stop = [], [], 0
        with refusing(found, "Parquet", pa.ArrowException):
            files = dataset.dataset(found, format="parquet", partitioning="hive")
            for file in sorted(files.get_fragments(), key=lambda file: _in_natural_order(file.path)):
                ranges = index_ranges(file.physical_schema, file.metadata.num_rows)
                schemas += [file.physical_schema, pa.schema((name, pa.int64()) for name in ranges)]
                implied = dataset.get_partition_keys(file.partition_expression) | ranges
                for group in file.row_groups:
                    groups.append(RowGroup(file.path, implied, group.id, stop, stop := stop + group.num_rows))
                    implied = _after(implied, group.num_rows)
            if not schemas:
                raise InputError(f"{path} holds no Parquet files.")
            schema = pa.unify_schemas([files.schema, *schemas], promote_options="permissive")
        # Dask and pandas store an index without a name under a name of this form.
        fields = (field for field in schema if not re.fullmatch(r"__\w*index\w*__", field.name))
        return cls(found, pa.schema(fields), groups, 0, stop)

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
            for group in self.groups:
                at = group.start
                with parquet.ParquetFile(group.file, buffer_size=2**16, pre_buffer=False) as file:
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

    def head(self, n_rows: int) -> Sheet:
        """The first rows, from which the columns' roles are found."""
        return Sheet(str(self.path), self[:n_rows].read())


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
        return pa.repeat(pa.scalar(value, kind), len(batch))

    return plain_arrow(pa.table({name: column(field.name, field.type) for name, field in header.items()}))


def _in_natural_order(name: str) -> list[str | int]:
    return [int(part) if number % 2 else part for number, part in enumerate(re.split(r"(\d+)", name))]
