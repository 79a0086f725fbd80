"""Take PyTorch tensors and PyG graphs, without importing those libraries."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa
from scipy import sparse

from graphfill.errors import InputError
from graphfill.ingest.assembly.finishing import Assembly, finish
from graphfill.ingest.edges.relations import Relation, relation_of
from graphfill.ingest.node_table import NodeTable, stacked
from graphfill.matrices import masked_values


def from_tensor(tensor: Any) -> Any:
    """A PyTorch tensor as a NumPy or SciPy array; anything else as it is."""
    if hasattr(tensor, "to_torch_sparse_coo_tensor"):
        tensor = tensor.to_torch_sparse_coo_tensor()
    if not hasattr(tensor, "detach"):
        return tensor
    tensor = tensor.detach().cpu()
    if tensor.is_floating_point() and tensor.element_size() < 4:
        tensor = tensor.float()
    if str(tensor.layout) == "torch.strided":
        return tensor.numpy()
    tensor = tensor.to_sparse_coo().coalesce()
    return sparse.csr_array(
        (tensor.values().numpy(), tuple(tensor.indices().numpy())), shape=tuple(tensor.shape)
    )


def pyg_relation(
    store: Any, sizes: tuple[int, int], starts: tuple[int, int] = (0, 0), n_nodes: int = 0
) -> Relation:
    """The edges of a `Data`, or of one edge type, whose ends have `sizes` nodes from the rows `starts` on.

    The weights are `edge_weight`, or an `edge_attr` of one column without negative numbers.
    """
    weights, values = from_tensor(store.get("edge_weight")), from_tensor(store.get("edge_attr"))
    if store.get("edge_index") is not None:
        ends = from_tensor(store.edge_index)
    elif store.get("adj_t") is not None:
        matrix = sparse.coo_array(from_tensor(store.adj_t)).T
        ends, weights = np.array(matrix.coords), matrix.data if matrix.ndim == 2 else None
    else:
        raise InputError("The PyG graph has neither an edge_index nor an adj_t.")
    if ends.ndim != 2 or len(ends) != 2:
        raise InputError(f"edge_index must have the shape (2, n_edges), not {ends.shape}.")
    for end, size in zip(ends, sizes, strict=True):
        if end.size and not 0 <= end.min() <= end.max() < size:
            raise InputError(f"edge_index runs from {end.min()} to {end.max()}, but there are {size} nodes.")
    if weights is not None and (weights.size != ends.shape[1] or (weights < 0).any()):
        raise InputError("edge_weight must hold one weight per edge, and no negative weights.")
    has_row_per_edge = ends.size > 0 and np.shape(values)[:1] == ends.shape[1:]
    columns = list(values.reshape(len(values), -1).T) if has_row_per_edge else []
    if weights is None and len(columns) == 1 and (columns[0] >= 0).all():
        weights = columns.pop()
    weights = None if weights is None or (weights == 1).all() else weights.ravel().astype(np.float32)
    sources, targets = ends[0] + starts[0], ends[1] + starts[1]
    keep = (sources != targets) & (True if weights is None else weights != 0)
    named = {f"edge_attr_{number}": column for number, column in enumerate(columns)}
    return relation_of(sources, targets, n_nodes or sizes[0], keep, weights, named)


def pyg_labels(store: Any, n_nodes: int) -> np.ndarray | None:
    """`y`, if it has a class per node, also in OGB's shape (n_nodes, 1)."""
    labels = from_tensor(store.get("y"))
    return labels.ravel().copy() if np.shape(labels) in ((n_nodes,), (n_nodes, 1)) else None


def hetero_labels(data: Any) -> np.ndarray | None:
    """Each type's `y`, and None for the nodes of a type without one."""
    found = [pyg_labels(store, store.num_nodes) for store in data.node_stores]
    if all(labels is None for labels in found):
        return None
    blanks = (np.full(store.num_nodes, None) for store in data.node_stores)
    return np.concatenate([x if y is None else y.astype(object) for x, y in zip(blanks, found, strict=True)])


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
    return finish(table, relations, {"notes": []}, {})


def _feature_table(name: str, store: Any, observed: Any) -> NodeTable:
    if (n_nodes := store.num_nodes) is None:
        raise InputError(f"The node type {name!r} has neither x nor num_nodes.")
    x, known, groups = masked_values(from_tensor(store.get("x")), from_tensor(observed), n_nodes)
    x = x.toarray() if isinstance(x, sparse.csr_array) else x
    columns = {f"x_{j}": pa.array(x[:, j], mask=~known[:, groups[j]]) for j in range(x.shape[1])}
    return NodeTable(
        pa.table({"id": np.arange(n_nodes), **columns}), "id", f"The {name} nodes", added=("id",)
    )
