"""What a graph holds and how it was loaded, as numbers. `summary.py` puts them into words."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from graphfill.columns import Encoding, Field
from graphfill.columns.cells import MARKERS
from graphfill.columns.fields import Binary
from graphfill.graph.attributed import AttributedGraph
from graphfill.graph.summary import IN_BLOCK
from graphfill.ingest.encoding import IGNORED
from graphfill.ingest.load_summary import LoadSummary
from graphfill.ingest.node_table import NodeTable
from graphfill.matrices import is_weighted
from graphfill.utils.wording import counted

_MOST_REMARKS = 20


def account_of(graph: AttributedGraph) -> dict[str, Any]:
    """Auxiliary nodes are not counted, and a type that has no columns does not lack them."""
    is_described = ~graph.auxiliary & graph.node_types.isin(described_types(graph.encoding, graph.type_names))
    type_sizes = graph.node_types.value_counts().to_dict()
    details = _column_details(graph, type_sizes)
    return {
        "nodes": graph.n_shown,
        "edges": graph.n_edges,
        "isolated_nodes": int((graph.degrees == 0).sum()),
        "nodes_without_attributes": int((is_described & ~graph.has_attributes).sum()),
        "node_types": {name: int(type_sizes[name]) for name in graph.type_names},
        "relations": {name: _relation_details(graph, name) for name in graph.relations},
        "columns": {name: detail["kind"] for name, detail in details.items() if detail["role"] != IGNORED},
        "column_details": details,
        "weighted": is_weighted(graph.adjacency),
        "directed_input": graph.was_directed,
        "degree": degree_comparison(graph.degrees[is_described], graph.has_attributes[is_described]),
        "load": with_remarks(graph.origin.load, graph.encoding).to_dict(),
    }


def described_types(encoding: Encoding | None, type_names: Sequence[str]) -> list[str]:
    """The node types that have a modelled column, or all if none has."""
    fields = () if encoding is None else encoding.fields
    return list({name for field in fields for name in field.node_types or type_names} or type_names)


def with_remarks(load: LoadSummary, encoding: Encoding | None) -> LoadSummary:
    """`load` with a note for each of the first remarks on the columns."""
    remarks = [] if encoding is None else encoding.remarks()
    if len(remarks) > _MOST_REMARKS:
        remarks[_MOST_REMARKS:] = [f"There are {len(remarks):,} such notes."]
    return load.with_notes(*remarks)


def _relation_details(graph: AttributedGraph, name: str) -> dict[str, Any]:
    matrix = graph.relations[name]
    directed = matrix is not graph.adjacency and graph.was_directed
    if directed and len(graph.relations) > 1:
        directed = bool((matrix != matrix.T).nnz)
    between = _edges_between_types(graph, matrix, directed)
    return {
        "edges": sum(count for _, _, count in between),
        "directed": directed,
        "between": between,
        "values": list(graph.edge_values[name]),
    }


def _edges_between_types(graph: AttributedGraph, matrix: sparse.csr_array, directed: bool) -> list[list[Any]]:
    """The type of the sources, that of the targets and the count of edges, for each pair that has some."""
    types = graph.node_types.categories
    counts = {0: matrix.nnz} if matrix.nnz else {}
    if len(types) > 1:
        codes = graph.node_types.codes.astype(np.int32)
        pairs = np.repeat(codes, np.diff(matrix.indptr)) * len(types) + codes[matrix.indices]
        counts = pd.Series(pairs).value_counts().sort_index().to_dict()
    between = []
    for pair, count in counts.items():
        source, target = divmod(pair, len(types))
        # An undirected edge is stored both ways.
        if directed or source < target:
            between.append([types[source], types[target], count])
        elif source == target:
            between.append([types[source], types[target], count // 2])
    return between


def _column_details(graph: AttributedGraph, type_sizes: Mapping[str, int]) -> dict[str, dict[str, Any]]:
    """Each column's kind, role and missing share among the nodes that it applies to."""
    n_known = graph.known.sum(axis=0)[graph.groups]
    if graph.node_table is None:
        shares = (1 - n_known / graph.n_nodes).tolist()
        return {
            str(name): {"kind": "number", "missing": share, "role": "filled", "note": ""}
            for name, share in zip(graph.column_names, shares, strict=True)
        }
    table, encoding = graph.tabular()
    fields = {table.own_name(field.name): field for field in encoding.fields}
    type_names = graph.type_names
    details = {}
    for name in table.cells.column_names:
        field = fields.get(name)
        if field is not None:
            n_values = n_known[field.start]
            detail = field_role(field) | {"note": _field_note(table, field, n_values)}
        elif name not in table.added:
            n_values = _n_filled(table, name)
            detail = carried_role(encoding.carried.get(name, "not in the model"))
        else:
            continue
        own_types = field.node_types if field else table.applies.get(name)
        n_nodes = sum(type_sizes.get(node_type, 0) for node_type in own_types or type_names)
        detail["missing"] = float(1 - n_values / max(1, n_nodes))
        if own_types:
            detail["node_types"] = list(own_types)
        details[name] = detail
    return details


def _n_filled(table: NodeTable, name: str) -> int:
    """The cells that hold something in a column that is only carried along."""
    column = table.cells[name]
    if name == table.id_column:
        return int(len(column) - column.null_count)
    return int(table.columns([name])[name].without(MARKERS - {"na", "nan", "nat"}).present.sum())


def field_role(field: Field) -> dict[str, Any]:
    """The kind and the role of a modelled column."""
    kind = "category" if isinstance(field, Binary) else field.kind
    return {"kind": kind, "role": "filled" if field.filled else "informs"}


def carried_role(reason: str) -> dict[str, Any]:
    """The kind, the role and the note of a column that is not modelled."""
    return {"kind": "identifier", "role": IGNORED if reason == IGNORED else "carried", "note": reason}


def _field_note(table: NodeTable, field: Field, n_used: int) -> str:
    if field.wide:
        return IN_BLOCK
    _, cells = table.columns([field.name])[field.name].own_rows()
    n_unused = field.clean(cells).present.sum() - n_used
    if not n_unused:
        return field.describe()
    return f"{field.describe()}; {counted(n_unused, 'rare or unreadable cell')} kept but not used"


def degree_comparison(degrees: np.ndarray, has_attributes: np.ndarray) -> dict[str, Any] | None:
    """Whether nodes without attributes differ in degree, by a Mann-Whitney test and its effect size.

    Both arrays have the shape (n_nodes,). None if all nodes have attributes, or none has.
    """
    having = degrees[has_attributes]
    lacking = degrees[~has_attributes]
    if not len(having) or not len(lacking):
        return None
    counts = np.bincount(having, minlength=degrees.max() + 1)
    # The chance that a node without attributes has the higher degree, with ties as half.
    higher = float((np.cumsum(counts) - counts / 2)[lacking].mean() / len(having))
    error = np.sqrt((len(degrees) + 1) / (12.0 * len(having) * len(lacking)))
    return {
        "median_with_attributes": float(np.median(having)),
        "median_without_attributes": float(np.median(lacking)),
        "mean_with_attributes": float(having.mean()),
        "mean_without_attributes": float(lacking.mean()),
        "differs": bool(abs(higher - 0.5) > max(0.05, 2.58 * error)),
    }
