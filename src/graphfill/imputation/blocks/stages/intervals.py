"""The distribution of a number's errors, for intervals and draws.

An error is a cell's *spread* times a ratio. The log of the spread is linear in the cell's evidence. The
ratio's quantiles are those of the cross-validated cells with similar estimates, as in conformal prediction.
"""

from typing import NamedTuple

import numpy as np

from graphfill.imputation.verdicts import COVERAGE

QUANTILE_CHANCES = np.concatenate([[0, 0.005, 0.02], np.linspace(0.05, 0.95, 19), [0.98, 0.995, 1]])
"""The ratio's quantiles are kept at these chances, which include the ends of an interval."""
CELLS_PER_ERROR_BIN = 300
MOST_ERROR_BINS = 7
N_SPREAD_TERMS = 5
SPREAD_PENALTY = 10


class CellEvidence(NamedTuple):
    """What a cell's error depends on. Arrays broadcast against each other.

    `remoteness` is 0 beside known values and 1 out of reach, `log_degree` is centred, and `share` is how
    much of the row is known.
    """

    estimate: np.ndarray
    remoteness: np.ndarray
    log_degree: np.ndarray
    share: np.ndarray

    def terms(self) -> list[np.ndarray]:
        level = np.tanh(self.estimate / 2)
        return [3 * self.remoteness, np.tanh(self.log_degree / 2), self.share, level, level**2]


class ErrorQuantiles(NamedTuple):
    """The errors of one target, on the common scale.

    Attributes
    ----------
    slopes : of the log spread on `CellEvidence.terms`, and then its intercept
    centres, quantiles, counts : for each bin of estimates: its median, its ratios' quantiles, and its cells
    blind : the least spread of a cell about which nothing is known
    middle, width : the estimates' mean and standard deviation
    """

    slopes: np.ndarray
    centres: np.ndarray
    quantiles: np.ndarray
    counts: np.ndarray
    blind: float = 0.0
    middle: float = 0.0
    width: float = 1.0

    @classmethod
    def of_mean(cls, values: np.ndarray) -> "ErrorQuantiles":
        """Those of filling every cell with zero. With no `values`, there are no intervals."""
        quantiles = _conformal_quantiles(values) if len(values) else np.full(len(QUANTILE_CHANCES), np.nan)
        return cls(
            slopes=np.zeros(N_SPREAD_TERMS + 1),
            centres=np.zeros(1),
            quantiles=quantiles[None],
            counts=np.array([max(len(values), 1)], float),
        )

    @classmethod
    def fit(cls, evidence: CellEvidence, values: np.ndarray) -> "ErrorQuantiles":
        """From cross-validated cells, all of shape (n_cells,)."""
        estimates = evidence.estimate
        plain = cls.of_mean(values)
        slopes = _fit_slopes(evidence, np.abs(values - estimates))
        ratios = (values - estimates) / plain._replace(slopes=slopes).spread(evidence)
        n_bins = int(np.clip(len(values) // CELLS_PER_ERROR_BIN, 1, MOST_ERROR_BINS))
        edges = np.quantile(estimates, np.arange(1, n_bins) / n_bins, method="inverted_cdf")
        bins = np.searchsorted(edges, estimates)
        members = [bins == number for number in np.unique(bins)]
        model = cls(
            slopes=slopes,
            centres=np.array([np.median(estimates[cells]) for cells in members], float),
            quantiles=np.array([_conformal_quantiles(ratios[cells]) for cells in members]),
            counts=np.array([cells.sum() for cells in members], float),
            middle=float(estimates.mean()),
            width=max(float(estimates.std()), 1e-3),
        )
        plain_width, own_width = (np.ptp(x.interval(np.zeros(1), np.ones(1))) for x in (plain, model))
        return model._replace(blind=float(plain_width / own_width) if own_width > 0 else 0.0)

    def spread(self, evidence: CellEvidence, log_factor: np.ndarray | float = 0.0) -> np.ndarray:
        """The typical error of each cell. `log_factor` is added to the linear model of its log."""
        *slopes, intercept = self.slopes.tolist()
        linear = sum(term * slope for term, slope in zip(evidence.terms(), slopes, strict=True))
        least = np.where(evidence.share == 0, self.blind * evidence.remoteness**4, 0)
        return np.maximum(np.exp(linear + log_factor + intercept), least)

    def value_at(
        self,
        chance: np.ndarray | float,
        estimate: np.ndarray,
        spread: np.ndarray,
        shifts: np.ndarray | None = None,
    ) -> np.ndarray:
        """The value that each cell stays below with this chance. `shifts` are as from `draw_shifts`."""
        quantiles = self.quantiles
        tilt: np.ndarray | float = 0.0
        if shifts is not None:
            quantiles = quantiles + shifts[:-1, None]
            tilt = shifts[-1] * (estimate - self.middle) / self.width
        # Between two centres, their bins' quantiles are mixed linearly.
        ratio = sum(
            np.interp(estimate, self.centres, is_own) * np.interp(chance, QUANTILE_CHANCES, row)
            for is_own, row in zip(np.eye(len(quantiles)), quantiles, strict=True)
        )
        return estimate + spread * (ratio + tilt)

    def interval(self, estimate: np.ndarray, spread: np.ndarray) -> np.ndarray:
        """Both ends for each cell, along a new first axis."""
        chances = (1 - COVERAGE) / 2, (1 + COVERAGE) / 2
        return np.stack([self.value_at(chance, estimate, spread) for chance in chances])

    def draw_shifts(self, rng: np.random.Generator) -> np.ndarray:
        """How far each bin's mean may be off, then the slope on the estimate. A draw's cells share them."""
        middles = (self.quantiles[:, 1:] + self.quantiles[:, :-1]) / 2
        chances = np.diff(QUANTILE_CHANCES)
        variance = np.maximum(middles**2 @ chances - (middles @ chances) ** 2, 0)
        standard_errors = np.sqrt(np.append(variance / self.counts, variance.mean() / self.counts.sum()))
        return standard_errors * rng.standard_normal(len(standard_errors))


def _fit_slopes(evidence: CellEvidence, errors: np.ndarray) -> np.ndarray:
    """A ridge regression of the log errors. A remote cell can only get a wider spread."""
    log_errors = np.log(errors + 0.2 * errors.mean() + 1e-6)
    terms = np.column_stack(evidence.terms()).astype(float)
    centre = terms.mean(axis=0)
    gram = (terms - centre).T @ (terms - centre) + SPREAD_PENALTY * np.eye(N_SPREAD_TERMS)
    moments = (terms - centre).T @ log_errors
    slopes = np.linalg.solve(gram, moments)
    if slopes[0] < 0:
        slopes = np.append(0, np.linalg.solve(gram[1:, 1:], moments[1:]))
    return np.append(slopes, log_errors.mean() - centre @ slopes)


def _conformal_quantiles(values: np.ndarray) -> np.ndarray:
    """At `QUANTILE_CHANCES`, moved outwards so that they hold for a new value."""
    chances = np.clip(QUANTILE_CHANCES + (QUANTILE_CHANCES - 0.5) / (len(values) + 1), 0, 1)
    places = np.maximum(np.ceil(chances * len(values)).astype(int) - 1, 0)
    return np.sort(values)[places].astype(float)
