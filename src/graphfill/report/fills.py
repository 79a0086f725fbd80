"""What a report says of each filled column: its verdict, its held-out values and its calibration."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from graphfill.evaluation import holdout_scores as scoring
from graphfill.evaluation.holdout import gap_shape, hide_known
from graphfill.graph import Graph
from graphfill.imputation import ColumnMean, Imputer
from graphfill.imputation.check.verdicts import FAIR_FROM, FEWEST_VALUES, GOOD_FROM, NOTES, SHOWN_CELLS
from graphfill.report.wording import clip

CHECKED_SHARE = 0.2
MOST_COLUMNS = 300
MOST_PLOTTED = 24
LEAST_GAIN = 0.01


def fill_results(model: Any, graph: Graph, seed: int) -> dict[str, Any]:
    """Each column's verdict, those with most gaps first if there are too many, and the totals."""
    columns = _own_check(model) if isinstance(model, Imputer) else _refitted_check(model, graph, seed)
    gaps = _gap_counts(graph)
    blocks = [column for column in columns if column["name"] not in gaps]
    pooled = sum(gaps.values()) - sum(gaps.get(column["name"], 0) for column in columns)
    for column in columns:
        column["gaps"] = gaps.get(column["name"], pooled if len(blocks) == 1 else None)
        column["name"] = clip(column["name"])
    by_gaps = sorted(range(len(columns)), key=lambda place: -(columns[place]["gaps"] or 0))
    for place in by_gaps[MOST_PLOTTED:]:
        columns[place]["cells"] = None
    return {
        "filled_cells": sum(gaps.values()),
        "cells": graph.n_nodes * len(gaps),
        "filled_columns": sum(count > 0 for count in gaps.values()),
        "refitted": not isinstance(model, Imputer),
        "columns": columns if len(columns) <= MOST_COLUMNS else [columns[x] for x in by_gaps[:MOST_COLUMNS]],
        "columns_left_out": max(0, len(columns) - MOST_COLUMNS),
    }


def _gap_counts(graph: Graph) -> dict[str, int]:
    """How many cells of each of the user's columns get filled."""
    unknown = (graph.n_nodes - graph.known.sum(axis=0))[graph.groups].tolist()
    if graph.encoding is None:
        return dict(zip(map(str, graph.column_names), unknown, strict=True))
    return {
        field.name: unknown[field.start] if field.wide else int(graph.gaps(field).sum())
        for field in graph.encoding.fields
        if field.filled
    }


def _own_check(model: Any) -> list[dict[str, Any]]:
    cells, calibration = (
        dict(list(frame.groupby("column"))) for frame in (model.held_out_, model.calibration_)
    )
    return [
        {
            "name": name,
            **verdict,
            "cells": _cells(cells[name]["actual"], cells[name]["predicted"]) if name in cells else None,
            "calibration": calibration[name].drop(columns="column").to_dict("records")
            if name in calibration
            else [],
        }
        for name, verdict in zip(model.verdicts_.index, model.verdicts_.to_dict("records"), strict=True)
    ]


def _refitted_check(model: Any, graph: Graph, seed: int) -> list[dict[str, Any]]:
    """For a method that does not check itself: fit a copy with some known values hidden, and score it."""
    hidden = hide_known(graph, CHECKED_SHARE, gap_shape(graph), seed)
    rows = scoring.hidden_rows(graph, hidden)
    if len(rows) < FEWEST_VALUES:
        return []
    own, means = (
        scoring.compare(graph, hidden, rows, scoring.filled_rows(method, hidden, rows))
        for method in (clone(model), ColumnMean())
    )
    return [_verdict(column, mean) for column, mean in zip(own, means, strict=True)]


def _verdict(column: scoring.Column, mean: scoring.Column) -> dict[str, Any]:
    metric, score = next(iter(scoring.fill_scores(column).items()), ("", np.nan))
    baseline = scoring.fill_scores(mean).get(metric, np.nan)
    gain = (score - max(baseline, 0)) / max(1 - max(baseline, 0), 1e-9)
    plain = "mode" if column.kind == "category" else "mean"
    if len(column.actual) < FEWEST_VALUES or np.isnan(score):
        word, note = "unchecked", "Do not trust: too few different values were held out to check."
    elif gain < LEAST_GAIN:
        word, note = "none", f"Do not trust: these fills are no better than the {plain}."
    else:
        word = "good" if gain >= GOOD_FROM else "fair" if gain >= FAIR_FROM else "weak"
        note = NOTES[word].format(plain=plain)
    return {
        "name": column.name,
        "kind": {"numbers": "number", "date": "number"}.get(column.kind, column.kind),
        "metric": metric,
        "score": score,
        "baseline": baseline,
        "coverage": None,
        "held_out": len(column.actual),
        "verdict": word,
        "note": note,
        "cells": None if column.kind == "list" else _sampled_cells(column),
        "calibration": [],
    }


def _sampled_cells(column: scoring.Column) -> dict[str, Any]:
    """Some hidden cells. Of a binary block, as many true ones as false, since most are false."""
    actual, predicted = column.actual.ravel(), column.predicted.ravel()
    pools = [actual == 0, actual == 1] if column.kind == "binary" else [pd.notna(actual)]
    rng = np.random.default_rng(0)
    shown = np.concatenate(
        [
            rng.choice(np.flatnonzero(pool), min(pool.sum(), SHOWN_CELLS // len(pools)), replace=False)
            for pool in pools
        ]
    )
    return _cells(actual[shown], predicted[shown])


def _cells(actual: Any, predicted: Any) -> dict[str, Any]:
    return {
        name: [clip(value) if isinstance(value, str) else value for value in values]
        for name, values in {"actual": actual, "predicted": predicted}.items()
    }
