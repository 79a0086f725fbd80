"""Dates as people write them, and as seconds since 1970."""

import re
from datetime import datetime
from functools import lru_cache

import numpy as np
import pandas as pd
import pyarrow as pa

from graphfill.columns.cells import Cells, as_text, is_temporal, is_text
from graphfill.columns.numbers import numbers_of
from graphfill.errors import InputError

DAY = 86_400
_MONTH = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"
_LOOKS_LIKE_DATE = re.compile(
    rf"\d{{1,4}}[-/.]\d{{1,2}}[-/.]\d|^\d{{4}}-\d\d$|\b({_MONTH})[a-z]*[ ,./-]+\d", re.IGNORECASE
)
_TIME_START = re.compile(r"[ T]\d\d?:")
# Our formats give a fraction of a second its digits, as in %3f. A bare %f has six.
_FRACTION = re.compile(r"%(\d?)f")
_LONGEST_DATE = 40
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


def column_spelling(name: str, cells: Cells, order: str | None, *, compact: bool, named: bool) -> str | None:
    """The format of a column's dates, or None if it is not text or digits that spell dates.

    `order` is "dmy" or "mdy", if known. `compact` allows bare digits, and `named` asks less of those.
    """
    if pa.types.is_temporal(cells.values.type):
        return None
    formats = compact_formats(numbers_of(cells, "."), named) if compact else []
    if not formats and is_text(cells.values.type):
        formats = date_formats(cells.texts)
    day_first = [form for form in formats if form.startswith("%d")]
    month_first = [form for form in formats if form.startswith("%m")]
    if not (day_first and month_first):
        return formats[0] if formats else None
    # No one puts the month first between points.
    if order is None and "%d.%m" not in day_first[0]:
        as_day_first = parse_dates(cells.texts, day_first[0])
        differs = np.abs(as_day_first - parse_dates(cells.texts, month_first[0])) > 0
        if differs.any():
            raise InputError(
                f"Column {name!r} has dates such as {cells.texts[int(differs.argmax())].as_py()!r}, in which "
                "the day may be first or second. Pass --date-order dmy or --date-order mdy."
            )
    return month_first[0] if order == "mdy" else day_first[0]


@lru_cache(maxsize=256)
def _formats_of(text: str) -> tuple[str, ...]:
    is_version = re.fullmatch(r"\d+\.\d+\.\d\d", text) and len(text) < 8
    if is_version or len(text) > _LONGEST_DATE or not _LOOKS_LIKE_DATE.search(text):
        return ()
    day = _TIME_START.split(text)[0]
    days = [form for form in _DAYS if _punctuation(form) == _punctuation(day) and _fits(day, form)]
    # Every time with the same digits in the same places has the same formats.
    times = _time_formats(re.sub(r"\d", "1", text[len(day) :]))
    return tuple(day_form + time_form for day_form in days for time_form in times)


def _punctuation(text: str) -> list[str]:
    return re.findall(r"[-/.,]", text)


@lru_cache(maxsize=256)
def _time_formats(time: str) -> list[str]:
    fraction = re.search(r"\.(\d{1,9})", time)
    if fraction is None:
        return [form for form in _TIMES if _fits(time, form)]
    shortened = time.replace(fraction[0], ".1")
    return [form.replace("%f", f"%{len(fraction[1])}f") for form in _TIMES if _fits(shortened, form)]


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
    # Among the same formats with more or fewer digits of a second, the longest comes first.
    candidates = dict.fromkeys(sorted(candidates, key=_fraction_digits, reverse=True))
    shares = {spelling: np.isfinite(parse_dates(texts, spelling)).mean() for spelling in candidates}
    best = max(shares.values(), default=0)
    return [spelling for spelling, share in shares.items() if share == best and share >= 0.9]


def _fraction_digits(spelling: str) -> int:
    fraction = _FRACTION.search(spelling)
    return 0 if fraction is None else int(fraction[1] or 6)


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
        if "%y" in spelling:
            dates = numbers
            n_plausible = np.count_nonzero(numbers < 1e6) if named and not found else 0
        else:
            years = numbers % 10_000 if spelling.endswith("%Y") else numbers // 10 ** (digits - 4)
            dates = numbers[years != 9999]
            n_plausible = np.count_nonzero((years >= 1800) & (years < 2200))
        fewest_unnamed = 9 if digits == 6 else 3
        if n_plausible >= max(0.9 * len(dates), 1 if named else fewest_unnamed):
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
    seconds = _read(texts, _FRACTION.sub("%f", spelling))
    day = re.split(r"[ T]%[HI]", spelling)[0]
    if day != spelling and np.isnan(seconds).any():
        unread = np.isnan(seconds)
        seconds[unread] = _read(texts[unread], day)
    if np.isnan(seconds).any():
        unread = np.isnan(seconds) & texts.str.match(r"\d{4}-\d\d-\d\d").to_numpy(bool)
        seconds[unread] = _read(texts[unread], "ISO8601")
    return seconds


def _read(texts: pd.Series, spelling: str) -> np.ndarray:
    return _seconds(pd.to_datetime(texts, format=spelling, errors="coerce", utc=True, cache=False))


def _seconds(moments: pd.Series) -> np.ndarray:
    since_1970 = moments.dt.tz_localize(None).to_numpy() - np.datetime64(0, "s")
    return np.array(since_1970 / np.timedelta64(1, "s"))


def spell_dates(moments: np.ndarray, spelling: str) -> list[str]:
    """`moments`, a datetime64 array of shape (n,), as text in the format `spelling`."""
    index = pd.DatetimeIndex(moments)
    spelling = spelling.replace("%z", "+00:00")
    fraction = _FRACTION.search(spelling)
    if fraction is None:
        return list(index.strftime(spelling))
    digits = index.strftime("%f000").str[: _fraction_digits(spelling)]
    return list(index.strftime(spelling[: fraction.start()]) + digits + spelling[fraction.end() :])
