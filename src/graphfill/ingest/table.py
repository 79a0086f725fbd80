"""A table of edges or nodes on its way into a graph, with a record of what happened to its rows."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from graphfill.columns.cells import Cells
from graphfill.columns.decimals import Notation
from graphfill.errors import InputError
from graphfill.ingest.database_table import DatabaseTable
from graphfill.ingest.names import TYPES, distinct_names, find_column, named
from graphfill.utils.wording import some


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


@dataclass
class Table:
    """A source's table, with what the source itself declares of it. None or empty declares nothing.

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
    notes, dropped, merged : for the account of the load; the last two count rows by reason
    """

    name: str
    cells: pa.Table
    has_header: bool = True
    role: Literal["edges", "nodes"] | None = None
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
    typed: bool = False
    notes: list[str] = field(default_factory=list)
    dropped: dict[str, int] = field(default_factory=dict)
    merged: dict[str, int] = field(default_factory=dict)

    @property
    def names(self) -> list[str]:
        return list(self.cells.column_names)

    def column(self, wanted: str | int, flag: str) -> str:
        return find_column(self.names, wanted, flag, self.name)

    def count_dropped(self, reason: str, count: Any) -> None:
        if count:
            self.dropped[reason] = self.dropped.get(reason, 0) + int(count)

    def drop(self, rows: np.ndarray, reason: str) -> None:
        if rows.any():
            self.count_dropped(reason, rows.sum())
            self.cells = self.cells.filter(~rows)

    def of_other_types(self, wanted: list[str], flag: str) -> np.ndarray:
        """True for each row that has none of the types wanted, each given as VALUE or COLUMN=VALUE."""
        keep = np.full(len(self.cells), not wanted)
        for choice in wanted:
            column, _, value = choice.partition("=") if "=" in choice else ("", "", choice)
            columns = [self.column(column, flag)] if column else named(self.names, TYPES)
            if not columns:
                raise InputError(f"{self.name} has no type column. Name it: {flag} COLUMN={value}.")
            types = {name: Cells.of(self.cells[name]) for name in columns}
            for cells in types.values():
                texts = [text.lower() for text in cells.texts.to_pylist()]
                hits = np.array([value.strip().lower() in (text, *labels_in(text)) for text in texts], bool)
                if hits.any():
                    keep |= cells.spread(hits, False)
                    break
            else:
                raise InputError(
                    f"{self.name} has no row of type {value!r} ({flag}). "
                    f"Column {columns[0]!r} has {some(types[columns[0]].texts[:11].to_pylist(), 10)}."
                )
        return ~keep

    def prepend(self, name: str, column: Any) -> str:
        """Add a first column under `name`, or under a name like it that is free, which is returned."""
        name = distinct_names([*self.names, name])[-1]
        self.cells = self.cells.add_column(0, name, column)
        return name

    def record(self, **roles: Any) -> dict[str, Any]:
        """The table's entry in the account of the load. It follows the rows that are dropped later."""
        rows = len(self.cells) + sum(self.dropped.values()) + sum(self.merged.values())
        return {"name": self.name, "rows": rows, "dropped": self.dropped, "merged": self.merged, **roles}


def folded(cells: Cells) -> Cells:
    """Names of types as text, with those that differ only in case or Unicode form spelt as the commonest."""
    keys = Cells.of(pc.utf8_lower(pc.utf8_normalize(cells.texts, "NFKC"))).codes
    order = np.argsort(-cells.counts, kind="stable")
    return Cells(
        cells.texts.take(order[np.unique(keys[order], return_index=True)[1]]), cells.spread(keys, -1)
    )


def labels_in(text: str) -> list[str]:
    """The types in one cell, such as `Person;Actor`, `:Person:Actor` or `["Person", "Actor"]`."""
    parts = re.split(r"[;:|,]" if text.startswith("[") else r"[;:|]", text)
    return [label for part in parts if (label := part.strip(" []'\""))] or [text]
