"""From chunks of an edge list to the relations at each partition's nodes."""

from collections.abc import Mapping
from functools import partial, reduce
from operator import add
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from distributed import Future
from scipy import sparse

from graphfill.columns.cells import Cells, is_list
from graphfill.compute.dask.partitions import RangeEdges, Relations, spans_between
from graphfill.compute.dask.workers import Workers
from graphfill.compute.relations import Arcs, RelationArcs
from graphfill.errors import InputError
from graphfill.ingest.edges.data import (
    EdgeData,
    drop_unwanted,
    kept_edges,
    read_edge_data,
    read_ends,
    spread_lists,
)
from graphfill.ingest.edges.relations import Relation, relation_of
from graphfill.ingest.ids import id_texts
from graphfill.ingest.table import Table
from graphfill.io.formats.parquet import Rows
from graphfill.io.partitioned.layout import Layout
from graphfill.io.partitioned.numbering import unsplit
from graphfill.matrices import same_entries, union

NO_EDGES = "edges"


class EdgeChunk(NamedTuple):
    """`ids` has the distinct ids of each space, in order of first appearance.

    `ends`, of shape (n_rows, 2), are places in `spaces`, which has the space of each id in that same order.
    `table` has no cells, but counts the rows that were dropped.
    """

    ids: list[pa.Array]
    spaces: np.ndarray
    ends: np.ndarray
    data: EdgeData
    table: Table


def read_chunks(
    workers: Workers, chunks: list[Rows], layout: Layout, options: Mapping[str, Any]
) -> tuple[list[Future], Layout]:
    """Each `EdgeChunk`, and the layout: a negative weight in any chunk makes all weights values."""
    read = workers.map(partial(_read_chunk, layout, options), chunks)
    weight = layout.roles.weight
    if weight is None or not any(workers.gather(lambda chunk: weight in chunk.data.values, read)):
        return read, layout
    layout = layout._replace(roles=layout.roles._replace(weight=None, values=[*layout.roles.values, weight]))
    return workers.map(partial(_read_chunk, layout, options), chunks), layout


def _read_chunk(layout: Layout, options: Mapping[str, Any], rows: Rows) -> EdgeChunk:
    roles, typed = layout.roles, [end[0] for end in layout.end_spaces if isinstance(end, tuple)]
    columns = list(dict.fromkeys(filter(None, [*roles[:4], *roles.values, *typed])))
    edges = Table(str(rows.path), rows.read(columns))
    if any(is_list(edges.cells[name].type) for name in roles[:2]):
        spread_lists(edges, roles, [])
    drop_unwanted(edges, roles, options)
    notes, edges.name = edges.notes, edges.name + f" after its first {rows.start:,} rows" * bool(rows.start)
    ends, n_spaces = read_ends(edges, roles), len(layout.spaces)
    keys = np.stack(ends[1:], axis=1).astype(np.int64) * n_spaces
    for side, end in enumerate(layout.end_spaces):
        keys[:, side] += _row_spaces(edges, *end) if isinstance(end, tuple) else end
    codes, distinct = pd.factorize(keys.ravel())
    places, spaces = np.divmod(distinct, n_spaces)
    values = ends.values.cast(pa.int64()) if layout.integer_ids else id_texts(ends.values)
    values = values.take(pa.array(places, mask=places < 0))

    data = read_edge_data(edges, roles._replace(relation=None), options, None, layout.two_mode)
    if layout.ties in data.values:
        data.weights = (data.values[str(layout.ties)] != 0).astype(np.float32)
    if roles.relation is not None:
        cells, last = Cells.of(edges.cells[roles.relation]), len(layout.relations) - 1
        found = pc.index_in(id_texts(cells.values), pa.array(layout.relations[:-1], pa.large_string()))
        data.relations = cells.spread(np.asarray(found.fill_null(last), np.int8), last)
    ids = [values.filter(spaces == space) for space in range(n_spaces)]
    record = Table(edges.name, pa.table({}), notes=notes, dropped=edges.dropped)
    return EdgeChunk(ids, spaces.astype(np.int8), codes.astype(np.int32).reshape(-1, 2), data, record)


def _row_spaces(edges: Table, column: str, spaces: Mapping[str, int]) -> np.ndarray:
    cells = Cells.of(edges.cells[column])
    codes = cells.spread(np.array([spaces.get(text, -1) for text in cells.texts.to_pylist()], int), -1)
    if (codes < 0).any():
        raise InputError(f"{edges.name}, data row {codes.argmin() + 1}: column {column!r} names no type.")
    return codes


def relations_at(
    workers: Workers, chunks: list[Future], numbers: list[list[Future]], bounds: np.ndarray, layout: Layout
) -> tuple[list[Future], list[tuple[int, Table]]]:
    """For each partition, every `Relation` with only the edges that touch it.

    `numbers` are the nodes of each space's ids in each chunk. Also gives each chunk's count of kept rows,
    and its table.
    """
    addressed = workers.map(partial(_address, bounds), chunks, *numbers)
    records = workers.gather(lambda parcels: parcels[-1], addressed)
    parcels = workers.exchange(addressed, len(bounds) - 1)
    return workers.map(partial(_relations, layout, int(bounds[-1])), parcels), records


def _address(bounds: np.ndarray, chunk: EdgeChunk, *numbers: np.ndarray) -> list[Any]:
    """Each partition's rows, then the chunk's record. Only the user's edge columns have text as keys."""
    nodes = unsplit(list(numbers), chunk.spaces).astype(np.int32 if bounds[-1] < 2**31 else np.int64)
    sources, targets = nodes[chunk.ends.T]
    data, table = chunk.data, Table(chunk.table.name, chunk.table.cells, notes=chunk.table.notes)
    table.dropped |= chunk.table.dropped
    keep = kept_edges(table, sources, targets, data.weights)
    columns: dict[Any, Any] = {0: sources, 1: targets, 2: data.relations, 3: data.weights}
    columns |= data.values
    parcels: list[Any] = []
    for span in spans_between(bounds):
        first, second = ((ends >= span.start) & (ends < span.stop) for ends in (sources, targets))
        own = np.flatnonzero(keep & (first | second))
        parcels.append({name: column[own] for name, column in columns.items() if column is not None})
    return [*parcels, (int(keep.sum()), table)]


def _relations(layout: Layout, n_nodes: int, parcels: list[dict[Any, np.ndarray]]) -> dict[str, Relation]:
    values = {name: np.concatenate([parcel[name] for parcel in parcels]) for name in parcels[0]}
    sources, targets, codes, weights = (values.pop(place, None) for place in range(4))
    assert sources is not None and targets is not None
    keep = [slice(None) if codes is None else codes == code for code in range(len(layout.relations))]
    return {
        name: relation_of(sources, targets, n_nodes, own, weights, values, layout.directed)
        for name, own in zip(layout.relations, keep, strict=True)
    }


class Joined(NamedTuple):
    """Each partition's `RangeEdges`; and by relation the entries as given and the count of edges."""

    bands: list[Future]
    entries: dict[str, int]
    sizes: dict[str, int]
    directed: bool


def bands(workers: Workers, relations: list[Future], bounds: np.ndarray) -> Joined:
    """Keep each relation that has edges, and make their undirected union as `Graph` does."""
    spans = spans_between(bounds)
    given = workers.total(_given_counts, relations, spans)
    names = list(given.index[given["entries"] > 0])
    drafts = workers.map(partial(_band, names, bool(given["weighted"].any())), relations, spans)
    kept = workers.total(_kept_counts, drafts)
    means = (kept["total"] / kept["entries"].clip(1)).to_dict()
    if len(kept) == 1 and not kept["asymmetric"].any() and not kept["values"].any():
        means = {}
    sizes = (kept["entries"] // np.where(kept["asymmetric"], 1, 2)).astype(int).to_dict()
    return Joined(
        workers.map(partial(_with_means, means), drafts),
        given["entries"].to_dict(),
        sizes,
        bool(kept["asymmetric"].any()),
    )


def _given_counts(relations: dict[str, Relation], span: slice) -> pd.DataFrame:
    counts = [
        (int(x.matrix.indptr[span.stop] - x.matrix.indptr[span.start]), int((x.matrix.data != 1).any()))
        for x in relations.values()
    ]
    return pd.DataFrame(counts, list(relations), ["entries", "weighted"])


def _band(names: list[str], weighted: bool, relations: dict[str, Relation], span: slice) -> RangeEdges:
    def leaving(matrix: sparse.csr_array) -> sparse.csr_array:
        return matrix[span]

    def arriving(matrix: sparse.csr_array) -> sparse.csr_array:
        return matrix[:, span].T.tocsr()

    own = {name: relations[name] for name in names} or {NO_EDGES: next(iter(relations.values()))}
    stored: Relations = {}
    for name, (matrix, values, directed, _) in own.items():
        weights = matrix.maximum(matrix.T).tocsr() if directed is False else matrix
        arcs = Arcs(weights.astype(np.float32, copy=False), values)
        forward, backward = (arcs.rearranged(side) for side in (leaving, arriving))
        stored[name] = RelationArcs(forward, backward, mean=1.0)
    if len(own) > 1:
        matrices = [relation.matrix for relation in own.values()]
        joined = reduce(add, (x.astype(np.float32) for x in matrices)) if weighted else union(matrices)
        return RangeEdges(leaving(joined).maximum(arriving(joined)).astype(np.float32), stored)
    return RangeEdges(forward.weights.maximum(backward.weights), stored)


def _kept_counts(band: RangeEdges) -> pd.DataFrame:
    counts = []
    for relation in filter(None, band.relations.values()):
        weights, values = relation.forward
        asymmetric = not same_entries(weights, relation.backward.weights)
        counts.append((weights.nnz, weights.data.sum(dtype=float), asymmetric, len(values)))
    return pd.DataFrame(counts, list(band.relations), ["entries", "total", "asymmetric", "values"], float)


def _with_means(means: Mapping[str, float], band: RangeEdges) -> RangeEdges:
    """A relation without a mean is the adjacency itself."""
    stored = {
        name: RelationArcs(x.forward, x.backward, means[name]) if x and means else None
        for name, x in band.relations.items()
    }
    return RangeEdges(band.adjacency, stored)
