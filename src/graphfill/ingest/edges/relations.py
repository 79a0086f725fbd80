"""From arrays of edges to a sparse matrix per relation."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from scipy import sparse

from graphfill.ingest.edges.data import EdgeArrays, EdgeData, kept_edges
from graphfill.ingest.edges.layout import EdgeLayout
from graphfill.ingest.edges.roles import EdgeRoles
from graphfill.ingest.heads import row_numbers
from graphfill.ingest.load_summary import TableSummary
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


def relation_between(
    sources: np.ndarray,
    targets: np.ndarray,
    n_nodes: int,
    *,
    weights: np.ndarray | None = None,
    values: Mapping[str, np.ndarray] | None = None,
    directed: bool | None = None,
) -> Relation:
    """The edges in arrays of shape (n_edges,), without those that are self-loops or have a negative end."""
    edges = EdgeArrays(sources, targets, EdgeData(relations=None, weights=weights, values=dict(values or {})))
    is_edge = (sources != targets) & (sources >= 0) & (targets >= 0)
    if weights is not None:
        is_edge &= weights != 0
    return _relation(edges.filter(is_edge), n_nodes, directed)


def _relation(edges: EdgeArrays, n_nodes: int, directed: bool | None) -> Relation:
    """Repeats of an ordered pair count once, or add if they have weights. Their values are averaged."""
    index_type = np.int32 if n_nodes < 2**31 else np.int64
    sources = edges.sources.astype(index_type, copy=False)
    targets = edges.targets.astype(index_type, copy=False)
    shape = (n_nodes, n_nodes)
    weights = np.ones(len(sources), bool) if edges.data.weights is None else edges.data.weights
    matrix = sparse.csr_array((weights, (sources, targets)), shape)

    values = edges.data.values
    pairs = (sources, targets)
    if values and directed is False:
        values = {name: np.tile(numbers, 2) for name, numbers in values.items()}
        pairs = (np.concatenate([sources, targets]), np.concatenate([targets, sources]))
    means = {name: _pair_means(numbers, pairs, shape) for name, numbers in values.items()}
    return Relation(matrix=matrix, values=means, directed=directed)


def _pair_means(numbers: np.ndarray, pairs: tuple[np.ndarray, np.ndarray], shape: Any) -> np.ndarray:
    """The mean of each distinct pair's known numbers, in the order of a CSR matrix's entries."""
    is_known = ~np.isnan(numbers)
    totals = sparse.csr_array((np.where(is_known, numbers, 0), pairs), shape, np.float64).data
    counts = sparse.csr_array((is_known.astype(np.float32), pairs), shape).data
    return np.divide(totals, counts, out=np.full(len(totals), np.nan), where=counts > 0).astype(np.float32)


def split_relations(edges: EdgeArrays, layout: EdgeLayout, n_nodes: int) -> dict[str, Relation]:
    """Each of the layout's relations, even one that has none of these `edges`."""
    return {
        name: _relation(
            edges.filter(_in_relation(edges.data, code, len(edges.sources))), n_nodes, layout.directed
        )
        for code, name in enumerate(layout.relations)
    }


def _in_relation(data: EdgeData, code: int, n_edges: int) -> np.ndarray:
    return np.ones(n_edges, bool) if data.relations is None else data.relations == code


def further_columns(edges: Table, roles: EdgeRoles) -> Table:
    """`edges` with only the columns that a relation's matrix does not hold, for a graph file to keep."""
    spare = {*roles.ends, *row_numbers(edges)}
    names = [name for name in edges.names if name not in spare]
    if names == ["weight"] and roles.weight == "weight":
        names = []
    return replace(edges, cells=edges.cells.select(names))


def table_relations(
    further: Table, rows: EdgeArrays, layout: EdgeLayout, n_nodes: int
) -> tuple[dict[str, Relation], TableSummary]:
    """The relations that have edges in a whole edge list, and its summary.

    `further` has the list's `further_columns`, and `rows` the nodes and the data of each of its rows.
    """
    kept = kept_edges(rows, layout, TableSummary.of(further, **layout.used_columns()))
    relations = {}
    for code, (name, relation) in enumerate(split_relations(kept.edges, layout, n_nodes).items()):
        if not relation.matrix.nnz:
            continue
        if further.names:
            is_own = kept.is_kept & _in_relation(rows.data, code, len(rows.sources))
            relation = relation._replace(rows=_own_rows(further, rows, is_own, layout.directed))
        relations[name] = relation
    n_entries = sum(relation.matrix.nnz for relation in relations.values())
    return relations, kept.summary.with_repeated_edges(n_entries)


def _own_rows(further: Table, rows: EdgeArrays, is_own: np.ndarray, directed: bool | None) -> Table:
    table = replace(further, cells=further.cells if is_own.all() else further.cells.filter(is_own))
    table = table.with_first_column("target", pa.array(rows.targets[is_own]))
    table = table.with_first_column("source", pa.array(rows.sources[is_own]))
    return replace(table, ends=(table.names[0], table.names[1]), directed=directed)
