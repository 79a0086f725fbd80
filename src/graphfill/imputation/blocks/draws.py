"""Multiple imputation: draw each gap from its predictive distribution."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.special import ndtr

from graphfill.imputation.blocks.slots import Reader, Slot
from graphfill.imputation.blocks.submodel import Submodel

MOST_JOINED = 64
BATCH_CELLS = 2**21


class Draw:
    """One completed data set. What is unsure about a whole column is drawn once, and shared by its cells.

    The numbers and flags of a row are joined by a Gaussian copula, from the factors' covariance.
    """

    def __init__(self, reader: Reader, submodels: Sequence[Submodel], rng: np.random.Generator) -> None:
        self._reader, self._rng, self._shared = reader, rng, []
        for slot in reader.slots:
            if slot.model.errors is not None:
                self._shared.append(slot.model.errors.shifts(rng))
                continue
            # Each level's share is as unsure as its count allows.
            known, shares = (x[slot.target.attributes] for x in (reader.moments.n_known, reader.moments.mean))
            ones, zeros = (rng.gamma(x + 0.5) / (x + 0.5) for x in (known * shares, known * (1 - shares)))
            self._shared.append(ones if slot.target.kind == "category" else ones / zeros)
        self._copulas = []
        for submodel in submodels:
            joined = [x for x in submodel.targets if len(x.attributes) <= 1 + (x.kind == "category")][
                :MOST_JOINED
            ]
            if (
                len(joined) > 1
                and submodel.linear is not None
                and (factors := submodel.linear.factors) is not None
            ):
                columns = [x.columns[-1] for x in joined]
                loadings = factors.loadings[:, columns].astype(float)
                precision = np.linalg.inv(loadings.T @ loadings + np.diag(1 / factors.precision[columns]))
                self._copulas.append((np.array([x.attributes[0] for x in joined]), precision))

    def estimates(self, block: np.ndarray, known: np.ndarray, groups: np.ndarray) -> Any:
        """Like `Reader.estimates`, for rows whose mask is `known`."""
        chances, entries = dict[int, np.ndarray](), []
        for attributes, precision in self._copulas:
            normals = _conditional_normals(precision, ~known[:, groups[attributes]], self._rng)
            chances |= dict(zip(attributes.tolist(), ndtr(normals).T[:, :, None], strict=True))
        for slot, shared in zip(self._reader.slots, self._shared, strict=True):
            first, levels = int(slot.target.attributes[0]), slot.levels_of(block)
            width = 1 if slot.target.kind == "category" else len(slot.scores)
            chance = chances[first] if first in chances else self._rng.random((len(block), width))
            if slot.target.kind == "category":
                entries.append(self._level(slot, block, chance, shared))
            elif slot.target.kind == "binary":
                ones = slot.chances(block)
                ones = ones * shared[levels] / (ones * shared[levels] + 1 - ones)
                entries.append(((chance > 1 - ones).astype(block.dtype), levels))
            else:
                low = self._reader.moments.low[slot.target.attributes]
                drawn = np.maximum(slot.value_at(block, chance, shared), low)
                entries.append((np.where(np.isnan(drawn), block[:, slot.scores], drawn), levels))
        return self._reader.assembled(block, entries)

    def _level(
        self, slot: Slot, block: np.ndarray, chance: np.ndarray, shared: np.ndarray
    ) -> tuple[Any, Any]:
        """The drawn level scores 1. The others keep a little, in case a rule forbids that one."""
        levels, scores = slot.levels_of(block), np.maximum(block[:, slot.scores], 1e-4)
        if slot.levels is not None:
            # What the candidates leave goes to a level that is drawn by its share.
            shares = np.cumsum(self._reader.moments.mean[slot.target.attributes])
            other = np.searchsorted(shares, self._rng.random((len(block), 1)) * shares[-1])
            scores = scores * (levels >= 0)
            rest = np.maximum(1 - scores.sum(axis=1, keepdims=True), 0)
            if slot.model.ranker is None:
                scores, rest = 0 * scores, 1 + rest
            levels, scores = np.hstack([levels, other]), np.hstack([scores, rest])
        scores = (
            scores * shared[levels] * (1 if slot.model.level_factors is None else slot.model.level_factors)
        )
        scores /= scores.sum(axis=1, keepdims=True)
        drawn = np.minimum(np.sum(np.cumsum(scores, axis=1) < chance, axis=1), scores.shape[1] - 1)
        return np.where(np.arange(scores.shape[1]) == drawn[:, None], 1, 0.4 * scores), levels


def _conditional_normals(precision: np.ndarray, gaps: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Standard normals shaped like `gaps`, correlated as a row's gaps are given its other cells."""
    normals, width = rng.standard_normal(gaps.shape), len(precision)
    several = np.flatnonzero(gaps.sum(axis=1) > 1)
    for rows in np.array_split(several, 1 + len(several) * width**2 // BATCH_CELLS):
        patterns, own = np.unique(gaps[rows], axis=0, return_inverse=True)
        both = patterns[:, :, None] & patterns[:, None, :]
        roots = np.linalg.cholesky(np.linalg.inv(np.where(both, precision, np.eye(width))))
        roots /= np.linalg.norm(roots, axis=2, keepdims=True)
        normals[rows] = np.einsum("nij,nj->ni", roots[own.ravel()], normals[rows])
    return normals
