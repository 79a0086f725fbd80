"""What --table, --no-table, --key and --no-key say."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

from graphfill.errors import InputError
from graphfill.ingest.keys.key_column import LEAST_DISTINCT
from graphfill.ingest.keys.primary import key_columns, primary_key
from graphfill.ingest.keys.references import n_repeated_keys
from graphfill.ingest.names import find_column, plain
from graphfill.ingest.options import flag_of, listed
from graphfill.ingest.table import ForeignKey, Table
from graphfill.utils.wording import some


class _TableColumns(NamedTuple):
    """Some columns of a table, as in `TABLE.A+B`."""

    table: str
    names: tuple[str, ...]


def chosen_tables(names: Collection[str], options: Mapping[str, Any]) -> list[str]:
    """Those of `names` that --table and --no-table leave."""
    unwanted = named_tables(names, options, "no_table")
    wanted = named_tables(names, options, "table") or names
    chosen = [name for name in names if name in wanted and name not in unwanted]
    if not chosen:
        raise InputError("--table and --no-table leave no table.")
    return chosen


def named_tables(names: Collection[str], options: Mapping[str, Any], option: str) -> set[str]:
    """The tables that an option names: exactly, in another spelling, or by a pattern such as `log_*`."""
    found = set()
    for text in listed(options.get(option)):
        for piece in [text] if text in names else map(str.strip, text.split(",")):
            hits = [piece] if piece in names else []
            hits = hits or [name for name in names if fnmatchcase(name.lower(), piece.lower())]
            hits = hits or [name for name in names if plain(name) == plain(piece)]
            if not hits:
                raise InputError(
                    f"There is no table {piece!r} ({flag_of(option)}). There are {some(list(names), 20)}."
                )
            found.update(hits)
    return found


def unwanted_columns(tables: Mapping[str, Table], options: Mapping[str, Any]) -> dict[str, set[str]]:
    """By table, the columns that --no-key names."""
    unwanted: dict[str, set[str]] = defaultdict(set)
    for text in listed(options.get("no_key")):
        columns = _parse_columns(text.partition("=")[0], tables, "--no-key")
        unwanted[columns.table].update(columns.names)
    return dict(unwanted)


def with_told_keys(given: Mapping[str, Table], options: Mapping[str, Any]) -> dict[str, Table]:
    """Copies of the chosen tables, with the keys of --key. One that touches another table is passed over."""
    tables = {name: given[name] for name in chosen_tables(given, options)}
    # Many foreign keys may name one key, which is checked once.
    checked: set[_TableColumns] = set()
    for text in listed(options.get("key")):
        own, target = _parse_key(text, given)
        referenced = target or own
        if own.table not in tables or referenced.table not in tables:
            continue
        parent = tables[referenced.table]
        if not referenced.names:
            referenced = referenced._replace(names=_primary_key_of(referenced.table, parent))
        if len(referenced.names) != len(own.names):
            raise InputError(
                f"--key {text} needs as many columns of {referenced.table!r} as of {own.table!r}. Name them."
            )
        if referenced not in checked:
            _require_distinct(text, referenced, parent)
            checked.add(referenced)
        if target is None:
            tables[own.table] = replace(parent, primary_key=own.names)
        else:
            key = ForeignKey(columns=own.names, table=referenced.table, references=referenced.names)
            tables[own.table] = _with_foreign_key(tables[own.table], key)
    return tables


def _primary_key_of(name: str, table: Table) -> tuple[str, ...]:
    return table.primary_key or primary_key(name, key_columns(name, table), {name: table})


def _require_distinct(text: str, key: _TableColumns, table: Table) -> None:
    n_repeated = n_repeated_keys(table, key.names)
    if n_repeated > (1 - LEAST_DISTINCT) * len(table.cells):
        raise InputError(
            f"--key {text}: {'+'.join(key.names)} is blank or repeated in {n_repeated:,} rows of "
            f"{key.table!r}, so it is no key. To link the rows that share a value, pass --link-by."
        )


def _with_foreign_key(table: Table, key: ForeignKey) -> Table:
    """`key` replaces any other that its columns had."""
    if key in table.foreign_keys:
        return table
    others = [other for other in table.foreign_keys if other.columns != key.columns]
    return replace(table, foreign_keys=[*others, key])


def _parse_key(text: str, tables: Mapping[str, Table]) -> tuple[_TableColumns, _TableColumns | None]:
    """The columns before any `=`, and those after it. A name may hold one too, so each is tried."""
    try:
        return _parse_columns(text, tables, "--key"), None
    except InputError as error:
        refusal = error
    for mark in re.finditer("=", text):
        try:
            own = _parse_columns(text[: mark.start()], tables, "--key")
            target = text[mark.end() :]
            whole_table = _tables_called(target, tables)
            if target in tables or (whole_table and "." not in target):
                return own, _TableColumns(whole_table[0], ())
            return own, _parse_columns(target, tables, "--key")
        except InputError as error:
            refusal = error
    raise refusal


def _tables_called(text: str, tables: Mapping[str, Table]) -> list[str]:
    return [text] if text in tables else [name for name in tables if plain(name) == plain(text)]


def _parse_columns(text: str, tables: Mapping[str, Table], flag: str) -> _TableColumns:
    """The table and the columns in `TABLE.COLUMN` or `TABLE.A+B`."""
    refusal = None
    cuts = [mark.start() for mark in re.finditer(r"\.(?=.)", text)][::-1]
    for cut in sorted(cuts, key=lambda cut: text[:cut] not in tables):
        for name in _tables_called(text[:cut], tables):
            names = tables[name].names
            try:
                wanted = _split_names(text[cut + 1 :], names)
                return _TableColumns(name, tuple(find_column(names, title, flag, name) for title in wanted))
            except InputError as error:
                refusal = error
    raise refusal or InputError(
        f"{flag} takes TABLE.COLUMN, and {text!r} starts with no table's name. "
        f"The tables are {some(list(tables), 20)}."
    )


def _split_names(text: str, names: Iterable[str]) -> list[str]:
    """`text` split at each plus or comma that is not part of one of the `names`."""
    awkward = sorted((name for name in names if "+" in name or "," in name), key=len, reverse=True)
    whole_names = "".join(f"{re.escape(name)}(?=[+,]|$)|" for name in awkward)
    return re.findall(f"{whole_names}[^+,]+", text)


def key_text(name: str, key: ForeignKey) -> str:
    """A foreign key of the table called `name`, as --key takes it."""
    return f"{name}.{'+'.join(key.columns)}={key.table}.{'+'.join(key.references)}"
