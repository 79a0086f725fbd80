"""Graphs and attributes that are stored as matrices: .npz, .npy, Matrix Market and MATLAB."""

import io
from collections.abc import Callable, Collection
from pathlib import Path
from tokenize import TokenError
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from graphfill.errors import InputError
from graphfill.ingest.names import named_ends
from graphfill.io.files import MOST_BYTES, check_archive, first_bytes, format_of, read_bytes, refusing
from graphfill.utils.memory import require_memory
from graphfill.utils.wording import some

# The names that published files give their arrays, in lower case and the most usual first.
_ADJACENCY_ARRAYS = ("adj", "adj_matrix", "adjacency", "network", "net", "a", "w", "homo")
_EDGE_ARRAYS = ("edges", "edge_index", "edge_list", "edgelist")
_WEIGHT_ARRAYS = ("edge_weight", "edge_weights", "weights")
_ATTRIBUTE_ARRAYS = (
    *("attr", "attr_matrix", "node_features", "node_feat", "features", "attributes", "feature", "feat"),
    *("attrb", "fea", "x", "local_info"),
)
_CLASS_ARRAYS = ("labels", "node_labels", "label", "y", "gnd", "target", "group", "class")
_CSR = ("data", "indices", "indptr")


class Matrices(NamedTuple):
    """What a file of matrices holds. A file of one matrix gives it as the `adjacency`.

    adjacency : (n_nodes, n_nodes), perhaps signed; any other shape is a two-mode matrix, or attributes
    attributes, observed : (n_nodes, n_columns), and a mask of its rows or cells
    labels, ids : (n_nodes,)
    column_names : (n_columns,)
    """

    adjacency: Any
    attributes: Any = None
    observed: Any = None
    labels: Any = None
    ids: Any = None
    column_names: Any = None


def _refusing(path: Path, what: str, *errors: type[Exception]) -> Any:
    usual = (ValueError, TypeError, LookupError, OverflowError, MemoryError, SyntaxError, TokenError)
    return refusing(path, what, *usual, *errors)


def read_npy(path: Path) -> Matrices:
    if b"'|O'" in first_bytes(path)[:64]:
        raise InputError(f"{path} holds a pickle, which could run code and is not read. Save it as numbers.")
    with _refusing(path, "a NumPy array"):
        return Matrices(np.load(io.BytesIO(read_bytes(path)) if path.suffix.lower() != ".npy" else path))


def read_matrix_market(path: Path) -> Matrices:
    from scipy.io import mminfo, mmread

    data = read_bytes(path).removeprefix(b"\xef\xbb\xbf")
    # Network Repository's files start with a single percent sign.
    data = (b"%" if data.startswith(b"%Matrix") else b"") + data + b"\n"
    with _refusing(path, "Matrix Market"):
        _, _, entries, *_ = mminfo(io.BytesIO(data))
        if entries > 2 * len(data):
            raise InputError(f"{path} is cut short: it promises {entries:,} entries in {len(data):,} bytes.")
        matrix = _checked(path, mmread(io.BytesIO(data)))
    return Matrices(matrix, ids=range(1, matrix.shape[0] + 1))


def read_npz(path: Path) -> Matrices:
    """SciPy's one matrix, or named arrays. A pickled one is never read."""
    with _refusing(path, "an .npz file"):
        check_archive(path, MOST_BYTES)
        with np.load(path, allow_pickle=False) as file:
            if "format" in file:
                return Matrices(_checked(path, sparse.load_npz(path)))
            pickled = {key for key in file if _is_pickled(file, key)}
            # gnn-benchmark stores a CSR matrix as `adj_indptr` or `adj_matrix.indptr`, and so on.
            prefixes = {
                key[: -len("_indptr")]: key.removesuffix("indptr")
                for key in file
                if key.endswith(("_indptr", ".indptr"))
            }

            def get(key: str) -> Any:
                if key in prefixes:
                    prefix = prefixes[key]
                    parts = tuple(file[prefix + part] for part in _CSR)
                    return _checked(path, sparse.csr_array(parts, shape=tuple(file[f"{prefix}shape"])))
                if key in pickled:
                    raise InputError(
                        f"{path} stores {key!r} as a pickle, which could run code and is not read. "
                        "Save it as numbers."
                    )
                return file[key]

            # Published files often pickle their names, which are passed over.
            keys = [key for key in file if key not in pickled & {"node_names", "attr_names", *_CLASS_ARRAYS}]
            return _by_name(path, _NamedArrays([*prefixes, *keys], get))


def _is_pickled(file: Any, key: str) -> bool:
    with file.zip.open(f"{key}.npy") as member:
        is_first = np.lib.format.read_magic(member) == (1, 0)
        header = np.lib.format.read_array_header_1_0 if is_first else np.lib.format.read_array_header_2_0
        _, _, dtype = header(member)
        return bool(dtype.hasobject)


def read_mat(path: Path) -> Matrices:
    """MATLAB's variables, or the fields of a struct such as SuiteSparse's `Problem`."""
    from scipy.io import loadmat
    from scipy.io.matlab import MatReadError

    data = read_bytes(path)
    with _refusing(path, "a MATLAB file", MatReadError):
        variables = loadmat(io.BytesIO(data), simplify_cells=True)
        for value in list(variables.values()):
            variables = (value if isinstance(value, dict) else {}) | variables
        arrays = {key: _checked(path, value) for key, value in variables.items() if getattr(value, "ndim", 0)}
        found = _by_name(path, _NamedArrays(arrays, arrays.__getitem__))
    return found if found.ids is not None else found._replace(ids=range(1, found.adjacency.shape[0] + 1))


def _checked(path: Path, matrix: Any) -> Any:
    """A sparse matrix's indices and size are only what its file claims."""
    require_memory(
        40 * max(matrix.shape), f"A matrix of {max(matrix.shape):,} rows", f"Check the size in {path}."
    )
    if hasattr(matrix, "check_format"):
        matrix.check_format(full_check=True)
    return matrix


class _NamedArrays:
    """A file's arrays by their names in any case. `get` loads one when it is asked for."""

    def __init__(self, keys: Collection[str], get: Callable[[str], Any]) -> None:
        self.keys = list(keys)
        self.get = get
        self._spellings = {key.lower(): key for key in keys}

    def has(self, name: str) -> bool:
        return name in self._spellings

    def first(self, *names: str) -> Any:
        """The first of these that the file has, or None."""
        return next((self.get(self._spellings[name]) for name in names if self.has(name)), None)


def _by_name(path: Path, arrays: _NamedArrays) -> Matrices:
    attributes = arrays.first(*_ATTRIBUTE_ARRAYS)
    adjacency = arrays.first(*_ADJACENCY_ARRAYS)
    if adjacency is None:
        adjacency = _from_named_pairs(path, arrays, 0 if attributes is None else attributes.shape[0])
    if adjacency is None:
        matrices = [x for x in map(arrays.get, arrays.keys) if x.ndim == 2 and x.dtype.kind in "biuf"]
        adjacency = _only_matrix(path, matrices, arrays.keys)
        attributes = attributes if len(matrices) > 1 else None
    n_nodes = adjacency.shape[0] if adjacency.ndim else 0
    return Matrices(
        adjacency=adjacency,
        attributes=attributes,
        observed=arrays.first("observed"),
        labels=_class_per_node(arrays.first(*_CLASS_ARRAYS), n_nodes),
        ids=_distinct_names(arrays.first("node_names"), n_nodes),
        column_names=_distinct_names(
            arrays.first("attr_names"), 0 if attributes is None else attributes.shape[-1]
        ),
    )


def _from_named_pairs(path: Path, arrays: _NamedArrays, n_nodes: int) -> Any:
    """The adjacency from an array of edges or from one for each end; None if the file has neither."""
    ends = named_ends(arrays.keys)
    pairs = np.array([arrays.get(name).ravel() for name in ends[0]]) if ends else arrays.first(*_EDGE_ARRAYS)
    if pairs is None:
        return None
    weights = arrays.first(*_WEIGHT_ARRAYS)
    values = arrays.first("edge_attr")
    if weights is None and values is not None and 2 * values.size == pairs.size and (values >= 0).all():
        weights = values
    return from_pairs(path, pairs, weights, n_nodes, by_column=arrays.has("edge_index") or bool(ends))


def _only_matrix(path: Path, matrices: list[Any], names: list[str]) -> Any:
    candidates = [matrix for matrix in matrices if matrix.shape[0] == matrix.shape[1]] or matrices
    if len(candidates) != 1:
        raise InputError(
            f"Cannot tell which array of {path} is the graph: it has {some(names, 10)}. "
            "Call the adjacency adj, or the pairs of nodes edges."
        )
    return candidates[0]


def _class_per_node(labels: Any, n_nodes: int) -> np.ndarray | None:
    """The classes, also from a one-hot matrix; None if there is not one for each node."""
    if labels is not None and labels.ndim == 2 and (labels.sum(axis=1) == 1).all():
        labels = np.asarray(labels.argmax(axis=1))
    return None if labels is None or sparse.issparse(labels) or labels.size != n_nodes else labels.ravel()


def _distinct_names(names: Any, count: int) -> Any:
    return names if names is not None and names.shape == (count,) and len(set(names)) == count else None


def from_pairs(path: Path, pairs: np.ndarray, weights: Any, n_nodes: int, by_column: bool = False) -> Any:
    """The adjacency of `pairs` of node numbers, with `n_nodes` unless that is 0.

    `pairs` is (n_edges, 2), (2, n_edges), or (n_edges, 3) with the weights last.
    """
    if pairs.ndim == 2 and len(pairs) > 2 and pairs.shape[1] == 3:
        weights = pairs[:, 2]
        pairs = pairs[:, :2]
    has_a_column_per_edge = pairs.shape[0] == 2 and (by_column or pairs.shape[-1] != 2)
    if not has_a_column_per_edge:
        pairs = pairs.T
    if (
        pairs.ndim != 2
        or len(pairs) != 2
        or pairs.dtype.kind not in "iuf"
        or (pairs % 1).any()
        or (pairs < 0).any()
    ):
        raise InputError(f"The edges in {path} must be pairs of node numbers, counted from 0.")
    pairs = pairs.astype(np.int64)
    if pairs.size and pairs.min() > 0 and (pairs.max() == n_nodes or format_of(path) in (".mat", ".mtx")):
        pairs -= 1
    size = int(pairs.max(initial=-1)) + 1
    if size > n_nodes > 0:
        raise InputError(
            f"The edges in {path} name node {size - 1:,}, but the attributes have {n_nodes:,} rows."
        )
    values = np.ones(pairs.shape[1], bool) if weights is None else np.ravel(weights)
    return _checked(path, sparse.coo_array((values, tuple(pairs)), shape=(n_nodes or size,) * 2))


def as_graph(path: Path, found: Matrices) -> Matrices:
    """A long, narrow array of distinct pairs of node numbers is a list of edges, not a two-mode matrix."""
    matrix = found.adjacency
    if not isinstance(matrix, np.ndarray) or matrix.ndim != 2 or matrix.dtype.kind not in "iuf":
        return found
    if len(matrix) == matrix.shape[1] or not (matrix.shape[1] in (2, 3) or len(matrix) == 2):
        return found
    pairs = matrix.T if len(matrix) == 2 else matrix[:, :2]
    sample = pairs[:10_000]
    if pairs.max(initial=0) <= 1 or (pairs % 1).any() or len(np.unique(sample, axis=0)) < 0.5 * len(sample):
        return found
    adjacency = from_pairs(path, matrix, None, 0)
    first = 1 if found.ids is not None and pairs.min() > 0 else 0
    return Matrices(adjacency, ids=range(first, first + adjacency.shape[0]))
