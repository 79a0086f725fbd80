"""Find the rules of a whole graph's node table, in memory or on a Dask cluster."""

from collections.abc import Collection, Sequence
from functools import partial

import numpy as np
import pyarrow as pa

from graphfill.columns import Field
from graphfill.columns.rules import Rule
from graphfill.graph.graph import Graph
from graphfill.graph.partitioned import PartitionedGraph
from graphfill.graph.partitioned.node_tables import Headers, NodeRange
from graphfill.ingest.node_table import NodeTable
from graphfill.rules.finding import search


def find_rules(graph: Graph | PartitionedGraph, filling: Collection[str] | None = None) -> list[Rule]:
    """The rules that every known row obeys, for ``graph.encoding.with_rules``.

    If the names of the columns that will be filled are given, each rule includes one of them.
    """
    if graph.encoding is None:
        return []
    fields = graph.encoding.fields
    if isinstance(graph, Graph):
        cells = _named_cells(graph.tabular()[0], [field.name for field in fields])
        return search.rules_of_cells(fields, cells, filling)
    candidates = []
    for group in search.field_groups(fields, filling):
        rows = search.sample_rows(_nodes_with(graph, group[0]), group)
        sample = graph.cells([field.name for field in group], rows)
        candidates += search.candidate_rules(group, sample, filling)
    if not candidates:
        return []
    # The workers need no sample.
    bare = [candidate._replace(rows=candidate.rows[:0]) for candidate in candidates]
    task = partial(_partition_summaries, bare, graph.tables.headers)
    summaries = graph.tables.workers.gather(task, graph.tables.pieces)
    return search.without_implied(search.confirmed_rules(candidates, summaries))


def _named_cells(table: NodeTable, names: Sequence[str]) -> pa.Table:
    """Those of the columns that the table has, under the model's names for them."""
    own_names = {name: table.own_name(name) for name in names}
    return pa.table({name: table.cells[own] for name, own in own_names.items() if own is not None})


def _nodes_with(graph: PartitionedGraph, field: Field) -> range:
    """With a table per type, each type's nodes are consecutive."""
    if graph.tabular()[0].parts:
        start = 0
        for node_type, size in graph.type_sizes.items():
            if node_type == field.node_type:
                return range(start, start + size)
            start += size
    return range(graph.n_nodes)


def _partition_summaries(
    candidates: list[search.CandidateRule], headers: Headers, pieces: list[NodeRange]
) -> list[np.ndarray]:
    names = list(dict.fromkeys(name for candidate in candidates for name in candidate.rule.columns))
    runs = headers.runs(pieces, [headers.empty.own_name(name) or name for name in names])
    return search.summary_rows(candidates, (_named_cells(headers.join([run]), names) for run in runs))
