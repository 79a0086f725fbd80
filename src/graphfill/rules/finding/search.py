"""The search for rules: candidates come from a sample of rows, and are then checked against every row."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from graphfill.columns import Binary, Category, Field
from graphfill.columns.cells import Cells, flags
from graphfill.columns.fields import Scalar
from graphfill.columns.fields.number import MOST_CHOICES
from graphfill.columns.floats import as_floats, is_arithmetic, set_value, without_blanks
from graphfill.columns.rules import Dependency, Equation, OneHot, Order, Rule
from graphfill.rules.finding.dependencies import find_dependencies
from graphfill.rules.finding.equations import find_equations
from graphfill.rules.finding.flags import find_one_hot
from graphfill.rules.finding.orders import find_orders

RULE_SAMPLE_ROWS = 20_000
SAMPLE_CELLS = 2_000_000
MOST_RULED_COLUMNS = 500


class Finder(NamedTuple):
    """Which fields a kind of rule can join, and the search among those."""

    admits: Callable[[Field], bool]
    find: Callable[[list[Field], np.ndarray], Iterable[Rule]]


FINDERS = (
    Finder(admits=lambda field: set_value(field) is not None, find=find_one_hot),
    Finder(admits=is_arithmetic, find=find_equations),
    Finder(admits=is_arithmetic, find=find_orders),
    Finder(admits=lambda field: not field.wide, find=find_dependencies),
)


class CandidateRule(NamedTuple):
    """A rule that a sample obeys, its columns' fields, and the sample's complete rows of them."""

    rule: Rule
    fields: list[Field]
    rows: np.ndarray


def rules_of_cells(
    fields: Sequence[Field], cells: pa.Table, filling: Collection[str] | None = None
) -> list[Rule]:
    """The rules that every known row obeys, for `Encoding.with_rules`.

    Parameters
    ----------
    cells : table whose columns are named as `fields`
    filling : names of the columns that will be filled, optional
        Only the rules that include one of them are wanted.
    """
    present = set(cells.column_names)
    rules = []
    for group in field_groups([field for field in fields if field.name in present], filling):
        own = _rows_in_use(cells.select([field.name for field in group]))
        sample = own.take(sample_rows(range(len(own)), group))
        candidates = candidate_rules(group, sample, filling)
        rules += confirmed_rules(candidates, [summary_rows(candidates, [own])])
    return without_implied(rules)


def reconfirmed_rules(rules: Sequence[Rule], fields: Sequence[Field], cells: pa.Table) -> list[Rule]:
    """`rules` with only the keys and differences that these rows show, without a new search."""
    by_name = {field.name: field for field in fields}
    floats = _floats([by_name[name] for name in {name for rule in rules for name in rule.columns}], cells)
    candidates = [
        CandidateRule(rule, [by_name[name] for name in rule.columns], rows=_complete_rows(rule, floats))
        for rule in rules
    ]
    return confirmed_rules([candidate for candidate in candidates if len(candidate.rows)], [])


def field_groups(fields: Sequence[Field], filling: Collection[str] | None) -> Iterator[list[Field]]:
    """For each type of node that has a column in `filling`, the fields that a rule could join."""
    fields = [field for field in fields if field.filled and _can_be_ruled(field)]
    node_types = dict.fromkeys(name for field in fields for name in field.node_types)
    for node_type in node_types or [""]:
        group = [field for field in fields if not field.node_types or node_type in field.node_types]
        if len(group) > MOST_RULED_COLUMNS:
            # A bag of words holds no rule, and would crowd out the other columns.
            group = [field for field in group if not field.wide][:MOST_RULED_COLUMNS]
        if len(group) > 1 and _is_wanted([field.name for field in group], filling):
            yield group


def _can_be_ruled(field: Field) -> bool:
    return isinstance(field, Binary) if field.wide else isinstance(field, Scalar | Category)


def _is_wanted(names: Sequence[str], filling: Collection[str] | None) -> bool:
    return filling is None or any(name in filling for name in names)


def _rows_in_use(cells: pa.Table) -> pa.Table:
    """`cells` without the rows that are null throughout, as those of other types are."""
    in_use = np.zeros(len(cells), bool)
    for column in cells.columns:
        if not column.null_count:
            return cells
        in_use |= flags(column.is_valid())
    return cells.filter(in_use)


def sample_rows(rows: range, group: Sequence[Field]) -> np.ndarray:
    """Evenly spaced ones among `rows`, as many as the search of this group of fields can afford."""
    most = min(RULE_SAMPLE_ROWS, SAMPLE_CELLS // len(group))
    return np.arange(rows.start, rows.stop, 1 + len(rows) // most)


def candidate_rules(
    group: list[Field], sample: pa.Table, filling: Collection[str] | None
) -> list[CandidateRule]:
    """The rules that the sample obeys, with more support than chance gives."""
    if not len(sample):
        return []
    fields = {field.name: field for field in group}
    floats = _without_repeats(group, _floats(group, sample))
    candidates = []
    for finder in FINDERS:
        names = [field.name for field in group if finder.admits(field)]
        if len(names) < 2 or not _is_wanted(names, filling):
            continue
        values = np.array([floats[name] for name in names]).T
        for rule in finder.find([fields[name] for name in names], values):
            if _is_wanted(rule.columns, filling):
                own_fields = [fields[name] for name in rule.columns]
                candidates.append(CandidateRule(rule, fields=own_fields, rows=_complete_rows(rule, floats)))
    return candidates


def _floats(fields: Iterable[Field], cells: pa.Table) -> dict[str, np.ndarray]:
    return {field.name: as_floats(field, field.clean(Cells.of(cells[field.name]))) for field in fields}


def _without_repeats(group: list[Field], floats: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Drop each row that only repeats another, as a copy is no further support for a rule.

    Rows of a few levels coincide by chance, so it takes a number with many values to show a copy.
    """
    numbers = [floats[field.name] for field in group if isinstance(field, Scalar)]
    n_distinct = [len(np.unique(column[~np.isnan(column)])) for column in numbers]
    if max(n_distinct, default=0) <= MOST_CHOICES:
        return floats
    finest = numbers[int(np.argmax(n_distinct))]
    order = np.argsort(finest, kind="stable")
    same = np.flatnonzero(np.diff(finest[order]) == 0)
    copies = order[same + 1]
    originals = order[same]
    for column in floats.values():
        differs = np.abs(column[copies] - column[originals]) > 0
        copies = copies[~differs]
        originals = originals[~differs]
    return {name: np.delete(column, copies) for name, column in floats.items()}


def _complete_rows(rule: Rule, floats: dict[str, np.ndarray]) -> np.ndarray:
    return without_blanks(np.column_stack([floats[name] for name in rule.columns]))


def summary_rows(candidates: Sequence[CandidateRule], tables: Iterable[pa.Table]) -> list[np.ndarray]:
    """For each candidate, the few rows of these tables that say as much about it as all do."""
    fields = {field.name: field for candidate in candidates for field in candidate.fields}
    summaries = [candidate.rows[:0] for candidate in candidates]
    for table in tables:
        floats = _floats(fields.values(), table)
        for place, candidate in enumerate(candidates):
            rows = np.concatenate([summaries[place], _complete_rows(candidate.rule, floats)])
            summaries[place] = candidate.rule.summary_rows(candidate.fields, rows)
    return summaries


def confirmed_rules(candidates: Sequence[CandidateRule], summaries: Sequence[list[np.ndarray]]) -> list[Rule]:
    """The candidates that no row breaks. `summaries` has the `summary_rows` of each part of the table."""
    rules = []
    for place, candidate in enumerate(candidates):
        rows = np.concatenate([candidate.rows, *(summary[place] for summary in summaries)])
        rule = candidate.rule.confirmed(candidate.fields, rows)
        if rule is not None:
            rules.append(rule)
    return rules


def without_implied(rules: Sequence[Rule]) -> list[Rule]:
    """The rules by kind, without repeats, and without those whose columns a stronger kind already joins."""
    kept: list[Rule] = []
    joined: dict[str, list[set[str]]] = {}
    for kind in (OneHot, Equation, Dependency, Order):
        distinct = {tuple(rule.columns): rule for rule in rules if isinstance(rule, kind)}
        new = [
            rule
            for rule in distinct.values()
            if not any(names.issuperset(rule.columns) for names in joined.get(rule.columns[0], []))
        ]
        for rule in new:
            for name in rule.columns:
                joined.setdefault(name, []).append(set(rule.columns))
        kept += new
    return kept
