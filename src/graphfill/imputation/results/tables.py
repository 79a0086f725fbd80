"""Write guesses into the user's tables, under the rules and the declared constraints."""

from collections.abc import Iterable, Iterator, Sequence
from copy import copy
from dataclasses import replace
from typing import NamedTuple

import pyarrow as pa

from graphfill.graph import Graph
from graphfill.graph.constraints import has_constraints, without_cycles
from graphfill.graph.filling import Refusal, filled_run, proposed_blocks, without_refused
from graphfill.imputation.estimates import ColumnGuess, estimate_matrix, with_rules_of
from graphfill.ingest.node_table import NodeTable
from graphfill.matrices import Matrix
from graphfill.rules import CompletedColumn


class WrittenTable(NamedTuple):
    """The node table's `cells` with the fills. The rows of `columns` and of `refusals` are node numbers."""

    cells: pa.Table
    columns: dict[str, CompletedColumn]
    refusals: list[Refusal]


def write_guesses(
    graph: Graph, guesses: Sequence[ColumnGuess], wide_estimates: Iterable[Matrix] | None, complete: bool
) -> WrittenTable:
    """A table without gaps is not touched."""
    table = graph.tabular()[0]
    filled, completed = _with_guesses(graph, guesses, complete)
    if wide_estimates is not None:
        partly_filled = copy(graph)
        partly_filled.node_table = replace(table, cells=filled)
        blocks = proposed_blocks(partly_filled, wide_estimates)
        filled = pa.concat_tables(blocks, promote_options="permissive")
    elif table.parts:
        filled = filled[: graph.n_shown]
    else:
        filled = filled[: graph.n_shown].drop_columns(list(table.added))

    refusals: list[Refusal] = []
    if not complete:
        filled, refusals = without_cycles(graph, filled)
    if has_constraints(graph):
        filled, refused = without_refused(graph, filled)
        refusals += [own._replace(constraint=f"{own.constraint} refuses the fill") for own in refused]
    return WrittenTable(cells=filled, columns=completed, refusals=refusals)


def _with_guesses(
    graph: Graph, guesses: Sequence[ColumnGuess], complete: bool
) -> tuple[pa.Table, dict[str, CompletedColumn]]:
    """The node table's cells with the guesses written under the rules, and what became of each column."""
    table, encoding = graph.tabular()
    cells = dict(zip(table.cells.column_names, table.cells.columns, strict=True))
    completed: dict[str, CompletedColumn] = {}
    for rows, own_names in _spans(table, graph.n_shown):
        own = [
            guess._replace(rows=guess.rows - rows.start)
            for guess in guesses
            if table.own_name(guess.name) in own_names
        ]
        if not own and table.parts:
            continue
        names = [guess.name for guess in own]
        ruled = with_rules_of(encoding, names)
        others = {field.name for field in ruled.fields}.difference(names)
        estimates = estimate_matrix(ruled, own, rows.stop - rows.start)
        narrow = replace(table, cells=table.cells.select(own_names))
        run = filled_run(
            narrow, ruled, rows, estimates, graph.node_types[rows], exclude=others, complete=complete
        )
        for name in own_names:
            cells[name] = _spliced(run.cells[name], rows, len(table.cells))
        for name, column in run.columns.items():
            completed[name] = replace(
                column, rows=column.rows + rows.start, refused=column.refused + rows.start
            )
    return pa.table(list(cells.values()), names=list(cells)), completed


def _spans(table: NodeTable, n_shown: int) -> Iterator[tuple[slice, list[str]]]:
    """Each table's rows and columns in the node table."""
    if not table.parts:
        yield slice(0, n_shown), table.cells.column_names
    present = set(table.cells.column_names)
    for part in table.parts.values():
        yield part.rows, [name for name in part.names.values() if name in present]


def _spliced(column: pa.ChunkedArray, rows: slice, n_rows: int) -> pa.ChunkedArray:
    """With nulls in the rows of the other tables."""
    chunks = [pa.nulls(rows.start, column.type), *column.chunks, pa.nulls(n_rows - rows.stop, column.type)]
    return pa.chunked_array([chunk for chunk in chunks if len(chunk)], column.type)
