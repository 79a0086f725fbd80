"""What the headers of Neo4j's, Gremlin's, Cytoscape's and NodeXL's tables declare."""

import re
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from graphfill.columns.cells import flags, is_text, matches, with_column
from graphfill.ingest.names import named, named_ends
from graphfill.ingest.table import Table
from graphfill.io.files import format_of
from graphfill.io.formats.request import Tables

_STORED = {
    **dict.fromkeys(("int", "integer", "long", "short", "byte", "biginteger"), "integer"),
    **dict.fromkeys(("float", "double", "bigdecimal"), "number"),
    **dict.fromkeys(("bool", "boolean"), "boolean"),
    **dict.fromkeys(("string", "char", "anyuri"), "text"),
    "date": "date",
    "localdatetime": "datetime",
}
_HEADER = re.compile(r":(\w+)(\[\])?(?:\((.*)\))?(?:\{.*\})?$")
_CYTOSCAPE = ("suid", "selected", "sharedname", "name", "canonicalname", "idoriginal", "sharedinteraction")
_NODEXL = (
    *("color", "shape", "size", "width", "style", "opacity", "imagefile", "visibility", "tooltip", "locked"),
    *("label", "labelfillcolor", "labelposition", "labeltextcolor", "labelfontsize", "layoutorder", "x", "y"),
    *("polarr", "polarangle", "id", "dynamicfilter", "addyourowncolumnshere", "reciprocated"),
)


def exported_tables(path: Path, table: Table) -> Tables:
    """A text table with what its header declares. APOC's one file is two tables."""
    if path.name.startswith("node-feat.csv") and not table.has_header:
        table.cells, table.id_column = table.cells.add_column(0, "id", [np.arange(len(table.cells))]), "id"
    if format_of(path) == ".ncol" and len(table.names) == 3:
        table.weight = table.names[2]
    if {"_id", "_start", "_end"} <= set(table.names):
        return _split_apoc(table)
    _declare_neo4j(table)
    declare_cytoscape(table)
    if "Dynamic Filter" in table.names or "Add Your Own Columns Here" in table.names:
        table.bookkeeping |= dict.fromkeys(named(table.names, _NODEXL), "NodeXL's own column")
        table.id_column = "Vertex" if "Vertex" in table.names else None
    return {path.name: table}


def declare_types(table: Table, types: dict[str, str]) -> None:
    """Record the types that a file gives its columns, in the words of GraphML, GEXF and Neo4j."""
    names = set(table.names)
    for name, word in types.items():
        if name in names and (stored := _STORED.get(word.lower())):
            table.stored_types[name] = stored
            texts = table.cells[name].drop_null()
            if stored == "text" and len(texts) and matches(texts, r"^\s*-?\d+(\.\d+)?\s*$").mean() > 0.5:
                table.kinds[name] = "string"


def as_vectors(table: Table, name: str, lists: pa.ChunkedArray) -> None:
    """Store lists that are declared to hold floats as such, unless an item is no number."""
    with suppress(pa.ArrowInvalid):
        table.cells = with_column(table.cells, name, lists.cast(pa.list_(pa.float64())))


def _declare_neo4j(table: Table) -> None:
    """Headers such as `zip:string`, `code:ID(Airport)`, `:START_ID(User)` and `note:IGNORE`."""
    types, ends = {}, {}
    for name in table.names:
        if not (found := _HEADER.search(name)):
            continue
        word, is_list, group = found[1].lower(), found[2], found[3]
        if word == "ignore":
            table.bookkeeping[name] = "marked :IGNORE"
        elif found[1] == "ID":
            table.role, table.id_column, table.node_type = "nodes", name, group
        elif word in ("start_id", "end_id"):
            ends[word] = name, group
        elif is_list and _STORED.get(word) == "number":
            as_vectors(table, name, pc.split_pattern_regex(table.cells[name], r"\s*;\s*"))
        elif is_list:
            table.kinds[name] = "list"
        else:
            types[name] = word
    declare_types(table, types)
    if len(ends) == 2:
        table.ends, groups = zip(ends["start_id"], ends["end_id"], strict=True)
        table.role, table.directed, table.id_groups = "edges", True, groups if all(groups) else None


def declare_cytoscape(table: Table) -> None:
    """Cytoscape adds keys of its own, and its edge table has the ends only in names like `a (pp) b`."""
    if named(table.names[:100], ("suid", "sharedname")):
        table.bookkeeping |= dict.fromkeys(named(table.names, _CYTOSCAPE), "Cytoscape's own key")
    pair = [named(table.names[:100], (word, f"shared{word}"))[:1] for word in ("name", "interaction")]
    if all(pair) and not named_ends(table.names) and is_text(table.cells[pair[0][0]].type):
        parts = zip(*(table.cells[name].to_pylist() for (name,) in pair), strict=True)
        ends = [(name or "").partition(f" ({interaction}) ") for name, interaction in parts]
        if ends and all(middle for _, middle, _ in ends):
            for name, place in (("target", 2), ("source", 0)):
                table.cells = table.cells.add_column(0, name, [[end[place] for end in ends]])
            table.role, table.ends = "edges", ("source", "target")


def _split_apoc(table: Table) -> Tables:
    """The nodes' columns come before `_start`, and their rows leave the rest blank."""
    names, split = table.names, table.names.index("_start")
    is_edge = flags(table.cells["_start"].is_valid())
    nodes = Table(f"{table.name} (nodes)", table.cells.select(range(split)).filter(~is_edge), role="nodes")
    nodes.id_column, nodes.notation = "_id", table.notation
    # A property of both nodes and edges is in the header twice.
    own = [
        name.rpartition(".")[0] if name.rpartition(".")[0] in names[:split] else name
        for name in names[split:]
    ]
    cells = table.cells.select(range(split, len(names))).filter(is_edge).rename_columns(own)
    edges = replace(
        table, name=f"{table.name} (edges)", cells=cells, role="edges", ends=("_start", "_end"), directed=True
    )
    return {"edges": edges, "nodes": nodes} if len(nodes.cells) else {"edges": edges}
