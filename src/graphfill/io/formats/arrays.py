"""Graphs and attributes that are stored as matrices: .npz, .npy and Matrix Market."""

import io
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from graphfill.errors import InputError
from graphfill.graph import Graph
from graphfill.ingest.names import some
from graphfill.ingest.options import check_choice
from graphfill.io.files import MOST_BYTES, check_archive, format_of, read_bytes, refusing
from graphfill.utils.memory import require_memory

_CSR = ("data", "indices", "indptr")


class _Arrays:
    """The arrays in an .npz file. Only those asked for are read, and never a pickled one."""

    def __init__(self, path: Path, file: Any) -> None:
        self.path, self.file = path, file

    def get(self, *keys: str) -> np.ndarray | None:
        """The first of these arrays that the file has."""
        for key in keys:
            if key in self.file:
                if self.is_pickled(key):
                    raise InputError(
                        f"{self.path} stores {key!r} as a pickle, which could run code and is not read. "
                        "Save it as numbers."
                    )
                return np.asarray(self.file[key])
        return None

    def is_pickled(self, key: str) -> bool:
        with self.file.zip.open(f"{key}.npy") as member:
            header = (
                np.lib.format.read_array_header_1_0
                if np.lib.format.read_magic(member) == (1, 0)
                else np.lib.format.read_array_header_2_0
            )
            return bool(header(member)[2].hasobject)

    def names(self, key: str, count: int) -> np.ndarray | None:
        """Optional names. Published files often pickle them, so those are passed over."""
        names = self.get(key) if key in self.file and not self.is_pickled(key) else None
        return (
            names
            if names is not None and names.shape == (count,) and len(np.unique(names)) == count
            else None
        )

    def matrix(self, part: str) -> Any:
        """A matrix under gnn-benchmark's keys, in either of their spellings."""
        for prefix in (f"{part}_", f"{part}_matrix."):
            if f"{prefix}indptr" in self.file:
                matrix = sparse.csr_array(
                    tuple(self.get(prefix + key) for key in _CSR), shape=tuple(self.file[f"{prefix}shape"])
                )
                matrix.check_format(full_check=True)
                return matrix
        return self.get(f"{part}_matrix", part)


def _refusing(path: Path, what: str) -> Any:
    return refusing(path, what, ValueError, TypeError, KeyError, OverflowError, MemoryError)


def read_npz(path: str | Path, zero_rows: str | None = None) -> Graph:
    """A graph in gnn-benchmark's layout, with its `labels`, or an adjacency saved by SciPy."""
    path = Path(path)
    with _refusing(path, "an .npz graph"):
        check_archive(path, MOST_BYTES)
        with np.load(path, allow_pickle=False) as file:
            arrays = _Arrays(path, file)
            adjacency = read_matrix(path) if "format" in file else arrays.matrix("adj")
            if adjacency is None:
                arrays.get(*filter(arrays.is_pickled, file))
                raise InputError(
                    f"{path} has no adjacency: expected adj_data, adj_indices, adj_indptr and adj_shape, "
                    f"but it has {some(list(file), 10)}."
                )
            attributes, labels = arrays.matrix("attr"), arrays.get("labels")
            n_columns = 0 if attributes is None else attributes.shape[-1]
            names = {
                "ids": arrays.names("node_names", adjacency.shape[0] if adjacency.ndim else 0),
                "column_names": arrays.names("attr_names", n_columns),
            }
            graph = matrix_graph(path, adjacency, attributes, arrays.get("observed"), zero_rows, **names)
    graph.labels = labels if labels is not None and labels.shape == (graph.n_nodes,) else None
    return graph


def matrix_graph(
    path: Path, adjacency: Any, attributes: Any, observed: Any, zero_rows: str | None, **names: Any
) -> Graph:
    """A graph from a file's matrices, with all-zero rows read as `zero_rows` says."""
    check_choice("--zero-rows", zero_rows, ("missing", "known"))
    if attributes is not None and zero_rows is not None and attributes.dtype.kind in "biuf":
        n_rows = attributes.shape[0]
        rows = (
            np.ones(n_rows, bool)
            if zero_rows == "known"
            else np.asarray((attributes != 0).reshape(n_rows, -1).sum(axis=1)).ravel() > 0
        )
        observed = rows if observed is None else observed.astype(bool).reshape(n_rows, -1) & rows[:, None]
    try:
        return Graph(adjacency, attributes, observed, **names)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def read_matrix(path: Path) -> Any:
    """One matrix, from Matrix Market, .npy or SciPy's .npz."""
    with _refusing(path, "a matrix"):
        if format_of(path) == ".npy":
            return np.load(path, allow_pickle=False)
        if format_of(path) == ".npz":
            check_archive(path, MOST_BYTES)
            matrix = sparse.load_npz(path)
            if hasattr(matrix, "check_format"):
                matrix.check_format(full_check=True)
        else:
            matrix = _matrix_market(path)
    require_memory(
        40 * max(matrix.shape),
        f"A matrix of {max(matrix.shape):,} rows",
        f"Check the size that {path} states.",
    )
    return matrix


def _matrix_market(path: Path) -> Any:
    from scipy.io import mminfo, mmread

    data = read_bytes(path).removeprefix(b"\xef\xbb\xbf")
    # Network Repository's files start with a single percent sign.
    data = b"%" * data.startswith(b"%Matrix") + data + b"\n"
    if (entries := mminfo(io.BytesIO(data))[2]) > 2 * len(data):
        raise InputError(f"{path} is cut short: it promises {entries:,} entries in {len(data):,} bytes.")
    return mmread(io.BytesIO(data))
