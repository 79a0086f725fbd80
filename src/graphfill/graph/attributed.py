"""A graph's arrays, and what can be read off them. `Graph` adds the ways to make, vary and export one."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from graphfill.columns import Encoding, Field
from graphfill.errors import InputError
from graphfill.graph.origin import Origin
from graphfill.ingest.node_table import NodeTable
from graphfill.ingest.table import Table
from graphfill.ingest.tensors import from_tensor
from graphfill.matrices import masked_values, require_same_order, undirected


class AttributedGraph:
    """Edges, attributes and their mask. `Graph` describes the parameters and the attributes."""

    def __init__(
        self,
        adjacency: Any,
        attributes: Any = None,
        observed: Any = None,
        *,
        ids: Any = None,
        column_names: Any = None,
    ) -> None:
        require_same_order(adjacency, attributes, observed)
        structure = undirected(from_tensor(adjacency))
        self.adjacency = structure.adjacency
        self.relations = {"edges": structure.directed}
        self.edge_values: dict[str, dict[str, np.ndarray]] = {"edges": {}}
        self.was_directed = structure.directed is not structure.adjacency
        self.declares_direction = self.was_directed

        values = masked_values(from_tensor(attributes), from_tensor(observed), self.n_nodes)
        self.attributes = values.attributes
        self.known = values.known
        self.groups = values.groups

        self.ids = _checked_names(ids, self.n_nodes, "ids")
        self.column_names = _checked_names(column_names, self.n_columns, "column_names")
        self.node_types = pd.Categorical.from_codes(np.zeros(self.n_nodes, np.int8), ["node"])
        self.auxiliary = np.zeros(self.n_nodes, bool)
        self.labels: np.ndarray | None = None
        self.node_table: NodeTable | None = None
        self.encoding: Encoding | None = None
        self.origin = Origin()

    @property
    def n_nodes(self) -> int:
        return int(self.adjacency.shape[0])

    @property
    def n_shown(self) -> int:
        """The nodes that results show: all but the auxiliary ones, which come last."""
        return int(np.count_nonzero(~self.auxiliary))

    @property
    def n_edges(self) -> int:
        """Distinct undirected pairs."""
        return int(self.adjacency.nnz // 2)

    @property
    def n_columns(self) -> int:
        """Columns of `attributes`; a table's categories, lists and texts take several each."""
        return int(self.attributes.shape[1])

    @property
    def degrees(self) -> np.ndarray:
        """Each node's number of neighbours."""
        return np.diff(self.adjacency.indptr)

    @property
    def has_attributes(self) -> np.ndarray:
        """True for each node with at least one known value."""
        return np.asarray(self.known.any(axis=1))

    @property
    def observed(self) -> np.ndarray:
        """The mask: per node if only whole rows are missing, else per cell of `attributes`."""
        return self.known[:, 0] if self.known.shape[1] == 1 else self.known[:, self.groups]

    @property
    def column_weights(self) -> np.ndarray | None:
        """Factors for `attributes` under which no table column dominates the others; None for a matrix."""
        return None if self.encoding is None else self.encoding.column_weights

    @property
    def type_names(self) -> list[str]:
        """The types of the user's nodes, without those of auxiliary nodes."""
        first_added = self.node_types.codes[self.auxiliary].min(initial=len(self.node_types.categories))
        return list(self.node_types.categories[:first_added])

    @property
    def relation_names(self) -> list[str]:
        return list(self.relations)

    @property
    def options(self) -> Mapping[str, Any]:
        """The reading options, with those added that make a later file be read in the same way."""
        return self.origin.options

    @property
    def sources(self) -> Mapping[str, Table]:
        """The user's tables by name, if keys joined them."""
        return self.origin.sources

    @property
    def table(self) -> pd.DataFrame | dict[str, pd.DataFrame] | None:
        """A copy of the user's table, or one per type; None for a matrix. A file's cells are text."""
        if self.node_table is None:
            return None
        return self.node_table.to_frames(self.node_table.cells[: self.n_shown], self.ids)

    def tabular(self) -> tuple[NodeTable, Encoding]:
        """The node table and its encoding, for a step that a matrix of attributes does not serve."""
        if self.node_table is None or self.encoding is None:
            raise InputError("This needs a graph with a node table, but its attributes are a matrix.")
        return self.node_table, self.encoding

    def find_fields(self, name: str, flag: str = "columns") -> list[Field]:
        """The modelled columns that a user means: `GenreId`, in any spelling, or `Track.GenreId`."""
        table, encoding = self.tabular()
        return table.find_fields(encoding, name, flag)

    def cells(self, names: Sequence[str], rows: np.ndarray) -> pa.Table:
        """The user's cells in these columns and rows; null where a column does not apply or is absent."""
        table, _ = self.tabular()
        return table.take(names, rows)

    def applies(self, field: Field) -> np.ndarray:
        """True for each node of a type that has this table column."""
        types = self.node_types.categories
        has_column = types.isin(field.node_types or types)
        return np.asarray(has_column[self.node_types.codes] & ~self.auxiliary)

    def gaps(self, field: Field) -> np.ndarray:
        """True for each node that has this table column, and whose cell is blank or marked as missing."""
        table, _ = self.tabular()
        cells = table.columns([field.name]).get(field.name)
        if cells is None:
            return np.zeros(self.n_nodes, bool)
        return ~field.clean(cells).present & self.applies(field)


def _checked_names(names: Any, count: int, argument: str) -> pd.Index:
    if names is None:
        return pd.RangeIndex(count)
    index = pd.Index(names, tupleize_cols=False)
    if len(index) != count:
        raise InputError(f"`{argument}` has {len(index)} entries, but {count} are needed.")
    if index.has_duplicates:
        raise InputError(f"`{argument}` repeats {index[index.duplicated()][0]!r}.")
    return index
