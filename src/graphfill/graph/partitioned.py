"""A graph, and a table of results, that live in parts on a Dask cluster and are never gathered."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from operator import itemgetter
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy import sparse

from graphfill.columns import Encoding
from graphfill.errors import InputError
from graphfill.evidence import node_evidence
from graphfill.ingest.names import distinct_names
from graphfill.ingest.node_table import NodeTable
from graphfill.matrices import Matrix

if TYPE_CHECKING:
    from distributed import Future

    from graphfill.compute.partitions import Partitions
    from graphfill.compute.workers import Workers

Mask = tuple[np.ndarray, np.ndarray]


@dataclass(frozen=True)
class PartitionedTable:
    """A table with a row per node, which a cluster's workers make on demand, a few rows at a time.

    Write it with `graphfill.write_partitioned`, or iterate to fetch each partition as an Arrow table.
    Partition i is made by calling `runs` on item i of each of `arguments`.
    """

    workers: "Workers"
    runs: Callable[..., Iterable[pa.Table]]
    arguments: "list[list[Future]]"

    @property
    def n_partitions(self) -> int:
        return len(self.arguments[0])

    def __iter__(self) -> Iterator[pa.Table]:
        for part, arguments in enumerate(zip(*self.arguments, strict=True)):
            yield from self.workers.fetch([self.workers.submit(part, partial(_whole, self.runs), *arguments)])

    def to_dask(self) -> Any:
        """The table as a Dask DataFrame."""
        import dask.dataframe

        return dask.dataframe.from_delayed(self.workers.map(partial(_frame, self.runs), *self.arguments))


@dataclass(frozen=True)
class NodeIds:
    """The ids of a partitioned graph. Indexing with an array of row numbers fetches just those."""

    partitions: "Partitions"
    parts: "list[Future]"

    def __getitem__(self, rows: np.ndarray) -> np.ndarray:
        return self.partitions.take(self.parts, rows, lambda ids, own: np.asarray(ids.take(own)))


@dataclass(frozen=True, repr=False)
class PartitionedGraph:
    """A graph that `graphfill.read_partitioned` has spread over a cluster.

    `Clusterer` and `Imputer` take it in place of a `Graph`. Their arrays with a row per node are then Dask
    arrays, and the filled table is a `PartitionedTable`.

    Attributes
    ----------
    n_nodes, n_edges, n_columns, groups, encoding, column_names, column_weights : as for `Graph`
    ids : NodeIds
    notes : list of str
        What the reader left out or assumed.
    """

    partitions: "Partitions"
    ids: NodeIds
    id_column: str
    encoding: Encoding
    groups: np.ndarray
    tables: "list[Future]"
    """Each partition's rows of the node table: an iterable of Arrow tables, whose length counts rows."""
    notes: list[str]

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
    def column_names(self) -> pd.Index:
        return pd.Index(self.encoding.column_names)

    @property
    def column_weights(self) -> np.ndarray:
        return self.encoding.column_weights

    def with_encoding(self, encoding: Encoding) -> Self:
        """This graph with its table encoded as another's was."""
        if encoding == self.encoding:
            return self
        names = {field.name for field in self.encoding.fields} | set(self.encoding.carried)
        if encoding.fields and names.isdisjoint(field.name for field in encoding.fields):
            raise InputError("The node table has none of the columns that the model was fitted to.")
        attributes, known, groups = encode_tables(self.partitions.workers, self.tables, encoding)
        arrays = self.partitions.arrays | {"attributes": attributes, "known": known}
        partitions = replace(self.partitions, arrays=arrays)
        return replace(self, partitions=partitions, encoding=encoding, groups=groups)

    def assignments(self, probabilities: Any) -> PartitionedTable:
        """Each node's id, `cluster`, `confidence` and `evidence`, from a clusterer's probabilities."""
        parts = self.partitions
        arguments = [self.ids.parts, parts.shards(probabilities), parts.arrays["known"], parts.adjacency]
        return PartitionedTable(parts.workers, partial(_assign, self.id_column), arguments)

    def filled_table(self, estimates: Any) -> PartitionedTable:
        """The user's table with its gaps filled from a Dask array shaped like the attributes."""
        parts = self.partitions
        if not self.n_columns:
            return PartitionedTable(parts.workers, iter, [self.tables])
        return PartitionedTable(
            parts.workers, partial(_fill, self.encoding), [self.tables, parts.shards(estimates)]
        )

    def summary(self) -> str:
        """What the graph holds and how it was loaded, in words."""
        lacking = sum(
            self.partitions.workers.gather(lambda x: (~x.any(axis=1)).sum(), self.partitions.arrays["known"])
        )
        kinds = pd.Series([field.kind for field in self.encoding.fields]).value_counts()
        carried = [f"{name} ({reason})" for name, reason in self.encoding.carried.items()]
        lines = [
            f"Graph: {self.n_nodes:,} nodes and {self.n_edges:,} edges, in {len(self.ids.parts)} partitions",
            f"Without attributes: {lacking:,} nodes ({lacking / self.n_nodes:.1%})",
            f"Columns: {', '.join(f'{count:,} {kind}' for kind, count in kinds.items()) or 'none'}",
            f"Carried along: {', '.join(carried[:10])}" + ", ..." * (len(carried) > 10),
        ]
        return "\n".join(lines + [f"Note: {note}" for note in self.notes])

    def __repr__(self) -> str:
        return f"PartitionedGraph({self.n_nodes:,} nodes, {self.n_edges:,} edges, {self.n_columns:,} columns)"


def encode_tables(
    workers: "Workers", tables: "list[Future]", encoding: Encoding
) -> "tuple[list[Future], list[Future], np.ndarray]":
    """Each partition's attributes and mask. Columns share a mask only if they do in every partition."""
    encoded = workers.map(partial(_encode, encoding), tables)
    attributes, masks = (workers.map(itemgetter(item), encoded) for item in range(2))
    del encoded
    local = np.concatenate(workers.gather(lambda runs: [groups for _, groups in runs], masks))
    groups = pd.Index(list(map(bytes, local.T.copy()))).factorize()[0]
    known = workers.map(partial(_known, np.unique(groups, return_index=True)[1]), masks)
    workers.finish([*attributes, *known])
    return attributes, known, groups


def _encode(encoding: Encoding, table: Any) -> tuple[Matrix, list[Mask]]:
    names = [field.name for field in encoding.fields]
    dense, pieces, masks, start = None, [], [], 0
    for run in table:
        attributes, known, groups = encoding.encode(NodeTable(run, "").columns(names), len(run))
        masks.append((known, groups))
        if sparse.issparse(attributes):
            pieces.append(attributes)
            continue
        dense = np.empty((len(table), encoding.n_columns), attributes.dtype) if dense is None else dense
        dense[start : start + len(run)] = attributes
        start += len(run)
    return sparse.vstack(pieces, format="csr") if dense is None else dense, masks


def _known(leaders: np.ndarray, masks: list[Mask]) -> np.ndarray:
    """`leaders` are a column of each group."""
    return np.concatenate([known[:, groups[leaders]] if len(leaders) else known for known, groups in masks])


def _assign(
    name: str, ids: pa.ChunkedArray, probabilities: np.ndarray, known: np.ndarray, links: Any
) -> Iterator[pa.Table]:
    results = {
        "cluster": probabilities.argmax(axis=1),
        "confidence": probabilities.max(axis=1),
        "evidence": node_evidence(np.asarray(known.any(axis=1)), np.diff(links.matrix.indptr) > 0),
    }
    yield pa.table({distinct_names([*results, name])[-1]: ids, **results})


def _fill(encoding: Encoding, table: Iterable[pa.Table], estimates: np.ndarray) -> Iterator[pa.Table]:
    start = 0
    for run in table:
        yield from NodeTable(run, "").filled(encoding, [estimates[start : start + len(run)]])
        start += len(run)


def _whole(runs: Callable[..., Iterable[pa.Table]], *arguments: Any) -> pa.Table:
    return pa.concat_tables(runs(*arguments))


def _frame(runs: Callable[..., Iterable[pa.Table]], *arguments: Any) -> pd.DataFrame:
    return _whole(runs, *arguments).to_pandas(types_mapper=pd.ArrowDtype)
