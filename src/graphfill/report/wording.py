"""How the report spells numbers, names and lists, and the bounds on users' text."""

import dataclasses
import math
import re
from collections.abc import Iterable
from datetime import date
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd

LONGEST_SHOWN_NAME = 300
LONGEST_SHOWN_TEXT = 2000
UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff\u202a-\u202e\u2066-\u2069\ufffe\uffff]")
LARGE_UNITS = {"T": 1e12, "B": 1e9, "M": 1e6}


def clip(item: Any, length: int = LONGEST_SHOWN_NAME) -> str:
    """`item` on one line of bounded length, without the characters that a page or a file cannot hold."""
    text = str(item)
    if len(text) > length:
        text = text[: length - 1] + "…"
    return UNPRINTABLE.sub(" ", text)


def as_json(item: Any) -> Any:
    """`item` as strict JSON, with a record as a dict."""
    if isinstance(item, dict):
        return {_json_key(key): as_json(part) for key, part in item.items()}
    if isinstance(item, (list, tuple, np.ndarray)):
        return [as_json(part) for part in item]
    if dataclasses.is_dataclass(item):
        return as_json(vars(item))
    return _json_scalar(item)


# Tens of thousands of cards repeat the same few keys.
_json_key = lru_cache(1024, typed=True)(clip)


def _json_scalar(item: Any) -> Any:
    """NaN becomes None, a date its ISO spelling, and any other object its text."""
    if item is None or isinstance(item, int):
        return item
    if isinstance(item, (float, np.floating)):
        return float(f"{item:.7g}") if math.isfinite(item) else None
    if isinstance(item, (np.integer, np.bool_)):
        return item.item()
    if isinstance(item, (np.datetime64, date)):
        return None if pd.isna(item) else str(np.array(item, "datetime64[s]"))
    return clip(item, LONGEST_SHOWN_TEXT)


def percent(share: float) -> str:
    """A share that is never rounded to all or nothing.

    >>> percent(0.004), percent(0.5), percent(0.999), percent(1)
    ('<1%', '50%', '>99%', '100%')
    """
    if 1e-9 < share < 0.005:
        return "<1%"
    if 0.995 <= share < 1 - 1e-9:
        return ">99%"
    return f"{share:z.0%}"


def spelt_score(score: float | None) -> str:
    """A score that is never rounded to a perfect one.

    >>> spelt_score(0.5), spelt_score(0.999), spelt_score(1)
    ('0.50', '>0.99', '1.00')
    """
    if score is None:
        return "\N{EN DASH}"
    return ">0.99" if 0.995 <= score < 1 else f"{score:z.2f}"


def short_number(number: float) -> str:
    """A value of the user's to about three digits. Four digits get no separator, since they may be a year.

    >>> [short_number(x) for x in (0.12345, 1974, 25_000, 3_140_000)]
    ['0.123', '1974', '25,000', '3.14M']
    """
    size = abs(number)
    if size < 100 or size >= 1e15:
        return f"{number:z.3g}"
    for suffix, unit in LARGE_UNITS.items():
        if size >= unit:
            return f"{number / unit:.3g}{suffix}"
    return f"{number:,.0f}" if size >= 10_000 else f"{number:.0f}"


def in_words(items: Iterable[Any], most: int = 5) -> str:
    """The first few items as a sentence lists them.

    >>> in_words("abc"), in_words("abcd", most=2)
    ('a, b and c', 'a, b and 2 more')
    """
    names = [clip(item) for item in items]
    if len(names) > most + 1:
        names = [*names[:most], f"{len(names) - most:,} more"]
    if len(names) == 1:
        return names[0]
    return f"{', '.join(names[:-1])} and {names[-1]}"
