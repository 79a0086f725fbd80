"""Settle the columns' roles and the spaces of ids: the rules for one machine, on a sample of the rows."""

import math
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from graphfill.columns.cells import Cells, flags, is_list
from graphfill.compute.dask.partitions import equal_bounds, spans_between
from graphfill.compute.dask.workers import Workers
from graphfill.errors import InputError
from graphfill.ingest.edges.data import drop_unwanted, read_edge_data, read_ends, spread_lists, tie_column
from graphfill.ingest.edges.end_types import id_spaces
from graphfill.ingest.edges.roles import HEAD_ROWS, MOST_CANDIDATES, EdgeRoles, edge_roles
from graphfill.ingest.ids import id_texts
from graphfill.ingest.names import IDS, TYPES, named, plain
from graphfill.ingest.nodes.vectors import spread_vectors
from graphfill.ingest.options import listed
from graphfill.ingest.table import Table
from graphfill.io.formats.parquet import Rows

SAMPLED_ROWS = 100_000
MOST_NAMES, LAST_ROWS, VECTORS_SEEN = 1_000, 10, 100
BYTES_PER_ID_READ = 32
ONE_MACHINE = "Read it on one machine: without --scheduler, or with graphfill.read."


class NodeFile(NamedTuple):
    """A node type's table. It has no `chunks` if only the edges name the type.

    header : the table without rows, with what is settled about it
    vectors : column to the size of its vectors
    totals : the ids of its last rows of totals, which are no nodes
    """

    header: Table
    chunks: list[Rows]
    vectors: dict[str, int]
    totals: list[str]


class Layout(NamedTuple):
    """How every chunk of the edge list is read.

    ties : the column that has 0 for no tie, in a list of all pairs
    relations : their names; the last takes the rows that have none of the others
    spaces : the node types in each space of ids
    end_spaces : for each end its space, or a column and the space that each of its values means
    integer_ids : whether all ids are stored as integers; if not, they are compared as text
    """

    roles: EdgeRoles
    ties: str | None
    relations: list[str]
    directed: bool | None
    two_mode: bool
    spaces: list[list[str]]
    end_spaces: list[int | tuple[str, dict[str, int]]]
    integer_ids: bool


def chunks_of(workers: Workers, rows: Rows) -> list[Rows]:
    count = workers.partition_count(2 * BYTES_PER_ID_READ * len(rows))
    return [rows[span] for span in spans_between(equal_bounds(len(rows), count))] or [rows]


def settle(
    workers: Workers, edge_rows: Rows, files: list[tuple[str | None, Rows]], options: Mapping[str, Any]
) -> tuple[Layout, dict[str, NodeFile]]:
    """`files` are the node tables, each after its type if the user named one."""
    edges = edge_rows.head(HEAD_ROWS)
    roles = edge_roles(edges, options)
    kinds = [x for x in edges.names if x == roles.relation or plain(x).endswith("type") or x in roles[:2]]
    names = list(dict.fromkeys([*edges.names[:MOST_CANDIDATES], *kinds, *filter(None, roles[2:4])]))
    edges.cells = _sample(workers, edge_rows, names, dict.fromkeys(set(kinds) - {*roles[:2]}))
    stored = [edges.cells[name].type for name in roles[:2]]
    if any(map(is_list, stored)):
        spread_lists(edges, roles, [])
    drop_unwanted(edges, roles, options)
    ends = read_ends(edges, roles)
    nodes = [_node_sample(workers, rows, name, id_texts(ends.values), options) for name, rows in files]
    spread_lists(listing := replace(edges, notes=[]), roles, nodes)
    if listing.notes:
        raise InputError(
            f"Cells of {edges.name} name several nodes as text. Save them as lists. {ONE_MACHINE}"
        )
    last_rows = [table.cells[-LAST_ROWS:] for table in nodes]
    spaces = id_spaces(edges, roles, ends, nodes, options)
    if spaces.type_column is not None:
        raise InputError(
            f"{nodes[0].name} repeats ids across its node types. Save a table for each type. {ONE_MACHINE}"
        )
    undecided = roles.weight is None and options.get("weight") is None
    if ties := tie_column(edges, roles, ends, spaces.two_mode) if undecided else None:
        values, relation = [x for x in roles.values if x != ties], roles.relation
        roles = roles._replace(weight=ties, values=values, relation=None if relation == ties else relation)
    relations = read_edge_data(replace(edges, notes=[]), roles._replace(weight=None), options).names

    found = {}
    for name, table in spaces.tables.items():
        if table is None:
            header = Table(edges.name, pa.table({"id": ends.values[:0]}), id_column="id")
            found[name] = NodeFile(header, [], {}, [])
            continue
        place = next(place for place, own in enumerate(nodes) if own is table)
        found[name] = _node_file(workers, files[place][1], table, last_rows[place], options)
        stored.append(table.cells[str(table.id_column)].type)
    groups, end_spaces = [[name] for name in found], list[Any](spaces[1:3])
    if spaces.end_type_columns:
        end_spaces = [
            (column, dict(zip(id_texts(edges.cells[column].combine_chunks()).to_pylist(), x, strict=True)))
            for column, x in zip(spaces.end_type_columns, map(np.ndarray.tolist, end_spaces), strict=True)
        ]
    elif np.ndim(spaces.sources):
        groups, end_spaces = [list(found)], [0, 0]
    integers = all(pa.types.is_integer(kind) and kind != pa.uint64() for kind in stored)
    next(iter(found.values())).header.notes += edges.notes * bool(ties)
    return Layout(
        roles, ties, relations, edges.directed, spaces.two_mode, groups, end_spaces, integers
    ), found


def _sample(workers: Workers, rows: Rows, names: list[str], wanted: Mapping[str, Any]) -> pa.Table:
    """The first and last rows, evenly spaced ones, and a row for each value that is `wanted` of a column.

    That is an array of texts, or None for any. A small table comes whole.
    """
    task = partial(_sample_chunk, names, wanted, math.ceil(len(rows) / SAMPLED_ROWS), len(rows))
    return pa.concat_tables(workers.gather(task, chunks_of(workers, rows)))


def _sample_chunk(names: list[str], wanted: Mapping[str, Any], step: int, total: int, rows: Rows) -> pa.Table:
    parts, start = [rows[:0].read(names)], rows.start
    for run in rows.runs(names):
        places = np.arange(start, start := start + len(run))
        keep = (places % step == 0) | (places < HEAD_ROWS) | (places >= total - LAST_ROWS)
        for name, values in wanted.items() if step > 1 else ():
            cells = Cells.of(run[name])
            firsts = np.unique(cells.codes, return_index=True)[1][int(cells.codes.min() < 0) :]
            chosen = slice(MOST_NAMES) if values is None else flags(pc.is_in(id_texts(cells.values), values))
            keep[firsts[chosen]] = True
        parts.append(run.filter(keep))
    return pa.concat_tables(parts)


def _node_sample(
    workers: Workers, rows: Rows, node_type: str | None, ends: pa.Array, options: Mapping[str, Any]
) -> Table:
    """A sample with the rows that `ends` name. The columns that hold neither ids nor types are blank."""
    table = rows.head(min(HEAD_ROWS, 2**22 // len(rows.schema)))
    told = [x for name in ("id", "type_column") for x in listed(options.get(name))]
    called = named(table.names, [*IDS, *map(plain, told)])
    names = [x for x in table.names[:MOST_CANDIDATES] if _may_name(table.cells[x])] or table.names[:1]
    names = list(dict.fromkeys([*names, *called, *named(table.names, TYPES)]))
    varied = [x for x in names if x in called or 2 * len(Cells.of(table.cells[x]).values) > len(table.cells)]
    cells = _sample(workers, rows, names, dict.fromkeys(varied, ends))
    table.cells = pa.table({x: cells[x] if x in names else pa.nulls(len(cells)) for x in table.names})
    table.node_type = node_type
    return table


def _may_name(column: pa.ChunkedArray) -> bool:
    if pa.types.is_floating(column.type):
        return not (np.nan_to_num(np.asarray(column, float)) % 1).any()
    return not pa.types.is_nested(column.type)


def _node_file(
    workers: Workers, rows: Rows, sample: Table, last_rows: pa.Table, options: Mapping[str, Any]
) -> NodeFile:
    key, chunks = str(sample.id_column), chunks_of(workers, rows)
    header = replace(sample, cells=rows[:0].read(), dropped={})
    before, after = (id_texts(x[key][-LAST_ROWS:].combine_chunks()) for x in (last_rows, sample.cells))
    vectors = {}
    for name in (name for name in header.names if is_list(header.cells[name].type)):
        seen = Table(header.name, pa.concat_tables(workers.gather(partial(_some_lists, name), chunks)))
        spread_vectors(seen, options)
        if seen.names != [name]:
            vectors[name] = len(seen.names)
            header.notes += seen.notes
    totals = [text for text in before.drop_null().to_pylist() if text not in after.to_pylist()]
    return NodeFile(header, chunks, vectors, totals)


def _some_lists(name: str, rows: Rows) -> pa.Table:
    """The first lists of a column, and one of each length."""
    parts = [rows[:0].read([name])]
    for run in (run.drop_null() for run in rows.runs([name])):
        firsts = np.unique(pc.list_value_length(run[name]), return_index=True)[1]
        n_more = max(0, VECTORS_SEEN - sum(map(len, parts)))
        parts += [run.take(firsts), run.take(np.arange(min(n_more, len(run))))]
    return pa.concat_tables(parts)
