"""Find the sets of flags of which exactly one, or at most one, is set in each row."""

from collections.abc import Iterator

import numpy as np

from graphfill.columns import Field
from graphfill.columns.rules import OneHot, Rule
from graphfill.columns.rules.choices import set_value
from graphfill.rules.finding.equations import log_chance


def find_one_hot(fields: list[Field], values: np.ndarray) -> Iterator[Rule]:
    """Grow cliques of flags that are never set together. `values` has the shape (n_rows, n_fields)."""
    known, bits = ~np.isnan(values), (values == [set_value(field) for field in fields]).astype(np.float32)
    shares = bits.sum(axis=0) / np.maximum(known.sum(axis=0), 1)
    exclusive, unused = bits.T @ bits == 0, (shares > 0) & (shares < 1)
    # A set usually stands side by side. If it does not, its common flags are the surest to belong.
    for order in (np.arange(len(fields)), np.argsort(-shares, kind="stable")):
        for start, first in enumerate(order):
            members, allowed = [first], exclusive[first] & unused & unused[first]
            while len(rest := order[start:][allowed[order[start:]]]):
                members, allowed = [*members, rest[0]], allowed & exclusive[rest[0]]
            if len(members) < 2:
                continue
            members.sort()
            own, share = known[:, members], shares[members]
            complete = own.all(axis=1)
            # With few complete rows, the shares must also add up to one within their noise.
            exact = (
                bits[complete][:, members].any(axis=1).all()
                and share.sum() > 1 - 3 / own.sum(axis=0).min() ** 0.5
            )
            # The chance that independent flags obey the rule, row by row.
            chances = own @ np.log1p(-share) + np.log(own @ (share / (1 - share)) + ~(complete & exact))
            # Many words of a bag never meet.
            if chances.sum() < log_chance(len(fields), len(members)) and (exact or not fields[first].wide):
                unused[members], names = False, [fields[member].name for member in members]
                sentence = f"{'exactly' if exact else 'at most'} one of {', '.join(names)} is set"
                yield OneHot(names, sentence, bool(exact))
