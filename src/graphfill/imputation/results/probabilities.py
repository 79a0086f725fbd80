"""The chance of each level of a category."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from graphfill.columns import Field
from graphfill.compute import blocks
from graphfill.errors import InputError
from graphfill.graph import Graph
from graphfill.imputation.check.scorecard import level_names
from graphfill.imputation.check.writing import values_of_fills
from graphfill.imputation.results.outcome import Outcome
from graphfill.imputation.results.predicted import Predicted
from graphfill.utils.memory import require_memory

PROBABILITY_CELL_BYTES = 12


def probability_frame(outcome: Outcome, column: str) -> pd.DataFrame:
    """A row for each node of the column's table, and a column per level. A known cell has ones and zeros."""
    graph = outcome.table_graph
    field = outcome.find_field(column)
    predicted = outcome.predicted.get(field.name)
    if not has_levels(field, predicted):
        raise InputError(f"Column {field.name!r} is no category, so it has no levels. --kind makes it one.")
    if field.name not in outcome.columns:
        raise InputError(f"This model gives no probabilities for {field.name!r}. Fit one that fills it.")

    rows = rows_of(graph, field)
    n_rows = rows.stop - rows.start
    names: Sequence[object] = field.levels
    if predicted is not None:
        names = level_names(field, predicted.model.reading)
    job = f"A table of {n_rows:,} rows and {len(names):,} levels"
    remedy = "trust gives the probability of each fill."
    require_memory(PROBABILITY_CELL_BYTES * n_rows * len(names), job, remedy)

    indicators = blocks.dense(graph.attributes[rows][:, field.columns])
    if predicted is not None and not field.levels:
        # A number that is read as codes has one attribute for all of its levels.
        indicators = indicators == predicted.model.reading.levels
    is_known = graph.known[rows, graph.groups[field.start]]
    chances = np.where(is_known[:, None], indicators, np.nan)
    if predicted is not None:
        chances[predicted.nodes - rows.start] = level_chances(outcome, field)
    return pd.DataFrame(chances, index=graph.ids[rows], columns=names)


def level_chances(outcome: Outcome, field: Field) -> np.ndarray:
    """Of shape (n_gaps, n_levels). The level of a cell that a rule solves is certain."""
    predicted = outcome.predicted[field.name]
    guess = predicted.judged.guess
    model = predicted.model
    chances = np.zeros((len(predicted.nodes), len(model.marginal)), np.float32)
    gaps, ranks = np.nonzero(guess.values >= 0)
    chances[gaps, guess.values[gaps, ranks].astype(int)] = guess.certainty[gaps, ranks]
    if model.reading.kind == "list":
        return chances

    # What the candidates leave is shared as the known rows share the levels.
    left_over = np.maximum(1 - chances.sum(axis=1, keepdims=True), 0)
    chances += left_over * model.marginal.astype(np.float32)
    fills = outcome.written.columns.get(field.name)
    if fills is not None:
        solved = np.searchsorted(predicted.nodes, fills.rows[fills.exact])
        levels = values_of_fills(fills.values[fills.exact], field, model.reading)
        chances[solved] = 0
        chances[solved, levels.astype(int)] = 1
    return chances


def confidences(outcome: Outcome, column: str) -> np.ndarray:
    """For each gap of a category that only the threshold decides, its best level's chance."""
    name = outcome.find_field(column).name
    predicted = outcome.predicted.get(name)
    if predicted is None or not predicted.model.reading.has_levels:
        return np.zeros(0)
    ledger = outcome.ledgers[name]
    chances = np.where(ledger.is_exact, 1, predicted.judged.guess.confidence(predicted.model.reading))
    is_unsure = predicted.is_eligible(outcome.policy) & ~predicted.is_sure(outcome.policy)
    return chances[ledger.is_filled | is_unsure]


def has_levels(field: Field, predicted: Predicted | None) -> bool:
    """Whether it is a category or a list, or a number that its model reads as codes."""
    if predicted is None:
        return field.kind in ("category", "list")
    return predicted.model.reading.has_levels


def rows_of(graph: Graph, field: Field) -> slice:
    """The nodes of the table that has this column."""
    table, _ = graph.tabular()
    if table.parts:
        return table.parts[field.node_types[0]].rows
    return slice(0, graph.n_shown)
