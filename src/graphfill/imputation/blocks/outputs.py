"""Read one target from a block of results: its fills, its figures per cell, and a random draw.

A *block* has the shape (n_rows, n_results): some rows of all `ResultPiece`s side by side.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

import numpy as np

from graphfill.columns import Field
from graphfill.columns.dates import DAY
from graphfill.columns.fields import Date, Number, Scalar
from graphfill.imputation.blocks.layout import BlockTarget, CommonScale
from graphfill.imputation.blocks.prediction import ResultPiece
from graphfill.imputation.blocks.stages.intervals import ErrorQuantiles
from graphfill.imputation.strips import Moments
from graphfill.imputation.verdicts import COVERAGE

CellFigures = dict[str, np.ndarray]
"""`filled`, and `low` and `high` or `probability`, each of shape (n_rows,)."""


class ResultPlaces:
    """Where each attribute's result of each role lies in a block."""

    def __init__(self, pieces: Iterable[ResultPiece], n_attributes: int) -> None:
        self._absent = np.full(n_attributes, -1)
        self._places: dict[str, np.ndarray] = {}
        start = 0
        for piece in pieces:
            if piece.role not in self._places:
                self._places[piece.role] = self._absent.copy()
            self._places[piece.role][piece.attributes] = start + np.arange(len(piece.attributes))
            start += piece.width

    def of(self, role: str, attributes: np.ndarray) -> np.ndarray:
        return self._places.get(role, self._absent)[attributes]


class AttributeValues(NamedTuple):
    """`values` of shape (n_rows, width), and their `attributes`: of shape (width,), or a row for each row."""

    values: np.ndarray
    attributes: np.ndarray


class RuledCells(NamedTuple):
    """A column under a rule: its values as `written`, and where a known cell makes them `certain`."""

    written: np.ndarray
    certain: np.ndarray


class FigureContext(NamedTuple):
    """The table's `fields` by their first attribute, and those of them that are `ruled`, by name."""

    fields: Mapping[int, Field]
    ruled: Mapping[str, RuledCells]
    min_confidence: float | None


class TargetOutput(ABC):
    """One target's reader. Each kind of column has a subclass."""

    def __init__(self, target: BlockTarget, places: ResultPlaces, moments: Moments) -> None:
        self.target = target
        self.attributes = target.attributes
        self._estimates = places.of("estimates", target.attributes)
        self._moments = Moments(*(values[target.attributes] for values in moments))

    @property
    def n_chances(self) -> int:
        """How many uniform numbers a row's draw takes."""
        return len(self._estimates)

    @property
    def joins_copula(self) -> bool:
        """Whether one number, which rises with the target's last column, settles a draw."""
        return len(self.attributes) == 1

    def fills(self, block: np.ndarray) -> AttributeValues:
        estimates = np.minimum(block[:, self._estimates], self._moments.high.astype(block.dtype))
        return AttributeValues(estimates, self.attributes)

    def is_unsure(self, block: np.ndarray, min_confidence: float | None) -> np.ndarray:
        """Which cells to leave blank. It broadcasts to the fills."""
        if not min_confidence:
            return np.zeros((len(block), 1), bool)
        return self._confidence(block) < min_confidence

    @abstractmethod
    def _confidence(self, block: np.ndarray) -> np.ndarray:
        """The probability that each fill is right."""

    @abstractmethod
    def figures(self, block: np.ndarray, context: FigureContext) -> Iterator[tuple[int, CellFigures]]:
        """For each of the user's columns in the target, its first attribute and its figures."""

    @abstractmethod
    def draw_shared(self, rng: np.random.Generator) -> np.ndarray:
        """Draw what is unsure about whole columns. All cells of one completed data set share it."""

    @abstractmethod
    def draw(
        self, block: np.ndarray, chances: np.ndarray, shared: np.ndarray, rng: np.random.Generator
    ) -> AttributeValues:
        """Random cells, from `chances` of shape (n_rows, n_chances)."""


class BinaryOutput(TargetOutput):
    """Each fill is the probability of a one."""

    def probabilities(self, block: np.ndarray) -> np.ndarray:
        return np.clip(block[:, self._estimates], 0, 1)

    def _confidence(self, block: np.ndarray) -> np.ndarray:
        ones = self.probabilities(block)
        return np.maximum(ones, 1 - ones)

    def figures(self, block: np.ndarray, context: FigureContext) -> Iterator[tuple[int, CellFigures]]:
        ones = self.probabilities(block)
        filled = np.broadcast_to(~self.is_unsure(block, context.min_confidence), ones.shape)
        for place, attribute in enumerate(self.attributes.tolist()):
            yield attribute, {"filled": filled[:, place], "probability": ones[:, place]}

    def draw_shared(self, rng: np.random.Generator) -> np.ndarray:
        """A factor on each column's odds."""
        ones, zeros = count_factors(self._moments, rng)
        return ones / zeros

    def draw(
        self, block: np.ndarray, chances: np.ndarray, shared: np.ndarray, rng: np.random.Generator
    ) -> AttributeValues:
        return AttributeValues(drawn_bits(self.probabilities(block), shared, chances), self.attributes)


class NumberOutput(TargetOutput):
    """Each fill has a distribution: the `errors`, scaled by the cell's spread."""

    def __init__(
        self,
        target: BlockTarget,
        places: ResultPlaces,
        moments: Moments,
        *,
        errors: ErrorQuantiles,
        scaling: CommonScale,
    ) -> None:
        super().__init__(target, places, moments)
        self._errors = errors
        self._spreads = places.of("spreads", target.attributes)
        self._mean = scaling.mean[target.columns]
        self._scale = scaling.scale[target.columns]

    def _confidence(self, block: np.ndarray) -> np.ndarray:
        """A number is never left blank."""
        return np.ones((len(block), 1))

    def figures(self, block: np.ndarray, context: FigureContext) -> Iterator[tuple[int, CellFigures]]:
        lows = self._value_at(block, (1 - COVERAGE) / 2)
        highs = self._value_at(block, (1 + COVERAGE) / 2)
        filled = np.ones(len(block), bool)
        for place, attribute in enumerate(self.attributes.tolist()):
            field = context.fields.get(attribute)
            estimate = block[:, self._estimates[place]]
            ends = np.stack([lows[:, place], highs[:, place]])
            if isinstance(field, Scalar):
                low, high = _table_interval(field, estimate, ends, context.ruled.get(field.name))
            else:
                ends = np.maximum(ends, self._moments.low[place])
                low = np.minimum(ends[0], estimate)
                high = np.maximum(ends[1], estimate)
            yield attribute, {"filled": filled, "low": low, "high": high}

    def draw_shared(self, rng: np.random.Generator) -> np.ndarray:
        return self._errors.draw_shifts(rng)

    def draw(
        self, block: np.ndarray, chances: np.ndarray, shared: np.ndarray, rng: np.random.Generator
    ) -> AttributeValues:
        drawn = np.maximum(self._value_at(block, chances, shared), self._moments.low)
        return AttributeValues(np.where(np.isnan(drawn), block[:, self._estimates], drawn), self.attributes)

    def _value_at(
        self, block: np.ndarray, chance: np.ndarray | float, shifts: np.ndarray | None = None
    ) -> np.ndarray:
        estimates = (block[:, self._estimates] - self._mean) / self._scale
        spreads = block[:, self._spreads] / self._scale
        return self._errors.value_at(chance, estimates, spreads, shifts) * self._scale + self._mean


def count_factors(moments: Moments, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """How far each binary column's counts of ones and of zeros may be off, under Jeffreys' prior."""
    ones = moments.n_known * moments.mean + 0.5
    zeros = moments.n_known * (1 - moments.mean) + 0.5
    return rng.gamma(ones) / ones, rng.gamma(zeros) / zeros


def drawn_bits(probabilities: np.ndarray, odds_factors: np.ndarray, chances: np.ndarray) -> np.ndarray:
    """Ones and zeros. A high chance gives a one."""
    scaled = probabilities * odds_factors
    ones = scaled / (scaled + 1 - probabilities)
    return (chances > 1 - ones).astype(probabilities.dtype)


def _table_interval(
    field: Scalar, estimate: np.ndarray, ends: np.ndarray, ruled: RuledCells | None
) -> np.ndarray:
    """In the user's units. The ends are moved out, if need be, to hold the fill and to leave some width."""
    fill = field.decode(estimate).astype(float)
    low, high = map(field.in_units, ends)
    if ruled is not None:
        written = ruled.written * DAY if isinstance(field, Date) else ruled.written
        fill = np.where(np.isnan(written), fill, written)
        low = np.minimum(low, fill)
        high = np.maximum(high, fill)
    step = field.resolution if field.low < field.high else 0
    if isinstance(field, Number) and field.places is not None:
        # Rounding inwards to the column's own digits loses no value that it could hold.
        low = field.rounded(low + 0.4999 * step)
        high = field.rounded(high - 0.4999 * step)
    if field.low >= 0:
        low = np.maximum(low, 0)
    low = np.minimum(low, fill)
    high = np.maximum(high, fill)
    widened = np.where(fill >= field.high, [low - step, high], [low, high + step])
    ends = np.where(low == high, field.rounded(widened), [low, high])
    return ends.round().astype("datetime64[s]") if isinstance(field, Date) else ends
