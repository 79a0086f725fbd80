"""What was written and what was left blank, in words."""

import shlex
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
from scipy import sparse

from graphfill.graph import Graph
from graphfill.imputation import verdicts
from graphfill.imputation.results.ledger import ColumnLedger
from graphfill.utils.wording import counted

MOST_LISTED_RULES = 20
MOST_LISTED_REASONS = 4
MOST_COMPARED_COLUMNS = 500
TOGETHER_FROM = 0.8
"""The correlation of two columns' gaps from which they are blank together."""
FEWEST_TOGETHER = 5


def describe_gaps(columns: pd.DataFrame, names: Sequence[str]) -> list[str]:
    """A line for each row of `Fills.columns`, whose column has this name, and below it the details."""
    width = min(30, max(map(len, names), default=0))
    indent = " " * (width + 4)
    lines = []
    for name, (_, row) in zip(names, columns.iterrows(), strict=True):
        line = f"  {name:<{width}}  {row['filled']:,} of {counted(row['gaps'], 'gap')} filled"
        has_verdict = isinstance(row["verdict"], str) and (
            row["filled"] or row["verdict"] == "none" or row["auc"] > 0
        )
        lines.append(f"{line}; {verdicts.score_words(row)}" if has_verdict else f"{line}.")
        if has_verdict and row["filled"] and verdicts.detail_words(row):
            lines.append(indent + verdicts.detail_words(row))
        reasons = list(row["why_blank"].items())
        lines += [
            f"{indent}{count:,} left blank: {reason}." for reason, count in reasons[:MOST_LISTED_REASONS]
        ]
        if len(reasons) > MOST_LISTED_REASONS:
            rest = sum(count for _, count in reasons[MOST_LISTED_REASONS:])
            lines.append(f"{indent}{rest:,} left blank for other reasons, which --cells lists.")
    return lines


def describe_rules(rules: Sequence[str]) -> list[str]:
    if not rules:
        return []
    lines = ["Every known row obeys these rules, so the filled rows do too:"]
    lines += [f"  {rule}" for rule in rules[:MOST_LISTED_RULES]]
    if len(rules) > MOST_LISTED_RULES:
        lines.append(f"  ... and {len(rules) - MOST_LISTED_RULES} more")
    return lines


def blank_together(graph: Graph, ledgers: Sequence[ColumnLedger]) -> Iterator[str]:
    """Notes on filled columns whose gaps share rows that are otherwise known, as in a cancelled flight."""
    by_types: dict[tuple[str, ...], list[ColumnLedger]] = {}
    for ledger in ledgers:
        if ledger.field is not None and not ledger.field.wide and len(ledger.nodes) >= FEWEST_TOGETHER:
            by_types.setdefault(tuple(ledger.field.node_types), []).append(ledger)
    for own in by_types.values():
        for group in _groups(graph, own[:MOST_COMPARED_COLUMNS]):
            names = [ledger.name for ledger in group if ledger.is_filled.any()]
            nodes = min((ledger.nodes for ledger in group), key=len)
            if len(names) > 1 and graph.known[nodes].any(axis=1).mean() > 0.5:
                flags = shlex.join(word for name in names for word in ("--skip", name))
                yield (
                    f"Note: {', '.join(names[:-1])} and {names[-1]} are blank together "
                    f"in about {len(nodes):,} rows. "
                    f"The data cannot tell whether they apply there. If they do not, pass {flags}."
                )


def _groups(graph: Graph, ledgers: Sequence[ColumnLedger]) -> Iterator[list[ColumnLedger]]:
    assert ledgers[0].field is not None
    n_rows = np.count_nonzero(graph.applies(ledgers[0].field))
    counts = np.array([len(ledger.nodes) for ledger in ledgers], float)
    nodes = np.concatenate([ledger.nodes for ledger in ledgers])
    gaps = sparse.csr_array((np.ones(len(nodes)), nodes, np.append(0, np.cumsum(counts, dtype=int))))
    covariances = (gaps @ gaps.T).toarray() - np.outer(counts, counts) / n_rows
    spreads = np.sqrt(covariances.diagonal())
    is_together = covariances > TOGETHER_FROM * np.outer(spreads, spreads)
    is_left = np.ones(len(ledgers), bool)
    for first in range(len(ledgers)):
        members = np.flatnonzero(is_together[first] & is_left & is_left[first])
        is_left[members] = False
        if len(members) > 1:
            yield [ledgers[member] for member in members.tolist()]
