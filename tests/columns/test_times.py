"""Durations, times of day and fractions of a second: read as numbers, and filled as they were written."""

import datetime as dt

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import graphfill as gf
from graphfill.columns import Encoding
from graphfill.rules import fill_table


def field_and_mean(cells, stored=None):
    """The field of these cells, and what a gap after them gets from the estimate 0."""
    graph = gf.Graph.from_table(pa.table({"x": pa.array([*cells, None], stored)}))
    encoding = Encoding.from_dict(graph.encoding.to_dict())
    filled = fill_table(encoding, graph.node_table.cells, np.zeros((len(cells) + 1, 1)))["x"]
    assert filled.to_pylist()[:-1] == list(cells) and filled.type == graph.node_table.cells["x"].type
    return encoding.fields[0], filled[-1].as_py()


@pytest.mark.parametrize(
    ("cells", "seconds", "fill"),
    [
        (["01:00:10", "03:20:30"], [3610, 12030], "02:10:20"),
        (["1:00:10", "47:20:30"], [3610, 170430], "24:10:20"),
        (["08:15", "09:46", "10:00"], [29700, 36000], "09:20"),
        (["11:30 AM", "1:10 PM"], [41400, 47400], "12:20 PM"),
        (["12:05am", "12:35am"], [300, 2100], "12:20am"),
        (["1:02.50", "1:04.75", "1:03.10"], [62.5, 64.75], "1:03.45"),
        (["55:10", "1:01:30"], [3310, 3690], "58:20"),
        (["-0:30", "0:10"], [-1800, 600], "-0:10"),
        (["0 days 01:00:00", "3 days 03:00:00"], [3600, 270000], "1 days 14:00:00"),
        (["1h 30m", "50m"], [3000, 5400], "1h 10m"),
        (["90 min", "120 min"], [5400, 7200], "105 min"),
        (["PT4M10S", "PT1H"], [250, 3600], "PT32M5S"),
    ],
)
def test_a_duration_is_filled_in_its_own_spelling(cells, seconds, fill):
    field, mean = field_and_mean(cells)
    assert (field.kind, [field.low, field.high], mean) == ("number", seconds, fill)


@pytest.mark.parametrize(
    ("stored", "cells", "fill"),
    [
        (
            pa.duration("ms"),
            [dt.timedelta(seconds=1.5), dt.timedelta(seconds=2.7)],
            dt.timedelta(seconds=2.1),
        ),
        (pa.duration("ns"), [dt.timedelta(days=1), dt.timedelta(days=5)], dt.timedelta(days=3)),
        (pa.time32("s"), [dt.time(8, 0), dt.time(9, 30)], dt.time(8, 45)),
        (pa.time64("us"), [dt.time(8, 0, 1), dt.time(8, 0, 5)], dt.time(8, 0, 3)),
    ],
)
def test_a_typed_duration_keeps_its_type(stored, cells, fill):
    assert field_and_mean(cells, stored)[1] == fill


@pytest.mark.parametrize("cells", [["12H", "3M", "7S"], ["2:1", "0:3", "1:1"]])
def test_seats_and_scores_are_no_durations(cells):
    assert gf.Graph.from_table(pa.table({"x": cells * 3})).encoding.fields[0].kind == "category"


def test_times_around_the_clock_may_be_circular():
    assert field_and_mean([f"{hour:02}:30" for hour in range(24)])[0].period == 86_400
    assert field_and_mean([f"{hour:02}:30" for hour in range(8, 18)])[0].period is None


@pytest.mark.parametrize(
    ("cells", "fill"),
    [
        (["2024-03-01T10:00:00.120Z", "2024-03-01T10:00:01.002Z"], "2024-03-01T10:00:00.561Z"),
        (["2024-03-01 10:00:00.2", "2024-03-01 10:00:01.0"], "2024-03-01 10:00:00.6"),
        (["1996-07-04 00:00:00.000", "1996-07-08 00:00:00.000"], "1996-07-06 00:00:00.000"),
        (["2024-03-01 10:00:00.1000000", "2024-03-01 10:00:00.5000000"], "2024-03-01 10:00:00.3000000"),
        ([pd.Timestamp("2024-03-01 10:00:00.25"), pd.Timestamp("2024-03-01 10:00:00.75")], None),
    ],
)
def test_a_fraction_of_a_second_keeps_its_digits(cells, fill):
    assert field_and_mean(cells)[1] == (fill or pd.Timestamp("2024-03-01 10:00:00.5"))


def test_a_frame_gets_its_durations_back_as_it_gave_them():
    frame = pd.DataFrame({"text": ["0:10:00", "0:30:00", None], "typed": pd.to_timedelta([1, 3, None], "h")})
    filled = gf.ColumnMean().fit_transform(gf.Graph.from_table(frame))
    assert filled.iloc[2].tolist() == ["0:20:00", pd.Timedelta(hours=2)]
