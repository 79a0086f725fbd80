"""The first screen of an imputation in words: what was filled, and how far it can be trusted."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from graphfill.imputation.verdicts import COVERAGE
from graphfill.report.checks import TrustCheck, TrustLevel, convergence, missing_at_random, worst_level
from graphfill.report.wording import in_words, percent
from graphfill.utils.wording import counted

COVERAGE_SLACK = 0.05
FILL_LEVELS: dict[str, TrustLevel] = {
    "good": "good",
    "fair": "fair",
    "weak": "poor",
    "none": "poor",
    "unchecked": "poor",
}


def fill_findings(model: Any, results: dict[str, Any], load: dict[str, Any]) -> dict[str, Any]:
    """The headline, and the checks. Only the columns that had gaps decide the overall level."""
    filled, blank = results["filled_cells"], results["gaps"] - results["filled_cells"]
    columns = [column for column in results["columns"] if column["judged"]]
    if filled:
        headline = f"{counted(filled, 'gap')} filled in {counted(results['filled_columns'], 'column')}"
        whose = "its" if results["filled_columns"] == 1 else "their"
        basis = f"That is {percent(filled / results['cells'])} of {whose} cells. Known values are unchanged."
        if any(column["kind"] == "binary" and column["block"] for column in columns):
            basis += " Each attribute that a node may or may not have is scored from 0 to 1."
    elif blank:
        headline, basis = "No gaps filled", "The table is unchanged."
    else:
        headline, basis = "No gaps to fill", "The scores show how well a gap would be filled."
    if blank:
        gated = model.get_params().get("min_confidence")
        basis += f" The model left {counted(blank, 'gap')} blank"
        basis += (
            f", with a confidence under {gated:g}. The scores are those of filling all." if gated else "."
        )
    checks = [*_column_checks(columns), *_calibration(columns), *convergence(model), *missing_at_random(load)]
    levels = {FILL_LEVELS[column["verdict"]] for column in columns} or {"poor"}
    if levels == {"good"} and worst_level(checks) == "good":
        level, answer = "good", "Yes, the fills are usually right or close."
    elif levels != {"poor"}:
        level, answer = "fair", "It depends on the column." if len(levels) > 1 else "As estimates, with care."
    elif any(column["kind"] == "binary" and column["verdict"] == "weak" for column in columns):
        level, answer = "fair", "For ranking, but not as single values."
    else:
        level, answer = "poor", "No. Treat these fills as placeholders."
    return {"headline": headline, "basis": basis, "level": level, "verdict": answer, "checks": checks}


def _column_checks(columns: list[dict[str, Any]]) -> Iterator[TrustCheck]:
    if not columns:
        yield TrustCheck("poor", "Not checked", "There are too few known values to hold any out.")
    for word, level in FILL_LEVELS.items():
        for note in dict.fromkeys(column["note"] for column in columns if column["verdict"] == word):
            yield TrustCheck(
                level, in_words(column["name"] for column in columns if column["note"] == note), note
            )


def _calibration(columns: list[dict[str, Any]]) -> Iterator[TrustCheck]:
    covered = [column["coverage"] for column in columns if column["coverage"] is not None]
    if covered:
        ends = " to ".join(dict.fromkeys(map(percent, (min(covered), max(covered)))))
        level: TrustLevel = "good" if min(covered) >= COVERAGE - COVERAGE_SLACK else "fair"
        title = "The intervals hold" if level == "good" else "Some intervals are too narrow"
        yield TrustCheck(
            level, title, f"The {COVERAGE:.0%} intervals contained {ends} of the held-out numbers."
        )
    bins = [entry for column in columns if column["kind"] != "number" for entry in column["calibration"]]
    if bins:
        errors = [abs(entry["stated"] - entry["observed"]) for entry in bins]
        # By count alone, the many near-zero claims of a bag of words would hide any fault in the others.
        weights = [entry["count"] * max(entry["stated"], 1e-6) for entry in bins]
        error = float(np.average(errors, weights=weights))
        level = "good" if error <= COVERAGE_SLACK else "fair"
        title = "The probabilities hold" if level == "good" else "The probabilities are rough"
        gap = "under 1 point" if error < 0.01 else counted(round(100 * error), "point")
        yield TrustCheck(level, title, f"They are typically {gap} from how often they came true.")
