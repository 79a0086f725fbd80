"""Rules among levels: one column determines another, and exactly one of several flags is set."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import pandas as pd
from scipy import sparse

from graphfill.columns.fields import BITS, Binary, Category, Field
from graphfill.columns.fields.scalars import nearest
from graphfill.columns.rules.base import Draft, Rule
from graphfill.utils.records import saved_as

_FLAGS = BITS | {"no": 0, "yes": 1, "n": 0, "y": 1, "f": 0, "t": 1}


@saved_as("columns", "sentence", "keys", "values")
@dataclass
class Dependency(Rule):
    """Where the first column has ``keys[i]``, the second has ``values[i]``. Commoner keys come first."""

    kind = "dependency"

    keys: list[float] = field(default_factory=list)
    values: list[float] = field(default_factory=list)

    def summary_rows(self, fields: Sequence[Field], values: np.ndarray) -> np.ndarray:
        return pd.DataFrame(values).drop_duplicates().to_numpy()

    def confirmed(self, fields: Sequence[Field], values: np.ndarray) -> Self | None:
        keys, implied = np.array(pd.DataFrame(values).value_counts().index.tolist()).T.tolist()
        return replace(self, keys=keys, values=implied) if len(set(keys)) == len(keys) else None

    def implied(self, keys: np.ndarray) -> np.ndarray:
        """The value of each key; NaN for a key that was never seen with one."""
        return np.append(self.values, np.nan)[pd.Index(self.keys, dtype=float).get_indexer(keys)]


def enforce_dependencies(rules: Sequence[Dependency], drafts: Mapping[str, Draft]) -> None:
    """Settle the determining columns in turn, the finest first, and whatever follows from each."""
    rules = sorted(rules, key=lambda rule: -len(rule.keys))
    for name in dict.fromkeys(rule.columns[0] for rule in rules):
        _propagate(rules, drafts)
        dependents = [(rule, drafts[rule.columns[1]]) for rule in rules if rule.columns[0] == name]
        if isinstance(drafts[name].field, Category):
            _choose_likeliest(drafts[name], dependents)
        _choose_fitting(drafts[name], dependents)
    _propagate(rules, drafts)
    for rule in rules:
        _agree_on_new_keys(rule, drafts[rule.columns[0]], drafts[rule.columns[1]])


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


def _choose_likeliest(source: Draft, dependents: list[tuple[Dependency, Draft]]) -> None:
    """Give each free cell the level that agrees with the settled cells, and is likeliest with the rest."""
    rows = np.flatnonzero(source.free)
    entries = sparse.coo_array(source.estimates[np.searchsorted(source.rows, rows)])
    rows, keys = rows[entries.row], source.levels[entries.col]
    allowed, gains = np.ones(len(keys), bool), 1.001 * entries.data.astype(float)
    for rule, target in dependents:
        implied = rule.implied(keys)
        # A key that was never seen with a value may have any, but only a likely key gets that benefit.
        new = np.isnan(implied)
        allowed &= ~target.fixed[rows] | (implied == target.values[rows]) | (new & (entries.data > 0.5))
        if isinstance(target.field, Category):
            follows = target.free[rows] & ~new
            gains[follows] += target.scores(rows[follows], implied[follows])
    order = np.flatnonzero(allowed)[np.lexsort((-gains[allowed], rows[allowed]))]
    best = order[np.diff(rows[order], prepend=-1) > 0]
    source.settle(rows[best], keys[best])


def _choose_fitting(source: Draft, dependents: list[tuple[Dependency, Draft]]) -> None:
    """Give each free cell the commonest key that agrees with the settled cells; of numbers, the nearest."""
    rows = np.flatnonzero(source.free)
    keys = pd.unique(np.concatenate([rule.keys for rule, _ in dependents]))
    implied = np.column_stack([rule.implied(keys) for rule, _ in dependents])
    required = pd.DataFrame([np.where(x.fixed, x.values, np.inf)[rows] for _, x in dependents]).T
    for wanted, members in required.groupby(list(required.columns)).indices.items():
        fitting, own = keys[((implied == wanted) | np.isinf(wanted)).all(axis=1)], rows[members]
        if len(fitting):
            fitting = fitting[:1] if isinstance(source.field, Category) else np.sort(fitting)
            source.values[own] = nearest(fitting, source.values[own])
    source.free[rows] = False


def _agree_on_new_keys(rule: Dependency, source: Draft, target: Draft) -> None:
    """Rows that share a key without a known value get one value: a known one, or else the first fill."""
    rows = np.flatnonzero(np.isnan(rule.implied(source.values)) & ~np.isnan(source.values + target.values))
    filled = np.isin(rows, target.rows)
    rows, filled = rows[np.argsort(filled, kind="stable")], np.sort(filled)
    _, first, group = np.unique(source.values[rows], return_index=True, return_inverse=True)
    target.settle(rows[filled], target.values[rows[first[group[filled]]]])


def set_value(field: Field) -> int | None:
    """The value that `as_floats` gives a flag that is set, or None if the field is no flag."""
    if isinstance(field, Binary):
        return 1
    bits = [_FLAGS.get(level.lower()) for level in field.levels[:3]] if isinstance(field, Category) else []
    return bits.index(1) if bits in ([0, 1], [1, 0]) else None


@saved_as("columns", "sentence", "exact")
@dataclass
class OneHot(Rule):
    """At most one of the flags is set, and if it is `exact`, one always is."""

    kind = "one-hot"

    exact: bool = True

    def summary_rows(self, fields: Sequence[Field], values: np.ndarray) -> np.ndarray:
        n_set = (values == [set_value(field) for field in fields]).sum(axis=1)
        return values[(n_set > 1) | (n_set < self.exact)][:1]

    def enforce(self, drafts: Mapping[str, Draft]) -> None:
        """Set the likeliest free flag, unless one is set already or may hide in a cell that stays blank."""
        members = [(drafts[name], set_value(drafts[name].field) or 0) for name in self.columns]
        scores = np.full((len(members[0][0].free), len(members)), -np.inf)
        for place, (draft, on) in enumerate(members):
            rows = np.flatnonzero(draft.free)
            scores[rows, place] = draft.scores(rows, np.full(len(rows), on))
        taken = np.any([draft.fixed & (draft.values == on) for draft, on in members], axis=0)
        blank = np.any([np.isnan(draft.values) for draft, _ in members], axis=0) | (not self.exact)
        chosen = np.where(taken | (blank & (scores.max(axis=1) < 0.5)), -1, scores.argmax(axis=1))
        for place, (draft, on) in enumerate(members):
            rows = np.flatnonzero(draft.free)
            draft.settle(rows, np.where(chosen[rows] == place, on, 1 - on))
