"""GML, through NetworkX."""

import re
from dataclasses import replace

from graphfill.io.files import refusing
from graphfill.io.formats.records import Numeral, Record, graph_tables, with_own, with_value_as_weight
from graphfill.io.formats.request import NamedTables, ReadRequest
from graphfill.io.formats.tool_headers import with_declared_types

_NUMBER_MARK = "\x01"
_PAIR = re.compile(r'#.*|([^\s\[\]"]+)\s+(?:"([^"]*)"|([^\s\[\]"]+))')
_GML_NUMBER = re.compile(r"(?i)[-+]?([\d.]+(e[-+]?\d+)?|inf|infinity|nan)")
_GRAPHICS = ("graphics", "LabelGraphics", "edgeAnchor")


def read_gml(request: ReadRequest) -> NamedTables:
    import networkx as nx

    text = _PAIR.sub(_quoted_pair, request.text())
    # Repeated edges are common, and NetworkX accepts them only in a multigraph.
    text = re.sub(r"\bgraph\s*\[", "graph [ multigraph 1 ", text, count=1)
    with refusing(request.path, "GML", nx.NetworkXError, ValueError, TypeError, AttributeError, IndexError):
        graph = nx.parse_gml(text, label=None, destringizer=_unmarked)
    nodes = []
    drawing: set[str] = set()
    for node, values in graph.nodes(data=True):
        graphics = values["graphics"] if isinstance(values.get("graphics"), dict) else {}
        layout = {key: value for key, value in graphics.items() if key not in values}
        drawing.update(layout)
        nodes.append(with_own({"id": node}, _without_graphics(values) | layout))
    edges = [
        with_own({"source": source, "target": target}, _without_graphics(values))
        for source, target, values in graph.edges(data=True)
    ]
    tables = graph_tables(request.path, nodes, edges, graph.is_directed())
    quoted = {key for node in nodes for key, value in node.items() if type(value) is str}
    bare = {key for node in nodes for key, value in node.items() if type(value) is not str}
    node_table = with_declared_types(tables["nodes"], dict.fromkeys(quoted - bare, "string"))
    return {
        "edges": with_value_as_weight(tables["edges"]),
        "nodes": replace(node_table, drawing=[name for name in node_table.names if name in drawing]),
    }


def _unmarked(value: str) -> str:
    return Numeral(value[1:]) if value.startswith(_NUMBER_MARK) else value


def _quoted_pair(pair: re.Match[str]) -> str:
    """A key and its value as NetworkX takes them.

    It reads 007 as 7 and refuses igraph's -Inf and Gephi's bare words, so each value becomes a string on
    one line, with a mark if it was a number.
    """
    key, quoted, bare = pair.groups()
    if key is None or key in ("directed", "multigraph"):
        return pair[0] if key else ""
    text = bare or "&#10;".join(quoted.splitlines())
    if bare and _GML_NUMBER.fullmatch(bare):
        text = _NUMBER_MARK + bare
    return re.sub(r"[^0-9A-Za-z_]", "_", key).lstrip("_") + f' "{text}"'


def _without_graphics(values: Record) -> Record:
    return {key: value for key, value in values.items() if key not in _GRAPHICS}
