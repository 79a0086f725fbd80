"""The graph that every method takes: ids, edges, attributes and what is known of them."""

from collections.abc import Iterable, Mapping, Sequence
from copy import copy
from dataclasses import replace
from typing import Any, Self, Unpack

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy import sparse

from graphfill.columns import Encoding, Field
from graphfill.columns.cells import MARKERS, Cells
from graphfill.errors import InputError
from graphfill.graph import account, exports
from graphfill.graph.filling import type_masks
from graphfill.ingest.assembly import libraries, sources, tensors
from graphfill.ingest.assembly.finishing import Assembly
from graphfill.ingest.edges.relations import Relation
from graphfill.ingest.encoding import adapt_encoding, infer_encoding, model_encoding, refitted
from graphfill.ingest.node_table import NodeTable
from graphfill.ingest.options import TableOptions, check_options
from graphfill.ingest.table import Table
from graphfill.matrices import checked_mask, masked_values, require_same_order, undirected, union
from graphfill.utils.wording import some


class Graph:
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
        adjacency, attributes, observed = map(tensors.from_tensor, (adjacency, attributes, observed))
        self.adjacency, directed = undirected(adjacency)
        self.relations, self.was_directed = {"edges": directed}, directed is not self.adjacency
        self.declares_direction = self.was_directed
        self.edge_values: dict[str, dict[str, np.ndarray]] = {"edges": {}}
        self.node_types = pd.Categorical.from_codes(np.zeros(self.n_nodes, np.int8), ["node"])
        self.auxiliary = np.zeros(self.n_nodes, bool)
        self.attributes, self.known, self.groups = masked_values(attributes, observed, self.n_nodes)
        self.ids = _names(ids, self.n_nodes, "ids")
        self.column_names = _names(column_names, self.n_columns, "column_names")
        self.encoding: Encoding | None = None
        self.labels: np.ndarray | None = None
        # What the reader knew, for the account and the writers.
        self.node_table: NodeTable | None = None
        self.edge_tables: dict[str, Table] = {}
        self.sources: Mapping[str, Table] = {}
        self.options: Mapping[str, Any] = {}
        self.load: dict[str, Any] = {}

    @classmethod
    def from_frames(cls, edges: Any, nodes: Any = None, **options: Unpack[TableOptions]) -> Self:
        """A graph from an edge list and a node table, or a dict of node tables by type.

        Each is a pandas, Polars or Arrow frame. The ends, the id and each column's kind are found as for
        files, and `options` are those of `graphfill.read`. The ids may be a pandas index.

        >>> edges = pd.DataFrame({"from": ["a", "b"], "to": ["b", "c"]})
        >>> Graph.from_frames(edges, pd.DataFrame({"id": ["b", "a"], "age": [31, 45]})).ids.tolist()
        ['b', 'a', 'c']
        """
        return cls.from_assembly(sources.from_frames(edges, nodes, check_options(options)))

    @classmethod
    def from_tables(cls, tables: Mapping[str, Any], **options: Unpack[TableOptions]) -> Self:
        """A graph from named frames, as of a database: a row is a node, and the keys give the edges."""
        return cls.from_assembly(sources.from_tables(tables, check_options(options)))

    @classmethod
    def from_table(cls, table: Any, /, **options: Unpack[TableOptions]) -> Self:
        """A graph from one frame of nodes, with the edges that `near` and `link_by` ask for, if any."""
        return cls.from_assembly(sources.from_table(table, check_options(options)))

    @classmethod
    def from_biadjacency(cls, matrix: Any, nodes: Any = None, **options: Unpack[TableOptions]) -> Self:
        """A graph from a two-mode matrix, whose rows are one type of node and whose columns are another.

        The types are "row" and "column", or those of `end_types`. `nodes` is a dict of frames by type.
        """
        return cls.from_assembly(sources.from_biadjacency(matrix, nodes, check_options(options)))

    @classmethod
    def from_networkx(cls, graph: Any, **options: Unpack[TableOptions]) -> Self:
        """A graph from any NetworkX graph. Its nodes are the ids and their attributes are the table."""
        return cls.from_assembly(libraries.from_networkx(graph, check_options(options)))

    @classmethod
    def from_igraph(cls, graph: Any, **options: Unpack[TableOptions]) -> Self:
        """A graph from an igraph graph. The ids are the vertex attribute `name`, if it tells them apart."""
        return cls.from_assembly(libraries.from_igraph(graph, check_options(options)))

    @classmethod
    def from_pyg(cls, data: Any, observed: Any = None) -> Self:
        """A graph from a PyG `Data`, with `y` as `labels`, or from a `HeteroData` with a mask per type.

        The edges are `edge_index` or `adj_t`, and their weights `edge_weight` or a one-column `edge_attr`.
        """
        libraries.require_graph(data, "PyG", "num_nodes")
        if hasattr(data, "edge_types"):
            graph = cls.from_assembly(tensors.from_hetero(data, {} if observed is None else observed))
            graph.labels = tensors.hetero_labels(data)
            return graph
        relation = tensors.pyg_relation(data, (data.num_nodes, data.num_nodes))
        graph = cls(relation.matrix, data.get("x"), data.get("observed") if observed is None else observed)
        graph.edge_values, graph.labels = {"edges": relation.values}, tensors.pyg_labels(data, graph.n_nodes)
        return graph

    @classmethod
    def from_assembly(cls, parts: Assembly) -> Self:
        """The last step of every reader of tables."""
        n_nodes = len(parts.ids)
        relations = parts.relations or {"edges": Relation(sparse.csr_array((n_nodes, n_nodes)), {})}
        graph = cls(union([relation.matrix for relation in relations.values()]))
        graph.ids, graph.node_types, graph.node_table = parts.ids, parts.node_types, parts.table
        graph.auxiliary = np.arange(n_nodes) >= n_nodes - parts.n_auxiliary
        graph._set_relations(relations)
        graph.load, graph.sources = parts.load, parts.sources
        graph.options = {name: value for name, value in parts.options.items() if name != "model"}
        both_ways = sum(relation.matrix.nnz for relation in relations.values()) - graph.n_edges
        if both_ways and "edges" in parts.load and not parts.table.keys:
            reason = (
                "the reverse of another edge" if len(relations) == 1 else "a pair that another edge joins"
            )
            parts.load["edges"]["merged"][reason] = both_ways
        if (fitted := model_encoding(parts.options)) is None:
            graph._encode(*infer_encoding(parts.table, parts.options, graph.adjacency))
        else:
            graph.load["notes"] += graph._adapt(fitted)
        return graph

    def _set_relations(self, relations: Mapping[str, Relation]) -> None:
        """Keep each relation of which `adjacency` is the union."""
        whole = self.adjacency, self.relations["edges"]
        self.relations, self.was_directed = {}, False
        for name, (matrix, _, directed, _) in relations.items():
            symmetric, given = whole if len(relations) == 1 else undirected(matrix)
            self.relations[name] = symmetric if directed is False else given
            # The links to the nodes that --link-by adds have a direction that is not the user's.
            if not self.auxiliary[given.indices[:1]].any():
                self.was_directed |= given is not symmetric if directed is None else directed
        self.declares_direction = any(relation.directed for relation in relations.values())
        self.edge_values = {name: relation.values for name, relation in relations.items()}
        self.edge_tables = {name: x.rows for name, x in relations.items() if x.rows is not None}

    def _encode(self, encoding: Encoding, columns: Mapping[str, Cells]) -> None:
        self.attributes, self.known, self.groups = encoding.encode(columns, self.n_nodes)
        self.encoding, self.column_names = encoding, pd.Index(encoding.column_names)

    def _adapt(self, fitted: Encoding) -> list[str]:
        """Encode the table as a model's was, and return notes on what differs."""
        assert self.node_table is not None
        types = list(dict.fromkeys(name for field in fitted.fields for name in field.node_types))
        if types and set(types).isdisjoint(self.type_names):
            raise InputError(
                f"The model was fitted to the node types {some(types)}, and this graph has "
                f"{some(self.type_names)}. Read it with model=, and name its tables as at the fit."
            )
        encoding, columns, notes = adapt_encoding(self.node_table, self.options, fitted)
        if self.encoding is None or encoding.fields != self.encoding.fields:
            self._encode(encoding, columns)
        self.encoding = encoding
        return notes

    def tabular(self) -> tuple[NodeTable, Encoding]:
        """The node table and its encoding, for a step that a matrix of attributes does not serve."""
        if self.node_table is None or self.encoding is None:
            raise InputError("This needs a graph with a node table, but its attributes are a matrix.")
        return self.node_table, self.encoding

    @property
    def table(self) -> pd.DataFrame | dict[str, pd.DataFrame] | None:
        """A copy of the user's table, or one per type; None for a matrix. A file's cells are text."""
        if self.node_table is None:
            return None
        return self.node_table.to_frames(self.node_table.cells[: self.n_shown], self.ids)

    @property
    def column_weights(self) -> np.ndarray | None:
        """Factors for `attributes` under which no table column dominates the others; None for a matrix."""
        return None if self.encoding is None else self.encoding.column_weights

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
    def type_names(self) -> list[str]:
        """The types of the user's nodes, without those of auxiliary nodes."""
        first_added = self.node_types.codes[self.auxiliary].min(initial=len(self.node_types.categories))
        return list(self.node_types.categories[:first_added])

    @property
    def relation_names(self) -> list[str]:
        return list(self.relations)

    def find_fields(self, name: str, flag: str = "columns") -> list[Field]:
        """The modelled columns that a user means: `GenreId`, in any spelling, or `Track.GenreId`."""
        table, encoding = self.tabular()
        names = table.find(name, flag)
        if not (found := [field for field in encoding.fields if table.own_name(field.name) in names]):
            reason = encoding.carried.get(names[0], "not in the model")
            raise InputError(f"Column {names[0]!r} ({flag}) is only carried along: {reason}. See --kind.")
        return found

    def cells(self, names: Sequence[str], rows: np.ndarray) -> pa.Table:
        """The user's cells in these columns and rows; null where a column does not apply or is absent."""
        table = self.tabular()[0]
        columns = [
            table.cells[x].take(rows) if (x := table.own_name(name)) else pa.nulls(len(rows))
            for name in names
        ]
        return pa.table(columns, names=list(names))

    def applies(self, field: Field) -> np.ndarray:
        """True for each node of a type that has this table column."""
        return type_masks(self.node_types)(field) & ~self.auxiliary

    def gaps(self, field: Field) -> np.ndarray:
        """True for each node that has this table column, and whose cell is blank or marked as missing."""
        cells = self.tabular()[0].columns([field.name]).get(field.name)
        if cells is None:
            return np.zeros(self.n_nodes, bool)
        return ~field.clean(cells).present & self.applies(field)

    def hide(self, keep: np.ndarray) -> Self:
        """A copy in which only the values where `keep` is true are still known.

        `keep` is per node, or per cell: of `attributes` for a matrix, of `encoding.fields` for a table.
        A table's levels and statistics are learned again from what is left, and the edges that were made
        from a hidden cell are dropped.
        """
        graph = copy(self)
        if self.encoding is None:
            keep = checked_mask(keep, self.attributes.shape) & self.observed.reshape(self.n_nodes, -1)
            graph.attributes, graph.known, graph.groups = masked_values(self.attributes, keep, self.n_nodes)
            return graph
        table, names = self.tabular()[0], [field.name for field in self.encoding.fields]
        shape = (self.n_nodes, len(names))
        if self.n_shown < self.n_nodes and np.shape(keep)[:1] == (self.n_shown,):
            keep = np.resize(keep, (self.n_nodes, *np.shape(keep)[1:]))  # The added nodes have no values.
        keep = np.broadcast_to(checked_mask(keep, shape), shape)
        graph.node_table = table = table.blanked(dict(zip(names, keep.T, strict=True)))
        columns = dict.fromkeys(names, Cells.of(pa.nulls(self.n_nodes))) | table.columns(names)
        graph._encode(refitted(self.encoding, table, columns), columns)
        graph._unlink(zip(names, keep.T, strict=True))
        return graph

    def _unlink(self, kept: Iterable[tuple[str, np.ndarray]]) -> None:
        """Drop the edges that each column made, but for the rows that it keeps."""
        keys, relations = self.tabular()[0].keys, dict(self.relations)
        for name, rows in kept:
            if name in keys and not rows.all():
                mask, relation = sparse.diags_array(rows.astype(np.float32)), keys[name].relation
                matrix = (
                    mask @ relations[relation] @ mask if keys[name].mutual else mask @ relations[relation]
                )
                relations[relation] = undirected(matrix).directed
        if any(matrix is not self.relations[name] for name, matrix in relations.items()):
            self.relations, self.adjacency = relations, undirected(union(list(relations.values()))).adjacency

    def with_encoding(self, encoding: Encoding) -> Self:
        """This graph with its table encoded as another's was. An unseen category counts as unknown."""
        if encoding == self.tabular()[1]:
            return self
        graph = copy(self)
        graph._adapt(encoding)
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
        name, *rivals = table.find(name, "--labels")
        if rivals:
            raise InputError(f"--labels may mean {some([name, *rivals])}. Name one of them.")
        fields = {table.own_name(field.name): field for field in encoding.fields}
        cells = table.columns([name])[name]
        cells = fields.pop(name).clean(cells) if name in fields else cells.without(MARKERS)
        if name != table.id_column:
            graph.node_table = replace(table, cells=table.cells.drop_columns(name))
        rest = Encoding(fields.values(), encoding.carried)
        graph._encode(rest, table.columns(field.name for field in rest.fields))
        graph._unlink([(name, np.zeros(self.n_nodes, bool))])
        return graph, cells.spread(np.array(cells.texts.to_pylist(), object), None)[: self.n_shown]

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
        return account.describe(self.account(), full)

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
    makers = {"networkx": Graph.from_networkx, "igraph": Graph.from_igraph, "torch_geometric": Graph.from_pyg}
    homes = (kind.__module__.partition(".")[0] for kind in type(graph).__mro__)
    return next((makers[home](graph) for home in homes if home in makers), graph)  # type: ignore[operator]


def _names(names: Any, count: int, argument: str) -> pd.Index:
    if names is None:
        return pd.RangeIndex(count)
    index = pd.Index(names, tupleize_cols=False)
    if len(index) != count:
        raise InputError(f"`{argument}` has {len(index)} entries, but {count} are needed.")
    if index.has_duplicates:
        raise InputError(f"`{argument}` repeats {index[index.duplicated()][0]!r}.")
    return index
