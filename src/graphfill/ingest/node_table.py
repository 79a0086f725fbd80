"""The user's node table, held in Arrow. With a table per node type, it is those tables stacked."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, partial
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
    database_edges: Table | None = None
    typed: bool = False

    @classmethod
    def of(cls, table: Table) -> Self:
        """A table whose rows are settled. Without an id column, its nodes are numbered from 0."""
        table = _with_index_settled(table)
        added: tuple[str, ...] = ()
        id_column = table.id_column
        if id_column is None:
            table = table.with_first_column("row", pa.array(np.arange(len(table.cells))))
            id_column = table.names[0]
            added = (id_column,)
        return cls(
            cells=table.cells,
            id_column=id_column,
            name=table.name,
            drawing=tuple(table.drawing),
            bookkeeping=table.bookkeeping,
            kinds=table.kinds,
            stored_types=table.stored_types,
            metadata=table.metadata,
            notation=table.notation,
            added=added,
            database_table=table.database_table,
            database_edges=table.database_edges,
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
        own_names = {name: self.own_name(name) for name in names}
        return {name: _cells_of(self.cells[own]) for name, own in own_names.items() if own}

    def find(self, wanted: str | int, flag: str) -> list[str]:
        """The column that the user means, or with several tables those: `GenreId` or `Track.GenreId`."""
        if self.parts and not self.own_name(str(wanted)):
            found = [
                part.names[name]
                for part in self.parts.values()
                for name in named(list(part.names), [plain(str(wanted))])
                if self.own_name(part.names[name])
            ]
            if found:
                return found
        # A number counts the user's columns, so those that we added go last.
        names = sorted(self.cells.column_names, key=lambda name: name in self.added)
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
        present = set(cells.column_names)
        tables = {}
        for node_type, part in self.parts.items():
            names = {
                own_name: stacked_name
                for own_name, stacked_name in part.names.items()
                if stacked_name in present and own_name not in part.table.added
            }
            tables[node_type] = cells.select(list(names.values()))[part.rows].rename_columns(list(names))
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
            part = self.parts[node_type]
            metadata = part.table.metadata or FrameMetadata()
            own_fields = {name: modelled[full] for name, full in part.names.items() if full in modelled}
            index = ids[part.rows]
            if metadata.index_column:
                index = pd.Index(to_series(own[metadata.index_column]))
            frames[node_type] = to_frame(own, metadata, index, own_fields)
        return frames


def _with_index_settled(table: Table) -> Table:
    """A frame's index stays a column only if it is a key, and is forgotten if it no longer fits the rows."""
    cells = table.cells
    metadata = table.metadata
    if metadata is None:
        return table
    keys = [table.id_column, *(name for key in table.foreign_keys for name in key.columns)]
    if metadata.index_column is not None and metadata.index_column not in keys:
        cells = cells.drop_columns(metadata.index_column)
        metadata = replace(metadata, index_column=None)
    if (table.dropped or table.merged) and not metadata.index_column:
        metadata = replace(metadata, index=None)
    return replace(table, cells=cells, metadata=metadata)


def _cells_of(column: pa.ChunkedArray) -> Cells:
    """A stacked column is blank for every type but one, so only the chunks that hold something are read."""
    is_filled = [chunk.null_count < len(chunk) for chunk in column.chunks]
    if all(is_filled) or not any(is_filled):
        return Cells.of(column)
    sizes = [len(chunk) for chunk in column.chunks]
    start = sum(sizes[: is_filled.index(True)])
    stop = len(column) - sum(sizes[::-1][: is_filled[::-1].index(True)])
    return Cells.of(column[start:stop]).padded(slice(start, stop), len(column))


def stacked(tables: Mapping[str, NodeTable]) -> NodeTable:
    """One table whose first column has each node's own id, and whose others are named TYPE.COLUMN."""
    columns = {"id": _stacked_ids(tables.values())}
    n_rows = len(columns["id"])
    # All the padding of one Arrow type is a view of the same nulls.
    nulls = cache(partial(pa.nulls, n_rows))
    parts: dict[str, Part] = {}
    keys: dict[str, Key] = {}
    start = 0
    for node_type, table in tables.items():
        part = Part(
            rows=slice(start, start + len(table.cells)),
            names={name: f"{node_type}.{name}" for name in table.cells.column_names},
            table=replace(table, cells=table.cells.schema.empty_table()),
        )
        for name, column in zip(part.names.values(), table.cells.columns, strict=True):
            if name in columns:
                raise InputError(f"Two tables have a column that is called {name!r} with its table's name.")
            blank = nulls(column.type)
            chunks = [blank[:start], *column.chunks, blank[part.rows.stop :]]
            columns[name] = pa.chunked_array([chunk for chunk in chunks if len(chunk)], column.type)
        keys |= {part.names[name]: _stacked_key(key, part, n_rows) for name, key in table.keys.items()}
        parts[node_type] = part
        start = part.rows.stop
    return NodeTable(
        cells=pa.table(columns),
        id_column="id",
        name="The graph",
        drawing=tuple(name for part in parts.values() for name in _stacked_names(part, part.table.drawing)),
        stored_types={
            part.names[name]: stored_type
            for part in parts.values()
            for name, stored_type in part.table.stored_types.items()
            if name in part.names
        },
        added=("id", *(name for part in parts.values() for name in _stacked_names(part, part.table.added))),
        parts=parts,
        applies={name: [node_type] for node_type, part in parts.items() for name in part.names.values()},
        keys=keys,
    )


def _stacked_ids(tables: Iterable[NodeTable]) -> pa.ChunkedArray:
    """Integers if every table's ids are, and else text."""
    ids = [id_values(table.cells[table.id_column], table.name).combine_chunks() for table in tables]
    if all(pa.types.is_signed_integer(own.type) or not len(own) for own in ids):
        return pa.chunked_array([own.cast(pa.int64()) for own in ids])
    return pa.chunked_array([id_texts(own) for own in ids])


def _stacked_names(part: Part, own_names: Iterable[str]) -> list[str]:
    return [part.names[name] for name in own_names if name in part.names]


def _stacked_key(key: Key, part: Part, n_rows: int) -> Key:
    if key.unmatched is not None:
        key = key._replace(unmatched=np.pad(key.unmatched, (part.rows.start, n_rows - part.rows.stop)))
    if key.referenced is not None:
        names = _stacked_names(part, key.referenced.column_names)
        key = key._replace(referenced=key.referenced.rename_columns(names))
    return key
