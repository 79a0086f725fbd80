"""The graph that every method takes: ids, edges, attributes and what is known of them."""

from collections.abc import Callable, Mapping
from copy import copy
from dataclasses import replace
from typing import Any, Self, Unpack

import numpy as np
import pandas as pd
from scipy import sparse

from graphfill.columns import Encoding
from graphfill.columns.cells import MARKERS
from graphfill.errors import InputError
from graphfill.graph import account, exports, summary
from graphfill.graph.attributed import AttributedGraph
from graphfill.graph.encoded_table import (
    EncodedTable,
    adapted_table,
    inferred_table,
    with_cells_hidden,
    without_column,
)
from graphfill.graph.origin import Origin
from graphfill.graph.relations import relation_matrices, unlinked_relations
from graphfill.ingest.assembly import frames, libraries, pyg
from graphfill.ingest.assembly.finishing import Assembly
from graphfill.ingest.edges.relations import Relation
from graphfill.ingest.encoding import model_encoding
from graphfill.ingest.options import TableOptions, check_options
from graphfill.matrices import Structure, Values, checked_mask, masked_values, undirected, union
from graphfill.utils.wording import some


class Graph(AttributedGraph):
    """A graph whose nodes have attributes, some or all of them missing.

    Parameters
    ----------
    adjacency : array or sparse matrix of shape (n_nodes, n_nodes)
        Non-negative edge weights. Self-loops are dropped, and the direction is kept in `relations`.
    attributes : array or sparse matrix of shape (n_nodes, n_columns), optional
        NaN is missing and zero is a value.
    observed : boolean array of shape (n_nodes,) or (n_nodes, n_columns), optional
        True where a value is known. What lies under a false entry is never read.
    ids : sequence of length n_nodes, default 0, 1, 2, ...
    column_names : sequence of length n_columns, optional

    Attributes
    ----------
    adjacency : float32 CSR array, symmetric and without self-loops
        The undirected union of the relations.
    relations : dict from a name to a float32 CSR array of shape (n_nodes, n_nodes)
        Each kind of edge, from row to column. An undirected one is symmetric.
    edge_values : dict from a relation to a dict from a column to floats aligned with that CSR's `data`
    was_directed, declares_direction : bool
        Whether some relation has a direction, and whether the source says so. A plain edge list does not.
    node_types : pandas Categorical of length n_nodes
    auxiliary : boolean array of shape (n_nodes,)
        The nodes that `link_by` added. They come last, and no result shows them.
    attributes : float array or CSR array, with zeros in the gaps
    known : boolean array of shape (n_nodes, n_groups)
    groups : integer array of shape (n_columns,)
        Columns that go missing together share a mask: cell (i, j) is known if ``known[i, groups[j]]``.
    ids, column_names : pandas Index
        Each node type has its own ids, so two types may have the same one.
    encoding : Encoding or None
        For a graph made from a table, how its columns became `attributes`.
    labels : array of shape (n_nodes,) or None
        The classes that a benchmark file or a PyG graph came with. No method reads them.
    origin : Origin
        What the reader knew of the source, for the summary and the writers.

    Examples
    --------
    >>> graph = Graph([[0, 1], [1, 0]], [[1.5], [np.nan]])
    >>> graph.n_edges, graph.observed.tolist()
    (1, [True, False])
    """

    @classmethod
    def from_frames(cls, edges: Any, nodes: Any = None, **options: Unpack[TableOptions]) -> Self:
        """A graph from an edge list and a node table, or a dict of node tables by type.

        Each is a pandas, Polars or Arrow frame. The ends, the id and each column's kind are found as for
        files, and `options` are those of `graphfill.read`. The ids may be a pandas index.

        >>> edges = pd.DataFrame({"from": ["a", "b"], "to": ["b", "c"]})
        >>> Graph.from_frames(edges, pd.DataFrame({"id": ["b", "a"], "age": [31, 45]})).ids.tolist()
        ['b', 'a', 'c']
        """
        return cls.from_assembly(frames.from_frames(edges, nodes, check_options(options)), options)

    @classmethod
    def from_tables(cls, tables: Mapping[str, Any], **options: Unpack[TableOptions]) -> Self:
        """A graph from named frames, as of a database: a row is a node, and the keys give the edges."""
        return cls.from_assembly(frames.from_tables(tables, check_options(options)), options)

    @classmethod
    def from_table(cls, table: Any, /, **options: Unpack[TableOptions]) -> Self:
        """A graph from one frame of nodes, with the edges that `near` and `link_by` ask for, if any."""
        return cls.from_assembly(frames.from_table(table, check_options(options)), options)

    @classmethod
    def from_biadjacency(cls, matrix: Any, nodes: Any = None, **options: Unpack[TableOptions]) -> Self:
        """A graph from a two-mode matrix, whose rows are one type of node and whose columns are another.

        The types are "row" and "column", or those of `end_types`. `nodes` is a dict of frames by type.
        """
        return cls.from_assembly(frames.from_biadjacency(matrix, nodes, check_options(options)), options)

    @classmethod
    def from_networkx(cls, graph: Any, **options: Unpack[TableOptions]) -> Self:
        """A graph from any NetworkX graph. Its nodes are the ids and their attributes are the table."""
        return cls.from_assembly(libraries.from_networkx(graph, check_options(options)), options)

    @classmethod
    def from_igraph(cls, graph: Any, **options: Unpack[TableOptions]) -> Self:
        """A graph from an igraph graph. The ids are the vertex attribute `name`, if it tells them apart."""
        return cls.from_assembly(libraries.from_igraph(graph, check_options(options)), options)

    @classmethod
    def from_pyg(cls, data: Any, observed: Any = None) -> Self:
        """A graph from a PyG `Data`, with `y` as `labels`, or from a `HeteroData` with a mask per type.

        The edges are `edge_index` or `adj_t`, and their weights `edge_weight` or a one-column `edge_attr`.
        """
        libraries.require_graph(data, "PyG", "num_nodes")
        if hasattr(data, "edge_types"):
            graph = cls.from_assembly(pyg.from_hetero(data, {} if observed is None else observed), {})
            graph.labels = pyg.hetero_labels(data)
            return graph
        relation = pyg.pyg_relation(data, (data.num_nodes, data.num_nodes))
        graph = cls(relation.matrix, data.get("x"), data.get("observed") if observed is None else observed)
        graph.edge_values = {"edges": relation.values}
        graph.labels = pyg.pyg_labels(data, graph.n_nodes)
        return graph

    @classmethod
    def from_assembly(cls, parts: Assembly, given_options: Mapping[str, Any]) -> Self:
        """The last step of every reader of tables."""
        n_nodes = len(parts.ids)
        relations = parts.relations or {"edges": Relation(sparse.csr_array((n_nodes, n_nodes)), {})}
        graph = cls(union([relation.matrix for relation in relations.values()]))
        graph.ids = parts.ids
        graph.node_types = parts.node_types
        graph.auxiliary = np.arange(n_nodes) >= n_nodes - parts.n_auxiliary

        whole = Structure(adjacency=graph.adjacency, directed=graph.relations["edges"])
        joined = relation_matrices(relations, whole, graph.auxiliary)
        graph.relations = joined.matrices
        graph.was_directed = joined.directed
        graph.declares_direction = any(relation.directed for relation in relations.values())
        graph.edge_values = {name: relation.values for name, relation in relations.items()}

        options = {**given_options, **parts.found_options}
        fitted = model_encoding(options)
        if fitted is None:
            encoded = inferred_table(parts.table, options, graph.adjacency)
        else:
            encoded = adapted_table(parts.table, options, fitted, graph.type_names)
        graph._set_table(encoded)

        load = parts.load.with_notes(*encoded.notes)
        if load.edges is not None and not parts.table.keys:
            n_entries = sum(relation.matrix.nnz for relation in relations.values())
            load = replace(load, edges=load.edges.with_shared_pairs(n_entries, graph.n_edges, len(relations)))
        graph.origin = Origin(
            load=load,
            options={name: value for name, value in options.items() if name != "model"},
            sources=parts.sources,
            edge_tables={name: x.rows for name, x in relations.items() if x.rows is not None},
        )
        return graph

    def _set_values(self, values: Values) -> None:
        self.attributes = values.attributes
        self.known = values.known
        self.groups = values.groups

    def _set_table(self, encoded: EncodedTable) -> None:
        self.node_table = encoded.table
        self.encoding = encoded.encoding
        self.column_names = pd.Index(encoded.encoding.column_names)
        self._set_values(encoded.values)

    def _drop_edges_of_cells(self, keep: Mapping[str, np.ndarray]) -> None:
        """Drop the edges that each column made, but for the rows that `keep` marks in it."""
        table, _ = self.tabular()
        changed = unlinked_relations(self.relations, table.keys, keep)
        if changed:
            self.relations = self.relations | changed
            self.adjacency = undirected(union(list(self.relations.values()))).adjacency

    def hide(self, keep: np.ndarray) -> Self:
        """A copy in which only the values where `keep` is true are still known.

        `keep` is per node, or per cell: of `attributes` for a matrix, of `encoding.fields` for a table.
        A table's levels and statistics are learned again from what is left, and the edges that were made
        from a hidden cell are dropped.
        """
        graph = copy(self)
        if self.encoding is None:
            keep = checked_mask(keep, self.attributes.shape) & self.observed.reshape(self.n_nodes, -1)
            graph._set_values(masked_values(self.attributes, keep, self.n_nodes))
            return graph
        table, encoding = self.tabular()
        if self.n_shown < self.n_nodes and np.shape(keep)[:1] == (self.n_shown,):
            # Auxiliary nodes have no values, so their part of the mask may be anything.
            keep = np.resize(keep, (self.n_nodes, *np.shape(keep)[1:]))
        shape = (self.n_nodes, len(encoding.fields))
        keep = np.broadcast_to(checked_mask(keep, shape), shape)
        by_column = {field.name: keep[:, place] for place, field in enumerate(encoding.fields)}
        graph._set_table(with_cells_hidden(table, encoding, by_column))
        graph._drop_edges_of_cells(by_column)
        return graph

    def with_encoding(self, encoding: Encoding) -> Self:
        """This graph with its table encoded as another's was. An unseen category counts as unknown."""
        table, own_encoding = self.tabular()
        if encoding == own_encoding:
            return self
        if encoding.fields == own_encoding.fields:
            graph = copy(self)
            graph.encoding = own_encoding.with_rules(encoding.rules)
            return graph
        values = Values(attributes=self.attributes, known=self.known, groups=self.groups)
        current = EncodedTable(table, own_encoding, values)
        graph = copy(self)
        graph._set_table(adapted_table(table, self.options, encoding, self.type_names, current))
        return graph

    def take_labels(self, name: str) -> tuple[Self, np.ndarray]:
        """This graph without a column and its edges, and the column's values, None where unknown.

        The name "labels" also finds the `labels` of a benchmark file.
        """
        graph = copy(self)
        graph.labels = None
        if name == "labels" and self.labels is not None:
            return graph, self.labels.astype(object)
        if self.node_table is None:
            raise InputError(f"The graph has no labels called {name!r}. An .npz file keeps them as 'labels'.")
        table, encoding = self.tabular()
        column, *rivals = table.find(name, "--labels")
        if rivals:
            raise InputError(f"--labels may mean {some([column, *rivals])}. Name one of them.")
        graph._set_table(without_column(table, encoding, column))
        graph._drop_edges_of_cells({column: np.zeros(self.n_nodes, bool)})

        fields = {table.own_name(field.name): field for field in encoding.fields}
        cells = table.columns([column])[column]
        cells = fields[column].clean(cells) if column in fields else cells.without(MARKERS)
        labels = cells.spread(np.array(cells.texts.to_pylist(), object), None)
        return graph, labels[: self.n_shown]

    def to_networkx(self, table: Any = None, **results: Any) -> Any:
        """A NetworkX graph whose nodes carry `table`, by default the user's own, and each of `results`.

        For example, ``graph.to_networkx(imputer.transform(graph), cluster=model.labels_)``. Where types
        share ids, a node is the pair (type, id). Several relations give a multigraph.
        """
        return exports.to_networkx(self, table, results)

    def to_pyg(self, x: Any = None, **results: Any) -> Any:
        """A PyG `Data`, or with several types a `HeteroData`, that has each of `results` per node.

        `x` is a matrix with a row per node. By default it is `attributes`, with the mask as `observed`.
        A `Data` has each edge both ways, unless the source declared a direction.
        """
        return exports.to_pyg(self, x, results)

    def account(self) -> dict[str, Any]:
        """What the graph holds and how it was loaded, ready for JSON."""
        return account.account_of(self)

    def summary(self, full: bool = False) -> str:
        """The account in words; `full` gives a line to each column."""
        return summary.describe(self.account(), full)

    def __str__(self) -> str:
        return self.summary()

    def __repr__(self) -> str:
        types = f" of {len(self.type_names)} types" if len(self.type_names) > 1 else ""
        edges = "directed edges" if self.was_directed else "edges"
        lacking = (~self.has_attributes & ~self.auxiliary).sum()
        return (
            f"Graph({self.n_shown:,} nodes{types}, {self.n_edges:,} {edges}, "
            f"{self.n_columns:,} attribute columns, {lacking:,} nodes without attributes)"
        )


def as_graph(graph: Any) -> Any:
    """A NetworkX, igraph or PyG graph as a `Graph`; anything else as it is."""
    makers: dict[str, Callable[[Any], Graph]] = {
        "networkx": Graph.from_networkx,
        "igraph": Graph.from_igraph,
        "torch_geometric": Graph.from_pyg,
    }
    for kind in type(graph).__mro__:
        library = kind.__module__.partition(".")[0]
        if library in makers:
            return makers[library](graph)
    return graph
