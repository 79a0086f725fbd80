"""The scale on which a column of numbers is modelled: plain, logarithmic or by rank."""

from dataclasses import dataclass, field
from statistics import NormalDist

import numpy as np

# Beyond these, about a hundredth of the values make up half of the variance, and least squares on the
# plain scale fits little else. The kurtosis is for a column with two tails.
MOST_SKEWNESS = 3.0
MOST_KURTOSIS = 50.0
# A sample's skewness falls short of a heavy tail's; the limit is halved at this many values.
SMALL_SAMPLE = 30
FEWEST_TO_RESCALE = 12
N_KNOTS = 65
_NORMAL = NormalDist()


@dataclass(frozen=True)
class Scale:
    """An increasing map of a column's values, with its inverse.

    Attributes
    ----------
    name : "plain", "log" for ``log(value + offset)``, or "rank"
    knots, scores : list of float
        The rank scale interpolates between these quantiles and their normal scores.
    """

    name: str = "plain"
    offset: float = 0.0
    knots: list[float] = field(default_factory=list)
    scores: list[float] = field(default_factory=list)

    def forward(self, values: np.ndarray) -> np.ndarray:
        """Values in the user's units, on this scale. One that it does not reach counts as its end."""
        if self.name == "log":
            return np.log(np.maximum(values, 0) + self.offset)
        return np.interp(values, self.knots, self.scores) if self.name == "rank" else values

    def inverse(self, scaled: np.ndarray) -> np.ndarray:
        """Back in the user's units. A mean on this scale becomes a typical value."""
        if self.name == "log":
            return np.exp(np.minimum(scaled, 700)) - self.offset
        return np.interp(scaled, self.scores, self.knots) if self.name == "rank" else scaled


PLAIN = Scale()


def choose_scale(ordered: np.ndarray) -> Scale:
    """The mildest scale without a heavy tail, for a column's known values in rising order."""
    low = ordered[0]
    high = ordered[-1]
    # Shares that span their range are bounded, and so have no tail.
    if len(ordered) < FEWEST_TO_RESCALE or (low >= 0 and 0.5 <= high <= 1) or not _heavy_tailed(ordered):
        return PLAIN
    if low >= 0:
        positive = ordered[np.searchsorted(ordered, 0, "right") :]
        # log(1 + x), unless the unit is so large that most values would sit in its linear part.
        log = Scale("log", offset=float(min(1, positive[len(positive) // 4])))
        # No scale spreads out a tie, so the tail is judged without the values at the minimum.
        if not _heavy_tailed(log.forward(ordered[np.searchsorted(ordered, low, "right") :])):
            return log if np.mean(ordered) > np.median(ordered) else _rank_scale(ordered)
    return _rank_scale(ordered)


def _heavy_tailed(ordered: np.ndarray) -> bool:
    if ordered[0] == ordered[-1]:
        return False
    deviations = (ordered - ordered.mean()) / (ordered[-1] - ordered[0])
    squares = deviations * deviations
    n = len(ordered)
    variance = squares.mean()
    skewness = squares @ deviations / n / variance**1.5
    kurtosis = squares @ squares / n / variance**2
    return bool(abs(skewness) > MOST_SKEWNESS * n / (n + SMALL_SAMPLE) or kurtosis > MOST_KURTOSIS)


def _rank_scale(ordered: np.ndarray) -> Scale:
    """The knots are evenly spaced in normal scores, so that the tails get their share."""
    n = len(ordered)
    scores = np.linspace(-1, 1, N_KNOTS) * _NORMAL.inv_cdf(1 - 0.5 / n)
    places = np.array([_NORMAL.cdf(score) for score in scores]) * n
    return rank_scale_through(np.unique(ordered[places.astype(int)]), ordered)


def rank_scale_through(knots: np.ndarray, ordered: np.ndarray) -> Scale:
    """The scale that takes each of `knots` to the normal score of its middle rank among `ordered`."""
    ranks = (np.searchsorted(ordered, knots, "left") + np.searchsorted(ordered, knots, "right")) / 2
    return Scale(
        "rank", knots=knots.tolist(), scores=[_NORMAL.inv_cdf(rank / len(ordered)) for rank in ranks.tolist()]
    )
