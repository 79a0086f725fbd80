"""Read a block of predictions: each target's estimates, its confidence, its interval, and a random draw."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from graphfill.imputation.blocks.check import calibration
from graphfill.imputation.blocks.layout import Target
from graphfill.imputation.blocks.stages.candidates import N_CANDIDATES
from graphfill.imputation.blocks.submodel import Submodel
from graphfill.imputation.blocks.targets import TargetModel
from graphfill.imputation.strips import Moments

SPARSE_FROM = 8
"""Estimates stay sparse if the attributes have this many times more columns than are predicted."""


class Slot(NamedTuple):
    """Where a target's results lie in a block of shape (n_rows, n_results), which joins the `NodePiece`s.

    `scores` are the places of its estimates, and `levels` those of a ranked target's candidates.
    `mean` and `scale` lead from the common scale to its attributes'.
    """

    target: Target
    model: TargetModel
    scores: np.ndarray
    levels: np.ndarray | None
    spreads: np.ndarray
    mean: np.ndarray
    scale: np.ndarray
    is_list: bool

    def levels_of(self, block: np.ndarray) -> np.ndarray:
        """Which of the target's attributes each score is for; -1 for none."""
        if self.levels is None:
            return np.broadcast_to(np.arange(len(self.scores)), (len(block), len(self.scores)))
        return block[:, self.levels].astype(int)

    def chances(self, block: np.ndarray) -> np.ndarray:
        """Each score as a probability; for a category, that of being right if it is the best."""
        scores = block[:, self.scores]
        if self.model.curve is None or (self.target.kind == "binary" and self.levels is None):
            return np.clip(scores, 0, 1)
        return np.where(self.levels_of(block) >= 0, calibration.probability(scores, self.model.curve), 0)

    def probability(self, block: np.ndarray) -> np.ndarray:
        """That a category is right, or on average a list's items: a column. Else that each cell is 1."""
        chances = self.chances(block)
        best = chances.max(axis=1, keepdims=True)
        if not self.is_list:
            return best if self.target.kind == "category" else chances
        listed = chances >= np.minimum(best, 0.5)
        return np.sum(chances * listed, axis=1, keepdims=True) / listed.sum(axis=1, keepdims=True)

    def is_unsure(self, block: np.ndarray, min_confidence: float | None) -> np.ndarray:
        """Which cells to leave blank. It broadcasts to the scores."""
        if not min_confidence or self.target.kind == "number":
            return np.zeros((len(block), 1), bool)
        chance = self.probability(block)
        is_flag = self.target.kind == "binary" and not self.is_list
        return (np.maximum(chance, 1 - chance) if is_flag else chance) < min_confidence

    def value_at(self, block: np.ndarray, chance: Any, shifts: np.ndarray | None = None) -> np.ndarray:
        """The value that each cell of a number stays below with this chance."""
        assert self.model.errors is not None
        estimates, spreads = (
            (block[:, self.scores] - self.mean) / self.scale,
            block[:, self.spreads] / self.scale,
        )
        return self.model.errors.value_at(chance, estimates, spreads, shifts) * self.scale + self.mean


class Reader:
    """Turns blocks of predictions into estimates of all attributes.

    Parameters
    ----------
    pieces : the role and the attributes of each `NodePiece`, in order
    lists : the first attribute of each list
    blank : the attributes to leave blank, being neither targets nor text
    """

    def __init__(
        self,
        submodels: Sequence[Submodel],
        pieces: Iterable[tuple[str, np.ndarray]],
        moments: Moments,
        lists: set[int],
        blank: np.ndarray,
        min_confidence: float | None,
    ) -> None:
        self.moments, self._blank, self.min_confidence = moments, blank, min_confidence
        places, start = {x: np.full(len(moments.mean), -1) for x in ("estimates", "spreads", "candidates")}, 0
        for role, attributes in pieces:
            places[role][attributes] = start + np.arange(len(attributes))
            start += 2 * N_CANDIDATES if role == "candidates" else len(attributes)
        self.slots = []
        for submodel in submodels:
            for target, model in zip(submodel.targets, submodel.models, strict=True):
                scores, spreads, (first, *_) = (x[target.attributes] for x in places.values())
                levels = first + np.arange(N_CANDIDATES) if target.ranked else None
                scores = scores if levels is None else levels + N_CANDIDATES
                mean, scale, _ = (x[target.columns] for x in submodel.scaling)
                self.slots.append(
                    Slot(target, model, scores, levels, spreads, mean, scale, target.attributes[0] in lists)
                )
        self.slots.sort(key=lambda x: x.target.attributes[0])

    def estimates(self, block: np.ndarray) -> np.ndarray | sparse.csr_array:
        """Of shape (n_rows, n_attributes). NaN leaves a gap blank."""
        entries = []
        for slot in self.slots:
            scores, levels = block[:, slot.scores], slot.levels_of(block)
            if slot.levels is not None:
                scores = slot.chances(block) if slot.is_list else np.maximum(scores, 1e-6) * (levels >= 0)
            else:
                scores = np.minimum(scores, self.moments.high[slot.target.attributes].astype(scores.dtype))
            entries.append((scores, levels))
        return self.assembled(block, entries)

    def assembled(self, block: np.ndarray, entries: Sequence[tuple[np.ndarray, np.ndarray]]) -> Any:
        """The same from each slot's values and their levels, which have one shape."""
        n_rows, n_columns = len(block), len(self.moments.mean)
        values = [np.full((n_rows, len(self._blank)), np.nan, block.dtype)]
        columns = [np.broadcast_to(self._blank, values[0].shape)]
        for slot, (own, levels) in zip(self.slots, entries, strict=True):
            values.append(np.where(slot.is_unsure(block, self.min_confidence), np.nan, own))
            columns.append(slot.target.attributes[levels[:1] if levels.strides[0] == 0 else levels])
        if all(x.levels is None for x in self.slots) and n_columns <= SPARSE_FROM * sum(
            x.shape[1] for x in values
        ):
            found = np.tile(self.moments.mean.astype(block.dtype), (n_rows, 1))
            for own, places in zip(values, columns, strict=True):
                found[:, places[0]] = own
            return found
        indices = np.hstack([np.broadcast_to(x, y.shape) for x, y in zip(columns, values, strict=True)])
        indptr = np.arange(n_rows + 1) * indices.shape[1]
        found = sparse.csr_array(
            (np.hstack(values, dtype=block.dtype).ravel(), indices.ravel(), indptr), (n_rows, n_columns)
        )
        found.sum_duplicates()
        return found
