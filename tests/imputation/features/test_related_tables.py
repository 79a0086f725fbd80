"""Children's summaries and parents' cells against joins in pandas."""

import numpy as np
import pandas as pd
import pytest

from graphfill import Graph


@pytest.fixture(scope="module")
def tables():
    rng = np.random.default_rng(0)
    regions = pd.DataFrame({"id": np.arange(6), "tax": rng.uniform(5, 25, 6)})
    customers = pd.DataFrame({"id": np.arange(50), "region_id": rng.integers(6, size=50)})
    customers["age"] = rng.uniform(20, 70, 50)
    orders = pd.DataFrame({"id": np.arange(200), "customer_id": rng.integers(45, size=200)})
    orders["price"] = pd.Series(rng.uniform(10, 20, 200)).mask(rng.random(200) < 0.2)
    orders["weight"] = rng.uniform(1, 5, 200)
    orders["channel"] = rng.choice(["phone", "shop", "web"], 200)
    orders["placed"] = pd.Timestamp("2022-01-01") + pd.to_timedelta(rng.integers(900, size=200), "D")
    return {"regions": regions, "customers": customers, "orders": orders}


@pytest.fixture(scope="module")
def graph(tables):
    return Graph.from_tables(tables)


def in_units(batch, source):
    (feature,) = (feature for feature in batch.features if feature.source == source)
    return feature.units(batch.column(feature.name).astype(float))


@pytest.mark.parametrize(
    ("statistic", "summarise"),
    [
        ("mean", lambda groups: groups.mean()),
        ("least", lambda groups: groups.min()),
        ("greatest", lambda groups: groups.max()),
        ("sum", lambda groups: groups.sum(min_count=1)),
    ],
)
def test_a_summary_of_the_children_leaves_out_their_gaps(graph, tables, features_of, statistic, summarise):
    expected = summarise(tables["orders"].groupby("customer_id")["price"]).reindex(range(50))
    found = in_units(features_of(graph, "customers.age"), f"orders.price ({statistic})")
    np.testing.assert_allclose(found, expected, rtol=1e-5)


def test_children_are_counted_and_their_products_summed(graph, tables, features_of):
    orders = tables["orders"]
    batch = features_of(graph, "customers.age")
    counts = orders.groupby("customer_id").size().reindex(range(50))
    np.testing.assert_allclose(in_units(batch, "orders (count)"), counts, rtol=1e-5)
    totals = (orders["price"] * orders["weight"]).groupby(orders["customer_id"]).sum(min_count=1)
    found = in_units(batch, "orders.price \N{MULTIPLICATION SIGN} orders.weight (sum)")
    np.testing.assert_allclose(found, totals.reindex(range(50)), rtol=1e-5)


def test_the_shares_of_the_childrens_levels(graph, tables, features_of):
    orders = tables["orders"]
    batch = features_of(graph, "customers.age")
    features = [feature for feature in batch.features if feature.source == "orders.channel (shares)"]
    shares = pd.crosstab(orders["customer_id"], orders["channel"], normalize="index").reindex(range(50))
    found = batch.columns(feature.name for feature in features)
    np.testing.assert_allclose(found, shares[features[0].column.levels], atol=1e-6)


def test_over_two_keys_a_mean_is_a_mean_of_means(graph, tables, features_of):
    by_customer = tables["orders"].groupby("customer_id")["price"].mean().reindex(range(50))
    expected = by_customer.groupby(tables["customers"]["region_id"]).mean()
    found = in_units(features_of(graph, "regions.tax"), "orders.price (mean)")
    np.testing.assert_allclose(found, expected, rtol=1e-5)


def test_the_cells_of_parents_and_grandparents(graph, tables, features_of):
    customers = tables["customers"].loc[tables["orders"]["customer_id"]]
    batch = features_of(graph, "orders.price")
    np.testing.assert_allclose(in_units(batch, "customers.age"), customers["age"], rtol=1e-5)
    taxes = tables["regions"].loc[customers["region_id"], "tax"]
    np.testing.assert_allclose(in_units(batch, "regions.tax"), taxes, rtol=1e-5)


def test_the_calendar_follows_the_weekday_and_the_day_of_the_year(graph, tables, features_of):
    placed = tables["orders"]["placed"].dt
    batch = features_of(graph, "orders.price", "calendar")
    phases = dict(zip((feature.source for feature in batch.features), batch.values.T, strict=True))
    thursday = 3  # The weekday of 1 January 1970.
    weekdays = (7 * phases["orders.placed (day of the week)"] + thursday).round() % 7
    np.testing.assert_array_equal(weekdays, placed.day_of_week)
    days_off = (365.25 * phases["orders.placed (time of year)"] - placed.day_of_year + 1 + 180) % 365.25 - 180
    assert np.abs(days_off).max() < 1.5
