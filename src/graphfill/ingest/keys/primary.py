"""Which columns of a table could be keys, and which of them other tables may refer to."""

from collections.abc import Collection, Mapping

import numpy as np
import pyarrow as pa

from graphfill.columns.cells import is_numeric, is_text, value_type
from graphfill.ingest.heads import row_numbers
from graphfill.ingest.keys.key_column import KeyColumn
from graphfill.ingest.keys.names import column_name, is_named_for
from graphfill.ingest.names import named_ends, plain, word_set, words
from graphfill.ingest.table import Table

# Of a table's columns, this many first ones may be keys under any name. The later ones must be called keys.
FIRST_COLUMNS = 60
_NATURAL_KEYS = word_set("email sku isbn username login slug ean vin")


def key_columns(name: str, table: Table, unwanted: Collection[str] = ()) -> dict[str, KeyColumn]:
    """The columns of the table called `name` that could be keys of either kind, but for the `unwanted`."""
    counters = [title for title in row_numbers(table) if plain(title) not in ("no", "nr")]
    columns = {}
    for place, (title, cells) in enumerate(zip(table.names, table.cells.columns, strict=True)):
        column = KeyColumn(name, title, cells)
        if (
            title in unwanted
            or title in counters
            or (place >= FIRST_COLUMNS and not column.parsed_name.suffix)
        ):
            continue
        kind = value_type(cells.type)
        can_be_compared = is_text(kind) or is_numeric(kind)
        if column.parsed_name.is_id and not pa.types.is_nested(kind):
            can_be_compared = True
        if can_be_compared and not column.is_measured:
            columns[title] = column
    return columns


def primary_key(name: str, columns: Mapping[str, KeyColumn], tables: Mapping[str, Table]) -> tuple[str, ...]:
    """A distinct column that is called id or named for its table, or else the first if it could be one."""
    called = [column for column in columns.values() if _is_called_own_key(column)]
    called.sort(key=lambda column: (not column.parsed_name.is_id, bool(column.parsed_name.stem)))
    for column in called:
        if column.is_unique:
            return (column.name,)
    first = next(iter(columns.values()), None)
    if first is None or first.name not in tables[name].names[:2]:
        return ()
    return (first.name,) if first.is_unique and _could_identify(first, tables) else ()


def _is_called_own_key(column: KeyColumn) -> bool:
    parsed = column.parsed_name
    return bool(parsed.suffix) and (not parsed.stem or is_named_for(column.name, column.table))


def _could_identify(column: KeyColumn, tables: Mapping[str, Table]) -> bool:
    """Whether a table's first column is its key, and is not distinct by chance as an end or an amount is."""
    names = tables[column.table].names
    if named_ends(names) or (len(names) == 2 and all(column_name(name).is_id for name in names)):
        return False
    others = [name for name in tables if name != column.table]
    never_repeats = len(column.cells.values) == len(column.raw)
    if column.parsed_name.suffix:
        return never_repeats or not any(is_named_for(column.name, name) for name in others)
    if not never_repeats:
        return False
    has_words = len(column.sampled_integers) < len(column.sample)
    counts_up = column.counter is not None and np.ptp(column.counter) < 2 * len(column.raw)
    return bool(has_words or counts_up or any(column.name in tables[name].names for name in others))


def is_second_key(column: KeyColumn) -> bool:
    """Other tables may refer to a code or an address, as well as to the primary key."""
    is_natural = not _NATURAL_KEYS.isdisjoint(words(column.name)[-1:])
    return (column.parsed_name.is_id or _is_called_own_key(column) or is_natural) and column.is_unique
