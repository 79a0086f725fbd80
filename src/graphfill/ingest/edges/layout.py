"""Settle how an edge list is read. One machine does it on all rows, and Dask on a sample, with this code."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from graphfill.columns.decimals import usual_decimal
from graphfill.errors import InputError
from graphfill.ingest.edges.end_lists import ListedEnds, find_listed_ends, with_a_row_per_end
from graphfill.ingest.edges.end_types import EndTypes, find_end_types
from graphfill.ingest.edges.ends import Ends, read_ends
from graphfill.ingest.edges.relation_names import ONLY_RELATION, relation_names, type_tally
from graphfill.ingest.edges.roles import EdgeRoles, declared_direction
from graphfill.ingest.edges.ties import tie_candidates, tie_column
from graphfill.ingest.names import IDS, WEIGHTS, named
from graphfill.ingest.options import listed
from graphfill.ingest.table import Table
from graphfill.ingest.type_labels import without_other_types


@dataclass(frozen=True)
class EdgeLayout:
    """How each row of an edge list is read, whichever part of the list it is in.

    Attributes
    ----------
    relations : their names; with a column of them, the last takes the rows that have none of the others
    directed : as the source declares it
    two_mode : whether the two ends are always of different types
    lists_non_ties : whether a row whose weight is blank is no edge, as one whose weight is 0 never is
    is_signed : whether some weight is negative, so that the weights are kept as values
    decimal : the decimal mark of a node table that was saved in the same way
    """

    roles: EdgeRoles
    relations: Sequence[str] = (ONLY_RELATION,)
    listed_ends: ListedEnds = field(default_factory=dict)
    directed: bool | None = None
    two_mode: bool = False
    lists_non_ties: bool = False
    is_signed: bool = False
    decimal: str | None = None

    def used_columns(self) -> dict[str, Any]:
        """The roles as the summary of the load has them."""
        roles = self.roles
        return {
            "source": roles.source,
            "target": roles.target,
            "weight": None if self.is_signed else roles.weight,
            "relation": roles.relation,
            "values": [*roles.values, roles.weight] if self.is_signed else list(roles.values),
        }

    def notes(self, place: str) -> list[str]:
        """What was assumed of the edge list called `place`."""
        notes = [
            f"Cells of {name!r} in {place} name several nodes, and give an edge to each."
            for name in self.listed_ends
        ]
        if self.lists_non_ties:
            notes.append(
                f"In {place}, a 0 or a blank in {self.roles.weight!r} is read as no tie. "
                "--weight none keeps those rows."
            )
        if self.is_signed:
            notes.append(f"{self.roles.weight!r} has negative numbers, so it informs and is not a weight.")
        return notes


@dataclass(frozen=True)
class SettledEdges:
    """The layout, and what was worked out on the way to it.

    Attributes
    ----------
    edges : the rows, with one for each listed end, and only of the types asked for
    tie_candidates : the columns in which a 0 or a blank would mean no tie, if the rows were all pairs
    found_options : what the values showed, for a saved model to repeat, since later files may show less
    """

    layout: EdgeLayout
    edges: Table
    ends: Ends
    end_types: EndTypes
    tie_candidates: list[str]
    found_options: dict[str, str]


def settle_edges(
    edges: Table, roles: EdgeRoles, nodes: Sequence[Table], options: Mapping[str, Any]
) -> SettledEdges:
    """`roles` are what the head of `edges` shows, and `nodes` are the tables that its ends name."""
    if not nodes and (options.get("node_type") or options.get("id") is not None):
        raise InputError("--id and --node-type describe a node table, but none was given with --nodes.")
    listed_ends = find_listed_ends(edges, roles, nodes)
    edges = with_a_row_per_end(edges, listed_ends)
    edges = without_other_types(edges, listed(options.get("edge_type")), "edge")
    ends = read_ends(edges, roles)
    end_types = find_end_types(edges, roles, ends, nodes, options)

    candidates = tie_candidates(edges, roles, ends, end_types.two_mode, options)
    ties = tie_column(edges, candidates, ends, end_types.two_mode)
    if ties is not None:
        relation = None if roles.relation == ties else roles.relation
        roles = replace(roles, weight=ties, relation=relation, values=[x for x in roles.values if x != ties])
    layout = EdgeLayout(
        roles=roles,
        listed_ends=listed_ends,
        directed=declared_direction(edges),
        two_mode=end_types.two_mode,
        lists_non_ties=ties is not None,
    )
    if roles.relation is not None:
        layout = replace(layout, relations=relation_names([type_tally(edges.cells[roles.relation])]))
    if share_decimal_mark(edges, nodes):
        layout = replace(
            layout, decimal=usual_decimal(nodes[0].cells.drop_columns(named(nodes[0].names, IDS)))
        )
    return SettledEdges(
        layout=layout,
        edges=edges,
        ends=ends,
        end_types=end_types,
        tie_candidates=candidates,
        found_options=_found_options(edges, roles, end_types),
    )


def share_decimal_mark(edges: Table, nodes: Sequence[Table]) -> bool:
    """Whether both files have semicolons, so that the decimal mark of one may speak for the other."""
    return bool(nodes) and edges.notation == nodes[0].notation == "semicolons"


def _found_options(edges: Table, roles: EdgeRoles, end_types: EndTypes) -> dict[str, str]:
    found = {}
    if end_types.type_column is not None:
        found["type_column"] = end_types.type_column
    if edges.ends:
        return found
    if roles.weight is not None and not named([roles.weight], WEIGHTS):
        found["weight"] = roles.weight
    types = list(end_types.tables)
    if len(types) == 2 and end_types.two_mode and not end_types.vary_by_row:
        found["source"] = roles.source
        found["target"] = roles.target
        found["end_types"] = f"{types[end_types.sources]},{types[end_types.targets]}"
    return found
