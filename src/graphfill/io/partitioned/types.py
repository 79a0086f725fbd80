"""Each node's type: that of its table, or what a column of the only table says."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from distributed import Future

from graphfill.compute.dask.partitions import spans_between
from graphfill.graph.partitioned.node_tables import Headers, NodeTables, Piece
from graphfill.ingest.edges.relations import Relation
from graphfill.ingest.nodes.type_column import (
    NODE_TYPE,
    find_types,
    guess_types,
    row_types,
    type_counts,
)


def node_types(
    tables: NodeTables,
    sizes: Mapping[str, int],
    relations: list[Future],
    options: Mapping[str, Any],
    notes: list[str],
) -> tuple[NodeTables, dict[str, int], list[Future]]:
    """The tables with their type column marked, the size of each type, and each partition's type numbers.

    `sizes` are those of the tables, and `relations` have the edges that touch each partition.
    """
    workers, header, spans = tables.workers, tables.headers.empty, spans_between(tables.bounds)
    spare = [header.id_column, *header.bookkeeping, *header.drawing]
    found = None if header.parts else find_types(tables.sample.cells, spare, header.name, options)
    if found is None:
        ends = np.cumsum(list(sizes.values()))
        return tables, dict(sizes), workers.map(partial(_by_position, ends), spans)
    column = found[0]
    notes.append(
        f"Column {column!r} gives each node's type. A column that a whole type lacks is not filled there; "
        "--type-column none turns this off."
    )
    whole = workers.submit(0, _read_types, tables.headers, column, tables.pieces)
    types, untyped = workers.gather(lambda found: (found[0], int((found[1] < 0).sum())), [whole])[0]
    counts = None
    if untyped:
        counts = workers.total(_counts, [whole] * len(spans), relations, spans)
        notes.append(f"Nodes without a type ({untyped:,}) take the one that their edges suggest.")
    codes = workers.map(partial(_guessed, counts), [whole] * len(spans), relations, spans)
    totals = workers.total(partial(np.bincount, minlength=len(types)), codes)
    marked = replace(header, bookkeeping={**header.bookkeeping, column: NODE_TYPE})
    tables = replace(tables, headers=Headers(dict.fromkeys(tables.headers.tables, marked)))
    return tables, dict(zip(types, totals.tolist(), strict=True)), codes


def _by_position(ends: np.ndarray, span: slice) -> np.ndarray:
    return np.searchsorted(ends, np.arange(span.start, span.stop), "right").astype(np.int32)


def _read_types(headers: Headers, column: str, parts: list[list[Piece]]) -> tuple[list[str], np.ndarray]:
    runs = headers.runs((piece for pieces in parts for piece in pieces), [column])
    types, codes = row_types(headers.join(runs).cells[column])
    return types, codes.astype(np.int16)


def _counts(whole: tuple[list[str], np.ndarray], relations: dict[str, Relation], span: slice) -> np.ndarray:
    pairs = (relation.matrix[span].tocoo().coords for relation in relations.values())
    return np.array([type_counts(whole[1], (x + span.start, y), len(whole[0])) for x, y in pairs])


def _guessed(
    counts: np.ndarray | None,
    whole: tuple[list[str], np.ndarray],
    relations: dict[str, Relation],
    span: slice,
) -> np.ndarray:
    types, codes = whole
    if counts is not None:
        codes = guess_types(codes, (x.matrix.tocoo().coords for x in relations.values()), len(types), counts)
    return codes[span].astype(np.int32)
