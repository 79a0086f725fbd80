"""What a report says of each cluster, and of the links between them."""

from typing import Any

import numpy as np
import pandas as pd

from graphfill.clustering import Clusterer, cluster_profiles
from graphfill.clustering.agreement import jaccard_stability
from graphfill.evaluation.holdout_scores import cluster_links, inside_shares
from graphfill.graph import Graph
from graphfill.neural.centres import Centres
from graphfill.report.points import colour, node_names
from graphfill.report.wording import clip

MOST_CARDS = 200
MOST_LINKED = 24
RESAMPLES = 5
RESAMPLED_NODES = 2000


def cluster_results(model: Any, graph: Graph, seed: int) -> dict[str, Any]:
    """A card per cluster, the links between the largest, and the score of each number that was tried."""
    labels, count = model.labels_, model.n_clusters_
    links = cluster_links(graph, labels, count)
    ends = links.sum(axis=1)
    sizes = np.bincount(labels, minlength=count)
    confidence = np.bincount(labels, model.probabilities_.max(axis=1), count) / np.maximum(sizes, 1)
    default = isinstance(model, Clusterer)
    profiles = model.profiles_ if default else cluster_profiles(graph, labels, model.embedding_)
    stability = model.stability_ if default else _resampled_stability(model, seed)
    meanings = _column_meanings(graph)
    cards = []
    for profile in [profile for profile in profiles if profile["size"]][:MOST_CARDS]:
        cluster = profile["cluster"]
        marks = [mark | meanings[mark["name"]] for mark in profile["attributes"]]
        members = _members(graph, profile["members"])
        cards.append(
            {
                **profile,
                "colour": colour(cluster),
                "description": _description(marks, members),
                "share": profile["size"] / graph.n_nodes,
                "stability": stability[cluster],
                "confidence": confidence[cluster],
                "edges_inside": links[cluster, cluster] / ends[cluster] if ends[cluster] else None,
                "attributes": marks,
                "members": members,
            }
        )
    return {
        "n_clusters": int(np.count_nonzero(sizes)),
        "clusters": cards,
        "links": _links(links, np.flatnonzero(sizes)[:MOST_LINKED]) if graph.n_edges else None,
        "scores": [{"k": k, "score": score} for k, score in sorted(model.scores_.items())] if default else [],
    }


def _links(links: Any, shown: np.ndarray) -> dict[str, Any]:
    """`edges[i][j]` is the weight between two shown clusters, and `shares[i][j]` its part of all of i's."""
    inside, chance = inside_shares(links)
    weights = links[shown][:, shown].toarray()
    return {
        "inside": inside,
        "inside_by_chance": chance,
        "clusters": shown,
        "edges": weights - np.diag(weights.diagonal() / 2),
        "shares": weights / np.maximum(links.sum(axis=1)[shown, None], 1e-300),
    }


def _column_meanings(graph: Graph) -> dict[str, dict[str, Any]]:
    """By a profile's name for it, each encoded column's `name`, `level` and `kind`."""
    if graph.encoding is not None:
        return {
            encoded: {
                "name": clip(field.name),
                "level": clip(level) or None,
                "kind": "share" if field.kind in ("category", "list", "binary") else field.kind,
            }
            for field in graph.encoding.fields
            for encoded, level in zip(field.column_names, field.levels or [""], strict=True)
        }
    others = ((graph.attributes != 0) != (graph.attributes == 1)).sum(axis=0)
    names = [name if isinstance(name, str) else f"column {name}" for name in graph.column_names]
    return {
        name: {"name": clip(name), "level": None, "kind": "number" if count else "share"}
        for name, count in zip(names, others, strict=True)
    }


def _members(graph: Graph, ids: list[Any]) -> list[dict[str, str]]:
    names = node_names(graph, graph.ids.get_indexer(pd.Index(ids, tupleize_cols=False)))
    return [{"id": clip(node), "name": name} for node, name in zip(ids, names, strict=True)]


def _description(marks: list[dict[str, Any]], members: list[dict[str, str]]) -> str:
    """A few words for a cluster: what it has more of, or failing that, who is in it."""
    levels: dict[str, list[str]] = {}
    for mark in marks:
        if mark["kind"] in ("number", "date"):
            low, high = ("early", "late") if mark["kind"] == "date" else ("low", "high")
            levels[f"{high if mark['effect'] > 0 else low} {mark['name']}"] = []
        elif mark["effect"] > 0:
            levels.setdefault(mark["name"], []).extend([mark["level"]] if mark["level"] else [])
    words = [f"{name}: {', '.join(own[:3])}" if own else name for name, own in levels.items()]
    if words or not members:
        return " · ".join(words[:3])
    return "around " + " and ".join(member["name"] or member["id"] for member in members[:2])


def _resampled_stability(model: Any, seed: int) -> np.ndarray:
    """For a method that has none: each cluster's overlap with its match in k-means on resampled nodes."""
    rng, count, n_nodes = np.random.default_rng(seed), model.n_clusters_, len(model.labels_)
    rows = rng.choice(n_nodes, min(n_nodes, max(RESAMPLED_NODES, 20 * count)), replace=False)
    points = model.embedding_[rows]
    refits = (Centres.of(rng.choice(points, len(points)), count, rng) for _ in range(RESAMPLES))
    return jaccard_stability(
        model.labels_[rows], (x.probabilities(points).argmax(axis=1) for x in refits), count
    )
