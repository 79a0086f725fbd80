"""A row for each gap."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa

from graphfill.columns import Field
from graphfill.columns.cells import as_text
from graphfill.columns.fields import Date, Scalar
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
        columns = self._shared_columns(ledger, figures)
        columns["key"] = self._keys(ledger)
        columns["value"] = np.full(len(ledger.nodes), None, object)
        columns["value"][ledger.is_filled] = self._typed_fills(ledger)
        for end in INTERVAL_ENDS:
            columns[end] = np.full(len(ledger.nodes), None, object)
            if end in figures:
                ends = pd.Series(figures[end][ledger.is_filled])
                columns[end][ledger.is_filled] = ends.to_numpy(object)
        # Left to itself, pandas would give each column's gaps types of their own.
        series = {name: pd.Series(columns[name], dtype=columns[name].dtype) for name in CELL_SCHEMA.names}
        return pd.DataFrame(series)

    def _typed_fills(self, ledger: ColumnLedger) -> np.ndarray:
        """As objects. A file's numbers are numbers, as in the filled frame."""
        fills = pa.table({ledger.name: self._values(ledger).filter(ledger.is_filled)})
        fields = {} if ledger.field is None else {ledger.name: ledger.field}
        frame = to_frame(fills, FrameMetadata(), pd.RangeIndex(len(fills)), fields)
        return frame[ledger.name].to_numpy(object)

    def _text_table(self, ledger: ColumnLedger) -> pa.Table:
        figures = self._figures(ledger)
        shared = self._shared_columns(ledger, figures)
        columns = {
            name: pa.array(values, CELL_SCHEMA.field(name).type, from_pandas=True)
            for name, values in shared.items()
        }
        columns["key"] = pa.array([str(key) for key in self._keys(ledger)], pa.string())
        columns["value"] = as_text(self._values(ledger).combine_chunks()).cast(pa.string())
        for end in INTERVAL_ENDS:
            texts = np.full(len(ledger.nodes), None, object)
            if end in figures and isinstance(ledger.field, Scalar):
                texts[ledger.is_filled] = ledger.field.spell(figures[end][ledger.is_filled])
            columns[end] = pa.array(texts, pa.string())
        return pa.table(columns, CELL_SCHEMA)

    def _shared_columns(self, ledger: ColumnLedger, figures: Figures) -> dict[str, np.ndarray]:
        """Those that are the same in a frame and as text."""
        n_gaps = len(ledger.nodes)
        table, column = table_and_column(self._outcome.table_graph, ledger.name)
        probabilities = figures.get("probability", np.full(n_gaps, np.nan))
        why_blank = np.array(ledger.reasons, object)[ledger.causes]
        why_blank[ledger.is_filled] = None
        return {
            "table": np.full(n_gaps, table, object),
            "column": np.full(n_gaps, column, object),
            "probability": probabilities.astype(float).round(PROBABILITY_DECIMALS),
            "exact": ledger.is_exact,
            "reasons": reasons_for_fills(self._outcome, ledger),
            "why_blank": why_blank,
        }

    def _keys(self, ledger: ColumnLedger) -> np.ndarray:
        return np.asarray(self._outcome.graph.ids[ledger.nodes], object)

    def _values(self, ledger: ColumnLedger) -> pa.ChunkedArray:
        """Null where the gap stays blank, whatever marks it in the table."""
        rows = pa.array(ledger.nodes, mask=~ledger.is_filled)
        return self._outcome.written.cells[ledger.name].take(rows)

    def _figures(self, ledger: ColumnLedger) -> Figures:
        """With moments for a date."""
        if ledger.model_name not in self._wide_figures:
            return shown_figures(ledger.figures, ledger.field)
        figures = {}
        for name, values in self._wide_figures[ledger.model_name].items():
            figures[name] = pd.Series(values[ledger.nodes]).where(ledger.is_filled).to_numpy()
        return figures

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
