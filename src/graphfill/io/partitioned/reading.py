"""Read a Parquet edge list and node tables into a partitioned graph, by the rules for one machine."""

import os
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any, Unpack

import numpy as np
from distributed import Client
from scipy import sparse

from graphfill.columns.neighbours import MOST_PAIRS
from graphfill.compute.dask.partitions import Partitions, equal_bounds, graph_bytes
from graphfill.compute.dask.workers import Workers
from graphfill.errors import InputError
from graphfill.graph.partitioned import PartitionedGraph
from graphfill.graph.partitioned.encoding import adapt_encoding, encode, infer_encoding
from graphfill.graph.partitioned.node_tables import Headers, NodeTables
from graphfill.ingest.edges.roles import HEAD_ROWS, lists_nodes
from graphfill.ingest.encoding import model_encoding
from graphfill.ingest.options import TableOptions, check_options, flag_of, node_files
from graphfill.ingest.table import Table
from graphfill.io.formats import is_parquet_table
from graphfill.io.formats.parquet import Rows
from graphfill.io.partitioned import edges as edge_lists
from graphfill.io.partitioned.layout import ONE_MACHINE, SAMPLED_ROWS, Layout, NodeFile, chunks_of, settle
from graphfill.io.partitioned.nodes import number_nodes, pieces_of
from graphfill.io.partitioned.types import node_types
from graphfill.utils.progress import progress

File = str | os.PathLike[str]
NOT_ON_WORKERS = (
    "edge_type",
    "node_type",
    "near",
    "link_by",
    "no_edges",
    "key",
    "no_key",
    "table",
    "no_table",
)


def read_partitioned(
    edges: File,
    nodes: File | Mapping[str, File] | Sequence[File] | None = None,
    *,
    client: Client,
    **options: Unpack[TableOptions],
) -> PartitionedGraph:
    """Spread a graph over a Dask cluster, straight from Parquet. It is the graph that `graphfill.read` gives.

    Parameters
    ----------
    edges : a Parquet file, or a folder of them
        Every worker must see it under the same path.
    nodes : the same, or a dict of them by node type
    client : dask.distributed.Client
    **options : as for `graphfill.read`, but for those that filter types, make edges or name keys
    """
    check_options(options)
    if obstacle := obstacle_to(edges, nodes, options):
        raise InputError(f"{obstacle} {ONE_MACHINE}")
    fitted = model_encoding(options)
    # Workers need only a model's encoding, and its client could not be sent.
    given: Any = {**options, "model": fitted and SimpleNamespace(encoding_=fitted)}
    workers = Workers(client)
    edge_rows = _open(workers, edges)
    with progress("Reading", 4) as advance:
        layout, files = settle(
            workers, edge_rows, [(x, _open(workers, y)) for x, y in node_files(nodes)], given
        )
        chunks, layout = edge_lists.read_chunks(workers, chunks_of(workers, edge_rows), layout, given)
        advance()
        segments, numbers, matches = number_nodes(workers, edge_rows, chunks, layout, files, given)
        sizes = Counter[str]()
        for segment in segments:
            sizes[segment.node_type] += segment.size
        bounds = _bounds(workers, edge_rows, layout, files, sizes, given)
        relations, records = edge_lists.relations_at(workers, chunks, numbers, bounds, layout)
        del chunks, numbers
        joined = edge_lists.bands(workers, relations, bounds)
        advance()
        headers, pieces = pieces_of(workers, files, segments, bounds)
        load = _load(edge_rows, layout, records, files, matches)
        tables = NodeTables(workers, Headers(headers), pieces, bounds)
        tables, type_sizes, codes = node_types(tables, sizes, relations, given, load["notes"])
        del relations
        arrays = {"node_type": codes, "auxiliary": workers.map(partial(np.zeros_like, dtype=bool), codes)}
        partitions = Partitions.join(workers, bounds, joined.bands, arrays)
        joined.bands.clear()
        advance()
        if fitted is None:
            encoding = infer_encoding(tables, given, _links(partitions))
        else:
            encoding, notes = adapt_encoding(tables, given, fitted)
            load["notes"] += notes
        encoded, groups = encode(tables, encoding)
        partitions = replace(partitions, arrays=arrays | encoded)
        advance()
    n_kept, n_entries = sum(count for count, _ in records), sum(joined.entries.values())
    other = "the reverse of another edge" if len(joined.sizes) == 1 else "a pair that another edge joins"
    merged = {
        "repeats of an earlier edge": n_kept - n_entries,
        other: n_entries - partitions.entries[-1] // 2,
    }
    load["edges"]["merged"] = {reason: int(count) for reason, count in merged.items() if count}
    given.pop("model")
    return PartitionedGraph(
        partitions, tables, encoding, groups, type_sizes, joined.sizes, joined.directed, given, load
    )


def obstacle_to(edges: File, nodes: Any, options: Mapping[str, Any]) -> str | None:
    """Why workers cannot read these files themselves, if the options or the first rows show a reason."""
    for name in filter(options.get, NOT_ON_WORKERS):
        return f"{flag_of(name)} needs all rows in one process."
    paths = [Path(edges).expanduser(), *(path.expanduser() for _, path in node_files(nodes))]
    for path in paths:
        if path.exists() and not is_parquet_table(path):
            return f"{path} is not a single table in Parquet."
    if len(paths) == 1 and lists_nodes(Rows.open(edges).head(HEAD_ROWS), options):
        return f"{edges} is a table of nodes, not an edge list."
    return None


def _open(workers: Workers, path: File) -> Rows:
    rows = Rows.open(path)
    workers.require_shared(rows.path)
    return rows


def _bounds(
    workers: Workers,
    edge_rows: Rows,
    layout: Layout,
    files: Mapping[str, NodeFile],
    sizes: Counter[str],
    options: Mapping[str, Any],
) -> np.ndarray:
    """The partitions' first nodes, then the count of all."""
    if not (n_nodes := sizes.total()):
        raise InputError(f"The graph is empty: {edge_rows.path} has no edges, and there are no nodes.")
    n_pairs = np.prod(list(sizes.values())) if layout.two_mode else n_nodes**2 / 2
    undecided = layout.roles.values and layout.roles.weight is None and options.get("weight") is None
    if undecided and len(edge_rows) > max(SAMPLED_ROWS, 0.85 * n_pairs) > 0.1 * len(edge_rows):
        raise InputError(
            f"{edge_rows.path} may list all pairs of nodes, with 0 for no tie. Name the column of the ties "
            "with --weight, or pass --weight none if every row is an edge."
        )
    width = sum(len(file.header.names) + sum(file.vectors.values()) for file in files.values())
    n_entries = 2 * len(edge_rows) * (2 + len(layout.roles.values) / 2)
    return equal_bounds(n_nodes, workers.partition_count(graph_bytes(n_nodes, n_entries, n_nodes * width)))


def _links(partitions: Partitions) -> sparse.coo_array:
    """The edges that one machine looks at to judge a column."""
    n_entries, n_nodes = int(partitions.entries[-1]), int(partitions.bounds[-1])
    entries = np.arange(0, n_entries, max(1, n_entries // (2 * MOST_PAIRS)))
    sources, targets, weights = partitions.edges_at(partitions.adjacency, partitions.entries, entries)
    return sparse.coo_array((weights, (sources, targets)), (n_nodes, n_nodes))


def _load(
    edge_rows: Rows,
    layout: Layout,
    records: list[tuple[int, Table]],
    files: Mapping[str, NodeFile],
    matches: Counter[str],
) -> dict[str, Any]:
    """The account of the load, in the form that `Graph` keeps."""
    dropped = dict(sum((Counter(table.dropped) for _, table in records), Counter[str]()))
    edges = {
        "name": str(edge_rows.path),
        "rows": len(edge_rows),
        "dropped": dropped,
        **layout.roles._asdict(),
    }
    counted = Counter[str]()
    for note in (note for _, table in records for note in table.notes):
        count, fact = re.findall(r"(?s)^([\d,]+(?= ))?(.*)", note)[0]
        counted[fact] += int(count.replace(",", "") or 0)
    notes = [f"{count:,}" * bool(count) + fact for fact, count in counted.items()]
    load: dict[str, Any] = {
        "edges": edges,
        "notes": notes + [x for file in files.values() for x in file.header.notes],
    }
    tables = [
        file.header.record(id=file.header.id_column) | {"rows": sum(map(len, file.chunks))}
        for file in files.values()
        if file.chunks
    ]
    if tables:
        in_edges, matched = matches.pop("in_edges", 0), matches.pop("matched", 0)
        rate = matched / in_edges if in_edges else 1.0
        ids = {"in_edges": in_edges, "matched": matched, "match_rate": rate, "respelt": dict(matches)}
        load |= {"tables": tables, "ids": ids}
    return load
