"""A graph and results as other libraries' objects."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy import sparse

from graphfill.columns.cells import decoded
from graphfill.errors import InputError, require_extra
from graphfill.graph.attributed import AttributedGraph
from graphfill.ingest.names import distinct_names
from graphfill.ingest.table import Table
from graphfill.matrices import is_weighted, union

# Above this, float32 merges neighbouring integers.
_FLOAT32_INTEGERS = 2**24


class _ShownEdges(NamedTuple):
    """A relation without the edges of auxiliary nodes. Each array has the shape (n_edges,)."""

    sources: np.ndarray
    targets: np.ndarray
    numbers: dict[str, np.ndarray]


def _per_node(graph: AttributedGraph, results: Mapping[str, Any]) -> dict[str, np.ndarray]:
    """Each result as an array with a row per node of the user's."""
    arrays = {}
    for name, result in results.items():
        array = result.toarray() if sparse.issparse(result) else np.asarray(result)
        if array.shape[:1] not in ((graph.n_shown,), (graph.n_nodes,)):
            raise InputError(
                f"`{name}` needs a row for each of the {graph.n_shown} nodes, but its shape is {array.shape}."
            )
        arrays[name] = array[: graph.n_shown]
    return arrays


def _shown_edges(graph: AttributedGraph, name: str) -> _ShownEdges:
    """The graph holds the edges' numbers as float32, so the user's own rows come first."""
    matrix = graph.relations[name].tocoo()
    shown = ~(graph.auxiliary[matrix.row] | graph.auxiliary[matrix.col])
    sources = matrix.row[shown]
    targets = matrix.col[shown]
    weights = {"weight": matrix.data} if is_weighted(matrix) else {}
    numbers = {column: values[shown] for column, values in (weights | graph.edge_values[name]).items()}
    rows = graph.origin.edge_tables.get(name)
    if rows is not None:
        numbers |= _given_numbers(rows, list(graph.edge_values[name]), sources, targets)
    return _ShownEdges(sources, targets, numbers)


def _given_numbers(
    rows: Table, columns: list[str], sources: np.ndarray, targets: np.ndarray
) -> dict[str, np.ndarray]:
    """Each edge's cell in those of the `columns` that hold plain numbers, or the mean if rows repeat it."""
    assert rows.ends is not None
    ends = [rows.cells[end].to_numpy() for end in rows.ends]
    wanted = [sources, targets]
    if rows.directed is False:
        ends = list(np.sort(ends, axis=0))
        wanted = list(np.sort(wanted, axis=0))
    pairs = pd.MultiIndex.from_arrays(ends)
    numbers = {}
    for column in columns:
        values = _plain_numbers(rows.cells[column]) if column in rows.names else None
        if values is not None:
            by_pair = pd.Series(values, pairs)
            if pairs.has_duplicates:
                by_pair = by_pair.groupby(level=[0, 1]).mean()
            numbers[column] = by_pair.reindex(pd.MultiIndex.from_arrays(wanted)).to_numpy()
    return numbers


def _plain_numbers(column: pa.ChunkedArray) -> np.ndarray | None:
    column = decoded(column)
    kinds = [pa.float64()] if pa.types.is_floating(column.type) else [pa.int64(), pa.float64()]
    for kind in kinds:
        with suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):
            return np.asarray(column.cast(kind))
    return None


def to_networkx(graph: AttributedGraph, table: Any, results: Mapping[str, Any]) -> Any:
    import networkx as nx

    is_multigraph = len(graph.relations) > 1
    if graph.was_directed:
        peer = nx.MultiDiGraph() if is_multigraph else nx.DiGraph()
    else:
        peer = nx.MultiGraph() if is_multigraph else nx.Graph()
    types = list(graph.node_types[~graph.auxiliary])
    ids = graph.ids[~graph.auxiliary].tolist()
    nodes = ids if graph.ids.is_unique else list(zip(types, ids, strict=True))
    rows = _records(graph.table if table is None else table, len(nodes))
    peer.add_nodes_from(zip(nodes, map(_known, rows), strict=True))
    columns = {"node_type": types} if len(graph.type_names) > 1 else {}
    columns |= {name: array.tolist() for name, array in _per_node(graph, results).items()}
    for name, values in columns.items():
        nx.set_node_attributes(peer, dict(zip(nodes, values, strict=True)), name)
    for name in graph.relations:
        label = {"relation": name} if is_multigraph else {}
        peer.add_edges_from(_networkx_edges(graph, name, nodes), **label)
    return peer


def _records(table: Any, n_nodes: int) -> list[dict[Any, Any]]:
    """Each node's cells, from a frame, a frame per type, or None."""
    if table is None:
        return [{}] * n_nodes
    frames = table.values() if isinstance(table, Mapping) else [pd.DataFrame(table)]
    rows: list[dict[Any, Any]] = []
    for frame in frames:
        rows += frame.to_dict("records") if len(frame.columns) else [{}] * len(frame)
    if len(rows) != n_nodes:
        raise InputError(f"`table` needs a row for each of the {n_nodes} nodes, but it has {len(rows)}.")
    return rows


def _networkx_edges(graph: AttributedGraph, name: str, nodes: list[Any]) -> Iterator[tuple[Any, Any, Any]]:
    edges = _shown_edges(graph, name)
    numbers = {column: _python_numbers(values) for column, values in edges.numbers.items()}
    for place, (source, target) in enumerate(zip(edges.sources, edges.targets, strict=True)):
        if graph.was_directed or source < target:
            cells = {column: values[place] for column, values in numbers.items()}
            yield nodes[source], nodes[target], _known(cells)


def _python_numbers(values: np.ndarray) -> list[Any]:
    """By way of its shortest spelling, float32's 0.1 becomes 0.1, and not 0.10000000149."""
    if values.dtype == np.float32:
        values = values.astype(str).astype(np.float64)
    return list(values.tolist())


def _known(cells: Mapping[Any, Any]) -> dict[Any, Any]:
    return {name: cell for name, cell in cells.items() if pd.isna(cell) is not True}


def to_pyg(graph: AttributedGraph, x: Any, results: Mapping[str, Any]) -> Any:
    require_extra("bench", "torch_geometric", "to_pyg")
    features = {"x": graph.attributes, "observed": graph.observed} if x is None else {"x": x}
    arrays = _per_node(graph, {**features, **results})
    for name, array in arrays.items():
        if array.dtype.kind not in "biuf":
            raise InputError(f"PyG holds only numbers, such as an Embedder's, and `{name}` has other values.")
    arrays["x"] = arrays["x"].astype(np.float32)
    if len(graph.type_names) == 1:
        return _pyg_data(graph, arrays)
    return _pyg_hetero_data(graph, arrays, are_own_attributes=x is None)


def _pyg_data(graph: AttributedGraph, arrays: dict[str, np.ndarray]) -> Any:
    from torch_geometric.data import Data

    shown = np.flatnonzero(~graph.auxiliary)
    # An edge list may give each undirected edge once, and PyG needs it twice.
    whole = union(list(graph.relations.values())) if graph.declares_direction else graph.adjacency
    matrix = sparse.coo_array(whole[shown][:, shown], dtype=np.float32)
    edges = {"edge_index": np.array(matrix.coords, np.int64)}
    if is_weighted(matrix):
        edges["edge_weight"] = matrix.data
    return Data(**_tensors(edges | _labels(graph, shown) | arrays))


def _pyg_hetero_data(graph: AttributedGraph, arrays: dict[str, np.ndarray], are_own_attributes: bool) -> Any:
    from torch_geometric.data import HeteroData

    data = HeteroData()
    codes = graph.node_types.codes.astype(np.int64)
    types = _module_names(list(graph.node_types.categories))
    for code, name in enumerate(graph.type_names):
        rows = np.flatnonzero(codes == code)
        own = _labels(graph, rows) | {key: array[rows] for key, array in arrays.items()}
        if are_own_attributes and graph.encoding is not None:
            fields = [field for field in graph.encoding.fields if name in (field.node_types or [name])]
            columns = [column for field in fields for column in range(graph.n_columns)[field.columns]]
            own["x"] = own["x"][:, columns]
            own["observed"] = graph.known[rows][:, graph.groups[columns]]
        data[types[code]].update(_tensors(own))

    place_in_type = pd.Series(codes).groupby(codes).cumcount().to_numpy()
    for name, label in zip(graph.relations, _module_names(list(graph.relations)), strict=True):
        edges = _shown_edges(graph, name)
        end_types = codes[edges.sources] * len(types) + codes[edges.targets]
        for pair in np.unique(end_types):
            chosen = end_types == pair
            own = {"edge_index": place_in_type[np.array([edges.sources[chosen], edges.targets[chosen]])]}
            for column, values in edges.numbers.items():
                own["edge_weight" if column == "weight" else column] = _for_torch(values)[chosen]
            source_type, target_type = divmod(pair, len(types))
            data[types[source_type], label, types[target_type]].update(_tensors(own))
    return data


def _module_names(names: list[str]) -> list[str]:
    """`to_hetero` names a module after each type and relation, and PyTorch allows no dot there."""
    return distinct_names([name.replace(".", "_") for name in names])


def _for_torch(values: np.ndarray) -> np.ndarray:
    """As float32, unless that would merge whole numbers such as time stamps."""
    return values if (np.abs(values) > _FLOAT32_INTEGERS).any() else values.astype(np.float32)


def _labels(graph: AttributedGraph, rows: np.ndarray) -> dict[str, np.ndarray]:
    """These nodes' classes as `y`, if all have one that is a number."""
    if graph.labels is None:
        return {}
    labels = np.array(graph.labels[rows].tolist())
    return {"y": labels} if labels.dtype.kind in "biuf" else {}


def _tensors(arrays: Mapping[str, np.ndarray]) -> dict[str, Any]:
    import torch

    return {name: torch.tensor(array) for name, array in arrays.items()}
