"""Held-out guesses as the user would get them: rounded, within the known range, and under the rules."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from graphfill.columns import Encoding, Field
from graphfill.columns.fields import Scalar
from graphfill.imputation.check.examples import Examples
from graphfill.imputation.estimates import ColumnGuess, estimate_matrix, with_rules_of
from graphfill.imputation.features.feature import Batch, Recipe
from graphfill.imputation.readings import Guess, Reading
from graphfill.rules import complete_rows, reconfirmed_rules

RULE_ROWS = 20_000


class Written(NamedTuple):
    """`values` are those of the reading. A refused case keeps its guess, which `complete` would write."""

    values: np.ndarray
    is_exact: np.ndarray
    is_refused: np.ndarray


def as_written(
    examples: Examples,
    reading: Reading,
    guess: Guess,
    *,
    rows: np.ndarray,
    is_held: np.ndarray,
    described: Batch,
) -> Written:
    """For the examples `rows`, which lack the cells that `described` lacks.

    The rules forget the held-out rows.
    """
    field = examples.target.field
    nobody = np.zeros(len(rows), bool)
    written = Written(values=guess.values[:, 0].astype(float), is_exact=nobody, is_refused=nobody.copy())
    if reading.kind == "list":
        return written
    encoding = with_rules_of(examples.settings.encoding, [field.name])
    names = [own.name for own in encoding.fields]
    cells = pa.table({field.name: pa.nulls(len(rows))})
    if encoding.rules:
        graph = examples.target.store.tables.graph
        known = graph.cells(names, examples.nodes[~is_held][:RULE_ROWS])
        encoding = Encoding(encoding.fields, {}, reconfirmed_rules(encoding.rules, encoding.fields, known))
        cells = _visible_cells(graph.cells(names, examples.nodes[rows]), field, described)

    everyone = np.arange(len(rows))
    estimates = estimate_matrix(
        encoding, [ColumnGuess(field.name, reading, everyone, guess, ~nobody)], len(rows)
    )
    others = set(names) - {field.name}
    fills = complete_rows(encoding, cells, estimates, exclude=others).columns[field.name]
    written.values[fills.rows] = values_of_fills(fills.values, field, reading)
    written.is_exact[fills.rows] = fills.exact
    written.is_refused[fills.refused] = True
    return written


def values_of_fills(fills: np.ndarray, field: Field, reading: Reading) -> np.ndarray:
    """The reading's values of numbers, seconds or positions of levels."""
    if not isinstance(field, Scalar):
        return fills
    cells = field.standardised(fills.astype(float))
    if reading.kind != "category":
        return reading.values(cells, field)
    return np.searchsorted((reading.levels[1:] + reading.levels[:-1]) / 2, cells)


def _visible_cells(cells: pa.Table, target: Field, described: Batch) -> pa.Table:
    """Without the target, and without each cell that is no feature of its case."""
    columns = {}
    for name in cells.column_names:
        is_hidden = np.isnan(described.columns([Recipe("cells").name_for(name)])[:, 0]) | (
            name == target.name
        )
        columns[name] = cells[name].take(pa.array(np.arange(len(cells)), mask=is_hidden))
    return pa.table(columns)
