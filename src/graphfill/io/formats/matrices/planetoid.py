"""The Planetoid files of Yang et al. (2016): `ind.NAME.allx`, `ind.NAME.graph` and so on."""

import pickle
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from graphfill.errors import InputError
from graphfill.io.files import refusing
from graphfill.io.formats.matrices.arrays import Matrices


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


def read_planetoid(path: Path, zero_rows: str | None) -> Matrices:
    """The graph that has the file `path`, or the only one in that folder.

    A test id that has no row is a node without attributes, in class 0. With `zero_rows="known"` it is
    a row of zeros, as in PyG.
    """
    graphs = sorted(path.glob("ind.*.graph")) if path.is_dir() else [path]
    if len(graphs) > 1:
        raise InputError(f"{path} holds {len(graphs)} Planetoid graphs. Name one, as in {graphs[0]}.")
    stem = graphs[0].with_suffix("")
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
    return Matrices(adjacency=adjacency, attributes=attributes, observed=observed, labels=labels)
