"""One table of nodes, which has no edges but those that the options ask for."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from graphfill.errors import InputError
from graphfill.ingest.assembly.finishing import Assembly, finish
from graphfill.ingest.load_summary import LoadSummary, TableSummary
from graphfill.ingest.node_table import NodeTable
from graphfill.ingest.nodes.id_column import own_id_column
from graphfill.ingest.nodes.numbering import one_row_per_node
from graphfill.ingest.nodes.vectors import with_vectors_spread
from graphfill.ingest.options import listed
from graphfill.ingest.table import Table
from graphfill.ingest.type_labels import without_other_types


def assemble_table(nodes: Table, options: Mapping[str, Any]) -> Assembly:
    if not len(nodes.cells):
        raise InputError(f"{nodes.name} has no rows.")
    nodes = replace(nodes, id_column=own_id_column(nodes, options))
    if nodes.id_column is not None:
        nodes = one_row_per_node(nodes, options)
    nodes = without_other_types(nodes, listed(options.get("node_type")), "node")
    nodes = with_vectors_spread(nodes, options)
    load = LoadSummary(tables=[TableSummary.of(nodes, id=nodes.id_column)], notes=nodes.notes)
    return replace(finish(NodeTable.of(nodes), {}, load, options), found_options={"no_edges": True})
