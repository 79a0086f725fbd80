"""From the rows of an edge list, or of any part of it, to arrays of the edges that count."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from graphfill.columns.decimals import Decimals
from graphfill.ingest.edges.layout import EdgeLayout
from graphfill.ingest.edges.relation_names import relation_codes
from graphfill.ingest.edges.weights import read_values, read_weights
from graphfill.ingest.load_summary import TableSummary
from graphfill.ingest.names import WEIGHTS, plain
from graphfill.ingest.nodes.numbering import BLANK, FILTERED
from graphfill.ingest.options import listed
from graphfill.ingest.table import Table, added_counts


@dataclass(frozen=True)
class EdgeData:
    """What edges carry beside their ends. Each array has the shape (n_edges,).

    `relations` holds each edge's place among the layout's relations, or is None if there is only one.
    """

    relations: np.ndarray | None
    weights: np.ndarray | None
    values: dict[str, np.ndarray]

    @property
    def has_negative_weight(self) -> bool:
        return self.weights is not None and bool((self.weights < 0).any())


@dataclass(frozen=True)
class EdgeArrays:
    """Edge i goes from the node `sources[i]` to the node `targets[i]`."""

    sources: np.ndarray
    targets: np.ndarray
    data: EdgeData

    def filter(self, keep: np.ndarray) -> Self:
        """The edges for which `keep` is true."""
        if keep.all():
            return self
        data = EdgeData(
            relations=None if self.data.relations is None else self.data.relations[keep],
            weights=None if self.data.weights is None else self.data.weights[keep],
            values={name: values[keep] for name, values in self.data.values.items()},
        )
        return type(self)(self.sources[keep], self.targets[keep], data)

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        def joined(arrays: list[Any]) -> Any:
            return None if arrays[0] is None else np.concatenate(arrays)

        data = EdgeData(
            relations=joined([part.data.relations for part in parts]),
            weights=joined([part.data.weights for part in parts]),
            values={
                name: joined([part.data.values[name] for part in parts]) for name in parts[0].data.values
            },
        )
        return cls(joined([part.sources for part in parts]), joined([part.targets for part in parts]), data)


def read_edge_data(edges: Table, layout: EdgeLayout, options: Mapping[str, Any]) -> EdgeData:
    """Each row's relation, weight and values. A blank weight is NaN.

    A negative weight is refused if its column is called a weight and the edges join nodes of one type.
    """
    roles = layout.roles
    others = edges.cells.drop_columns(list(set(roles.ends)))
    decimals = Decimals(others, edges.notation, options.get("decimal"), layout.decimal)
    missing = listed(options.get("missing"))
    values = {name: read_values(edges.cells[name], decimals, missing) for name in roles.values}
    relations = None
    if roles.relation is not None:
        relations = relation_codes(edges.cells[roles.relation], layout.relations)
    weights = None
    if roles.weight is not None:
        may_be_negative = layout.two_mode or plain(roles.weight) not in WEIGHTS
        weights = read_weights(edges, roles.weight, decimals, may_be_negative)
    return EdgeData(relations=relations, weights=weights, values=values)


class KeptEdges(NamedTuple):
    """The rows that are edges, as arrays and as a mask, and the table's summary with the others counted."""

    edges: EdgeArrays
    is_kept: np.ndarray
    summary: TableSummary


def kept_edges(rows: EdgeArrays, layout: EdgeLayout, summary: TableSummary) -> KeptEdges:
    """Leave out the rows that are no edges. An end in `rows` is a node number, `BLANK` or `FILTERED`."""
    data = _with_usable_weights(rows.data, layout)
    faults = {
        "a missing end": (rows.sources == BLANK) | (rows.targets == BLANK),
        "an end of another node type": (rows.sources == FILTERED) | (rows.targets == FILTERED),
        "self-loop": rows.sources == rows.targets,
    }
    if data.weights is not None:
        faults["weight zero"] = data.weights == 0
    is_kept = np.ones(len(rows.sources), bool)
    dropped = {}
    for reason, found in faults.items():
        dropped[reason] = int((found & is_kept).sum())
        is_kept &= ~found
    n_unweighted = 0
    if rows.data.weights is not None and not layout.is_signed:
        n_unweighted = int((np.isnan(rows.data.weights) & is_kept).sum())
    summary = replace(summary, dropped=added_counts(summary.dropped, dropped), n_unweighted=n_unweighted)
    return KeptEdges(replace(rows, data=data).filter(is_kept), is_kept, summary)


def _with_usable_weights(data: EdgeData, layout: EdgeLayout) -> EdgeData:
    """A blank weight counts as 1, as in GEXF, unless it means no tie. Signed weights become values."""
    if data.weights is None:
        return data
    weights = np.nan_to_num(data.weights, nan=0.0 if layout.lists_non_ties else 1.0)
    if not layout.is_signed:
        return replace(data, weights=weights)
    values = data.values | {str(layout.roles.weight): data.weights}
    is_tie = (weights != 0).astype(np.float32) if layout.lists_non_ties else None
    return replace(data, weights=is_tie, values=values)
