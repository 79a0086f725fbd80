"""Check the arrays that a graph is made of, and bring them to one form."""

from collections.abc import Sequence
from functools import reduce
from operator import add
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from scipy import sparse

from graphfill.errors import InputError

Matrix: TypeAlias = np.ndarray | sparse.csr_array

AMBIGUOUS_ZERO_ROW_SHARE = 0.05


class Structure(NamedTuple):
    """A symmetric adjacency without self-loops. `directed` is the same object, if that is what was given."""

    adjacency: sparse.csr_array
    directed: sparse.csr_array


class Values(NamedTuple):
    """Attributes with zeros in their gaps. Cell (i, j) is known if `known[i, groups[j]]`."""

    attributes: Matrix
    known: np.ndarray
    groups: np.ndarray


def require_same_order(*parts: Any) -> None:
    """Refuse pandas objects that label the same nodes in different orders: matrices go by position.

    The first of `parts` is the adjacency.
    """
    labels = [part.index for part in parts if hasattr(part, "reindex")]
    adjacency = parts[0]
    if hasattr(adjacency, "reindex") and adjacency.ndim == 2:
        labels.append(adjacency.columns)
    for other in labels[1:]:
        if len(other) == len(labels[0]) and not other.equals(labels[0]) and other.isin(labels[0]).all():
            raise InputError(
                "The frames have the same node labels in different orders, and Graph pairs rows by position. "
                "Give them one order with reindex, or use Graph.from_frames."
            )


def undirected(adjacency: Any) -> Structure:
    """Validate a square matrix of weights; a pair's two directions take the larger one."""
    given = _numeric(adjacency, "adjacency")
    if given.ndim != 2 or given.shape[0] != given.shape[1]:
        raise InputError(
            f"The adjacency must be a square matrix, but its shape is {given.shape}. "
            "For other forms, use Graph.from_frames, from_biadjacency, from_networkx or from_pyg."
        )
    if given.shape[0] == 0:
        raise InputError("The graph is empty: it has no nodes.")
    is_readable = sparse.issparse(given) and given.format in ("coo", "csr")
    stored = given if is_readable else sparse.csr_array(given)
    _check_weights(stored.data)
    unweighted = ((stored.data == 0) | (stored.data == 1)).all()
    matrix = _float_copy(stored)
    matrix.sum_duplicates()
    if unweighted:
        np.minimum(matrix.data, 1, out=matrix.data)
    loops = matrix.diagonal()
    if loops.any():
        matrix = matrix - sparse.diags_array(loops, format="csr")
    matrix.eliminate_zeros()
    mirror = matrix.T.tocsr()
    if same_entries(matrix, mirror):
        return Structure(adjacency=matrix, directed=matrix)
    return Structure(adjacency=_compact(matrix.maximum(mirror)), directed=matrix)


def _float_copy(matrix: Any) -> sparse.csr_array:
    """A COO or CSR matrix as a new CSR array of float32."""
    # The weights become floats before repeats are added, because small integers would wrap.
    weights = matrix.data.astype(np.float32)
    if matrix.format == "coo":
        return _compact(sparse.csr_array((weights, matrix.coords), shape=matrix.shape))
    return _compact(
        sparse.csr_array((weights, matrix.indices.copy(), matrix.indptr.copy()), shape=matrix.shape)
    )


def is_weighted(matrix: sparse.csr_array | sparse.coo_array) -> bool:
    """Whether any stored entry differs from 1."""
    return bool((matrix.data != 1).any())


def same_entries(first: sparse.csr_array, second: sparse.csr_array) -> bool:
    """Whether two matrices with sorted indices store the same values in the same places."""
    if first is second:
        return True
    return (
        np.array_equal(first.indptr, second.indptr)
        and np.array_equal(first.indices, second.indices)
        and np.array_equal(first.data, second.data)
    )


def union(relations: Sequence[sparse.csr_array]) -> sparse.csr_array:
    """The relations as one directed matrix. Weights add, but without any, a pair counts once."""
    if len(relations) == 1:
        return relations[0]
    weighted = any(map(is_weighted, relations))
    return reduce(add, (matrix.astype(np.float32 if weighted else bool) for matrix in relations))


def _check_weights(weights: np.ndarray) -> None:
    if not np.isfinite(weights).all():
        raise InputError("The adjacency has infinite or NaN weights. Every weight must be a finite number.")
    if (weights < 0).any():
        raise InputError(f"The adjacency has negative weights (the lowest is {weights.min():g}).")
    if len(weights) and float(weights.max()) > 1e36:
        raise InputError("The adjacency has weights too large for single precision. Scale them down.")


def masked_values(attributes: Any, observed: Any, n_nodes: int) -> Values:
    """Validate attributes and their mask, and erase whatever lies under the mask."""
    if attributes is None:
        if observed is not None:
            raise InputError("`observed` was given without attributes.")
        return Values(
            attributes=np.zeros((n_nodes, 0), np.float32),
            known=np.zeros((n_nodes, 1), bool),
            groups=np.zeros(0, np.intp),
        )
    given = _numeric(attributes, "attributes")
    if given.ndim == 1:
        given = given.reshape(-1, 1)
    if given.ndim != 2 or given.shape[0] != n_nodes:
        raise InputError(
            f"The attributes need one row for each of the {n_nodes} nodes, but their shape is {given.shape}."
        )
    known = np.ones((n_nodes, 1), bool) if observed is None else checked_mask(observed, given.shape)
    dtype = np.result_type(given.dtype, np.float32)
    if sparse.issparse(given):
        values = _sparse_values(_compact(sparse.csr_array(given, dtype=dtype, copy=True)), known)
    else:
        values = _dense_values(np.array(given, dtype=dtype, order="C"), known)
    if observed is None and values.known.all():
        _refuse_zero_rows(values.attributes)
    return values


def _as_array(matrix: Any) -> np.ndarray:
    """Nested lists, a frame or a masked array as a NumPy array, with NaN for whatever marks a gap."""
    if isinstance(matrix, np.ma.MaskedArray):
        matrix = np.ma.filled(matrix.astype(np.result_type(matrix.dtype, np.float32)), np.nan)
    array = np.asarray(matrix)
    if array.dtype != object:
        return array
    if hasattr(matrix, "notna"):
        array = np.where(matrix.notna(), array, np.nan)
    return array.astype(float)


def _numeric(matrix: Any, name: str) -> Any:
    """A dense or sparse array of real numbers. `name` is what an error calls it."""
    try:
        array = matrix if sparse.issparse(matrix) else _as_array(matrix)
    except (TypeError, ValueError) as error:
        raise InputError(f"The {name} must be a matrix of numbers: {error}") from None
    if array.dtype.kind not in "biuf":
        raise InputError(
            f"The {name} must be real numbers, not {array.dtype}. For a table, use Graph.from_frames."
        )
    return array.astype(np.float32) if array.dtype == np.float16 else array


def _compact(matrix: sparse.csr_array) -> sparse.csr_array:
    """Use 32-bit indices wherever they are wide enough."""
    if max(matrix.nnz, *matrix.shape) < 2**31:
        matrix.indices = matrix.indices.astype(np.int32, copy=False)
        matrix.indptr = matrix.indptr.astype(np.int32, copy=False)
    return matrix


def checked_mask(observed: Any, shape: tuple[int, ...]) -> np.ndarray:
    """A mask per node or per cell as booleans, with one column or all."""
    mask = observed.toarray() if sparse.issparse(observed) else np.asarray(observed)
    if mask.shape not in (shape[:1], (shape[0], 1), shape):
        raise InputError(
            f"`observed` must have the shape {shape[:1]} (per node) or {shape} (per cell), not {mask.shape}."
        )
    if mask.dtype != bool and not np.isin(mask, (0, 1)).all():
        raise InputError("`observed` must hold only true and false (true where a value is known).")
    return mask.astype(bool).reshape(shape[0], -1)


def _dense_values(attributes: np.ndarray, known: np.ndarray) -> Values:
    known = known & ~np.isnan(attributes)
    np.copyto(attributes, 0, where=~known)
    _refuse_infinite(*np.nonzero(np.isinf(attributes)))
    return _with_fewest_groups(Values(attributes, known, groups=np.arange(attributes.shape[1])))


def _sparse_values(attributes: sparse.csr_array, known: np.ndarray) -> Values:
    attributes.sum_duplicates()
    n_nodes, n_columns = attributes.shape
    rows = np.repeat(np.arange(n_nodes, dtype=attributes.indices.dtype), np.diff(attributes.indptr))
    columns = attributes.indices
    gaps = np.isnan(attributes.data)
    if known.shape[1] > 1:
        groups = np.arange(n_columns)
    else:
        # Only a column with a gap in a partly known row needs a mask of its own. The others share mask 0.
        gaps_per_row = np.bincount(rows[gaps], minlength=n_nodes)
        known_rows = known[:, 0] & (gaps_per_row < n_columns)
        with_own_mask = np.unique(columns[gaps & known_rows[rows]])
        groups = np.zeros(n_columns, np.intp)
        groups[with_own_mask] = 1 + np.arange(len(with_own_mask))
        known = np.repeat(known_rows[:, None], 1 + len(with_own_mask), axis=1)
    known[rows[gaps], groups[columns[gaps]]] = False
    attributes.data[~known[rows, groups[columns]]] = 0
    infinite = np.isinf(attributes.data)
    _refuse_infinite(rows[infinite], columns[infinite])
    attributes.eliminate_zeros()
    used, groups = np.unique(groups, return_inverse=True)
    return _with_fewest_groups(Values(attributes, known[:, used], groups))


def _with_fewest_groups(values: Values) -> Values:
    """Keep one mask for all columns if only whole rows are missing."""
    known_rows = np.asarray(values.known.any(axis=1, keepdims=True))
    if (values.known == known_rows).all():
        return values._replace(known=known_rows, groups=np.zeros_like(values.groups))
    return values


def shared_masks(packed: Sequence[np.ndarray], n_nodes: int) -> tuple[np.ndarray, np.ndarray]:
    """The distinct ones among bit-packed masks, as columns, and the group that each mask falls in."""
    distinct: dict[bytes, int] = {}
    groups = np.array([distinct.setdefault(mask.tobytes(), len(distinct)) for mask in packed], np.intp)
    known = np.zeros((n_nodes, max(1, len(distinct))), bool)
    for mask, group in distinct.items():
        known[:, group] = np.unpackbits(np.frombuffer(mask, np.uint8), count=n_nodes)
    return known, groups


def _refuse_infinite(rows: np.ndarray, columns: np.ndarray) -> None:
    if len(rows):
        raise InputError(
            f"The attributes have {len(rows)} infinite values, the first in row {rows[0]}, "
            f"column {columns[0]}. Replace them with NaN, or mark them false in `observed`."
        )


def _refuse_zero_rows(attributes: Matrix) -> None:
    filled = attributes.any(axis=1) if isinstance(attributes, np.ndarray) else np.diff(attributes.indptr) > 0
    share = 1 - filled.mean()
    if attributes.shape[1] and share > AMBIGUOUS_ZERO_ROW_SHARE:
        raise InputError(
            f"{share:.0%} of the attribute rows are all zero, which may mean missing or may be real values. "
            "Pass `observed`, true where a row is known (on the command line, --zero-rows missing or "
            "--zero-rows known)."
        )
