"""Numbers as people write them: `50,502`, `$58,343`, `12%`, `1.234,5`, `(20)`."""

import re
from collections import Counter
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from graphfill.columns.cells import Cells, as_text, is_numeric, is_text, matches

_SPACES = " \N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{THIN SPACE}"
_GROUPERS = _SPACES + "'\N{RIGHT SINGLE QUOTATION MARK}"
_CURRENCY = "(?:[A-Z]{0,2}[$]|[€£¥₹₩₽₺]|USD|EUR|GBP|CHF|JPY|CAD|AUD|SEK|NOK|DKK|PLN|INR|CNY|kr|zł|Kč)"
_PREFIX = f"(?:{_CURRENCY}[{_SPACES}]*)"
_SUFFIX = f"(?:[{_SPACES}]*(?:%|{_CURRENCY}))"
_SIGN = "[-+\N{MINUS SIGN}(]"
_BOUND = r"^[<>≤≥]=?\s*|\+$"
_POINT_ONLY = re.compile(r"-?(0\.\d+|\d+\.(\d\d?|\d{4,}))")
_PLAIN_NUMBER = re.compile(r"-?\d+(\.\d+)?")
_SAMPLE = 200


def _pattern(decimal: str) -> str:
    group = f"[{',' if decimal == '.' else '.'}{_GROUPERS}]"
    whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:{group}\d{{3}})+|[1-9]\d?(?:{group}\d\d)+{group}\d{{3}})"
    body = rf"(?:{whole}(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:[eE][-+]?\d+)?"
    return rf"^{_SIGN}?{_PREFIX}?{_SIGN}?{body}\)?{_SUFFIX}?\)?$"


_PATTERNS = {decimal: _pattern(decimal) for decimal in ".,"}


def plain_numbers(texts: pa.Array) -> np.ndarray | None:
    """The texts as floats, if each is spelt as a program would."""
    try:
        return np.asarray(texts.cast(pa.float64()))
    except pa.ArrowInvalid:
        return None


def parse_numbers(values: pa.Array, decimal: str = ".") -> np.ndarray:
    """Each value as a float, or NaN if it is no number."""
    if is_numeric(values.type) or pa.types.is_boolean(values.type):
        return np.asarray(values.cast(pa.float64(), safe=False))
    texts = as_text(values)
    plain = plain_numbers(texts) if decimal == "." else None
    if plain is not None:
        return plain
    # Some accounting programs put the minus last.
    texts = pc.replace_substring_regex(pc.utf8_normalize(texts, "NFKC"), r"^([\d.,]+)-$", r"-\1")
    valid = matches(texts, _PATTERNS[decimal])
    digits = pc.replace_substring_regex(texts.filter(valid), _CURRENCY, "")
    negative = matches(digits, "^[-\N{MINUS SIGN}(]")
    digits = pc.replace_substring_regex(digits, rf"^[^\d{decimal}]+|[^\d{decimal}eE+-]", "")
    numbers = np.where(matches(texts, "(?i)^[-+]?inf(inity)?$"), np.inf, np.nan)
    magnitudes = np.asarray(pc.replace_substring(digits, ",", ".").cast(pa.float64()))
    numbers[valid] = np.where(negative, -magnitudes, magnitudes)
    return numbers


def numbers_of(cells: Cells, decimal: str) -> np.ndarray:
    """`parse_numbers` of the distinct values. The result is shared, so it must not be changed."""
    return cells.cached(("numbers", decimal), lambda: parse_numbers(cells.values, decimal))


def parse_bounds(texts: pa.Array, decimal: str) -> np.ndarray:
    """A value for each text such as `<0.7`, `>100` or `100+`, and NaN for the others.

    A measurement below a positive limit counts as half of it, as is usual for a detection limit.
    """
    values = np.full(len(texts), np.nan)
    bounded = matches(texts, _BOUND)
    if bounded.any():
        texts = texts.filter(bounded)
        limits = parse_numbers(pc.replace_substring_regex(texts, _BOUND, ""), decimal)
        values[bounded] = np.where(matches(texts, "^[<≤]") & (limits > 0), limits / 2, limits)
    return np.where(np.abs(values) > 1e150, np.nan, values)


def decimal_mark(values: pa.Array) -> str | None:
    """The decimal mark under which more of the values are numbers, or None if both do equally well."""
    if not is_text(values.type):
        return None
    texts = as_text(values[:10_000])
    # Most columns are as a program wrote them, and show it in their first cells.
    if any(map(_POINT_ONLY.fullmatch, texts[:8].to_pylist())) and plain_numbers(texts) is not None:
        return "."
    n_with_point = matches(texts, _PATTERNS["."]).sum()
    n_with_comma = matches(texts, _PATTERNS[","]).sum()
    if n_with_point != n_with_comma:
        return "." if n_with_point > n_with_comma else ","
    # Beside `1.200`, a column of three decimals would have `806.000`. With `806`, the point groups thousands.
    if matches(texts, r"^\d{3}$").any():
        for group, decimal in (".,", ",."):
            if matches(texts, rf"[{group}]\d\d0$").any():
                return decimal
    return "." if matches(texts, r"[$£]\d+,\d{3}\)?$").any() else None


def decimal_places(numbers: np.ndarray) -> int | None:
    """The fewest decimals that spell every number, or None if there are more than nine."""
    head = numbers[:99]
    # What was stored in single precision is only that exact.
    single = np.abs(head).max() < 1e38 and (head.astype(np.float32) == head).all()
    precision = 1.2e-7 if single else 1e-14
    for places in range(10):
        tolerance = precision if places else 0
        if all(
            (np.abs(part.round(places) - part) <= tolerance * np.abs(part)).all() for part in (head, numbers)
        ):
            return places
    return None


@dataclass
class NumberStyle:
    """How a column spells its numbers, so that fills look like their neighbours."""

    decimal: str = "."
    grouping: str = ""
    prefix: str = ""
    suffix: str = ""
    places: int = 0

    @classmethod
    def of(cls, values: pa.Array, decimal: str) -> "NumberStyle":
        if not is_text(values.type):
            return cls(decimal)
        sample = as_text(values[:: max(1, len(values) // _SAMPLE)]).to_pylist()
        if decimal == "." and sample and all(map(_PLAIN_NUMBER.fullmatch, sample)):
            return cls(places=min(len(text.partition(".")[2]) for text in sample))
        texts = [text for text in sample if re.match(_PATTERNS[decimal], text)]
        groupers = _found(rf"\d([^\d{decimal}eE])\d{{3}}", texts)
        return cls(
            decimal,
            grouping=_commonest([mark for mark in groupers if mark]),
            prefix=_commonest(_found(rf"^{_SIGN}?({_PREFIX})", texts)),
            suffix=_commonest(_found(rf"({_SUFFIX})\)?$", texts)),
            places=min(map(len, _found(rf"[{decimal}](\d+)", texts)), default=0),
        )

    def spell(self, number: float) -> str:
        whole, _, fraction = np.format_float_positional(abs(number), trim="-").partition(".")
        fraction = fraction.ljust(self.places, "0")
        digits = f"{int(whole):,}".replace(",", self.grouping)
        if fraction:
            digits += self.decimal + fraction
        sign = "-" if number < 0 else ""
        return f"{sign}{self.prefix}{digits}{self.suffix}"


def _found(pattern: str, texts: list[str]) -> list[str]:
    """For each text, what the pattern's group holds; empty if it does not occur."""
    hits = (re.search(pattern, text) for text in texts)
    return [hit[1] if hit else "" for hit in hits]


def _commonest(options: list[str]) -> str:
    return Counter(options).most_common(1)[0][0] if options else ""
