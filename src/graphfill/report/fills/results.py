"""The `results` of an imputation: for each column, what was written and the evidence for it."""

from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from graphfill.clustering.describe.members import key_names
from graphfill.graph import Graph
from graphfill.imputation.results.fills import Fills
from graphfill.report.fills import held_out
from graphfill.report.fills.evidence import CheckedColumn, own_evidence, refitted_evidence
from graphfill.report.fills.examples import ExampleFill, RankedGap, example_fills, likeliest_gaps
from graphfill.report.fills.filled_values import is_skewed, matrix_distributions, table_distributions
from graphfill.report.fills.gaps import GapCount, gap_counts, pooled_count
from graphfill.report.wording import clip

MOST_REPORTED_COLUMNS = 1000
MOST_DETAILED_COLUMNS = 24
MOST_REPORTED_RULES = 100
MOST_NAMED_SOURCES = 6
LEAST_NAMED_IMPORTANCE = 0.02


@dataclass
class RareRanking:
    """How well all the held-out cases are ranked by the chance of a rare `level`, and the top of the gaps."""

    level: str
    base_rate: float
    steps: list[held_out.RankingStep]
    likeliest: list[RankedGap]


@dataclass
class ColumnFigures:
    """What is shown beside a column's counts and verdict. Each part is empty where it does not apply."""

    calibration: list[held_out.CalibrationBin] = field(default_factory=list)
    calibration_error: float | None = None
    thresholds: list[held_out.ThresholdStep] = field(default_factory=list)
    distribution: list[Any] | None = None
    by_fill: list[held_out.FillBar] = field(default_factory=list)
    n_scored: int | None = None
    accuracy: float | None = None
    cells: dict[str, Any] | None = None
    importances: list[dict[str, Any]] = field(default_factory=list)
    ranking: RareRanking | None = None
    examples: list[ExampleFill] = field(default_factory=list)


@dataclass
class ReportedColumn:
    """A column of the user's, or a wide `block` of them.

    It is `judged` if it decides the overall verdict, and `detailed` if the page has a section on it.
    The check does not say which columns are in which block, so several blocks share one count.
    """

    name: str
    count: GapCount
    evidence: CheckedColumn
    block: bool = False
    shares_count: bool = False
    judged: bool = False
    detailed: bool = False
    figures: ColumnFigures = field(default_factory=ColumnFigures)


def fill_results(model: Any, graph: Graph, fills: Fills | None, seed: int) -> dict[str, Any]:
    """The columns, most gaps first, and the totals. `fills` is None for any method but the default."""
    counts = gap_counts(model, graph, fills)
    evidence = refitted_evidence(model, graph, seed) if fills is None else own_evidence(model)
    columns = _reported_columns(graph, counts, evidence)
    shown = columns[:MOST_REPORTED_COLUMNS]
    scored = [column for column in shown if column.evidence.verdict["metric"]]
    for column in sorted(scored, key=lambda own: not own.judged)[:MOST_DETAILED_COLUMNS]:
        column.detailed = True

    builder = ColumnFigureBuilder(model, graph, fills)
    builder.add_figures(shown)
    rules = [] if fills is None else model.rules_
    return {
        "gaps": sum(count.gaps for count in counts.values()),
        "filled_cells": sum(count.filled for count in counts.values()),
        "filled_columns": sum(1 for count in counts.values() if count.filled),
        "refitted": fills is None,
        "threshold": None if fills is None else fills.threshold,
        "rules": rules[:MOST_REPORTED_RULES],
        "rules_left_out": len(rules[MOST_REPORTED_RULES:]),
        "columns": [_as_record(column, is_skewed(builder.fields.get(column.name))) for column in shown],
        "columns_left_out": len(columns) - len(shown),
    }


def _reported_columns(
    graph: Graph, counts: dict[str, GapCount], evidence: dict[str, CheckedColumn]
) -> list[ReportedColumn]:
    """Those with gaps. If there are none, those with a score, which says how well a gap would be filled."""
    if graph.encoding is None:
        own_names = set(map(str, graph.column_names))
        may_be_pooled = own_names
    else:
        own_names = {own.name for own in graph.encoding.fields}
        may_be_pooled = {own.name for own in graph.encoding.fields if own.wide}
    blocks = [name for name in evidence if name not in own_names]
    if not counts:
        return [
            ReportedColumn(name, GapCount(gaps=0), own, block=name in blocks, judged=True)
            for name, own in evidence.items()
        ]

    pooled = may_be_pooled.difference(evidence) if blocks else set()
    columns = [
        ReportedColumn(name, count, evidence.get(name, CheckedColumn()), judged=count.filled > 0)
        for name, count in counts.items()
        if name not in pooled
    ]
    in_blocks = pooled_count(count for name, count in counts.items() if name in pooled)
    if in_blocks.gaps:
        for name in blocks:
            block = ReportedColumn(name, in_blocks, evidence[name], block=True, shares_count=len(blocks) > 1)
            block.judged = in_blocks.filled > 0
            columns.append(block)
    return sorted(columns, key=lambda column: column.count.gaps, reverse=True)


def _as_record(column: ReportedColumn, skewed: bool) -> dict[str, Any]:
    count = column.count
    figures: dict[str, Any] = {"gaps": count.gaps, "filled": count.filled, "blank": count.blank}
    return {
        "name": clip(column.name),
        **(dict.fromkeys(figures) if column.shares_count else figures),
        "why_blank": [{"reason": reason, "count": blank} for reason, blank in count.why_blank.items()],
        "block": column.block,
        "judged": column.judged,
        "detailed": column.detailed,
        "skewed": skewed,
        **column.evidence.verdict,
        **vars(column.figures),
    }


class ColumnFigureBuilder:
    """Works out each column's figures. Those of held-out values come from the cases that its score is of."""

    def __init__(self, model: Any, graph: Graph, fills: Fills | None) -> None:
        self.model = model
        self.graph = graph
        self.fills = fills
        self.level_names = key_names(graph)
        fields = [] if graph.encoding is None else graph.encoding.fields
        self.fields = {own.name: own for own in fields if not own.wide}

    def add_figures(self, columns: list[ReportedColumn]) -> None:
        for column in columns:
            self._add_calibration(column)
            self._add_thresholds(column)
        detailed = [column for column in columns if column.detailed]
        distributions = self._distributions([column.name for column in detailed if column.count.filled])
        for column in detailed:
            column.figures.distribution = distributions.get(column.name)
            self._add_held_out(column)
            self._add_importances(column)
            self._add_single_gaps(column)

    def _add_calibration(self, column: ReportedColumn) -> None:
        """A wide block and a loaded model keep bins but not all their cases."""
        evidence = column.evidence
        if evidence.verdict["kind"] == "number" or evidence.calibration.empty:
            return
        if column.block or evidence.cases.empty:
            bins = held_out.saved_calibration_bins(evidence.calibration)
        else:
            bins = held_out.calibration_bins(evidence.scored_cases())
        column.figures.calibration = bins
        column.figures.calibration_error = held_out.calibration_error(bins)

    def _add_thresholds(self, column: ReportedColumn) -> None:
        cases = column.evidence.cases
        if self.fills is None or not column.count.gaps or not _are_of_levels(cases):
            return
        confidences = self.fills.confidences(column.name)
        if len(confidences):
            column.figures.thresholds = held_out.threshold_steps(
                cases[cases["eligible"]],
                confidences,
                n_gaps=column.count.gaps,
                threshold=self.fills.threshold,
            )

    def _distributions(self, names: list[str]) -> dict[str, Any]:
        fills = self.fills
        if self.graph.encoding is None:
            if not set(names).intersection(map(str, self.graph.column_names)):
                return {}
            rows = self.model.iter_rows(self.graph) if fills is None else fills.rows()
            return matrix_distributions(self.graph, names, rows)
        fields = [self.fields[name] for name in names if name in self.fields]
        if not fields:
            return {}
        tables = self.model.iter_tables(self.graph) if fills is None else fills.tables()
        return table_distributions(self.graph, fields, tables, self.level_names)

    def _add_held_out(self, column: ReportedColumn) -> None:
        cases = column.evidence.scored_cases()
        if not column.block:
            column.figures.n_scored = len(cases)
        if _are_of_levels(cases):
            column.figures.by_fill = held_out.right_by_fill(cases, self.level_names.get(column.name, {}))
            column.figures.accuracy = held_out.share_right(cases)
        elif not cases.empty:
            column.figures.cells = held_out.plotted_cases(cases)

    def _add_importances(self, column: ReportedColumn) -> None:
        importances = column.evidence.importances
        if not importances.empty:
            named = importances[importances["share"] >= LEAST_NAMED_IMPORTANCE]
            largest = named.nlargest(MOST_NAMED_SOURCES, "share")
            column.figures.importances = largest[["source", "share"]].to_dict("records")

    def _add_single_gaps(self, column: ReportedColumn) -> None:
        """A wide block has no list of its cells."""
        if self.fills is None or column.block or not column.count.gaps:
            return
        if column.count.filled:
            level_names = self.level_names.get(column.name, {})
            column.figures.examples = example_fills(self.fills, self.graph, column.name, level_names)
        cases = column.evidence.cases
        if not cases.empty and pd.notna(column.evidence.verdict["auc"]):
            level = cases["rare_level"].iloc[0]
            column.figures.ranking = RareRanking(
                level=clip(level),
                base_rate=held_out.rare_share(cases),
                steps=held_out.ranking_steps(cases),
                likeliest=likeliest_gaps(self.fills, self.graph, column.name, level),
            )


def _are_of_levels(cases: pd.DataFrame) -> bool:
    return "right" in cases and bool(cases["right"].notna().any())
