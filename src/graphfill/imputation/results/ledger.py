"""What became of every gap: its figures if it was filled, and why not if it was not."""

import dataclasses
from collections import Counter
from collections.abc import Mapping
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from graphfill.columns import Encoding, Field
from graphfill.columns.fields import Scalar
from graphfill.graph import Graph
from graphfill.imputation.check.cases import chance_of
from graphfill.imputation.check.scorecard import Policy
from graphfill.imputation.check.writing import values_of_fills
from graphfill.imputation.results.intervals import intervals
from graphfill.imputation.results.predicted import Predicted
from graphfill.imputation.results.tables import WrittenTable
from graphfill.imputation.selection import why_never_filled
from graphfill.rules import CompletedColumn

FILLED = -1
WHY_CARRIED = {
    "empty": "no value of it is known",
    "constant": "all of its known values are the same, so a blank may mean another",
}

Figures = dict[str, np.ndarray]
"""Arrays of one length, under names such as "low", "high" and "probability"."""


@dataclasses.dataclass
class ColumnLedger:
    """The gaps of the node table's column `name`. Each array has an entry for each of `nodes`.

    Attributes
    ----------
    field : None for a column that is only carried along
    causes : why the gap stays blank, as a position in `reasons`, or `FILLED`
    is_exact : whether a rule solved the cell
    figures : "low" and "high" in the user's units, with seconds for dates, or "probability"; NaN if blank
    """

    name: str
    field: Field | None
    nodes: np.ndarray
    causes: np.ndarray
    reasons: list[str]
    is_exact: np.ndarray
    figures: Figures = dataclasses.field(default_factory=dict)

    @property
    def model_name(self) -> str:
        """A later table may spell the column otherwise than the fitted one did."""
        return self.name if self.field is None else self.field.name

    @property
    def is_filled(self) -> np.ndarray:
        return self.causes == FILLED

    def take(self, places: np.ndarray) -> Self:
        """The ledger of some of the gaps."""
        return dataclasses.replace(
            self,
            nodes=self.nodes[places],
            causes=self.causes[places],
            is_exact=self.is_exact[places],
            figures={name: figure[places] for name, figure in self.figures.items()},
        )

    def leave_blank(self, is_blank: np.ndarray, reason: str) -> None:
        self.causes[is_blank] = len(self.reasons)
        self.reasons.append(reason)
        self.is_exact[is_blank] = False
        for figure in self.figures.values():
            figure[is_blank] = np.nan

    def blank_counts(self) -> dict[str, int]:
        """By reason, the commonest first."""
        by_cause = np.bincount(self.causes[~self.is_filled], minlength=len(self.reasons))
        counts: Counter[str] = Counter()
        for reason, count in zip(self.reasons, by_cause.tolist(), strict=True):
            counts[reason] += count
        return {reason: count for reason, count in counts.most_common() if count}


def make_ledgers(
    graph: Graph,
    encoding: Encoding,
    predicted: Mapping[str, Predicted],
    written: WrittenTable,
    *,
    policy: Policy,
    is_wide: np.ndarray,
) -> list[ColumnLedger]:
    """One for each of the user's columns that has gaps. `is_wide` marks the attributes of a wide model."""
    table, _ = graph.tabular()
    fields = {table.own_name(field.name): field for field in encoding.fields}
    ledgers: dict[str, ColumnLedger] = {}
    for name in table.cells.column_names:
        field = fields.get(name)
        if field is not None and field.name in predicted:
            ledgers[name] = _withheld_by_policy(name, field, predicted[field.name], policy)
            _enter_fills(ledgers[name], field, predicted[field.name], written.columns.get(field.name))
        elif name not in table.added:
            reason = _why_not_modelled(field, encoding.carried.get(name), is_wide)
            ledgers[name] = _by_comparing_cells(graph, name, field, written.cells[name], reason)
    for refusal in written.refusals:
        if refusal.column in ledgers:
            ledger = ledgers[refusal.column]
            ledger.leave_blank(np.isin(ledger.nodes, refusal.rows), refusal.constraint)
    return [ledger for ledger in ledgers.values() if len(ledger.nodes)]


def _withheld_by_policy(name: str, field: Field, predicted: Predicted, policy: Policy) -> ColumnLedger:
    """The gaps that the check or the threshold leaves blank. The others count as filled so far."""
    ledger = ColumnLedger(
        name=name,
        field=field,
        nodes=predicted.nodes,
        causes=np.where(predicted.is_eligible(policy), FILLED, predicted.judged.doubts),
        reasons=predicted.model.doubts,
        is_exact=np.zeros(len(predicted.nodes), bool),
    )
    if policy.threshold == 0.5:
        unsure = "the best guess is less likely right than wrong"
    else:
        unsure = f"the best guess is less than {100 * policy.threshold:g}% likely to be right"
    ledger.leave_blank(ledger.is_filled & ~predicted.is_sure(policy), unsure)
    return ledger


def _enter_fills(
    ledger: ColumnLedger, field: Field, predicted: Predicted, fills: CompletedColumn | None
) -> None:
    """The rules have the last word: they refuse some guesses, and solve some gaps that had none."""
    ledger.leave_blank(ledger.is_filled, "no value would keep the rules")
    if fills is None:
        return
    places = np.searchsorted(ledger.nodes, fills.rows)
    ledger.causes[places] = FILLED
    ledger.is_exact[places] = fills.exact
    for name, values in _figures_of_fills(field, predicted, places, fills).items():
        ledger.figures[name] = np.full(len(ledger.nodes), np.nan)
        ledger.figures[name][places] = values


def _figures_of_fills(
    field: Field, predicted: Predicted, places: np.ndarray, fills: CompletedColumn
) -> Figures:
    reading = predicted.model.reading
    guess = predicted.judged.guess.take(places)
    if reading.kind == "list":
        return {"probability": guess.confidence(reading)}
    if reading.kind == "category":
        chances = chance_of(guess, values_of_fills(fills.values, field, reading))
        return {"probability": np.where(fills.exact, 1, chances)}
    assert isinstance(field, Scalar)
    low, high = intervals(predicted.model, field, guess, fills)
    return {"low": low, "high": high}


def _by_comparing_cells(
    graph: Graph, name: str, field: Field | None, filled: pa.ChunkedArray, reason: str
) -> ColumnLedger:
    """For a column that has no model of its own. Those of its gaps that are still blank get the `reason`."""
    table, _ = graph.tabular()
    types = table.applies.get(name)
    rows = table.parts[types[0]].rows if types and table.parts else slice(0, graph.n_shown)
    gaps = _blank_rows(field, table.cells[name][rows])
    if types and not table.parts:
        gaps = gaps[graph.node_types[gaps].isin(types)]
    causes = np.full(len(gaps), FILLED)
    causes[_blank_rows(field, filled[rows].take(gaps))] = 0
    return ColumnLedger(
        name=name,
        field=field,
        nodes=gaps + rows.start,
        causes=causes,
        reasons=[reason],
        is_exact=np.zeros(len(gaps), bool),
    )


def _blank_rows(field: Field | None, column: pa.ChunkedArray) -> np.ndarray:
    if field is not None:
        return field.blank_rows(column)
    if not column.null_count:
        return np.zeros(0, int)
    return np.flatnonzero(pc.is_null(column).to_numpy())


def _why_not_modelled(field: Field | None, carried_as: str | None, is_wide: np.ndarray) -> str:
    if field is None:
        reason = carried_as or "not in the model"
        return WHY_CARRIED.get(reason, f"it is only carried along ({reason})")
    if not field.filled:
        return why_never_filled(field)
    if is_wide[field.start]:
        return "the best guess is not sure enough"
    return "it was not asked for"
