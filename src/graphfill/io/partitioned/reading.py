"""Read a Parquet edge list and node tables into a partitioned graph, by the rules for one machine."""

import math
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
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
from graphfill.graph.origin import Origin
from graphfill.graph.partitioned import PartitionedGraph
from graphfill.graph.partitioned.encoding import adapt_encoding, encode, infer_encoding
from graphfill.ingest.assembly.sources import KEY_OPTIONS
from graphfill.ingest.edges.lone_table import lists_nodes
from graphfill.ingest.encoding import model_encoding
from graphfill.ingest.heads import HEAD_ROWS
from graphfill.ingest.load_summary import IdSummary, LoadSummary
from graphfill.ingest.nodes.vectors import spread_vectors
from graphfill.ingest.options import TableOptions, check_options, flag_of, node_files
from graphfill.io.formats import is_parquet_table
from graphfill.io.formats.parquet import ParquetRows
from graphfill.io.partitioned.bands import make_bands
from graphfill.io.partitioned.edges import read_chunks, relations_at
from graphfill.io.partitioned.node_types import TypedNodes, typed_nodes
from graphfill.io.partitioned.nodes import number_spaces
from graphfill.io.partitioned.pieces import node_tables
from graphfill.io.partitioned.plan import ONE_MACHINE, ReadingPlan, all_pairs_error, plan_reading
from graphfill.io.partitioned.sampling import chunks_of
from graphfill.utils.atomic import PathLike
from graphfill.utils.progress import progress

_NOT_ON_WORKERS = ("edge_type", "node_type", "near", "link_by", "no_edges", *KEY_OPTIONS)


@dataclass(frozen=True)
class _SpreadGraph:
    """A graph on the workers whose node tables are not yet encoded."""

    partitions: Partitions
    nodes: TypedNodes
    relation_sizes: dict[str, int]
    directed: bool
    load: LoadSummary


def read_partitioned(
    edges: PathLike,
    nodes: PathLike | Mapping[str, PathLike] | Sequence[PathLike] | None = None,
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
    obstacle = obstacle_to(edges, nodes, options)
    if obstacle:
        raise InputError(f"{obstacle} {ONE_MACHINE}")
    fitted = model_encoding(options)
    # Workers need only a model's encoding, and its client could not be sent.
    sent = {**options, "model": fitted and SimpleNamespace(encoding_=fitted)}
    workers = Workers(client)
    edge_rows = _open(workers, edges)
    node_rows = [(node_type, _open(workers, path)) for node_type, path in node_files(nodes)]
    with progress("Reading", 4) as advance:
        plan = plan_reading(workers, edge_rows, node_rows, sent)
        advance()
        spread = _spread_graph(workers, edge_rows, plan, sent, advance)
        tables = spread.nodes.tables
        notes: Sequence[str] = ()
        if fitted is None:
            encoding = infer_encoding(tables, sent, _sampled_links(spread.partitions))
        else:
            encoding, notes = adapt_encoding(tables, sent, fitted)
        arrays, groups = encode(tables, encoding)
        advance()
    kept_options = {name: value for name, value in options.items() if name != "model"}
    return PartitionedGraph(
        partitions=replace(spread.partitions, arrays=spread.partitions.arrays | arrays),
        tables=tables,
        encoding=encoding,
        groups=groups,
        type_sizes=spread.nodes.sizes,
        relation_sizes=spread.relation_sizes,
        was_directed=spread.directed,
        origin=Origin(load=spread.load.with_notes(*notes), options={**kept_options, **plan.found_options}),
    )


def obstacle_to(edges: PathLike, nodes: Any, options: Mapping[str, Any]) -> str | None:
    """Why workers cannot read these files themselves, if the options or the first rows show a reason."""
    for name in _NOT_ON_WORKERS:
        if options.get(name):
            return f"{flag_of(name)} needs all rows in one process."
    paths = [Path(edges).expanduser(), *(path.expanduser() for _, path in node_files(nodes))]
    for path in paths:
        if path.exists() and not is_parquet_table(path):
            return f"{path} is not a single table in Parquet."
    if len(paths) == 1 and lists_nodes(ParquetRows.open(edges).head(HEAD_ROWS), options):
        return f"{edges} is a table of nodes, not an edge list."
    return None


def _open(workers: Workers, path: PathLike) -> ParquetRows:
    rows = ParquetRows.open(path)
    workers.require_shared(rows.path)
    return rows


def _spread_graph(
    workers: Workers,
    edge_rows: ParquetRows,
    plan: ReadingPlan,
    options: Mapping[str, Any],
    advance: Callable[[], Any],
) -> _SpreadGraph:
    """Each `del` lets the workers free what the next step does not need."""
    chunks, layout = read_chunks(workers, chunks_of(workers, edge_rows), plan, options)
    spaces = number_spaces(workers, edge_rows, chunks, plan, options)
    segments = [segment for space in spaces for segment in space.segments]
    table_summaries = [table for space in spaces for table in space.tables]
    ids = sum((space.ids for space in spaces), IdSummary())
    sizes: Counter[str] = Counter()
    for segment in segments:
        sizes[segment.node_type] += segment.size
    _check_sizes(edge_rows, plan, sizes)
    bounds = _partition_bounds(workers, len(edge_rows), plan, sizes.total())
    advance()

    relations, summary = relations_at(workers, chunks, [space.numbers for space in spaces], bounds, layout)
    del chunks, spaces
    bands = make_bands(workers, relations, bounds)
    nodes = typed_nodes(node_tables(workers, plan.files, segments, bounds), sizes, relations, options)
    del relations
    arrays = {
        "node_type": nodes.codes,
        "auxiliary": workers.map(partial(np.zeros_like, dtype=bool), nodes.codes),
    }
    partitions = Partitions.join(workers, bounds, bands.parts, arrays)
    advance()

    summary = replace(summary, name=str(edge_rows.path)).with_repeated_edges(bands.n_entries)
    summary = summary.with_shared_pairs(bands.n_entries, int(partitions.entries[-1]) // 2, len(bands.sizes))
    table_notes = [
        note for file in plan.files.values() for note in spread_vectors(file.header, file.vectors).notes
    ]
    load = LoadSummary(
        source=edge_rows.path.name,
        edges=summary,
        tables=table_summaries,
        ids=ids if table_summaries else None,
        notes=[*layout.notes(summary.name), *plan.notes, *table_notes, *nodes.notes],
    )
    return _SpreadGraph(
        partitions=partitions, nodes=nodes, relation_sizes=bands.sizes, directed=bands.directed, load=load
    )


def _check_sizes(edge_rows: ParquetRows, plan: ReadingPlan, sizes: Counter[str]) -> None:
    if not sizes.total():
        raise InputError(f"The graph is empty: {edge_rows.path} has no edges, and there are no nodes.")
    n_pairs = math.prod(sizes.values()) if plan.layout.two_mode else math.comb(sizes.total(), 2)
    if plan.untested_ties and len(edge_rows) >= 0.9 * n_pairs > 0.1 * len(edge_rows):
        raise all_pairs_error(edge_rows, plan.untested_ties)


def _partition_bounds(workers: Workers, n_edge_rows: int, plan: ReadingPlan, n_nodes: int) -> np.ndarray:
    """The partitions' first nodes, then the count of all."""
    width = sum(len(file.header.names) + sum(file.vectors.values()) for file in plan.files.values())
    n_entries = 2 * n_edge_rows * (2 + len(plan.layout.roles.values) / 2)
    return equal_bounds(n_nodes, workers.partition_count(graph_bytes(n_nodes, n_entries, n_nodes * width)))


def _sampled_links(partitions: Partitions) -> sparse.coo_array:
    """The edges that one machine looks at to judge a column."""
    n_entries = int(partitions.entries[-1])
    n_nodes = int(partitions.bounds[-1])
    entries = np.arange(0, n_entries, max(1, n_entries // (2 * MOST_PAIRS)))
    sources, targets, weights = partitions.edges_at(partitions.adjacency, partitions.entries, entries)
    return sparse.coo_array((weights, (sources, targets)), (n_nodes, n_nodes))
