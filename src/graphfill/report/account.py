"""The account of the load, cut to a size that a reader can take in."""

from pathlib import PurePath
from typing import Any

from graphfill.graph import Graph
from graphfill.graph.summary import IN_BLOCK, reading_lines
from graphfill.report.wording import clip, in_words
from graphfill.utils.wording import counted

MOST_LISTED_COLUMNS = 100
MOST_PLAIN_COLUMNS = 15
MOST_ACCOUNT_LINES = 30
GRAPH_TERMS = {"node": "node", "edge": "edge", "type": "node type"}
DATABASE_TERMS = {"node": "row", "edge": "link", "type": "table"}


def load_account(graph: Graph) -> dict[str, Any]:
    """`graph.account()`, with its columns as a bounded list, and what the page needs to word it.

    `terms` are the user's words for a node, an edge and a node type. `files` are named without their folders.
    """
    account = graph.account()
    load = account["load"]
    load["notes"] = load["notes"][:MOST_ACCOUNT_LINES]
    for part in ("edges", "nodes"):
        if part in load:
            load[part]["name"] = PurePath(load[part]["name"]).name
    for table in load.get("tables", []):
        # A database's table is named as it is, and a folder's by its path.
        if PurePath(table["name"]).suffix:
            table["name"] = PurePath(table["name"]).name
    account["terms"] = DATABASE_TERMS if load.get("tables") else GRAPH_TERMS
    account["files"] = _file_names(load)
    account["lines"] = _lines(account)

    details = account.pop("column_details")
    columns = _with_block_folded([{"name": clip(name), **detail} for name, detail in details.items()])
    account["n_columns"] = len(details)
    account["columns"] = columns[:MOST_LISTED_COLUMNS]
    account["columns_left_out"] = len(columns[MOST_LISTED_COLUMNS:])
    return account


def _file_names(load: dict[str, Any]) -> list[str]:
    if load.get("tables") and load.get("source"):
        return [load["source"]]
    names = []
    for part in ("edges", "nodes"):
        if part in load:
            names.append(load[part]["name"].removesuffix(f" ({part})"))
    return list(dict.fromkeys(names))


def _lines(account: dict[str, Any]) -> list[str]:
    """How the source was read, and the totals in the user's terms."""
    lines = reading_lines(account)[:MOST_ACCOUNT_LINES]
    terms = account["terms"]
    nodes = counted(account["nodes"], terms["node"])
    edges = counted(account["edges"], f"weighted {terms['edge']}" if account["weighted"] else terms["edge"])
    lines.append(f"In all: {nodes} and {edges}")
    if account["isolated_nodes"]:
        lines.append(f"Linked to nothing: {counted(account['isolated_nodes'], terms['node'])}")
    if account["nodes_without_attributes"]:
        lacking = counted(account["nodes_without_attributes"], terms["node"])
        lines.append(f"Every attribute blank: {lacking}")
    if len(account["node_types"]) == 1 and len(account["relations"]) > 1:
        relations = (f"{name} ({relation['edges']:,})" for name, relation in account["relations"].items())
        lines.append(f"Relations: {in_words(relations, most=12)}")
    return lines + [f"Note: {note}" for note in account["load"]["notes"]]


def _with_block_folded(columns: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Many columns of which there is nothing to say become one entry."""
    plain = [column for column in columns if column["note"] in (IN_BLOCK, "")]
    if len(plain) <= MOST_PLAIN_COLUMNS:
        return columns
    block = {
        "name": f"{len(plain):,} columns",
        "kind": "number",
        "missing": sum(column["missing"] for column in plain) / len(plain),
        "role": plain[0]["role"],
        "note": "one wide block",
    }
    others = [column for column in columns if column["note"] not in (IN_BLOCK, "")]
    return [block, *others]
