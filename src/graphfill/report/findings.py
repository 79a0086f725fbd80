"""The first screen in words: what was found, and how far it can be trusted."""

from collections.abc import Iterator
from typing import Any, Literal

import numpy as np

from graphfill.clustering import Clusterer
from graphfill.clustering.agreement import STABLE_FROM, stability_grade
from graphfill.clustering.summary import verdict
from graphfill.graph import Graph
from graphfill.imputation.check.calibration import COVERAGE
from graphfill.report.methods import is_neural
from graphfill.report.wording import counted, listed, percent

Level = Literal["good", "fair", "poor", "note"]
Check = dict[str, str]

SURE_FROM = 0.8
MINOR_SHARE = 0.25
TINY_BELOW = 10
CLEAR_MODULARITY, FAINT_MODULARITY = 0.3, 0.1
CLOSE_SCORE = 0.98
COVERAGE_SLACK = 0.05
CLUSTER_VERDICTS = {
    "good": "Yes, the clusters are clear.",
    "fair": "In broad outline, with care over the details.",
    "poor": "No. Treat these clusters as a guess.",
}
FILL_LEVELS: dict[str, Level] = {
    "good": "good",
    "fair": "fair",
    "weak": "poor",
    "none": "poor",
    "unchecked": "poor",
}


def cluster_findings(
    model: Any, graph: Graph, results: dict[str, Any], load: dict[str, Any]
) -> dict[str, Any]:
    """The headline, and the checks. The overall level is that of the worst check."""
    count, nodes = results["n_clusters"], counted(graph.n_nodes, "node")
    structured = not isinstance(model, Clusterer) or model.has_structure_
    basis = (
        verdict(model)
        if isinstance(model, Clusterer)
        else "AMGC learned them from the edges and the attributes."
    )
    if not structured:
        checks = [_check("poor", "No structure", "Random data would give groups as distinct as these.")]
    elif count == 1:
        checks = [_check("poor", "One cluster", "Every node is in it, so there is nothing to check.")]
    else:
        checks = [
            *_separation(model, results),
            _stability(results),
            _confidence(model),
            *_tiny(results),
            *_choice(model, results),
        ]
    if not isinstance(model, Clusterer):
        checks.append(_check("fair", "Not tested against chance", "AMGC finds groups in random data too."))
    checks += [*_training(model), *_evidence(graph), *_bias(load)]
    level = _worst(checks)
    headline = (
        f"{counted(count, 'cluster')} among {nodes}" if structured else f"No clusters found among {nodes}"
    )
    return {
        "headline": headline,
        "basis": basis,
        "level": level,
        "verdict": CLUSTER_VERDICTS[level],
        "checks": checks,
    }


def fill_findings(model: Any, results: dict[str, Any], load: dict[str, Any]) -> dict[str, Any]:
    """The headline, and the checks. Only the columns that had gaps decide the overall level."""
    filled = results["filled_cells"]
    columns = [column for column in results["columns"] if column["gaps"] != 0] or results["columns"]
    if filled:
        headline = f"{counted(filled, 'gap')} filled in {counted(results['filled_columns'], 'column')}"
        basis = f"That is {percent(filled / results['cells'])} of the cells. Known values are unchanged."
        if any(column["kind"] == "binary" and column["metric"] != "accuracy" for column in columns):
            basis += " Each attribute that a node may or may not have is scored from 0 to 1."
    else:
        headline, basis = (
            "No gaps to fill",
            "Every value is known. The scores show how well a gap would be filled.",
        )
    checks = [*_column_checks(columns), *_calibration(columns), *_training(model), *_bias(load)]
    levels = {FILL_LEVELS[column["verdict"]] for column in columns} or {"poor"}
    if levels == {"good"} and _worst(checks) == "good":
        level, answer = "good", "Yes, the fills are usually right or close."
    elif levels != {"poor"}:
        level, answer = "fair", "It depends on the column." if len(levels) > 1 else "As estimates, with care."
    elif any(column["kind"] == "binary" and column["verdict"] == "weak" for column in columns):
        level, answer = "fair", "For ranking, but not as single values."
    else:
        level, answer = "poor", "No. Treat these fills as placeholders."
    return {"headline": headline, "basis": basis, "level": level, "verdict": answer, "checks": checks}


def _graded(value: float, good_from: float, fair_from: float) -> Level:
    return "good" if value >= good_from else "fair" if value >= fair_from else "poor"


def _check(level: Level, title: str, text: str) -> Check:
    return {"level": level, "title": title, "text": text}


def _worst(checks: list[Check]) -> str:
    return next((level for level in ("poor", "fair") if any(x["level"] == level for x in checks)), "good")


def _separation(model: Any, results: dict[str, Any]) -> Iterator[Check]:
    if (links := results["links"]) is None:
        return
    inside, chance = links["inside"], links["inside_by_chance"]
    # The gain over chance as a share of the most that there could be, so that two clusters can be clear too.
    level = _graded((inside - chance) / max(1 - chance, 1e-9), CLEAR_MODULARITY, FAINT_MODULARITY)
    title = {"good": "Well separated", "fair": "Loosely separated", "poor": "Not separated by the edges"}[
        level
    ]
    text = f"{percent(inside)} of the edges stay inside a cluster; chance would give {percent(chance)}."
    yield _check(
        "note" if isinstance(model, Clusterer) and model.source_ == "attributes" else level, title, text
    )


def _stability(results: dict[str, Any]) -> Check:
    cards = results["clusters"]
    loose = [card for card in cards if card["stability"] < STABLE_FROM]
    if not loose:
        return _check("good", "Stable", "Every cluster comes out much the same when the search is repeated.")
    mean = float(np.average([card["stability"] for card in cards], weights=[card["size"] for card in cards]))
    share = sum(card["share"] for card in loose)
    level: Level = "poor" if stability_grade(mean) == "poor" else "good" if share <= MINOR_SHARE else "fair"
    names = f"cluster{'s' * (len(loose) > 1)} {listed([card['cluster'] for card in loose], 8)}"
    text = (
        f"When the search is repeated, {names} ({percent(share)} of the nodes) "
        f"{'come' if len(loose) > 1 else 'comes'} out differently."
    )
    return _check(level, {"good": "Mostly stable", "fair": "Partly stable", "poor": "Unstable"}[level], text)


def _tiny(results: dict[str, Any]) -> Iterator[Check]:
    share = sum(card["share"] for card in results["clusters"] if card["size"] < TINY_BELOW)
    if share > MINOR_SHARE:
        text = f"{percent(share)} of the nodes are in clusters of under {TINY_BELOW}, too few to judge."
        yield _check("fair", "Tiny clusters", text)


def _confidence(model: Any) -> Check:
    sure = float(np.mean(model.probabilities_.max(axis=1) >= SURE_FROM))
    text = f"The model gives {percent(sure)} of the nodes a confidence of {SURE_FROM:.0%} or more."
    if not isinstance(model, Clusterer):
        return _check("note", "Confidence", f"{text} AMGC's probabilities are not calibrated.")
    level = _graded(sure, 0.7, 0.2)
    return _check(level, "Few borderline nodes" if level == "good" else "Many borderline nodes", text)


def _choice(model: Any, results: dict[str, Any]) -> Iterator[Check]:
    if not (scores := {entry["k"]: entry["score"] for entry in results["scores"]}):
        yield _check("note", "Number of clusters", "It was given, not chosen from the data.")
        return
    close = [k for k, score in scores.items() if score >= CLOSE_SCORE * max(scores.values())]
    close = [k for k in close if k != model.n_clusters_]
    among = f"{model.n_clusters_} was chosen from {min(scores)} to {max(scores)}"
    if model.n_clusters_ == max(scores):
        yield _check(
            "fair",
            "Number of clusters",
            f"{model.n_clusters_} is the most that were tried; there may be more.",
        )
    elif close:
        text = f"{among}, but {listed(close)} scored almost as well."
        yield _check("note", "Number of clusters", text)
    else:
        yield _check(
            "good",
            "Number of clusters",
            f"{among}, and scored clearly best.",
        )


def _training(model: Any) -> Iterator[Check]:
    if is_neural(model) and not model.converged_:
        yield _check(
            "fair", "Not converged", f"Training had not settled after {counted(model.n_epochs_, 'epoch')}."
        )


def _evidence(graph: Graph) -> Iterator[Check]:
    lacking, blind = (
        int((~graph.has_attributes).sum()),
        int((~graph.has_attributes & (graph.degrees == 0)).sum()),
    )
    parts = []
    if lacking > blind:
        parts.append(
            f"{percent((lacking - blind) / graph.n_nodes)} of the nodes are placed by their edges alone."
        )
    if blind:
        parts.append(
            f"For {counted(blind, 'node')} with neither edges nor attributes, the cluster is a guess."
        )
    if parts:
        yield _check(
            "fair" if blind > 0.1 * graph.n_nodes else "note", "Nodes without attributes", " ".join(parts)
        )


def _bias(load: dict[str, Any]) -> Iterator[Check]:
    if (degree := load["degree"]) and degree["differs"]:
        text = (
            f"Nodes without attributes have {degree['mean_without_attributes']:.1f} neighbours on average "
            f"and the rest {degree['mean_with_attributes']:.1f}, so the known values may not speak for them."
        )
        yield _check("fair", "The gaps are not random", text)


def _column_checks(columns: list[dict[str, Any]]) -> Iterator[Check]:
    if not columns:
        yield _check("poor", "Not checked", "There are too few known values to hold any out.")
    for word, level in FILL_LEVELS.items():
        for note in dict.fromkeys(column["note"] for column in columns if column["verdict"] == word):
            yield _check(level, listed(column["name"] for column in columns if column["note"] == note), note)


def _calibration(columns: list[dict[str, Any]]) -> Iterator[Check]:
    covered = [column["coverage"] for column in columns if column["coverage"] is not None]
    if covered:
        ends = " to ".join(dict.fromkeys(map(percent, (min(covered), max(covered)))))
        level: Level = "good" if min(covered) >= COVERAGE - COVERAGE_SLACK else "fair"
        title = "The intervals hold" if level == "good" else "Some intervals are too narrow"
        yield _check(level, title, f"The {COVERAGE:.0%} intervals contained {ends} of the held-out numbers.")
    bins = [entry for column in columns if column["kind"] != "number" for entry in column["calibration"]]
    if bins:
        errors = [abs(entry["stated"] - entry["observed"]) for entry in bins]
        # By count alone, the many near-zero claims of a bag of words would hide any fault in the others.
        weights = [entry["count"] * max(entry["stated"], 1e-6) for entry in bins]
        error = float(np.average(errors, weights=weights))
        level = "good" if error <= COVERAGE_SLACK else "fair"
        title = "The probabilities hold" if level == "good" else "The probabilities are rough"
        gap = "under 1 point" if error < 0.01 else counted(round(100 * error), "point")
        yield _check(level, title, f"They are typically {gap} from how often they came true.")
