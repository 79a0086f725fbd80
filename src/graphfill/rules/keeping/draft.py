"""A column while its fills can still change."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from graphfill.columns.fields import Category, Date, Field, Number, Scalar
from graphfill.columns.fields.levels import best_columns
from graphfill.columns.fields.scalars import nearest
from graphfill.columns.floats import float_step, float_unit, level_values
from graphfill.columns.rules import STEP_TOLERANCE, Rule


class Bounds(NamedTuple):
    """The least and the most that each row's value can be."""

    low: np.ndarray
    high: np.ndarray

    def intersected(self, other: "Bounds") -> "Bounds":
        """Where `other` is NaN, it says nothing."""
        return Bounds(low=np.fmax(self.low, other.low), high=np.fmin(self.high, other.high))


class Draft:
    """The cells of one column, in the rows in which some rule has a gap. Units are those of `as_floats`.

    Attributes
    ----------
    values : float array of shape (n_rows,)
        The known values and the fills so far; NaN elsewhere.
    gaps : boolean array of shape (n_rows,)
        The cells that may be filled.
    free, exact, refused : boolean arrays of shape (n_rows,)
        The fills that no rule has settled yet; those that known cells imply; the gaps that no value suits.
    estimated_rows, estimates : arrays of shape (n_estimates,) and (n_estimates, width)
        The gaps that have an estimate, and those estimates on the encoded scale.
    floor : float
        Zero for a number that was never negative.
    limits : Bounds
        What a fill that is not exact is held to.
    """

    def __init__(
        self,
        field: Field,
        values: np.ndarray,
        *,
        gaps: np.ndarray,
        estimated_rows: np.ndarray,
        estimates: np.ndarray | sparse.csr_array,
    ) -> None:
        n_rows = len(values)
        self.field = field
        self.values = values
        self.gaps = gaps
        self.estimated_rows = estimated_rows
        self.estimates = estimates
        self.free = np.zeros(n_rows, bool)
        self.exact = np.zeros(n_rows, bool)
        self.refused = np.zeros(n_rows, bool)
        self.unit = float_unit(field)
        self.step = float_step(field)
        self.levels = level_values(field) if isinstance(field, Category) else np.zeros(0)
        self.has_choices = isinstance(field, Number) and bool(field.choices)
        self.floor = 0.0 if isinstance(field, Number) and field.low >= 0 else -np.inf
        self.limits = Bounds(low=np.full(n_rows, self.floor), high=np.full(n_rows, np.inf))

    @property
    def fixed(self) -> np.ndarray:
        """The cells that are known or settled."""
        return ~self.free & ~np.isnan(self.values)

    @property
    def unfilled(self) -> np.ndarray:
        return self.gaps & np.isnan(self.values)

    @property
    def filled(self) -> np.ndarray:
        return self.gaps & ~np.isnan(self.values)

    def settle(self, rows: np.ndarray, values: np.ndarray) -> None:
        self.values[rows] = values
        self.free[rows] = False

    def solve(self, rows: np.ndarray, values: np.ndarray | float) -> None:
        """Fill gaps with what the known cells imply."""
        self.values[rows] = values
        self.exact[rows] = True

    def refuse(self, rows: np.ndarray) -> None:
        self.values[rows] = np.nan
        self.exact[rows] = False
        self.refused[rows] = True

    def take_estimates(self) -> None:
        """Give each unfilled gap that has an estimate its decoded value, which is free to change."""
        if not len(self.estimated_rows):
            return
        if isinstance(self.field, Category):
            decoded = self.levels[best_columns(self.estimates)]
        elif isinstance(self.field, Date):
            decoded = self.field.rounded_seconds(self.estimates) / self.unit
        else:
            decoded = self.field.decode(self.estimates)
        wanted = ~self.exact[self.estimated_rows]
        self.values[self.estimated_rows[wanted]] = decoded[wanted]
        self.free[self.estimated_rows[wanted]] = True

    def estimates_of(self, rows: np.ndarray) -> np.ndarray | sparse.csr_array:
        return self.estimates[np.searchsorted(self.estimated_rows, rows)]

    def scores(self, rows: np.ndarray, values: np.ndarray) -> np.ndarray:
        """The estimate of one level in each of these rows."""
        if not len(rows):
            return np.zeros(0)
        places = np.searchsorted(self.estimated_rows, rows)
        return np.asarray(self.estimates[places, np.searchsorted(self.levels, values)], float)

    def hold_to_known_range(self) -> None:
        if isinstance(self.field, Scalar):
            self.limits.low[:] = self.field.low / self.unit
            self.limits.high[:] = self.field.high / self.unit

    def narrow(self, bounds: Bounds) -> None:
        """Tighten the limits to `bounds`, in each row in which that leaves some value."""
        if not isinstance(self.field, Scalar):
            return
        narrower = self.limits.intersected(self.rounded_inwards(bounds))
        possible = narrower.low <= narrower.high
        self.limits.low[possible] = narrower.low[possible]
        self.limits.high[possible] = narrower.high[possible]

    def rounded(self, values: np.ndarray) -> np.ndarray:
        """The nearest values that the column could spell."""
        if isinstance(self.field, Scalar):
            with np.errstate(invalid="ignore", over="ignore"):
                return self.field.rounded(values * self.unit) / self.unit
        return np.where(np.isfinite(values), nearest(self.levels, values), values)

    def rounded_inwards(self, bounds: Bounds) -> Bounds:
        """The least and the most that the column could spell within `bounds`."""
        tolerance = STEP_TOLERANCE * self.step
        low = self.rounded(bounds.low)
        high = self.rounded(bounds.high)
        return Bounds(
            low=np.where(low < bounds.low - tolerance, self.rounded(low + self.step), low),
            high=np.where(high > bounds.high + tolerance, self.rounded(high - self.step), high),
        )

    def allowed(self, rows: np.ndarray, values: np.ndarray) -> np.ndarray:
        """The nearest values that these rows could be filled with."""
        return np.clip(self.rounded(values), self.limits.low[rows], self.limits.high[rows])

    def is_usual(self, values: np.ndarray) -> np.ndarray:
        """Whether a number column could be filled with each value if there were no rules."""
        assert isinstance(self.field, Number)
        if self.has_choices:
            return np.isin(values, self.field.choices)
        return (self.field.low <= values) & (values <= self.field.high)

    def leeway(self) -> np.ndarray:
        """How far one standard deviation on the column's scale would move each free cell; else 0.

        A number with a few choices has the least leeway, so it moves only if nothing else can.
        """
        width = np.zeros(1)
        if isinstance(self.field, Scalar) and not self.has_choices:
            encoded = self.field.standardised(self.values * self.unit)
            width = (self.field.in_units(encoded + 0.5) - self.field.in_units(encoded - 0.5)) / self.unit
        return np.where(self.free, np.fmax(width, self.step), 0)


Drafts = Mapping[str, Draft]


def members_of(rule: Rule, drafts: Drafts) -> list[Draft]:
    return [drafts[name] for name in rule.columns]


def fields_of(members: Sequence[Draft]) -> list[Field]:
    return [member.field for member in members]


def values_of(members: Sequence[Draft], rows: np.ndarray | slice = slice(None)) -> np.ndarray:
    """A copy of their values, of shape (n_rows, n_members)."""
    return np.column_stack([member.values[rows] for member in members])
