"""Write GraphML and GEXF, a node at a time."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any
from xml.sax.saxutils import escape

from scipy import sparse

from graphfill.errors import InputError
from graphfill.graph import Graph

_ILLEGAL = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_ENTITIES = {'"': "&quot;", "\n": "&#10;", "\r": "&#13;", "\t": "&#9;"}
_HEAD = '<?xml version="1.0" encoding="UTF-8"?>\n'
Rows = Iterable[tuple[Any, ...]]


def _xml(text: str) -> str:
    if _ILLEGAL.search(text):
        raise InputError(
            f"XML cannot hold the control character in {text[:60]!r}. Write CSV or Parquet instead."
        )
    return escape(text, _ENTITIES)


def _edges(graph: Graph, ids: list[str]) -> Iterator[tuple[str, str | None]]:
    """Each edge's ends as XML attributes, and its weight if the graph has weights."""
    upper = sparse.triu(graph.adjacency, format="coo")
    weighted = (upper.data != 1).any()
    for source, target, weight in zip(upper.row, upper.col, upper.data, strict=True):
        yield f'source="{ids[source]}" target="{ids[target]}"', str(weight) if weighted else None


def graphml_lines(graph: Graph, types: dict[str, str], rows: Rows) -> Iterator[str]:
    """`types` has each column's XML type, and `rows` the nodes' cells as text."""
    ids = [_xml(str(name)) for name in graph.ids]
    yield _HEAD + '<graphml xmlns="http://graphml.graphdrawing.org/xmlns">\n'
    for place, (name, kind) in enumerate(types.items()):
        yield f'<key id="d{place}" for="node" attr.name="{_xml(name)}" attr.type="{kind}"/>\n'
    if (graph.adjacency.data != 1).any():
        yield '<key id="weight" for="edge" attr.name="weight" attr.type="double"/>\n'
    yield '<graph edgedefault="undirected">\n'
    for name, row in zip(ids, rows, strict=True):
        cells = "".join(
            f'<data key="d{at}">{_xml(text)}</data>' for at, text in enumerate(row) if text is not None
        )
        yield f'<node id="{name}">{cells}</node>\n'
    for ends, weight in _edges(graph, ids):
        yield f'<edge {ends}><data key="weight">{weight}</data></edge>\n' if weight else f"<edge {ends}/>\n"
    yield "</graph>\n</graphml>\n"


def gexf_lines(graph: Graph, types: dict[str, str], rows: Rows) -> Iterator[str]:
    """As `graphml_lines`. A column called label is the node's label, and a drawing stays a drawing."""
    ids = [_xml(str(name)) for name in graph.ids]
    drawn = graph.node_table.drawing if graph.node_table else ()
    visuals = {"position": ("x", "y", "z"), "color": ("r", "g", "b"), "size": ("size",)}
    label = next((name for name in types if name.lower() == "label" and types[name] == "string"), None)
    special = {label, *(name for names in visuals.values() for name in names if name in drawn)}
    plain = {name: place for place, name in enumerate(types) if name not in special}
    yield (
        _HEAD
        + '<gexf xmlns="http://www.gexf.net/1.2draft" '
        + 'xmlns:viz="http://www.gexf.net/1.2draft/viz" version="1.2">\n'
    )
    yield '<graph defaultedgetype="undirected" mode="static">\n<attributes class="node" mode="static">\n'
    for name, place in plain.items():
        yield f'<attribute id="{place}" title="{_xml(name)}" type="{types[name]}"/>\n'
    yield "</attributes>\n<nodes>\n"
    for node, row in zip(ids, rows, strict=True):
        cells = {name: _xml(text) for name, text in zip(types, row, strict=True) if text is not None}
        values = "".join(
            f'<attvalue for="{at}" value="{cells[name]}"/>' for name, at in plain.items() if name in cells
        )
        drawing = "".join(
            _visual(tag, [name for name in names if name in drawn], cells) for tag, names in visuals.items()
        )
        caption = f' label="{cells[label]}"' if label in cells else ""
        values = f"<attvalues>{values}</attvalues>" if values else ""
        yield f'<node id="{node}"{caption}>{values}{drawing}</node>\n'
    yield "</nodes>\n<edges>\n"
    for number, (ends, weight) in enumerate(_edges(graph, ids)):
        yield f'<edge id="{number}" {ends}' + (f' weight="{weight}"/>\n' if weight else "/>\n")
    yield "</edges>\n</graph>\n</gexf>\n"


def _visual(tag: str, names: Sequence[str], cells: dict[str, str]) -> str:
    parts = [f'{"value" if tag == "size" else name}="{cells[name]}"' for name in names if name in cells]
    if tag == "position" and parts and "z" not in cells:
        parts.append('z="0.0"')
    return f"<viz:{tag} {' '.join(parts)}/>" if parts else ""
