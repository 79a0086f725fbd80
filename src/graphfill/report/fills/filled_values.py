"""Read a filled result once, for the distribution of some columns' fills."""

from collections.abc import Collection, Iterable
from typing import Any

import numpy as np
import pyarrow as pa

from graphfill.columns import Field
from graphfill.columns.cells import Cells
from graphfill.columns.fields import Scalar
from graphfill.compute import blocks
from graphfill.evaluation.holdout.fills import pick_rows
from graphfill.graph import Graph
from graphfill.report.fills.distributions import DistributionBin, level_bins, number_bins

MOST_BINNED_VALUES = 50_000


def table_distributions(
    graph: Graph, fields: list[Field], tables: Iterable[pa.Table], level_names: dict[str, dict[str, str]]
) -> dict[str, list[DistributionBin]]:
    """The bins of each field that has both known values and fills. `tables` are the result's runs of rows."""
    gaps = {field.name: _sampled(np.flatnonzero(graph.gaps(field))) for field in fields}
    chunks: dict[str, list[pa.Array]] = {name: [] for name in gaps}
    start = 0
    for table in tables:
        for name, rows in gaps.items():
            in_run = rows[(rows >= start) & (rows < start + len(table))]
            chunks[name] += table[name].take(in_run - start).chunks
        start += len(table)

    distributions = {}
    for field in fields:
        known_rows = _sampled(np.flatnonzero(graph.known[:, graph.groups[field.start]]))
        known = _encoded(field, graph.cells([field.name], known_rows)[field.name])
        filled = _encoded(field, pa.chunked_array(chunks[field.name]))
        if known.known.any() and filled.known.any():
            distributions[field.name] = _bins(field, known, filled, level_names.get(field.name, {}))
    return distributions


def matrix_distributions(
    graph: Graph, names: Collection[str], row_blocks: Iterable[np.ndarray]
) -> dict[str, list[DistributionBin]]:
    """The same for the named columns of a matrix. `row_blocks` are the result's."""
    places = [place for place, name in enumerate(graph.column_names) if str(name) in names]
    rows = _sampled(np.arange(graph.n_nodes))
    values = pick_rows((blocks.dense(block)[:, places] for block in row_blocks), rows)
    distributions = {}
    for place, column in zip(places, values.T, strict=True):
        is_known = graph.known[rows, graph.groups[place]]
        is_filled = ~is_known & ~np.isnan(column)
        if is_known.any() and is_filled.any():
            bins = number_bins(column[is_known], column[is_filled], logarithmic=False)
            distributions[str(graph.column_names[place])] = bins
    return distributions


def is_skewed(field: Field | None) -> bool:
    """Whether a column of numbers is modelled on other than a plain scale."""
    return isinstance(field, Scalar) and field.kind == "number" and field.scale.name != "plain"


def _sampled(rows: np.ndarray) -> np.ndarray:
    if len(rows) <= MOST_BINNED_VALUES:
        return rows
    return np.sort(np.random.default_rng(0).choice(rows, MOST_BINNED_VALUES, replace=False))


def _encoded(field: Field, column: pa.ChunkedArray) -> Any:
    """The entries of the encoded cells: `rows`, `columns` and `values`, and which cells are `known`."""
    return field.encode(field.clean(Cells.of(column)))


def _bins(field: Field, known: Any, filled: Any, level_names: dict[str, str]) -> list[DistributionBin]:
    def level_shares(entries: Any) -> np.ndarray:
        return np.bincount(entries.columns, minlength=field.width) / entries.known.sum()

    def numbers(entries: Any) -> np.ndarray:
        encoded = np.zeros((len(entries.known), 1))
        encoded[entries.rows, 0] = entries.values
        return field.decode(encoded[entries.known])

    if not field.levels:
        return number_bins(numbers(known), numbers(filled), logarithmic=is_skewed(field))
    levels = [level_names.get(level, level) for level in field.levels]
    return level_bins(levels, level_shares(known), level_shares(filled), exclusive=field.kind == "category")
