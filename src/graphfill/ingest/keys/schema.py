"""Settle the tables, their keys and which of them only link: as declared, as the options say, or as found."""

import re
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import replace
from fnmatch import fnmatchcase
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from graphfill.columns.cells import NUMERIC_MARKERS, Cells
from graphfill.columns.numbers import parse_numbers
from graphfill.errors import InputError
from graphfill.ingest.edges.roles import edge_roles, row_numbers
from graphfill.ingest.keys.search import LEAST_DISTINCT, find_keys
from graphfill.ingest.names import TOTALS, find_column, plain, row_label, words
from graphfill.ingest.options import flag_of, listed
from graphfill.ingest.table import ForeignKey, Table
from graphfill.utils.wording import some

# A table that only links has at most this many numbers of its own, or one if it has an id too.
MOST_EDGE_VALUES = 3
_STAMPS = {"timestamp", "ts", "date", "time", "at", "created", "updated", "modified", "update", "since"}


def chosen_tables(names: Collection[str], options: Mapping[str, Any]) -> list[str]:
    """Those of `names` that --table and --no-table leave."""
    unwanted = _named_tables(names, options, "no_table")
    wanted = _named_tables(names, options, "table") or names
    if not (chosen := [name for name in names if name in wanted and name not in unwanted]):
        raise InputError("--table and --no-table leave no table.")
    return chosen


def _named_tables(names: Collection[str], options: Mapping[str, Any], option: str) -> set[str]:
    """The tables that an option names: exactly, in another spelling, or by a pattern such as `log_*`."""
    found = set()
    for text in listed(options.get(option)):
        for piece in [text] if text in names else map(str.strip, text.split(",")):
            hits = (
                [name for name in names if name == piece]
                or [name for name in names if fnmatchcase(name.lower(), piece.lower())]
                or [name for name in names if plain(name) == plain(piece)]
            )
            if not hits:
                raise InputError(
                    f"There is no table {piece!r} ({flag_of(option)}). There are {some(list(names), 20)}."
                )
            found.update(hits)
    return found


def with_keys(given: Mapping[str, Table], options: Mapping[str, Any]) -> dict[str, Table]:
    """Copies of the chosen tables with all their keys. One that only links has the role "edges"."""
    chosen = chosen_tables(given, options)
    unwanted = {
        (name, column)
        for text in listed(options.get("no_key"))
        for name, columns in [_key_columns(text.partition("=")[0], given, "--no-key")]
        for column in columns
    }
    tables = {name: _without_totals(table) for name, table in given.items()}
    for text in listed(options.get("key")):
        _add_key(text, tables, chosen)
    tables = {name: tables[name] for name in chosen}
    for name, table in tables.items():
        refused = {column for owner, column in unwanted if owner == name}
        table.foreign_keys = [
            x
            for x in dict.fromkeys(table.foreign_keys)
            if x.table in tables and not refused.issuperset(x.columns)
        ]
        table.primary_key = () if refused.issuperset(table.primary_key) else table.primary_key
    known = {name: list(table.foreign_keys) for name, table in tables.items()}
    find_keys(tables, unwanted)
    edges, nodes = (_named_tables(given, options, option) for option in ("edge_table", "node_table"))
    for name, table in tables.items():
        table.found_keys = [key for key in table.foreign_keys if key not in known[name]]
        table.foreign_keys.sort(key=lambda key: table.names.index(key.columns[0]))
        referenced = _is_referenced(name, tables)
        can_link = len(table.foreign_keys) == 2 and not referenced
        if name in edges and not can_link:
            raise InputError(
                f"--edge-table needs a table with two foreign keys and none to it, which {name!r} is not. "
                "Add or remove keys with --key and --no-key."
            )
        links = can_link and name not in nodes and (name in edges or _only_links(table))
        table.role = "edges" if links else None
        if len(tables) > 1 and not table.foreign_keys and not referenced and len(table.cells):
            table.notes.append(f"No key joins {name!r} to another table. See --key and --no-table.")
        if table.role is None and table.primary_key and (repeats := _repeats(table, table.primary_key)):
            table.notes.append(
                f"Rows of {name!r} that lack {'+'.join(table.primary_key)} or repeat an earlier row's "
                f"({repeats:,}) are kept, and nothing refers to them."
            )
    return tables


def _without_totals(table: Table) -> Table:
    """A copy without a spreadsheet's last row of sums."""
    table = replace(table, notes=list(table.notes), dropped=dict(table.dropped))
    first, *others = [*(column[-1:] for column in table.cells.columns), pa.nulls(0)]
    label = "".join(map(row_label, first.to_pylist()))
    if label in TOTALS[:3] and not table.primary_key and all(map(_is_numbers, others)):
        table.drop(np.arange(len(table.cells)) == len(table.cells) - 1, "a row of totals")
    return table


def _repeats(table: Table, columns: tuple[str, ...]) -> int:
    """How many rows lack a part of a key, or have the key of an earlier row."""
    codes = pd.DataFrame({x: Cells.of(table.cells[x]).without([""]).codes for x in columns})
    return int((codes.duplicated() | (codes < 0).any(axis=1)).sum())


def _only_links(table: Table) -> bool:
    """Whether all that a table has beside its two foreign keys suits edges, and has no gap to fill."""
    ends = [column for key in table.foreign_keys for column in key.columns]
    own = [x for x in table.primary_key if x not in ends and len(table.primary_key) == 1]
    others = [x for x in table.names if x not in (*ends, *own, *row_numbers(table))]
    others = [x for x in others if not _is_stamp(x, table.cells[x])]
    relation = edge_roles(table, {}, ends).relation
    values = [x for x in others if x != relation]
    if len(values) > (1 if own else MOST_EDGE_VALUES) or not all(_is_numbers(table.cells[x]) for x in values):
        return False
    filled = [*others, *(ends if own or table.primary_key in (x.columns for x in table.foreign_keys) else ())]
    return all(Cells.of(table.cells[x]).without(NUMERIC_MARKERS).present.all() for x in filled)


def _is_numbers(column: pa.ChunkedArray) -> bool:
    values = Cells.of(column[:1000]).without(NUMERIC_MARKERS).values
    return any(np.isfinite(parse_numbers(values, mark)).all() for mark in ".,")


def _is_stamp(name: str, column: pa.ChunkedArray) -> bool:
    """Whether a column says when its row was made, and is never blank."""
    return bool(_STAMPS.intersection(words(name)[-1:])) and not column.null_count


def _add_key(text: str, tables: dict[str, Table], chosen: Collection[str]) -> None:
    """Apply one --key. Names may hold any character, so each way to read it is tried."""
    errors = []
    for cut in [len(text), *(mark.start() for mark in re.finditer("=", text))]:
        try:
            name, columns = _key_columns(text[:cut], tables, "--key")
            target = _key_columns(text[cut + 1 :], tables, "--key", whole=True) if cut < len(text) else None
            break
        except InputError as error:
            errors.append(error)
    else:
        raise errors[-1]
    parent, references = target or (name, columns)
    if name not in chosen or parent not in chosen:
        return
    if not references:
        alone = replace(tables[parent], foreign_keys=[], notes=[])
        find_keys({parent: alone}, ())
        references = alone.primary_key
    if len(references) != len(columns):
        raise InputError(f"--key {text} needs as many columns of {parent!r} as of {name!r}. Name them.")
    if (repeats := _repeats(tables[parent], references)) > (1 - LEAST_DISTINCT) * len(tables[parent].cells):
        raise InputError(
            f"--key {text}: {'+'.join(references)} is blank or repeated in {repeats:,} rows of {parent!r}, "
            "so it is no key. To link the rows that share a value, pass --link-by."
        )
    if target is None:
        tables[name].primary_key = columns
        return
    key, table = ForeignKey(columns, parent, references), tables[name]
    if key not in table.foreign_keys:
        table.foreign_keys = [*(x for x in table.foreign_keys if x.columns != columns), key]


def _key_columns(
    text: str, tables: Mapping[str, Table], flag: str, whole: bool = False
) -> tuple[str, tuple[str, ...]]:
    """The table and the columns in `TABLE.COLUMN` or `TABLE.A+B`. If `whole`, the table alone will do."""
    cuts = [mark.start() for mark in re.finditer(r"\.(?=.)", text)][::-1]
    if whole:
        cuts.insert(0, len(text))
    spellings: list[Callable[[str], str]] = [str, plain]
    error = InputError(
        f"{flag} takes TABLE.COLUMN, and {text!r} starts with no table's name. "
        f"The tables are {some(list(tables), 20)}."
    )
    for spell, cut, name in product(spellings, cuts, tables):
        if spell(name) == spell(text[:cut]):
            names = tables[name].names
            try:
                return name, tuple(find_column(names, x, flag, name) for x in _pieces(text[cut + 1 :], names))
            except InputError as refusal:
                error = refusal
    raise error


def _pieces(text: str, names: Iterable[str]) -> list[str]:
    """`text` split at each plus or comma that is not part of one of the `names`."""
    whole = "".join(f"{re.escape(name)}(?=[+,]|$)|" for name in sorted(names, key=len, reverse=True) if name)
    return re.findall(f"{whole}[^+,]+", text)


def key_text(name: str, key: ForeignKey) -> str:
    """A foreign key as --key takes it."""
    return f"{name}.{'+'.join(key.columns)}={key.table}.{'+'.join(key.references)}"


def key_options(tables: Mapping[str, Table], options: Mapping[str, Any]) -> dict[str, list[str]]:
    """What to add to `options` so that later versions of these tables are joined in the same way."""
    told = listed(options.get("edge_table")) + listed(options.get("node_table"))
    # Whether a table only links depends on its gaps.
    pairs = {
        name: table.role
        for name, table in tables.items()
        if len(table.foreign_keys) == 2 and name not in told and not _is_referenced(name, tables)
    }
    return {
        "key": [key_text(name, key) for name, table in tables.items() for key in table.found_keys],
        "edge_table": [name for name, role in pairs.items() if role == "edges"],
        "node_table": [name for name, role in pairs.items() if role != "edges"],
    }


def _is_referenced(name: str, tables: Mapping[str, Table]) -> bool:
    return any(key.table == name for table in tables.values() for key in table.foreign_keys)
