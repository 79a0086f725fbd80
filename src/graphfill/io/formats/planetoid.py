"""The Planetoid files of Yang et al. (2016): `ind.NAME.allx`, `ind.NAME.graph` and so on."""

import pickle
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from graphfill.errors import InputError
from graphfill.graph import Graph
from graphfill.io.files import refusing
from graphfill.io.formats.arrays import matrix_graph


class _Stored:
    """Stands in for a pickled array, dtype or sparse matrix, and only keeps what the file says of it."""

    arguments: tuple[Any, ...] = ()

    def __init__(self, *arguments: Any) -> None:
        self.arguments = arguments

    def __setstate__(self, state: Any) -> None:
        self.state = state

    def array(self) -> np.ndarray:
        _, shape, dtype, fortran, raw = self.state
        kind = np.dtype(dtype.arguments[0]).newbyteorder(dtype.state[1])
        data = raw.encode("latin1") if isinstance(raw, str) else raw
        return np.frombuffer(data, kind).reshape(shape, order="F" if fortran else "C")

    def matrix(self) -> sparse.csr_array:
        parts = tuple(self.state[key].array() for key in ("data", "indices", "indptr"))
        matrix = sparse.csr_array(parts, shape=self.state["_shape"], copy=True)
        matrix.check_format(full_check=True)
        return matrix


_ALLOWED = {
    ("numpy.core.multiarray", "_reconstruct"): _Stored,
    ("numpy._core.multiarray", "_reconstruct"): _Stored,
    ("numpy", "ndarray"): _Stored,
    ("numpy", "dtype"): _Stored,
    ("scipy.sparse.csr", "csr_matrix"): _Stored,
    ("scipy.sparse._csr", "csr_matrix"): _Stored,
    ("collections", "defaultdict"): defaultdict,
    ("__builtin__", "list"): list,
    ("builtins", "list"): list,
}


class _AllowListUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if (module, name) not in _ALLOWED:
            raise pickle.UnpicklingError(f"it asks for {module}.{name}, which is not allowed to run")
        return _ALLOWED[module, name]


def _unpickle(path: Path) -> Any:
    with refusing(path, "a Planetoid file", pickle.UnpicklingError), path.open("rb") as file:
        return _AllowListUnpickler(file, encoding="latin1").load()


def read_planetoid(folder: str | Path, name: str | None = None, zero_rows: str | None = None) -> Graph:
    """The graph called `name` in a folder, or its only one, with its `labels`.

    A test id that has no row is a node without attributes, in class 0. With `zero_rows="known"` it is
    a row of zeros, as in PyG.
    """
    folder = Path(folder)
    names = [name] if name else sorted(path.name[4:-6] for path in folder.glob("ind.*.graph"))
    if len(names) != 1:
        choice = f"Name one, as in {folder / f'ind.{names[0]}.graph'}." if names else "Name a file in it."
        raise InputError(f"{folder} is a folder that holds {len(names)} Planetoid graphs. {choice}")
    stem = folder / f"ind.{names[0]}"
    stored = {part: _unpickle(Path(f"{stem}.{part}")) for part in ("allx", "tx", "ally", "ty", "graph")}
    with refusing(stem, "a Planetoid graph", ValueError, TypeError, AttributeError, LookupError):
        tested = np.array(Path(f"{stem}.test.index").read_text().split(), np.int64)
        rows = sparse.vstack([stored["allx"].matrix(), stored["tx"].matrix()], format="coo")
        owners = np.concatenate([np.arange(rows.shape[0] - len(tested)), tested])
        pairs = np.array([(node, other) for node, others in stored["graph"].items() for other in others])
        n_nodes = len(stored["graph"])
        adjacency = sparse.coo_array((np.ones(len(pairs), bool), tuple(pairs.T)), shape=(n_nodes, n_nodes))
        attributes = sparse.csr_array(
            (rows.data, (owners[rows.row], rows.col)), shape=(n_nodes, rows.shape[1])
        )
        labels = np.zeros(n_nodes, np.int64)
        labels[owners] = np.vstack([stored["ally"].array(), stored["ty"].array()]).argmax(axis=1)
    observed = None if zero_rows == "known" else np.isin(np.arange(n_nodes), owners)
    graph = matrix_graph(stem, adjacency, attributes, observed, zero_rows)
    graph.labels = labels
    return graph
