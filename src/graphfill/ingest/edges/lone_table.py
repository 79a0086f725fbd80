"""Whether a table that comes alone lists edges or nodes.

It is an edge list only on good evidence: two columns that can hold ids, and that are named as ends or share
their values, with little else to describe a row. Where the evidence is mixed, the user is asked.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum, auto
from itertools import combinations
from pathlib import PurePath
from typing import Any

import pyarrow.compute as pc

from graphfill.columns.cells import matches
from graphfill.errors import InputError
from graphfill.ingest.edges.end_columns import (
    ColumnPair,
    candidate_ends,
    described_columns,
    is_own_key,
    n_shared,
)
from graphfill.ingest.edges.roles import EdgeRoles, edge_roles
from graphfill.ingest.heads import (
    DATE_OR_TIME,
    MOST_CANDIDATES,
    head_cells,
    head_numbers,
    head_texts,
    row_numbers,
)
from graphfill.ingest.names import IDS, named_ends, plain, usual_ends, word_set, words
from graphfill.ingest.nouns import are_counterparts, are_giver_and_taker, names_nodes, noun
from graphfill.ingest.options import asks_for_nodes
from graphfill.ingest.table import Table

# A table that only links has at most this many numbers or dates beside its ends.
MOST_EDGE_VALUES = 3
_MOST_CATEGORY_VALUES = 10
_YES_OR_NO = word_set("0 1 true false yes no")
_EDGE_FILE_WORDS = word_set("edges edge edgelist links network graph")
_NODE_OPTIONS = ("id", "kinds", "ignore", "type_column")


class RowMeaning(Enum):
    """What a table's rows are."""

    EDGES = auto()
    NODES = auto()
    UNCLEAR = auto()


@dataclass(frozen=True)
class PairEvidence:
    """What speaks for two columns being the ends of edges.

    Attributes
    ----------
    paired_names : they are named as two sides, such as `gene1` and `gene2`
    entity_names : both are named for things, such as `user_id` and `movie`
    are_words : neither holds numbers
    lead : they are the first two columns
    overlap : the share of the larger column's distinct values that the other has too
    variety : the distinct pairs, as a share of the rows
    few_levels : they have at most ten values between them, in twice as many rows or more
    many_to_one : one column puts the values of the other into groups
    many_to_many : neither column determines the other
    is_bare : the table has no other column
    only_links : its other columns suit edges
    has_gaps : some other column has a gap, so that there is something to fill
    has_own_key : the first column is named as a key, and never repeats
    """

    paired_names: bool
    entity_names: bool
    are_words: bool
    lead: bool
    overlap: float
    variety: float
    few_levels: bool
    many_to_one: bool
    many_to_many: bool
    is_bare: bool
    only_links: bool
    has_gaps: bool
    has_own_key: bool


def lists_nodes(table: Table, options: Mapping[str, Any]) -> bool:
    """Whether a table that comes alone has a row per node, and is no edge list."""
    if table.role == "nodes" or asks_for_nodes(options):
        return True
    if table.role == "edges" or table.ends or options.get("source") or options.get("target"):
        return False
    if any(not any(_is_dates_or_answers(table, name) for name in pair) for pair in usual_ends(table.names)):
        return False
    if any(map(options.get, _NODE_OPTIONS)) and not named_ends(table.names):
        return True
    rows = _judge_table(table)
    if rows is RowMeaning.UNCLEAR and _EDGE_FILE_WORDS.isdisjoint(words(PurePath(table.name).name)):
        raise InputError(
            f"Cannot tell whether {table.name} lists edges or nodes. {described_columns(table)} "
            "For an edge list, pass --source and --target. For a table of nodes, pass --no-edges."
        )
    return rows is RowMeaning.NODES


def _judge_table(table: Table) -> RowMeaning:
    if len(table.names) < 2 or not len(table.cells):
        # Reading it as edges gives the message that it needs.
        return RowMeaning.EDGES
    spare = row_numbers(table) if len(table.names) > 2 else []
    names = [name for name in table.names[:MOST_CANDIDATES] if name not in spare]
    possible = {name for name in names if _could_hold_ids(table, name)}
    if not table.has_header:
        return RowMeaning.EDGES if len(possible) >= 2 else RowMeaning.UNCLEAR
    pairs = candidate_ends(table) or list(combinations(names[:2], 2))
    verdicts = {judge_pair(_evidence(table, pair, names)) for pair in pairs if possible.issuperset(pair)}
    return next(
        (rows for rows in (RowMeaning.EDGES, RowMeaning.UNCLEAR) if rows in verdicts), RowMeaning.NODES
    )


def _is_dates_or_answers(table: Table, name: str) -> bool:
    """Whether a column holds dates or times, or yes and no in more rows than a toy graph has."""
    cells = head_cells(table, name)
    if len(cells.values) == 2 and len(table.cells) > 10:
        return _YES_OR_NO.issuperset(pc.utf8_lower(cells.texts).to_pylist())
    return bool(2 * matches(cells.texts, DATE_OR_TIME).sum() > len(cells.values))


def _could_hold_ids(table: Table, name: str) -> bool:
    """Ends are seldom blank, and are no fractions, dates or answers."""
    n_blank = int((~head_cells(table, name).present).sum())
    if n_blank > max(1, 0.1 * len(head_texts(table, name))):
        return False
    return not (head_numbers(table, name) % 1).any() and not _is_dates_or_answers(table, name)


def _evidence(table: Table, pair: ColumnPair, names: list[str]) -> PairEvidence:
    """`names` are the table's columns, without its row numbers."""
    heads = [head_texts(table, name) for name in pair]
    first, second = (head.unique() for head in heads)
    n_common = n_shared(first, second)
    n_values = len(first) + len(second) - n_common
    n_pairs = len(pc.binary_join_element_wise(*heads, "\n").unique())
    roles = edge_roles(table, {}, pair)
    has_own_key = is_own_key(names[0], head_texts(table, names[0]))
    others = [name for name in names if name not in pair and plain(name) not in IDS]
    if has_own_key and names[0] in others:
        others.remove(names[0])
    has_gaps = any(not head_cells(table, name).present.all() for name in others if name != roles.weight)
    entity_names = all(map(names_nodes, pair)) or are_giver_and_taker(*pair)
    are_words = not any(len(head_numbers(table, name)) for name in pair)
    # Numbers called score1 and score2, or x1 and x2, are more often measurements than nodes.
    is_nameless = not noun(pair[0]) and words(pair[0])[:1] not in (["x"], ["y"])
    are_sides = are_counterparts(*pair) and (are_words or entity_names or is_nameless)
    return PairEvidence(
        paired_names=are_sides or bool(named_ends(pair)),
        entity_names=entity_names,
        are_words=are_words,
        lead=set(pair) == set(names[:2]),
        overlap=n_common / max(len(first), len(second)),
        variety=n_pairs / len(heads[0]),
        few_levels=n_values <= _MOST_CATEGORY_VALUES and len(heads[0]) >= 2 * _MOST_CATEGORY_VALUES,
        many_to_one=n_pairs == max(len(first), len(second)) and len(first) != len(second),
        many_to_many=n_pairs > max(len(first), len(second)),
        is_bare=not others,
        only_links=not has_gaps and _suit_edges(table, others, roles),
        has_gaps=has_gaps,
        has_own_key=has_own_key,
    )


def _suit_edges(table: Table, others: list[str], roles: EdgeRoles) -> bool:
    """Whether these columns are no more than a relation, a remark, and a few numbers, dates or answers."""
    values = [name for name in others if name != roles.relation]
    if len(values) > MOST_EDGE_VALUES:
        return False
    worded = [name for name in values if not len(head_numbers(table, name))]
    return sum(not _is_dates_or_answers(table, name) for name in worded) <= 1


def judge_pair(pair: PairEvidence) -> RowMeaning:
    """What a table's rows are, if this pair of columns is its likeliest for ends."""
    if pair.few_levels:
        # Two categories, or a small graph with all its pairs.
        is_named = pair.paired_names or pair.entity_names
        return RowMeaning.UNCLEAR if is_named and pair.variety >= 0.3 else RowMeaning.NODES
    if pair.paired_names and pair.is_bare:
        return RowMeaning.EDGES
    if pair.overlap <= 0.1:
        return _judge_two_kinds(pair)
    if pair.entity_names or pair.are_words:
        return _judge_one_kind(pair)
    return _judge_numbers(pair)


def _judge_two_kinds(pair: PairEvidence) -> RowMeaning:
    """The columns share no values, so they could only be the ends of two-mode edges."""
    if not pair.only_links:
        may_link = pair.entity_names and pair.lead and pair.many_to_many and pair.variety > 0.9
        return RowMeaning.UNCLEAR if may_link and not pair.has_gaps else RowMeaning.NODES
    if pair.entity_names or (pair.paired_names and pair.are_words):
        # A student's school describes the student.
        return RowMeaning.NODES if pair.many_to_one and not pair.is_bare else RowMeaning.EDGES
    if pair.are_words and pair.many_to_many and pair.variety > 0.9:
        return RowMeaning.EDGES if pair.is_bare else RowMeaning.UNCLEAR
    return RowMeaning.UNCLEAR if pair.paired_names and pair.lead else RowMeaning.NODES


def _judge_one_kind(pair: PairEvidence) -> RowMeaning:
    """The columns share words, or numbers that their names say are ids."""
    is_named = pair.paired_names or pair.entity_names
    if not pair.entity_names and pair.variety < 0.3:
        # Two answers on one scale.
        return RowMeaning.UNCLEAR if is_named and pair.only_links else RowMeaning.NODES
    if pair.only_links:
        return RowMeaning.EDGES
    if pair.has_own_key or not (is_named or pair.lead):
        return RowMeaning.NODES
    return RowMeaning.EDGES if pair.lead and not pair.has_gaps else RowMeaning.UNCLEAR


def _judge_numbers(pair: PairEvidence) -> RowMeaning:
    """The columns share numbers, as measurements do by chance."""
    if not pair.lead or pair.has_gaps or pair.variety < 0.3:
        return RowMeaning.NODES
    if pair.paired_names:
        return RowMeaning.EDGES if pair.only_links else RowMeaning.UNCLEAR
    return RowMeaning.UNCLEAR if pair.only_links and pair.overlap >= 0.5 else RowMeaning.NODES
