"""Decide what each column of a table is."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from graphfill.columns import tokens
from graphfill.columns.cells import (
    MARKERS,
    NUMERIC_MARKERS,
    Cells,
    is_list,
    is_numeric,
    is_temporal,
    is_text,
    markers_that_are_values,
    matches,
)
from graphfill.columns.codes import FEW_LEVELS, LEAST_AGREEMENT, agreement_of, are_codes, linked_rows
from graphfill.columns.dates import compact_formats, date_formats, parse_dates
from graphfill.columns.decimals import Decimals
from graphfill.columns.fields import BITS, Binary, Category, Date, Field, List, Number, Scalar, Text
from graphfill.columns.numbers import NumberStyle, numbers_of, parse_bounds, parse_numbers
from graphfill.columns.outliers import find_fences
from graphfill.errors import InputError

KINDS = ("number", "category", "list", "text", "date", "identifier")
WIDE_BITS = 20
WIDE_COUNTS = 100
SAMPLE = 5_000

_KEYS = {"id", "uid", "uuid", "guid", "key", "code", "zip", "zipcode", "postcode", "fips", "isbn", "phone"}
_KEYS |= {"zip5", "postal", "plz"}
_NAMES = {"name", "label", "username", "email", "url"}
_CLASSES = {"class", "category", "type", "group", "cluster", "community", "label"}
_AMOUNTS = {"n", "num", "count", "total", "qty", "quantity", "amount", "size", "age", "years", "months"}
_AMOUNTS |= {"days", "hours", "price", "cost", "salary", "income", "score", "rating", "stars", "weight"}
_AMOUNTS |= {"height", "year", "population"}
_PROSE = {"text", "description", "bio", "abstract", "comment", "comments", "notes", "summary", "title"}
_COUNTERS = {"", "unnamed", "index", "row", "column1"}
_TIMES = {"date", "day", "dob", "birthdate"}
_STAMPS = {"time", "timestamp", "ts", "at", "created", "updated", "epoch"}
_VECTOR = r"^\[\s*-?\d+\.\d*([eE][-+]?\d+)?([\s,]+-?\d+\.\d*([eE][-+]?\d+)?)+\s*\]$"
_UNDETECTED = r"(?i)^((<|below)\s*(l?lo[dq]|lq|[mr]?dl|rl)|n\.?d\.?|bdl|bl[dq]|bql|trace|not detected)$"
_ADDRESS = r"(?i)^([a-z]+://|www\.|\.{1,2}/)\S+$|^\S+\.(jpe?g|png|gif|svg|html?|pdf)$"


@dataclass
class Hints:
    """What the user or the file says about the columns.

    `kinds` overrides the guess, column by column. Beside `KINDS` it takes "string", for a declared string,
    which may be anything but a number, and "key", for a category whose cells are all values.
    `own_names` gives a column that is called TYPE.COLUMN the name that it has in its own table.
    """

    kinds: Mapping[str, str] = field(default_factory=dict)
    missing: Sequence[str] = ()
    not_missing: Sequence[str] = ()
    date_order: str | None = None
    own_names: Mapping[str, str] = field(default_factory=dict)


def infer_fields(
    columns: Mapping[str, Cells], hints: Hints, decimals: Decimals, adjacency: sparse.csr_array | None = None
) -> tuple[list[Field], dict[str, str]]:
    """The unfitted field of each modelled column, and for each other column why it is only carried along.

    `adjacency`, symmetric and of shape (n_rows, n_rows), helps to tell codes from quantities.
    """
    hints = replace(hints, missing=_lowered(hints.missing), not_missing=_lowered(hints.not_missing))
    markers = NUMERIC_MARKERS.union(hints.missing)
    bare = {name: cells.without(markers) for name, cells in columns.items()}
    free = {name: cells for name, cells in bare.items() if name not in hints.kinds}
    bits = {name for name, cells in free.items() if _is_bits(cells)}
    counts, links = _count_columns(free, bits, decimals), linked_rows(adjacency)
    fields: list[Field] = []
    carried = {}
    for name, cells in columns.items():
        guess: Field | str
        if name in counts:
            guess = Number(name, wide=True, style=NumberStyle(decimals.mark(bare[name].values)))
        elif name in bits and len(bits) >= WIDE_BITS:
            guess = Binary(name)
        else:
            guess = _Column(name, cells, bare[name], hints, decimals.mark(bare[name].values), links).guess()
        if isinstance(guess, Number):
            decimals.require_settled(name, bare[name].values)
        if isinstance(guess, Scalar):
            guess.never_missing = [text for text in hints.not_missing if text not in NUMERIC_MARKERS]
        if isinstance(guess, str):
            carried[name] = guess
        else:
            guess.also_missing = list(hints.missing)
            fields.append(guess)
    return fields, carried


def adapt_field(field: Field, cells: Cells, hints: Hints, decimals: Decimals) -> tuple[Field, list[str]]:
    """A fitted field for a later table's column, and notes on that column.

    It takes the column's spelling, and leaves out its new outliers.
    """
    if hints.missing:
        field = replace(
            field, also_missing=list(dict.fromkeys([*field.also_missing, *_lowered(hints.missing)]))
        )
    cells = field.clean(cells)
    if not isinstance(field, Scalar) or field.wide or field.empty or not len(cells.values):
        return field, []
    if isinstance(field, Number):
        mark = decimals.settled(cells.values) or field.style.decimal
        field = replace(field, style=NumberStyle.of(cells.values, mark))
    elif isinstance(field, Date):
        order = hints.date_order or {"%d": "dmy", "%m": "mdy"}.get(field.spelling[:2])
        spelling = _date_spelling(field.name, cells, order, compact=True, named=True)
        field = replace(field, spelling=spelling or field.spelling)
    return field.compared(cells)


def _lowered(markers: Sequence[str]) -> list[str]:
    return [marker.strip().lower() for marker in markers]


def _date_spelling(name: str, cells: Cells, order: str | None, compact: bool, named: bool) -> str | None:
    """The format of a column's dates. `compact` allows bare digits, and `named` asks less of those."""
    if is_temporal(cells.values.type):
        return None
    texts = cells.texts
    formats = compact_formats(numbers_of(cells, "."), named) if compact else []
    formats = formats or (date_formats(texts) if is_text(cells.values.type) else [])
    day_first, month_first = ([form for form in formats if form.startswith(lead)] for lead in ("%d", "%m"))
    if day_first and month_first:
        order = order or ("dmy" if "%d.%m" in day_first[0] else None)
        if order is None:
            differs = np.abs(parse_dates(texts, day_first[0]) - parse_dates(texts, month_first[0])) > 0
            if differs.any():
                raise InputError(
                    f"Column {name!r} has dates such as {texts[int(differs.argmax())].as_py()!r}, in which "
                    "the day may be first or second. Pass --date-order dmy or --date-order mdy."
                )
        formats = month_first if order == "mdy" else day_first
    return formats[0] if formats else None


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
            numbers = numbers_of(cells, decimals.mark(cells.values))
            if (numbers >= 0).all() and cells.counts[numbers == 0].sum() > 0.5 * cells.counts.sum():
                found.add(name)
    return found | bits if len(found) >= WIDE_COUNTS else set()


class _Column:
    """The evidence on one column. `bare` lacks every marker; `cells` keeps those that may be categories."""

    def __init__(
        self, name: str, cells: Cells, bare: Cells, hints: Hints, decimal: str, links: np.ndarray
    ) -> None:
        self.name, self.raw, self.bare, self.hints = name, cells, bare, hints
        self.decimal, self.links = decimal, links
        name = hints.own_names.get(name, name)
        # Neo4j's headers are name:type.
        spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name.split(":")[0] or name).lower()
        self.words = re.findall(r"[^\W_]+", spaced) or [""]
        self.last_word = self.words[-1]

    def guess(self) -> Field | str:
        kind = self.hints.kinds.get(self.name)
        stored = self.bare.values.type
        if kind == "identifier":
            return "as asked"
        if kind == "key":
            return Category(self.name, never_missing=sorted(MARKERS - {""}))
        if kind == "number":
            return self._number() or self._refuse("numbers")
        if kind == "date":
            return self._date(compact=True, named=True) or self._refuse("dates")
        if kind == "string":
            date = self._date(compact=self.last_word not in _KEYS) if len(self.bare.values) > 1 else None
            return date or self._guess_words(None)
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

    def _number(self, share: float = 1e-9) -> Number | None:
        """The column as numbers, if `share` of its cells are numbers or limits such as `<0.7`."""
        values, counts = self.bare.values[:SAMPLE], self.bare.counts[:SAMPLE]
        numbers = (
            numbers_of(self.bare, self.decimal)
            if len(values) < SAMPLE
            else parse_numbers(values, self.decimal)
        )
        read = ~np.isnan(numbers)
        if not read.any():
            return None
        if not read.all():
            texts = self.bare.texts[:SAMPLE]
            # A few values that end in `3+` are the answers of a form.
            form = matches(texts, r"\+$") & (len(texts) <= FEW_LEVELS)
            read |= (~np.isnan(parse_bounds(texts, self.decimal)) & ~form) | matches(texts, _UNDETECTED)
            if counts[read].sum() < share * counts.sum():
                return None
        return Number(self.name, style=NumberStyle.of(self.bare.values, self.decimal))

    def _date(self, compact: bool = False, named: bool = False) -> Date | None:
        if is_temporal(self.bare.values.type):
            return Date(self.name)
        named = named or not _TIMES.isdisjoint(self.words)
        spelling = _date_spelling(self.name, self.bare, self.hints.date_order, compact, named)
        return Date(self.name, spelling=spelling) if spelling else None

    def _guess_quantity(self) -> Field | str | None:
        # A tenth of the cells may be stray words, and in a short column one may.
        n_known = int(self.bare.counts.sum())
        share = min(0.9, 0.999 - 1 / n_known) if n_known >= 5 else 0.9
        number = None if is_temporal(self.bare.values.type) else self._number(share)
        quantity = number or self._date()
        if quantity and len(self.bare.values) == 1:
            return "constant"
        if number is None:
            return quantity
        numbers = numbers_of(self.bare, self.decimal)
        whole = numbers[np.isfinite(numbers)]
        # One negative value may stand for "none" among codes or dates.
        if not len(whole) or (whole % 1).any() or np.count_nonzero(whole < 0) > 1:
            return number
        keyed = self.last_word in _KEYS and self.words[0] != "year"
        if whole.max() > 1e5 and not keyed and (date := self._date(compact=True)):
            return date
        distinct = len(self.bare.values) >= 0.9 * n_known
        padded = is_text(self.bare.values.type) and matches(self.bare.texts, r"^0\d\d+$").any()
        if padded or keyed:
            return (
                "a number that identifies"
                if distinct and not self._shared()
                else Category(self.name, coded=True)
            )
        unique = len(whole) == n_known >= 20
        counter = self.last_word in _COUNTERS and (np.diff(whole) > 0).all() and whole[0] < 20
        if (counter and len(whole) == n_known > 2) or self.name.startswith("__index_level_"):
            return "a row number"
        serials = whole.min() >= 10**7 and whole.max() < 1.5 * whole.min()
        if unique and (serials or whole.min() > 2**53) and self.last_word not in _TIMES | _STAMPS:
            return "a number that identifies"
        coded = not distinct and (self.last_word in _CLASSES or self._are_codes(numbers, number.style))
        return Category(self.name, coded=True) if coded else number

    def _are_codes(self, numbers: np.ndarray, style: NumberStyle) -> bool:
        """A unit, a limit such as `<5` or a name such as `age` shows a quantity; else the data decide."""
        if style.prefix or style.suffix or style.grouping or {self.words[0], self.last_word} & _AMOUNTS:
            return False
        if not np.isfinite(numbers).all() or numbers.max() > 2**53 or self.bare.counts.sum() < 10:
            return False
        # A sentinel says nothing of the kind.
        lower, upper = find_fences(np.sort(np.repeat(numbers, self.bare.counts)))
        kept = (numbers > (-1 if lower is None else lower)) & (numbers >= 0) & (numbers < (upper or np.inf))
        levels, places = np.unique(numbers[kept]), np.full(len(numbers), -1)
        places[kept] = np.searchsorted(levels, numbers[kept])
        counts = np.bincount(places[kept], self.bare.counts[kept])
        # Counts that only go down to -1, or signs, are no codes for having three other values.
        plain = len(levels) > 3 or lower is not None or numbers.min() >= 0
        return plain and are_codes(levels, counts, self._linked(places))

    def _linked(self, places: np.ndarray) -> np.ndarray:
        """`places` of the values at both ends of each link, of shape (2, n_pairs), where neither is -1."""
        pairs = np.append(places, -1)[self.bare.codes[self.links]]
        return pairs[:, (pairs >= 0).all(axis=0)]

    def _shared(self) -> bool:
        """Whether neighbours share values, which they do with a postcode and not with a key of their own."""
        return agreement_of(self._linked(np.arange(len(self.bare.values)))) > LEAST_AGREEMENT

    def _guess_words(self, kind: str | None) -> Field | str:
        asked = MARKERS.intersection(self.hints.not_missing)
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
        if n_distinct >= 0.8 * n_known and (names or n_known >= 10) and not self._shared():
            return "identifier"
        return "category"
