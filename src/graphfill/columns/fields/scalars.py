"""Fields that are encoded as one column: numbers, dates and the 0/1 columns of a wide block."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pyarrow as pa

from graphfill.columns.cells import Cells
from graphfill.columns.dates import DAY, parse_dates, spell_dates
from graphfill.columns.fields.base import CLIP, FIELD_KEYS, Entries, Field
from graphfill.columns.numbers import NumberStyle, decimal_places, numbers_of, parse_bounds
from graphfill.columns.outliers import find_fences
from graphfill.columns.scales import PLAIN, Scale, choose_scale
from graphfill.utils.records import saved_as
from graphfill.utils.wording import counted

BITS = {"0": 0.0, "1": 1.0, "0.0": 0.0, "1.0": 1.0, "false": 0.0, "true": 1.0}
NAMED_OUTLIERS = 3
# A value whose square could overflow is always an outlier. Infinity is saved as the larger of these.
ENORMOUS, INFINITE = 1e150, 1e307
# A column takes only its known values if they are this few, and each has this many rows.
MOST_CHOICES, ROWS_A_CHOICE = 100, 3
_SCALAR_KEYS = (
    *FIELD_KEYS,
    "scale",
    "centre",
    "spread",
    "low",
    "high",
    "lower_fence",
    "upper_fence",
    "outliers",
    "n_outliers",
)


def _single_column(values: np.ndarray) -> Entries:
    known = ~np.isnan(values)
    rows = np.flatnonzero(known & (values != 0)).astype(np.int32)
    return Entries(rows, np.zeros(len(rows), np.int32), values[rows].astype(np.float32), known)


@saved_as(*FIELD_KEYS)
@dataclass
class Binary(Field):
    """A column of a wide 0/1 block. Its fills are scores."""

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
    """A quantity, encoded as ``(scale.forward(value) - centre) / spread``. A date's value is its seconds.

    Attributes
    ----------
    low, high : float
        The range of the values that the model uses.
    lower_fence, upper_fence : float or None
        A value at or beyond one is an outlier: it stays in its cell, and the model takes it as unknown.
    outliers, n_outliers : list of float, int
        A few of the outliers, and how many cells held one at the fit.
    """

    scale: Scale = PLAIN
    centre: float = 0.0
    spread: float = 1.0
    low: float = 0.0
    high: float = 0.0
    lower_fence: float | None = None
    upper_fence: float | None = None
    outliers: list[float] = field(default_factory=list)
    n_outliers: int = 0

    def parse(self, cells: Cells) -> np.ndarray:
        """Each distinct value as a float, or NaN if it spells none."""
        raise NotImplementedError

    def measured(self, cells: Cells) -> np.ndarray:
        """Each distinct value as the model takes it, outliers included."""
        return self.parse(cells)

    def usable(self, values: np.ndarray) -> np.ndarray:
        """`values` with NaN for the outliers."""
        values = np.where(np.abs(values) < ENORMOUS, values, np.nan)
        if self.lower_fence is not None:
            values = np.where(values <= self.lower_fence, np.nan, values)
        return values if self.upper_fence is None else np.where(values >= self.upper_fence, np.nan, values)

    def ordered(self, cells: Cells) -> np.ndarray:
        """The measured value of every row that has one, in rising order."""
        values = self.measured(cells).clip(-INFINITE, INFINITE)
        return np.sort(np.repeat(values, np.where(np.isnan(values), 0, cells.counts)))

    def fences(self, ordered: np.ndarray) -> tuple[float | None, float | None]:
        """`find_fences`, but for the values that the user has declared not to be missing."""
        if self.wide:
            return None, None
        texts = [text.upper() for text in self.never_missing]
        spared = self.parse(Cells.of(pa.array(texts))).tolist() if texts else []
        return find_fences(ordered[np.abs(ordered) < ENORMOUS], spared, dates=self.kind == "date")

    def fitted(self, cells: Cells) -> Self:
        ordered = self.ordered(cells)
        lower, upper = self.fences(ordered)
        first = np.searchsorted(ordered, -ENORMOUS if lower is None else lower, "right")
        kept = ordered[first : np.searchsorted(ordered, ENORMOUS if upper is None else upper)]
        found: dict[str, Any] = {"scale": PLAIN, "centre": 0.0, "spread": 1.0, "weight": 1.0}
        found |= {"low": 0.0, "high": 0.0}
        if len(kept):
            found |= {"low": float(kept[0]), "high": float(kept[-1]), **self._rounding(cells, kept)}
        if len(kept) and not self.wide:
            scale = choose_scale(kept) if self.kind == "number" else PLAIN
            scaled = scale.forward(kept)
            centre = float(scaled.sum()) / len(kept)
            spread = _root_mean_square(scaled - centre) if kept[0] < kept[-1] else 1.0
            weight = _root_mean_square(np.minimum(np.abs(scaled - centre) / spread, CLIP))
            found |= {"scale": scale, "centre": centre, "spread": spread, "weight": weight}
        fitted = replace(self, lower_fence=lower, upper_fence=upper, **found)
        return fitted._with_outliers(ordered) if len(kept) < len(ordered) or self.n_outliers else fitted

    def compared(self, cells: Cells) -> tuple[Self, list[str]]:
        """A copy that also leaves out the new outliers of a later table's clean cells, and notes on them."""
        ordered = self.ordered(cells)
        if not len(ordered):
            return self, []
        if self.kind == "number" and self._on_another_scale(ordered):
            return self, [
                f"Column {self.name!r} is on a very different scale from the fit's: its median is "
                f"{np.median(ordered):.4g}, and the fit saw {self.describe()}. Check its unit."
            ]
        lower, upper = self.fences(ordered)
        # What lay within the range at the fit is no outlier now.
        lower = lower if lower is not None and lower < self.low else None
        upper = upper if upper is not None and upper > self.high else None
        fenced = replace(
            self,
            lower_fence=max((x for x in (lower, self.lower_fence) if x is not None), default=None),
            upper_fence=min((x for x in (upper, self.upper_fence) if x is not None), default=None),
        )
        return fenced._with_outliers(ordered), []

    def _on_another_scale(self, ordered: np.ndarray) -> bool:
        """Whether the median is far outside the fitted range, or the spread differs sevenfold."""
        width = float(np.ptp(self.in_units(np.array([-1.0, 1.0]))))
        below, median, above = np.quantile(ordered, [0.16, 0.5, 0.84])
        if not self.low - width <= median <= self.high + width:
            return True
        varied = above > below and np.count_nonzero(np.diff(ordered)) >= 20
        return bool(varied and not width / 7 < above - below < 7 * width)

    def _with_outliers(self, ordered: np.ndarray) -> Self:
        """A copy with the outliers among these values."""
        outliers = ordered[np.isnan(self.usable(ordered))]
        named = sorted(set(outliers.tolist()), key=abs)[:NAMED_OUTLIERS]
        return replace(self, outliers=named, n_outliers=len(outliers))

    def _rounding(self, cells: Cells, kept: np.ndarray) -> dict[str, Any]:
        raise NotImplementedError

    def standardised(self, values: np.ndarray) -> np.ndarray:
        """Values in the user's units as they are encoded. `in_units` is the inverse."""
        return (self.scale.forward(values) - self.centre) / self.spread

    def in_units(self, block: np.ndarray) -> np.ndarray:
        """Estimates of shape (n_rows,) or (n_rows, 1) as unrounded values of shape (n_rows,)."""
        return self.scale.inverse(np.ravel(block).astype(float) * self.spread + self.centre)

    @property
    def resolution(self) -> float:
        """The step between two values that the column could spell."""
        raise NotImplementedError

    def rounded(self, values: np.ndarray) -> np.ndarray:
        """The nearest values that the column could spell."""
        raise NotImplementedError

    def encode(self, cells: Cells) -> Entries:
        return _single_column(cells.spread(self.standardised(self.usable(self.measured(cells))), np.nan))

    def _shown(self, value: float) -> str:
        return f"{value * np.inf if abs(value) >= INFINITE else value:.15g}"

    def remarks(self) -> list[str]:
        if not self.n_outliers:
            return []
        values = [self._shown(value) for value in self.outliers]
        cells = counted(self.n_outliers, "cell")
        reverse = f", and --not-missing={values[0]} uses them" if abs(self.outliers[0]) < ENORMOUS else ""
        return [
            f"Column {self.name!r} has {cells} far from the rest ({', '.join(values)}), kept but left out of "
            f"the model. --missing={values[0]} makes them gaps{reverse}."
        ]


def nearest(options: np.ndarray, values: np.ndarray) -> np.ndarray:
    """For each of `values`, the nearest of the rising `options`."""
    return options[np.searchsorted((options[1:] + options[:-1]) / 2, values)]


def _root_mean_square(values: np.ndarray) -> float:
    return float(values @ values / len(values)) ** 0.5 or 1.0


@saved_as(*_SCALAR_KEYS, "style", "places", "choices")
@dataclass
class Number(Scalar):
    """A column of quantities.

    Attributes
    ----------
    places : int or None
        The number of decimals that spells every known value, unless that is many.
    choices : list of float
        If the column repeats a few values, as a price list does, those. A fill is then one of them.
    """

    kind = "number"

    style: NumberStyle = field(default_factory=NumberStyle)
    places: int | None = None
    choices: list[float] = field(default_factory=list)

    def parse(self, cells: Cells) -> np.ndarray:
        numbers = numbers_of(cells, self.style.decimal)
        if np.isnan(numbers).any():
            other = numbers_of(cells, "," if self.style.decimal == "." else ".")
            numbers = other if np.isnan(other).sum() < np.isnan(numbers).sum() else numbers
        return numbers

    def measured(self, cells: Cells) -> np.ndarray:
        numbers = self.parse(cells)
        if (unread := np.isnan(numbers)).any():
            numbers = numbers.copy()
            numbers[unread] = parse_bounds(cells.texts.filter(unread), self.style.decimal)
        return numbers

    def _rounding(self, cells: Cells, kept: np.ndarray) -> dict[str, Any]:
        spelt = self.parse(cells)
        spelt = spelt[(kept[0] <= spelt) & (spelt <= kept[-1])]
        places = decimal_places(spelt if len(spelt) else kept)
        # Half of a limit may have a decimal more than the column has.
        low = (
            kept[0]
            if places is None or kept[0] in spelt
            else np.ceil(kept[0] * 10**places - 1e-6) / 10**places
        )
        starts = np.flatnonzero(np.diff(kept, prepend=-np.inf))
        listed = 1 < len(starts) <= MOST_CHOICES and not self.wide
        # Rounding alone reaches the values of a full run, such as 1 to 5.
        listed = listed and (places is None or np.diff(kept).max() > 1.5 * 10.0**-places)
        listed = listed and np.diff(starts, append=len(kept)).min() >= ROWS_A_CHOICE
        return {"places": places, "low": float(low), "choices": kept[starts].tolist() if listed else []}

    @property
    def decimals(self) -> int:
        """The decimals of a fill. Estimates are single precision, so a millionth of the spread is noise."""
        if self.places is not None:
            return self.places
        below, above = self.in_units(np.array([-0.5, 0.5]))
        return 6 - int(np.floor(np.log10(above - below or 1.0)))

    @property
    def resolution(self) -> float:
        return 10.0**-self.decimals

    def rounded(self, values: np.ndarray) -> np.ndarray:
        return values.round(self.decimals) + 0.0

    def decode(self, block: np.ndarray, rounded: bool = True) -> np.ndarray:
        numbers = self.in_units(block)
        if rounded and self.choices:
            numbers = self.in_units(nearest(self.standardised(np.array(self.choices)), np.ravel(block)))
            # The rank scale keeps only some of the values apart.
            numbers = nearest(np.array(self.choices), numbers)
        if rounded:
            return np.clip(self.rounded(numbers), self.low, self.high) + 0.0
        return np.maximum(numbers, 0) if self.low >= 0 else numbers

    def spell(self, values: np.ndarray) -> list[str]:
        distinct, inverse = np.unique(values, return_inverse=True)
        return list(np.array([self.style.spell(number) for number in distinct], object)[inverse])

    def describe(self) -> str:
        if self.wide:
            return super().describe()
        # A year has no thousands separator.
        form = ".7g" if max(-self.low, self.high) < 10_000 else ",.12g"
        scale = {"plain": "", "log": ", on a logarithmic scale", "rank": ", by rank"}[self.scale.name]
        return f"{self.low:{form}} to {self.high:{form}}{scale}"


@saved_as(*_SCALAR_KEYS, "spelling", "step")
@dataclass
class Date(Scalar):
    """`step` is the longest of a day, an hour, a minute and a second that divides the known intervals."""

    kind = "date"

    spelling: str = "%Y-%m-%d"
    step: int = 1

    def parse(self, cells: Cells) -> np.ndarray:
        return cells.cached(("dates", self.spelling), lambda: parse_dates(cells.values, self.spelling))

    def _rounding(self, cells: Cells, kept: np.ndarray) -> dict[str, Any]:
        # Counted from the first moment, so that midnights in any time zone stay midnights.
        elapsed = kept - kept[0]
        return {"step": next((step for step in (DAY, 3600, 60) if not (elapsed % step).any()), 1)}

    @property
    def resolution(self) -> float:
        return self.step

    def rounded(self, values: np.ndarray) -> np.ndarray:
        return self.low + ((values - self.low) / self.step).round() * self.step

    def decode(self, block: np.ndarray, rounded: bool = True) -> np.ndarray:
        seconds = self.in_units(block)
        if rounded:
            seconds = np.clip(self.rounded(seconds), self.low, self.high)
        return seconds.round().astype("datetime64[s]")

    def spell(self, values: np.ndarray) -> list[str]:
        return spell_dates(values, self.spelling)

    def _shown(self, value: float) -> str:
        moment = np.array([value]).astype("datetime64[s]")
        return spell_dates(moment, self.spelling.replace("%Y", str(moment[0])[:4]))[0]

    def describe(self) -> str:
        return " to ".join(str(np.datetime64(int(end), "s"))[:10] for end in (self.low, self.high))
