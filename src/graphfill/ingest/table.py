"""A table of edges or nodes on its way into a graph, with a record of what happened to its rows."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple, Self

import numpy as np
import pandas as pd
import pyarrow as pa

from graphfill.columns.decimals import Notation
from graphfill.ingest.database_table import DatabaseTable
from graphfill.ingest.names import distinct_names, find_column

TableRole = Literal["edges", "nodes"]


@dataclass
class FrameMetadata:
    """What Arrow does not keep of a pandas frame. `objects` has the cells of mixed columns, by their text.

    `index_column` is the column that was made from the frame's index, as a candidate for the id.
    """

    labels: dict[str, Any] = field(default_factory=dict)
    dtypes: dict[str, Any] = field(default_factory=dict)
    objects: dict[str, dict[str, Any]] = field(default_factory=dict)
    index: pd.Index | None = None
    index_column: str | None = None


class ForeignKey(NamedTuple):
    """`columns` hold values of the columns `references` of the table named `table`."""

    columns: tuple[str, ...]
    table: str
    references: tuple[str, ...]


@dataclass(frozen=True)
class Table:
    """A source's table, with what the source itself declares of it. None or empty declares nothing.

    It is never changed. A step that finds something out returns a copy.

    Attributes
    ----------
    name : what messages call it
    role : "edges" or "nodes"
    id_column, node_type : of a node table; the type is also the space of its ids
    last_resort_id : a column that loses any tie for the id, such as a frame's unnamed index
    ends, id_groups : of an edge list, its source and target columns and the node type of each
    weight, directed : of an edge list
    primary_key, foreign_keys : of one table among several
    found_keys : those of `foreign_keys` that were neither declared nor given
    drawing : the columns that are a picture's layout
    bookkeeping : column to why it is only carried along, such as "Cytoscape's own key"
    kinds : column to one of `columns.inference.KINDS`, or "string" for any kind of words
    stored_types : column to what a typed file held, for the writer, where the cells are now text:
        "integer", "number", "boolean", "date", "datetime", "percent", "list" or "text"
    typed : whether the source has a null of its own, so that no text such as `NA` marks a gap
    database_table : the table as a database holds it, if it came from one
    database_edges : the edge list of a database that holds only that and this table of nodes
    notes, dropped, merged : for the account of the load; the last two count rows by reason
    """

    name: str
    cells: pa.Table
    has_header: bool = True
    role: TableRole | None = None
    id_column: str | None = None
    node_type: str | None = None
    last_resort_id: str | None = None
    ends: tuple[str, str] | None = None
    id_groups: tuple[str, str] | None = None
    weight: str | None = None
    directed: bool | None = None
    primary_key: tuple[str, ...] = ()
    foreign_keys: list[ForeignKey] = field(default_factory=list)
    found_keys: list[ForeignKey] = field(default_factory=list)
    drawing: Sequence[str] = ()
    bookkeeping: dict[str, str] = field(default_factory=dict)
    kinds: dict[str, str] = field(default_factory=dict)
    stored_types: dict[str, str] = field(default_factory=dict)
    notation: Notation = "plain"
    metadata: FrameMetadata | None = None
    database_table: DatabaseTable | None = None
    database_edges: "Table | None" = None
    typed: bool = False
    notes: list[str] = field(default_factory=list)
    dropped: dict[str, int] = field(default_factory=dict)
    merged: dict[str, int] = field(default_factory=dict)

    @property
    def names(self) -> list[str]:
        return list(self.cells.column_names)

    def column(self, wanted: str | int, flag: str) -> str:
        return find_column(self.names, wanted, flag, self.name)

    def with_notes(self, *notes: str) -> Self:
        return replace(self, notes=[*self.notes, *notes])

    def with_history_of(self, part: "Table") -> Self:
        """A copy that also has the notes of a `part` that went into it, and counts the rows that it lost."""
        return replace(self.with_notes(*part.notes), dropped=added_counts(self.dropped, part.dropped))

    def with_dropped(self, reason: str, count: int) -> Self:
        """A copy that counts `count` more rows as dropped for `reason`."""
        return replace(self, dropped=added_counts(self.dropped, {reason: count}))

    def without_rows(self, rows: np.ndarray, reason: str) -> Self:
        """A copy without the `rows` that are true, which it counts as dropped for `reason`."""
        if not rows.any():
            return self
        return replace(
            self.with_dropped(reason, int(rows.sum())),
            cells=self.cells.filter(~rows),
            database_table=self.database_table and self.database_table.without_rows(rows),
        )

    def with_first_column(self, name: str, column: Any) -> Self:
        """A copy that starts with `column`, under `name` or, if that is taken, a name like it."""
        free_name = distinct_names([*self.names, name])[-1]
        return replace(self, cells=self.cells.add_column(0, free_name, column))


def added_counts(first: Mapping[str, int], second: Mapping[str, int]) -> dict[str, int]:
    """The sum of two counts by reason, without the reasons that have none."""
    return dict(Counter(first) + Counter(second))
