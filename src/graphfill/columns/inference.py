"""Decide what each column of a table is."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from graphfill.columns import tokens
from graphfill.columns.cells import (
    MARKERS,
    NUMERIC_MARKERS,
    Cells,
    is_list,
    is_numeric,
    is_text,
    markers_that_are_values,
    matches,
)
from graphfill.columns.dates import date_formats, is_temporal, parse_dates
from graphfill.columns.decimals import Decimals
from graphfill.columns.fields import BITS, Binary, Category, Date, Field, List, Number, Text
from graphfill.columns.numbers import NumberStyle, parse_numbers
from graphfill.errors import InputError

KINDS = ("number", "category", "list", "text", "date", "identifier")
WIDE_BITS = 20
WIDE_COUNTS = 100
SAMPLE = 5_000

_KEYS = {"id", "uid", "uuid", "guid", "key", "code", "zip", "zipcode", "postcode", "fips", "isbn", "phone"}
_KEYS |= {"zip5", "postal", "plz"}
_NAMES = {"name", "label", "username", "email", "url"}
_CLASSES = {"class", "category", "type", "group", "cluster", "community", "label"}
_PROSE = {"text", "description", "bio", "abstract", "comment", "comments", "notes", "summary", "title"}
_COUNTERS = {"", "unnamed", "index", "row", "column1"}
_TIMES = {"date", "day", "dob", "birthdate"}
_STAMPS = {"time", "timestamp", "ts", "at", "created", "updated", "epoch"}
_VECTOR = r"^\[\s*-?\d+\.\d*([eE][-+]?\d+)?([\s,]+-?\d+\.\d*([eE][-+]?\d+)?)+\s*\]$"
_ADDRESS = r"(?i)^([a-z]+://|www\.|\.{1,2}/)\S+$|^\S+\.(jpe?g|png|gif|svg|html?|pdf)$"


@dataclass
class Hints:
    """What the user says about the columns. `kinds` overrides the guess, column by column."""

    kinds: Mapping[str, str] = field(default_factory=dict)
    missing: Sequence[str] = ()
    not_missing: Sequence[str] = ()
    date_order: str | None = None


def infer_fields(
    columns: Mapping[str, Cells], hints: Hints, decimals: Decimals
) -> tuple[list[Field], dict[str, str]]:
    """The unfitted field of each modelled column, and for each other column why it is only carried along."""
    missing = [marker.strip().lower() for marker in hints.missing]
    bare = {name: cells.without(NUMERIC_MARKERS.union(missing)) for name, cells in columns.items()}
    free = {name: cells for name, cells in bare.items() if name not in hints.kinds}
    bits = {name for name, cells in free.items() if _is_bits(cells)}
    hints = replace(hints, missing=missing)
    counts = _count_columns(free, bits, decimals)
    fields: list[Field] = []
    carried = {}
    for name, cells in columns.items():
        guess: Field | str
        if name in counts:
            guess = Number(name, wide=True, style=NumberStyle(decimals.mark(bare[name].values)))
        elif name in bits and len(bits) >= WIDE_BITS:
            guess = Binary(name)
        else:
            guess = _Column(name, cells, bare[name], hints, decimals).guess()
        if isinstance(guess, Number):
            decimals.require_settled(name, bare[name].values)
        if isinstance(guess, str):
            carried[name] = guess
        else:
            guess.also_missing = missing
            fields.append(guess)
    return fields, carried


def _is_bits(cells: Cells) -> bool:
    return 0 < len(cells.values) <= len(BITS) and all(
        text.lower() in BITS for text in cells.texts.to_pylist()
    )


def _count_columns(columns: Mapping[str, Cells], bits: set[str], decimals: Decimals) -> set[str]:
    """The columns of a bag of words with counts or weights: many, never negative and mostly zero."""
    if len(columns) < WIDE_COUNTS:
        return set()
    found = set()
    for name, cells in columns.items():
        if name not in bits and len(cells.values) and not pa.types.is_nested(cells.values.type):
            numbers = parse_numbers(cells.values, decimals.mark(cells.values))
            if (numbers >= 0).all() and cells.counts[numbers == 0].sum() > 0.5 * cells.counts.sum():
                found.add(name)
    return found | bits if len(found) >= WIDE_COUNTS else set()


class _Column:
    """The evidence on one column. `bare` lacks every marker; `cells` keeps those that may be categories."""

    def __init__(self, name: str, cells: Cells, bare: Cells, hints: Hints, decimals: Decimals) -> None:
        self.name, self.raw, self.bare, self.hints = name, cells, bare, hints
        self.decimal = decimals.mark(bare.values)
        spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name.split(":")[0] or name).lower()
        self.last_word = ["", *re.findall(r"[^\W_]+", spaced)][-1]

    def guess(self) -> Field | str:
        kind = self.hints.kinds.get(self.name)
        stored = self.bare.values.type
        if kind == "identifier":
            return "as asked"
        if kind == "number":
            return self._number() or self._refuse("numbers")
        if kind == "date":
            return self._date() or self._refuse("dates")
        if kind is None and is_list(stored):
            return List(self.name) if len(self.bare.values) else "empty"
        if kind is None and len(self.bare.values):
            if not (is_text(stored) or is_numeric(stored) or is_temporal(stored) or stored == pa.bool_()):
                return f"holds {stored}"
            if _is_bits(self.bare):
                return Category(self.name) if len(self.bare.values) > 1 else "constant"
            if quantity := self._guess_quantity():
                return quantity
        return self._guess_words(kind)

    def _refuse(self, what: str) -> Field:
        example = f": it has {self.bare.texts[0].as_py()!r}" if len(self.bare.values) else ": it is empty"
        raise InputError(f"Column {self.name!r} cannot be read as {what}{example}. Change its --kind.")

    def _share_read(self, parsed: np.ndarray) -> float:
        return float(
            self.bare.counts[: len(parsed)][~np.isnan(parsed)].sum()
            / max(1, self.bare.counts[: len(parsed)].sum())
        )

    def _number(self, share: float = 1e-9) -> Number | None:
        if self._share_read(parse_numbers(self.bare.values[:SAMPLE], self.decimal)) < share:
            return None
        return Number(self.name, style=NumberStyle.of(self.bare.values, self.decimal))

    def _date(self) -> Date | None:
        if is_temporal(self.bare.values.type):
            return Date(self.name)
        texts = self.bare.texts
        formats = date_formats(texts)
        by_order = {
            order: [form for form in formats if form.startswith(f"%{order[0]}")] for order in ("dmy", "mdy")
        }
        if by_order["dmy"] and by_order["mdy"]:
            order = self.hints.date_order or ("dmy" if "%d.%m" in by_order["dmy"][0] else None)
            day_first, month_first = (parse_dates(texts, forms[0]) for forms in by_order.values())
            if order is None and (differs := np.abs(day_first - month_first) > 0).any():
                example = texts[int(differs.argmax())].as_py()
                raise InputError(
                    f"Column {self.name!r} has dates such as {example!r}, in which "
                    "the day may be first or second. Pass --date-order dmy or --date-order mdy."
                )
            formats = by_order[order or "dmy"]
        return Date(self.name, spelling=formats[0]) if formats else None

    def _guess_quantity(self) -> Field | str | None:
        # A tenth of the cells may be stray words, and in a short column one may.
        n_known = int(self.bare.counts.sum())
        share = min(0.9, 0.999 - 1 / n_known) if n_known >= 5 else 0.9
        number = None if is_temporal(self.bare.values.type) else self._number(share)
        quantity = self._date() if number is None or self.last_word in _TIMES else None
        if (quantity or number) and len(self.bare.values) == 1:
            return "constant"
        if quantity or number is None:
            return quantity
        numbers = parse_numbers(self.bare.values, self.decimal)
        numbers = numbers[np.isfinite(numbers)]
        if not len(numbers) or (numbers % 1).any() or numbers.min() < 0:
            return number
        distinct = len(self.bare.values) >= 0.9 * n_known
        padded = is_text(self.bare.values.type) and matches(self.bare.texts, r"^0\d\d+$").any()
        if padded or self.last_word in _KEYS:
            return "a number that identifies" if distinct else Category(self.name)
        unique = len(numbers) == n_known >= 20
        counter = self.last_word in _COUNTERS and (np.diff(numbers) > 0).all() and numbers[0] < 20
        if (counter and len(numbers) == n_known > 2) or self.name.startswith("__index_level_"):
            return "a row number"
        serials = numbers.min() >= 10**7 and numbers.max() < 1.5 * numbers.min()
        if unique and (serials or numbers.min() > 2**53) and self.last_word not in _TIMES | _STAMPS:
            return "a number that identifies"
        return Category(self.name) if self.last_word in _CLASSES and not distinct else number

    def _guess_words(self, kind: str | None) -> Field | str:
        asked = MARKERS.intersection(marker.strip().lower() for marker in self.hints.not_missing)
        spared = sorted(asked.union(markers_that_are_values(self.raw)))
        cells = self.raw.without(MARKERS.difference(spared).union(self.hints.missing))
        if not len(cells.values):
            return "empty"
        sample = cells.texts[:: max(1, len(cells.values) // SAMPLE)]
        separator = tokens.likeliest_separator(sample)
        if kind is None:
            n_distinct = pc.count_distinct(cells.texts).as_py()
            if n_distinct == 1:
                return "constant"
            if matches(sample, _ADDRESS).mean() > 0.8:
                return "addresses"
            if separator == tokens.BRACKETS and matches(sample, _VECTOR).mean() > 0.8:
                return "vectors as text; give each entry a column"
            listed = self.name.endswith("[]") or tokens.looks_like_list(sample, separator)
            kind = "list" if listed else self._kind_of_words(sample, n_distinct, int(cells.counts.sum()))
        if kind == "identifier":
            return "nearly every value is different"
        if kind == "list":
            return List(self.name, separator=separator, never_missing=spared)
        return (Text if kind == "text" else Category)(self.name, never_missing=spared)

    def _kind_of_words(self, sample: pa.Array, n_distinct: int, n_known: int) -> str:
        lengths = np.asarray(pc.count_substring_regex(sample, r"\S+"))
        capitals = np.asarray(pc.count_substring_regex(sample, r"(^|\s)[^\s\p{Ll}]")).sum() / lengths.sum()
        varied = n_distinct > 0.5 * n_known
        names = self.last_word in _NAMES | _KEYS
        if lengths.mean() >= 8 and (varied or n_distinct > 20):
            return "text"
        prose = self.last_word in _PROSE or (capitals < 0.6 and not names)
        if prose and lengths.mean() >= 2.5 and (varied or n_distinct > 100):
            return "text"
        if n_distinct >= 0.8 * n_known and (names or n_known >= 10):
            return "identifier"
        return "category"
