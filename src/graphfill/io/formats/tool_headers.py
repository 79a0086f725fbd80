"""What the headers of Neo4j's, Gremlin's, Cytoscape's and NodeXL's tables declare."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from graphfill.columns.cells import flags, matches, with_column
from graphfill.ingest.names import named, named_ends
from graphfill.ingest.table import Table
from graphfill.io.files import format_of
from graphfill.io.formats.request import NamedTables

_STORED = {
    **dict.fromkeys(("int", "integer", "long", "short", "byte", "biginteger"), "integer"),
    **dict.fromkeys(("float", "double", "bigdecimal"), "number"),
    **dict.fromkeys(("bool", "boolean"), "boolean"),
    **dict.fromkeys(("string", "char", "anyuri"), "text"),
    "date": "date",
    "localdatetime": "datetime",
}
_NEO4J_HEADER = re.compile(r":(?P<word>\w+)(?P<list>\[\])?(?:\((?P<group>.*)\))?(?:\{.*\})?$")
_CYTOSCAPE = ("suid", "selected", "sharedname", "name", "canonicalname", "idoriginal", "sharedinteraction")
_NODEXL = (
    *("color", "shape", "size", "width", "style", "opacity", "imagefile", "visibility", "tooltip", "locked"),
    *("label", "labelfillcolor", "labelposition", "labeltextcolor", "labelfontsize", "layoutorder", "x", "y"),
    *("polarr", "polarangle", "id", "dynamicfilter", "addyourowncolumnshere", "reciprocated"),
)


def exported_tables(path: Path, table: Table) -> NamedTables:
    """A text table with what its name and its header declare. APOC's one file is two tables."""
    if path.name.startswith("node-feat.csv") and not table.has_header:
        table = replace(table.with_first_column("id", [np.arange(len(table.cells))]), id_column="id")
    if format_of(path) == ".ncol" and len(table.names) == 3:
        table = replace(table, weight=table.names[2])
    if {"_id", "_start", "_end"} <= set(table.names):
        return _split_apoc(table)
    table = with_cytoscape_roles(_with_neo4j_roles(table))
    if "Dynamic Filter" in table.names or "Add Your Own Columns Here" in table.names:
        table = _with_bookkeeping(table, named(table.names, _NODEXL), "NodeXL's own column")
        table = replace(table, id_column="Vertex" if "Vertex" in table.names else None)
    return {path.name: table}


def _with_bookkeeping(table: Table, names: Iterable[str], reason: str) -> Table:
    return replace(table, bookkeeping=table.bookkeeping | dict.fromkeys(names, reason))


def with_declared_types(table: Table, types: Mapping[str, str]) -> Table:
    """`table` with the types that a file gives its columns, in the words of GraphML, GEXF and Neo4j."""
    names = set(table.names)
    stored = {
        name: _STORED[word.lower()]
        for name, word in types.items()
        if name in names and word.lower() in _STORED
    }
    strings = [name for name, kind in stored.items() if kind == "text" and _looks_numeric(table.cells[name])]
    return replace(
        table, stored_types=table.stored_types | stored, kinds=table.kinds | dict.fromkeys(strings, "string")
    )


def _looks_numeric(column: pa.ChunkedArray) -> bool:
    texts = column.drop_null()
    return bool(2 * matches(texts, r"^\s*-?\d+(\.\d+)?\s*$").sum() > len(texts))


def with_vectors(table: Table, name: str, lists: pa.ChunkedArray) -> Table:
    """`table` with `lists` of floats as the column `name`, unless an item is no number."""
    try:
        return replace(table, cells=with_column(table.cells, name, lists.cast(pa.list_(pa.float64()))))
    except pa.ArrowInvalid:
        return table


def _with_neo4j_roles(table: Table) -> Table:
    """Headers such as `zip:string`, `code:ID(Airport)`, `:START_ID(User)` and `note:IGNORE`."""
    types = {}
    ends = {}
    groups = {}
    for name in table.names:
        found = _NEO4J_HEADER.search(name)
        if not found:
            continue
        word = found["word"].lower()
        if word == "ignore":
            table = _with_bookkeeping(table, [name], "marked :IGNORE")
        elif found["word"] == "ID":
            table = replace(table, role="nodes", id_column=name, node_type=found["group"])
        elif word in ("start_id", "end_id"):
            ends[word] = name
            groups[word] = found["group"]
        elif found["list"] and _STORED.get(word) == "number":
            table = with_vectors(table, name, pc.split_pattern_regex(table.cells[name], r"\s*;\s*"))
        elif found["list"]:
            table = replace(table, kinds=table.kinds | {name: "list"})
        else:
            types[name] = word
    if len(ends) == 2:
        id_groups = (groups["start_id"], groups["end_id"]) if all(groups.values()) else None
        table = replace(
            table, role="edges", ends=(ends["start_id"], ends["end_id"]), directed=True, id_groups=id_groups
        )
    return with_declared_types(table, types)


def with_cytoscape_roles(table: Table) -> Table:
    """Cytoscape adds keys of its own, and its edge table has the ends only in names like `a (pp) b`."""
    first_names = table.names[:100]
    if named(first_names, ("suid", "sharedname")):
        table = _with_bookkeeping(table, named(table.names, _CYTOSCAPE), "Cytoscape's own key")
    name_columns = named(first_names, ("name", "sharedname"))
    interaction_columns = named(first_names, ("interaction", "sharedinteraction"))
    if not name_columns or not interaction_columns or named_ends(table.names) or not len(table.cells):
        return table
    names = table.cells[name_columns[0]].to_pylist()
    interactions = table.cells[interaction_columns[0]].to_pylist()
    parts = [
        str(name).partition(f" ({interaction}) ")
        for name, interaction in zip(names, interactions, strict=True)
    ]
    sources, middles, targets = zip(*parts, strict=True)
    if not all(middles):
        return table
    table = table.with_first_column("target", [targets]).with_first_column("source", [sources])
    return replace(table, role="edges", ends=("source", "target"))


def _split_apoc(table: Table) -> NamedTables:
    """The nodes' columns come before `_start`, and their rows leave the rest blank."""
    first_edge_column = table.names.index("_start")
    node_names = table.names[:first_edge_column]
    is_edge = flags(table.cells["_start"].is_valid())
    nodes = Table(
        name=f"{table.name} (nodes)",
        cells=table.cells.select(node_names).filter(~is_edge),
        role="nodes",
        id_column="_id",
        notation=table.notation,
    )
    cells = table.cells.drop_columns(node_names).filter(is_edge)
    # A property of both nodes and edges is in the header twice, and got a number the second time.
    stems = {name: name.rpartition(".")[0] for name in cells.column_names}
    cells = cells.rename_columns([stem if stem in node_names else name for name, stem in stems.items()])
    edges = replace(
        table, name=f"{table.name} (edges)", cells=cells, role="edges", ends=("_start", "_end"), directed=True
    )
    return {"edges": edges, "nodes": nodes} if len(nodes.cells) else {"edges": edges}
