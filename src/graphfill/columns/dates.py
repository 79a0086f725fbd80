"""Dates as people write them, and as seconds since 1970."""

import re
from datetime import datetime
from functools import lru_cache

import numpy as np
import pandas as pd
import pyarrow as pa

from graphfill.columns.cells import as_text, is_temporal

DAY = 86_400
_LOOKS_LIKE_DATE = re.compile(r"\d{1,4}[-/.]\d{1,2}[-/.]\d|^\d{4}-\d\d$|^[\w ,./-]*[A-Za-z]{3}[ ,./-]+\d\d")
# Dates without separators, and their digits.
COMPACT = {"%Y%m%d": 8, "%Y%m": 6, "%Y%m%d%H%M": 12, "%Y%m%d%H%M%S": 14}
COMPACT |= {"%d%m%Y": 8, "%m%d%Y": 8, "%y%m%d": 6}
_DAYS = [
    *("%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%Y-%m"),
    *(
        mark.join([*order, year])
        for year in ("%Y", "%y")
        for mark in "/-."
        for order in (("%m", "%d"), ("%d", "%m"))
    ),
    *(
        spelling.replace("M", month)
        for month in ("%b", "%B")
        for spelling in ("%d M %Y", "M %d, %Y", "M %d %Y", "%d-M-%Y", "%d-M-%y", "M %Y", "%A, M %d, %Y")
    ),
]
_TIMES = [
    "",
    *(" %I:%M %p", " %I:%M:%S %p"),
    *(
        gap + clock + zone
        for gap in " T"
        for clock in ("%H:%M", "%H:%M:%S", "%H:%M:%S.%f")
        for zone in ("", "Z", " UTC", "%z")
    ),
]


@lru_cache(maxsize=256)
def _formats_of(text: str) -> tuple[str, ...]:
    version = re.fullmatch(r"\d+\.\d+\.\d\d", text) and len(text) < 8
    if version or len(text) > 40 or not _LOOKS_LIKE_DATE.search(text):
        return ()
    day = re.split(r"[ T]\d\d?:", text)[0]
    days = [spelling for spelling in _DAYS if _fits(day, spelling)]
    return tuple(spelling + time for spelling in days for time in _TIMES if _fits(text, spelling + time))


def _fits(text: str, spelling: str) -> bool:
    try:
        datetime.strptime(text, spelling)
    except ValueError:
        return False
    return True


def date_formats(texts: pa.Array) -> list[str]:
    """The formats that read most of the texts, and at least nine in ten. Several may tie."""
    sample = texts[:: max(1, len(texts) // 5)].to_pylist()
    candidates = dict.fromkeys(spelling for text in sample for spelling in _formats_of(text))
    read = {spelling: np.isfinite(parse_dates(texts, spelling)).mean() for spelling in candidates}
    return [spelling for spelling, share in read.items() if share == max(read.values()) >= 0.9]


def compact_formats(numbers: np.ndarray, named: bool) -> list[str]:
    """The formats under which nine in ten of these distinct numbers, such as 20120610, are dates.

    Zeros and nines may stand for unknown dates. Unless the column is `named` as a date, the years have
    four digits, and it takes three dates or nine months.
    """
    numbers = numbers[numbers > 0]
    if not len(numbers) or not np.isfinite(numbers).all() or (numbers % 1).any():
        return []
    found: list[str] = []
    for spelling, digits in COMPACT.items():
        years = numbers % 10_000 if spelling.endswith("%Y") else numbers // 10 ** (digits - 4)
        dates, plausible = numbers[years != 9999], (years >= 1800) & (years < 2200)
        if "%y" in spelling:
            dates, plausible = numbers, (numbers < 1e6) & (named and not found)
        fewest = 9 if digits == 6 else 3
        if plausible.sum() >= max(0.9 * len(dates), 1 if named else fewest):
            sample = pa.array(dates[:: 1 + len(dates) // 1000].clip(max=1e15).astype(np.int64))
            if np.isfinite(parse_dates(sample, spelling)).mean() >= 0.9:
                found.append(spelling)
    return found


def parse_dates(values: pa.Array, spelling: str) -> np.ndarray:
    """Each value in seconds, or NaN if it is no date. ISO 8601 is read whatever the column's format."""
    if is_temporal(values.type):
        return _seconds(pd.to_datetime(values.to_pandas(), utc=True))
    if spelling in COMPACT and pa.types.is_floating(values.type):
        values = values.cast(pa.int64(), safe=False)
    texts = as_text(values).to_pandas()
    if spelling in COMPACT:
        # A number loses the leading zero of its day or month.
        texts = texts.str.removesuffix(".0")
        texts = texts.str.zfill(COMPACT[spelling]).where(texts.str.len() >= COMPACT[spelling] - 1, "")
    seconds = _seconds(pd.to_datetime(texts, format=spelling, errors="coerce", utc=True))
    if (day := re.split(r"[ T]%[HI]", spelling)[0]) != spelling and (rest := np.isnan(seconds)).any():
        seconds[rest] = _seconds(pd.to_datetime(texts[rest], format=day, errors="coerce", utc=True))
    rest = np.isnan(seconds) & texts.str.match(r"\d{4}-\d\d-\d\d").to_numpy(bool)
    seconds[rest] = _seconds(pd.to_datetime(texts[rest], format="ISO8601", errors="coerce", utc=True))
    return seconds


def _seconds(moments: pd.Series) -> np.ndarray:
    return np.array(
        (moments.dt.tz_localize(None).to_numpy() - np.datetime64(0, "s")) / np.timedelta64(1, "s")
    )


def spell_dates(moments: np.ndarray, spelling: str) -> list[str]:
    """`moments`, a datetime64 array of shape (n,), as text in the format `spelling`."""
    return list(pd.DatetimeIndex(moments).strftime(spelling.replace("%z", "+00:00")))
