"""Durations and times of day as people write them: `03:24:50`, `9:05 PM`, `2 days 01:00:00`, `1h 30m`."""

import re
from dataclasses import dataclass, field
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from graphfill.columns.cells import as_text, is_clock, is_text
from graphfill.columns.dates import DAY

MINUTE = 60
HOUR = 3600
_UNIT_SECONDS = {"hours": HOUR, "minutes": MINUTE, "seconds": 1}
_TICKS_A_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
_STYLE_SAMPLE = 200

_WITH_COLONS = (
    r"^(?P<sign>-?)(?:(?P<days>\d+)(?P<day_word> days?,? ))?"
    r"(?P<first>\d+):(?P<second>[0-5]\d)(?::(?P<third>[0-5]\d))?(?P<fraction>\.\d+)?"
    r"(?P<half>\s?[AaPp][Mm])?$"
)
_WITH_UNITS = (
    r"^(?P<sign>-?)(?P<prefix>PT)?"
    r"(?:(?P<hours>\d+)(?P<hours_unit>H| ?(?:h|hrs?|hours?)) ?)?"
    r"(?:(?P<minutes>\d+)(?P<minutes_unit>M| ?(?:m|mins?|minutes?)) ?)?"
    r"(?:(?P<seconds>\d+(?:\.\d+)?)(?P<seconds_unit>S| ?(?:s|secs?|seconds?)))?$"
)


def parse_clocks(values: pa.Array, pair_is_hours: bool = True) -> np.ndarray:
    """Each value in seconds, or NaN if it is no duration or time of day.

    `3:45` is hours and minutes if `pair_is_hours`, and otherwise minutes and seconds.
    """
    if is_clock(values.type):
        ticks = values.cast(pa.int32() if pa.types.is_time32(values.type) else pa.int64())
        return np.asarray(ticks) / float(_TICKS_A_SECOND[values.type.unit])
    texts = as_text(values)
    seconds = _parse_colons(texts, pair_is_hours)
    unread = np.isnan(seconds)
    if unread.any():
        seconds[unread] = _parse_units(texts.filter(unread))
    return seconds


def clock_array(seconds: np.ndarray, kind: pa.DataType) -> pa.Array:
    """The inverse of `parse_clocks`, for one of Arrow's types of duration or time."""
    ticks = (seconds * _TICKS_A_SECOND[kind.unit]).round()
    return pa.array(ticks.astype(np.int32 if pa.types.is_time32(kind) else np.int64)).cast(kind)


def _groups(texts: pa.Array, pattern: str) -> dict[str, pa.Array]:
    """The text of each named group. It is empty where the group or the whole pattern does not occur."""
    found = pc.extract_regex(texts, pattern)
    names = [group.name for group in found.type]
    return {name: part.fill_null("") for name, part in zip(names, found.flatten(), strict=True)}


def _occurs(group: pa.Array) -> np.ndarray:
    return np.asarray(pc.binary_length(group)) > 0


def _number(group: pa.Array) -> np.ndarray:
    return np.asarray(pc.utf8_lpad(group, 1, "0").cast(pa.float64()))


def _parse_colons(texts: pa.Array, pair_is_hours: bool) -> np.ndarray:
    groups = _groups(texts, _WITH_COLONS)
    first = _number(groups["first"])
    second = _number(groups["second"])
    twelve_hour = _occurs(groups["half"])
    afternoon = np.asarray(pc.match_substring(groups["half"], "p", ignore_case=True))
    hours = np.where(twelve_hour, first % 12 + np.where(afternoon, 12, 0), first)
    from_hours = hours * HOUR + second * MINUTE + _number(groups["third"])
    from_minutes = first * MINUTE + second
    starts_with_hours = _occurs(groups["third"]) | twelve_hour | pair_is_hours
    within_day = np.where(starts_with_hours, from_hours, from_minutes) + _number(groups["fraction"])
    days = _number(groups["days"])
    # As Python writes `-1 day, 23:00:00`, a minus before the days is theirs alone.
    negative = np.where(_occurs(groups["days"]), within_day - days * DAY, -within_day)
    seconds = np.where(_occurs(groups["sign"]), negative, days * DAY + within_day)
    return np.where(_occurs(groups["first"]), seconds, np.nan)


def _parse_units(texts: pa.Array) -> np.ndarray:
    groups = _groups(texts, _WITH_UNITS)
    seconds = sum(_number(groups[unit]) * length for unit, length in _UNIT_SECONDS.items())
    has_unit = np.any([_occurs(groups[unit]) for unit in _UNIT_SECONDS], axis=0)
    # Capitals are units only in ISO 8601. A seat 12H is no duration.
    stray_capitals = np.asarray(pc.match_substring_regex(texts, "^[^P]*[HMS]"))
    return np.where(has_unit & ~stray_capitals, np.where(_occurs(groups["sign"]), -seconds, seconds), np.nan)


@dataclass
class ClockStyle:
    """How a column spells its durations or times, so that fills look like their neighbours.

    Attributes
    ----------
    pair_is_hours : whether `3:45` is hours and minutes, and not minutes and seconds
    pairs, triples : whether the column has cells such as `3:45`, and such as `3:45:10`
    first_digits, places : the fewest digits of the first part, and the digits after the point
    half_day : how it writes the morning, as " AM"; empty for a 24-hour clock
    day_word : what follows a number of days, as " days "; empty if it counts none
    zero_days : whether it also writes `0 days`
    units : for a column such as `1h 30m`, the word for each of "hours", "minutes" and "seconds" that it uses
    prefix, separator : what such a column puts before and between its parts
    """

    pair_is_hours: bool = True
    pairs: bool = False
    triples: bool = True
    first_digits: int = 2
    places: int = 0
    half_day: str = ""
    day_word: str = ""
    zero_days: bool = False
    units: dict[str, str] = field(default_factory=dict)
    prefix: str = ""
    separator: str = ""

    @classmethod
    def of(cls, values: pa.Array) -> Self:
        """The style of a column with these distinct values."""
        if not is_text(values.type):
            fractional = is_clock(values.type) and (parse_clocks(values) % 1).any()
            return cls(places=6 if fractional else 0)
        texts = as_text(values)
        with_colons = pc.match_substring_regex(texts, _WITH_COLONS)
        if pc.any(with_colons).as_py():
            return cls._of_colons(_groups(texts.filter(with_colons), _WITH_COLONS))
        return cls._of_units(texts)

    @classmethod
    def _of_colons(cls, groups: dict[str, pa.Array]) -> Self:
        has_third = _occurs(groups["third"])
        places = max(0, pc.max(pc.binary_length(groups["fraction"])).as_py() - 1)
        half_day = pc.max(groups["half"]).as_py().replace("P", "A").replace("p", "a")
        # Beside 1:02:03, a race's 59:30 is minutes, and larger than any hour. Beside 09:30:15, 09:30 is not.
        beyond_a_day = (_number(groups["first"])[~has_third] > 24).any()
        return cls(
            pair_is_hours=not (beyond_a_day if has_third.any() else places),
            pairs=not has_third.all(),
            triples=bool(has_third.any()),
            first_digits=min(2, pc.min(pc.binary_length(groups["first"])).as_py()),
            places=places,
            half_day=half_day,
            day_word=pc.max(groups["day_word"]).as_py(),
            zero_days=bool(_occurs(groups["days"]).all()),
        )

    @classmethod
    def _of_units(cls, texts: pa.Array) -> Self:
        groups = _groups(texts, _WITH_UNITS)
        words = {unit: pc.max(groups[f"{unit}_unit"]).as_py() for unit in _UNIT_SECONDS}
        sample = texts[:_STYLE_SAMPLE].to_pylist()
        decimals = [len(digits) for text in sample for digits in re.findall(r"\.(\d+)", text)]
        return cls(
            places=max(decimals, default=0),
            units={unit: word for unit, word in words.items() if word},
            prefix=pc.max(groups["prefix"]).as_py() or "",
            separator=" " if any(re.search(r"[a-z] \d", text) for text in sample) else "",
        )

    def spell(self, seconds: float) -> str:
        seconds = round(float(seconds), self.places)
        if self.day_word:
            days, within_day = divmod(seconds, DAY)
            counted = f"{days:.0f}{self.day_word}" if days or self.zero_days else ""
            return counted + self._with_colons(within_day)
        sign = "-" if seconds < 0 else ""
        return sign + (self._with_units(abs(seconds)) if self.units else self._with_colons(abs(seconds)))

    def _with_colons(self, seconds: float) -> str:
        whole, point, fraction = f"{seconds:.{self.places}f}".partition(".")
        minutes, second = divmod(int(whole), MINUTE)
        hour, minute = divmod(minutes, 60)
        half = self.half_day
        if half:
            if hour % 24 >= 12:
                half = half.replace("A", "P").replace("a", "p")
            hour = hour % 12 or 12
        if self.pairs and not self.pair_is_hours and not (self.triples and hour):
            parts = [minutes, second]
        elif self.triples:
            parts = [hour, minute, second]
        else:
            parts = [hour, minute]
        later = "".join(f":{part:02}" for part in parts[1:])
        return f"{parts[0]:0{self.first_digits}}{later}{point}{fraction}{half}"

    def _with_units(self, seconds: float) -> str:
        *larger, smallest = self.units
        parts = []
        for unit in larger:
            count, seconds = divmod(seconds, _UNIT_SECONDS[unit])
            if count:
                parts.append(f"{count:.0f}{self.units[unit]}")
        rest = seconds / _UNIT_SECONDS[smallest]
        if rest or not parts:
            parts.append(f"{rest:.{self.places}f}{self.units[smallest]}")
        return self.prefix + self.separator.join(parts)
