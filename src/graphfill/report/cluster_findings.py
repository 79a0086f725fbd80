"""The first screen of a clustering in words: what was found, and how far it can be trusted."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.base import clone

from graphfill.clustering import Clusterer
from graphfill.clustering.agreement import STABLE_FROM, stability_grade
from graphfill.clustering.summary import verdict
from graphfill.evaluation.holdout.clusters import inside_shares
from graphfill.graph import Graph
from graphfill.matrices import is_weighted
from graphfill.report.checks import Check, Level, check, convergence, missing_at_random, worst
from graphfill.report.clusters import Clustering, Partition
from graphfill.report.wording import in_words, percent
from graphfill.utils.wording import counted

CONFIDENT_FROM, DOUBTFUL_BELOW = 0.85, 0.5
BORDERLINE_BELOW = 0.8
CLEAR_SEPARATION, FAINT_SEPARATION = 0.3, 0.1
MINOR_SHARE, MINOR_WEIGHT = 0.25, 0.5
TINY_BELOW = 10
VERDICTS = {
    "good": "Yes, the clusters are clear.",
    "fair": "In broad outline, with care over the details.",
    "poor": "No. Treat these clusters as a guess.",
}


def cluster_findings(clustering: Clustering, load: dict[str, Any]) -> dict[str, Any]:
    """The headline, and the checks. The overall level is that of the worst check."""
    model, result = clustering.model, clustering.result
    count, nodes = int(np.count_nonzero(result.sizes)), counted(len(result.rows), "node")
    headline, answer = f"{counted(count, 'cluster')} among {nodes}", None
    if clustering.is_default and not model.has_structure_:
        checks = [check("poor", "No structure", "Random data would give groups as distinct as these.")]
        if count == 1:
            headline, answer = f"No clusters found among {nodes}", "No. There are no clusters to trust."
            checks = [check("poor", "No structure", "Any split is as good as one of random data.")]
    elif count == 1:
        checks = [check("poor", "One cluster", "Every node is in it."), *_dominant(clustering)]
    else:
        checks = [
            *_separation(clustering),
            _confidence(clustering),
            _stability(clustering),
            *_dominant(clustering),
            *_tiny(result),
            *_choice(clustering),
            *_relations(clustering),
        ]
    if not clustering.is_default:
        checks.append(
            check("fair", "Not tested against chance", "This method finds groups in random data too.")
        )
    checks += [*convergence(model), *_evidence(clustering.graph, result), *missing_at_random(load)]
    level = worst(checks)
    return {
        "headline": headline,
        "basis": verdict(model) if clustering.is_default else f"{type(model).__name__} learned the clusters.",
        "level": level,
        "verdict": answer or VERDICTS[level],
        "checks": checks,
    }


def _graded(value: float, good_from: float, fair_from: float) -> Level:
    return "good" if value >= good_from else "fair" if value >= fair_from else "poor"


def _on_attributes(model: Any) -> bool:
    return isinstance(model, Clusterer) and model.source_ == "attributes"


def _separation(clustering: Clustering) -> Iterator[Check]:
    """Faint separation is no fault if the clusters rest on the attributes, or on some relations alone."""
    if (separation := clustering.result.separation) is None:
        return
    level = _graded(separation, CLEAR_SEPARATION, FAINT_SEPARATION)
    titles = {"good": "Well separated", "fair": "Loosely separated", "poor": "Not separated by the edges"}
    inside, chance = map(percent, inside_shares(clustering.result.links))
    by_weight = ", by weight" if is_weighted(clustering.result.adjacency) else ""
    edges = "edges used" if clustering.unused else "edges"
    text = f"{inside} of the {edges} stay inside a cluster{by_weight}; chance would give {chance}."
    weights = [weight for name, weight in clustering.weights.items() if name not in clustering.unused]
    excused = _on_attributes(clustering.model) or min(weights, default=1) < MINOR_WEIGHT
    yield check("note" if excused and level != "good" else level, titles[level], text)


def _confidence(clustering: Clustering) -> Check:
    confidence = clustering.confidence[clustering.result.rows]
    mean = min(float(confidence.mean()), 0.999)
    if not clustering.is_default:
        return check("note", "Confidence", f"The mean is {percent(mean)}, but it is not calibrated.")
    level = _graded(mean, CONFIDENT_FROM, DOUBTFUL_BELOW)
    titles = {
        "good": "Few borderline nodes",
        "fair": "Some borderline nodes",
        "poor": "Mostly borderline nodes",
    }
    unsure = percent(float(np.mean(confidence < BORDERLINE_BELOW)))
    text = f"Mean confidence is {percent(mean)}; {unsure} of the nodes have under {BORDERLINE_BELOW:.0%}."
    return check(level, titles[level], text)


def _stability(clustering: Clustering) -> Check:
    sizes = clustering.result.sizes
    stability = clustering.stability[: len(sizes)]
    loose = np.flatnonzero((stability < STABLE_FROM) & (sizes > 0))
    if not len(loose):
        return check("good", "Stable", "The core of every cluster comes out again in another run.")
    share, one = sizes[loose].sum() / sizes.sum(), len(loose) == 1
    level: Level = "good" if share <= MINOR_SHARE else "fair"
    level = "poor" if stability_grade(np.average(stability, weights=sizes)) == "poor" else level
    noun, changes = ("cluster", "gains or loses") if one else ("clusters", "gain or lose")
    which = f"{noun} {in_words(loose)}" if len(loose) <= 6 else counted(len(loose), "cluster")
    text = f"In another run, {which} ({percent(share)} of the nodes) {changes} a good share of members."
    return check(level, {"good": "Mostly stable", "fair": "Partly stable", "poor": "Unstable"}[level], text)


def _dominant(clustering: Clustering) -> Iterator[Check]:
    """Whether most nodes sit in one cluster that has clear parts: at a finer level, or in a fit with no k."""
    result, model, graph = clustering.result, clustering.model, clustering.graph
    largest = int(result.sizes.argmax())
    if (share := result.sizes[largest] / result.sizes.sum()) <= 0.5 or not clustering.is_default:
        return
    finer, remedy = model.levels_[:, model.level_ + 1 :], "Open it below."
    if model.n_clusters != "auto":
        model = clone(model).set_params(n_clusters="auto", client=None).fit(graph)
        finer, remedy = model.levels_, "Run without -k to see them."
    for labels in finer.T:
        parts = Partition(result.adjacency, np.where(result.labels == largest, labels, -1))
        divided = parts.sizes.max() <= (1 - MINOR_SHARE) * parts.sizes.sum()
        separation = None if _on_attributes(model) else parts.separation
        if divided and (separation is None or separation >= CLEAR_SEPARATION):
            text = f"Cluster {largest} holds {percent(share)} of the nodes, and has clear parts. {remedy}"
            yield check("fair", "One cluster hides several", text)
            return


def _tiny(result: Partition) -> Iterator[Check]:
    if (share := result.sizes[result.sizes < TINY_BELOW].sum() / result.sizes.sum()) > MINOR_SHARE:
        text = f"{percent(share)} of the nodes are in clusters of under {TINY_BELOW}, too few to judge."
        yield check("fair", "Tiny clusters", text)


def _choice(clustering: Clustering) -> Iterator[Check]:
    if not clustering.is_default or clustering.model.n_clusters != "auto":
        yield check("note", "Number of clusters", "It was given, not chosen from the data.")
    elif len(clustering.levels) > 1:
        counts = in_words((f"{np.count_nonzero(level.sizes):,}" for level in clustering.levels), 12)
        text = f"Groups nest, in levels of {counts} clusters. The result is level {clustering.level + 1}."
        yield check("note", "Other scales", text)


def _relations(clustering: Clustering) -> Iterator[Check]:
    if len(clustering.weights) > 1:
        ordered = sorted(clustering.weights.items(), key=lambda pair: -pair[1])
        weights = in_words(f"{name} at {weight:.2f}" for name, weight in ordered if weight)
        text = f"The model weighs {weights}."
        if unused := [name for name, weight in ordered if not weight]:
            text += f" It does not use {in_words(unused)}."
        yield check("note", "Relations", text)


def _evidence(graph: Graph, result: Partition) -> Iterator[Check]:
    """A type of node that has no columns does not lack them."""
    types = graph.node_types.codes
    lacking = (~graph.has_attributes & np.isin(types, types[graph.has_attributes]))[result.rows]
    isolated = graph.degrees[result.rows] == 0
    if placed := int((lacking & ~isolated).sum()):
        text = (
            f"The edges alone place {counted(placed, 'such node')} ({percent(placed / len(lacking))} of all)."
        )
        yield check("note", "Nodes without attributes", text)
    if blind := int((isolated & ~graph.has_attributes[result.rows]).sum()):
        text = f"For {counted(blind, 'node')} with neither edges nor attributes, the cluster is a guess."
        yield check("fair" if blind > 0.1 * len(lacking) else "note", "No evidence", text)
