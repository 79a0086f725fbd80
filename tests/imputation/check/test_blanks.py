"""Which gaps stay blank, and which are filled although they differ from the known rows."""

import numpy as np
import pandas as pd
import pytest

from graphfill import Graph


@pytest.fixture(scope="module")
def loans():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {"lent": pd.Timestamp("2021-01-01") + pd.to_timedelta(rng.integers(700, size=600), "D")}
    )
    table["returned"] = table["lent"] + pd.to_timedelta(rng.integers(1, 15, 600), "D")
    return table


def linked_within(groups, degrees, rng):
    """An edge list in which each node picks this many others of its group."""
    sources = np.repeat(np.arange(len(groups)), degrees)
    members = [np.flatnonzero(groups == group) for group in range(groups.max() + 1)]
    return pd.DataFrame({"source": sources, "target": [rng.choice(members[groups[x]]) for x in sources]})


def test_a_column_that_does_not_apply_stays_blank_there_alone(fill):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"model": rng.choice(["car", "van", "bicycle"], 900), "mass": rng.normal(size=900)})
    table["engine"] = table["mass"] + rng.normal(0, 0.3, 900)
    is_bicycle = table["model"] == "bicycle"
    graph = Graph.from_table(table.assign(engine=table["engine"].mask(is_bicycle | (rng.random(900) < 0.15))))

    cells = fill(graph, table["engine"]).cells.set_index("key")
    assert set(cells.loc[is_bicycle, "why_blank"]) == {"it is blank wherever model is bicycle"}
    assert cells.loc[is_bicycle, "value"].isna().all()
    assert cells.loc[~is_bicycle, "value"].notna().all()
    assert fill(graph, table["engine"], complete=True).share_written == 1


def test_a_date_that_may_not_have_happened_is_filled_only_if_asked_for(fill, loans):
    graph = Graph.from_table(loans.assign(returned=loans["returned"].mask(loans.index % 7 == 0)))
    by_default = fill(graph, loans["returned"])
    assert by_default.share_written == 0
    assert by_default.cells["why_blank"].str.contains("may not have happened").all()

    asked = fill(graph, loans["returned"], columns="returned")
    assert asked.share_written == 1
    assert (asked.written["low"].to_numpy("datetime64[s]") >= loans["lent"][asked.written["key"]]).all()


def test_a_status_shows_that_a_date_has_happened(fill, loans):
    is_open = loans.index % 7 == 0
    is_lost = ~is_open & (loans.index % 10 == 1)
    table = loans.assign(
        status=np.where(is_open, "open", "closed"), returned=loans["returned"].mask(is_open | is_lost)
    )
    filled = fill(Graph.from_table(table), loans["returned"])
    assert sorted(filled.written["key"]) == list(loans.index[is_lost])


def test_the_first_of_two_dates_is_filled(fill, loans):
    graph = Graph.from_table(loans.assign(lent=loans["lent"].mask(loans.index % 7 == 0)))
    cells = fill(graph, loans["lent"]).cells
    is_within_known_range = cells["true"] >= loans["lent"].drop(cells["key"]).min()
    assert cells.loc[is_within_known_range, "value"].notna().all()


def test_new_products_are_filled_where_their_neighbours_tell(fill):
    rng = np.random.default_rng(0)
    shelves = rng.integers(4, size=900)
    products = pd.DataFrame({"id": np.arange(900), "listed": pd.date_range("2020-01-01", periods=900)})
    products["shelf"] = np.array(["tools", "toys", "books", "food"])[shelves]
    nodes = products.assign(shelf=products["shelf"].mask(products.index >= 720))
    filled = fill(Graph.from_frames(linked_within(shelves, 3, rng), nodes), products["shelf"])
    assert filled.share_written > 0.9
    assert filled.true_accuracy > 0.95
    assert filled.verdict["verdict"] == "good"


def test_private_profiles_with_fewer_friends_are_filled(fill):
    rng = np.random.default_rng(0)
    towns = rng.integers(4, size=900)
    people = pd.DataFrame({"id": np.arange(900), "town": np.array(["Ayr", "Bath", "Cork", "Derry"])[towns]})
    is_private = rng.random(900) < 0.3
    edges = linked_within(towns, np.where(is_private, 2, 10), rng)
    edges = edges[~is_private[edges["target"]]]
    nodes = people.assign(town=people["town"].mask(is_private))
    filled = fill(Graph.from_frames(edges, nodes), people["town"])
    assert filled.share_written > 0.85
    assert filled.true_accuracy > 0.95


def test_a_category_that_is_less_likely_right_than_wrong_stays_blank(fill):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"is_local": rng.random(1200) < 0.5})
    table["town"] = np.where(table["is_local"], "Ayr", rng.choice(list("BCDEFG"), 1200))
    graph = Graph.from_table(table.assign(town=table["town"].mask(rng.random(1200) < 0.2)))
    filled = fill(graph, table["town"])
    assert set(filled.written["key"]) == set(filled.cells["key"]) & set(table.index[table["is_local"]])
    assert filled.true_accuracy == 1
