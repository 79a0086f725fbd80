"""The first screen of an imputation in words: what was written, and how far it can be trusted."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from graphfill.graph import Graph
from graphfill.imputation.verdicts import COVERAGE
from graphfill.report.checks import (
    ReportFindings,
    TrustCheck,
    TrustLevel,
    convergence,
    missing_at_random,
    worst_level,
)
from graphfill.report.wording import in_words, percent
from graphfill.utils.wording import counted

TOLERABLE_CLAIM_ERROR = 0.05
FILL_LEVELS: dict[str, TrustLevel] = {
    "good": "good",
    "fair": "fair",
    "weak": "poor",
    "none": "poor",
    "unchecked": "poor",
}


def fill_findings(model: Any, graph: Graph, results: dict[str, Any], load: dict[str, Any]) -> ReportFindings:
    """Only what was written is judged. Where there is no gap, every column that has a score is."""
    judged = [column for column in results["columns"] if column["judged"]]
    checks = [*_column_checks(judged), *_interval_check(judged), *_probability_check(judged)]
    checks += convergence(model)
    # The default method's check allows for gaps that are unlike the known rows. A plain refit does not.
    if results["refitted"]:
        checks += missing_at_random(graph, np.arange(graph.n_shown), load["terms"]["node"])
    level, verdict = _overall(judged, checks)
    return ReportFindings(
        headline=_headline(results), basis=_basis(results), level=level, verdict=verdict, checks=checks
    )


def _headline(results: dict[str, Any]) -> str:
    if not results["gaps"]:
        return "No gaps to fill"
    if not results["filled_cells"]:
        return "No gaps filled"
    return (
        f"{counted(results['filled_cells'], 'gap')} filled in {counted(results['filled_columns'], 'column')}"
    )


def _basis(results: dict[str, Any]) -> str:
    if not results["gaps"]:
        return (
            "The scores show how well a gap would be filled." if results["columns"] else "No cell is blank."
        )
    sentences = []
    blank = results["gaps"] - results["filled_cells"]
    if blank:
        sentences.append(f"Left blank: {blank:,} of {counted(results['gaps'], 'gap')}.")
    sentences.append("Known values are unchanged.")
    if any(column["kind"] == "binary" and column["block"] for column in results["columns"]):
        sentences.append("Each attribute that may be present or absent is scored from 0 to 1.")
    return " ".join(sentences)


def _overall(judged: list[dict[str, Any]], checks: list[TrustCheck]) -> tuple[TrustLevel, str]:
    levels = {FILL_LEVELS[column["verdict"]] for column in judged}
    if not levels:
        return "fair", "Nothing was written, so there is nothing to judge."
    if len(levels) > 1:
        return "fair", "It depends on the column."
    if levels == {"poor"}:
        ranks = any(column["kind"] == "binary" and column["verdict"] == "weak" for column in judged)
        if ranks:
            return "fair", "For ranking, but not as single values."
        return "poor", "No. Treat these fills as placeholders."
    if worst_level(checks) == "good":
        return "good", "Yes, the fills are usually right or close."
    return "fair", "As estimates, with care."


def _column_checks(columns: list[dict[str, Any]]) -> Iterator[TrustCheck]:
    """Columns with the same verdict and note share a line."""
    for verdict, level in FILL_LEVELS.items():
        names_by_note: dict[str, list[str]] = {}
        for column in columns:
            if column["verdict"] == verdict:
                names_by_note.setdefault(column["note"], []).append(column["name"])
        for note, names in names_by_note.items():
            yield TrustCheck(level, in_words(names), note)


def _interval_check(columns: list[dict[str, Any]]) -> Iterator[TrustCheck]:
    coverages = {column["name"]: column["coverage"] for column in columns if column["coverage"] is not None}
    if not coverages:
        return
    opening = f"The {COVERAGE:.0%} intervals contained"
    narrow = [
        f"{percent(coverages[name])} for {name}"
        for name in sorted(coverages, key=coverages.__getitem__)
        if coverages[name] < COVERAGE - TOLERABLE_CLAIM_ERROR
    ]
    if narrow:
        text = f"{opening} too few of the held-out numbers: {in_words(narrow)}."
        yield TrustCheck("fair", "Some intervals are too narrow", text)
    else:
        text = f"{opening} at least {percent(min(coverages.values()))} of each column's held-out numbers."
        yield TrustCheck("good", "The intervals hold", text)


def _probability_check(columns: list[dict[str, Any]]) -> Iterator[TrustCheck]:
    """Column by column, since an average would hide the one that is off."""
    errors = {column["name"]: column["calibration_error"] for column in columns if column["calibration"]}
    if not errors:
        return
    off = [
        f"{_points(errors[name])} for {name}"
        for name in sorted(errors, key=errors.__getitem__, reverse=True)
        if round(errors[name], 2) > TOLERABLE_CLAIM_ERROR
    ]
    if off:
        text = f"They differ from how often they came true by {in_words(off)}."
        yield TrustCheck("fair", "Some probabilities are off", text)
    else:
        text = f"In each column they are within {_points(max(errors.values()))} of how often they came true."
        yield TrustCheck("good", "The probabilities hold", text)


def _points(difference: float) -> str:
    return counted(max(1, round(100 * difference)), "point")
