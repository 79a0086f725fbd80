"""How the report spells numbers, names and lists, and the bounds on users' text."""

import math
import re
from collections.abc import Iterable
from datetime import date
from typing import Any

import numpy as np

LONGEST_NAME = 60
LONGEST_TEXT = 2000


def clip(value: Any, length: int = LONGEST_NAME) -> str:
    """`value` on one line of bounded length, without the characters that a page or a file cannot hold."""
    text = str(value)
    text = text if len(text) <= length else f"{text[: length - 1]}…"
    return re.sub("[\x00-\x1f\x7f-\x9f\ud800-\udfff\u202a-\u202e\u2066-\u2069\ufffe\uffff]", " ", text)


def plain(value: Any) -> Any:
    """`value` as strict JSON: NaN becomes None, a date its ISO spelling, and any other object its text."""
    if isinstance(value, dict):
        return {clip(key, LONGEST_TEXT): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple | np.ndarray):
        return [plain(item) for item in value]
    if isinstance(value, float | np.floating):
        return float(f"{value:.7g}") if math.isfinite(value) else None
    if isinstance(value, np.datetime64 | date):
        return None if value != value else str(np.array(value, "datetime64[s]"))
    value = value.item() if isinstance(value, np.integer | np.bool_) else value
    return value if isinstance(value, int | None) else clip(value, LONGEST_TEXT)


def percent(share: float) -> str:
    """A share that is never rounded to all or nothing.

    >>> percent(0.004), percent(0.5), percent(0.999), percent(1)
    ('<1%', '50%', '>99%', '100%')
    """
    return "<1%" if 1e-9 < share < 0.005 else ">99%" if 0.995 <= share < 1 - 1e-9 else f"{share:z.0%}"


def number(value: float | str) -> str:
    """About three significant digits, and all the digits of a whole part."""
    if isinstance(value, str):
        return value
    return f"{value:,.0f}" if 100 <= abs(value) < 1e12 else f"{value:z.3g}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def listed(items: Iterable[Any], most: int = 5) -> str:
    """
    >>> listed("abc"), listed("abcd", most=2)
    ('a, b and c', 'a, b and 2 more')
    """
    names = [clip(item) for item in items]
    *first, last = names if len(names) <= most + 1 else [*names[:most], f"{len(names) - most:,} more"]
    return f"{', '.join(first)} and {last}" if first else last
