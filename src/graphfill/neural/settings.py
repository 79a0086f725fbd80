"""Check a neural estimator's arguments before any work starts."""

from numbers import Integral, Real
from typing import Any

import numpy as np

from graphfill.errors import InputError


def require_counts(model: Any, minimum: int, *names: str) -> None:
    """Each named argument is a whole number of at least `minimum`."""
    for name in names:
        value = getattr(model, name)
        if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < minimum:
            raise InputError(f"`{name}` must be a whole number of at least {minimum}, not {value!r}.")


def require_below(model: Any, limit: float, *names: str) -> None:
    """Each named argument is a number from zero up to, but not including, `limit`."""
    for name in names:
        value = getattr(model, name)
        if not isinstance(value, Real) or not 0 <= float(value) < limit:
            bound = "finite" if np.isinf(limit) else f"below {limit:g}"
            raise InputError(f"`{name}` must be a number, at least 0 and {bound}, not {value!r}.")


def require_choice(model: Any, name: str, *choices: str) -> None:
    """The named argument is one of `choices`."""
    if getattr(model, name) not in choices:
        raise InputError(f"`{name}` must be one of {', '.join(choices)}, not {getattr(model, name)!r}.")
