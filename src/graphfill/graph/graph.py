"""The graph that every method takes: ids, edges, attributes and what is known of them."""

from collections.abc import Iterable, Iterator, Mapping
from copy import copy, deepcopy
from dataclasses import replace
from typing import Any, Self, Unpack

import numpy as np
import pandas as pd
import pyarrow as pa

from graphfill.columns import Encoding, Field
from graphfill.columns.cells import MARKERS, Cells
from graphfill.errors import InputError
from graphfill.graph.account import column_details, degree_comparison, describe
from graphfill.ingest import objects
from graphfill.ingest.assembly import Assembly
from graphfill.ingest.names import find_column, some
from graphfill.ingest.node_table import IGNORED, NodeTable
from graphfill.ingest.options import TableOptions
from graphfill.matrices import checked_mask, masked_values, require_same_order, undirected


class Graph:
    """An undirected graph whose nodes have attributes, some or all of them missing.

    Parameters
    ----------
    adjacency : array or sparse matrix of shape (n_nodes, n_nodes)
        Non-negative edge weights. Direction and self-loops are dropped.
    attributes : array or sparse matrix of shape (n_nodes, n_columns), optional
        NaN is missing and zero is a value.
    observed : boolean array of shape (n_nodes,) or (n_nodes, n_columns), optional
        True where a value is known. What lies under a false entry is never read.
    ids : sequence of length n_nodes, default 0, 1, 2, ...
    column_names : sequence of length n_columns, optional

    Attributes
    ----------
    adjacency : float32 CSR array, symmetric and without self-loops
    attributes : float array or CSR array, with zeros in the gaps
    known : boolean array of shape (n_nodes, n_groups)
    groups : integer array of shape (n_columns,)
        Columns that go missing together share a mask: cell (i, j) is known if ``known[i, groups[j]]``.
    ids, column_names : pandas Index
    encoding : Encoding or None
        For a graph made from a table, how its columns became `attributes`.
    labels : array of shape (n_nodes,) or None
        The classes that a benchmark file or a PyG graph came with. No method reads them.

    Examples
    --------
    >>> graph = Graph([[0, 1], [1, 0]], [[1.5], [np.nan]])
    >>> graph.n_edges, graph.observed.tolist()
    (1, [True, False])
    """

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
        adjacency, attributes, observed = map(objects.from_tensor, (adjacency, attributes, observed))
        self.adjacency, directed, self.self_loops = undirected(adjacency)
        self.was_directed = directed is not self.adjacency
        self.relations = {"edges": directed}
        self.edge_values: dict[str, dict[str, np.ndarray]] = {"edges": {}}
        self.node_types = pd.Categorical.from_codes(np.zeros(self.n_nodes, np.int8), ["node"])
        self.auxiliary = np.zeros(self.n_nodes, bool)
        self.attributes, self.known, self.groups = masked_values(attributes, observed, self.n_nodes)
        self.ids = _names(ids, self.n_nodes, "ids")
        self.column_names = _names(column_names, self.n_columns, "column_names")
        self.encoding: Encoding | None = None
        self.node_table: NodeTable | None = None
        self.labels: np.ndarray | None = None
        self.load: dict[str, Any] = {}

    @classmethod
    def from_frames(cls, edges: Any, nodes: Any = None, **options: Unpack[TableOptions]) -> Self:
        """A graph from an edge list and a node table, each a pandas, Polars or Arrow frame.

        The ends, the id and each column's kind are found as for files, and `options` are those of
        `graphfill.read`. The ids may be a pandas index.

        >>> edges = pd.DataFrame({"from": ["a", "b"], "to": ["b", "c"]})
        >>> Graph.from_frames(edges, pd.DataFrame({"id": ["b", "a"], "age": [31, 45]})).ids.tolist()
        ['b', 'a', 'c']
        """
        return cls.from_assembly(objects.from_frames(edges, nodes, options), options)

    @classmethod
    def from_networkx(cls, graph: Any, **options: Unpack[TableOptions]) -> Self:
        """A graph from any NetworkX graph. Its nodes are the ids and their attributes are the table."""
        return cls.from_assembly(objects.from_networkx(graph, options), options)

    @classmethod
    def from_igraph(cls, graph: Any, **options: Unpack[TableOptions]) -> Self:
        """A graph from an igraph graph. The ids are the vertex attribute `name`, if it tells them apart."""
        return cls.from_assembly(objects.from_igraph(graph, options), options)

    @classmethod
    def from_pyg(cls, data: Any, observed: Any = None) -> Self:
        """A graph from a PyG `Data`: its `edge_index`, `edge_weight` and `x`, with `y` as `labels`."""
        objects.require_graph(data, "PyG", "num_nodes")
        graph = cls(objects.pyg_adjacency(data), data.get("x"), observed)
        labels = objects.from_tensor(data.get("y"))
        graph.labels = labels.copy() if np.shape(labels) == (graph.n_nodes,) else None
        return graph

    @classmethod
    def from_assembly(cls, parts: Assembly, options: TableOptions) -> Self:
        """The last step of every reader of tables."""
        graph = cls(parts.adjacency, ids=parts.ids)
        graph.load, graph.node_table = parts.load, parts.table
        if parts.directed is not None:
            graph.was_directed = parts.directed
        if not graph.was_directed:
            graph.relations = {"edges": graph.adjacency}
        if both_ways := parts.adjacency.nnz - graph.n_edges:
            parts.load["edges"]["merged"]["the reverse of another edge"] = both_ways
        graph._encode(
            *parts.table.infer_encoding(
                options, parts.load.get("nodes", parts.load["edges"])["name"], graph.adjacency
            )
        )
        return graph

    def _encode(self, encoding: Encoding, columns: Mapping[str, Cells]) -> None:
        self.attributes, self.known, self.groups = encoding.encode(columns, self.n_nodes)
        self.encoding, self.column_names = encoding, pd.Index(encoding.column_names)

    def _tabular(self) -> tuple[NodeTable, Encoding]:
        if self.node_table is None or self.encoding is None:
            raise InputError("This needs a graph with a node table, but its attributes are a matrix.")
        return self.node_table, self.encoding

    @property
    def table(self) -> pd.DataFrame | None:
        """A copy of the user's table in node order, or None for a matrix. A file's cells are text."""
        return None if self.node_table is None else self.node_table.to_frame(self.node_table.cells, self.ids)

    @property
    def column_weights(self) -> np.ndarray | None:
        """Factors for `attributes` under which no table column dominates the others; None for a matrix."""
        return None if self.encoding is None else self.encoding.column_weights

    @property
    def n_nodes(self) -> int:
        return int(self.adjacency.shape[0])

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
    def type_names(self) -> list[str]:
        """The types of the user's nodes, without those of auxiliary nodes."""
        return list(self.node_types.categories)

    @property
    def relation_names(self) -> list[str]:
        return list(self.relations)

    def applies(self, field: Field) -> np.ndarray:
        """True for each node of a type that has this table column."""
        return ~self.auxiliary

    def gaps(self, field: Field) -> np.ndarray:
        """True for each node whose cell in this table column is blank or marked as missing."""
        cells = self._tabular()[0].columns([field.name]).get(field.name)
        return np.zeros(self.n_nodes, bool) if cells is None else ~field.clean(cells).present

    def hide(self, keep: np.ndarray) -> Self:
        """A copy in which only the values where `keep` is true are still known.

        `keep` is per node, or per cell: of `attributes` for a matrix, of `encoding.fields` for a table.
        A table's levels and statistics are learned again from what is left.
        """
        graph = copy(self)
        if self.encoding is None:
            keep = checked_mask(keep, self.attributes.shape) & self.observed.reshape(self.n_nodes, -1)
            graph.attributes, graph.known, graph.groups = masked_values(self.attributes, keep, self.n_nodes)
            return graph
        table, names = self._tabular()[0], [field.name for field in self.encoding.fields]
        shape = (self.n_nodes, len(names))
        keep = np.broadcast_to(checked_mask(keep, shape), shape)
        graph.node_table = table.blanked(dict(zip(names, keep.T, strict=True)))
        columns = graph.node_table.columns(names)
        graph._encode(self.encoding.fitted(columns), columns)
        return graph

    def with_encoding(self, encoding: Encoding) -> Self:
        """This graph with its table encoded as another's was. An unseen category counts as unknown."""
        encoding = encoding.spelt_like(self._tabular()[1])
        if encoding == self.encoding:
            return self
        table, names = self._tabular()[0], [field.name for field in encoding.fields]
        columns = table.columns(names)
        if names and not columns and table.cells.num_columns > 1:
            raise InputError(
                f"The node table has none of the columns that the model was fitted to: {some(names)}."
            )
        graph = copy(self)
        graph._encode(encoding, columns)
        return graph

    def take_labels(self, name: str) -> tuple[Self, np.ndarray]:
        """This graph without a column among its attributes, and the column's values, None where unknown.

        The name "labels" also finds the `labels` of a benchmark file.
        """
        graph = copy(self)
        graph.labels = None
        if name == "labels" and self.labels is not None:
            return graph, self.labels.astype(object)
        if self.node_table is None:
            raise InputError(f"The graph has no labels called {name!r}. An .npz file keeps them as 'labels'.")
        table, encoding = self._tabular()
        name = find_column(table.cells.column_names, name, "--labels", "The node table")
        fields = {field.name: field for field in encoding.fields}
        cells = table.columns([name])[name]
        cells = fields.pop(name).clean(cells) if name in fields else cells.without(MARKERS)
        graph.node_table = replace(table, cells=table.cells.drop_columns([name] * (name != table.id_column)))
        graph._encode(Encoding(fields.values(), encoding.carried), table.columns(fields))
        return graph, cells.spread(np.array(cells.texts.to_pylist(), object), None)

    def filled_blocks(self, blocks: Iterable[np.ndarray]) -> Iterator[pa.Table]:
        """The filled table in runs of rows, for a file: known cells keep their text, and fills match it.

        `blocks` are dense estimates of consecutive rows of `attributes`.
        """
        table, encoding = self._tabular()
        return table.filled(encoding, blocks)

    def filled_table(self, blocks: Iterable[np.ndarray]) -> pd.DataFrame:
        """The user's table with its gaps filled from `blocks`, and its columns of numbers numeric."""
        table, encoding = self._tabular()
        return table.to_frame(pa.concat_tables(self.filled_blocks(blocks)), self.ids, encoding.fields)

    def account(self) -> dict[str, Any]:
        """What the graph holds and how it was loaded, ready for JSON."""
        shares = self.known.mean(axis=0)[self.groups]
        if self.node_table is None:
            details = {
                str(name): {"kind": "number", "missing": float(1 - share), "role": "filled", "note": ""}
                for name, share in zip(self.column_names, shares, strict=True)
            }
        else:
            details = column_details(*self._tabular(), shares)
        return {
            "nodes": self.n_nodes,
            "edges": self.n_edges,
            "isolated_nodes": int((self.degrees == 0).sum()),
            "nodes_without_attributes": int((~self.has_attributes).sum()),
            "columns": {
                name: detail["kind"] for name, detail in details.items() if detail["role"] != IGNORED
            },
            "column_details": details,
            "weighted": bool((self.adjacency.data != 1).any()),
            "directed_input": self.was_directed,
            "degree": degree_comparison(self.degrees, self.has_attributes),
            "load": deepcopy(self.load),
        }

    def summary(self, full: bool = False) -> str:
        """The account in words; `full` gives a line to each column."""
        return describe(self.account(), full)

    def __str__(self) -> str:
        return self.summary()

    def __repr__(self) -> str:
        direction = "; directed input, treated as undirected" if self.was_directed else ""
        return (
            f"Graph({self.n_nodes:,} nodes, {self.n_edges:,} edges, {self.n_columns:,} attribute columns, "
            f"{self.n_nodes - self.has_attributes.sum():,} nodes without attributes{direction})"
        )


def _names(names: Any, count: int, argument: str) -> pd.Index:
    if names is None:
        return pd.RangeIndex(count)
    index = pd.Index(names, tupleize_cols=False)
    if len(index) != count:
        raise InputError(f"`{argument}` has {len(index)} entries, but {count} are needed.")
    if index.has_duplicates:
        raise InputError(f"`{argument}` repeats {index[index.duplicated()][0]!r}.")
    return index
