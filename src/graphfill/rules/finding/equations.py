"""Find the columns that add or multiply up to another or to a constant.

Each is a linear dependency with coefficients of 1 and -1, among the columns or their logarithms.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from graphfill.columns import Date, Field
from graphfill.columns.floats import without_blanks
from graphfill.columns.rules import DOUBLE_PRECISION, Equation
from graphfill.rules.finding.chance import log_chance

# A regression has this many rows more than twice its columns, and at most so many rows.
SPARE_ROWS = 8
MOST_REGRESSED_ROWS = 4_000
N_RANDOM_SETS = 300
# Sets of so many columns are costly, and overlap so much that a few are enough.
LARGE_SET = 100
N_LARGE_SETS = 20
# A column is tried as a sum of others once they leave this share of its variance.
UNEXPLAINED = 0.05
# An equation that holds only within rounding must break in most rows if a column is shuffled.
MOST_OBEYED_SHUFFLED = 0.3


class _SignedSum(NamedTuple):
    """The positions of some columns, in rising order, and the coefficient of each."""

    members: tuple[int, ...]
    signs: tuple[int, ...]


def find_equations(fields: list[Field], values: np.ndarray) -> Iterator[Equation]:
    """The sums and products among numbers and dates. `values` has the shape (n_rows, n_fields)."""
    sums = _search(fields, values, values, logarithmic=False)
    yield from sums
    factors = np.array([not isinstance(field, Date) for field in fields]) & ~(values < 0).any(axis=0)
    logs = np.log(np.where((values > 0) & factors, values, np.nan))
    for product in _search(fields, values, logs, logarithmic=True):
        # Where a term is small, a sum also passes for a product.
        if not any(set(product.columns) <= set(rule.columns) for rule in sums):
            yield product


def _search(fields: list[Field], values: np.ndarray, terms: np.ndarray, logarithmic: bool) -> list[Equation]:
    """The equations among `terms`, which are the values or their logarithms."""
    judged: dict[_SignedSum, Equation | None] = {}

    def holds(candidate: _SignedSum) -> bool:
        if candidate not in judged:
            judged[candidate] = _judged(fields, values, candidate, logarithmic)
        return judged[candidate] is not None

    known = ~np.isnan(terms)
    for columns in _column_sets(known):
        rows = np.flatnonzero(known[:, columns].all(axis=1))
        rows = rows[:: 1 + len(rows) // MOST_REGRESSED_ROWS]
        _regress_in_turn(terms[np.ix_(rows, columns)], columns, holds)
    found = {candidate: rule for candidate, rule in judged.items() if rule is not None}
    return [found[candidate] for candidate in _independent(list(found), len(fields))]


def _column_sets(known: np.ndarray) -> Iterator[np.ndarray]:
    """Sets of columns that have enough complete rows for a regression.

    All columns together if gaps allow it; else the run from each column on, then seeded random sets.
    """
    usable = np.flatnonzero(known.sum(axis=0) >= 2 + SPARE_ROWS)
    if len(usable) < 2:
        return
    # A column's known rows are the bits of one integer, so that growing a set costs next to nothing.
    masks = {int(column): int.from_bytes(np.packbits(known[:, column]).tobytes()) for column in usable}
    rng = np.random.default_rng(0)
    seen = set()
    for attempt in range(len(usable) + N_RANDOM_SETS):
        order = np.roll(usable, -attempt) if attempt < len(usable) else rng.permutation(usable)
        chosen = _grown_set(order.tolist(), masks)
        if len(chosen) > 1 and frozenset(chosen) not in seen:
            seen.add(frozenset(chosen))
            yield np.array(chosen)
        if len(chosen) == len(usable) or (len(chosen) > LARGE_SET and attempt > N_LARGE_SETS):
            return


def _grown_set(order: list[int], masks: dict[int, int]) -> list[int]:
    chosen: list[int] = []
    complete = -1  # Every bit is set.
    for column in order:
        if (complete & masks[column]).bit_count() > 2 * len(chosen) + SPARE_ROWS:
            chosen.append(column)
            complete &= masks[column]
    return chosen


def _regress_in_turn(terms: np.ndarray, columns: np.ndarray, holds: Callable[[_SignedSum], bool]) -> None:
    """Regress each column on those before it, and ask of each close fit whether it `holds` when rounded.

    This is the sweep operator on the correlation matrix: a swept column's row has its coefficients for
    the others, and the diagonal has the share of each other column's variance that is unexplained.
    """
    varied = terms.min(axis=0) < terms.max(axis=0)
    columns = columns[varied]
    centred = terms[:, varied] - terms[:, varied].mean(axis=0)
    spreads = np.sqrt((centred**2).sum(axis=0))
    standardised = centred / spreads
    matrix = standardised.T @ standardised
    swept = np.zeros(len(columns), bool)
    for place in range(len(columns)):
        unexplained = matrix[place, place]
        if unexplained < UNEXPLAINED:
            weights = np.where(swept, matrix[:, place], 0)
            # A coefficient within the noise of the fit is none, however large it is in its unit.
            weights[weights**2 <= unexplained / 4] = 0
            coefficients = -np.rint(weights * spreads[place] / spreads)
            coefficients[place] = 1
            candidate = _signed_sum(columns, coefficients)
            if candidate is not None and holds(candidate):
                continue
        if unexplained > 1e-12:
            row = matrix[place] / unexplained
            matrix -= np.outer(matrix[:, place], row)
            matrix[place] = row
            swept[place] = True


def _signed_sum(columns: np.ndarray, coefficients: np.ndarray) -> _SignedSum | None:
    """The sum with these coefficients, scaled to start with a plus; None unless they are 1, 0 and -1."""
    used = np.flatnonzero(coefficients)
    if len(used) < 2 or (np.abs(coefficients[used]) != 1).any():
        return None
    used = used[np.argsort(columns[used])]
    signs = coefficients[used] * coefficients[used[0]]
    return _SignedSum(members=tuple(columns[used].tolist()), signs=tuple(signs.astype(int).tolist()))


def _independent(candidates: list[_SignedSum], n_columns: int) -> Iterator[_SignedSum]:
    """The shortest sums that span the others, by Gram-Schmidt. Several sets may each have found a part."""
    basis = np.zeros((0, n_columns))
    for candidate in sorted(candidates, key=lambda candidate: len(candidate.members)):
        vector = np.zeros(n_columns)
        vector[list(candidate.members)] = candidate.signs
        vector -= basis.T @ (basis @ vector)
        if vector @ vector > 1e-9:
            basis = np.vstack([basis, vector / np.linalg.norm(vector)])
            yield candidate


def _judged(
    fields: list[Field], values: np.ndarray, candidate: _SignedSum, logarithmic: bool
) -> Equation | None:
    """The equation with these signs, if every row obeys it and would not by chance."""
    # The side with more terms comes first, and a lone column on the other is the total.
    signs = np.array(candidate.signs)
    if signs.sum() < 0:
        signs = -signs
    order = np.argsort(-signs, kind="stable")
    members = np.array(candidate.members)[order]
    own_fields = [fields[member] for member in members]
    rows = without_blanks(values[:, members])
    names = [field.name for field in own_fields]
    rule = Equation(names, signs=signs[order].tolist(), logarithmic=logarithmic)
    rule.constant = _constant(rule, rows)
    # Each term may have either sign.
    most_chance = log_chance(len(fields), len(members)) - len(members) * np.log(2)
    for exact in (True, False):
        rule = replace(rule, exact=exact)
        if rule.confirmed(own_fields, rows) and _is_supported(rule, own_fields, rows, most_chance):
            return replace(rule, sentence=_worded(rule))
    return None


def _constant(rule: Equation, rows: np.ndarray) -> float:
    """What the signed terms of these rows add up to, as the decimal that a person would have chosen."""
    if not rule.logarithmic:
        return _short_decimal(rows @ rule.signs, size=np.abs(rows).max())
    products = np.exp(np.log(rows[(rows > 0).all(axis=1)]) @ rule.signs)
    size = float(np.median(products))
    factor = _short_decimal(products, size=size)
    inverse = _short_decimal(1 / products, size=1 / size)
    # Of 60 and 1 / 60, the one that is short.
    return float(-np.log(inverse) if _n_digits(inverse) < _n_digits(factor) else np.log(factor))


def _n_digits(number: float) -> int:
    return len(f"{number:.15g}".replace(".", "").strip("0"))


def _short_decimal(numbers: np.ndarray, size: float) -> float:
    """The median, with the fewest digits that leave it between the outer deciles."""
    low, median, high = np.quantile(numbers, [0.1, 0.5, 0.9]).tolist()
    error = DOUBLE_PRECISION * size
    for digits in range(-15, 16):
        short = round(median, digits) + 0.0
        if low - error <= short <= high + error:
            return float(short)
    return float(median)


def _is_supported(rule: Equation, fields: list[Field], rows: np.ndarray, most_chance: float) -> bool:
    """A permutation test: with each column shuffled in turn, the rule must break often."""
    order = np.random.default_rng(0).permutation(len(rows))
    chances = []
    for place in range(len(fields)):
        shuffled = rows.copy()
        shuffled[:, place] = rows[order, place]
        n_obeyed = np.count_nonzero(~rule.broken(fields, shuffled))
        chances.append((n_obeyed + 1) / (len(rows) + 1))
    beyond_chance = (len(rows) - len(fields)) * np.log(min(chances)) < most_chance
    return bool(beyond_chance and (rule.exact or np.median(chances) < MOST_OBEYED_SHUFFLED))


def _worded(rule: Equation) -> str:
    left = [name for name, sign in zip(rule.columns, rule.signs, strict=True) if sign > 0]
    right = [name for name, sign in zip(rule.columns, rule.signs, strict=True) if sign < 0]
    if rule.constant or not right:
        factor = f"{np.exp(rule.constant):.9g}" if rule.logarithmic else ""
        inverse = f"{np.exp(-rule.constant):.9g}" if rule.logarithmic else ""
        if not rule.logarithmic:
            right.append(f"{rule.constant:.12g}")
        elif right and len(inverse) < len(factor):
            left.append(inverse)
        else:
            right.append(factor)
    mark = " * " if rule.logarithmic else " + "
    sentence = f"{mark.join(left)} = {mark.join(right)}".replace(" + -", " - ")
    return sentence if rule.exact else f"{sentence}, but for rounding"
