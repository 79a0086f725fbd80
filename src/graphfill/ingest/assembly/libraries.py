"""Take NetworkX and igraph graphs, without importing those libraries."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from graphfill.errors import InputError
from graphfill.ingest.assembly.edge_list import assemble_edge_list
from graphfill.ingest.assembly.finishing import Assembly
from graphfill.ingest.objects import frame_table
from graphfill.ingest.table import FrameMetadata


def require_graph(graph: Any, library: str, attribute: str) -> None:
    """Refuse an object that lacks an `attribute` of the `library`'s graphs."""
    if not hasattr(graph, attribute):
        kind = type(graph)
        raise InputError(
            f"Expected a graph of {library}, not {kind.__module__.split('.')[0]}.{kind.__name__}."
        )


@dataclass(frozen=True)
class _PeerGraph:
    """Another library's graph. Its `edges` start with the ends' positions, so ids can be any objects."""

    library: str
    ids: pd.Index
    nodes: pd.DataFrame
    edges: pd.DataFrame
    directed: bool


def _assemble(peer: _PeerGraph, options: Mapping[str, Any]) -> Assembly:
    edges = frame_table(peer.edges, f"The {peer.library} graph's edges")
    edges = replace(edges, ends=("source", "target"), directed=peer.directed)
    nodes = frame_table(peer.nodes, f"The {peer.library} graph's nodes")
    positions = pa.array(np.arange(len(peer.ids)))
    if nodes.names:
        nodes = nodes.with_first_column("id", positions)
    else:
        nodes = replace(nodes, cells=pa.table({"id": positions}))
    key = nodes.names[0]
    metadata = replace(nodes.metadata or FrameMetadata(), index=None, index_column=key)
    nodes = replace(nodes, id_column=key, metadata=metadata)
    parts = assemble_edge_list(edges, [nodes], {**options, "source": None, "target": None, "id": None})

    # The positions have served, and give way to the library's own ids.
    n_own = len(parts.ids) - parts.n_auxiliary
    ids = peer.ids[parts.ids[:n_own].to_numpy(np.int64)]
    if parts.n_auxiliary:
        ids = ids.append(parts.ids[n_own:])
    cells = parts.table.cells.set_column(0, key, pa.array(ids.map(str).to_numpy(object), pa.string()))
    return replace(parts, ids=ids, table=replace(parts.table, cells=cells))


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


def from_networkx(graph: Any, options: Mapping[str, Any]) -> Assembly:
    require_graph(graph, "NetworkX", "adj")
    position = {node: number for number, node in enumerate(graph)}
    edges = list(graph.edges(data=True))
    pairs = [(position[source], position[target]) for source, target, _ in edges]
    frame = _edge_frame(pairs, pd.DataFrame([data for *_, data in edges]))
    nodes = _records(data for _, data in graph.nodes(data=True))
    ids = pd.Index(list(position), tupleize_cols=False)
    peer = _PeerGraph(library="NetworkX", ids=ids, nodes=nodes, edges=frame, directed=graph.is_directed())
    return _assemble(peer, options)


def from_igraph(graph: Any, options: Mapping[str, Any]) -> Assembly:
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
    peer = _PeerGraph(library="igraph", ids=ids, nodes=nodes, edges=frame, directed=graph.is_directed())
    return _assemble(peer, options)
