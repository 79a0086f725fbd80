"""Describe clusters in the user's terms, from known values only."""

from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa

from graphfill.clustering.describe.activity import cluster_activity
from graphfill.clustering.describe.distinguishing import ProfiledColumns
from graphfill.clustering.describe.members import key_names, node_names, typical_members
from graphfill.clustering.describe.naming import Attribute, cluster_names
from graphfill.clustering.describe.strata import Strata, draw_strata
from graphfill.columns import Encoding, Field
from graphfill.columns.cells import Cells
from graphfill.compute import Tall, Workspace, place
from graphfill.errors import InputError
from graphfill.graph import Graph, as_graph
from graphfill.ingest.encoding import IGNORED, infer_encoding
from graphfill.ingest.node_table import NodeTable
from graphfill.matrices import Values

Profile = dict[str, Any]

MOST_IGNORED = 50
CELL_OPTIONS = ("missing", "not_missing", "date_order", "decimal")
NAMED_SHARE = 0.25


def cluster_profiles(graph: Graph, labels: np.ndarray, embedding: np.ndarray | None = None) -> list[Profile]:
    """Describe each cluster of any method's result.

    A graph of over 100,000 nodes is described from a sample, in which small clusters get more than
    their share.

    Parameters
    ----------
    graph : Graph
    labels : integer array of shape (n_nodes,)
        A node with a negative label is left out. The nodes that `link_by` added need none.
    embedding : array of shape (n_nodes, n_dimensions), optional
        Typical members lie near their cluster's centre in it.

    Returns
    -------
    A dict per cluster with `cluster`, `name`, `size`, `observed_share` (of its nodes that have attributes),
    `guessed` (members with neither edges nor attributes), `members` (typical nodes' ids), `member_names`,
    `attributes` and `activity`. With several node types, `types` has the same for each type's nodes, but
    for `cluster`.

    `activity` is what the members link to more than others do, if all labelled nodes are of one type among
    several. Each entry has a `column` or node type, an `item` of it, and the mean share of a node's links
    that lead there, `inside` and `outside` the cluster.

    `attributes` are what sets the cluster apart most. Each has the encoded column's `name`; the table's
    `column`, `level` and `node_type`; whether it was `ignored` by the model; and a `kind`. For a "number" or
    a "date", `inside` and `outside` are medians, and `quartiles` the members'. They are shares for a
    "category", a foreign "key", a yes/no "flag", a list's "item", a text's "word", and a column that is
    "present" in a bag of words. `effect` is the difference of the mean ranks or the shares in standard
    deviations, and `strength` the size of Somers' D, from 0 to 1.
    """
    graph = as_graph(graph)
    with place(graph) as space:
        rows = np.arange(len(labels))
        points = None if embedding is None else space.put(rows, np.asarray(embedding, np.float32))
        return describe(space, graph, np.asarray(labels), points, int(np.max(labels)) + 1)


def describe(
    space: Workspace, graph: Any, labels: np.ndarray, embedding: Tall | None, n_clusters: int
) -> list[Profile]:
    """`cluster_profiles` for a graph and an embedding that a workspace holds."""
    strata = draw_strata(space, graph, labels, n_clusters)
    describer = _Describer(space, graph, strata, embedding)
    by_type = [describer.of_type(code) for code in range(len(graph.type_names))]
    if len(by_type) == 1:
        return [{"cluster": cluster, **profile} for cluster, profile in enumerate(by_type[0])]
    return [
        {
            "cluster": cluster,
            **_of_all_types(dict(zip(graph.type_names, parts, strict=True)), strata.is_mixed),
        }
        for cluster, parts in enumerate(zip(*by_type, strict=True))
    ]


class _Describer:
    """The sampled nodes' columns, degrees and coordinates."""

    def __init__(self, space: Workspace, graph: Any, strata: Strata, embedding: Tall | None) -> None:
        self.space = space
        self.graph = graph
        self.strata = strata
        known = space.take(space.known, strata.rows)
        self.has_attributes = known.any(axis=1)
        self.degrees = space.take(space.degree, strata.rows)[:, 0]
        self.points = None if embedding is None else space.take(embedding, strata.rows)
        self.sources = []
        if space.n_columns:
            values = Values(space.take(space.attributes, strata.rows), known, graph.groups)
            self.sources.append(ProfiledColumns(values, graph.column_names, graph.encoding, key_names(graph)))
        ignored, values = ignored_columns(graph, strata.rows)
        if ignored.fields:
            self.sources.append(ProfiledColumns(values, ignored.column_names, ignored, {}, ignored=True))

    def of_type(self, code: int) -> list[Profile]:
        """Each cluster's nodes of one type."""
        strata = self.strata
        own = np.flatnonzero(strata.types == code)
        labels = strata.labels[own]
        sizes = strata.sizes[:, code]
        weights = sizes / np.maximum(np.bincount(labels, minlength=len(sizes)), 1)
        found = [source.distinguishing(own, labels, weights) for source in self.sources]
        activity: list[list[Attribute]] = [[] for _ in sizes]
        if len(own) and len(self.graph.type_names) > 1 and not strata.is_mixed:
            activity = cluster_activity(self.space, self.graph, strata, code)

        typical = self._typical(own)
        ids = self.graph.ids[strata.rows[typical]].tolist()
        names = node_names(self.graph, strata.rows[typical])
        bounds = np.searchsorted(strata.labels[typical], np.arange(len(sizes) + 1)).tolist()
        observed_shares = (strata.observed[:, code] / np.maximum(sizes, 1)).tolist()
        guessed = strata.guessed[:, code].tolist()
        profiles = [
            {
                "size": size,
                "observed_share": observed_shares[cluster],
                "guessed": guessed[cluster],
                "attributes": _most_telling_first([x for listed in found for x in listed[cluster]]),
                "activity": activity[cluster],
                "members": ids[bounds[cluster] : bounds[cluster + 1]],
                "member_names": names[bounds[cluster] : bounds[cluster + 1]],
            }
            for cluster, size in enumerate(sizes.tolist())
        ]
        return [{"name": name, **own} for name, own in zip(cluster_names(profiles), profiles, strict=True)]

    def _typical(self, positions: np.ndarray) -> np.ndarray:
        """A node that was placed by a guess is never typical, and has no part in the centre."""
        informed = positions[self.has_attributes[positions] | (self.degrees[positions] > 0)]
        points = None if self.points is None else self.points[informed]
        labels = self.strata.labels[informed]
        return informed[
            typical_members(labels, points, self.has_attributes[informed], self.degrees[informed])
        ]


def ignored_columns(graph: Any, rows: np.ndarray) -> tuple[Encoding, Values]:
    """The columns left out with `ignore`, encoded as these nodes' cells suggest.

    Those that identify nodes, or that cannot be read without a flag, stay out.
    """
    carried = {} if graph.encoding is None else graph.encoding.carried
    names = [name for name, reason in carried.items() if reason == IGNORED][:MOST_IGNORED]
    fields: list[Field] = []
    columns: dict[str, Cells] = {}
    if names:
        cells = graph.cells(names, rows)
        options = {name: graph.options.get(name) for name in CELL_OPTIONS}
        for name in names:
            alone = NodeTable(pa.table({name: cells[name], f"{name} ": pa.nulls(len(rows))}), f"{name} ")
            with suppress(InputError):
                encoding, parsed = infer_encoding(alone, options)
                fields += encoding.fields
                columns |= parsed
    encoding = Encoding(fields, {})
    return encoding, encoding.encode(columns, len(rows))


def _most_telling_first(attributes: list[Attribute]) -> list[Attribute]:
    """By the strength of each column's best level, so that a column's levels stay together."""
    best = {attribute["column"]: attribute["strength"] for attribute in reversed(attributes)}
    return sorted(attributes, key=lambda attribute: -best[attribute["column"]])


def _of_all_types(parts: dict[str, Profile], is_mixed: bool) -> Profile:
    """If clusters mix types, each is named after its commonest, and another that has a good share."""
    largest_first = sorted(parts, key=lambda name: -parts[name]["size"])
    present = {name: parts[name] for name in largest_first if parts[name]["size"]}
    size = sum(part["size"] for part in present.values())
    named = list(present)[:2]
    if len(named) == 2 and present[named[1]]["size"] < NAMED_SHARE * size:
        named.pop()
    names = [f"{name} ({present[name]['name']})" if is_mixed else present[name]["name"] for name in named]
    lists = ("attributes", "activity", "members", "member_names")
    return {
        "name": ", ".join(names),
        "size": size,
        "observed_share": sum(x["size"] * x["observed_share"] for x in present.values()) / max(size, 1),
        "guessed": sum(part["guessed"] for part in present.values()),
        **{key: [item for part in present.values() for item in part[key]] for key in lists},
        "types": present,
    }
