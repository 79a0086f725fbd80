"""The figures that go with each filled cell, in the user's units."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from graphfill.compute import Workspace
from graphfill.graph import Graph
from graphfill.imputation import calibration, verdicts
from graphfill.imputation.columns import strip_width
from graphfill.imputation.filler import Filler
from graphfill.imputation.layout import Target
from graphfill.imputation.model import Model
from graphfill.imputation.stripwise import as_rows
from graphfill.imputation.tuning import Rule


def cell_figures(space: Workspace, graph: Graph, model: Model) -> pd.DataFrame:
    """See `Imputer.trust`."""
    filler, width = Filler(space, graph.groups, model), strip_width(graph.n_nodes)
    # Each strip comes twice: as the blend, then as remoteness.
    starts = np.arange(graph.n_columns) // width * width
    first = np.arange(graph.n_columns) + starts
    second = first + np.minimum(width, graph.n_columns - starts)
    gates, fields = space.result(filler.gates), _fields(graph)
    pairs = zip(model.targets, model.rules, strict=True)
    units = sorted(
        ((x, rule) for target, rule in pairs for x in _cells_of(target, fields)), key=lambda x: x[0][0]
    )
    names = [fields[x[0]].name if fields else graph.column_names[x[0]] for x, _ in units]
    masks = [graph.gaps(fields[x[0]]) if fields else ~graph.known[:, graph.groups[x[0]]] for x, _ in units]
    figures = [{"filled": mask} for mask in masks]
    start = 0
    for block in as_rows(space, filler.evidence()):
        for (columns, rule), mask, found in zip(units, masks, figures, strict=True):
            gaps, field = np.flatnonzero(mask[start : start + len(block)]), fields.get(columns[0])
            blended = block[np.ix_(gaps, first[columns])]
            scale, mean = model.scaling.scale[columns], model.scaling.mean[columns]
            if rule.intervals is None:
                fresh = {"probability": _probability(blended * scale + mean, rule, field)}
            else:
                evidence = blended[:, 0], block[gaps, second[columns[0]]], *gates[start + gaps, 1:].T
                ends = calibration.interval(calibration.Evidence(*evidence), rule.intervals) * scale + mean
                fresh = _interval(blended[:, 0] * scale + mean, ends, field, model.floor[columns[0]])
            for figure, values in fresh.items():
                if figure not in found:
                    found[figure] = np.full(
                        len(mask), "NaT" if values.dtype.kind == "M" else np.nan, values.dtype
                    )
                found[figure][start + gaps] = values
        start += len(block)
    frame = {f"{name}_{x}": found[x] for name, found in zip(names, figures, strict=True) for x in found}
    return pd.DataFrame(frame, index=graph.ids)


def held_out_cells(
    graph: Graph, targets: Sequence[Target], judgements: Sequence[verdicts.Judgement]
) -> pd.DataFrame:
    """The judgements' samples of cells as one frame, in the user's units."""
    fields, frames = _fields(graph), []
    for target, judgement in zip(targets, judgements, strict=True):
        cells, field = dict(judgement.cells), fields.get(target.columns[0])
        for name in cells.keys() - {"probability"}:
            if field and target.kind == "category":
                cells[name] = np.array(field.levels, np.object_)[cells[name]]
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


def _probability(estimate: np.ndarray, rule: Rule, field: Any) -> np.ndarray:
    chance = np.clip(estimate, 0, 1) if rule.curve is None else calibration.probability(estimate, rule.curve)
    best = chance.max(axis=1)
    if field is None or field.kind != "list":
        return best
    listed = chance >= np.minimum(best, 0.5)[:, None]
    return np.sum(chance * listed, axis=1) / listed.sum(axis=1)


def _interval(estimate: np.ndarray, ends: np.ndarray, field: Any, floor: float) -> dict[str, np.ndarray]:
    """The ends are moved out, if need be, to hold the fill itself."""
    if field is None:
        fill, (low, high) = np.maximum(estimate, floor), np.maximum(ends, min(floor, 0))
    else:
        fill = field.decode(estimate)
        low, high = (field.decode(end, rounded=False) for end in ends)
        if (places := getattr(field, "places", None)) is not None:
            # Rounding inwards to the column's own digits loses no value that it could hold.
            steps = 10.0**places
            low, high = np.ceil(low * steps - 1e-4) / steps, np.floor(high * steps + 1e-4) / steps
    return {"low": np.minimum(low, fill), "high": np.maximum(high, fill)}
