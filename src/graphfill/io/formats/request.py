"""What every reader is given, and what it gives back."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from graphfill.ingest.options import asks_for_nodes
from graphfill.ingest.table import Table, TableRole
from graphfill.io.files import MOST_DOCUMENT_BYTES, read_utf8

NamedTables = dict[str, Table]
OtherTables = Callable[[], Sequence[Table]]
"""Gives a graph's other tables. It is called only if a row is in doubt, so it may read them then."""

# The names of sheets and files that say what they hold.
EDGE_NAMES = ("edges", "links", "relationships", "connections")
NODE_NAMES = ("nodes", "vertices", "elements")
ROLES: dict[str, TableRole] = {**dict.fromkeys(EDGE_NAMES, "edges"), **dict.fromkeys(NODE_NAMES, "nodes")}


def no_other_tables() -> Sequence[Table]:
    return ()


@dataclass(frozen=True)
class ReadRequest:
    """A file to read.

    Attributes
    ----------
    role : whether it was given as the graph, as a node table, or is one table among several
    beside : the graph's other tables, whose ids tell a row of data from a header or a note
    with_nodes : whether the user gave node tables too
    is_part : whether it is a part of a table, and so only ever plain rows
    """

    path: Path
    options: Mapping[str, Any]
    role: Literal["graph", "nodes", "table"] = "graph"
    beside: OtherTables = no_other_tables
    with_nodes: bool = False
    is_part: bool = False

    @property
    def may_reshape(self) -> bool:
        """False if the options say that the rows are edges or nodes as they stand."""
        if self.role == "nodes" or self.is_part:
            return False
        names_ends = self.options.get("source") or self.options.get("target")
        names_own_id = self.options.get("id") and not self.with_nodes
        return self.layout is not None or not (names_ends or names_own_id or asks_for_nodes(self.options))

    @property
    def layout(self) -> str | None:
        """What --layout says of the graph's own file."""
        return self.options.get("layout") if self.role == "graph" else None

    def text(self) -> str:
        """The whole of a document, such as a JSON or GML file."""
        return read_utf8(self.path, self.options.get("encoding"), MOST_DOCUMENT_BYTES).decode()


def with_notes(tables: NamedTables, *notes: str) -> NamedTables:
    """`tables` with notes on their source as a whole, which the first one carries."""
    first = next(iter(tables))
    return tables | {first: tables[first].with_notes(*notes)}
