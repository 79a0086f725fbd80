"""The check of each column: the default method's own, or one that the report makes for another method."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from graphfill.evaluation.holdout import fills as scoring
from graphfill.evaluation.holdout.masks import gap_shape, hide_known
from graphfill.graph import Graph
from graphfill.imputation import ColumnMean, Imputer
from graphfill.imputation.verdicts import grade
from graphfill.report.fills.held_out import MOST_PLOTTED_CASES

REFIT_HIDDEN_SHARE = 0.2
UNCHECKED = {
    "kind": "",
    "metric": "",
    "score": np.nan,
    "baseline": np.nan,
    "coverage": np.nan,
    "held_out": 0,
    "verdict": "unchecked",
    "note": "Do not trust: too few values are known to hold any out.",
    "typical_error": "",
    "helped": "",
    "auc": np.nan,
    "lift": np.nan,
}


@dataclass
class CheckedColumn:
    """One column's or wide block's rows of the Imputer's `verdicts_`, `held_out_`, and so on."""

    verdict: dict[str, Any] = field(default_factory=UNCHECKED.copy)
    cases: pd.DataFrame = field(default_factory=pd.DataFrame)
    calibration: pd.DataFrame = field(default_factory=pd.DataFrame)
    importances: pd.DataFrame = field(default_factory=pd.DataFrame)

    def scored_cases(self) -> pd.DataFrame:
        """Those of the verdict's score: the cases that would be written or, if there are none, all."""
        if "written" in self.cases and self.cases["written"].any():
            return self.cases[self.cases["written"]]
        return self.cases


def own_evidence(model: Imputer) -> dict[str, CheckedColumn]:
    evidence = {name: CheckedColumn(verdict) for name, verdict in model.verdicts_.to_dict("index").items()}
    for name, cases in model.held_out_.groupby("column"):
        evidence[name].cases = cases
    for name, calibration in model.calibration_.groupby("column"):
        evidence[name].calibration = calibration
    for name, importances in model.importances_.groupby("column"):
        evidence[name].importances = importances
    return evidence


def refitted_evidence(model: Any, graph: Graph, seed: int) -> dict[str, CheckedColumn]:
    """Fit a copy with some known values hidden, and score it beside the columns' means."""
    hidden = hide_known(graph, REFIT_HIDDEN_SHARE, gap_shape(graph), seed)
    rows = scoring.hidden_rows(graph, hidden)
    if not len(rows):
        return {}
    by_model = scoring.compare(graph, hidden, rows, scoring.filled_rows(clone(model), hidden, rows))
    by_mean = scoring.compare(graph, hidden, rows, scoring.filled_rows(ColumnMean(), hidden, rows))
    return {
        column.name: CheckedColumn(_verdict(column, baseline), _cases(column))
        for column, baseline in zip(by_model, by_mean, strict=True)
    }


def _verdict(column: scoring.HiddenColumn, by_mean: scoring.HiddenColumn) -> dict[str, Any]:
    scores = scoring.fill_scores(column)
    metric = next(iter(scores), "")
    score = scores.get(metric, np.nan)
    baseline = scoring.fill_scores(by_mean).get(metric, np.nan)
    kind = "number" if column.kind in ("numbers", "date") else column.kind
    word, note = grade(score, baseline, kind, len(column.actual))
    return UNCHECKED | {
        "kind": kind,
        "metric": metric,
        "score": score,
        "baseline": baseline,
        "held_out": len(column.actual),
        "verdict": word,
        "note": note,
    }


def _cases(column: scoring.HiddenColumn) -> pd.DataFrame:
    """A binary block gives a sample with as many ones as zeros, since most of its cells are zeros."""
    if column.kind == "list":
        return pd.DataFrame()
    cases = pd.DataFrame({"actual": column.actual.ravel(), "predicted": column.predicted.ravel()})
    cases = cases.dropna(subset="actual")
    if column.kind == "binary":
        cases = cases.sample(frac=1, random_state=0).groupby("actual").head(MOST_PLOTTED_CASES // 2)
    if column.kind == "category":
        cases = cases.assign(right=cases["actual"] == cases["predicted"])
    return cases.assign(weight=1.0)
