"""Samples of Parquet tables that show the rules for one machine all that they look for."""

import math
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from graphfill.columns.cells import Cells, flags, is_list
from graphfill.compute.dask.partitions import equal_bounds, spans_between
from graphfill.compute.dask.workers import Workers
from graphfill.ingest.edges.roles import EdgeRoles
from graphfill.ingest.heads import HEAD_ROWS, MOST_CANDIDATES
from graphfill.ingest.ids import id_texts
from graphfill.ingest.names import IDS, TYPE_NAMES, named, plain
from graphfill.ingest.options import listed
from graphfill.ingest.table import Table
from graphfill.io.formats.parquet import ParquetRows

SAMPLED_FILE_ROWS = 100_000
_MOST_TYPE_NAMES = 1_000
_LISTS_SEEN = 100
_BYTES_PER_ID_READ = 32
_HEAD_CELLS = 2**22

WantedValues = Mapping[str, pa.Array | None]
"""By column, the values of which a sample has a row each: an array of texts, or None for any."""


def chunks_of(workers: Workers, rows: ParquetRows) -> list[ParquetRows]:
    count = workers.partition_count(2 * _BYTES_PER_ID_READ * len(rows))
    return [rows[span] for span in spans_between(equal_bounds(len(rows), count))] or [rows]


def edge_sample(workers: Workers, rows: ParquetRows, head: Table, roles: EdgeRoles) -> Table:
    """The `head` of an edge list, some other rows, and a row for each type of edge and of end."""
    type_columns = [name for name in head.names if name == roles.relation or plain(name).endswith("type")]
    names = list(dict.fromkeys([*head.names[:MOST_CANDIDATES], *type_columns, *roles.columns]))
    wanted = dict.fromkeys(name for name in type_columns if name not in roles.ends)
    return replace(head, cells=_sample(workers, rows, names, wanted))


def node_sample(workers: Workers, rows: ParquetRows, ends: pa.Array, options: Mapping[str, Any]) -> Table:
    """A sample with the rows that `ends` name. The columns that hold neither ids nor types are blank."""
    head = rows.head(min(HEAD_ROWS, _HEAD_CELLS // len(rows.schema)))
    told = [plain(name) for option in ("id", "type_column") for name in listed(options.get(option))]
    called = named(head.names, [*IDS, *told])
    possible = [name for name in head.names[:MOST_CANDIDATES] if _may_hold_ids(head.cells[name])]
    names = list(dict.fromkeys([*(possible or head.names[:1]), *called, *named(head.names, TYPE_NAMES)]))
    varied = [name for name in names if name in called or _is_varied(head.cells[name])]
    cells = _sample(workers, rows, names, dict.fromkeys(varied, ends))
    columns = {name: cells[name] if name in names else pa.nulls(len(cells)) for name in head.names}
    return replace(head, cells=pa.table(columns))


def _may_hold_ids(column: pa.ChunkedArray) -> bool:
    if pa.types.is_floating(column.type):
        return not (np.nan_to_num(np.asarray(column, float)) % 1).any()
    return not pa.types.is_nested(column.type)


def _is_varied(column: pa.ChunkedArray) -> bool:
    return 2 * len(Cells.of(column).values) > len(column)


def _sample(workers: Workers, rows: ParquetRows, names: list[str], wanted: WantedValues) -> pa.Table:
    """The first rows, evenly spaced ones, and one for each `wanted` value. A small table comes whole."""
    task = partial(_sample_chunk, names=names, wanted=wanted, step=math.ceil(len(rows) / SAMPLED_FILE_ROWS))
    return pa.concat_tables(workers.gather(task, chunks_of(workers, rows)))


def _sample_chunk(rows: ParquetRows, names: list[str], wanted: WantedValues, step: int) -> pa.Table:
    if step <= 1:
        return rows.read(names)
    parts = [rows[:0].read(names)]
    start = rows.start
    for run in rows.runs(names):
        places = np.arange(start, start + len(run))
        keep = (places % step == 0) | (places < HEAD_ROWS)
        for name, values in wanted.items():
            keep[_first_rows(run[name], values)] = True
        parts.append(run.filter(keep))
        start += len(run)
    return pa.concat_tables(parts)


def _first_rows(column: pa.ChunkedArray, wanted: pa.Array | None) -> np.ndarray:
    cells = Cells.of(column)
    codes, first_rows = np.unique(cells.codes, return_index=True)
    first_rows = first_rows[codes >= 0]
    if wanted is None:
        return first_rows[:_MOST_TYPE_NAMES]
    return first_rows[flags(pc.is_in(id_texts(cells.values), wanted))]


def list_samples(workers: Workers, rows: ParquetRows) -> list[pa.Table]:
    """For each column of lists, a table of its first lists and of one of each length."""
    header = rows[:0].read()
    names = [field.name for field in header.schema if is_list(field.type)]
    chunks = chunks_of(workers, rows)
    return [pa.concat_tables(workers.gather(partial(_some_lists, name), chunks)) for name in names]


def _some_lists(name: str, rows: ParquetRows) -> pa.Table:
    parts = [rows[:0].read([name])]
    for run in rows.runs([name]):
        lists = run.drop_null()
        _, one_per_length = np.unique(pc.list_value_length(lists[name]), return_index=True)
        n_more = min(len(lists), max(0, _LISTS_SEEN - sum(map(len, parts))))
        parts += [lists.take(one_per_length), lists.take(np.arange(n_more))]
    return pa.concat_tables(parts)
