"""A graph's relations as methods see them: a matrix each, and their undirected union."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from graphfill.ingest.edges.relations import Relation
from graphfill.ingest.node_table import Key
from graphfill.matrices import Structure, undirected


@dataclass(frozen=True)
class RelationMatrices:
    """A float32 CSR array per relation, symmetric if it is undirected, and whether any has a direction."""

    matrices: dict[str, sparse.csr_array]
    directed: bool


def relation_matrices(
    relations: Mapping[str, Relation], whole: Structure, auxiliary: np.ndarray
) -> RelationMatrices:
    """`whole` is the union of the `relations`, and `auxiliary` is true for the nodes that --link-by added."""
    matrices = {}
    any_directed = False
    for name, relation in relations.items():
        if relation.directed and len(relations) > 1:
            matrices[name] = relation.matrix.astype(np.float32)
            any_directed = True
            continue
        structure = whole if len(relations) == 1 else undirected(relation.matrix)
        matrices[name] = structure.adjacency if relation.directed is False else structure.directed
        is_asymmetric = structure.directed is not structure.adjacency
        # The links to auxiliary nodes have a direction that is not the user's.
        is_auxiliary = auxiliary[structure.directed.indices[:1]].any()
        if relation.directed or (relation.directed is None and is_asymmetric and not is_auxiliary):
            any_directed = True
    return RelationMatrices(matrices, any_directed)


def unlinked_relations(
    matrices: Mapping[str, sparse.csr_array], keys: Mapping[str, Key], keep: Mapping[str, np.ndarray]
) -> dict[str, sparse.csr_array]:
    """The relations that lose edges when each column is left with only the rows that `keep` marks."""
    changed: dict[str, sparse.csr_array] = {}
    for column, rows in keep.items():
        if column not in keys or rows.all():
            continue
        key = keys[column]
        mask = sparse.diags_array(rows.astype(np.float32))
        matrix = mask @ changed.get(key.relation, matrices[key.relation])
        if key.mutual:
            matrix = matrix @ mask
        changed[key.relation] = undirected(matrix).directed
    return changed
