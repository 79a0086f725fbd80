"""Rules are found from the known rows, and then hold in rows filled from estimates that are pure noise."""

import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy import sparse

from graphfill import Graph
from graphfill.columns import Encoding
from graphfill.graph.rules import find_rules
from graphfill.rules import fill_table

N = 400


def blanked(columns, share=0.25, seed=0):
    truth = pd.DataFrame(columns)
    nodes = truth.mask(np.random.default_rng([seed, 1]).random(truth.shape) < share)
    return Graph.from_frames(pd.DataFrame({"source": [0], "target": [1]}), nodes.reset_index(names="id"))


def filled(graph, form=np.asarray, n_blocks=1):
    rules = find_rules(graph)
    encoding = Encoding.from_dict(
        json.loads(json.dumps(graph.encoding.with_rules(rules).to_dict(), allow_nan=False))
    )
    estimates = np.random.default_rng(5).normal(0.3, 0.5, graph.attributes.shape).astype(np.float32)
    blocks = np.array_split(np.arange(graph.n_nodes), n_blocks)
    parts = [
        fill_table(encoding, graph.node_table.cells.take(rows), form(estimates[rows])) for rows in blocks
    ]
    frame, given = pa.concat_tables(parts).to_pandas(), graph.node_table.cells.to_pandas()
    assert frame.notna().all(axis=None)
    assert ((frame == given) | given.isna()).all(axis=None)
    return frame, [rule.sentence for rule in rules]


@pytest.mark.parametrize("form", [np.asarray, lambda x: sparse.csr_array(x * (x > 1))])
def test_a_town_determines_its_region_and_its_rate(form):
    town = np.random.default_rng(0).integers(24, size=N)
    columns = {
        "region": [f"r{x % 8}" for x in town],
        "town": [f"t{x}" for x in town],
        "land": [f"l{x % 2}" for x in town],
        "rate": town % 8 * 1.25,
    }
    frame, sentences = filled(blanked(columns), form, n_blocks=3)
    assert {"town determines region", "region determines land", "region determines rate"} <= set(sentences)
    number = frame["town"].str[1:].astype(int)
    assert (frame["region"] == "r" + (number % 8).astype(str)).all()
    assert (frame["land"] == "l" + (number % 2).astype(str)).all()
    assert (frame["rate"] == number % 8 * 1.25).all()


def test_a_filled_number_stays_in_its_known_band():
    age = np.random.default_rng(0).integers(20, 50, 3 * N)
    frame, sentences = filled(blanked({"age": age, "band": np.where(age < 35, "young", "old")}))
    assert sentences == ["age determines band"]
    assert ((frame["age"] < 35) == (frame["band"] == "young")).all()


@pytest.mark.parametrize(("width", "share"), [(4, 0.25), (25, 0.03), (12, 0.4)])
def test_exactly_one_flag_is_set(width, share):
    rng = np.random.default_rng(0)
    columns = pd.DataFrame(np.eye(width)[rng.integers(width, size=N)]).add_prefix("is_")
    frame, sentences = filled(blanked(columns.assign(other=rng.integers(2, size=N)), share))
    assert sentences == [f"exactly one of {', '.join(columns)} is set"]
    assert (frame[list(columns)].sum(axis=1) == 1).all() and frame[list(columns)].isin([0, 1]).all(axis=None)


def test_dummies_without_their_first_level_have_at_most_one_set():
    words = np.where(np.eye(4)[np.random.default_rng(0).integers(4, size=N), 1:], "Yes", "No")
    frame, sentences = filled(blanked(pd.DataFrame(words, columns=list("abc"))))
    assert sentences == ["at most one of a, b, c is set"]
    assert set((frame[list("abc")] == "Yes").sum(axis=1)) == {0, 1}


def test_counts_so_small_that_they_are_categories_still_add_up():
    rng = np.random.default_rng(0)
    adults, children = rng.integers(1, 3, N), rng.integers(0, 2, N)
    graph = blanked({"adults": adults, "children": children, "guests": adults + children})
    frame, sentences = filled(graph)
    assert [field.kind for field in graph.encoding.fields] == ["category", "category", "number"]
    assert sentences == ["adults + children = guests"]
    assert (frame["adults"] + frame["children"] == frame["guests"]).all()


def test_a_plan_and_its_price_determine_each_other():
    plan = np.random.default_rng(0).integers(3, size=N)
    prices = {"free": 9.5, "plus": 29, "team": 99}
    names = np.array(list(prices))[plan]
    frame, _ = filled(blanked({"plan": names, "fee": [prices[name] for name in names]}))
    assert (frame["plan"].map(prices) == frame["fee"]).all()


@pytest.mark.parametrize("seed", [90, 91, 92])
def test_a_constant_factor_is_found_as_its_short_decimal(seed):
    net = np.random.default_rng(seed).uniform(5, 500, 90).round(2)
    _, sentences = filled(blanked({"net": net, "gross": (1.19 * net).round(2)}))
    assert sentences == ["net * 1.19 = gross, but for rounding"]


def test_a_column_that_is_only_far_smaller_than_another_makes_no_order():
    rng = np.random.default_rng(0)
    workers = np.exp(rng.normal(9, 2, N)).round()
    assert (
        find_rules(blanked({"workers": workers, "idle": (workers * rng.uniform(0.02, 0.2, N)).round()})) == []
    )


def test_dates_keep_their_order_along_a_chain():
    rng = np.random.default_rng(0)
    days = np.cumsum([rng.integers(0, 2000, N), rng.integers(1, 10, N), rng.integers(0, 30, N)], axis=0)
    moments = {name: pd.to_datetime(own, unit="D") for name, own in zip("abc", days, strict=True)}
    frame, sentences = filled(blanked({name: moments[name] for name in "cab"}))
    assert sorted(sentences) == [
        "b is never before a (1 to 9 days later)",
        "c is never before b (0 to 29 days later)",
    ]
    assert (frame["b"] - frame["a"]).dt.days.between(1, 9).all()
    assert (frame["c"] - frame["b"]).dt.days.between(0, 29).all()


def test_an_order_holds_between_columns_with_different_decimals():
    rng = np.random.default_rng(0)
    limit = rng.integers(1, 500, N)
    frame, sentences = filled(blanked({"used": (limit * rng.random(N) ** 0.1).round(2), "limit": limit}))
    assert sentences == ["limit is never below used"]
    assert (frame["used"] <= frame["limit"]).all() and (frame["used"] >= 0).all()
    assert (frame["limit"] % 1 == 0).all()


def test_skewed_amounts_add_up_to_the_cent_wherever_their_columns_stand():
    rng = np.random.default_rng(0)
    cents = np.exp(rng.normal(12, 2, (3, N))).round()
    noise = {f"n{place}": rng.normal(size=N).round(3) for place in range(12)}
    columns = pd.DataFrame({"total": cents.sum(axis=0), "a": cents[0], "b": cents[1], "c": cents[2]}) / 100
    frame, sentences = filled(blanked(columns.assign(**noise).sample(frac=1, axis=1, random_state=0)))
    assert len(sentences) == 1 and sentences[0].endswith("= total")
    assert ((frame["a"] + frame["b"] + frame["c"] - frame["total"]).abs() < 1e-6).all()
    assert (frame[["a", "b", "c"]] >= 0).all(axis=None)
    assert frame[["a", "b", "c"]].round(2).equals(frame[["a", "b", "c"]])


def test_rounded_percentages_add_up_to_a_hundred():
    shares = pd.DataFrame(100 * np.random.default_rng(0).dirichlet([1, 2, 3], N), columns=list("abc")).round(
        1
    )
    graph = blanked(shares)
    frame, sentences = filled(graph)
    assert sentences == ["a + b + c = 100, but for rounding"]
    touched = graph.table.isna().any(axis=1)
    assert frame.loc[touched, list("abc")].sum(axis=1).to_numpy() == pytest.approx(100, abs=0.11)
    assert (frame >= 0).all(axis=None)


def test_a_product_and_a_sum_that_share_a_column():
    rng = np.random.default_rng(0)
    price, quantity, post = (
        rng.integers(100, 9000, N) / 100,
        rng.integers(1, 20, N),
        rng.integers(0, 900, N) / 100,
    )
    net = (price * quantity).round(2)
    graph = blanked(
        {"price": price, "quantity": quantity, "net": net, "post": post, "paid": (net + post).round(2)}
    )
    frame, sentences = filled(graph)
    assert {"price * quantity = net", "net + post = paid"} <= set(sentences)
    assert (frame["net"] + frame["post"]).to_numpy() == pytest.approx(frame["paid"].to_numpy(), abs=1e-6)
    assert ((frame["price"] * frame["quantity"] - frame["net"]).abs() <= 0.0051 * frame["quantity"]).all()


def test_a_travel_time_follows_from_length_and_speed():
    rng = np.random.default_rng(0)
    length, speed = rng.uniform(1, 9, N).round(2), rng.integers(20, 70, N)
    graph = blanked({"length": length, "speed": speed, "minutes": (60 * length / speed).round(3)})
    frame, sentences = filled(graph)
    assert [sentence for sentence in sentences if "=" in sentence] == [
        "speed * minutes = length * 60, but for rounding"
    ]
    assert frame["minutes"].to_numpy() == pytest.approx(
        (60 * frame["length"] / frame["speed"]).to_numpy(), rel=0.02
    )


def test_a_duration_joins_two_dates():
    rng = np.random.default_rng(0)
    start, nights = rng.integers(18000, 19000, N), rng.integers(1, 30, N)
    dates = {"in": pd.to_datetime(start, unit="D"), "out": pd.to_datetime(start + nights, unit="D")}
    frame, sentences = filled(blanked({**dates, "nights": nights}))
    assert sentences == ["in + nights = out"]
    assert ((frame["out"] - frame["in"]).dt.days == frame["nights"]).all()


@pytest.mark.parametrize("n_rows", [15, 60, 1000])
def test_independent_columns_have_no_rules(n_rows):
    rng = np.random.default_rng(n_rows)
    makers = [
        lambda: rng.normal(rng.normal(0, 3), 1, n_rows).round(1),
        lambda: rng.poisson(rng.uniform(0.1, 5), n_rows),
        lambda: (rng.random(n_rows) < rng.uniform(0.02, 0.5)).astype(int),
        lambda: rng.choice([f"v{level}" for level in range(rng.integers(2, 40))], n_rows),
    ]
    assert find_rules(blanked({f"c{place}": makers[place % 4]() for place in range(72)}, 0.1)) == []


def test_one_row_outside_the_sample_breaks_a_rule(monkeypatch):
    monkeypatch.setattr("graphfill.rules.finding.search.RULE_SAMPLE_ROWS", 100)
    a, b = np.random.default_rng(0).integers(10, 99, (2, N))
    assert [rule.sentence for rule in find_rules(blanked({"a": a, "b": b, "c": a + b}, 0))] == ["a + b = c"]
    broken = find_rules(blanked({"a": a, "b": b, "c": a + b + (np.arange(N) == 3)}, 0))
    assert not any(rule.kind == "equation" for rule in broken)


def test_a_cell_that_is_left_blank_stays_blank_and_constrains_nothing():
    a, b = np.random.default_rng(0).integers(10, 99, (2, N))
    graph = blanked({"a": a, "b": b, "c": a + b})
    estimates = np.zeros((N, 3))
    estimates[:, 0] = np.nan
    frame = fill_table(
        graph.encoding.with_rules(find_rules(graph)), graph.node_table.cells, estimates
    ).to_pandas()
    assert frame["a"].isna().equals(graph.table["a"].isna())
    assert frame[["b", "c"]].notna().all(axis=None)
    assert (frame["a"] + frame["b"] - frame["c"]).dropna().eq(0).all()
