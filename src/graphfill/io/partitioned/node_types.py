"""Each node's type: that of its table, or what a column of the only table says."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from distributed import Future

from graphfill.compute.dask.partitions import spans_between
from graphfill.graph.partitioned.node_tables import Headers, NodeRange, NodeTables
from graphfill.ingest.edges.relations import Relation
from graphfill.ingest.nodes.type_column import (
    NODE_TYPE,
    RowTypes,
    find_types,
    guess_types,
    row_types,
    type_counts,
    type_notes,
)


@dataclass(frozen=True)
class TypedNodes:
    """The `tables` with any type column marked, the size of each type, and each partition's type `codes`."""

    tables: NodeTables
    sizes: dict[str, int]
    codes: list[Future]
    notes: Sequence[str] = ()


def typed_nodes(
    tables: NodeTables, sizes: Mapping[str, int], relations: list[Future], options: Mapping[str, Any]
) -> TypedNodes:
    """`sizes` are those of the tables, and `relations` have the edges that touch each partition."""
    workers = tables.workers
    header = tables.headers.empty
    spans = spans_between(tables.bounds)
    spare = [header.id_column, *header.bookkeeping, *header.drawing]
    column = None if header.parts else find_types(tables.sample.cells, spare, header.name, options)
    if column is None:
        type_ends = np.cumsum(list(sizes.values()))
        return TypedNodes(tables, dict(sizes), workers.map(partial(_by_position, type_ends), spans))

    types = workers.submit(0, _read_types, tables.headers, column.name, tables.pieces)
    [(names, n_untyped)] = workers.gather(lambda own: (own.names, int((own.codes < 0).sum())), [types])
    counts = workers.total(_counts, [types] * len(spans), relations, spans) if n_untyped else None
    codes = workers.map(partial(_guessed, counts), [types] * len(spans), relations, spans)
    totals = workers.total(partial(np.bincount, minlength=len(names)), codes)
    marked = replace(header, bookkeeping={**header.bookkeeping, column.name: NODE_TYPE})
    return TypedNodes(
        tables=replace(tables, headers=Headers(dict.fromkeys(tables.headers.tables, marked))),
        sizes=dict(zip(names, totals.tolist(), strict=True)),
        codes=codes,
        notes=type_notes(column.name, n_untyped),
    )


def _by_position(type_ends: np.ndarray, span: slice) -> np.ndarray:
    return np.searchsorted(type_ends, np.arange(span.start, span.stop), "right").astype(np.int32)


def _read_types(headers: Headers, column: str, parts: list[list[NodeRange]]) -> RowTypes:
    runs = headers.runs((piece for pieces in parts for piece in pieces), [column])
    types = row_types(headers.join(runs).cells[column])
    return types._replace(codes=types.codes.astype(np.int16))


def _counts(types: RowTypes, relations: dict[str, Relation], span: slice) -> np.ndarray:
    """The `type_counts` of the edges that leave a partition, for each relation."""
    counts = []
    for relation in relations.values():
        sources, targets = relation.matrix[span].tocoo().coords
        counts.append(type_counts(types.codes, (sources + span.start, targets), len(types.names)))
    return np.array(counts)


def _guessed(
    counts: np.ndarray | None, types: RowTypes, relations: dict[str, Relation], span: slice
) -> np.ndarray:
    codes = types.codes
    if counts is not None:
        pairs = (relation.matrix.tocoo().coords for relation in relations.values())
        codes = guess_types(codes, pairs, len(types.names), counts)
    return codes[span].astype(np.int32)
