"""Find the keys that tables do not declare. Names propose a key, and values confirm or refute it.

Counters such as 1, 2, 3 hold any small integers by chance, so for them the names must speak. Words and
sparse numbers do not, so for them the values are enough.
"""

from collections.abc import Collection, Mapping
from dataclasses import replace
from functools import cache, cached_property
from itertools import combinations
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from graphfill.columns.cells import (
    NUMERIC_MARKERS,
    Cells,
    is_numeric,
    is_text,
    matches,
    positions_in,
    value_type,
)
from graphfill.ingest.edges.roles import row_numbers
from graphfill.ingest.ids import id_texts, loosely
from graphfill.ingest.keys.names import Evidence, column_name, is_named_for, name_evidence, table_name
from graphfill.ingest.names import named_ends, plain, words
from graphfill.ingest.table import ForeignKey, Table
from graphfill.utils.wording import some

SAMPLE = 1_000
# Of a table's columns, this many first ones may be keys under any name. The later ones must be called keys.
FIRST_COLUMNS = 60
# An export's key may have a few rows twice.
LEAST_DISTINCT = 0.95
# The share of a column's values that the key must hold.
LEAST_FOUND = {Evidence.EXACT: 0.5, Evidence.QUALIFIED: 0.8, Evidence.HINT: 0.95, Evidence.NONE: 0.95}
# Without names, this many values must match, and a key of integers may take this share of its range.
FEWEST_VALUES, MOST_DENSITY = 10, 0.05
_NO_ROW = ("0", "-1")
_NATURAL_KEYS = {"email", "sku", "isbn", "username", "login", "slug", "ean", "vin"}
# Fractions, dates and times.
_MEASURED = r"^-?\d*[.,]\d*[1-9]\d*$|^-?\d+[.,]\d\d$|^\d{1,4}[-/.]\d\d?[-/.](\d{4}|\d\d?)([ T]|$)|^\d\d?:\d\d"
_INTEGER = r"^-?\d{1,18}$"

Unwanted = Collection[tuple[str, str]]


def _spellings(values: pa.Array) -> pa.Array:
    """The values as text, without the differences that a key may have between two files."""
    texts = id_texts(values)
    return texts if matches(texts, r"^(0|[1-9]\d*)$").all() else loosely(texts)


class Column:
    """A column's distinct values, as the search compares them."""

    def __init__(self, table: str, name: str, cells: pa.ChunkedArray) -> None:
        self.table, self.name, self.raw = table, name, cells

    @cached_property
    def cells(self) -> Cells:
        return Cells.of(self.raw).without([""])

    @cached_property
    def sample(self) -> pa.Array:
        """Evenly spaced distinct values, without those that stand for no row."""
        values = self.cells.without(NUMERIC_MARKERS).values
        places = np.linspace(0, len(values), min(SAMPLE, len(values)), endpoint=False).astype(int)
        texts = _spellings(values.take(places))
        return texts.filter(pc.invert(pc.is_in(texts, pa.array(_NO_ROW, texts.type))))

    @cached_property
    def is_measured(self) -> bool:
        head = id_texts(self.raw[:SAMPLE].drop_null())
        return not column_name(self.name).is_id and 2 * matches(head, _MEASURED).sum() > len(head)

    @cached_property
    def is_unique(self) -> bool:
        return len(self.cells.values) >= LEAST_DISTINCT * len(self.raw) > 0

    @cached_property
    def index(self) -> pd.Index:
        return pd.Index(_spellings(self.cells.values).unique().to_pylist(), object)

    @cached_property
    def integers(self) -> np.ndarray | None:
        """The values in rising order, if most are integers that fill much of their range."""
        if 2 * matches(self.sample, _INTEGER).sum() < len(self.sample):
            return None
        texts = _spellings(self.cells.values)
        numbers = np.sort(np.asarray(texts.filter(matches(texts, _INTEGER)).cast(pa.int64())))
        if not len(numbers):
            return None
        return numbers if len(numbers) < 2 or np.median(np.diff(numbers)) < 1 / MOST_DENSITY else None

    @cached_property
    def is_telling(self) -> bool:
        """Whether its values are too many or too long to be a key's by chance. A word counts twice."""
        return len(self.sample) + int(matches(self.sample, r"\pL{3}").sum()) >= FEWEST_VALUES

    @cached_property
    def probes(self) -> pd.Index:
        return pd.Index(self.sample.to_pylist(), object)


class Match(NamedTuple):
    """A key that a column may refer to. Of two matches, the one with the higher `rank` is the likelier."""

    key: Column
    rank: tuple[float, ...]


def _columns(name: str, table: Table, unwanted: Unwanted) -> dict[str, Column]:
    """The columns that could be keys of either kind."""
    columns, counters = {}, [x for x in row_numbers(table) if plain(x) not in ("no", "nr")]
    for place, (title, cells) in enumerate(zip(table.names, table.cells.columns, strict=True)):
        kind = value_type(cells.type)
        parsed, column = column_name(title), Column(name, title, cells)
        possible = is_text(kind) or is_numeric(kind) or (parsed.is_id and not pa.types.is_nested(kind))
        wanted = (place < FIRST_COLUMNS or parsed.suffix) and (name, title) not in unwanted
        if possible and wanted and title not in counters and not column.is_measured:
            columns[title] = column
    return columns


def find_keys(tables: Mapping[str, Table], unwanted: Unwanted) -> None:
    """Add to the keys of each table, and to its notes what was only nearly a key.

    `unwanted` holds the pairs of a table and a column that are no keys.
    """
    columns = {name: _columns(name, table, unwanted) for name, table in tables.items()}
    keys: list[Column] = []
    for name, table in tables.items():
        table.primary_key = table.primary_key or _primary_key(name, columns[name], tables)
        keys += [x for x in columns[name].values() if (x.name,) == table.primary_key or _is_second_key(x)]
    for name, table in tables.items():
        taken = {column for key in table.foreign_keys for column in key.columns}
        free = [x for x in columns[name].values() if x.name not in taken and not _is_polymorphic(x, tables)]
        found = {x: match for x in free if len(x.sample) and (match := _best_match(x, keys, tables))}
        table.foreign_keys += [
            ForeignKey((x.name,), match.key.table, (match.key.name,))
            for x, match in found.items()
            if not _is_copy(x, found, table)
        ]
    for name, table in tables.items():
        if len(table.primary_key) != 1 and len(tables) > 1:
            _add_composite_key(name, tables, columns)
    for key in (key for table in tables.values() for key in table.foreign_keys):
        tables[key.table].primary_key = tables[key.table].primary_key or key.references


def _primary_key(name: str, columns: Mapping[str, Column], tables: Mapping[str, Table]) -> tuple[str, ...]:
    """A distinct column that is called id or named for its table, or else the first if it could be one."""
    parsed = {x: column_name(x.name) for x in columns.values()}
    called = [x for x, y in parsed.items() if y.suffix and (not y.stem or is_named_for(x.name, name))]
    called.sort(key=lambda x: (not parsed[x].is_id, bool(parsed[x].stem)))
    first = [x for x in list(parsed)[:1] if x.name in tables[name].names[:2] and _could_identify(x, tables)]
    return next(((x.name,) for x in (*called, *first) if x.is_unique), ())


def _could_identify(column: Column, tables: Mapping[str, Table]) -> bool:
    """Whether a table's first column is its key, and is not distinct by chance as an end or an amount is."""
    names, others = tables[column.table].names, [x for x in tables if x != column.table]
    if named_ends(names) or (len(names) == 2 and all(column_name(x).is_id for x in names)):
        return False
    if column_name(column.name).suffix and not any(is_named_for(column.name, x) for x in others):
        return True
    if len(column.cells.values) < len(column.raw):
        return False
    if column_name(column.name).suffix or not matches(column.sample, _INTEGER).all():
        return True
    counts = column.integers is not None and np.ptp(column.integers) < 2 * len(column.raw)
    return counts or any(column.name in tables[x].names for x in others)


def _is_second_key(column: Column) -> bool:
    """Other tables may refer to a code or an address, as well as to the primary key."""
    name = column_name(column.name)
    own = name.is_id or (bool(name.suffix) and (not name.stem or is_named_for(column.name, column.table)))
    return (own or bool(_NATURAL_KEYS.intersection(words(column.name)[-1:]))) and column.is_unique


def _is_polymorphic(column: Column, tables: Mapping[str, Table]) -> bool:
    """Whether a column beside it, such as `owner_type` beside `owner_id`, names the table of each row."""
    wanted, table = "".join(column_name(column.name).stem) + "type", tables[column.table]
    kinds = [x for x in table.names[:FIRST_COLUMNS] if plain(x) == wanted and is_text(table.cells[x].type)]
    named = {
        name
        for kind in kinds
        for value in Cells.of(table.cells[kind]).texts[:FEWEST_VALUES].to_pylist()
        for name in tables
        if is_named_for(f"{value} id", name)
    }
    return len(named) > 1


def _best_match(column: Column, keys: list[Column], tables: Mapping[str, Table]) -> Match | None:
    table, doubts = tables[column.table], []
    found: list[Match] = []
    for key in keys:
        if key is column:
            continue
        evidence = name_evidence(column.table, column.name, key.table, key.name)
        primary = (key.name,) == tables[key.table].primary_key
        if not primary and not _names_second_key(column, key):
            evidence = Evidence.NONE
        one_to_one = (column.name,) == table.primary_key or (column.is_unique and not primary)
        if one_to_one and not _may_extend(column, key, evidence, tables):
            continue
        share = _share_found(column, key, evidence)
        if share >= LEAST_FOUND[evidence] and _is_plausible(column, key, evidence):
            kin = len(set(table_name(column.table)) & set(table_name(key.table)[:-1]))
            owned = is_named_for(key.name, key.table) or not column_name(key.name).stem
            direct = is_named_for(column.name, key.table) and len(table_name(key.table)) == 1
            rank = evidence, direct, owned, kin, key.table == column.table, primary, round(share, 2)
            found.append(Match(key, rank))
        elif primary and (evidence == Evidence.EXACT or (evidence and share >= LEAST_FOUND[evidence])):
            doubts.append((key, f"which has {share:.0%} of its values"))
    found.sort(key=lambda match: match.rank, reverse=True)
    rivals = [x.key for x in found if x.rank == found[0].rank]
    # Of two tables with a row for the same thing, either will do.
    if found and all(x.name == rivals[0].name and column_name(x.name).stem for x in rivals[1:]):
        return max(found[: len(rivals)], key=lambda match: len(match.key.raw))
    if rivals:
        doubts = [(rivals[0], f"or to {some([key.table for key in rivals[1:]])}")]
    for key, reason in doubts[:1]:
        own = f"{column.table}.{column.name}"
        table.notes.append(
            f"{own} is not taken as a key, but may refer to {key.table!r}, {reason}. "
            f"If it does, pass --key {own}={key.table}.{key.name}."
        )
    return None


def _names_second_key(column: Column, key: Column) -> bool:
    """`country_code` may name the `code` of `countries`, and `country_id` does not."""
    if column_name(key.name).is_id and not is_named_for(key.name, key.table):
        return column_name(column.name) == column_name(key.name)
    return words(column.name)[-1:] == words(key.name)[-1:] or key.integers is None


def _may_extend(column: Column, key: Column, evidence: Evidence, tables: Mapping[str, Table]) -> bool:
    """Whether a distinct column may refer to `key`, as in a table of details. It never holds both ways."""
    owned = is_named_for(column.name, column.table) and not is_named_for(key.name, key.table)
    if owned or key.table == column.table:
        return False
    if key.integers is not None and evidence < Evidence.EXACT:
        return False
    named = is_named_for(column.name, key.table)
    if key.integers is not None and not named and column_name(column.name).suffix not in ("", "id", "key"):
        return False

    def rank(x: Column) -> tuple[int, ...]:
        named = is_named_for(x.name, x.table) or is_named_for(column.name, x.table)
        return named, len(x.cells.values), -len(table_name(x.table)), -list(tables).index(x.table)

    return rank(key) > rank(column)


def _share_found(column: Column, key: Column, evidence: Evidence) -> float:
    if not evidence and (key.integers is not None or not column.is_telling):
        return 0
    return float((key.index.get_indexer(column.probes) >= 0).mean())


def _is_plausible(column: Column, key: Column, evidence: Evidence) -> bool:
    if key.table == column.table:
        own, other = (_spellings(x.raw[:SAMPLE]) for x in (column, key))
        if 2 * (pc.sum(pc.equal(own, other)).as_py() or 0) > column.cells.present[:SAMPLE].sum():
            return False
    if key.integers is None or evidence > Evidence.HINT:
        return True
    # References reach over most of a counter's range, which the ids of an absent table seldom do.
    numbers = column.sample.filter(matches(column.sample, _INTEGER)).cast(pa.int64())
    if not len(numbers):
        return True
    reach = np.searchsorted(key.integers, pc.max(numbers).as_py(), "right") / len(key.integers)
    return bool(reach >= min(0.8, 0.05 ** (1 / len(numbers))) or key.table == column.table)


def _is_copy(column: Column, found: Mapping[Column, Match], table: Table) -> bool:
    """Whether a weak match only repeats a stronger key to that table, as `item_no` does beside `item_id`."""
    match, stem = found[column], column_name(column.name).stem
    others = [key.columns[0] for key in table.foreign_keys if key.table == match.key.table]
    others += [x.name for x, y in found.items() if y.key.table == match.key.table and y.rank > match.rank]
    stems = [column_name(name).stem for name in others]
    return any(stem[: len(x)] == x and (x != stem or not column_name(column.name).is_id) for x in stems)


def _add_composite_key(
    name: str, tables: Mapping[str, Table], columns: Mapping[str, Mapping[str, Column]]
) -> None:
    """Refer to a table without an id from each table that has the columns that tell its rows apart."""
    parent, first = tables[name], list(columns[name])[:5]
    # Smallest first. Only the first columns are tried, since enough measurements tell any rows apart.
    candidates = (
        [parent.primary_key]
        if parent.primary_key
        else [
            names
            for names in (*combinations(first, 2), *combinations(first, 3))
            if names[0] in parent.names[:2] and any(column_name(x).suffix for x in names)
        ]
    )
    is_unique = cache(
        lambda names: len(parent.cells.group_by(list(names)).aggregate([])) == len(parent.cells)
    )
    for child, table in tables.items():
        joined = any(key.table == name for key in table.foreign_keys)
        joined = joined or any(key.table == child for key in parent.foreign_keys)
        spelt = {plain(x): x for x in columns[child]}
        offered = (names for names in candidates if all(plain(x) in spelt for x in names))
        if child == name or joined or not (references := next(filter(is_unique, offered), None)):
            continue
        key = ForeignKey(tuple(spelt[plain(x)] for x in references), name, references)
        single = {x.columns[0] for x in table.foreign_keys if len(x.columns) == 1}
        head = replace(
            table, cells=table.cells.take(np.arange(0, len(table.cells), 1 + len(table.cells) // SAMPLE))
        )
        given = np.logical_and.reduce(
            [Cells.of(head.cells[x]).without(NUMERIC_MARKERS).present for x in key.columns]
        )
        found = 0 if single.issuperset(key.columns) else (referenced_rows(head, key, parent) >= 0).sum()
        if found >= LEAST_FOUND[Evidence.HINT] * given.sum() > 0:
            table.foreign_keys.append(key)


def referenced_rows(
    table: Table, key: ForeignKey, parent: Table, missing: Collection[str] = ()
) -> np.ndarray:
    """The first row of `parent` that each row of `table` names, or -1: an array of shape (n_rows,).

    A value that matches nothing exactly may differ in case, leading zeros or a trailing `.0`.
    """
    codes = np.zeros(len(table.cells) + len(parent.cells), np.int64)
    blank = {"", *(text.strip().lower() for text in missing)}
    for column, referenced in zip(key.columns, key.references, strict=True):
        own, other = Cells.of(table.cells[column]).without(blank), Cells.of(parent.cells[referenced])
        texts, keys = id_texts(own.values), Cells.of(id_texts(other.values))
        places = positions_in(texts, keys.values)
        if len(left := np.flatnonzero(places < 0)):
            loose = Cells.of(_spellings(keys.values))
            alone = np.flatnonzero(loose.counts[loose.codes] == 1)
            found = positions_in(loosely(texts.take(left)), loose.values.take(loose.codes[alone]))
            places[left] = np.append(alone, -1)[found]
        part = np.concatenate([own.spread(places, -1), other.spread(keys.codes, -1)])
        known = (codes >= 0) & (part >= 0)
        codes = np.where(known, pd.factorize(codes * len(keys.values) + part)[0], -1)
    firsts = np.full(len(codes) + 1, -1)
    firsts[codes[len(table.cells) :][::-1]] = np.arange(len(parent.cells))[::-1]
    firsts[-1] = -1
    return firsts[codes[: len(table.cells)]]
