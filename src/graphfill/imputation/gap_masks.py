"""Make known rows lack what the gaps lack: the rest of their row, their children, or known neighbours."""

from typing import NamedTuple

import numpy as np

SURE_OF_EXCESS = 3.0
SPARE_SHARE = 0.04
SPARE_SHARE_WITHOUT_GAPS = 0.4
LOST_FEATURE_SHARE = 0.25


def excess_rates(known: np.ndarray, gaps: np.ndarray) -> np.ndarray:
    """For each feature, the share of the known rows with it that must lose it to be like the gaps.

    Both are masks of what rows lack, of shape (n_rows, n_features). A difference within chance counts as
    none.
    """
    if not len(gaps) or not len(known):
        return np.zeros(known.shape[1])
    known_rate = known.mean(axis=0)
    gap_rate = gaps.mean(axis=0)
    pooled = (known.sum(axis=0) + gaps.sum(axis=0)) / (len(known) + len(gaps))
    error = np.sqrt(pooled * (1 - pooled) * (1 / len(known) + 1 / len(gaps)))
    is_clear = gap_rate - known_rate > SURE_OF_EXCESS * error
    # A handful of gaps says little of those that a later graph will have.
    return (
        np.where(is_clear, (gap_rate - known_rate) / np.maximum(1 - known_rate, 1e-9), 0)
        * len(gaps)
        / (len(gaps) + 1)
    )


def imitated_gaps(known: np.ndarray, gaps: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Which features each known row loses. It takes them from one gap, so those that go together still do."""
    rates = excess_rates(known, gaps)
    if not rates.any():
        return np.zeros(known.shape, bool)
    chances = rates / np.maximum(gaps.mean(axis=0), 1e-9)
    donors = rng.integers(len(gaps), size=len(known))
    return gaps[donors] & (rng.random((len(known), 1)) < chances)


class Dependence(NamedTuple):
    """For each feature, whether it needs the row's `own_cells`, and whether `known_values` of the target."""

    own_cells: np.ndarray
    known_values: np.ndarray

    def later_gaps(self, n_rows: int, *, has_gaps: bool, rng: np.random.Generator) -> np.ndarray:
        """What rows of a later graph may lack, of shape (n_rows, n_features).

        That graph may have no known value of the target, and a new node nothing but its edges. If there are
        no gaps to learn from, a row may also lack anything at random.
        """
        lacking = np.where(rng.random((n_rows, 1)) < 0.5, self.own_cells, self.known_values)
        if has_gaps:
            return lacking
        at_random = rng.random(lacking.shape) < LOST_FEATURE_SHARE
        return np.where(rng.random((n_rows, 1)) < 0.5, at_random, lacking)

    def spare_gaps(self, n_rows: int, *, has_gaps: bool, rng: np.random.Generator) -> np.ndarray:
        """`later_gaps` in a few of the rows, so that the learners have seen some."""
        share = SPARE_SHARE if has_gaps else SPARE_SHARE_WITHOUT_GAPS
        is_spare = rng.random((n_rows, 1)) < share
        return is_spare & self.later_gaps(n_rows, has_gaps=has_gaps, rng=rng)
