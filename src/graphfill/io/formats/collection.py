"""The tables of a folder or a workbook, whose names and headers may say which are edges and which nodes."""

from collections.abc import Callable, Mapping
from dataclasses import replace

from graphfill.errors import InputError
from graphfill.ingest.names import USUAL_ENDS, plain, words
from graphfill.io.formats.request import ROLES, Request, Tables

# In a longer name, such as `got-edges` or `node_list`.
_WORDS = {
    **dict.fromkeys(("edges", "edge", "edgelist", "links", "relationships"), "edges"),
    **dict.fromkeys(("nodes", "node", "nodelist", "vertices"), "nodes"),
}


def role_by_name(name: str) -> str | None:
    """What a sheet or a file holds, if it is called Edges, Vertices or the like."""
    return ROLES.get(plain(name))


def role_by_word(name: str) -> str | None:
    """As `role_by_name`, but one word of a longer name will do."""
    return role_by_name(name) or next((_WORDS[word] for word in words(name) if word in _WORDS), None)


def read_collection(request: Request, readers: Mapping[str, Callable[[Request], Tables]]) -> Tables:
    """The tables that the `readers` give, under the names of their files or sheets."""
    roles = {name: role_by_word(name) for name in readers}
    if None in roles.values():
        roles = {name: role_by_name(name) for name in readers}
    tables: Tables = {}
    skipped = []
    for name in sorted(readers, key=lambda name: roles[name] != "edges"):
        role = {"edges": "graph", "nodes": "nodes"}.get(roles[name] or "", "table")
        edges = [table for table in tables.values() if table.role == "edges"]
        try:
            found = readers[name](replace(request, role=role, beside=edges))  # type: ignore[arg-type]
        except InputError as error:
            # Beside a table that is called edges, another is often no more than notes.
            if roles[name] or "edges" not in roles.values():
                raise
            skipped.append(f"{name!r} is left out. {error}")
            continue
        for part, table in found.items():
            has_ends = tuple(map(plain, table.names[:2])) in USUAL_ENDS
            table.role = table.role or roles[name] or ("edges" if has_ends else None)  # type: ignore[assignment]
            tables[name if len(found) == 1 or part == "edges" else f"{name}.{part}"] = table
    # A matrix lists its nodes without attributes, which is of use only if no other table does.
    bare = [name for name in tables if name not in readers and tables[name].names == ["id"]]
    bare = [name for name in bare if tables[name].node_type is None]
    is_listed = any(table.role != "edges" for name, table in tables.items() if name not in bare)
    for name in bare if is_listed else bare[1:]:
        del tables[name]
    next(iter(tables.values())).notes += skipped
    return tables
