"""A table of edges or nodes on its way into a graph, with a record of what happened to its rows."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa

from graphfill.columns.cells import Cells
from graphfill.columns.decimals import Notation
from graphfill.errors import InputError
from graphfill.ingest.names import TYPES, find_column, named, some


@dataclass
class Sheet:
    """`name` is what messages call it. `id_column` is set where the format itself says which it is.

    `last_resort_id` is a column that loses any tie for that role, such as a frame's unnamed index.
    """

    name: str
    cells: pa.Table
    has_header: bool = True
    id_column: str | None = None
    last_resort_id: str | None = None
    directed: bool | None = None
    drawing: Sequence[str] = ()
    notation: Notation = "plain"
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
        """True for each row whose type is none of those wanted, each given as VALUE or COLUMN=VALUE."""
        keep = np.full(len(self.cells), not wanted)
        for choice in wanted:
            column, _, value = choice.partition("=") if "=" in choice else ("", "", choice)
            columns = [self.column(column, flag)] if column else named(self.names, TYPES)
            if not columns:
                raise InputError(f"{self.name} has no type column. Name it: {flag} COLUMN={value}.")
            types = {name: Cells.of(self.cells[name]) for name in columns}
            for cells in types.values():
                hits = np.array(
                    [text.lower() == value.strip().lower() for text in cells.texts.to_pylist()], bool
                )
                if hits.any():
                    keep |= cells.spread(hits, False)
                    break
            else:
                raise InputError(
                    f"{self.name} has no row of type {value!r} ({flag}). "
                    f"Column {columns[0]!r} has {some(types[columns[0]].texts[:11].to_pylist(), 10)}."
                )
        return ~keep

    def note_mixed_types(self, flag: str) -> None:
        for name in named(self.names, TYPES)[:1]:
            types = Cells.of(self.cells[name]).texts
            if 1 < len(types) <= min(10, len(self.cells) // 3):
                self.notes.append(
                    f"{self.name} mixes {some(types.to_pylist())} in column {name!r}. "
                    f"All are used; {flag} keeps some."
                )
