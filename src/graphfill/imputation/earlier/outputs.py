"""Read a saved model's categories and lists from a block of results."""

from collections.abc import Iterator

import numpy as np

from graphfill.imputation.blocks.layout import BlockTarget
from graphfill.imputation.blocks.outputs import (
    AttributeValues,
    BinaryOutput,
    CellFigures,
    FigureContext,
    ResultPlaces,
    count_factors,
    drawn_bits,
)
from graphfill.imputation.blocks.stages.probabilities import curve_probability
from graphfill.imputation.earlier.candidates import CANDIDATES_PER_CELL
from graphfill.imputation.earlier.records import StackedTarget
from graphfill.imputation.strips import Moments


class _LevelsOutput(BinaryOutput):
    """A column with a score for each of its levels or, if it is ranked, for a few candidates in each row."""

    def __init__(
        self,
        target: BlockTarget,
        places: ResultPlaces,
        moments: Moments,
        *,
        model: StackedTarget,
        curve: np.ndarray | None,
    ) -> None:
        super().__init__(target, places, moments)
        self._model = model
        self._curve = curve
        if model.ranked:
            self._candidates = places.of("candidates", target.attributes[:1]) + np.arange(CANDIDATES_PER_CELL)
            self._estimates = self._candidates + CANDIDATES_PER_CELL

    def _levels(self, block: np.ndarray) -> np.ndarray:
        """Which level each score is for, and -1 for none. It broadcasts to the scores."""
        return (
            block[:, self._candidates].astype(int) if self._model.ranked else np.arange(len(self.attributes))
        )

    def probabilities(self, block: np.ndarray) -> np.ndarray:
        if self._curve is None:
            return super().probabilities(block)
        return np.where(
            self._levels(block) >= 0, curve_probability(block[:, self._estimates], self._curve), 0
        )

    def figures(self, block: np.ndarray, context: FigureContext) -> Iterator[tuple[int, CellFigures]]:
        filled = ~self.is_unsure(block, context.min_confidence)[:, 0]
        yield int(self.attributes[0]), {"filled": filled, "probability": self._stated(block, context)}

    def _stated(self, block: np.ndarray, context: FigureContext) -> np.ndarray:
        return self._confidence(block)[:, 0]


class ListOutput(_LevelsOutput):
    def fills(self, block: np.ndarray) -> AttributeValues:
        if not self._model.ranked:
            return super().fills(block)
        return AttributeValues(self.probabilities(block), self.attributes[self._levels(block)])

    def _confidence(self, block: np.ndarray) -> np.ndarray:
        """The mean probability of the listed items."""
        chances = self.probabilities(block)
        listed = chances >= np.minimum(chances.max(axis=1, keepdims=True), 0.5)
        return np.mean(chances, axis=1, keepdims=True, where=listed)

    def draw(
        self, block: np.ndarray, chances: np.ndarray, shared: np.ndarray, rng: np.random.Generator
    ) -> AttributeValues:
        levels = self._levels(block)
        return AttributeValues(
            drawn_bits(self.probabilities(block), shared[levels], chances), self.attributes[levels]
        )


class CategoryOutput(_LevelsOutput):
    @property
    def n_chances(self) -> int:
        return 1

    @property
    def joins_copula(self) -> bool:
        return len(self.attributes) <= 2

    def fills(self, block: np.ndarray) -> AttributeValues:
        if not self._model.ranked:
            return super().fills(block)
        levels = self._levels(block)
        scores = np.where(levels >= 0, np.maximum(block[:, self._estimates], 1e-6), 0)
        return AttributeValues(scores, self.attributes[levels])

    def _confidence(self, block: np.ndarray) -> np.ndarray:
        return self.probabilities(block).max(axis=1, keepdims=True)

    def _stated(self, block: np.ndarray, context: FigureContext) -> np.ndarray:
        """A rule may write another level than the best."""
        ruled = context.ruled.get(context.fields[int(self.attributes[0])].name)
        if ruled is None:
            return super()._stated(block, context)
        is_written = self._levels(block) == ruled.written[:, None]
        return np.where(ruled.certain, 1, np.where(is_written, self.probabilities(block), 0).max(axis=1))

    def draw_shared(self, rng: np.random.Generator) -> np.ndarray:
        """A factor on each level's score."""
        return count_factors(self._moments, rng)[0]

    def draw(
        self, block: np.ndarray, chances: np.ndarray, shared: np.ndarray, rng: np.random.Generator
    ) -> AttributeValues:
        """The drawn level scores 1. The others keep a little, in case a rule forbids that one."""
        levels = self._levels(block)
        scores = np.maximum(block[:, self._estimates], 1e-4)
        if self._model.ranked:
            # What the candidates leave goes to a level that is drawn by its share.
            shares = np.cumsum(self._moments.mean)
            other = np.searchsorted(shares, rng.random((len(block), 1)) * shares[-1])
            scores = np.where((levels >= 0) & (self._model.proposer is not None), scores, 0)
            scores = np.hstack([scores, np.maximum(1 - scores.sum(axis=1, keepdims=True), 0)])
            levels = np.hstack([levels, other])
        scores = scores * shared[levels]
        if self._model.level_factors is not None:
            scores *= self._model.level_factors
        scores /= scores.sum(axis=1, keepdims=True)
        last = scores.shape[1] - 1
        drawn = np.minimum(np.sum(np.cumsum(scores, axis=1) < chances, axis=1, keepdims=True), last)
        return AttributeValues(
            np.where(np.arange(last + 1) == drawn, 1, 0.4 * scores), self.attributes[levels]
        )
