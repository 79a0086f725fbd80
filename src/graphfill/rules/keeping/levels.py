"""Choose levels that keep the dependencies, and flags of which one is set."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy import sparse

from graphfill.columns.fields import Category
from graphfill.columns.fields.scalars import nearest
from graphfill.columns.floats import set_value
from graphfill.columns.rules import Dependency, Equation, OneHot
from graphfill.rules.keeping.arithmetic import settle_lone_cells
from graphfill.rules.keeping.draft import Draft, Drafts, members_of

# A key's own score counts this much more than those of the levels that follow from it, to break ties.
OWN_SCORE_WEIGHT = 1.001


def keep_dependencies(rules: Sequence[Dependency], equations: Sequence[Equation], drafts: Drafts) -> None:
    """Settle the determining columns in turn, the finest first, and whatever follows from each."""
    rules = sorted(rules, key=lambda rule: -len(rule.keys))
    for name in dict.fromkeys(rule.columns[0] for rule in rules):
        settle_lone_cells(equations, drafts)
        _propagate(rules, drafts)
        source = drafts[name]
        own_rules = [rule for rule in rules if rule.columns[0] == name]
        if isinstance(source.field, Category) and source.free.any():
            _choose_likeliest_key(source, own_rules, drafts)
        if source.free.any():
            _choose_fitting_key(source, own_rules, drafts)
    _propagate(rules, drafts)
    for rule in rules:
        _agree_on_new_keys(rule, *members_of(rule, drafts))


def _propagate(rules: Sequence[Dependency], drafts: Drafts) -> None:
    """Give each free cell the value that a fixed key implies, until there is none."""
    changed = True
    while changed:
        changed = False
        for rule in rules:
            source, target = members_of(rule, drafts)
            rows = np.flatnonzero(source.fixed & target.free)
            if not len(rows):
                continue
            implied = rule.implied(source.values[rows])
            found = ~np.isnan(implied)
            target.settle(rows[found], implied[found])
            changed = changed or bool(found.any())


def _choose_likeliest_key(source: Draft, rules: Sequence[Dependency], drafts: Drafts) -> None:
    """Give each free cell the level that agrees with the fixed cells, and is likeliest with the rest."""
    free_rows = np.flatnonzero(source.free)
    options = sparse.coo_array(source.estimates_of(free_rows))
    rows = free_rows[options.row]
    keys = source.levels[options.col]
    allowed = np.ones(len(keys), bool)
    scores = OWN_SCORE_WEIGHT * options.data.astype(float)
    for rule in rules:
        target = drafts[rule.columns[1]]
        implied = rule.implied(keys)
        # A key that was never seen with a value may have any, but only a likely key gets that benefit.
        new = np.isnan(implied)
        allowed &= ~target.fixed[rows] | (implied == target.values[rows]) | (new & (options.data > 0.5))
        if isinstance(target.field, Category):
            follows = target.free[rows] & ~new
            scores[follows] += target.scores(rows[follows], implied[follows])
    by_row_and_score = np.flatnonzero(allowed)[np.lexsort((-scores[allowed], rows[allowed]))]
    best = by_row_and_score[np.diff(rows[by_row_and_score], prepend=-1) > 0]
    source.settle(rows[best], keys[best])


def _choose_fitting_key(source: Draft, rules: Sequence[Dependency], drafts: Drafts) -> None:
    """Give each free cell the commonest key that agrees with the fixed cells; of numbers, the nearest."""
    rows = np.flatnonzero(source.free)
    keys = pd.unique(np.concatenate([rule.keys for rule in rules]))
    implied = np.column_stack([rule.implied(keys) for rule in rules])
    targets = [drafts[rule.columns[1]] for rule in rules]
    # Infinity stands for a cell that may have any value.
    required = np.column_stack([np.where(target.fixed, target.values, np.inf)[rows] for target in targets])
    for wanted, places in pd.DataFrame(required).groupby(list(range(len(rules)))).indices.items():
        fitting = keys[((implied == wanted) | np.isinf(wanted)).all(axis=1)]
        if not len(fitting):
            continue
        if isinstance(source.field, Category):
            source.values[rows[places]] = fitting[0]
        else:
            source.values[rows[places]] = nearest(np.sort(fitting), source.values[rows[places]])
    source.free[rows] = False


def _agree_on_new_keys(rule: Dependency, source: Draft, target: Draft) -> None:
    """Rows that share a key without a known value get one value: a given one, or else the first fill."""
    new = np.isnan(rule.implied(source.values)) & ~np.isnan(source.values) & ~np.isnan(target.values)
    estimated = target.gaps & ~target.exact
    filled_rows = np.flatnonzero(new & estimated)
    rows = np.concatenate([np.flatnonzero(new & ~estimated), filled_rows])
    extended = rule.extended(np.column_stack([source.values[rows], target.values[rows]]))
    target.settle(filled_rows, extended.implied(source.values[filled_rows]))


def keep_one_hot(rule: OneHot, drafts: Drafts) -> None:
    """Set the likeliest free flag, unless one is set already or may hide in a cell that stays blank."""
    members = members_of(rule, drafts)
    set_values = [set_value(member.field) or 0 for member in members]
    n_rows = len(members[0].values)
    scores = np.full((n_rows, len(members)), -np.inf)
    taken = np.zeros(n_rows, bool)
    optional = np.full(n_rows, not rule.exact)
    for place, (draft, on) in enumerate(zip(members, set_values, strict=True)):
        rows = np.flatnonzero(draft.free)
        scores[rows, place] = draft.scores(rows, np.full(len(rows), on))
        taken |= draft.fixed & (draft.values == on)
        optional |= np.isnan(draft.values)
    none_to_set = taken | (optional & (scores.max(axis=1) < 0.5))
    chosen = np.where(none_to_set, -1, scores.argmax(axis=1))
    for place, (draft, on) in enumerate(zip(members, set_values, strict=True)):
        rows = np.flatnonzero(draft.free)
        draft.settle(rows, np.where(chosen[rows] == place, on, 1 - on))
