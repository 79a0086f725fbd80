"""The account of a graph and its load, and its wording."""

from typing import Any

import numpy as np

from graphfill.columns import Encoding
from graphfill.columns.cells import MARKERS
from graphfill.columns.fields import Binary, Date, Number
from graphfill.ingest.node_table import IGNORED, NodeTable

IN_BLOCK = "in a wide block"
BLOCK_LINES = 10


def column_details(
    table: NodeTable, encoding: Encoding, known_shares: np.ndarray
) -> dict[str, dict[str, Any]]:
    """Each column's kind, missing share and role. `known_shares` has an entry per encoded column."""
    fields = {field.name: field for field in encoding.fields}
    details = {}
    for name in table.cells.column_names:
        if (field := fields.get(name)) is None:
            reason = encoding.carried.get(name, "not in the model")
            present = table.columns([name])[name].without(MARKERS - {"na", "nan", "nat"}).present
            detail = {
                "kind": "identifier",
                "missing": 1 - present.mean(),
                "role": IGNORED if reason == IGNORED else "carried",
                "note": reason,
            }
        else:
            detail = {
                "kind": "category" if isinstance(field, Binary) else field.kind,
                "missing": 1 - known_shares[field.start],
                "role": "filled" if field.filled else "informs",
                "note": _describe(field, table, known_shares[field.start]),
            }
        details[name] = detail | {"missing": float(detail["missing"])}
    return details


def _describe(field: Any, table: NodeTable, known_share: float) -> str:
    if field.wide:
        return IN_BLOCK
    if isinstance(field, Number):
        note = f"{field.low:,.10g} to {field.high:,.10g}"
    elif isinstance(field, Date):
        note = " to ".join(str(np.datetime64(int(end), "s"))[:10] for end in (field.low, field.high))
    else:
        unit = {"category": "levels", "list": "items", "text": "words"}[field.kind]
        note = f"{len(field.levels):,} {unit}"
    present = field.clean(table.columns([field.name])[field.name]).present
    if unread := int(present.sum()) - round(known_share * len(present)):
        note += f"; {unread:,} rare or unreadable cells are kept but not used"
    return note


def degree_comparison(degrees: np.ndarray, has_attributes: np.ndarray) -> dict[str, Any] | None:
    """Whether nodes without attributes differ in degree, by a Mann-Whitney test and its effect size."""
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
    lines = [_rows_line(load[part]) for part in ("edges", "nodes") if part in load]
    if ids := load.get("ids"):
        despite = "".join(f"; {count:,} matched despite {cause}" for cause, count in ids["respelt"].items())
        lines.append(
            f"Ids: {ids['matched']:,} of the {ids['in_edges']:,} in the edges are in the node table "
            f"({ids['match_rate']:.1%}){despite}"
        )
    lines.append(
        f"Graph: {account['nodes']:,} nodes, {account['edges']:,} {'weighted ' * account['weighted']}edges, "
        f"{account['isolated_nodes']:,} isolated nodes"
        + ("; directed input, treated as undirected" if account["directed_input"] else "")
    )
    lines.append(_missing_line(account))
    lines += _column_lines(account["column_details"], full)
    return "\n".join(lines + [f"Note: {note}" for note in load.get("notes", [])])


def _rows_line(record: dict[str, Any]) -> str:
    used = [f"{role} {record[role]!r}" for role in ("source", "target", "weight", "id") if record.get(role)]
    changes = [
        f"{count:,} {change} ({reason})"
        for change in ("dropped", "merged")
        for reason, count in record[change].items()
    ]
    return "; ".join([f"{record['name']}: {record['rows']:,} rows read ({', '.join(used)})", *changes])


def _missing_line(account: dict[str, Any]) -> str:
    lacking = account["nodes_without_attributes"]
    line = f"Without attributes: {lacking:,} nodes ({lacking / account['nodes']:.1%})"
    if not (degree := account["degree"]):
        return line
    means = f"mean {degree['mean_without_attributes']:.1f} against {degree['mean_with_attributes']:.1f}"
    if degree["differs"]:
        return f"{line}; their degrees differ from the rest's ({means}), so they are not missing at random"
    return f"{line}; their degrees do not clearly differ from the rest's ({means})"


def _column_lines(details: dict[str, dict[str, Any]], full: bool) -> list[str]:
    groups: dict[str, list[str]] = {}
    for name, detail in details.items():
        groups.setdefault(
            detail["kind"] if detail["role"] in ("filled", "informs") else detail["role"], []
        ).append(name)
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
        lines.append(
            f"{name:<{width}}  {detail['kind']:<10}  {detail['missing']:>7.1%}  "
            f"{detail['role']:<7}  {detail['note']}".rstrip()
        )
    if len(details) > len(shown):
        lines.append(f"... and {len(details) - len(shown):,} more like these; --json lists them all")
    return lines
