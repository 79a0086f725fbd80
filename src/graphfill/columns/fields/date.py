"""A column of dates, with or without a time."""

from dataclasses import dataclass

import numpy as np

from graphfill.columns.cells import Cells
from graphfill.columns.dates import DAY, parse_dates, spell_dates
from graphfill.columns.fields.scalars import Scalar

MICROSECOND = 1e-6


@dataclass
class Date(Scalar):
    """Its values are seconds since 1970.

    Attributes
    ----------
    spelling : str
        A format for `strftime`.
    step : float
        The longest of a day, an hour, a minute and a second that divides the known intervals, or else a
        decimal fraction of a second, down to a thousandth.
    decimals : int
        The digits of a second that the known values use, up to six.
    """

    kind = "date"

    spelling: str = "%Y-%m-%d"
    step: float = 1
    decimals: int = 0

    def parse(self, cells: Cells) -> np.ndarray:
        return cells.cached(("dates", self.spelling), lambda: parse_dates(cells.values, self.spelling))

    def _learn_values(self, cells: Cells, kept: np.ndarray) -> None:
        distinct = kept[np.diff(kept, prepend=-np.inf) > 0]
        fractions = distinct % 1
        enough = (n for n in range(4) if (np.abs(fractions.round(n) - fractions) < MICROSECOND / 2).all())
        self.decimals = next(enough, 6)
        # Counted from the first moment, so that midnights in any time zone stay midnights.
        elapsed = distinct - distinct[0]
        whole_steps = (step for step in (DAY, 3600, 60) if not (elapsed % step).any())
        self.step = next(whole_steps, 10 ** -min(self.decimals, 3))

    @property
    def resolution(self) -> float:
        return self.step

    def rounded(self, values: np.ndarray) -> np.ndarray:
        return self.low + ((values - self.low) / self.step).round() * self.step

    def rounded_seconds(self, block: np.ndarray) -> np.ndarray:
        """The fill for each row of estimates, with its fraction of a second."""
        return np.clip(self.rounded(self.in_units(block)), self.low, self.high).round(self.decimals)

    def moments(self, seconds: np.ndarray) -> np.ndarray:
        """Seconds as NumPy's dates, in a unit that keeps the column's digits."""
        whole = np.floor(seconds)
        moments = whole.astype(np.int64).astype("datetime64[s]")
        if not self.decimals:
            return moments
        microseconds = ((seconds - whole).round(self.decimals) / MICROSECOND).round()
        return moments + microseconds.astype(np.int64).astype("timedelta64[us]")

    def decode(self, block: np.ndarray, rounded: bool = True) -> np.ndarray:
        """NumPy's dates, in whole seconds."""
        seconds = self.rounded_seconds(block) if rounded else self.in_units(block)
        return seconds.round().astype("datetime64[s]")

    def spell(self, values: np.ndarray) -> list[str]:
        return spell_dates(values, self.spelling)

    def _shown(self, value: float) -> str:
        moment = np.array([value]).astype("datetime64[s]")
        # strftime does not pad the year 0001.
        return spell_dates(moment, self.spelling.replace("%Y", str(moment[0])[:4]))[0]

    def describe(self) -> str:
        return " to ".join(str(np.datetime64(int(end), "s"))[:10] for end in (self.low, self.high))
