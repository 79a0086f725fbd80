"""The graph that `graphfill.read_partitioned` gives."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
import pandas as pd
import pyarrow as pa

from graphfill.columns import Encoding, Field
from graphfill.evidence import Assignment, node_evidence
from graphfill.graph import account, summary
from graphfill.graph.filling import filled_run
from graphfill.graph.origin import Origin
from graphfill.graph.partitioned.encoding import adapt_encoding, encode
from graphfill.graph.partitioned.node_tables import Headers, NodeRange, NodeTables
from graphfill.graph.partitioned.results import PartitionedTable
from graphfill.ingest.names import distinct_names
from graphfill.ingest.node_table import NodeTable
from graphfill.matrices import Matrix

if TYPE_CHECKING:
    from graphfill.compute.dask.partitions import Partitions

PartitionedResult = PartitionedTable | dict[str, PartitionedTable]
"""One table, or one for each node type that has a table of its own."""


@dataclass(frozen=True)
class NodeIds:
    """The ids of a partitioned graph. Indexing with an array of row numbers fetches just those."""

    graph: "PartitionedGraph"

    def __getitem__(self, rows: np.ndarray) -> np.ndarray:
        tables = self.graph.tables
        names = [x.names[x.table.id_column] for x in tables.headers.empty.parts.values()]
        distinct, places = np.unique(rows, return_inverse=True)
        return np.asarray(tables.take(distinct, names or [tables.headers.empty.id_column]).ids())[places]


@dataclass(frozen=True, repr=False)
class PartitionedGraph:
    """A graph that `graphfill.read_partitioned` has spread over a cluster.

    `Clusterer` and `Imputer` take it in place of a `Graph`. Their arrays with a row per node are then Dask
    arrays, and the filled table is a `PartitionedTable`, or a dict of them by node type.

    Attributes
    ----------
    n_nodes, n_edges, n_columns, groups, encoding, column_names, column_weights : as for `Graph`
    type_names, relation_names, options, origin : as for `Graph`
    load : dict
        What became of the rows, as in `Graph.account()`.
    type_sizes, relation_sizes : dict from a name to its count of nodes, or of edges
    ids : NodeIds
    notes : list of str
        What the reader left out or assumed.
    """

    partitions: "Partitions"
    tables: NodeTables
    encoding: Encoding
    groups: np.ndarray
    type_sizes: dict[str, int]
    relation_sizes: dict[str, int]
    was_directed: bool
    origin: Origin

    @property
    def n_nodes(self) -> int:
        return int(self.partitions.bounds[-1])

    @property
    def n_edges(self) -> int:
        return int(self.partitions.entries[-1]) // 2

    @property
    def n_columns(self) -> int:
        return self.encoding.n_columns

    @property
    def type_names(self) -> list[str]:
        return list(self.type_sizes)

    @property
    def relation_names(self) -> list[str]:
        return list(self.relation_sizes)

    @property
    def column_names(self) -> pd.Index:
        return pd.Index(self.encoding.column_names)

    @property
    def column_weights(self) -> np.ndarray:
        return self.encoding.column_weights

    @property
    def ids(self) -> NodeIds:
        return NodeIds(self)

    @property
    def load(self) -> dict[str, Any]:
        return account.with_remarks(self.origin.load, self.encoding).to_dict()

    @property
    def notes(self) -> list[str]:
        return list(self.load["notes"])

    @property
    def options(self) -> Mapping[str, Any]:
        return self.origin.options

    def tabular(self) -> tuple[NodeTable, Encoding]:
        """The node table without its rows, and its encoding."""
        return self.tables.headers.empty, self.encoding

    def find_fields(self, name: str, flag: str = "columns") -> list[Field]:
        """The modelled columns that a user means by a name."""
        return self.tables.headers.empty.find_fields(self.encoding, name, flag)

    def cells(self, names: Sequence[str], rows: np.ndarray) -> pa.Table:
        """Fetch the user's cells in these columns and rows; null where one does not apply or is absent."""
        own = [self.tables.headers.empty.own_name(name) for name in names]
        distinct, places = np.unique(rows, return_inverse=True)
        return self.tables.take(distinct, list(filter(None, own))).take(names, places)

    def with_encoding(self, encoding: Encoding) -> Self:
        """This graph with its table encoded as another's was."""
        if encoding.fields != self.encoding.fields:
            encoding = adapt_encoding(self.tables, self.options, encoding)[0]
        if encoding.fields == self.encoding.fields:
            return replace(self, encoding=encoding)
        arrays, groups = encode(self.tables, encoding)
        partitions = replace(self.partitions, arrays=self.partitions.arrays | arrays)
        return replace(self, partitions=partitions, encoding=encoding, groups=groups)

    def assignments(self, found: Any) -> PartitionedResult:
        """Each node's id, `cluster`, `confidence`, `evidence` and levels, from a clusterer's `assign()`.

        Probabilities serve too, and give no levels.
        """
        parts = self.partitions
        shards = map(parts.shards, found if isinstance(found, Assignment) else Assignment.of(found))
        return self._by_type(_assign, parts.arrays["known"], parts.adjacency, *shards)

    def filled_table(
        self, estimates: Any, exclude: Collection[str] | None = None, complete: bool = True
    ) -> PartitionedResult:
        """The user's table with its gaps filled from a Dask array shaped like the attributes.

        `exclude` and `complete` are those of `complete_rows`.
        """
        parts = self.partitions
        shards = parts.shards(estimates) if self.n_columns else parts.arrays["attributes"]
        return self._by_type(
            partial(
                _fill, encoding=self.encoding, type_names=self.type_names, exclude=exclude, complete=complete
            ),
            parts.arrays["node_type"],
            shards,
        )

    def _by_type(
        self, function: Callable[..., Iterable[pa.Table]], *columns: Sequence[Any]
    ) -> PartitionedResult:
        """``function(headers, pieces, first row, *items)`` makes one table's rows in one partition."""
        headers = self.tables.headers
        sizes = self.type_sizes if headers.empty.parts else dict.fromkeys(headers.tables, self.n_nodes)
        tables = {}
        start = 0
        for name, size in sizes.items():
            arguments: dict[int, Sequence[Any]] = {}
            for part, span in enumerate(self.partitions.spans):
                if span.start < start + size and start < span.stop:
                    first_row = max(0, start - span.start)
                    arguments[part] = [self.tables.pieces[part], first_row, *(own[part] for own in columns)]
            runs = partial(_of_type, function, headers, name)
            tables[name] = PartitionedTable(self.tables.workers, runs, arguments)
            start += size
        return tables if headers.empty.parts else next(iter(tables.values()))

    def summary(self) -> str:
        """What the graph holds and how it was loaded, in words."""
        parts = self.partitions
        header, encoding = self.tabular()
        is_described = np.isin(self.type_names, account.described_types(encoding, self.type_names))
        counts = parts.workers.gather(
            partial(_node_counts, is_described),
            parts.adjacency,
            parts.arrays["known"],
            parts.arrays["node_type"],
        )
        details = {
            name: account.carried_role(reason)
            for name, reason in encoding.carried.items()
            if name not in header.added
        }
        facts = {
            "nodes": self.n_nodes,
            "edges": self.n_edges,
            "isolated_nodes": sum(own.n_isolated for own in counts),
            "nodes_without_attributes": sum(own.n_without_attributes for own in counts),
            "node_types": self.type_sizes,
            "relations": {name: {"edges": size} for name, size in self.relation_sizes.items()},
            "column_details": details | {field.name: account.field_role(field) for field in encoding.fields},
            "weighted": any(own.is_weighted for own in counts),
            "directed_input": self.was_directed,
            "degree": None,
            "load": self.load,
        }
        return f"{summary.describe(facts, full=False)}\nPartitions: {len(parts.spans)}"

    def __repr__(self) -> str:
        return f"PartitionedGraph({self.n_nodes:,} nodes, {self.n_edges:,} edges, {self.n_columns:,} columns)"


class _NodeCounts(NamedTuple):
    n_isolated: int
    n_without_attributes: int
    is_weighted: bool


def _node_counts(is_described: np.ndarray, links: Any, known: np.ndarray, codes: np.ndarray) -> _NodeCounts:
    """`is_described` says of each node type whether it has columns."""
    return _NodeCounts(
        n_isolated=int((np.diff(links.matrix.indptr) == 0).sum()),
        n_without_attributes=int((is_described[codes] & ~known.any(axis=1)).sum()),
        is_weighted=bool(links.weighted),
    )


def _of_type(
    function: Callable[..., Iterable[pa.Table]],
    headers: Headers,
    name: str,
    pieces: list[NodeRange],
    *rest: Any,
) -> Iterable[pa.Table]:
    return function(headers, [piece for piece in pieces if piece.node_type == name], *rest)


def _assign(
    headers: Headers, pieces: list[NodeRange], start: int, known: np.ndarray, links: Any, *found: np.ndarray
) -> Iterator[pa.Table]:
    evidence = node_evidence(np.asarray(known.any(axis=1)), np.diff(links.matrix.indptr) > 0)
    results = Assignment(*found).columns(evidence)
    for _, ids in headers.runs(pieces, ()):
        rows = slice(start, start + len(ids))
        start = rows.stop
        name = distinct_names([*results, *ids.column_names])[-1]
        table = pa.table({name: ids[0], **{column: values[rows] for column, values in results.items()}})
        yield table.filter(results["cluster"][rows] >= 0)


def _fill(
    headers: Headers,
    pieces: list[NodeRange],
    start: int,
    codes: np.ndarray,
    estimates: Matrix,
    *,
    encoding: Encoding,
    type_names: list[str],
    exclude: Collection[str] | None,
    complete: bool,
) -> Iterator[pa.Table]:
    for node_type, run in headers.runs(pieces):
        table = headers.join([(node_type, run)])
        rows = slice(start, start + len(run))
        start = rows.stop
        types = pd.Categorical.from_codes(codes[rows], type_names)
        cells = filled_run(
            table, encoding, slice(0, len(run)), estimates[rows], types, exclude=exclude, complete=complete
        ).cells
        yield table.split(cells)[node_type] if table.parts else cells
