"""The user's node table, held in Arrow, and the way back to a pandas frame like theirs."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa

from graphfill.columns import Encoding, Field
from graphfill.columns.cells import Cells, is_list, is_numeric, is_text
from graphfill.columns.decimals import Decimals, Notation
from graphfill.columns.fields import Binary, Number
from graphfill.columns.filling import fill_table
from graphfill.columns.inference import KINDS, Hints, infer_fields
from graphfill.columns.numbers import parse_numbers
from graphfill.errors import InputError
from graphfill.ingest.names import find_column, named
from graphfill.ingest.options import TableOptions, check_choice, listed

IGNORED = "ignored"
BLOCK_CELLS = 2**23
_TEXT = pd.StringDtype("pyarrow", na_value=np.nan)


@dataclass
class FrameLook:
    """What Arrow does not keep of a pandas frame. `objects` has the cells of mixed columns, by their text."""

    labels: dict[str, Any] = field(default_factory=dict)
    dtypes: dict[str, Any] = field(default_factory=dict)
    objects: dict[str, dict[str, Any]] = field(default_factory=dict)
    index: pd.Index | None = None
    ids_in_index: bool = False


@dataclass(frozen=True)
class NodeTable:
    """A row per node. `drawing` names the columns that the file declares to be a picture's layout.

    `edge_decimal` is the decimal mark of an edge list that was saved in the same way.
    """

    cells: pa.Table
    id_column: str
    drawing: tuple[str, ...] = ()
    look: FrameLook | None = None
    notation: Notation = "plain"
    edge_decimal: str | None = None

    def columns(self, names: Iterable[str]) -> dict[str, Cells]:
        """Those of the named columns that the table has."""
        present = set(self.cells.column_names)
        return {name: Cells.of(self.cells[name]) for name in names if name in present}

    def infer_encoding(
        self, options: TableOptions, place: str, adjacency: Any = None
    ) -> tuple[Encoding, dict[str, Cells]]:
        """The fitted encoding, and the parsed columns that it was fitted to."""
        names = self.cells.column_names
        kinds = {}
        for name, kind in (options.get("kinds") or {}).items():
            check_choice("--kind", kind, KINDS)
            kinds[find_column(names, name, "--kind", place)] = kind
        carried = {name: "a position or colour in a drawing" for name in self._drawing() if name not in kinds}
        carried |= {
            find_column(names, name, "--ignore", place): IGNORED for name in listed(options.get("ignore"))
        }
        carried[self.id_column] = "the id"
        columns = self.columns(name for name in names if name not in carried)
        coded = [name for name, cells in columns.items() if _is_coded(self.cells[name].type, cells)]
        hints = Hints(
            dict.fromkeys(coded, "category") | kinds,
            listed(options.get("missing")),
            listed(options.get("not_missing")),
            options.get("date_order"),
        )
        decimals = Decimals(
            self.cells.drop_columns(self.id_column), self.notation, options.get("decimal"), self.edge_decimal
        )
        try:
            fields, others = infer_fields(columns, hints, decimals, adjacency)
            return Encoding(fields, carried | others).fitted(columns), columns
        except InputError as error:
            raise InputError(f"{place}: {error}") from None

    def _drawing(self) -> Sequence[str]:
        """A plain table's x and y may be measurements, so they need another mark of Gephi beside them."""
        names = self.cells.column_names
        found = named(names, ("x", "y", "z", "size", "r", "g", "b", "color"))
        signed = "Label" in names or len(named(names, "rgb")) == 3
        return [
            *self.drawing,
            *(found if len(named(names, "xy")) == 2 and signed and len(names) < 100 else ()),
        ]

    def blanked(self, keep: Mapping[str, np.ndarray]) -> Self:
        """A copy with only the rows that `keep` marks left in each of its columns."""
        rows = np.arange(len(self.cells))
        columns = [
            column.take(pa.array(rows, mask=~keep[name])) if name in keep else column
            for name, column in zip(self.cells.column_names, self.cells.columns, strict=True)
        ]
        return replace(self, cells=pa.table(columns, names=self.cells.column_names))

    def filled(self, encoding: Encoding, blocks: Iterable[np.ndarray]) -> Iterator[pa.Table]:
        """The table in runs of rows, with the gaps filled from blocks of estimates in encoded space."""
        start = 0
        for estimates in regrouped(blocks):
            yield fill_table(encoding, self.cells.slice(start, len(estimates)), estimates)
            start += len(estimates)
        if start != len(self.cells):
            raise ValueError(f"The estimates have {start} rows, and the table has {len(self.cells)}.")

    def to_frame(self, cells: pa.Table, ids: pd.Index, fields: Iterable[Field] = ()) -> pd.DataFrame:
        """`cells` as a frame like the user's. Text that spells the numbers of `fields` becomes numbers."""
        look = self.look or FrameLook()
        modelled = {field.name: field for field in fields}
        columns = {}
        for name, column in zip(cells.column_names, cells.columns, strict=True):
            if name == self.id_column and look.ids_in_index:
                continue
            numbers = _numbers(modelled[name], column) if name in modelled and is_text(column.type) else None
            columns[look.labels.get(name, name)] = (
                _restored(column, name, look) if numbers is None else numbers
            )
        frame = pd.DataFrame(columns, index=pd.RangeIndex(len(cells)))
        if look.ids_in_index:
            frame.index = ids
        elif look.index is not None and len(look.index) == len(frame):
            frame.index = look.index
        return frame


def _is_coded(stored: pa.DataType, cells: Cells) -> bool:
    """Whether a frame calls a column of numbers categorical. Two levels may belong to a wide block."""
    return pa.types.is_dictionary(stored) and is_numeric(stored.value_type) and len(cells.values) > 2


def regrouped(blocks: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
    """Join small blocks, because each costs a fixed time per column."""
    waiting: list[np.ndarray] = []
    for block in blocks:
        waiting.append(block)
        if sum(part.size for part in waiting) >= BLOCK_CELLS:
            yield np.concatenate(waiting)
            waiting = []
    if waiting:
        yield np.concatenate(waiting)


def _numbers(field: Field, column: pa.ChunkedArray) -> np.ndarray | None:
    """The numbers that a text column spells, or None if it is not a column of numbers."""
    flag = field.kind == "category" and bool(field.levels) and set(field.levels) <= {"0", "1", "0.0", "1.0"}
    if not (flag or isinstance(field, Number | Binary)):
        return None
    cells = field.clean(Cells.of(column))
    parsed = field.parse(cells) if isinstance(field, Number) else parse_numbers(cells.values)
    if isinstance(field, Binary) and np.isnan(parsed).any():
        parsed = np.where(np.isnan(parsed), field.parse(cells), parsed)
    if np.isnan(parsed).any():
        mixed = np.where(np.isnan(parsed), np.array(cells.texts.to_pylist(), object), parsed.astype(object))
        return cells.spread(mixed, np.nan)
    if (
        isinstance(field, Binary)
        or not cells.present.all()
        or (parsed % 1).any()
        or (np.abs(parsed) >= 2.0**63).any()
    ):
        return cells.spread(parsed, np.nan)
    with suppress(pa.ArrowInvalid):
        return cells.spread(np.asarray(cells.texts.cast(pa.int64())), 0)
    return cells.spread(parsed.astype(np.int64), 0)


def to_series(column: pa.Array | pa.ChunkedArray) -> pd.Series:
    """An Arrow column in pandas, with no integer turned into a float."""
    if is_text(column.type):
        return pd.Series(pd.array(column, _TEXT))
    if is_list(column.type):
        return pd.Series(column.to_pylist(), dtype=object)
    if pa.types.is_integer(column.type) and column.null_count:
        return column.to_pandas(types_mapper=pd.ArrowDtype).astype(
            str(column.type).replace("u", "U").replace("i", "I")
        )
    return column.to_pandas().rename(None)


def _restored(column: pa.ChunkedArray, name: str, look: FrameLook) -> pd.Series:
    if name in look.objects:
        cells = [look.objects[name].get(text, text) for text in column.to_pylist()]
        with suppress(TypeError, ValueError):
            return pd.Series(cells, dtype=look.dtypes[name])
        return pd.Series(cells, dtype=object)
    series, dtype = to_series(column), look.dtypes.get(name)
    if dtype is None or dtype == series.dtype:
        return series
    if isinstance(dtype, pd.CategoricalDtype):
        return series.astype(dtype if series.dropna().isin(dtype.categories).all() else "category")
    with suppress(TypeError, ValueError):
        converted = series.astype(dtype)
        if (converted.isna() == series.isna()).all() and (converted.dropna() == series.dropna()).all():
            return converted
    return series
