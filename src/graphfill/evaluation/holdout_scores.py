"""Score fills and clusters against values that were hidden from the method."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from scipy import sparse

from graphfill.columns.cells import Cells, flags
from graphfill.columns.fields import Category, Field, Scalar
from graphfill.columns.fields.levels import best_columns
from graphfill.columns.filling import fill_table
from graphfill.columns.scales import PLAIN, Scale
from graphfill.compute import blocks
from graphfill.evaluation.holdout_masks import first_columns
from graphfill.graph import Graph
from graphfill.metrics import ranking_scores

MOST_ROWS = 20_000
MOST_CELLS = 2**24
BLOCK_FROM = 16
"""A matrix with this many columns is scored as one block."""


class Column(NamedTuple):
    """The hidden cells of a table column, or of a wide block, beside their fills, in the user's units.

    `kind` is number, date, category, list, or for a block, binary or numbers. A block has a row per node,
    and NaN in the cells that were not hidden. A number is scored on its `scale`.
    """

    name: str
    kind: str
    actual: np.ndarray
    predicted: np.ndarray
    scale: Scale = PLAIN


class Filled(NamedTuple):
    """Some filled rows: a table's `cells`, and for a matrix or a wide block the `encoded` attributes."""

    cells: pa.Table | None
    encoded: np.ndarray | None


def hidden_rows(graph: Graph, hidden: Graph) -> np.ndarray:
    """The nodes that lost a value, in order; a fixed sample of them if there are many."""
    lost = np.zeros(graph.n_nodes, bool)
    for before, after in np.unique(
        [graph.groups[first_columns(graph)], hidden.groups[first_columns(hidden)]], axis=1
    ).T:
        lost |= graph.known[:, before] & ~hidden.known[:, after]
    rows = np.flatnonzero(lost)
    count = min(len(rows), MOST_ROWS if _is_narrow(graph) else _dense_rows(graph))
    return np.sort(np.random.default_rng(0).choice(rows, count, replace=False))


def _dense_rows(graph: Graph) -> int:
    return int(np.clip(MOST_CELLS // max(1, graph.n_columns), 100, MOST_ROWS))


def pick_rows(row_blocks: Iterable[np.ndarray], rows: np.ndarray) -> np.ndarray:
    """The given `rows`, which are in order, of a matrix that arrives in blocks."""
    picked, start = [], 0
    for block in row_blocks:
        first, last = np.searchsorted(rows, [start, start + len(block)])
        picked.append(block[rows[first:last] - start])
        start += len(block)
    return np.concatenate(picked)


def filled_rows(imputer: Any, graph: Graph, rows: np.ndarray) -> Filled:
    """Fit `imputer`, and return these rows of what it fills."""
    if _is_narrow(graph) and hasattr(imputer, "iter_tables"):
        runs = pa.concat_tables(imputer.fit(graph).iter_tables(graph), promote_options="permissive")
        table, encoding = graph.tabular()
        names = {own: field.name for field in encoding.fields if (own := table.own_name(field.name))}
        return Filled(runs.select(list(names)).rename_columns(list(names.values())).take(rows), None)
    if hasattr(imputer, "iter_rows"):
        encoded = pick_rows(imputer.fit(graph).iter_rows(graph), rows)
    else:
        encoded = np.asarray(imputer.fit_transform(as_matrix(graph)))[rows]
    if graph.encoding is None:
        return Filled(None, encoded)
    encoding = getattr(imputer, "encoding_", None) or graph.encoding
    cells = graph.cells([field.name for field in encoding.fields if not field.wide], rows)
    return Filled(fill_table(encoding, cells, encoded), encoded)


def _is_narrow(graph: Graph) -> bool:
    """Whether it is a table without a wide block, so that no dense row of it is needed."""
    return graph.encoding is not None and not any(field.wide for field in graph.encoding.fields)


def as_matrix(graph: Graph, weighted: bool = False) -> Graph:
    """`graph` with its encoded attributes in place of its table, for a method that knows only matrices."""
    if graph.encoding is None:
        return graph
    values = graph.attributes
    values = blocks.scale_columns(values, graph.column_weights) if weighted else values
    return Graph(graph.adjacency, values, graph.observed)


def compare(graph: Graph, hidden: Graph, rows: np.ndarray, filled: Filled) -> Iterator[Column]:
    """Each column's hidden values beside their fills. `filled` is from `filled_rows` of `hidden`."""
    starts, hidden_starts = first_columns(graph), first_columns(hidden)
    lost = graph.known[rows][:, graph.groups[starts]] & ~hidden.known[rows][:, hidden.groups[hidden_starts]]
    if graph.encoding is None or hidden.encoding is None:
        pooled = np.full(graph.n_columns, graph.n_columns >= BLOCK_FROM)
    else:
        pooled = np.array([field.wide for field in graph.encoding.fields], bool)
        for field, refitted, cells in zip(graph.encoding.fields, hidden.encoding.fields, lost.T, strict=True):
            if field.wide or not refitted.filled or filled.cells is None:
                continue
            # A value that only became an outlier was not hidden.
            if (blank := cells & flags(hidden.cells([field.name], rows)[0].is_null())).any():
                both = graph.cells([field.name], rows[blank])[0], filled.cells[field.name].filter(blank)
                actual, predicted = (_values(field, column) for column in both)
                yield Column(field.name, field.kind, actual, predicted, getattr(field, "scale", PLAIN))
    if filled.encoded is None:
        return
    truth = blocks.dense(graph.attributes[rows])
    for place in np.flatnonzero(~pooled & lost.any(axis=0) & (graph.encoding is None)):
        cells = lost[:, place]
        yield Column(
            str(graph.column_names[place]), "number", truth[cells, place], filled.encoded[cells, place]
        )
    if (some := lost[:, pooled].any(axis=1)).any():
        cells, actual = lost[some][:, pooled], truth[some][:, starts[pooled]]
        kind = "binary" if ((actual == 0) | (actual == 1)).all() else "numbers"
        name = f"{pooled.sum():,} {'binary' if kind == 'binary' else 'numeric'} columns"
        predicted = filled.encoded[some][:, hidden_starts[pooled]]
        yield Column(name, kind, np.where(cells, actual, np.nan), np.where(cells, predicted, np.nan))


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


def fill_scores(column: Column) -> dict[str, float]:
    """The measures that suit the column's kind. The first is 1 for perfect fills."""
    actual, predicted = column.actual, column.predicted
    if column.kind == "category":
        return {"accuracy": float(np.mean(actual == predicted))}
    if column.kind == "list":
        pairs = [(set(one), set(other)) for one, other in zip(actual, predicted, strict=True)]
        return {"overlap": float(np.mean([len(a & b) / len(a | b) if a | b else 1 for a, b in pairs]))}
    if column.kind == "binary":
        if not (actual == 1).any():
            return {}
        ranked = ranking_scores(actual == 1, np.nan_to_num(predicted, nan=-np.inf), (10, 50))
        return {name: ranked[name] for name in ("NDCG@50", "Recall@10")}
    hidden = np.ma.masked_invalid(column.scale.forward(actual.astype(float)))
    # A gap that was left blank earns as little as the mean.
    fills = np.where(np.isnan(predicted), hidden.mean(axis=0), column.scale.forward(predicted.astype(float)))
    error, variance = np.mean((hidden - fills) ** 2), np.mean(hidden.anom(axis=0) ** 2)
    name = "R²" if column.scale == PLAIN else f"{column.scale.name} R²"
    scores = {name: float(1 - error / variance)} if variance > 0 else {}
    return scores | ({"RMSE": float(np.sqrt(error))} if column.kind == "numbers" else {})


def cluster_links(adjacency: sparse.csr_array, labels: np.ndarray, n_clusters: int) -> sparse.csr_array:
    """The weight of the edges between each two clusters, of shape (n_clusters, n_clusters).

    An edge inside a cluster counts at both ends. A node with a negative label, or past the end of `labels`,
    is in no cluster.
    """
    members = _members(labels, n_clusters)
    members.resize((adjacency.shape[0], n_clusters))
    return sparse.csr_array(members.T @ (adjacency @ members))


def inside_shares(links: sparse.csr_array) -> tuple[float, float]:
    """The share of the edges that lie inside a cluster, and what chance would give with the same degrees."""
    ends = links.sum(axis=1)
    return float(links.trace() / ends.sum()), float(np.sum((ends / ends.sum()) ** 2))


def unlabelled_scores(graph: Graph, hidden: Graph, rows: np.ndarray, labels: np.ndarray) -> dict[str, float]:
    """Measures of a clustering of `hidden` that need no classes.

    `labels` has the shape (graph.n_shown,), and `rows` are from `hidden_rows`.
    """
    labels = np.unique(labels, return_inverse=True)[1]
    n_clusters, n_labelled = int(labels.max()) + 1, len(labels)
    # An auxiliary node has no cluster of its own, and counts with most of its neighbours.
    votes = graph.adjacency[n_labelled:, :n_labelled] @ _members(labels, n_clusters)
    labels = np.append(labels, best_columns(sparse.csr_array(votes)))
    scores = {"clusters": float(n_clusters)}
    if graph.n_edges:
        inside, chance = inside_shares(cluster_links(graph.adjacency, labels, n_clusters))
        scores |= {"edges inside": inside, "modularity": inside - chance}
    if len(rows):
        rows = rows[:: 1 + (len(rows) - 1) // _dense_rows(graph)]
        scores |= _hidden_variance_explained(graph, hidden, rows, _members(labels, n_clusters))
    return scores


def _hidden_variance_explained(
    graph: Graph, hidden: Graph, rows: np.ndarray, members: sparse.csr_array
) -> dict[str, float]:
    """R² of giving each hidden value the mean of those that its cluster still knows."""
    seen = hidden if graph.encoding is None else hidden.with_encoding(graph.encoding)
    sums, counts = blocks.dense(members.T @ seen.attributes), (members.T @ seen.known)[:, seen.groups]
    overall = sums.sum(axis=0) / np.maximum(counts.sum(axis=0), 1)
    means = np.where(counts > 0, sums / np.maximum(counts, 1), overall)
    lost = graph.known[rows][:, graph.groups] & ~seen.known[rows][:, seen.groups]
    weights = lost if graph.column_weights is None else lost * graph.column_weights
    truth = blocks.dense(graph.attributes[rows])
    error, total = (np.sum((weights * (truth - guess)) ** 2) for guess in (members[rows] @ means, overall))
    return {"hidden R²": float(1 - error / total)} if total > 0 else {}


def _members(labels: np.ndarray, n_clusters: int) -> sparse.csr_array:
    rows = np.flatnonzero(labels >= 0)
    return sparse.csr_array((np.ones(len(rows)), (rows, labels[rows])), shape=(len(labels), n_clusters))
