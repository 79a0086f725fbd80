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
from graphfill.ingest.arrow_types import plain_arrow
from graphfill.ingest.names import IDS, distinct_names, named, named_ends
from graphfill.ingest.table import Table
from graphfill.io.files import PARQUET, existing, refusing
from graphfill.io.formats.delta import delta_dataset, is_delta_table
from graphfill.io.formats.parts import VERSIONED, natural_order, partition, stacking_notes, visible_files

RUN_CELLS = 2**22
SHORTEST_RUN = 2**10
LONGEST_RUN = 2**18
# Spark's INT96 dates run to the year 9999, and nanoseconds end in 2262.
_INT96_UNIT = "us"
_UNNAMED_INDEX = "__index_level_0__"


class _PartFile(NamedTuple):
    """`implied` has the columns that the file does not store: a partition's value, or a range of ids."""

    path: str
    fragment: dataset.ParquetFileFragment
    implied: dict[str, Any]


class RowGroup(NamedTuple):
    """Rows `start` up to `stop` of the whole table, and for them the file's `implied` columns."""

    file: str
    implied: dict[str, Any]
    number: int
    start: int
    stop: int


@dataclass(frozen=True)
class ParquetRows:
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
        with refusing(found, "Parquet", pa.ArrowException):
            schema, files = _delta_parts(found) if is_delta_table(found) else _plain_parts(found)
            groups = list(_row_groups(files))
        return cls(found, schema, groups, start=0, stop=groups[-1].stop if groups else 0)

    def __len__(self) -> int:
        return self.stop - self.start

    def __getitem__(self, span: slice) -> Self:
        rows = range(self.start, self.stop)[span]
        groups = [group for group in self.groups if group.start < rows.stop and rows.start < group.stop]
        return replace(self, groups=groups, start=rows.start, stop=rows.stop)

    def runs(self, columns: list[str] | None = None) -> Iterator[pa.Table]:
        """The rows a few at a time, so that even a file of one row group is never all in memory."""
        header = self._header(columns)
        with refusing(self.path, "Parquet", pa.ArrowException):
            for name, groups in groupby(self.groups, lambda group: group.file):
                with parquet.ParquetFile(
                    name, buffer_size=2**16, pre_buffer=False, coerce_int96_timestamp_unit=_INT96_UNIT
                ) as file:
                    for group in groups:
                        yield from self._group_runs(file, group, header)
        pa.default_memory_pool().release_unused()

    def _group_runs(
        self, file: parquet.ParquetFile, group: RowGroup, header: dict[str, pa.Field]
    ) -> Iterator[pa.Table]:
        stored = [field.name for field in header.values()]
        batch_start = group.start
        for batch in file.iter_batches(run_rows(len(header)), [group.number], stored, use_threads=False):
            first = max(self.start, batch_start)
            wanted = batch[first - batch_start : self.stop - batch_start]
            if len(wanted):
                yield _conformed(wanted, header, _after(group.implied, first - group.start))
            batch_start += len(batch)
            if batch_start >= self.stop:
                return

    def read(self, columns: list[str] | None = None) -> pa.Table:
        """All of the rows at once."""
        empty = pa.table({name: pa.nulls(0, field.type) for name, field in self._header(columns).items()})
        return pa.concat_tables([plain_arrow(empty), *self.runs(columns)])

    def _header(self, columns: list[str] | None) -> dict[str, pa.Field]:
        """The stored fields, by the names that the rest of the package knows them by."""
        fields = dict(zip(distinct_names(self.schema.names), self.schema, strict=True))
        return fields if columns is None else {name: fields[name] for name in columns}

    def head(self, n_rows: int) -> Table:
        """The first rows, with what the files declare of their columns."""
        notes = stacking_notes(self.path, len({group.file for group in self.groups}))
        table = Table(str(self.path), self[:n_rows].read(), typed=True, notes=notes)
        if _UNNAMED_INDEX not in table.names:
            return table
        return replace(
            table, last_resort_id=_UNNAMED_INDEX, bookkeeping={_UNNAMED_INDEX: "pandas' row labels"}
        )


def read_parquet(path: Path) -> Table:
    rows = ParquetRows.open(path)
    table = rows.head(len(rows))
    texts = {column.name: "text" for column in table.cells.schema if is_text(column.type)}
    return replace(table, name=str(path), stored_types=texts)


def run_rows(n_columns: int) -> int:
    """How many rows are handled at once."""
    return min(LONGEST_RUN, max(SHORTEST_RUN, RUN_CELLS // max(1, n_columns)))


def _delta_parts(folder: Path) -> tuple[pa.Schema, list[_PartFile]]:
    table = delta_dataset(folder)
    files = []
    for fragment in sorted(table.get_fragments(), key=lambda fragment: natural_order(Path(fragment.path))):
        # The expression also holds statistics, which look the same for a column of one value.
        values = dataset.get_partition_keys(fragment.partition_expression)
        implied = {
            name: value for name, value in values.items() if name not in fragment.physical_schema.names
        }
        files.append(_PartFile(str(folder / fragment.path), fragment, implied))
    return table.schema, files


def _plain_parts(path: Path) -> tuple[pa.Schema, list[_PartFile]]:
    paths = _parquet_files(path) if path.is_dir() else [path]
    file_format = dataset.ParquetFileFormat(coerce_int96_timestamp_unit=_INT96_UNIT)
    fragments = dataset.dataset(list(map(str, paths)), format=file_format).get_fragments()
    files = []
    schemas = []
    partition_columns: dict[str, pa.Field] = {}
    for file, fragment in zip(paths, fragments, strict=True):
        ranges = _index_ranges(fragment.physical_schema, fragment.metadata.num_rows)
        values = partition(path, file) if path.is_dir() else {}
        files.append(_PartFile(str(file), fragment, {**values, **ranges}))
        schemas += [pa.schema((name, pa.int64()) for name in ranges), fragment.physical_schema]
        partition_columns |= {name: pa.field(name, pa.string()) for name in values}
    try:
        fields = {field.name: field for field in pa.unify_schemas(schemas, promote_options="permissive")}
    except pa.ArrowException as error:
        raise InputError(f"The columns of {path} do not make one table: {error}") from None
    for name, field in partition_columns.items():
        fields.setdefault(name, field)
    fields.pop("__null_dask_index__", None)
    if named(list(fields), IDS) or named_ends(list(fields)):
        fields.pop(_UNNAMED_INDEX, None)
    return pa.schema(fields.values()), files


def _parquet_files(folder: Path) -> list[Path]:
    for kind, mark in VERSIONED.items():
        if any(folder.glob(mark)):
            raise InputError(
                f"{folder} is {kind} table, which keeps old rows too. Export it as plain Parquet."
            )
    files = visible_files(folder)
    if not files:
        raise InputError(f"{folder} holds no Parquet files.")
    # Hive and Athena give their files no suffix.
    return [file for file in files if file.suffix.lower() in PARQUET] or files


def _row_groups(files: list[_PartFile]) -> Iterator[RowGroup]:
    start = 0
    for file in files:
        implied = file.implied
        for group in file.fragment.row_groups:
            yield RowGroup(file.path, implied, number=group.id, start=start, stop=start + group.num_rows)
            implied = _after(implied, group.num_rows)
            start += group.num_rows


def _index_ranges(schema: pa.Schema, n_rows: int) -> dict[str, range]:
    """pandas stores an index of evenly spaced numbers, such as the ids 0, 1, 2, in its metadata alone."""
    indexes = (schema.pandas_metadata or {}).get("index_columns", [])
    ranges = {
        str(index["name"]): range(index["start"], index["stop"], index["step"])
        for index in indexes
        if isinstance(index, dict) and index["name"]
    }
    return {name: ids for name, ids in ranges.items() if len(ids) == n_rows and name not in schema.names}


def _after(implied: dict[str, Any], n_rows: int) -> dict[str, Any]:
    return {name: value[n_rows:] if isinstance(value, range) else value for name, value in implied.items()}


def _conformed(batch: pa.RecordBatch, header: dict[str, pa.Field], implied: dict[str, Any]) -> pa.Table:
    """A file may lack a column, or store it in a narrower type than the others do."""
    stored = set(batch.schema.names)
    columns = {}
    for name, field in header.items():
        value = implied.get(field.name)
        if field.name in stored:
            columns[name] = batch[field.name].cast(field.type)
        elif isinstance(value, range):
            columns[name] = pa.array(value[: len(batch)], field.type)
        elif value is None:
            columns[name] = pa.nulls(len(batch), field.type)
        else:
            columns[name] = pa.repeat(pa.scalar(value).cast(field.type), len(batch))
    return plain_arrow(pa.table(columns))
