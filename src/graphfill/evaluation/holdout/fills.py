"""Score fills against values that were hidden from the method."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from scipy import sparse

from graphfill.columns import Encoding
from graphfill.columns.cells import Cells, flags
from graphfill.columns.fields import Category, Field, Scalar
from graphfill.columns.scales import PLAIN, Scale
from graphfill.compute import blocks
from graphfill.evaluation.holdout.masks import first_columns, mask_columns
from graphfill.graph import Graph
from graphfill.metrics import ranking_scores
from graphfill.rules import fill_table

MOST_SCORED_ROWS = 20_000
MOST_DENSE_CELLS = 2**24
NARROWEST_SCORED_BLOCK = 16
"""A matrix with at least this many columns is scored as one block."""


class HiddenColumn(NamedTuple):
    """The hidden cells of a table column, or of a wide block, beside their fills, in the user's units.

    `kind` is number, date, category, list, or for a block, binary or numbers. A block has a row per node,
    and NaN in the cells that were not hidden. A number is scored on its `scale`.
    """

    name: str
    kind: str
    actual: np.ndarray
    predicted: np.ndarray
    scale: Scale = PLAIN


class FilledRows(NamedTuple):
    """Some filled rows: a table's `cells`, and for a matrix or a wide block the `encoded` attributes."""

    cells: pa.Table | None
    encoded: np.ndarray | None


def hidden_rows(graph: Graph, hidden: Graph) -> np.ndarray:
    """The nodes that lost a value, in order; a fixed sample of them if there are many."""
    lost = np.zeros(graph.n_nodes, bool)
    for before, after in set(zip(mask_columns(graph), mask_columns(hidden), strict=True)):
        lost |= graph.known[:, before] & ~hidden.known[:, after]
    rows = np.flatnonzero(lost)
    most = MOST_SCORED_ROWS if _is_narrow_table(graph) else most_dense_rows(graph)
    return np.sort(np.random.default_rng(0).choice(rows, min(len(rows), most), replace=False))


def most_dense_rows(graph: Graph) -> int:
    """How many rows of the attributes may be scored as a dense array."""
    return int(np.clip(MOST_DENSE_CELLS // max(1, graph.n_columns), 100, MOST_SCORED_ROWS))


def pick_rows(row_blocks: Iterable[np.ndarray], rows: np.ndarray) -> np.ndarray:
    """The given `rows`, which are in order, of a matrix that arrives in blocks."""
    picked = []
    start = 0
    for block in row_blocks:
        first, last = np.searchsorted(rows, [start, start + len(block)])
        picked.append(block[rows[first:last] - start])
        start += len(block)
    return np.concatenate(picked)


def filled_rows(imputer: Any, graph: Graph, rows: np.ndarray) -> FilledRows:
    """Fit `imputer`, and return these rows of what it fills."""
    if _is_narrow_table(graph) and hasattr(imputer, "iter_tables"):
        filled = pa.concat_tables(imputer.fit(graph).iter_tables(graph), promote_options="permissive")
        return FilledRows(cells=_under_field_names(filled, graph).take(rows), encoded=None)

    if hasattr(imputer, "iter_rows"):
        encoded = pick_rows(imputer.fit(graph).iter_rows(graph), rows)
    else:
        encoded = np.asarray(imputer.fit_transform(as_matrix(graph)))[rows]
    if graph.encoding is None:
        return FilledRows(cells=None, encoded=encoded)
    encoding = getattr(imputer, "encoding_", None) or graph.encoding
    given = graph.cells([field.name for field in encoding.fields if not field.wide], rows)
    return FilledRows(cells=fill_table(encoding, given, encoded), encoded=encoded)


def _is_narrow_table(graph: Graph) -> bool:
    """Whether it is a table without a wide block, so that no dense row of it is needed."""
    return graph.encoding is not None and not any(field.wide for field in graph.encoding.fields)


def _under_field_names(filled: pa.Table, graph: Graph) -> pa.Table:
    """The modelled columns of a filled node table, named as the encoding names them."""
    table, encoding = graph.tabular()
    fields = [field.name for field in encoding.fields if table.own_name(field.name)]
    return filled.select([table.own_name(name) for name in fields]).rename_columns(fields)


def as_matrix(graph: Graph, weighted: bool = False) -> Graph:
    """`graph` with its encoded attributes in place of its table, for a method that knows only matrices."""
    if graph.encoding is None:
        return graph
    values = graph.attributes
    if weighted:
        values = blocks.scale_columns(values, graph.column_weights)
    return Graph(graph.adjacency, values, graph.observed)


def compare(graph: Graph, hidden: Graph, rows: np.ndarray, filled: FilledRows) -> Iterator[HiddenColumn]:
    """Each column's hidden values beside their fills. `filled` is from `filled_rows` of `hidden`."""
    comparison = _Comparison(graph, hidden, rows)
    if graph.encoding is not None and hidden.encoding is not None:
        if filled.cells is not None:
            yield from comparison.table_columns(graph.encoding, hidden.encoding, filled.cells)
        if filled.encoded is not None:
            is_wide = np.array([field.wide for field in graph.encoding.fields], bool)
            yield from comparison.block(is_wide, filled.encoded)
    elif filled.encoded is not None:
        if graph.n_columns < NARROWEST_SCORED_BLOCK:
            yield from comparison.matrix_columns(filled.encoded)
        else:
            yield from comparison.block(np.ones(graph.n_columns, bool), filled.encoded)


class _Comparison:
    """`lost` has a row for each of `rows` and a column for each of the user's, and marks hidden cells."""

    def __init__(self, graph: Graph, hidden: Graph, rows: np.ndarray) -> None:
        self.graph = graph
        self.hidden = hidden
        self.rows = rows
        known_before = graph.known[rows][:, mask_columns(graph)]
        known_after = hidden.known[rows][:, mask_columns(hidden)]
        self.lost = known_before & ~known_after

    def table_columns(self, before: Encoding, after: Encoding, filled: pa.Table) -> Iterator[HiddenColumn]:
        for field, refitted, lost in zip(before.fields, after.fields, self.lost.T, strict=True):
            if field.wide or not refitted.filled:
                continue
            # A value that only became an outlier was not hidden.
            blanked = lost & flags(self.hidden.cells([field.name], self.rows)[0].is_null())
            if blanked.any():
                yield HiddenColumn(
                    name=field.name,
                    kind=field.kind,
                    actual=_values(field, self.graph.cells([field.name], self.rows[blanked])[0]),
                    predicted=_values(field, filled[field.name].filter(blanked)),
                    scale=getattr(field, "scale", PLAIN),
                )

    def matrix_columns(self, filled: np.ndarray) -> Iterator[HiddenColumn]:
        truth = blocks.dense(self.graph.attributes[self.rows])
        for column, lost in enumerate(self.lost.T):
            if lost.any():
                yield HiddenColumn(
                    name=str(self.graph.column_names[column]),
                    kind="number",
                    actual=truth[lost, column],
                    predicted=filled[lost, column],
                )

    def block(self, in_block: np.ndarray, filled: np.ndarray) -> Iterator[HiddenColumn]:
        """Some of the user's columns as one, unless they lost nothing."""
        affected = self.lost[:, in_block].any(axis=1)
        if not affected.any():
            return
        lost = self.lost[affected][:, in_block]
        truth = blocks.dense(self.graph.attributes[self.rows[affected]])
        actual = truth[:, first_columns(self.graph)[in_block]]
        predicted = filled[affected][:, first_columns(self.hidden)[in_block]]
        is_binary = ((actual == 0) | (actual == 1)).all()
        yield HiddenColumn(
            name=f"{in_block.sum():,} {'binary' if is_binary else 'numeric'} columns",
            kind="binary" if is_binary else "numbers",
            actual=np.where(lost, actual, np.nan),
            predicted=np.where(lost, predicted, np.nan),
        )


def _values(field: Field, column: pa.ChunkedArray) -> np.ndarray:
    """The cells as `field` reads them: numbers, dates, levels or lists. A blank is NaN, NaT, None or []."""
    cells = field.clean(Cells.of(column))
    if isinstance(field, Scalar):
        numbers = cells.spread(field.measured(cells), np.nan)
        return numbers.astype("datetime64[s]") if field.kind == "date" else numbers
    if isinstance(field, Category):
        return np.array([*field.levels, None], object)[field.positions(cells)]
    rows, items, values, _ = field.encode(cells)
    return field.decode(sparse.csr_array((values, (rows, items)), shape=(len(column), field.width)))


def fill_scores(column: HiddenColumn) -> dict[str, float]:
    """The measures that suit the column's kind. The first is 1 for perfect fills."""
    if column.kind == "category":
        return {"accuracy": float(np.mean(column.actual == column.predicted))}
    if column.kind == "list":
        pairs = zip(column.actual, column.predicted, strict=True)
        return {"overlap": float(np.mean([_jaccard(set(actual), set(filled)) for actual, filled in pairs]))}
    if column.kind == "binary":
        return _ranking_scores(column)
    return _regression_scores(column)


def _jaccard(first: set[Any], second: set[Any]) -> float:
    either = first | second
    return len(first & second) / len(either) if either else 1.0


def _ranking_scores(column: HiddenColumn) -> dict[str, float]:
    present = column.actual == 1
    if not present.any():
        return {}
    scores = ranking_scores(present, np.nan_to_num(column.predicted, nan=-np.inf), cutoffs=(10, 50))
    return {name: scores[name] for name in ("NDCG@50", "Recall@10")}


def _regression_scores(column: HiddenColumn) -> dict[str, float]:
    actual = np.ma.masked_invalid(column.scale.forward(column.actual.astype(float)))
    predicted = column.scale.forward(column.predicted.astype(float))
    mean = actual.mean(axis=0)
    # A gap that was left blank earns as little as the mean.
    predicted = np.where(np.isnan(column.predicted), mean, predicted)
    squared_error = np.mean((actual - predicted) ** 2)
    variance = np.mean((actual - mean) ** 2)

    scores = {}
    if variance > 0:
        name = "R²" if column.scale == PLAIN else f"{column.scale.name} R²"
        scores[name] = float(1 - squared_error / variance)
    if column.kind == "numbers":
        scores["RMSE"] = float(np.sqrt(squared_error))
    return scores
