"""Files with a line for each node and its neighbours: adjacency lists, SIF and survey sheets."""

import re
from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from graphfill.columns.cells import MARKERS, Cells, flags, is_text, matches
from graphfill.errors import InputError
from graphfill.ingest.names import named_ends
from graphfill.ingest.table import Table
from graphfill.io.files import format_of
from graphfill.io.formats.delimited import WORD
from graphfill.io.formats.detection import refusal
from graphfill.io.formats.edge_lists import dict_items
from graphfill.io.formats.headers import NUMBER, names_columns
from graphfill.io.formats.records import ENDS, Record, graph_tables, with_own
from graphfill.io.formats.request import Request, Tables
from graphfill.utils.wording import some

_OWNER = re.compile(r"^([^:,\t]+?) ?(:|->)( +|$)")
_HEADING = (
    r"(?i)\n[#%\[*=/ -]*(nodes|vertices|edges|links|arcs|(?:node|vertex|edge) ?list)"
    r"(?: ?[:(].*|[^\w\n]*)(?=\n)"
)
_CHOICES = r"(?i)(friend|neighbo|contact|alter|choice|nomin|target|link|tie)"


def read_adjacency_list(path: Path, data: bytes, head: list[str]) -> Tables | None:
    """The nodes and edges of a text that starts with the lines `head`, or None if it is no adjacency list."""
    lines = _content([line[:2000] for line in head[:200]])
    if not (rows := _word_rows(lines)):
        return None
    if suffix := ".metis" if _is_metis(rows[0], data) else ".lgl" if _is_lgl(data) else _sections(data):
        raise InputError(f"{refusal(path, suffix)} If it is an edge list, pass --source 1 --target 2.")
    if re.fullmatch(r"\S+ \d+", lines[0]) and any(
        re.fullmatch(r"\S+ \{(['\"].*)?\}", line) for line in lines
    ):
        return _read_multiline(path, _content(data.decode().splitlines()))
    repeats = len({row[0] for row in rows}) < len(rows)
    is_grid = repeats and len(set(map(len, rows))) == 1
    # NetworkX's second comment is the time.
    is_named = format_of(path) in (".adjlist", ".adj") or "".join(head[1:2]).startswith("# GMT ")
    is_certain = (is_named and not is_grid) or (not repeats and all(map(_has_colon, lines)))
    if not is_certain and (repeats or not _may_be_neighbours(rows, data)):
        return None
    rows = _word_rows(_content(data.decode().splitlines()))
    if not is_certain and not _are_neighbours(rows):
        return None
    is_heading = rows[0] == [str(len(rows) - 1)] or (len(rows[0]) == 2 and re.search(_CHOICES, rows[0][1]))
    if is_heading and not any(cell in rows[0] for row in rows[1:] for cell in row):
        del rows[0]
    pairs = [{"source": node, "target": other} for node, *others in rows for other in others if other]
    tables = graph_tables(path, [{"id": node} for node in dict.fromkeys(row[0] for row in rows)], pairs)
    tables["edges"].notes.append(f"{path} is read as an adjacency list: a node and its neighbours to a line.")
    return tables


def _has_colon(line: str) -> bool:
    return bool((found := _OWNER.match(line)) and found[2] == ":")


def _content(lines: list[str]) -> list[str]:
    return [
        line.partition(" # ")[0].strip() for line in lines if line.strip() and line.lstrip()[0] not in "#%"
    ]


def _word_rows(lines: list[str]) -> list[list[str]]:
    """Tabs or commas part the names if the lines have any, since names may hold spaces."""
    mark = next((mark for mark in "\t;," if any(mark in line for line in lines[:100])), " ")
    lines = [_OWNER.sub(rf"\1{mark}", line).rstrip(mark + " ") for line in lines]
    rows = (re.findall(WORD, line) if mark == " " else line.split(mark) for line in lines if line)
    return [[cell.strip(" \"'[]") for cell in row] for row in rows]


def _may_be_neighbours(rows: list[list[str]], data: bytes) -> bool:
    """A quick look at the first `rows`, so that a large table is not read twice."""
    if len(rows) < 5 or names_columns(rows[0]) or max(map(len, rows)) < 3 or any("" in row for row in rows):
        return False
    if len(set(map(len, rows))) == 1:
        owners = {row[0] for row in rows}
        return are_mutual({row[0]: owners.intersection(row[1:]) for row in rows})
    others = [row[-1].encode() for row in rows if len(row) > 2][:8]
    return sum(data.startswith(name) or b"\n" + name in data for name in others) >= len(others) / 2


def are_mutual(lists: Mapping[str, Collection[str]]) -> bool:
    """Whether there are neighbours, and each lists its node in turn."""
    pairs = ((node, other) for node, others in lists.items() for other in others)
    return any(lists.values()) and all(a != b and a in lists.get(b, ()) for a, b in pairs)


def _are_neighbours(rows: list[list[str]]) -> bool:
    """Whether the lists are mutual, or have many lengths and name one another, unlike a header."""
    lists = {row[0]: set(row[1:]) for row in rows}
    if len(lists) < len(rows) or are_mutual(lists):
        return len(lists) == len(rows)
    widths = np.bincount(list(map(len, rows)))
    listed = np.mean([other in lists for row in rows for other in row[1:]])
    has_header = len(rows[0]) == len(widths) - 1 and {x for row in rows[1:] for x in row}.isdisjoint(rows[0])
    is_ragged = np.count_nonzero(widths) >= 3 and widths.max() < 0.8 * len(rows)
    return bool(is_ragged and listed >= 0.5 and not has_header)


def _is_metis(first: list[str], data: bytes) -> bool:
    """Its first line has the counts and a code for any weights, and line i the neighbours of node i."""
    if not (2 <= len(first) <= 4 and all(map(str.isdecimal, first)) and (size := int(first[0])) > 3):
        return False
    if not 0 <= data.count(b"\n") + 1 - data.count(b"\n%", 0, 2**16) - size <= 20:
        return False
    lines = [line for line in data.lstrip().splitlines() if not line.startswith(b"%")] + [b""] * 20
    has_size, has_weight, has_edge_weights = (x == "1" for x in "".join(first[2:3]).zfill(3)[-3:])
    start = has_size + has_weight * int(first[3] if first[3:] else 1)

    def others(line: int) -> list[int]:
        words = lines[line].split()[start :: 1 + has_edge_weights] if 0 < line <= size else []
        return [int(word) if word.isdigit() else -1 for word in words]

    pairs = [(line, other) for line in range(1, min(size, 100) + 1) for other in others(line)[:10]]
    # Some programs count the nodes from 0.
    return bool(pairs) and any(
        all(a != b + shift and a - shift in others(b + shift) for a, b in pairs) for shift in (0, 1)
    )


def _is_lgl(data: bytes) -> bool:
    """Lines such as `# Ann` are each followed by that node's neighbours, with or without a weight."""
    start = data[: 2**18].decode(errors="ignore")
    if not re.match(r"\s*# \S+\s*\n", start) or re.search(r"[,;|]|\S[ \t]+\S+[ \t]+\S", start):
        return False
    blocks = [[line.split() for line in x.strip().splitlines()] for x in re.split(r"(?m)^# ", start)[1:]]
    lists = [(x[0][0], list(filter(None, x[1:]))) for x in blocks if x]
    pairs = [(owner, row) for owner, rows in lists for row in rows]
    if sum(bool(rows) for _, rows in lists) < 2 or all(owner in row for owner, row in pairs):
        return False
    if len({(owner, row[0]) for owner, row in pairs}) < 0.9 * len(pairs):
        return False
    if not all(NUMBER.fullmatch(word) for _, row in pairs for word in row[1:]):
        return False
    shapes = {(row[0].isdecimal(), "".join(row[1:]).isdecimal()) for _, row in pairs}
    # Pairs of whole numbers below comments are edges, unless the comments are among those numbers.
    return shapes != {(True, True)} or not dict(lists).keys().isdisjoint(row[0] for _, row in pairs)


def _sections(data: bytes) -> str | None:
    """The suffix of a text that lists nodes apart from edges: under headings, or above TGF's lone #."""
    start = "\n" + data[: 2**20].decode(errors="ignore").replace("\r", "")
    parts = re.split(_HEADING, start)
    headings = [parts[at] for at in range(1, len(parts), 2) if re.search(r'\n *[\w"]', parts[at + 1])]
    if len({heading[0] in "nNvV" for heading in headings}) == 2:
        return ".sections"
    above, _, below = start.partition("\n#\n")
    ends = {word for line in _content(below.split("\n", 200)[:200]) for word in line.split()[:2]}
    ids = [line.split()[0] for line in _content(above.splitlines()) if line] if ends else []
    return ".tgf" if ends and ends <= set(ids) and len(set(ids)) == len(ids) else None


def _read_multiline(path: Path, lines: list[str]) -> Tables:
    """NetworkX's other form: a node and its degree, then a line for each neighbour with the edge's dict."""
    nodes: list[Record] = []
    edges = []
    for line in lines:
        if found := re.fullmatch(r"(.+?) \{(.*)\}", line):
            edges.append(with_own({"source": nodes[-1]["id"], "target": found[1]}, dict_items(found[2])))
        else:
            nodes.append({"id": line.rpartition(" ")[0]})
    return graph_tables(path, nodes, edges)


def read_sif(request: Request) -> Tables:
    """A line is a node, an interaction and its targets, or a node alone. Tabs part them, if any."""
    text = request.text()
    nodes: dict[str, None] = {}
    edges = []
    mark = "\t" if "\t" in text else None
    for number, line in enumerate(text.splitlines(), 1):
        if cells := [cell.strip() for cell in line.split(mark) if cell.strip()]:
            if len(cells) == 2:
                raise InputError(
                    f"{request.path}, line {number}: {line[:80]!r} has an interaction but no target."
                )
            nodes |= dict.fromkeys([cells[0], *cells[2:]])
            edges += [{"source": cells[0], "target": other, "interaction": cells[1]} for other in cells[2:]]
    return graph_tables(request.path, [{"id": node} for node in nodes], edges)


def _chosen(table: Table, key: str, name: str) -> pa.Table:
    """A source and a target for each name in a column. One without a number may list several in a cell."""
    if name[-1].isdecimal():
        return table.cells.select([key, name]).rename_columns(ENDS)
    if is_text((lists := table.cells[name].combine_chunks()).type):
        lists = pc.split_pattern_regex(pc.utf8_trim(lists, "'\""), r"""['"]?\s*[|;,]\s*['"]?""")
    return pa.table([table.cells[key].take(pc.list_parent_indices(lists)), lists.flatten()], ENDS)


def nominations(table: Table) -> Tables | None:
    """The edges and the nodes of a table with columns like `friend1` or `friends` that name its rows."""
    if not table.has_header or table.role or len(table.names) < 3 or named_ends(table.names):
        return None
    key, *others = table.names
    stems = {name: found[1] for name in others if (found := re.fullmatch(r"(\D+)[1-9]\d?", name))}
    stems = {name: stem for name, stem in stems.items() if is_text(table.cells[name].type)}
    groups = [[name for name in stems if stems[name] == stem] for stem in dict.fromkeys(stems.values())]
    groups += [[name] for name in others if re.fullmatch(rf"{_CHOICES}\w*s", name)]
    if not groups or len(ids := Cells.of(table.cells[key]).texts) < len(table.cells):
        return None
    # Scores and answers on a scale are among small ids by chance.
    is_numbered = bool(matches(ids, r"^\d+$").all())
    columns: list[str] = []
    pieces = []
    for names in groups:
        own = pa.concat_tables(_chosen(table, key, name) for name in names)
        is_several = len(names) >= 2 + is_numbered or len(own) > 1.5 * len(names) * len(table.cells)
        if is_several and (not is_numbered or re.search(_CHOICES, names[0])):
            texts = Cells.of(own["target"]).without(MARKERS).texts
            if len(texts) and flags(pc.is_in(texts, ids)).mean() >= 0.8:
                columns += names
                pieces.append(own)
    if not columns:
        return None
    pairs = pa.concat_tables(pieces)
    edges = Table(
        table.name, pairs.filter(Cells.of(pairs["target"]).without(MARKERS).present), role="edges", ends=ENDS
    )
    edges.notes.append(f"In {table.name}, the cells of {some(columns)} name other rows, and are the edges.")
    nodes = replace(table, cells=table.cells.drop_columns(columns), role="nodes", id_column=key)
    return {"edges": edges, "nodes": nodes}
