"""What a report says of each filled column: its verdict, its fills, and the evidence from held-out values."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from graphfill.clustering.describe.members import key_names
from graphfill.evaluation.holdout import fills as scoring
from graphfill.evaluation.holdout.masks import gap_shape, hide_known
from graphfill.graph import Graph
from graphfill.imputation import ColumnMean, Imputer
from graphfill.imputation.blocks.check.findings import SHOWN_BLOCK_CELLS
from graphfill.imputation.verdicts import grade
from graphfill.report.fills.filled_values import is_skewed, matrix_fills, table_fills
from graphfill.report.wording import clip

CHECKED_SHARE = 0.2
MOST_COLUMNS = 300
MOST_PLOTTED = 24
MOST_RULES = 100


def fill_results(model: Any, graph: Graph, seed: int) -> dict[str, Any]:
    """Each column's verdict, those with most gaps first if there are too many, and the totals.

    The `judged` columns decide the overall verdict: those with gaps, or all if none has any.
    """
    checks_itself = isinstance(model, Imputer)
    columns = _own_check(model) if checks_itself else _refitted_check(model, graph, seed)
    checked = {column["name"] for column in columns}
    gaps = _gap_counts(graph, checked if checks_itself and model.columns is not None else None)
    pooled = [column for column in columns if column["name"] not in gaps]
    in_blocks = sum(count for name, count in gaps.items() if name not in checked)
    for column in columns:
        column["gaps"] = gaps.get(column["name"], in_blocks if len(pooled) == 1 else None)
    complete = all(column["gaps"] == 0 for column in columns)
    by_gaps = sorted(columns, key=lambda column: -(column["gaps"] or 0))
    plotted = {column["name"] for column in by_gaps[:MOST_PLOTTED]}

    fields = {} if graph.encoding is None else {x.name: x for x in graph.encoding.fields if not x.wide}
    filled, bins = dict(gaps), {}
    if graph.encoding is None:
        bins = matrix_fills(graph, model.iter_rows(graph), plotted)
    elif gapped := [field for name, field in fields.items() if gaps.get(name)]:
        counts, bins = table_fills(graph, gapped, model.iter_tables(graph), plotted)
        filled |= counts
    keys = key_names(graph)
    for column in columns:
        name = column["name"]
        column |= {
            "name": clip(name),
            "filled": filled.get(name, column["gaps"]),
            "distribution": bins.get(name),
        }
        column["judged"] = complete or column["gaps"] != 0
        column["block"] = name not in gaps
        column["skewed"] = name in fields and is_skewed(fields[name])
        column["cells"] = _shown_cells(column["cells"], keys.get(name, {})) if name in plotted else None
    sizes = (graph.applies(fields[x]).sum() if x in fields else graph.n_nodes for x in filled if filled[x])
    rules = model.rules_ if checks_itself else []
    return {
        "gaps": sum(gaps.values()),
        "filled_cells": sum(filled.values()),
        "cells": sum(sizes),
        "filled_columns": sum(count > 0 for count in filled.values()),
        "refitted": not checks_itself,
        "rules": rules[:MOST_RULES],
        "rules_left_out": len(rules[MOST_RULES:]),
        "columns": columns if len(columns) <= MOST_COLUMNS else by_gaps[:MOST_COLUMNS],
        "columns_left_out": len(columns[MOST_COLUMNS:]),
    }


def _gap_counts(graph: Graph, only: set[str] | None) -> dict[str, int]:
    """The gaps in each of the user's columns that the model fills: all that can be, or `only` these."""
    unknown = (graph.n_nodes - graph.known.sum(axis=0))[graph.groups].tolist()
    if graph.encoding is None:
        counts = dict(zip(map(str, graph.column_names), unknown, strict=True))
    else:
        counts = {
            field.name: unknown[field.start] - int((~graph.applies(field)).sum())
            if field.wide
            else int(graph.gaps(field).sum())
            for field in graph.encoding.fields
            if field.filled
        }
    return counts if only is None else {name: count for name, count in counts.items() if name in only}


def _own_check(model: Imputer) -> list[dict[str, Any]]:
    cells, calibration, importances, thresholds = (
        {name: part.drop(columns="column") for name, part in frame.groupby("column")}
        for frame in (model.held_out_, model.calibration_, model.importances_, model.thresholds_)
    )
    parts = {"calibration": calibration, "importances": importances, "thresholds": thresholds}
    return [
        {
            "name": name,
            **verdict,
            "cells": cells[name][["actual", "predicted"]].to_dict("list") if name in cells else None,
            **{key: own[name].to_dict("records") if name in own else [] for key, own in parts.items()},
        }
        for name, verdict in zip(model.verdicts_.index, model.verdicts_.to_dict("records"), strict=True)
    ]


def _refitted_check(model: Any, graph: Graph, seed: int) -> list[dict[str, Any]]:
    """For a method that does not check itself: fit a copy with some known values hidden, and score it."""
    hidden = hide_known(graph, CHECKED_SHARE, gap_shape(graph), seed)
    rows = scoring.hidden_rows(graph, hidden)
    if not len(rows):
        return []
    own, means = (
        scoring.compare(graph, hidden, rows, scoring.filled_rows(method, hidden, rows))
        for method in (clone(model), ColumnMean())
    )
    return [_verdict(column, mean) for column, mean in zip(own, means, strict=True)]


def _verdict(column: scoring.HiddenColumn, mean: scoring.HiddenColumn) -> dict[str, Any]:
    metric, score = next(iter(scoring.fill_scores(column).items()), ("", np.nan))
    baseline = scoring.fill_scores(mean).get(metric, np.nan)
    kind = {"numbers": "number", "date": "number"}.get(column.kind, column.kind)
    word, note = grade(score, baseline, kind, len(column.actual))
    return {
        "name": column.name,
        "kind": kind,
        "metric": metric,
        "score": score,
        "baseline": baseline,
        "coverage": None,
        "held_out": len(column.actual),
        "verdict": word,
        "note": note,
        "typical_error": "",
        "helped": "",
        "cells": None if column.kind == "list" else _sampled_cells(column),
        **{key: [] for key in ("calibration", "importances", "thresholds")},
    }


def _sampled_cells(column: scoring.HiddenColumn) -> dict[str, Any]:
    """Some hidden cells. Of a binary block, as many true ones as false, since most are false."""
    actual, predicted = column.actual.ravel(), column.predicted.ravel()
    pools = [actual == 0, actual == 1] if column.kind == "binary" else [pd.notna(actual)]
    rng = np.random.default_rng(0)
    shown = np.concatenate(
        [
            rng.choice(np.flatnonzero(pool), min(pool.sum(), SHOWN_BLOCK_CELLS // len(pools)), replace=False)
            for pool in pools
        ]
    )
    return {"actual": actual[shown], "predicted": predicted[shown]}


def _shown_cells(cells: dict[str, Any] | None, names: dict[str, str]) -> dict[str, Any] | None:
    return cells and {
        part: [clip(names.get(x, x)) if isinstance(x, str) else x for x in values]
        for part, values in cells.items()
    }
