"""Describe clusters in the user's terms, from known values only."""

from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from graphfill.clustering.describe.distinguishing import ProfiledColumns
from graphfill.clustering.describe.members import key_names, node_names, typical_members
from graphfill.clustering.describe.naming import Attribute, cluster_names
from graphfill.columns import Encoding, Field
from graphfill.columns.cells import Cells
from graphfill.compute import Block, Tall, Workspace, blocks, place
from graphfill.errors import InputError
from graphfill.graph import Graph, as_graph
from graphfill.ingest.encoding import IGNORED, infer_encoding
from graphfill.ingest.node_table import NodeTable
from graphfill.matrices import Values

Profile = dict[str, Any]

MOST_ROWS, FEWEST_ROWS, MOST_NUMBERS = 100_000, 5_000, 2**24
# Each cluster gets this many rows if three times the sample allows it, and never under the second number.
ROWS_A_CLUSTER, FEWEST_A_CLUSTER = 50, 12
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
    `members` (typical nodes' ids), `member_names` and `attributes`. With several node types, `types` has
    the same for each type's nodes, but for `cluster`.

    `attributes` are what sets the cluster apart most. Each has the encoded column's `name`; the table's
    `column`, `level` and `node_type`; whether it was `ignored` by the model; and a `kind`. For a "number" or
    a "date", `inside` and `outside` are medians, and `quartiles` the members'. They are shares for a
    "category", a foreign "key", a yes/no "flag", a list's "item", a text's "word", and a column that is
    "present" in a bag of words. `effect` is the difference of the mean ranks or the shares in standard
    deviations, and `strength` the size of Somers' D, from 0 to 1.
    """
    with place(graph := as_graph(graph)) as space:
        rows = np.arange(len(labels))
        points = None if embedding is None else space.put(rows, np.asarray(embedding, np.float32))
        return describe(space, graph, space.put(rows, np.asarray(labels)), points, int(np.max(labels)) + 1)


class Sample(NamedTuple):
    """Sampled nodes' `rows`, `labels` and `types`, and exact counts of the shape (n_clusters, n_types)."""

    rows: np.ndarray
    labels: np.ndarray
    types: np.ndarray
    sizes: np.ndarray
    observed: np.ndarray


def describe(
    space: Workspace, graph: Any, labels: Tall, embedding: Tall | None, n_clusters: int
) -> list[Profile]:
    """`cluster_profiles` for arrays that a workspace holds."""
    sample = _stratified_sample(space, graph, labels, n_clusters)
    known, degrees = (space.take(x, sample.rows) for x in (space.known, space.degree))
    points = None if embedding is None else space.take(embedding, sample.rows)
    sources = []
    if space.n_columns:
        values = Values(space.take(space.attributes, sample.rows), known, graph.groups)
        sources.append(ProfiledColumns(values, graph.column_names, graph.encoding, key_names(graph)))
    ignored, values = ignored_columns(graph, sample.rows)
    if ignored.fields:
        sources.append(ProfiledColumns(values, ignored.column_names, ignored, {}, ignored=True))

    def of_type(code: int) -> list[Profile]:
        own = np.flatnonzero(sample.types == code)
        clusters, sizes = sample.labels[own], sample.sizes[:, code]
        weights = sizes / np.maximum(np.bincount(clusters, minlength=n_clusters), 1)
        found = [source.distinguishing(own, clusters, weights) for source in sources]
        own_points = points if points is None or len(own) == len(points) else points[own]
        typical = own[typical_members(clusters, own_points, known[own].any(axis=1), degrees[own, 0])]
        ids, names = graph.ids[sample.rows[typical]].tolist(), node_names(graph, sample.rows[typical])
        bounds = np.searchsorted(sample.labels[typical], np.arange(n_clusters + 1)).tolist()
        observed_shares = (sample.observed[:, code] / np.maximum(sizes, 1)).tolist()
        profiles = [
            {
                "size": size,
                "observed_share": observed_shares[cluster],
                "attributes": _most_telling_first([x for listed in found for x in listed[cluster]]),
                "members": ids[bounds[cluster] : bounds[cluster + 1]],
                "member_names": names[bounds[cluster] : bounds[cluster + 1]],
            }
            for cluster, size in enumerate(sizes.tolist())
        ]
        return [{"name": name, **own} for name, own in zip(cluster_names(profiles), profiles, strict=True)]

    types, mixed = graph.type_names, bool(np.count_nonzero(sample.sizes.sum(axis=0)) > 1)
    return [
        {"cluster": cluster, **(parts[0] if len(parts) == 1 else _of_all_types(types, parts, mixed))}
        for cluster, parts in enumerate(zip(*map(of_type, range(len(types))), strict=True))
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
        cells, options = graph.cells(names, rows), {x: graph.options.get(x) for x in CELL_OPTIONS}
        for name in names:
            alone = NodeTable(pa.table({name: cells[name], f"{name} ": pa.nulls(len(rows))}), f"{name} ")
            with suppress(InputError):
                encoding, parsed = infer_encoding(alone, options)
                fields += encoding.fields
                columns |= parsed
    encoding = Encoding(fields, {})
    return encoding, encoding.encode(columns, len(rows))


def _stratified_sample(space: Workspace, graph: Any, labels: Tall, n_clusters: int) -> Sample:
    """One pass over the labels. A node's chance falls as more of its cluster and type go by."""
    n_types, wanted = len(graph.type_names), _sample_size(graph)
    n_strata = n_clusters * n_types
    each = max(FEWEST_A_CLUSTER, min(ROWS_A_CLUSTER, 3 * wanted // n_strata), wanted // (2 * n_strata))
    sizes, observed = np.zeros((2, n_strata), int)
    rng, kept, start = np.random.default_rng(0), [], 0
    per_node = space.node_type, space.auxiliary, space.known

    def drawn(strata: np.ndarray, draws: np.ndarray) -> np.ndarray:
        return draws < np.maximum(wanted / space.n_nodes, each / sizes[strata])

    for block in space.stream(_stratum_and_flag, labels, *per_node, n_types=n_types):
        rows, draws = np.arange(start, start + len(block)), rng.random(len(block))
        counted = block >= 0
        rows, draws, strata = rows[counted], draws[counted], block[counted] // 2
        sizes += np.bincount(strata, minlength=n_strata)
        observed += np.bincount(strata[block[counted] % 2 == 1], minlength=n_strata)
        so_far = drawn(strata, draws)
        kept.append((rows[so_far], strata[so_far], draws[so_far]))
        start += len(block)
    rows, strata, draws = map(np.concatenate, zip(*kept, strict=True))
    final = drawn(strata, draws)
    counts = (x.reshape(n_clusters, n_types) for x in (sizes, observed))
    return Sample(rows[final], *np.divmod(strata[final], n_types), *counts)


def _sample_size(graph: Any) -> int:
    if graph.encoding is not None:
        n_dense = sum(not field.wide for field in graph.encoding.fields)
    else:
        n_dense = graph.n_columns * isinstance(graph.attributes, np.ndarray)
    return min(MOST_ROWS, max(FEWEST_ROWS, MOST_NUMBERS // max(n_dense, 1)))


def _stratum_and_flag(labels: Block, types: Block, auxiliary: Block, known: Block, *, n_types: int) -> Block:
    """Twice the number of a node's cluster and type, plus one if it has attributes. Negative if left out."""
    xp = blocks.namespace(labels)
    strata = xp.astype(labels, xp.int64) * n_types + types
    return xp.where(auxiliary | (labels < 0), -1, 2 * strata + xp.any(known, axis=1))


def _most_telling_first(attributes: list[Attribute]) -> list[Attribute]:
    """By the strength of each column's best level, so that a column's levels stay together."""
    best = {attribute["column"]: attribute["strength"] for attribute in reversed(attributes)}
    return sorted(attributes, key=lambda attribute: -best[attribute["column"]])


def _of_all_types(types: list[str], parts: tuple[Profile, ...], mixed: bool) -> Profile:
    """If clusters are `mixed`, each is named after its commonest type, and another that has a good share."""
    present = dict(sorted(zip(types, parts, strict=True), key=lambda pair: -pair[1]["size"]))
    present = {name: part for name, part in present.items() if part["size"]}
    size = sum(part["size"] for part in parts)
    named = [
        f"{name} ({part['name']})" if mixed else part["name"]
        for place, (name, part) in enumerate(present.items())
        if place == 0 or (place == 1 and part["size"] >= NAMED_SHARE * size)
    ]
    return {
        "name": ", ".join(named),
        "size": size,
        "observed_share": sum(part["size"] * part["observed_share"] for part in parts) / max(size, 1),
        **{
            key: [x for part in present.values() for x in part[key]]
            for key in ("attributes", "members", "member_names")
        },
        "types": present,
    }
