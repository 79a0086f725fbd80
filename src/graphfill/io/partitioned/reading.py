"""Read a Parquet edge list and node table into a partitioned graph, by the rules for one machine."""

import os
from collections import Counter
from functools import partial
from typing import Unpack

import pyarrow as pa
from distributed import Client, Future

from graphfill.compute.partitions import Partitions, equal_bounds, graph_bytes, spans_between
from graphfill.compute.workers import Workers
from graphfill.errors import InputError
from graphfill.io.partitioned.edges import bands, read_chunk
from graphfill.io.partitioned.keys import Keys
from graphfill.io.partitioned.nodes import NodeRows, learn_encoding, node_rows, read_ids
from graphfill.io.partitioned.numbering import Numbering, number_ids
from graphfill.io.partitioned.source import Rows
from graphfill.partitioned import NodeIds, PartitionedGraph, encode_tables
from graphfill.progress import progress
from graphfill.tables.edges import end_columns, weight_column
from graphfill.tables.names import IDS, named
from graphfill.tables.options import TableOptions, check_options, listed
from graphfill.tables.sheet import Sheet

BYTES_PER_ID_READ = 32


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
    edge_file, node_file = Rows.open(edges), None if nodes is None else Rows.open(nodes)
    workers = Workers(client)
    workers.require_shared(edge_file.path)
    if node_file is not None:
        workers.require_shared(node_file.path)
    edge_head, node_head = (
        edge_file.head(),
        None if node_file is None else Sheet(str(node_file.path), node_file[:0].read()),
    )
    ends = end_columns(edge_head, options)
    weight = weight_column(edge_head, ends, options)
    id_column = _id_column(node_head, options)
    id_columns = [edge_head.cells[name] for name in ends] + (
        [node_head.cells[id_column]] if node_head else []
    )
    keys = Keys.between(id_columns, listed(options.get("missing")))
    n_cells = 0 if node_file is None else len(node_file) * len(node_file.schema)
    del edge_head, id_columns

    with progress("Reading", 3) as advance:
        n_chunks = workers.partition_count(BYTES_PER_ID_READ * 2 * len(edge_file))
        read = partial(read_chunk, columns=ends, weight=weight, keys=keys, options=options)
        edge_chunks = workers.map(read, _chunks(edge_file, n_chunks))
        table_chunks = (
            []
            if node_file is None
            else _chunks(node_file, workers.partition_count(BYTES_PER_ID_READ * len(node_file)))
        )
        table_ids = workers.map(lambda rows: read_ids(id_column, keys, rows).drop_null(), table_chunks)
        end_ids = workers.map(lambda chunk: chunk.ids, edge_chunks)
        numbering = number_ids(workers, [*table_ids, *end_ids], max(n_chunks, len(table_chunks)))
        n_nodes, skip = int(numbering.starts[-1]), len(table_chunks)
        if not n_nodes:
            raise InputError(f"The graph is empty: {edges} has no edges, and there are no nodes.")
        notes = _edge_notes(workers, edge_chunks, len(edge_file), [*ends, weight])
        if node_file is not None:
            notes += _check_table(workers, node_file, id_column, table_ids, numbering)
        advance()

        bounds = equal_bounds(
            n_nodes, workers.partition_count(graph_bytes(n_nodes, 2 * len(edge_file), n_cells))
        )
        adjacency = bands(workers, edge_chunks, numbering.numbers[skip:], bounds)
        added = workers.map(pa.Array.filter, end_ids, numbering.firsts[skip:])
        tables = node_rows(workers, id_column, keys, table_chunks, added, numbering.starts, bounds)
        del edge_chunks, table_ids, end_ids, numbering
        workers.finish(adjacency)
        advance()

        ids = workers.map(NodeRows.ids, tables)
        encoding = learn_encoding(workers, tables, id_column, str(nodes or edges), options)
        attributes, known, groups = encode_tables(workers, tables, encoding)
        partitions = Partitions.join(workers, bounds, adjacency, attributes, known)
    return PartitionedGraph(partitions, NodeIds(partitions, ids), id_column, encoding, groups, tables, notes)


def _id_column(head: Sheet | None, options: TableOptions) -> str:
    given = options.get("id")
    if head is None:
        if given is not None:
            raise InputError("--id describes a node table, but none was given with --nodes.")
        return "id"
    return (named(head.names, IDS) or head.names)[0] if given is None else head.column(given, "--id")


def _chunks(rows: Rows, count: int) -> list[Rows]:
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
