"""Find the keys that tables do not declare. Names propose a key, and values confirm or refute it.

Counters such as 1, 2, 3 hold any small integers by chance, so for them the names must speak. Words and
sparse numbers do not, so for them the values are enough.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pyarrow.compute as pc

from graphfill.columns.cells import Cells, flags, is_text
from graphfill.ingest.keys.candidates import KeyIndex
from graphfill.ingest.keys.composite import composite_keys
from graphfill.ingest.keys.key_column import FEWEST_TELLING_VALUES, SAMPLED_VALUES, KeyColumn, key_spellings
from graphfill.ingest.keys.names import (
    NameEvidence,
    column_name,
    is_named_for,
    may_be_a_count,
    name_evidence,
    names_an_end,
    table_name,
)
from graphfill.ingest.keys.primary import FIRST_COLUMNS, is_second_key, key_columns, primary_key
from graphfill.ingest.names import plain, words
from graphfill.ingest.table import ForeignKey, Table
from graphfill.utils.wording import some

# The share of a column's values that the key must hold.
_LEAST_HELD = {
    NameEvidence.EXACT: 0.5,
    NameEvidence.QUALIFIED: 0.8,
    NameEvidence.HINT: 0.95,
    NameEvidence.NONE: 0.95,
}


class KeyRank(NamedTuple):
    """How likely a key is to be the one that a column refers to. Earlier fields count first."""

    evidence: NameEvidence
    names_whole_table: bool
    key_is_tables_own: bool
    n_shared_prefixes: int
    same_table: bool
    is_primary: bool
    share_held: float


class KeyMatch(NamedTuple):
    key: KeyColumn
    rank: KeyRank


@dataclass(frozen=True)
class _KeyFinding:
    """The key that a column refers to or, if there was only nearly one, a note on it."""

    match: KeyMatch | None = None
    note: str | None = None


def with_found_keys(tables: Mapping[str, Table], unwanted: Mapping[str, Collection[str]]) -> dict[str, Table]:
    """Copies of the tables with the keys that were found, and with notes on what was only nearly a key.

    `unwanted` has, by table, the columns that are no keys.
    """
    columns = {name: key_columns(name, table, unwanted.get(name, ())) for name, table in tables.items()}
    tables = {
        name: replace(table, primary_key=table.primary_key or primary_key(name, columns[name], tables))
        for name, table in tables.items()
    }
    search = _KeySearch(tables, columns)
    tables = {name: search.with_simple_keys(name) for name in tables}
    for name, keys in composite_keys(tables, columns).items():
        tables[name] = _with_keys(tables[name], keys)
    # A table without a primary key takes the columns by which it is referred to.
    for key in [key for table in tables.values() for key in table.foreign_keys]:
        if not tables[key.table].primary_key:
            tables[key.table] = replace(tables[key.table], primary_key=key.references)
    return tables


def _with_keys(table: Table, found: list[ForeignKey]) -> Table:
    return replace(table, foreign_keys=[*table.foreign_keys, *found], found_keys=[*table.found_keys, *found])


class _KeySearch:
    """The search for foreign keys of one column, among tables whose primary keys are settled."""

    def __init__(self, tables: Mapping[str, Table], columns: Mapping[str, Mapping[str, KeyColumn]]) -> None:
        self._tables = tables
        self._order = {name: place for place, name in enumerate(tables)}
        self._free = {name: self._free_columns(name, own.values()) for name, own in columns.items()}
        everything = [column for own in columns.values() for column in own.values()]
        keys = [column for column in everything if self._is_primary(column) or is_second_key(column)]
        self._index = KeyIndex(keys, [column for own in self._free.values() for column in own])

    def _is_primary(self, column: KeyColumn) -> bool:
        return self._tables[column.table].primary_key == (column.name,)

    def _free_columns(self, name: str, columns: Collection[KeyColumn]) -> list[KeyColumn]:
        """Those that are in no foreign key yet, and could be one."""
        taken = {title for key in self._tables[name].foreign_keys for title in key.columns}
        return [
            column
            for column in columns
            if column.name not in taken and len(column.sample) and not _is_polymorphic(column, self._tables)
        ]

    def with_simple_keys(self, name: str) -> Table:
        table = self._tables[name]
        outcomes = {column: self._outcome(column) for column in self._free[name]}
        matches = {column: outcome.match for column, outcome in outcomes.items() if outcome.match}
        found = [
            ForeignKey(columns=(column.name,), table=match.key.table, references=(match.key.name,))
            for column, match in matches.items()
            if not _is_copy(column, matches, table)
        ]
        return _with_keys(table, found).with_notes(*(x.note for x in outcomes.values() if x.note))

    def _outcome(self, column: KeyColumn) -> _KeyFinding:
        named = self._best_among(column, self._index.named_by(column))
        # No key that the column does not name in full can outrank one that it does.
        if named.match and named.match.rank.evidence >= NameEvidence.QUALIFIED:
            return named
        return self._best_among(column, self._index.all_for(column))

    def _best_among(self, column: KeyColumn, keys: list[KeyColumn]) -> _KeyFinding:
        matches = []
        doubt = None
        for key in keys:
            evidence = self._evidence(column, key)
            if evidence is None:
                continue
            share = column.share_in(key)
            is_held = share >= _LEAST_HELD[evidence]
            if is_held and _is_plausible(column, key, evidence):
                matches.append(KeyMatch(key, self._rank(column, key, evidence, share)))
            elif self._is_primary(key) and (evidence == NameEvidence.EXACT or (evidence and is_held)):
                doubt = doubt or _doubt(column, key, f"which has {share:.0%} of its values")
        if not matches:
            return _KeyFinding(note=doubt)
        best_rank = max(match.rank for match in matches)
        best, *rivals = (match for match in matches if match.rank == best_rank)
        # Of two tables with a row for the same thing, either will do.
        if all(rival.key.name == best.key.name and rival.key.parsed_name.stem for rival in rivals):
            return _KeyFinding(match=max([best, *rivals], key=lambda match: len(match.key.raw)))
        return _KeyFinding(note=_doubt(column, best.key, f"or to {some([x.key.table for x in rivals])}"))

    def _evidence(self, column: KeyColumn, key: KeyColumn) -> NameEvidence | None:
        """What the names say of this reference, or None if it is ruled out before the values are compared."""
        if key is column or (may_be_a_count(column.name, key.table) and key.counter is not None):
            return None
        evidence = name_evidence(column.table, column.name, key.table, key.name)
        if not self._is_primary(key) and not _names_second_key(column, key):
            evidence = NameEvidence.NONE
        if not evidence and (key.counter is not None or not column.is_telling):
            return None
        is_one_to_one = self._is_primary(column) or (column.is_unique and not self._is_primary(key))
        if is_one_to_one and not self._may_extend(column, key, evidence):
            return None
        return evidence

    def _may_extend(self, column: KeyColumn, key: KeyColumn, evidence: NameEvidence) -> bool:
        """Whether a distinct column may refer to `key`, as in a table of details. Never both ways."""
        is_own_key = is_named_for(column.name, column.table) and not is_named_for(key.name, key.table)
        if is_own_key or key.table == column.table:
            return False
        if key.counter is not None:
            is_called_key = is_named_for(column.name, key.table) or column.parsed_name.suffix in (
                "",
                "id",
                "key",
            )
            if evidence < NameEvidence.EXACT or not is_called_key:
                return False

        def claim_to_be_parent(side: KeyColumn) -> tuple[int, ...]:
            is_named = is_named_for(side.name, side.table) or is_named_for(column.name, side.table)
            return is_named, len(side.cells.values), -len(table_name(side.table)), -self._order[side.table]

        return claim_to_be_parent(key) > claim_to_be_parent(column)

    def _rank(self, column: KeyColumn, key: KeyColumn, evidence: NameEvidence, share: float) -> KeyRank:
        parent_words = table_name(key.table)
        return KeyRank(
            evidence=evidence,
            names_whole_table=is_named_for(column.name, key.table) and len(parent_words) == 1,
            key_is_tables_own=is_named_for(key.name, key.table) or not key.parsed_name.stem,
            n_shared_prefixes=len(set(table_name(column.table)) & set(parent_words[:-1])),
            same_table=key.table == column.table,
            is_primary=self._is_primary(key),
            share_held=round(share, 2),
        )


def _doubt(column: KeyColumn, key: KeyColumn, reason: str) -> str:
    own = f"{column.table}.{column.name}"
    return (
        f"{own} is not taken as a key, but may refer to {key.table!r}, {reason}. "
        f"If it does, pass --key {own}={key.table}.{key.name}."
    )


def _is_polymorphic(column: KeyColumn, tables: Mapping[str, Table]) -> bool:
    """Whether a column beside it, such as `owner_type` beside `owner_id`, names the table of each row."""
    table = tables[column.table]
    wanted = "".join(column.parsed_name.stem) + "type"
    named_tables = set()
    for title in table.names[:FIRST_COLUMNS]:
        if plain(title) == wanted and is_text(table.cells[title].type):
            for value in Cells.of(table.cells[title]).texts[:FEWEST_TELLING_VALUES].to_pylist():
                named_tables |= {name for name in tables if is_named_for(f"{value} id", name)}
    return len(named_tables) > 1


def _names_second_key(column: KeyColumn, key: KeyColumn) -> bool:
    """`country_code` may name the `code` of `countries`, and `country_id` does not."""
    if key.parsed_name.is_id and not is_named_for(key.name, key.table):
        return column.parsed_name == key.parsed_name
    return words(column.name)[-1:] == words(key.name)[-1:] or key.counter is None


def _is_plausible(column: KeyColumn, key: KeyColumn, evidence: NameEvidence) -> bool:
    """Whether the values neither copy the row's own key, nor keep to a few low ids."""
    same_table = key.table == column.table
    if same_table:
        is_own_key = pc.equal(
            key_spellings(column.raw[:SAMPLED_VALUES]), key_spellings(key.raw[:SAMPLED_VALUES])
        )
        if 2 * flags(is_own_key).sum() > column.cells.present[:SAMPLED_VALUES].sum():
            return False
    numbers = column.sampled_integers
    if key.counter is None or evidence > NameEvidence.HINT or not len(numbers):
        return True
    if same_table and not names_an_end(column.name):
        # Managers are among the first rows.
        return True
    # References reach over most of a counter's range, which the ids of an absent table seldom do.
    reach = np.searchsorted(key.counter, numbers.max(), "right") / len(key.counter)
    return bool(reach >= min(0.8, 0.05 ** (1 / len(numbers))))


def _is_copy(column: KeyColumn, matches: Mapping[KeyColumn, KeyMatch], table: Table) -> bool:
    """Whether a weak match only repeats a stronger key to that table, as `item_no` does beside `item_id`."""
    match = matches[column]
    stronger = [key.columns[0] for key in table.foreign_keys if key.table == match.key.table]
    for other, its_match in matches.items():
        if its_match.key.table == match.key.table and its_match.rank > match.rank:
            stronger.append(other.name)
    own = column.parsed_name
    stems = [column_name(name).stem for name in stronger]
    return any(own.stem[: len(stem)] == stem and (stem != own.stem or not own.is_id) for stem in stems)
