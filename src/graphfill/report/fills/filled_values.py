"""Read a filled table once: how many gaps each column lost, and how the fills are distributed."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import numpy as np
import pyarrow as pa

from graphfill.clustering.describe.members import key_names
from graphfill.columns import Field
from graphfill.columns.cells import Cells
from graphfill.compute import blocks
from graphfill.evaluation.holdout.fills import pick_rows
from graphfill.graph import Graph
from graphfill.report.fills.distributions import level_bins, number_bins

MOST_VALUES = 50_000


def table_fills(
    graph: Graph, fields: list[Field], tables: Iterable[pa.Table], plotted: set[str]
) -> tuple[dict[str, int], dict[str, Any]]:
    """By column, the number of filled cells, and for the `plotted` ones the bins of known and filled values.

    `tables` are the filled table's runs of rows.
    """
    gaps = {field.name: np.flatnonzero(graph.gaps(field)) for field in fields}
    counts, start = dict.fromkeys(gaps, 0), 0
    samples: dict[str, list[pa.Array]] = defaultdict(list)
    for table in tables:
        for field in fields:
            first, last = np.searchsorted(gaps[field.name], [start, start + len(table)])
            column = table[field.name].take(gaps[field.name][first:last] - start)
            counts[field.name] += int(field.clean(Cells.of(column)).present.sum())
            if field.name in plotted:
                samples[field.name] += column.take(_sample(len(column), len(gaps[field.name]))).chunks
        start += len(table)
    keys, bins = key_names(graph), {}
    for field in (field for field in fields if field.name in plotted and counts[field.name]):
        rows = np.flatnonzero(graph.known[:, graph.groups[field.start]])
        known = graph.cells([field.name], rows[_sample(len(rows), len(rows))])[field.name]
        bins[field.name] = _bins(
            field, [known, pa.chunked_array(samples[field.name])], keys.get(field.name, {})
        )
    return counts, bins


def matrix_fills(graph: Graph, filled: Iterable[np.ndarray], plotted: set[str]) -> dict[str, Any]:
    """The bins of a matrix's `plotted` columns. `filled` is the result in blocks of rows."""
    places = [place for place, name in enumerate(graph.column_names) if str(name) in plotted]
    if not places:
        return {}
    rows = _sample(graph.n_nodes, graph.n_nodes)
    values = pick_rows((blocks.dense(block)[:, places] for block in filled), rows)
    return {
        str(graph.column_names[place]): number_bins(own[known], own[~known], logarithmic=False)
        for place, own, known in zip(
            places, values.T, graph.known[rows][:, graph.groups[places]].T, strict=True
        )
        if known.any() and not known.all()
    }


def is_skewed(field: Any) -> bool:
    """Whether a column of numbers is modelled on other than a plain scale."""
    return bool(field.kind == "number" and field.scale.name != "plain")


def _bins(field: Field, columns: list[pa.ChunkedArray], names: dict[str, str]) -> list[dict[str, Any]] | None:
    """`columns` are the known cells and the filled ones."""
    encoded = [field.encode(field.clean(Cells.of(column))) for column in columns]
    if not all(entries.known.any() for entries in encoded):
        return None
    if field.levels:
        known, filled = (np.bincount(x.columns, minlength=field.width) / x.known.sum() for x in encoded)
        levels = [names.get(x, x) for x in field.levels]
        return level_bins(levels, known, filled, exclusive=field.kind == "category")
    known, filled = (
        field.decode(np.bincount(x.rows, x.values, len(x.known))[x.known, None]) for x in encoded
    )
    return number_bins(known, filled, logarithmic=is_skewed(field))


def _sample(count: int, total: int) -> np.ndarray:
    """Positions below `count`, drawn at the rate that leaves `MOST_VALUES` of `total`."""
    return np.flatnonzero(np.random.default_rng(0).random(count) * total < MOST_VALUES)
