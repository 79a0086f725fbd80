"""Check an argument before any work starts. `name` is what the message calls it, with its flag if any."""

import math
import os
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

from graphfill.errors import InputError


def check_count(name: str, value: Any, least: int = 1) -> int:
    """`value` as an integer of at least `least`."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        wanted = "a positive whole number" if least == 1 else f"a whole number of at least {least}"
        raise InputError(f"{name} must be {wanted}, not {value!r}.")
    return int(value)


def check_number(name: str, value: Any, *, below: float = math.inf, most: float = math.inf) -> float:
    """`value` as a finite float of at least 0, under `below` and not over `most`."""
    is_number = isinstance(value, Real) and not isinstance(value, bool)
    if is_number and 0 <= float(value) < below and float(value) <= most:
        return float(value)
    if most < below:
        bound = f"at most {most:g}"
    elif math.isinf(below):
        bound = "finite"
    else:
        bound = f"below {below:g}"
    raise InputError(f"{name} must be a number, at least 0 and {bound}, not {value!r}.")


def check_choice(name: str, value: Any, choices: Collection[Any]) -> None:
    """`value` is one of `choices`."""
    if value not in choices:
        shown = (text if text.isalnum() else repr(text) for text in map(str, choices))
        raise InputError(f"{name} must be one of {', '.join(shown)}, not {value!r}.")


def check_path(value: Any) -> None:
    """`value` is a path, and not a frame that was meant for another function."""
    if not isinstance(value, str | os.PathLike):
        raise TypeError(f"Expected a path, not {type(value).__name__}. For frames, use Graph.from_frames.")
