"""The account of the load, cut to a size that a reader can take in."""

from pathlib import PurePath
from typing import Any

from graphfill.graph import Graph
from graphfill.graph.account import IN_BLOCK, describe
from graphfill.report.wording import clip

MOST_COLUMNS = 100
MOST_ALIKE = 15
MOST_NOTES = 30


def load_account(graph: Graph) -> dict[str, Any]:
    """`graph.account()` with its columns as a bounded list, its wording, and files named without folders."""
    account = graph.account()
    load = account["load"]
    for part in load.keys() & {"edges", "nodes"}:
        load[part]["name"] = PurePath(load[part]["name"]).name
    names = [load[part]["name"] for part in ("edges", "nodes") if part in load]
    load["notes"] = load.get("notes", [])[:MOST_NOTES]
    lines = [line for line in describe(account, full=False).split("\n") if not line.startswith("Columns:")]
    columns = [{"name": clip(name), **detail} for name, detail in account.pop("column_details").items()]
    alike = [column for column in columns if column["note"] in (IN_BLOCK, "")]
    shown = columns
    if len(alike) > MOST_ALIKE:
        missing = sum(column["missing"] for column in alike) / len(alike)
        block = {
            "name": f"{len(alike):,} columns",
            "kind": "number",
            "missing": missing,
            "note": "one wide block",
        }
        shown = [alike[0] | block, *(column for column in columns if column["note"] not in (IN_BLOCK, ""))]
    return account | {
        "files": list(
            dict.fromkeys(name.removesuffix(" (edges)").removesuffix(" (nodes)") for name in names)
        ),
        "lines": lines[: 2 * MOST_NOTES],
        "n_columns": len(columns),
        "columns": shown[:MOST_COLUMNS],
        "columns_left_out": max(0, len(shown) - MOST_COLUMNS),
    }
