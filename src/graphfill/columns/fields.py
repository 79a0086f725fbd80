"""One class per kind of modelled column: how it is learned, encoded, decoded and spelt."""

import re
import unicodedata
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from graphfill.columns import tokens
from graphfill.columns.cells import MARKERS, NUMERIC_MARKERS, Cells
from graphfill.columns.dates import parse_dates, spell_dates
from graphfill.columns.numbers import NumberStyle, decimal_places, parse_numbers
from graphfill.errors import InputError

MOST_LEVELS = 2_000
MOST_ITEMS = 20_000
# No value counts for more than this many standard deviations when columns are weighted.
REACH = 3.0
BITS = {"0": 0.0, "1": 1.0, "0.0": 0.0, "1.0": 1.0, "false": 0.0, "true": 1.0}


class Entries(NamedTuple):
    """The non-zero entries of a field's block, and the rows whose value the field could encode."""

    rows: np.ndarray
    columns: np.ndarray
    values: np.ndarray
    known: np.ndarray


@dataclass
class Field:
    """A modelled table column.

    Attributes
    ----------
    name : str
    kind : "number", "date", "category", "list", "text", or "binary" for a column of a wide 0/1 block
    columns : slice
        Its place among the encoded columns.
    levels : list of str
        The category, item or word of each encoded column; empty for the other kinds.
    filled : bool
        Whether its gaps are filled. Text is never invented, nor is a column with no known value.
    wide : bool
        Whether it is part of a wide block, whose values are encoded as they stand.
    weight : float
        The factor that gives it the same say as any other field.
    """

    kind: ClassVar[str]
    markers: ClassVar[frozenset[str]] = NUMERIC_MARKERS

    name: str
    start: int = 0
    levels: list[str] = field(default_factory=list)
    wide: bool = False
    weight: float = 1.0
    empty: bool = False
    also_missing: list[str] = field(default_factory=list)
    never_missing: list[str] = field(default_factory=list)

    @property
    def filled(self) -> bool:
        return not self.empty and self.kind != "text"

    @property
    def width(self) -> int:
        return 1

    @property
    def columns(self) -> slice:
        return slice(self.start, self.start + self.width)

    @property
    def column_names(self) -> list[str]:
        return [f"{self.name}={level}" for level in self.levels] or [self.name]

    def clean(self, cells: Cells) -> Cells:
        """`cells` with this column's missing markers made blank."""
        return cells.without(self.markers.difference(self.never_missing).union(self.also_missing))

    def fitted(self, cells: Cells) -> Self:
        """This field with the statistics of these clean cells."""
        return self

    def encode(self, cells: Cells) -> Entries:
        raise NotImplementedError

    def decode(self, block: np.ndarray, rounded: bool = True) -> np.ndarray:
        """A valid value in the user's units for each row of `block`, the estimates of `columns`.

        With `rounded` false, a number or date is neither rounded nor held to the known range.
        """
        raise NotImplementedError

    def spell(self, values: np.ndarray) -> list[str]:
        """Decoded values as the column would write them."""
        return list(values)


def _single_column(values: np.ndarray) -> Entries:
    known = ~np.isnan(values)
    rows = np.flatnonzero(known & (values != 0)).astype(np.int32)
    return Entries(rows, np.zeros_like(rows), values[rows].astype(np.float32), known)


@dataclass
class Binary(Field):
    kind = "binary"

    wide: bool = True

    def parse(self, cells: Cells) -> np.ndarray:
        return np.array([BITS.get(text.lower(), np.nan) for text in cells.texts.to_pylist()])

    def encode(self, cells: Cells) -> Entries:
        return _single_column(cells.spread(self.parse(cells), np.nan))

    def decode(self, block: np.ndarray, rounded: bool = True) -> np.ndarray:
        return np.clip(np.ravel(block), 0, 1).astype(float)

    def spell(self, values: np.ndarray) -> list[str]:
        return list(pa.array(values.round(6)).cast(pa.string()).to_pylist())


@dataclass
class Scalar(Field):
    """A quantity, encoded as ``(value - centre) / scale``."""

    centre: float = 0.0
    scale: float = 1.0
    low: float = 0.0
    high: float = 0.0

    def parse(self, cells: Cells) -> np.ndarray:
        """Each distinct value as a float, or NaN if it cannot be read."""
        raise NotImplementedError

    def _rounding(self, numbers: np.ndarray) -> dict[str, Any]:
        raise NotImplementedError

    def fitted(self, cells: Cells) -> Self:
        numbers = self.parse(cells)
        numbers, counts = numbers[~np.isnan(numbers)], cells.counts[~np.isnan(numbers)]
        if not len(numbers):
            return replace(self, centre=0.0, scale=1.0, low=0.0, high=0.0, weight=1.0)
        ranged = replace(self, low=float(numbers.min()), high=float(numbers.max()), **self._rounding(numbers))
        if self.wide:
            return ranged
        centre = float(np.average(numbers, weights=counts))
        scale = float(np.sqrt(np.average((numbers - centre) ** 2, weights=counts))) or 1.0
        reined = np.minimum(np.abs(numbers - centre) / scale, REACH)
        weight = float(np.sqrt(np.average(reined**2, weights=counts))) or 1.0
        return replace(ranged, centre=centre, scale=scale, weight=weight)

    def encode(self, cells: Cells) -> Entries:
        return _single_column(cells.spread((self.parse(cells) - self.centre) / self.scale, np.nan))

    def _in_units(self, block: np.ndarray) -> np.ndarray:
        return np.ravel(block).astype(float) * self.scale + self.centre


@dataclass
class Number(Scalar):
    kind = "number"

    style: NumberStyle = field(default_factory=NumberStyle)
    places: int | None = None

    def parse(self, cells: Cells) -> np.ndarray:
        numbers = parse_numbers(cells.values, self.style.decimal)
        if np.isnan(numbers).any():
            other = parse_numbers(cells.values, "," if self.style.decimal == "." else ".")
            numbers = other if np.isnan(other).sum() < np.isnan(numbers).sum() else numbers
        infinite = np.abs(numbers) > 1e150
        if infinite.any():
            text = cells.texts[int(infinite.argmax())].as_py()
            raise InputError(
                f"Column {self.name!r} has an infinite or enormous value, {text!r}. "
                f"Pass --missing={text} if it means unknown, or --ignore the column."
            )
        return numbers

    def _rounding(self, numbers: np.ndarray) -> dict[str, Any]:
        return {"places": decimal_places(numbers)}

    def decode(self, block: np.ndarray, rounded: bool = True) -> np.ndarray:
        numbers = self._in_units(block)
        if not rounded:
            return np.maximum(numbers, 0) if self.low >= 0 else numbers
        # Estimates are single precision, so digits past a millionth of the spread are noise.
        places = 6 - int(np.floor(np.log10(self.scale))) if self.places is None else self.places
        return np.clip(numbers.round(places), self.low, self.high) + 0.0

    def spell(self, values: np.ndarray) -> list[str]:
        distinct, inverse = np.unique(values, return_inverse=True)
        return list(np.array([self.style.spell(number) for number in distinct], object)[inverse])


@dataclass
class Date(Scalar):
    kind = "date"

    spelling: str = "%Y-%m-%d"
    step: int = 1

    def parse(self, cells: Cells) -> np.ndarray:
        return parse_dates(cells.values, self.spelling)

    def _rounding(self, numbers: np.ndarray) -> dict[str, Any]:
        # Counted from the first moment, so that midnights in any time zone stay midnights.
        return {
            "step": next((step for step in (86400, 3600, 60) if not ((numbers - numbers[0]) % step).any()), 1)
        }

    def decode(self, block: np.ndarray, rounded: bool = True) -> np.ndarray:
        seconds = self._in_units(block)
        if rounded:
            steps = ((seconds - self.low) / self.step).round()
            seconds = np.clip(self.low + steps * self.step, self.low, self.high)
        return seconds.round().astype("datetime64[s]")

    def spell(self, values: np.ndarray) -> list[str]:
        return spell_dates(values, self.spelling)


def level_key(text: str) -> str:
    """One spelling for `1` and `1.0`, or for `Red` and `red`. Short codes such as `Aa` keep their case."""
    text = unicodedata.normalize("NFKC", text)
    if re.fullmatch(r"-?\d+\.0", text):
        return text[:-2]
    return text.casefold().removesuffix(".") if re.search(r"[^\W\d]{3}", text) else text


@dataclass
class Levelled(Field):
    """A column that is encoded as a column per level."""

    markers = MARKERS

    @property
    def width(self) -> int:
        return max(1, len(self.levels))

    def _block(self, cells: Cells) -> sparse.csr_array:
        """A row for each distinct value."""
        raise NotImplementedError

    def _incidence(self, owners: np.ndarray, columns: np.ndarray, n_values: int) -> sparse.csr_array:
        found = columns >= 0
        entries = np.ones(found.sum(), np.float32), (owners[found], columns[found])
        return sparse.csr_array(entries, shape=(n_values, self.width))

    def _weighted(self, cells: Cells) -> Self:
        """A copy whose weight brings the block's total variance to one, within `REACH`."""
        block, shares = self._block(cells), cells.counts / max(1, cells.counts.sum())
        variance = (shares @ block**2).sum() - ((shares @ block) ** 2).sum()
        return replace(self, weight=float(max(variance, 2 / REACH**2) ** -0.5))

    def encode(self, cells: Cells) -> Entries:
        rows = np.flatnonzero(cells.present).astype(np.int32)
        block = self._block(cells)[cells.codes[rows]].tocoo()
        return Entries(rows[block.row], block.col, block.data, cells.present & bool(self.levels))


@dataclass
class Category(Levelled):
    kind = "category"

    def fitted(self, cells: Cells) -> Self:
        spellings: dict[str, str] = {}
        texts = cells.texts.to_pylist()
        for count, text in sorted(zip(-cells.counts, texts, strict=True)):
            if count and len(spellings) < MOST_LEVELS:
                spellings.setdefault(level_key(text), text)
        return replace(self, levels=sorted(spellings.values()))._weighted(cells)

    def _block(self, cells: Cells) -> sparse.csr_array:
        place = {level_key(level): number for number, level in enumerate(self.levels)}
        columns = np.array([place.get(level_key(text), -1) for text in cells.texts.to_pylist()], int)
        return self._incidence(np.arange(len(columns)), columns, len(columns))

    def encode(self, cells: Cells) -> Entries:
        entries = super().encode(cells)
        return entries._replace(known=np.bincount(entries.rows, minlength=len(cells.codes)) > 0)

    def decode(self, block: np.ndarray, rounded: bool = True) -> np.ndarray:
        return np.array([*self.levels, None], object)[block.argmax(axis=1)]


@dataclass
class Tokenised(Levelled):
    """A column whose cells hold several levels each."""

    def _tokens(self, cells: Cells) -> tuple[np.ndarray, pa.Array]:
        raise NotImplementedError

    def _commonest(self, cells: Cells, fewest: int, most: int) -> tuple[list[str], np.ndarray]:
        """In alphabetical order, up to `most` tokens that `fewest` rows have, and how many rows have each."""
        owners, items = self._tokens(cells)
        distinct = items.unique().sort()
        pairs = np.unique(owners * len(distinct) + np.asarray(pc.index_in(items, distinct)))
        owners, columns = np.divmod(pairs, max(1, len(distinct)))
        rows = np.bincount(columns, cells.counts[owners], len(distinct))
        kept = np.sort(np.argsort(-rows, kind="stable")[: min(most, int((rows >= fewest).sum()))])
        return distinct.take(kept).to_pylist(), rows[kept]

    def _block(self, cells: Cells) -> sparse.csr_array:
        owners, items = self._tokens(cells)
        columns = np.asarray(pc.index_in(items, pa.array(self.levels, pa.string())).fill_null(-1))
        return self._incidence(owners, columns, len(cells.values)).sign()


@dataclass
class List(Tokenised):
    kind = "list"

    separator: str = tokens.BRACKETS

    def _tokens(self, cells: Cells) -> tuple[np.ndarray, pa.Array]:
        return tokens.list_items(cells.values, self.separator)

    def fitted(self, cells: Cells) -> Self:
        return replace(self, levels=self._commonest(cells, 1, MOST_ITEMS)[0])._weighted(cells)

    def decode(self, block: np.ndarray, rounded: bool = True) -> np.ndarray:
        chosen = block >= 0.5
        chosen[np.arange(len(block)), block.argmax(axis=1)] |= block.max(axis=1) > 0
        levels = np.array(self.levels, object)
        return np.fromiter((list(levels[row[: len(levels)]]) for row in chosen), object, len(block))

    def spell(self, values: np.ndarray) -> list[str]:
        return [tokens.spell_list(items, self.separator) for items in values]


@dataclass
class Text(Tokenised):
    kind = "text"

    rarity: list[float] = field(default_factory=list)

    def _tokens(self, cells: Cells) -> tuple[np.ndarray, pa.Array]:
        return tokens.words(cells.values)

    def fitted(self, cells: Cells) -> Self:
        levels, rows = self._commonest(cells, 2, MOST_LEVELS)
        rarity = 1 + np.log((1 + cells.counts.sum()) / (1 + rows))
        return replace(self, levels=levels, rarity=rarity.tolist())._weighted(cells)

    def _block(self, cells: Cells) -> sparse.csr_array:
        block = super()._block(cells)
        block.data *= np.array(self.rarity, np.float32)[block.indices]
        block.data /= np.repeat(np.sqrt((block**2).sum(axis=1)), np.diff(block.indptr))
        return block

    def decode(self, block: np.ndarray, rounded: bool = True) -> np.ndarray:
        return np.full(len(block), None)


FIELD_TYPES: dict[str, type[Field]] = {
    kind.kind: kind for kind in (Binary, Number, Date, Category, List, Text)
}
