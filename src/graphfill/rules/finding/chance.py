"""How much support a rule needs, so that independent columns seldom show one."""

import math

# The share of tables of independent columns that may show a rule of each kind and size.
FALSE_RULES = 1e-3


def log_chance(n_columns: int, n_members: int) -> float:
    """The logarithm of the p-value that a rule must beat, by Bonferroni's correction for the sets tried."""
    return math.log(FALSE_RULES) - math.log(math.comb(n_columns, n_members))
