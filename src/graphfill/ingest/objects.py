"""Take frames and other libraries' graphs, without importing those libraries."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy import sparse

from graphfill.errors import InputError
from graphfill.ingest.assembly import Assembly, assemble
from graphfill.ingest.names import IDS, distinct_names, named, named_ends
from graphfill.ingest.node_table import FrameLook
from graphfill.ingest.options import TableOptions
from graphfill.ingest.sheet import Sheet


def to_arrow(series: pd.Series) -> tuple[pa.Array | pa.ChunkedArray, dict[str, Any] | None]:
    """A column in Arrow. One of mixed types becomes text, and comes with the object behind each text."""
    if isinstance(series.dtype, pd.SparseDtype):
        series = series.sparse.to_dense()
    try:
        column = pa.array(series, from_pandas=True)
        if not (pa.types.is_struct(column.type) or _is_extension(column.type)):
            return column, None
    except (pa.ArrowException, OverflowError, TypeError):
        pass
    gaps = series.isna().to_numpy()
    texts = [None if gap else str(value) for value, gap in zip(series, gaps, strict=True)]
    objects = {text: value for text, value in zip(texts, series, strict=True) if text is not None}
    return pa.array(texts, pa.string()), objects


def _is_extension(kind: pa.DataType) -> bool:
    """Whether a type, such as a UUID or a pandas period, is one that Arrow's functions do not know."""
    return isinstance(kind.value_type if pa.types.is_dictionary(kind) else kind, pa.BaseExtensionType)


def _plain_column(column: pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    if not _is_extension(column.type):
        return column.cast(_plain_type(column.type))
    if isinstance(column.type, pa.FixedShapeTensorType | pa.JsonType):
        return column.cast(column.type.storage_type)
    cells = column.to_pylist() if isinstance(column.type, pa.UuidType) else column.to_pandas()
    return pa.array([None if pd.isna(cell) else str(cell) for cell in cells], pa.string())


def plain_arrow(table: pa.Table) -> pa.Table:
    """`table` with distinct names, and without the view types that few Arrow functions accept."""
    return pa.table(list(map(_plain_column, table.columns)), names=distinct_names(table.column_names))


def _plain_type(kind: pa.DataType) -> pa.DataType:
    if pa.types.is_string_view(kind):
        return pa.large_string()
    if pa.types.is_dictionary(kind):
        return pa.dictionary(pa.int32(), _plain_type(kind.value_type), kind.ordered)
    return pa.large_list(_plain_type(kind.value_type)) if pa.types.is_large_list(kind) else kind


def frame_sheet(frame: Any, name: str) -> tuple[Sheet, FrameLook]:
    """A pandas frame, or any frame that speaks Arrow, such as a Polars one."""
    if isinstance(frame, np.ndarray | list):
        frame = pd.DataFrame(frame)
    if isinstance(frame, pd.Series):
        frame = frame.to_frame("value" if frame.name is None else frame.name)
    if not isinstance(frame, pd.DataFrame):
        if not hasattr(frame, "__arrow_c_stream__"):
            raise InputError(f"{name} must be a pandas, Polars or Arrow frame, not {type(frame).__name__}.")
        return Sheet(name, plain_arrow(pa.table(frame))), FrameLook()
    has_header = not isinstance(frame.columns, pd.RangeIndex)
    look, columns = FrameLook(index=frame.index), {}
    for key, (label, series) in zip(distinct_names(map(str, frame.columns)), frame.items(), strict=True):
        columns[key], objects = to_arrow(series)
        look.labels[key] = label if frame.columns.is_unique else key
        look.dtypes[key] = series.dtype
        if objects is not None:
            look.objects[key] = objects
    return Sheet(name, plain_arrow(pa.table(columns)), has_header), look


def from_frames(edges: Any, nodes: Any, options: TableOptions) -> Assembly:
    edge_sheet = frame_sheet(_ends_as_columns(edges), "The edge table")[0]
    if nodes is None:
        return assemble(edge_sheet, None, options)
    sheet, look = frame_sheet(nodes, "The node table")
    index_name = _offer_index(sheet, look, options)
    assembly = assemble(edge_sheet, sheet, options)
    table, ids = assembly.table, assembly.ids
    if index_name == table.id_column and look.index is not None:
        look.ids_in_index, ids = True, ids.rename(look.index.name)
    elif index_name is not None:
        table = replace(table, cells=table.cells.drop_columns(index_name))
    if len(sheet.cells) != assembly.load["nodes"]["rows"]:
        look.index = None
    return assembly._replace(table=replace(table, look=look), ids=ids)


def _ends_as_columns(edges: Any) -> Any:
    """`edges` with its pandas index among the columns, if the ends are there, as after a groupby."""
    if not isinstance(edges, pd.DataFrame | pd.Series):
        return edges
    names = list(map(str, edges.columns)) if isinstance(edges, pd.DataFrame) else []
    if not named_ends(names) and (edges.index.nlevels > 1 or named_ends([str(edges.index.name), *names])):
        return edges.reset_index(allow_duplicates=True)
    return edges


def require_graph(graph: Any, library: str, attribute: str) -> None:
    """Refuse an object that lacks an `attribute` of the `library`'s graphs."""
    if not hasattr(graph, attribute):
        kind = type(graph)
        raise InputError(
            f"Expected a graph of {library}, not {kind.__module__.split('.')[0]}.{kind.__name__}."
        )


def _offer_index(sheet: Sheet, look: FrameLook, options: TableOptions) -> str | None:
    """Add a pandas index as a candidate for the id, unless a column is called id."""
    index = look.index
    if index is None or index.nlevels > 1 or (named(sheet.names, IDS) and index.name is None):
        return None
    name = distinct_names([*sheet.names, str(index.name or "index")])[-1]
    column = to_arrow(index.to_series())[0]
    if index.name is None or index.name in sheet.names:
        sheet.last_resort_id = name
    sheet.cells = pa.table([*sheet.cells.columns, column], names=[*sheet.names, name])
    return name


def _from_positions(
    name: str, ids: pd.Index, nodes: pd.DataFrame, edges: pd.DataFrame, directed: bool, options: TableOptions
) -> Assembly:
    """A graph whose edges start with two columns of node positions, so that ids can be any objects."""
    edge_sheet = frame_sheet(edges, f"The {name} graph's edges")[0]
    edge_sheet.directed = directed
    sheet, look = frame_sheet(nodes, f"The {name} graph's nodes")
    key = sheet.id_column = distinct_names([*sheet.names, "id"])[-1]
    sheet.cells = pa.table([pa.array(np.arange(len(ids))), *sheet.cells.columns], names=[key, *sheet.names])
    fixed: TableOptions = {"source": edge_sheet.names[0], "target": edge_sheet.names[1], "id": None}
    assembly = assemble(edge_sheet, sheet, options | fixed)
    ids, look.ids_in_index = ids[assembly.ids.to_numpy()], True
    cells = assembly.table.cells.set_column(0, key, pa.array(ids.map(str).to_numpy(object), pa.string()))
    return assembly._replace(ids=ids, table=replace(assembly.table, cells=cells, look=look))


def _records(rows: Iterable[Mapping[Any, Any]]) -> pd.DataFrame:
    """Attribute dicts as a frame. A vector of floats becomes a column per entry."""
    frame = pd.DataFrame(list(rows), dtype=object)
    parts = []
    for label, series in frame.items():
        cells = series.dropna()
        if len(cells) and all(_is_vector(cell) for cell in cells) and cells.map(len).nunique() == 1:
            vectors = pd.DataFrame(np.stack([np.asarray(cell) for cell in cells]), index=cells.index)
            parts.append(vectors.reindex(frame.index).add_prefix(f"{label}_"))
        else:
            whole = len(cells) < len(series) and pd.api.types.infer_dtype(cells) == "integer"
            parts.append(series.convert_dtypes() if whole else series.infer_objects())
    return pd.concat(parts, axis=1) if parts else frame


def _is_vector(cell: Any) -> bool:
    if isinstance(cell, list | tuple):
        return any(isinstance(item, float) for item in cell) and all(
            isinstance(item, int | float) for item in cell
        )
    return getattr(cell, "ndim", 0) == 1 and np.asarray(cell).dtype.kind in "biuf"


def _edge_frame(pairs: Any, attributes: pd.DataFrame) -> pd.DataFrame:
    ends = pd.DataFrame(np.array(pairs, np.int64).reshape(-1, 2), columns=["source", "target"])
    return pd.concat([ends, attributes], axis=1)


def from_networkx(graph: Any, options: TableOptions) -> Assembly:
    require_graph(graph, "NetworkX", "adj")
    position = {node: number for number, node in enumerate(graph)}
    edges = list(graph.edges(data=True))
    pairs = [(position[source], position[target]) for source, target, _ in edges]
    frame = _edge_frame(pairs, pd.DataFrame([data for *_, data in edges]))
    nodes = _records(data for _, data in graph.nodes(data=True))
    ids = pd.Index(list(position), tupleize_cols=False)
    return _from_positions("NetworkX", ids, nodes, frame, graph.is_directed(), options)


def from_igraph(graph: Any, options: TableOptions) -> Assembly:
    require_graph(graph, "igraph", "vs")
    nodes = _records(vertex.attributes() for vertex in graph.vs)
    # igraph keeps the ids of a graph from NetworkX as `_nx_name`.
    keys = [
        key
        for key in ("_nx_name", "name")
        if key in nodes and nodes[key].is_unique and nodes[key].notna().all()
    ]
    ids = pd.Index(nodes.pop(keys[0])) if keys else pd.RangeIndex(graph.vcount())
    attributes = pd.DataFrame({name: graph.es[name] for name in graph.es.attributes()})
    frame = _edge_frame(graph.get_edgelist(), attributes)
    return _from_positions("igraph", ids, nodes, frame, graph.is_directed(), options)


def from_tensor(tensor: Any) -> Any:
    """A PyTorch tensor as a NumPy or SciPy array; anything else as it is."""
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


def pyg_adjacency(data: Any) -> sparse.csr_array:
    if getattr(data, "edge_index", None) is None:
        raise InputError("The PyG graph has no edge_index. For a HeteroData, call to_homogeneous() first.")
    ends, weights = from_tensor(data.edge_index), from_tensor(getattr(data, "edge_weight", None))
    if ends.ndim != 2 or len(ends) != 2:
        raise InputError(f"edge_index must have the shape (2, n_edges), not {ends.shape}.")
    if ends.size and not 0 <= ends.min() <= ends.max() < data.num_nodes:
        raise InputError(
            f"edge_index runs from {ends.min()} to {ends.max()}, but there are {data.num_nodes} nodes."
        )
    if weights is not None and (weights.size != ends.shape[1] or (weights < 0).any()):
        raise InputError("edge_weight must hold one weight per edge, and no negative weights.")
    values = np.ones(ends.shape[1], bool) if weights is None else weights.ravel()
    return sparse.csr_array((values, tuple(ends)), shape=(data.num_nodes, data.num_nodes))
