"""What the reader asks of a dialect."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

from graphfill.ingest.table import ForeignKey, Table


@dataclass
class Catalogue:
    """The names of all that can be read, in the database's order.

    Attributes
    ----------
    on_request : those of `names` that are read only if --table asks for them, such as views
    notes : what the user should know of the tables that are left out
    """

    names: list[str]
    on_request: set[str]
    notes: list[str]


class Snapshot(ABC):
    """A database in one read-only transaction."""

    @abstractmethod
    def catalogue(self) -> Catalogue: ...

    @abstractmethod
    def read_table(self, name: str, bytes_held: int) -> Table:
        """The table with its primary key. `bytes_held` is the size of the tables that were read before."""

    @abstractmethod
    def foreign_keys(self, name: str) -> list[ForeignKey]:
        """The table's declared keys to tables of the catalogue."""


def quoted(*names: str) -> str:
    """SQL identifiers, with commas between them."""
    return ", ".join('"' + name.replace('"', '""') + '"' for name in names)
