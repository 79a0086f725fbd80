"""Scales, outliers, codes, compact dates and limits: what is found, and what must not be."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy import sparse

from graphfill import Graph, InputError, read
from graphfill.rules import fill_table

N = 300


def column(cells, edges=((0, 1),), name="x", **options):
    nodes = pd.DataFrame({"id": range(len(cells)), name: cells})
    return Graph.from_frames(pd.DataFrame(edges, columns=["source", "target"]), nodes, **options)


def fills(graph, estimates):
    """What the blank rows get from these encoded estimates."""
    blank = pa.table({"x": pa.nulls(len(estimates), graph.node_table.cells["x"].type)})
    return fill_table(graph.encoding, blank, np.reshape(estimates, (-1, 1)))["x"].to_pylist()


@pytest.mark.parametrize(
    ("draw", "scale"),
    [
        (lambda rng: rng.normal(50, 9, N).round(1), "plain"),
        (lambda rng: rng.beta(0.2, 6, N).round(3).clip(max=0.9) + (np.arange(N) == 0) * 0.5, "plain"),
        (lambda rng: rng.lognormal(7, 2, N).round(), "log"),
        (lambda rng: rng.lognormal(-9, 2, N), "log"),
        (lambda rng: rng.lognormal(7, 2, N).round() - 40, "rank"),
    ],
)
def test_the_scale_suits_the_column_and_its_centre_is_typical(draw, scale):
    cells = draw(np.random.default_rng(0))
    graph = column(cells)
    assert graph.encoding.fields[0].scale.name == scale
    assert 0.3 < np.mean(cells < fills(graph, [0.0])[0]) < 0.8
    assert fills(graph, graph.attributes) == pytest.approx(cells, rel=1e-2)


@pytest.mark.parametrize(
    ("draw", "odd"),
    [
        (lambda rng: rng.integers(18, 70, N), [-1] * 20),
        (lambda rng: rng.integers(18, 70, N), [-7, -8, -9] * 9),
        (lambda rng: rng.integers(18, 70, N), [-999, 9999] * 60),
        (lambda rng: rng.integers(18, 70, N), [4100, 3812, 27000]),
        (lambda rng: rng.integers(1, 6, N), [98, 99] * 9),
        (lambda rng: rng.integers(1950, 2005, N), [0] * 30),
        (lambda rng: rng.normal(12, 8, N).round(1), [-99.9] * 30),
        (lambda rng: rng.normal(12, 8, N).round(1), [9.96921e36] * 30),
        (lambda rng: rng.lognormal(10, 1, N).round(), [9999999] * 30),
        (lambda rng: rng.lognormal(5, 2, N).round() * (rng.random(N) < 0.3), [-1] * 30),
        (lambda rng: rng.random(40).round(2), [55]),
    ],
)
def test_outliers_stay_in_their_cells_and_leave_the_model_as_without_them(draw, odd):
    cells = draw(np.random.default_rng(0)).astype(float)
    graph, clean = column([*cells, *odd]), column(cells)
    assert graph.observed.tolist() == [True] * len(cells) + [False] * len(odd)
    assert np.allclose(graph.attributes[: len(cells)], clean.attributes)
    filled = fill_table(graph.encoding, graph.node_table.cells, graph.attributes)
    assert filled["x"].to_pylist()[len(cells) :] == odd
    assert f"{min(odd, key=abs):.15g}" in graph.summary()


@pytest.mark.parametrize("typed", [False, True])
@pytest.mark.parametrize("odd", ["1900-01-01", "1899-12-30", "1970-01-01", "9999-12-31", "0001-01-01"])
def test_a_sentinel_date_is_left_out_and_the_advised_flags_work(odd, typed):
    days = np.random.default_rng(0).integers(17000, 19000, N).astype("M8[D]").astype(str)
    cells = np.array([*days, *[odd] * 30], "M8[s]" if typed else object)
    graph = column(cells)
    assert graph.observed.sum() == N and f"--missing={odd}" in graph.summary()
    assert not graph.gaps(graph.encoding.fields[0]).any()
    blanked = column(cells, missing=odd)
    assert blanked.gaps(blanked.encoding.fields[0]).sum() == 30
    assert column(cells, not_missing=odd).observed.all()


@pytest.mark.parametrize(
    "draw",
    [
        lambda rng: rng.lognormal(3, 3, N).round(),
        lambda rng: (10 * rng.pareto(1, N)).round(),
        lambda rng: rng.standard_cauchy(N).round(2),
        lambda rng: rng.lognormal(5, 1.5, N).round() * (rng.random(N) < 0.1),
        lambda rng: rng.normal(5e4, 1.2e4, N).round() * (rng.random(N) < 0.9),
        lambda rng: rng.choice([10, 25, 50, 999], N),
        lambda rng: rng.poisson(3, N) - 1,
        lambda rng: rng.integers(-1, 2, N),
    ],
)
def test_honest_tails_zeros_and_prices_are_no_outliers(draw):
    assert all(column(draw(np.random.default_rng(seed)), name="amount").observed.all() for seed in range(5))


@pytest.mark.parametrize("n_rows", [30, 200])
@pytest.mark.parametrize("mode", [[4980, 5035], [7210, 7050, 7333], [6000, 6000], [-4100, -4012]])
def test_a_rare_second_mode_is_modelled_and_a_sentinel_beyond_it_is_not(n_rows, mode):
    cells = [*np.linspace(450, 550, n_rows).round(1), *mode]
    assert column(cells).observed.all()
    assert column([*cells, *[999_999] * 3]).observed.tolist() == [True] * len(cells) + [False] * 3


@pytest.mark.parametrize(
    ("name", "cells", "options", "expected"),
    [
        ("x", [20457, 54290, 79098] * 9, {}, "number or code"),
        ("x", [1, 2, 3] * 9, {}, "number or code"),
        ("x", [1, 2, 3] * 9, {"kinds": {"x": "number"}}, "number"),
        ("x", [1.5, 2, 3] * 9, {}, "number"),
        ("x", [*range(30), 4, 5, 6], {}, "number"),
        ("x", [3, 8] * 9, {}, "category"),
        ("x", ["007", "012", "345"] * 9, {}, "category"),
        ("x", [2**60, 2**60 + 1, 2**60 + 2] * 9, {}, "category"),
        ("office_id", [1, 2, 3] * 9, {}, "category"),
    ],
)
def test_integers_are_numbers_that_may_be_codes(name, cells, options, expected):
    field = column(cells, name=name, **options).encoding.fields[0]
    assert ("number or code" if getattr(field, "may_be_code", False) else field.kind) == expected


@pytest.mark.parametrize(
    "draw",
    [
        lambda rng: rng.integers(10_000, 99_999, 60),
        lambda rng: rng.integers(10**11, 10**12, 150),
        lambda rng: np.concatenate([10**9 + np.arange(70), 3 * 10**9 + np.arange(70)]),
        lambda rng: rng.lognormal(12, 3, 150).round(),
        lambda rng: rng.lognormal(12, 3, 150).round() - 5000,
    ],
)
def test_a_number_that_may_be_a_code_decodes_to_exactly_itself(draw):
    rng = np.random.default_rng(0)
    cells = rng.choice(draw(rng), 2 * N).astype(np.int64)
    graph = column(cells)
    assert graph.encoding.fields[0].may_be_code and graph.observed.all()
    assert len(np.unique(graph.attributes)) == len(np.unique(cells))
    assert fills(graph, graph.attributes) == cells.tolist()


@pytest.mark.parametrize(
    ("low", "high", "period"),
    [(0, 359, 360), (-179, 180, 360), (0, 6.28, 2 * np.pi), (0, 250, None), (0, 400, None), (-20, 340, None)],
)
def test_a_range_of_one_turn_may_be_circular(low, high, period):
    assert column(np.linspace(low, high, N).round(2), name="wind").encoding.fields[0].period == period


@pytest.mark.parametrize(("start", "expected"), [(0, [350, 10, 270]), (-180, [-10, 10, -90])])
def test_an_angle_is_decoded_modulo_the_period(start, expected):
    graph = column(np.arange(start, start + 360))
    field = graph.encoding.fields[0]
    assert fills(graph, field.from_angles(np.radians([-10, 370, -90]))) == expected
    assert field.angles(graph.attributes) == pytest.approx(np.radians(range(start, start + 360)), abs=1e-5)


def test_a_year_is_a_number_though_its_name_ends_in_id():
    seasons = pd.DataFrame({"team_id": np.arange(N) % 9, "yearID": np.arange(N) % 40 + 1950})
    graph = Graph.from_tables({"season": seasons, "team": pd.DataFrame({"team_id": range(9)})})
    assert graph.account()["columns"]["season.yearID"] == "number"


def test_a_declared_string_is_no_number(tmp_path):
    (tmp_path / "edges.csv").write_text(":START_ID,:END_ID\n0,1\n")
    rows = "".join(f"{row},{row % 7}.5,{row % 7}.5\n" for row in range(40))
    (tmp_path / "nodes.csv").write_text(f"key:ID,version:string,mass:float\n{rows}")
    fields = read(tmp_path / "edges.csv", tmp_path / "nodes.csv").encoding.fields
    assert [field.kind for field in fields] == ["category", "number"]


def test_a_price_list_is_filled_with_its_own_prices():
    graph = column(np.random.default_rng(0).choice([4.99, 9.99, 24.5], N))
    assert set(fills(graph, np.linspace(-3, 3, 50))) == {4.99, 9.99, 24.5}


@pytest.mark.parametrize("as_integers", [False, True])
@pytest.mark.parametrize("spelling", ["%Y%m%d", "%Y%m", "%Y%m%d%H%M%S", "%d%m%Y", "%m%d%Y"])
def test_compact_dates_are_filled_with_real_dates(spelling, as_integers):
    moments = pd.to_datetime(np.random.default_rng(0).integers(1.3e9, 1.5e9, N), unit="s")
    cells = [*moments.strftime(spelling), "0", "-1"]
    texts = map(str, fills(column(list(map(int, cells)) if as_integers else cells), np.linspace(-1, 1, 99)))
    dates = pd.to_datetime([text.zfill(len(cells[0])) for text in texts], format=spelling)
    assert dates.is_monotonic_increasing and moments.min() < dates[0] < dates[-1] < moments.max()


def test_compact_dates_that_read_both_ways_ask_and_other_numbers_are_no_dates():
    with pytest.raises(InputError, match="--date-order"):
        column(["01022020", "03042021", "05062019"])
    amounts = np.random.default_rng(0).integers(190_000, 210_000, N)
    assert column(amounts).encoding.fields[0].kind == "number"


@pytest.mark.parametrize(
    ("limit", "value"), [("<0.7", 0.35), ("< 0.7", 0.35), (">9", 9), ("9+", 9), ("BLQ", None)]
)
def test_a_limit_does_not_make_a_measurement_a_category(limit, value):
    graph = column([*map(str, np.linspace(0.7, 8, 40).round(2)), *[limit] * 60])
    assert graph.observed[-1] == (value is not None)
    assert value is None or graph.encoding.fields[0].in_units(graph.attributes[-1]) == pytest.approx(value)


def test_answers_that_end_in_a_plus_stay_a_category():
    assert column(["0", "1", "2", "3+"] * 9).encoding.fields[0].levels == ["0", "1", "2", "3+"]


def test_thousands_of_levels_stay_sparse_from_the_cells_to_the_fills():
    levels = np.arange(12_000) // 3
    edges = np.column_stack([np.arange(11_999), np.arange(1, 12_000)])
    graph = column(
        np.where(np.arange(12_000) % 3, 10_000 + 7 * levels, np.nan), edges, kinds={"x": "category"}
    )
    assert graph.attributes.shape == (12_000, 4_000) and graph.attributes.nnz == 8_000
    estimates = sparse.csr_array((np.full(12_000, 0.1), (np.arange(12_000), levels)))
    filled = fill_table(graph.encoding, graph.node_table.cells, estimates)
    assert filled["x"].to_pylist() == (10_000 + 7 * levels).tolist()
