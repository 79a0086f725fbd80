"""Turn estimates into probabilities, intervals and random draws."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize, nnls
from scipy.special import expit

from graphfill.compute import Block, blocks
from graphfill.utils.records import saved_as

COVERAGE = 0.9
MOST_CELLS = 20_000
SOFTNESS = 0.003
CHANCES = np.concatenate([[0, 0.005, 0.02], np.linspace(0.05, 0.95, 19), [0.98, 0.995, 1]])
"""The errors' quantiles are kept at these chances, which include the ends of an interval."""
BIN_CELLS, MOST_BINS = 300, 7


class Evidence(NamedTuple):
    """What a cell's error depends on. Arrays broadcast against each other.

    `remoteness` is 0 beside known values and 1 out of reach, `size` is the centred log degree, `share` is how
    much of the row is known, and `log_error` is that of the stack's branch.
    """

    estimate: np.ndarray
    remoteness: np.ndarray
    size: np.ndarray
    share: np.ndarray
    log_error: np.ndarray

    @classmethod
    def of_constant(cls, estimate: np.ndarray) -> "Evidence":
        """Of cells that all get their column's typical value."""
        return cls(estimate, *np.zeros((4, 1, 1), np.float32))


@saved_as("slopes", "centres", "quantiles", "counts", "blind", "middle", "width")
class Errors(NamedTuple):
    """An error is a spread, ``exp(terms @ slopes)``, times a ratio that depends on the estimate.

    For estimates around each of the `centres`, `quantiles` has that ratio's at `CHANCES`, and `counts` the
    cells that they rest on. `blind` is the least spread of a cell about which nothing is known.
    `middle` and `width` are the held-out estimates' mean and standard deviation.
    """

    slopes: np.ndarray
    centres: np.ndarray
    quantiles: np.ndarray
    counts: np.ndarray
    blind: float
    middle: float = 0.0
    width: float = 1.0

    @classmethod
    def unknown(cls) -> "Errors":
        """Those of a column with too few known values, which has no intervals."""
        return cls(np.zeros(7), np.zeros(1), np.full((1, len(CHANCES)), np.nan), np.ones(1), 0.0)

    @classmethod
    def fit(cls, evidence: Evidence, values: np.ndarray, weights: np.ndarray) -> "Errors":
        """From held-out cells, all of shape (n_cells,). A remote cell can only get a wider spread."""
        if len(values) < 2:
            return cls.unknown()
        error = np.abs(values - evidence.estimate)
        size, terms = np.log(error + 0.2 * error.mean() + 1e-6), np.column_stack(_terms(evidence))
        # The branch's own error is taken as it is, so its slope is pulled to one.
        size, centre = size - evidence.log_error, terms.mean(axis=0)
        # Free slopes are differences of two non-negative ones; the first term is remoteness.
        signed = np.hstack([terms - centre, centre[1:] - terms[:, 1:]]).astype(float)
        root = np.linalg.cholesky(signed.T @ signed + 10 * np.eye(signed.shape[1])).T
        halves = nnls(root, np.linalg.solve(root.T, signed.T @ (size - size.mean())))[0]
        slopes = halves[: len(centre)] - np.r_[0, halves[len(centre) : -1], halves[-1] - 1]
        model = cls(np.r_[slopes, size.mean() - centre @ slopes + centre[-1]], *cls.unknown()[1:])
        ratios = (values - evidence.estimate) / model.spread(evidence)
        count = weights.sum() ** 2 / np.sum(weights**2)
        shares = np.linspace(0, 1, int(np.clip(count // BIN_CELLS, 1, MOST_BINS)) + 1)[1:-1]
        bins = np.searchsorted(
            np.quantile(evidence.estimate, shares, weights=weights, method="inverted_cdf"), evidence.estimate
        )
        members = [bins == number for number in np.unique(bins)]
        centres = np.array([np.median(evidence.estimate[x]) for x in members], float)
        quantiles = np.array([_quantiles(ratios[x], weights[x]) for x in members])
        counts = np.array([weights[x].sum() ** 2 / np.sum(weights[x] ** 2) for x in members], float)
        middle, width = float(evidence.estimate.mean()), max(float(evidence.estimate.std()), 1e-3)
        model = model._replace(
            centres=centres, quantiles=quantiles, counts=counts, middle=middle, width=width
        )
        whole, own = (
            np.ptp(_quantiles(values, weights)[[3, -4]]),
            np.ptp(model.interval(np.zeros(1), np.ones(1))),
        )
        return model._replace(blind=float(whole / own) if own > 0 else 0.0)

    def spread(self, evidence: Evidence) -> np.ndarray:
        """The typical error of each cell."""
        terms = zip(_terms(evidence), self.slopes.tolist(), strict=False)
        found = np.exp(sum(term * slope for term, slope in terms) + float(self.slopes[-1]))
        return np.maximum(found, self.blind * evidence.remoteness**4 * (evidence.share == 0))

    def value_at(
        self,
        chance: np.ndarray | float,
        estimate: np.ndarray,
        spread: np.ndarray,
        shifts: np.ndarray | None = None,
    ) -> np.ndarray:
        """The value that each cell stays below with this chance. `shifts` are as from that method."""
        table = self.quantiles if shifts is None else self.quantiles + shifts[:-1, None]
        ratio = sum(
            np.interp(estimate, self.centres, own) * np.interp(chance, CHANCES, row)
            for own, row in zip(np.eye(len(table)), table, strict=True)
        )
        tilt = 0 if shifts is None else shifts[-1] * (estimate - self.middle) / self.width
        return estimate + spread * (ratio + tilt)

    def interval(self, estimate: np.ndarray, spread: np.ndarray) -> np.ndarray:
        """Both ends for each cell, along a new first axis."""
        return np.stack([self.value_at((1 + side * COVERAGE) / 2, estimate, spread) for side in (-1, 1)])

    def shifts(self, rng: np.random.Generator) -> np.ndarray:
        """How far each bin's mean may be off, then the slope on the estimate. A draw's cells share them."""
        middles, widths = (self.quantiles[:, 1:] + self.quantiles[:, :-1]) / 2, np.diff(CHANCES)
        variance = np.maximum(middles**2 @ widths - (middles @ widths) ** 2, 0)
        errors = np.sqrt(np.append(variance / self.counts, variance.mean() / self.counts.sum()))
        return errors * rng.standard_normal(len(errors))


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


def _quantiles(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """At `CHANCES`, moved outwards so that they hold for a new value, by the conformal rule."""
    chances = np.clip(CHANCES + (CHANCES - 0.5) / (len(values) + 1), 0, 1)
    return np.quantile(values, chances, weights=weights, method="inverted_cdf").astype(float)


def _terms(evidence: Evidence) -> list[np.ndarray]:
    level = np.tanh(evidence.estimate / 2)
    return [
        3 * evidence.remoteness,
        np.tanh(evidence.size / 2),
        evidence.share,
        level,
        level**2,
        evidence.log_error,
    ]


def _soft_log(score: Block) -> Block:
    """The logarithm of a score, continued smoothly below zero."""
    xp = blocks.namespace(score)
    half = xp.abs(score) / (2 * SOFTNESS)
    # This is asinh, whose library version is several times slower.
    return xp.copysign(xp.log(half + xp.sqrt(half * half + 1)), score) + float(np.log(SOFTNESS))
