"""Write GraphML and GEXF, a node at a time."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple
from xml.sax.saxutils import escape

import pyarrow as pa
import pyarrow.compute as pc

from graphfill.columns.cells import is_list, is_text, matches
from graphfill.errors import InputError
from graphfill.graph import Graph
from graphfill.io.writers.delimited import text_rows
from graphfill.io.writers.edges import is_directed
from graphfill.io.writers.types import NUMBER, OutputTable

_ILLEGAL = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_ENTITIES = {'"': "&quot;", "\n": "&#10;", "\r": "&#13;", "\t": "&#9;"}
_HEAD = '<?xml version="1.0" encoding="UTF-8"?>\n'
# For each kind of column, the XML types to try, with what every cell's text must then match.
_TYPES = {
    "integer": {"long": r"^(0|-?([1-9]\d{0,17}|[1-8]\d{18}))$", "double": NUMBER},
    "number": {"double": NUMBER},
    "boolean": {"boolean": "(?i)^(true|false|0|1)$"},
    "list": {"liststring": ""},
}
_VISUALS = {"position": ("x", "y", "z"), "color": ("r", "g", "b"), "size": ("size",)}


class _XmlTable(NamedTuple):
    """Each column's XML type, and each row's cells that have a value, escaped."""

    types: dict[str, str]
    rows: Iterator[dict[str, str]]


def _xml(text: str) -> str:
    if _ILLEGAL.search(text):
        raise InputError(
            f"XML cannot hold the control character in {text[:60]!r}. Write CSV or Parquet instead."
        )
    return escape(text, _ENTITIES)


def _xml_table(table: OutputTable) -> _XmlTable:
    words = table.column_types()
    first = table.gathered().peek()
    types = {name: _xml_type(first[name], word) for name, word in words.items()}
    return _XmlTable(types, (_xml_cells(types, row) for row in text_rows(table.runs)))


def _xml_cells(types: dict[str, str], row: Sequence[str | None]) -> dict[str, str]:
    return {
        name: text.lower() if kind == "boolean" else _xml(text)
        for (name, kind), text in zip(types.items(), row, strict=True)
        if text is not None
    }


def _without_ends(types: dict[str, str]) -> dict[str, str]:
    return {name: kind for name, kind in types.items() if name not in ("source", "target")}


def _xml_type(column: pa.ChunkedArray, word: str) -> str:
    for kind, pattern in _TYPES.get(word, {}).items():
        if not is_text(column.type) or matches(column.unique().drop_null(), pattern).all():
            return kind
    return "string"


def _ends(cells: dict[str, str]) -> str:
    return f'source="{cells["source"]}" target="{cells["target"]}"'


def _direction(graph: Graph) -> str:
    return "directed" if is_directed(graph) else "undirected"


def graphml_lines(graph: Graph, ids: pa.Array, nodes: OutputTable, edges: OutputTable) -> Iterator[str]:
    """`nodes` has a row for each of the `ids`, and `edges` starts with the columns source and target."""
    node_cells = _xml_table(nodes)
    edge_cells = _xml_table(edges)
    node_part = _GraphmlPart("node", node_cells.types)
    edge_part = _GraphmlPart("edge", _without_ends(edge_cells.types))
    yield _HEAD + '<graphml xmlns="http://graphml.graphdrawing.org/xmlns">\n'
    yield node_part.declarations() + edge_part.declarations()
    yield f'<graph edgedefault="{_direction(graph)}">\n'
    for node, cells in zip(ids.to_pylist(), node_cells.rows, strict=True):
        yield f'<node id="{_xml(node)}">{node_part.content(cells)}</node>\n'
    for cells in edge_cells.rows:
        yield f"<edge {_ends(cells)}>{edge_part.content(cells)}</edge>\n"
    yield "</graph>\n</graphml>\n"


class _GraphmlPart:
    """The columns of each `element`, "node" or "edge". Their keys are n0, n1, ... and e0, e1, ..."""

    def __init__(self, element: str, types: dict[str, str]) -> None:
        self.element = element
        # GraphML has no lists.
        self.types = {name: kind.removeprefix("list") for name, kind in types.items()}
        self.keys = {name: f"{element[0]}{place}" for place, name in enumerate(types)}

    def declarations(self) -> str:
        return "".join(
            f'<key id="{self.keys[name]}" for="{self.element}" '
            f'attr.name="{_xml(name)}" attr.type="{kind}"/>\n'
            for name, kind in self.types.items()
        )

    def content(self, cells: dict[str, str]) -> str:
        return "".join(
            f'<data key="{key}">{cells[name]}</data>' for name, key in self.keys.items() if name in cells
        )


def gexf_lines(graph: Graph, ids: pa.Array, nodes: OutputTable, edges: OutputTable) -> Iterator[str]:
    """As `graphml_lines`. A label, a weight and a drawing go where GEXF has a place for them."""
    node_cells = _xml_table(_lists_joined(nodes))
    edge_cells = _xml_table(edges)
    drawing = graph.node_table.drawing if graph.node_table else ()
    visuals = {tag: [name for name in names if name in drawing] for tag, names in _VISUALS.items()}
    drawn = {name for names in visuals.values() for name in names}
    undrawn = {name: kind for name, kind in node_cells.types.items() if name not in drawn}
    node_part = _GexfPart(undrawn, ["label"])
    edge_part = _GexfPart(_without_ends(edge_cells.types), ["label", "weight"])
    yield (
        f'{_HEAD}<gexf xmlns="http://www.gexf.net/1.2draft" '
        'xmlns:viz="http://www.gexf.net/1.2draft/viz" version="1.2">\n'
        f'<graph defaultedgetype="{_direction(graph)}" mode="static">\n'
        f"{node_part.declarations('node')}{edge_part.declarations('edge')}<nodes>\n"
    )
    for node, cells in zip(ids.to_pylist(), node_cells.rows, strict=True):
        picture = "".join(_visual(tag, names, cells) for tag, names in visuals.items())
        yield f'<node id="{_xml(node)}"{node_part.content(cells)}{picture}</node>\n'
    yield "</nodes>\n<edges>\n"
    for number, cells in enumerate(edge_cells.rows):
        yield f'<edge id="{number}" {_ends(cells)}{edge_part.content(cells)}</edge>\n'
    yield "</edges>\n</graph>\n</gexf>\n"


class _GexfPart:
    """The columns of the nodes or of the edges. Those named in `own` are attributes of the element itself."""

    def __init__(self, types: dict[str, str], own: list[str]) -> None:
        self.own = {}
        for name, kind in types.items():
            tag = name.lower()
            suits_tag = kind == "string" if tag == "label" else kind != "string"
            if tag in own and suits_tag:
                self.own[tag] = name
        self.types = {name: kind for name, kind in types.items() if name not in self.own.values()}

    def declarations(self, part: str) -> str:
        lines = "".join(
            f'<attribute id="{place}" title="{_xml(name)}" type="{kind}"/>\n'
            for place, (name, kind) in enumerate(self.types.items())
        )
        return f'<attributes class="{part}" mode="static">\n{lines}</attributes>\n' if lines else ""

    def content(self, cells: dict[str, str]) -> str:
        """The rest of the opening tag, and the values."""
        own = "".join(f' {tag}="{cells[name]}"' for tag, name in self.own.items() if name in cells)
        values = "".join(
            f'<attvalue for="{place}" value="{cells[name]}"/>'
            for place, name in enumerate(self.types)
            if name in cells
        )
        return f"{own}><attvalues>{values}</attvalues>" if values else f"{own}>"


def _lists_joined(table: OutputTable) -> OutputTable:
    """GEXF puts a bar between a list's items."""

    def joined(column: pa.ChunkedArray) -> pa.ChunkedArray:
        flat = is_list(column.type) and is_text(column.type.value_type)
        return pc.binary_join(column.cast(pa.list_(pa.string())), "|") if flat else column

    words = table.column_types()
    if "list" not in words.values():
        return table
    return OutputTable((pa.table(list(map(joined, run.columns)), list(words)) for run in table.runs), words)


def _visual(tag: str, names: Sequence[str], cells: dict[str, str]) -> str:
    attributes = {"size": "value"}
    parts = [f'{attributes.get(name, name)}="{cells[name]}"' for name in names if name in cells]
    if tag == "position" and parts and "z" not in cells:
        parts.append('z="0.0"')
    return f"<viz:{tag} {' '.join(parts)}/>" if parts else ""
