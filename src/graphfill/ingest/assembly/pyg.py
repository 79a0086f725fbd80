"""Take PyG graphs, without importing that library."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa
from scipy import sparse

from graphfill.errors import InputError
from graphfill.ingest.assembly.finishing import Assembly, finish
from graphfill.ingest.edges.relations import Relation, relation_between
from graphfill.ingest.load_summary import LoadSummary
from graphfill.ingest.node_table import NodeTable, stacked
from graphfill.ingest.tensors import from_tensor
from graphfill.matrices import masked_values


def pyg_relation(
    store: Any, sizes: tuple[int, int], starts: tuple[int, int] = (0, 0), n_nodes: int = 0
) -> Relation:
    """The edges of a `Data`, or of one edge type, whose ends have `sizes` nodes from the rows `starts` on.

    The weights are `edge_weight`, or an `edge_attr` of one column without negative numbers.
    """
    ends, weights = _ends_and_weights(store)
    _check_edges(ends, weights, sizes)
    values = from_tensor(store.get("edge_attr"))
    columns = []
    if ends.size and np.shape(values)[:1] == ends.shape[1:]:
        columns = list(values.reshape(len(values), -1).T)
    if weights is None and len(columns) == 1 and (columns[0] >= 0).all():
        weights = columns.pop()
    sources, targets = ends + np.array(starts)[:, None]
    return relation_between(
        sources,
        targets,
        n_nodes or sizes[0],
        weights=None if weights is None or (weights == 1).all() else weights.ravel().astype(np.float32),
        values={f"edge_attr_{number}": column for number, column in enumerate(columns)},
    )


def _ends_and_weights(store: Any) -> tuple[np.ndarray, np.ndarray | None]:
    if store.get("edge_index") is not None:
        return from_tensor(store.edge_index), from_tensor(store.get("edge_weight"))
    if store.get("adj_t") is None:
        raise InputError("The PyG graph has neither an edge_index nor an adj_t.")
    matrix = sparse.coo_array(from_tensor(store.adj_t)).T
    return np.array(matrix.coords), matrix.data if matrix.ndim == 2 else None


def _check_edges(ends: np.ndarray, weights: np.ndarray | None, sizes: tuple[int, int]) -> None:
    if ends.ndim != 2 or len(ends) != 2:
        raise InputError(f"edge_index must have the shape (2, n_edges), not {ends.shape}.")
    for end, size in zip(ends, sizes, strict=True):
        if end.size and not 0 <= end.min() <= end.max() < size:
            raise InputError(f"edge_index runs from {end.min()} to {end.max()}, but there are {size} nodes.")
    if weights is not None and (weights.size != ends.shape[1] or (weights < 0).any()):
        raise InputError("edge_weight must hold one weight per edge, and no negative weights.")


def pyg_labels(store: Any, n_nodes: int) -> np.ndarray | None:
    """`y`, if it has a class per node, also in OGB's shape (n_nodes, 1)."""
    labels = from_tensor(store.get("y"))
    return labels.ravel().copy() if np.shape(labels) in ((n_nodes,), (n_nodes, 1)) else None


def hetero_labels(data: Any) -> np.ndarray | None:
    """Each type's `y`, and None for the nodes of a type without one."""
    found = [pyg_labels(store, store.num_nodes) for store in data.node_stores]
    if all(labels is None for labels in found):
        return None
    parts = [
        np.full(store.num_nodes, None) if labels is None else labels.astype(object)
        for store, labels in zip(data.node_stores, found, strict=True)
    ]
    return np.concatenate(parts)


def from_hetero(data: Any, observed: Mapping[str, Any]) -> Assembly:
    """A `HeteroData`: each type's `x` is a table with the columns x_0, x_1 and so on."""
    if not isinstance(observed, Mapping) or not set(observed) <= set(data.node_types):
        raise InputError(f"For a HeteroData, `observed` is a dict with keys among {data.node_types}.")
    tables = {
        name: _feature_table(name, data[name], observed.get(name, data[name].get("observed")))
        for name in data.node_types
    }
    table = stacked(tables)
    middles = [middle for _, middle, _ in data.edge_types]
    relations = {}
    for source, middle, target in data.edge_types:
        if middle.startswith("rev_") and (target, middle[4:], source) in data.edge_types:
            continue
        sizes = len(tables[source].cells), len(tables[target].cells)
        starts = table.parts[source].rows.start, table.parts[target].rows.start
        name = middle if middles.count(middle) == 1 else f"{source}.{middle}.{target}"
        relations[name] = pyg_relation(data[source, middle, target], sizes, starts, len(table.cells))
    return finish(table, relations, LoadSummary(), {})


def _feature_table(name: str, store: Any, observed: Any) -> NodeTable:
    if store.num_nodes is None:
        raise InputError(f"The node type {name!r} has neither x nor num_nodes.")
    values = masked_values(from_tensor(store.get("x")), from_tensor(observed), store.num_nodes)
    x = values.attributes.toarray() if isinstance(values.attributes, sparse.csr_array) else values.attributes
    columns = {"id": np.arange(store.num_nodes)}
    for place, group in enumerate(values.groups):
        columns[f"x_{place}"] = pa.array(x[:, place], mask=~values.known[:, group])
    return NodeTable(cells=pa.table(columns), id_column="id", name=f"The {name} nodes", added=("id",))
