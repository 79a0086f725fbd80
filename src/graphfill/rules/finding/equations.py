"""Find the columns that add or multiply up to another or to a constant.

Each is a linear dependency with coefficients of 1 and -1, among the columns or their logarithms.
"""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from graphfill.columns import Field
from graphfill.columns.rules import Equation, Rule

# The share of tables of independent columns that may show a rule of each kind and size.
FALSE_RULES = 1e-3
SPARE_ROWS, MOST_ROWS = 8, 4_000
N_SHUFFLES = 300
# A column is tried as a sum of others once they leave this share of its variance.
UNEXPLAINED = 0.05


def find_equations(fields: list[Field], values: np.ndarray) -> Iterator[Rule]:
    """The sums and products among numbers and dates. `values` has the shape (n_rows, n_fields)."""
    sums = list(_search(fields, values, values))
    factors = np.array([field.kind != "date" for field in fields]) & ~(values < 0).any(axis=0)
    logs = np.log(np.where((values > 0) & factors, values, np.nan))
    products = _search(fields, values, logs)
    yield from sums
    # Where a term is small, a sum also passes for a product.
    yield from (x for x in products if not any(set(x.columns) <= set(other.columns) for other in sums))


def complete_rows(values: np.ndarray) -> np.ndarray:
    return values[~np.isnan(values).any(axis=1)]


def log_chance(n_columns: int, n_members: int) -> float:
    """The logarithm of the p-value that a rule must beat, by Bonferroni's correction for the sets tried."""
    return float(np.log(FALSE_RULES) - math.log(math.comb(n_columns, n_members)))


def _search(fields: list[Field], values: np.ndarray, terms: np.ndarray) -> Iterator[Rule]:
    """Regress each column of `terms` on those before it, and judge a close fit's rounded coefficients."""
    verdicts: dict[tuple[tuple[int, ...], tuple[int, ...]], Rule | None] = {}
    for columns, rows in _subsets(~np.isnan(terms)):
        own = terms[np.ix_(rows[:: 1 + len(rows) // MOST_ROWS], columns)]
        varied = own.min(axis=0) < own.max(axis=0)
        columns, own = columns[varied], own[:, varied] - own[:, varied].mean(axis=0)
        spreads = np.sqrt((own**2).sum(axis=0))
        # The sweep operator: a swept column's row holds its coefficients for the others.
        swept, matrix = np.zeros(len(columns), bool), (own / spreads).T @ (own / spreads)
        for place in range(len(columns)):
            left = matrix[place, place]
            if left < UNEXPLAINED:
                # A coefficient within the noise of the fit is none, however large it is in its unit.
                weights = matrix[:, place] * swept
                signs = -np.rint(weights * (weights**2 > left / 4) * spreads[place] / spreads)
                signs[place] = 1
                order = np.flatnonzero(signs)[np.argsort(columns[signs != 0])]
                members, signs = columns[order], signs[order] * signs[order[0]]
                if len(members) > 1 and (np.abs(signs) == 1).all():
                    key = tuple(members), tuple(signs)
                    if key not in verdicts:
                        verdicts[key] = _judged_equation(fields, values, terms is not values, members, signs)
                    if verdicts[key]:
                        continue
            if left > 1e-12:
                row = matrix[place] / left
                matrix -= np.outer(matrix[:, place], row)
                matrix[place], swept[place] = row, True
    # Several subsets may each find a part of one system; keep the shortest equations that span it.
    basis = np.zeros((0, values.shape[1]))
    for key, rule in sorted(verdicts.items(), key=lambda item: len(item[0][0])):
        if rule:
            vector = np.zeros(values.shape[1])
            vector[list(key[0])] = key[1]
            vector -= basis.T @ (basis @ vector)
            if vector @ vector > 1e-9:
                basis = np.vstack([basis, vector / np.linalg.norm(vector)])
                yield rule


def _subsets(known: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Sets of columns, each with more complete rows than columns, and those rows.

    All columns together if gaps allow it; else the run from each column on, then seeded random sets.
    """
    usable = np.flatnonzero(known.sum(axis=0) >= 2 + SPARE_ROWS)
    if len(usable) < 2:
        return
    # Rows are bits of one integer, so that growing a set costs next to nothing.
    masks = {x: int.from_bytes(np.packbits(known[:, x]).tobytes()) for x in usable}
    rng, seen = np.random.default_rng(0), set()
    for attempt in range(len(usable) + N_SHUFFLES):
        chosen: list[int] = []
        rows = -1
        for column in np.roll(usable, -attempt) if attempt < len(usable) else rng.permutation(usable):
            if (rows & masks[column]).bit_count() > 2 * len(chosen) + SPARE_ROWS:
                chosen.append(int(column))
                rows &= masks[column]
        if len(chosen) > 1 and frozenset(chosen) not in seen:
            seen.add(frozenset(chosen))
            yield np.array(chosen), np.flatnonzero(known[:, chosen].all(axis=1))
        if len(chosen) == len(usable) or (len(chosen) > 100 and attempt > 20):
            return


def _judged_equation(
    fields: list[Field], values: np.ndarray, logarithmic: bool, members: np.ndarray, signs: np.ndarray
) -> Equation | None:
    """The equation with these signs, if every row obeys it and would not by chance."""
    # The side with more terms comes first, and a lone column on the other is the total.
    signs = -signs if signs.sum() < 0 else signs
    members, signs = members[np.argsort(-signs, kind="stable")], -np.sort(-signs)
    # Each term may have either sign.
    most = log_chance(len(fields), len(members)) - len(members) * np.log(2)
    own, fields = complete_rows(values[:, members]), [fields[member] for member in members]
    rule = Equation([field.name for field in fields], "", signs.astype(int).tolist(), 0.0, logarithmic)
    residuals = rule.terms(own[(own > 0).all(axis=1)] if logarithmic else own) @ signs
    spread = np.quantile(residuals, [0.1, 0.5, 0.9])
    if logarithmic:
        # Of 60 and 1 / 60, the one that is a short decimal.
        factor, inverse = (_shortest(np.exp(x), np.exp(x[1])) for x in (spread, -spread[::-1]))
        inverted = _n_digits(inverse) < _n_digits(factor)
        rule = replace(rule, constant=float(-np.log(inverse) if inverted else np.log(factor)))
    else:
        rule = replace(rule, constant=_shortest(spread, np.abs(own).max()))
    for exact in (True, False):
        rule = replace(rule, exact=exact)
        if rule.confirmed(fields, own) and _supported(rule, fields, own, most):
            return replace(rule, sentence=_worded(rule))
    return None


def _n_digits(number: float) -> int:
    return len(f"{number:.15g}".replace(".", "").strip("0"))


def _shortest(spread: np.ndarray, size: float) -> float:
    """The shortest decimal near the median that lies between the outer two of three quantiles."""
    low, middle, high = spread + 1e-13 * size * np.array([-1, 0, 1])
    return next(
        (x for digits in range(-15, 16) if low <= (x := round(float(middle), digits) + 0.0) <= high),
        float(middle),
    )


def _supported(rule: Equation, fields: list[Field], values: np.ndarray, most: float) -> bool:
    """Shuffle each column in turn. The rule must then break often, and within rounding, for every column."""
    order, chances = np.random.default_rng(0).permutation(len(values)), []
    for place in range(len(fields)):
        shuffled = values.copy()
        shuffled[:, place] = values[order, place]
        chances.append((rule.obeyed(fields, shuffled).sum() + 1) / (len(values) + 1))
    beyond_chance = (len(values) - len(fields)) * np.log(min(chances)) < most
    return bool(beyond_chance and (rule.exact or np.median(chances) < 0.3))


def _worded(rule: Equation) -> str:
    left, right = (
        [x for x, own in zip(rule.columns, rule.signs, strict=True) if own == sign] for sign in (1, -1)
    )
    if not rule.logarithmic:
        right += [f"{rule.constant:.12g}"] * bool(rule.constant or not right)
    elif rule.constant or not right:
        factor, inverse = (f"{np.exp(x):.9g}" for x in (rule.constant, -rule.constant))
        left, right = (
            ([*left, inverse], right) if right and len(inverse) < len(factor) else (left, [*right, factor])
        )
    mark = " * " if rule.logarithmic else " + "
    sentence = f"{mark.join(left)} = {mark.join(right)}".replace(" + -", " - ")
    return sentence if rule.exact else f"{sentence}, but for rounding"
