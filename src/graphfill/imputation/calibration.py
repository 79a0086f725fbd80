"""Turn blended estimates into probabilities and intervals."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize, nnls
from scipy.special import expit

from graphfill.compute import Block, blocks

COVERAGE = 0.9
MOST_CELLS = 20_000
SOFTNESS = 0.003


class Evidence(NamedTuple):
    """What a cell's interval depends on. `remoteness` is 0 beside known values, and 1 out of reach."""

    estimate: np.ndarray
    remoteness: np.ndarray
    size: np.ndarray
    share: np.ndarray


class Intervals(NamedTuple):
    """An error is a spread, ``exp(terms @ slopes)``, times a number that lies within `ends` 90% of the time.

    `blind` is the interval of a cell about which nothing is known.
    """

    slopes: np.ndarray
    ends: np.ndarray
    blind: np.ndarray


def probability(score: Block, curve: Block) -> Block:
    """A rising curve from any score to (0, 1), which keeps the scores' order."""
    xp = blocks.namespace(score)
    odds = curve[0] + curve[1] * _soft_log(score) + curve[2] * score
    return 1 / (1 + xp.exp(xp.clip(-odds, -30.0, 30.0)))


def fit_curve(score: np.ndarray, hit: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The three numbers of `probability`, by logistic regression with a weak pull to a near-identity."""
    step = 1 + len(score) // MOST_CELLS
    # Ones are rare in a bag of words, so all of them are kept and only the zeros are thinned.
    rare = hit & (hit.sum() < MOST_CELLS)
    kept = rare | (np.random.default_rng(0).integers(step, size=len(hit)) == 0)
    weights = (np.where(rare, 1, step) * weights)[kept]
    score, hit = score[kept].astype(float), hit[kept]
    terms, start = np.column_stack([np.ones(len(score)), _soft_log(score), score]), np.array([-0.5, 0.9, 2.5])

    def loss(curve: np.ndarray) -> tuple[float, np.ndarray]:
        odds, away = terms @ curve, curve - start
        value = weights @ (np.logaddexp(0, odds) - hit * odds) + 0.1 * away @ away
        return value, (weights * (expit(odds) - hit)) @ terms + 0.2 * away

    bounds = [(None, None), (0.05, None), (0, None)]
    return minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds, options={"ftol": 1e-13}).x


def fit_intervals(evidence: Evidence, values: np.ndarray) -> Intervals:
    """Regress the log error on the evidence. A remote cell can only get a wider spread."""
    if len(values) < 2:
        return blind_intervals(values)
    error = np.abs(values - evidence.estimate)
    size = np.log(error + 0.2 * error.mean() + 1e-9)
    terms = _terms(evidence)
    centre = terms.mean(axis=0)
    # Free slopes are differences of two non-negative ones; the first term is remoteness.
    signed = np.hstack([terms - centre, centre[1:] - terms[:, 1:]]).astype(float)
    root = np.linalg.cholesky(signed.T @ signed + 10 * np.eye(signed.shape[1])).T
    halves = nnls(root, np.linalg.solve(root.T, signed.T @ (size - size.mean())))[0]
    slopes = halves[: len(centre)] - np.r_[0, halves[len(centre) :]]
    slopes = np.r_[slopes, size.mean() - centre @ slopes]
    ratios = (values - evidence.estimate) / spread(evidence, slopes)
    return Intervals(slopes, central_range(ratios), central_range(values))


def blind_intervals(values: np.ndarray, weights: np.ndarray | None = None) -> Intervals:
    """The same interval for every cell that is filled with its column's mean."""
    ends = central_range(values, weights) if len(values) > 1 else np.full(2, np.nan)
    return Intervals(np.zeros(6), ends, ends)


def spread(evidence: Evidence, slopes: np.ndarray) -> np.ndarray:
    """The typical error of each cell."""
    return np.exp(_terms(evidence) @ slopes[:-1] + slopes[-1])


def interval(evidence: Evidence, intervals: Intervals) -> np.ndarray:
    """Both ends for each cell, which reach at least to the blind ones where there is no evidence at all."""
    ends = evidence.estimate + intervals.ends[:, None] * spread(evidence, intervals.slopes)
    blindness = evidence.remoteness**4 * (evidence.share == 0)
    widest = np.stack([np.minimum(ends[0], intervals.blind[0]), np.maximum(ends[1], intervals.blind[1])])
    return ends + blindness * (widest - ends)


def central_range(values: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
    """The range that a new value falls in with probability `COVERAGE`, by the conformal rule."""
    tail = max(0.0, (1 - COVERAGE) / 2 - 0.5 / (len(values) + 1))
    return np.quantile(values, [tail, 1 - tail], weights=weights, method="inverted_cdf").astype(float)


def _terms(evidence: Evidence) -> np.ndarray:
    level = np.tanh(evidence.estimate / 2)
    return np.column_stack(
        [3 * evidence.remoteness, np.tanh(evidence.size / 2), evidence.share, level, level**2]
    )


def _soft_log(score: Block) -> Block:
    """The logarithm of a score, continued smoothly below zero."""
    xp = blocks.namespace(score)
    half = xp.abs(score) / (2 * SOFTNESS)
    # This is asinh, whose library version is several times slower.
    return xp.copysign(xp.log(half + xp.sqrt(half * half + 1)), score) + float(np.log(SOFTNESS))
