"""Inputs that a release once filled wrongly, from the folder that GRAPHFILL_CASES names."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import r2_score

import graphfill as gf


@pytest.fixture
def case(cases_folder):
    """Give a function from a case's name to its table, the complete one, its figures and the model."""

    def filled(name):
        edges, nodes = (next((cases_folder / name).glob(f"{x}*.csv*")) for x in "en")
        graph = gf.read(edges, nodes=nodes)
        model = gf.Imputer(complete=True).fit(graph)
        fills = model.fill(graph)
        return pd.read_csv(nodes), fills.result(), fills.trust(), model

    return filled


def test_integer_codes(case):
    given, filled, *_ = case("integer-codes")
    assert (
        filled["office"].astype(int).tolist() == np.array([20457, 79098, 54290])[given["id"] // 30].tolist()
    )


def test_compact_dates(case):
    assert pd.to_datetime(case("compact-dates")[1]["joined"].astype(str), format="%Y%m%d").notna().all()


@pytest.mark.parametrize(("name", "low", "high"), [("sentinel", 25, 60), ("one-outlier", 15, 65)])
def test_a_wild_value_is_kept_and_not_used(case, name, low, high):
    given, filled, *_ = case(name)
    assert filled["age"][given["age"].isna()].between(low, high).all()
    assert filled["age"][0] == given["age"][0]


def test_city_country(case):
    _, filled, _, model = case("city-country")
    assert (filled["country"] == "C" + filled["city"].str[-1]).all()
    assert model.rules_ == ["city determines country"]


def test_one_hot_columns(case):
    assert (case("one-hot-columns")[1].filter(like="plan").astype(int).sum(axis=1) == 1).all()


def test_ordered_dates(case):
    filled = case("ordered-dates")[1]
    assert (pd.to_datetime(filled["closed"]) - pd.to_datetime(filled["opened"])).dt.days.between(1, 59).all()


def test_own_cells(case):
    given, filled, *_ = case("own-cells")
    assert (filled["gross"] - filled["net"])[given["id"] % 6 == 0].between(1, 60).all()


def test_nonlinear(case):
    given, filled, _, model = case("nonlinear")
    rows = given["sq"].isna()
    assert r2_score(given["x"][rows] ** 2, filled["sq"][rows]) > 0.93
    assert model.verdicts_.loc["sq", "helped"] in ("x", "the nearest rows by x")


def test_unreached_components(case):
    assert case("unreached-components")[3].verdicts_.loc["v", "score"] < 0.27


def test_interval_collapses(case):
    figures = case("interval-collapses")[2].dropna()
    assert (figures["lat_high"] > figures["lat_low"]).all()


def test_zip_5000(case):
    given, filled, *_ = case("zip-5000")
    assert (filled["zip"] == (given["id"] // 4).map("Z{:05}".format))[given["zip"].isna()].mean() > 0.91
