"""What became of a source's rows, as counts. `graph/summary.py` puts them into words."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

from graphfill.ingest.table import Table, added_counts


@dataclass(frozen=True)
class TableSummary:
    """One table of the source. Adding two gives the summary of a table that was read in two parts.

    Attributes
    ----------
    n_rows : the rows that were read
    dropped, merged : reason to a count of rows
    roles : a role, such as "id" or "weight", to the column that has it
    n_unweighted : of an edge list with weights, the edges whose weight is blank
    """

    name: str
    n_rows: int
    dropped: Mapping[str, int] = field(default_factory=dict)
    merged: Mapping[str, int] = field(default_factory=dict)
    roles: Mapping[str, Any] = field(default_factory=dict)
    n_unweighted: int = 0

    @classmethod
    def of(cls, table: Table, **roles: Any) -> Self:
        n_rows = len(table.cells) + sum(table.dropped.values()) + sum(table.merged.values())
        return cls(name=table.name, n_rows=n_rows, dropped=table.dropped, merged=table.merged, roles=roles)

    def __add__(self, other: Self) -> Self:
        return replace(
            self,
            n_rows=self.n_rows + other.n_rows,
            dropped=added_counts(self.dropped, other.dropped),
            merged=added_counts(self.merged, other.merged),
            n_unweighted=self.n_unweighted + other.n_unweighted,
        )

    def with_repeated_edges(self, n_entries: int) -> Self:
        """The summary of an edge list whose remaining rows became `n_entries` distinct ordered pairs."""
        n_kept = self.n_rows - sum(self.dropped.values()) - sum(self.merged.values())
        return self._with_merged("repeats of an earlier edge", n_kept - n_entries)

    def with_shared_pairs(self, n_entries: int, n_pairs: int, n_relations: int) -> Self:
        """The summary of an edge list whose `n_entries` ordered pairs became `n_pairs` undirected ones."""
        reason = "the reverse of another edge" if n_relations == 1 else "a pair that another edge joins"
        return self._with_merged(reason, n_entries - n_pairs)

    def _with_merged(self, reason: str, count: int) -> Self:
        return replace(self, merged=added_counts(self.merged, {reason: int(count)}))

    def to_dict(self) -> dict[str, Any]:
        # The reasons are sorted, since the order in which they turn up depends on how the rows were parted.
        counts = {
            "rows": self.n_rows,
            "dropped": dict(sorted(self.dropped.items())),
            "merged": dict(self.merged),
        }
        if self.n_unweighted:
            counts["without_weight"] = self.n_unweighted
        return {"name": self.name, **counts, **self.roles}


@dataclass(frozen=True)
class IdSummary:
    """How many distinct ids the edges have, how many of them a table has, and despite which respellings."""

    in_edges: int = 0
    matched: int = 0
    respelt: Mapping[str, int] = field(default_factory=dict)

    def __add__(self, other: Self) -> Self:
        return type(self)(
            in_edges=self.in_edges + other.in_edges,
            matched=self.matched + other.matched,
            respelt=added_counts(self.respelt, other.respelt),
        )

    def to_dict(self) -> dict[str, Any]:
        return {
            "in_edges": self.in_edges,
            "matched": self.matched,
            "match_rate": self.matched / self.in_edges if self.in_edges else 1.0,
            "respelt": dict(self.respelt),
        }


class KeySummary(NamedTuple):
    """A foreign key as --key takes it, whether it was found or declared, and the rows that it matches."""

    key: str
    found: bool
    matched: int


@dataclass(frozen=True)
class LoadSummary:
    """`edges` is the edge list, if there was one, and `tables` are the others. `keys` join those.

    `source` is the name of the file, folder or database that was read, without what leads to it.
    """

    source: str | None = None
    edges: TableSummary | None = None
    tables: Sequence[TableSummary] = ()
    ids: IdSummary | None = None
    keys: Sequence[KeySummary] | None = None
    notes: Sequence[str] = ()

    def with_notes(self, *notes: str) -> Self:
        return replace(self, notes=[*self.notes, *notes])

    def to_dict(self) -> dict[str, Any]:
        """The `load` of `Graph.account()`."""
        load: dict[str, Any] = {} if self.source is None else {"source": self.source}
        if self.edges is not None:
            load["edges"] = self.edges.to_dict()
        if len(self.tables) == 1 and self.keys is None:
            load["nodes"] = self.tables[0].to_dict()
        elif self.tables:
            load["tables"] = [table.to_dict() for table in self.tables]
        if self.ids is not None:
            load["ids"] = self.ids.to_dict()
        if self.keys is not None:
            load["keys"] = [key._asdict() for key in self.keys]
        load["notes"] = list(dict.fromkeys(self.notes))
        return load
