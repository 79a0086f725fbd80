"""A row for each gap."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa

from graphfill.columns import Field
from graphfill.columns.cells import as_text, is_clock
from graphfill.columns.clocks import clock_array
from graphfill.columns.dates import DAY
from graphfill.columns.fields import Date, Duration, Scalar
from graphfill.errors import InputError
from graphfill.graph import Graph
from graphfill.imputation.results.ledger import ColumnLedger, Figures
from graphfill.imputation.results.outcome import Outcome
from graphfill.imputation.results.reasons import reasons_for_fills
from graphfill.ingest.restoring import to_frame
from graphfill.ingest.table import FrameMetadata

CELL_SCHEMA = pa.schema(
    {
        "table": pa.string(),
        "key": pa.string(),
        "column": pa.string(),
        "value": pa.string(),
        "low": pa.string(),
        "high": pa.string(),
        "probability": pa.float64(),
        "exact": pa.bool_(),
        "reasons": pa.string(),
        "why_blank": pa.string(),
    }
)
INTERVAL_ENDS = ("low", "high")
PROBABILITY_DECIMALS = 4


class GapList:
    """The gaps of an outcome, column by column, each with its fill or why it has none."""

    def __init__(self, outcome: Outcome) -> None:
        self._outcome = outcome

    def frame(self) -> pd.DataFrame:
        """Keys, values and the ends of intervals keep their own types."""
        frames = [self._frame(ledger) for ledger in self._outcome.ledgers.values()]
        if not frames:
            return CELL_SCHEMA.empty_table().to_pandas()
        return pd.concat(frames, ignore_index=True)

    def text_tables(self) -> Iterator[pa.Table]:
        """Keys, values and the ends of intervals are text, spelt as in their columns."""
        if not self._outcome.ledgers:
            yield CELL_SCHEMA.empty_table()
        for ledger in self._outcome.ledgers.values():
            yield self._text_table(ledger)

    def examples(self, column: str, count: int) -> pa.Table:
        """The rows of `text_tables` for up to `count` of a column's fills, drawn at random."""
        name = self._outcome.find_field(column).name
        if name not in self._outcome.ledgers:
            raise InputError(f"Column {name!r} has no gaps.")
        ledger = self._outcome.ledgers[name]
        filled = np.flatnonzero(ledger.is_filled)
        rng = np.random.default_rng(self._outcome.seed)
        drawn = rng.choice(filled, min(count, len(filled)), replace=False)
        return self._text_table(ledger.take(np.sort(drawn)))

    def _frame(self, ledger: ColumnLedger) -> pd.DataFrame:
        figures = self._figures(ledger)
        fills = self._fills(ledger)
        columns = self._shared_columns(ledger, figures)
        columns["key"] = self._keys(ledger)
        columns["value"] = _in_gaps(ledger, _as_objects(fills, ledger.field))
        for end in INTERVAL_ENDS:
            ends = None
            if end in figures and isinstance(ledger.field, Scalar):
                ends = _as_objects(_typed_ends(ledger.field, figures[end], fills.type), None)
            columns[end] = _in_gaps(ledger, ends)
        # Left to itself, pandas would give each column's gaps types of their own.
        series = {name: pd.Series(columns[name], dtype=columns[name].dtype) for name in CELL_SCHEMA.names}
        return pd.DataFrame(series)

    def _text_table(self, ledger: ColumnLedger) -> pa.Table:
        figures = self._figures(ledger)
        fills = self._fills(ledger)
        columns = self._shared_columns(ledger, figures)
        columns["key"] = np.array([str(key) for key in self._keys(ledger)], object)
        columns["value"] = _in_gaps(ledger, _as_texts(fills))
        for end in INTERVAL_ENDS:
            ends = None
            if end in figures and isinstance(ledger.field, Scalar):
                ends = _spelt_ends(ledger.field, figures[end], fills.type)
            columns[end] = _in_gaps(ledger, ends)
        arrays = [pa.array(columns[column.name], column.type, from_pandas=True) for column in CELL_SCHEMA]
        return pa.table(arrays, schema=CELL_SCHEMA)

    def _shared_columns(self, ledger: ColumnLedger, figures: Figures) -> dict[str, np.ndarray]:
        """Those that are the same in a frame and as text."""
        n_gaps = len(ledger.nodes)
        table, column = table_and_column(self._outcome.table_graph, ledger.name)
        probabilities = np.full(n_gaps, np.nan)
        probabilities[ledger.is_filled] = figures.get("probability", np.nan)
        why_blank = np.array(ledger.reasons, object)[ledger.causes]
        why_blank[ledger.is_filled] = None
        return {
            "table": np.full(n_gaps, table, object),
            "column": np.full(n_gaps, column, object),
            "probability": probabilities.round(PROBABILITY_DECIMALS),
            "exact": ledger.is_exact,
            "reasons": reasons_for_fills(self._outcome, ledger),
            "why_blank": why_blank,
        }

    def _keys(self, ledger: ColumnLedger) -> np.ndarray:
        return np.asarray(self._outcome.graph.ids[ledger.nodes], object)

    def _fills(self, ledger: ColumnLedger) -> pa.Array:
        written = self._outcome.written.cells[ledger.name]
        return written.take(ledger.nodes[ledger.is_filled]).combine_chunks()

    def _figures(self, ledger: ColumnLedger) -> Figures:
        """Those of the fills alone, with moments for a date."""
        if ledger.model_name in self._wide_figures:
            nodes = ledger.nodes[ledger.is_filled]
            return {name: values[nodes] for name, values in self._wide_figures[ledger.model_name].items()}
        figures = {name: values[ledger.is_filled] for name, values in ledger.figures.items()}
        return shown_figures(figures, ledger.field)

    @cached_property
    def _wide_figures(self) -> dict[str, Figures]:
        wide = self._outcome.wide
        return {} if wide is None else wide.figures()


def table_and_column(graph: Graph, name: str) -> tuple[str, str]:
    """The user's names for a column of the node table."""
    table, _ = graph.tabular()
    if not table.parts:
        return "nodes", name
    node_type = table.applies[name][0]
    return node_type, name.removeprefix(f"{node_type}.")


def shown_figures(figures: Figures, field: Field | None) -> Figures:
    """The ends of a date's intervals become moments, with NaT for NaN. Other figures stay as they are."""
    shown = dict(figures)
    if isinstance(field, Date):
        for end in figures.keys() & INTERVAL_ENDS:
            shown[end] = field.moments(np.nan_to_num(figures[end]))
            shown[end][np.isnan(figures[end])] = np.datetime64("NaT")
    return shown


def _in_gaps(ledger: ColumnLedger, of_fills: np.ndarray | None) -> np.ndarray:
    """An object for each gap, given one for each fill. The rest are None."""
    objects = np.full(len(ledger.nodes), None, object)
    objects[ledger.is_filled] = of_fills
    return objects


def _typed_ends(field: Scalar, ends: np.ndarray, kind: pa.DataType) -> pa.Array:
    """In the column's own type if that is one of time, so that they can be compared with its values."""
    if isinstance(field, Duration) and is_clock(kind):
        return clock_array(ends % DAY if pa.types.is_time(kind) else ends, kind)
    if isinstance(field, Date) and pa.types.is_temporal(kind):
        return pa.array(ends).cast(kind, safe=False)
    return pa.array(ends)


def _spelt_ends(field: Scalar, ends: np.ndarray, kind: pa.DataType) -> np.ndarray:
    if pa.types.is_temporal(kind):
        return _as_texts(_typed_ends(field, ends, kind))
    return np.array(field.spell(ends), object)


def _as_objects(values: pa.Array, field: Field | None) -> np.ndarray:
    """The numbers that the text of a `field` spells become numbers, as in the filled frame."""
    fields = {} if field is None else {"value": field}
    frame = to_frame(pa.table({"value": values}), FrameMetadata(), pd.RangeIndex(len(values)), fields)
    return frame["value"].to_numpy(object)


def _as_texts(values: pa.Array) -> np.ndarray:
    return as_text(values).to_numpy(zero_copy_only=False)
