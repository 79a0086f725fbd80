"""Columns that are blank together, as the times of a cancelled flight are."""

import shlex
from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np
from scipy import sparse

from graphfill.graph import Graph
from graphfill.imputation.results.ledger import ColumnLedger

MOST_COMPARED_COLUMNS = 500
TOGETHER_FROM = 0.8
"""The correlation of two columns' gaps from which they are blank together."""
FEWEST_TOGETHER = 5


def shared_gap_notes(graph: Graph, ledgers: Sequence[ColumnLedger]) -> Iterator[str]:
    """A note for each group of filled columns whose gaps share rows that are otherwise known."""
    by_node_types: dict[tuple[str, ...], list[ColumnLedger]] = defaultdict(list)
    for ledger in ledgers:
        if ledger.field is not None and not ledger.field.wide and len(ledger.nodes) >= FEWEST_TOGETHER:
            by_node_types[tuple(ledger.field.node_types)].append(ledger)
    for of_one_table in by_node_types.values():
        for group in _groups(graph, of_one_table[:MOST_COMPARED_COLUMNS]):
            names = [ledger.name for ledger in group if ledger.is_filled.any()]
            nodes = min((ledger.nodes for ledger in group), key=len)
            is_otherwise_known = graph.known[nodes].any(axis=1)
            if len(names) > 1 and is_otherwise_known.mean() > 0.5:
                yield _note(names, len(nodes))


def _note(names: list[str], n_rows: int) -> str:
    flags = " ".join(f"--skip {shlex.quote(name)}" for name in names)
    return (
        f"Note: {', '.join(names[:-1])} and {names[-1]} are blank together in about {n_rows:,} rows. "
        f"The data cannot tell whether they apply there. If they do not, pass {flags}."
    )


def _groups(graph: Graph, ledgers: Sequence[ColumnLedger]) -> Iterator[list[ColumnLedger]]:
    """Each column that is in no group yet starts one, of the columns that are blank together with it."""
    is_together = _are_together(graph, ledgers)
    is_grouped = np.zeros(len(ledgers), bool)
    for first in range(len(ledgers)):
        if is_grouped[first]:
            continue
        members = np.flatnonzero(is_together[first] & ~is_grouped)
        is_grouped[members] = True
        if len(members) > 1:
            yield [ledgers[member] for member in members.tolist()]


def _are_together(graph: Graph, ledgers: Sequence[ColumnLedger]) -> np.ndarray:
    """For each pair of one table's columns, whether their masks of gaps are closely correlated."""
    field = ledgers[0].field
    assert field is not None
    n_rows = np.count_nonzero(graph.applies(field))
    n_gaps = np.array([len(ledger.nodes) for ledger in ledgers])
    columns = np.repeat(np.arange(len(ledgers)), n_gaps)
    nodes = np.concatenate([ledger.nodes for ledger in ledgers])
    masks = sparse.csr_array((np.ones(len(nodes)), (columns, nodes)))
    covariances = (masks @ masks.T).toarray() - np.outer(n_gaps, n_gaps / n_rows)
    spreads = np.sqrt(np.maximum(covariances.diagonal(), 0))
    return covariances > TOGETHER_FROM * np.outer(spreads, spreads)
