"""Score a target's held-out cells, and give its rows of the tables that an `Imputer` shows."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.metrics import average_precision_score

from graphfill.columns.fields import Scalar
from graphfill.imputation import verdicts
from graphfill.imputation.blocks.check.rounds import TargetCheck
from graphfill.imputation.blocks.fitting.tuning import GAIN_STANDARD_ERRORS, in_standard_errors
from graphfill.imputation.blocks.layout import BlockTarget, ColumnPart
from graphfill.imputation.verdicts import COVERAGE, FEWEST_VALUES, FindingRows

MOST_UNLIKE_SHARE = 0.5
"""If more of the gaps are unlike every held-out node, no score is given."""
SHOWN_BLOCK_CELLS = 300
RANKING_NOTES = {
    "fair": "The likeliest items are often right, but a fill is rarely the whole truth.",
    "weak": "Fit for ranking each node's attributes; do not trust single fills.",
}


class _FlatCells(NamedTuple):
    """Held-out cells, each with its weight, its column's place in the sample, and the mean's fill."""

    values: np.ndarray
    fills: np.ndarray
    low: np.ndarray
    high: np.ndarray
    plain: np.ndarray
    weights: np.ndarray
    places: np.ndarray


def is_scored(check: TargetCheck) -> bool:
    """Whether enough held-out nodes resemble the gaps."""
    return check.n_nodes >= FEWEST_VALUES and check.likeness.unlike <= MOST_UNLIKE_SHARE


def refuted_targets(
    targets: Sequence[BlockTarget], checks: Sequence[TargetCheck], scale: np.ndarray
) -> list[bool]:
    """For each target, whether the check speaks for the mean against the model.

    Where the typical target gains, a single one must be clearly worse. `scale` has the shape (n_columns,).
    """
    gains = [_gain(check, scale[check.sample.columns]) for check in checks]
    least_gain = -GAIN_STANDARD_ERRORS if np.median(gains) > 0 else 0
    refuted = []
    for target, check, gain in zip(targets, checks, gains, strict=True):
        if not is_scored(check):
            refuted.append(False)
        elif target.kind == "binary" and len(target.columns) > 1:
            cells = _flat(check, uses_model=True)
            refuted.append(_average_precision(cells, cells.fills) <= _average_precision(cells, cells.plain))
        else:
            refuted.append(gain == 0 or gain < least_gain)
    return refuted


def _gain(check: TargetCheck, scale: np.ndarray) -> float:
    cells = check.cells
    gains = (cells.values - cells.plain[:, 0]) ** 2 - (cells.values - cells.model[:, 0]) ** 2
    by_node = np.where(cells.hidden, gains, 0) @ (check.sample.weights / scale**2)
    return in_standard_errors(by_node * check.likeness.weights)


def find_rows(
    target: BlockTarget,
    check: TargetCheck,
    *,
    part: ColumnPart,
    fields: Mapping[int, Scalar],
    importances: dict[str, float],
    n_known: int,
) -> FindingRows:
    """The findings on one target. It has `importances` only if its gaps get more than the mean.

    `part` has the sampled columns, and `fields` the table's number or date at each place among them.
    """
    verdict = {
        "kind": target.kind,
        "metric": "",
        "score": np.nan,
        "baseline": np.nan,
        "coverage": np.nan,
        "held_out": check.n_nodes,
        "typical_error": "",
    }
    rows: FindingRows = {}
    uses_model = bool(importances)
    if is_scored(check):
        cells = _flat(check, uses_model)
        if target.kind == "number":
            scores, rows = _judge_numbers(cells, part, fields)
        else:
            scores, rows = _judge_binary(target, cells)
        verdict |= scores
        verdict |= _graded(verdict, uses_model, check.likeness.unlike)
    else:
        verdict |= {"verdict": "unchecked", "note": _unchecked_note(check, n_known, uses_model)}
    rows["importances"] = verdicts.importance_rows(target.name, importances)
    rows["verdicts"] = [verdict | {"helped": verdicts.what_helped(rows["importances"])}]
    return {table: [{"column": target.name, **row} for row in own] for table, own in rows.items()}


def _flat(check: TargetCheck, uses_model: bool) -> _FlatCells:
    rows, places = np.nonzero(check.cells.hidden)
    fills, low, high = (check.cells.model if uses_model else check.cells.plain)[rows, :, places].T
    return _FlatCells(
        values=check.cells.values[rows, places].astype(float),
        fills=fills,
        low=low,
        high=high,
        plain=check.cells.plain[rows, 0, places],
        weights=check.likeness.weights[rows] * check.sample.weights[places],
        places=places,
    )


def _graded(scores: dict[str, Any], uses_model: bool, unlike: float) -> dict[str, str]:
    kind = "category" if scores["metric"] == "accuracy" else scores["kind"]
    word, note = verdicts.grade(scores["score"], scores["baseline"], kind, scores["held_out"], uses_model)
    if scores["metric"] == "average precision":
        note = RANKING_NOTES.get(word, note)
    elif scores["baseline"] == 1:
        word = "good"
        note = "Every held-out value is the same."
    if unlike:
        note += f" {unlike:.0%} of the gaps are unlike any held-out node, and the score does not cover them."
    return {"verdict": word, "note": note}


def _unchecked_note(check: TargetCheck, n_known: int, uses_model: bool) -> str:
    if not n_known:
        return "Do not trust: no value is known, so gaps get a placeholder."
    if check.n_nodes >= FEWEST_VALUES:
        return f"Do not trust: {check.likeness.unlike:.0%} of the gaps are unlike any node that has a value."
    ending = "." if uses_model else ", so gaps get a typical value."
    return f"Do not trust: too few known values to check{ending}"


def _judge_numbers(
    cells: _FlatCells, part: ColumnPart, fields: Mapping[int, Scalar]
) -> tuple[dict[str, Any], FindingRows]:
    """R² on the common scale, of the fills as a table would round them."""
    mean = part.mean[cells.places]
    scale = part.scale[cells.places]
    values = (cells.values - mean) / scale
    variance = np.average((values - np.average(values, weights=cells.weights)) ** 2, weights=cells.weights)
    scores: dict[str, Any] = {"metric": "R²"}
    for name, fills in {"score": cells.fills, "baseline": cells.plain}.items():
        errors = (_as_written(fills, cells.places, fields) - cells.values) / scale
        scores[name] = (
            1 - np.average(errors**2, weights=cells.weights) / variance if variance > 1e-12 else 1.0
        )
    slack = 1e-6 * scale
    covered = (cells.low - slack <= cells.values) & (cells.values <= cells.high + slack)
    scores["coverage"] = float(np.average(covered, weights=cells.weights))

    shown = {"predicted": cells.fills, "actual": cells.values, "low": cells.low, "high": cells.high}
    if len(part.columns) == 1:
        field = fields.get(0)
        if field is not None:
            shown = {
                name: field.decode(x, rounded=name in ("predicted", "actual")) for name, x in shown.items()
            }
            if field.scale.name != "plain":
                scores["metric"] = f"{field.scale.name} R²"
        if scores["baseline"] < 1:
            fills = shown["predicted"].astype(float)
            actual = shown["actual"].astype(float)
            scores["typical_error"] = verdicts.typical_error(field, fills, actual, cells.weights)
    some = _some(np.arange(len(values)), SHOWN_BLOCK_CELLS)
    return scores, {
        "calibration": [{"stated": COVERAGE, "observed": scores["coverage"], "count": len(values)}],
        "held_out": _records(**{name: x[some] for name, x in shown.items()}),
    }


def _as_written(fills: np.ndarray, places: np.ndarray, fields: Mapping[int, Scalar]) -> np.ndarray:
    written = fills.copy()
    for place, field in fields.items():
        own = places == place
        written[own] = field.standardised(field.decode(fills[own]).astype(float))
    return written


def _judge_binary(target: BlockTarget, cells: _FlatCells) -> tuple[dict[str, Any], FindingRows]:
    """A pool is judged by how it ranks its cells, and a single column by its accuracy."""
    ones = cells.values > 0.5
    is_pool = len(target.columns) > 1
    score = _average_precision if is_pool else _accuracy
    scores = {
        "metric": "average precision" if is_pool else "accuracy",
        "score": score(cells, cells.fills),
        "baseline": score(cells, cells.plain),
    }
    some = np.concatenate([_some(np.flatnonzero(own), SHOWN_BLOCK_CELLS // 2) for own in (~ones, ones)])
    return scores, {
        "calibration": verdicts.reliability_rows(target.name, cells.fills, cells.values, cells.weights),
        "thresholds": [] if is_pool else _threshold_rows(target.name, cells),
        "held_out": _records(
            predicted=cells.fills[some], actual=cells.values[some], probability=cells.fills[some]
        ),
    }


def _average_precision(cells: _FlatCells, chances: np.ndarray) -> float:
    ones = cells.values > 0.5
    return float(average_precision_score(ones, chances, sample_weight=cells.weights)) if ones.any() else 0.0


def _accuracy(cells: _FlatCells, chances: np.ndarray) -> float:
    return float(np.average((cells.values > 0.5) == (chances > 0.5), weights=cells.weights))


def _threshold_rows(name: str, cells: _FlatCells) -> list[dict[str, Any]]:
    confidence = np.maximum(cells.fills, 1 - cells.fills)
    right = (cells.values > 0.5) == (cells.fills > 0.5)
    return verdicts.threshold_rows(name, confidence, right, cells.weights, total=cells.weights.sum())


def _records(**columns: Any) -> list[dict[str, Any]]:
    return pd.DataFrame({name: np.asarray(values) for name, values in columns.items()}).to_dict("records")


def _some(cells: np.ndarray, most: int) -> np.ndarray:
    return np.random.default_rng(0).choice(cells, min(len(cells), most), replace=False)
