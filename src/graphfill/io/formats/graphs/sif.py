"""Cytoscape's simple interaction format."""

from graphfill.errors import InputError
from graphfill.io.formats.records import graph_tables
from graphfill.io.formats.request import NamedTables, ReadRequest


def read_sif(request: ReadRequest) -> NamedTables:
    """A line is a node, an interaction and its targets, or a node alone. Tabs part them, if any."""
    text = request.text()
    separator = "\t" if "\t" in text else None
    nodes: dict[str, None] = {}
    edges = []
    for number, line in enumerate(text.splitlines(), 1):
        cells = [cell.strip() for cell in line.split(separator) if cell.strip()]
        if len(cells) == 2:
            raise InputError(
                f"{request.path}, line {number}: {line[:80]!r} has an interaction but no target."
            )
        nodes |= dict.fromkeys([*cells[:1], *cells[2:]])
        if len(cells) > 2:
            source, interaction, *targets = cells
            edges += [{"source": source, "target": target, "interaction": interaction} for target in targets]
    return graph_tables(request.path, [{"id": node} for node in nodes], edges)
