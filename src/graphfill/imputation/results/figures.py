"""The figures of `trust`, with a row per node."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from graphfill.columns import Field
from graphfill.graph import Graph
from graphfill.imputation.check.scorecard import level_names
from graphfill.imputation.results.cells import INTERVAL_ENDS, shown_figures
from graphfill.imputation.results.ledger import Figures
from graphfill.imputation.results.outcome import Outcome
from graphfill.imputation.results.probabilities import has_levels, level_chances, rows_of
from graphfill.utils.memory import require_memory

TRUST_CELL_BYTES = 36


def require_trust_memory(graph: Graph) -> None:
    """Refuse at once if the figures per cell cannot fit in memory."""
    n_cells = graph.n_nodes * graph.n_columns
    if graph.encoding is not None:
        spans = [rows_of(graph, field) for field in graph.encoding.fields]
        n_cells = sum(rows.stop - rows.start for rows in spans)
    remedy = "For binary attributes, the scores of top_k (--top-k) are the same probabilities."
    require_memory(TRUST_CELL_BYTES * n_cells, f"A table of figures for {n_cells:,} cells", remedy)


def trust_frames(outcome: Outcome) -> pd.DataFrame | dict[str, pd.DataFrame]:
    """A frame, or one for each node type, with the columns NAME_filled, NAME_low and so on."""
    graph = outcome.graph
    require_trust_memory(graph)
    columns = _figures_by_column(outcome)
    table = graph.node_table
    if table is None or not table.parts:
        return _frame(graph, columns, slice(0, graph.n_shown))

    by_stacked_name = {table.own_name(name): figures for name, figures in columns.items()}
    frames = {}
    for node_type, part in table.parts.items():
        own_columns = {
            name: by_stacked_name[stacked_name]
            for name, stacked_name in part.names.items()
            if stacked_name in by_stacked_name
        }
        frames[node_type] = _frame(graph, own_columns, part.rows)
    return frames


def _figures_by_column(outcome: Outcome) -> dict[str, Figures]:
    """The wide model's have a row for each node, and the others for each node of their own table."""
    wide = {} if outcome.wide is None else outcome.wide.figures()
    if not outcome.columns:
        return wide
    columns = {}
    for field in outcome.encoding.fields:
        if field.name in outcome.columns:
            columns[field.name] = _column_figures(outcome, field)
        elif field.name in wide:
            columns[field.name] = wide[field.name]
    return columns


def _column_figures(outcome: Outcome, field: Field) -> Figures:
    rows = rows_of(outcome.table_graph, field)
    n_rows = rows.stop - rows.start
    predicted = outcome.predicted.get(field.name)
    figures = {"filled": np.zeros(n_rows, bool)}
    if has_levels(field, predicted):
        figures["probability"] = np.full(n_rows, np.nan, np.float32)
    else:
        figures |= {end: np.full(n_rows, np.nan) for end in INTERVAL_ENDS}
    if predicted is None:
        return shown_figures(figures, field)

    ledger = outcome.ledgers[field.name]
    gaps = ledger.nodes - rows.start
    figures["filled"][gaps] = ledger.is_filled
    for name, values in ledger.figures.items():
        figures[name][gaps] = values
    reading = predicted.model.reading
    if reading.has_levels and not reading.is_sparse:
        chances = np.full((n_rows, len(reading.levels)), np.nan, np.float32)
        chances[gaps] = level_chances(outcome, field)
        if outcome.is_matrix:
            # A matrix's flag is filled with the chance of a 1.
            figures["probability"] = np.where(figures["filled"], chances[:, 1], np.nan)
        else:
            for place, level in enumerate(level_names(field, reading)):
                figures[f"probability_{level}"] = chances[:, place]
    return shown_figures(figures, field)


def _frame(graph: Graph, columns: Mapping[str, Figures], rows: slice) -> pd.DataFrame:
    ids = graph.ids[rows]
    flat = {}
    for name, figures in columns.items():
        for figure, values in figures.items():
            flat[f"{name}_{figure}"] = values if len(values) == len(ids) else values[rows]
    return pd.DataFrame(flat, index=ids)
