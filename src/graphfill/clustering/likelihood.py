"""The likelihood of a partition into communities, and whether it is more than chance would give.

A node or a community is described by a row of *totals*: its volume (summed edge weights), its size, its
number of nodes with attributes, and the sum of their coordinates. Totals add up as communities merge.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import gammaln, kl_div

from graphfill.utils.records import saved_as

VOLUME, SIZE, OBSERVED, SUMS = 0, 1, 2, slice(3, None)
# The weight of log(size!), the prior on partitions. Tuned on LFR graphs: 0 splits groups and 1 joins them.
SIZE_PRIOR = 0.5
# The least share of a coordinate's variance that counts as noise, so that no category is taken as certain.
LEAST_NOISE = 0.2


@saved_as("resolution", "strength", "spread")
class Likelihood(NamedTuple):
    """A degree-corrected planted partition (Newman, 2016), with Gaussian attributes.

    A community scores ``strength * (weight inside - resolution * volume**2 / 2)`` nats for its edges.
    Its coordinates have unit variance around a centre, and `spread` is the variance of centres along each.
    A `strength` of zero stands for plain modularity, with no attributes and no prior.
    """

    resolution: float
    strength: float = 0.0
    spread: np.ndarray = np.zeros(0, np.float32)

    def of_members(self, totals: np.ndarray) -> np.ndarray:
        """The terms other than the edges', in nats, for each row of `totals`."""
        terms = SIZE_PRIOR * gammaln(np.maximum(totals[..., SIZE], 0) + 1.0)
        if len(self.spread):
            precision = 1 + np.maximum(totals[..., OBSERVED, None], 0) * self.spread
            terms += (totals[..., SUMS] ** 2 * (self.spread / precision) - np.log(precision)).sum(axis=-1) / 2
        return terms


def fit_rates(inside: float, volumes: np.ndarray, dispersion: float) -> Likelihood:
    """The likelihood of the edges, from the weight inside communities (both ends counted) and their volumes.

    `dispersion` is the variance of a pair's weight over its mean: how much weight is one edge's evidence.
    """
    total = volumes.sum()
    expected = volumes @ volumes / total
    within = (inside + 1) / (expected + 1)
    between = (total - inside + 1) / (total - expected + 1)
    if within <= 1.001 * between:
        return Likelihood(1 / total)
    contrast = np.log(within / between)
    return Likelihood(float((within - between) / contrast / total), float(contrast / dispersion))


def fit_spread(totals: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The axes along which communities differ, scaled to unit variance within them, and the `spread`.

    The sums in `totals` are of whitened coordinates. An axis is kept if its share of variance between
    communities is above the most that chance would give, the edge of the Marchenko-Pastur law.
    """
    seen = totals[totals[:, OBSERVED] > 0]
    n_points, scaled = seen[:, OBSERVED].sum(), seen[:, SUMS] / np.sqrt(seen[:, OBSERVED, None])
    shares, axes = np.linalg.eigh(scaled.T @ scaled / max(n_points, 1))
    noise = np.maximum((1 - shares) * n_points / max(n_points - len(seen), 1), LEAST_NOISE)
    kept = (shares * n_points > (len(seen) ** 0.5 + len(shares) ** 0.5) ** 2) & (noise < 1)
    return (axes / np.sqrt(noise))[:, kept].astype(np.float32), (1 / noise[kept] - 1).astype(np.float32)


def evidence(
    inside: np.ndarray,
    volumes: np.ndarray,
    sizes: np.ndarray,
    parents: np.ndarray,
    dispersion: float,
    expected: np.ndarray | None = None,
) -> float:
    """The nats that a partition saves in describing the edges, less those that it takes to describe.

    Each array has an entry per community. The communities divide `parents`, which are taken as known:
    `volumes` count only the edges within a parent, and `sizes` are the units that had to be placed.
    The weight `expected` inside is by default the configuration model's.
    Above zero, the partition is more than an optimiser could make of a random graph (Peixoto, 2013).
    """
    whole = np.bincount(parents, volumes)
    if expected is None:
        expected = volumes**2 / np.maximum(whole[parents], 1e-30)
    inside = np.maximum(inside, expected)
    outside, unexpected = (whole - np.bincount(parents, x) for x in (inside, expected))
    saved = _surprise(inside, expected).sum() + _surprise(outside, unexpected).sum()
    linked = volumes > 0
    counts, units = np.bincount(parents, linked), np.bincount(parents, sizes * linked)
    counts, units = counts[counts > 0], units[counts > 0]
    orders = gammaln(units + 1).sum() - gammaln(sizes[linked] + 1).sum() - gammaln(counts + 1).sum()
    # The two sums cancel where nothing is divided, but for rounding.
    return round(float(saved / dispersion - orders - _log_choices(units - 1, counts - 1).sum()), 3) - 0.01


def stands_alone(inside: np.ndarray, volumes: np.ndarray, sizes: np.ndarray, dispersion: float) -> np.ndarray:
    """For each community, whether parting it from all the rest has an `evidence` above zero."""
    total, n_nodes = volumes.sum(), sizes.sum()
    rest, cut = total - volumes, volumes - inside
    saved = _surprise(inside, volumes**2 / total) + _surprise(rest - cut, rest**2 / total)
    saved += _surprise(2 * cut, 2 * volumes * rest / total)
    return (saved / dispersion > _log_choices(n_nodes, sizes) + np.log(n_nodes)) & (
        cut < volumes * rest / total
    )


def _surprise(found: np.ndarray, expected: np.ndarray) -> np.ndarray:
    """The Poisson log-likelihood ratio of counts of edge ends, two to an edge."""
    return kl_div(np.maximum(found, 0), np.maximum(expected, 1e-9)) / 2


def _log_choices(n: np.ndarray, k: np.ndarray) -> np.ndarray:
    return gammaln(n + 1) - gammaln(k + 1) - gammaln(n - k + 1)


def within(links: sparse.csr_array, parents: np.ndarray) -> sparse.csr_array:
    """The entries whose row and column have the same parent."""
    kept = links.copy()
    kept.data *= np.repeat(parents, np.diff(links.indptr)) == parents[links.indices]
    kept.eliminate_zeros()
    return kept
