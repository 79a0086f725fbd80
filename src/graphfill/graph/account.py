"""The account of a graph and its load, and its wording."""

from copy import deepcopy
from typing import Any

import numpy as np

from graphfill.columns.cells import MARKERS
from graphfill.columns.fields import Binary
from graphfill.graph.attributed import AttributedGraph
from graphfill.ingest.encoding import IGNORED
from graphfill.matrices import is_weighted
from graphfill.utils.wording import counted, some

IN_BLOCK = "in a wide block"
BLOCK_LINES = 10
MOST_LISTED = 12
MOST_REMARKS = 20


def account_of(graph: AttributedGraph) -> dict[str, Any]:
    """Auxiliary nodes are not counted, and a type that has no columns does not lack them."""
    fields = () if graph.encoding is None else graph.encoding.fields
    everyone = graph.type_names
    types = {name for field in fields for name in field.node_types or everyone}
    described = ~graph.auxiliary & graph.node_types.isin(types or everyone)
    load, details = deepcopy(graph.origin.load), _column_details(graph)
    remarks = [] if graph.encoding is None else graph.encoding.remarks()
    if len(remarks) > MOST_REMARKS:
        remarks[MOST_REMARKS:] = [f"There are {len(remarks):,} such notes."]
    if remarks:
        load["notes"] += remarks
    counts = graph.node_types.value_counts()
    return {
        "nodes": graph.n_shown,
        "edges": graph.n_edges,
        "isolated_nodes": int((graph.degrees == 0).sum()),
        "nodes_without_attributes": int((described & ~graph.has_attributes).sum()),
        "node_types": {name: int(counts[name]) for name in everyone},
        "relations": {name: _relation_details(graph, name) for name in graph.relations},
        "columns": {name: detail["kind"] for name, detail in details.items() if detail["role"] != IGNORED},
        "column_details": details,
        "weighted": is_weighted(graph.adjacency),
        "directed_input": graph.was_directed,
        "degree": degree_comparison(graph.degrees[described], graph.has_attributes[described]),
        "load": load,
    }


def _relation_details(graph: AttributedGraph, name: str) -> dict[str, Any]:
    matrix, types, codes = graph.relations[name], list(graph.node_types.categories), graph.node_types.codes
    directed = matrix is not graph.adjacency and graph.was_directed
    directed = directed and (len(graph.relations) == 1 or bool((matrix != matrix.T).nnz))
    counts = np.array([[matrix.nnz]])
    if len(types) > 1:
        pairs = np.repeat(codes.astype(np.int32), np.diff(matrix.indptr)) * len(types) + codes[matrix.indices]
        counts = np.bincount(pairs, minlength=len(types) ** 2).reshape(len(types), -1)
    counts = counts if directed else np.triu(counts) - np.diag(counts.diagonal() // 2)
    return {
        "edges": int(counts.sum()),
        "directed": directed,
        "between": [[types[i], types[j], int(counts[i, j])] for i, j in zip(*counts.nonzero(), strict=True)],
        "values": list(graph.edge_values[name]),
    }


def _column_details(graph: AttributedGraph) -> dict[str, dict[str, Any]]:
    """Each column's kind, role and missing share among the nodes that it applies to."""
    counts = graph.known.sum(axis=0)[graph.groups]
    if graph.node_table is None:
        shares = zip(map(str, graph.column_names), (1 - counts / graph.n_nodes).tolist(), strict=True)
        return {name: {"kind": "number", "missing": x, "role": "filled", "note": ""} for name, x in shares}
    table, encoding = graph.tabular()
    fields = {table.own_name(field.name): field for field in encoding.fields}
    sizes = graph.node_types.value_counts().to_dict()
    details, everyone = {}, graph.type_names
    for name in (name for name in table.cells.column_names if name not in table.added or name in fields):
        field = fields.get(name)
        types = (field.node_types if field else table.applies.get(name)) or everyone
        if field is None:
            note = encoding.carried.get(name, "not in the model")
            kind, role = "identifier", IGNORED if note == IGNORED else "carried"
            known = table.columns([name])[name].without(MARKERS - {"na", "nan", "nat"}).present.sum()
        else:
            kind = "category" if isinstance(field, Binary) else field.kind
            role = "filled" if field.filled else "informs"
            note, known = IN_BLOCK if field.wide else field.describe(), counts[field.start]
            if not field.wide and (unused := field.clean(table.columns([name])[name]).present.sum() - known):
                note += f"; {counted(unused, 'rare or unreadable cell')} kept but not used"
        missing = 1 - known / max(1, sum(sizes.get(x, 0) for x in types))
        details[name] = {"kind": kind, "missing": float(missing), "role": role, "note": note}
        if types is not everyone:
            details[name]["node_types"] = list(types)
    return details


def degree_comparison(degrees: np.ndarray, has_attributes: np.ndarray) -> dict[str, Any] | None:
    """Whether nodes without attributes differ in degree, by a Mann-Whitney test and its effect size.

    Both arrays have the shape (n_nodes,). None if all nodes have attributes, or none has.
    """
    having, lacking = degrees[has_attributes], degrees[~has_attributes]
    if not len(having) or not len(lacking):
        return None
    counts = np.bincount(having, minlength=degrees.max() + 1)
    higher = float((np.cumsum(counts) - counts / 2)[lacking].mean() / len(having))
    error = np.sqrt((len(degrees) + 1) / (12.0 * len(having) * len(lacking)))
    return {
        "median_with_attributes": float(np.median(having)),
        "median_without_attributes": float(np.median(lacking)),
        "mean_with_attributes": float(having.mean()),
        "mean_without_attributes": float(lacking.mean()),
        "differs": bool(abs(higher - 0.5) > max(0.05, 2.58 * error)),
    }


def describe(account: dict[str, Any], full: bool) -> str:
    """The account in words. The short form counts the columns by kind; the full one lists them."""
    load = account["load"]
    records = [load[part] for part in ("edges", "nodes") if part in load] + load.get("tables", [])
    lines = list(map(_rows_line, records))
    if keys := [key for key in load.get("keys", ()) if full or key["found"]]:
        lines.append("Keys (change them with --key and --no-key):")
        lines += [
            f"  {x['key']}  {'found' if x['found'] else 'declared'}, "
            f"{counted(x['matched'], 'row')} {'matches' if x['matched'] == 1 else 'match'}"
            for x in keys
        ]
    if ids := load.get("ids"):
        despite = "".join(f"; {count:,} matched despite {cause}" for cause, count in ids["respelt"].items())
        lines.append(
            f"Ids: {ids['matched']:,} of the {ids['in_edges']:,} in the edges are in the node table "
            f"({ids['match_rate']:.1%}){despite}"
        )
    lines.append(
        f"Graph: {counted(account['nodes'], 'node')}, "
        f"{counted(account['edges'], 'weighted edge' if account['weighted'] else 'edge')}, "
        f"{counted(account['isolated_nodes'], 'isolated node')}"
        + ("; directed input" if account["directed_input"] else "")
    )
    relations = {name: relation["edges"] for name, relation in account["relations"].items()}
    for title, counts in (("Node types", account["node_types"]), ("Relations", relations)):
        if len(counts) > 1 or (title == "Relations" and "edges" not in counts):
            listed = [f"{name} ({count:,})" for name, count in counts.items()]
            listed = listed if full or len(listed) <= MOST_LISTED else [*listed[:MOST_LISTED], "..."]
            choosable = title == "Relations" and len(counts) > 1 and load.get("edges", {}).get("relation")
            hint = "; --edge-type keeps only some" if choosable else ""
            lines.append(f"{title}: {', '.join(listed)}{hint}")
    lines.append(_missing_line(account))
    lines += _column_lines(account["column_details"], full)
    return "\n".join(lines + [f"Note: {note}" for note in load.get("notes", [])])


def _rows_line(record: dict[str, Any]) -> str:
    used = [f"{x} {record[x]!r}" for x in ("source", "target", "weight", "relation", "id") if record.get(x)]
    changes = [
        f"{count:,} {change} ({reason})"
        for change in ("dropped", "merged")
        for reason, count in record[change].items()
    ]
    if values := record.get("values"):
        changes.append(f"other numbers, which --weight can make the weight: {some(values, len(values))}")
    opening = f"{record['name']}: {counted(record['rows'], 'row')} read"
    if used:
        opening += f" ({', '.join(used)})"
    return "; ".join([opening, *changes])


def _missing_line(account: dict[str, Any]) -> str:
    lacking = account["nodes_without_attributes"]
    line = f"Without attributes: {counted(lacking, 'node')} ({lacking / account['nodes']:.1%})"
    if not (degree := account["degree"]):
        return line
    means = f"mean {degree['mean_without_attributes']:.1f} against {degree['mean_with_attributes']:.1f}"
    if degree["differs"]:
        return f"{line}; their degrees differ from the rest's ({means}), so they are not missing at random"
    return f"{line}; their degrees do not clearly differ from the rest's ({means})"


def _column_lines(details: dict[str, dict[str, Any]], full: bool) -> list[str]:
    groups: dict[str, list[str]] = {}
    for name, detail in details.items():
        group = detail["kind"] if detail["role"] in ("filled", "informs") else detail["role"]
        groups.setdefault(group, []).append(name)
    parts = [
        f"{kind}: {', '.join(names[:4])}" + (f" and {len(names) - 4:,} more" if len(names) > 4 else "")
        for kind, names in groups.items()
    ]
    if not full or not details:
        return [f"Columns: {'; '.join(parts) or 'none'}"]
    folded = set([name for name, detail in details.items() if detail["note"] in (IN_BLOCK, "")][BLOCK_LINES:])
    shown = [name for name in details if name not in folded]
    width = min(40, max(len("Column"), *map(len, shown)))
    lines = ["", f"{'Column':<{width}}  {'Kind':<10}  Missing  {'Role':<7}  Note"]
    for name in shown:
        detail = details[name]
        types = [x for x in detail.get("node_types", ()) if not name.startswith(f"{x}.")]
        lines.append(
            f"{name:<{width}}  {detail['kind']:<10}  {detail['missing']:>7.1%}  "
            f"{detail['role']:<7}  {detail['note']}".rstrip()
            + (f"; only for {', '.join(types)}" if types else "")
        )
    if len(details) > len(shown):
        lines.append(f"... and {len(details) - len(shown):,} more like these; --json lists them all")
    return lines
