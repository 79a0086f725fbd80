"""Single gaps: some fills with their reasons, and the top of a rare label's ranking."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from graphfill.graph import Graph
from graphfill.imputation.results.fills import Fills
from graphfill.report.fills.gaps import gap_rows
from graphfill.report.node_map import short_names
from graphfill.report.wording import clip, percent

N_SHOWN_GAPS = 5


@dataclass
class ExampleFill:
    """`key` is the row's id, and `name` what its table calls it, if anything."""

    key: str
    name: str
    value: str
    certainty: str
    reasons: str


@dataclass
class RankedGap:
    key: str
    name: str
    probability: float


def example_fills(fills: Fills, graph: Graph, column: str, level_names: dict[str, str]) -> list[ExampleFill]:
    """Values are spelt as in the output. A key is followed by the name of the row that it points to."""
    cells = fills.examples(column, N_SHOWN_GAPS).to_pylist()
    names = _row_names(graph, column, [cell["key"] for cell in cells])
    examples = []
    for cell, name in zip(cells, names, strict=True):
        value = cell["value"]
        if value in level_names:
            value = f"{value} ({level_names[value]})"
        example = ExampleFill(
            key=clip(cell["key"]),
            name=name,
            value=clip(value),
            certainty=_certainty(cell),
            reasons=clip(cell["reasons"]),
        )
        examples.append(example)
    return examples


def likeliest_gaps(fills: Fills, graph: Graph, column: str, level: Any) -> list[RankedGap]:
    """The gaps that are likeliest to have `level`, whatever was written in them."""
    chances = fills.probabilities(column)[level].loc[graph.ids[gap_rows(graph, column)]]
    top = chances.dropna().nlargest(N_SHOWN_GAPS)
    names = _row_names(graph, column, [str(key) for key in top.index])
    return [
        RankedGap(clip(key), name, chance) for (key, chance), name in zip(top.items(), names, strict=True)
    ]


def _row_names(graph: Graph, column: str, keys: list[str]) -> list[str]:
    """What the table calls the rows with these keys, which are among the column's gaps."""
    rows = gap_rows(graph, column)
    rows_by_key = pd.Series(rows, index=graph.ids[rows].astype(str))
    return short_names(graph, rows_by_key.loc[keys].to_numpy())


def _certainty(cell: dict[str, Any]) -> str:
    if cell["exact"]:
        return "exact"
    if cell["probability"] is not None:
        return f"{percent(min(cell['probability'], 0.999))} likely"
    return f"{cell['low']} to {cell['high']}"
