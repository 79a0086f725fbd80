"""A column of numbers, and one of durations or times of day, which are numbers of seconds."""

import math
from dataclasses import dataclass, field, replace
from typing import ClassVar, Self

import numpy as np

from graphfill.columns.cells import Cells
from graphfill.columns.clocks import ClockStyle, parse_clocks
from graphfill.columns.dates import DAY
from graphfill.columns.fields.scalars import Scalar, nearest
from graphfill.columns.numbers import NumberStyle, decimal_places, numbers_of, parse_bounds
from graphfill.columns.scales import PLAIN, Scale, choose_scale, rank_scale_through

# A column takes only its known values if they are this few, and each has this many rows.
MOST_CHOICES = 100
ROWS_A_CHOICE = 3
# Codes that single precision cannot hold are listed in the model, up to this many.
MOST_LISTED_CODES = 20_000
# A column may be circular if it spans this share of a period. Eight points of the compass span 7/8.
LEAST_TURN = 0.85
# A later table has drifted if its spread differs by this factor, which takes so many values to judge,
DRIFTED_SPREAD = 7
FEWEST_FOR_SPREAD = 20
# or if this share of its cells lie beyond the fitted range by more than that range's length.
DRIFTED_SHARE = 0.05


@dataclass
class Number(Scalar):
    """A column of quantities.

    Attributes
    ----------
    places : int or None
        The number of decimals that spells every known value, unless that is many.
    choices : list of float
        If the column repeats a few values, as a price list does, those. A fill is then one of them.
    may_be_code : bool
        Whether it has whole numbers, and most rows share theirs with another, as with the number of an
        office. Then each known value has an encoded value of its own, and decodes to exactly itself.
    period : float or None
        The length of a full turn, if its range is that of a direction or a time of day.
    is_rescaled : bool
        Whether its `drift` is that of the whole column, and not of some values.
    """

    kind = "number"
    periods: ClassVar[tuple[float, ...]] = (360.0, math.tau)

    style: NumberStyle = field(default_factory=NumberStyle)
    places: int | None = None
    choices: list[float] = field(default_factory=list)
    may_be_code: bool = False
    period: float | None = None
    is_rescaled: bool = field(default=False, compare=False)

    def parse(self, cells: Cells) -> np.ndarray:
        numbers = numbers_of(cells, self.style.decimal)
        if not np.isnan(numbers).any():
            return numbers
        other = numbers_of(cells, "," if self.style.decimal == "." else ".")
        return other if np.isnan(other).sum() < np.isnan(numbers).sum() else numbers

    def measured(self, cells: Cells) -> np.ndarray:
        numbers = self.parse(cells)
        unread = np.isnan(numbers)
        if unread.any():
            numbers = numbers.copy()
            numbers[unread] = parse_bounds(cells.texts.filter(unread), self.style.decimal)
        return numbers

    def _choose_scale(self, kept: np.ndarray) -> Scale:
        return PLAIN if self.wide or not len(kept) else choose_scale(kept)

    def _learn_values(self, cells: Cells, kept: np.ndarray) -> None:
        spelt = self.parse(cells)
        spelt = spelt[(kept[0] <= spelt) & (spelt <= kept[-1])]
        self.places = decimal_places(spelt if len(spelt) else kept)
        if self.places is not None and kept[0] not in spelt:
            # Half of a limit such as <0.7 may have a decimal more than the column has.
            self.low = float(np.ceil(kept[0] * 10**self.places - 1e-6) / 10**self.places)
        if self.wide:
            return
        starts = np.flatnonzero(np.diff(kept, prepend=-np.inf))
        distinct = kept[starts]
        counts = np.diff(starts, append=len(kept))
        self.choices = distinct.tolist() if self._is_price_list(distinct, counts) else []
        self.period = next((period for period in self.periods if self._spans(period)), None)
        mostly_shared = 2 * counts[counts > 1].sum() > len(kept)
        if self.may_be_code and mostly_shared and not (distinct % 1).any():
            self.may_be_code = self._keep_apart(distinct, kept)
        else:
            self.may_be_code = False

    def _is_price_list(self, distinct: np.ndarray, counts: np.ndarray) -> bool:
        if not 1 < len(distinct) <= MOST_CHOICES or counts.min() < ROWS_A_CHOICE:
            return False
        # Rounding alone reaches the values of a full run, such as 1 to 5.
        return self.places is None or bool(np.diff(distinct).max() > 1.5 * self.resolution)

    def _spans(self, period: float) -> bool:
        """Whether the range is most of one turn, which starts at zero or has it in the middle."""
        # Pi may have been rounded up.
        turn = 1.001 * period
        from_zero = self.low >= 0 and self.high <= turn
        around_zero = max(-self.low, self.high) <= turn / 2
        # Small counts are no radians.
        fine_enough = self.resolution < period / 10
        return (from_zero or around_zero) and fine_enough and self.high - self.low >= LEAST_TURN * period

    def _keep_apart(self, codes: np.ndarray, kept: np.ndarray) -> bool:
        """Make each code decode to itself, and say whether that could be done.

        Large codes are lost in single precision. They become `choices`, and if some still fall together,
        each becomes a knot of the rank scale.
        """
        if self._round_trips(codes):
            return True
        if len(codes) > MOST_LISTED_CODES:
            return False
        self.choices = codes.tolist()
        if not self._round_trips(codes):
            self._standardise(kept, rank_scale_through(codes, kept))
        return self._round_trips(codes)

    def _round_trips(self, values: np.ndarray) -> bool:
        return np.array_equal(self.decode(self.standardised(values).astype(np.float32)), values)

    def angles(self, block: np.ndarray) -> np.ndarray:
        """Encoded values of a column with a `period`, as radians."""
        assert self.period is not None
        return self.in_units(block) * math.tau / self.period

    def from_angles(self, radians: np.ndarray) -> np.ndarray:
        """The inverse of `angles`, modulo the period. A direction outside the range takes its nearer end."""
        assert self.period is not None
        start = (self.low + self.high - self.period) / 2
        values = start + (radians * self.period / math.tau - start) % self.period
        return self.standardised(np.clip(values, self.low, self.high))

    def compared(self, cells: Cells) -> Self:
        ordered = self.ordered(cells)
        if not len(ordered):
            return self
        if self._on_another_scale(ordered):
            drift = (
                f"Column {self.name!r} is on a very different scale from the fit's: its median is "
                f"{np.median(ordered):.4g}, and the fit saw {self.describe()}. Check its unit."
            )
            return replace(self, drift=drift, is_rescaled=True)
        fenced = replace(super().compared(cells), is_rescaled=False)
        n_far = np.count_nonzero(self.is_far(fenced.usable(ordered)))
        if n_far > max(1, DRIFTED_SHARE * len(ordered)):
            fenced.drift = (
                f"Column {self.name!r} has {n_far:,} values far outside the fit's, which were "
                f"{self.describe()}. Check its unit."
            )
        return fenced

    def is_far(self, values: np.ndarray) -> np.ndarray:
        """Whether each value lies beyond the fitted range by more than that range's length."""
        length = self.high - self.low
        return (values < self.low - length) | (values > self.high + length)

    def _on_another_scale(self, ordered: np.ndarray) -> bool:
        """Whether the median is far outside the fitted range, or the spread is very different."""
        fitted_width = float(np.ptp(self.in_units(np.array([-1.0, 1.0]))))
        below, median, above = np.quantile(ordered, [0.16, 0.5, 0.84])
        if not self.low - fitted_width <= median <= self.high + fitted_width:
            return True
        if above == below or np.count_nonzero(np.diff(ordered)) < FEWEST_FOR_SPREAD:
            return False
        return not fitted_width / DRIFTED_SPREAD < above - below < fitted_width * DRIFTED_SPREAD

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
        # Adding zero turns -0.0 into 0.0.
        return values.round(self.decimals) + 0.0

    def decode(self, block: np.ndarray, rounded: bool = True) -> np.ndarray:
        if not rounded:
            return np.maximum(self.in_units(block), 0 if self.low >= 0 else -np.inf)
        if self.choices:
            choices = np.array(self.choices)
            # The choice that is nearest on the column's scale.
            numbers = nearest(choices, self.in_units(nearest(self.standardised(choices), np.ravel(block))))
        else:
            numbers = self.in_units(block)
        return np.clip(self.rounded(numbers), self.low, self.high) + 0.0

    def spell(self, values: np.ndarray) -> list[str]:
        distinct, inverse = np.unique(values, return_inverse=True)
        return list(np.array([self._spelt(number) for number in distinct], object)[inverse])

    def _spelt(self, number: float) -> str:
        return self.style.spell(number)

    def describe(self) -> str:
        if self.wide:
            return super().describe()
        scale = {"plain": "", "log": ", on a logarithmic scale", "rank": ", by rank"}[self.scale.name]
        return self._range_in_words() + scale

    def _range_in_words(self) -> str:
        # A year has no thousands separator.
        form = ".7g" if max(-self.low, self.high) < 10_000 else ",.12g"
        return f"{self.low:{form}} to {self.high:{form}}"


@dataclass
class Duration(Number):
    """Durations or times of day, as seconds. To a method it is a number like any other.

    Attributes
    ----------
    clock : ClockStyle
        How a column of text spells them.
    step : int
        The longest of a day, an hour and a minute that divides every known value, or else 1.
    """

    periods = (float(DAY),)

    clock: ClockStyle = field(default_factory=ClockStyle)
    step: int = 1

    @property
    def saved_kind(self) -> str:
        return "duration"

    def parse(self, cells: Cells) -> np.ndarray:
        key = ("clocks", self.clock.pair_is_hours)
        return cells.cached(key, lambda: parse_clocks(cells.values, self.clock.pair_is_hours))

    def measured(self, cells: Cells) -> np.ndarray:
        return self.parse(cells)

    def _learn_values(self, cells: Cells, kept: np.ndarray) -> None:
        self.step = next((step for step in (DAY, 3600, 60) if not (kept % step).any()), 1)
        super()._learn_values(cells, kept)

    @property
    def resolution(self) -> float:
        return self.step if self.step > 1 else super().resolution

    def rounded(self, values: np.ndarray) -> np.ndarray:
        if self.step > 1:
            return (values / self.step).round() * self.step + 0.0
        return super().rounded(values)

    def _spelt(self, number: float) -> str:
        return self.clock.spell(number)

    def _shown(self, value: float) -> str:
        return self.clock.spell(value)

    def _range_in_words(self) -> str:
        return f"{self.clock.spell(self.low)} to {self.clock.spell(self.high)}"
