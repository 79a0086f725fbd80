"""Write matrices as .npy, and graphs as .npz."""

import zipfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from graphfill.graph import Graph
from graphfill.io.writers.edges import node_names


def write_rows(file: Any, blocks: Iterable[np.ndarray], n_rows: int) -> None:
    """The .npy form of a matrix, from blocks of its rows. Rows past `n_rows` are left out."""
    left = n_rows
    for number, block in enumerate(blocks):
        if number == 0:
            header = {"descr": block.dtype.str, "fortran_order": False, "shape": (n_rows, block.shape[1])}
            np.lib.format.write_array_header_1_0(file, header)
        file.write(block[:left].tobytes())
        left = max(0, left - len(block))


def write_npz(path: Path, graph: Graph, blocks: Iterable[np.ndarray] | None, names: Any) -> None:
    """A graph as `read_npz` reads it, with its own attributes or with `blocks` of complete ones."""
    n_nodes = graph.n_shown
    adjacency = next(iter(graph.relations.values())) if len(graph.relations) == 1 else graph.adjacency
    arrays = {"node_names": node_names(graph), "attr_names": names}
    if graph.labels is not None:
        arrays["labels"] = graph.labels
    arrays["observed"] = graph.observed[:n_nodes] if blocks is None else np.ones(n_nodes, bool)
    arrays |= _matrix_arrays("adj", adjacency[:n_nodes, :n_nodes])
    if blocks is None:
        arrays |= _matrix_arrays("attr", graph.attributes[:n_nodes])
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for key, values in arrays.items():
            array = np.asarray(values)
            with archive.open(f"{key}.npy", "w", force_zip64=True) as member:
                np.save(member, array.astype(str) if array.dtype == object else array)
        if blocks is not None:
            with archive.open("attr_matrix.npy", "w", force_zip64=True) as member:
                write_rows(member, blocks, n_nodes)


def _matrix_arrays(prefix: str, matrix: Any) -> dict[str, Any]:
    if not sparse.issparse(matrix):
        return {f"{prefix}_matrix": matrix}
    return {f"{prefix}_{part}": getattr(matrix, part) for part in ("data", "indices", "indptr", "shape")}
