"""Give each partition its rows of the node tables. They stay in their files, and are read when needed."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from distributed import Future

from graphfill.columns.cells import is_text, with_column
from graphfill.compute.dask.partitions import spans_between
from graphfill.compute.dask.workers import Workers
from graphfill.compute.rows import spans
from graphfill.graph.partitioned.node_tables import Headers, NodeTables
from graphfill.ingest.ids import id_texts, id_values
from graphfill.ingest.node_table import NodeTable
from graphfill.ingest.nodes.numbering import joined_ids, node_ids
from graphfill.ingest.nodes.vectors import spread_vectors
from graphfill.io.formats.parquet import ParquetRows, run_rows
from graphfill.io.partitioned.nodes import NodeSegment
from graphfill.io.partitioned.plan import NodeFile


class ColumnInFile(NamedTuple):
    """Where a column is in the files: the column `name`, or the entry at `place` of its vectors."""

    name: str
    place: int | None = None

    def read(self, run: pa.Table) -> pa.ChunkedArray:
        return run[self.name] if self.place is None else pc.list_element(run[self.name], self.place)


@dataclass(frozen=True)
class ParquetPiece:
    """Consecutive nodes of one type. They are read anew each time, so they take little memory.

    `source` is some rows of the user's table, of which those `kept` are nodes, or else the ids of nodes that
    only the edges name. `header` has the table's columns and no rows.
    """

    node_type: str
    header: NodeTable
    stored: Mapping[str, ColumnInFile]
    source: ParquetRows | pa.Array
    kept: np.ndarray | None = None

    def runs(self, columns: list[str]) -> Iterator[pa.Table]:
        """These columns, a few rows at a time."""
        if isinstance(self.source, ParquetRows):
            return self._stored_runs(self.source, columns)
        return self._blank_runs(self.source, columns)

    def _blank_runs(self, ids: pa.Array, columns: list[str]) -> Iterator[pa.Table]:
        schema = self.header.cells.schema
        key = self.header.id_column
        for span in spans(len(ids), run_rows(len(columns))):
            cells = {name: pa.nulls(len(ids[span]), schema.field(name).type) for name in columns}
            if key in cells:
                cells[key] = ids[span].cast(cells[key].type)
            yield pa.table(cells)

    def _stored_runs(self, rows: ParquetRows, columns: list[str]) -> Iterator[pa.Table]:
        key = self.header.id_column
        id_type = self.header.cells.schema.field(key).type
        start = 0
        for run in rows.runs(list(dict.fromkeys(self.stored[name].name for name in columns))):
            nodes = run if self.kept is None else run.filter(self.kept[start : start + len(run)])
            start += len(run)
            cells = {name: self.stored[name].read(nodes) for name in columns}
            if key in cells and cells[key].type != id_type:
                ids = id_values(cells[key], key).combine_chunks()
                cells[key] = (id_texts(ids) if is_text(id_type) and not is_text(ids.type) else ids).cast(
                    id_type
                )
            if len(nodes):
                yield pa.table(cells)


def node_tables(
    workers: Workers, files: Mapping[str, NodeFile], segments: list[NodeSegment], bounds: np.ndarray
) -> NodeTables:
    """Cut the `segments`, which are all nodes in their order, at the partitions' `bounds`."""
    empty_pieces = {}
    for name, file in files.items():
        unlisted = [
            segment.source for segment in segments if segment.node_type == name and segment.kept is None
        ]
        empty_pieces[name] = _empty_piece(workers, name, file, unlisted)
    segment_spans = spans_between(np.cumsum([0, *(segment.size for segment in segments)]))
    pieces = []
    for part, span in enumerate(spans_between(bounds)):
        own_pieces = []
        for segment, nodes in zip(segments, segment_spans, strict=True):
            start = max(span.start, nodes.start) - nodes.start
            stop = min(span.stop, nodes.stop) - nodes.start
            if start < stop:
                cut = partial(_cut, empty_pieces[segment.node_type])
                own_pieces.append(workers.submit(part, cut, segment.source, segment.kept, slice(start, stop)))
        pieces.append(own_pieces)
    headers = Headers({name: piece.header for name, piece in empty_pieces.items()})
    return NodeTables(workers=workers, headers=headers, pieces=workers.map(list, pieces), bounds=bounds)


def _empty_piece(workers: Workers, node_type: str, file: NodeFile, unlisted: list[Any]) -> ParquetPiece:
    """Vectors become columns, and the ids take a type that holds the `unlisted` ones too."""
    stored = []
    for name in file.header.names:
        places = range(file.vectors[name]) if name in file.vectors else [None]
        stored += [ColumnInFile(name, place) for place in places]
    header = spread_vectors(file.header, file.vectors)
    if unlisted:
        ids = pa.array([], _common_id_type(workers, node_ids(header), unlisted))
        header = replace(header, cells=with_column(header.cells, str(header.id_column), ids))
    return ParquetPiece(
        node_type=node_type,
        header=replace(NodeTable.of(header), given=bool(file.chunks)),
        stored=dict(zip(header.names, stored, strict=True)),
        source=pa.nulls(0),
    )


def _common_id_type(workers: Workers, no_ids: pa.Array, unlisted: list[Future]) -> pa.DataType:
    """`no_ids` is an empty array of the type in which the table has its ids."""
    types = {ids.type for ids in workers.gather(lambda ids: joined_ids(no_ids, ids).take([0]), unlisted)}
    if any(map(is_text, types)):
        return pa.large_string()
    return types.pop() if len(types) == 1 else pa.int64()


def _cut(empty: ParquetPiece, source: Any, kept: np.ndarray | None, own: slice) -> ParquetPiece:
    if kept is None:
        return replace(empty, source=source.take(np.arange(own.start, own.stop)))
    places = np.flatnonzero(kept)[own]
    rows = slice(int(places[0]), int(places[-1]) + 1)
    return replace(empty, source=source[rows], kept=None if kept[rows].all() else kept[rows].copy())
