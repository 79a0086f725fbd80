"""Which columns of an edge list are its weight, its relation and its other numbers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from graphfill.columns.cells import Cells
from graphfill.ingest.edges.end_columns import end_columns
from graphfill.ingest.heads import HEAD_ROWS, MOST_CANDIDATES, head_numbers, head_texts, row_numbers
from graphfill.ingest.names import IDS, TYPE_NAMES, WEIGHTS, named, plain, words
from graphfill.ingest.nouns import is_key
from graphfill.ingest.table import Table

# The last word of a weight's longer name, before any unit in brackets.
_AMOUNTS = {"count", "frequency", "freq", "weight", "strength"}
_DIRECTIONS = {"directed", "undirected", "mixed", "mutual", ""}


@dataclass(frozen=True)
class EdgeRoles:
    """The columns of an edge list. `relation` names each edge's type, and `values` are its other numbers."""

    source: str
    target: str
    weight: str | None = None
    relation: str | None = None
    values: Sequence[str] = ()

    @property
    def ends(self) -> tuple[str, str]:
        return self.source, self.target

    @property
    def columns(self) -> list[str]:
        """All that have a role."""
        names = [self.source, self.target, self.weight, self.relation, *self.values]
        return [name for name in names if name is not None]


def edge_roles(edges: Table, options: Mapping[str, Any], ends: Sequence[str] = ()) -> EdgeRoles:
    """The roles of an edge list's columns. `ends` are the columns of its ends, if keys have settled them."""
    ends = ends or end_columns(edges, options)
    spare = {*ends, *row_numbers(edges), *edges.bookkeeping, *edges.drawing}
    others = [name for name in edges.names if name not in spare and plain(name) not in IDS]
    weight = _told_weight(edges, options["weight"]) if options.get("weight") else _found_weight(edges, others)
    relation = relation_column(edges, [name for name in others if name != weight])
    rest = [name for name in others[:MOST_CANDIDATES] if name not in (weight, relation)]
    values = [name for name in rest if _is_quantity(edges, name)]
    return EdgeRoles(source=ends[0], target=ends[-1], weight=weight, relation=relation, values=values)


def _told_weight(edges: Table, told: str | int) -> str | None:
    if told == "none" and told not in edges.names:
        return None
    return edges.column(told, "--weight")


def _found_weight(edges: Table, others: list[str]) -> str | None:
    """A column called weight, the one that the file declares, or non-negative numbers under a like name."""
    certain = named(others, ("weight", "edgeweight"))
    if certain:
        return edges.weight or certain[0]
    if edges.weight and len(head_numbers(edges, edges.weight)):
        return edges.weight
    for name in named(others, WEIGHTS):
        if min(head_numbers(edges, name), default=-1) >= 0:
            return name
    amounts = [name for name in others if _AMOUNTS.intersection(words(name.partition("(")[0])[-1:])]
    if len(amounts) == 1 and min(head_numbers(edges, amounts[0]), default=0) > 0:
        return amounts[0]
    return None


def relation_column(edges: Table, names: Sequence[str]) -> str | None:
    """The one of these columns that gives each edge's type, if any does."""
    return next((name for name in named(names, TYPE_NAMES) if _holds_relations(edges, name)), None)


def _holds_relations(edges: Table, name: str) -> bool:
    """Gephi's Type is a direction, and a label that seldom repeats is a caption."""
    texts = Cells.of(head_texts(edges, name)).texts.to_pylist()
    if {text.lower() for text in texts} <= _DIRECTIONS:
        return False
    may_be_caption = plain(name) in ("label", "labels") and not name.startswith("~")
    return not may_be_caption or 3 * len(texts) <= min(len(edges.cells), HEAD_ROWS)


def _is_quantity(edges: Table, name: str) -> bool:
    numbers = head_numbers(edges, name)
    return bool(len(numbers) and ((numbers % 1).any() or not is_key(name)))


def declared_direction(edges: Table) -> bool | None:
    """Whether the edges have a direction, if the source or Gephi's column Type says."""
    for name in named(edges.names, ["type"]):
        texts = Cells.of(edges.cells[name]).texts[:3].to_pylist()
        if {text.lower() for text in texts} == {"undirected"}:
            return False
    return edges.directed
