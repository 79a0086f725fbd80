"""The user's table with its gaps filled from a method's estimates."""

from collections.abc import Callable, Collection, Iterable, Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from graphfill.columns import Encoding, Field
from graphfill.columns.cells import MARKERS, Cells, flags, is_text, positions_in, with_column
from graphfill.columns.fields.levels import best_columns
from graphfill.graph.attributed import AttributedGraph
from graphfill.graph.constraints import has_constraints, without_refused
from graphfill.ingest.database_table import Refusal
from graphfill.ingest.ids import id_texts, joined_key
from graphfill.ingest.node_table import NodeTable
from graphfill.ingest.nodes.type_column import NODE_TYPE
from graphfill.matrices import Matrix
from graphfill.rules import CompletedColumn, complete_rows

__all__ = [
    "Refusal",
    "as_frames",
    "constrained_table",
    "filled_blocks",
    "filled_run",
    "own_columns",
    "proposed_blocks",
    "regrouped",
    "type_masks",
    "without_refused",
]

FILLED_CELLS_AT_ONCE = 2**23


def as_frames(graph: AttributedGraph, runs: Iterable[pa.Table]) -> pd.DataFrame | dict[str, pd.DataFrame]:
    """Filled runs of rows as the user's frame, or one per node type, with numbers as numbers."""
    table, encoding = graph.tabular()
    return table.to_frames(pa.concat_tables(runs, promote_options="permissive"), graph.ids, encoding.fields)


def filled_blocks(graph: AttributedGraph, blocks: Iterable[Matrix]) -> Iterator[pa.Table]:
    """`proposed_blocks`, with the fills that a key or a declared constraint refuses left blank."""
    if has_constraints(graph):
        allowed, _ = constrained_table(graph, blocks)
        yield allowed
    else:
        yield from proposed_blocks(graph, blocks)


def constrained_table(graph: AttributedGraph, blocks: Iterable[Matrix]) -> tuple[pa.Table, list[Refusal]]:
    """The same as one table, and what was refused. A UNIQUE constraint needs all rows at once."""
    proposed = pa.concat_tables(proposed_blocks(graph, blocks), promote_options="permissive")
    return without_refused(graph, proposed)


def proposed_blocks(graph: AttributedGraph, blocks: Iterable[Matrix]) -> Iterator[pa.Table]:
    """The filled table in runs of rows, without auxiliary nodes. Known cells keep their text.

    `blocks` are dense or CSR estimates of consecutive rows of `attributes`; NaN leaves a gap blank.
    With a table per type the runs are stacked, and `graph.node_table.split` parts them.
    """
    table, encoding = graph.tabular()
    n_shown = graph.n_shown
    start = 0
    for estimates in regrouped(blocks):
        stop = start + estimates.shape[0]
        if start < n_shown:
            rows = slice(start, min(stop, n_shown))
            shown = estimates[: rows.stop - start]
            cells = filled_run(table, encoding, rows, shown, graph.node_types[rows]).cells
            yield cells if table.parts else cells.drop_columns(list(table.added))
        start = stop
    if start != graph.n_nodes:
        raise ValueError(f"The estimates have {start} rows, and the table has {graph.n_nodes}.")


class FilledRun(NamedTuple):
    """Some rows with their fills, and what became of each field's gaps."""

    cells: pa.Table
    columns: dict[str, CompletedColumn]


def filled_run(
    table: NodeTable,
    encoding: Encoding,
    rows: slice,
    estimates: Matrix,
    types: pd.Categorical | None = None,
    *,
    exclude: Collection[str] | None = None,
    complete: bool = True,
) -> FilledRun:
    """Some `rows` of `table`, filled given their `types` and `estimates` of shape (n_rows, n_columns).

    `exclude` and `complete` are those of `complete_rows`.
    """
    cells = table.cells[rows]
    names = cells.column_names
    fields = {table.own_name(field.name): field for field in encoding.fields}
    model_names = [fields[name].name if name in fields else name for name in names]
    applies = None if types is None else type_masks(types)
    renamed = cells.rename_columns(model_names)
    completion = complete_rows(encoding, renamed, estimates, applies, exclude=exclude, complete=complete)
    cells = completion.table.rename_columns(names)
    for name, key in table.keys.items():
        if key.referenced is not None and name in fields and fields[name].name in completion.columns:
            markers = _gap_markers(table, name)
            known = [
                _is_known_part(cells[part], key.referenced[part], markers)
                for part in key.referenced.column_names
            ]
            cells = _with_key_parts(
                cells, name, key.referenced, fields[name], estimates=estimates, known=np.column_stack(known)
            )
    if types is not None:
        for name, reason in encoding.carried.items():
            if reason == NODE_TYPE and name in names and is_text(cells[name].type):
                gaps = ~Cells.of(cells[name]).without(_gap_markers(table, name)).present
                cells = _with_fills(cells, name, pa.array(np.asarray(types, object), cells[name].type), gaps)
    return FilledRun(cells=cells, columns=completion.columns)


def type_masks(types: pd.Categorical) -> Callable[[Field], np.ndarray]:
    """A function that gives, for a field, whether it applies to each of these nodes."""

    def applies(field: Field) -> np.ndarray:
        by_type = [not field.node_types or name in field.node_types for name in types.categories]
        return np.array(by_type)[types.codes]

    return applies


def own_columns(graph: AttributedGraph, blocks: Iterable[np.ndarray], other: float) -> Iterator[np.ndarray]:
    """Dense blocks of rows of `graph.attributes`, with `other` where a node's type lacks the column."""
    type_names = graph.node_types.categories
    applies_to_type = type_masks(pd.Categorical(type_names, type_names))
    applies = np.ones((len(type_names), graph.n_columns), bool)
    if graph.encoding is not None:
        for field in graph.encoding.fields:
            applies[:, field.columns] = applies_to_type(field)[:, None]
    start = 0
    for block in blocks:
        codes = graph.node_types.codes[start : start + len(block)]
        yield block if applies.all() else np.where(applies[codes], block, other)
        start += len(block)


def _gap_markers(table: NodeTable, column: str) -> Collection[str]:
    """The texts that mean a gap in a column: none if its source has a null of its own."""
    source = next((part.table for part in table.parts.values() if column in part.names.values()), table)
    return () if source.typed else MARKERS


def _with_fills(cells: pa.Table, name: str, fills: pa.Array | pa.ChunkedArray, gaps: np.ndarray) -> pa.Table:
    column = cells[name]
    if pa.types.is_null(column.type):
        column = column.cast(fills.type)
    replaced = gaps & flags(fills.is_valid())
    return with_column(cells, name, pc.if_else(replaced, fills.cast(column.type), column))


def _with_key_parts(
    cells: pa.Table, joined: str, referenced: pa.Table, field: Field, *, estimates: Matrix, known: np.ndarray
) -> pa.Table:
    """Fill the columns of a composite key. Where some are known, the likeliest key with them is chosen.

    `known` has the shape (n_rows, n_parts).
    """
    levels = pa.array(field.levels, pa.large_string())
    keys = referenced.take(pc.index_in(levels, joined_key(referenced)))
    parts = keys.column_names
    chosen = positions_in(id_texts(cells[joined]), levels)
    partly_known = np.flatnonzero(known.any(axis=1) & ~known.all(axis=1) & (chosen >= 0))

    # Rows that know the same parts choose among the same keys. An unknown part is "".
    offered = _text_matrix(keys)
    patterns = np.where(known[partly_known], _text_matrix(cells.select(parts).take(partly_known)), "")
    for pattern, places in pd.DataFrame(patterns).groupby(list(range(len(parts)))).indices.items():
        wanted = np.array(pattern, object)
        rows = partly_known[places]
        fitting = np.flatnonzero(((offered == wanted) | (wanted == "")).all(axis=1))
        if len(fitting):
            chosen[rows] = fitting[best_columns(estimates[:, field.start + fitting][rows])]
        else:
            chosen[rows] = -1

    fills = keys.take(pa.array(chosen, mask=chosen < 0))
    for place, name in enumerate(parts):
        cells = _with_fills(cells, name, fills[name], ~known[:, place])
    return cells


def _is_known_part(
    column: pa.ChunkedArray, referenced: pa.ChunkedArray, markers: Collection[str]
) -> np.ndarray:
    """`NA` is a gap, unless it is the key of Namibia."""
    names_a_row = flags(pc.is_in(id_texts(column), id_texts(referenced), skip_nulls=True))
    return Cells.of(column).without(markers).present | names_a_row


def _text_matrix(cells: pa.Table) -> np.ndarray:
    return np.column_stack([id_texts(column).to_numpy(zero_copy_only=False) for column in cells.columns])


def regrouped(blocks: Iterable[Matrix]) -> Iterator[Matrix]:
    """Join small blocks, because each costs a fixed time per column."""
    waiting: list[Matrix] = []
    size = 0
    for block in blocks:
        waiting.append(block)
        size += block.size
        if size >= FILLED_CELLS_AT_ONCE:
            yield _joined(waiting)
            waiting = []
            size = 0
    if waiting:
        yield _joined(waiting)


def _joined(blocks: list[Matrix]) -> Matrix:
    if any(map(sparse.issparse, blocks)):
        return sparse.vstack(list(map(sparse.csr_array, blocks)), format="csr")
    return np.concatenate(blocks)
