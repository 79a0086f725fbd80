"""The user's table with its gaps filled from a method's estimates."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from graphfill.columns import Encoding, Field
from graphfill.columns.cells import MARKERS, Cells, flags, is_text, positions_in, with_column
from graphfill.columns.fields.levels import best_columns
from graphfill.columns.filling import fill_table
from graphfill.graph.attributed import AttributedGraph
from graphfill.ingest.ids import id_texts, joined_key
from graphfill.ingest.node_table import NodeTable
from graphfill.ingest.nodes.type_column import NODE_TYPE
from graphfill.matrices import Matrix

BLOCK_CELLS = 2**23


def filled_blocks(graph: AttributedGraph, blocks: Iterable[Matrix]) -> Iterator[pa.Table]:
    """The filled table in runs of rows, without auxiliary nodes. Known cells keep their text.

    `blocks` are dense or CSR estimates of consecutive rows of `attributes`; NaN leaves a gap blank.
    With a table per type the runs are stacked, and `graph.node_table.split` parts them.
    """
    table, encoding = graph.tabular()
    start, n_shown = 0, graph.n_shown
    for estimates in regrouped(blocks):
        rows = slice(start, min(start + estimates.shape[0], n_shown))
        start += estimates.shape[0]
        if rows.start < rows.stop:
            types, estimates = graph.node_types[rows], estimates[: rows.stop - rows.start]
            cells = filled_run(table, encoding, rows, estimates, types)
            yield cells if table.parts else cells.drop_columns(list(table.added))
    if start != graph.n_nodes:
        raise ValueError(f"The estimates have {start} rows, and the table has {graph.n_nodes}.")


def filled_table(graph: AttributedGraph, blocks: Iterable[Matrix]) -> pd.DataFrame | dict[str, pd.DataFrame]:
    """The user's frame, or one per node type, filled from `blocks`, with numbers as numbers."""
    table, encoding = graph.tabular()
    cells = pa.concat_tables(filled_blocks(graph, blocks), promote_options="permissive")
    return table.to_frames(cells, graph.ids, encoding.fields)


def filled_run(
    table: NodeTable, encoding: Encoding, rows: slice, estimates: Matrix, types: pd.Categorical | None = None
) -> pa.Table:
    """Some `rows` of `table`, filled given their `types` and `estimates` of shape (n_rows, n_columns)."""
    cells = table.cells[rows]
    names = cells.column_names
    modelled = {table.own_name(field.name): field.name for field in encoding.fields}
    cells = cells.rename_columns([modelled.get(name, name) for name in names])
    cells = fill_table(
        encoding, cells, estimates, None if types is None else type_masks(types)
    ).rename_columns(names)
    for name, key in table.keys.items():
        if key.referenced is not None and name in names:
            for field in (x for x in encoding.fields if x.name == modelled.get(name)):
                cells = _with_key_parts(cells, name, key.referenced, field, estimates)
    for name, reason in encoding.carried.items():
        if reason == NODE_TYPE and types is not None and name in names and is_text(cells[name].type):
            cells = _with_gaps(cells, name, pa.array(np.asarray(types, object), cells[name].type))
    return cells


def type_masks(types: pd.Categorical) -> Callable[[Field], np.ndarray]:
    """A function that gives, for a field, whether it applies to each of these nodes."""
    names, codes = list(types.categories), types.codes
    return lambda field: np.array([not field.node_types or x in field.node_types for x in names])[codes]


def own_columns(graph: AttributedGraph, blocks: Iterable[np.ndarray], other: float) -> Iterator[np.ndarray]:
    """Dense blocks of rows of `graph.attributes`, with `other` where a node's type lacks the column."""
    types, start = graph.node_types.categories, 0
    applies, has = np.ones((len(types), graph.n_columns), bool), type_masks(pd.Categorical(types, types))
    for field in () if graph.encoding is None else graph.encoding.fields:
        applies[:, field.columns] = has(field)[:, None]
    for block in blocks:
        codes = graph.node_types.codes[start : (start := start + len(block))]
        yield block if applies.all() else np.where(applies[codes], block, other)


def _with_gaps(cells: pa.Table, name: str, fills: Any) -> pa.Table:
    column = cells[name].cast(fills.type) if pa.types.is_null(cells[name].type) else cells[name]
    gaps = ~Cells.of(column).without(MARKERS).present & flags(fills.is_valid())
    return with_column(cells, name, pc.if_else(gaps, fills.cast(column.type), column))


def _with_key_parts(
    cells: pa.Table, joined: str, referenced: pa.Table, field: Field, estimates: Matrix
) -> pa.Table:
    """Fill the columns of a composite key. Where some are known, the likeliest key with them is chosen."""
    levels = pa.array(field.levels, pa.large_string())
    keys = referenced.take(pc.index_in(levels, joined_key(referenced)))
    chosen = positions_in(id_texts(cells[joined]), levels)
    known = np.array([Cells.of(cells[x]).without(MARKERS).present for x in keys.column_names])
    partly = np.flatnonzero(known.any(axis=0) & ~known.all(axis=0) & (chosen >= 0))
    own, offered = (
        np.array([id_texts(x).to_numpy(False) for x in part.columns])
        for part in (cells.select(keys.column_names).take(partly), keys)
    )
    patterns = pd.DataFrame(np.where(known[:, partly], own, "").T).groupby(list(range(len(own)))).indices
    for pattern, places in patterns.items():
        wanted, rows = np.array(pattern, object)[:, None], partly[places]
        fitting = np.flatnonzero(((offered == wanted) | (wanted == "")).all(axis=0))
        scores = estimates[:, field.start + fitting][rows]
        chosen[rows] = fitting[best_columns(scores)] if len(fitting) else -1
    for name, column in zip(
        keys.column_names, keys.take(pa.array(chosen, mask=chosen < 0)).columns, strict=True
    ):
        cells = _with_gaps(cells, name, column)
    return cells


def regrouped(blocks: Iterable[Matrix]) -> Iterator[Matrix]:
    """Join small blocks, because each costs a fixed time per column."""
    waiting: list[Matrix] = []
    size = 0
    for block in blocks:
        waiting, size = [*waiting, block], size + block.size
        if size >= BLOCK_CELLS:
            yield _joined(waiting)
            waiting, size = [], 0
    if waiting:
        yield _joined(waiting)


def _joined(blocks: list[Matrix]) -> Matrix:
    if any(map(sparse.issparse, blocks)):
        return sparse.vstack(list(map(sparse.csr_array, blocks)), format="csr")
    return np.concatenate(blocks)
