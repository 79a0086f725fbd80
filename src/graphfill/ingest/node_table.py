"""The user's node table, held in Arrow. With a table per node type, it is those tables stacked."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
import pyarrow as pa

from graphfill.columns import Encoding, Field
from graphfill.columns.cells import Cells
from graphfill.columns.decimals import Notation
from graphfill.errors import InputError
from graphfill.ingest.database_table import DatabaseTable
from graphfill.ingest.ids import id_texts, id_values
from graphfill.ingest.names import find_column, named, plain
from graphfill.ingest.restoring import to_frame, to_series
from graphfill.ingest.table import FrameMetadata, Table


class Part(NamedTuple):
    """A type's rows in a stacked table, the stacked name of each of its columns, and its table's header."""

    rows: slice
    names: dict[str, str]
    table: "NodeTable"


class Key(NamedTuple):
    """What a column that made a `relation` refers to.

    `unmatched` is true for each row whose value names no row. For a composite key, the column joins the
    cells of a row of `referenced`, whose columns are named as those that they fill. If it is
    `mutual`, an edge tells of the column at both its ends.
    """

    relation: str
    unmatched: np.ndarray | None = None
    referenced: pa.Table | None = None
    mutual: bool = False


@dataclass(frozen=True)
class NodeTable:
    """A row per node. What the source declared is as in `Table`.

    Attributes
    ----------
    edge_decimal : the decimal mark of an edge list that was saved in the same way
    given : false if there was no table, so that it holds only the ids that the edges name
    added : the columns that were not the user's, such as row numbers for ids, which a filled table omits
    parts : node type to its `Part`, if each type has a table of its own
    applies : column to the node types that have it, if not all do
    keys : column to the `Key` that it is
    """

    cells: pa.Table
    id_column: str
    name: str = "The node table"
    drawing: tuple[str, ...] = ()
    bookkeeping: Mapping[str, str] = field(default_factory=dict)
    kinds: Mapping[str, str] = field(default_factory=dict)
    stored_types: Mapping[str, str] = field(default_factory=dict)
    metadata: FrameMetadata | None = None
    notation: Notation = "plain"
    edge_decimal: str | None = None
    given: bool = True
    added: tuple[str, ...] = ()
    parts: Mapping[str, Part] = field(default_factory=dict)
    applies: Mapping[str, list[str]] = field(default_factory=dict)
    keys: Mapping[str, Key] = field(default_factory=dict)
    database_table: DatabaseTable | None = None
    typed: bool = False

    @classmethod
    def of(cls, table: Table) -> Self:
        """A table whose rows are settled. Without an id column, its nodes are numbered from 0."""
        cells, key, metadata = table.cells, table.id_column, table.metadata
        if metadata is not None:
            keys = [key, *(name for found in table.foreign_keys for name in found.columns)]
            if metadata.index_column is not None and metadata.index_column not in keys:
                cells, metadata = (
                    cells.drop_columns(metadata.index_column),
                    replace(metadata, index_column=None),
                )
            if (table.dropped or table.merged) and not metadata.index_column:
                metadata = replace(metadata, index=None)
        added: tuple[str, ...] = ()
        if key is None:
            numbered = replace(table, cells=cells)
            key = numbered.prepend("row", pa.array(np.arange(len(cells))))
            cells, added = numbered.cells, (key,)
        declared = tuple(table.drawing), table.bookkeeping, table.kinds, table.stored_types
        return cls(
            cells,
            key,
            table.name,
            *declared,
            metadata,
            table.notation,
            added=added,
            database_table=table.database_table,
            typed=table.typed,
        )

    @cached_property
    def _spellings(self) -> tuple[set[str], dict[str, str | None]]:
        names = self.cells.column_names
        loose: dict[str, str | None] = {}
        for name in names:
            loose[plain(name)] = None if plain(name) in loose else name
        return set(names), loose

    def own_name(self, name: str) -> str | None:
        """The column that a model calls `name`: `Age` serves for `age`."""
        exact, loose = self._spellings
        return name if name in exact else loose.get(plain(name))

    def columns(self, names: Iterable[str]) -> dict[str, Cells]:
        """Those of the named columns that the table has."""
        return {name: Cells.of(self.cells[own]) for name in names if (own := self.own_name(name))}

    def find(self, wanted: str | int, flag: str) -> list[str]:
        """The column that the user means, or with several tables those: `GenreId` or `Track.GenreId`."""
        if self.parts and not self.own_name(str(wanted)):
            spelling = [plain(str(wanted))]
            found = [part.names[x] for part in self.parts.values() for x in named(list(part.names), spelling)]
            if found := [name for name in found if self.own_name(name)]:
                return found
        # A number counts the user's columns, so those that we added go last.
        names = sorted(self.cells.column_names, key=self.added.__contains__)
        return [find_column(names, wanted, flag, self.name)]

    def find_fields(self, encoding: Encoding, wanted: str, flag: str) -> list[Field]:
        """The fields of `encoding` that the user means. A column that is not modelled is refused."""
        names = self.find(wanted, flag)
        fields = [field for field in encoding.fields if self.own_name(field.name) in names]
        if not fields:
            reason = encoding.carried.get(names[0], "not in the model")
            raise InputError(f"Column {names[0]!r} ({flag}) is only carried along: {reason}. See --kind.")
        return fields

    def take(self, names: Sequence[str], rows: np.ndarray) -> pa.Table:
        """The cells in these columns and rows. A column that the table lacks is null."""
        columns = []
        for name in names:
            own_name = self.own_name(name)
            columns.append(self.cells[own_name].take(rows) if own_name else pa.nulls(len(rows)))
        return pa.table(columns, names=list(names))

    def ids(self) -> pd.Index:
        """The id column's values."""
        values = id_values(self.cells[self.id_column], f"Column {self.id_column!r} of {self.name}")
        values = values if pa.types.is_integer(values.type) else id_texts(values)
        return pd.Index(to_series(values), name=self.id_column)

    def blanked(self, keep: Mapping[str, np.ndarray]) -> Self:
        """A copy with only the rows that `keep` marks left in each of its columns."""
        rows = np.arange(len(self.cells))
        keep = {self.own_name(name) or "": mask for name, mask in keep.items()}
        for name, key in self.keys.items():
            if key.referenced is not None and name in keep:
                keep |= dict.fromkeys(key.referenced.column_names, keep[name])
        columns = [
            column.take(pa.array(rows, mask=~keep[name])) if name in keep else column
            for name, column in zip(self.cells.column_names, self.cells.columns, strict=True)
        ]
        return replace(self, cells=pa.table(columns, names=self.cells.column_names))

    def split(self, cells: pa.Table) -> dict[str, pa.Table]:
        """Each type's own rows and columns of the stacked `cells`, under their own names."""
        present, tables = set(cells.column_names), {}
        for node_type, (rows, names, table) in self.parts.items():
            own = {name: x for name, x in names.items() if x in present and name not in table.added}
            tables[node_type] = cells[rows].select(list(own.values())).rename_columns(list(own))
        return tables

    def to_frames(
        self, cells: pa.Table, ids: pd.Index, fields: Iterable[Field] = ()
    ) -> pd.DataFrame | dict[str, pd.DataFrame]:
        """`cells` as a frame like the user's, or as one per type. The numbers of `fields` become numeric."""
        modelled = {self.own_name(field.name) or "": field for field in fields}
        if not self.parts:
            own = cells.drop_columns([name for name in self.added if name in cells.column_names])
            return to_frame(own, self.metadata or FrameMetadata(), ids[: len(cells)], modelled)
        frames = {}
        for node_type, own in self.split(cells).items():
            rows, names, table = self.parts[node_type]
            metadata = table.metadata or FrameMetadata()
            own_fields = {name: modelled[x] for name, x in names.items() if x in modelled}
            index = pd.Index(to_series(own[metadata.index_column])) if metadata.index_column else ids[rows]
            frames[node_type] = to_frame(own, metadata, index, own_fields)
        return frames


def stacked(tables: Mapping[str, NodeTable]) -> NodeTable:
    """One table whose first column has each node's own id, and whose others are named TYPE.COLUMN."""
    ids = [id_values(table.cells[table.id_column], table.name).combine_chunks() for table in tables.values()]
    whole = all(pa.types.is_signed_integer(own.type) or not len(own) for own in ids)
    columns = {"id": pa.chunked_array([own.cast(pa.int64()) if whole else id_texts(own) for own in ids])}
    n_rows, start = len(columns["id"]), 0
    parts, applies, keys = {}, {}, {}
    stored: dict[str, str] = {}
    drawing: list[str] = []
    for node_type, table in tables.items():
        rows = slice(start, start + len(table.cells))
        start = rows.stop
        names = {name: f"{node_type}.{name}" for name in table.cells.column_names}
        if clash := columns.keys() & names.values():
            raise InputError(
                f"Two tables have a column that is called {clash.pop()!r} with its table's name."
            )
        for name, column in zip(names.values(), table.cells.columns, strict=True):
            before, after = pa.nulls(rows.start, column.type), pa.nulls(n_rows - rows.stop, column.type)
            chunks = [chunk for chunk in (before, *column.chunks, after) if len(chunk)]
            columns[name], applies[name] = pa.chunked_array(chunks, column.type), [node_type]
        for name, (relation, unmatched, referenced, _) in table.keys.items():
            unmatched = None if unmatched is None else np.pad(unmatched, (rows.start, n_rows - rows.stop))
            if referenced is not None:
                referenced = referenced.rename_columns([names[own] for own in referenced.column_names])
            keys[names[name]] = Key(relation, unmatched, referenced)
        stored |= {names[name]: kind for name, kind in table.stored_types.items() if name in names}
        drawing += [names[name] for name in table.drawing if name in names]
        parts[node_type] = Part(rows, names, replace(table, cells=table.cells.schema.empty_table()))
    added = ("id", *(part.names[name] for part in parts.values() for name in part.table.added))
    return NodeTable(
        pa.table(columns),
        "id",
        "The graph",
        tuple(drawing),
        stored_types=stored,
        added=added,
        parts=parts,
        applies=applies,
        keys=keys,
    )
