"""Figures with a row per node: those of `trust`, and each level's probability."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from graphfill.columns import Field
from graphfill.graph import Graph
from graphfill.imputation.check.scorecard import level_names
from graphfill.imputation.results.cells import as_moments
from graphfill.imputation.results.ledger import ColumnLedger
from graphfill.imputation.results.predicted import Predicted
from graphfill.utils.memory import require_memory

TRUST_CELL_BYTES = 36

Figures = dict[str, np.ndarray]


def require_trust_memory(graph: Graph) -> None:
    """Refuse at once if the figures per cell cannot fit in memory."""
    remedy = "For binary attributes, the scores of top_k (--top-k) are the same probabilities."
    width = graph.n_columns if graph.encoding is None else len(graph.encoding.fields)
    n_rows = graph.n_nodes
    if graph.encoding is not None and graph.tabular()[0].parts:
        n_rows = sum(
            len(range(graph.n_nodes)[rows_of(graph, field)]) for field in graph.encoding.fields
        ) // max(width, 1)
    job = f"A table of figures for {n_rows:,} rows and {width:,} columns"
    require_memory(float(TRUST_CELL_BYTES) * n_rows * width, job, remedy)


def rows_of(graph: Graph, field: Field) -> slice:
    """The nodes of the table that has this column."""
    parts = graph.tabular()[0].parts
    return parts[field.node_types[0]].rows if parts else slice(0, graph.n_shown)


def column_figures(
    graph: Graph, field: Field, ledger: ColumnLedger | None, predicted: Predicted | None
) -> Figures:
    """For each row of the column's table. A small category also has each level's chance in each gap."""
    rows = rows_of(graph, field)
    n_rows = rows.stop - rows.start
    figures = {"filled": np.zeros(n_rows, bool)}
    has_levels = bool(field.levels) if predicted is None else predicted.model.reading.has_levels
    for name in ("probability",) if has_levels else ("low", "high"):
        figures[name] = np.full(n_rows, np.nan)
    if ledger is not None and predicted is not None:
        places = ledger.nodes - rows.start
        figures["filled"][places] = ledger.is_filled
        for name, values in ledger.figures.items():
            figures[name][places] = values
        if has_levels and not predicted.model.reading.is_sparse:
            chances = np.full((n_rows, len(predicted.model.marginal)), np.nan)
            chances[places] = level_chances(predicted)
            names = level_names(field, predicted.model.reading)
            figures |= {
                f"probability_{level}": column for level, column in zip(names, chances.T, strict=True)
            }
    return {
        name: as_moments(values, field) if name in ("low", "high") else values
        for name, values in figures.items()
    }


def level_chances(predicted: Predicted) -> np.ndarray:
    """Of shape (n_gaps, n_levels).

    What a category's candidates leave is shared as the known rows share the levels.
    """
    guess = predicted.judged.guess
    marginal = predicted.model.marginal
    chances = np.zeros((len(predicted.nodes), len(marginal)), np.float32)
    rows, places = np.nonzero(guess.values >= 0)
    chances[rows, guess.values[rows, places].astype(int)] = guess.certainty[rows, places]
    if predicted.model.reading.kind == "category":
        chances += np.maximum(1 - chances.sum(axis=1, keepdims=True), 0) * marginal.astype(np.float32)
    return chances


def probability_frame(graph: Graph, field: Field, predicted: Predicted | None) -> pd.DataFrame:
    """A row for each node of the column's table. A known cell has ones and zeros."""
    rows = rows_of(graph, field)
    names: Sequence[Any] = field.levels if predicted is None else level_names(field, predicted.model.reading)
    job = f"A table of {rows.stop - rows.start:,} rows and {len(names):,} levels"
    require_memory(
        12.0 * (rows.stop - rows.start) * len(names), job, "trust gives the probability of each fill."
    )
    known = graph.attributes[rows][:, field.columns]
    known = known if isinstance(known, np.ndarray) else known.toarray()
    if predicted is not None and not field.levels:
        known = known == predicted.model.reading.levels
    chances = np.where(graph.known[rows, graph.groups[field.start], None], known, np.nan)
    if predicted is not None:
        chances[predicted.nodes - rows.start] = level_chances(predicted)
    return pd.DataFrame(chances, index=graph.ids[rows], columns=names)


def trust_frames(graph: Graph, columns: Mapping[Any, Figures]) -> pd.DataFrame | dict[str, pd.DataFrame]:
    """From each column's figures, which have a row for each of its table's nodes, or for all nodes."""
    table = graph.node_table
    if table is None or not table.parts:
        return _frame(graph, columns, slice(0, graph.n_shown))
    by_name = {table.own_name(name): figures for name, figures in columns.items()}
    return {
        node_type: _frame(
            graph, {own: by_name[name] for own, name in part.names.items() if name in by_name}, part.rows
        )
        for node_type, part in table.parts.items()
    }


def _frame(graph: Graph, columns: Mapping[Any, Figures], rows: slice) -> pd.DataFrame:
    flat = {
        f"{name}_{figure}": values if len(values) == rows.stop - rows.start else values[rows]
        for name, figures in columns.items()
        for figure, values in figures.items()
    }
    return pd.DataFrame(flat, index=graph.ids[rows])
