"""Keep the dense stages narrow: text, long lists and many-level categories enter them as a few components."""

from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.utils.extmath import randomized_svd

from graphfill.columns import Field
from graphfill.compute import Workspace
from graphfill.utils.records import saved_as

MOST_LEVELS, MOST_ITEMS = 12, 32
"""A category or a list with more is reduced."""
ALL_COMPONENTS, FEWEST_COMPONENTS, MOST_COMPONENTS = 16, 2, 6
BLOCK_COMPONENTS = 24
MOST_DENSE = 256


@saved_as("indptr", "indices", "data", "n_columns")
class SparseRows(NamedTuple):
    """A CSR array in the form in which it is saved."""

    indptr: np.ndarray
    indices: np.ndarray
    data: np.ndarray
    n_columns: int

    @classmethod
    def of(cls, matrix: Any) -> "SparseRows":
        rows = sparse.csr_array(matrix, dtype=np.float32)
        return cls(rows.indptr, rows.indices, rows.data, int(rows.shape[1]))

    @property
    def matrix(self) -> sparse.csr_array:
        return sparse.csr_array(
            (self.data, self.indices, self.indptr), (len(self.indptr) - 1, self.n_columns)
        )


@saved_as("axes", "sources")
class Projection(NamedTuple):
    """Column j is the attributes times row j of `axes`, and has the mask of attribute `sources[j]`."""

    axes: SparseRows
    sources: np.ndarray


def is_reduced(field: Field) -> bool:
    """Whether the field's own columns are only ever handled as sparse arrays."""
    return field.kind == "text" or field.width > (MOST_LEVELS if field.kind == "category" else MOST_ITEMS)


def fit_projection(
    fields: Sequence[Field], node_types: list[str], sample: Any
) -> tuple[Projection | None, list[tuple[Field, np.ndarray]]]:
    """The projection for filling these types, or None if it changes nothing; and each field's new columns.

    The wide block of another type is reduced as a whole. `sample` has the shape (n_rows, n_attributes).
    """
    kept, blocks = [], dict[tuple[str, ...], list[int]]()
    for field in fields:
        if field.wide and field.node_types and set(field.node_types).isdisjoint(node_types):
            blocks.setdefault(tuple(field.node_types), []).append(field.start)
        else:
            kept.append(field)
    n_reduced = sum(map(is_reduced, kept))
    if not n_reduced and not blocks:
        return None, [(field, field.start + np.arange(field.width)) for field in fields]
    rank = int(np.clip(ALL_COMPONENTS // max(n_reduced, 1), FEWEST_COMPONENTS, MOST_COMPONENTS))
    spans = [(x, x.start + np.arange(x.width), rank * is_reduced(x)) for x in kept]
    first = {field.start: field for field in fields}
    for starts in blocks.values():
        spans.append((replace(first[starts[0]], wide=False), np.array(starts), BLOCK_COMPONENTS))
    pieces, sources, placed = [], list[int](), []
    for field, columns, n_components in spans:
        axes = _axes(sample[:, columns], n_components) if n_components else sparse.eye_array(len(columns))
        placed.append((field, len(sources) + np.arange(axes.shape[0])))
        sources += columns[: axes.shape[0]].tolist()
        pieces.append(sparse.coo_array(axes))
    joined = sparse.block_diag(pieces, format="coo")
    coordinates = joined.row, np.concatenate([columns for _, columns, _ in spans])[joined.col]
    axes = sparse.csr_array((joined.data, coordinates), (len(sources), sample.shape[1]))
    return Projection(SparseRows.of(axes), np.array(sources)), placed


def _axes(rows: Any, rank: int) -> np.ndarray:
    """The leading right singular vectors; for a category, its commonest levels."""
    rows = sparse.csr_array(rows)
    rows = rows[np.diff(rows.indptr) > 0]
    if rows.nnz == rows.shape[0] or min(rows.shape) <= rank:
        commonest = np.argsort(-rows.sum(axis=0), kind="stable")[:rank]
        return np.equal.outer(commonest, np.arange(rows.shape[1])).astype(np.float32)
    return randomized_svd(rows, rank, n_iter=3, random_state=0)[2]


def projected(space: Workspace, projection: Projection | None, groups: np.ndarray) -> tuple[Workspace, Any]:
    """A workspace whose attributes and mask are those of the modelled columns, and their mask groups."""
    if projection is None:
        return space, groups
    used, own = np.unique(groups[projection.sources], return_inverse=True)
    view = copy(space)
    view.attributes = space.map_on_host(project, space.attributes, axes=projection.axes.matrix.T.tocsr())
    view.known = space.map_on_host(lambda known, used: known[:, used], space.known, used=used)
    view.n_columns = len(own)
    return view, own


def project(attributes: Any, *, axes: sparse.csr_array) -> Any:
    """``attributes @ axes``, dense unless it is wide."""
    found = attributes @ axes
    return found.toarray() if sparse.issparse(found) and found.shape[1] <= MOST_DENSE else found
