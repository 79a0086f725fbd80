"""Sentinels such as -999 and wild values, told from the honest tail of a skewed column."""

import re
from collections.abc import Collection

import numpy as np

FEWEST_VALUES = 10
# An outlier lies this many times the range of the other values beyond them,
GAP, SENTINEL_GAP = 4.0, 1.0
# and a Pareto tail fitted to them, the heaviest that real columns have, leaves such a gap this rarely.
CHANCE, SENTINEL_CHANCE = 1e-4, 1e-2
TAIL_VALUES = 30
# A tail of ties has no spread to estimate; this is the Hill estimate of a light tail.
LEAST_HILL = 0.1
# A wild value is an accident, and so rare. One that many rows share is meant, unless it is a sentinel.
MOST_WILD_SHARE, MOST_REPEATS, MOST_DISTINCT = 0.005, 3, 10

_SENTINEL = re.compile(r"-1|-9|-?9+[6-9](\.9+)?|-?(8{3,}|7{3,})|-?3276[78]|65535|-?214748364[78]|4294967295")


def find_fences(ordered: np.ndarray, spared: Collection[float] = ()) -> tuple[float | None, float | None]:
    """The values from which on, downwards and upwards, a column's cells are outliers; None where none is.

    `ordered` holds the known values in rising order. Those in `spared` are never outliers.
    """
    if len(ordered) < FEWEST_VALUES:
        return None, None
    upper = _upper_fence(ordered, 1, spared)
    rest = ordered if upper is None else ordered[: np.searchsorted(ordered, upper)]
    lower = _upper_fence(-rest[::-1], -1, spared)
    if lower is None and _negative_sentinel(rest) and rest[0] not in spared:
        return float(rest[0]), upper
    return None if lower is None else -lower, upper


def _looks_like_sentinel(value: float) -> bool:
    return bool(_SENTINEL.fullmatch(f"{value:.15g}"))


def _upper_fence(ordered: np.ndarray, sign: int, spared: Collection[float]) -> float | None:
    """Walk down the largest distinct values, and keep the lowest gap that no tail explains.

    The user's values are `ordered` times `sign`.
    """
    n, fence, sentinels = len(ordered), None, True
    start = n
    for _ in range(MOST_DISTINCT):
        value = ordered[start - 1]
        stop, start = start, int(np.searchsorted(ordered, value))
        sentinels = sentinels and _looks_like_sentinel(sign * value)
        too_many = not sentinels and (stop - start > MOST_REPEATS or n - start > max(1, MOST_WILD_SHARE * n))
        if start < FEWEST_VALUES - 1 or too_many or sign * value in spared:
            break
        rest = ordered[:start]
        # The other end may hold outliers too.
        span = rest[-1] - rest[min(np.searchsorted(rest, rest[0], "right"), start // 4)]
        gap, chance = (SENTINEL_GAP, SENTINEL_CHANCE) if sentinels else (GAP, CHANCE)
        beyond = span > 0 and value - rest[-1] > gap * span
        if beyond and _tail_chance(rest, value) < chance and not (sentinels and _prices(sign * rest)):
            fence = float(min(value, rest[-1] + GAP * span))
    return fence


def _tail_chance(rest: np.ndarray, value: float) -> float:
    """The chance that the next value of a Pareto tail, fitted to the top of `rest`, is as far as `value`."""
    centre = rest[min(len(rest) // 2, np.searchsorted(rest, rest[-1]) - 1)]
    # The tail is the upper half of what lies above the median.
    above = len(rest) - np.searchsorted(rest, centre, "right")
    logs = np.log(rest[-min(TAIL_VALUES, above // 2 + 1) :] - centre)
    hill = max(LEAST_HILL, (logs - logs[0]).sum() / max(1, len(logs) - 1))
    return float((1 + (np.log(value - centre) - logs[-1]) / (len(logs) * hill)) ** -len(logs))


def _prices(values: np.ndarray) -> bool:
    """Beside 19, 49 and 99, a 999 is one more price."""
    sample = np.unique(values[:: max(1, len(values) // 99)])
    return bool(np.mean([f"{value:.15g}".endswith("9") for value in sample]) > 0.5)


def _negative_sentinel(ordered: np.ndarray) -> bool:
    """Whether the only negative value is one such as -1, which does not continue the values above it."""
    count = int(np.searchsorted(ordered, 0))
    rest = ordered[count:]
    if not count or ordered[0] != ordered[count - 1] or not _looks_like_sentinel(ordered[0]):
        return False
    if len(rest) < FEWEST_VALUES - 1 or rest[0] == rest[-1]:
        return False
    # Were it a measurement, the stretch between it and the rest would be about as full as the next one.
    gap = rest[0] - ordered[0]
    nearby = rest[: np.searchsorted(rest, rest[0] + gap)]
    if len(nearby) >= FEWEST_VALUES and nearby[0] != nearby[-1]:
        return True
    return bool(count > 3 * len(nearby) + 3 and len(np.unique(rest)) >= FEWEST_VALUES)
