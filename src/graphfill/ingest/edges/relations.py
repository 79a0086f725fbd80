"""From rows of edges to a sparse matrix per relation."""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from scipy import sparse

from graphfill.ingest.edges.data import EdgeData, kept_edges
from graphfill.ingest.edges.roles import EdgeRoles, row_numbers
from graphfill.ingest.table import Table


class Relation(NamedTuple):
    """One kind of edge.

    matrix : CSR of shape (n_nodes, n_nodes), as the rows were given; boolean if they have no weights
    values : column to floats aligned with the matrix's entries or, if it is undirected, with both halves'
    directed : as the source declares it
    rows : the user's further columns, beside ends that are node numbers
    """

    matrix: sparse.csr_array
    values: dict[str, np.ndarray]
    directed: bool | None = None
    rows: Table | None = None


def relation_of(
    sources: np.ndarray,
    targets: np.ndarray,
    n_nodes: int,
    keep: np.ndarray | slice = slice(None),
    weights: np.ndarray | None = None,
    values: Mapping[str, np.ndarray] | None = None,
    directed: bool | None = None,
) -> Relation:
    """The edges that `keep` selects from arrays of shape (n_rows,), none of which may be a self-loop.

    Repeats of an ordered pair count once, or add if they have weights; their values are averaged.
    """
    ends, shape = (sources[keep], targets[keep]), (n_nodes, n_nodes)
    matrix = sparse.csr_array(
        (np.ones(len(ends[0]), bool) if weights is None else weights[keep], ends), shape
    )
    means = {}
    if values and directed is False:
        ends = np.concatenate(ends), np.concatenate(ends[::-1])
    for name, column in (values or {}).items():
        numbers = np.resize(column[keep], len(ends[0]))
        known = ~np.isnan(numbers)
        totals, counts = (
            sparse.csr_array((x, ends), shape, np.float64).data
            for x in (np.where(known, numbers, 0), 1.0 * known)
        )
        mean = np.divide(totals, counts, out=np.full(len(totals), np.nan), where=counts > 0)
        means[name] = mean.astype(np.float32)
    return Relation(matrix, means, directed)


def further_columns(edges: Table, roles: EdgeRoles) -> pa.Table:
    """The columns that a relation's matrix does not hold, for a graph file to keep."""
    spare = {roles.source, roles.target, *row_numbers(edges)}
    names = [name for name in edges.names if name not in spare]
    return edges.cells.select([] if names == [roles.weight] and roles.weight == "weight" else names)


def split_relations(
    edges: Table, data: EdgeData, sources: np.ndarray, targets: np.ndarray, n_nodes: int
) -> dict[str, Relation]:
    """The relations of a table that is down to its `further_columns`, given each row's two nodes."""
    keep, relations = kept_edges(edges, sources, targets, data.weights), {}
    for code, name in enumerate(data.names):
        own = keep if data.relations is None else keep & (data.relations == code)
        if own.any():
            relation = relation_of(sources, targets, n_nodes, own, data.weights, data.values, edges.directed)
            if edges.names:
                rows = replace(edges, cells=edges.cells.filter(own))
                target = rows.prepend("target", pa.array(targets[own]))
                rows.ends = rows.prepend("source", pa.array(sources[own])), target
                relation = relation._replace(rows=rows)
            relations[name] = relation
    if repeats := int(keep.sum()) - sum(relation.matrix.nnz for relation in relations.values()):
        edges.merged["repeats of an earlier edge"] = repeats
    return relations
