"""What every reader is given, and what it gives back."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from graphfill.ingest.options import asks_for_nodes
from graphfill.ingest.table import Table
from graphfill.io.files import MOST_DOCUMENT_BYTES, read_utf8

Tables = dict[str, Table]
# The names of sheets and files that say what they hold.
EDGE_NAMES = ("edges", "links", "relationships", "connections")
NODE_NAMES = ("nodes", "vertices", "elements")
ROLES: dict[str, Literal["edges", "nodes"]] = {
    **dict.fromkeys(EDGE_NAMES, "edges"),
    **dict.fromkeys(NODE_NAMES, "nodes"),
}


@dataclass(frozen=True)
class Request:
    """A file to read as the graph, as a node table, or as one table among several.

    `beside` has the graph's other tables, whose ids tell a row of data from a header. It is consumed only
    if the first row is in doubt, so it may read them lazily. A part of a table is only ever plain rows.
    """

    path: Path
    options: Mapping[str, Any]
    role: Literal["graph", "nodes", "table"]
    beside: Iterable[Table] = ()
    is_part: bool = False

    @property
    def may_reshape(self) -> bool:
        """False if the options say that the rows are edges or nodes as they stand."""
        names_ends = self.options.get("source") or self.options.get("target")
        names_own_id = self.options.get("id") and not self.options.get("nodes")
        told = names_ends or names_own_id or asks_for_nodes(self.options)
        return self.role != "nodes" and not self.is_part and not told

    def text(self) -> str:
        """The whole of a document, such as a JSON or GML file."""
        return read_utf8(self.path, self.options.get("encoding"), MOST_DOCUMENT_BYTES).decode()
