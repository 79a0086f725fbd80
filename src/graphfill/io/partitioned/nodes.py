"""Number the nodes of every type: those in its table, then those that only the edges name, as they appear."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from distributed import Future

from graphfill.compute.dask.workers import Workers
from graphfill.errors import InputError
from graphfill.ingest.ids import id_texts
from graphfill.ingest.load_summary import IdSummary, TableSummary
from graphfill.ingest.nodes.numbering import NO_ID, REPEATED_ROW, node_ids, one_row_per_node
from graphfill.ingest.options import listed
from graphfill.ingest.table import Table, added_counts
from graphfill.io.formats.parquet import ParquetRows
from graphfill.io.partitioned.numbering import IdSpace, Numbering, number_ids
from graphfill.io.partitioned.plan import ONE_MACHINE, NodeFile, ReadingPlan

ONE_BUCKET_ROWS = 2**19
_NAME_THE_TYPES = "name the ends' types with --end-types or in columns such as source_type."


class NodeSegment(NamedTuple):
    """The nodes that one chunk brings: `size` rows of `source` that are `kept`, or all of its ids."""

    node_type: str
    size: int
    source: ParquetRows | Future
    kept: Future | None = None


@dataclass(frozen=True)
class NumberedSpace:
    """The nodes of one space of ids in their order, and for each chunk of edges the nodes of its ids."""

    segments: list[NodeSegment]
    numbers: list[Future]
    tables: list[TableSummary]
    ids: IdSummary


def number_spaces(
    workers: Workers,
    edge_rows: ParquetRows,
    edge_chunks: list[Future],
    plan: ReadingPlan,
    options: Mapping[str, Any],
) -> list[NumberedSpace]:
    """Number each space after the one before."""
    numbered = []
    first = 0
    for place, types in enumerate(plan.spaces):
        files = {name: plan.files[name] for name in types}
        chunks = [(file.header, rows) for file in files.values() for rows in file.chunks]
        space = IdSpace(
            listed=[
                workers.submit(part, _read_ids, *chunk, plan.integer_ids) for part, chunk in enumerate(chunks)
            ],
            ends=workers.map(partial(_ids_in_space, place=place), edge_chunks),
            missing=listed(options.get("missing")),
            places=" and ".join(
                dict.fromkeys([str(edge_rows.path), *(x.header.name for x in files.values())])
            ),
        )
        n_ids = 2 * len(edge_rows) + sum(len(rows) for _, rows in chunks)
        n_buckets = 1 if n_ids <= ONE_BUCKET_ROWS else max(len(space.listed), len(space.ends))
        numbering = number_ids(workers, space, first, n_buckets)
        numbered.append(_numbered_space(workers, files, space, numbering, options))
        first = int(numbering.starts[-1])
    return numbered


def _read_ids(header: Table, rows: ParquetRows, as_integers: bool) -> pa.Array:
    ids = node_ids(replace(header, cells=rows.read([str(header.id_column)])))
    return ids.cast(pa.int64()) if as_integers else id_texts(ids)


def _ids_in_space(chunk: Any, place: int) -> pa.Array:
    return chunk.ids[place]


def _numbered_space(
    workers: Workers,
    files: Mapping[str, NodeFile],
    space: IdSpace,
    numbering: Numbering,
    options: Mapping[str, Any],
) -> NumberedSpace:
    sizes = np.diff(numbering.starts).tolist()
    n_listed = len(space.listed)
    if sum(sizes[:n_listed]) and numbering.ids.in_edges and not numbering.ids.matched:
        raise InputError(
            f"The ids in {space.places} do not match. "
            "Check the files, or name the columns with --id, --source and --target."
        )
    n_unlisted = sum(sizes[n_listed:])
    if len(files) > 1 and n_unlisted:
        raise InputError(
            f"Of {space.places}, the edges have {n_unlisted:,} ids that are in no node table, so their types "
            f"are not known. Add them, or {_NAME_THE_TYPES} {ONE_MACHINE}"
        )
    segments = []
    tables = []
    start = 0
    for name, file in files.items():
        own = slice(start, start + len(file.chunks))
        start = own.stop
        for size, rows, kept in zip(sizes[own], file.chunks, numbering.firsts[own], strict=True):
            segments.append(NodeSegment(node_type=name, size=size, source=rows, kept=kept))
        if file.chunks:
            tables.append(_checked_rows(workers, file, numbering, own, options))
    unlisted_ids = workers.map(pa.Array.filter, space.ends, numbering.firsts[n_listed:])
    for size, ids in zip(sizes[n_listed:], unlisted_ids, strict=True):
        segments.append(NodeSegment(node_type=next(iter(files)), size=size, source=ids))
    return NumberedSpace(
        segments=[segment for segment in segments if segment.size],
        numbers=numbering.numbers[n_listed:],
        tables=tables,
        ids=numbering.ids if tables else IdSummary(),
    )


def _checked_rows(
    workers: Workers, file: NodeFile, numbering: Numbering, own: slice, options: Mapping[str, Any]
) -> TableSummary:
    """The summary of the table whose chunks are `own`. Rows that repeat an id must agree."""
    header = file.header
    summary = TableSummary(
        name=header.name, n_rows=sum(map(len, file.chunks)), roles={"id": header.id_column}
    )
    first_node = numbering.starts[own.start]
    if numbering.starts[own.stop] - first_node == summary.n_rows:
        return summary
    numbers = numbering.numbers[own]
    spare = np.concatenate(
        workers.gather(lambda nodes, is_first: nodes[~is_first], numbers, numbering.firsts[own])
    )
    repeated = spare[spare >= 0]
    if len(repeated):
        if repeated.min() < first_node:
            raise InputError(f"{header.name} shares ids with another node table, so {_NAME_THE_TYPES}")
        n_chunks = len(file.chunks)
        parcels = workers.map(partial(_rows_of_nodes, np.unique(repeated), n_chunks), file.chunks, numbers)
        header = replace(header, name=f"{header.name}, among its rows that repeat an id,")
        workers.gather(partial(_refuse_disagreement, header, options), workers.exchange(parcels, n_chunks))
    return replace(
        summary,
        dropped=added_counts(summary.dropped, {NO_ID: len(spare) - len(repeated)}),
        merged=added_counts(summary.merged, {REPEATED_ROW: len(repeated)}),
    )


def _rows_of_nodes(
    wanted: np.ndarray, n_parcels: int, rows: ParquetRows, numbers: np.ndarray
) -> list[pa.Table]:
    """The rows of the `wanted` nodes, in parcels that keep each node's rows together."""
    keep = np.isin(numbers, wanted)
    parts = [rows[:0].read()]
    start = 0
    for run in rows.runs():
        parts.append(run.filter(keep[start : start + len(run)]))
        start += len(run)
    cells = pa.concat_tables(parts)
    return [cells.filter(numbers[keep] % n_parcels == parcel) for parcel in range(n_parcels)]


def _refuse_disagreement(header: Table, options: Mapping[str, Any], parcels: list[pa.Table]) -> None:
    one_row_per_node(replace(header, cells=pa.concat_tables(parcels)), options)
