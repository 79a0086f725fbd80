"""What became of every gap: its figures if it was filled, and why not if it was not."""

import dataclasses
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from graphfill.columns import Field
from graphfill.columns.fields import Scalar
from graphfill.graph import Graph
from graphfill.imputation.check.cases import chance_of
from graphfill.imputation.check.scorecard import Policy
from graphfill.imputation.check.writing import values_of_fills
from graphfill.imputation.results.intervals import intervals
from graphfill.imputation.results.predicted import Predicted
from graphfill.imputation.results.tables import WrittenTable
from graphfill.rules import CompletedColumn

FILLED = -1


@dataclasses.dataclass
class ColumnLedger:
    """The gaps of the node table's column `name`. Each array has an entry for each of `nodes`.

    Attributes
    ----------
    causes : why the gap stays blank, as a position in `reasons`, or `FILLED`
    figures : "low" and "high" in the user's units, with seconds for dates, or "probability"; NaN if blank
    """

    name: str
    nodes: np.ndarray
    causes: np.ndarray
    reasons: list[str]
    field: Field | None = None
    is_exact: np.ndarray | None = None
    figures: dict[str, np.ndarray] = dataclasses.field(default_factory=dict)

    @property
    def is_filled(self) -> np.ndarray:
        return self.causes == FILLED

    def take(self, places: np.ndarray) -> "ColumnLedger":
        """The ledger of some of the gaps."""
        return dataclasses.replace(
            self,
            nodes=self.nodes[places],
            causes=self.causes[places],
            is_exact=None if self.is_exact is None else self.is_exact[places],
            figures={name: figure[places] for name, figure in self.figures.items()},
        )

    def leave_blank(self, is_blank: np.ndarray, reason: str) -> None:
        if is_blank.any():
            self.causes[is_blank] = len(self.reasons)
            self.reasons.append(reason)

    def blank_counts(self) -> dict[str, int]:
        """By reason, the commonest first."""
        counts: dict[str, int] = {}
        for cause, count in zip(*np.unique(self.causes[~self.is_filled], return_counts=True), strict=True):
            counts[self.reasons[cause]] = counts.get(self.reasons[cause], 0) + int(count)
        return dict(sorted(counts.items(), key=lambda pair: -pair[1]))


def make_ledgers(
    graph: Graph,
    predicted: Mapping[str, Predicted],
    written: WrittenTable,
    *,
    policy: Policy,
    is_wide: np.ndarray,
) -> list[ColumnLedger]:
    """One for each of the user's columns that has gaps. `is_wide` marks the attributes of a wide model."""
    table, encoding = graph.tabular()
    fields = {table.own_name(own.name): own for own in encoding.fields}
    ledgers = []
    for name in table.cells.column_names:
        own = fields.get(name)
        if own is not None and own.name in predicted:
            ledger = _of_prediction(name, own, predicted[own.name], written.columns.get(own.name), policy)
        elif name in table.added:
            continue
        else:
            ledger = _of_cells(graph, name, own, written.cells[name], _reason_for(name, own, graph, is_wide))
        for refusal in written.refusals:
            if refusal.column == name:
                ledger.leave_blank(np.isin(ledger.nodes, refusal.rows), refusal.constraint)
        for figure in ledger.figures.values():
            figure[~ledger.is_filled] = np.nan
        if len(ledger.nodes):
            ledgers.append(ledger)
    return ledgers


def _of_prediction(
    name: str, own: Field, predicted: Predicted, fills: CompletedColumn | None, policy: Policy
) -> ColumnLedger:
    model = predicted.model
    nodes = predicted.nodes
    causes = np.where(predicted.is_eligible(policy), FILLED, predicted.judged.doubts)
    ledger = ColumnLedger(
        name, nodes, causes, reasons=model.doubts, field=own, is_exact=np.zeros(len(nodes), bool)
    )
    unsure = (
        "less likely right than wrong"
        if policy.threshold == 0.5
        else f"less than {policy.threshold:.0%} likely to be right"
    )
    ledger.leave_blank(ledger.is_filled & ~predicted.is_sure(policy), f"the best guess is {unsure}")
    ledger.leave_blank(ledger.is_filled, "no value would keep the rules")
    if fills is None:
        return ledger

    places = np.searchsorted(nodes, fills.rows)
    ledger.causes[places] = FILLED
    assert ledger.is_exact is not None
    ledger.is_exact[places] = fills.exact
    for figure, values in _figures(own, predicted, places, fills):
        ledger.figures[figure] = np.full(len(nodes), np.nan)
        ledger.figures[figure][places] = values
    return ledger


def _figures(
    own: Field, predicted: Predicted, places: np.ndarray, fills: CompletedColumn
) -> Iterator[tuple[str, Any]]:
    reading = predicted.model.reading
    guess = predicted.judged.guess.take(places)
    if reading.kind == "list":
        yield "probability", guess.confidence(reading)
    elif reading.kind == "category":
        yield (
            "probability",
            np.where(fills.exact, 1, chance_of(guess, values_of_fills(fills.values, own, reading))),
        )
    else:
        assert isinstance(own, Scalar)
        yield from zip(("low", "high"), intervals(predicted.model, own, guess, fills), strict=True)


def _of_cells(
    graph: Graph, name: str, own: Field | None, filled: pa.ChunkedArray, reason: str
) -> ColumnLedger:
    """For a column that has no model of its own, by comparing its cells."""
    table = graph.tabular()[0]
    types = table.applies.get(name)
    rows = table.parts[types[0]].rows if types and table.parts else slice(0, graph.n_shown)
    before = _blank_rows(own, table.cells[name][rows])
    if types and not table.parts:
        before = before[graph.node_types[before].isin(types)]
    is_blank = np.zeros(len(before), bool)
    is_blank[_blank_rows(own, filled[rows].take(before))] = True
    return ColumnLedger(name, before + rows.start, np.where(is_blank, 0, FILLED), reasons=[reason], field=own)


def _blank_rows(own: Field | None, column: pa.ChunkedArray) -> np.ndarray:
    if own is not None:
        return own.blank_rows(column)
    if not column.null_count:
        return np.zeros(0, int)
    return np.flatnonzero(pc.is_null(column).to_numpy())


def _reason_for(name: str, own: Field | None, graph: Graph, is_wide: np.ndarray) -> str:
    if own is None:
        return f"it is only carried along: {graph.tabular()[1].carried.get(name, 'not in the model')}"
    if is_wide[own.start]:
        return "the best guess is not sure enough"
    if own.empty:
        return "no value is known"
    if own.kind == "text":
        return "text is never invented"
    return "the database works it out" if own.generated else "it was not asked for"
