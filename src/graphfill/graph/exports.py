"""A graph and results as other libraries' objects."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from graphfill.errors import InputError, require_extra
from graphfill.graph.attributed import AttributedGraph
from graphfill.matrices import is_weighted, union


def _per_node(graph: AttributedGraph, results: Mapping[str, Any]) -> dict[str, np.ndarray]:
    """Each result as an array with a row per node of the user's."""
    arrays = {name: x.toarray() if sparse.issparse(x) else np.asarray(x) for name, x in results.items()}
    n_shown = graph.n_shown
    for name, array in arrays.items():
        if array.shape[:1] not in ((n_shown,), (graph.n_nodes,)):
            raise InputError(
                f"`{name}` needs a row for each of the {n_shown} nodes, but its shape is {array.shape}."
            )
    return {name: array[:n_shown] for name, array in arrays.items()}


def _edges(graph: AttributedGraph, name: str) -> tuple[np.ndarray, np.ndarray, dict[str, np.ndarray]]:
    """A relation's sources, targets and further numbers, without the edges of auxiliary nodes."""
    matrix = graph.relations[name].tocoo()
    shown = ~(graph.auxiliary[matrix.row] | graph.auxiliary[matrix.col])
    numbers = ({"weight": matrix.data} if is_weighted(matrix) else {}) | graph.edge_values[name]
    return matrix.row[shown], matrix.col[shown], {key: values[shown] for key, values in numbers.items()}


def to_networkx(graph: AttributedGraph, table: Any, results: Mapping[str, Any]) -> Any:
    import networkx as nx

    several, shown = len(graph.relations) > 1, ~graph.auxiliary
    if graph.was_directed:
        peer = nx.MultiDiGraph() if several else nx.DiGraph()
    else:
        peer = nx.MultiGraph() if several else nx.Graph()
    types, ids = list(graph.node_types[shown]), graph.ids[shown].tolist()
    nodes = ids if graph.ids.is_unique else list(zip(types, ids, strict=True))
    if (table := graph.table if table is None else table) is None:
        table = pd.DataFrame(index=range(len(nodes)))
    frames = table.values() if isinstance(table, Mapping) else [pd.DataFrame(table)]
    rows = [row for frame in frames for row in frame.to_dict("records") or [{}] * len(frame)]
    if len(rows) != len(nodes):
        raise InputError(f"`table` needs a row for each of the {len(nodes)} nodes, but it has {len(rows)}.")
    peer.add_nodes_from(zip(nodes, map(_known, rows), strict=True))
    columns = {"node_type": types} if len(graph.type_names) > 1 else {}
    for name, values in (columns | {x: y.tolist() for x, y in _per_node(graph, results).items()}).items():
        nx.set_node_attributes(peer, dict(zip(nodes, values, strict=True)), name)
    for name in graph.relations:
        sources, targets, numbers = _edges(graph, name)
        cells = zip(sources, targets, *(values.tolist() for values in numbers.values()), strict=True)
        peer.add_edges_from(
            (
                (nodes[source], nodes[target], _known(dict(zip(numbers, values, strict=True))))
                for source, target, *values in cells
                if graph.was_directed or source < target
            ),
            **({"relation": name} if several else {}),
        )
    return peer


def _known(cells: Mapping[Any, Any]) -> dict[Any, Any]:
    return {name: cell for name, cell in cells.items() if pd.isna(cell) is not True}


def _labels(graph: AttributedGraph, rows: np.ndarray) -> dict[str, np.ndarray]:
    """These nodes' classes as `y`, if all have one that is a number."""
    labels = np.array(None if graph.labels is None else graph.labels[rows].tolist())
    return {"y": labels} if labels.dtype.kind in "biuf" else {}


def to_pyg(graph: AttributedGraph, x: Any, results: Mapping[str, Any]) -> Any:
    require_extra("bench", "torch_geometric", "to_pyg")
    import torch
    from torch_geometric.data import Data, HeteroData

    own_x = {"x": graph.attributes, "observed": graph.observed}
    arrays = _per_node(graph, {**(own_x if x is None else {"x": x}), **results})
    if text := [name for name, array in arrays.items() if array.dtype.kind not in "biuf"]:
        raise InputError(f"PyG holds only numbers, such as an Embedder's, and `{text[0]}` has other values.")
    arrays["x"] = arrays["x"].astype(np.float32)
    shown = np.flatnonzero(~graph.auxiliary)
    if len(graph.type_names) == 1:
        # An edge list may give each undirected edge once, and PyG needs it twice.
        matrix = union(list(graph.relations.values())) if graph.declares_direction else graph.adjacency
        matrix = sparse.coo_array(matrix[shown][:, shown], dtype=np.float32)
        weights = {"edge_weight": matrix.data} if is_weighted(matrix) else {}
        parts = {
            "edge_index": np.array(matrix.coords, np.int64),
            **weights,
            **_labels(graph, shown),
            **arrays,
        }
        return Data(**{name: torch.tensor(array) for name, array in parts.items()})
    data = HeteroData()
    codes, types = graph.node_types.codes, list(graph.node_types.categories)
    places = pd.Series(codes).groupby(codes).cumcount().to_numpy()
    for name in graph.type_names:
        rows = np.flatnonzero(codes == types.index(name))
        own = _labels(graph, rows) | {key: array[rows] for key, array in arrays.items()}
        if x is None and graph.encoding is not None:
            fields = [field for field in graph.encoding.fields if name in (field.node_types or [name])]
            columns = [column for field in fields for column in range(graph.n_columns)[field.columns]]
            own |= {"x": own["x"][:, columns], "observed": graph.known[rows][:, graph.groups[columns]]}
        data[name].update({key: torch.tensor(array) for key, array in own.items()})
    for name in graph.relations:
        sources, targets, numbers = _edges(graph, name)
        pairs = codes[sources].astype(int) * len(types) + codes[targets]
        for pair in np.unique(pairs):
            chosen, store = pairs == pair, data[types[pair // len(types)], name, types[pair % len(types)]]
            store.edge_index = torch.tensor(places[np.array([sources[chosen], targets[chosen]])])
            for key, values in numbers.items():
                store["edge_weight" if key == "weight" else key] = torch.tensor(values[chosen])
    return data
