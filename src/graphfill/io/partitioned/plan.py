"""Decide how every chunk is read, by giving samples to the rules for one machine."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from graphfill.compute.dask.workers import Workers
from graphfill.errors import InputError
from graphfill.ingest.edges.end_lists import find_listed_ends, with_a_row_per_end
from graphfill.ingest.edges.end_types import EndTypes
from graphfill.ingest.edges.ends import Ends, read_ends
from graphfill.ingest.edges.layout import EdgeLayout, SettledEdges, settle_edges
from graphfill.ingest.edges.relation_names import relation_names, type_tally
from graphfill.ingest.edges.roles import edge_roles
from graphfill.ingest.edges.ties import has_all_pairs
from graphfill.ingest.heads import HEAD_ROWS
from graphfill.ingest.ids import id_texts
from graphfill.ingest.nodes.vectors import vector_sizes
from graphfill.ingest.table import Table
from graphfill.io.formats.parquet import ParquetRows
from graphfill.io.partitioned.sampling import chunks_of, edge_sample, list_samples, node_sample
from graphfill.utils.wording import some

ONE_MACHINE = "Read it on one machine: without --scheduler, or with graphfill.read."


class NodeFile(NamedTuple):
    """A node type's table. It has no `chunks` if only the edges name the type.

    header : the table without rows, with what is settled about it
    vectors : column to the size of its vectors
    """

    header: Table
    chunks: list[ParquetRows]
    vectors: dict[str, int]


class SpaceByRow(NamedTuple):
    """A `column` that gives an end's type, and the space of ids that each of its values means."""

    column: str
    spaces: dict[str, int]


@dataclass(frozen=True)
class ReadingPlan:
    """How the edge list and the node tables are read.

    Attributes
    ----------
    files : node type to its table
    spaces : the node types in each space of ids
    end_spaces : for the sources and the targets, their space
    integer_ids : whether all ids are stored as integers; if not, they are compared as text
    untested_ties : the columns in which 0 would mean no tie, if more rows than were sampled are all pairs
    found_options : as in `SettledEdges`
    """

    layout: EdgeLayout
    files: dict[str, NodeFile]
    spaces: list[list[str]]
    end_spaces: Sequence[int | SpaceByRow]
    integer_ids: bool
    untested_ties: Sequence[str]
    found_options: Mapping[str, str]
    notes: Sequence[str]


def plan_reading(
    workers: Workers,
    edge_rows: ParquetRows,
    node_rows: Sequence[tuple[str | None, ParquetRows]],
    options: Mapping[str, Any],
) -> ReadingPlan:
    """`node_rows` are the node tables, each after its type if the user named one."""
    head = edge_rows.head(HEAD_ROWS)
    roles = edge_roles(head, options)
    edges = edge_sample(workers, edge_rows, head, roles)
    sampled_ids = id_texts(
        read_ends(with_a_row_per_end(edges, find_listed_ends(edges, roles, [])), roles).values
    )
    nodes = [
        replace(node_sample(workers, rows, sampled_ids, options), node_type=name) for name, rows in node_rows
    ]
    settled = settle_edges(edges, roles, nodes, options)
    if settled.end_types.type_column is not None:
        raise InputError(
            f"{nodes[0].name} repeats ids across its node types. Save a table for each type. {ONE_MACHINE}"
        )

    layout = settled.layout
    untested_ties: Sequence[str] = ()
    if len(edges.cells) < len(edge_rows):
        layout = _with_all_relations(workers, edge_rows, layout)
        untested_ties = () if layout.lists_non_ties else settled.tie_candidates
    if untested_ties and has_all_pairs(_head_of(settled.ends), layout.two_mode):
        raise all_pairs_error(edge_rows, untested_ties)

    files = _node_files(workers, settled, [rows for _, rows in node_rows], options)
    id_types = [edges.cells[name].type for name in roles.ends]
    id_types += [file.header.cells[str(file.header.id_column)].type for file in files.values()]
    spaces, end_spaces = _spaces_of_ids(settled.edges, settled.end_types)
    return ReadingPlan(
        layout=layout,
        files=files,
        spaces=spaces,
        end_spaces=end_spaces,
        integer_ids=all(pa.types.is_integer(kind) and kind != pa.uint64() for kind in id_types),
        untested_ties=untested_ties,
        found_options=settled.found_options,
        notes=[*edges.notes, *settled.end_types.notes],
    )


def all_pairs_error(edge_rows: ParquetRows, columns: Sequence[str]) -> InputError:
    return InputError(
        f"{edge_rows.path} may list all pairs of nodes, with 0 or a blank in {some(columns)} for no tie. "
        "Name the column of the ties with --weight and write 0 for its blanks, or pass --weight none if "
        "every row is an edge."
    )


def _head_of(ends: Ends) -> Ends:
    return replace(ends, sources=ends.sources[:HEAD_ROWS], targets=ends.targets[:HEAD_ROWS])


def _with_all_relations(workers: Workers, rows: ParquetRows, layout: EdgeLayout) -> EdgeLayout:
    """A sample cannot tell which types and which of their spellings are the commonest, so all are counted."""
    if layout.roles.relation is None:
        return layout
    tallies = workers.gather(partial(_tally, layout.roles.relation), chunks_of(workers, rows))
    return replace(layout, relations=relation_names(tallies))


def _tally(name: str, rows: ParquetRows) -> pa.Table:
    return type_tally(rows.read([name])[name])


def _node_files(
    workers: Workers, settled: SettledEdges, node_rows: list[ParquetRows], options: Mapping[str, Any]
) -> dict[str, NodeFile]:
    given = iter(node_rows)
    files = {}
    for name, sample in settled.end_types.tables.items():
        if sample is None:
            header = Table(settled.edges.name, pa.table({"id": settled.ends.values[:0]}), id_column="id")
            files[name] = NodeFile(header=header, chunks=[], vectors={})
            continue
        rows = next(given)
        vectors: dict[str, int] = {}
        for lists in list_samples(workers, rows):
            vectors |= vector_sizes(lists, options)
        header = replace(sample, cells=rows[:0].read())
        files[name] = NodeFile(header=header, chunks=chunks_of(workers, rows), vectors=vectors)
    return files


def _spaces_of_ids(edges: Table, end_types: EndTypes) -> tuple[list[list[str]], Sequence[int | SpaceByRow]]:
    """The node types in each space, and the space of each end."""
    one_each = [[name] for name in end_types.tables]
    if end_types.end_type_columns:
        sides = zip(end_types.end_type_columns, (end_types.sources, end_types.targets), strict=True)
        return one_each, [_space_by_row(edges, column, codes) for column, codes in sides]
    if end_types.vary_by_row:
        # Each id is of the table that has it, so all types share one space.
        return [list(end_types.tables)], [0, 0]
    return one_each, [end_types.sources, end_types.targets]


def _space_by_row(edges: Table, column: str, codes: np.ndarray) -> SpaceByRow:
    texts = id_texts(edges.cells[column]).to_pylist()
    return SpaceByRow(column, dict(zip(texts, codes.tolist(), strict=True)))
