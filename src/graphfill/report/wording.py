"""How the report spells numbers, names and lists, and the bounds on users' text."""

import math
import re
from collections.abc import Iterable
from datetime import date
from functools import lru_cache
from typing import Any

import numpy as np

LONGEST_NAME = 300
LONGEST_TEXT = 2000
UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff\u202a-\u202e\u2066-\u2069\ufffe\uffff]")


def clip(item: Any, length: int = LONGEST_NAME) -> str:
    """`item` on one line of bounded length, without the characters that a page or a file cannot hold."""
    text = str(item)
    return UNPRINTABLE.sub(" ", text if len(text) <= length else f"{text[: length - 1]}…")


def as_json(item: Any) -> Any:
    """`item` as strict JSON: NaN becomes None, a date its ISO spelling, and any other object its text."""
    if item is None or isinstance(item, int):
        return item
    if isinstance(item, (float, np.floating)):
        return float(f"{item:.7g}") if math.isfinite(item) else None
    if isinstance(item, dict):
        return {_key(key): as_json(part) for key, part in item.items()}
    if isinstance(item, (list, tuple, np.ndarray)):
        return [as_json(part) for part in item]
    if isinstance(item, (np.datetime64, date)):
        return None if item != item else str(np.array(item, "datetime64[s]"))
    return item.item() if isinstance(item, (np.integer, np.bool_)) else clip(item, LONGEST_TEXT)


_key = lru_cache(1024, typed=True)(clip)


def percent(share: float) -> str:
    """A share that is never rounded to all or nothing.

    >>> percent(0.004), percent(0.5), percent(0.999), percent(1)
    ('<1%', '50%', '>99%', '100%')
    """
    if 1e-9 < share < 0.005:
        return "<1%"
    return ">99%" if 0.995 <= share < 1 - 1e-9 else f"{share:z.0%}"


def value(number: float) -> str:
    """A value of the user's to about three digits. Four digits get no separator, since they may be a year.

    >>> [value(x) for x in (0.12345, 1974, 25_000, 3_140_000)]
    ['0.123', '1974', '25,000', '3.14M']
    """
    for unit, suffix in ((1e15, None), (1e12, "T"), (1e9, "B"), (1e6, "M")):
        if abs(number) >= unit:
            return f"{number / unit:.3g}{suffix}" if suffix else f"{number:.3g}"
    if abs(number) >= 10_000:
        return f"{number:,.0f}"
    return format(number, ".0f" if abs(number) >= 100 else "z.3g")


def in_words(items: Iterable[Any], most: int = 5) -> str:
    """The first few items as a sentence lists them.

    >>> in_words("abc"), in_words("abcd", most=2)
    ('a, b and c', 'a, b and 2 more')
    """
    names = [clip(item) for item in items]
    *first, last = names if len(names) <= most + 1 else [*names[:most], f"{len(names) - most:,} more"]
    return f"{', '.join(first)} and {last}" if first else last
