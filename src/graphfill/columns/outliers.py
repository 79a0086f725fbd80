"""Sentinels such as -999 and wild values, told from the honest tail of a skewed column.

The thresholds are set by judgement. Their false alarms were counted on simulated heavy tails.
"""

import re
from collections.abc import Callable, Collection

import numpy as np

from graphfill.columns.dates import DAY

FEWEST_SCREENED_VALUES = 10
# An outlier lies this many times the range of the other values beyond them.
WILD_GAP = 4.0
SENTINEL_GAP = 0.25
# So far out, any value that many rows share is a sentinel, and so is a zero, though zero is often meant.
ANY_GAP = 1000.0
ZERO_GAP = 2.0
# A Pareto tail fitted to the others, the heaviest that real columns have, must leave such a gap this rarely.
# In a short column one value weighs more, and less is asked.
LEAST_TAIL_CHANCE = 1e-4
MOST_TAIL_CHANCE = 1e-2
TAIL_VALUES = 30
# A tail of ties has no spread to estimate; this is the Hill estimate of a light tail.
LEAST_HILL = 0.1
# A wild value is an accident, and so rare and alone. Far values that lie together are a second mode.
MOST_WILD_SHARE = 0.005
MOST_WILD = 3
MOST_DISTINCT_OUTLIERS = 10

_SENTINEL = re.compile(
    r"-?9+[6-9](\.9+)?|-999\.25|-?(8{3,}|7{3,})|-(66|77|88)|-?3276[78]|65535|-?214748364[78]|4294967295"
)
# Beside the centuries, the years with which systems start their calendars.
_EPOCHS = (1, 1753, 1901, 1904, 1970)


def is_sentinel_number(value: float) -> bool:
    return bool(_SENTINEL.fullmatch(f"{value:.15g}"))


def is_sentinel_date(seconds: float) -> bool:
    """Whether a moment is at the turn of a century or an epoch, as 9999-12-31 and 1899-12-30 are."""
    day_before = np.datetime64(int(seconds) - DAY, "s").astype("M8[Y]")
    days_after = np.datetime64(int(seconds) + 2 * DAY, "s").astype("M8[Y]")
    year = int(days_after.astype(int)) + 1970
    return bool(day_before != days_after) and (year % 100 == 0 or year in _EPOCHS)


def find_fences(
    ordered: np.ndarray, spared: Collection[float] = (), dates: bool = False
) -> tuple[float | None, float | None]:
    """The values from which on, downwards and upwards, a column's cells are outliers; None where none is.

    `ordered` holds the known values in rising order, as seconds if they are `dates`. Those in `spared` are
    never outliers.
    """
    if len(ordered) < FEWEST_SCREENED_VALUES:
        return None, None
    is_sentinel = is_sentinel_date if dates else is_sentinel_number
    upper = _upper_fence(ordered, 1, is_sentinel, spared)
    rest = ordered if upper is None else ordered[: np.searchsorted(ordered, upper)]
    code = None if dates else _negative_code(rest, spared)
    if code is not None:
        return code, upper
    lower = _upper_fence(-rest[::-1], -1, is_sentinel, spared)
    return None if lower is None else 0.0 - lower, upper


def _upper_fence(
    ordered: np.ndarray, sign: int, is_sentinel: Callable[[float], bool], spared: Collection[float]
) -> float | None:
    """Walk down the largest distinct values, and keep the lowest gap that no tail explains.

    The user's values are `ordered` times `sign`.
    """
    n = len(ordered)
    most_wild = max(1, min(n // 10, MOST_WILD), MOST_WILD_SHARE * n)
    fence = None
    wild = np.zeros(0)
    rest = ordered
    for _ in range(MOST_DISTINCT_OUTLIERS):
        value = rest[-1]
        n_below = int(np.searchsorted(rest, value))
        copies = rest[n_below:]
        rest = rest[:n_below]
        if n_below < FEWEST_SCREENED_VALUES - 1 or sign * value in spared:
            break
        # The other end may hold a sentinel too.
        lowest = np.searchsorted(rest, rest[0], "right") if is_sentinel(sign * rest[0]) else 0
        span = rest[-1] - rest[min(lowest, n_below - 1)]
        gap = (value - rest[-1]) / span if span else 0
        remote = gap > (ZERO_GAP if value == 0 and len(copies) < n / 4 else ANY_GAP)
        sentinel = is_sentinel(sign * value) or (remote and len(np.unique(rest)) >= FEWEST_SCREENED_VALUES)
        if not sentinel:
            wild = np.append(copies, wild)
        if len(wild) > most_wild or (value == 0 and not sentinel):
            break
        if len(wild):
            alone = np.all(np.diff(wild) > WILD_GAP * span)
            most_chance = np.clip(0.3 / n, LEAST_TAIL_CHANCE, MOST_TAIL_CHANCE)
            is_outlier = gap > WILD_GAP and alone and _tail_chance(rest, value) < most_chance
        else:
            is_outlier = (
                gap > max(SENTINEL_GAP, 1 / len(copies))
                and _tail_chance(rest, value) ** len(copies) < MOST_TAIL_CHANCE
                and not _one_more_price(sign * rest, sign * value)
            )
        if is_outlier:
            fence = float(min(value, rest[-1] + WILD_GAP * span))
    return fence


def _tail_chance(rest: np.ndarray, value: float) -> float:
    """The chance that the next value of a Pareto tail, fitted to the top of `rest`, is as far as `value`."""
    centre = rest[min(len(rest) // 2, np.searchsorted(rest, rest[-1]) - 1)]
    # The tail is the upper half of what lies above the median.
    above = len(rest) - np.searchsorted(rest, centre, "right")
    logs = np.log(rest[-min(TAIL_VALUES, above // 2 + 1) :] - centre)
    hill = max(LEAST_HILL, (logs - logs[0]).sum() / max(1, len(logs) - 1))
    return float((1 + (np.log(value - centre) - logs[-1]) / (len(logs) * hill)) ** -len(logs))


def _one_more_price(others: np.ndarray, value: float) -> bool:
    """Beside prices that end in 9, or a few such as 10, 25 and 50, a 99 or a 999 is one more."""
    levels = np.unique(others[:: max(1, len(others) // 999)])
    listed = 1 < len(levels) < min(FEWEST_SCREENED_VALUES, len(others) / 3) and np.median(np.diff(levels)) > 2
    nines = np.mean([f"{level:.15g}".endswith("9") for level in levels]) > 0.5
    return bool(0 < value < 50 * levels[-1] and (listed or nines))


def _negative_code(ordered: np.ndarray, spared: Collection[float]) -> float | None:
    """The highest negative value, if all are such as -1 and -9 and do not continue the values above them."""
    count = int(np.searchsorted(ordered, 0))
    codes = np.unique(ordered[:count])
    rest = ordered[count:]
    if not 0 < len(codes) <= 5 or len(rest) < FEWEST_SCREENED_VALUES - 1 or rest[0] == rest[-1]:
        return None
    if any(code in spared or not (code in range(-9, 0) or is_sentinel_number(code)) for code in codes):
        return None
    # Were they measurements, the stretch up to the rest would be about as full as the next one,
    nearby = rest[: np.searchsorted(rest, 2 * rest[0] - codes[-1])]
    apart = (len(nearby) >= FEWEST_SCREENED_VALUES and nearby[0] != nearby[-1]) or rest[0] > 10
    # and they would be no commoner than the values as far above zero.
    mirrored = np.count_nonzero((rest > 0) & (rest <= min(9, -codes[0])))
    heaped = count > 3 * mirrored + 2 and len(np.unique(rest)) >= FEWEST_SCREENED_VALUES
    return float(codes[-1]) if apart or heaped else None
