"""A graph's columns by node type, as plain numbers."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from graphfill.columns import Field
from graphfill.compute import Tall
from graphfill.compute.typed import EdgeSet, NodeSet, Step, TypedGraph
from graphfill.graph.protocol import GraphLike

MOST_DENSE_LEVELS = 12
"""A category with more levels is only ever handled as a sparse array."""
WIDE_BLOCK = "the wide block"
"""Stands for all of a type's wide columns, where a column's name is expected."""

Types = tuple[str, ...]


class Tables:
    """The encoded columns of a graph, and its nodes and edges by type."""

    def __init__(self, graph: GraphLike, typed: TypedGraph) -> None:
        assert graph.encoding is not None
        self.graph = graph
        self.typed = typed
        self.fields = {field.name: field for field in graph.encoding.fields}
        self._by_type: dict[str, list[Field]] = {name: [] for name in graph.type_names}
        for field in graph.encoding.fields:
            for name in self.home_of(field):
                self._by_type.setdefault(name, []).append(field)
        self._cells: dict[tuple[Types, tuple[str, ...]], Tall] = {}

    def home_of(self, field: Field) -> Types:
        """The types of node that have this column."""
        return tuple(field.node_types or self.graph.type_names)

    def fields_of(self, types: Types) -> list[Field]:
        fields = {field.name: field for name in types for field in self._by_type.get(name, [])}
        return [field for field in fields.values() if not field.empty]

    def plain_fields(self, types: Types) -> list[Field]:
        """The columns with one value to a cell."""
        kinds = ("number", "date", "category")
        return [field for field in self.fields_of(types) if field.kind in kinds and not field.wide]

    def nodes(self, types: Types) -> NodeSet:
        return self.typed.nodes(types)

    def edges_back(self, home: Types, path: Sequence[Step]) -> list[tuple[Step, EdgeSet]]:
        """Each step of a path with its edges, the last step first."""
        starts = [home, *(step.ends for step in path[:-1])]
        pairs = [(step, self.typed.edges(start, step)) for start, step in zip(starts, path, strict=False)]
        return pairs[::-1]

    def cells(self, types: Types, names: tuple[str, ...]) -> Tall:
        """A float32 column for each: an encoded number or date, or the position of a level; NaN in gaps."""
        if (types, names) not in self._cells:
            fields = [self.fields[name] for name in names]
            nodes = self.nodes(types)
            decoder = _Decoder.of(fields, self.graph.groups)
            self._cells[types, names] = nodes.map(decoder.cells, nodes.attributes, nodes.known, nodes.member)
        return self._cells[types, names]

    def sparse_cells(self, types: Types, name: str) -> Tall:
        """The encoded columns of a category, a list, a text or the `WIDE_BLOCK`, as a CSR array."""
        columns: np.ndarray | slice
        if name == WIDE_BLOCK:
            columns = np.array([field.start for field in self.fields_of(types) if field.wide], int)
        else:
            columns = self.fields[name].columns
        nodes = self.nodes(types)
        return nodes.map(_sparse_columns, nodes.attributes, columns=columns)

    def is_known(self, field: Field) -> Tall:
        """For the nodes of the column's types, whether the model has their value."""
        nodes = self.nodes(self.home_of(field))
        return nodes.map(_is_known, nodes.known, nodes.member, group=int(self.graph.groups[field.start]))


def end_of(home: Types, path: Sequence[Step]) -> Types:
    return path[-1].ends if path else home


class _Decoder(NamedTuple):
    """``attributes @ selection`` gives each column's number, or the position of its level."""

    selection: sparse.csr_array
    groups: np.ndarray

    @classmethod
    def of(cls, fields: Sequence[Field], groups: np.ndarray) -> "_Decoder":
        rows = np.concatenate([np.zeros(0, int), *(field.start + np.arange(field.width) for field in fields)])
        columns = np.repeat(np.arange(len(fields)), [field.width for field in fields]).astype(int)
        factors = [np.arange(field.width) if field.kind == "category" else [1] for field in fields]
        entries = (np.concatenate([[], *factors]).astype(np.float32), (rows, columns))
        selection = sparse.csr_array(entries, (len(groups), len(fields)))
        return cls(selection=selection, groups=groups[[field.start for field in fields]])

    def cells(
        self, attributes: np.ndarray | sparse.csr_array, known: np.ndarray, member: np.ndarray
    ) -> np.ndarray:
        product = attributes @ self.selection
        values = product.toarray() if sparse.issparse(product) else product
        return np.where(known[:, self.groups] & member[:, None], values, np.nan).astype(np.float32)


def _sparse_columns(
    attributes: np.ndarray | sparse.csr_array, *, columns: np.ndarray | slice
) -> sparse.csr_array:
    return sparse.csr_array(attributes[:, columns], dtype=np.float32)


def _is_known(known: np.ndarray, member: np.ndarray, *, group: int) -> np.ndarray:
    return known[:, group] & member
