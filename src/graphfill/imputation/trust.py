"""The figures that go with each filled cell, in the user's units."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from graphfill.compute import Workspace
from graphfill.graph import Graph
from graphfill.imputation import calibration, verdicts
from graphfill.imputation.columns import Moments, strip_width
from graphfill.imputation.layout import Target
from graphfill.imputation.model import Filler, Model
from graphfill.imputation.stripwise import as_rows
from graphfill.imputation.tuning import Rule


def cell_figures(space: Workspace, graph: Graph, model: Model, moments: Moments) -> pd.DataFrame:
    """See `Imputer.trust`."""
    filler, width = Filler(space, graph.groups, model), strip_width(graph.n_nodes)
    # Each strip comes twice: as the blend, then as remoteness.
    starts = np.arange(graph.n_columns) // width * width
    first = np.arange(graph.n_columns) + starts
    second = first + np.minimum(width, graph.n_columns - starts)
    rows = np.concatenate(list(as_rows(space, filler.evidence())))
    gates = space.result(filler.gates)
    fields = _fields(graph)
    figures: dict[int, dict[str, np.ndarray]] = {}
    for target, rule in zip(model.targets, model.rules, strict=True):
        for columns in _cells_of(target, fields):
            field = fields.get(columns[0])
            gaps = graph.gaps(field) if field else ~graph.known[:, graph.groups[columns[0]]]
            blended = rows[np.ix_(gaps, first[columns])]
            estimate = blended * model.scaling.scale[columns] + model.scaling.mean[columns]
            if rule.intervals is None:
                found = {"probability": _probability(estimate, target, rule, field)}
            else:
                evidence = calibration.Evidence(
                    blended[:, 0], rows[gaps, second[columns[0]]], *gates[gaps, 1:].T
                )
                ends = calibration.interval(evidence, rule.intervals)
                ends = ends * model.scaling.scale[columns] + model.scaling.mean[columns]
                found = _interval(estimate[:, 0], ends, field, moments.low[columns[0]])
            name = field.name if field else graph.column_names[columns[0]]
            figures[columns[0]] = {f"{name}_filled": gaps} | {
                f"{name}_{x}": _spread(found[x], gaps) for x in found
            }
    return pd.DataFrame(
        {k: v for column in sorted(figures) for k, v in figures[column].items()}, index=graph.ids
    )


def held_out_cells(
    graph: Graph, targets: Sequence[Target], judgements: Sequence[verdicts.Judgement]
) -> pd.DataFrame:
    """The judgements' samples of cells as one frame, in the user's units."""
    fields, frames = _fields(graph), []
    for target, judgement in zip(targets, judgements, strict=True):
        cells, field = dict(judgement.cells), fields.get(target.columns[0])
        for name in cells.keys() - {"probability"}:
            if target.kind == "category":
                cells[name] = np.array(field.levels, object)[cells[name]]
            elif (
                field
                and target.kind == "number"
                and len(target.columns) == 1
                and np.isfinite(cells[name]).all()
            ):
                cells[name] = field.decode(cells[name], rounded=name in ("predicted", "actual"))
        if cells:
            frames.append(pd.DataFrame({"column": target.name, **cells}))
    return (pd.concat(frames, ignore_index=True) if frames else pd.DataFrame()).reindex(
        columns=verdicts.HELD_OUT_COLUMNS
    )


def _fields(graph: Graph) -> dict[int, Any]:
    return {field.columns.start: field for field in (graph.encoding.fields if graph.encoding else ())}


def _cells_of(target: Target, fields: dict[int, Any]) -> Iterator[np.ndarray]:
    """The columns that make up each of the user's columns."""
    field = fields.get(target.columns[0])
    return iter(
        target.columns[None] if field and field.kind in ("category", "list") else target.columns[:, None]
    )


def _probability(estimate: np.ndarray, target: Target, rule: Rule, field: Any) -> np.ndarray:
    chance = np.clip(estimate, 0, 1) if rule.curve is None else calibration.probability(estimate, rule.curve)
    best = chance.max(axis=1)
    if field is None or field.kind != "list":
        return best
    listed = chance >= np.minimum(best, 0.5)[:, None]
    return np.sum(chance * listed, axis=1) / listed.sum(axis=1)


def _interval(estimate: np.ndarray, ends: np.ndarray, field: Any, floor: float) -> dict[str, np.ndarray]:
    """The ends are moved out, if need be, to hold the fill itself."""
    if field is None:
        fill, ends = np.maximum(estimate, floor), np.maximum(ends, floor)
    else:
        fill = field.decode(estimate)
        ends = np.stack([field.decode(end, rounded=False) for end in ends])
    return {"low": np.minimum(ends[0], fill), "high": np.maximum(ends[1], fill)}


def _spread(values: np.ndarray, gaps: np.ndarray) -> np.ndarray:
    column = np.full(len(gaps), "NaT" if values.dtype.kind == "M" else np.nan, values.dtype)
    column[gaps] = values
    return column
