"""A graph's account in words. Each function takes all or a part of what `Graph.account()` gives."""

from collections.abc import Mapping
from typing import Any

from graphfill.utils.wording import counted, some

IN_BLOCK = "in a wide block"
_MOST_BLOCK_LINES = 10
_MOST_LISTED = 12

Facts = Mapping[str, Any]


def describe(account: Facts, full: bool) -> str:
    """The short form counts the columns by kind; the full one gives each a line."""
    details = account["column_details"]
    lines = [
        *reading_lines(account, full),
        *_graph_lines(account, full),
        _missing_line(account),
        *(_column_table(details) if full and details else [_column_line(details)]),
        *(f"Note: {note}" for note in account["load"]["notes"]),
    ]
    return "\n".join(lines)


def reading_lines(account: Facts, full: bool = False) -> list[str]:
    """How the source was read: each table's rows, the keys that were found, and how the ids matched."""
    load = account["load"]
    tables = [load[part] for part in ("edges", "nodes") if part in load] + load.get("tables", [])
    lines = [_rows_line(table) for table in tables]
    keys = [key for key in load.get("keys", ()) if full or key["found"]]
    if keys:
        lines += ["Keys (change them with --key and --no-key):", *map(_key_line, keys)]
    if "ids" in load:
        lines.append(_ids_line(load["ids"]))
    return lines


def _rows_line(table: Facts) -> str:
    opening = f"{table['name']}: {counted(table['rows'], 'row')} read"
    roles = [role for role in ("source", "target", "weight", "relation", "id") if table.get(role)]
    if roles:
        opening += " (" + ", ".join(f"{role} {table[role]!r}" for role in roles) + ")"
    clauses = [opening]
    for change in ("dropped", "merged"):
        clauses += [f"{count:,} {change} ({reason})" for reason, count in table[change].items()]
    if table.get("without_weight"):
        clauses.append(f"{table['without_weight']:,} with no weight, which counts as 1")
    if table.get("values"):
        names = some(table["values"], len(table["values"]))
        clauses.append(f"other numbers, which --weight can make the weight: {names}")
    return "; ".join(clauses)


def _key_line(key: Facts) -> str:
    origin = "found" if key["found"] else "declared"
    verb = "matches" if key["matched"] == 1 else "match"
    return f"  {key['key']}  {origin}, {counted(key['matched'], 'row')} {verb}"


def _ids_line(ids: Facts) -> str:
    despite = "".join(f"; {count:,} matched despite {cause}" for cause, count in ids["respelt"].items())
    return (
        f"Ids: {ids['matched']:,} of the {ids['in_edges']:,} in the edges are in the node table "
        f"({ids['match_rate']:.1%}){despite}"
    )


def _graph_lines(account: Facts, full: bool) -> list[str]:
    edges = counted(account["edges"], "weighted edge" if account["weighted"] else "edge")
    isolated = counted(account["isolated_nodes"], "isolated node")
    direction = "; directed input" if account["directed_input"] else ""
    lines = [f"Graph: {counted(account['nodes'], 'node')}, {edges}, {isolated}{direction}"]
    if len(account["node_types"]) > 1:
        lines.append(f"Node types: {_with_sizes(account['node_types'], full)}")
    relations = {name: relation["edges"] for name, relation in account["relations"].items()}
    if list(relations) != ["edges"]:
        can_choose = len(relations) > 1 and account["load"].get("edges", {}).get("relation")
        hint = "; --edge-type keeps only some" if can_choose else ""
        lines.append(f"Relations: {_with_sizes(relations, full)}{hint}")
    return lines


def _with_sizes(sizes: Mapping[str, int], full: bool) -> str:
    listed = [f"{name} ({size:,})" for name, size in sizes.items()]
    if not full and len(listed) > _MOST_LISTED:
        listed[_MOST_LISTED:] = ["..."]
    return ", ".join(listed)


def _missing_line(account: Facts) -> str:
    lacking = account["nodes_without_attributes"]
    line = f"Without attributes: {counted(lacking, 'node')} ({lacking / account['nodes']:.1%})"
    degree = account["degree"]
    if not degree:
        return line
    means = f"mean {degree['mean_without_attributes']:.1f} against {degree['mean_with_attributes']:.1f}"
    if degree["differs"]:
        return f"{line}; their degrees differ from the rest's ({means}), so they are not missing at random"
    return f"{line}; their degrees do not clearly differ from the rest's ({means})"


def _column_line(details: Mapping[str, Facts]) -> str:
    groups: dict[str, list[str]] = {}
    for name, detail in details.items():
        group = detail["kind"] if detail["role"] in ("filled", "informs") else detail["role"]
        groups.setdefault(group, []).append(name)
    clauses = []
    for group, names in groups.items():
        more = f" and {len(names) - 4:,} more" if len(names) > 4 else ""
        clauses.append(f"{group}: {', '.join(names[:4])}{more}")
    return f"Columns: {'; '.join(clauses) or 'none'}"


def _column_table(details: Mapping[str, Facts]) -> list[str]:
    alike = [name for name, detail in details.items() if detail["note"] in (IN_BLOCK, "")]
    left_out = set(alike[_MOST_BLOCK_LINES:])
    shown = {name: detail for name, detail in details.items() if name not in left_out}
    width = min(40, max(len("Column"), *map(len, shown)))
    lines = ["", f"{'Column':<{width}}  {'Kind':<10}  Missing  {'Role':<7}  Note"]
    for name, detail in shown.items():
        facts = f"{detail['kind']:<10}  {detail['missing']:>7.1%}  {detail['role']:<7}  {detail['note']}"
        types = [own for own in detail.get("node_types", ()) if not name.startswith(f"{own}.")]
        only_for = f"; only for {', '.join(types)}" if types else ""
        lines.append(f"{name:<{width}}  {facts.rstrip()}{only_for}")
    if left_out:
        lines.append(f"... and {len(left_out):,} more like these; --json lists them all")
    return lines
