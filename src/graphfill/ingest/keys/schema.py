"""Settle the tables, their keys and which of them only link: as declared, as the options say, or as found."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Any

import pyarrow as pa

from graphfill.columns.cells import NUMERIC_MARKERS, Cells
from graphfill.errors import InputError
from graphfill.ingest.edges.lone_table import MOST_EDGE_VALUES
from graphfill.ingest.edges.roles import relation_column
from graphfill.ingest.heads import head_numbers, row_numbers
from graphfill.ingest.keys.references import n_repeated_keys
from graphfill.ingest.keys.search import with_found_keys
from graphfill.ingest.keys.told import key_text, named_tables, unwanted_columns, with_told_keys
from graphfill.ingest.names import word_set, words
from graphfill.ingest.options import listed
from graphfill.ingest.table import Table

_STAMPS = word_set("timestamp ts date time at created updated modified update since")


@dataclass(frozen=True)
class KeyedTables:
    """The chosen `tables` with all their keys. One that only links has the role "edges".

    `found_options` are the options under which later versions of these tables are joined in the same way.
    """

    tables: dict[str, Table]
    found_options: dict[str, list[str]]


def keyed_tables(given: Mapping[str, Table], options: Mapping[str, Any]) -> KeyedTables:
    """Apply the options to what the tables declare, and search for the other keys."""
    unwanted = unwanted_columns(given, options)
    tables = with_told_keys(given, options)
    tables = {name: _without_keys(table, unwanted.get(name, set()), tables) for name, table in tables.items()}
    tables = with_found_keys(tables, unwanted)

    referenced = {key.table for table in tables.values() for key in table.foreign_keys}
    can_link = [
        name for name, table in tables.items() if len(table.foreign_keys) == 2 and name not in referenced
    ]
    links = _link_tables(tables, can_link, given, options)
    settled = {}
    for name, table in tables.items():
        keys = sorted(table.foreign_keys, key=lambda key: table.names.index(key.columns[0]))
        table = replace(table, foreign_keys=keys, role="edges" if name in links else None)
        settled[name] = table.with_notes(*_notes(name, table, len(tables) == 1 or name in referenced))

    found_keys = [key_text(name, key) for name, table in settled.items() for key in table.found_keys]
    # Whether a table only links depends on its gaps, which a later version may not have.
    found_options = {
        "key": listed(options.get("key")) + found_keys,
        "edge_table": [name for name in can_link if name in links],
        "node_table": [name for name in can_link if name not in links],
    }
    return KeyedTables(tables=settled, found_options=found_options)


def _without_keys(table: Table, unwanted: set[str], chosen: Collection[str]) -> Table:
    """`table` without the keys whose columns are `unwanted`, or whose table is not `chosen`."""
    keys = [key for key in table.foreign_keys if key.table in chosen and not unwanted.issuperset(key.columns)]
    primary_key = () if unwanted.issuperset(table.primary_key) else table.primary_key
    return replace(table, foreign_keys=list(dict.fromkeys(keys)), primary_key=primary_key, found_keys=[])


def _link_tables(
    tables: Mapping[str, Table], can_link: list[str], all_names: Collection[str], options: Mapping[str, Any]
) -> set[str]:
    """Those of the tables that `can_link` whose rows are edges."""
    as_edges = named_tables(all_names, options, "edge_table")
    as_nodes = named_tables(all_names, options, "node_table")
    impossible = sorted(as_edges.intersection(tables).difference(can_link))
    if impossible:
        raise InputError(
            f"--edge-table needs a table with two foreign keys and none to it, which {impossible[0]!r} is "
            "not. Add or remove keys with --key and --no-key."
        )
    return {
        name for name in can_link if name not in as_nodes and (name in as_edges or _only_links(tables[name]))
    }


def _only_links(table: Table) -> bool:
    """Whether all that a table has beside its two foreign keys suits edges, and has no gap to fill."""
    ends = [column for key in table.foreign_keys for column in key.columns]
    has_own_id = len(table.primary_key) == 1 and table.primary_key[0] not in ends
    spare = {*ends, *row_numbers(table), *(table.primary_key if has_own_id else ())}
    others = [name for name in table.names if name not in spare and not _is_stamp(table, name)]
    relation = relation_column(table, others)
    values = [name for name in others if name != relation]
    if len(values) > (1 if has_own_id else MOST_EDGE_VALUES):
        return False
    if not all(_is_number(table, name) for name in values):
        return False
    # A blank end is a gap to fill only in a row that is known by something else.
    is_keyed_by_one_end = any(key.columns == table.primary_key for key in table.foreign_keys)
    must_be_whole = [*others, *ends] if has_own_id or is_keyed_by_one_end else others
    return all(Cells.of(table.cells[name]).without(NUMERIC_MARKERS).present.all() for name in must_be_whole)


def _is_number(table: Table, name: str) -> bool:
    return pa.types.is_boolean(table.cells[name].type) or bool(len(head_numbers(table, name)))


def _is_stamp(table: Table, name: str) -> bool:
    """Whether a column says when its row was made, and is never blank."""
    return not _STAMPS.isdisjoint(words(name)[-1:]) and not table.cells[name].null_count


def _notes(name: str, table: Table, needs_no_key: bool) -> list[str]:
    notes = []
    if not needs_no_key and not table.foreign_keys and len(table.cells):
        notes.append(f"No key joins {name!r} to another table. See --key and --no-table.")
    n_repeated = n_repeated_keys(table, table.primary_key) if table.role is None and table.primary_key else 0
    if n_repeated:
        notes.append(
            f"Rows of {name!r} that lack {'+'.join(table.primary_key)} or repeat an earlier row's "
            f"({n_repeated:,}) are kept, and nothing refers to them."
        )
    return notes
