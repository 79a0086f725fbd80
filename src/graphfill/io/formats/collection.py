"""The tables of a folder or a workbook, whose names and headers may say which are edges and which nodes."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import replace

from graphfill.errors import InputError
from graphfill.ingest.names import USUAL_ENDS, plain, words
from graphfill.ingest.table import Table, TableRole
from graphfill.io.formats.request import ROLES, NamedTables, ReadRequest, with_notes

TableReader = Callable[[ReadRequest], NamedTables]

# In a longer name, such as `got-edges` or `node_list`.
_ROLE_WORDS: dict[str, TableRole] = {
    **dict.fromkeys(("edges", "edge", "edgelist", "links", "relationships"), "edges"),
    **dict.fromkeys(("nodes", "node", "nodelist", "vertices"), "nodes"),
}


def role_by_word(name: str) -> TableRole | None:
    """What a sheet or a file holds, if it is called Edges, Vertices or the like, or has such a word."""
    return ROLES.get(plain(name)) or next((_ROLE_WORDS[x] for x in words(name) if x in _ROLE_WORDS), None)


def read_collection(request: ReadRequest, readers: Mapping[str, TableReader]) -> NamedTables:
    """The tables that the `readers` give, under the names of their files or sheets."""
    roles = {name: role_by_word(name) for name in readers}
    if None in roles.values():
        # One word of a longer name counts only if every table has one.
        roles = {name: ROLES.get(plain(name)) for name in readers}
    tables: NamedTables = {}
    notes = []

    def edge_lists() -> list[Table]:
        return [table for table in tables.values() if table.role == "edges"]

    for name in sorted(readers, key=lambda name: roles[name] != "edges"):
        try:
            found = readers[name](_request_for(replace(request, beside=edge_lists), roles[name]))
        except InputError as error:
            # Beside a table that is called edges, another is often no more than notes.
            if roles[name] or "edges" not in roles.values():
                raise
            notes.append(f"{name!r} is left out. {error}")
            continue
        for part, table in found.items():
            has_ends = tuple(map(plain, table.names[:2])) in USUAL_ENDS
            role = table.role or roles[name] or ("edges" if has_ends else None)
            tables[name if len(found) == 1 or part == "edges" else f"{name}.{part}"] = replace(
                table, role=role
            )
    return with_notes(_without_spare_lists(tables, readers), *notes)


def _request_for(request: ReadRequest, role: TableRole | None) -> ReadRequest:
    if role is None:
        return replace(request, role="table")
    return replace(request, role="graph" if role == "edges" else "nodes")


def _without_spare_lists(tables: NamedTables, own_names: Collection[str]) -> NamedTables:
    """A matrix lists its nodes without attributes, which is of use only if no other table does."""
    bare = [
        name
        for name, table in tables.items()
        if name not in own_names and table.names == ["id"] and table.node_type is None
    ]
    has_other_nodes = any(table.role != "edges" for name, table in tables.items() if name not in bare)
    spare = bare if has_other_nodes else bare[1:]
    return {name: table for name, table in tables.items() if name not in spare}
