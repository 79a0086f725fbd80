"""The `results` of a clustering: the cards, the links between the largest clusters, and the scores by k."""

import hashlib
from typing import Any

import numpy as np

from graphfill.evaluation.holdout.clusters import inside_shares
from graphfill.report.clusters.cards import cluster_cards
from graphfill.report.clusters.levels import FittedLevels, LevelPartition
from graphfill.report.colours import PALETTE
from graphfill.report.wording import as_json

MOST_LINKED_CLUSTERS = 24


def cluster_results(levels: FittedLevels) -> dict[str, Any]:
    """Levels are numbered from 1 here, as in the output's `level_1`, `level_2`, ..."""
    result = levels.result
    result_level = levels.result_place + 1
    counts = [len(partition.numbers) for partition in levels.partitions]
    cards = cluster_cards(levels)
    scores = levels.model.scores_ if levels.is_default else {}
    results = as_json(
        {
            "n_nodes": len(result.rows),
            "n_clusters": len(result.numbers),
            "levels": counts,
            "level": result_level,
            "fingerprint": _fingerprint(levels),
            "clusters_left_out": sum(counts) - len(cards),
            "own_stability": levels.is_default,
            "unused_relations": levels.unused_relations,
            "links": _links(result) if result.links.nnz else None,
            "scores": [{"k": k, "score": score} for k, score in sorted(scores.items())],
            "changes": levels.changes,
            "palette": PALETTE,
        }
    )
    results["clusters"] = [card for card in cards if card["level"] == result_level]
    results["other_clusters"] = [card for card in cards if card["level"] != result_level]
    return results


def _fingerprint(levels: FittedLevels) -> str:
    """The browser keeps the user's names under this, so that they never reach another clustering's page."""
    digest = hashlib.sha256(levels.graph.degrees.tobytes())
    for partition in levels.partitions:
        digest.update(partition.labels_of(partition.rows).tobytes())
    return digest.hexdigest()


def _links(partition: LevelPartition) -> dict[str, Any]:
    """`edges[i][j]` is the weight between two shown clusters, and `shares[i][j]` its part of all of i's."""
    shown = partition.largest_first[:MOST_LINKED_CLUSTERS]
    inside, chance = inside_shares(partition.links)
    ends = partition.links[shown][:, shown].toarray()
    all_ends = partition.links.sum(axis=1)[shown, None]
    return {
        "inside": inside,
        "inside_by_chance": chance,
        "clusters": partition.numbers[shown],
        # An edge inside a cluster has both of its ends there.
        "edges": ends - np.diag(ends.diagonal() / 2),
        "shares": np.divide(ends, all_ends, out=np.zeros(ends.shape), where=all_ends > 0),
    }
