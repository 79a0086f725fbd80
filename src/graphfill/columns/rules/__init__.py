"""Rules that every known row of a table obeys, and how filled rows are made to obey them too.

`rules.finding.search` finds them. They are applied here, to exact cells and rounded fills.
"""

from collections.abc import Mapping, Sequence

from graphfill.columns.rules.arithmetic import Equation, Order, enforce_arithmetic, solve_lone_cells
from graphfill.columns.rules.base import Draft, Rule, as_floats
from graphfill.columns.rules.choices import Dependency, OneHot, enforce_dependencies

RULE_TYPES: dict[str, type[Rule]] = {kind.kind: kind for kind in (Dependency, OneHot, Equation, Order)}

__all__ = ["RULE_TYPES", "Dependency", "Draft", "Equation", "OneHot", "Order", "Rule", "as_floats", "enforce"]


def enforce(rules: Sequence[Rule], drafts: Mapping[str, Draft]) -> None:
    """Change the free cells of `drafts` in place. A rule on a column that the table lacks is passed over."""
    rules = [rule for rule in rules if all(name in drafts for name in rule.columns)]
    equations = [rule for rule in rules if isinstance(rule, Equation)]
    solve_lone_cells(equations, drafts)
    enforce_dependencies([rule for rule in rules if isinstance(rule, Dependency)], drafts)
    for rule in rules:
        if isinstance(rule, OneHot):
            rule.enforce(drafts)
    enforce_arithmetic(equations, [rule for rule in rules if isinstance(rule, Order)], drafts)
