"""Keep the modelled columns few: text, long lists and many-level categories inform as a few components."""

from collections.abc import Sequence
from copy import copy
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from graphfill.columns import Field
from graphfill.compute import Workspace
from graphfill.imputation.blocks.stages.svd import leading_axes

MOST_KEPT_LEVELS = 12
MOST_KEPT_ITEMS = 32
COMPONENTS_PER_FIELD = 6
COMPONENTS_PER_BLOCK = 24
MOST_DENSE_COLUMNS = 256


class SparseRows(NamedTuple):
    """A CSR array in the form in which it is saved."""

    indptr: np.ndarray
    indices: np.ndarray
    data: np.ndarray
    n_columns: int

    @classmethod
    def of(cls, matrix: Any) -> "SparseRows":
        rows = sparse.csr_array(matrix, dtype=np.float32)
        return cls(indptr=rows.indptr, indices=rows.indices, data=rows.data, n_columns=int(rows.shape[1]))

    @property
    def matrix(self) -> sparse.csr_array:
        shape = (len(self.indptr) - 1, self.n_columns)
        return sparse.csr_array((self.data, self.indices, self.indptr), shape)


class ColumnProjection(NamedTuple):
    """Column j is the attributes times row j of `axes`, and has the mask of attribute `sources[j]`."""

    axes: SparseRows
    sources: np.ndarray


class Reduction(NamedTuple):
    """Some `attributes` that are replaced by this many components."""

    attributes: np.ndarray
    rank: int


def find_reductions(fields: Sequence[Field], node_types: list[str]) -> list[Reduction]:
    """What to reduce when these types are filled. The wide block of another type is reduced as a whole."""
    reductions = []
    foreign_blocks: dict[tuple[str, ...], list[int]] = {}
    for field in fields:
        most = MOST_KEPT_LEVELS if field.kind == "category" else MOST_KEPT_ITEMS
        if field.kind == "text" or field.width > most:
            reductions.append(Reduction(field.start + np.arange(field.width), COMPONENTS_PER_FIELD))
        elif field.wide and node_types and field.node_types and set(field.node_types).isdisjoint(node_types):
            foreign_blocks.setdefault(tuple(field.node_types), []).append(field.start)
    reductions += [Reduction(np.array(block), COMPONENTS_PER_BLOCK) for block in foreign_blocks.values()]
    return [reduction for reduction in reductions if len(reduction.attributes)]


def fit_projection(reductions: Sequence[Reduction], sample: Any) -> ColumnProjection:
    """The other attributes as they are, then the components of a `sample` (n_rows, n_attributes)."""
    identity = sparse.eye_array(sample.shape[1], format="csr")
    kept = np.setdiff1d(np.arange(sample.shape[1]), np.concatenate([x.attributes for x in reductions]))
    axes = [identity[kept]]
    sources = [kept]
    for attributes, rank in reductions:
        own = _field_axes(sample[:, attributes], rank)
        axes.append(sparse.csr_array(own) @ identity[attributes])
        sources.append(attributes[: len(own)])
    return ColumnProjection(SparseRows.of(sparse.vstack(axes)), np.concatenate(sources))


def projected(space: Workspace, projection: ColumnProjection, used_groups: np.ndarray) -> Workspace:
    """A workspace whose attributes are the modelled columns, and whose mask has only the `used_groups`."""
    view = copy(space)
    view.attributes = space.map_on_host(_project, space.attributes, axes=projection.axes.matrix.T.tocsr())
    view.known = space.map_on_host(lambda known, used: known[:, used], space.known, used=used_groups)
    view.n_columns = len(projection.sources)
    return view


def _field_axes(rows: Any, rank: int) -> np.ndarray:
    """The leading right singular vectors; for a category, its commonest levels."""
    rows = sparse.csr_array(rows)
    rows = rows[np.diff(rows.indptr) > 0]
    if rows.nnz == rows.shape[0] or min(rows.shape) <= rank:
        commonest = np.argsort(-rows.sum(axis=0), kind="stable")[:rank]
        return np.equal.outer(commonest, np.arange(rows.shape[1])).astype(np.float32)
    return leading_axes(rows, rank)[1]


def _project(attributes: Any, *, axes: sparse.csr_array) -> Any:
    """``attributes @ axes``, dense unless it is wide."""
    found = attributes @ axes
    return found.toarray() if sparse.issparse(found) and found.shape[1] <= MOST_DENSE_COLUMNS else found
