"""Dates as people write them, and as seconds since 1970."""

import re
from datetime import datetime
from functools import lru_cache

import numpy as np
import pandas as pd
import pyarrow as pa

from graphfill.columns.cells import as_text

_LOOKS_LIKE_DATE = re.compile(
    r"\d{1,4}[-/.]\d{1,2}[-/.]\d|^\d{4}-\d\d$|^\d{8}$|^[\w ,./-]*[A-Za-z]{3}[ ,./-]+\d\d"
)
_DAYS = [
    *("%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%Y-%m", "%Y%m%d"),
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


def is_temporal(kind: pa.DataType) -> bool:
    return bool(pa.types.is_timestamp(kind) or pa.types.is_date(kind))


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


def parse_dates(values: pa.Array, spelling: str) -> np.ndarray:
    """Each value in seconds, or NaN if it is no date. ISO 8601 is read whatever the column's format."""
    if is_temporal(values.type):
        return _seconds(pd.to_datetime(values.to_pandas(), utc=True))
    texts = as_text(values).to_pandas()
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
    return list(pd.DatetimeIndex(moments).strftime(spelling.replace("%z", "+00:00")))
