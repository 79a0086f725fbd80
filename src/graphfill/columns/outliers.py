"""Sentinels such as -999 and wild values, told from the honest tail of a skewed column.

The thresholds are set by judgement. Their false alarms were counted on simulated heavy tails.
"""

import re
from collections.abc import Callable, Collection

import numpy as np

from graphfill.columns.dates import DAY

FEWEST_VALUES = 10
# An outlier lies this many times the range of the other values beyond them. So far out, any value that
# many rows share is a sentinel, and so is a zero, though zero is often meant.
WILD_GAP, SENTINEL_GAP, ZERO_GAP, ANY_GAP = 4.0, 0.25, 2.0, 1000.0
# A Pareto tail fitted to the others, the heaviest that real columns have, must leave such a gap this rarely.
# In a short column one value weighs more, and less is asked.
LEAST_CHANCE, MOST_CHANCE = 1e-4, 1e-2
TAIL_VALUES = 30
# A tail of ties has no spread to estimate; this is the Hill estimate of a light tail.
LEAST_HILL = 0.1
# A wild value is an accident, and so rare and alone. Far values that lie together are a second mode.
MOST_WILD_SHARE, MOST_WILD, MOST_DISTINCT = 0.005, 3, 10

_SENTINEL = re.compile(
    r"-?9+[6-9](\.9+)?|-999\.25|-?(8{3,}|7{3,})|-(66|77|88)|-?3276[78]|65535|-?214748364[78]|4294967295"
)
# Beside the centuries, the years with which systems start their calendars.
_EPOCHS = (1, 1753, 1901, 1904, 1970)


def is_sentinel_number(value: float) -> bool:
    return bool(_SENTINEL.fullmatch(f"{value:.15g}"))


def is_sentinel_date(seconds: float) -> bool:
    """Whether a moment is at the turn of a century or an epoch, as 9999-12-31 and 1899-12-30 are."""
    before, year = (np.datetime64(int(seconds) + days * DAY, "s").astype("M8[Y]") for days in (-1, 2))
    number = int(year.astype(int)) + 1970
    return bool(before != year) and (number % 100 == 0 or number in _EPOCHS)


def find_fences(
    ordered: np.ndarray, spared: Collection[float] = (), dates: bool = False
) -> tuple[float | None, float | None]:
    """The values from which on, downwards and upwards, a column's cells are outliers; None where none is.

    `ordered` holds the known values in rising order, as seconds if they are `dates`. Those in `spared` are
    never outliers.
    """
    if len(ordered) < FEWEST_VALUES:
        return None, None
    is_sentinel = is_sentinel_date if dates else is_sentinel_number
    upper = _upper_fence(ordered, 1, is_sentinel, spared)
    rest = ordered if upper is None else ordered[: np.searchsorted(ordered, upper)]
    if not dates and (code := _negative_code(rest, spared)) is not None:
        return code, upper
    lower = _upper_fence(-rest[::-1], -1, is_sentinel, spared)
    return None if lower is None else 0.0 - lower, upper


def _upper_fence(
    ordered: np.ndarray, sign: int, is_sentinel: Callable[[float], bool], spared: Collection[float]
) -> float | None:
    """Walk down the largest distinct values, and keep the lowest gap that no tail explains.

    The user's values are `ordered` times `sign`.
    """
    n = start = len(ordered)
    most_wild = max(1, min(n // 10, MOST_WILD), MOST_WILD_SHARE * n)
    fence, wild = None, np.zeros(0)
    for _ in range(MOST_DISTINCT):
        value = ordered[start - 1]
        stop, start = start, int(np.searchsorted(ordered, value))
        if start < FEWEST_VALUES - 1 or sign * value in spared:
            break
        rest, count = ordered[:start], stop - start
        # The other end may hold a sentinel too.
        lowest = np.searchsorted(rest, rest[0], "right") if is_sentinel(sign * rest[0]) else 0
        span = rest[-1] - rest[min(lowest, start - 1)]
        gap = (value - rest[-1]) / span if span else 0
        remote = gap > (ZERO_GAP if value == 0 and count < n / 4 else ANY_GAP)
        sentinel = is_sentinel(sign * value) or (remote and len(np.unique(rest)) >= FEWEST_VALUES)
        wild = wild if sentinel else np.append(ordered[start:stop], wild)
        if len(wild) > most_wild or (value == 0 and not sentinel):
            break
        if gap <= (WILD_GAP if len(wild) else max(SENTINEL_GAP, 1 / count)):
            continue
        if len(wild):
            alone = bool(np.all(np.diff(wild) > WILD_GAP * span))
            unlikely = alone and _tail_chance(rest, value) < np.clip(0.3 / n, LEAST_CHANCE, MOST_CHANCE)
        else:
            unlikely = _tail_chance(rest, value) ** count < MOST_CHANCE and not _one_more_price(
                sign * rest, sign * value
            )
        if unlikely:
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
    listed = 1 < len(levels) < min(FEWEST_VALUES, len(others) / 3) and np.median(np.diff(levels)) > 2
    nines = np.mean([f"{level:.15g}".endswith("9") for level in levels]) > 0.5
    return bool(0 < value < 50 * levels[-1] and (listed or nines))


def _negative_code(ordered: np.ndarray, spared: Collection[float]) -> float | None:
    """The highest negative value, if all are such as -1 and -9 and do not continue the values above them."""
    count = int(np.searchsorted(ordered, 0))
    codes, rest = np.unique(ordered[:count]), ordered[count:]
    if not 0 < len(codes) <= 5 or len(rest) < FEWEST_VALUES - 1 or rest[0] == rest[-1]:
        return None
    if any(code in spared or not (code in range(-9, 0) or is_sentinel_number(code)) for code in codes):
        return None
    # Were they measurements, the stretch up to the rest would be about as full as the next one,
    nearby = rest[: np.searchsorted(rest, 2 * rest[0] - codes[-1])]
    apart = (len(nearby) >= FEWEST_VALUES and nearby[0] != nearby[-1]) or rest[0] > 10
    # and they would be no commoner than the values as far above zero.
    mirrored = np.count_nonzero((rest > 0) & (rest <= min(9, -codes[0])))
    heaped = count > 3 * mirrored + 2 and len(np.unique(rest)) >= FEWEST_VALUES
    return float(codes[-1]) if apart or heaped else None
