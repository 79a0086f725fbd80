"""A card for each cluster of every level: its profile, and how well it holds together."""

from typing import Any

import numpy as np
import pandas as pd

from graphfill.clustering import cluster_profiles
from graphfill.clustering.agreement import stability_grade
from graphfill.clustering.describe.naming import column_label
from graphfill.report.budget import CARD_BYTES, first_within
from graphfill.report.clusters.changes import changes_by_cluster
from graphfill.report.clusters.levels import FittedLevels
from graphfill.report.colours import colour
from graphfill.report.wording import as_json, clip

MOST_CARDS = 30_000


def cluster_cards(levels: FittedLevels) -> list[dict[str, Any]]:
    """As many cards as the page can hold, largest first.

    A cluster is no larger than its parent, so however the list is cut, every card has its parent's.
    """
    rows_by_id = _rows_by_id(levels)
    clusters = []
    for place, partition in enumerate(levels.partitions):
        level = LevelCards(levels, place, rows_by_id)
        clusters += [(size, level, index) for index, size in enumerate(partition.sizes.tolist())]
    clusters.sort(key=lambda cluster: cluster[0], reverse=True)
    cards = (level.card(index) for _, level, index in clusters[:MOST_CARDS])
    return list(first_within(CARD_BYTES, cards))


def _rows_by_id(levels: FittedLevels) -> dict[str, pd.Series]:
    """For each type, its nodes' rows by their ids. Two types may use the same ids."""
    graph = levels.graph
    rows = pd.Series(np.arange(graph.n_nodes), index=graph.ids)
    return {name: rows[graph.node_types == name] for name in graph.type_names}


class LevelCards:
    """The cards of one level. Only those of the result have a stability and a change."""

    def __init__(self, levels: FittedLevels, place: int, rows_by_id: dict[str, pd.Series]) -> None:
        self.levels = levels
        self.place = place
        self.rows_by_id = rows_by_id
        self.partition = levels.partitions[place]
        self.profiles = cluster_profiles(levels.graph, self.partition.indices, levels.model.embedding_)
        self.all_ends = self.partition.links.sum(axis=1)
        self.ends_inside = self.partition.links.diagonal()
        self.changes = changes_by_cluster(levels.changes)
        self.parents = np.full(len(self.partition.numbers), None)
        if place > 0:
            rows = self.partition.rows
            self.parents[self.partition.indices[rows]] = levels.partitions[place - 1].labels_of(rows)

    def card(self, index: int) -> dict[str, Any]:
        number = int(self.partition.numbers[index])
        card = self._shown_profile(self.profiles[index])
        card["cluster"] = number
        card["level"] = self.place + 1
        card["parent"] = self.parents[index]
        card["colour"] = colour(number)
        card["share"] = card["size"] / len(self.partition.rows)
        card["edges_inside"] = None
        if self.all_ends[index]:
            card["edges_inside"] = self.ends_inside[index] / self.all_ends[index]
        card |= {"stability": None, "grade": None, "change": None}
        if self.partition is self.levels.result:
            card["stability"] = self.levels.stability[index]
            card["grade"] = stability_grade(card["stability"])
            card["change"] = self.changes.get(number)
        return as_json(card)

    def _shown_profile(self, profile: dict[str, Any]) -> dict[str, Any]:
        """A profile of several types has a part for each, whose members together are its own."""
        if "types" not in profile:
            return self._shown_part(profile, self.levels.graph.type_names[0])
        parts = {name: self._shown_part(part, name) for name, part in profile["types"].items()}
        shown = {key: value for key, value in profile.items() if key != "member_names"}
        shown["types"] = parts
        shown["attributes"] = [attribute for part in parts.values() for attribute in part["attributes"]]
        shown["members"] = [member for part in parts.values() for member in part["members"]]
        return shown

    def _shown_part(self, profile: dict[str, Any], node_type: str) -> dict[str, Any]:
        shown = dict(profile)
        names = shown.pop("member_names")
        shown["attributes"] = [_shown_attribute(attribute) for attribute in profile["attributes"]]
        shown["members"] = [
            self._member(node, name, node_type) for node, name in zip(profile["members"], names, strict=True)
        ]
        return shown

    def _member(self, node: Any, name: str, node_type: str) -> dict[str, Any]:
        """With its cluster and confidence in the result, whatever the level of the card."""
        row = self.rows_by_id[node_type].at[node]
        return {
            "id": clip(node),
            "name": clip(name),
            "cluster": self.levels.result.labels_of(row),
            "confidence": round(float(self.levels.confidence[row]), 3),
        }


def _shown_attribute(attribute: dict[str, Any]) -> dict[str, Any]:
    return attribute | {
        "label": column_label(attribute),
        "effect": round(attribute["effect"], 2),
        "strength": round(attribute["strength"], 2),
    }
