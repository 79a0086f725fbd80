"""Whether a column's integers are codes, such as 20457 for an office, or quantities.

A quantity's order means something: neighbours have near values, and near values are about as common as
each other. Where the data show neither that nor its absence, integers are quantities.
The thresholds are set by judgement, and were fitted to no table.
"""

import numpy as np
from scipy import sparse

MOST_PAIRS = 50_000
# Without edges to show more, a code has this many rows a level.
REPEATS = 5
FEW_LEVELS = 12
# Cohen's kappa from which neighbours agree, and the standard errors by which a figure must exceed chance.
LEAST_AGREEMENT, LEAST_Z = 0.1, 4.0


def linked_rows(adjacency: sparse.csr_array | None) -> np.ndarray:
    """The ends of up to `MOST_PAIRS` evenly spaced edges of a symmetric matrix, of shape (2, n_pairs)."""
    if adjacency is None:
        return np.zeros((2, 0), int)
    entries = np.arange(0, adjacency.nnz, max(1, adjacency.nnz // (2 * MOST_PAIRS)))
    ends = np.stack([np.searchsorted(adjacency.indptr, entries, "right") - 1, adjacency.indices[entries]])
    return ends[:, ends[0] < ends[1]]


def are_codes(levels: np.ndarray, counts: np.ndarray, pairs: np.ndarray) -> bool:
    """Judge a column of whole numbers that are not negative.

    Parameters
    ----------
    levels, counts : arrays of shape (n_levels,)
        The distinct values in rising order, and the rows that hold each.
    pairs : integer array of shape (2, n_pairs)
        For linked rows that both have a value, its position in `levels`.
    """
    n_levels = len(levels)
    if n_levels < 2 or (levels[0] >= 1800 and levels[-1] <= 2100) or _multiples(levels):
        return False
    # So few values have no middle to speak of, and a category loses nothing.
    if n_levels <= 3 and counts.sum() >= REPEATS * n_levels:
        return True
    # A quantity may have one value that most rows share, such as zero or a cap.
    mode = counts.argmax()
    few, repeated = n_levels <= FEW_LEVELS, counts.sum() - counts[mode] >= REPEATS * (n_levels - 1)
    steps = (levels[-1] - levels[0]) / np.gcd.reduce(np.diff(levels).astype(np.int64))
    consecutive = steps < 2 * n_levels
    # Amounts are round or crowd at their low end, and stay amounts when a whole group shares one.
    round_values = np.mean((levels % 5 == 0) | (levels % 10 == 9)) > 0.75
    crowded = np.median(levels) - levels[0] < 0.25 * (levels[-1] - levels[0])
    one_width = len(f"{levels[0]:.0f}") == len(f"{levels[-1]:.0f}")
    scattered = steps > 4 * n_levels and levels[-1] >= 100 and (one_width or not crowded)
    if repeated and scattered and not round_values:
        return True
    if not consecutive and not few and (round_values or crowded):
        return False
    agreement = agreement_of(pairs)
    if _nearness(pairs) > agreement / 3:
        return False
    if agreement > LEAST_AGREEMENT and (
        few or agreement_of(pairs[:, (pairs != mode).all(axis=0)]) > agreement / 2
    ):
        return True
    # Counts heap at multiples of five.
    return bool(repeated and consecutive and _ragged(counts[(levels % 5 > 0) | (levels == 0)], few))


def _multiples(levels: np.ndarray) -> bool:
    """Whether the values are powers of two or share a factor that no numbering has, as 12, 24 and 36 do."""
    whole = levels.astype(np.int64)
    powers = whole[-1] >= 8 and not (whole & (whole - 1)).any()
    return len(whole) > 2 and bool(powers or np.gcd.reduce(whole) in (6, 12))


def agreement_of(pairs: np.ndarray) -> float:
    """Cohen's kappa of the levels at the ends of `pairs`, of shape (2, n_pairs); 0 if chance explains it."""
    if not pairs.size:
        return 0.0
    shares = np.bincount(pairs.ravel()) / pairs.size
    chance, n = shares @ shares, pairs.shape[1]
    excess = np.mean(pairs[0] == pairs[1]) - chance
    return (
        float(excess / (1 - chance)) if excess > LEAST_Z * np.sqrt(chance * (1 - chance) / n) + 2 / n else 0.0
    )


def _nearness(pairs: np.ndarray) -> float:
    """The share by which neighbours that differ are nearer in rank than chance; 0 if chance explains it."""
    pairs = pairs[:, pairs[0] != pairs[1]]
    if not pairs.size:
        return 0.0
    shares = np.bincount(pairs.ravel()) / pairs.size
    below = np.cumsum(shares) - shares / 2
    distances = np.abs(below[pairs[0]] - below[pairs[1]])
    # The mean distance of two independent draws that differ.
    chance = 2 * shares @ (below * (2 * below - 1)) / (1 - shares @ shares)
    gain = chance - distances.mean()
    return float(gain / chance) if gain > (LEAST_Z - 1) * distances.std() / np.sqrt(len(distances)) else 0.0


def _ragged(counts: np.ndarray, few: bool) -> bool:
    """Whether the histogram is further from every shape with one peak or one trough than noise allows."""
    if not 4 <= len(counts) <= 1000:
        return False
    # On this scale a count's standard error is a half.
    roots = np.sqrt(counts)
    misfit = min(_dips(roots), _dips(-roots))
    return bool(
        misfit > 1.5 * len(counts) ** 0.5 + len(counts) and misfit > (0.08 if few else 0.3) * roots.sum()
    )


def _dips(heights: np.ndarray) -> float:
    """What must be added to `heights` to leave a single peak."""
    hull = np.minimum(np.maximum.accumulate(heights), np.maximum.accumulate(heights[::-1])[::-1])
    return float((hull - heights).sum())
