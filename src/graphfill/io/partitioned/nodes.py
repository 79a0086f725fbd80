"""Number the nodes of every type, and give each partition its rows of the node tables."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from distributed import Future

from graphfill.columns.cells import is_text
from graphfill.compute.dask.partitions import spans_between
from graphfill.compute.dask.workers import Workers
from graphfill.compute.rows import spans
from graphfill.errors import InputError
from graphfill.ingest.ids import id_texts, id_values
from graphfill.ingest.names import distinct_names
from graphfill.ingest.node_table import NodeTable
from graphfill.ingest.nodes.numbering import joined_ids, one_row_per_node
from graphfill.ingest.options import listed
from graphfill.ingest.table import Table
from graphfill.io.formats.parquet import Rows, run_rows
from graphfill.io.partitioned.layout import ONE_MACHINE, Layout, NodeFile
from graphfill.io.partitioned.numbering import Numbering, number_ids

ONE_BUCKET_ROWS = 2**19

Stored = dict[str, tuple[str, int | None]]
"""For each column of a table: the column in its files, and its place there if that holds vectors."""


@dataclass(frozen=True)
class Piece:
    """Consecutive nodes of one type. They are read anew each time, so they take little memory.

    `source` is some rows of the user's table, of which those `kept` are nodes, or else the ids of nodes that
    only the edges name. `header` has the table's columns and no rows.
    """

    node_type: str
    header: NodeTable
    stored: Stored
    source: Rows | pa.Array
    kept: np.ndarray | None = None

    def runs(self, columns: list[str]) -> Iterator[pa.Table]:
        """These columns, a few rows at a time."""
        key, schema, start = self.header.id_column, self.header.cells.schema, 0
        if not isinstance(self.source, Rows):
            for ids in (self.source[span] for span in spans(len(self.source), run_rows(len(columns)))):
                blank = {name: pa.nulls(len(ids), schema.field(name).type) for name in columns}
                yield pa.table(blank | ({key: ids.cast(blank[key].type)} if key in blank else {}))
            return
        for run in self.source.runs(list(dict.fromkeys(self.stored[name][0] for name in columns))):
            rows = slice(start, start := start + len(run))
            run = run if self.kept is None else run.filter(self.kept[rows])
            cells = _spread(run, {name: self.stored[name] for name in columns})
            if key in cells and cells[key].type != (kind := schema.field(key).type):
                ids = id_values(cells[key], key).combine_chunks()
                cells[key] = (ids if is_text(ids.type) or not is_text(kind) else id_texts(ids)).cast(kind)
            if len(run):
                yield pa.table(cells)


class Segment(NamedTuple):
    """The nodes that one chunk brings: `size` rows of `source` that are `kept`, or all of its ids."""

    node_type: str
    size: int
    source: Rows | Future
    kept: Future | None = None


class Nodes(NamedTuple):
    """All nodes in their order; and for each space and each chunk of edges, the nodes of its ids."""

    segments: list[Segment]
    numbers: list[list[Future]]
    matches: Counter[str]


def number_nodes(
    workers: Workers,
    edge_rows: Rows,
    edge_chunks: list[Future],
    layout: Layout,
    files: Mapping[str, NodeFile],
    options: Mapping[str, Any],
) -> Nodes:
    """Within a type, nodes come in the table's order, then those that only the edges name, as they appear."""
    nodes, first = Nodes([], [], Counter()), 0
    for space, types in enumerate(layout.spaces):
        chunks = [(name, rows) for name in types for rows in files[name].chunks]
        ids = [
            workers.submit(part, _read_ids, files[name].header, layout.integer_ids, rows)
            for part, (name, rows) in enumerate(chunks)
        ]
        ends = workers.map(lambda chunk, space: chunk.ids[space], edge_chunks, [space] * len(edge_chunks))
        n_rows = 2 * len(edge_rows) + sum(len(rows) for _, rows in chunks)
        n_buckets = 1 if n_rows <= ONE_BUCKET_ROWS else max(len(ids), len(ends))
        missing = [*listed(options.get("missing")), *(x for name in types for x in files[name].totals)]
        places = " and ".join(dict.fromkeys([str(edge_rows.path), *(files[x].header.name for x in types)]))
        found = number_ids(workers, ids, ends, first, n_buckets, missing, places)
        sizes, skip, first = np.diff(found.starts).tolist(), len(chunks), int(found.starts[-1])
        if sum(sizes[:skip]) and found.matches["in_edges"] and not found.matches["matched"]:
            raise InputError(
                f"The ids in {places} do not match. "
                "Check the files, or name the columns with --id, --source and --target."
            )
        if len(types) > 1 and (n_unknown := sum(sizes[skip:])):
            raise InputError(
                f"{n_unknown:,} ids in {edge_rows.path} are in no node table, so their types are not known. "
                f"Add them, or name the ends' types with --end-types or in columns such as source_type. "
                f"{ONE_MACHINE}"
            )
        for name in types:
            own = [place for place, (owner, _) in enumerate(chunks) if owner == name]
            _check_rows(workers, files[name], found, own, options)
            nodes.segments.extend(Segment(name, sizes[x], chunks[x][1], found.firsts[x]) for x in own)
        added = workers.map(pa.Array.filter, ends, found.firsts[skip:])
        nodes.segments.extend(Segment(types[0], *pair) for pair in zip(sizes[skip:], added, strict=True))
        nodes.numbers.append(found.numbers[skip:])
        nodes.matches.update(found.matches if chunks else {})
    return nodes._replace(segments=[segment for segment in nodes.segments if segment.size])


def _read_ids(header: Table, as_integers: bool, rows: Rows) -> pa.Array:
    key = str(header.id_column)
    ids = id_values(rows.read([key])[key], f"Column {key!r} of {header.name}").combine_chunks()
    return ids.cast(pa.int64()) if as_integers else id_texts(ids)


def _check_rows(
    workers: Workers, file: NodeFile, found: Numbering, own: list[int], options: Mapping[str, Any]
) -> None:
    """Count the rows that are no nodes. Those that repeat an id must agree with its first row."""
    if not own or found.starts[own[-1] + 1] - found.starts[own[0]] == sum(map(len, file.chunks)):
        return
    numbers, firsts = ([futures[place] for place in own] for futures in (found.numbers, found.firsts))
    spare = np.concatenate(workers.gather(lambda numbers, first: numbers[~first], numbers, firsts))
    file.header.count_dropped("no id", (spare < 0).sum())
    if not len(repeated := spare[spare >= 0]):
        return
    if repeated.min() < found.starts[own[0]]:
        raise InputError(
            f"{file.header.name} shares ids with another node table. "
            "Name the ends' types with --end-types or in columns such as source_type."
        )
    file.header.merged["repeats of an earlier row"] = len(repeated)
    parcels = workers.map(partial(_rows_of_nodes, np.unique(repeated), len(own)), file.chunks, numbers)
    header = replace(file.header, name=f"{file.header.name}, among its rows that repeat an id,")
    workers.gather(partial(_compare, header, options), workers.exchange(parcels, len(own)))


def _rows_of_nodes(wanted: np.ndarray, n_parcels: int, rows: Rows, numbers: np.ndarray) -> list[pa.Table]:
    keep, parts, start = np.isin(numbers, wanted), [rows[:0].read()], 0
    for run in rows.runs():
        parts.append(run.filter(keep[start : (start := start + len(run))]))
    cells = pa.concat_tables(parts)
    return [cells.filter(numbers[keep] % n_parcels == parcel) for parcel in range(n_parcels)]


def _compare(header: Table, options: Mapping[str, Any], parcels: list[pa.Table]) -> None:
    one_row_per_node(replace(header, cells=pa.concat_tables(parcels), dropped={}, merged={}), options)


def pieces_of(
    workers: Workers, files: Mapping[str, NodeFile], segments: list[Segment], bounds: np.ndarray
) -> tuple[dict[str, NodeTable], list[Future]]:
    """Each type's table without rows, and each partition's list of `Piece`."""
    blanks = {}
    for name, file in files.items():
        added = [x.source for x in segments if x.node_type == name and x.kept is None]
        blanks[name] = Piece(name, *_header(workers, file, added), pa.nulls(0))
    starts = np.cumsum([0, *(segment.size for segment in segments)])
    pieces = [
        [
            workers.submit(part, partial(_cut, blanks[x.node_type]), x.source, x.kept, own)
            for x, rows in zip(segments, spans_between(starts), strict=True)
            for own in [slice(max(span.start - rows.start, 0), min(span.stop, rows.stop) - rows.start)]
            if own.start < own.stop
        ]
        for part, span in enumerate(spans_between(bounds))
    ]
    return {name: piece.header for name, piece in blanks.items()}, workers.map(list, pieces)


def _header(workers: Workers, file: NodeFile, added: list[Any]) -> tuple[NodeTable, Stored]:
    """Vectors become columns, and the ids take a type that holds those `added` too."""
    sources = [
        (name, place)
        for name in file.header.names
        for place in (range(file.vectors[name]) if name in file.vectors else list[Any]([None]))
    ]
    names = distinct_names(name if place is None else f"{name}_{place}" for name, place in sources)
    stored, key = dict(zip(names, sources, strict=True)), str(file.header.id_column)
    cells = _spread(file.header.cells, stored)
    if added:
        own = id_values(cells[key], key).combine_chunks()
        kinds = {x.type for x in workers.gather(lambda ids: joined_ids(own, ids).take([0]), added)}
        kind = (
            pa.large_string() if any(map(is_text, kinds)) else pa.int64() if len(kinds) > 1 else kinds.pop()
        )
        cells[key] = pa.array([], kind)
    return replace(NodeTable.of(replace(file.header, cells=pa.table(cells))), given=bool(file.chunks)), stored


def _spread(run: pa.Table, stored: Stored) -> dict[str, pa.ChunkedArray]:
    return {
        name: run[column] if place is None else pc.list_element(run[column], place)
        for name, (column, place) in stored.items()
    }


def _cut(blank: Piece, source: Any, kept: np.ndarray | None, own: slice) -> Piece:
    if kept is None:
        return replace(blank, source=source.take(np.arange(own.start, own.stop)))
    places = np.flatnonzero(kept)[own]
    rows = slice(int(places[0]), int(places[-1]) + 1)
    return replace(blank, source=source[rows], kept=None if kept[rows].all() else kept[rows].copy())
