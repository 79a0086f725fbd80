"""A Parquet file or folder as one long table, from which any range of rows can be read."""

import os
import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple, Self

import pyarrow as pa
from pyarrow import dataset

from graphfill.errors import InputError
from graphfill.io.files import refusing
from graphfill.tables.objects import plain_arrow
from graphfill.tables.sheet import Sheet

BATCH_ROWS = 2**16
HEAD_ROWS = 20_000


class RowGroup(NamedTuple):
    """`start` is the number of its first row in the whole table."""

    file: dataset.ParquetFileFragment
    number: int
    start: int
    stop: int


@dataclass(frozen=True)
class Rows:
    """Rows `start` up to `stop` of the table at `path`. It is small: only `read` touches the data."""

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
                schemas.append(file.physical_schema)
                for group in file.row_groups:
                    groups.append(RowGroup(file, group.id, stop, stop := stop + group.num_rows))
            if not schemas:
                raise InputError(f"{path} holds no Parquet files.")
            schema = pa.unify_schemas([files.schema, *schemas], promote_options="permissive")
        # Dask and pandas store an index without a name under a name of this form.
        return cls(
            found,
            pa.schema(x for x in schema if not re.fullmatch(r"__\w*index\w*__", x.name)),
            groups,
            0,
            stop,
        )

    def __len__(self) -> int:
        return self.stop - self.start

    def __getitem__(self, span: slice) -> Self:
        rows = range(self.start, self.stop)[span]
        groups = [group for group in self.groups if group.start < rows.stop and rows.start < group.stop]
        return replace(self, groups=groups, start=rows.start, stop=rows.stop)

    def read(self, columns: list[str] | None = None) -> pa.Table:
        """The rows, in batches, so that even a file of one row group is never all in memory."""
        stored = dict(
            zip(plain_arrow(self.schema.empty_table()).column_names, self.schema.names, strict=True)
        )
        names = list(stored) if columns is None else columns
        chosen = [stored[name] for name in names]
        kept = self.schema.empty_table().select(chosen).to_batches()
        with refusing(self.path, "Parquet", pa.ArrowException):
            for group in self.groups:
                at = group.start
                batches = group.file.subset(row_group_ids=[group.number]).to_batches(
                    self.schema, chosen, batch_size=BATCH_ROWS, batch_readahead=0, use_threads=False
                )
                for batch in batches:
                    if at + len(batch) > self.start:
                        kept.append(batch[max(0, self.start - at) : self.stop - at])
                    if (at := at + len(batch)) >= self.stop:
                        break
        table = pa.Table.from_batches(kept, pa.schema(map(self.schema.field, chosen)))
        return plain_arrow(table).rename_columns(names)

    def head(self) -> Sheet:
        """The first rows, from which the columns' roles are found."""
        return Sheet(str(self.path), self[:HEAD_ROWS].read())


def _in_natural_order(name: str) -> list[str | int]:
    return [int(part) if number % 2 else part for number, part in enumerate(re.split(r"(\d+)", name))]
