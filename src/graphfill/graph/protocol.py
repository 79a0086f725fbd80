"""What a method may ask of any graph, in memory or partitioned."""

from collections.abc import Mapping, Sequence
from typing import Any, Protocol, Self

import numpy as np
import pandas as pd
import pyarrow as pa

from graphfill.columns import Encoding, Field
from graphfill.ingest.node_table import NodeTable


class GraphLike(Protocol):
    """A graph's sizes and names. Its arrays with a row per node or edge are reached through a workspace."""

    @property
    def n_nodes(self) -> int: ...

    @property
    def n_edges(self) -> int:
        """Distinct undirected pairs."""

    @property
    def n_columns(self) -> int:
        """Encoded columns."""

    @property
    def type_names(self) -> list[str]:
        """The types of the user's nodes."""

    @property
    def relation_names(self) -> list[str]: ...

    @property
    def groups(self) -> np.ndarray:
        """Integers of shape (n_columns,): the columns that go missing together share a number."""

    @property
    def column_names(self) -> pd.Index: ...

    @property
    def column_weights(self) -> np.ndarray | None: ...

    @property
    def encoding(self) -> Encoding | None: ...

    @property
    def ids(self) -> Any:
        """Indexed with an array of row numbers, it gives those nodes' ids."""

    @property
    def options(self) -> Mapping[str, Any]:
        """The reading options."""

    def tabular(self) -> tuple[NodeTable, Encoding]:
        """The node table and its encoding. A partitioned graph's table has no rows."""

    def find_fields(self, name: str, flag: str = "columns") -> list[Field]:
        """The modelled columns that a user means by a name."""

    def cells(self, names: Sequence[str], rows: np.ndarray) -> pa.Table:
        """The user's cells in these columns, for row numbers of shape (n_rows,)."""

    def with_encoding(self, encoding: Encoding) -> Self:
        """This graph with its table encoded as another's was."""

    def summary(self) -> str:
        """What the graph holds and how it was loaded, in words."""
