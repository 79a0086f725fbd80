"""Rules among levels: one column determines another, and exactly one of several flags is set."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import pandas as pd
from scipy import sparse

from graphfill.columns.fields import BITS, Binary, Category, Field
from graphfill.columns.fields.levels import best_columns
from graphfill.columns.rules.base import Draft, Rule
from graphfill.utils.records import saved_as


@saved_as("columns", "sentence", "keys", "values")
@dataclass
class Dependency(Rule):
    """A functional dependency: where the first column has ``keys[i]``, the second has ``values[i]``.

    The commonest keys come first.
    """

    kind = "dependency"

    keys: list[float] = field(default_factory=list)
    values: list[float] = field(default_factory=list)

    def summary_rows(self, fields: Sequence[Field], values: np.ndarray) -> np.ndarray:
        return pd.DataFrame(values).drop_duplicates().to_numpy()

    def confirmed(self, fields: Sequence[Field], values: np.ndarray) -> Self | None:
        pairs = pd.DataFrame(values).value_counts().index.to_frame()
        if pairs[0].duplicated().any():
            return None
        return replace(self, keys=pairs[0].tolist(), values=pairs[1].tolist())

    def implied(self, keys: np.ndarray) -> np.ndarray:
        """The value of each key; NaN for a key that was never seen with one."""
        return np.append(self.values, np.nan)[pd.Index(self.keys, dtype=float).get_indexer(keys)]


def enforce_dependencies(rules: Sequence[Dependency], drafts: Mapping[str, Draft]) -> None:
    """Settle the determining columns in turn, the finest first, and whatever follows from each."""
    by_source: dict[str, list[Dependency]] = {}
    for rule in sorted(rules, key=lambda rule: -len(rule.keys)):
        by_source.setdefault(rule.columns[0], []).append(rule)
    for name, own in by_source.items():
        _propagate(rules, drafts)
        _choose_keys(drafts[name], [(rule, drafts[rule.columns[1]]) for rule in own])
    _propagate(rules, drafts)
    for own in by_source.values():
        for rule in own:
            _agree_on_new_keys(drafts[rule.columns[0]], drafts[rule.columns[1]], rule)


def _propagate(rules: Sequence[Dependency], drafts: Mapping[str, Draft]) -> None:
    changed = True
    while changed:
        changed = False
        for rule in rules:
            source, target = (drafts[name] for name in rule.columns)
            rows = np.flatnonzero(source.fixed & target.free)
            if len(rows) and (found := ~np.isnan(implied := rule.implied(source.values[rows]))).any():
                target.settle(rows[found], implied[found])
                changed = True


def _choose_keys(source: Draft, dependents: list[tuple[Dependency, Draft]]) -> None:
    """Give each free cell the key that agrees with the row's settled cells and is likeliest with the rest."""
    rows = np.flatnonzero(source.free)
    if isinstance(source.field, Category):
        entries = sparse.coo_array(source.estimates[np.searchsorted(source.rows, rows)])
        owners, keys, scores = entries.row, entries.col.astype(float), entries.data.astype(float)
    else:
        owners, keys, scores = np.arange(len(rows)), source.values[rows], np.ones(len(rows))
    allowed, gains = np.ones(len(keys), bool), 1.001 * scores
    for rule, target in dependents:
        implied, at = rule.implied(keys), rows[owners]
        # A key that was never seen with a value may have any, but only a likely key gets that benefit.
        allowed &= ~target.fixed[at] | (implied == target.values[at]) | (np.isnan(implied) & (scores > 0.5))
        if isinstance(target.field, Category):
            follows = target.free[at] & ~np.isnan(implied)
            gains[follows] += target.scores(at[follows], implied[follows].astype(int))
    order = np.flatnonzero(allowed)[np.lexsort((-gains[allowed], owners[allowed]))]
    best = order[np.diff(owners[order], prepend=-1) > 0]
    source.settle(rows[owners[best]], keys[best])
    _fall_back(source, dependents)


def _fall_back(source: Draft, dependents: list[tuple[Dependency, Draft]]) -> None:
    """Where no candidate agrees, take the commonest key that does; of numbers, the nearest."""
    rows = np.flatnonzero(source.free)
    keys = pd.unique(np.concatenate([rule.keys for rule, _ in dependents]))
    implied = np.column_stack([rule.implied(keys) for rule, _ in dependents])
    required = pd.DataFrame(
        np.column_stack([np.where(x.fixed, x.values, np.inf)[rows] for _, x in dependents])
    )
    for wanted, members in required.groupby(list(required.columns)).indices.items():
        fitting = keys[((implied == wanted) | np.isinf(wanted)).all(axis=1)]
        if len(fitting) and isinstance(source.field, Category):
            source.values[rows[members]] = fitting[0]
        elif len(fitting):
            fitting = np.sort(fitting)
            nearest = np.searchsorted((fitting[1:] + fitting[:-1]) / 2, source.values[rows[members]])
            source.values[rows[members]] = fitting[nearest]
    source.free[rows] = False


def _agree_on_new_keys(source: Draft, target: Draft, rule: Dependency) -> None:
    """Rows that share a key without a known value get one value: a known one, or else the first fill."""
    rows = np.flatnonzero(np.isnan(rule.implied(source.values)) & ~np.isnan(source.values + target.values))
    filled = np.isin(rows, target.rows)
    rows, filled = rows[np.argsort(filled, kind="stable")], np.sort(filled)
    _, first, group = np.unique(source.values[rows], return_index=True, return_inverse=True)
    target.settle(rows[filled], target.values[rows[first[group[filled]]]])


def set_position(field: Field) -> int | None:
    """The value that `as_floats` gives a flag that is set, or None if the field is no flag."""
    if isinstance(field, Binary):
        return 1
    bits = [BITS.get(level.lower()) for level in field.levels[:3]] if isinstance(field, Category) else []
    return bits.index(1) if bits in ([0, 1], [1, 0]) else None


@saved_as("columns", "sentence")
@dataclass
class OneHot(Rule):
    """Exactly one of the flags is set."""

    kind = "one-hot"

    def summary_rows(self, fields: Sequence[Field], values: np.ndarray) -> np.ndarray:
        return values[(values == [set_position(field) for field in fields]).sum(axis=1) != 1][:1]

    def confirmed(self, fields: Sequence[Field], values: np.ndarray) -> Self | None:
        return None if len(self.summary_rows(fields, values)) else self

    def enforce(self, drafts: Mapping[str, Draft]) -> None:
        """Set the likeliest free flag, unless one is set already or may hide in a cell that stays blank."""
        members = [(drafts[name], set_position(drafts[name].field) or 0) for name in self.columns]
        scores = np.full((len(members[0][0].free), len(members)), -np.inf)
        for place, (draft, on) in enumerate(members):
            rows = np.flatnonzero(draft.free)
            scores[rows, place] = draft.scores(rows, np.full(len(rows), min(on, draft.field.width - 1)))
        taken = np.any([draft.fixed & (draft.values == on) for draft, on in members], axis=0)
        blank = np.any([np.isnan(draft.values) for draft, _ in members], axis=0)
        chosen = np.where(taken | (blank & (scores.max(axis=1) < 0.5)), -1, best_columns(scores))
        for place, (draft, on) in enumerate(members):
            rows = np.flatnonzero(draft.free)
            draft.settle(rows, np.where(chosen[rows] == place, on, 1 - on))
