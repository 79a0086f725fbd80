"""Each partition's band of the relations' matrices, and of their undirected union as `Graph` makes it."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial, reduce
from operator import add

import numpy as np
import pandas as pd
from distributed import Future
from scipy import sparse

from graphfill.compute.dask.partitions import RangeEdges, Relations, spans_between
from graphfill.compute.dask.workers import Workers
from graphfill.compute.relations import Arcs, RelationArcs
from graphfill.ingest.edges.relation_names import ONLY_RELATION
from graphfill.ingest.edges.relations import Relation
from graphfill.matrices import is_weighted, same_entries, union


@dataclass(frozen=True)
class Bands:
    """Each partition's `RangeEdges`.

    `n_entries` counts the distinct ordered pairs that were given, and `sizes` the edges of each relation.
    """

    parts: list[Future]
    n_entries: int
    sizes: dict[str, int]
    directed: bool


def make_bands(workers: Workers, relations: list[Future], bounds: np.ndarray) -> Bands:
    """`relations` have the edges that touch each partition. One that has no edge anywhere is left out."""
    spans = spans_between(bounds)
    given = workers.total(_given_counts, relations, spans)
    names = list(given.index[given["entries"] > 0])
    drafts = workers.map(partial(_band, names, bool(given["weighted"].any())), relations, spans)
    stored = workers.total(_stored_counts, drafts)
    is_asymmetric = stored["asymmetric"] > 0
    means = (stored["total"] / stored["entries"].clip(1)).to_dict()
    if len(stored) == 1 and not is_asymmetric.any() and not stored["values"].any():
        means = {}
    return Bands(
        parts=workers.map(partial(_with_means, means), drafts),
        n_entries=int(given["entries"].sum()),
        sizes=(stored["entries"] // np.where(is_asymmetric, 1, 2)).astype(int).to_dict(),
        directed=bool(is_asymmetric.any()),
    )


def _given_counts(relations: dict[str, Relation], span: slice) -> pd.DataFrame:
    counts = {}
    for name, relation in relations.items():
        starts = relation.matrix.indptr
        counts[name] = {
            "entries": starts[span.stop] - starts[span.start],
            "weighted": is_weighted(relation.matrix),
        }
    return pd.DataFrame.from_dict(counts, orient="index").astype(int)


def _band(names: list[str], weighted: bool, relations: dict[str, Relation], span: slice) -> RangeEdges:
    """`weighted` says whether any relation has weights in any partition."""

    def leaving(matrix: sparse.csr_array) -> sparse.csr_array:
        return matrix[span]

    def arriving(matrix: sparse.csr_array) -> sparse.csr_array:
        return matrix[:, span].T.tocsr()

    kept = {name: relations[name] for name in names} or {ONLY_RELATION: next(iter(relations.values()))}
    stored: Relations = {}
    for name, relation in kept.items():
        matrix = relation.matrix
        if relation.directed is False:
            matrix = matrix.maximum(matrix.T).tocsr()
        arcs = Arcs(matrix.astype(np.float32, copy=False), relation.values)
        stored[name] = own = RelationArcs(
            forward=arcs.rearranged(leaving), backward=arcs.rearranged(arriving)
        )
    if len(kept) == 1:
        return RangeEdges(own.forward.weights.maximum(own.backward.weights), stored)
    matrices = [relation.matrix for relation in kept.values()]
    joined = reduce(add, (matrix.astype(np.float32) for matrix in matrices)) if weighted else union(matrices)
    return RangeEdges(leaving(joined).maximum(arriving(joined)).astype(np.float32), stored)


def _stored_counts(band: RangeEdges) -> pd.DataFrame:
    counts = {
        name: {
            "entries": arcs.forward.weights.nnz,
            "total": arcs.forward.weights.data.sum(dtype=float),
            "asymmetric": not same_entries(arcs.forward.weights, arcs.backward.weights),
            "values": len(arcs.forward.values),
        }
        for name, arcs in band.relations.items()
        if arcs is not None
    }
    return pd.DataFrame.from_dict(counts, orient="index").astype(float)


def _with_means(means: Mapping[str, float], band: RangeEdges) -> RangeEdges:
    """A relation without a mean is the adjacency itself."""
    stored: Relations = dict.fromkeys(band.relations)
    for name, arcs in band.relations.items():
        if arcs is not None and name in means:
            stored[name] = RelationArcs(forward=arcs.forward, backward=arcs.backward, mean=means[name])
    return RangeEdges(band.adjacency, stored)
