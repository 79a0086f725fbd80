"""A row for each gap."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from graphfill.columns.cells import as_text
from graphfill.columns.fields import Date, Scalar
from graphfill.graph import Graph
from graphfill.imputation.results.ledger import ColumnLedger
from graphfill.ingest.restoring import to_series

CELL_COLUMNS = [
    "table",
    "key",
    "column",
    "value",
    "low",
    "high",
    "probability",
    "exact",
    "reasons",
    "why_blank",
]


def table_and_column(graph: Graph, name: str) -> tuple[str, str]:
    """The user's names for a column of the node table."""
    table = graph.tabular()[0]
    if not table.parts:
        return "nodes", name
    node_type = table.applies[name][0]
    return node_type, name.removeprefix(f"{node_type}.")


def cell_frame(graph: Graph, ledger: ColumnLedger, filled: pa.Table, reasons: np.ndarray) -> pd.DataFrame:
    """One column's gaps, with values of their own types."""
    own = ledger.field
    values = to_series(filled[ledger.name].take(ledger.nodes))
    ends = {}
    for end in ("low", "high"):
        if end in ledger.figures:
            ends[end] = pd.Series(as_moments(ledger.figures[end], own)).astype(object)
    columns = _shared_columns(graph, ledger, reasons) | ends
    columns["value"] = values.astype(object).where(ledger.is_filled, None)
    return pd.DataFrame(columns).reindex(columns=CELL_COLUMNS)


def cell_table(graph: Graph, ledger: ColumnLedger, filled: pa.Table, reasons: np.ndarray) -> pa.Table:
    """The same with each key, value and end as text, spelt as in its column."""
    columns: dict[str, Any] = _shared_columns(graph, ledger, reasons)
    columns["key"] = pa.array(map(str, columns["key"]), pa.string(), size=len(ledger.nodes))
    written = filled[ledger.name].take(pa.array(ledger.nodes, mask=~ledger.is_filled))
    columns["value"] = as_text(written.combine_chunks()).cast(pa.string())
    for end in ("low", "high"):
        texts = np.full(len(ledger.nodes), None, object)
        if end in ledger.figures and isinstance(ledger.field, Scalar):
            texts[ledger.is_filled] = ledger.field.spell(
                as_moments(ledger.figures[end][ledger.is_filled], ledger.field)
            )
        columns[end] = texts
    types = {"probability": pa.float64(), "exact": pa.bool_()}
    return pa.table(
        {
            name: pa.array(columns[name], types.get(name, pa.string()), from_pandas=True)
            for name in CELL_COLUMNS
        }
    )


def joined_frames(frames: Iterable[pd.DataFrame]) -> pd.DataFrame:
    typed = [frame.astype({"low": object, "high": object}) for frame in frames]
    return pd.concat(typed, ignore_index=True) if typed else pd.DataFrame(columns=CELL_COLUMNS)


def as_moments(values: np.ndarray, own: Any) -> np.ndarray:
    """A date's seconds as moments, with NaT for NaN. Other numbers stay as they are."""
    if not isinstance(own, Date):
        return values
    moments = own.moments(np.nan_to_num(values))
    moments[np.isnan(values)] = np.datetime64("NaT")
    return moments


def _shared_columns(graph: Graph, ledger: ColumnLedger, reasons: np.ndarray) -> dict[str, Any]:
    n_gaps = len(ledger.nodes)
    table, column = table_and_column(graph, ledger.name)
    return {
        "table": np.full(n_gaps, table, object),
        "key": np.asarray(graph.ids[ledger.nodes], object),
        "column": np.full(n_gaps, column, object),
        "probability": ledger.figures.get("probability", np.full(n_gaps, np.nan)).round(4),
        "exact": np.zeros(n_gaps, bool) if ledger.is_exact is None else ledger.is_exact & ledger.is_filled,
        "reasons": np.where(ledger.is_filled, reasons, np.array(None)),
        "why_blank": np.array([*ledger.reasons, None], object)[ledger.causes],
    }
