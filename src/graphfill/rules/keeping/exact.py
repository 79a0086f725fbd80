"""Fill the gaps that a row's known cells determine."""

from collections.abc import Sequence

import numpy as np

from graphfill.columns.floats import set_value
from graphfill.columns.rules import Dependency, Equation, OneHot, Rule
from graphfill.rules.keeping.draft import Draft, Drafts, fields_of, members_of, values_of


def solve_exactly(rules: Sequence[Rule], drafts: Drafts) -> None:
    """Apply each rule in turn, until none fills another gap."""
    n_solved = 0
    while True:
        for rule in rules:
            if isinstance(rule, Equation):
                _solve_equation(rule, members_of(rule, drafts))
            elif isinstance(rule, Dependency):
                _look_up(rule, *members_of(rule, drafts))
            elif isinstance(rule, OneHot):
                _solve_flags(rule, members_of(rule, drafts))
        n_before = n_solved
        n_solved = sum(int(draft.exact.sum()) for draft in drafts.values())
        if n_solved == n_before:
            return


def _solve_equation(rule: Equation, members: list[Draft]) -> None:
    """Fill each gap that is its row's only blank. It leaves the column's range only if it has to."""
    fields = fields_of(members)
    one_blank = np.isnan(values_of(members)).sum(axis=1) == 1
    for place, draft in enumerate(members):
        rows = np.flatnonzero(one_blank & draft.unfilled)
        values = values_of(members, rows)
        solution = rule.solved(values, place)
        values[:, place] = draft.allowed(rows, solution)
        outside = rule.broken(fields, values)
        values[outside, place] = draft.rounded(solution[outside])
        solved = np.isfinite(solution) & ~rule.broken(fields, values)
        draft.solve(rows[solved], values[solved, place])


def _look_up(rule: Dependency, source: Draft, target: Draft) -> None:
    rows = np.flatnonzero(source.fixed & target.unfilled)
    if len(rows):
        implied = rule.implied(source.values[rows])
        found = ~np.isnan(implied)
        target.solve(rows[found], implied[found])


def _solve_flags(rule: OneHot, members: list[Draft]) -> None:
    """A set flag clears the others. If one must be set and all others are clear, the last one is."""
    values = values_of(members)
    set_values = [set_value(member.field) or 0 for member in members]
    taken = (values == set_values).any(axis=1)
    one_blank = np.isnan(values).sum(axis=1) == 1
    for draft, on in zip(members, set_values, strict=True):
        draft.solve(np.flatnonzero(draft.unfilled & taken), 1 - on)
        if rule.exact:
            draft.solve(np.flatnonzero(draft.unfilled & one_blank), on)
