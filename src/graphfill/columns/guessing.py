"""Decide what one column is, from its cells and its name."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from graphfill.columns import hints as words
from graphfill.columns import tokens
from graphfill.columns.cells import (
    MARKERS,
    NUMERIC_MARKERS,
    Cells,
    is_clock,
    is_list,
    is_numeric,
    is_temporal,
    is_text,
    matches,
)
from graphfill.columns.clocks import ClockStyle, parse_clocks
from graphfill.columns.dates import column_spelling
from graphfill.columns.fields import BITS, Category, Date, Duration, Field, List, Number, Text
from graphfill.columns.hints import Hints
from graphfill.columns.markers import markers_that_are_values
from graphfill.columns.neighbours import neighbours_agree
from graphfill.columns.numbers import NumberStyle, numbers_of, parse_bounds, parse_numbers
from graphfill.errors import InputError

# A kind is judged on so many distinct values, and a few of them rule out most kinds.
JUDGED_VALUES = 5_000
SCREENED_VALUES = 30
# A few values that end in `3+` are the answers of a form.
MOST_FORM_ANSWERS = 12
# With fewer rows, it says nothing that a column has two values, or that its words do not repeat.
FEWEST_TELLING_ROWS = 10
LARGEST_EXACT_INTEGER = 2**53

_VECTOR = r"^\[\s*-?\d+\.\d*([eE][-+]?\d+)?([\s,]+-?\d+\.\d*([eE][-+]?\d+)?)+\s*\]$"
_UNDETECTED = r"(?i)^((<|below)\s*(l?lo[dq]|lq|[mr]?dl|rl)|n\.?d\.?|bdl|bl[dq]|bql|trace|not detected)$"
_ADDRESS = r"(?i)^([a-z]+://|www\.|\.{1,2}/)\S+$|^\S+\.(jpe?g|png|gif|svg|html?|pdf)$"

# An unfitted field, or why the column is only carried along.
FieldOrReason = Field | str


def is_bits(cells: Cells) -> bool:
    if not 0 < len(cells.values) <= len(BITS) or pa.types.is_nested(cells.values.type):
        return False
    return all(text.lower() in BITS for text in cells.texts.to_pylist())


class ColumnEvidence:
    """The evidence on one column.

    Parameters
    ----------
    decimal : the column's decimal mark
    links : pairs of linked rows, of shape (2, n_pairs)
    blank_gaps : whether the file leaves the gaps among its numbers blank

    Attributes
    ----------
    bare : the cells without anything that could mark a missing number
    """

    def __init__(
        self, name: str, cells: Cells, hints: Hints, *, decimal: str, links: np.ndarray, blank_gaps: bool
    ) -> None:
        self.name = name
        self.cells = cells
        self.hints = hints
        self.decimal = decimal
        self.links = links
        self.blank_gaps = blank_gaps
        self.bare = cells.without(NUMERIC_MARKERS.union(hints.missing))
        self.stored = cells.values.type
        self.n_distinct = len(self.bare.values)
        self.n_known = int(self.bare.counts.sum())
        self.words = hints.words_of(name)
        self.last_word = self.words[-1]

    def guess(self) -> FieldOrReason:
        kind = self.hints.kinds.get(self.name)
        if kind is not None:
            return self._as_asked(kind)
        if is_list(self.stored) and not pa.types.is_nested(self.stored.value_type):
            has_items = self.n_distinct and not pa.types.is_null(self.stored.value_type)
            return List(self.name) if has_items else "empty"
        if not self.n_distinct:
            return self._guess_words()
        is_plain = is_text(self.stored) or is_numeric(self.stored) or pa.types.is_boolean(self.stored)
        if not (is_plain or is_temporal(self.stored) or is_clock(self.stored)):
            return f"holds {self.stored}"
        if is_bits(self.bare):
            return Category(self.name) if self.n_distinct > 1 else "constant"
        return self._guess_quantity() or self._guess_words()

    def _as_asked(self, kind: str) -> FieldOrReason:
        if kind == "identifier":
            return "as asked"
        if kind == "key":
            return Category(self.name, never_missing=sorted(MARKERS - {""}))
        if kind == "number":
            return self._duration(share=0.5) or self._number(share=0) or self._refuse("numbers")
        if kind == "date":
            return self._date(compact=True, named=True) or self._refuse("dates")
        if kind == "string":
            compact = self.last_word not in words.KEY_WORDS
            moments = self.n_distinct > 1 and (self._date(compact=compact) or self._duration(share=0.9))
            return moments or self._guess_words()
        return self._words_as(kind)

    def _refuse(self, what: str) -> Field:
        example = f"it has {self.bare.texts[0].as_py()!r}" if self.n_distinct else "it is empty"
        raise InputError(f"Column {self.name!r} cannot be read as {what}: {example}. Change its --kind.")

    def _guess_quantity(self) -> FieldOrReason | None:
        # A tenth of the cells may be stray words, and in a short column one may.
        share = min(0.9, 0.999 - 1 / self.n_known) if self.n_known >= 5 else 0.9
        number = self._number(share)
        quantity = number or self._duration(share) or self._date()
        if quantity is not None and self.n_distinct == 1:
            return "constant"
        if number is None:
            return quantity
        numbers = numbers_of(self.bare, self.decimal)
        finite = numbers[np.isfinite(numbers)]
        if not len(finite) or (finite % 1).any():
            return None if self._has_dotted_codes() else number
        number.may_be_code = True
        return self._guess_integers(finite) or number

    def _has_dotted_codes(self) -> bool:
        """Such as `01.1` and `01.10`. Numbers are padded with zeros only to one width."""
        if not is_text(self.stored):
            return False
        texts = self.bare.texts[:JUDGED_VALUES]
        padded = texts.filter(matches(texts, r"^0\d+(\.\d+)?$"))
        return len({len(text) for text in padded.to_pylist()}) > 1

    def _number(self, share: float) -> Number | None:
        """The column as numbers, if `share` of its cells are numbers or limits such as `<0.7`."""
        if pa.types.is_temporal(self.stored):
            return None
        if self.n_distinct < JUDGED_VALUES:
            read = ~np.isnan(numbers_of(self.bare, self.decimal))
        else:
            read = ~np.isnan(parse_numbers(self.bare.values[:JUDGED_VALUES], self.decimal))
        if not read.any():
            return None
        if not read.all():
            texts = self.bare.texts[:JUDGED_VALUES]
            is_form_scale = len(texts) <= MOST_FORM_ANSWERS and matches(texts, r"\d ?\+$").any()
            if is_form_scale and share > 0:
                # The answers 0, 1, 2 and 3+ are levels, however few rows have the last.
                return None
            limits = ~np.isnan(parse_bounds(texts, self.decimal))
            if self._share_of(read | limits | matches(texts, _UNDETECTED)) < share:
                return None
        return Number(self.name, style=NumberStyle.of(self.bare.values, self.decimal))

    def _duration(self, share: float) -> Duration | None:
        """The column as durations or times of day, if `share` of its cells are such."""
        if is_text(self.stored):
            if not matches(self.bare.texts[:SCREENED_VALUES], r"^-?(PT)?\d+ ?[:dhmsHMS.]").any():
                return None
            if self._share_of(~np.isnan(parse_clocks(self.bare.values[:JUDGED_VALUES]))) < share:
                return None
        elif not is_clock(self.stored):
            return None
        return Duration(self.name, clock=ClockStyle.of(self.bare.values))

    def _share_of(self, chosen: np.ndarray) -> float:
        """Among the rows that hold one of the first distinct values, the share that hold a chosen one."""
        counts = self.bare.counts[: len(chosen)]
        return float(counts[chosen].sum() / counts.sum())

    def _date(self, compact: bool = False, named: bool = False) -> Date | None:
        if is_temporal(self.stored):
            return Date(self.name)
        named = named or not words.DATE_WORDS.isdisjoint(self.words)
        spelling = column_spelling(self.name, self.bare, self.hints.date_order, compact=compact, named=named)
        return Date(self.name, spelling=spelling) if spelling else None

    def _guess_integers(self, integers: np.ndarray) -> FieldOrReason | None:
        """What a column with these distinct whole numbers is, if it is no quantity."""
        codes = Category(self.name, coded=True)
        two_valued = self.n_distinct == 2 and self.n_known >= FEWEST_TELLING_ROWS
        # One negative value may stand for "none" among codes or dates.
        if np.count_nonzero(integers < 0) > 1:
            return codes if two_valued else None
        named_as_key = self.last_word in words.KEY_WORDS and self.words[0] != "year"
        date = self._date(compact=True) if integers.max() > 1e5 and not named_as_key else None
        if date is not None:
            return date
        mostly_distinct = self.n_distinct >= 0.9 * self.n_known
        padded = is_text(self.stored) and matches(self.bare.texts, r"^0\d\d+$").any()
        if padded or named_as_key:
            return "a number that identifies" if mostly_distinct and not self._is_shared() else codes
        if mostly_distinct:
            return self._guess_serials(integers)
        too_long = integers.max() > LARGEST_EXACT_INTEGER
        return codes if two_valued or too_long or self.last_word in words.CLASS_WORDS else None

    def _guess_serials(self, integers: np.ndarray) -> str | None:
        """Why integers that hardly repeat only number their rows, if they do."""
        if self.name.startswith("__index_level_"):
            return "a row number"
        if len(integers) < self.n_known:
            return None
        counts_up = len(integers) > 2 and integers[0] < 20 and (np.diff(integers) > 0).all()
        if counts_up and self.last_word in words.COUNTER_WORDS:
            return "a row number"
        lowest = integers.min()
        serials = (lowest >= 10**7 and integers.max() < 1.5 * lowest) or lowest > LARGEST_EXACT_INTEGER
        is_time = self.last_word in words.DATE_WORDS | words.STAMP_WORDS
        return "a number that identifies" if serials and self.n_known >= 20 and not is_time else None

    def _is_shared(self) -> bool:
        return neighbours_agree(self.bare.codes, self.links)

    def _spared_markers(self) -> list[str]:
        """The markers that are values in this column of words."""
        if self.hints.typed:
            return []
        asked = MARKERS.intersection(self.hints.not_missing)
        return sorted(asked.union(markers_that_are_values(self.cells, self.blank_gaps)))

    def _word_cells(self, spared: list[str]) -> Cells:
        markers = frozenset() if self.hints.typed else MARKERS.difference(spared)
        return self.cells.without(markers.union(self.hints.missing))

    def _words_as(self, kind: str) -> FieldOrReason:
        spared = self._spared_markers()
        cells = self._word_cells(spared)
        if not len(cells.values):
            return "empty"
        if kind == "list":
            return List(self.name, separator=tokens.likeliest_separator(_sample(cells)), never_missing=spared)
        return (Text if kind == "text" else Category)(self.name, never_missing=spared)

    def _guess_words(self) -> FieldOrReason:
        cells = self._word_cells(self._spared_markers())
        n_distinct = pc.count_distinct(cells.texts).as_py()
        if n_distinct <= 1:
            return "constant" if n_distinct else "empty"
        sample = _sample(cells)
        separator = tokens.likeliest_separator(sample)
        if matches(sample, _ADDRESS).mean() > 0.8:
            return "addresses"
        if separator == tokens.BRACKETS and matches(sample, _VECTOR).mean() > 0.8:
            return "vectors as text; give each entry a column"
        if self.name.endswith("[]") or tokens.looks_like_list(sample, separator):
            return self._words_as("list")
        kind = self._kind_of_words(sample, n_distinct, n_known=int(cells.counts.sum()))
        return "nearly every value is different" if kind == "identifier" else self._words_as(kind)

    def _kind_of_words(self, sample: pa.Array, n_distinct: int, n_known: int) -> str:
        n_words = np.asarray(pc.count_substring_regex(sample, r"\S+"))
        varied = n_distinct > 0.5 * n_known
        are_names = self.last_word in words.NAME_WORDS | words.KEY_WORDS
        if n_words.mean() >= 8 and (varied or n_distinct > 20):
            return "text"
        if n_words.mean() >= 2.5 and (varied or n_distinct > 100):
            n_capitalised = np.asarray(pc.count_substring_regex(sample, r"(^|\s)[^\s\p{Ll}]")).sum()
            if self.last_word in words.PROSE_WORDS or (n_capitalised < 0.6 * n_words.sum() and not are_names):
                return "text"
        hardly_repeat = n_distinct >= 0.8 * n_known and (are_names or n_known >= FEWEST_TELLING_ROWS)
        return "identifier" if hardly_repeat and not self._is_shared() else "category"


def _sample(cells: Cells) -> pa.Array:
    """Evenly spaced distinct values, without the empty text that a typed source may hold."""
    texts = cells.texts[:: max(1, len(cells.values) // JUDGED_VALUES)]
    written = texts.filter(pc.not_equal(texts, ""))
    return written if len(written) else texts
