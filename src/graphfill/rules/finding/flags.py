"""Find the sets of flags of which exactly one, or at most one, is set in each row."""

from collections.abc import Iterator

import numpy as np

from graphfill.columns import Field
from graphfill.columns.floats import set_value
from graphfill.columns.rules import OneHot
from graphfill.rules.finding.chance import log_chance


def find_one_hot(fields: list[Field], values: np.ndarray) -> Iterator[OneHot]:
    """Grow cliques of flags that are never set together. `values` has the shape (n_rows, n_fields)."""
    known = ~np.isnan(values)
    bits = (values == [set_value(field) for field in fields]).astype(np.float32)
    shares = bits.sum(axis=0) / np.maximum(known.sum(axis=0), 1)
    exclusive = bits.T @ bits == 0
    unused = (shares > 0) & (shares < 1)
    # A set usually stands side by side. If it does not, its common flags are the surest to belong.
    for order in (np.arange(len(fields)), np.argsort(-shares, kind="stable")):
        for start, first in enumerate(order):
            if not unused[first]:
                continue
            members = _clique(order[start:], exclusive, unused)
            if len(members) < 2:
                continue
            exact = _one_is_always_set(bits[:, members], known[:, members], shares[members])
            chance = _log_chance_of_exclusion(known[:, members], shares[members], exact)
            # Many words of a bag never meet.
            if chance < log_chance(len(fields), len(members)) and (exact or not fields[first].wide):
                unused[members] = False
                names = [fields[member].name for member in members]
                sentence = f"{'exactly' if exact else 'at most'} one of {', '.join(names)} is set"
                yield OneHot(names, sentence=sentence, exact=exact)


def _clique(order: np.ndarray, exclusive: np.ndarray, unused: np.ndarray) -> list[int]:
    """The first flag of `order`, and each later one that excludes all that were taken before it."""
    members = []
    rest = order[unused[order]]
    while len(rest):
        members.append(int(rest[0]))
        rest = rest[exclusive[rest[0], rest]]
    return sorted(members)


def _one_is_always_set(bits: np.ndarray, known: np.ndarray, shares: np.ndarray) -> bool:
    """With few complete rows, the shares must also add up to one within three standard errors."""
    in_complete_rows = bits[known.all(axis=1)].any(axis=1).all()
    fewest_known = known.sum(axis=0).min()
    return bool(in_complete_rows and shares.sum() > 1 - 3 / fewest_known**0.5)


def _log_chance_of_exclusion(known: np.ndarray, shares: np.ndarray, exact: bool) -> float:
    """The chance that independent flags, set in these `shares` of the rows, obey the rule in every row."""
    log_none_set = known @ np.log1p(-shares)
    # Relative to the chance that none is set.
    one_set = known @ (shares / (1 - shares))
    must_be_set = known.all(axis=1) & exact
    return float((log_none_set + np.log(np.where(must_be_set, one_set, one_set + 1))).sum())
