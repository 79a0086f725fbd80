"""What `Imputer.fill` tells of every gap: its list, the summary, the probabilities and the intervals."""

import datetime
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.metrics import roc_auc_score

import graphfill as gf

N_ORDERS = 500


@pytest.fixture(scope="module")
def truth():
    rng = np.random.default_rng(0)
    size = rng.normal(size=N_ORDERS)
    net = (100 + 20 * size + rng.normal(0, 4, N_ORDERS)).round(2)
    tax = rng.uniform(1, 9, N_ORDERS).round(2)
    town = rng.integers(8, size=N_ORDERS)
    return pd.DataFrame(
        {
            "id": [f"o{row}" for row in range(N_ORDERS)],
            "size": size.round(3),
            "net": net,
            "tax": tax,
            "gross": (net + tax).round(2),
            "town": [f"town {number}" for number in town],
            "region": np.array(["north", "south"])[town % 2],
            "fraud": np.where(size + rng.normal(0, 0.7, N_ORDERS) > 1.7, "yes", "no"),
            "luck": rng.normal(size=N_ORDERS).round(3),
            "remark": [f"an order that went out in van number {7 * row}" for row in range(N_ORDERS)],
        }
    )


@pytest.fixture(scope="module")
def given(truth):
    table = truth.copy()
    rng = np.random.default_rng(1)
    for name in ("net", "gross", "region", "fraud", "luck", "remark"):
        table[name] = table[name].mask(rng.random(N_ORDERS) < 0.3)
    return table


@pytest.fixture(scope="module")
def graph(given):
    return gf.Graph.from_table(given)


@pytest.fixture(scope="module")
def model(graph):
    return gf.Imputer().fit(graph)


@pytest.fixture(scope="module")
def fills(model, graph):
    return model.fill(graph)


@pytest.fixture(scope="module")
def cells(fills):
    return fills.cells().set_index(["column", "key"])


def changed(model, **settings):
    return pickle.loads(pickle.dumps(model)).set_params(**settings)


def test_each_gap_has_a_fill_with_reasons_or_a_reason_to_be_blank(cells):
    is_filled = cells["value"].notna()
    assert is_filled.any()
    assert cells["reasons"].notna().equals(is_filled)
    assert cells["why_blank"].isna().equals(is_filled)
    assert (cells["low"].notna() | cells["probability"].notna()).equals(is_filled)
    assert set(cells.loc["luck", "why_blank"]) == {"the check shows no skill for gaps like these"}
    assert set(cells.loc["remark", "why_blank"]) == {"text is never invented"}


def test_a_solved_cell_is_exact_and_names_its_rule(cells, given, truth, model):
    gross = cells.loc["gross"]
    is_solvable = given.set_index("id")["net"][gross.index].notna()
    assert gross["exact"].tolist() == is_solvable.tolist()
    solved = gross[gross["exact"]]
    for name in ("value", "low", "high"):
        assert_allclose(solved[name].astype(float), truth.set_index("id")["gross"][solved.index])
    assert set(solved["reasons"]) <= set(model.rules_)


def test_a_guess_names_the_column_that_tells(cells):
    guessed = cells.loc["net"].query("not exact")
    assert (guessed["low"] < guessed["high"]).all()
    assert guessed["reasons"].str.contains("size").mean() > 0.9


def test_the_summary_counts_each_column_s_gaps(fills, given):
    summary = fills.summary()
    n_gaps = given.isna().sum()
    lines = {line.split()[0]: line for line in reversed(summary.splitlines())}
    assert f"{n_gaps['net']} of {n_gaps['net']} gaps filled; R²" in lines["net"]
    assert f"0 of {n_gaps['luck']} gaps filled" in lines["luck"]
    assert f"{n_gaps['remark']} left blank: text is never invented." in summary
    assert fills.columns()["gaps"].to_dict() == n_gaps[n_gaps > 0].to_dict()


def test_complete_fills_what_the_default_leaves_but_never_text(model, graph, given):
    filled = changed(model, complete=True).transform(graph)
    assert filled.drop(columns="remark").notna().all(axis=None)
    assert filled["remark"].equals(given["remark"])


def test_a_skipped_column_stays_blank_even_where_a_rule_solves_it(model, graph, given):
    for skipping in (
        changed(model, skip="GROSS"),
        gf.Imputer(columns=["net", "gross"], skip="gross").fit(graph),
    ):
        fills = skipping.fill(graph)
        assert fills.result()["gross"].equals(given["gross"])
        assert fills.columns().loc["gross", "why_blank"] == {
            "it was not asked for": given["gross"].isna().sum()
        }
        assert fills.cells().query("column == 'net'")["exact"].any()


def test_probabilities_have_a_row_per_node_and_are_certain_of_known_cells(model, graph, given):
    chances = model.probabilities(graph, "fraud")
    known = given.dropna(subset="fraud").set_index("id")["fraud"]
    assert chances.index.tolist() == given["id"].tolist()
    assert_allclose(chances.sum(axis=1), 1, atol=1e-5)
    assert chances["yes"][known.index].tolist() == (known == "yes").tolist()


def test_probabilities_rank_a_rare_label_and_the_verdict_says_how_well():
    rng = np.random.default_rng(0)
    risk = rng.normal(size=6000)
    churned = rng.random(6000) < 0.05 * np.exp(risk)
    is_gap = rng.random(6000) < 0.4
    labels = pd.Series(np.where(churned, "yes", "no")).mask(is_gap)
    graph = gf.Graph.from_table(pd.DataFrame({"id": range(6000), "risk": risk, "churned": labels}))
    model = gf.Imputer().fit(graph)
    auc = roc_auc_score(churned[is_gap], model.probabilities(graph, "churned")["yes"][is_gap])
    assert auc > roc_auc_score(churned[is_gap], risk[is_gap]) - 0.02
    assert model.verdicts_.loc["churned", "auc"] == pytest.approx(auc, abs=0.08)
    assert "'yes' is rare, so rank by its probability" in model.summary()


def test_trust_has_each_level_s_probability_in_every_gap(fills, given):
    figures = fills.trust()
    is_gap = given["fraud"].isna().to_numpy()
    assert figures["fraud_probability_yes"].notna().tolist() == is_gap.tolist()
    assert_allclose(figures["fraud_probability_yes"][is_gap], fills.probabilities("fraud")["yes"][is_gap])
    best = figures[["fraud_probability_no", "fraud_probability_yes"]].max(axis=1)
    assert_allclose(
        figures["fraud_probability"][figures["fraud_filled"]], best[figures["fraud_filled"]], 1e-5
    )


def test_a_level_that_a_rule_gives_is_certain(fills, truth):
    assert fills.probabilities("region")["north"].tolist() == (truth["region"] == "north").tolist()


@pytest.mark.parametrize(("column", "message"), [("net", "no category"), ("colour", "colour")])
def test_only_a_category_has_probabilities(fills, column, message):
    with pytest.raises(gf.InputError, match=message):
        fills.probabilities(column)


def test_draws_are_complete_and_keep_the_rules(fills, given):
    first, second = fills.draws(2)
    assert first.drop(columns="remark").notna().all(axis=None)
    assert_allclose(first["net"] + first["tax"], first["gross"])
    assert (first["luck"] != second["luck"]).sum() > 0.9 * given["luck"].isna().sum()


def test_copies_of_a_model_give_the_same_list(model, graph, fills, tmp_path):
    model.save(tmp_path / "model.gf")
    for copy in (gf.load(tmp_path / "model.gf"), changed(model), clone(model).fit(graph)):
        pd.testing.assert_frame_equal(copy.fill(graph).cells(), fills.cells())


def test_a_column_without_gaps_gets_its_model_when_it_first_has_some(graph, given, truth):
    model = gf.Imputer(skip=["fraud", "luck", "region"]).fit(graph)
    assert "size" not in model.verdicts_.index
    later = gf.Graph.from_table(given.assign(size=given["size"].mask(given.index < 50)), model=model)
    filled = model.set_params(complete=True).transform(later)
    assert "size" in model.verdicts_.index
    assert np.corrcoef(filled["size"][:50], truth["size"][:50])[0, 1] > 0.8


def test_an_interval_obeys_an_order():
    rng = np.random.default_rng(0)
    bid = rng.uniform(0, 100, 300).round(1)
    ask = (bid + rng.exponential(15, 300)).round(1)
    table = pd.DataFrame({"id": range(300), "bid": bid, "ask": np.where(np.arange(300) % 3, ask, np.nan)})
    graph = gf.Graph.from_table(table)
    model = gf.Imputer(complete=True).fit(graph)
    cells = model.fill(graph).cells()
    assert len(model.rules_) == 1
    assert (cells["low"] >= bid[cells["key"].astype(int)]).all()


def test_a_gap_that_no_value_could_fill_within_the_rules_stays_blank():
    """The last bid is above every known ask, and a fill never leaves the known range."""
    rng = np.random.default_rng(0)
    bid = rng.uniform(0, 100, 300).round(1)
    ask = (bid + rng.exponential(5, 300)).round(1)
    ask[::5] = np.nan
    bid[0] = np.nanmax(ask) + 1
    graph = gf.Graph.from_table(pd.DataFrame({"id": range(300), "bid": bid, "ask": ask}))
    fills = gf.Imputer().fit(graph).fill(graph)
    filled = fills.result().dropna()
    assert fills.cells()["why_blank"][0] is not None
    assert len(filled) > 280
    assert (filled["ask"] >= filled["bid"]).all()


def test_an_order_that_holds_by_chance_invents_no_code():
    rng = np.random.default_rng(0)
    group = rng.integers(8, size=800)
    office = np.array([31, 12, 52, 18, 44, 25, 60, 37])[group]
    is_gap = np.arange(800) % 5 == 0
    table = pd.DataFrame({"id": range(800), "floor": group + rng.normal(0, 0.2, 800)})
    table["office"] = np.where(is_gap, np.nan, office)
    table["age"] = rng.uniform(0, 1, 800).round(2) * np.where(is_gap, 59, office)
    filled = gf.Imputer(complete=True).fit_transform(gf.Graph.from_table(table))
    assert set(filled["office"]) == set(office)


def test_the_head_of_a_hierarchy_gets_no_manager():
    team = np.arange(300) % 6
    manager = pd.Series(np.where(np.arange(300) < 6, 1, team + 1), dtype="Int64")
    manager[[0, *range(10, 300, 7)]] = None
    staff = pd.DataFrame({"id": range(1, 301), "manager_id": manager, "floor": [f"f{x}" for x in team]})
    graph = gf.Graph.from_tables({"staff": staff}, key=["staff.manager_id=staff.id"])
    filled = gf.Imputer().fit_transform(graph)["staff"]["manager_id"]
    assert filled.isna().tolist() == [True] + [False] * 299
    assert (filled[6:] == team[6:] + 1).all()


def test_a_polars_table_gets_the_same_list(given, fills):
    graph = gf.Graph.from_table(pl.from_pandas(given))
    cells = gf.Imputer().fit(graph).fill(graph).cells()
    pd.testing.assert_frame_equal(cells, fills.cells())


def test_an_interval_of_times_has_its_column_s_type_and_keeps_the_time_in_text():
    rng = np.random.default_rng(0)
    level = rng.uniform(-1, 1, 120)
    seconds = [(3000 * level + rng.normal(0, 300, 120)).round() for _ in range(3)]
    noon = pd.Timestamp("2024-03-01 12:00", tz="Asia/Tokyo")
    times = pd.DataFrame(
        {
            "seen": noon + pd.to_timedelta(seconds[0], "s"),
            "waited": pd.to_timedelta(5000 + seconds[1], "s"),
            "woke": (noon + pd.to_timedelta(seconds[2], "s")).time,
        }
    )
    graph = gf.Graph.from_table(times.mask(rng.random(times.shape) < 0.2).assign(id=range(120), level=level))
    fills = gf.Imputer(complete=True).fit(graph).fill(graph)
    texts = pa.concat_tables(fills.cell_tables()).to_pandas().set_index("column")
    kinds = {"seen": pd.Timestamp, "waited": pd.Timedelta, "woke": datetime.time}
    for cell in fills.cells().itertuples():
        assert isinstance(cell.low, kinds[cell.column])
        assert cell.low <= cell.value <= cell.high
    assert texts.loc["seen", "low"].str.fullmatch(r"2024-03-01 \d\d:\d\d:\d\d\+09:00").all()


def test_columns_that_are_blank_together_are_named_with_the_flag_that_skips_them():
    rng = np.random.default_rng(0)
    distance = rng.uniform(100, 900, 300).round()
    flown = pd.DataFrame({"air time": distance / 8, "fuel": distance * 3}) + rng.normal(0, 5, (300, 2))
    flown.loc[rng.random(300) < 0.1] = np.nan
    graph = gf.Graph.from_table(flown.round(1).assign(id=range(300), distance=distance))
    summary = gf.Imputer().fit(graph).fill(graph).summary()
    assert "air time and fuel are blank together" in summary
    assert "--skip 'air time' --skip fuel" in summary


@pytest.mark.parametrize(
    ("column", "reason"),
    [
        ([None] * 6, "no value of it is known"),
        ([7, 7, 7, 7, 7, None], "all of its known values are the same"),
        ([1.5, 2.5, 4.0, None, None, None], "too few values are known"),
    ],
)
def test_a_column_with_nothing_to_learn_from_stays_blank_and_says_why(column, reason):
    table = pd.DataFrame({"id": range(6), "other": [0.5, 1.2, 3.1, 0.7, 2.2, 1.9], "odd": column})
    graph = gf.Graph.from_table(table)
    fills = gf.Imputer().fit(graph).fill(graph)
    assert fills.result()["odd"].isna().tolist() == table["odd"].isna().tolist()
    assert f"{table['odd'].isna().sum()} left blank: {reason}" in fills.summary()


def test_a_table_without_gaps_has_an_empty_list_with_the_usual_columns(truth, fills):
    graph = gf.Graph.from_table(truth[["id", "size", "net"]][:40])
    whole = gf.Imputer().fit(graph).fill(graph)
    assert whole.summary() == "There are no gaps."
    assert whole.cells().empty
    assert whole.cells().columns.tolist() == fills.cells().columns.tolist()


def test_a_narrow_matrix_lists_its_gaps_and_fills_a_flag_with_its_chance():
    rng = np.random.default_rng(0)
    level = rng.normal(size=200)
    values = np.column_stack([level, level + rng.normal(0, 0.5, 200) > 0, 2 * level + rng.normal(size=200)])
    is_known = rng.random(values.shape) > 0.2
    graph = gf.Graph(np.zeros((200, 200)), values, is_known)
    fills = gf.Imputer(skip=2).fit(graph).fill(graph)
    filled = fills.result()
    assert np.isnan(filled).sum(axis=0).tolist() == [0, 0, (~is_known[:, 2]).sum()]
    assert len(fills.cells()) == (~is_known).sum()
    assert_allclose(fills.trust()["1_probability"][~is_known[:, 1]], filled[~is_known[:, 1], 1], atol=1e-6)


def test_a_wide_matrix_refuses_a_list_and_a_later_skip(words):
    graph = words.hide(np.arange(400) % 2 == 0)
    model = gf.Imputer().fit(graph)
    with pytest.raises(gf.InputError, match="too many gaps to list"):
        model.fill(graph).cells()
    with pytest.raises(gf.InputError, match="fit again with --skip"):
        model.set_params(skip=3).transform(graph)
