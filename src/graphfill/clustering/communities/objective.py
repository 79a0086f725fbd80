"""What a partition into communities maximises.

A node or a community is described by a row of *totals*: its volume (summed edge weights), its size, its
number of nodes with attributes, and the sum of their coordinates. Totals add up as communities merge.
"""

from typing import NamedTuple

import numpy as np

VOLUME = 0
SIZE = 1
OBSERVED = 2
FIRST_SUM = 3
SIZE_PRIOR = 0.5
"""The weight of log(size!), the prior on partitions. Tuned on LFR graphs: 0 splits groups, 1 joins them."""
LEAST_NOISE = 0.2
"""The least share of a coordinate's variance that counts as noise, so that no category is certain."""


class Objective(NamedTuple):
    """Each community scores ``weight inside - resolution * volume**2 / 2``, which is modularity.

    With a `strength`, that many nats for a unit of weight, it is the likelihood of a degree-corrected
    planted partition (Newman, 2016). A prior on sizes and a Gaussian for the attributes are then added:
    coordinates have unit variance around a centre, and `spread` is the variance of centres along each.

    With an `attraction`, a community also scores ``attraction * |sum of coordinates|**2 / 2``.
    """

    resolution: float
    strength: float = 0.0
    spread: np.ndarray = np.zeros(0, np.float32)
    attraction: float = 0.0

    def scaled(self, factor: float) -> "Objective":
        """The same at a multiple of the resolution."""
        return self._replace(resolution=factor * self.resolution)


def fit_rates(inside: float, volumes: np.ndarray, dispersion: float) -> Objective:
    """The likelihood of the edges, from the weight inside communities (both ends counted) and their volumes.

    `dispersion` is the variance of a pair's weight over its mean: how much weight is one edge's evidence.
    """
    total = volumes.sum()
    expected = volumes @ volumes / total
    within = (inside + 1) / (expected + 1)
    between = (total - inside + 1) / (total - expected + 1)
    if within <= 1.001 * between:
        return Objective(float(1 / total))
    contrast = np.log(within / between)
    return Objective(
        resolution=float((within - between) / contrast / total), strength=float(contrast / dispersion)
    )


def fit_spread(totals: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The axes along which communities differ, scaled to unit variance within them, and the `spread`.

    The sums in `totals` are of whitened coordinates. An axis is kept if its share of variance between
    communities is above the most that chance would give, the edge of the Marchenko-Pastur law.
    """
    seen = totals[totals[:, OBSERVED] > 0]
    n_points = seen[:, OBSERVED].sum()
    scaled = seen[:, FIRST_SUM:] / np.sqrt(seen[:, OBSERVED, None])
    shares, axes = np.linalg.eigh(scaled.T @ scaled / max(n_points, 1))
    noise = np.maximum((1 - shares) * n_points / max(n_points - len(seen), 1), LEAST_NOISE)
    by_chance = (len(seen) ** 0.5 + len(shares) ** 0.5) ** 2
    kept = (shares * n_points > by_chance) & (noise < 1)
    spread = 1 / noise[kept] - 1
    return (axes / np.sqrt(noise))[:, kept].astype(np.float32), spread.astype(np.float32)
