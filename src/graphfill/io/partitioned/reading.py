"""Read a Parquet edge list and node table into a partitioned graph, by the rules for one machine."""

import os
from collections import Counter
from functools import partial
from typing import NamedTuple, Unpack

import numpy as np
import pyarrow as pa
from distributed import Client, Future

from graphfill.compute.partitions import Band, Partitions, equal_bounds, graph_bytes, spans_between
from graphfill.compute.workers import Workers
from graphfill.errors import InputError
from graphfill.graph.partitioned import NodeIds, PartitionedGraph, encode_tables
from graphfill.ingest.edges import end_columns, weight_column
from graphfill.ingest.names import IDS, named, some
from graphfill.ingest.options import TableOptions, check_options, listed
from graphfill.ingest.table import Table
from graphfill.io.formats.parquet import Rows
from graphfill.io.partitioned.edges import bands, read_chunk
from graphfill.io.partitioned.keys import Keys
from graphfill.io.partitioned.nodes import NodeRows, learn_encoding, node_rows, read_ids
from graphfill.io.partitioned.numbering import Numbering, number_ids
from graphfill.utils.progress import progress

BYTES_PER_ID_READ = 32
HEAD_ROWS = 1_000


class Roles(NamedTuple):
    """The columns that make the graph, and how the ids in them are compared."""

    ends: tuple[str, str]
    weight: str | None
    id_column: str
    keys: Keys


def read_partitioned(
    edges: str | os.PathLike[str],
    nodes: str | os.PathLike[str] | None = None,
    *,
    client: Client,
    **options: Unpack[TableOptions],
) -> PartitionedGraph:
    """Spread a graph over a Dask cluster, straight from Parquet.

    Parameters
    ----------
    edges, nodes : a Parquet file, or a folder of them
        Every worker must see them under the same path.
    client : dask.distributed.Client
    **options : as for `graphfill.read`, but for `edge_type` and `node_type`
        Without `id`, the ids are in a column with a name such as "id", or else in the first.

    Returns
    -------
    PartitionedGraph
        Its nodes come in the table's order, then those that only the edges name, as they first appear.
    """
    check_options(options)
    if options.get("edge_type") or options.get("node_type"):
        raise InputError(
            "--edge-type and --node-type do not apply on a cluster. Filter the Parquet files first."
        )
    workers = Workers(client)
    edge_file, node_file = _open(workers, edges), None if nodes is None else _open(workers, nodes)
    roles = _roles(edge_file, node_file, options)
    with progress("Reading", 2) as advance:
        bounds, adjacency, tables, notes = _partition(workers, edge_file, node_file, roles, options)
        workers.finish(adjacency)
        advance()
        ids = workers.map(NodeRows.ids, tables)
        encoding = learn_encoding(workers, tables, roles.id_column, str(nodes or edges), options)
        attributes, known, groups = encode_tables(workers, tables, encoding)
        arrays = {"attributes": attributes, "known": known}
        for name, dtype in (("node_type", np.int32), ("auxiliary", bool)):
            arrays[name] = workers.map(partial(np.zeros, dtype=dtype), np.diff(bounds).tolist())
        whole = workers.map(lambda band: Band(band, {"edges": None}), adjacency)
        partitions = Partitions.join(workers, bounds, whole, arrays)
        advance()
    return PartitionedGraph(
        partitions, NodeIds(partitions, ids), roles.id_column, encoding, groups, tables, notes
    )


def _open(workers: Workers, path: str | os.PathLike[str]) -> Rows:
    rows = Rows.open(path)
    workers.require_shared(rows.path)
    return rows


def _roles(edge_file: Rows, node_file: Rows | None, options: TableOptions) -> Roles:
    edge_head = edge_file.head(HEAD_ROWS)
    node_head = None if node_file is None else node_file.head(0)
    ends, id_column = end_columns(edge_head, options), _id_column(node_head, options)
    with_ids = [edge_head.cells[name] for name in ends]
    if node_head is not None:
        with_ids.append(node_head.cells[id_column])
    keys = Keys.between(with_ids, listed(options.get("missing")))
    return Roles(ends, weight_column(edge_head, ends, options), id_column, keys)


def _partition(
    workers: Workers, edge_file: Rows, node_file: Rows | None, roles: Roles, options: TableOptions
) -> tuple[np.ndarray, list[Future], list[Future], list[str]]:
    """Number the nodes. Gives the partitions' bounds, their adjacency, their `NodeRows`, and notes."""
    ends, weight, id_column, keys = roles
    read = partial(read_chunk, columns=ends, weight=weight, keys=keys, options=options)
    edge_chunks = workers.map(read, _chunks(workers, edge_file, ids_per_row=2))
    table_chunks = [] if node_file is None else _chunks(workers, node_file, ids_per_row=1)
    table_ids = workers.map(lambda rows: read_ids(id_column, keys, rows).drop_null(), table_chunks)
    end_ids = workers.map(lambda chunk: chunk.ids, edge_chunks)
    numbering = number_ids(workers, [*table_ids, *end_ids], max(len(table_ids), len(end_ids)))
    n_nodes, skip = int(numbering.starts[-1]), len(table_chunks)
    if not n_nodes:
        raise InputError(f"The graph is empty: {edge_file.path} has no edges, and there are no nodes.")
    notes, n_cells = _edge_notes(workers, edge_chunks, len(edge_file), [*ends, weight]), 0
    if node_file is not None:
        notes += _check_table(workers, node_file, id_column, table_ids, numbering)
        n_cells = n_nodes * len(node_file.schema)
    n_parts = workers.partition_count(graph_bytes(n_nodes, 2 * len(edge_file), n_cells))
    bounds = equal_bounds(n_nodes, n_parts)
    adjacency = bands(workers, edge_chunks, numbering.numbers[skip:], bounds)
    added = workers.map(pa.Array.filter, end_ids, numbering.firsts[skip:])
    tables = node_rows(workers, id_column, keys, table_chunks, added, numbering.starts, bounds)
    return bounds, adjacency, tables, notes


def _id_column(head: Table | None, options: TableOptions) -> str:
    given = options.get("id")
    if head is None:
        if given is not None:
            raise InputError("--id describes a node table, but none was given with --nodes.")
        return "id"
    if given is not None:
        return head.column(given, "--id")
    if called_id := named(head.names, IDS):
        return called_id[0]
    if pa.types.is_floating(head.cells.schema.types[0]):
        raise InputError(
            f"Cannot tell which column of {head.name} is the id: {some(head.names, 12)}. Pass --id."
        )
    return head.names[0]


def _chunks(workers: Workers, rows: Rows, ids_per_row: int) -> list[Rows]:
    count = workers.partition_count(BYTES_PER_ID_READ * ids_per_row * len(rows))
    return [rows[span] for span in spans_between(equal_bounds(len(rows), count))] or [rows]


def _edge_notes(workers: Workers, chunks: list[Future], n_rows: int, columns: list[str | None]) -> list[str]:
    dropped = sum(workers.gather(lambda chunk: Counter(chunk.dropped), chunks), Counter[str]())
    used = ", ".join(repr(name) for name in columns if name)
    changes = "".join(f"; {count:,} dropped ({reason})" for reason, count in dropped.items())
    return [f"{n_rows:,} rows of edges were read from the columns {used}{changes}."]


def _check_table(
    workers: Workers, rows: Rows, id_column: str, table_ids: list[Future], numbering: Numbering
) -> list[str]:
    """Refuse ids that repeat or that match no edge's, and say how many rows and nodes lack a partner."""
    skip = len(table_ids)
    for repeated in workers.gather(
        lambda ids, first: ids.filter(~first)[:1].to_pylist(), table_ids, numbering.firsts[:skip]
    ):
        if repeated:
            raise InputError(
                f"{rows.path} has several rows with the id {repeated[0]!r}. "
                f"Keep one row per node or, if {id_column!r} is not the id, pass --id."
            )
    n_listed = int(numbering.starts[skip])
    n_added = int(numbering.starts[-1]) - n_listed
    if (
        n_listed
        and n_added
        and not any(workers.gather(lambda numbers: (numbers < n_listed).any(), numbering.numbers[skip:]))
    ):
        raise InputError(
            f"None of the edges' ids is in column {id_column!r} of {rows.path}. "
            "Check the files, or name the columns with --id, --source and --target."
        )
    counts = {
        "rows of the node table have no id, and are dropped": len(rows) - n_listed,
        "ids in the edges are not in the node table": n_added,
    }
    return [f"{count:,} {fact}." for fact, count in counts.items() if count]
