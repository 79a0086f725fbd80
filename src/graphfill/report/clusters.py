"""What a report says of each cluster of the hierarchy, and of the links between them."""

from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from graphfill.clustering import Clusterer, cluster_profiles
from graphfill.clustering.agreement import jaccard_stability, stability_grade
from graphfill.clustering.describe.naming import column_label
from graphfill.evaluation.holdout.clusters import cluster_links, inside_shares
from graphfill.graph import Graph
from graphfill.matrices import undirected, union
from graphfill.neural.centres import Centres
from graphfill.report.budget import CARD_BYTES, within
from graphfill.report.colours import PALETTE, colour
from graphfill.report.wording import as_json, clip

MOST_CARDS = 30_000
MOST_LINKED = 24
RESAMPLES = 5
RESAMPLED_NODES = 2000


class Partition:
    """One level of a hierarchy. A node with a negative label is in no cluster.

    Attributes
    ----------
    labels : integer array of shape (n_nodes,), or shorter by the auxiliary nodes
    sizes : integer array of shape (n_clusters,)
    """

    def __init__(self, adjacency: sparse.csr_array, labels: np.ndarray) -> None:
        self.adjacency, self.labels = adjacency, labels
        self.rows = np.flatnonzero(labels >= 0)
        self.sizes = np.bincount(labels[self.rows], minlength=1)

    @cached_property
    def links(self) -> sparse.csr_array:
        return cluster_links(self.adjacency, self.labels, len(self.sizes))

    @property
    def separation(self) -> float | None:
        """Modularity as a share of the most that these cluster sizes allow, or None without edges."""
        if not self.links.nnz:
            return None
        inside, chance = inside_shares(self.links)
        return (inside - chance) / max(1 - chance, 1e-9)


class Clustering:
    """A fitted clusterer's levels, coarsest first, with the stability of the clusters of its `labels_`.

    The levels count no edge of the `unused` relations, to which the model gave no weight.
    """

    def __init__(self, model: Any, graph: Graph, seed: int) -> None:
        self.model, self.graph, self.seed = model, graph, seed
        self.is_default = isinstance(model, Clusterer)
        self.weights: dict[str, float] = model.relation_weights_ if self.is_default else {}
        self.unused = [name for name in graph.relations if self.weights.get(name) == 0]
        used = [matrix for name, matrix in graph.relations.items() if name not in self.unused]
        edges = undirected(union(used)).adjacency if self.unused else graph.adjacency
        labels, self.confidence, levels = model.assign()
        self.levels = [Partition(edges, own) for own in (levels.T if self.is_default else [labels])]
        self.level = model.level_ if self.is_default else 0
        self.result = self.levels[self.level]

    @cached_property
    def stability(self) -> np.ndarray:
        """Of shape (n_clusters,). A method that has none gets that of k-means on bootstrap resamples."""
        if self.is_default:
            return np.asarray(self.model.stability_)
        rng, count, rows = np.random.default_rng(self.seed), self.model.n_clusters_, self.result.rows
        rows = rng.choice(rows, min(len(rows), max(RESAMPLED_NODES, 20 * count)), replace=False)
        points = self.model.embedding_[rows]
        refits = (Centres.of(rng.choice(points, len(points)), count, rng) for _ in range(RESAMPLES))
        others = (centres.probabilities(points).argmax(axis=1) for centres in refits)
        return jaccard_stability(self.result.labels[rows], others, count)


def cluster_results(clustering: Clustering) -> dict[str, Any]:
    """A card per cluster of every level, the links between the largest, and each tried number's score."""
    levels, result, main = clustering.levels, clustering.result, clustering.level + 1
    pairs = [(level, x) for level, own in enumerate(levels) for x in np.flatnonzero(own.sizes).tolist()]
    # A cluster is no larger than its parent, so however the list is cut, every card has its parent's.
    pairs.sort(key=lambda pair: -levels[pair[0]].sizes[pair[1]])
    decks = [_Cards(clustering, level) for level in range(len(levels))]
    cards = list(within(CARD_BYTES, (decks[level].card(x) for level, x in pairs[:MOST_CARDS])))
    scores = clustering.model.scores_ if clustering.is_default else {}
    summary = {
        "n_nodes": len(result.rows),
        "n_clusters": np.count_nonzero(result.sizes),
        "levels": [np.count_nonzero(level.sizes) for level in levels],
        "level": main,
        "clusters_left_out": len(pairs) - len(cards),
        "own_stability": clustering.is_default,
        "unused_relations": clustering.unused,
        "links": _links(result) if result.links.nnz else None,
        "scores": [{"k": k, "score": score} for k, score in sorted(scores.items())],
        "palette": PALETTE,
    }
    return as_json(summary) | {
        "clusters": [card for card in cards if card["level"] == main],
        "other_clusters": [card for card in cards if card["level"] != main],
    }


class _Cards:
    """The cards of one level. Only those of the result have a stability."""

    def __init__(self, clustering: Clustering, level: int) -> None:
        own, model = clustering.levels[level], clustering.model
        self.level, self.n_nodes = level, len(own.rows)
        self.profiles = cluster_profiles(clustering.graph, own.labels, model.embedding_)
        ends, nothing = own.links.sum(axis=1), np.full(len(own.sizes), np.nan)
        self.inside = own.links.diagonal() / np.where(ends > 0, ends, np.nan)
        self.parents = np.zeros(len(own.sizes), int)
        self.parents[own.labels[own.rows]] = clustering.levels[level - 1].labels[own.rows]
        self.is_result = own is clustering.result
        self.stability = clustering.stability if self.is_result else nothing

    def card(self, cluster: int) -> dict[str, Any]:
        profile = self.profiles[cluster]
        card = {
            **_shown(profile),
            "level": self.level + 1,
            "parent": self.parents[cluster] if self.level else None,
            "colour": colour(cluster),
            "share": profile["size"] / self.n_nodes,
            "edges_inside": self.inside[cluster],
            "stability": self.stability[cluster],
            "grade": stability_grade(self.stability[cluster]) if self.is_result else None,
        }
        if "types" in profile:
            card["types"] = {name: _shown(part) for name, part in profile["types"].items()}
        return as_json(card)


def _shown(profile: dict[str, Any]) -> dict[str, Any]:
    shown = dict(profile)
    named = zip(profile["members"], shown.pop("member_names"), strict=True)
    shown["members"] = [{"id": clip(node), "name": clip(name)} for node, name in named]
    shown["attributes"] = [
        x | {"label": column_label(x), "effect": round(x["effect"], 2), "strength": round(x["strength"], 2)}
        for x in profile["attributes"]
    ]
    return shown


def _links(partition: Partition) -> dict[str, Any]:
    """`edges[i][j]` is the weight between two shown clusters, and `shares[i][j]` its part of all of i's."""
    links, shown = partition.links, np.flatnonzero(partition.sizes)[:MOST_LINKED]
    inside, chance = inside_shares(links)
    weights = links[shown][:, shown].toarray()
    return {
        "inside": inside,
        "inside_by_chance": chance,
        "clusters": shown,
        "edges": weights - np.diag(weights.diagonal() / 2),
        "shares": weights / np.maximum(links.sum(axis=1)[shown, None], 1e-300),
    }
