"""The diagram of a graph's node types, or a database's tables, and the relations between them.

Each type is a box, with a row for each relation that leaves it. The boxes are stacked, and connectors run in
lanes beside them, so no label can cover another at any width.
"""

from dataclasses import dataclass, field
from typing import Any

import networkx as nx

from graphfill.report.wording import clip

MOST_DRAWN_TYPES = 30
MOST_DRAWN_RELATIONS = 12


@dataclass
class SchemaRelation:
    name: str
    target: str
    edges: int
    directed: bool
    row: int = 0


@dataclass
class SchemaBox:
    name: str
    nodes: int
    row: int
    relations: list[SchemaRelation]
    relations_left_out: int


@dataclass
class SchemaConnector:
    """A line from each of the `source_rows` to the `target_row`. Lane 0 is the nearest to the boxes."""

    target_row: int
    source_rows: list[int] = field(default_factory=list)
    has_arrow: bool = True
    lane: int = 0

    @property
    def first_row(self) -> int:
        return min(self.target_row, *self.source_rows)

    @property
    def last_row(self) -> int:
        return max(self.target_row, *self.source_rows)


@dataclass
class SchemaDiagram:
    boxes: list[SchemaBox]
    connectors: list[SchemaConnector]
    n_lanes: int
    types_left_out: int


def schema_diagram(load: dict[str, Any]) -> SchemaDiagram | None:
    """None for a graph of one type. Rows are numbered from 1, as in a CSS grid."""
    sizes = load["node_types"]
    if len(sizes) < 2:
        return None
    largest = sorted(sizes, key=sizes.get, reverse=True)[:MOST_DRAWN_TYPES]
    leaving = _relations_by_source(load["relations"], largest)

    boxes = {}
    row = 1
    for name in _linked_types_together(leaving):
        drawn = leaving[name][:MOST_DRAWN_RELATIONS]
        left_out = len(leaving[name]) - len(drawn)
        boxes[name] = SchemaBox(clip(name), sizes[name], row, relations=drawn, relations_left_out=left_out)
        for relation in drawn:
            row += 1
            relation.row = row
        row += 1

    connectors = _connectors(boxes)
    _assign_lanes(connectors)
    return SchemaDiagram(
        boxes=list(boxes.values()),
        connectors=connectors,
        n_lanes=1 + max((connector.lane for connector in connectors), default=0),
        types_left_out=len(sizes) - len(largest),
    )


def _relations_by_source(relations: dict[str, Any], types: list[str]) -> dict[str, list[SchemaRelation]]:
    leaving: dict[str, list[SchemaRelation]] = {name: [] for name in types}
    for name, relation in relations.items():
        for source, target, count in relation["between"]:
            if source in leaving and target in leaving:
                label = clip(name.removeprefix(f"{source}."))
                leaving[source].append(SchemaRelation(label, target, count, directed=relation["directed"]))
    return leaving


def _linked_types_together(leaving: dict[str, list[SchemaRelation]]) -> list[str]:
    """The Cuthill-McKee order, which keeps the connectors short."""
    names = list(leaving)
    # Numbers, since NetworkX breaks ties in the order of a set, which for texts differs from run to run.
    links = nx.empty_graph(len(names))
    for source, relations in leaving.items():
        links.add_edges_from((names.index(source), names.index(relation.target)) for relation in relations)
    return [names[number] for number in nx.utils.cuthill_mckee_ordering(links)]


def _connectors(boxes: dict[str, SchemaBox]) -> list[SchemaConnector]:
    """All the relations that lead to one type share a connector."""
    connectors: dict[str, SchemaConnector] = {}
    for box in boxes.values():
        for relation in box.relations:
            connector = connectors.setdefault(relation.target, SchemaConnector(boxes[relation.target].row))
            connector.source_rows.append(relation.row)
            if not relation.directed:
                connector.has_arrow = False
    return list(connectors.values())


def _assign_lanes(connectors: list[SchemaConnector]) -> None:
    """Shortest first, each takes the nearest lane that is free along its rows."""
    placed: list[SchemaConnector] = []
    for connector in sorted(connectors, key=lambda own: own.last_row - own.first_row):
        taken = {
            other.lane
            for other in placed
            if other.first_row <= connector.last_row and connector.first_row <= other.last_row
        }
        while connector.lane in taken:
            connector.lane += 1
        placed.append(connector)
