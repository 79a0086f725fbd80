"""The first screen of a clustering in words: what was found, and how far it can be trusted."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.base import clone

from graphfill.clustering import Clusterer
from graphfill.clustering.agreement import STABLE_FROM, stability_grade
from graphfill.clustering.summary import verdict
from graphfill.evaluation.holdout.clusters import inside_shares
from graphfill.matrices import is_weighted
from graphfill.report.checks import (
    ReportFindings,
    TrustCheck,
    TrustLevel,
    convergence,
    missing_at_random,
    worst_level,
)
from graphfill.report.clusters.levels import FittedLevels, LevelPartition
from graphfill.report.wording import in_words, percent
from graphfill.utils.wording import counted

GOOD_MEAN_CONFIDENCE = 0.85
FAIR_MEAN_CONFIDENCE = 0.5
BORDERLINE_CONFIDENCE = 0.8
GOOD_SEPARATION = 0.3
FAIR_SEPARATION = 0.1
MINOR_SHARE_OF_NODES = 0.25
MINOR_RELATION_WEIGHT = 0.5
TINY_CLUSTER_SIZE = 10
TOLERABLE_SHARE_GUESSED = 0.1
MOST_NAMED_CLUSTERS = 6

CLUSTER_VERDICTS = {
    "good": "Yes, the clusters are clear.",
    "fair": "In broad outline, with care over the details.",
    "poor": "No. Treat these clusters as a guess.",
}


def cluster_findings(levels: FittedLevels, load: dict[str, Any]) -> ReportFindings:
    """The overall level is that of the worst check."""
    model = levels.model
    checks = list(ClusterChecks(levels, load["terms"]).all())
    level = worst_level(checks)
    n_clusters = len(levels.result.numbers)
    nodes = counted(len(levels.result.rows), load["terms"]["node"])
    findings = ReportFindings(
        headline=f"{counted(n_clusters, 'cluster')} among {nodes}",
        basis=verdict(model) if levels.is_default else f"{type(model).__name__} learned the clusters.",
        level=level,
        verdict=CLUSTER_VERDICTS[level],
        checks=checks,
    )
    if n_clusters == 1 and levels.is_default and not model.has_structure_:
        findings.headline = f"No clusters found among {nodes}"
        findings.verdict = "No. There are no clusters to trust."
    return findings


def _graded(value: float, *, good_from: float, fair_from: float) -> TrustLevel:
    if value >= good_from:
        return "good"
    return "fair" if value >= fair_from else "poor"


def _follows_edges(model: Any) -> bool:
    """Whether its clusters are meant to hold their edges. Segments link to like things, not to each other."""
    if not isinstance(model, Clusterer):
        return True
    return model.source_ != "attributes" and model.outcome_ != "profiles"


class ClusterChecks:
    """Each method yields its check, or nothing where it has nothing to say."""

    def __init__(self, levels: FittedLevels, terms: dict[str, str]) -> None:
        self.levels = levels
        self.model = levels.model
        self.result = levels.result
        self.node = terms["node"]
        self.edge = terms["edge"]

    def all(self) -> Iterator[TrustCheck]:
        if self.levels.is_default and not self.model.has_structure_:
            yield TrustCheck("poor", "No structure", "Random data would give groups as distinct as any here.")
        elif len(self.result.numbers) == 1:
            yield TrustCheck("poor", "One cluster", f"Every {self.node} is in it.")
            yield from self.dominant_cluster()
        else:
            yield from self.separation()
            yield from self.confidence()
            yield from self.stability()
            yield from self.dominant_cluster()
            yield from self.tiny_clusters()
            yield from self.number_of_clusters()
            yield from self.relations()
        if not self.levels.is_default:
            text = "This method finds groups in random data too."
            yield TrustCheck("fair", "Not tested against chance", text)
        yield from convergence(self.model)
        yield from self.placed_by_edges()
        yield from self.guesses()
        yield from missing_at_random(self.levels.graph, self.result.rows, self.node)

    def separation(self) -> Iterator[TrustCheck]:
        """Faint separation is no fault if the clusters rest on the attributes, or on some relations alone."""
        separation = self.result.separation()
        if separation is None:
            return
        level = _graded(separation, good_from=GOOD_SEPARATION, fair_from=FAIR_SEPARATION)
        titles = {
            "good": "Well separated",
            "fair": "Loosely separated",
            "poor": f"Not separated by the {self.edge}s",
        }
        title = titles[level]

        inside, chance = inside_shares(self.result.links)
        edges = f"{self.edge}s used" if self.levels.unused_relations else f"{self.edge}s"
        by_weight = ", by weight" if is_weighted(self.result.adjacency) else ""
        text = (
            f"{percent(inside)} of the {edges} stay inside a cluster{by_weight}; "
            f"chance would give {percent(chance)}."
        )

        weights = self.levels.relation_weights.values()
        has_minor_relation = any(0 < weight < MINOR_RELATION_WEIGHT for weight in weights)
        if level != "good" and (not _follows_edges(self.model) or has_minor_relation):
            level = "note"
        yield TrustCheck(level, title, text)

    def confidence(self) -> Iterator[TrustCheck]:
        confidence = self.levels.confidence[self.result.rows]
        # No number of refits can show certainty.
        mean = min(float(confidence.mean()), 0.999)
        if not self.levels.is_default:
            yield TrustCheck("note", "Confidence", f"The mean is {percent(mean)}, but it is not calibrated.")
            return
        level = _graded(mean, good_from=GOOD_MEAN_CONFIDENCE, fair_from=FAIR_MEAN_CONFIDENCE)
        how_many = {"good": "Few", "fair": "Some", "poor": "Mostly"}[level]
        borderline = float(np.mean(confidence < BORDERLINE_CONFIDENCE))
        text = (
            f"Mean confidence is {percent(mean)}; "
            f"{percent(borderline)} of the {self.node}s have under {BORDERLINE_CONFIDENCE:.0%}."
        )
        yield TrustCheck(level, f"{how_many} borderline {self.node}s", text)

    def stability(self) -> Iterator[TrustCheck]:
        sizes = self.result.sizes
        stability = self.levels.stability
        is_loose = stability < STABLE_FROM
        if not is_loose.any():
            yield TrustCheck("good", "Stable", "The core of every cluster comes out again in another run.")
            return

        loose = self.result.numbers[is_loose]
        share = sizes[is_loose].sum() / sizes.sum()
        their_nodes = f"({percent(share)} of the {self.node}s)"
        if len(loose) == 1:
            change = f"cluster {loose[0]} {their_nodes} gains or loses"
        elif len(loose) <= MOST_NAMED_CLUSTERS:
            change = f"clusters {in_words(loose)} {their_nodes} gain or lose"
        else:
            change = f"{len(loose):,} clusters {their_nodes} gain or lose"
        text = f"In another run, {change} a good share of members."

        if stability_grade(np.average(stability, weights=sizes)) == "poor":
            yield TrustCheck("poor", "Unstable", text)
        elif share > MINOR_SHARE_OF_NODES:
            yield TrustCheck("fair", "Partly stable", text)
        else:
            yield TrustCheck("good", "Mostly stable", text)

    def dominant_cluster(self) -> Iterator[TrustCheck]:
        """Whether most nodes sit in one cluster with clear parts: at a finer level, or in a fit with no k."""
        largest = self.result.largest_first[0]
        share = self.result.sizes[largest] / len(self.result.rows)
        if share <= 0.5 or not self.levels.is_default:
            return
        if self.model.n_clusters == "auto":
            model = self.model
            finer_levels = model.levels_[:, model.level_ + 1 :]
            remedy = "Open it below."
        else:
            model = clone(self.model).set_params(n_clusters="auto", client=None).fit(self.levels.graph)
            finer_levels = model.levels_
            remedy = "Run without -k to see them."

        for labels in finer_levels.T:
            parts = LevelPartition(
                self.result.adjacency, np.where(self.result.indices == largest, labels, -1)
            )
            if parts.sizes.max() > (1 - MINOR_SHARE_OF_NODES) * parts.sizes.sum():
                continue
            separation = parts.separation()
            if not _follows_edges(model) or separation is None or separation >= GOOD_SEPARATION:
                number = self.result.numbers[largest]
                text = f"Cluster {number} holds {percent(share)} of the {self.node}s, and has clear parts."
                yield TrustCheck("fair", "One cluster hides several", f"{text} {remedy}")
                return

    def tiny_clusters(self) -> Iterator[TrustCheck]:
        sizes = self.result.sizes
        share = sizes[sizes < TINY_CLUSTER_SIZE].sum() / sizes.sum()
        if share > MINOR_SHARE_OF_NODES:
            text = f"{percent(share)} of the {self.node}s are in clusters of under {TINY_CLUSTER_SIZE}"
            yield TrustCheck("fair", "Tiny clusters", f"{text}, too few to judge.")

    def number_of_clusters(self) -> Iterator[TrustCheck]:
        if not self.levels.is_default or self.model.n_clusters != "auto":
            yield TrustCheck("note", "Number of clusters", "It was given, not chosen from the data.")
        elif len(self.levels.partitions) > 1:
            counts = [f"{len(partition.numbers):,}" for partition in self.levels.partitions]
            text = (
                f"Groups nest, in levels of {in_words(counts, most=12)} clusters. "
                f"The result is level {self.levels.result_place + 1}."
            )
            yield TrustCheck("note", "Other scales", text)

    def relations(self) -> Iterator[TrustCheck]:
        weights = self.levels.relation_weights
        if len(weights) < 2:
            return
        heaviest_first = sorted(weights, key=weights.__getitem__, reverse=True)
        used = [f"{name} at {weights[name]:.2f}" for name in heaviest_first if weights[name]]
        unused = [name for name in heaviest_first if not weights[name]]
        sentences = []
        if used:
            sentences.append(f"The model weighs {in_words(used)}.")
        if unused:
            sentences.append(f"It does not use {in_words(unused)}.")
        yield TrustCheck("note", "Relations", " ".join(sentences))

    def placed_by_edges(self) -> Iterator[TrustCheck]:
        """A type of node that has no columns does not lack them."""
        graph = self.levels.graph
        types = graph.node_types.codes
        could_have_attributes = np.isin(types, types[graph.has_attributes])
        by_edges = could_have_attributes & ~graph.has_attributes & (graph.degrees > 0)
        count = int(by_edges[self.result.rows].sum())
        if count:
            share = percent(count / len(self.result.rows))
            text = f"The {self.edge}s alone place {counted(count, f'such {self.node}')} ({share} of all)."
            yield TrustCheck("note", f"{self.node.capitalize()}s without attributes", text)

    def guesses(self) -> Iterator[TrustCheck]:
        """Such a node may have cells, such as a name, that no model reads. So this speaks of columns used."""
        graph = self.levels.graph
        rows = self.result.rows[self.levels.guessed[self.result.rows]]
        if not len(rows):
            return
        who = counted(len(rows), self.node)
        if len(graph.type_names) > 1:
            who += f" of {in_words(graph.node_types[rows].unique())}"
        text = f"For {who} with no {self.edge} and no value that the model uses, the cluster is a guess."
        many = len(rows) > TOLERABLE_SHARE_GUESSED * len(self.result.rows)
        yield TrustCheck("fair" if many else "note", "No evidence", text)
