"""From chunks of an edge list to the relations at each partition's nodes."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial, reduce
from operator import add
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
from distributed import Future

from graphfill.columns.cells import Cells
from graphfill.compute.dask.partitions import spans_between
from graphfill.compute.dask.workers import Workers
from graphfill.errors import InputError
from graphfill.ingest.edges.data import EdgeArrays, EdgeData, kept_edges, read_edge_data
from graphfill.ingest.edges.end_lists import with_a_row_per_end
from graphfill.ingest.edges.ends import read_ends
from graphfill.ingest.edges.layout import EdgeLayout
from graphfill.ingest.edges.relations import Relation, split_relations
from graphfill.ingest.ids import id_texts
from graphfill.ingest.load_summary import TableSummary
from graphfill.ingest.table import Table
from graphfill.io.formats.parquet import ParquetRows
from graphfill.io.partitioned.numbering import unsplit
from graphfill.io.partitioned.plan import ReadingPlan, SpaceByRow


@dataclass(frozen=True)
class EdgeChunk:
    """Some rows of the edge list, whose ids are not yet numbered.

    Attributes
    ----------
    ids : the distinct ids of each space, in order of first appearance
    spaces : the space of each distinct id of any space, in that same order
    ends : array of shape (n_rows, 2), with places in `spaces`
    """

    ids: list[pa.Array]
    spaces: np.ndarray
    ends: np.ndarray
    data: EdgeData


class _Parcels(NamedTuple):
    """A chunk's edges that touch each partition, and what became of its rows."""

    by_partition: list[EdgeArrays]
    summary: TableSummary


def read_chunks(
    workers: Workers, chunks: list[ParquetRows], plan: ReadingPlan, options: Mapping[str, Any]
) -> tuple[list[Future], EdgeLayout]:
    """Each `EdgeChunk`, and the layout, which now says whether any chunk has a negative weight."""
    read = workers.map(partial(_read_chunk, plan=plan, options=options), chunks)
    if plan.layout.roles.weight is None:
        return read, plan.layout
    is_signed = any(workers.gather(lambda chunk: chunk.data.has_negative_weight, read))
    return read, replace(plan.layout, is_signed=is_signed)


def _read_chunk(rows: ParquetRows, plan: ReadingPlan, options: Mapping[str, Any]) -> EdgeChunk:
    layout = plan.layout
    type_columns = [space.column for space in plan.end_spaces if isinstance(space, SpaceByRow)]
    name = f"{rows.path} after its first {rows.start:,} rows" if rows.start else str(rows.path)
    edges = Table(name, rows.read(list(dict.fromkeys([*layout.roles.columns, *type_columns]))))
    edges = with_a_row_per_end(edges, layout.listed_ends)
    ends = read_ends(edges, layout.roles)

    # One number stands for an id and its space.
    n_spaces = len(plan.spaces)
    keys = np.column_stack([ends.sources, ends.targets]).astype(np.int64) * n_spaces
    for side, space in enumerate(plan.end_spaces):
        keys[:, side] += _row_spaces(edges, space) if isinstance(space, SpaceByRow) else space
    codes, distinct = pd.factorize(keys.ravel())
    places, spaces = np.divmod(distinct, n_spaces)
    ids = ends.values.cast(pa.int64()) if plan.integer_ids else id_texts(ends.values)
    ids = ids.take(pa.array(places, mask=places < 0))
    return EdgeChunk(
        ids=[ids.filter(spaces == space) for space in range(n_spaces)],
        spaces=spaces.astype(np.int8),
        ends=codes.astype(np.int32).reshape(-1, 2),
        data=read_edge_data(edges, layout, options),
    )


def _row_spaces(edges: Table, by_row: SpaceByRow) -> np.ndarray:
    cells = Cells.of(edges.cells[by_row.column])
    codes = cells.spread(np.array([by_row.spaces.get(text, -1) for text in cells.texts.to_pylist()], int), -1)
    if (codes < 0).any():
        raise InputError(
            f"{edges.name}, data row {codes.argmin() + 1}: column {by_row.column!r} names no type."
        )
    return codes


def relations_at(
    workers: Workers,
    chunks: list[Future],
    numbers: list[list[Future]],
    bounds: np.ndarray,
    layout: EdgeLayout,
) -> tuple[list[Future], TableSummary]:
    """For each partition, every `Relation` with only the edges that touch it; and the summary of all rows.

    `numbers` are the nodes of each space's ids in each chunk.
    """
    addressed = workers.map(partial(_address, bounds, layout), chunks, *numbers)
    summary = reduce(add, workers.gather(lambda parcels: parcels.summary, addressed))
    outgoing = workers.map(lambda parcels: parcels.by_partition, addressed)
    incoming = workers.exchange(outgoing, len(bounds) - 1)
    return workers.map(partial(_relations, layout, int(bounds[-1])), incoming), summary


def _address(bounds: np.ndarray, layout: EdgeLayout, chunk: EdgeChunk, *numbers: np.ndarray) -> _Parcels:
    nodes = unsplit(list(numbers), chunk.spaces).astype(np.int32 if bounds[-1] < 2**31 else np.int64)
    sources, targets = nodes[chunk.ends.T]
    summary = TableSummary(name="", n_rows=len(sources), roles=layout.used_columns())
    kept = kept_edges(EdgeArrays(sources, targets, chunk.data), layout, summary)
    edges = kept.edges
    parcels = [
        edges.filter(_within(edges.sources, span) | _within(edges.targets, span))
        for span in spans_between(bounds)
    ]
    return _Parcels(parcels, kept.summary)


def _within(nodes: np.ndarray, span: slice) -> np.ndarray:
    return np.asarray((nodes >= span.start) & (nodes < span.stop))


def _relations(layout: EdgeLayout, n_nodes: int, parcels: list[EdgeArrays]) -> dict[str, Relation]:
    return split_relations(EdgeArrays.concatenate(parcels), layout, n_nodes)
